"""Runs estimators and gives each result joint draws: by bootstrap, from influence functions, or over imputations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Literal

import numpy as np

from treatwise.arrays import Floats
from treatwise.estimation.bootstrap import Progress, Statistic, bootstrap, generator
from treatwise.estimation.task import Check, Estimation, Estimator, Task
from treatwise.protocol.schema import OFF_POLICY
from treatwise.running.batches import one_thread

NORMAL_DRAWS = 500
MIN_CLUSTERS = 30


def estimator(method: str) -> Estimator:
    """Each method is the function of its name, imported when first asked for."""
    module = "sequential" if method in ("ice", "dr", "tmle") else "off_policy" if method in OFF_POLICY else method
    return getattr(import_module(f"treatwise.estimation.{module}"), method)


@dataclass(frozen=True)
class Answer:
    """One estimator on one task."""

    task: Task
    method: str
    estimation: Estimation
    flat_draws: Floats  # draws by the values flattened, then the parameters; NaN where a replicate has no value
    kind: Literal["bootstrap", "influence", "imputation"]
    failures: Sequence[str] = ()  # what went wrong, for each replicate in which something did
    imputations: int = 1  # the draws are that many equal runs, one for each

    @property
    def values(self) -> Floats:
        return self.estimation.values

    @property
    def draws(self) -> Floats:
        return self.flat_draws[:, : self.values.size].reshape(-1, *self.values.shape)

    @property
    def point(self) -> Floats:
        return np.append(self.values, list(self.estimation.parameters.values()))


def answered(
    runs: Sequence[tuple[Task, str]],
    units: int,
    replicates: int,
    seed: int,
    progress: Progress | None,
) -> list[Answer]:
    answers = []
    with one_thread():
        for task, method in runs:
            estimation = estimator(method)(task, generator(seed, 0))
            estimation = replace(estimation, checks=[*estimation.checks, *task.checks, *_cluster_checks(task)])
            answers.append(
                Answer(
                    task,
                    method,
                    estimation,
                    np.empty((0, estimation.values.size + len(estimation.parameters))),
                    "bootstrap",
                )
            )
    statistics = {
        k: Statistic(answer.estimation.replicate, answer.task.cohort.units, answer.point, answer.task.resampling)
        for k, answer in enumerate(answers)
        if replicates and answer.estimation.replicate
    }
    resamples = bootstrap(list(statistics.values()), units, replicates if statistics else 0, seed, progress)
    for k, resampled in zip(statistics, resamples, strict=True):
        answers[k] = replace(answers[k], flat_draws=resampled.values, failures=resampled.failures)
    # An influence function takes the weights as known, which those to a target population are not.
    analytic = [
        k
        for k, a in enumerate(answers)
        if k not in statistics and a.estimation.influence is not None and not a.task.resampling
    ]
    for k, draws in zip(analytic, _normal_draws([answers[k] for k in analytic], units, seed), strict=True):
        answers[k] = replace(answers[k], flat_draws=draws, kind="influence")
    return answers


def _cluster_checks(task: Task) -> list[Check]:
    if not task.document.protocol.data.cluster:
        return []
    clusters = len(np.unique(task.cohort.units))
    message = f"There are {clusters:,} clusters." + " With so few, the intervals are too narrow." * (
        clusters < MIN_CLUSTERS
    )
    return [Check("clusters", None, clusters >= MIN_CLUSTERS, clusters, MIN_CLUSTERS, message)]


def _normal_draws(answers: list[Answer], units: int, seed: int) -> list[Floats]:
    """Draws whose covariance is exactly that of the influence functions, summed within people or clusters."""
    sums = []
    for answer in answers:
        own = answer.task.cohort.units
        present = len(np.unique(own))
        correction = np.sqrt(present / max(present - 1, 1))
        assert answer.estimation.influence is not None
        sums += [np.bincount(own, row, units) * correction for row in answer.estimation.influence]
    if not answers:
        return []
    stacked = np.array(sums).reshape(-1, units)
    scale = np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-300)
    stacked /= scale
    variances, directions = np.linalg.eigh(stacked @ stacked.T)
    # The root of a rounding error is no longer small, and would part strategies that treat everybody alike.
    variances[variances < 4 * len(variances) * np.finfo(float).eps * variances.max(initial=0)] = 0
    root = directions * np.sqrt(variances) @ directions.T
    noise = generator(seed, 5).standard_normal((max(NORMAL_DRAWS, len(stacked) + 2), len(stacked)))
    noise = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(len(noise))
    errors, at, draws = noise @ root * scale.T, 0, []
    for answer in answers:
        known = np.flatnonzero(np.isfinite(answer.values))
        draws.append(np.tile(answer.point, (len(noise), 1)))
        draws[-1][:, known] += errors[:, at : at + len(known)]
        at += len(known)
    return draws


def pooled(answers: Sequence[Answer]) -> Answer:
    """Rubin's rules, as draws whose variance is the mean within imputations plus (1 + 1/M) times that between."""
    first, count = answers[0], len(answers)
    points = np.array([answer.point for answer in answers])
    centre, size = points.mean(axis=0), min(len(answer.flat_draws) for answer in answers)
    draws = np.array([answer.flat_draws[:size] for answer in answers])
    if size:
        known = np.isfinite(draws)
        found = np.maximum(known.sum(axis=1, keepdims=True), 1)
        within = draws - np.where(known, draws, 0).sum(axis=1, keepdims=True) / found
        within *= np.sqrt(found / np.maximum(found - 1, 1)) if first.kind == "bootstrap" else 1
        draws = centre + within + (points - centre)[:, None] * np.sqrt((count + 1) / (count - 1))
    failing = [c for answer in answers for c in answer.estimation.checks if not c.passed]
    checks = {(c.name, c.policy): c for c in first.estimation.checks if c.passed}
    for check in failing:  # a check fails if it does in half of the imputations
        times = sum((c.name, c.policy) == (check.name, check.policy) for c in failing)
        if 2 * times >= count or check.name == "convergence":
            checks[check.name, check.policy] = check
    shape, errors = first.values.shape, (first.estimation.monte_carlo_error, first.estimation.difference_error)
    error, difference_error = (None if x is None else x / np.sqrt(count) for x in errors)
    estimation = replace(
        first.estimation,
        values=centre[: first.values.size].reshape(shape),
        parameters=dict(zip(first.estimation.parameters, centre[first.values.size :].tolist(), strict=True)),
        reasons={k: why for answer in answers for k, why in answer.estimation.reasons.items()},
        checks=list(checks.values()),
        monte_carlo_error=error,
        difference_error=difference_error,
    )
    failures = [failure for answer in answers for failure in answer.failures]
    return Answer(first.task, first.method, estimation, draws.reshape(-1, len(centre)), "imputation", failures, count)
