"""A random-effects meta-analysis beside PyMARE and metafor.

Each side answers with the log risk ratio, its standard error and tau², then the log risk ratio without each trial.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from comparing import PEERS, ROOT, NotRun, Row, run, timed, version, within
from measuring import measure

METAFOR = "4.8"
BESIDE = f"{version('pymare')} and metafor {METAFOR}"
SIZES, RUNS = (15, 100), 5


def simulate(path: str, trials: int) -> None:
    """No cell is empty, so no tool corrects one."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(1)
    people, risk = rng.integers(100, 2000, trials), rng.uniform(0.1, 0.3, trials)
    events = rng.binomial(people, [risk * np.exp(rng.normal(-0.2, 0.2, trials)), risk]).clip(1)
    arms = {"events_intervention": events[0], "events_comparator": events[1]}
    pl.DataFrame(arms).with_columns(n_intervention=people, n_comparator=people).write_csv(path)


def ours(path: str) -> dict:
    import numpy as np
    import polars as pl

    import treatwise

    pooled = partial(treatwise.pool, pl.read_csv(path), "rr")
    pooled()
    seconds, found = timed(pooled, RUNS)
    without = np.log([each.estimate for each in found.leave_one_out])
    return {"seconds": seconds, "answer": [np.log(found.estimate), found.se, found.tau2, *without]}


def pymare(path: str, full: bool) -> dict:
    import numpy as np
    from pymare import Dataset
    from pymare.estimators import VarianceBasedLikelihoodEstimator

    a, c, n1, n2 = np.loadtxt(path, delimiter=",", skiprows=1).T

    def fit(y: np.ndarray, v: np.ndarray):
        # By default it would apply Knapp-Hartung.
        estimator = VarianceBasedLikelihoodEstimator("REML", small_sample_correction="wald")
        return estimator.fit_dataset(Dataset(y, v)).summary()

    def pooled() -> list[float]:
        y, v = np.log(a / n1 * n2 / c), 1 / a - 1 / n1 + 1 / c - 1 / n2
        found = fit(y, v)
        found.get_fe_stats(), found.get_re_stats(), found.get_heterogeneity_stats()
        answer = [float(np.ravel(each)[0]) for each in (found.fe_params, found.fe_se, found.tau2)]
        if full:
            others = np.nonzero(~np.eye(len(y), dtype=bool))[1].reshape(len(y), -1).T
            answer += fit(y[others], v[others]).fe_params.ravel().tolist()
        return answer

    pooled()
    seconds, answer = timed(pooled, RUNS)
    return {"seconds": seconds, "answer": answer}


def rscript() -> Path | None:
    """The R of `.venv-metafor`, built on first use where there is micromamba."""
    folder = ROOT / ".venv-metafor"
    if not (folder / "bin" / "Rscript").exists():
        if not shutil.which("micromamba"):
            return None
        print(f"Installing metafor in {folder}", file=sys.stderr)
        where = "--prefix", folder, "--channel", "conda-forge"
        subprocess.run(["micromamba", "create", "--quiet", "--yes", *where, f"r-metafor={METAFOR}"], check=True)
    return folder / "bin" / "Rscript"


def rows(scratch: Path) -> Iterator[Row | NotRun]:
    path, r = scratch / "trials.csv", rscript()

    def metafor(full: bool) -> dict:
        return json.loads(measure(r, PEERS / "pool.R", path, int(full)).output)

    peers = {"PyMARE": partial(run, pymare, path, peer="pymare")} | ({"metafor": metafor} if r else {})
    for trials in SIZES:
        run(simulate, path, trials)
        own = run(ours, path)
        for name, side in peers.items():
            for full in (True, False):
                peer = side(full)
                check = within("figures", peer["answer"], own["answer"][: None if full else 3], 1e-4)
                label = f"{trials} trials, {'full' if full else 'one fit'}, against {name}"
                yield Row(label, peer["seconds"], own["seconds"], 2, check)
    if not r:
        yield NotRun("against metafor", "micromamba is not on PATH")
