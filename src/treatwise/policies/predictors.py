"""What every kind of learned policy provides, and how each is found by its name in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from treatwise.arrays import Floats, Mask
from treatwise.errors import InputError

#: Each kind is the module of its name in this package, which has a function `restore(saved, features, actions)`.
KINDS = ("tree", "effects", "linear", "action_values")
LARGEST = 1e150  # of a saved number or a feature's value, so that their products fit a float


@dataclass(frozen=True)
class Feature:
    name: str  # an expression, usually a column's name
    levels: tuple[str, ...] = ()  # of a category, whose values are then positions among these


class Predictor(Protocol):
    """`x` is people by features, with NaN for a missing value. `allowed` is people by actions."""

    @property
    def kind(self) -> str: ...

    def probabilities(self, x: Floats, allowed: Mask) -> Floats:
        """People by actions. Any mass on an action that is not allowed is then moved by `within`."""

    def saved(self) -> dict[str, Any]:
        """Plain JSON from which `restore` gives an equal predictor."""

    def lines(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        """The policy in a form that a clinician can read."""


def numbers(saved: Any) -> Floats:
    """A saved array, with NaN for a null. Raises ValueError for numbers that no learner gives."""
    values = np.array(saved, dtype=float)
    if (np.abs(values) > LARGEST).any():
        raise ValueError("a number is too large")
    return values


def within(probabilities: Floats, allowed: Mask) -> Floats:
    """The probabilities with whatever was on a contraindicated action moved to the first one allowed."""
    if allowed.all():
        return probabilities
    kept = probabilities * allowed
    kept[np.arange(len(kept)), allowed.argmax(axis=1)] += (probabilities * ~allowed).sum(axis=1)
    return kept


def restored(kind: str, saved: Mapping[str, Any], features: Sequence[Feature], actions: Sequence[str]) -> Predictor:
    if kind not in KINDS:
        raise InputError(f"its kind '{kind[:40]}' is not one that this version knows. Upgrade treatwise.")
    try:
        return import_module(f"treatwise.policies.{kind}").restore(saved, features, actions)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError):
        raise InputError("its model is damaged. Run `treatwise learn` again.") from None
