"""A policy that predicts each action's effect for a person, and gives the action that helps most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.policies.predictors import LARGEST, Feature, numbers

DEPTH = 3  # of every tree
SPLITS = 2**DEPTH - 1
NUMBER, MISSING = -1, -2  # what an input reads of its feature, where it is not a category's level
_CLIP = 4.0  # standard deviations: beyond them there are too few people to extrapolate from
_BLOCK = 8_192  # people at a time, which bounds the memory
_TIE = 1e-9  # relative; a sum's last digits depend on how many people are computed together
_DRIVERS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Inputs:
    """The numbers that the effects are a function of: standardised features and centred indicators."""

    feature: Integers
    reads: Integers  # NUMBER, MISSING or a level's position
    centre: Floats
    scale: Floats

    def of(self, x: Floats) -> Floats:
        """People by inputs. A missing number is put at the mean, and its indicator carries the difference."""
        values = x[:, self.feature]
        indicators = np.where(self.reads == MISSING, np.isnan(values), values == self.reads)
        z = (np.where(self.reads == NUMBER, values, indicators) - self.centre) / self.scale
        return np.clip(np.nan_to_num(z), -_CLIP, _CLIP)


@dataclass(frozen=True, eq=False)
class Surface:
    """One effect as a function of the inputs: a sum of terms of five kinds, each with a row in its arrays.

    Sums and multiples of surfaces are surfaces, so an ensemble is saved as one.
    """

    constant: float
    slopes: Floats  # one an input
    curved: Integers  # the input of each piecewise linear curve
    knots: Floats
    heights: Floats
    pairs: Integers  # the two inputs of each product
    products: Floats
    directions: Floats  # bends by inputs: a bend is softplus(direction . z + offset)
    offsets: Floats
    bends: Floats
    split_on: Integers  # trees by splits; the children of split i are 2i + 1 and, above the threshold, 2i + 2
    thresholds: Floats
    leaves: Floats

    @classmethod
    def flat(cls, constant: float, inputs: int) -> "Surface":
        empty = {
            name: np.empty((0, *shape), dtype=int if name in _POSITIONS else float)
            for name, shape in _shapes(inputs).items()
        }
        return cls(constant, np.zeros(inputs), **empty)

    def __call__(self, z: Floats) -> Floats:
        return np.concatenate([self._block(z[start : start + _BLOCK]) for start in range(0, len(z) or 1, _BLOCK)])

    def _block(self, z: Floats) -> Floats:
        total = self.constant + z @ self.slopes
        for column, knots, heights in zip(self.curved, self.knots, self.heights, strict=True):
            total += np.interp(z[:, column], knots, heights)
        total += (z[:, self.pairs[:, 0]] * z[:, self.pairs[:, 1]]) @ self.products
        total += softplus(z @ self.directions.T + self.offsets) @ self.bends
        people = np.arange(len(z))
        for split_on, thresholds, leaves in zip(self.split_on, self.thresholds, self.leaves, strict=True):
            node = np.zeros(len(z), dtype=int)
            for _ in range(DEPTH):
                node = 2 * node + 1 + (z[people, split_on[node]] > thresholds[node])
            total += leaves[node - SPLITS]
        return total


KNOTS = 11
_POSITIONS = ("curved", "pairs", "split_on")
_COEFFICIENTS = ("heights", "products", "bends", "leaves")
_TERMS = (
    ("curved", "knots", "heights"),
    ("pairs", "products"),
    ("directions", "offsets", "bends"),
    ("split_on", "thresholds", "leaves"),
)


def _shapes(inputs: int) -> dict[str, tuple[int, ...]]:
    """The shape of one term in each of a surface's arrays."""
    wide = {"knots": KNOTS, "heights": KNOTS, "pairs": 2, "directions": inputs}
    wide |= {"split_on": SPLITS, "thresholds": SPLITS, "leaves": SPLITS + 1}
    return {name: (wide[name],) if name in wide else () for names in _TERMS for name in names}


def softplus(t: Floats) -> Floats:
    return np.maximum(t, 0) + np.log1p(np.exp(-np.abs(t)))


def mixture(shares: Sequence[float], surfaces: Sequence[Surface]) -> Surface:
    parts = list(zip(shares, surfaces, strict=True))
    terms = {
        name: np.concatenate([getattr(part, name) * (share if name in _COEFFICIENTS else 1) for share, part in parts])
        for name in _shapes(0)
    }
    constant = float(sum(share * part.constant for share, part in parts))
    return Surface(constant, np.sum([share * part.slopes for share, part in parts], axis=0), **terms)


@dataclass(frozen=True)
class Summary:
    """One effect among the people that it was learned on."""

    mean: float
    low: float  # the 5th percentile
    high: float
    importance: list[float]  # each feature's share of the variation
    trend: list[float]  # each feature's correlation with its own contribution


