"""Boosted trees and logistic regressions, each with its scores on the articles that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from treatwise.evidence.direction.forest import Forest, from_booster
from treatwise.evidence.direction.weights import Array
from treatwise.models.boosting import lightgbm_module
from treatwise.models.scikit import penalty

Mask = NDArray[np.bool_]

FOLDS = 4
_FOREST = {
    "objective": "binary",
    "feature_fraction": 0.4,
    "min_data_in_leaf": 40,
    "lambda_l2": 10,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "seed": 1,
    "verbose": -1,
}
_RANKING = {"objective": "lambdarank", "lambdarank_truncation_level": 3, "lambda_l2": 3}


@dataclass(frozen=True)
class Lesson:
    """What to learn of each row. A row of no weight is scored but not learnt from."""

    targets: Mask
    weights: Array
    folds: NDArray[np.int_]
    questions: NDArray[np.int_] | None = None  # given, the rows of each question are ranked against one another

    def outside(self, fold: int) -> Mask:
        return (self.folds != fold) & (self.weights > 0)


def boost(features: Array, lesson: Lesson, rounds: int, leaves: int, rate: float) -> tuple[list[Forest], Array]:
    """A forest without each fold and then one of all the rows; and each row's score from the forest without it."""
    settings = {
        **_FOREST,
        "num_leaves": leaves,
        "learning_rate": rate,
        **({} if lesson.questions is None else _RANKING),
    }
    lightgbm = lightgbm_module()
    forests, held_out = [], np.zeros(len(features))
    for fold in range(FOLDS + 1):
        used, left_out = lesson.outside(fold), lesson.folds == fold
        sizes = None if lesson.questions is None else np.unique(lesson.questions[used], return_counts=True)[1]
        rows = lightgbm.Dataset(features[used], lesson.targets[used], weight=lesson.weights[used], group=sizes)
        booster = lightgbm.train(settings, rows, rounds)
        forests.append(from_booster(booster))
        if left_out.any():
            held_out[left_out] = booster.predict(features[left_out], raw_score=True, num_threads=1)
    return forests, held_out


def regress(features: sparse.csr_matrix, lesson: Lesson, freedom: float) -> tuple[Array, Array]:
    """Coefficients from all the rows, and each row's log odds from the regression without its fold."""
    held_out = np.zeros(len(lesson.targets))
    for fold in range(FOLDS + 1):
        used, left_out = lesson.outside(fold), lesson.folds == fold
        model = LogisticRegression(
            **penalty(freedom), solver="liblinear", fit_intercept=False, tol=1e-2, random_state=1
        )
        coefficients = model.fit(features[used], lesson.targets[used], sample_weight=lesson.weights[used]).coef_[0]
        held_out[left_out] = features[left_out] @ coefficients
    return coefficients, held_out
