"""The percentile interval."""

import numpy as np
import pytest

from treatwise.errors import InputError
from treatwise.estimation.bootstrap import Statistic, bootstrap
from treatwise.percentiles import percentiles


@pytest.mark.parametrize("replicates", [40, 100, 500])
def test_a_further_draw_falls_inside_95_times_in_100(replicates):
    # For uniform draws, the width of the interval is the chance that it holds another.
    low, high = percentiles(np.random.default_rng(0).random((replicates, 2_000_000 // replicates)))
    assert np.mean(high - low) == pytest.approx(0.95, abs=0.001)


def test_more_draws_than_memory_could_hold_are_refused_before_any_is_made():
    with pytest.raises(InputError, match="would keep 1,000,000,000 values"):
        bootstrap([Statistic(None, np.arange(3), np.zeros(10_000))], 3, 100_000, 1)
