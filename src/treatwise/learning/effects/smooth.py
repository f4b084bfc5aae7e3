"""Smooth candidates. Each sets its own penalty by empirical Bayes, and so tends to a constant on pure noise."""

import itertools
import math
import operator
from dataclasses import replace

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.learning.effects.regression import Regression
from treatwise.policies.effects import KNOTS, Surface

_SIGNALS = np.r_[0, np.logspace(-1, 7, 49)]  # prior variances, in units of a typical coefficient's squared error
_MOST_CURVES, _MOST_PAIRED, _MOST_BENT = 30, 10, 40  # inputs
_WAVES = 4  # in a curve
_SLAB = np.array([0.0, 4.0, 16.0, 64.0, 512.0, 8192.0])  # prior variances, in units of the squared error
_SLAB_SHARES = np.array([0.35, 0.3, 0.2, 0.1, 0.05])  # among the terms that matter
#: The prior chance that a term matters, by family: slopes, each wave, then products.
_CHANCES = np.array([0.25, 0.05, 0.02, 0.01, 0.01, 0.02])
_SLAB_COUNT = 6.0  # how many coefficients the prior is worth, beside the ones observed
_SWEEPS = 12
_BENDS, _SHARPNESS = 96, 2.0
_PILOTS = (48, 48, 48)  # bends in each round that only finds directions
_LINEAR_FROM = 20.0  # a hinge is its argument above this
_PILOT_PEOPLE = 20_000  # enough to find the directions
_EVIDENCE = 1.0  # the log Bayes factor that a dense fit must have over a constant


def constant(data: Regression) -> Surface:
    return Surface.flat(data.mean, data.z.shape[1])


def ridge(data: Regression, basis: Floats) -> tuple[float, Floats]:
    """The intercept and coefficients under the normal prior whose variance makes the data most likely."""
    centre, gram, cross, total = data.moments(basis)
    if total <= 0 or np.trace(gram) <= 1e-12 * data.weights.sum():
        return data.mean, np.zeros(len(cross))
    sizes, axes = np.linalg.eigh(gram)
    sizes, along = np.maximum(sizes, 0), cross @ axes
    priors = _SIGNALS[:, None] / sizes.max()
    gains = priors / (1 + priors * sizes)
    left = np.maximum(1 - gains @ along**2 / total, 1e-12)
    evidence = -(np.log(left) / data.noise + np.log1p(priors * sizes).sum(axis=1)) / 2
    evidence[0] += _EVIDENCE
    beta = axes @ (gains[evidence.argmax()] * along)
    return data.mean - float(centre @ beta), beta


def linear(data: Regression) -> Surface:
    intercept, slopes = ridge(data, data.z)
    return replace(Surface.flat(intercept, len(slopes)), slopes=slopes)


def sparse(data: Regression, basis: Floats, families: Integers) -> tuple[float, Floats]:
    """Posterior means under a spike at zero and normal slabs, whose shares are learned within each family of terms.

    This is coordinate ascent on the mean-field approximation, one coefficient at a time.
    """
    centre, gram, cross, total = data.moments(basis)
    sizes, beta, left = gram.diagonal(), np.zeros(len(cross)), cross.copy()
    usable = np.flatnonzero(sizes > 1e-9 * data.weights.sum()) if total > 0 else np.arange(0)
    # The clearest terms go first, so that a correlated bystander does not take their place.
    usable = usable[np.lexsort((-(cross[usable] ** 2) / sizes[usable], families[usable] > 0))]
    members = (families[usable] == np.unique(families)[:, None]).astype(float)
    chances = _CHANCES[families[usable], None]
    prior = np.c_[1 - chances, chances * _SLAB_SHARES]
    shares, kept = prior, (_SLAB / (1 + _SLAB)).tolist()
    terms = list(zip(usable.tolist(), sizes[usable].tolist(), strict=True))
    for _ in range(_SWEEPS if len(usable) else 0):
        variance = data.noise * max(total - float(beta @ (cross + left)), 1e-9 * total)
        priors, moved = (np.log(shares) - np.log1p(_SLAB) / 2).tolist(), 0.0
        # Plain floats, since arrays of six cost several times as much.
        for row, (j, size) in enumerate(terms):
            before = beta.item(j)
            alone = before + left.item(j) / size
            evidence = alone * alone * size / variance / 2
            odds = [log_prior + part * evidence for log_prior, part in zip(priors[row], kept, strict=True)]
            top = max(odds)
            priors[row] = odds = [math.exp(each - top) for each in odds]
            step = alone * sum(map(operator.mul, odds, kept)) / sum(odds) - before
            beta[j] = before + step
            left -= step * gram[j]
            moved = max(moved, step * step * size / variance)
        shares = np.array(priors)
        shares /= shares.sum(axis=1, keepdims=True)
        counts = members.T @ (members @ shares) + _SLAB_COUNT * prior
        shares = counts / counts.sum(axis=1, keepdims=True)
        if moved < 1e-3:
            break
    return data.mean - float(centre @ beta), beta


