"""From one arm's printed result to its events and size, or to its mean, standard deviation and size."""

import math
from dataclasses import dataclass, field

from scipy.special import stdtrit

from treatwise.evidence.findings import Quoted
from treatwise.evidence.numbers import legends
from treatwise.evidence.numbers.amounts import agrees
from treatwise.evidence.numbers.results import Pair, Result


@dataclass
class Arm:
    values: dict[str, Quoted] = field(default_factory=dict)  # by a field's name without its arm
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # assumptions, which unlike warnings cast no doubt on the reading
    is_confirmed: bool = False  # a count agrees with its printed percentage
    is_assumed: bool = False  # nothing says that the spread is a standard deviation


def _sizes(result: Result, stated: list[Quoted]) -> list[Quoted]:
    if result.amount.total:
        return [Quoted(result.amount.total, result.quote, result.place)]
    return [result.size] if result.size else stated


def counted(result: Result, pair: Pair, stated: list[Quoted]) -> Arm | None:
    """`stated` holds the sizes that the article gives for this arm. None, if the result cannot be a count."""
    amount, sizes = result.amount, _sizes(result, stated)
    if amount.plus_minus or amount.value < 0 or (amount.named and not amount.interval):
        return None
    near = pair.legends[:-1]
    count, share = amount.value, amount.share
    if amount.count is not None:
        count, share = amount.count, (amount.value, amount.decimals)
    elif amount.spread is not None and amount.decimals and not amount.spread_decimals:  # "15.0 (12)"
        count, share = amount.spread, (amount.value, amount.decimals)
        if not any(agrees(count, size.value, *share) for size in sizes):
            return None
    elif amount.is_percent or (amount.spread is None and not share and not amount.total and _is_share(result, pair)):
        return _from_percent(result, sizes)
    elif amount.decimals or amount.interval:
        return None
    elif amount.spread is not None:
        share = (amount.spread, amount.spread_decimals)
    if share and share[0] > 100:
        return None
    events = Quoted(int(count), result.quote, result.place)
    if share is None:
        if (sizes and count > sizes[0].value) or (not amount.total and legends.says_mean(near[:2])):
            return None
        return Arm({"events": events} | ({"group_size": sizes[0]} if sizes else {}), is_confirmed=bool(amount.total))
    # Authors truncate as well as round, so a percentage may be out by one in its last place.
    trials = [(size, 1.0) for size in sizes[:1] if amount.total or result.size or len(stated) == 1]
    trials += [(size, slack) for slack in (0.5, 1.0) for size in stated if not amount.total]
    for size, slack in trials:
        if agrees(count, size.value, *share, slack=slack):
            return Arm({"events": events, "group_size": size}, is_confirmed=True)
    if amount.spread is not None and not _says_count(pair, is_sized=bool(sizes)):
        return None
    if not sizes:
        return Arm({"events": events} | _size_from(events, *share))
    mismatch = f"{count:g} of {sizes[0].value:g} is not the {share[0]:g}% printed at {result.place}"
    if amount.total and count <= amount.total:
        return Arm({"events": events, "group_size": sizes[0]}, [f"{mismatch}. Check all three."])
    return Arm({"events": events}, [f"{mismatch}, so the group's size is withheld."])


def _says_count(pair: Pair, is_sized: bool) -> bool:
    """Whether "8 (20)" is a count and a percentage, where no size confirms it."""
    if legends.says_counts(pair.legends) or legends.says_percent(pair.legends[:-1]):
        return True
    return not is_sized and not legends.says_mean(pair.legends)


def _size_from(events: Quoted, percent: float, decimals: int) -> dict[str, Quoted]:
    nearest = round(100 * events.value / percent) if percent else 0
    fitting = [n for n in (nearest - 1, nearest, nearest + 1) if agrees(events.value, n, percent, decimals, slack=1)]
    if len(fitting) != 1 or not events.value:
        return {}
    return {"group_size": Quoted(fitting[0], events.quote, events.place, f"{events.value:g} is {percent:g}% of it")}


def _is_share(result: Result, pair: Pair) -> bool:
    return pair.in_table and result.amount.value <= 100 and legends.says_percent(pair.legends[:-1])


