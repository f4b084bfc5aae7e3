"""Turns one outcome's results into what every summary shows: a finding, rows of numbers, and cautions."""

from collections import defaultdict
from dataclasses import dataclass, replace

from treatwise.estimation.results import Contrast, Estimate, OutcomeSummary, Results, StudyDesign
from treatwise.report import names
from treatwise.report.analysis import for_whom, trial_setting
from treatwise.report.cautions import Caution, cautions_of
from treatwise.report.numbers import BLANK, Scale, Shown, decimals_for, number_needed, significant

MAX_NAMED = 3  # with more strategies than this, the finding gives their range
_ARMS_ONLY = ("trials", "gestimation", "msm")  # they may have nothing to say of the natural course


@dataclass(frozen=True)
class Row:
    strategy: str
    label: str
    estimate: Shown
    difference: Shown
    ratio: Shown
    needed: Shown
    errors: tuple[str, str] | None  # Monte Carlo, of the estimate and of the difference
    marks: list[int]
    failed: str  # in words, the checks that it fails or, for its difference, the reference does


@dataclass(frozen=True)
class Finding:
    """An outcome at the end of follow-up."""

    outcome: OutcomeSummary
    title: str
    sentence: str
    rows: dict[str, list[Row]]  # by the method's name
    cautions: list[Caution]
    level: Scale
    change: Scale
    difference_unit: str
    intervals: bool
    differences: list[Contrast]

    @property
    def is_share(self) -> bool:
        return self.outcome.estimand != "mean"

    @property
    def heading(self) -> str:
        return names.capital(names.spaced(self.outcome.estimand))

    @property
    def legend(self) -> str:
        unit = f"Differences are in {self.difference_unit}. " if self.difference_unit else ""
        return unit + ("95% intervals are in brackets." if self.intervals else "No intervals were computed.")


def findings(results: Results) -> list[Finding]:
    return [_finding(results, outcome) for outcome in results.outcomes]


def is_shown(design: StudyDesign, method: str, strategy: str, estimate: float | None) -> bool:
    """Nobody asked for the natural course, so a method that has none need not say so unless it is the reference."""
    return not (estimate is None and strategy == "natural" != design.reference and method in _ARMS_ONLY)


def _span(results: Results, outcome: OutcomeSummary, method: str) -> OutcomeSummary:
    """The outcome over the time that a method follows it: sequential trials may stop early."""
    periods = trial_setting(results, "followup") if method == "trials" else None
    if not isinstance(periods, int) or periods >= len(outcome.times):
        return outcome
    return replace(outcome, periods=periods, times=outcome.times[:periods])


def _finding(results: Results, outcome: OutcomeSummary) -> Finding:
    design, labels = results.design, names.strategy_labels(results.design)
    spans = {method: _span(results, outcome, method) for method in design.methods}
    last = {(outcome.name, method, span.times[-1]) for method, span in spans.items()}
    estimates = {
        (e.method, e.strategy): e
        for e in results.estimates
        if (e.outcome, e.method, e.time) in last and is_shown(design, e.method, e.strategy, e.estimate)
    }
    contrasts: dict[tuple[str, str, str], Contrast] = {
        (c.method, c.strategy, c.measure): c
        for c in results.contrasts
        if (c.outcome, c.method, c.time) in last and (c.method, c.strategy) in estimates
    }
    level, change = _scales(outcome, list(estimates.values()))
    cautions, marks = cautions_of(results, outcome, estimates, contrasts)
    rows: dict[str, list[Row]] = defaultdict(list)
    for method, strategy in ((m, s) for m in design.methods for s in labels if (m, s) in estimates):
        estimate = estimates[method, strategy]
        difference, ratio = (contrasts.get((method, strategy, measure)) for measure in ("difference", "ratio"))
        errors = [row and row.monte_carlo_error for row in (estimate, difference)]
        first, second = (significant(e * level.factor, 2) if isinstance(e, float) else BLANK for e in errors)
        early = "" if spans[method] is outcome else f", {names.horizon(design, spans[method])} only"
        rows[names.method_name(method) + early].append(
            Row(
                strategy,
                labels[strategy],
                Shown("no estimate") if estimate.estimate is None else _show(level, estimate),
                Shown("reference") if strategy == design.reference else _show(change, difference),
                _show(Scale(2), ratio),
                number_needed(difference.estimate, difference.low, difference.high, outcome.desirable)
                if difference
                else Shown(""),
                None if {first, second} <= {BLANK, "0"} else (first, second),
                marks[method, strategy],
                names.failures([*estimate.flags, *(difference.flags if difference else ())]),
            )
        )
    unit = outcome.unit or "" if outcome.estimand == "mean" else "percentage points"
    method = design.methods[0]
    differences = [c for s in labels if (c := contrasts.get((method, s, "difference")))]
    # The natural course comes unasked, so the sentence keeps to the protocol's strategies where it can.
    differences = [c for c in differences if c.strategy != "natural"] or differences

    def told(method: str, differences: list[Contrast]) -> str:
        opening = _opening(results, spans[method], method, estimates.get((method, design.reference)), level)
        comparison = _comparison(differences, labels, change, unit)
        if any(c.estimate is not None for c in differences) and not design.bootstrap and method not in design.intervals:
            which = " by this method" * bool(design.intervals)
            comparison += f" No intervals were computed{which}, so how much of this is chance is unknown."
        return f"{opening} {comparison}".strip()

    sentence = told(method, differences)
    if others := _in_their_place(differences, contrasts, design.methods):
        doubts = names.failures(flag for c in others for flag in c.flags)
        sentence += f" Another method gives a number where that one cannot. {told(others[0].method, others)} {doubts}"
    return Finding(
        outcome,
        f"{names.capital(names.quantity(outcome))} {names.horizon(design, outcome)}",
        sentence.strip(),
        dict(rows),
        cautions,
        level,
        change,
        unit,
        any(e.low is not None for e in estimates.values()),
        [c for c in contrasts.values() if c.measure == "difference" and spans[c.method] is outcome],
    )


