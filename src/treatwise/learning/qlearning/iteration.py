"""Repeats Q = regression of (reward + discount V(next)), with V the value of the cautious choice."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from treatwise.arrays import Floats
from treatwise.errors import InputError
from treatwise.estimation.chain import is_open_ended
from treatwise.learning.problem import Learned, Problem
from treatwise.learning.qlearning.fits import Backup, Counted, Fit, Regressed
from treatwise.learning.qlearning.steps import Steps, steps_of
from treatwise.models.tabulated import grouped
from treatwise.policies.action_values import chosen
from treatwise.policies.predictors import within
from treatwise.protocol.schema import TABULAR_METHODS, Protocol
from treatwise.records.cohort import WITH_LEVELS

MAX_ITERATIONS = 500
TOLERANCE = 5e-4  # of the range of the values
SINGLE_CANDIDATES = 3
MAX_COUNTED_VALUES = 12  # a number with no more distinct values is a category
ROWS_PER_STATE = 5  # with fewer, several categories are regressed on and not crossed


def defaults(protocol: Protocol) -> dict[str, Any]:
    """The keys of [analysis] that suit this protocol: the table where every confounder is a category."""
    analysis, given = protocol.analysis, protocol.analysis.model_fields_set
    counted = (
        bool(protocol.covariates)
        and all(section.type in (None, *WITH_LEVELS) for section in protocol.covariates.values())
        and set(protocol.data.baseline) <= {*protocol.data.categorical, *protocol.covariates}
        and not any(o.model or o.competing_model or o.sequential_model for o in protocol.outcomes.values())
        and ("methods" not in given or set(analysis.methods) <= set(TABULAR_METHODS))
    )
    if analysis.is_tabular or (counted and "learner" not in given):
        return {"learner": "tabular", "methods": ["ice"]}
    return {"methods": ["dr"]}


def _iterated(fit: Fit, steps: Steps, policy: Callable[[Backup], Floats]) -> tuple[Backup, Floats]:
    """The last fit and each row's value, when `policy` gives each group's chances from a fit."""
    values, known = np.zeros(len(steps.rewards)), steps.rewards[steps.weights > 0]
    low, high = min(known.min(), 0), max(known.max(), 0)
    usual = fit.practice / fit.practice.sum(axis=1, keepdims=True)
    for done in range(1, min(steps.periods, MAX_ITERATIONS) + 1):
        backup = fit(steps.targets(values))
        gains = np.where(np.isfinite(backup.gains), backup.gains, -backup.doubt)
        chances = policy(backup)
        # Practice gains nothing by definition; its actions' penalties are for choosing them on thin evidence.
        departs = np.abs(chances - usual).max(axis=1) > 1e-9
        # No sum of rewards lies outside these bounds, and a regression that extrapolates could otherwise diverge.
        fitted = np.clip(backup.usual + departs * (chances * gains).sum(axis=1), low * done, high * done)
        values, before = fitted[fit.groups], values
        if np.abs(values - before).max() <= TOLERANCE * np.ptp(values):
            break
    return backup, values


def _best_single(problem: Problem, fit: Fit, steps: Steps, last: Backup) -> int:
    """Of the actions that gain most in one step, the one whose cautious value is highest if given throughout."""
    people, sizes = problem.task.cohort.weights, np.bincount(fit.groups, problem.weights)
    gains = np.where(np.isfinite(last.gains), last.gains, -last.doubt)
    supported = sizes @ np.isfinite(last.gains)

    def value(action: int) -> float:
        always = within(np.tile(np.eye(len(supported))[action], (len(sizes), 1)), fit.allowed)
        return float(people @ _iterated(fit, steps, lambda _: always)[1][: len(people)])

    return max(np.lexsort((-supported, -(sizes @ gains)))[:SINGLE_CANDIDATES].tolist(), key=value)


def _is_tabular(problem: Problem) -> bool:
    columns = list(zip(problem.features, problem.x.T, strict=True))
    if not all(feature.levels or len(np.unique(x)) <= MAX_COUNTED_VALUES for feature, x in columns):
        return False
    states = grouped(list(problem.x.T), len(problem.x)).max() + 1
    return len(columns) == 1 or states * ROWS_PER_STATE <= len(problem.x)


def _cautious(fit: Fit, backup: Backup) -> Floats:
    return chosen(backup.gains, fit.practice, fit.allowed)


def learn(problem: Problem) -> Learned:
    steps, tabular = steps_of(problem), _is_tabular(problem)
    if not steps.weights.any():
        raise InputError(problem.task.document.at("[utility] is never known in the same period for all its outcomes."))
    fit: Fit = (Counted if tabular else Regressed)(problem, steps)
    last, _ = _iterated(fit, steps, partial(_cautious, fit))
    kept = np.average(
        (np.where(fit.allowed, last.gains, -np.inf).max(axis=1) <= 0)[fit.groups], weights=problem.weights
    )
    notes = [
        f"Fitted Q iteration {'counted each state' if tabular else 'used ridge regressions'}. In {kept:.0%} of the "
        "decisions that it was fitted to, no action showed a gain, and the policy draws one as current practice does."
    ]
    if steps.propensity is not None:
        notes.append(
            "The features leave out a confounder, so decisions were weighted by the treatment model to make up for it."
        )
    if steps.periods > 1 and not is_open_ended(problem.task.cohort):
        notes.append(
            "Follow-up ends at a fixed time, and the policy is one rule for every period. If the best action depends "
            "on the time left, list the period among the features."
        )
    return Learned(last.predictor, notes, best_single=_best_single(problem, fit, steps, last))
