"""The compiled loops of the tree search.

`gains` is actions by people: each action's reward less the first's, in whole numbers, so that sums are exact. A
tree's worth is its gain less `price` for each split. Plain loops over arrays made by the caller compile fastest.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from treatwise.arrays import Integers, Mask

Codes: TypeAlias = NDArray[np.int32]
Kernel = TypeVar("Kernel", bound=Callable[..., Any])

#: The worth of a split that is not allowed. Gains total under 2**58, so two of these and a gain do not overflow.
NEVER = -(2**61)


@contextmanager
def _recompiling(cache: Any) -> Iterator[None]:
    """A cache that is damaged, or has no room, costs a compilation and no more."""
    try:
        yield
    except Exception:
        with suppress(OSError):
            cache.flush()


def compiled(function: Kernel) -> Kernel:
    try:
        kernel = numba.njit(cache=True, nogil=True)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return cast(Kernel, numba.njit(nogil=True)(function))
    if cache := getattr(kernel, "_cache", None):  # numba reads and writes inside this guard, and has no public hook
        cache._guard_against_spurious_io_errors = partial(_recompiling, cache)
    return cast(Kernel, kernel)


@compiled
def sweep(
    ranks: Codes,
    gains: Integers,
    start: int,
    min_leaf: int,
    price: int,
    nodes: Integers,
    scratch: Integers,
    best: Integers,
) -> None:
    """Raise `best[i]`, from `start` on, to the worth of the best single split on `ranks` of the first i + 1 people.

    For actions a and b, the best split is at the highest or lowest running total of their difference. A segment tree
    over the ranks holds each range's total and those two extremes, so adding a person costs log(ranks). Splits
    after a rank in [low, high) leave `min_leaf` on both sides. That range only widens, and others count as NEVER.

    `nodes` is 2 * size by 3 and `scratch` is 2 by (size + 2), where size is a power of two above every rank.
    """
    size, one = len(nodes) // 2, np.uint64(1)
    counts, changed = scratch[0], scratch[1]
    for a in range(1, len(gains)):
        for b in range(a):
            for j in range(2 * size):
                nodes[j, 0], nodes[j, 1], nodes[j, 2] = 0, NEVER, -NEVER
            for j in range(size):
                counts[j] = 0
            low, high, below, above, total_a, total_b = size, -1, 0, 0, 0, 0
            for i in range(len(ranks)):
                if i == start:  # until now only the leaves were kept up
                    for j in range(size - 1, 0, -1):
                        total = nodes[2 * j, 0]
                        nodes[j, 0] = total + nodes[2 * j + 1, 0]
                        nodes[j, 1] = max(nodes[2 * j, 1], total + nodes[2 * j + 1, 1])
                        nodes[j, 2] = min(nodes[2 * j, 2], total + nodes[2 * j + 1, 2])
                rank, root = ranks[i], one if i >= start else np.uint64(2 * size)
                total_a += gains[a, i]
                total_b += gains[b, i]
                nodes[size + rank, 0] += gains[a, i] - gains[b, i]
                counts[rank] += 1
                below += rank < low
                above += rank > high
                changed[0], waiting = rank, 1
                while below >= min_leaf:
                    low -= 1
                    below -= counts[low]
                    if counts[low] and low < high:
                        changed[waiting] = low
                        waiting += 1
                while above >= min_leaf:
                    if high >= low and counts[high]:
                        changed[waiting] = high
                        waiting += 1
                    high += 1
                    above -= counts[high]
                for k in range(waiting):
                    node = np.uint64(size + changed[k])  # unsigned indices skip the test for a negative one
                    total = nodes[node, 0]
                    most, least = (total, total) if low <= changed[k] < high else (NEVER, -NEVER)
                    nodes[node, 1], nodes[node, 2] = most, least
                    while node > root:
                        # Which child this is cannot be predicted, so a mask takes the place of a branch.
                        is_right, other = -np.int64(node & one), node ^ one
                        shift, other_shift = nodes[other, 0] & is_right, total & ~is_right
                        most = max(most + shift, nodes[other, 1] + other_shift)
                        least = min(least + shift, nodes[other, 2] + other_shift)
                        total += nodes[other, 0]
                        node >>= one
                        nodes[node, 0], nodes[node, 1], nodes[node, 2] = total, most, least
                if i >= start:
                    best[i] = max(best[i], max(total_b + nodes[1, 1], total_a - nodes[1, 2]) - price)


@compiled
def bound(
    blocks: tuple[Codes, Codes],
    pure: tuple[Mask, Mask],
    regrets: Integers,
    table: Integers,
    scratch: Integers,
    upper: Integers,
) -> None:
    """Fill `upper[side, i]` with a bound on that side's total, for a first cut in block i and any second cut.

    `blocks` and `pure` have an array for each of the two columns: each person's block, and whether a block is one rank.
    A cut in any other block may send its people either way. No regret is above 0, so leaving them out gives a bound.
    `table` is zeros, first blocks by actions by (second blocks + 1), and `scratch` is 3 by the last of those.
    """
    (first, second), (first_pure, second_pure) = blocks, pure
    (firsts, actions, width), low, high, line = table.shape, scratch[0], scratch[1], scratch[2]
    for person in range(len(regrets)):
        for action in range(actions):
            table[first[person], action, second[person] + 1] += regrets[person, action]
    for i in range(firsts):
        for action in range(actions):
            running = 0
            for j in range(width):
                running += table[i, action, j]
                table[i, action, j] = running + (table[i - 1, action, j] if i else 0)
    for side in range(2):
        for i in range(firsts):
            last = i if side or first_pure[i] else i - 1
            for j in range(width):
                low[j] = high[j] = NEVER
            for action in range(actions):
                for j in range(width):
                    before = table[last, action, j] if last >= 0 else 0
                    line[j] = table[firsts - 1, action, j] - before if side else before
                total = line[width - 1]
                for j in range(width):
                    low[j], high[j] = max(low[j], line[j]), max(high[j], total - line[j])
            most = NEVER
            for j in range(width - 1):
                most = max(most, low[j + second_pure[j]] + high[j + 1])
            upper[side, i] = most


@compiled
def tally(cells: Codes, rows: Integers, gains: Integers, table: Integers, held: NDArray[np.uint64]) -> None:
    """Add people to `table[action, i, j]` for each pair i <= j of their cells. The first action's layer counts them.

    `cells` is people by columns, with -1 for a column's last rank, whose totals follow by subtraction.
    """
    for row in rows:
        count = 0
        for column in range(cells.shape[1]):
            held[count] = cells[row, column]
            count += cells[row, column] >= 0
        for action in range(len(table)):
            gain = gains[action, row] if action else 1
            for u in range(count):
                line = table[action, held[u]]
                for v in range(u, count):
                    line[held[np.uint64(v)]] += gain


@compiled
def accumulate(table: Integers, first: Mask, totals: Integers) -> None:
    """Fill `totals[action, i, j]` with the total of those left of both cuts. `first` marks each column's first cut."""
    for action in range(len(table)):
        for i in range(len(first)):
            running = 0
            for j in range(i, len(first)):
                running = table[action, i, j] + (0 if first[j] else running)
                total = running if first[i] else running + totals[action, i - 1, j]
                totals[action, i, j] = totals[action, j, i] = total


