"""A table as results, each with the labels of its row and column. No question changes this reading."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from treatwise.evidence.article import Article, Table
from treatwise.evidence.findings import Quoted, Ratio
from treatwise.evidence.numbers import ratios
from treatwise.evidence.numbers.amounts import PEOPLE, Amount, agrees, cleaned, in_cell
from treatwise.evidence.numbers.matching import SIZE
from treatwise.evidence.numbers.results import PValue, Result, p_value

_HOW_MANY = r"(?:total )?(?:n|no\.?|number|total)(?: of)?"
_TAKING_PART = "analy[sz]ed|randomi[sz]ed|randomly assigned|enrolled|included|treated|evaluated|studied|assessed"
_ROLES = {
    "p": r"(?:^|.*\s)p(?:[ -]?val\w*.*|\W*\w?\W*)|p[ (].*|sig\w*\W*",
    "size": rf"(?:n|no\.?|number|(?:total|group|sample) (?:n|size|number)|(?:{_HOW_MANY} )?{PEOPLE})"
    rf"(?: (?:{_TAKING_PART}|in each group|per group))?(?: ?[(,] ?(?:n|no\.|%)\)?)?",
    "spread": r"[(± ]*(?:s\.?d\.?|s\.?e\.?m?\.?|std\.? ?(?:dev|err)\w*\.?|standard (?:deviation|error))\)?",
    "share": r"\(? ?(?:%|percent(?:age)?) ?\)?",
    "aside": r"\(?(?:95 ?% ?(?:ci|confidence interval)|ci|range|iqr|min\w*|max\w*|[tfzu]|[xχ] ?2|χ²|df|es|"
    r"[tf] ?\([\d, ]+\)|[tfz][ -](?:value|test|score|statistic))\)?"
    r"|.*\b(?:effect size|significance|cohen|estimate|ratio\b.*\bci|treatment effect).*",
}
_ROLE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _ROLES.items()), re.IGNORECASE)
_CONTRAST = re.compile(r"\b(?:vs\.?|versus|between[ -]groups?|group differences?)(?!\w)", re.IGNORECASE)
_BARE_SIZE = re.compile(r"[A-Za-z] ?\((\d{1,5}|\d{1,3},\d{3})(?: (?:patients|subjects|cases))?\)$")
_IN_BRACKETS = re.compile(r"[(\[±] ?([^()\[\]]{1,20})[)\]]?")
_FIGURE = re.compile(r"[-+<>≤≥=(\[± ]{0,4}\.?\d[^A-Za-z]*|n\.?[sa]\.?|n/a|[-. ]*", re.IGNORECASE)
_TWO_IN_ONE = re.compile(r"([^()]{1,40}) \(([^()]{1,40})\)")
_VISITS = re.compile(r"(?:time,? \(?)?(week|month|day|hour|min|h|visit|time(?: ?point)?)s?\)?", re.IGNORECASE)
_TIME_ONLY = re.compile(r"(?:at )?(?:base-?line|pre|post|before|after|change|week|month|day|\d+\W?(?:w|m|d|h|y))", re.I)


@dataclass
class Sheet:
    table: Table
    places: list[str]  # of each row
    rows: dict[int, tuple[str, ...]] = field(default_factory=dict)  # each row's labels, from its heading inwards
    columns: dict[int, tuple[str, ...]] = field(default_factory=dict)
    results: dict[tuple[int, int], Result] = field(default_factory=dict)  # by row and column
    sizes: dict[tuple[int, int], Quoted] = field(default_factory=dict)  # cells that give only a group's size
    p_values: dict[int, dict[int, PValue]] = field(default_factory=dict)
    ratios: dict[int, list[Ratio]] = field(default_factory=dict)


@lru_cache(maxsize=50_000)
def _role(label: str) -> str:
    found = _ROLE.fullmatch(cleaned(label)) if len(label) < 120 else None
    return (found.lastgroup or "") if found else ""


@lru_cache(maxsize=5000)
def _column_role(headings: tuple[str, ...]) -> str:
    if any(_role(heading) == "p" for heading in headings):
        return "p"
    if ratios.measure_in(" ".join(headings)):
        return "ratio"
    return _role(headings[-1]) if headings else ""


def size_in(labels: tuple[str, ...], place: str) -> Quoted | None:
    for label in reversed(labels):
        text = cleaned(label)
        if len(found := SIZE.findall(text) or _BARE_SIZE.findall(text)) == 1 and (
            size := int(re.sub(r"\D", "", found[0]))
        ):
            return Quoted(size, label, place)
    return None


@lru_cache(maxsize=16)
def sheets(article: Article) -> list[Sheet]:
    places = {(p.table, p.row): p.place for p in article.passages if p.row is not None}
    return [
        _sheet(table, [places.get((at, k), f"{table.label or 'Table'}, row {k + 1}") for k in range(len(table.rows))])
        for at, table in enumerate(article.tables)
    ]


def _stub_width(table: Table) -> int:
    """How many columns on the left hold labels."""
    for column in range(1, min(len(table.header), 6)):
        if table.header[column] and _VISITS.fullmatch(table.header[column][-1]):
            continue
        cells = [row[column] for row in table.rows if row[column] and row[column] != row[0]]
        figures = sum(bool(_FIGURE.fullmatch(cleaned(cell)[:60])) or _has_detail(cell) for cell in cells)
        if cells and 2 * figures >= len(cells):
            return column
    return 1


def _has_detail(cell: str) -> bool:
    amount = in_cell(cell)
    return amount is not None and amount.shape != "bare"


def _sheet(table: Table, places: list[str]) -> Sheet:
    sheet, stub = Sheet(table, places), _stub_width(table)
    header = list(table.header)
    heading: tuple[str, ...] = ()
    above = [""] * stub
    standing: dict[int, Quoted] = {}  # sizes from a row above hold until the next such row
    was_heading = False
    for at, row in enumerate(table.rows):
        row = tuple(_with_unit(cell, header[c]) if c < stub else cell for c, cell in enumerate(row))
        labels = tuple(dict.fromkeys(filter(None, row[:stub])))
        body = {column: row[column] for column in range(stub, len(row)) if row[column] and row[column] != row[0]}
        if _continues_header(sheet, body, heading):
            header = [(*headings, cell) if cell else headings for headings, cell in zip(header, row, strict=True)]
            continue
        sizes = {column: size for column, cell in body.items() if (size := _size_cell(cell, labels, places[at]))}
        standing |= sizes
        roles = {column: _column_role(header[column]) for column in body}
        filled = {c: cell for c, cell in body.items() if c not in sizes and roles[c] != "p" and in_cell(cell)}
        if sizes:
            sheet.sizes |= {(at, column): size for column, size in sizes.items()}
            sheet.columns |= {column: header[column] for column in sizes}
        if not filled:
            if labels and not _role(labels[-1]) and not any(_is_other_figure(body[c]) for c in body if roles[c] != "p"):
                heading = (*heading[-1:], *labels) if was_heading else labels
                # Sizes given under one heading end with it, where the columns' own headings give sizes too.
                standing = {c: size for c, size in standing.items() if c in sizes or not size_in(header[c], "")}
                above, was_heading = [""] * stub, True
            _join_row_above(sheet, at, body, "" if labels else "spread")
            continue
        was_heading = False
        if labels and (role := _role(labels[-1])) in ("p", "spread", "aside"):
            _join_row_above(sheet, at, body, role, labels[-1])
            continue
        # An empty label repeats the one above it, until a label further left changes.
        first = next((column for column in range(stub) if row[column]), stub)
        if stub == 1 and labels and _TIME_ONLY.match(cleaned(labels[0])) and above[0]:
            path = (*heading, above[0], *labels)
        else:
            above = [*above[:first], *row[first:stub]]
            path = (*heading, *dict.fromkeys(filter(None, above)))
            if stub == 1 and labels and _TIME_ONLY.match(cleaned(labels[0])):
                above = [""]
        sheet.rows[at] = path
        _read_row(sheet, at, {c: cell for c, cell in body.items() if c not in sizes}, header, standing, places[at])
    return sheet


def _with_unit(label: str, headings: tuple[str, ...]) -> str:
    """Under the heading "Week", a bare 12 is week 12."""
    unit = _VISITS.fullmatch(headings[-1]) if label.isdecimal() and headings else None
    return f"{unit[1]} {label}" if unit else label


def _is_other_figure(cell: str) -> bool:
    return cell.startswith(("(", "[", "±")) and any(letter.isdigit() for letter in cell)


def _continues_header(sheet: Sheet, body: dict[int, str], heading: tuple[str, ...]) -> bool:
    """Whether a row above every result names statistics or visits."""
    named = (_role(cell) in ("spread", "share") or bool(_TIME_ONLY.match(cell)) for cell in body.values())
    return not sheet.rows and not heading and sum(named) > 1


def _size_cell(cell: str, labels: tuple[str, ...], place: str) -> Quoted | None:
    text = cleaned(cell).strip("()")
    if found := SIZE.fullmatch(text):
        text = found[1]
    elif not (labels and _role(labels[-1]) == "size"):
        return None
    digits = text.replace(",", "").replace(" ", "")
    return Quoted(int(digits), cell, place) if digits.isdecimal() and len(digits) < 9 and int(digits) else None


def _bare(cell: str) -> Amount | None:
    text = cleaned(cell)
    found = _IN_BRACKETS.fullmatch(text)
    amount = in_cell(found[1] if found else text)
    return amount if amount and amount.spread is None and not amount.interval and not amount.total else None


def _joined(result: Result, cell: str, role: str, name: str) -> Result:
    """A result with the spread or the percentage that has a cell of its own."""
    beside, amount = _bare(cell), result.amount
    if beside is None or amount.spread is not None or amount.share:
        return result
    if role == "share":
        amount = replace(amount, share=(beside.value, beside.decimals))
    else:
        amount = replace(amount, spread=beside.value, spread_decimals=beside.decimals, named=cleaned(name))
    return replace(result, amount=amount, quote=f"{result.quote} {cell}")


def _with_interval(result: Result, cell: str, name: str) -> Result:
    both = in_cell(f"{result.quote} ({cell.strip('()[]')})") if result.amount.shape == "bare" else None
    if both is None or both.interval is None:
        return result
    return replace(result, amount=replace(both, named=cleaned(name)), quote=f"{result.quote} {cell}")


def _join_row_above(sheet: Sheet, at: int, body: dict[int, str], role: str, name: str = "") -> None:
    for column, cell in body.items():
        if role == "spread" and (at - 1, column) in sheet.results:
            sheet.results[at - 1, column] = _joined(sheet.results[at - 1, column], cell, role, name)


def _read_row(
    sheet: Sheet, at: int, body: dict[int, str], header: list[tuple[str, ...]], standing: dict[int, Quoted], place: str
) -> None:
    size: tuple[tuple[str, ...], Quoted] | None = None  # from a column of sizes, with the headings that it falls under
    last: int | None = None
    for column, cell in body.items():
        headings, role = header[column], _column_role(header[column])
        following = _column_role(header[column + 1]) if column + 1 < len(header) else ""
        if role == "p":
            if p := p_value(cleaned(cell)):
                sheet.p_values.setdefault(at, {})[column] = p
        elif role == "ratio":
            if ratio := ratios.in_cell(" ".join(headings), cell, body.get(column + 1, ""), place):
                sheet.ratios.setdefault(at, []).append(ratio)
        elif role in ("spread", "share") and last == column - 1 and headings[:-1] in ((), header[last][:-1]):
            sheet.results[at, column - 1] = _joined(sheet.results[at, column - 1], cell, role, headings[-1])
        elif role == "aside" and last == column - 1 and len(headings) > 1 and headings[:-1] == header[last][:-1]:
            sheet.results[at, last] = _with_interval(sheet.results[at, last], cell, headings[-1])
        elif role in ("aside", "spread") or any(map(_CONTRAST.search, headings[-1:])):
            continue
        elif last == column - 1 and headings == header[column - 1] and _is_other_figure(cell):
            sheet.results[at, column - 1] = _joined(sheet.results[at, column - 1], cell, "spread", "")
        elif (amount := in_cell(cell)) is None:
            continue
        elif role == "size" and following != "share" and amount.shape == "bare" and _has_more(header, column):
            if amount.value > 0 and not amount.decimals:
                size = (headings[:-1], Quoted(int(amount.value), cell, place))
                sheet.sizes[at, column], sheet.columns[column] = size[1], headings
        else:
            own = size[1] if size and headings[: len(size[0])] == size[0] else None
            known = own or standing.get(column) or size_in(headings, f"{sheet.table.label or 'Table'}, heading")
            if known is None and last == column - 1 and _is_total(sheet.results[at, last].amount, amount):
                total = sheet.results.pop((at, last))
                known = Quoted(int(total.amount.value), total.quote, place)
            amount = replace(amount, is_percent=True) if role == "share" else amount
            sheet.results[at, column], sheet.columns[column] = Result(amount, cell, place, known), headings
            last = column
            _split(sheet, at, column, len(header))


def _is_total(left: Amount, count: Amount) -> bool:
    """Whether a bare number is the denominator of the count and percentage to its right."""
    share = count.share or (count.spread and (count.spread, count.spread_decimals))
    if left.shape != "bare" or left.decimals or count.decimals or count.plus_minus or not share:
        return False
    return agrees(count.value, left.value, *share, slack=1)


def _has_more(header: list[tuple[str, ...]], column: int) -> bool:
    """Whether a column headed "n" has results beside it under the same headings; if not, it holds counts."""
    return column + 1 < len(header) and header[column + 1][:-1] == header[column][:-1]


def _split(sheet: Sheet, at: int, column: int, width: int) -> None:
    """Two arms in one cell, "4.1 ± 1.2 (5.0 ± 1.4)", under a heading that ends "treated (control)"."""
    result, headings = sheet.results[at, column], sheet.columns[column]
    both = _TWO_IN_ONE.fullmatch(cleaned(result.quote))
    if not both or not result.amount.plus_minus or "±" not in both[2] or not headings:
        return
    shared, _, own = headings[-1].rpartition(";")
    if (names := _TWO_IN_ONE.fullmatch(cleaned(own))) and (second := in_cell(both[2])):
        sheet.results[at, width + column] = replace(result, amount=second)
        sheet.columns[column] = (*headings[:-1], shared, names[1])
        sheet.columns[width + column] = (*headings[:-1], shared, names[2])
