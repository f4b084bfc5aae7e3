"""Maximises the expected utility less lambda times a distance from the imitation of practice.

The distance is the mean of KL(policy, imitation), or the sum of the absolute changes in the standardised coefficients:
relative sparsity (Weisenthal, Thurston and Ertefaie, arXiv:2211.16566).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from treatwise.arrays import Floats
from treatwise.learning.findings import Assessment, Plot, Series, Statistic
from treatwise.learning.linear.classification import smoothed_value
from treatwise.learning.linear.effect import effect_coefficients
from treatwise.learning.linear.practice import practice_coefficients
from treatwise.learning.linear.scoring import (
    People,
    design_of,
    log_chances,
    mean_and_error,
    minimised,
    spread,
    through_softmax,
)
from treatwise.learning.problem import Learned, Problem
from treatwise.percentiles import Z95
from treatwise.policies.linear import Linear, softmax

_KL_PATH = np.geomspace(3, 0.003, 10)  # times the spread of the scores
_SPARSE_PATH = np.geomspace(0.9, 0.005, 10)  # times the least lambda at which nothing changes
_LEAST_LAMBDA = 1e-4  # times the spread, which keeps the coefficients finite
_GAIN_KEPT = 0.95
_RIDGE = 1e-5  # on the changes, which would otherwise grow for ever at a lambda of 0


def tradeoff(problem: Problem) -> Learned:
    design, given, sparse = design_of(problem), problem.settings.lambda_, problem.settings.distance == "sparsity"
    everybody, practice = design.people, practice_coefficients(problem, design)
    unit = spread(everybody.of(problem.scores.T), everybody)
    scores, lambdas = problem.scores.T / unit, _KL_PATH * unit
    if sparse:
        slope = smoothed_value(everybody.of(scores), everybody)(practice @ everybody.z)[1]
        lambdas = _SPARSE_PATH * unit * (np.abs(slope[1:] @ everybody.z.T).max() or 1.0)
    lambdas = np.unique([*lambdas, np.inf, *([] if given is None else [given])])[::-1]

    def searched(people: People) -> list[Floats]:
        changes = [np.zeros_like(practice)]
        for strength in lambdas[1:] / unit:
            changes.append((_sparse if sparse else _near)(people.of(scores), people, practice, strength, changes[-1]))
        return [practice + change for change in changes]

    def tilted(people: People) -> list[Floats]:
        """Under KL, the best policy is imitation times exp(effect / lambda)."""
        effect = effect_coefficients(people.of(problem.score_parts.transpose(0, 2, 1)), people)
        return [practice + effect / max(strength, _LEAST_LAMBDA * unit) for strength in lambdas]

    def value(fitted: Floats, people: People) -> Floats:
        return np.sum(softmax(fitted, people.allowed) * people.of(scores), axis=0)

    fit = searched
    if given is None or not sparse:
        people, ratings = design.cross_validated(searched, value)
    if not sparse:
        # The search needs no model of the effect, but fits noise in every coefficient. It must win clearly.
        others = design.cross_validated(tilted, value)[1]
        own, other = (each[np.argmax(each @ people.weights)] for each in (ratings, others))
        lead, error = mean_and_error(own - other, people.weights, people.units)
        if lead <= error:
            fit, ratings = tilted, others
    if given is None:
        gains, errors = np.array([mean_and_error(x - ratings[0], people.weights, people.units) for x in ratings]).T
        shown = gains.max() > errors[gains.argmax()]
        chosen = int(np.argmax(gains >= _GAIN_KEPT * gains.max())) if shown else 0
        note = (
            f"Lambda is {lambdas[chosen]:.3g}: the largest that kept {_GAIN_KEPT:.0%} of the best gain over imitation, "
            "cross-validated on the people used for fitting."
            if chosen
            else "No lambda gained a standard error over imitation in cross-validation, so the policy is imitation."
        )
    else:
        chosen = int(np.argmax(lambdas == given))
        note = f"Lambda is {given:g}, as the protocol says."
    copy = design.policy(practice, "imitation")
    path = [
        replace(design.policy(theta, "draw"), practice=copy.coefficients if sparse else None)
        if (theta != practice).any()
        else copy
        for theta in fit(everybody)
    ]
    return Learned(path[chosen], [note], {"imitation": copy}, partial(_assessed, path, lambdas, chosen))


def _near(scores: Floats, people: People, practice: Floats, strength: float, start: Floats) -> Floats:
    """The change in the coefficients that is best under the KL penalty."""
    usual, centred = log_chances(practice @ people.z, people.allowed)[1], scores - scores.mean(axis=0)
    size = strength + 0.01  # about the curvature, so that one tolerance serves every lambda

    def loss(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(practice.shape)
        chances, logs = log_chances((practice + change) @ people.z, people.allowed)
        net = (centred - strength * (logs - usual)) * people.weights
        slope = _RIDGE * change - through_softmax(chances, net) @ people.z.T
        return (_RIDGE * (flat @ flat) / 2 - np.sum(chances * net)) / size, slope.ravel() / size

    return minimised(loss, start.ravel()).reshape(practice.shape)


def _sparse(scores: Floats, people: People, practice: Floats, strength: float, start: Floats) -> Floats:
    """The same under the L1 penalty. A change is a rise less a fall, whose bounds at 0 give exact zeros."""
    objective = smoothed_value(scores, people)

    def change_of(flat: Floats) -> Floats:
        rise, fall = flat.reshape(2, len(practice) - 1, -1)
        return np.concatenate([np.zeros_like(practice[:1]), rise - fall])

    def loss(flat: Floats) -> tuple[float, Floats]:
        value, by_score = objective((practice + change_of(flat)) @ people.z)
        slope = (by_score[1:] @ people.z.T).ravel()
        penalty = strength * flat.sum() + _RIDGE * (flat @ flat) / 2
        return penalty - value, strength + _RIDGE * flat + np.r_[-slope, slope]

    return change_of(minimised(loss, np.maximum([start[1:], -start[1:]], 0).ravel(), positive=True))


def _assessed(path: Sequence[Linear], lambdas: Floats, chosen: int, held: Problem) -> Assessment:
    usual, rows = held.chances(path[0]), []
    for policy in path:
        chances = held.chances(policy)
        departure = np.average(np.abs(chances - usual).sum(axis=1) / 2, weights=held.weights)
        value, error = mean_and_error(np.sum(chances * held.scores, axis=1), held.weights, held.units)
        rows.append([departure, value, value - Z95 * error, value + Z95 * error])
    x, y, low, high = np.array(rows).T.tolist()
    gains = np.sum((held.chances(path[chosen]) - usual) * held.scores, axis=1)
    gain, error = mean_and_error(gains, held.weights, held.units)
    least, most, finite = gain - Z95 * error, gain + Z95 * error, bool(np.isfinite(lambdas[chosen]))
    strength = f"{lambdas[chosen]:.3g}" if finite else "infinite, which gives imitation"
    statistics = [
        Statistic("lambda", float(lambdas[chosen]) if finite else None, f"Lambda is {strength}."),
        Statistic("departure", x[chosen], f"The policy changes {x[chosen]:.1%} of imitation's decisions."),
        Statistic(
            "gain_over_imitation",
            gain,
            f"Its expected utility differs from imitation's by {gain:+.3g} (95% interval {least:.3g} to {most:.3g}).",
            least,
            most,
        ),
    ]
    plot = Plot(
        "Value against departure from practice",
        "Share of imitation's decisions that change",
        "Expected utility",
        f"Doubly robust values on the held-out people, with 95% intervals, from imitation on the left through lambda = "
        f"{lambdas[1]:.3g} to {lambdas[-1]:.3g}. A lambda picked from this curve needs fresh people to value it.",
        [Series("Over lambda", x, y, low, high), Series("This policy", [x[chosen]], [y[chosen]], points=True)],
    )
    return Assessment(statistics, [plot])
