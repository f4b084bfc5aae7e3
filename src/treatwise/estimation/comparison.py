"""Runs every method on every outcome of a protocol, and gathers the results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from treatwise.estimation import inference, summaries
from treatwise.estimation.answers import Answer, answered, pooled
from treatwise.estimation.bootstrap import Progress, generator
from treatwise.estimation.disagreement import disagreement_checks
from treatwise.estimation.imputation import imputed, to_impute
from treatwise.estimation.model_checks import model_notes
from treatwise.estimation.payoff import OUTCOME_ITSELF
from treatwise.estimation.planning import Plan, check_models, plan, subgroup_tasks
from treatwise.estimation.results import Adherence, Results, UtilityRank
from treatwise.estimation.support import followers
from treatwise.estimation.task import Check, Task
from treatwise.estimation.transport import transported
from treatwise.estimation.utility import Term, utility_terms

__all__ = ["Plan", "check_models", "compare", "plan", "solve"]

VALUES_ANY_PAYOFF = ("gformula", "ipw", "ice", "dr", "tmle", "ois", "pdis", "wis", "wdr", "magic")
MIN_REPLICATES_PER_IMPUTATION = 10


@dataclass(frozen=True)
class Work:
    """The tasks of one complete data set."""

    main: list[Task]
    subgroups: dict[str, list[Task]]
    terms: list[Term]

    def runs(self, methods: Sequence[str]) -> list[tuple[Task, str]]:
        tasks = [*self.main, *(task for group in self.subgroups.values() for task in group)]
        others = [term.task for term in self.terms if term.task.payoff != OUTCOME_ITSELF]
        valued = [method for method in methods if method in VALUES_ANY_PAYOFF]
        return [(task, m) for task in tasks for m in methods] + [(task, m) for task in others for m in valued]


def _work(tasks: list[Task], imputation: int | None) -> Work:
    protocol, population = tasks[0].document.protocol, tasks[0].population
    if imputation is not None and to_impute(tasks[0].cohort):
        rng = generator(protocol.analysis.seed, 6, imputation)
        tasks = [
            replace(task, cohort=imputed(task.cohort, population.scope, population.baseline, rng)) for task in tasks
        ]
    if protocol.target:
        tasks = [transported(task) for task in tasks]
    return Work(tasks, subgroup_tasks(tasks), utility_terms(tasks) if protocol.utility else [])


def _answers(plan: Plan, progress: Progress | None) -> tuple[Work, list[Answer]]:
    analysis, methods = plan.tasks[0].analysis, plan.description.design.methods
    if not (plan.redrawn or to_impute(plan.tasks[0].cohort)):
        work = _work(plan.tasks, None)
        return work, answered(work.runs(methods), plan.units, analysis.bootstrap, analysis.seed, progress)
    count, first, answers = analysis.imputations, _work(plan.tasks, 0), list[list[Answer]]()
    replicates = analysis.bootstrap and max(-(-analysis.bootstrap // count), MIN_REPLICATES_PER_IMPUTATION)
    for k in range(count):
        tasks = plan.redrawn(k) if k and plan.redrawn else plan.tasks
        runs, seed = (
            (_work(tasks, k) if k else first).runs(methods),
            int(generator(analysis.seed, 7, k).integers(2**62)),
        )
        found = answered(runs, tasks[0].population.units, replicates, seed, None)
        # Only the first imputation's models are kept, so that memory does not grow with their number.
        answers.append([_slimmed(answer, kept) for answer, kept in zip(found, answers[0], strict=True)] if k else found)
        if progress:
            progress(k + 1, count)
    return first, [pooled(each) for each in zip(*answers, strict=True)]


def _slimmed(answer: Answer, first: Answer) -> Answer:
    return replace(answer, task=first.task, estimation=replace(answer.estimation, replicate=None, influence=None))


@dataclass(frozen=True)
class Solved:
    """Every answer with its checks, by task and method."""

    description: Results
    work: Work
    found: dict[tuple[Task, str], tuple[Answer, list[Check]]]

    @property
    def valuing(self) -> list[str]:
        """The methods that give an expected utility."""
        terms, methods = self.work.terms, self.description.design.methods
        return [method for method in methods if terms and all((term.task, method) in self.found for term in terms)]

    def utilities(self, method: str, reference: int) -> list[UtilityRank]:
        return summaries.utility_ranks([(term, *self.found[term.task, method]) for term in self.work.terms], reference)

    def results(self) -> Results:
        results, work, found = self.description, self.work, self.found
        methods, times = results.design.methods, {outcome.name: outcome.times for outcome in results.outcomes}
        main = [(*found[task, method], times[task.cohort.outcome.name]) for task in work.main for method in methods]
        answers = [answer for answer, _, _ in main]
        estimations = [answer.estimation for answer in answers]
        models = list({(m.outcome, m.role, m.summary.target): m for e in estimations for m in e.models}.values())
        notes = [*results.notes, *(note for e in estimations for note in e.notes), *model_notes(models)]
        if work.terms:
            notes += [
                f"{method} cannot value this utility, only its outcomes."
                for method in methods
                if method not in self.valuing
            ]
        return replace(
            results,
            design=replace(results.design, intervals={a.method: a.kind for a in answers if len(a.flat_draws)}),
            notes=list(dict.fromkeys(notes)),
            estimates=[row for each in main for row in inference.estimates_of(*each)],
            contrasts=[row for each in main for row in inference.contrasts_of(*each)],
            diagnostics=[row for answer, checks, _ in main for row in inference.diagnostics_of(answer, checks)],
            parameters=[row for answer in answers for row in inference.parameters_of(answer)],
            restricted_means=[row for answer, checks, _ in main for row in summaries.restricted_means(answer, checks)],
            subgroups=[
                row
                for k in range(len(work.main) if work.subgroups else 0)
                for method in methods
                for row in summaries.subgroup_effects(
                    {x: found[tasks[k], method] for x, tasks in work.subgroups.items()}
                )
            ],
            utilities=[row for method in self.valuing for row in self.utilities(method, work.main[0].reference)],
            models=models,
            natural_course=[course for estimation in estimations for course in estimation.courses],
            adherence=[row for task in work.main for row in _adherence(task, answers)],
            balance=list(
                {(b.outcome, b.strategy, b.variable): b for e in estimations[::-1] for b in e.balance}.values()
            ),
            draws=[row for answer, _, own_times in main for row in inference.draws_of(answer, own_times)],
        )


def solve(plan: Plan, progress: Progress | None = None) -> Solved:
    (work, answers), found = _answers(plan, progress), {}
    for answer in answers:
        disagreement = disagreement_checks(answer, [other for other in answers if other.task is answer.task])
        checks = [*answer.estimation.checks, *inference.bootstrap_checks(answer), *disagreement]
        found[answer.task, answer.method] = answer, checks
    return Solved(plan.description, work, found)


def compare(plan: Plan, progress: Progress | None = None) -> Results:
    return solve(plan, progress).results()


def _adherence(task: Task, answers: list[Answer]) -> list[Adherence]:
    rows = []
    for k, counts in enumerate(followers(task)):
        fields: dict[str, Any] = {}
        for answer in reversed(answers):  # the first method that has weights gives them
            if answer.task is task:
                fields |= answer.estimation.adherence.get(k, {})
        rows.append(Adherence(task.cohort.outcome.name, task.policies[k].name, counts.tolist(), **fields))
    return rows
