"""The bootstrap by person, as frequency weights. Replicate k depends on the seed and on k alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.errors import InputError
from treatwise.estimation.task import Replicate
from treatwise.models.conditional import NotConverged
from treatwise.running.tasks import Progress, run_tasks

__all__ = ["Progress", "Statistic", "bootstrap", "generator"]

MAX_DRAWS = 200_000_000  # replicates times values, all held in memory


@dataclass(frozen=True)
class Statistic:
    replicate: Replicate
    units: Integers  # for each person of its cohort
    point: Floats  # its value in the sample itself
    resampling: Replicate | None = None  # see `Task`


@dataclass(frozen=True)
class Resamples:
    values: Floats  # replicates first; NaN where a replicate has no value
    failures: list[str]  # the model that failed, for each replicate in which one did


def generator(seed: int, *stream: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=stream)))


def bootstrap(
    statistics: Sequence[Statistic], units: int, replicates: int, seed: int, progress: Progress | None = None
) -> list[Resamples]:
    """Every statistic on the same resamples."""
    if (draws := replicates * sum(statistic.point.size for statistic in statistics)) > MAX_DRAWS:
        raise InputError(
            f"the bootstrap would keep {draws:,} values, and the limit is {MAX_DRAWS:,}. Lower `bootstrap` in the "
            "protocol, or use fewer strategies or longer periods."
        )
    # Saved replicates serve only the very same estimates, which guards against a change that no hash of an input shows.
    fingerprint = b"".join(np.nan_to_num(statistic.point).tobytes() for statistic in statistics)
    found = run_tasks(partial(_replicate, statistics, units, seed), replicates, progress, fingerprint=fingerprint)
    results = [Resamples(np.full((replicates, s.point.size), np.nan), []) for s in statistics]
    for index, replicate in enumerate(found):
        for result, values in zip(results, replicate, strict=True):
            if isinstance(values, str):
                result.failures.append(values)
            else:
                result.values[index] = values
    return results


def _replicate(statistics: Sequence[Statistic], units: int, seed: int, index: int) -> list[Floats | str]:
    counts = np.bincount(generator(seed, 1, index).integers(units, size=units), minlength=units).astype(float)
    replicate: list[Floats | str] = []
    for statistic in statistics:
        try:
            own = counts[statistic.units]
            if statistic.resampling and own.any():
                own = statistic.resampling(own, generator(seed, 3, index))
            replicate.append(
                statistic.replicate(own, generator(seed, 2, index)).flatten() if own.any() else "nobody was drawn"
            )
        except NotConverged as failure:
            replicate.append(f"the model for {failure} did not converge")
        except InputError as failure:
            replicate.append(str(failure))
    return replicate
