"""95% intervals for any quantity that is computed alike from an answer's values and from its draws."""

import warnings

import numpy as np

from treatwise.arrays import Floats
from treatwise.estimation.answers import Answer
from treatwise.percentiles import Z95, percentiles

MAX_FAILED_SHARE = 0.1  # past this there is no interval: the replicates that remain are a selected lot
MIN_REPLICATES = 40  # fewer cannot place a 2.5th percentile


def interval(answer: Answer, value: Floats, draws: Floats) -> Floats:
    """Low and high: percentiles of a bootstrap, and otherwise the value plus and minus a multiple of the error."""
    if len(draws) < 2 or not draws.size:
        return np.full((2, *np.shape(value)), np.nan)
    missing = ~np.isfinite(draws)
    draws = np.where(missing, np.nan, draws)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # cells with no value
        if answer.kind == "bootstrap":
            limits = percentiles(draws)
        else:
            variance, multiple = np.nanvar(draws, axis=0), Z95
            if answer.kind == "imputation":
                from scipy.special import stdtrit

                between = np.nanmean(draws.reshape(answer.imputations, -1, *draws.shape[1:]), axis=1).var(axis=0)
                freedom = (answer.imputations - 1) * np.clip(np.nan_to_num(variance / between, nan=1), 1, 1e4) ** 2
                multiple = stdtrit(freedom, 0.975)
            limits = np.array([value - multiple * np.sqrt(variance), value + multiple * np.sqrt(variance)])
    return np.where((missing.mean(axis=0) > MAX_FAILED_SHARE) | ~np.isfinite(value), np.nan, limits)


def ratio_interval(answer: Answer, values: tuple[Floats, Floats], draws: tuple[Floats, Floats]) -> Floats:
    """A ratio, then its low and high. Without a bootstrap, by the delta method on its logarithm."""

    def ratio(top: Floats, base: Floats) -> Floats:
        return np.where((base != 0) & (top * base >= 0), top / base, np.nan)

    with np.errstate(all="ignore"):
        value = ratio(*values)
        if answer.kind == "bootstrap":
            return np.array([value, *interval(answer, value, ratio(*draws))])
        logarithms = np.log(value) + draws[0] / values[0] - draws[1] / values[1]
        return np.array([value, *np.exp(interval(answer, np.log(value), logarithms))])


def with_interval(answer: Answer, value: Floats, draws: Floats) -> Floats:
    return np.array([value, *interval(answer, value, draws)])


def spread(draws: Floats) -> float:
    return float(draws[np.isfinite(draws)].std()) if np.isfinite(draws).any() else np.inf


def numbers(cells: Floats) -> tuple[float | None, ...]:
    """For JSON: None in place of NaN."""
    return tuple(x if np.isfinite(x) else None for x in cells.tolist())
