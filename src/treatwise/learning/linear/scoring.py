"""What the linear learners share: standardised columns, the optimiser, and cross-validation on units.

Arrays here are actions (or columns) by people.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize

from treatwise.arrays import Floats, Integers, Mask
from treatwise.learning.problem import Problem
from treatwise.policies.linear import Linear, Role, Term, columns_of

#: From scores, actions by people, to a value to maximise and its derivative by each score.
Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]

FOLDS = 4
_MOST_TO_TUNE_ON = 40_000  # people
_MOST_STEPS = 200
_INTERCEPT_RIDGE = 1e-6  # keeps it finite where an action is never, or always, the one to give
_LEAST_INDICATOR_SCALE = 0.25  # scaled by its own spread, a rare level would escape the penalty


@dataclass(frozen=True, eq=False)
class People:
    z: Floats  # standardised columns, the intercept first
    allowed: Mask
    weights: Floats  # they sum to 1
    units: Integers
    rows: Integers  # their places in the problem

    def among(self, chosen: Mask) -> "People":
        weights = self.weights[chosen] / self.weights[chosen].sum()
        z, allowed = self.z.compress(chosen, axis=1), self.allowed.compress(chosen, axis=1)
        return People(z, allowed, weights, self.units[chosen], self.rows[chosen])

    def of(self, values: Floats) -> Floats:
        """Their part of an array whose last axis is the problem's people."""
        return values.take(self.rows, axis=-1)


@dataclass(frozen=True, eq=False)
class Design:
    terms: tuple[Term, ...]
    scales: Floats
    people: People
    seed: int

    def policy(self, theta: Floats, role: Role = "best") -> Linear:
        """In the features' own units, with the first action's score at 0."""
        return Linear(self.terms, (theta - theta[0]) / self.scales, role)

    def cross_validated(self, fit: Callable[[People], Sequence[Floats]], rate: "Rating") -> tuple[People, Floats]:
        """Each person's rating of each candidate, when the candidates are fitted without that person's unit.

        The ratings are candidates first and people last. With one unit there is nobody else to fit on.
        """
        people = self.people
        names, unit = np.unique(people.units, return_inverse=True)
        place = np.random.default_rng(self.seed).permutation(len(names))[unit]
        used = place < max(len(names) * _MOST_TO_TUNE_ON / len(unit), FOLDS)
        people, fold = people.among(used), place[used] % FOLDS
        parts = []
        for k in np.unique(fold):
            held, rest = people.among(fold == k), people.among(fold != k) if len(names) > 1 else people
            parts.append(np.array([rate(theta @ held.z, held) for theta in fit(rest)]))
        ratings = np.empty((*parts[0].shape[:-1], len(fold)))
        ratings[..., np.argsort(fold, kind="stable")] = np.concatenate(parts, axis=-1)
        return people, ratings


Rating: TypeAlias = Callable[[Floats, People], Floats]


def design_of(problem: Problem) -> Design:
    x, weights, terms = problem.x, problem.weights / problem.weights.sum(), []
    for j, feature in enumerate(problem.features):
        known = ~np.isnan(x[:, j]) & (weights > 0)
        values = np.unique(x[known, j])
        if feature.levels:
            terms += [Term(j, level=int(level)) for level in values[1:]]
        elif len(values) > 1:
            median = np.quantile(x[known, j], 0.5, weights=weights[known], method="inverted_cdf")
            terms.append(Term(j, origin=float(values[0] if len(values) == 2 else median)))
        if len(values) and np.isnan(x[weights > 0, j]).any():
            terms.append(Term(j))
    z = columns_of(terms, x)
    least = [1.0, *(_LEAST_INDICATOR_SCALE * (term.origin is None) for term in terms)]
    scales = np.maximum([np.sqrt(weights @ (column - weights @ column) ** 2) for column in z], least)
    z /= scales[:, None]
    people = People(z, np.ascontiguousarray(problem.allowed.T), weights, problem.units, np.arange(len(x)))
    if not weights.all():
        people = people.among(weights > 0)
    return Design(tuple(terms), scales, people, problem.seed)


def maximised(objective: Objective, z: Floats, start: Floats, ridge: float) -> Floats:
    """The coefficients that maximise the objective less ridge / 2 times the squared slopes."""
    penalty = np.r_[_INTERCEPT_RIDGE, np.full(len(z) - 1, ridge)]
    stretch = 1 / np.sqrt(1 + 4 * penalty)  # or a strong ridge would stall the search for the intercepts

    def loss(flat: Floats) -> tuple[float, Floats]:
        theta = flat.reshape(start.shape) * stretch
        value, slope = objective(theta @ z)
        return np.sum(penalty * theta**2) / 2 - value, ((penalty * theta - slope @ z.T) * stretch).ravel()

    return minimised(loss, (start / stretch).ravel()).reshape(start.shape) * stretch


def minimised(loss: Callable[[Floats], tuple[float, Floats]], start: Floats, positive: bool = False) -> Floats:
    bounds = [(0, None)] * len(start) if positive else None
    options = {"maxiter": _MOST_STEPS, "ftol": 1e-10, "gtol": 1e-6}
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def ridge_path(objective: Objective, people: People, ridges: Sequence[float]) -> list[Floats]:
    """A fit for each ridge, strongest first, each starting from the last."""
    thetas = [np.zeros((len(people.allowed), len(people.z)))]
    for ridge in ridges:
        thetas.append(maximised(objective, people.z, thetas[-1], ridge))
    return thetas[1:]


def log_chances(scores: Floats, allowed: Mask) -> tuple[Floats, Floats]:
    """The softmax and its logarithm, which is given as 0 for an action that is not allowed."""
    scores = np.where(allowed, scores, -np.inf)
    scores -= scores.max(axis=0)
    total = (odds := np.exp(scores)).sum(axis=0)
    return odds / total, np.where(allowed, scores - np.log(total), 0.0)


def cross_entropy(targets: Floats, allowed: Mask) -> Objective:
    """The sum of target times log chance: a classifier's log likelihood, with a weight on each label."""
    total = targets.sum(axis=0)

    def objective(scores: Floats) -> tuple[float, Floats]:
        chances, logs = log_chances(scores, allowed)
        return float(np.sum(targets * logs)), targets - total * chances

    return objective


def through_softmax(chances: Floats, slope: Floats) -> Floats:
    """A derivative by the chances, as a derivative by the scores."""
    return chances * (slope - np.sum(chances * slope, axis=0))


def standard_error(influence: Floats, units: Integers) -> float:
    """From each person's share of the weight times their centred influence."""
    count = len(np.unique(units))
    return float(np.sqrt(np.sum(np.bincount(units, influence) ** 2) * count / max(count - 1, 1)))


def mean_and_error(values: Floats, weights: Floats, units: Integers) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, standard_error((values - mean) * weights / weights.sum(), units)


def spread(scores: Floats, people: People) -> float:
    """The typical gap between a person's allowed actions. Dividing by it frees the penalties of the utility's unit."""
    share = people.allowed / people.allowed.sum(axis=0)
    gaps = scores - np.sum(share * scores, axis=0)
    return float(np.sqrt(np.sum(share * gaps**2, axis=0) @ people.weights)) or 1.0
