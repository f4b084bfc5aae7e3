"""A model of one variable given the past: fitted to the cohort once, and again under any person weights."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from treatwise.arrays import Floats, Mask
from treatwise.errors import InputError
from treatwise.expressions.scope import Kind
from treatwise.models import laws
from treatwise.models.design import freeze
from treatwise.models.families import Family, Logistic, Multinomial, Poisson, TruncatedNormal
from treatwise.models.matrix import Matrix, blocks_of
from treatwise.models.regression import Fit, Regression
from treatwise.protocol.formulas import Formula
from treatwise.records.cohort import Cohort, Variable

MAX_PARAMETERS = 4_000
_CERTAIN = 40.0  # log odds


class NotConverged(ArithmeticError):
    """A refit found no maximum. The argument names the model."""


@dataclass(frozen=True)
class Coefficient:
    part: str  # the level, or the half of a two-part model; empty where there is one predictor
    term: str
    estimate: float
    standard_error: float | None


@dataclass(frozen=True)
class ModelSummary:
    """A fitted model, as the results show it."""

    target: str
    family: str
    formula: str
    written: bool
    rows: int
    coefficients: list[Coefficient]
    converged: bool = True
    aliased: list[str] = field(default_factory=list)
    separated: list[str] = field(default_factory=list)
    rare: list[str] = field(default_factory=list)  # indicator columns that few rows have
    residual_sd: float | None = None
    dispersion: float | None = None
    range: tuple[float, float] | None = None


class Conditional:
    """`law` is the fit to everybody; `refit` gives the law under other weights."""

    def __init__(self, variable: Variable, formula: Formula, cohort: Cohort, rows: Mask, values: Floats) -> None:
        """Fit `values` on the flagged rows, of which there must be at least one."""
        self.variable, self.formula, self.rows = variable, formula, rows
        self.design = freeze(formula, cohort, rows)
        self.x = self.design.compact(cohort.panel, rows)
        self._take(cohort, rows, values)
        self._positive_x: Matrix | None = None
        self._first: dict[str, Fit] = {}
        self._positive = self.y > 0
        numbers = self.y[self._positive] if variable.type == "zero_inflated" and self._positive.any() else self.y
        self.range = (
            float(numbers.min() if variable.lower is None else variable.lower),
            float(numbers.max() if variable.upper is None else variable.upper),
        )
        seen = np.unique(self.y).tolist() if variable.kind.levels or self.y.min() == self.y.max() else []
        every = variable.probabilities is not None
        self._levels = tuple(x for x in variable.kind.levels if every or x in seen) or tuple(seen)
        if self._levels == (0.0, 1.0):
            self.position = self.y
        elif self._levels:
            self.position = Kind(dict.fromkeys(self._levels, "")).positions(self.y).astype(float)
        elif variable.type == "zero_inflated":
            self._positive_x = self.design.compact(cohort.panel, rows & (values > 0))
        if (len(self._levels) - 1) * len(self.x) > MAX_PARAMETERS and not every:
            raise InputError(
                f"{formula.place}: {len(self._levels)} levels by {len(self.x)} columns pass the limit of "
                f"{MAX_PARAMETERS:,} coefficients. Group levels, or write a smaller model."
            )

    @cached_property
    def regressions(self) -> dict[str, Regression]:
        parts = {"": self.x, "log value": self._positive_x}
        return {part: Regression(x) for part, x in parts.items() if x is not None}

    @cached_property
    def law(self) -> laws.Law:
        """Fitted on first use, which never comes where a learner takes the regression's place."""
        return self._fit(self.weights)

    @property
    def learnable(self) -> laws.Levels | laws.Normal | None:
        """The law without its coefficients, if a learner can supply its predictors."""
        if self.formula.tabular or self.variable.probabilities or len(self._levels) == 1:
            return None
        if self._levels:
            return laws.Levels(np.empty(0), self._levels)
        special = self.variable.type in ("zero_inflated", "count", "truncated")
        return None if special else laws.Normal(np.empty(0), 1.0, None)

    def _take(self, cohort: Cohort, rows: Mask, values: Floats) -> None:
        start = int(rows.argmax())
        run = slice(start, start + np.count_nonzero(rows))
        chosen = run if rows[run].all() else rows  # a slice copies nothing
        self.y, self.people, self._weights = values[chosen], cohort.panel.who[chosen], cohort.weights

    @property
    def weights(self) -> Floats:
        """Each row's sampling weight."""
        return self._weights[self.people]

    def refit(self, weights: Floats) -> laws.Law:
        """The law with a weight for each person. A model whose rows all drop out keeps its first fit."""
        first, weights = self.law, weights[self.people]
        return self._fit(weights) if self._first and weights.any() else first

    @property
    def converged(self) -> bool:
        _ = self.law
        return all(fit.converged for fit in self._first.values())

    def _maximise(self, family: Family, y: Floats, weights: Floats) -> Fit:
        warm = self._first.get("")
        fit = self.regressions[""].maximise(family, y, weights, warm)
        if warm is not None and not fit.converged:
            raise NotConverged(self.variable.name)
        self._first.setdefault("", fit)
        return fit

    def _least_squares(self, part: str, y: Floats, weights: Floats) -> Fit:
        fit = self.regressions[part].least_squares(y, weights) if weights.any() else self._first[part]
        self._first.setdefault(part, fit)
        return fit

    def _fit(self, weights: Floats) -> laws.Law:
        variable, y, intercept = self.variable, self.y, np.eye(1, len(self.x))
        limits = self.range if variable.clip else None
        if variable.probabilities:
            odds = np.log(np.array(variable.probabilities[1:]) / variable.probabilities[0])
            return laws.Levels(odds[:, None] * intercept, self._levels)
        if len(self._levels) == 1:
            return laws.Levels(intercept[:0], self._levels)
        if self._levels:
            family = Logistic() if len(self._levels) == 2 else Multinomial(len(self._levels))
            return laws.Levels(self._maximise(family, self.position, weights).coefficients, self._levels)
        if variable.type == "zero_inflated":
            positive = self._positive
            odds = _CERTAIN * intercept
            if not positive.all():
                odds = self._maximise(Logistic(), positive.astype(float), weights).coefficients
            size = self._least_squares("log value", np.log(y[positive]), weights[positive])
            return laws.ZeroInflated(np.concatenate([odds, size.coefficients]), size.residual_sd, limits)
        if variable.type == "count":
            coefficients = self._maximise(Poisson(), y, weights).coefficients
            mean = np.exp(np.minimum(coefficients[0] @ self.x, 50))
            dispersion = weights @ ((y - mean) ** 2 - mean) / (weights @ mean**2)
            return laws.Count(coefficients, max(dispersion, 1e-6), self.range[1] * (1 if variable.clip else 100))
        if variable.type == "truncated":
            centre, spread = y.mean(), y.std()
            bounds = ((limit - centre) / spread for limit in self.range)
            natural = self._maximise(TruncatedNormal(*bounds), (y - centre) / spread, weights).coefficients
            precision = natural[1, 0]
            mean = spread * natural[:1] / precision + centre * intercept
            return laws.Truncated(mean, spread / np.sqrt(precision), *self.range)
        fit = self._least_squares("", y, weights)
        return laws.Normal(fit.coefficients, fit.residual_sd, self.range if variable.type == "bounded" else limits)

    def summary(self) -> ModelSummary:
        law, names, variable = self.law, self.design.names, self.variable
        family, parts = self._family()
        # A bounded variable is reported on its range scaled to 0 to 1, as the g-formula literature does.
        low, high = self.range if variable.type == "bounded" and not self._levels else (0.0, 1.0)
        estimates = (law.coefficients - low * np.eye(1, len(names))) / (high - low)
        coefficients, aliased, separated = [], set[int](), set[int]()
        for k, (label, part, predictor) in enumerate(parts):
            regression, fit = self.regressions[part], self._first.get(part)
            if fit is None:
                continue
            errors = None if variable.type == "truncated" else regression.standard_errors(fit)[predictor] / (high - low)
            aliased.update(regression.aliased)
            separated.update(fit.separated)
            for j in regression.kept:
                error = None if errors is None or j in fit.separated else float(errors[j])
                coefficients.append(Coefficient(label, names[j], float(estimates[k, j]), error))
        counts = np.sum([np.count_nonzero(block, axis=1) for _, block in blocks_of(self.x)], axis=0)
        return ModelSummary(
            variable.name,
            family,
            self.formula.text,
            self.formula.written,
            len(self.y),
            coefficients,
            self.converged,
            [names[j] for j in sorted(aliased) if self.formula.written and (counts[j] or "[" not in names[j])],
            [names[j] for j in sorted(separated)],
            [name for name, count in zip(names, counts, strict=True) if 0 < count < 5 and coefficients],
            law.sd / (high - low) if isinstance(law, laws.Normal | laws.Truncated) else None,
            law.dispersion if isinstance(law, laws.Count) else None,
            None if self._levels else self.range,
        )

    def _family(self) -> tuple[str, list[tuple[str, str, int]]]:
        """The family's name, and for each predictor its label, its regression and its place in that regression."""
        if self.variable.probabilities:
            return "known probabilities", []
        if len(self._levels) == 1:
            return f"always {self.variable.kind.label(self._levels[0])}", []
        if len(self._levels) > 2:
            label = self.variable.kind.label
            return "multinomial logistic", [(label(level), "", k) for k, level in enumerate(self._levels[1:])]
        if self.variable.type == "zero_inflated":
            return "zero-inflated log-normal", [("above zero", "", 0), ("log value", "log value", 0)]
        named = {
            "count": "negative binomial",
            "truncated": "truncated normal",
            "bounded": "linear, scaled to 0-1",
        }
        return "logistic" if self._levels else named.get(self.variable.type, "linear"), [("", "", 0)]
