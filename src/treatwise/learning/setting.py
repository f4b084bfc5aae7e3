"""Prepares a protocol for learning: its defaults, and who is held out."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from treatwise.arrays import Floats
from treatwise.errors import InputError, counted, listing, located
from treatwise.estimation.bootstrap import generator
from treatwise.estimation.comparison import VALUES_ANY_PAYOFF
from treatwise.estimation.imputation import to_impute
from treatwise.estimation.task import Task
from treatwise.expressions.syntax import parse, quoted_name
from treatwise.protocol.population import Population
from treatwise.protocol.reading import Document
from treatwise.records.cells import folded
from treatwise.records.cohort import Ending

SEQUENTIAL = ("qlearning", "search")
MIN_PEOPLE = 20  # on each side of the split


def for_learning(document: Document) -> Document:
    """The protocol with learning's own defaults where it is silent."""
    protocol, learn = document.protocol, document.protocol.learn
    if learn is None or protocol.utility is None:
        wanted = '[learn], as in method = "tree"' if learn is None else '[utility], as in value = "-death"'
        raise InputError(document.at(f"to learn a policy, add {wanted}."))
    if protocol.target:
        raise InputError(
            document.at("[target] cannot be used in learning. Learn first, then carry the policy over in a study.")
        )
    features = learn.features or [quoted_name(name) for name in (*document.baseline, *protocol.covariates)]
    if not features and learn.method != "search":
        raise InputError(document.at("[learn] has no `features`, and [data] has no `baseline` to use. List some."))
    # What a policy may read could also have guided practice, so the models adjust for it.
    texts = () if protocol.data.time else (*features, *learn.contraindications.values())
    with located(document.at("[learn]")):
        read = {folded(name): name for text in texts for name in sorted(parse(text).reads)}
    known = {folded(name) for name in (*document.declared, *document.late, protocol.data.id or "")}
    added = [name for key, name in read.items() if key not in known]

    written = any(t.model for t in protocol.treatments.values()) or any(o.model for o in protocol.outcomes.values())
    defaults: dict[str, Any] = {"learner": "glm" if written else "ensemble", "bootstrap": 0, "methods": ["dr"]}
    if learn.method == "search":
        defaults = {"learner": "glm", "bootstrap": 200, "methods": ["dr", "gformula"]}
    elif learn.method == "qlearning":
        defaults |= import_module("treatwise.learning.qlearning").defaults(protocol)
    analysis = protocol.analysis
    asked = [m for m in analysis.methods if m in VALUES_ANY_PAYOFF] if "methods" in analysis.model_fields_set else []
    keys = {key: value for key, value in defaults.items() if key not in analysis.model_fields_set}
    keys |= {"methods": list(dict.fromkeys([*defaults["methods"], *asked])), "reference": "natural"}
    update = {
        "title": protocol.title if "title" in protocol.model_fields_set else "A learned treatment policy",
        "data": protocol.data.model_copy(update={"baseline": [*protocol.data.baseline, *added]}),
        "analysis": analysis.model_copy(update=keys),
        "learn": learn.model_copy(update={"features": features}),
    }
    return replace(document, protocol=protocol.model_copy(update=update))


def common_ranks(tasks: list[Task]) -> Floats:
    """The people who are in every outcome's cohort."""
    document = tasks[0].document
    if names := to_impute(tasks[0].cohort):
        raise InputError(
            document.at(
                f"{listing(names)} cannot be imputed for learning, since a policy must act on the blank too. "
                'Use "indicator".'
            )
        )
    ranks, counts = np.unique(np.concatenate([task.cohort.ranks for task in tasks]), return_counts=True)
    return ranks[counts == len(tasks)]


def held_out(task: Task) -> tuple[Floats, str]:
    """The ranks of the people kept back to value the policy, and how they were chosen."""
    cohort, document = task.cohort, task.document
    assert document.protocol.learn is not None
    rule = document.protocol.learn.holdout
    with located(document.at("[learn] holdout")):
        if isinstance(rule, str):
            test = task.population.scope.number(rule)
            if later := test.reads & (document.late | document.protocol.treatments.keys()):
                raise InputError(f"it must be known before treatment, and {listing(sorted(later))} is not.")
            chosen, how = np.abs(cohort.panel.head(1).evaluate([test])[0]) > 0, f"those with {rule}"
            if shared := len(np.intersect1d(cohort.units[chosen], cohort.units[~chosen])):
                how += f", which leaves {counted(shared, 'cluster')} on both sides, so the two are not independent"
        else:
            order = generator(task.analysis.seed, 8).permutation(task.population.units)
            chosen = order[cohort.units] < round(rule * task.population.units)
            how = f"a random {rule:.0%} of {'clusters' if document.protocol.data.cluster else 'people'}"
        if min(held := int(chosen.sum()), cohort.panel.people - held) < MIN_PEOPLE:
            raise InputError(
                f"it holds out {held:,} of {cohort.panel.people:,} people. Each side needs {MIN_PEOPLE} at "
                "the very least."
            )
    return cohort.ranks[chosen], how


def among(tasks: list[Task], ranks: Floats) -> list[Task]:
    """The same tasks on some of the people."""
    cohorts = {task.cohort.outcome.name: task.cohort.among(np.isin(task.cohort.ranks, ranks)) for task in tasks}
    for task, cohort in zip(tasks, cohorts.values(), strict=True):
        ends = cohort.endings[cohort.panel.lengths == cohort.panel.periods]
        if cohort.panel.periods < task.cohort.panel.periods and (
            cohort.outcome.type == "survival" or Ending.LOST in ends
        ):
            raise InputError(
                task.document.at(
                    f"on one side of the split, nobody is followed for {cohort.outcome.name} beyond "
                    f"{cohort.panel.periods} "
                    "periods. Give a `horizon` that many people reach."
                )
            )
    population: Population = replace(tasks[0].population, cohorts=cohorts, people=len(ranks))
    return [
        replace(task, cohort=cohort, population=population)
        for task, cohort in zip(tasks, cohorts.values(), strict=True)
    ]
