"""Groups of people in which a treatment is almost never given, found by counting, whatever a model says."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.estimation.task import Task

MAX_ROWS = 20_000  # counted, evenly spaced
MAX_LEVELS = 12
CHANCE = 0.01  # of so few, in a group whose true share is at the limit


class Pockets:
    """Groups of some decisions by one or two confounders: a level, or a side of a quartile."""

    def __init__(self, task: Task, rows: Integers) -> None:
        self.counted = slice(None, None, max(1, -(-len(rows) // MAX_ROWS)))
        self._task, self._rows = task, rows[self.counted]

    @cached_property
    def _sides(self) -> np.ndarray:
        column = self._task.decision_panel.column
        found = [_sides(column(name)[self._rows], levels) for name, levels in self._task.confounders.items()]
        return np.array([side for each in found for side in each], dtype=np.float32).reshape(-1, len(self._rows))

    @cached_property
    def _sizes(self) -> np.ndarray:
        sizes: np.ndarray = self._sides @ self._sides.T
        return sizes

    def lacking(self, given: Mask, rare: float) -> Mask:
        """For each counted decision: whether it is in a group where the share `given` is surely under `rare`."""
        given = given[self.counted]
        if given.all() or np.exp(-rare * len(given)) >= CHANCE:
            return np.zeros(len(given), dtype=bool)
        among = self._sides[:, given]
        times, expected = among @ among.T, rare * self._sizes
        empty = times < expected
        if not empty.any():
            return np.zeros(len(given), dtype=bool)
        from scipy.special import pdtr  # slow to import

        empty[empty] = pdtr(times[empty], expected[empty]) < CHANCE
        used = empty.any(axis=1)
        sides = self._sides[used]
        found: Mask = ((empty[np.ix_(used, used)] @ sides) * sides).sum(axis=0) > 0
        return found


def _sides(values: Floats, levels: Mapping[float, str]) -> list[Mask]:
    if levels:
        return [values == level for level in levels] if len(levels) <= MAX_LEVELS else []
    known = values[np.isfinite(values)]
    cuts = np.unique(np.quantile(known, (0.25, 0.5, 0.75), method="lower")) if len(known) else ()
    return [
        side
        for cut in cuts
        for side in ((values <= cut, values > cut) if cut < known.max() else (values == cut, values < cut))
    ]
