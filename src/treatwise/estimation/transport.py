"""Carries a study's results to a target population, by weights that give its people the target's means."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treatwise.arrays import Floats
from treatwise.errors import InputError, listing, located
from treatwise.estimation.task import Check, Task
from treatwise.expressions.scope import NUMBER, Scope
from treatwise.expressions.syntax import column, quoted_name
from treatwise.models.conditional import NotConverged
from treatwise.models.design import freeze
from treatwise.models.newton import climb
from treatwise.models.regression import Regression
from treatwise.protocol.variables import levels_of
from treatwise.records.advice import lacking
from treatwise.records.panel import Panel
from treatwise.records.tables import read_table
from treatwise.scores import FUNCTIONS

MAX_OUTSIDE = 0.05
MIN_KEPT = 0.1  # of the study's effective size
_TOLERANCE = 1e-20


@dataclass(frozen=True)
class Transport:
    """Weights exp(x'b), the inverse odds of taking part, with b solving the balance equations (Hainmueller 2012)."""

    study: Floats  # standardised columns by people, without the intercept
    target: Floats
    weights: Floats  # the study's own
    outside: float  # the share of the target beyond the study's range in some column

    def odds(self, counts: Floats, means: Floats) -> Floats:
        x, base = self.study - means[:, None], counts * self.weights

        def odds_at(b: Floats) -> Floats:
            return np.exp(np.minimum(b @ x, 300))

        def surface(b: Floats) -> tuple[float, Floats, Floats]:
            """Minus the total weight, which is greatest where the weighted means are the target's."""
            shares = base * odds_at(b) / base.sum()
            return -float(shares.sum()), -(x @ shares), (x * shares) @ x.T

        with np.errstate(over="ignore", invalid="ignore"):  # a step may overshoot, and is then halved
            odds = odds_at(climb(surface, np.zeros(len(x)), _TOLERANCE).beta) if len(x) else np.ones(len(base))
        # Where no weights give those means, the climb ends with all of them near 0.
        if not (total := base @ odds) > 1e-200 or np.abs(x @ (base * odds)).max(initial=0) > 1e-8 * total:
            raise NotConverged("the target population")
        return odds / total * base.sum()

    def factors(self, counts: Floats, rng: np.random.Generator) -> Floats:
        """A resample's factor on each person's weight, with the target resampled too."""
        size = self.target.shape[1]
        means = self.target @ np.bincount(rng.integers(size, size=size), minlength=size) / size
        return counts * self.odds(counts, means) / np.maximum(self.full, 1e-300)

    @cached_property
    def full(self) -> Floats:
        return self.odds(np.ones(len(self.weights)), self.target.mean(axis=1))

    def check(self) -> Check:
        before, after = (w.sum() ** 2 / (w @ w) for w in (self.weights, self.weights * self.full))
        passed = self.outside <= MAX_OUTSIDE and after >= MIN_KEPT * before
        message = (
            f"Weighted to the target, the study is worth {after:,.0f} of its {before:,.0f} people, and "
            f"{self.outside:.1%} of "
            "the target lie outside its range."
        )
        return Check(
            "target", None, passed, self.outside, MAX_OUTSIDE, message + " It says little about them." * (not passed)
        )


def transport_for(task: Task) -> Transport:
    """Reads the target's table and checks it. Nothing is fitted yet."""
    document, cohort, section = task.document, task.cohort, task.document.protocol.target
    assert section is not None
    formula = task.formula("[target] model", section.model or " + ".join(map(quoted_name, document.baseline)) or "1")
    with located(formula.place):
        if later := formula.reads - (
            cohort.panel.fixed.keys() | {v.name for v in cohort.covariates}
        ) | formula.reads & {treatment.name for treatment in cohort.treatments}:
            raise InputError(f"{listing(sorted(later))} is not known before treatment. Use confounders at time zero.")
        if not formula.terms:
            raise InputError("it has no terms. List in `baseline` the variables on which the two populations differ.")
    start = cohort.panel.when == 0
    design = freeze(formula, cohort, start)
    x, target = design.matrix(cohort.panel, start), _target_panel(task, formula.reads)
    with located(document.at(f"[target] {section.path}")):
        wanted, regression = design.matrix(target, np.ones(target.rows, dtype=bool)), Regression(x)
        if not np.isfinite(wanted).all() or (np.abs(regression.dependence @ wanted) > 1e-6).any():
            raise InputError("it holds kinds of people that the study lacks. Leave them out, or simplify `model`.")
    x, wanted = x[regression.kept[1:]], wanted[regression.kept[1:]]
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    outside = float(((wanted < low) | (wanted > high)).any(axis=0).mean())
    return Transport((x - low) / (high - low), (wanted - low) / (high - low), cohort.weights, outside)


def _target_panel(task: Task, names: set[str]) -> Panel:
    document, data, section = task.document, task.document.protocol.data, task.document.protocol.target
    assert section is not None
    indicators = names & set(task.population.scope.measured.values())
    raw = sorted(document.inputs(names - indicators) - document.definitions.keys())
    with lacking("sheet"):  # the other settings are those of [data]
        table = read_table(document.resolve(section.path), expected=raw, encoding=data.encoding, decimal=data.decimal)
    values, kinds = {}, {}
    for name in raw:
        categorical = bool(task.population.scope.columns.get(name, NUMBER).levels)
        read = table.column(name, data.missing_codes.get(name, ()), categorical)
        values[name], kinds[name] = read.values, levels_of(read.values, read.labels) if read.is_text else NUMBER
        for row in np.flatnonzero(np.isnan(read.values))[:1]:
            raise InputError(
                f"{table.source}: {table.place(row)}: '{name}' is missing. Fill it in, or leave the row out."
            )
        if read.is_text and not categorical and name in names:
            raise InputError(f"{table.source}: '{name}' is text, and in the study it is a number. Code them alike.")
    panel, scope = (
        Panel(np.ones(table.height, dtype=np.int64), values, {}),
        Scope(kinds, document.definitions, FUNCTIONS),
    )
    derived = {name: panel.evaluate([scope.check(column(name))[0]])[0] for name in names - indicators}
    return panel.with_columns(fixed=derived | dict.fromkeys(indicators, np.ones(table.height)))


def transported(task: Task) -> Task:
    transport = transport_for(task)
    try:
        weights = task.cohort.weights * transport.full
    except NotConverged:
        raise InputError(
            task.document.at(
                "[target] no weighting of the study's people has the target's means: the two barely overlap."
            )
        ) from None
    return replace(
        task,
        cohort=replace(task.cohort, weights=weights),
        resampling=transport.factors,
        checks=(*task.checks, transport.check()),
    )
