"""A policy that gives each action a score, linear in the features, and acts on the scores."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from treatwise.arrays import Floats, Mask
from treatwise.policies.predictors import Feature, numbers
from treatwise.schema import Section

#: Give the highest score; or draw by the scores as log odds; or draw by them as a model of the clinicians.
Role = Literal["best", "draw", "imitation"]

_OPENINGS = {
    "best": "Give the allowed action with the highest score. A tie goes to the first.",
    "draw": "Draw among the allowed actions, each with a chance in proportion to exp(score).",
    "imitation": "Imitation of practice: this copies what the clinicians did, and takes no account of outcomes.",
}


@dataclass(frozen=True)
class Term:
    """A number's distance from `origin`, 0 if it is blank; or whether a category has `level`; or whether blank."""

    feature: int
    origin: float | None = None
    level: int | None = None

    def values(self, x: Floats) -> Floats:
        column = x[:, self.feature]
        if self.origin is not None:
            return np.where(np.isnan(column), 0.0, column - self.origin)
        return (np.isnan(column) if self.level is None else column == self.level).astype(float)

    def text(self, features: Sequence[Feature]) -> str:
        feature = features[self.feature]
        name = feature.name if feature.name.isidentifier() else f"({feature.name})"
        if self.origin is None:
            return f"if {name} is {'missing' if self.level is None else feature.levels[self.level]}"
        return f"× ({name} {'-' if self.origin > 0 else '+'} {abs(self.origin):.6g})" if self.origin else f"× {name}"


def columns_of(terms: Sequence[Term], x: Floats) -> Floats:
    """Columns by people, with the intercept first."""
    return np.array([np.ones(len(x)), *(term.values(x) for term in terms)])


def softmax(scores: Floats, allowed: Mask) -> Floats:
    """Actions by people, in and out. An action that is not allowed gets exactly 0."""
    scores = np.where(allowed, scores, -np.inf)
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


def highest(scores: Floats, allowed: Mask) -> Floats:
    """The same shapes, with everything on the allowed action that scores highest."""
    return (np.where(allowed, scores, -np.inf).argmax(axis=0) == np.arange(len(scores))[:, None]).astype(float)


def departing(scores: Floats, allowed: Mask, baseline: Floats) -> Floats:
    """The highest score where one that is allowed is above 0, and elsewhere the baseline's chances."""
    return np.where(((scores > 0) & allowed).any(axis=0), highest(scores, allowed), baseline)


@dataclass(frozen=True, eq=False)
class Linear:
    terms: tuple[Term, ...]
    coefficients: Floats  # actions by the intercept and then the terms, in the features' own units
    role: Role = "best"
    practice: Floats | None = None  # the clinicians' coefficients, where these were held near them
    baseline: "Linear | None" = None  # followed wherever no score is above 0

    @property
    def kind(self) -> str:
        return "linear"

    def probabilities(self, x: Floats, allowed: Mask) -> Floats:
        scores = self.coefficients @ columns_of(self.terms, x)
        if self.baseline is not None:
            return departing(scores, allowed.T, self.baseline.probabilities(x, allowed).T).T
        return (highest if self.role == "best" else softmax)(scores, allowed.T).T

    def saved(self) -> dict[str, Any]:
        return {
            "role": self.role,
            "terms": [{key: value for key, value in asdict(term).items() if value is not None} for term in self.terms],
            "coefficients": self.coefficients.tolist(),
            "practice": None if self.practice is None else self.practice.tolist(),
            "baseline": None if self.baseline is None else self.baseline.saved(),
        }

    def lines(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        if self.baseline is not None:
            opening = "Where an allowed action scores above 0, give the one that scores highest."
            otherwise = [f"  {line}" for line in self.baseline.lines(features, actions)]
            return [opening, *self._scores(features, actions), "Otherwise follow the baseline:", *otherwise]
        if self.role == "best" and not self.coefficients[:, 1:].any():
            return [f"Give {actions[int(self.coefficients[:, 0].argmax())]} to everybody who may have it."]
        openings = [_OPENINGS[self.role], *[_OPENINGS["draw"]] * (self.role == "imitation")]
        return [*openings, *self._differences(features, actions), *self._scores(features, actions)]

    def _scores(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        lines, blank = [], [t.feature for t in self.terms if t.origin is None and t.level is None]
        for action, (start, *slopes) in zip(actions, self.coefficients, strict=True):
            if self.baseline is not None and not (start or any(slopes)):
                continue  # it never scores above 0
            lines.append(f"Score for {action}: {start + 0.0:.3g}")
            for term, slope in zip(self.terms, slopes, strict=True):
                lines += [f"  {'-' if slope < 0 else '+'} {abs(slope):.3g} {term.text(features)}"] * bool(slope)
        if any(term.origin is not None and term.feature in blank for term in self.terms):
            lines.append("Where a number is missing, leave out the line that multiplies it.")
        return lines

    def _differences(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        if self.practice is None:
            return []
        differs, names = self.coefficients != self.practice, ["the constant", *(t.text(features) for t in self.terms)]
        return [
            f"Coefficients that differ from practice: {differs.sum()} of {differs[1:].size}.",
            *(
                f"  {names[j].removeprefix('× ')}, for {actions[k]}: "
                f"{self.coefficients[k, j]:.3g} in place of {self.practice[k, j]:.3g}"
                for k, j in np.argwhere(differs)
            ),
        ]


def always(action: int, actions: int) -> Linear:
    """One action, or the first allowed where that one is not."""
    return Linear((), np.eye(actions)[:, [action]])


class _SavedTerm(Section):
    feature: int
    origin: float | None = None
    level: int | None = None


class _Saved(Section):
    role: Role
    terms: list[_SavedTerm]
    coefficients: list[list[float]]
    practice: list[list[float]] | None = None
    baseline: dict[str, Any] | None = None


def restore(saved: Mapping[str, Any], features: Sequence[Feature], actions: Sequence[str]) -> Linear:
    """Raises ValueError for anything that `Linear.saved` could not have written."""
    model = _Saved.model_validate(saved)
    terms = tuple(Term(term.feature, term.origin, term.level) for term in model.terms)
    numbers([term.origin for term in terms])
    for term in terms:
        if not 0 <= term.feature < len(features):
            raise ValueError("a term reads no feature")
        levels = len(features[term.feature].levels)
        if (term.origin is not None and levels) or (term.level is not None and not 0 <= term.level < levels):
            raise ValueError("a term does not suit its feature")

    def matrix(rows: list[list[float]]) -> Floats:
        if (values := numbers(rows)).shape != (len(actions), 1 + len(terms)):
            raise ValueError("the coefficients do not match the actions and terms")
        return values

    if model.baseline is not None and model.baseline.get("baseline") is not None:
        raise ValueError("a baseline has no baseline")
    practice = None if model.practice is None else matrix(model.practice)
    baseline = None if model.baseline is None else restore(model.baseline, features, actions)
    return Linear(terms, matrix(model.coefficients), model.role, practice, baseline)
