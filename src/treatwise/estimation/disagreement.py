"""Checks whether two methods' answers are further apart than chance allows."""

from collections.abc import Sequence

import numpy as np

from treatwise.estimation.answers import Answer
from treatwise.estimation.intervals import MIN_REPLICATES, spread
from treatwise.estimation.modifiers import residuals
from treatwise.estimation.names import METHODS
from treatwise.estimation.task import Check
from treatwise.models.newton import pseudo_inverse

DISAGREEMENT_ERRORS = 3.5
_BY_OUTCOME_MODELS = ("gformula", "ice")


def disagreement_checks(answer: Answer, others: Sequence[Answer]) -> list[Check]:
    """Each policy's difference from the reference, at the end, against that of the method furthest from it."""
    checks, reference = [], answer.task.reference
    # Sequential trials answer for another population: everybody at every time that they were eligible.
    pairs = [
        (answer, other) for other in others if other is not answer and "trials" not in (answer.method, other.method)
    ]
    for k in (k for k in range(len(answer.values)) if k != reference):
        found = []
        for pair in pairs:
            values = [a.values[k, -1] - a.values[reference, -1] for a in pair]
            if not np.isnan(values).any() and (limit := _limit(pair, k)):
                found.append((abs(values[0] - values[1]) / limit, limit, pair[1].method, values))
        if found:
            excess, limit, method, (own, theirs) = max(found)
            other = "the " * (method in ("gformula", "msm")) + METHODS[method]
            message = f"The difference from the reference is {own:.3g} by this method and {theirs:.3g} by {other}."
            advice = " That is further apart than chance explains, so a model behind one of them is wrong."
            checks.append(
                Check("disagreement", k, excess <= 1, excess * limit, limit, message + advice * bool(excess > 1))
            )
    return checks


def _limit(pair: tuple[Answer, Answer], policy: int) -> float | None:
    """How far apart the two may be, if either has a standard error."""
    draws = [a.draws[:, policy, -1] - a.draws[:, a.task.reference, -1] for a in pair]
    if not (errors := [spread(x) for x in draws if np.isfinite(x).sum() >= MIN_REPLICATES]):
        return None
    robust, plain = sorted(pair, key=lambda a: a.method in _BY_OUTCOME_MODELS)
    if len(errors) == 2 and robust.kind == plain.kind and len(draws[0]) == len(draws[1]):
        error = spread(draws[0] - draws[1])
    elif robust.kind == "influence" and plain.method in _BY_OUTCOME_MODELS:
        simulated = plain.estimation.difference_error
        error = np.hypot(
            spread(draws[pair[1] is robust]) * np.sqrt(_unshared(robust, policy)),
            0 if simulated is None else np.nan_to_num(simulated[policy, -1]),
        )
    else:
        error = np.hypot(errors[0], errors[-1])
    # A gap that is small beside the intervals changes no conclusion, however sure it is.
    return max(DISAGREEMENT_ERRORS * error, *errors, 1e-9)


def _unshared(robust: Answer, policy: int) -> float:
    """The share of a doubly robust difference's variance that an estimate by the outcome models does not have too.

    Both estimates move alike with the scores of those models, so the part of the influence function that the scores
    explain drops out of their gap (Hausman, Econometrica 1978). Where errors are correlated, none is taken out.
    """
    task, influence = robust.task, robust.estimation.influence
    assert influence is not None
    if task.analysis.is_tabular or task.document.protocol.data.cluster or task.cohort.outcome.per_period:
        return 1.0
    last = np.isfinite(robust.values).sum(axis=1).cumsum() - 1
    own = influence[last[policy]] - influence[last[task.reference]]
    if not (total := float(own @ own)):
        return 1.0
    explained = fitted_to_noise = 0.0
    for model in task.events.models.values():
        size, weights = len(model.x), model.weights
        gram, cross, moments = np.zeros((size, size)), np.zeros(size), np.zeros(2)
        for rows, x, error, _ in residuals(model) if len(model.law.coefficients) else ():
            scores = x * (error := error * weights[rows])
            gram += scores @ scores.T
            cross += scores @ own[model.people[rows]]
            moments += error @ error, np.sum(error**4)
        if moments.all():
            explained += float(cross @ pseudo_inverse(gram) @ cross) / total
            # With few events, columns explain about this share of anything.
            fitted_to_noise = max(fitted_to_noise, size * moments[1] / moments[0] ** 2)
    return 1.0 if fitted_to_noise >= 0.5 else float(np.clip((1 - explained) / (1 - fitted_to_noise), 0, 1))
