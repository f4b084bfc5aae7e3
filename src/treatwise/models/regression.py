"""Weighted maximum likelihood on one design matrix, fitted once with care and then refitted cheaply."""

from dataclasses import dataclass

import numpy as np

from treatwise.arrays import Floats, Integers, Mask
from treatwise.models.families import Family
from treatwise.models.matrix import Matrix, blocks_of
from treatwise.models.newton import REFIT_TOLERANCE, TOLERANCE, climb, pseudo_inverse, separated

_ALIASED = 1e-10  # the share of a column's variance that earlier columns leave unexplained


@dataclass(frozen=True, eq=False)
class Fit:
    coefficients: Floats  # predictors by columns; 0 for an aliased column
    converged: bool
    beta: Floats  # the same on the solver's standardised scale
    covariance: Floats  # of beta's free entries
    separated: tuple[int, ...] = ()  # columns whose coefficient has no finite maximum
    residual_sd: float = 0.0


class Regression:
    """A design matrix, columns by rows, whose first column is the intercept."""

    def __init__(self, x: Matrix) -> None:
        self.x = x
        sums, lows, highs = np.array([[b.sum(axis=1), b.min(axis=1), b.max(axis=1)] for _, b in blocks_of(x)]).swapaxes(
            0, 1
        )
        self._centre = sums.sum(axis=0) / x.shape[1]
        self._centre[0] = 0
        spread = highs.max(axis=0) - lows.min(axis=0)
        constant = spread <= 1e-12 * np.abs(self._centre)
        self._scale = np.where(constant, np.maximum(np.abs(self._centre), 1), spread)
        self.kept = np.arange(len(x))
        gram = sum((self._gram(block, np.ones((1, 1, 1))) for _, block in blocks_of(x)), np.zeros(1))
        self.kept, dependence = independent_columns(gram, constant)
        standardise = np.diag(1 / self._scale)
        standardise[:, 0] -= self._centre / self._scale
        self._standardise = standardise[self.kept]
        #: One row for each aliased column. Its product with a new row's columns is 0 if the fit can predict there.
        self.dependence = dependence @ standardise

    @property
    def aliased(self) -> list[int]:
        return sorted(set(range(len(self.x))) - set(self.kept.tolist()))

    def least_squares(self, y: Floats, weights: Floats) -> Fit:
        """The linear fit. The residual variance divides by the total weight, as maximum likelihood does."""
        mean = weights @ y / weights.sum()
        beta, inverse = self._projected(y[None], weights, mean)
        beta[0, 0] += mean
        coefficients = beta @ self._standardise
        squares = sum(weights[rows] @ (y[rows] - coefficients[0] @ x) ** 2 for rows, x in blocks_of(self.x))
        variance = squares / weights.sum()
        return Fit(coefficients, True, beta, inverse * variance, residual_sd=float(np.sqrt(variance)))

    def project(self, targets: Floats, weights: Floats) -> Floats:
        """The least-squares coefficients for each row of `targets`."""
        return self._projected(targets, weights, 0.0)[0] @ self._standardise

    def _projected(self, targets: Floats, weights: Floats, centre: float) -> tuple[Floats, Floats]:
        gram, moments = np.zeros((len(self.kept),) * 2), np.zeros((len(targets), len(self.x)))
        for rows, x in blocks_of(self.x):
            gram += self._gram(x, weights[None, None, rows])
            moments += ((targets[:, rows] - centre) * weights[rows]) @ x.T
        inverse = pseudo_inverse(gram)
        return moments @ self._standardise.T @ inverse, inverse

    def maximise(
        self, family: Family, y: Floats, weights: Floats, warm: Fit | None = None, near: Fit | None = None
    ) -> Fit:
        """Newton's method. From a `warm` fit it first steps with that fit's curvature, which costs far less.

        Without one it starts from `near`, a fit to a similar target, if that has a finite maximum.
        """
        free = family.free(len(self.kept))
        with np.errstate(all="ignore"):  # a step may overshoot into overflow, and is then halved
            if warm is None:
                beta = np.zeros(free.shape)
                beta[:, 0] = family.start(y, weights)
                if near is not None and near.converged and not near.separated:
                    fit = self._newton(family, y, weights, near.beta, free, TOLERANCE)
                    if fit.converged and not fit.separated:
                        return fit
                return self._newton(family, y, weights, beta, free, TOLERANCE)
            beta, best, previous = warm.beta, warm.beta, np.inf
            while True:
                gradient = self._gradient(family, y, weights, beta)[free]
                step = _spread(warm.covariance @ gradient, free)
                decrement = float(gradient @ step[free])
                if not decrement < previous / 3:
                    return self._newton(family, y, weights, best, free, REFIT_TOLERANCE)
                best, beta, previous = beta, beta + step, decrement
                if decrement < REFIT_TOLERANCE:
                    return Fit(beta @ self._standardise, True, beta, warm.covariance)

    def standard_errors(self, fit: Fit) -> Floats:
        """Model-based standard errors, predictors by columns, where every coefficient is free."""
        size = len(self.kept)
        blocks = (fit.covariance[at : at + size, at : at + size] for at in range(0, len(fit.covariance), size))
        return np.sqrt(np.abs([np.sum(block @ self._standardise * self._standardise, axis=0) for block in blocks]))

    def _newton(self, family: Family, y: Floats, weights: Floats, beta: Floats, free: Mask, tolerance: float) -> Fit:
        places = np.ix_(free.ravel(), free.ravel())

        def surface(entries: Floats) -> tuple[float, Floats, Floats]:
            coefficients = _spread(entries, free) @ self._standardise
            value, total, information = 0.0, np.zeros_like(coefficients), np.zeros((free.size, free.size))
            for rows, x in blocks_of(self.x):
                eta, own, counts = coefficients @ x, y[rows], weights[rows]
                value += float(counts @ np.where(counts > 0, family.log_likelihood(eta, own), 0.0))
                total += (family.residual(eta, own) * counts) @ x.T
                information += self._gram(x, family.curvature(eta) * counts)
            return value, (total @ self._standardise.T)[free], information[places]

        summit = climb(surface, beta[free], tolerance)
        beta, step = _spread(summit.beta, free), summit.last_step
        moving = [] if step is None else separated(np.abs(_spread(step, free)).max(axis=0))
        return Fit(beta @ self._standardise, step is not None, beta, summit.inverse, tuple(self.kept[moving].tolist()))

    def _gradient(self, family: Family, y: Floats, weights: Floats, beta: Floats) -> Floats:
        coefficients = beta @ self._standardise
        total = np.zeros_like(coefficients)
        for rows, x in blocks_of(self.x):
            residual = family.residual(coefficients @ x, y[rows])
            residual *= weights[rows]
            total += residual @ x.T
        return total @ self._standardise.T

    def _gram(self, x: Floats, curvature: Floats) -> Floats:
        """The sum over a block's rows of curvature times z z', on the standardised columns z."""
        size, predictors, scale = len(self.kept), len(curvature), self._scale[self.kept]
        total, z = np.empty((predictors, size, predictors, size)), x[self.kept]
        z -= self._centre[self.kept, None]
        if predictors == 1 and (curvature >= 0).all():
            z *= np.sqrt(curvature[0, 0])
            return z @ z.T / (scale[:, None] * scale)  # a matrix times its own transpose takes half the work
        for j in range(predictors):
            for k in range(j + 1):
                total[j, :, k] = total[k, :, j] = (z * curvature[j, k]) @ z.T
        total /= scale[:, None, None] * scale
        return total.reshape(predictors * size, -1)


def independent_columns(gram: Floats, constant: Mask) -> tuple[Integers, Floats]:
    """The columns that earlier ones do not determine, and for each other column the relation that gives it."""
    remaining, kept = gram.copy(), []
    for j in range(len(gram)):
        if j == 0 or (not constant[j] and remaining[j, j] > _ALIASED * gram[j, j]):
            kept.append(j)
            remaining[j + 1 :, j + 1 :] -= np.outer(remaining[j + 1 :, j], remaining[j, j + 1 :] / remaining[j, j])
    aliased = np.setdiff1d(np.arange(len(gram)), kept)
    dependence = np.eye(len(gram))[aliased]
    dependence[:, kept] = -np.linalg.solve(gram[kept][:, kept], gram[kept][:, aliased]).T
    return np.array(kept), dependence


def _spread(step: Floats, free: Mask) -> Floats:
    full = np.zeros(free.shape)
    full[free] = step
    return full
