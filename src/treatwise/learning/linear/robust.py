"""The policy with the least worst-case regret under hidden confounding (Kallus and Zhou, arXiv:1805.08593).

The improvement on a baseline is the sum over actions of a weighted mean, among those given the action, of
(policy's chance - baseline's chance) times the utility. Each weight, 1 / propensity, may truly lie anywhere between
1 + odds / gamma and 1 + odds * gamma, where the odds are against the action taken.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.errors import InputError, suggestion
from treatwise.estimation.sensitivity.bounds import largest_mean
from treatwise.expressions.text import text_code
from treatwise.learning.findings import Assessment, Plot, Series, Statistic
from treatwise.learning.linear.practice import practice_coefficients
from treatwise.learning.linear.scoring import (
    Design,
    People,
    design_of,
    maximised,
    standard_error,
    through_softmax,
)
from treatwise.learning.problem import Learned, Problem
from treatwise.percentiles import Z95
from treatwise.policies.linear import Linear, always, departing, softmax

_RIDGES = (1e-3, 1e-4)
_STARTS = (0.0, 1.5)  # how far a first guess at a gain must exceed 0, in its own standard deviations
_CERTAIN = 1.645  # standard errors: one-sided, 95%
_POINTS = 12


@dataclass(frozen=True, eq=False)
class Records:
    """What the bound reads. The last axis is people."""

    taken: Integers
    odds: Floats
    #: The utility less its expectation in practice. The changes in a person's chances sum to 0, so this leaves the
    #: true improvement alone, while it narrows the bound and frees it of the utility's origin.
    residual: Floats
    allowed: Mask
    weights: Floats  # they sum to 1
    units: Integers

    @classmethod
    def of(cls, problem: Problem) -> "Records":
        chance = np.clip(problem.propensity[np.arange(len(problem.x)), problem.taken], 1e-12, 1)
        residual = problem.utility - np.sum(problem.propensity * problem.predicted, axis=1)
        weights = problem.weights / problem.weights.sum()
        return cls(problem.taken, 1 / chance - 1, residual, problem.allowed.T, weights, problem.units)

    def among(self, people: People) -> "Records":
        rows = people.rows
        return Records(
            self.taken[rows], self.odds[rows], self.residual[rows], people.allowed, people.weights, people.units
        )

    def worst(self, change: Floats, gamma: float) -> tuple[float, Floats, Floats]:
        """The least improvement from this change in the chances, its derivative, and each person's influence."""
        total, slope, influence = 0.0, np.zeros(change.shape), np.zeros(len(self.taken))
        for action, allowed in enumerate(self.allowed):
            rows = np.flatnonzero((self.taken == action) & allowed & (self.weights > 0))
            if not len(rows):  # nothing is known of this action, so any change in its use counts as the worst seen
                slope[action] = -np.sign(change[action]) * self.weights * np.abs(self.residual).max()
                total += slope[action] @ change[action]
                continue
            gains = change[action, rows] * self.residual[rows]
            least, most = (self.weights[rows] * (1 + self.odds[rows] * factor) for factor in (1 / gamma, gamma))
            mean = -float(largest_mean(-gains, least, most))
            # Those given an action stand only for the people who may have it.
            weights, share = np.where(gains < mean, most, least), self.weights @ allowed
            weights *= share / weights.sum()
            total += share * mean
            slope[action, rows] = weights * self.residual[rows]
            influence[rows] += weights * (gains - mean)
            influence += mean * self.weights * (allowed - share)
        return float(total), slope, influence

    def improvement(self, change: Floats, gamma: float) -> tuple[float, float]:
        """The least improvement, and its standard error."""
        value, _, influence = self.worst(change, gamma)
        return value, standard_error(influence, self.units)


def robust(problem: Problem) -> Learned:
    design, gamma = design_of(problem), problem.settings.gamma
    name, baseline = _baseline(problem, design)
    usual, records = problem.chances(baseline).T, Records.of(problem)
    records = replace(records, residual=records.residual / (np.sqrt(records.weights @ records.residual**2) or 1.0))
    advantages = problem.scores.T - np.sum(usual * problem.scores.T, axis=0)
    idle = np.sum((usual < 1) & problem.allowed.T, axis=1) == 0  # giving these is never a departure

    def change(scores: Floats, people: People) -> Floats:
        return departing(scores, people.allowed & ~idle[:, None], people.of(usual)) - people.of(usual)

    def fit(people: People) -> list[Floats]:
        own = records.among(people)
        paths = [_path(own, people, people.of(usual), idle, gamma, x) for x in _starts(people.of(advantages), people)]
        return [
            max(rivals, key=lambda theta: own.worst(change(theta @ people.z, people), gamma)[0])
            for rivals in zip(*paths, strict=True)
        ]

    people, changes = design.cross_validated(fit, change)
    limits = [
        value - _CERTAIN * error for value, error in (records.among(people).improvement(x, gamma) for x in changes)
    ]
    policy, everybody = baseline, design.people
    if max(limits) > 0:
        theta = fit(everybody)[int(np.argmax(limits))]
        if records.among(everybody).worst(change(theta @ everybody.z, everybody), gamma)[0] > 0:
            policy = Linear(design.terms, theta * ~idle[:, None] / design.scales, baseline=baseline)
    notes = [
        f"No improvement on the baseline ({name}) was certain with hidden confounding up to gamma = {gamma:g}, "
        "so the policy is the baseline."
        if policy is baseline
        else f"The policy departs from the baseline ({name}) so as to gain most in the worst case, with hidden "
        f"confounding up to gamma = {gamma:g}."
    ]
    if all(treatment.probabilities is not None for treatment in problem.task.cohort.treatments) and gamma > 1:
        notes.append("Treatment was randomised, so nothing hidden chose it. Set gamma = 1.")
    others = {"imitation" if baseline.role == "imitation" else "baseline": baseline}
    return Learned(policy, notes, others, partial(_assessed, policy, baseline, name, gamma))