@dataclass(frozen=True, eq=False)
class Effects:
    inputs: Inputs
    surfaces: Sequence[Surface]  # one for each action after the first
    summaries: Sequence[Summary]
    threshold: float = 0.0  # the gain that an action other than the first must beat
    at_threshold: float = 0.0  # the chance of that action for a gain that equals it
    kind: str = "effects"

    def effects(self, x: Floats) -> Floats:
        """People by later actions: each one's effect on utility against the first."""
        z = self.inputs.of(x)
        return np.column_stack([surface(z) for surface in self.surfaces])

    def gains(self, x: Floats, allowed: Mask) -> tuple[Integers, Floats]:
        """Each person's best allowed later action and its effect: infinite where there is no choice to make."""
        effects = np.where(allowed[:, 1:], self.effects(x), -np.inf)
        return effects.argmax(axis=1) + 1, np.where(allowed[:, 0], effects.max(axis=1), np.inf)

    def probabilities(self, x: Floats, allowed: Mask) -> Floats:
        best, gain = self.gains(x, allowed)
        chances, chance = np.zeros(allowed.shape), np.where(tied(gain, self.threshold), self.at_threshold, 0)
        chance[(gain > self.threshold) & ~tied(gain, self.threshold)] = 1
        chances[:, 0], chances[np.arange(len(x)), best] = 1 - chance, chance
        return chances

    def saved(self) -> dict[str, Any]:
        return {
            "inputs": _plain(self.inputs),
            "surfaces": [_plain(surface) for surface in self.surfaces],
            "summaries": [_plain(summary) for summary in self.summaries],
            "threshold": self.threshold,
            "at_threshold": self.at_threshold,
        }

    def lines(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        choice = f"action {actions[1]}" if len(actions) == 2 else "the action with the largest predicted effect"
        rule = f"Give {choice} where its predicted effect on utility is above {self.threshold:.3g}"
        lines = [f"{rule}, and otherwise action {actions[0]}."]
        if self.threshold > 0:
            lottery = f" At exactly that effect, {self.at_threshold:.0%} of people get it, by lot."
            lines.append("The budget sets that threshold." + lottery * (self.at_threshold > 0))
        for action, summary in zip(actions[1:], self.summaries, strict=True):
            start = f"The predicted effect of action {action} against action {actions[0]} is {summary.mean:.3g}"
            if not any(summary.importance):
                lines.append(f"{start} for everybody.")
                continue
            lines.append(f"{start} on average, and from {summary.low:.3g} to {summary.high:.3g} for nine in ten.")
            for j in np.argsort(-np.array(summary.importance), kind="stable")[:_DRIVERS_SHOWN]:
                if (share := summary.importance[j]) >= 0.05:
                    way = "varies" if abs(summary.trend[j]) < 0.6 else "rises" if summary.trend[j] > 0 else "falls"
                    lines.append(f"  It {way} with {features[j].name} ({share:.0%} of the variation).")
        return lines


def tied(gain: Floats, threshold: float) -> Mask:
    return np.abs(gain - threshold) <= _TIE * abs(threshold)


def _plain(value: Inputs | Surface | Summary) -> dict[str, Any]:
    return {field.name: np.asarray(getattr(value, field.name)).tolist() for field in fields(value)}


def restore(saved: Mapping[str, Any], features: Sequence[Feature], actions: Sequence[str]) -> Effects:
    """Raises ValueError, or whatever a wrong type causes, unless the model can be evaluated for any person."""
    own = saved["inputs"]
    feature = _positions(own["feature"], (-1,), 0, len(features))
    shape, levels = feature.shape, np.array([len(features[j].levels) for j in feature])
    reads = _positions(own["reads"], shape, MISSING, levels)
    inputs = Inputs(feature, reads, _numbers(own["centre"], shape), _numbers(own["scale"], shape))
    surfaces = [_surface(surface, len(feature)) for surface in saved["surfaces"]]
    summaries = [
        Summary(
            *(_numbers(summary[key], ()).tolist() for key in ("mean", "low", "high")),
            *(_numbers(summary[key], (len(features),)).tolist() for key in ("importance", "trend")),
        )
        for summary in saved["summaries"]
    ]
    threshold, at_threshold = (float(_numbers(saved[key], ())) for key in ("threshold", "at_threshold"))
    _require(len(surfaces) == len(summaries) == len(actions) - 1 > 0)
    _require((inputs.scale > 1 / LARGEST).all() and threshold >= 0 and 0 <= at_threshold <= 1)
    return Effects(inputs, surfaces, summaries, threshold, at_threshold)


def _surface(saved: Mapping[str, Any], inputs: int) -> Surface:
    shapes, terms = _shapes(inputs), dict[str, Any]()
    for names in _TERMS:
        for name in names:
            shape = (len(saved[names[0]]), *shapes[name])
            terms[name] = (
                _positions(saved[name], shape, 0, inputs) if name in _POSITIONS else _numbers(saved[name], shape)
            )
    _require((np.diff(terms["knots"]) >= 0).all())
    return Surface(float(_numbers(saved["constant"], ())), _numbers(saved["slopes"], (inputs,)), **terms)


def _numbers(saved: Any, shape: tuple[int, ...]) -> Floats:
    values = numbers(saved).reshape(shape)
    _require(np.isfinite(values).all())
    return values


def _positions(saved: Any, shape: tuple[int, ...], low: int, high: int | Integers) -> Integers:
    values = _numbers(saved, shape)
    _require(((values >= low) & (values < high) & (values % 1 == 0)).all())
    return values.astype(int)


def _require(condition: bool | np.bool_) -> None:
    if not condition:
        raise ValueError("not a model of effects")