def _in_their_place(
    differences: list[Contrast], contrasts: dict[tuple[str, str, str], Contrast], methods: list[str]
) -> list[Contrast]:
    """For the differences that have no estimate, those of the first method that has the most of them."""
    lacking = [c.strategy for c in differences if c.estimate is None]
    found = ([contrasts.get((method, strategy, "difference")) for strategy in lacking] for method in methods)
    return max(([c for c in each if c and c.estimate is not None] for each in found), key=len)


def _show(scale: Scale, row: Estimate | Contrast | None) -> Shown:
    return scale.show(row.estimate, row.low, row.high) if row else Shown("")


def _scales(outcome: OutcomeSummary, estimates: list[Estimate]) -> tuple[Scale, Scale]:
    values = [e.estimate for e in estimates if e.estimate is not None]
    if outcome.estimand != "mean":
        decimals = decimals_for([100 * value for value in values], least=1, most=4)
        return Scale(decimals, 100, "%"), Scale(decimals, 100, sign=True)
    widths = [(e.high - e.low) / 2 for e in estimates if e.low is not None and e.high is not None]
    decimals = decimals_for(widths or [value / 20 for value in values])
    return Scale(decimals), Scale(decimals, sign=True)


def _under(strategy: str, labels: dict[str, str]) -> str:
    return "under the natural course" if strategy == "natural" else f"under “{labels[strategy]}”"


def _opening(results: Results, outcome: OutcomeSummary, method: str, reference: Estimate | None, level: Scale) -> str:
    design = results.design
    subject = f"{names.quantity(outcome)} {names.horizon(design, outcome)}"
    under, how = _under(design.reference, names.strategy_labels(design)), names.method_name(method)
    whom = [for_whom(design), "over every time that somebody could start a trial" * (method == "trials")]
    the = names.capital(", ".join(filter(None, [*whom, "the"])))
    if reference is None or reference.estimate is None:
        return f"{the} {subject} could not be estimated {under} ({how}), so nothing can be compared with it."
    unit = f" {outcome.unit}" if outcome.unit and outcome.estimand == "mean" else ""
    return f"{the} estimated {subject} was {level.show(reference.estimate)}{unit} {under} ({how})."


def _comparison(differences: list[Contrast], labels: dict[str, str], change: Scale, unit: str) -> str:
    """Every strategy counts alike: each is named, or else both ends of their range are."""
    known = [c for c in differences if c.estimate is not None]
    if not known:
        return "No difference from it could be estimated." if differences else ""

    def clause(contrast: Contrast, first: bool) -> str:
        shown = _show(change, contrast)
        interval = f" ({'95% interval ' * first}{shown.interval})" if shown.interval else ""
        return f"{shown.value}{f' {unit}' * bool(first and unit)}{interval} {_under(contrast.strategy, labels)}"

    bounded = [(c, c.low, c.high) for c in known if c.low is not None and c.high is not None]
    spanning = [c for c, low, high in bounded if low <= 0 <= high and low < high]
    if len(known) <= MAX_NAMED:
        text = f"The difference from that was {names.series([clause(c, c is known[0]) for c in known])}."
        which = names.series([_under(c.strategy, labels) for c in spanning])
        if spanning:
            which = "" if len(known) == 1 else f" {which}"
            text += f" The data are compatible with both a decrease and an increase{which}."
    else:
        ordered = sorted(known, key=lambda c: c.estimate or 0)
        ends = f"from {clause(ordered[0], True)} to {clause(ordered[-1], False)}"
        text = f"Across {len(known)} other strategies, the difference from that ranged {ends}."
        sides = {
            "lies below zero": sum(high < 0 for _, _, high in bounded),
            "lies above zero": sum(low > 0 for _, low, _ in bounded),
            "allows both a decrease and an increase": len(spanning),
        }
        if told := [f"{side} for {number}" for side, number in sides.items() if number]:
            text += f" The interval {names.series(told)} of them."
    if lacking := [c for c in differences if c.estimate is None]:
        few = names.series([_under(c.strategy, labels) for c in lacking])
        text += f" There is no estimate {few if len(lacking) <= MAX_NAMED else f'for {len(lacking)} strategies'}."
    return text
