"""Chooses the charts for one outcome of a study."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from treatwise.estimation.results import Estimate, OutcomeSummary, Results
from treatwise.estimation.weight_checks import MAX_IMBALANCE
from treatwise.report import names
from treatwise.report.charts import Chart, Curve, Point, before_and_after, curves, intervals
from treatwise.report.findings import Finding, is_shown
from treatwise.report.summaries import subgroup_rows
from treatwise.report.svg import PENS

MAX_COURSES = 6
MAX_BALANCED = 25
MIN_SPAN = 0.5  # standard deviations: on a tighter scale, noise looks like a model that does not fit


@dataclass(frozen=True)
class OutcomeCharts:
    over_time: bool
    skips_times: bool
    estimates: list[Chart]
    natural_course: list[Chart]
    balance: list[Chart]


def outcome_charts(results: Results, outcome: OutcomeSummary) -> OutcomeCharts:
    series = _series(results, outcome).values()
    skips = any(a.estimate is None and b.estimate is not None for rows in series for a, b in pairwise(rows))
    charts = estimate_charts(results, outcome), _courses(results, outcome), _balance(results, outcome)
    return OutcomeCharts(len(outcome.times) > 1, skips, *charts)


def estimate_charts(results: Results, outcome: OutcomeSummary) -> list[Chart]:
    return (_risk_curves if len(outcome.times) > 1 else _points)(results, outcome, _series(results, outcome))


def _series(results: Results, outcome: OutcomeSummary) -> dict[tuple[str, str], list[Estimate]]:
    series: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    for estimate in results.estimates:
        if estimate.outcome == outcome.name:
            series[estimate.method, estimate.strategy].append(estimate)
    for (method, strategy), rows in list(series.items()):
        if not any(is_shown(results.design, method, strategy, e.estimate) for e in rows):
            del series[method, strategy]
    return series


def method_forest(results: Results, finding: Finding) -> list[Chart]:
    """Each difference that more than one method estimates."""
    points, labels = [], names.strategy_labels(results.design)
    asked = [s for s in labels if s not in ("natural", results.design.reference)]
    for strategy in asked or labels:
        rows = [c for c in finding.differences if c.strategy == strategy and c.estimate is not None]
        if len(rows) > 1:
            points.append(Point(labels[strategy], heading=True))
            points += [
                _point(names.capital(names.method_name(c.method)), finding, (c.estimate, c.low, c.high), c.flags)
                for c in rows
            ]
    return _forest(results, finding, "By method", points)


def subgroup_forest(results: Results, finding: Finding) -> list[Chart]:
    """By the first method that has numbers."""
    points, labels, method = [], names.strategy_labels(results.design), ""
    for rows in subgroup_rows(results, finding, brief=True).values():
        method = names.method_name(rows[0].method)
        points.append(Point(labels[rows[0].strategy], heading=True))
        points += [
            _point(row.subgroup, finding, (row.difference, row.difference_low, row.difference_high), row.flags)
            for row in rows
        ]
    return _forest(results, finding, f"By subgroup ({method})", points)


def _point(label: str, finding: Finding, values: tuple[float | None, ...], flags: tuple[str, ...]) -> Point:
    value, low, high = (None if x is None else x * finding.change.factor for x in values)
    return Point(label, value, low, high, bool(flags))


def _forest(results: Results, finding: Finding, by: str, points: list[Point]) -> list[Chart]:
    reference = names.strategy_labels(results.design)[results.design.reference]
    title = f"{by}: difference from “{reference}”" + f", in {finding.difference_unit}" * bool(finding.difference_unit)
    return intervals(title, points, zero=True) if points else []


def _methods(results: Results, series: dict[tuple[str, str], list[Estimate]]) -> list[str]:
    """Those with something to draw."""
    known = {method for (method, _), rows in series.items() if any(e.estimate is not None for e in rows)}
    return [method for method in results.design.methods if method in known]


def _risk_curves(
    results: Results, outcome: OutcomeSummary, series: dict[tuple[str, str], list[Estimate]]
) -> list[Chart]:
    """The reference is in every chart, with as many other strategies as there are pens."""
    design, labels = results.design, names.strategy_labels(results.design)
    length, axis = names.time_axis(design)
    times = [length * period for period in range(len(outcome.times) + 1)]
    top = max((max(e.estimate or 0, e.high or 0) for rows in series.values() for e in rows), default=0)
    (reference, *others), size = labels, len(PENS) - 1
    groups = [[reference, *others[k : k + size]] for k in range(0, len(others) or 1, size)]
    methods = _methods(results, series)
    wide, charts = len(groups) * len(methods) == 1, []
    for group in groups:
        for method in methods:
            lines = []
            for pen, strategy in zip(PENS, group, strict=False):
                if not (rows := series.get((method, strategy))):
                    continue
                remarks = ["no estimate at the end"] * (rows[-1].estimate is None)
                remarks += ["failed a check"] * bool(rows[-1].flags)
                label = labels[strategy] + (f" ({'; '.join(remarks)})" if remarks else "")
                values, low, high = ([0.0, *(getattr(e, k) for e in rows)] for k in ("estimate", "low", "high"))
                lines.append(Curve(label, pen, values, low, high))
            title = names.capital(names.method_name(method))
            charts.append(curves(title, times, lines, axis, shares=True, top=top, wide=wide))
    return charts


def _points(results: Results, outcome: OutcomeSummary, series: dict[tuple[str, str], list[Estimate]]) -> list[Chart]:
    points = []
    methods = _methods(results, series)
    for method in methods[: 1 if len(methods) > 2 else None]:  # the forest plot compares many methods better
        points.append(Point(names.capital(names.method_name(method)), heading=True))
        for strategy, label in names.strategy_labels(results.design).items():
            points += [Point(label, e.estimate, e.low, e.high, bool(e.flags)) for e in series[method, strategy]]
    title = names.capital(names.quantity(outcome)) + (f" ({outcome.unit})" if outcome.unit else "")
    return intervals(title, points, shares=outcome.estimand != "mean") if points else []


def _courses(results: Results, outcome: OutcomeSummary) -> list[Chart]:
    length, axis = names.time_axis(results.design)
    courses = [c for c in results.natural_course if c.outcome == outcome.name and len(c.observed) > 1]
    charts = []
    for course in courses[:MAX_COURSES]:
        # A risk is reached by the end of its period, whereas a covariate is measured at the start.
        is_risk = course.variable == outcome.name
        start = [0.0] * is_risk
        lines = [
            Curve("Observed", PENS[0], [*start, *course.observed]),
            Curve("Simulated", PENS[2], [*start, *course.simulated]),
        ]
        title = (
            names.capital(names.quantity(outcome))
            if is_risk
            else f"{names.variable(results.design, course.variable)}: mean"
        )
        times, span = [length * k for k in range(len(lines[0].values))], MIN_SPAN * (course.sd or 0)
        charts.append(curves(title, times, lines, axis, shares=is_risk, span=span))
    return charts


def _balance(results: Results, outcome: OutcomeSummary) -> list[Chart]:
    worst: dict[str, tuple[float, float]] = {}
    for row in (row for row in results.balance if row.outcome == outcome.name):
        before, after = worst.get(row.variable, (0.0, 0.0))
        worst[row.variable] = max(before, abs(row.before)), max(after, abs(row.after))
    if not worst:
        return []
    shown = sorted(worst, key=lambda name: -worst[name][1])[:MAX_BALANCED]
    shown.sort(key=lambda name: -worst[name][0])
    title = "Largest absolute standardised difference under any strategy"
    if len(shown) < len(worst):
        title += f": the {len(shown)} of {len(worst)} variables least balanced after weighting"
    labels = [names.variable(results.design, name) for name in shown]
    return [before_and_after(title, labels, [worst[n][0] for n in shown], [worst[n][1] for n in shown], MAX_IMBALANCE)]
