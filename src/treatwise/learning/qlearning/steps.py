"""A problem's decisions as steps: the utility that each paid, and the decision that followed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.estimation.chain import successors
from treatwise.estimation.sequential import cross_fit
from treatwise.expressions.syntax import quoted_name
from treatwise.learning.problem import Problem
from treatwise.records.cells import folded

MAX_BALANCE = 50.0  # so that no one decision swamps its state


@dataclass(frozen=True)
class Steps:
    """Each array has a value for each decision."""

    rewards: Floats  # undiscounted
    weights: Floats  # 0 where the reward is unknown
    next: Integers  # -1 where none is seen
    goes_on: Mask  # the episode is not over, though the person may have been lost
    staying: Floats  # 1 / P(seen again) if they were, and 0 if they were lost
    discount: float
    periods: int
    propensity: Floats | None  # of the action taken; None if the features hold every confounder

    def balanced(self, chances: Floats) -> Floats:
        """The weights under which the action is independent of the confounders, given its `chances` by the features."""
        if self.propensity is None:
            return self.weights
        return self.weights * chances / np.maximum(self.propensity, np.maximum(chances / MAX_BALANCE, 1e-300))

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, Floats]:
        """On the next value and on the mean next value, and each row's share of that mean."""
        seen, going = self.next >= 0, self.discount * self.goes_on
        return going * seen * self.staying, going * (1 - seen * self.staying), seen / max(seen.sum(), 1)

    def targets(self, values: Floats) -> Floats:
        """The reward plus the next decision's value. Weighting about the mean makes up for those who were lost."""
        (own, typical, shares), onward = self._factors, values[self.next]
        return self.rewards + own * onward + typical * (shares @ onward)


def _propensity(problem: Problem) -> Floats | None:
    task, features = problem.task, {folded(feature.name) for feature in problem.features}
    confounders = (*task.document.baseline, *task.document.protocol.covariates)
    if all(t.probabilities for t in task.cohort.treatments) or all(
        {folded(name), folded(quoted_name(name))} & features for name in confounders
    ):
        return None
    return task.propensity.fitted(None, cross_fit(task)).observed


def steps_of(problem: Problem) -> Steps:
    cohort, rows, propensity = problem.task.cohort, len(problem.x), _propensity(problem)
    if cohort.decisions == 1:
        nowhere, ones = np.full(rows, -1), np.ones(rows)
        return Steps(problem.utility, problem.weights, nowhere, nowhere >= 0, ones, 1.0, 1, propensity)
    panel, utility = cohort.panel, problem.task.document.protocol.utility
    rewards, known = np.zeros(rows), cohort.observed.copy()
    for term in problem.terms:
        other, person = term.task.cohort, problem.positions_in(term.task)[panel.who]
        row = other.panel.offsets[np.minimum(panel.when, other.panel.lengths[person] - 1)] + person
        within = panel.when < other.panel.lengths[person]
        rewards += term.factor * within * term.task.payoff.recurring().observed(other)[row]
        known &= np.where(within, other.observed[row], other.finished[row]) & (
            other.ranks[person] == cohort.ranks[panel.who]
        )
    before, after = problem.task.censoring.factors(None)
    return Steps(
        rewards,
        problem.weights * known * (1 if before is None else before),
        successors(cohort),
        ~cohort.finished & (panel.when < panel.periods - 1),
        np.ones(rows) if after is None else after,
        utility.discount if utility else 1.0,
        panel.periods,
        propensity,
    )
