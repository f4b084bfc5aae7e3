"""Upper bounds on depth-2 trees, from a coarse table for each pair of columns, so that most sweeps can be skipped."""

import math

import numpy as np

from treatwise.arrays import Integers, Mask
from treatwise.learning.tree import kernels
from treatwise.learning.tree.kernels import Codes

MOST_KEPT = 10_000_000  # bounds; with more, a column's are computed again when they are needed
MOST_BLOCKS = 512  # of many ranks each


class Bounds:
    """Splits are free here, and leaves may be of any size, which can only raise a bound."""

    def __init__(self, ranks: Codes, gains: Integers) -> None:
        best = gains.max(axis=0)
        self._regrets, self._ceiling = np.ascontiguousarray((gains - best).T), int(best.sum())
        self._blocks, pure = zip(*map(_blocks, ranks), strict=True)
        self._columns = [(of[column], alone) for of, column, alone in zip(self._blocks, ranks, pure, strict=True)]
        self._sides, self._kept = list[Integers](), dict[int, Integers]()
        for column in range(len(ranks)):
            self._sides.append((upper := self._upper(column)).max(axis=0))
            if upper.size * len(ranks) <= MOST_KEPT:
                self._kept[column] = upper

    def _upper(self, column: int) -> Integers:
        """Second columns by sides by this column's blocks."""
        first, first_pure = self._columns[column]
        upper = np.empty((len(self._columns), 2, len(first_pure)), dtype=np.int64)
        for (second, pure), sides in zip(self._columns, upper, strict=True):
            table = np.zeros((len(first_pure), self._regrets.shape[1], len(pure) + 1), dtype=np.int64)
            scratch = np.empty((3, len(pure) + 1), dtype=np.int64)
            kernels.bound((first, second), (first_pure, pure), self._regrets, table, scratch, sides)
        return upper

    def likeliest(self, cuts: list[Integers]) -> tuple[int, int] | None:
        """The column and cut, among these, with the highest bound."""
        totals = [sides.sum(axis=0)[of[at]] for sides, of, at in zip(self._sides, self._blocks, cuts, strict=True)]
        column = max((c for c, at in enumerate(cuts) if len(at)), key=lambda c: totals[c].max(), default=None)
        return None if column is None else (column, int(cuts[column][totals[column].argmax()]))

    def spans(self, column: int, cuts: Integers, reached: int) -> Integers:
        """Sides by second columns: the first cut, and one past the last, at which a tree could gain `reached`."""
        blocks, sides, needed = self._blocks[column][cuts], self._sides[column], reached - self._ceiling
        if not (sides.sum(axis=0)[blocks] >= needed).any():
            return np.zeros((2, len(self._columns), 2), dtype=np.int64)
        upper = self._kept[column] if column in self._kept else self._upper(column)
        hopeful = (upper + sides[::-1] >= needed).swapaxes(0, 1)[:, :, blocks]
        ends = hopeful.argmax(axis=2), (len(cuts) - hopeful[:, :, ::-1].argmax(axis=2)) * hopeful.any(axis=2)
        return np.stack(ends, axis=2)


def _blocks(ranks: Codes) -> tuple[Codes, Mask]:
    """Each rank's block, and whether each block holds one rank only. A common rank has a block to itself.

    Finer blocks rule out more. At sqrt(n) / 2 people each, the tables cost a tenth of what all the sweeps would.
    """
    counts, size = np.bincount(ranks), max(math.isqrt(len(ranks)) // 2, len(ranks) // MOST_BLOCKS, 1)
    starts = (np.diff((np.cumsum(counts) - counts) // size, prepend=-1) > 0) | (counts >= size)
    blocks = np.cumsum(starts) - 1
    return blocks.astype(np.int32), np.bincount(blocks, counts > 0) <= 1
