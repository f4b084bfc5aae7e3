"""A sequential-trials bootstrap replicate beside pySEQTarget's: the same data, models and risk curves."""

from collections.abc import Iterator
from pathlib import Path

from comparing import DATA, Row, run, timed, timed_study, version, within
from trials_cases import pyseqtarget_protocol

BESIDE = version("pyseqtarget")
CASES = {"itt_with_risk_curves": "intention to treat", "per_protocol_weighted": "per protocol, weighted"}
REPLICATES, PEER_REPLICATES = 50, 5


def simulate(path: str, people: int = 300, periods: int = 60) -> None:
    """In the shape of SEQdata: nobody is treated at time 0, and people are eligible until they have been."""
    import numpy as np
    import polars as pl
    from scipy.special import expit

    rng, tables = np.random.default_rng(1), []
    sex, alive = rng.integers(0, 2, people), np.ones(people, dtype=bool)
    marker, treated, ever = rng.normal(size=people), np.zeros(people, dtype=int), np.zeros(people, dtype=bool)
    for time in range(periods):
        marker = rng.normal(0.8 * marker - 0.1 * treated, 0.6)
        treated = rng.binomial(1, expit(-3.4 + 6 * treated + 0.4 * marker)) * (time > 0)
        outcome = rng.binomial(1, expit(-4.3 + 0.4 * marker + 0.2 * sex - 0.3 * treated))
        columns = {"ID": np.arange(people), "time": time, "eligible": 1 - ever, "outcome": outcome, "tx_init": treated}
        columns |= {"sex": sex, "N": rng.normal(size=people), "L": marker, "P": rng.normal(marker)}
        tables.append(pl.DataFrame(columns).filter(alive))
        alive, ever = alive & (outcome == 0), ever | (treated == 1)
    pl.concat(tables).sort("ID", "time").write_csv(path)


def ours(path: str, case: str) -> dict:
    seconds, result = timed_study(pyseqtarget_protocol(case, path, REPLICATES))
    terms = result.results.models[0].summary.coefficients
    return {"seconds": seconds, "effect": next(term.estimate for term in terms if term.term == "arm()")}


def theirs(path: str, case: str) -> dict:
    import polars as pl
    from pySEQTarget import SEQopts, SEQuential

    data, weighted = pl.read_csv(path), case == "per_protocol_weighted"

    def fitted(replicates: int) -> tuple[float, SEQuential]:
        # By default it would resample only 80% of the people.
        options = SEQopts(km_curves=True, weighted=weighted, bootstrap_nboot=replicates, bootstrap_sample=1.0, seed=1)
        columns = "ID", "time", "eligible", "tx_init", "outcome", ["N", "L", "P"], ["sex"]
        study = SEQuential(data, *columns, "censoring" if weighted else "ITT", options)
        study.expand()
        steps = [study.bootstrap] * bool(replicates) + [study.fit, study.survival]
        return timed(lambda: [step() for step in steps])[0], study

    fitted(0)  # fills the caches
    (once, study), (total, _) = fitted(0), fitted(PEER_REPLICATES)
    terms = study.outcome_model[0]["outcome"].params
    effect = next(value for name, value in terms.items() if "tx_init_bas" in name and ":" not in name)
    return {"seconds": (total - once) / PEER_REPLICATES, "effect": effect}


def rows(scratch: Path) -> Iterator[Row]:
    data, path = "SEQdata", DATA / "longitudinal" / "seqdata.csv.gz"
    if not path.exists():
        data, path = "simulated", scratch / "trials.csv"
        run(simulate, path)
    for case, label in CASES.items():
        peer, own = run(theirs, path, case, peer="pyseqtarget"), run(ours, path, case)
        check = within("arm coefficients", [peer["effect"]], [own["effect"]], 1e-4)
        yield Row(f"{data}, {label}", peer["seconds"], own["seconds"], 5, check)
