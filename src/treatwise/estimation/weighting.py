"""The weighted product-limit estimate, shared by inverse probability weighting and the observed natural course."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from treatwise.arrays import Floats
from treatwise.estimation.weights import Censoring
from treatwise.records.cohort import Cohort

NEGLIGIBLE_SURVIVAL = 0.05


@dataclass(frozen=True)
class Period:
    """Policies by people present. Each policy's weights are known up to a constant, which cancels."""

    rows: slice
    entering: Floats  # before this period's treatment
    treated: Floats  # after it
    final: Floats  # after censoring too: the weight on this period's reward


def cumulative_weights(
    cohort: Cohort,
    ratios: Floats,
    censoring: Censoring | tuple[Floats | None, Floats | None],
    resampled: Floats | None,
    truncate: float | None = None,
    rescale: bool = True,
) -> Iterator[Period]:
    """The running product of density ratios (policies by decision rows) and censoring factors, or their models."""
    before, after = censoring.factors(resampled) if isinstance(censoring, Censoring) else censoring
    people = cohort.weights if resampled is None else resampled
    weights = np.broadcast_to(people, (len(ratios), len(people)))
    for period, rows in enumerate(cohort.panel.blocks):
        entering = weights[:, : rows.stop - rows.start]
        treated = entering * ratios[:, rows] if period < cohort.decisions else entering
        weights = treated if before is None else treated * before[rows]
        final = weights if truncate is None else _truncated(weights, people[: weights.shape[1]], truncate)
        yield Period(rows, entering, treated, final)
        if after is not None:
            weights = weights * after[rows]
        if rescale and period % 8 == 7:  # keeps a long product within the range of a float
            weights = weights / np.maximum(weights.max(axis=1, keepdims=True), 1e-300)


def _truncated(weights: Floats, people: Floats, quantile: float) -> Floats:
    """Each policy's weights, capped at that quantile among its followers."""
    capped = weights.copy()
    for row in capped:
        if (follows := row > 0).any():
            cap = np.quantile(row[follows] / people[follows], quantile, weights=people[follows], method="inverted_cdf")
            np.minimum(row, cap * people, out=row)
    return capped


def product_limit(
    cohort: Cohort, rewards: Floats, periods: Iterator[Period], watch: Callable[[Period], None] | None = None
) -> Floats:
    """Sum over t of S(t-1) r(t), where r is the weighted mean reward and S the weighted share not yet finished.

    This is the weighted Kaplan-Meier or Aalen-Johansen estimate, and with one period the Hajek mean.
    """
    sums = []
    for period in periods:
        if watch:
            watch(period)
        rows, weights = period.rows, period.final
        sums.append([weights.sum(axis=1), weights @ rewards[rows], weights @ cohort.finished[rows]])
    total, reward, finished = np.transpose(sums, (1, 2, 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        reward, continuing = reward / total, 1 - finished / total
    if cohort.outcome.type != "survival":
        # A few very long episodes outlast every follower. What little is left by then is valued as it was observed.
        left = np.fmin.accumulate(np.cumprod(continuing, axis=1), axis=1)
        tail = (total[:, 1:] == 0) & (left[:, :-1] < NEGLIGIBLE_SURVIVAL)
        tail &= np.cumprod(continuing[0])[:-1] < NEGLIGIBLE_SURVIVAL
        for each in (reward, continuing):
            each[:, 1:] = np.where(tail, np.nan_to_num(each[0, 1:]), each[:, 1:])  # the last of them may be lost
    surviving = np.cumprod(continuing, axis=1)
    # When the last followers finish, having nobody left to weight loses nothing only if they stood for few.
    entering = np.concatenate([np.ones((len(total), 1)), surviving[:, :-1]], axis=1)
    over = np.cumsum((continuing < 1e-12) & (entering < NEGLIGIBLE_SURVIVAL), axis=1)[:, :-1] > 0
    steps = np.where(over, 0.0, surviving[:, :-1] * reward[:, 1:])
    return np.cumsum(np.concatenate([reward[:, :1], steps], axis=1), axis=1)
