"""`evidence pool`: a meta-analysis of a table of studies."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from treatwise.errors import InputError, located
from treatwise.evidence import pooling
from treatwise.evidence.effect_sizes import COLUMNS, measure_named, studies_in
from treatwise.files import FilePath
from treatwise.records.tables import read_table
from treatwise.workflows.printing import Printed
from treatwise.writing import write_files


@dataclass(frozen=True, repr=False)
class PoolResult(Printed):
    pooled: pooling.Pooled

    def __getattr__(self, name: str) -> Any:
        """`estimate`, `low`, `high`, `tau2` and every other field of the result."""
        return getattr(object.__getattribute__(self, "pooled"), name)

    def to_json(self) -> str:
        return json.dumps(self.pooled, default=vars, allow_nan=False, ensure_ascii=False, indent=1) + "\n"

    def __rich__(self) -> Any:
        from treatwise.report.evidence_terminal import pooled_summary

        return pooled_summary(self.pooled)


def with_years(pooled: pooling.Pooled, years: float | None) -> pooling.Pooled:
    if years is not None and not 0 <= years <= 120:
        raise InputError(f"`years` is {years:g}. Give the trials' follow-up, from 0 to 120 years.")
    return replace(pooled, years=years)


def pool(
    table: FilePath | Any,
    measure: str,
    method: str = "reml",
    *,
    knapp_hartung: bool = False,
    drop_double_zero: bool = False,
    years: float | None = None,
    out: FilePath | None = None,
    **reading: Any,
) -> PoolResult:
    """Pool a file or data frame of studies. `out` saves the result as JSON, which a decision model can read."""
    measure, (method, named) = measure_named(measure), pooling.method_named(method)
    rows = read_table(table, expected=COLUMNS, **reading)
    studies = studies_in(rows, measure)
    with located(rows.source):
        result = PoolResult(with_years(pooling.pool(studies, method, knapp_hartung or named, drop_double_zero), years))
    if out:
        write_files({Path(out): result.to_json()}, [Path(table)] if isinstance(table, str | os.PathLike) else [])
    return result
