"""Pairs of results from tables, whether the arms lie in columns or in rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from treatwise.evidence.findings import Quoted
from treatwise.evidence.numbers.cells import Sheet, sheets, size_in
from treatwise.evidence.numbers.denominators import by_sex, implied_size
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.results import Pair, PValue, Result
from treatwise.evidence.numbers.visits import BASELINE, CHANGE, is_visit, times

_AT_ENTRY = re.compile(r"base-?line|demograph|characteristics|on admission", re.IGNORECASE)
_LATER = re.compile(
    r"\b(?:after|post|follow|outcomes?|change|differences? from|end|final|results?|weeks?|months?|during)",
    re.IGNORECASE,
)
_ONLY_BASELINE = re.compile(
    r"baseline\b(?!.*(?:\b(?:and|to)\b.{0,30}(?:outcome|end|week|month|result)|after|post|follow|chang))", re.I
)
_AGE = re.compile(r"(?:mean |median |maternal )?age\b", re.IGNORECASE)
_MARK = re.compile(r"\^([a-z])\b|([*†‡§¶])")
_NEGATED = re.compile(r"(?:no|none|not|absent|without|never|nil|missing)\b(?![.,]| of| ?\(?%)|negative$", re.I)
_AFFIRMED = re.compile(r"(?:yes|present|with|events?)\b|positive$", re.IGNORECASE)
_PERIOD = re.compile(r"(?:before|pre|(?P<after>after|post))\b(?P<of>.*)", re.IGNORECASE)
_WHOLE = re.compile(r"(?:overall|total|any|all|whole|ITT|intent\w*)\b", re.IGNORECASE)
_PART = re.compile(r"sub-?group|subset|stratifi|post[ -]hoc|per[ -]protocol|sensitivity analys", re.IGNORECASE)
LEAST_FIT = 0.2


@dataclass(frozen=True)
class Layout:
    """Where the two arms lie in one table."""

    sheet: Sheet
    in_rows: bool
    arms: dict[int, int]  # by row or by column
    partners: list[tuple[int, int]]  # the intervention's row or column, and the comparator's


def layouts(matcher: Matcher) -> list[Layout]:
    found = [layout for sheet in sheets(matcher.article) if (layout := next(_layouts(matcher, sheet), None))]
    return found or list(_before_and_after(matcher))


def _layouts(matcher: Matcher, sheet: Sheet) -> Iterator[Layout]:
    """The arms by their own names if possible, and in columns rather than rows."""
    innermost, outermost = ({at: path[end] for at, path in sheet.rows.items()} for end in (slice(-1, None), slice(1)))
    for naming in (matcher.arms_of, matcher.by_role):
        for in_rows, paths in ((False, sheet.columns), (True, innermost), (True, outermost)):
            named, used = naming(list(paths.values())), {key[not in_rows] for key in sheet.results}
            arms = {at: arm for at, arm in sorted(zip(paths, named, strict=True)) if arm is not None}
            if partners := _partners({at: arm for at, arm in arms.items() if at in used}, sheet, in_rows):
                yield Layout(sheet, in_rows, arms, partners)


def _before_and_after(matcher: Matcher) -> Iterator[Layout]:
    """In a study without randomisation, the control may be the period before the intervention."""
    opening = [p.text for p in matcher.article.passages if p.part in ("title", "abstract")]
    if not matcher.is_controlled or any("andomi" in text for text in opening):
        return
    for sheet in sheets(matcher.article):
        periods = {at: _PERIOD.match(path[0]) for at, path in sheet.columns.items() if path}
        arms = {
            at: matcher.experimental if period["after"] else 1 - matcher.experimental
            for at, period in periods.items()
            if period and (matcher.is_before_and_after or matcher.leaning(period["of"]) == matcher.experimental)
        }
        used = {column for _, column in sheet.results}
        if partners := _partners({at: arm for at, arm in arms.items() if at in used}, sheet, False):
            yield Layout(sheet, False, arms, partners)


def _partners(arms: dict[int, int], sheet: Sheet, in_rows: bool) -> list[tuple[int, int]]:
    first, second = ([at for at in arms if arms[at] == arm] for arm in (0, 1))
    if len(first) == len(second):
        return list(zip(first, second, strict=True))
    paths = sheet.rows if in_rows else sheet.columns
    for shared in (slice(None, -1), slice(1, None)):
        others = {paths[at][shared]: at for at in second}
        partners = [(at, others[paths[at][shared]]) for at in first if paths[at][shared] in others]
        if partners and len(others) == len(second) and len(partners) == len({other for _, other in partners}):
            return partners
    return []


def is_of_subgroup(layout: Layout) -> bool:
    return bool(_PART.search(layout.sheet.table.caption))


def table_sizes(layout: Layout) -> Iterator[tuple[int, Quoted]]:
    """Each arm's size, wherever a table gives it."""
    sheet = layout.sheet
    for at, arm in layout.arms.items():
        labels = sheet.rows[at] if layout.in_rows else sheet.columns[at]
        if size := size_in(labels, f"{sheet.table.label or 'Table'}, heading"):
            yield arm, size
    beside = {key: result.size for key, result in sheet.results.items() if result.size and not layout.in_rows}
    for key, size in (sheet.sizes | beside).items():
        if key[not layout.in_rows] in layout.arms:
            yield layout.arms[key[not layout.in_rows]], size


