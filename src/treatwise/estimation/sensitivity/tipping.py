"""Each difference's bounds over a list of gamma, their intervals, and the gamma at which they reach zero."""

import warnings
from functools import partial

import numpy as np

from treatwise.arrays import Floats
from treatwise.estimation.bootstrap import Progress, Statistic, bootstrap, generator
from treatwise.estimation.inference import FLAG_FAILED_SHARE
from treatwise.estimation.intervals import MAX_FAILED_SHARE, MIN_REPLICATES
from treatwise.estimation.ipw import ipw
from treatwise.estimation.sensitivity.bounds import Weights, bounding
from treatwise.estimation.sensitivity.findings import Bound, Bounds
from treatwise.estimation.task import Task
from treatwise.percentiles import percentiles
from treatwise.protocol.sections.sensitivity import MAX_GAMMA

GRID = 16  # values of gamma between which the interval's tipping point is interpolated


def bounds_of(
    task: Task, declared: list[float], units: int, replicates: int, progress: Progress | None
) -> list[Bounds]:
    seed, reference = task.analysis.seed, task.reference
    estimation, model = ipw(task, generator(seed, 0)), bounding(task)
    weights, others = model.fitted(), [k for k in range(len(task.policies)) if k != reference]
    reasons = {k: _no_bounds(task, k) or estimation.reasons.get(k) or estimation.reasons.get(reference) for k in others}
    tips = {k: _tipping(weights, k, reference) for k in others if not reasons[k]}

    shown, ends = sorted({1.0, *declared}), [tip or MAX_GAMMA for tip in tips.values()]
    # An interval reaches zero before the bounds do, so the grid need go no further, and is finest near 1.
    gammas = np.unique([*shown, *max(ends, default=1.0) ** np.linspace(0, 1, GRID) ** 2])
    point = weights.differences(reference, gammas)
    statistic = Statistic(partial(model.replicate, reference, gammas), task.cohort.units, point)
    resamples = bootstrap([statistic], units, replicates if tips else 0, seed, progress)[0]
    draws = resamples.values.reshape(-1, *point.shape)
    limits = _percentiles(draws)

    rows = []
    for k in others:
        key = (task.cohort.outcome.name, task.policies[k].name, task.policies[reference].name, task.cohort.decisions)
        if reasons[k]:
            rows.append(Bounds(*key, reason=reasons[k]))
            continue
        flags = [c.name for c in estimation.checks if not c.passed and c.policy in (None, k, reference)]
        flags += ["bootstrap_size"] * (0 < replicates < MIN_REPLICATES)
        if resamples.failures or np.isnan(draws[:, k, 0, 0]).sum() > FLAG_FAILED_SHARE * replicates:
            flags.append("bootstrap")
        (lower, upper), low, high = point[k], limits[0, k, 0], limits[1, k, 1]
        bounds = [
            Bound(gamma, float(lower[at]), float(upper[at]), _number(low[at]), _number(high[at]))
            for gamma, at in zip(shown, np.searchsorted(gammas, shown), strict=True)
        ]
        tip = _crossing(gammas, np.maximum(low, -high))
        rows.append(Bounds(*key, bounds, tips[k], tip, MAX_GAMMA, None, tuple(dict.fromkeys(flags))))
    return rows


def _no_bounds(task: Task, policy: int) -> str | None:
    touched = {*task.policies[policy].treatments, *task.policies[task.reference].treatments}
    if all(t.probabilities for t in task.cohort.treatments if t.name in touched):
        return "Treatment was randomised, so nothing hidden can confound it."
    return None


def _tipping(weights: Weights, policy: int, reference: int) -> float | None:
    from scipy.optimize import brentq

    def clearance(log_gamma: float) -> float:
        lower, upper = weights.difference(policy, reference, np.exp([log_gamma]))[:, 0]
        return float(max(lower, -upper))

    if clearance(0.0) <= 0:
        return 1.0
    if clearance(np.log(MAX_GAMMA)) > 0:
        return None
    return float(np.exp(brentq(clearance, 0.0, np.log(MAX_GAMMA), xtol=1e-8)))


def _crossing(gammas: Floats, clearance: Floats) -> float | None:
    """Where a falling curve first reaches zero, interpolated in log gamma."""
    if not len(reached := np.flatnonzero(clearance <= 0)):
        return None
    if (at := reached[0]) == 0:
        return 1.0
    return float(np.exp(np.interp(0.0, clearance[[at, at - 1]], np.log(gammas[[at, at - 1]]))))


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _percentiles(draws: Floats) -> Floats:
    """The 2.5th and 97.5th, over the first axis. NaN where too many replicates have no value."""
    if len(draws) < 2:
        return np.full((2, *draws.shape[1:]), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # strategies with no value
        limits = percentiles(draws)
    return np.where(np.isnan(draws).mean(axis=0) > MAX_FAILED_SHARE, np.nan, limits)
