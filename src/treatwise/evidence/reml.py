"""The variance between studies by restricted maximum likelihood, for many subsets of them at once."""

import numpy as np

from treatwise.arrays import Floats, Mask

GRID = 30
TOLERANCE, MOST_STEPS = 1e-12, 100


def between_variances(y: Floats, v: Floats, subsets: Mask) -> Floats:
    """For each row of `subsets`. The likelihood can have several peaks, so each rise and fall of its slope is tried."""
    kept, y = subsets.astype(float), y - y[v.argmin()]  # centred, so that the sums of squares cancel less
    grid = np.append(0, np.geomspace(v.min() / 100, 100 * (v.max() + np.ptp(y) ** 2), GRID))
    w = 1 / (v[:, None] + grid)
    wy = w * y[:, None]
    total, squares = kept @ w, kept @ w**2
    mean = kept @ wy / total
    rising = kept @ wy**2 - 2 * mean * (kept @ (w * wy)) + mean**2 * squares > total - squares / total
    rows, turns = np.nonzero(rising[:, :-1] & ~rising[:, 1:] & (kept.sum(axis=1) > 1)[:, None])
    peaks = _peaks(y, v, kept[rows], grid[turns], grid[turns + 1])
    deviances, best = _deviances(y, v, kept[rows], peaks), np.zeros(len(kept))
    least = _deviances(y, v, kept, best)
    for row, peak, deviance in zip(rows, peaks, deviances, strict=True):
        if deviance < least[row]:
            best[row], least[row] = peak, deviance
    return best


def _weighted(y: Floats, v: Floats, kept: Floats, tau2: Floats) -> tuple[Floats, Floats, Floats]:
    """Each subset's weights, their sum, and the residuals from its weighted mean."""
    w = kept / (v + tau2[:, None])
    total = w.sum(axis=1)
    return w, total, y - (w @ y / total)[:, None]


def _deviances(y: Floats, v: Floats, kept: Floats, tau2: Floats) -> Floats:
    w, total, residuals = _weighted(y, v, kept, tau2)
    return np.sum(kept * np.log(v + tau2[:, None]) + w * residuals**2, axis=1) + np.log(total)


def _peaks(y: Floats, v: Floats, kept: Floats, low: Floats, high: Floats) -> Floats:
    """Newton steps on the slope y'PPy - tr P, with P = W - w w' / sum(w); one that leaves its bracket halves it."""
    tau2 = (low + high) / 2
    for _ in range(MOST_STEPS):
        w, total, residuals = _weighted(y, v, kept, tau2)
        py, w2 = w * residuals, w * w
        py2, squares = py * py, w2.sum(axis=1)
        slope = py2.sum(axis=1) - total + squares / total
        trace = squares - 2 * np.einsum("ij,ij->i", w2, w) / total + (squares / total) ** 2
        curvature = trace - 2 * (np.einsum("ij,ij->i", py2, w) - np.einsum("ij,ij->i", py, w) ** 2 / total)
        low, high = np.where(slope > 0, tau2, low), np.where(slope > 0, high, tau2)
        step = tau2 - slope / np.where(curvature < 0, curvature, np.nan)
        tau2, last = np.where((low <= step) & (step <= high), step, (low + high) / 2), tau2
        if np.all(np.abs(tau2 - last) <= TOLERANCE * (tau2 + v.min())):
            break
    return tau2
