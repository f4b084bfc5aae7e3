"""95% intervals: from a standard error, and from bootstrap draws."""

import numpy as np

from treatwise.arrays import Floats

Z95 = 1.959963984540054  # the standard normal's 97.5th percentile


def percentiles(draws: Floats) -> Floats:
    """The 95% limits over the first axis, ignoring NaN.

    They have ranks p (B + 1), between which a further draw falls 95% of the time. NumPy's default ranks are
    1 + p (B - 1), which give 94.6% at 500 replicates and 93.1% at 100.
    """
    return (np.nanquantile if np.isnan(draws).any() else np.quantile)(draws, [0.025, 0.975], axis=0, method="weibull")
