"""Draws what a person would have read in every note, from the sample that a person did read.

It is multiple imputation for measurement error, in two stages. A sparse classifier scores each note from its words and
the rules' reading. That score is overconfident or timid, so a small logistic model, fitted to held-out scores, turns it
into a chance given the rest of the study. Where the words say little, that model carries the association and its error.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from treatwise.arrays import Floats, Integers, Mask
from treatwise.estimation.bootstrap import generator
from treatwise.language.tfidf import Sparse, counts_of
from treatwise.models.scikit import penalty
from treatwise.notes.columns.validation import Validation, Variable
from treatwise.protocol.columns import load_columns
from treatwise.protocol.reading import Document
from treatwise.records.layout import ROW
from treatwise.records.tables import Table
from treatwise.running.batches import one_thread

_FOLDS = 10
_WORDS_C, _CHANCE_C = 10.0, 10.0  # inverse penalties. The second is a normal prior's variance.
_RULE_WEIGHT = 2.0  # so that the rules' reading is preferred to a word that does as well
_RIDGE = 10.0
_MOST_LEVELS = 30  # of a confounder, the commonest


@dataclass(frozen=True)
class _Step:
    """Whether a case has this level, given that it has none of the earlier ones."""

    level: int
    fitted_on: Integers  # cases
    truth: Mask
    score: Floats  # log odds for every case, from a classifier that did not see it


@dataclass(frozen=True)
class _Reader:
    text: Validation
    variable: Variable
    steps: list[_Step]
    last: int  # the level of a case that has none of the steps'


class Correction:
    """`document` and `table` hold the rules' reading."""

    def __init__(self, document: Document, table: Table, texts: Sequence[Validation]) -> None:
        self._seed = document.protocol.analysis.seed
        with one_thread():
            readers = [reader for text in texts for reader in _readers(text)]
        self._readers = sorted(readers, key=lambda reader: not reader.variable.is_treatment)
        drawn, columns = {reader.variable.name for reader in readers}, load_columns(document, table)
        panel = columns.panel
        real = ~np.isnan(panel.varying[ROW])
        rows = panel.varying[ROW][real].astype(np.int64)

        def by_row(names: Sequence[str]) -> Floats:
            parts = [np.empty((len(rows), 0))]
            for name in (name for name in names if name in panel.varying and not document.inputs([name]) & drawn):
                kind = columns.kinds.get(name)
                parts.append(_encoded(panel.varying[name][real], bool(kind and kind.levels)))
            x = np.zeros((table.height, sum(part.shape[1] for part in parts)))
            x[rows] = np.hstack(parts)
            return x

        self._confounders = by_row([*document.baseline, *document.covariates])
        self._treatments = by_row(list(document.protocol.treatments))
        outcomes = [by_row(document.events)]
        for reader in (reader for reader in readers if not reader.variable.is_treatment):
            outcomes += [self._on_rows(reader, expit(step.score))[:, None] for step in reader.steps]
        # A treatment's model needs each person's outcomes, whichever period they fall in.
        who, by_person = panel.who[real], np.hstack(outcomes)
        for column in by_person.T:
            column[rows] = (np.bincount(who, column[rows]) / np.maximum(np.bincount(who), 1))[who]
        self._outcomes = by_person

    def drawn(self, imputation: int) -> dict[str, pl.Series]:
        """One draw of each column. Treatments come first, and the outcomes are drawn given them."""
        rng, columns, treatments = generator(self._seed, 11, imputation), {}, self._treatments
        with one_thread():
            for reader in self._readers:
                rows, variable = reader.text.cases.rows, reader.variable
                x, given = self._confounders[rows], treatments[rows]
                by_arm = np.hstack([np.ones((len(rows), 1)), given, x, *(x * arm[:, None] for arm in given.T[:3])])
                others = np.hstack([given, self._outcomes[rows]]) if variable.is_treatment else given
                codes = _drawn(reader, by_arm, others, rng)
                columns[variable.name] = reader.text.column(variable, codes)
                if variable.is_treatment:
                    treatments = np.hstack([treatments, _encoded(self._on_rows(reader, codes.astype(float)), True)])
        return columns

    def _on_rows(self, reader: _Reader, values: Floats) -> Floats:
        return np.append(values, 0.0)[reader.text.of_row]