@compiled
def scan(totals: Integers, min_leaf: int, price: int, scratch: Integers, worth: Integers) -> int:
    """Fill `worth[i]` for the best depth-2 tree that starts with cut i, and return the best, or a leaf's.

    The last cut has everybody on its left. `scratch` is 4 by cuts: the gains of the four leaves under each cut j.
    """
    end = len(worth)
    best = 0
    for action in range(1, len(totals)):
        best = max(best, totals[action, end, end])
    for i in range(end):
        on_left, on_right = totals[0, i, end], totals[0, end, end] - totals[0, i, end]
        worth[i] = NEVER
        if on_left < min_leaf or on_right < min_leaf:
            continue
        for j in range(end):
            scratch[0, j] = scratch[1, j] = scratch[2, j] = scratch[3, j] = 0
        left, right = 0, 0
        for action in range(1, len(totals)):
            in_left = totals[action, i, end]
            in_right = totals[action, end, end] - in_left
            left, right = max(left, in_left), max(right, in_right)
            for j in range(end):
                both, only = totals[action, i, j], totals[action, end, j] - totals[action, i, j]
                scratch[0, j], scratch[1, j] = max(scratch[0, j], both), max(scratch[1, j], in_left - both)
                scratch[2, j], scratch[3, j] = max(scratch[2, j], only), max(scratch[3, j], in_right - only)
        for j in range(end):
            both, only = totals[0, i, j], totals[0, end, j] - totals[0, i, j]
            left = max(left, scratch[0, j] + scratch[1, j] - price if min(both, on_left - both) >= min_leaf else 0)
            right = max(right, scratch[2, j] + scratch[3, j] - price if min(only, on_right - only) >= min_leaf else 0)
        worth[i] = left + right - price
        best = max(best, worth[i])
    return best
