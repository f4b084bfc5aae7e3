"""What an action is expected to gain in a state, judged by where it leads from every state.

The model is P(next | state, action) proportional to habit(state, next) * pull(action, next), a log-linear model with
no three-way term, fitted by iterative proportional fitting. A cell of ten rows thus borrows from thousands.
"""

import numpy as np
from scipy import sparse

from treatwise.arrays import Floats, Integers
from treatwise.learning.qlearning.steps import Steps

PRIOR_ROWS = 3.0  # of belief that an action has no pull towards a state
_ROUNDS = 8


class Pooled:
    def __init__(self, state: Integers, action: Integers, totals: Floats, weights: Floats, steps: Steps) -> None:
        """`totals` is the weight of each state and action."""
        (states, actions), row = totals.shape, weights.mean()
        ends = ~steps.goes_on
        well = steps.rewards > (weights * ends) @ steps.rewards / max(float(weights @ ends), 1e-300)
        # An episode goes on, is lost, ends badly or ends well. The last three are destinations too.
        fate = np.where(ends, 2 + well, steps.next < 0)
        width, reached = states + 3, np.where(fate, states + fate - 1, state[steps.next])
        moves, self._move = np.unique(state * width + reached, return_inverse=True)
        origin, self._end = np.divmod(moves, width)
        self._starts = np.searchsorted(origin, np.arange(states + 1))
        seen = np.bincount(self._move, weights).astype(float)
        arrived = np.bincount(reached * actions + action, weights, width * actions).reshape(width, actions)
        habit, self._pull = seen, np.ones((width, actions))
        for _ in range(_ROUNDS):
            expected = self._by_move(habit).T @ (totals / self._sums(habit))
            self._pull = (arrived + PRIOR_ROWS * row) / (expected + PRIOR_ROWS * row)
            scale = totals / self._sums(habit)
            exposure = sum(scale[origin, a] * self._pull[self._end, a] for a in range(actions))
            habit = seen / np.maximum(exposure, 1e-300)
        self._share, self._total = habit / np.maximum(seen, 1e-300), self._sums(habit)
        # A rare move is mostly one action's own rows, and their luck in rewards must not pass for a prior.
        alike = state * 4 + fate
        typical = np.bincount(alike, weights * steps.rewards) / np.maximum(np.bincount(alike, weights), 1e-300)
        self._luck = np.bincount(self._move, weights * (steps.rewards - typical[alike]))

    def _by_move(self, values: Floats) -> sparse.csr_array:
        return sparse.csr_array((values, self._end, self._starts), shape=(len(self._starts) - 1, len(self._pull)))

    def _sums(self, habit: Floats) -> Floats:
        return np.maximum(self._by_move(habit) @ self._pull, 1e-300)

    def __call__(self, weighted: Floats) -> Floats:
        """From rows' weighted targets, each state's mean target, reweighted to go where each action would lead."""
        sums = np.bincount(self._move, weighted) - self._luck
        return self._by_move(self._share * sums) @ self._pull / self._total
