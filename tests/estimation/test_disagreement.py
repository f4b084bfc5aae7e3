"""Without a bootstrap, the gap between two methods is judged by its own standard error."""

import numpy as np
from simulated import changed, failed, feedback

import treatwise
from treatwise.estimation.disagreement import DISAGREEMENT_ERRORS

BOTH = changed(analysis__methods=["ice", "dr"], analysis__reference="never")


def check_of(result):
    return next(d for d in result.results.diagnostics if (d.name, d.strategy) == ("disagreement", "always"))


def test_the_limit_is_a_little_more_lenient_than_the_bootstraps():
    table = feedback(2000, 0, periods=2)
    quick, resampled = (treatwise.study(changed(BOTH, analysis__bootstrap=b), table, jobs=1) for b in (0, 100))
    assert check_of(quick).passed
    assert 1 < check_of(quick).limit / check_of(resampled).limit < 1.5


def test_a_wrong_outcome_model_is_caught_by_a_gap_too_small_for_independent_errors():
    wrong = changed(BOTH, outcomes__death__model="drug", outcomes__death__sequential_model="drug")
    result = treatwise.study(wrong, feedback(1500, 1, periods=2))
    robust = result.contrast("always", method="dr")
    assert check_of(result).value < DISAGREEMENT_ERRORS * np.sqrt(2) * (robust.high - robust.estimate) / 1.96
    assert "disagreement" in failed(result, method="ice", strategy="always")
