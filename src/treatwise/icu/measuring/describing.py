"""A share or a median of one stay a patient, with an interval that holds in small groups."""

import math

import numpy as np
import polars as pl
from scipy.special import bdtr

from treatwise.icu.measuring.resampling import Estimate
from treatwise.percentiles import Z95


def share(events: int, stays: int) -> Estimate:
    """With Wilson's interval."""
    if not stays:
        return Estimate(None)
    centre, total = events + Z95**2 / 2, stays + Z95**2
    reach = Z95 * math.sqrt(events * (stays - events) / stays + Z95**2 / 4)
    return Estimate(events / stays, max((centre - reach) / total, 0), min((centre + reach) / total, 1))


def described(values: pl.Series) -> Estimate:
    """The share that are true, or the median between the order statistics that hold it with 95% certainty."""
    known = np.sort(values.drop_nulls().to_numpy())
    if values.dtype == pl.Boolean or not len(known):
        return share(int(known.sum()), len(known))
    rank = int((bdtr(np.arange(len(known)), len(known), 0.5) <= 0.025).sum())
    limits = (float(known[rank - 1]), float(known[-rank])) if rank else ()
    return Estimate(float(np.median(known)), *limits)
