"""Machine-learned models of a level, a share or a number, and cross-fitting them by person."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.errors import InputError, suggestion
from treatwise.models.boosting import Boosting
from treatwise.models.matrix import Matrix
from treatwise.models.ridge import Ridge
from treatwise.models.scikit import Scikit
from treatwise.models.training import Kind, Means, Sample, Trainer, Tuner
from treatwise.running.tasks import run_tasks

__all__ = ["CrossFit", "Kind", "Learner", "Predict", "fit_learner", "reusing_fits"]

Learner = Any  # a name in LEARNERS, or a scikit-learn estimator
#: Columns by rows in, predictors by rows out: log odds against the first level, a share's logit, or the mean.
Predict = Callable[[Floats], Floats]

LEARNERS: dict[str, tuple[Callable[[Sample], Tuner], ...]] = {"boosting": (Boosting,), "ensemble": (Ridge, Boosting)}
_FEWEST_ROWS = 10  # with fewer, every learner gives the mean
_GROWTH = 6.0  # copies of the columns that a fit holds at once
_NEVER = 1e-12
_OF_ITS_SHARE = 0.05
_FITS = ContextVar[dict[bytes, Callable[[Matrix, Integers], Floats]] | None]("fits", default=None)


@contextmanager
def reusing_fits() -> Iterator[None]:
    """Within this, each model is cross-fitted once, however many steps ask for it. They must share one learner."""
    token = _FITS.set({})
    try:
        yield
    finally:
        _FITS.reset(token)


def fit_learner(
    learner: Learner,
    x: Floats,
    y: Floats,
    weights: Floats,
    kind: Kind,
    *,
    levels: int = 2,
    groups: Integers | None = None,
    seed: int = 0,
) -> Predict:
    """Fit to every row of `x`, which is columns by rows. Tuning holds out whole `groups`."""
    units = np.arange(len(y)) if groups is None else groups
    return _Problem(learner, x, y, weights, kind, levels, units, seed).fit(np.ones(len(y), dtype=bool))


class CrossFit:
    """Predicts for each person from a model that never saw their fold. `folds` and `units` have a value a person."""

    def __init__(self, learner: Learner, folds: Integers, units: Integers, seed: int) -> None:
        self.learner, self.folds, self.units, self.seed = learner, folds, units, seed

    def fit(
        self, x: Matrix, y: Floats, weights: Floats, people: Integers, kind: Kind, levels: int = 2
    ) -> Callable[[Matrix, Integers], Floats]:
        if (fits := _FITS.get()) is None:
            return self.fit_each(x, [y], weights, people, kind, levels)[0]
        x = np.asarray(x)
        digest = hashlib.sha256(repr((self.seed, kind, levels, x.shape)).encode())
        for part in (x, y, weights, people, self.folds, self.units):
            digest.update(np.ascontiguousarray(part).data)
        if (key := digest.digest()) not in fits:
            fits[key] = self.fit_each(x, [y], weights, people, kind, levels)[0]
        return fits[key]

    def fit_each(
        self, x: Matrix, targets: Iterable[Floats], weights: Floats, people: Integers, kind: Kind, levels: int = 2
    ) -> list[Callable[[Matrix, Integers], Floats]]:
        """Several targets on the same columns. Each target in each fold is one task."""
        names, units = np.unique(self.folds).tolist(), self.units[people]
        problem = partial(
            _Problem,
            self.learner,
            np.asarray(x),
            weights=weights,
            kind=kind,
            levels=levels,
            units=units,
            seed=self.seed,
        )
        work = _Folds(problem, list(targets), self.folds[people], names)
        models = run_tasks(work, len(work.targets) * len(names), growth=_GROWTH)
        predictors = levels - 1 if kind == "levels" else 1
        return [
            partial(self._predict, dict(zip(names, models[at : at + len(names)], strict=True)), predictors)
            for at in range(0, len(models), len(names))
        ]

    def _predict(self, models: Mapping[int, Predict], predictors: int, x: Matrix, people: Integers) -> Floats:
        x, eta, own = np.asarray(x), np.empty((predictors, len(people))), self.folds[people]
        for fold, model in models.items():
            rows = np.flatnonzero(own == fold)
            if len(rows):
                eta[:, rows] = model(x[:, rows])
        return eta


@dataclass
class _Folds:
    """Fits each target without each fold in turn. A process prepares a target once for all the folds that it gets."""

    problem: Callable[[Floats], "_Problem"]
    targets: list[Floats]
    folds: Integers  # by row
    names: list[int]
    _latest: "tuple[int, _Problem] | None" = None

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_latest": None}

    def __call__(self, index: int) -> Predict:
        target, fold = divmod(index, len(self.names))
        if self._latest is None or self._latest[0] != target:
            self._latest = target, self.problem(self.targets[target])
        return self._latest[1].fit(self.folds != self.names[fold])


class _Problem:
    """One target and its columns, prepared once for fits to any of the rows."""

    def __init__(
        self,
        learner: Learner,
        x: Floats,
        y: Floats,
        weights: Floats,
        kind: Kind,
        levels: int,
        units: Integers,
        seed: int,
    ) -> None:
        if isinstance(learner, str) and learner not in LEARNERS:
            raise InputError(f"There is no machine learner '{learner}'. {suggestion(learner, LEARNERS)}")
        self._counted = weights > 0
        if not self._counted.all():
            x, y, weights, units = x[:, self._counted], y[self._counted], weights[self._counted], units[self._counted]
        self._varies = len(y) > 0 and bool(np.ptp(y) > 0)
        self._columns = np.flatnonzero(np.ptp(x, axis=1) > 0) if len(y) else np.arange(0)
        self._predictors = levels - 1 if kind == "levels" else 1
        # The built-in penalties assume unit variance, and LightGBM holds its target in single precision.
        rescale = kind == "number" and self._varies and isinstance(learner, str)
        self._centre, self._scale = (float(y.mean()), float(y.std())) if rescale else (0.0, 1.0)
        self._sample = sample = Sample(
            x[self._columns],
            (y - self._centre) / self._scale,
            weights / weights.mean() if len(y) else weights,
            "share" if kind == "levels" and levels == 2 else kind,
            levels,
            units,
            seed % 2**31,
        )
        self._levels = levels if kind == "levels" and self._varies else 0
        self._train: Trainer = sample.constant
        if self._varies and len(self._columns) and len(y) >= _FEWEST_ROWS:
            self._train = _stack(sample, learner) if isinstance(learner, str) else Scikit(learner, sample)

    def fit(self, chosen: Mask) -> Predict:
        sample, rows = self._sample, np.flatnonzero(chosen[self._counted])
        predictors = self._predictors  # a worker sends the model back, so it must hold neither self nor the sample
        if not len(sample.y):
            return lambda x: np.zeros((predictors, x.shape[1]))
        if not len(rows):  # everybody is in one fold, and their mean is the least that can be learnt from them
            means = sample.constant(np.arange(len(sample.y)))
        elif len(rows) < _FEWEST_ROWS or np.ptp(sample.y[rows]) == 0:
            means = sample.constant(rows)
        else:
            means = self._train(rows)
        # No fit can tell a probability below half an observation from zero, and its inverse may become a weight.
        floor: Floats | float = 0.5 / (len(sample.y) + 1) if self._varies else _NEVER
        if self._levels and len(rows):
            floor = np.maximum(floor, _level_bounds(sample, rows, self._levels))
        kind, columns, centre, scale = sample.kind, self._columns, self._centre, self._scale

        def predict(x: Floats) -> Floats:
            if not x.shape[1]:
                return np.empty((predictors, 0))
            fitted = means(x[columns])
            if not np.isfinite(fitted).all():
                raise InputError("The learner predicted a value that is not a finite number. Choose another learner.")
            if kind == "number":
                return centre + scale * fitted
            logs = np.log(np.clip(np.concatenate([1 - fitted, fitted]) if kind == "share" else fitted, floor, 1))
            return logs[1:] - logs[0]

        return predict


def _level_bounds(sample: Sample, rows: Integers, levels: int) -> Floats:
    """Each level's least probability: 5 / (sqrt(n) log n), which vanishes fast enough to leave no lasting bias.

    A model that never saw a person can give them any probability, and one such weight can swamp the rest. A rare
    level's bound is kept far below its share, so that it does not raise the typical prediction.
    """
    shares = np.bincount(sample.y[rows].astype(int), sample.weights[rows], levels) / sample.weights[rows].sum()
    return np.minimum(5 / (np.sqrt(len(sample.y)) * np.log(len(sample.y))), _OF_ITS_SHARE * shares)[:, None]


def _stack(sample: Sample, name: str) -> Trainer:
    """The convex mixture of a learner's members with the least held-out loss, averaged over the splits."""
    tuners = [member(sample) for member in LEARNERS[name]]

    def train(rows: Integers) -> Means:
        splits = sample.splits(rows)
        if not splits:
            return sample.constant(rows)
        members, shares = [tune(splits) for tune in tuners], [1.0]
        if len(members) == 2:
            first, second = (
                np.hstack([model(sample.x[:, held]) for model, (_, held) in zip(models, splits, strict=True)])
                for models in members
            )
            held, grid = np.concatenate([held for _, held in splits]), np.linspace(1, 0, 11)
            share = grid[np.argmin([sample.loss(share * first + (1 - share) * second, held) for share in grid])]
            shares = [share, 1 - share]
        parts = [
            (share / len(splits), model)
            for share, models in zip(shares, members, strict=True)
            for model in models
            if share
        ]
        return lambda x: np.sum([share * model(x) for share, model in parts], axis=0)

    return train
