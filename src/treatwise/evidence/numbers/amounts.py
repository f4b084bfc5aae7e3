"""A printed result such as "12/80 (15%)" or "4.2 ± 1.1", parsed by its shape alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

from treatwise.evidence.reading import plain

_UNSIGNED = r"(?:\d{1,3}(?:,\d{3}){1,3}(?!\d)(?:\.\d{1,9})?|\d{1,12}(?:\.\d{1,9})?|\.\d{1,9})(?!\d)"
NUMBER = rf"[-+]?{_UNSIGNED}"
_COUNT = r"(?:\d{1,3}(?:,\d{3}){1,3}|\d{1,9})(?!\.?\d)"
_PERCENT = r" ?(?:%|per ?cent\b)"
PEOPLE = (
    r"(?:patients?|participants?|subjects?|wom[ae]n|m[ae]n|child(?:ren)?|infants?|cases?|persons?|people|adults?"
    r"|individuals?|neonates?|bab(?:y|ies)|mothers?|students?|volunteers?|eyes?|deaths?|smokers?|adolescents?)"
)
_UNIT = r"(?: ?(?!(?:and|or|vs|to|in|of|at|for|with|versus)\b)[A-Za-zµμ°][\w/µμ°.^²]{0,14}(?: Hg)?)?"
_NAMED = r"(?i:(s\.?d\.?|s\.?e\.?m?\.?|standard (?:deviation|error)|IQR))(?: ?[\[(][A-Z]{2,3}[\])])?"
_RANGE = r"(?i:(95 ?% ?C\.?I\.?|95 ?% confidence interval(?: ?[\[(]CI[\])])?|CI|IQR|(?:interquartile )?range))"

_HEAD = re.compile(rf"(?<![\w.^/])({NUMBER})({_PERCENT})?")
_OUT_OF = re.compile(rf"(?: ?/ ?|(?: {PEOPLE})? (?:out )?of (?:the )?)({_COUNT})(?! ?%)")
_SHARE = re.compile(
    rf"(?! (?:[mµμ]?g|IU|m[lL]|h|min|(?:hour|day|week|month|year)s?)\b)"
    r"(?: [a-zA-Z-]{1,20}){0,3}? ?(?:[(\[]|[,;=] ?) ?"
    rf"({_UNSIGNED}){_PERCENT}(?! ?C[Ii])(?: ?[)\]])?"
)
_COUNTED = re.compile(
    rf"(?: of {PEOPLE})? ?[(\[,;] ?(?:n ?= ?)?({_COUNT})(?:(?: ?/ ?| (?:out )?of )({_COUNT}))?(?: {PEOPLE})?"
    r"(?: ?[)\];]|(?(2)(?=,| vs| versus)|(?!)))"
)
_PLUS_MINUS = re.compile(
    rf"{_UNIT} ?([(\[] ?)?± ?(?:{_NAMED} ?)?({_UNSIGNED})(?: ?%)?(?: {_NAMED}(?!\w))?(?(1) ?[)\]]?)"
)
_SPREAD = re.compile(rf"{_UNIT}[,;]? ?[(\[]? ?{_NAMED}(?: of|[ ,:=±]{{0,3}}) ?({_UNSIGNED})(?! ?(?:-|to) ?\d) ?[)\]]?")
_BRACKET = re.compile(rf"{_UNIT} ?[(\[] ?({_UNSIGNED}) ?[)\]]")
_INTERVAL = re.compile(
    rf"{_UNIT}[,;]? ?(?:[(\[] ?(?:{_RANGE}[ ,:=]{{0,3}})?|{_RANGE}[ ,:=(\[]{{0,3}})"
    rf"({NUMBER}) ?%? ?(?:-|to|[,;~]) ?({NUMBER}) ?%? ?[)\]]?"
)
_SIZE_AFTER = re.compile(rf"{_UNIT}[,;]? ?[(\[]? ?[nN] ?= ?({_COUNT}) ?[)\]]?")

_NAME_SO_FAR = re.compile(
    r"\b(?:(?:group|arm) \d|(?:groups|arms) (?:\d,? (?:and )?){0,3}\d|(?:week|day|month|grade|type|phase|visit|stage"
    r"|table|fig\.?|figure) \d{1,3})$",
    re.IGNORECASE,
)

_NOTE = re.compile(r"\^[\w,*†‡§¶#]{1,8}|[*†‡§¶#∗‖|$¤](?:,(?=[*†‡§¶#]))?")
_SPACED_SIGN = re.compile(r"(?:^|(?<=[(\[])|(?<=was )|(?<=vs )|(?<=vs\. )|(?<=versus )|(?<=to ))([-+]) (?=[\d.])")
_SPACED_THOUSANDS = re.compile(r" (?<=\d )(?<![\d.]\d{3} )(?<!\.\d )(?<!\.\d\d )(?=\d{3}(?![\d.]))")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2}(?!\d))")
_LEADING_PERCENT = re.compile(rf"\(% ?({_UNSIGNED})\)")


Form: TypeAlias = frozenset[float]


@dataclass(frozen=True)
class Amount:
    value: float  # the leading number
    decimals: int
    is_percent: bool = False
    count: int | None = None  # beside a leading percentage
    total: int | None = None
    share: tuple[float, int] | None = None  # a percentage beside a leading count, and its decimals
    spread: float | None = None  # after "±" or alone in brackets, where it may also be a percentage
    spread_decimals: int = 0
    plus_minus: bool = False
    interval: tuple[float, float] | None = None
    named: str = ""  # what the text itself calls the spread or the interval

    @property
    def shape(self) -> str:
        if self.spread is not None:
            return "spread"
        if self.is_percent or self.share or self.total:
            return "share"
        return "interval" if self.interval else "bare"

    @property
    def bracketed(self) -> float | None:
        """What follows a whole number in brackets, which may be its percentage or its spread."""
        return None if self.plus_minus or self.decimals else self.spread

    @property
    def forms(self) -> set[Form]:
        """Ways to print it that are unlikely to recur by chance, by which a sentence is tied to a table."""
        value, percent = abs(self.value), self.share[0] if self.share else self.bracketed
        beside = (self.share and self.share[0], self.spread, self.count, self.total)
        alone = (figure for figure in (value, percent) if figure and figure % 1 and len(f"{figure:g}") > 3)
        return {*(frozenset((value, figure)) for figure in beside if figure), *(frozenset((f,)) for f in alone)}


def number(text: str) -> float:
    return float(text.replace(",", ""))


def decimals(text: str) -> int:
    return len(text.partition(".")[2])


def agrees(events: float, size: float, percent: float, decimals: int, slack: float = 0.5) -> bool:
    """Whether a count gives a printed percentage, to within `slack` of its last place."""
    return 0 <= events <= size and size > 0 and abs(100 * events / size - percent) <= slack * 10**-decimals + 1e-9


@lru_cache(maxsize=20_000)
def cleaned(text: str) -> str:
    """`text` with ASCII signs and single spaces, and without footnote marks."""
    text = " ".join(_NOTE.sub("", plain(text).replace("+/-", "±").replace("+-", "±")).split())
    return _SPACED_SIGN.sub(r"\1", text) if "- " in text or "+ " in text else text


@lru_cache(maxsize=20_000)
def in_cell(cell: str) -> Amount | None:
    """The amount that fills a table's cell."""
    if len(cell) > 90:
        return None
    text = _SPACED_THOUSANDS.sub("", cleaned(cell))
    if "." not in text and ("±" in text or _DECIMAL_COMMA.search(text.partition("(")[0]) or "%" in text):
        text = _DECIMAL_COMMA.sub(".", text)
    if "(%" in text:
        text = _LEADING_PERCENT.sub(r"(\1%)", text)
    if not (head := _HEAD.match(text)):
        return None
    amount, end = _read(text, head)
    if amount.total and not amount.is_percent and (bracket := _BRACKET.match(text, end)):
        amount, end = replace(amount, share=(number(bracket[1]), decimals(bracket[1]))), bracket.end()
    elif amount.plus_minus and (bracket := _BRACKET.match(text, end)) and bracket[1].isdecimal():
        amount, end = replace(amount, total=int(bracket[1])), bracket.end()  # "4.2 ± 1.1 (38)" gives the size
    rest = text[end:].strip()
    if amount.shape == "bare" and (len(rest) > 6 or any(letter.isdigit() for letter in rest)):
        return None
    return amount