def baseline_action(problem: Problem) -> int | None:
    """The position of the action that is the baseline, or None for imitation."""
    name, actions = str(problem.settings.baseline), problem.actions
    if text_code(name) in (codes := [text_code(action) for action in actions]):
        return codes.index(text_code(name))
    if name != "imitation":
        cause = f'[learn] baseline "{name}" is neither an action nor "imitation". '
        raise InputError(problem.task.document.at(cause + suggestion(name, [*actions, "imitation"])))
    return None


def _baseline(problem: Problem, design: Design) -> tuple[str, Linear]:
    if (action := baseline_action(problem)) is not None:
        return f"always {problem.actions[action]}", always(action, len(problem.actions))
    return "imitation of practice", design.policy(practice_coefficients(problem, design), "imitation")


def _starts(advantages: Floats, people: People) -> list[Floats]:
    """A bold and a cautious rule. From one that departs too widely, the search can slide back to the baseline."""
    root = np.sqrt(people.weights)
    theta = np.linalg.lstsq((people.z * root).T, (advantages * people.allowed * root).T, rcond=1e-8)[0].T
    theta *= 2 / (np.sqrt(np.max((theta @ people.z) ** 2 @ people.weights)) or 1.0)
    fitted = theta @ people.z
    deviations = np.sqrt((fitted - (fitted @ people.weights)[:, None]) ** 2 @ people.weights)
    return [theta - np.outer(deviations * shift, np.arange(len(people.z)) == 0) for shift in _STARTS]


def _path(records: Records, people: People, usual: Floats, idle: Mask, gamma: float, start: Floats) -> list[Floats]:
    """A fit for each ridge. To be smooth, the rule draws among the actions and the baseline, whose score is 0."""
    options = np.concatenate([np.ones_like(people.allowed[:1]), people.allowed & ~idle[:, None]])

    def objective(scores: Floats) -> tuple[float, Floats]:
        chances = softmax(np.concatenate([np.zeros_like(scores[:1]), scores]), options)
        value, slope, _ = records.worst(chances[1:] - (1 - chances[0]) * usual, gamma)
        by_option = np.concatenate([np.sum(slope * usual, axis=0, keepdims=True), slope])
        return value, through_softmax(chances, by_option)[1:]

    thetas = [start]
    for ridge in _RIDGES[::-1]:  # the weakest first, since a strong ridge can erase a small group's gain for good
        thetas.append(maximised(objective, people.z, thetas[-1], ridge))
    return thetas[:0:-1]


def _assessed(policy: Linear, baseline: Linear, name: str, gamma: float, held: Problem) -> Assessment:
    records, change = Records.of(held), (held.chances(policy) - held.chances(baseline)).T
    gammas = np.unique([*np.geomspace(1, max(gamma**2, 3), _POINTS).round(3), gamma])
    values, errors = np.array([records.improvement(change, g) for g in gammas]).T
    low, high, at = values - Z95 * errors, values + Z95 * errors, int(np.argmax(gammas == gamma))
    message = (
        f"With hidden confounding up to gamma = {gamma:g}, the worst-case improvement on the baseline ({name}) is "
        f"{values[at]:+.3g} (95% interval {low[at]:.3g} to {high[at]:.3g})."
    )
    if policy is baseline:
        message = f"The policy is the baseline ({name}), so it is no better and no worse at any gamma."
    plot = Plot(
        "Worst-case improvement under hidden confounding",
        "Gamma: how far something unrecorded may move the odds of treatment",
        "Improvement in expected utility on the baseline",
        f"The same policy throughout, learned at gamma = {gamma:g} and judged on the held-out people, with 95% "
        "intervals. Where the curve is below 0, that much confounding could make it worse than the baseline.",
        [Series("Worst case", gammas.tolist(), values.tolist(), low.tolist(), high.tolist())],
    )
    statistic = Statistic("worst_case_improvement", float(values[at]), message, float(low[at]), float(high[at]))
    return Assessment([statistic], [plot])
