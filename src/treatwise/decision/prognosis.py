"""What is expected to happen under each option: risks by the horizon, and healthy years over the rest of life.

Outcomes are independent processes among the living, and their utilities multiply. The cohort model over every
combination of them then factors into one small sum for each, so its size does not double with each outcome.
Arrays are times by cases, where a case is a patient or a draw of the inputs.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from treatwise.arrays import Floats, Value
from treatwise.decision.life import OLDEST
from treatwise.decision.model import DecisionModel, Effect, Outcome
from treatwise.errors import InputError
from treatwise.expressions.evaluation import History
from treatwise.expressions.syntax import Expr

MAX_MORTALITY_RATIO = 20
MAX_LISTED_STATES = 6  # outcomes; their combinations double with each
# What becomes of a number outside its range: a patient's is refused, a stray draw clipped, and a what-if marked.
OutOfRange: TypeAlias = Literal["refuse", "clip", "mark"]


@dataclass(frozen=True)
class Exposure:
    """What an option does."""

    hazards: Sequence[Value]  # for each outcome, cumulative over its years if treatment lasted throughout
    burden: Value
    loss: Value


@dataclass(frozen=True)
class Forecast:
    utility: Floats  # discounted quality-adjusted life years
    risks: list[Floats]  # of each outcome by the horizon, allowing for death first
    dead: Floats  # by the horizon, of any cause


def _hazard(risk: Value) -> Value:
    return -np.log1p(-np.clip(risk, 0, 1 - 1e-16))


def _middles(values: Floats) -> Floats:
    """The value half-way through the step that ends at each time. The first step has no length."""
    return np.concatenate([values[:1], (values[1:] + values[:-1]) / 2])


def _trapezoid(times: Floats) -> Floats:
    steps = np.diff(times)
    return (np.append(steps, 0) + np.append(0, steps)) / 2


class Prognosis:
    """A model's numbers for some cases. Once `exposures` is read, `faulty` marks those with one out of range."""

    def __init__(self, model: DecisionModel, columns: Mapping[str, Value], out_of_range: OutOfRange = "refuse") -> None:
        self.model, self._columns, self._out_of_range = model, columns, out_of_range
        self.faulty: Value = False
        self._history, outcomes = History([], columns), model.outcomes

        def each(key: str, low: float, high: float) -> list[Value]:
            return [self._value(f"[outcomes.{o.name}] {key}", getattr(o, key), low, high) for o in outcomes]

        self.quality = self._value("[life] quality", model.quality, 1e-3, 1)
        self.share = self._value("[life] modelled_share", model.modelled_share, 0, 1)
        self.baseline_risks, self.fatal = each("risk", 0, 1), each("fatal", 0, 1)
        # A wanted outcome that leaves quality of life as it is must be a gain, which is a negative loss.
        most = [0 if o.good and o.utility is model.quality else 100 for o in outcomes]
        self.loss = [
            self._value(f"[outcomes.{o.name}] loss", o.loss, -100, x) for o, x in zip(outcomes, most, strict=True)
        ]
        # However highly it is rated, an unwanted outcome does not make life better than it was.
        self.multiplier = [
            np.minimum(utility / self.quality, np.inf if outcome.good else 1)
            for outcome, utility in zip(outcomes, each("utility", 0, 1), strict=True)
        ]
        self.excess = [ratio - 1 for ratio in each("mortality_ratio", 1, MAX_MORTALITY_RATIO)]

        horizon, life = model.file.time.horizon, model.file.life
        marks = [model.treatment_years, *(outcome.years for outcome in outcomes)]
        self.early = np.unique(np.append(np.linspace(0, horizon, math.ceil(horizon) + 1), marks))
        end = life.years or max(OLDEST + 1 - math.floor(np.min(columns[life.age])), horizon)
        self.times = np.append(self.early, np.minimum(horizon + np.arange(1, math.ceil(end - horizon) + 1), end))
        #: The life table's cumulative hazard, and the part of it that no outcome accounts for.
        self.table = np.zeros((len(self.times), 1))
        if model.life:
            self.table = model.life.hazard(columns[life.age], columns[life.sex], self.times)
        self.background = self.table - self.share * np.minimum(self.table, self.table[len(self.early) - 1])
        self._spared = np.exp(-self.background)
        self._discount = (1 + model.file.time.discount) ** -self.times

        self.untreated = [_hazard(risk) for risk in self.baseline_risks]
        crude = {j: self.baseline_risks[j] for j, outcome in enumerate(outcomes) if outcome.crude}
        self.untreated = self._calibrated(self.untreated, crude)

    def _value(self, key: str, expression: Expr, low: float, high: float) -> Value:
        return self._within(key, self._history(expression), low, high)

    def _within(self, key: str, value: Value, low: float, high: float) -> Value:
        inside = np.minimum(np.maximum(value, low), high)
        faulty = ~(np.abs(inside - value) <= (np.inf if self._out_of_range == "clip" else 1e-12))
        if faulty.any():
            if self._out_of_range == "mark":
                self.faulty = self.faulty | faulty
                return np.where(faulty, low, inside)
            found = np.atleast_1d(value)[np.atleast_1d(faulty)][0]
            raise InputError(
                f"{self.model.source}: {key} comes to {found:.4g} for this patient, and must be from {low:g} "
                f"to {high:g}. Mend it, or add an exclusion for such patients."
            )
        return inside

    @cached_property
    def exposures(self) -> list[Exposure]:
        """One for each option."""
        exposures = []
        for option in self.model.options:
            hazards, targets = list(self.untreated), {}
            for j, outcome in enumerate(self.model.outcomes):
                if (effect := outcome.effects.get(option.name)) is None:
                    continue
                if effect.measure in ("rate_ratio", "hazard_ratio"):
                    hazards[j] = hazards[j] * self._history(effect.value)
                    continue
                key = f"the risk of {outcome.name} under {option.name}"
                risk = self._within(key, self._treated_risk(j, outcome, effect), 0, 1)
                hazards[j] = _hazard(risk) * (outcome.years / effect.years if outcome.years else 1)
                if outcome.crude:
                    targets[j] = risk
            burden = self._value(f"[options.{option.name}] burden", option.burden, 0, 1)
            loss = self._value(f"[options.{option.name}] loss", option.loss, 0, 100)
            exposures.append(Exposure(self._calibrated(hazards, targets), burden, loss))
        return exposures

    def _treated_risk(self, j: int, outcome: Outcome, effect: Effect) -> Value:
        """The effect on its own scale, applied to this patient's risk over the years in which it was measured."""
        risk, value = self.baseline_risks[j], self._history(effect.value)
        if effect.years != outcome.years:
            risk = -np.expm1(-self.untreated[j] * effect.years / outcome.years)
        if effect.measure == "odds_ratio":
            return risk * value / np.maximum(1 - risk + risk * value, 1e-300)
        return risk * value if effect.measure == "risk_ratio" else risk + value

    def _calibrated(self, hazards: list[Value], targets: Mapping[int, Value]) -> list[Value]:
        """The hazards that give these cumulative incidences once death competes with them."""
        for _ in range(200 if targets else 0):
            risks = self._early(hazards, hazards, self.model.file.time.horizon)[2]
            if max(np.abs(risks[j] - target).max() for j, target in targets.items()) < 1e-12:
                break
            for j, target in targets.items():
                hazards[j] = np.minimum(hazards[j] * _hazard(target) / np.maximum(_hazard(risks[j]), 1e-300), 1e3)
        else:
            for j, target in targets.items():
                missed = np.abs(risks[j] - target) >= 1e-12
                self.faulty = self.faulty | missed
                if missed.any() and self._out_of_range == "refuse":
                    raise InputError(
                        f"{self.model.source}: [outcomes.{self.model.outcomes[j].name}] too few such patients live "
                        "long enough to reach this cumulative incidence. Lower it, or add an exclusion."
                    )
        return hazards

    def cumulative_hazards(self, treated: Sequence[Value], untreated: Sequence[Value], until: float) -> list[Floats]:
        """Each outcome's, up to the horizon, with treatment acting `until` that time."""
        cumulative = []
        for outcome, on, off in zip(self.model.outcomes, treated, untreated, strict=True):
            share = np.minimum(self.early / outcome.years, 1) if outcome.years else np.ones(len(self.early))
            acting = np.minimum(share, until / outcome.years) if outcome.years else share
            cumulative.append(acting[:, None] * on + (share - acting)[:, None] * off)
        return cumulative

    def _early(
        self, treated: Sequence[Value], untreated: Sequence[Value], until: float
    ) -> tuple[list[Floats], list[Floats], list[Floats], list[Floats]]:
        """Up to the horizon, for each outcome alone: who is free of it, and who lives with it.

        Then, among everybody, its risk by the horizon and its events in the step that ends at each time.
        """
        table = self.table[: len(self.early)]
        free = [np.exp(-hazard) for hazard in self.cumulative_hazards(treated, untreated, until)]
        new = [np.diff(1 - spared, axis=0, prepend=0.0) for spared in free]
        living = []
        for events, fatal, excess in zip(new, self.fatal, self.excess, strict=True):
            survivors = events * (1 - fatal) * np.exp(excess * _middles(table))
            living.append(np.cumsum(survivors, axis=0) * np.exp(-excess * table))
        alive = [a + b for a, b in zip(free, living, strict=True)]
        seen = []
        for j, events in enumerate(new):
            others = math.prod(alive[:j] + alive[j + 1 :], start=self._spared[: len(table)])
            seen.append(events * np.concatenate([np.ones_like(others[:1]), (others[1:] + others[:-1]) / 2]))
        return free, living, [events.sum(axis=0) for events in seen], seen

    @cached_property
    def _outlives(self) -> list[Value]:
        """After the horizon, the survival of those living with each outcome, relative to those free of it."""
        since = self.table[len(self.early) :] - self.table[len(self.early) - 1]
        return [np.exp(-excess * since) if np.any(excess) else 1.0 for excess in self.excess]

    def forecast(self, exposure: Exposure) -> Forecast:
        model, count = self.model, len(self.early)
        free, living, risks, events = self._early(exposure.hazards, self.untreated, model.treatment_years)
        weights = _trapezoid(self.times) * self._discount
        alive = math.prod((a + b for a, b in zip(free, living, strict=True)), start=self._spared[:count])
        parts = list(zip(free, living, self.multiplier, self._outlives, strict=True))
        early = math.prod((a + b * u for a, b, u, _ in parts), start=self._spared[:count])
        later = math.prod((a[-1] + b[-1] * u * outlives for a, b, u, outlives in parts), start=self._spared[count:])
        treated = self.early[self.early <= model.treatment_years]
        years_on = (_trapezoid(treated) * self._discount[: len(treated)]) @ alive[: len(treated)]
        middles = (1 + model.file.time.discount) ** -_middles(self.early)
        losses = sum(
            loss * (1 - fatal) * (middles @ e) for loss, fatal, e in zip(self.loss, self.fatal, events, strict=True)
        )
        healthy = self.quality * (weights[:count] @ early + weights[count:] @ later)
        return Forecast(healthy - losses - exposure.burden * years_on - exposure.loss, risks, 1 - alive[-1])

    def forecasts(self) -> list[Forecast]:
        return [self.forecast(exposure) for exposure in self.exposures]

    def states(self, exposure: Exposure) -> dict[str, float]:
        """For one case, the chance at the horizon of being dead, or alive after each combination of outcomes."""
        free, living, _, _ = self._early(exposure.hazards, self.untreated, self.model.treatment_years)
        survivable = [j for j, outcome in enumerate(self.model.outcomes) if not outcome.death]
        spared, dead = self._spared[len(self.early) - 1], self.forecast(exposure).dead
        states = {"dead": dead.item()}
        for size in range(len(survivable) + 1 if len(survivable) <= MAX_LISTED_STATES else 1):
            for had in itertools.combinations(survivable, size):
                chance = math.prod((living[j] if j in had else free[j])[-1] for j in range(len(free))) * spared
                states[" and ".join(self.model.outcomes[j].name for j in had) or "none"] = chance.item()
        if len(survivable) > MAX_LISTED_STATES:
            states["one or more"] = 1 - sum(states.values())
        return states

    def contributions(self, start: Exposure, end: Exposure) -> list[float]:
        """For one case, what each outcome and then the option itself adds to the change in utility. They sum to it."""
        steps = [replace(start, hazards=[*end.hazards[:j], *start.hazards[j:]]) for j in range(len(end.hazards) + 1)]
        return np.diff([self.forecast(step).utility.item() for step in [*steps, end]]).tolist()
