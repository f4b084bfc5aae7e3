"""A study's decisions on one treatment, with their cross-fitted chances without a text's columns and with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.estimation.bootstrap import generator
from treatwise.estimation.planning import Plan
from treatwise.estimation.task import Task
from treatwise.estimation.weights import forced_values
from treatwise.models.design import freeze
from treatwise.models.families import Logistic, Multinomial, level_probabilities
from treatwise.models.regression import Regression
from treatwise.records.cohort import Variable
from treatwise.records.panel import Panel

MOST_DECISIONS = 50_000  # a random sample of people tells as much
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Decisions:
    treatment: Variable
    panel: Panel
    rows: Integers
    taken: Mask  # levels by decisions
    labels: list[str]
    folds: Integers
    x: Floats  # the columns of the model with the text, by decisions
    tabular: list[bool]  # which of them read no text

    @cached_property
    def without(self) -> Floats:
        """Levels by decisions."""
        return self._cross_fitted(self.x[self.tabular])

    @cached_property
    def with_text(self) -> Floats:
        return self._cross_fitted(self.x)

    def _cross_fitted(self, x: Floats) -> Floats:
        """Unpenalised, since a penalty would hide the very separation that is looked for."""
        regression, family = Regression(x), Logistic() if len(self.taken) == 2 else Multinomial(len(self.taken))
        chances, fit, y = np.empty(self.taken.shape), None, self.taken.argmax(axis=0).astype(float)
        for fold in np.unique(self.folds):
            held = self.folds == fold
            fit = regression.maximise(family, y, 1.0 * ~held, near=fit)
            chances[:, held] = level_probabilities(fit.coefficients @ x[:, held])
        return chances


def decisions_of(plan: Plan) -> Iterator[Decisions]:
    """For each treatment that has two or more levels to explain, if a text gives any input."""
    task = max(plan.tasks, key=lambda task: task.cohort.panel.rows)
    columns = {column for use in task.document.texts for column in use.columns}
    columns |= {indicator for name, indicator in task.population.scope.measured.items() if name in columns}
    return filter(None, (_decisions(task, treatment, columns) for treatment in task.cohort.treatments if columns))


def _decisions(task: Task, treatment: Variable, columns: set[str]) -> Decisions | None:
    cohort, panel = task.cohort, task.cohort.panel
    free = np.isnan(forced_values(treatment, cohort)) & (panel.when < cohort.decisions)
    places = generator(task.analysis.seed, 9).permutation(task.population.units)[cohort.units][panel.who]
    if free.sum() > MOST_DECISIONS:
        free &= places <= np.sort(places[free])[MOST_DECISIONS]
    values = panel.column(treatment.name)[free]
    levels = {code: label for code, label in treatment.kind.levels.items() if (values == code).any()}
    folds = places[free] % _FOLDS
    if len(levels) < 2 or len(np.unique(folds)) < 2:
        return None
    design = freeze(task.formula(f"[treatments.{treatment.name}]", None, treatment), cohort, free)
    textual = [bool(expression.reads & columns) for expression in design.expressions]
    tabular = [not any(textual[basis] for basis, _ in product) for product in design.products]
    x, taken = design.matrix(panel, free), values == np.array(list(levels))[:, None]
    return Decisions(treatment, panel, np.flatnonzero(free), taken, list(levels.values()), folds, x, tabular)