def additive(data: Regression) -> Surface:
    """Sparse slopes, curves, and products among the inputs that matter most."""
    z, ranked = data.z, _ranked(data)
    quantiles = np.round(np.quantile(z[:_PILOT_PEOPLE], np.linspace(0.01, 0.99, KNOTS), axis=0).T, 2)
    curved = np.array([j for j in ranked if len(set(quantiles[j])) > 2][:_MOST_CURVES], dtype=int)
    pairs = np.array(list(itertools.combinations(ranked[:_MOST_PAIRED], 2)), dtype=int).reshape(-1, 2)
    waves = _waves(quantiles[curved])
    columns = np.ascontiguousarray(z.T)
    curves = [np.interp(columns[j], quantiles[j], wave) for j, own in zip(curved, waves, strict=True) for wave in own]
    basis = np.vstack([columns, *curves, columns[pairs[:, 0]] * columns[pairs[:, 1]]]).T
    families = np.r_[np.zeros(z.shape[1]), np.tile(1 + np.arange(_WAVES), len(curved)), [1 + _WAVES] * len(pairs)]
    intercept, beta = sparse(data, basis, families.astype(int))
    slopes, amounts, products = np.split(beta, [z.shape[1], z.shape[1] + len(curves)])
    return replace(
        Surface.flat(intercept, len(slopes)),
        slopes=slopes,
        curved=curved,
        knots=quantiles[curved],
        heights=np.einsum("cw,cwk->ck", amounts.reshape(-1, _WAVES), waves),
        pairs=pairs,
        products=products,
    )


def _waves(knots: Floats) -> Floats:
    """For each row of knots, heights there of ever wigglier curves, orthogonal to a line and to each other."""
    column = knots[:, :, None]
    rank = np.sign(column - knots[:, None]).sum(axis=2, keepdims=True) / KNOTS
    axes, sizes = np.linalg.qr(np.concatenate([np.ones_like(column), column * rank ** np.arange(_WAVES + 1)], axis=2))
    return (axes * (np.abs(sizes.diagonal(axis1=1, axis2=2)) > 1e-8)[:, None]).swapaxes(1, 2)[:, 2:] * np.sqrt(KNOTS)


def _ranked(data: Regression) -> Integers:
    """The inputs, from the one whose value, size or product with another is most correlated with y."""
    residual, strength = data.weights * (data.y - data.mean), np.zeros(data.z.shape[1])
    for basis in (data.z, np.abs(data.z)):
        centred = basis - data.weights @ basis / data.weights.sum()
        strength = np.maximum(strength, (residual @ centred) ** 2 / (data.weights @ centred**2 + 1e-9))
    if len(strength) > _MOST_PAIRED:
        squares = data.z**2
        products = ((data.z.T * residual) @ data.z) ** 2 / ((squares.T * data.weights) @ squares + 1e-9)
        # The best of many products is this large by chance alone.
        luck = 2 * np.log(len(strength)) * data.noise * (residual @ (data.y - data.mean))
        strength = np.maximum(strength, products.max(axis=1) - luck)
    return np.argsort(-strength, kind="stable")


def bent(data: Regression) -> Surface:
    """A ridge regression on soft hinges along random directions, which finds interactions of any order.

    Each round draws its directions from the average outer product of the last fit's gradient, so they gather in the
    few combinations of inputs along which the function changes.
    """
    rng, used = np.random.default_rng(data.seed), np.sort(_ranked(data)[:_MOST_BENT])
    pilot = data.among(rng.permutation(len(data.y)) < _PILOT_PEOPLE)
    spread, offsets = np.eye(len(used)), np.round(_SHARPNESS * rng.uniform(-1.5, 1.5, _BENDS), 3)
    covariance = np.atleast_2d(np.cov(data.z[:, used], rowvar=False, bias=True))
    for part, count in [*((pilot, count) for count in _PILOTS), (data, _BENDS)]:
        directions = rng.normal(size=(count, len(used))) @ spread
        widths = np.sqrt(np.maximum(np.sum(directions @ covariance * directions, axis=1), 0.01))
        directions = np.round(directions * _SHARPNESS / widths[:, None], 3)
        # Single precision makes the logarithms several times faster, and errs far below the noise.
        odds = part.z[:, used].astype(np.float32) @ directions.T.astype(np.float32) + offsets[:count].astype(np.float32)
        hinges = np.maximum(odds, np.log(1 + np.exp(np.minimum(odds, _LINEAR_FROM))))
        intercept, bends = ridge(part, hinges.astype(float))
        if not bends.any():
            return constant(data)
        gradients = (
            np.exp(odds - hinges) @ (bends[:, None] * directions / np.abs(bends).max()).astype(np.float32)
        ).astype(float)
        sizes, axes = np.linalg.eigh(gradients.T @ gradients)
        spread = (axes * np.sqrt(np.maximum(sizes / sizes.max(), 0) + 1e-4)) @ axes.T
    wide = np.zeros((_BENDS, data.z.shape[1]))
    wide[:, used] = directions
    return replace(Surface.flat(intercept, data.z.shape[1]), directions=wide, offsets=offsets, bends=bends)
