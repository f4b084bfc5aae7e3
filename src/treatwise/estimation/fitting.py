"""Fits a nuisance model by its regression, or by a cross-fitted learner."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.models.conditional import Conditional
from treatwise.models.laws import Law, Levels
from treatwise.models.matrix import Matrix
from treatwise.models.tabulated import Table

if TYPE_CHECKING:
    from treatwise.models.learners import CrossFit

Predict: TypeAlias = Callable[[Matrix, Integers], Floats]  # from columns by rows, and each row's person


@dataclass(frozen=True)
class Fitted:
    law: Law
    predict: Predict


def fitted(model: Conditional, weights: Floats | None, cross: "CrossFit | None" = None) -> Fitted:
    """The fit to everybody, or under person weights. Learners serve levels and normal variables."""
    if cross is not None and (law := model.learnable) is not None:
        if isinstance(law, Levels):
            levels = len(law.levels)
            return Fitted(law, cross.fit(model.x, model.position, model.weights, model.people, "levels", levels))
        predict = cross.fit(model.x, model.y, model.weights, model.people, "number")
        errors = model.y - predict(model.x, model.people)[0]
        return Fitted(replace(law, sd=float(np.average(errors**2, weights=model.weights) ** 0.5)), predict)
    own = model.law if weights is None else model.refit(weights)
    if isinstance(own, Table):
        return Fitted(own, lambda x, people: np.asarray(x))
    return Fitted(own, lambda x, people: own.coefficients @ x)
