"""A model's uncertain numbers: each has a stated value, and draws that show how unsure it is."""

import zlib
from dataclasses import dataclass

import numpy as np

from treatwise.arrays import Floats
from treatwise.errors import InputError
from treatwise.percentiles import Z95

DRAWS = 2_000


@dataclass(frozen=True, eq=False)
class Quantity:
    label: str
    value: float
    interval: tuple[float, float] | None
    draws: Floats | None  # None where it is taken as exact
    source: str | None
    assumption: str | None = None


def stream(key: str) -> np.random.Generator:
    """Random numbers fixed by a name, so that an answer never changes from run to run or with other inputs."""
    return np.random.default_rng(zlib.crc32(key.encode()))


def draws_for(key: str, value: float, interval: list[float] | None, distribution: str | None) -> Floats | None:
    """The interval is the range of a uniform, and the 95% interval of the others.

    A normal or beta has the value as its mean, a log-normal as its median. With no distribution named, an interval
    within 0 to 1 is a beta.
    """
    if interval is None:
        return None
    (low, high), rng = interval, stream(key)
    sd = (high - low) / (2 * Z95)
    distribution = distribution or ("beta" if low >= 0 and high <= 1 and 0 < value < 1 else "normal")
    if distribution == "uniform":
        return low + (high - low) * (rng.permutation(DRAWS) + 0.5) / DRAWS
    if distribution == "beta":
        if low < 0 or high > 1 or (size := value * (1 - value) / sd**2 - 1) <= 0:
            raise InputError('no beta distribution has this mean and interval. Say distribution = "uniform".')
        return rng.beta(value * size, (1 - value) * size, DRAWS)
    half = rng.standard_normal(DRAWS // 2)
    normal = rng.permutation(np.concatenate([half, -half])) / np.sqrt(np.mean(half**2))
    if distribution == "normal":
        return value + sd * normal
    if low <= 0:
        raise InputError("a log-normal's interval must lie above 0.")
    if high / low > 1e12:
        raise InputError(f"an interval from {low:g} to {high:g} is too wide to be meant. Check it.")
    return value * np.exp(np.log(high / low) / (2 * Z95) * normal)
