"""Iterated conditional expectation (fitted Q evaluation), the sequentially doubly robust estimator, and TMLE."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from treatwise.arrays import Floats, Integers, Value
from treatwise.estimation.bootstrap import generator
from treatwise.estimation.contexts import Columns, Contexts
from treatwise.estimation.events import expectations
from treatwise.estimation.fitting import fitted
from treatwise.estimation.ipw import Weighting, weighting_reasons
from treatwise.estimation.model_checks import fitted_models
from treatwise.estimation.modifiers import added_terms
from treatwise.estimation.payoff import OUTCOME_ITSELF
from treatwise.estimation.recursion import Expected, Method, Nuisance, Recursion
from treatwise.estimation.support import positivity_checks, unfollowed_checks
from treatwise.estimation.task import Check, Estimation, Task
from treatwise.estimation.weight_checks import WeightWatcher
from treatwise.estimation.weighting import cumulative_weights, product_limit
from treatwise.expressions.evaluation import REMEMBERING
from treatwise.expressions.formula import Factor
from treatwise.expressions.scope import lagged
from treatwise.models.conditional import Conditional
from treatwise.models.design import freeze
from treatwise.models.matrix import Streamed, corner
from treatwise.models.regression import Regression
from treatwise.protocol.formulas import Formula

if TYPE_CHECKING:
    from treatwise.models.learners import CrossFit

# Each horizon of a survival curve needs its own pass, so a long curve is estimated at a few times only.
EVERY_PERIOD_UP_TO = 40
TIMES_ON_A_LONG_CURVE = 12
MAX_LAGS = 6
MAX_CROSSED = 50  # columns for the products of treatment and the history that strategies read
ROWS_PER_COLUMN = 2  # with fewer, the model for the future is its mean


@dataclass(frozen=True)
class Sequential:
    """Everything that a replicate needs."""

    recursion: Recursion
    events: Mapping[str, tuple[Conditional, Columns]]
    people: Integers  # of each row of the contexts' panel
    last: Value
    payoff: Floats | None  # the discounted scale and extra, by context and row
    weighting: Weighting | None

    @property
    def is_streamed(self) -> bool:
        """On a large cohort, regressions' predictions are cheaper to make again than to keep."""
        return self.recursion.cross is None and any(isinstance(x.observed, Streamed) for _, x in self.events.values())

    def nuisance(self, weights: Floats | None) -> Nuisance:
        tables, cross = self.recursion.tables, self.recursion.cross
        expected = self._held(*tables.expectations()) if tables else self._expected(weights)
        if self.weighting is None:
            return Nuisance(expected, np.empty(0), None, None)
        return Nuisance(expected, self.weighting.ratios(weights), *self.weighting.censoring.factors(weights, cross))

    def _held(self, reward: Floats, continuing: Floats) -> Expected:
        blocks = self.recursion.blocks
        return lambda contexts, t: (reward[contexts, blocks[t]], continuing[contexts, blocks[t]])

    def _expected(self, weights: Floats | None) -> Expected:
        cohort, cross = self.recursion.cohort, self.recursion.cross
        fits = {name: fitted(model, weights, cross) for name, (model, _) in self.events.items()}
        laws = {name: fit.law for name, fit in fits.items()}

        def expected(contexts: Sequence[int], t: int | None) -> tuple[Floats, Floats]:
            rows = slice(None) if t is None else self.recursion.blocks[t]
            people, last = self.people[rows], self.last[rows]
            reward, continuing = np.empty((2, len(contexts), len(people)))
            for k, context in enumerate(contexts):
                eta = {name: fits[name].predict(x.under(context, t), people) for name, (_, x) in self.events.items()}
                reward[k], continuing[k] = expectations(cohort, laws, eta.__getitem__, last)
            if self.payoff is not None:
                reward = self.payoff[0, contexts, rows] * reward + self.payoff[1, contexts, rows]
            return reward, continuing

        if self.is_streamed:
            return expected
        return self._held(*expected(list(range(1 + max(max(c) for c, _ in self.recursion.mixtures))), None))

    def solve(
        self, method: Method, policies: list[int], nuisance: Nuisance, weights: Floats, errors: Floats | None = None
    ) -> Floats:
        """Values, policies by periods. It fills `errors`, these policies by horizons by people, with centred scores."""
        recursion = self.recursion
        values = np.full((len(recursion.mixtures), recursion.cohort.panel.periods), np.nan)
        for k, policy in enumerate(policies):
            value, score = recursion.run(method, policy, nuisance, weights)
            values[policy, recursion.horizons] = means = (score if method == "dr" else value) @ weights / weights.sum()
            if errors is not None:
                np.subtract(score, means[:, None], out=errors[k])
            del value, score  # before the next policy's are made
        return values


@dataclass(frozen=True)
class Replicate:
    sequential: Sequential
    method: Method
    policies: list[int]

    def __call__(self, counts: Floats, rng: np.random.Generator) -> Floats:
        weights = counts * self.sequential.recursion.cohort.weights
        return self.sequential.solve(self.method, self.policies, self.sequential.nuisance(weights), weights)