def implied_sizes(layout: Layout) -> Iterator[tuple[int, Quoted]]:
    """Each arm's size, where a table does not state it but its cells imply it."""
    sheet, table = layout.sheet, layout.sheet.table
    for at, arm in layout.arms.items():
        own = [result for key, result in sheet.results.items() if key[not layout.in_rows] == at]
        if size := implied_size(own):
            yield arm, size
        elif not layout.in_rows and at < len(table.header):
            sums = (by_sex(row[0], row[at], sheet.places[k]) for k, row in enumerate(table.rows))
            yield from ((arm, size) for size in sums if size)


def table_pairs(matcher: Matcher, layout: Layout, hinted: Collection[str]) -> Iterator[list[Pair]]:
    """For each subject that may be the outcome, its results at each visit, the wanted one first.

    A row whose place is `hinted` is a candidate whatever its labels.
    """
    sheet, table = layout.sheet, layout.sheet.table
    corner = " ".join(table.header[0]) if table.header else ""
    around = matcher.terms(table.caption) | matcher.terms(corner)
    along, across = (sheet.rows, sheet.columns) if layout.in_rows else (sheet.columns, sheet.rows)
    of_table = _table_signs(matcher, layout)
    subjects = defaultdict(list)
    for order, (one, other) in enumerate(layout.partners):
        shared = [label for label in along[one] if label in along[other]]
        # A label such as "drug, week 4" names both the arm and the time.
        own = [label for label in along[one] if label not in shared]
        common = matcher.terms(" ".join(own)) & matcher.terms(" ".join(along[other]))
        sureness = {"arms named": min(matcher.sureness(along[one], 0), matcher.sureness(along[other], 1))}
        for position, (at, labels) in enumerate(across.items()):
            keys = [(line, at) if layout.in_rows else (at, line) for line in (one, other)]
            if keys[0] not in sheet.results or keys[1] not in sheet.results:
                continue
            row, column = (shared, list(labels)) if layout.in_rows else (list(labels), shared)
            if row and _NEGATED.match(row[-1]) and not matcher.is_negated:
                continue
            fit = _fit(matcher, row, column, around | common)
            if fit < LEAST_FIT and sheet.results[keys[0]].place not in hinted:
                continue
            every = [*row, *column, *own]
            signs = {"table fit": fit} | of_table | sureness | _label_signs(matcher, row, column, around | common)
            signs |= _timing(matcher, every, table.caption)
            if signs["baseline"] and not matcher.wants_baseline:
                continue
            is_change = any(CHANGE.search(label) for label in every)
            signs |= {"a change unasked": is_change and not matcher.wants_change, "a visit": any(map(is_visit, every))}
            # Later rows are later visits only where they name a time; otherwise the first is the main result.
            lateness = [k if any(map(is_visit, said)) else -k for k, said in ((order, along[one]), (position, labels))]
            rank = (-signs["baseline"], signs["asked time"], -signs["other time"], is_change == matcher.wants_change)
            subject = matcher.subject([*row, *column]) | (matcher.subject(own) & common)
            subjects[subject].append(((*rank, *lateness), _pair(layout, keys, signs, corner)))
    for visits in subjects.values():
        yield [pair for _, pair in sorted(visits, key=lambda visit: visit[0], reverse=True)]


