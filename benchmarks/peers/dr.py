"""`dr` beside DoubleML, from a data frame in memory to the risk difference and its interval."""

import statistics
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from comparing import DATA, Check, Row, run, timed, version

BESIDE = version("doubleml")
FOLDS, RUNS, Z = 5, 3, 1.959964
OUTCOME, TREATMENT = "death_30d", "RHC"
#: The label, then treatwise's learner and DoubleML's.
PAIRS = [
    ("`glm` against logistic", "glm", "logistic"),
    ("`boosting` against histogram boosting", "boosting", "histogram"),
    ("`boosting` against LightGBM", "boosting", "lightgbm"),
    ("`ensemble` against histogram boosting", "ensemble", "histogram"),
    ("logistic in both", "logistic", "logistic"),
    ("histogram boosting in both", "histogram", "histogram"),
    ("LightGBM in both", "lightgbm", "lightgbm"),
]


def simulate(path: str, people: int = 5_735) -> None:
    """In the shape of the RHC table: 72 covariates, of which 51 are binary."""
    import numpy as np
    import polars as pl
    from scipy.special import expit

    rng = np.random.default_rng(1)
    x = np.c_[rng.normal(size=(people, 21)), rng.binomial(1, 0.2, (people, 51))]
    severity = (x - x.mean(axis=0)) @ rng.normal(0, 0.15, 72)
    treated = rng.binomial(1, expit(-0.5 + severity))
    died = rng.binomial(1, expit(-0.9 + severity + 0.3 * x[:, 0] * x[:, 1] + 0.3 * treated))
    pl.DataFrame(x).with_columns(**{OUTCOME: died, TREATMENT: treated}).write_csv(path)


def estimator(name: str) -> object:
    if name == "logistic":
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    if name == "histogram":
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(max_iter=100, max_depth=3, learning_rate=0.1, min_samples_leaf=20)
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        # The settings of treatwise's boosting, and about as many trees as it grows on the RHC data.
        settings = {"num_leaves": 4, "learning_rate": 0.15, "min_child_samples": 10, "reg_lambda": 5, "max_bin": 63}
        return LGBMClassifier(n_estimators=100, n_jobs=1, force_row_wise=True, verbosity=-1, **settings)
    return name


def ours(data, covariates: list[str], learner: object, seed: int) -> tuple[float, float]:
    import treatwise

    analysis = {"methods": ["dr"], "learner": learner, "folds": FOLDS, "reference": "no", "bootstrap": 0, "seed": seed}
    protocol = {
        "data": {"baseline": covariates},
        "treatments": {TREATMENT: {"type": "binary"}},
        "outcomes": {OUTCOME: {"type": "binary"}},
        "strategies": {"yes": {"set": {TREATMENT: 1}}, "no": {"set": {TREATMENT: 0}}},
        "analysis": analysis,
    }
    found = treatwise.study(protocol, data, jobs=1).contrast("yes")
    return found.estimate, (found.high - found.low) / (2 * Z)


def theirs(data, covariates: list[str], learner: object, seed: int) -> tuple[float, float]:
    import doubleml
    import numpy as np

    np.random.seed(seed)
    prepared = doubleml.DoubleMLData(data, OUTCOME, TREATMENT, covariates)
    with warnings.catch_warnings(action="ignore"):
        model = doubleml.DoubleMLIRM(prepared, learner, learner, n_folds=FOLDS).fit()
    return float(model.coef[0]), float(model.se[0])


def fits(path: str, peer: str | None, name: str, runs: int) -> dict:
    """Medians over seeds. The first fit pays for the imports, so it counts only where it is the only one."""
    import pandas as pd

    data = pd.read_csv(path)
    covariates = [column for column in data if column not in (OUTCOME, TREATMENT, "death_any_followup")]
    fit = partial(theirs if peer else ours, data, covariates, estimator(name))
    found = [(seconds, *answer) for seconds, answer in (timed(partial(fit, seed)) for seed in range(runs + 1))]
    medians = map(statistics.median, zip(*(found[1:] or found), strict=True))
    return dict(zip(("seconds", "estimate", "error"), medians, strict=True))


def rows(scratch: Path) -> Iterator[Row]:
    data, path = "RHC", DATA / "policy" / "rhc_design72.csv.gz"
    if not path.exists():
        data, path = "simulated", scratch / "table.csv"
        run(simulate, path)

    @cache
    def side(peer: str | None, learner: str) -> dict:
        warm = run(fits, path, peer, learner, RUNS, peer=peer)
        return warm | {"process": run(fits, path, peer, learner, 0, peer=peer)["process"]}

    for label, our_learner, their_learner in PAIRS:
        peer, own = side("doubleml", their_learner), side(None, our_learner)
        text = " and ".join(f"{one['estimate']:.3f} ({one['error']:.3f})" for one in (peer, own))
        check = Check(text, abs(peer["estimate"] - own["estimate"]) <= Z * min(peer["error"], own["error"]))
        yield Row(f"{data}, {label}", peer["seconds"], own["seconds"], 2, check)
        yield Row("the same: whole process", peer["process"], own["process"], 2, check)
