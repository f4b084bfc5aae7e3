"""The weighted regression that every candidate solves, and the inputs that it reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.policies.effects import MISSING, NUMBER, Inputs, Surface
from treatwise.policies.predictors import Feature

_MOST_LEVELS = 50  # the commonest; the rest share one effect
_FEWEST = 5  # people behind an indicator, so that no saved number describes one patient


def rounded(values: Floats, digits: int = 5) -> Floats:
    """To significant digits, which keeps the saved model short."""
    return np.array([float(f"{value:.{digits}g}") for value in values.ravel()]).reshape(values.shape)


def inputs_for(features: Sequence[Feature], x: Floats) -> Inputs:
    found: list[tuple[int, int, float, float]] = []
    for j, (feature, column) in enumerate(zip(features, x.T, strict=True)):
        known = column[~np.isnan(column)]
        counts = {MISSING: len(column) - len(known)}
        if feature.levels:
            tally = np.bincount(known.astype(int))
            counts |= {level: tally[level] for level in np.argsort(-tally, kind="stable")[:_MOST_LEVELS].tolist()}
        elif len(known) and np.ptp(known) > 0:
            # One wild value would otherwise squeeze everybody else into a point.
            tamed = np.clip(known, *np.quantile(known, [0.005, 0.995]))
            tamed = tamed if np.ptp(tamed) > 0 else known
            found.append((j, NUMBER, tamed.mean(), 0.5 * np.ptp(known) if _two_valued(known) else tamed.std()))
        found += [(j, reads, n / len(x), 0.5) for reads, n in counts.items() if _FEWEST <= n <= len(x) - _FEWEST]
    feature_of, reads_of, centre, scale = np.array(found, dtype=float).reshape(-1, 4).T
    return Inputs(feature_of.astype(int), reads_of.astype(int), centre, scale)


def _two_valued(values: Floats) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())


@dataclass(frozen=True, eq=False)
class Regression:
    """Minimise the sum of weights * (y - f(z))^2."""

    z: Floats  # people by inputs
    y: Floats
    weights: Floats
    units: Integers
    folds: Integers
    seed: int

    def among(self, people: Mask) -> "Regression":
        parts = self.z[people], self.y[people], self.weights[people], self.units[people], self.folds[people]
        return Regression(*parts, self.seed)

    @cached_property
    def held_out(self) -> list[Mask]:
        return [self.folds == fold for fold in np.unique(self.folds)]

    @cached_property
    def mean(self) -> float:
        return float(np.average(self.y, weights=self.weights))

    @cached_property
    def noise(self) -> float:
        """What turns a weighted sum of squared residuals into the variance that governs a coefficient's error.

        It is one over the number of people where the weights are inverse variances and people are independent.
        Otherwise it comes from the sandwich variance, averaged over the intercept and the first inputs.
        """
        residual, design = self.y - self.mean, np.c_[np.ones(len(self.y)), self.z[:, :10]]
        meat = sum(np.sum(np.bincount(self.units, self.weights * residual * column) ** 2) for column in design.T)
        plain = np.sum(self.weights @ design**2) * (self.weights @ residual**2)
        return float(max(meat / plain, 1 / len(self.y))) if plain > 0 else 1.0

    def moments(self, basis: Floats) -> tuple[Floats, Floats, Floats, float]:
        """The basis's means and then, about the means, its cross-products with itself and y, and y's own."""
        centre, root = self.weights @ basis / self.weights.sum(), np.sqrt(self.weights)
        scaled, y = basis - centre, (self.y - self.mean) * root
        scaled *= root[:, None]
        return centre, scaled.T @ scaled, y @ scaled, float(y @ y)


@dataclass(frozen=True, eq=False)
class Candidate:
    held_out: Floats  # each person's prediction from the other folds
    refit: Callable[[], Surface]  # on everybody, which is paid for only if the ensemble wants it


Fit: TypeAlias = Callable[[Regression], Surface]


def cross_validated(fit: Fit, data: Regression) -> Candidate:
    predictions = np.empty(len(data.y))
    for held in data.held_out:
        predictions[held] = fit(data.among(~held))(data.z[held])
    return Candidate(predictions, lambda: fit(data))
