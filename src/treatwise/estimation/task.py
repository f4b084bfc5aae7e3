"""What every estimator is given, and what every estimator gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from treatwise.arrays import Floats, Mask
from treatwise.estimation.events import Events
from treatwise.estimation.payoff import OUTCOME_ITSELF, Payoff
from treatwise.estimation.results import Balance, Course, FittedModel
from treatwise.estimation.routes import NoDensityRatio, Route, keeps_observed, routes_of
from treatwise.estimation.weights import Censoring, Propensity, Query
from treatwise.policies.policy import Policy
from treatwise.protocol.formulas import Formula, Formulas, formula_for
from treatwise.protocol.population import Population
from treatwise.protocol.reading import Document
from treatwise.protocol.schema import Analysis
from treatwise.records.cohort import Cohort, Variable
from treatwise.records.panel import Panel


@dataclass(frozen=True, eq=False)
class Task:
    """Estimate the value of each policy on one cohort. What several estimators need is built once, on first use."""

    cohort: Cohort
    formulas: Formulas
    policies: Sequence[Policy]  # the natural course first
    document: Document
    population: Population
    payoff: Payoff = OUTCOME_ITSELF
    #: Where the people's weights were themselves estimated: from resampling counts to factors on those weights.
    resampling: "Replicate | None" = None
    checks: "tuple[Check, ...]" = ()  # that bear on every method

    @property
    def analysis(self) -> Analysis:
        return self.document.protocol.analysis

    @property
    def is_only_learned(self) -> bool:
        """Whether every method uses a machine learner, which needs no interactions written for it."""
        return self.analysis.is_learned and set(self.analysis.methods) <= {"dr", "tmle"}

    @property
    def reference(self) -> int:
        return [policy.name for policy in self.policies].index(self.analysis.reference)

    @property
    def confounders(self) -> dict[str, Mapping[float, str]]:
        """With their levels, if any."""
        names = [*self.population.baseline, *(covariate.name for covariate in self.cohort.covariates)]
        return {name: self.population.scope.columns[name].levels for name in names}

    def formula(self, key: str, text: str | None, own: Variable | None = None) -> Formula:
        """A checked model for another key of the protocol: see `formula_for`."""
        return formula_for(self.document, self.population, self.cohort, key, text, own)

    @cached_property
    def reward(self) -> Floats:
        """The payoff on each row."""
        return self.payoff.observed(self.cohort)

    @cached_property
    def events(self) -> Events:
        return Events(self.cohort, self.formulas, () if self.is_only_learned else self.confounders)

    @cached_property
    def decision_panel(self) -> Panel:
        return self.cohort.panel.head(self.cohort.decisions)

    @cached_property
    def censoring(self) -> Censoring:
        return Censoring(self.cohort, self.formulas.censoring)

    @cached_property
    def propensity(self) -> Propensity:
        return Propensity(self.cohort, self.formulas)

    @cached_property
    def routes(self) -> list[list[Route] | str]:
        """For each policy after the natural course, its routes or why it has no density ratio."""
        found: list[list[Route] | str] = []
        for policy in self.policies[1:]:
            try:
                found.append(routes_of(policy, self.cohort.treatments, self.decision_panel))
            except NoDensityRatio as why:
                found.append(str(why))
        return found

    @cached_property
    def queries(self) -> list[list[Query] | str]:
        found: list[list[Query] | str] = []
        for routes in self.routes:
            try:
                found.append(routes if isinstance(routes, str) else [self.propensity.query(r) for r in routes])
            except NoDensityRatio as why:
                found.append(str(why))
        return found

    @cached_property
    def following(self) -> Mask:
        """Policies by rows: whether the person's treatment so far is one that the policy could have given."""
        panel, decided = self.cohort.panel, self.decision_panel.rows
        follows = np.ones((len(self.policies), panel.rows), dtype=bool)
        for out, policy, routes in zip(follows[1:], self.policies[1:], self.routes, strict=True):
            out[:decided] = False
            if isinstance(routes, str):
                out[:decided] = np.any([keeps_observed(o, self.decision_panel) for o in policy.options], axis=0)
            else:
                for route in routes:
                    out[route.rows] = True
            for block, before in panel.steps(out):
                out[block] &= before
        return follows


@dataclass(frozen=True)
class Check:
    """A diagnostic as an estimator reports it. `policy` is a position, or None for all."""

    name: str
    policy: int | None
    passed: bool
    value: float | None
    limit: float | None
    message: str


Replicate: TypeAlias = Callable[[Floats, np.random.Generator], Floats]


@dataclass(frozen=True)
class Estimation:
    """One estimator's answer. Arrays are policies by periods, holding the expected reward up to each period."""

    values: Floats  # NaN where there is no estimate
    #: The same, given a factor on each person's weight: how often they were resampled. It is sent to workers.
    #: None where the bootstrap is not valid.
    replicate: Replicate | None
    reasons: Mapping[int, str] = field(default_factory=dict)  # by policy
    checks: list[Check] = field(default_factory=list)
    models: list[FittedModel] = field(default_factory=list)
    monte_carlo_error: Floats | None = None
    difference_error: Floats | None = None  # the Monte Carlo error of the difference from the reference
    courses: list[Course] = field(default_factory=list)
    balance: list[Balance] = field(default_factory=list)
    adherence: Mapping[int, Mapping[str, object]] = field(default_factory=dict)  # fields of `Adherence`, by policy
    #: For each finite value in order, by people: their share of the weight times their centred influence.
    influence: Floats | None = None
    notes: list[str] = field(default_factory=list)
    #: Further estimates, such as a structural model's coefficients. `replicate` then returns the values flattened,
    #: followed by these, and they get intervals too.
    parameters: Mapping[str, float] = field(default_factory=dict)
    #: By policy: how far the imbalance that the weights leave moves the last value.
    leftover_bias: Floats | None = None


Estimator: TypeAlias = Callable[[Task, np.random.Generator], Estimation]
