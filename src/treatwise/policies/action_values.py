"""The policy of fitted Q iteration: the action with the best cautious gain over practice, or else practice itself."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from treatwise.arrays import Floats, Mask
from treatwise.policies.predictors import Feature, Predictor, numbers

MAX_LINES = 25
MAX_CROSSED = 8  # numeric features, all of whose pairs are multiplied
_TIE = 1e-12


def chosen(gains: Floats, practice: Floats, allowed: Mask) -> Floats:
    """Rows by actions. `gains` is minus infinity where the data do not support an action."""
    gains, usual = np.where(allowed, gains, -np.inf), practice * allowed
    usual = np.where(usual.any(axis=1, keepdims=True), usual, allowed)
    usual = usual / np.maximum(usual.sum(axis=1, keepdims=True), 1e-300)
    # Without its contraindicated actions practice gains what the others do, which need not be nothing.
    known = np.where(np.isfinite(gains), gains, 0.0)
    bar = np.where((practice * ~allowed).any(axis=1), np.minimum((usual * known).sum(axis=1), 0), 0.0)
    best = np.arange(gains.shape[1]) == gains.argmax(axis=1)[:, None]
    return np.where((gains.max(axis=1) > bar + _TIE)[:, None], best, usual)


def _plain(values: Floats) -> Any:
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]


def _keys(x: Floats) -> Any:
    """Each row as one sortable value, with a blank as a value of its own."""
    rows = np.ascontiguousarray(np.where(np.isnan(x), -np.inf, x) + 0.0)
    return rows[:, 0] if rows.shape[1] == 1 else rows.view(f"V{8 * rows.shape[1]}")[:, 0]


@dataclass(frozen=True, eq=False)
class StateTable:
    """A row for each state that was seen. Any other state gets practice over all states."""

    states: Floats  # states by features
    gains: Floats  # states by actions
    counts: Floats  # how often each action was taken there
    kind = "action_values"

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        gains = np.vstack([self.gains, np.full(self.gains.shape[1], -np.inf)])
        practice = np.vstack([self.counts, self.counts.sum(axis=0)])
        return gains, practice, chosen(gains, practice, np.ones(gains.shape, dtype=bool))

    @cached_property
    def _sorted(self) -> tuple[Any, Any]:
        order = np.argsort(keys := _keys(self.states))
        return keys[order], order

    def probabilities(self, x: Floats, allowed: Mask) -> Floats:
        (known, order), keys, (gains, practice, free) = self._sorted, _keys(x), self._tables
        nearest = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        state = np.where(known[nearest] == keys, order[nearest], len(known))
        return free[state] if allowed.all() else chosen(gains[state], practice[state], allowed)

    def saved(self) -> dict[str, Any]:
        return {
            "form": "table",
            "states": _plain(self.states),
            "gains": _plain(self.gains),
            "counts": self.counts.tolist(),
        }

    def lines(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        changed = np.flatnonzero(self.gains.max(axis=1) > _TIE)
        lines = [
            f"A table of {len(self.states):,} states, which names an action in {len(changed):,}. The commonest first:"
        ]
        for state in changed[np.argsort(-self.counts[changed].sum(axis=1), kind="stable")][:MAX_LINES]:
            where = " and ".join(
                f"{f.name} is " + ("missing" if np.isnan(x) else f.levels[int(x)] if f.levels else f"{x:g}")
                for f, x in zip(features, self.states[state], strict=True)
            )
            lines.append(f"  Where {where}: {actions[self.gains[state].argmax()]}")
        more = [f"  and {len(changed) - MAX_LINES:,} more in policy.json"] * (len(changed) > MAX_LINES)
        return [*lines, *more, "Elsewhere: as in current practice."]


@dataclass(frozen=True, eq=False)
class Basis:
    """An intercept, each category's levels, a broken line in each number, and products of pairs of numbers."""

    knots: Sequence[Floats]  # for each feature; a category's are its positions
    categories: Sequence[bool]

    def __call__(self, x: Floats) -> Floats:
        columns, scaled = [np.ones(len(x))], []
        for values, knots, category in zip(x.T, self.knots, self.categories, strict=True):
            blank = np.isnan(values)
            if category:
                columns += [values == knot for knot in knots]
                continue
            filled = np.where(blank, knots[0], values)
            columns += [blank, *(np.interp(filled, knots, peak) * ~blank for peak in np.eye(len(knots)))]
            scaled.append(np.interp(filled, knots, np.linspace(-1, 1, len(knots))) * ~blank)
        columns += [a * b for a, b in itertools.combinations(scaled[:MAX_CROSSED], 2)]
        return np.array(columns, dtype=float).T


