"""Rolls people forward under each policy from fitted models, keeping running sums and no trajectories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from treatwise.arrays import Floats, Integers, Value
from treatwise.estimation.events import expectations
from treatwise.estimation.payoff import Payoff
from treatwise.expressions.evaluation import REMEMBERING, History
from treatwise.expressions.syntax import Expr
from treatwise.models.conditional import Conditional
from treatwise.models.design import Predictor
from treatwise.models.laws import Law
from treatwise.policies.policy import Policy
from treatwise.records.cohort import Cohort

CHUNK = 12_000  # people simulated at once: their columns stay in the processor's cache


@dataclass
class Arm:
    """Some simulated people under one policy."""

    index: int
    policy: Policy
    history: History
    alive: Floats  # the probability of not having finished; events are not drawn
    reward: Floats  # the expected reward so far


class Observer(Protocol):
    """Looks on while the point estimate is simulated."""

    def predicted(self, arm: Arm, name: str, eta: Floats) -> None: ...
    def drawn(self, arm: Arm, name: str, values: Floats, random: Value) -> None: ...
    def assigned(self, arm: Arm, chosen: Mapping[str, Value]) -> None: ...
    def period_ended(self, arms: Sequence[Arm], weights: Floats) -> None: ...


@dataclass(frozen=True)
class Simulator:
    cohort: Cohort
    policies: Sequence[Policy]
    models: Mapping[str, Conditional]
    payoff: Payoff

    @cached_property
    def is_random(self) -> bool:
        drawn = any(not variable.once for variable in self.cohort.variables)
        return drawn or any(len(policy.options) > 1 for policy in self.policies)

    @cached_property
    def _expressions(self) -> list[Expr]:
        terms = [e for model in self.models.values() for e in model.design.expressions]
        rules = [e for variable in self.cohort.variables for rule in variable.forced for e in rule]
        return list(dict.fromkeys([*terms, *self.payoff.expressions, *rules]))  # the models share most of theirs

    @cached_property
    def _remembering(self) -> list[list[Expr]]:
        """For each policy, the expressions that look back. Finding them afresh in each replicate is slow."""

        def looking_back(expressions: list[Expr]) -> list[Expr]:
            return list(dict.fromkeys(node for e in expressions for node in e.walk() if node.op in REMEMBERING))

        shared = looking_back(self._expressions)
        return [shared + looking_back(policy.expressions) for policy in self.policies]

    @cached_property
    def _splits(self) -> dict[str, tuple[list[int], list[int]]]:
        fixed = self.cohort.panel.fixed.keys() - {treatment.name for treatment in self.cohort.treatments}
        return {name: model.design.settled(fixed) for name, model in self.models.items()}

    def run(
        self,
        laws: Mapping[str, Law],
        people: Integers,
        weights: Floats,
        rng: np.random.Generator,
        copies: int = 1,
        observer: Observer | None = None,
    ) -> Floats:
        """The weighted mean reward up to each period, under each policy, starting `copies` times from each person."""
        totals = np.zeros((len(self.policies), self.cohort.panel.periods))
        streams = rng.spawn(2)
        chunks = -(-len(people) * copies // CHUNK)
        step = -(-len(people) // chunks)
        with np.errstate(over="ignore", invalid="ignore"):  # the observer refuses what is not finite
            for at in range(0, len(people), step):
                part = slice(at, at + step)
                starts, counts = np.repeat(people[part], copies), np.repeat(weights[part], copies)
                totals += self._roll(laws, starts, counts, streams, observer)
        return totals / (weights.sum() * copies)

    def _roll(
        self,
        laws: Mapping[str, Law],
        people: Integers,
        weights: Floats,
        streams: Sequence[np.random.Generator],
        observer: Observer | None,
    ) -> Floats:
        cohort, panel, size = self.cohort, self.cohort.panel, len(people)
        read = {name for e in self._expressions for name in e.reads} | {v.name for v in cohort.variables}
        read.update(name for policy in self.policies for e in policy.expressions for name in e.reads)
        start = {name: panel.at_start(name)[people] for name in read}
        arms = [
            Arm(k, policy, History(self._remembering[k], start), np.ones(size), np.zeros(size))
            for k, policy in enumerate(self.policies)
        ]
        predictors = {
            name: Predictor(model.design, laws[name].coefficients, arms[0].history, self._splits[name])
            for name, model in self.models.items()
        }

        def predict(arm: Arm, name: str) -> Floats:
            eta = predictors[name](arm.history)
            if observer:
                observer.predicted(arm, name, eta)
            return eta

        varying = [variable for variable in cohort.variables if not variable.once]
        treatments = {treatment.name for treatment in cohort.treatments}
        # A policy that overwrites every treatment unseen needs no natural value drawn.
        blind = [treatments == set(p.treatments) and not treatments & p.reads_now for p in self.policies]
        mixed = any(len(policy.options) > 1 for policy in self.policies)
        totals = np.empty((len(arms), panel.periods))
        for period in range(panel.periods):
            # Every policy gets the same random numbers, so that their differences carry little noise.
            noise = {v.name: laws[v.name].noise(streams[0], size) for v in varying if period and v.name in laws}
            uniform = streams[1].random(size) if mixed and period < cohort.decisions else None
            for arm in arms:
                history = arm.history
                if period:
                    history.advance()
                for variable in varying if period else ():
                    name = variable.name
                    if name in treatments and blind[arm.index] and not observer:
                        continue
                    values: Value = (
                        laws[name].draw(predict(arm, name), noise[name]) if name in laws else history.columns[name]
                    )
                    drawn, random = values, True
                    for condition, value in reversed(variable.forced):
                        values = np.where(holds := history(condition) == 1, history(value), values)
                        random = random & np.logical_not(holds)
                    if observer and name in laws:
                        observer.drawn(arm, name, drawn, random)
                    history.set(name, values)
                chosen = arm.policy.choose(history, uniform) if period < cohort.decisions else {}
                if observer:
                    observer.assigned(arm, chosen)
                for name, value in chosen.items():
                    history.set(name, value)

                reward, continuing = expectations(cohort, laws, partial(predict, arm), period == panel.periods - 1)
                arm.reward += arm.alive * self.payoff.in_period(history, reward)
                arm.alive = arm.alive * continuing
                totals[arm.index, period] = weights @ arm.reward
            if observer:
                observer.period_ended(arms, weights)
        return totals