def _encoded(values: Floats, has_levels: bool) -> Floats:
    """Rows by columns, on about the scale of an indicator. A blank counts as the usual value."""
    known = values[np.isfinite(values)]
    if has_levels:
        levels, counts = np.unique(known, return_counts=True)
        return 1.0 * (values[:, None] == levels[np.argsort(-counts, kind="stable")[1:_MOST_LEVELS]])
    if not len(known) or not known.std():
        return np.empty((len(values), 0))
    return np.where(np.isfinite(values), (values - known.mean()) / (2 * known.std()), 0.0)[:, None]


def _readers(text: Validation) -> list[_Reader]:
    holds = (counts_of(text.cases.texts).matrix > 0).astype(float)
    holds = holds[:, np.flatnonzero(np.asarray(holds[text.checked].sum(axis=0)).ravel() > 1)]
    readers = []
    for variable in (variable for variable in text.variables if variable.levels):
        x = sparse.csr_array(sparse.hstack([holds, _RULE_WEIGHT * _rules(variable)]))
        x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)  # as liblinear needs
        *levels, last = np.unique(variable.truth).astype(int).tolist()
        steps = []
        for level in levels:
            left = variable.truth >= level
            cases, truth = text.checked[left], variable.truth[left] == level
            steps.append(_Step(level, cases, truth, _scores(x, cases, truth)))
        readers.append(_Reader(text, variable, steps, last))
    return readers


def _rules(variable: Variable) -> Floats:
    return 1.0 * (variable.read[:, None] == np.arange(-1, len(variable.levels)))


def _scores(x: Sparse, cases: Integers, truth: Mask) -> Floats:
    """Every case has a fold, so an unchecked case's score is made just as a checked one's is."""
    folds, scores = np.arange(x.shape[0]) % _FOLDS, np.zeros(x.shape[0])
    for fold in np.unique(folds):
        kept = folds[cases] != fold
        if len(np.unique(truth[kept])) == 2:
            with warnings.catch_warnings(action="ignore"):  # scikit-learn 1.10 deprecates the solver
                model = LogisticRegression(**penalty(_WORDS_C, lasso=True), solver="liblinear", random_state=0)
                model.fit(x[cases[kept]], truth[kept])
            scores[folds == fold] = model.decision_function(x[folds == fold])
        elif kept.any():
            scores[folds == fold] = np.log(kept.sum()) * (1 if truth[kept][0] else -1)
    return scores


def _drawn(reader: _Reader, by_arm: Floats, others: Floats, rng: np.random.Generator) -> Integers:
    """Each model is fitted with random weights on the checked cases (a Bayesian bootstrap), to carry its own error."""
    codes, undecided = np.full(len(by_arm), reader.last), np.ones(len(by_arm), dtype=bool)
    gram = by_arm.T @ by_arm + _RIDGE * np.eye(by_arm.shape[1])
    for step in reader.steps:
        # A few hundred cases cannot fit every confounder, so one column, fitted to everybody, stands for them.
        usual = by_arm @ np.linalg.solve(gram, by_arm.T @ expit(step.score))
        x = np.column_stack([step.score, _rules(reader.variable), others, 4 * usual])
        model = LogisticRegression(**penalty(_CHANCE_C), solver="newton-cholesky")
        model.fit(x[step.fitted_on], step.truth, sample_weight=rng.exponential(size=len(step.truth)))
        hit = undecided & (rng.random(len(x)) < model.predict_proba(x)[:, 1])
        codes[hit], undecided = step.level, undecided & ~hit
    codes[reader.text.checked] = reader.variable.truth
    return codes
