import numpy as np
import pytest

from treatwise.evidence.reml import between_variances


def deviances(y, v, tau2):
    w = 1 / (v + np.atleast_1d(tau2)[:, None])
    mean = w @ y / w.sum(axis=1)
    return -np.log(w).sum(axis=1) + np.log(w.sum(axis=1)) + (w * (y - mean[:, None]) ** 2).sum(axis=1)


@pytest.mark.parametrize("spread", [0.5, 4])
def test_no_variance_on_a_fine_grid_is_likelier_for_any_omission(spread):
    rng, grid = np.random.default_rng(1), np.append(0, np.geomspace(1e-8, 1e6, 1000))
    for k in rng.integers(3, 12, 40):
        v = np.exp(rng.normal(-2, spread, k))
        y, subsets = rng.normal(5, np.sqrt(v + rng.choice([0, 0.1, 3]))), ~np.eye(k, dtype=bool)
        for kept, tau2 in zip(subsets, between_variances(y, v, subsets), strict=True):
            assert deviances(y[kept], v[kept], tau2)[0] <= deviances(y[kept], v[kept], grid).min() + 1e-9


def test_with_equal_variances_it_is_the_sample_variance_less_theirs():
    y, subsets = np.array([0.1, 0.9, -1.3, 2.0]), np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 0]], dtype=bool)
    found = between_variances(y, np.full(4, 0.4), subsets)
    assert found == pytest.approx([y.var(ddof=1) - 0.4, 0, 0], rel=1e-12)
