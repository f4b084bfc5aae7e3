"""The two regressions of fitted Q iteration: counts in each state, and ridge regressions on a basis.

Both split Q into the value of practice in the state and each action's gain over it. A gain is the posterior mean
under a normal prior, which shrinks it where data are few, less `pessimism` posterior standard deviations.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.errors import InputError
from treatwise.learning.problem import Problem
from treatwise.learning.qlearning.pooling import Pooled
from treatwise.learning.qlearning.steps import Steps
from treatwise.models.tabulated import grouped
from treatwise.policies.action_values import Basis, Regressions, StateTable, shares_of
from treatwise.policies.predictors import Predictor

KNOTS = 5
MAX_COLUMNS = 300
MAX_CELLS = 100_000_000
RARE_ACTION = 0.1  # divided by the number of actions: the least chance in practice, where states are not counted
MAX_PRIOR_ROWS = 40.0  # the estimate of how much gains vary is noisy, and one near 0 would hide them all
PRIOR_STATES = 10.0  # states' worth of belief that an action gains no more than where it leads would suggest
RIDGE = 5.0  # rows' worth of belief that an action gains nothing


@dataclass(frozen=True)
class Backup:
    """One fit. Arrays are by group of like rows, and then by action."""

    usual: Floats  # the value of practice
    gains: Floats  # cautious, and minus infinity where not supported
    doubt: float  # what an action that is not supported is taken to lose
    predictor: Predictor


class Fit(Protocol):
    groups: Integers  # of each row
    practice: Floats
    allowed: Mask

    def __call__(self, targets: Floats) -> Backup: ...


class Counted:
    def __init__(self, problem: Problem, steps: Steps) -> None:
        x, self._settings, actions = problem.x, problem.settings, len(problem.actions)
        self._state = grouped(list(x.T), len(x))
        self._states = x[np.unique(self._state, return_index=True)[1]]
        self._cell, self._shape = self._state * actions + problem.taken, (len(self._states), actions)
        self._taken = self._sums(problem.weights)
        weights = steps.balanced(self._taken.ravel()[self._cell] / self._taken.sum(axis=1)[self._state])
        self._weights, self._total = weights, self._sums(weights)
        self._size = self._total**2 / np.maximum(self._sums(weights**2), 1e-300)  # Kish's effective number of rows
        self._pooled = Pooled(self._state, problem.taken, self._total, weights, steps)
        self.groups = grouped([self._state, *problem.allowed.T[~problem.allowed.all(axis=0)]], len(x))
        first = np.unique(self.groups, return_index=True)[1]
        self._of_group, self.allowed = self._state[first], problem.allowed[first]
        self.practice = self._taken[self._of_group]

    def _sums(self, values: Floats) -> Floats:
        return np.bincount(self._cell, values, self._shape[0] * self._shape[1]).reshape(self._shape).astype(float)

    def __call__(self, targets: Floats) -> Backup:
        total, size, overall = self._total, self._size, np.average(targets, weights=self._weights)
        centred = targets - overall
        sums = self._sums(weighted := self._weights * centred)
        squares, means = self._sums(weighted * centred), sums / np.maximum(total, 1e-300)
        in_state = np.maximum(total.sum(axis=1), 1e-300)
        usual = sums.sum(axis=1) / in_state
        gaps, freedom = (means - usual[:, None]) * (total > 0), np.maximum(size - 1, 0)
        within = np.maximum(squares - sums * means, 0) / np.maximum(total, 1e-300) * size
        pooled = within.sum() / freedom.sum() if freedom.any() else squares.sum() / total.sum()
        # One-way analysis of variance within states: how much true gains vary, beside the noise of a row.
        rows = size.sum(axis=1, keepdims=True)
        excess = (size * gaps**2).sum() - pooled * (np.count_nonzero(size) - np.count_nonzero(rows))
        spread = max(
            excess / max((size * (1 - size / np.maximum(rows, 1e-300))).sum(), 1e-300), pooled / MAX_PRIOR_ROWS
        )
        kept = size * spread / np.maximum(size * spread + pooled, 1e-300)
        supported = size >= self._settings.support - 1e-9
        prior = self._pooled(weighted) - usual[:, None]
        prior += (kept * (gaps - prior) * supported).sum(axis=0) / ((kept * supported).sum(axis=0) + PRIOR_STATES)
        # The state's level is set by its actions' precision. Its plain mean is mostly that of the commonest.
        prior += ((kept * (gaps - prior)).sum(axis=1) / np.maximum(kept.sum(axis=1), 1e-300))[:, None]
        gains = kept * gaps + (1 - kept) * prior
        practice = (gains * total).sum(axis=1) / in_state
        gains -= practice[:, None] + self._settings.pessimism * np.sqrt((1 - kept) * spread)
        gains[~supported] = -np.inf
        table, usual = StateTable(self._states, gains, self._taken), overall + usual + practice
        return Backup(usual[self._of_group], gains[self._of_group], float(np.sqrt(spread)), table)


class Regressed:
    """The penalty is that of pessimistic value iteration (Jin, Yang and Wang 2021)."""

    def __init__(self, problem: Problem, steps: Steps) -> None:
        knots = [_knots(values, len(f.levels)) for f, values in zip(problem.features, problem.x.T, strict=True)]
        basis, actions = Basis(knots, [bool(f.levels) for f in problem.features]), len(problem.actions)
        if (width := basis(problem.x[:1]).shape[1]) > MAX_COLUMNS or width * len(problem.x) > MAX_CELLS:
            raise InputError(
                problem.task.document.at(
                    f"[learn] features make {width:,} columns on {len(problem.x):,} rows, which is too many for "
                    "qlearning. List fewer, or only categories."
                )
            )
        self._x = x = basis(problem.x)
        odds = _practice(x, problem)
        self.groups, self.practice, self.allowed = np.arange(len(x)), shares_of(x @ odds), problem.allowed
        weights = steps.balanced(self.practice[self.groups, problem.taken])
        self._weights, self._taken, self._pessimism = weights, problem.taken, problem.settings.pessimism
        self._rows = [np.flatnonzero(problem.taken == action) for action in range(actions)]
        grams = np.array([(x[rows].T * weights[rows]) @ x[rows] for rows in self._rows])
        self._inverse = np.linalg.inv(grams.sum(axis=0) + np.diag([1e-9] + [1.0] * (width - 1)))
        self._inverses = np.linalg.inv(grams + RIDGE * np.eye(width))
        enough = [len(rows) >= problem.settings.support for rows in self._rows]
        least, roots = np.where(enough, RARE_ACTION / actions, 2.0), np.linalg.cholesky(self._inverses).astype(float)
        self._unit = Regressions(basis, np.zeros((width, actions)), roots, odds, least)
        self._penalties = self._unit.penalties(x)

    def __call__(self, targets: Floats) -> Backup:
        x, weights = self._x, self._weights
        usual = x @ (self._inverse @ ((weights * targets) @ x))
        left = weights * (targets - usual)
        slopes = np.array([inverse @ (left[r] @ x[r]) for inverse, r in zip(self._inverses, self._rows, strict=True)]).T
        gains = x @ slopes
        noise = float(np.average((targets - usual - gains[self.groups, self._taken]) ** 2, weights=weights)) ** 0.5
        scale, supported = self._pessimism * noise, np.isfinite(self._penalties)
        cautious = np.where(supported, gains - scale * np.where(supported, self._penalties, 0), -np.inf)
        predictor = replace(self._unit, gains=slopes, roots=scale * self._unit.roots)
        return Backup(usual, cautious, noise / np.sqrt(RIDGE), predictor)


def _knots(values: Floats, levels: int) -> Floats:
    known = values[~np.isnan(values)]
    if levels or not len(known):
        return np.arange(max(levels, 1), dtype=float)
    distinct = np.unique(known)
    return distinct if len(distinct) <= KNOTS else np.unique(np.quantile(known, np.linspace(0.01, 0.99, KNOTS)))


def _practice(x: Floats, problem: Problem) -> Floats:
    """Columns by actions: the log odds of a multinomial ridge regression."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    odds, seen = np.zeros((x.shape[1], len(problem.actions))), np.unique(problem.taken)
    odds[0] = np.where(np.isin(np.arange(odds.shape[1]), seen), 0.0, -1000.0)
    if len(seen) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # whatever it gives is valued on other people
            model = LogisticRegression(fit_intercept=False, max_iter=300).fit(x, problem.taken, problem.weights)
        odds[:, seen[-len(model.coef_) :]] = model.coef_.T
    return odds
