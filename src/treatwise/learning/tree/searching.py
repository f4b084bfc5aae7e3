"""Finds the first split of the best tree for some people, and what that tree is worth."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treatwise.arrays import Integers, Mask
from treatwise.learning.tree import kernels
from treatwise.learning.tree.bounding import Bounds
from treatwise.learning.tree.columns import Columns, totals_by
from treatwise.learning.tree.kernels import NEVER, Codes

FEWEST_BOUNDED = 1_000  # people; with fewer, the bounds rule out too little to pay for themselves


@dataclass(frozen=True)
class Choice:
    worth: int
    column: int | None = None  # None for a leaf
    cut: int = 0  # ranks up to this go left


@dataclass(frozen=True, eq=False)
class Search:
    """Among equals it takes the first column and the first cut. See `kernels` for the units."""

    columns: Columns
    gains: Integers
    min_leaf: int
    price: int
    by_table: bool  # tabulate every pair of cuts, which suits few cuts, and not sweep, which suits many

    def best(self, rows: Integers, depth: int) -> Choice:
        best = Choice(int(self.gains[:, rows].sum(axis=1).max()))
        if depth == 0 or len(rows) < 2 * self.min_leaf or not self.columns.sizes:
            return best
        if depth > 2 + self.by_table:
            return self._branch_and_bound(rows, depth, best)
        worths = self._stumps(rows) if depth == 1 else self._tabled(rows, depth) if self.by_table else self._swept(rows)
        for column, worth in enumerate(worths):
            if len(worth) and worth.max() > best.worth:
                best = Choice(int(worth.max()), column, int(worth.argmax()))
        return best

    def _cuts(self, column: int, rows: Integers) -> tuple[Integers, Integers]:
        """The cuts that differ on these people and leave both sides large enough, and how many go left of each."""
        counts = np.bincount(self.columns.ranks[column, rows])
        left = np.cumsum(counts)
        cuts = np.flatnonzero((counts > 0) & (left >= self.min_leaf) & (len(rows) - left >= self.min_leaf))
        return cuts, left[cuts]

    def _sorted(self, column: int, rows: Integers) -> Integers:
        return rows[np.argsort(self.columns.ranks[column, rows])]

    # These three give each column's worth at each cut.

    def _stumps(self, rows: Integers) -> Iterator[Integers]:
        gains = self.gains[:, rows]
        for column, size in enumerate(self.columns.sizes):
            cuts, worth = self._cuts(column, rows)[0], np.full(size, NEVER)
            left = totals_by(self.columns.ranks[column, rows], size, gains).cumsum(axis=1)
            worth[cuts] = (left.max(axis=0) + (left[:, -1:] - left).max(axis=0))[cuts] - self.price
            yield worth

    def _swept(self, rows: Integers) -> Iterator[Integers]:
        """Exact at every cut that could be the best. One that the bounds rule out may get less than its worth."""
        cuts, bounds = [self._cuts(c, rows) for c in range(len(self.columns.sizes))], None
        if len(rows) >= FEWEST_BOUNDED:
            bounds = Bounds(self.columns.ranks[:, rows], self.gains[:, rows])
        reached = NEVER
        if bounds and (likeliest := bounds.likeliest([at for at, _ in cuts])):
            left = self.columns.ranks[likeliest[0], rows] <= likeliest[1]
            reached = self.best(rows[left], 1).worth + self.best(rows[~left], 1).worth
        for column, (at, left) in enumerate(cuts):
            worth = np.full(self.columns.sizes[column], NEVER)
            spans = bounds.spans(column, at, reached) if bounds else np.tile([0, len(at)], (2, len(cuts), 1))
            if spans[:, :, 1].any():
                order = self._sorted(column, rows)
                forward = self._sweep(order, left - 1, spans[0])
                backward = self._sweep(order[::-1], len(rows) - left - 1, spans[1])
                worth[at] = forward + backward - self.price
                reached = max(reached, int(worth.max()) + self.price)
            yield worth

    def _tabled(self, rows: Integers, depth: int) -> list[Integers]:
        cuts = len(self._first) - 1
        table, everybody, left = np.zeros((3, len(self.gains), cuts + 1, cuts + 1), dtype=np.int64)
        held, scratch = np.empty(self._cells.shape[1], dtype=np.uint64), np.empty((4, cuts), dtype=np.int64)
        worth = np.empty(cuts, dtype=np.int64)
        kernels.tally(self._cells, rows, self.gains, table, held)
        kernels.accumulate(table, self._first, everybody)
        if depth == 2:
            kernels.scan(everybody, self.min_leaf, self.price, scratch, worth)
            return np.split(worth, self._starts[1:-1])
        worths = [np.full(size, NEVER) for size in self.columns.sizes]
        for column, deeper in enumerate(worths):
            order, done = self._sorted(column, rows), 0
            table.fill(0)
            for cut, count in zip(*self._cuts(column, rows), strict=True):
                kernels.tally(self._cells, order[done:count], self.gains, table, held)
                kernels.accumulate(table, self._first, left)
                deeper[cut], done = kernels.scan(left, self.min_leaf, self.price, scratch, worth) - self.price, count
                right = np.subtract(everybody, left, out=left)
                deeper[cut] += kernels.scan(right, self.min_leaf, self.price, scratch, worth)
        return worths

    def _sweep(self, order: Integers, lasts: Integers, spans: Integers) -> Integers:
        """The worth of the best tree of depth 1 or less on the people up to each of `lasts`.

        A column is tried only for its span of those: the first, and one past the last.
        """
        gains = self.gains.take(order, axis=1)
        best = gains.cumsum(axis=1).max(axis=0)
        for ranks, (low, high), (nodes, scratch) in zip(
            self.columns.ranks, spans.tolist(), self._segments, strict=True
        ):
            if low < high:
                start, end = sorted((lasts[low], lasts[high - 1]))
                kernels.sweep(ranks[order[: end + 1]], gains, start, self.min_leaf, self.price, nodes, scratch, best)
        return best[lasts]

    def _branch_and_bound(self, rows: Integers, depth: int, best: Choice) -> Choice:
        """Bisects each column's cuts, most promising range first.

        Count each person's gain from their worst action. More people can then only add to a side's worth, whatever
        `min_leaf` is. So no cut in a range beats the left side of its last cut plus the right side of its first.
        """
        columns = range(len(self.columns.sizes))
        orders, cuts = [self._sorted(c, rows) for c in columns], [self._cuts(c, rows) for c in columns]
        worst = self.gains.min(axis=0)
        floor = int(worst[rows].sum())
        sides: dict[tuple[int, int], list[int]] = {}
        ranges = [(NEVER, c, 0, len(cuts[c][0]) - 1) for c in columns if len(cuts[c][0])]
        while ranges and -ranges[0][0] >= best.worth:
            _, column, low, high = heapq.heappop(ranges)
            middle = (low + high) // 2
            for k in (low, middle, high):
                if (column, k) not in sides:
                    parts = np.split(orders[column], [cuts[column][1][k]])
                    sides[column, k] = [self.best(part, depth - 1).worth - int(worst[part].sum()) for part in parts]
                    tried = Choice(sum(sides[column, k]) + floor - self.price, column, int(cuts[column][0][k]))
                    best = min(best, tried, key=lambda x: (-x.worth, -1 if x.column is None else x.column, x.cut))
            for a, b in ((low, middle), (middle, high)):
                if b - a > 1:
                    bound = sides[column, b][0] + sides[column, a][1] + floor - self.price
                    heapq.heappush(ranges, (-bound, column, a, b))
        return best

    @cached_property
    def _segments(self) -> list[tuple[Integers, Integers]]:
        """Each column's working space for `kernels.sweep`."""
        sizes = [1 << (size - 1).bit_length() for size in self.columns.sizes]
        space = {n: (np.empty((2 * n, 3), dtype=np.int64), np.empty((2, n + 2), dtype=np.int64)) for n in set(sizes)}
        return [space[size] for size in sizes]

    @cached_property
    def _starts(self) -> Integers:
        """Where each column's cuts start in the table. One more cut, at the end, has everybody on its left."""
        return np.cumsum([0, *(size - 1 for size in self.columns.sizes)])

    @cached_property
    def _first(self) -> Mask:
        return np.isin(np.arange(self._starts[-1] + 1), self._starts)

    @cached_property
    def _cells(self) -> Codes:
        cells = np.full((self.gains.shape[1], len(self._starts)), self._starts[-1], dtype=np.int32)
        for column, (ranks, size) in enumerate(zip(self.columns.ranks, self.columns.sizes, strict=True)):
            cells[:, column] = np.where(ranks == size - 1, -1, ranks + self._starts[column])
        return cells