def in_prose(text: str) -> Iterator[tuple[int, int, Amount]]:
    """Each amount in cleaned text, with its start and end."""
    end = 0
    while head := _HEAD.search(text, end):
        # In "group 1 (55%)" and "week 12 (40%)" the first number is a name.
        if head[1].isdecimal() and not head[2] and _NAME_SO_FAR.search(text[max(0, head.start() - 20) : head.end()]):
            end = head.end()
            continue
        amount, end = _read(text, head)
        yield head.start(), end, amount


def _read(text: str, head: re.Match[str]) -> tuple[Amount, int]:
    amount, end = Amount(number(head[1]), decimals(head[1]), bool(head[2])), head.end()
    if found := _PLUS_MINUS.match(text, end):
        amount = replace(amount, spread=number(found[3]), plus_minus=True, named=found[2] or found[4] or "")
    elif found := _SPREAD.match(text, end):
        amount = replace(amount, spread=number(found[2]), named=found[1])
    elif amount.is_percent and (found := _COUNTED.match(text, end)):
        total = int(number(found[2])) if found[2] else None
        return replace(amount, count=int(number(found[1])), total=total), found.end()
    elif (
        (found := _COUNTED.match(text, end))
        and found[2]
        and agrees(number(found[1]), number(found[2]), amount.value, amount.decimals, slack=1)
    ):
        return replace(amount, is_percent=True, count=int(number(found[1])), total=int(number(found[2]))), found.end()
    elif not amount.is_percent and head[1].replace(",", "").isdigit() and (counted := _count(text, amount, end)):
        return counted
    elif found := _BRACKET.match(text, end):
        amount = replace(amount, spread=number(found[1]), spread_decimals=decimals(found[1]))
    elif found := _INTERVAL.match(text, end):
        amount = replace(amount, interval=(number(found[3]), number(found[4])), named=found[1] or found[2] or "")
    if found and (size := _SIZE_AFTER.match(text, found.end())):
        return replace(amount, total=int(number(size[1]))), size.end()
    return amount, found.end() if found else end


def _count(text: str, amount: Amount, end: int) -> tuple[Amount, int] | None:
    """A count with its total, its percentage or both, in either order."""
    start = end
    for pattern in (_OUT_OF, _SHARE, _OUT_OF):
        if not (found := pattern.match(text, end)):
            continue
        if pattern is _SHARE:
            amount, end = replace(amount, share=(number(found[1]), decimals(found[1]))), found.end()
        elif amount.total is None:
            amount, end = replace(amount, total=int(number(found[1]))), found.end()
    return (amount, end) if end > start else None
