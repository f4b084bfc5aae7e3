"""Learns a policy on some people and values it on the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from treatwise.arrays import Floats, Mask
from treatwise.errors import InputError, listing, located, suggestion
from treatwise.estimation.bootstrap import Progress
from treatwise.estimation.planning import Plan
from treatwise.estimation.results import Results
from treatwise.estimation.task import Task
from treatwise.estimation.utility import utility_terms
from treatwise.expressions.syntax import number
from treatwise.learning import valuing
from treatwise.learning.findings import Assessment, Learning
from treatwise.learning.problem import Learned, Problem
from treatwise.learning.saving import saved_predictor
from treatwise.learning.search import MAX_SINGLES, family_of, search
from treatwise.learning.setting import SEQUENTIAL, among, common_ranks, held_out
from treatwise.learning.valuing import BEST_SINGLE, LEARNED, OBJECTIVE_GAIN, WORST_CASE
from treatwise.models.learners import reusing_fits
from treatwise.policies.policy import CERTAIN, NATURAL, Option, Policy
from treatwise.policies.predictors import Feature, Predictor, within
from treatwise.policies.saved import (
    SavedPolicy,
    actions_of,
    allowed_matrix,
    feature_expression,
    feature_matrix,
    forbidden_by,
)
from treatwise.policies.written import checked
from treatwise.running.batches import one_thread

REFITTED = ("effects", "qlearning")  # nobody reads these, and they need all the data that they can get
_MODULES = dict.fromkeys(("imitation", "tradeoff", "robust"), "linear")
_ONE_DRAW = (
    "The policy was fitted to one draw of the corrected reading. The table of values pools every draw. The method's "
    "own statistics and curves use that one, so their intervals leave out the error of the reading."
)


@dataclass(frozen=True)
class Always:
    """One action for everybody, where it is allowed."""

    action: int
    kind: str = "always"

    def probabilities(self, x: Floats, allowed: Mask) -> Floats:
        return np.tile(np.eye(allowed.shape[1])[self.action], (len(x), 1))

    def saved(self) -> dict[str, Any]:
        return {"action": self.action}

    def lines(self, features: Sequence[Feature], actions: Sequence[str]) -> list[str]:
        return [f"Give {actions[self.action]}."]


def problem_of(tasks: list[Task]) -> Problem:
    """The decisions of these people, checked."""
    task = max(tasks, key=lambda task: task.cohort.panel.rows)
    document, cohort, scope, panel = task.document, task.cohort, task.population.scope, task.decision_panel
    settings, features, expressions = document.protocol.learn, [], []
    assert settings is not None
    with located(document.at("[learn]")):
        actions = actions_of(cohort.treatments)
        if cohort.decisions > 1 and settings.method not in SEQUENTIAL:
            raise InputError(
                f"{settings.method} learns one decision, and treatment here changes over time. Use qlearning "
                "or search, or "
                "say once = true for the treatment."
            )
        for name in dict.fromkeys(settings.features or ()):
            expression, kind = feature_expression(name, scope)
            if later := expression.reads & document.late | expression.now & document.protocol.treatments.keys():
                raise InputError(
                    f"the feature {name} looks ahead: {listing(sorted(later))} is not known before the decision."
                )
            features.append(Feature(name, tuple(kind.levels.values()) if kind.levels.keys() - {0.0, 1.0} else ()))
            expressions.append(expression)
        forbidden = forbidden_by(settings.contraindications, cohort.treatments, scope)
        if later := frozenset(name for test in forbidden for name in test.reads) & document.late:
            raise InputError(
                f"a contraindication looks ahead: {listing(sorted(later))} is not known before the decision."
            )
        x, allowed = (
            feature_matrix(features, list(panel.evaluate(expressions))),
            allowed_matrix(list(panel.evaluate(forbidden)), panel.rows),
        )
        for row in np.flatnonzero(np.isinf(x).any(axis=1) | ~allowed.any(axis=1))[:1]:
            raise InputError(
                f"at {cohort.place(row)}, a feature is infinite or every action is contraindicated. Mend the rule."
            )
    always = [
        Policy(name, (Option(CERTAIN, {t: number(v) for t, v in levels.items()}),)) for name, levels in actions.items()
    ]
    own = [replace(each, policies=[NATURAL, *always]) for each in tasks]
    return Problem(own[tasks.index(task)], own, features, x, allowed)


def check_learning(plan: Plan) -> tuple[list[Task], list[Task], list[Task], str]:
    """Everybody, the people to fit on, the people held out, and how those were chosen."""
    task, ranks = plan.tasks[0], common_ranks(plan.tasks)
    assert task.document.protocol.learn is not None
    if taken := {LEARNED, BEST_SINGLE, "imitation", "baseline"} & task.document.protocol.strategies.keys():
        raise InputError(task.document.at(f"[strategies.{min(taken)}] learning uses that name. Choose another."))
    if wording := task.document.protocol.learn.wording:
        with located(task.document.at("[learn] wording")):
            actions = actions_of(task.cohort.treatments)
            for action in (action for action in wording if action not in actions):
                raise InputError(f"'{action}' is not an action. {suggestion(action, actions)}")
    everybody = among(plan.tasks, ranks)
    utility_terms(everybody)
    method = task.document.protocol.learn.method
    if method == "search":
        family_of(task)
    else:
        problem = problem_of(everybody)
        if method == "robust":
            import_module("treatwise.learning.linear.robust").baseline_action(problem)
    kept, how = held_out(everybody[0])
    training = among(everybody, np.setdiff1d(ranks, kept))
    if method not in (*SEQUENTIAL, "imitation"):
        _check_tried(problem_of(training))
    return everybody, training, among(everybody, kept), how


def _check_tried(problem: Problem) -> None:
    """The scores of an action that nobody took are pure extrapolation, and a learner would act on them."""
    takers = np.bincount(problem.taken, minlength=len(problem.actions))
    if untried := [problem.actions[k] for k in np.flatnonzero((takers == 0) & problem.allowed.any(axis=0))]:
        raise InputError(
            problem.task.document.at(
                f"[learn] nobody among the people used for fitting had {listing(untried)}, so nothing is known of "
                f'it. Rule it out with contraindications = {{ "{untried[0]}" = "true" }}, or change `levels` or '
                "`holdout`."
            )
        )


@dataclass(frozen=True)
class _Fit:
    policy: SavedPolicy
    others: dict[str, tuple[str, SavedPolicy]]  # by name, with a label
    singles: list[str]
    every_single: bool  # each action is among them
    best_single: str | None
    assessment: Assessment
    notes: list[str]


def _learned(problem: Problem) -> Learned:
    method = problem.settings.method
    return import_module(f"treatwise.learning.{_MODULES.get(method, method)}").learn(problem)


def _fitted(everybody: list[Task], training: list[Task], held: list[Task]) -> _Fit:
    problem, whole = problem_of(training), problem_of(everybody)
    learned, actions, one_decision = _learned(problem), problem.actions, problem.task.cohort.decisions == 1

    def saved(predictor: Predictor) -> SavedPolicy:
        # Which features can be blank, and their ranges, say nothing of outcomes, so everybody's are used.
        return saved_predictor(whole.task, predictor, whole.features, whole.x)

    others, best = dict(learned.others), learned.best_single
    possible = problem.allowed.any(axis=0)
    if one_decision:
        means = [
            np.sum(
                within(Always(k).probabilities(problem.x, problem.allowed), problem.allowed) * problem.scores, axis=1
            )
            @ problem.weights
            for k in range(len(actions))
        ]
        best = int(np.argmax(np.where(possible, means, -np.inf)))
        if problem.settings.method != "imitation" and "imitation" not in others:
            others["imitation"] = import_module("treatwise.learning.linear").imitation(problem)
    compared = {} if best is None else {BEST_SINGLE: (f"Best single treatment: {actions[best]}", saved(Always(best)))}
    if every := one_decision and len(actions) <= MAX_SINGLES:
        rest = [k for k in np.flatnonzero(possible).tolist() if k != best]
        compared |= {f"always {actions[k]}": (f"Always {actions[k]}", saved(Always(k))) for k in rest}
    singles = list(compared)
    compared |= {
        x: ("Imitation of practice" if x == "imitation" else x.replace("_", " ").capitalize(), saved(p))
        for x, p in others.items()
    }
    assessment = learned.assess(problem_of(held)) if learned.assess else Assessment()
    action = None if best is None else actions[best]
    return _Fit(saved(learned.predictor), compared, singles, every, action, assessment, learned.notes)


def _searched(training: list[Task], progress: Progress | None) -> _Fit:
    found, every = search(training, progress), training[0].cohort.decisions == 1
    best = next(iter(found.singles), None)
    compared = {} if best is None else {BEST_SINGLE: (f"Best single treatment: {best}", found.singles[best])}
    compared |= {f"always {x}": (f"Always {x}", single) for x, single in found.singles.items() if every and x != best}
    return _Fit(found.policy, compared, list(compared), every, best, found.assessment, found.notes)


def _is_restricted(action: str, task: Task) -> bool:
    """Whether a contraindication can keep this action from somebody."""
    settings, treatments = task.document.protocol.learn, task.cohort.treatments
    assert settings is not None
    tests = forbidden_by(settings.contraindications, treatments, task.population.scope)
    return tests[list(actions_of(treatments)).index(action)] != number(0)


def _in_words(action: str, task: Task) -> str:
    """A number alone would not say what is given."""
    first, *others = task.cohort.treatments
    return action if others or not re.fullmatch(r"[-+.\deE]*\d", action) else f"{first.name} = {action}"


@reusing_fits()
def learn_policy(plan: Plan, progress: Progress | None) -> tuple[SavedPolicy, Learning, Results]:
    everybody, training, held, how = check_learning(plan)
    task, document = held[0], held[0].document
    settings = document.protocol.learn
    assert settings is not None
    with one_thread():
        fit = _searched(training, progress) if settings.method == "search" else _fitted(everybody, training, held)

    def bound(name: str, label: str, saved: SavedPolicy) -> Policy:
        with located(document.at(f"[learn] {label}")):
            policy = saved.policy(name, task.population.scope, task.cohort.treatments)
            return checked(replace(policy, label=label), document, task.population)

    imitation = settings.method == "imitation"
    policies = [
        replace(NATURAL, label="Current practice"),
        bound(LEARNED, "Imitation of practice" if imitation else "Learned policy", fit.policy),
    ]
    policies += [bound(name, *entry) for name, entry in fit.others.items()]
    policies += [policy for policy in task.policies if policy.name in document.protocol.strategies]
    solved, results = valuing.valued(held, policies, plan, progress)
    longest = max(held, key=lambda each: each.cohort.panel.rows)
    values = valuing.policy_values(solved, results, longest, policies)
    own = [value for value in values if value.policy == LEARNED]
    # The g-formula speaks only where there are no weights at all: its number is no answer to a failed check.
    lead = next((v for v in own if v.value.estimate is not None), own[0]) if settings.method == "search" else own[0]
    objective = next((s for s in fit.assessment.statistics if s.name in (OBJECTIVE_GAIN, WORST_CASE)), None)
    sound = valuing.is_sound(lead) and not imitation
    gain = objective.low if objective else lead.versus_practice.low
    alike = {value.policy: value for value in values if value.method == lead.method}
    better = (
        sound and (gain or 0) > 1e-9,
        sound and not objective and valuing.beats_every_single(solved, alike, fit.singles),
    )
    people = task.cohort.panel.people
    single, randomised = None, all(treatment.probabilities for treatment in task.cohort.treatments)
    if fit.best_single is not None and not objective:
        restricted = _is_restricted(fit.best_single, task)
        single = valuing.Single(
            _in_words(fit.best_single, task), valuing.is_sound(alike[BEST_SINGLE]), fit.every_single, restricted
        )
    headline = valuing.headline(lead, better, single, people, imitation, objective, randomised)

    policy, refit = fit.policy, settings.method in REFITTED if settings.refit is None else settings.refit
    if refit:
        with one_thread():
            if settings.method == "search":
                policy = search(everybody, progress).policy
            else:
                whole = problem_of(everybody)
                policy = saved_predictor(whole.task, _learned(whole).predictor, whole.features, whole.x)
        headline += " The saved policy was then fitted again on everybody, so it is not exactly the one valued."
    policy = replace(policy, file=policy.file.model_copy(update={"finding": headline}))
    discrete = all(treatment.kind.levels for treatment in task.cohort.treatments)
    actions = actions_of(task.cohort.treatments) if discrete else {}
    learning = Learning(
        method=settings.method,
        headline=headline,
        better_than_practice=better[0]
        and (objective is None or objective.name != WORST_CASE or (lead.versus_practice.low or 0) > 0),
        better_than_best_single=better[1],
        is_imitation=imitation,
        rule=policy.lines,
        kind=policy.file.kind,
        model=policy.file.model if policy.file.kind == "tree" else None,
        features=[feature.model_dump() for feature in policy.file.features],
        actions=list(actions),
        action_shares=valuing.chances_of(policies[1], longest, list(actions.values())),
        practice_shares=valuing.chances_of(NATURAL, longest, list(actions.values())),
        best_single=fit.best_single,
        people_fitted=training[0].cohort.panel.people,
        people_held_out=people,
        holdout=how,
        refitted=refit,
        valued_by=lead.method,
        values=sorted(values, key=lambda value: value.method != lead.method),
        statistics=fit.assessment.statistics,
        plots=fit.assessment.plots,
        notes=[*fit.notes, *[_ONE_DRAW] * bool(plan.redrawn)],
    )
    return policy, learning, results
