"""`effects` beside econml and DoubleML: error, regret and time on Nie and Wager's setups."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

from comparing import Check, Row, run, timed, version

BESIDE = f"{version('econml')} and {version('doubleml')}"
SEEDS = range(7001, 7021)  # for the published run only: develop on seeds below 1,000
BOOSTING = {"max_iter": 100, "max_depth": 3, "learning_rate": 0.1, "min_samples_leaf": 20}
FORESTS = ("forest", "larger forest")


def learned(data, seed: int):
    import polars as pl

    import treatwise

    names = [f"x{j + 1}" for j in range(data.x.shape[1])]
    protocol = {
        "data": {"baseline": names},
        "treatments": {"treated": {"type": "binary"}},
        "outcomes": {"y": {"type": "continuous"}},
        "utility": {"value": "y"},
        "analysis": {"seed": seed},
        "learn": {"method": "effects", "features": names},
    }
    table = pl.DataFrame(data.x, schema=names).with_columns(treated=data.treated, y=data.y)
    applied = treatwise.learn(protocol, table, jobs=1).policy.apply(pl.DataFrame(data.test_x, schema=names))
    return data.marks(applied["effect_1"].to_numpy(), applied["probability_1"].to_numpy())


def nuisances() -> tuple:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(**BOOSTING), HistGradientBoostingClassifier(**BOOSTING)


def forest(data, seed: int, **settings: int):
    from econml.dml import CausalForestDML

    outcome, treatment = nuisances()
    model = CausalForestDML(
        model_y=outcome, model_t=treatment, discrete_treatment=True, cv=5, n_jobs=1, random_state=seed, **settings
    )
    effect = model.fit(data.y, data.treated, X=data.x).effect(data.test_x)
    return data.marks(effect, effect > 0)


def interactive(data, seed: int):
    import doubleml
    import numpy as np
    import pandas as pd

    np.random.seed(seed)
    prepared = doubleml.DoubleMLData.from_arrays(data.x, data.y, data.treated)
    model = doubleml.DoubleMLIRM(prepared, *nuisances(), n_folds=5).fit()
    slopes = np.ravel(model.cate(pd.DataFrame(np.c_[np.ones(len(data.x)), data.x])).summary["coef"])
    effect = slopes[0] + data.test_x @ slopes[1:]
    return data.marks(effect, effect > 0)


METHODS: dict[str, Callable] = {
    "treatwise": learned,
    "forest": forest,
    "larger forest": partial(forest, n_estimators=400, min_samples_leaf=25),
    "DoubleML": interactive,
}


def marked(methods: list[str], seeds: list[int]) -> dict:
    """Each method's mean marks and seconds, by setup."""
    from effects_setups import SETUPS, draw

    def means(method: Callable, setup: str) -> dict[str, float]:
        runs = [timed(partial(method, draw(setup, seed), seed)) for seed in seeds]
        marks = [marks | {"seconds": seconds} for seconds, marks in runs]
        return {key: fmean(each[key] for each in marks) for key in marks[0]}

    for name in methods:
        METHODS[name](draw("A", 0), 0)  # pays for the imports
    return {name: {setup: means(METHODS[name], setup) for setup in SETUPS} for name in methods}


def rows(_: Path) -> Iterator[Row]:
    own, rivals = run(marked, ["treatwise"], list(SEEDS))["treatwise"], [*FORESTS, "DoubleML"]
    peers, truth = run(marked, rivals, list(SEEDS), peer="econml"), Check("against the truth", True)

    def beside_best(mark: str, setup: str, among: list[str], target: float) -> Row:
        best = min(among, key=lambda name: peers[name][setup][mark])
        return Row(f"{mark} in {setup}, against {best}", peers[best][setup][mark], own[setup][mark], target, truth, "")

    errors = [beside_best("error", setup, rivals, 1) for setup in own]
    yield from errors
    yield Row("error, mean share of the best peer's", 1, fmean(r.ours / r.theirs for r in errors), 1 / 0.7, truth, "")
    yield from (beside_best("regret", setup, FORESTS, 2) for setup in "BD")
    for name in rivals:
        seconds = (fmean(marks["seconds"] for marks in side.values()) for side in (peers[name], own))
        yield Row(f"time to fit and predict, against {name}", *seconds, 2, Check("the runs above", True))