def ice(task: Task, rng: np.random.Generator) -> Estimation:
    """Regress the value under the policy on each earlier history in turn, back to time zero."""
    if task.analysis.is_tabular:
        from treatwise.estimation.chain import Chain
        from treatwise.estimation.tabular import evaluated

        chain = Chain(task, Contexts(task.cohort, task.policies, by_row=True))
        return evaluated(task, chain, _horizons(task, chain.pooled), BETWEEN_HORIZONS)
    sequential, policies = _prepared(task, weighted=False), list(range(len(task.policies)))
    values = sequential.solve("ice", policies, sequential.nuisance(None), task.cohort.weights)
    models, checks = fitted_models(task, task.events.by_role)
    checks += [*_convergence(sequential), *unfollowed_checks(task), *positivity_checks(task, policies)]
    reasons = dict.fromkeys(policies, BETWEEN_HORIZONS)
    return Estimation(values, Replicate(sequential, "ice", policies), reasons, checks, models)


def dr(task: Task, rng: np.random.Generator) -> Estimation:
    """The same regressions on doubly robust scores (Diaz and others, JASA 2023). With one period it is AIPW."""
    return _doubly_robust(task, "dr")


def tmle(task: Task, rng: np.random.Generator) -> Estimation:
    """Each regression is shifted until its weighted errors sum to zero, which keeps a risk within 0 and 1."""
    return _doubly_robust(task, "tmle")


BETWEEN_HORIZONS = (
    f"Over a long follow-up this method is estimated at {TIMES_ON_A_LONG_CURVE} evenly spaced times only, or where "
    "a table pools periods, at the end."
)
_SHARED: WeakKeyDictionary[Task, tuple[Sequential, Nuisance | None]] = WeakKeyDictionary()  # between dr and tmle


def scored(task: Task) -> tuple[Sequential, Nuisance]:
    """The recursion with its weights, and the models' fit to everybody."""
    sequential, nuisance = _SHARED.get(task) or (_prepared(task, weighted=True), None)
    nuisance = nuisance or sequential.nuisance(None)
    _SHARED[task] = sequential, None if sequential.is_streamed else nuisance
    return sequential, nuisance


def regressed(task: Task) -> Sequential:
    """The recursion with its weights, fitted by regressions or tables whatever the machine learner."""
    return _prepared(task, weighted=True, learned=False) if task.analysis.is_learned else scored(task)[0]


def _doubly_robust(task: Task, method: Method) -> Estimation:
    cohort, (sequential, nuisance), watcher = task.cohort, scored(task), WeightWatcher(task)
    horizons, learned = sequential.recursion.horizons, sequential.recursion.cross is not None
    periods = cumulative_weights(cohort, nuisance.ratios, (nuisance.before, nuisance.after), None)
    weighted = product_limit(cohort, task.reward, periods, watcher)
    policies = [k for k in range(len(weighted)) if not np.isnan(weighted[k, horizons[0]])]
    tabular = task.analysis.is_tabular
    analytic = learned or tabular or not task.analysis.bootstrap
    errors = np.empty((len(policies), len(horizons), cohort.panel.people)) if analytic else None
    values = sequential.solve(method, policies, nuisance, cohort.weights, errors)
    values[np.isnan(weighted)] = np.nan  # with no follower left, only the regressions would speak
    if errors is not None:
        errors = errors[np.isfinite(values[policies][:, horizons])]
        errors *= cohort.weights / cohort.weights.sum()

    roles = {
        **({} if tabular else task.events.by_role),
        "propensity": task.propensity.models,
        "censoring": task.censoring.models,
    }
    models, checks = fitted_models(task, {} if learned else roles)
    checks += [*_convergence(sequential), *positivity_checks(task, policies), *watcher.checks(policies)]
    for k in policies if sequential.recursion.is_share else ():
        if ((values[k] < -1e-9) | (values[k] > 1 + 1e-9)).any():
            message = "The estimate falls outside 0 to 1 in some period, a sign of extreme weights. Prefer tmle."
            checks.append(Check("range", k, False, None, None, message))
    return Estimation(
        values,
        None if learned or tabular else Replicate(sequential, method, policies),
        dict.fromkeys(policies, BETWEEN_HORIZONS) | weighting_reasons(task, weighted),
        checks,
        models,
        balance=watcher.balance(policies),
        adherence={k: watcher.adherence(k) for k in policies},
        influence=errors,
    )


def _convergence(sequential: Sequential) -> list[Check]:
    failed = sum(not fit.converged for fit in sequential.recursion.first_fits.values())
    message = f"{failed} of the regressions on earlier periods did not converge. Write a simpler `sequential_model`."
    return [Check("convergence", None, False, failed, 0, message)] if failed else []


