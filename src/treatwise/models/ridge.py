"""Ridge-penalised linear, logistic and multinomial regression, with the penalty chosen on held-out units."""

from functools import partial

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.models.families import Logistic, Multinomial, level_probabilities
from treatwise.models.newton import climb
from treatwise.models.training import Means, Sample, Split, means_of

_PENALTIES = (1e4, 1e3, 300.0, 100.0, 30.0, 10.0, 1.0, 0.1)  # on columns with unit variance, strongest first
_TOLERANCE = 1e-2  # on the Newton decrement, far below the noise in a held-out loss
_CELLS = 2**20  # of levels by columns by rows, held at once


class Ridge:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._centre, self._scale = sample.x.mean(axis=1, keepdims=True), sample.x.std(axis=1, keepdims=True)
        self._z = self._standardised(sample.x)
        self._family = Multinomial(sample.levels) if sample.kind == "levels" else Logistic()

    def __call__(self, splits: list[Split]) -> list[Means]:
        sample = self._sample
        parts = [(self._z[:, rows], self._z[:, held]) for rows, held in splits]
        betas = best = [self._start(rows) for rows, _ in splits]
        least = np.inf
        for penalty in _PENALTIES:
            loss, betas = 0.0, betas.copy()
            for k, ((rows, held), (z, z_held)) in enumerate(zip(splits, parts, strict=True)):
                betas[k] = self._solve(z, sample.y[rows], sample.weights[rows], penalty, betas[k])
                loss += sample.loss(means_of(sample.kind, betas[k] @ z_held), held)
            if loss > least * 1.002:
                break
            if loss < least:
                least, best = loss, betas
        return [self._means(beta) for beta in best]

    def _standardised(self, x: Floats) -> Floats:
        return np.concatenate([np.ones((1, x.shape[1])), (x - self._centre) / self._scale])

    def _means(self, beta: Floats) -> Means:
        slopes = beta[:, 1:] / self._scale.T
        intercepts, centre, means = beta[:, :1], self._centre, partial(means_of, self._sample.kind)
        return lambda x: means(intercepts + slopes @ (x - centre))

    def _start(self, rows: Integers) -> Floats:
        beta = np.zeros((self._family.predictors, len(self._z)))
        if self._sample.kind != "number":
            beta[:, 0] = self._family.start(self._sample.y[rows], self._sample.weights[rows])
        return beta

    def _solve(self, z: Floats, y: Floats, weights: Floats, penalty: float, beta: Floats) -> Floats:
        # The intercept's slight penalty keeps it finite where a level is absent.
        ridge = np.r_[1e-3, np.full(len(z) - 1, penalty)]
        if self._sample.kind == "number":
            weighted = z * weights
            return np.linalg.solve(weighted @ z.T + np.diag(ridge), weighted @ y)[None]
        family, shape = self._family, beta.shape

        def surface(entries: Floats) -> tuple[float, Floats, Floats]:
            beta = entries.reshape(shape)
            eta = beta @ z
            value = float(weights @ family.log_likelihood(eta, y) - np.sum(ridge * beta**2) / 2)
            gradient = ((family.residual(eta, y) * weights) @ z.T - ridge * beta).ravel()
            return value, gradient, _information(z, eta, weights) + np.diag(np.tile(ridge, len(beta)))

        with np.errstate(divide="ignore"):  # a step may overshoot, and is then halved
            return climb(surface, beta.ravel(), _TOLERANCE, np.linalg.inv).beta.reshape(shape)


def _information(z: Floats, eta: Floats, weights: Floats) -> Floats:
    """The sum over rows of w (diag(p) - p p') ⊗ z z', without an array of levels by levels by rows."""
    chances, width = level_probabilities(eta)[1:], len(z)
    total = np.zeros((len(eta) * width,) * 2)
    if len(eta) > 1:
        step = max(_CELLS // len(total), 1)
        for rows in (slice(start, start + step) for start in range(0, len(weights), step)):
            scaled = ((chances[:, rows] * np.sqrt(weights[rows]))[:, None] * z[:, rows]).reshape(len(total), -1)
            total -= scaled @ scaled.T
    for level, p in enumerate(chances):
        own, scaled = slice(level * width, (level + 1) * width), z * np.sqrt(weights * p * (1 - p))
        total[own, own] = scaled @ scaled.T
    return total
