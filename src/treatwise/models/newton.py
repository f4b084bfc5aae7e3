"""Newton's method with step halving, for any concave objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from treatwise.arrays import Floats

# Tolerances are on the Newton decrement: the squared distance to the maximum, in standard errors.
TOLERANCE = 1e-9
REFIT_TOLERANCE = 1e-4
MAX_STEPS = 100
_MAX_HALVINGS = 40


@dataclass(frozen=True)
class Summit:
    beta: Floats
    inverse: Floats  # of the information
    last_step: Floats | None  # None where no maximum was found


def pseudo_inverse(information: Floats) -> Floats:
    """The inverse, ignoring directions about which the weighted rows say nothing."""
    scale = np.sqrt(np.maximum(np.diag(information), 1e-300))
    values, vectors = np.linalg.eigh(information / scale / scale[:, None])
    vectors = vectors[:, known := values > 1e-14 * values[-1]] / scale[:, None]
    return vectors / values[known] @ vectors.T


def climb(
    surface: Callable[[Floats], tuple[float, Floats, Floats]],
    beta: Floats,
    tolerance: float,
    invert: Callable[[Floats], Any] = pseudo_inverse,
) -> Summit:
    """`surface` gives the objective, its gradient and the information at some coefficients.

    An information that cannot be singular may be given a cheaper `invert`.
    """
    value, gradient, information = surface(beta)
    inverse = np.zeros_like(information)
    for _ in range(MAX_STEPS):
        if not np.isfinite(information).all():
            break
        inverse = invert(information)
        step = inverse @ gradient
        if gradient @ step < tolerance:
            return Summit(beta + step, inverse, step)
        for _ in range(_MAX_HALVINGS):
            trial, gradient, information = surface(beta + step)
            if trial >= value - 1e-12 * abs(value):
                break
            step /= 2
        else:
            break
        beta, value = beta + step, trial
    return Summit(beta, inverse, None)


def separated(last_step: Floats) -> list[int]:
    """The columns with no finite maximum. At a true one the last step is tiny; under separation it stays near 1."""
    moving = np.abs(last_step) > 0.05
    moving[0] &= not moving[1:].any()  # the intercept follows any other column
    return np.flatnonzero(moving).tolist()