def _pair(layout: Layout, keys: list[tuple[int, int]], signs: dict[str, float], corner: str) -> Pair:
    sheet, table = layout.sheet, layout.sheet.table
    first, second = (_sized(sheet, key, layout.in_rows) for key in keys)
    near = [*reversed(sheet.rows[keys[0][0]]), *reversed(sheet.columns[keys[0][1]])]
    legends = (*near, *_notes(near, table.footnotes), corner, table.caption, table.footnotes)
    ratios = [ratio for line in dict.fromkeys(key[0] for key in keys) for ratio in sheet.ratios.get(line, ())]
    is_alone = ratios and len(layout.partners) == 1 and len({key[not layout.in_rows] for key in sheet.results}) == 2
    return Pair((first, second), signs, legends, _p(sheet, keys, layout), ratios[0] if is_alone else None, True)


def _table_signs(matcher: Matcher, layout: Layout) -> dict[str, float]:
    table = layout.sheet.table
    is_of_entry = bool(_AT_ENTRY.search(table.caption) or BASELINE.search(table.caption))
    has_age = any(_AGE.match(label) for labels in layout.sheet.rows.values() for label in labels)
    return {
        "table": 1,
        "entry table": (is_of_entry and not _LATER.search(table.caption)) and not matcher.wants_baseline,
        "describes people": has_age and not matcher.wants_baseline,
        "subgroup": is_of_subgroup(layout),
        "caption": matcher.cover(matcher.terms(table.caption)),
    }


def _label_signs(matcher: Matcher, row: list[str], column: list[str], around: frozenset[str]) -> dict[str, float]:
    labels, inner = [*row, *column], row[-1] if row else ""
    named = frozenset().union(*map(matcher.terms, labels))
    is_yes = bool(_AFFIRMED.match(inner))
    extra = matcher.extra(inner).union(*map(matcher.extra, column))
    return {
        "innermost": matcher.cover(matcher.terms(inner)),
        "labels verbatim": matcher.verbatim(" ".join(labels)),
        "table gap": matcher.gap(named | around),
        "other words": min(len(extra), 3) / 3,
        "category": not matcher.cover(matcher.terms(inner)) and not is_visit(inner) and len(row) > 1 and not is_yes,
        "whole": any(map(_WHOLE.match, labels)) or is_yes,
    }


def _fit(matcher: Matcher, row: list[str], column: list[str], around: frozenset[str]) -> float:
    """A heading above a row may have ended some rows ago, so the row is read both with it and without."""
    whole = matcher.fit([*row, *column], around)
    if len(row) < 2:
        return whole
    headings = frozenset().union(*map(matcher.terms, row[:-1]))
    fit = max(whole, 0.98 * matcher.fit([row[-1], *column], around | headings))
    # "Nausea" under "Adverse events" is one kind of the outcome, and not the whole of it.
    return 0.7 * fit if matcher.extra(row[-1]) and not matcher.cover(matcher.terms(row[-1])) else fit


def _sized(sheet: Sheet, key: tuple[int, int], in_rows: bool) -> Result:
    result = sheet.results[key]
    if not in_rows or any(row == key[0] for row, _ in sheet.sizes):
        return result
    # A size above a column counts every row, and so both arms.
    return replace(result, size=size_in(sheet.rows[key[0]], result.place))


def _timing(matcher: Matcher, labels: list[str], caption: str) -> dict[str, float]:
    at_entry = any(map(BASELINE.search, labels)) and not any(map(CHANGE.search, labels))
    is_later = any(_LATER.search(label) and not BASELINE.search(label) for label in labels)
    says_entry = BASELINE.search(caption) or (matcher.wants_baseline and _AT_ENTRY.search(caption))
    is_later = is_later or (bool(_LATER.search(caption)) and not _ONLY_BASELINE.match(caption))
    named = frozenset().union(*map(times, labels))
    return matcher.timing(at_entry or (bool(says_entry) and not is_later), named)


def _notes(labels: list[str], footnotes: str) -> list[str]:
    """The footnotes to which these labels point."""
    marks = {found[0] for label in labels for found in _MARK.finditer(label)}
    starts = list(_MARK.finditer(footnotes))
    ends = [*(found.start() for found in starts[1:]), len(footnotes)]
    return [footnotes[found.end() : end] for found, end in zip(starts, ends, strict=False) if found[0] in marks]


def _p(sheet: Sheet, keys: list[tuple[int, int]], layout: Layout) -> PValue | None:
    """The row's p-value, where it can only be that of these two arms."""
    values = sheet.p_values.get(keys[0][0], {})
    is_plain = not layout.in_rows and len(values) == 1 and sum(row == keys[0][0] for row, _ in sheet.results) == 2
    return next(iter(values.values())) if is_plain else None
