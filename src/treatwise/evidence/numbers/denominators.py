"""A group's size where a table only implies it: by its counts and their percentages, or by its men and women."""

import re
from collections import Counter
from collections.abc import Iterable

from treatwise.evidence.findings import Quoted
from treatwise.evidence.numbers.amounts import Amount, agrees, cleaned
from treatwise.evidence.numbers.results import Result

_SEX = r"(?:m|f|w|(?:fe)?males?|(?:wo)?men|boys?|girls?)"
_BOTH_SEXES = re.compile(rf"\b{_SEX} ?[/:] ?{_SEX}\b", re.IGNORECASE)
_SPLIT = re.compile(r"(\d{1,5}) ?[/:] ?(\d{1,5})")
_WIDEST = 50  # a percentage that more sizes than this would give says too little


def _fitting(amount: Amount) -> list[int]:
    """The sizes of which a count is its printed percentage."""
    count, share = amount.value, amount.share
    if amount.count is not None:
        count, share = amount.count, (amount.value, amount.decimals)
    elif amount.spread is not None and not (amount.plus_minus or amount.named or amount.decimals):
        share = amount.spread, amount.spread_decimals
    if not share or amount.total or count <= 0 or not 1 <= share[0] <= 100:
        return []
    low, high = (round(100 * count / (share[0] + side * 10 ** -share[1])) for side in (0.5, -0.5))
    return [size for size in range(low, high + 1) if agrees(count, size, *share)] if high - low < _WIDEST else []


def implied_size(results: Iterable[Result]) -> Quoted | None:
    """The one size that gives most of a group's percentages, and at least three different ones."""
    fits = {result.amount: (result, sizes) for result in results if (sizes := _fitting(result.amount))}
    support = Counter(size for _, sizes in fits.values() for size in sizes)
    (size, most), (_, following) = [*support.most_common(2), (0, 0), (0, 0)][:2]
    if most == following or most < max(3, 0.6 * len(fits)):
        return None
    first = next(result for result, sizes in fits.values() if size in sizes)
    return Quoted(size, first.quote, first.place, f"the only size that gives {most} of the table's percentages")


def by_sex(label: str, cell: str, place: str) -> Quoted | None:
    """The sum of a cell such as "12/18" in the row "Sex (M/F)"."""
    split = _SPLIT.fullmatch(cleaned(cell))
    if not split or not _BOTH_SEXES.search(label) or "%" in label or "ratio" in label.lower():
        return None
    size = int(split[1]) + int(split[2])
    return Quoted(size, cell, place, f"{split[1]} + {split[2]}, the two sexes") if size not in (0, 100) else None