def shares_of(odds: Floats) -> Floats:
    weights = np.exp(odds - odds.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Regressions:
    """Each action's gain as a regression on the basis, less a penalty that grows with its uncertainty."""

    basis: Basis
    gains: Floats  # columns by actions
    roots: Floats  # actions by columns by columns: the penalty is the length of a row's columns times these
    practice: Floats  # columns by actions: log odds
    least: Floats  # for each action, the chance in practice below which it is never chosen
    kind = "action_values"

    def penalties(self, columns: Floats) -> Floats:
        """Rows by actions, and infinite where the action is not supported."""
        penalties = np.array([np.linalg.norm(columns @ root, axis=1) for root in self.roots]).T
        return np.where(shares_of(columns @ self.practice) >= self.least, penalties, np.inf)

    def probabilities(self, x: Floats, allowed: Mask) -> Floats:
        columns = self.basis(x)
        return chosen(columns @ self.gains - self.penalties(columns), shares_of(columns @ self.practice), allowed)

    def saved(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("gains", "roots", "practice", "least")}
        return {"form": "regression", "knots": [knots.tolist() for knots in self.basis.knots], **arrays}

    def lines(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        return [
            f"Give the action with the best cautious gain over practice, given {', '.join(f.name for f in features)}.",
            "Where none gains: as in current practice.",
        ]


def _array(saved: Any, *shape: int, blank: float | None = None) -> Floats:
    """Finite numbers in this shape, with `blank` in place of a null if that is allowed."""
    values = numbers(saved)
    if values.shape != shape or not values.size or (blank is None and np.isnan(values).any()):
        raise ValueError("not an array of this policy")
    return np.where(np.isnan(values), blank or 0.0, values)


def restore(saved: Mapping[str, Any], features: Sequence[Feature], actions: Sequence[str]) -> Predictor:
    if saved["form"] == "table":
        size = len(saved["states"])
        states, counts = (
            _array(saved["states"], size, len(features), blank=np.nan),
            _array(saved["counts"], size, len(actions)),
        )
        named = all(
            np.isin(x[~np.isnan(x)], range(len(f.levels))).all()
            for f, x in zip(features, states.T, strict=True)
            if f.levels
        )
        if (counts < 0).any() or not named or len(np.unique(_keys(states))) < size:
            raise ValueError("not a table of states")
        return StateTable(states, _array(saved["gains"], size, len(actions), blank=-np.inf), counts)
    knots = [_array(each, len(each)) for each in saved["knots"]]
    too_many = sum(map(len, knots)) > len(saved["roots"][0])  # known before the basis takes their square in memory
    if saved["form"] != "regression" or too_many or any((np.diff(each) <= 0).any() for each in knots):
        raise ValueError("not a basis")
    basis, count = Basis(knots, [bool(feature.levels) for feature in features]), len(actions)
    width = basis(np.zeros((1, len(features)))).shape[1]
    gains, practice = (_array(saved[name], width, count) for name in ("gains", "practice"))
    return Regressions(
        basis, gains, _array(saved["roots"], count, width, width), practice, _array(saved["least"], count)
    )