def _from_percent(result: Result, sizes: list[Quoted]) -> Arm | None:
    percent, decimals = result.amount.value, result.amount.decimals
    if percent > 100:
        return None
    if not sizes:
        return Arm()
    size = sizes[0]
    nearest = round(percent * size.value / 100)
    fitting = [k for k in (nearest - 1, nearest, nearest + 1) if agrees(k, size.value, percent, decimals)]
    if not fitting and decimals and 0 <= 100 * nearest / size.value - percent < 10**-decimals:
        fitting = [nearest]  # cut short rather than rounded, as 16.6% for one in six
    working = f"{percent:g}% of {size.value:g}"
    if len(fitting) != 1:
        why = "could be more than one count" if fitting else "is not a whole number of people"
        return Arm({"group_size": size}, [f"{working} {why}, so the events are withheld."])
    doubts = ["The events are worked out from percentages and the trial's sizes, though fewer may have been analysed."]
    events = Quoted(fitting[0], result.quote, result.place, working)
    return Arm({"events": events, "group_size": size}, notes=doubts * (not result.size and not result.amount.total))


def measured(result: Result, pair: Pair, stated: list[Quoted], convention: str) -> Arm | None:
    """`convention` is the article's statement of how it presents data. None, if the result is a count."""
    amount, sizes = result.amount, _sizes(result, stated)
    if amount.share or amount.count is not None or (amount.total and amount.shape == "share"):
        return None
    if amount.spread is not None and not (amount.plus_minus or amount.named or amount.decimals):
        fits = any(agrees(amount.value, size.value, amount.spread, amount.spread_decimals) for size in sizes)
        if legends.says_counts(pair.legends) or (fits and not legends.says_mean(pair.legends[:2])):
            return None
    if amount.spread is not None and not amount.plus_minus and sizes and amount.value == sizes[0].value < amount.spread:
        return None  # a size and a mean, not a mean and its spread
    arm = Arm({"group_size": sizes[0]} if sizes else {})
    if legends.is_median(amount, pair.legends, convention):
        arm.warnings.append(f"The values at {result.place} seem to be medians, which are not means.")
        return arm
    if amount.spread is None and not amount.interval and not legends.says_mean(pair.legends):
        return None
    arm.values["mean"] = Quoted(amount.value, result.quote, result.place)
    if amount.spread is None and not amount.interval:
        return arm
    kind = legends.spread_kind(amount, pair.legends, convention)
    if amount.spread is not None and kind in ("sd", None):
        arm.values["standard_deviation"] = Quoted(amount.spread, result.quote, result.place)
        arm.is_assumed = kind is None
    elif (
        len(sizes) == 1
        and not legends.is_modelled(pair.legends)
        and (derived := _derived(result, kind, sizes[0].value))
    ):
        arm.values["standard_deviation"] = derived
        source = "standard errors" if kind == "se" else "confidence intervals"
        arm.warnings.append(f"The standard deviations are worked out from {source} and the groups' sizes.")
    else:
        name = {"se": "a standard error", "ci": "a confidence interval", "range": "a range"}.get(kind or "")
        what = f"is {name}, not" if name else "is not clearly"
        arm.warnings.append(f"The spread at {result.place} {what} a standard deviation.")
    return arm


def _derived(result: Result, kind: str | None, size: float) -> Quoted | None:
    """SD = SE √n, and a 95% interval for a mean reaches t standard errors to each side."""
    amount = result.amount
    if kind == "se" and amount.spread is not None:
        error, working = amount.spread, f"standard error {amount.spread:g} × √{size:g}"
    elif kind == "ci" and amount.interval and size > 1:
        low, high = amount.interval
        if high <= low or abs((low + high) / 2 - amount.value) > 0.05 * (high - low) + 10**-amount.decimals:
            return None
        t = float(stdtrit(size - 1, 0.975)) if size < 60 else 1.96
        error, working = (high - low) / (2 * t), f"95% interval ({high:g} − {low:g}) / (2 × {t:.3g}) × √{size:g}"
    else:
        return None
    deviation = error * math.sqrt(size)
    rounded = round(deviation, 2) if deviation >= 0.1 else float(f"{deviation:.2g}")
    return Quoted(rounded, result.quote, result.place, working)
