"""Summaries of events before each person's periods, beside timeseriesflattener."""

from collections.abc import Iterator
from datetime import timedelta
from math import nan
from pathlib import Path

from comparing import Check, Row, run, timed, version

BESIDE = version("timeseriesflattener")
SIZES, PERIODS, PERIOD_DAYS, RESULTS = (1_000, 10_000), 12, 30, 50
#: Each test's summary, and its window in days.
TESTS = {"creatinine": ("last", 365), "glucose": ("mean", 90), "potassium": ("max", 90)}


def simulated(people: int) -> dict:
    """Results fall between whole hours and periods open on one, so no rule about ties comes into play."""
    import numpy as np
    import polars as pl

    rng, ids, day = np.random.default_rng(1), np.arange(people), np.timedelta64(1, "D")
    entry = np.datetime64("2016-01-01T12:00", "us") + rng.integers(0, 700, people) * day

    def results(test: str) -> pl.DataFrame:
        hours = rng.integers(0, 24 * 14, (people, RESULTS)) + 24 * 14 * np.arange(RESULTS) - 24 * 365
        times = entry[:, None] + (60 * hours + 30) * np.timedelta64(1, "m")
        columns = {"id": ids.repeat(RESULTS), "time": times.ravel(), "value": rng.normal(100, 15, times.size)}
        return pl.DataFrame(columns).with_columns(code=pl.lit(test))

    def once(code: str, days: object, who: slice) -> pl.DataFrame:
        return pl.DataFrame({"id": ids, "time": entry + days * day}).with_columns(code=pl.lit(code))[who]

    everyone, half = slice(None), slice(None, None, 2)
    events = [once("entry", 0, everyone), once("drug", 40, half), once("stroke", PERIODS * PERIOD_DAYS - 5, half)]
    return {
        "people": pl.DataFrame({"id": ids, "start": entry - 400 * day, "end": entry + 400 * day}),
        "labs": pl.concat(map(results, TESTS)).sample(fraction=1, shuffle=True, seed=1),
        "events": pl.concat(events),
    }


def saved(build, people: int, path: str) -> dict:
    tables = simulated(people)
    build(simulated(50))
    seconds, table = timed(lambda: build(tables))
    table.select("id", "period", *TESTS).sort("id", "period").write_parquet(path)
    return {"seconds": seconds}


def ours(people: int, path: str) -> dict:
    import treatwise

    columns = {"id": "id", "time": "time", "code": "code"}
    spec = {
        "people": {"id": "id", "start": "start", "end": "end"},
        "tables": {"labs": columns | {"value": "value"}, "events": columns},
        "index": {"table": "events", "codes": ["entry"], "washout": "180 days"},
        "periods": {"length": f"{PERIOD_DAYS} days", "count": PERIODS},
        "covariates": {
            test: {"table": "labs", "codes": [test], "summary": summary, "within": f"{days} days", "unaffected": True}
            for test, (summary, days) in TESTS.items()
        },
        "treatments": {"drug": {"table": "events", "codes": ["drug"], "supply": "90 days"}},
        "outcomes": {"stroke": {"table": "events", "codes": ["stroke"]}},
    }
    return saved(lambda tables: treatwise.cohort(spec, tables=tables, jobs=1).table, people, path)


def theirs(people: int, path: str) -> dict:
    import polars as pl
    from timeseriesflattener import Flattener, PredictionTimeFrame, PredictorSpec, ValueFrame
    from timeseriesflattener.aggregators import LatestAggregator, MaxAggregator, MeanAggregator

    # It blanks this column outside the window, but not the time itself, by which the latest would be in the future.
    latest = LatestAggregator("time_from_prediction_to_value")
    summaries = {"last": latest, "mean": MeanAggregator(), "max": MaxAggregator()}

    def build(tables: dict) -> pl.DataFrame:
        opening = pl.col("time") + pl.duration(days=PERIOD_DAYS * pl.col("period"))
        periods = tables["events"].filter(code="entry").join(pl.DataFrame({"period": range(PERIODS)}), how="cross")
        flattener = Flattener(PredictionTimeFrame(periods.select("id", "period", opening=opening), "id", "opening"))
        specs = []
        for test, (summary, days) in TESTS.items():
            values = tables["labs"].filter(code=test).select("id", "time", pl.col("value").alias(test))
            specs.append(PredictorSpec(ValueFrame(values, "id", "time"), [timedelta(days)], [summaries[summary]], nan))
        table = flattener.aggregate_timeseries(specs).df
        return table.select("id", "period", *(pl.col(f"^pred_{test}_.*$").alias(test) for test in TESTS))

    return saved(build, people, path)


def differences(first: str, second: str) -> dict:
    import numpy as np
    import polars as pl

    one, other = (pl.read_parquet(path).cast(pl.Float64).sort("id", "period").to_numpy() for path in (first, second))
    same = np.isclose(one, other, rtol=1e-9, equal_nan=True).all(axis=1) if one.shape == other.shape else []
    return {"same": int(np.sum(same)), "rows": len(one)}


def rows(scratch: Path) -> Iterator[Row]:
    paths = scratch / "theirs.parquet", scratch / "ours.parquet"
    for people in SIZES:
        peer, own = run(theirs, people, paths[0], peer="timeseriesflattener"), run(ours, people, paths[1])
        found = run(differences, *paths)
        check = Check(f"{found['same']:,} of {found['rows']:,} rows equal", found["same"] == found["rows"])
        yield Row(f"{people * RESULTS * len(TESTS):,} events", peer["seconds"], own["seconds"], 2, check)
    yield Row("the same: peak memory", peer["megabytes"], own["megabytes"], 1, check, "MB")
