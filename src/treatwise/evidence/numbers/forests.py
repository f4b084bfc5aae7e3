"""The fitted parts of the extractor, as arrays of boosted trees. Nothing in their file is run as code."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from treatwise.evidence.direction.forest import Forest

FORESTS = Path(__file__).with_name("forests.npz")


@cache
def _forest(name: str) -> Forest:
    with np.load(FORESTS, allow_pickle=False) as arrays:
        return Forest(arrays[name], int(arrays[f"{name}_trees"]))


def chances(name: str, rows: Sequence[Sequence[float]]) -> list[float]:
    """What the forest of this name makes of each row of features."""
    return list(expit(_forest(name)(np.array(rows, dtype=float))).tolist()) if rows else []
