"""A g-formula bootstrap replicate beside pygformula's: the same data, models and number of simulated people."""

import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from comparing import DATA, Row, run, timed, timed_study, version, within
from measuring import HERE, measure

BESIDE = version("pygformula")
#: pygformula's survival example, in its own notation.
MODELS = {
    "L1": "lag1_A + lag2_A + lag_cumavg1_L1 + lag_cumavg1_L2 + L3 + t0",
    "L2": "lag1_A + L1 + lag_cumavg1_L1 + lag_cumavg1_L2 + L3 + t0",
    "A": "lag1_A + L1 + L2 + lag_cumavg1_L1 + lag_cumavg1_L2 + L3 + t0",
    "Y": "L1 + L2 + L3 + A + lag1_A + lag1_L1 + lag1_L2 + t0",
}
STRATEGIES = {"never": 0, "always": 1}
# Each tool averages risks that lie in [0, 1]. Across simulated people their standard deviation is under this.
RISK_SD = 0.15


def ours(path: str, simulations: int, replicates: int) -> dict:
    def model(name: str) -> dict:
        text = re.sub(r"lag_cumavg1_(\w+)", r"lag(cummean(\1))", MODELS[name])
        return {"model": re.sub(r"lag(\d)_(\w+)", r"lag(\2, \1)", text)}

    seconds, result = timed_study(
        {
            "data": {"path": path, "id": "id", "time": "t0", "baseline": ["L3"]},
            "covariates": {"L1": {"type": "binary", **model("L1")}, "L2": {"type": "bounded", **model("L2")}},
            "treatments": {"A": {"type": "binary", **model("A")}},
            "outcomes": {"Y": {"type": "survival", **model("Y")}},
            "strategies": {name: {"set": {"A": value}} for name, value in STRATEGIES.items()},
            "analysis": {"methods": ["gformula"], "bootstrap": replicates, "simulations": simulations},
        }
    )
    return {"seconds": seconds, "risks": [result.estimate(name).estimate for name in ("natural", *STRATEGIES)]}


def theirs(path: str, simulations: int, periods: int) -> dict:
    import matplotlib
    import pandas as pd

    # pygformula asks for a Qt back end when imported, which fails without a display. Nothing here is drawn.
    matplotlib.use("Agg")
    matplotlib.use = lambda *_, **__: None
    from pygformula import ParametricGformula
    from pygformula.interventions import static
    from pygformula.parametric_gformula import parametric_gformula

    answer, replicate = {}, parametric_gformula.Bootstrap

    def timed_replicate(**arguments):
        answer["seconds"], result = timed(lambda: replicate(**arguments))
        if result["boot_results"] is None:  # it turns any error into a warning
            sys.exit("A replicate failed, so its time means nothing.")
        return result

    parametric_gformula.Bootstrap = timed_replicate
    study = ParametricGformula(
        obs_data=pd.read_csv(path),
        id="id",
        time_name="t0",
        time_points=periods,
        basecovs=["L3"],
        covnames=["L1", "L2", "A"],
        covtypes=["binary", "bounded normal", "binary"],
        covmodels=[f"{name} ~ {MODELS[name]}" for name in ("L1", "L2", "A")],
        outcome_name="Y",
        outcome_type="survival",
        ymodel=f"Y ~ {MODELS['Y']}",
        int_descript=list(STRATEGIES),
        n_simul=simulations,
        nsamples=1,
        **{f"Intervention{k}_A": [static, [value] * periods] for k, value in enumerate(STRATEGIES.values(), 1)},
    )
    study.fit()
    return answer | {"risks": [float(curve[-1]) for curve in study.g_results]}


def compared(case: str, path: Path, periods: int, simulations: int, replicates: int, target: int) -> Iterator[Row]:
    peer, own = run(theirs, path, simulations, periods, peer="pygformula"), run(ours, path, simulations, replicates)
    check = within("risks", peer["risks"], own["risks"], 4 * RISK_SD * math.sqrt(2 / simulations))
    yield Row(case, peer["seconds"], own["seconds"], target, check)
    yield Row("the same: peak memory", peer["megabytes"], own["megabytes"], 1, check, "MB")


def rows(scratch: Path) -> Iterator[Row]:
    def simulated(people: int, periods: int) -> tuple[str, Path]:
        measure(sys.executable, HERE / "gformula_cohort.py", scratch / "cohort.csv", people, periods)
        return f"simulated, {people:,} people by {periods} periods", scratch / "cohort.csv"

    example = DATA / "longitudinal" / "basicdata_nocomp.csv"
    small = ("pygformula's example, 2,500 people by 7 periods", example) if example.exists() else simulated(2_500, 7)
    yield from compared(*small, periods=7, simulations=10_000, replicates=200, target=300)
    yield from compared(*simulated(20_000, 20), periods=20, simulations=20_000, replicates=30, target=100)
