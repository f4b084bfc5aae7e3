"""What a model of an outcome has to beat. Each is learnt from the same folds as the model."""

import warnings

import numpy as np
from scipy import sparse

from treatwise.arrays import Floats, Integers, Mask
from treatwise.icu.features import Description, Features
from treatwise.icu.splits import folds_of, splits
from treatwise.language.tfidf import Sparse
from treatwise.models.scikit import penalty
from treatwise.running.tasks import run_tasks

_INVERSE_PENALTIES = (0.01, 0.03, 0.1, 0.3)


def usual(stays: Description, y: Floats, folds: Integers, commonest: bool) -> Floats:
    """The commonest outcome of the other folds, or their median. NaN in `y` is not recorded."""
    found = np.empty(len(y))
    for rest, held in splits(stays.stays, folds):
        past = y[rest & np.isfinite(y)]
        values, counts = np.unique(past, return_counts=True)
        found[held] = values[counts.argmax()] if commonest else np.median(past)
    return found


def logistic(stays: Description, y: Floats, folds: Integers, event: bool) -> Floats:
    """Ridge logistic regression on a column for each term and number: an event's risk, or the likeliest class."""
    parts = [(np.flatnonzero(rest & np.isfinite(y)), held) for rest, held in splits(stays.stays, folds)]
    by_label = stays.stays["stay"].rank().to_numpy()  # so that row order moves no rounding

    def work(part: int) -> Floats:
        rows, held = parts[part]
        rows = rows[np.argsort(by_label[rows])]
        training = stays.take(rows)
        features, inner = Features.fitted(training), folds_of(training.stays, "patient", 3, seed=1) == 0
        chances = _chances(_design(features, training), y[rows], inner, _design(features, stays.take(held)))
        return chances[:, 1] if event else np.unique(y[rows])[chances.argmax(axis=1)]

    found = np.empty(len(y))
    for (_, held), predicted in zip(parts, run_tasks(work, len(parts), growth=4), strict=True):
        found[held] = predicted
    return found


def _design(features: Features, stays: Description) -> Sparse:
    numbers = features.scaled(stays)
    dense = np.column_stack([np.nan_to_num(numbers), np.isnan(numbers), np.ones(len(numbers))])
    return sparse.hstack([features.held(stays), sparse.csr_array(dense)], format="csr")


def _chances(x: Sparse, y: Floats, inner: Mask, new: Sparse) -> Floats:
    """With the penalty under which the other training stays best predict the `inner` ones."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    y = y.astype(int)
    model, tested, losses = LogisticRegression(solver="newton-cg", warm_start=True), inner & np.isin(y, y[~inner]), {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for inverse in _INVERSE_PENALTIES if len(set(y[~inner])) > 1 else ():
            chances = model.set_params(**penalty(inverse)).fit(x[~inner], y[~inner]).predict_proba(x[tested])
            losses[inverse] = -np.log(chances[y[tested, None] == model.classes_]).sum()
            if losses[inverse] > min(losses.values()):
                break
        best = min(losses, key=losses.__getitem__, default=_INVERSE_PENALTIES[0])
        return np.asarray(LogisticRegression(**penalty(best), solver="newton-cg").fit(x, y).predict_proba(new))
