"""The ridge learner's information is that of its family."""

import numpy as np
import pytest

from treatwise.models import ridge
from treatwise.models.families import Logistic, Multinomial


@pytest.mark.parametrize("family", [Logistic(), Multinomial(3), Multinomial(7)])
def test_the_information_is_the_sum_of_each_rows_curvature(monkeypatch, family):
    monkeypatch.setattr(ridge, "_CELLS", 200)
    rng = np.random.default_rng(1)
    z, eta, weights = rng.normal(size=(4, 101)), rng.normal(0, 5, (family.predictors, 101)), rng.random(101)
    expected = np.einsum("jkn,n,an,bn->jakb", family.curvature(eta), weights, z, z).reshape(4 * len(eta), -1)
    assert ridge._information(z, eta, weights) == pytest.approx(expected)