def _horizons(task: Task, pooled: bool = False) -> list[int]:
    periods = task.cohort.panel.periods
    step = 1 if periods <= EVERY_PERIOD_UP_TO else -(-periods // TIMES_ON_A_LONG_CURVE)
    curve = task.cohort.outcome.type == "survival" and task.payoff == OUTCOME_ITSELF and not pooled
    return list(range(periods - 1, -1, -step))[::-1] if curve else [periods - 1]


def _prepared(task: Task, weighted: bool, learned: bool = True) -> Sequential:
    cohort, tabular = task.cohort, task.analysis.is_tabular
    contexts, horizons = Contexts(cohort, task.policies, by_row=tabular), _horizons(task)
    panel, itself = contexts.panel, task.payoff == OUTCOME_ITSELF
    periods, columns, regressions = panel.periods, None, []
    if not contexts.settled and not tabular:
        formula = _future_formula(task)
        columns = contexts.columns(freeze(formula, cohort, np.ones(panel.rows, dtype=bool)), formula.place)
        for t, staying in enumerate(panel.sizes[1:].tolist()):
            x = columns.under(0, t)
            regression = Regression(corner(x, len(x), staying))
            enough = staying >= ROWS_PER_COLUMN * len(regression.kept)
            regressions.append(regression if enough else Regression(corner(x, 1, staying)))
    is_share = itself and cohort.outcome.type != "continuous"
    totals = np.append(np.bincount(cohort.panel.who, task.reward), [0, task.reward.min(), task.reward.max()])
    bounds = (0.0, 1.0) if is_share else (totals.min() - np.ptp(totals), totals.max() + np.ptp(totals))
    cross = cross_fit(task) if weighted and learned else None
    recursion = Recursion(
        cohort, task.reward, panel.blocks, contexts.mixtures, horizons, bounds, is_share, columns, regressions, cross
    )
    weighting = None
    if weighted:
        weighting = Weighting(cohort, task.reward, task.propensity, task.censoring, task.queries, None, cross)
    if tabular:
        from treatwise.estimation.chain import Chain, CrossFitted

        chain = Chain(task, contexts)
        tables = CrossFitted.of(chain, _folds(task), _horizons(task, chain.pooled))
        recursion = replace(recursion, horizons=tables.horizons, tables=tables)
        return Sequential(recursion, {}, panel.who, False, None, weighting)
    events = {name: (m, contexts.columns(m.design, m.formula.place)) for name, m in task.events.models.items()}
    payoff = None if itself else contexts.evaluate(task.payoff.expressions) * task.payoff.discount**panel.when
    return Sequential(recursion, events, panel.who, panel.when == periods - 1, payoff, weighting)


def _future_formula(task: Task) -> Formula:
    """The written model, or else the default with the outcome model's terms and the history that strategies read."""
    formula = task.formulas.sequential
    if formula.written:
        return formula
    read = [e for policy in task.policies for e in policy.expressions] + task.payoff.expressions
    remembered = [node for expression in read for node in expression.walk() if node.op in REMEMBERING and node.reads]
    # What will be lag(x, 3) in a later period is x, lag(x) or lag(x, 2) in this one.
    lags = [node for node in remembered if node.op == "lag"]
    recent = [lagged(n.args[0], periods=k) for n in lags for k in range(min(int(n.args[1].value), MAX_LAGS))]
    text = {name for name, kind in task.population.scope.columns.items() if kind.is_text}
    numeric = [node for node in remembered + recent if (node.args or [node])[0].value not in text or node.op == "=="]
    modifying = [term for model in task.events.models.values() for term in added_terms(model)]
    history = [(Factor(node.key, node),) for node in numeric]
    # That history may cease to matter once treatment has started, as in a grace period. A learner finds this itself.
    treatments = {treatment.name for treatment in task.cohort.treatments}
    given = [a for a in formula.factors if a.expression.op == "name" and a.expression.reads <= treatments]
    past = {b.key: b for (b,) in history if not b.expression.reads <= treatments}
    columns = len(past) * sum(max(len(a.kind.levels) - 1, 1) for a in given)
    crossed = [(a, b) for a in given for b in past.values() if columns <= MAX_CROSSED and not task.is_only_learned]
    terms = [*formula.terms, *task.formulas.outcome.terms, *modifying, *history, *crossed]
    distinct = {frozenset(factor.key for factor in term): term for term in terms}
    return replace(formula, terms=tuple(sorted(distinct.values(), key=len)))


def cross_fit(task: Task) -> "CrossFit | None":
    """The protocol's learner, with folds of whole people or clusters; None for the regressions."""
    analysis, units = task.analysis, task.cohort.units
    if not analysis.is_learned:
        return None
    from treatwise.models.learners import CrossFit

    return CrossFit(analysis.learner, _folds(task), units, analysis.seed)


def _folds(task: Task) -> Integers:
    order = generator(task.analysis.seed, 4).permutation(task.population.units)
    return order[task.cohort.units] % task.analysis.folds
