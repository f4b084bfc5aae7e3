"""`study` and `check`: from a protocol and its data to compared strategies."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from treatwise.errors import InputError, suggestion
from treatwise.estimation.bootstrap import Progress
from treatwise.estimation.comparison import check_models, compare, plan
from treatwise.estimation.results import (
    Contrast,
    Diagnostic,
    Estimate,
    Parameter,
    RestrictedMean,
    Results,
    SubgroupEffect,
    UtilityRank,
)
from treatwise.estimation.sensitivity.analysis import analyse, plan_sensitivity
from treatwise.estimation.sensitivity.findings import Sensitivity
from treatwise.estimation.sensitivity.table import COLUMNS, sensitivity_rows
from treatwise.models.conditional import Coefficient
from treatwise.protocol.reading import Document, read_protocol
from treatwise.report import study_terminal
from treatwise.running import checkpoint
from treatwise.running.tasks import running
from treatwise.spreadsheets import csv_text
from treatwise.workflows.notebook import notebook_progress
from treatwise.workflows.planning import for_study, plan_study, tabular
from treatwise.workflows.printing import Printed
from treatwise.workflows.resuming import given_to
from treatwise.writing import check_writable, write_files

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

PathLike: TypeAlias = str | os.PathLike[str]


def _columns(row: Any, *first: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *(field.name for field in fields(row))]))


# Every table is written, with its header even if empty, so that none is left over from an earlier run.
TABLES = {
    "estimates": _columns(Estimate),
    "contrasts": _columns(Contrast),
    "diagnostics": _columns(Diagnostic),
    "coefficients": _columns(Coefficient, "outcome", "role", "model"),
    "parameters": _columns(Parameter),
    "restricted_means": _columns(RestrictedMean, "outcome", "kind", "horizon"),
    "subgroups": _columns(SubgroupEffect, "outcome", "subgroup", "people"),
    "utilities": _columns(UtilityRank, "method", "rank"),
    "sensitivity": COLUMNS,
}
_LIMITS = ("estimate", "low", "high")
_CONTRASTED = ("difference", "difference_low", "difference_high", "ratio", "ratio_low", "ratio_high")
FRAMES = {"summary": ("outcome", "method", "strategy", "time", *_LIMITS, *_CONTRASTED, "flags", "reason"), **TABLES}
FILES = ("report.html", "results.json", checkpoint.NAME, *(f"{name}.csv" for name in TABLES))


@dataclass(frozen=True, repr=False)
class CheckResult(Printed):
    """A protocol that fits its data: who is in the study, and what to look at before running it."""

    results: Results

    @property
    def notes(self) -> list[str]:
        return self.results.notes

    def __rich__(self) -> Any:
        return study_terminal.check_summary(self.results)


@dataclass(frozen=True, repr=False)
class StudyResult(Printed):
    """A finished study. Print it for a summary; `save` writes the report, the results and the tables."""

    results: Results
    inputs: tuple[Path, ...] = ()

    @property
    def summary(self) -> "pl.DataFrame":
        """A row for each outcome, method and strategy at the end of follow-up, with its difference and ratio."""
        return self._frame("summary")

    @property
    def estimates(self) -> "pl.DataFrame":
        return self._frame("estimates")

    @property
    def contrasts(self) -> "pl.DataFrame":
        return self._frame("contrasts")

    @property
    def diagnostics(self) -> "pl.DataFrame":
        return self._frame("diagnostics")

    @property
    def coefficients(self) -> "pl.DataFrame":
        return self._frame("coefficients")

    @property
    def parameters(self) -> "pl.DataFrame":
        return self._frame("parameters")

    @property
    def restricted_means(self) -> "pl.DataFrame":
        return self._frame("restricted_means")

    @property
    def subgroups(self) -> "pl.DataFrame":
        return self._frame("subgroups")

    @property
    def utilities(self) -> "pl.DataFrame":
        return self._frame("utilities")

    @property
    def sensitivity(self) -> "pl.DataFrame":
        return self._frame("sensitivity")

    @property
    def notes(self) -> list[str]:
        return self.results.notes

    def estimate(self, strategy: str, **where: str | int) -> Estimate:
        """One estimate, chosen by `outcome`, `method` or `time`. The defaults: the first two, and the last time."""
        return self._pick(self.results.estimates, strategy=strategy, **where)

    def contrast(self, strategy: str, measure: str = "difference", **where: str | int) -> Contrast:
        """One contrast with the reference, chosen as in `estimate`."""
        return self._pick(self.results.contrasts, strategy=strategy, measure=measure, **where)

    def to_pandas(self, table: str = "summary") -> "pd.DataFrame":
        """Any of the tables as a pandas frame. Unlike polars' own conversion, this needs no pyarrow."""
        import pandas as pd

        if table not in FRAMES:
            raise InputError(f"there is no table '{table}'. {suggestion(table, FRAMES)}")
        return pd.DataFrame(self._frame(table).to_dict(as_series=False))

    def to_json(self, **more: object) -> str:
        """The text of results.json: one line for each estimate, contrast and so on."""

        def text(value: object) -> str:
            return json.dumps(value, default=vars, allow_nan=False, ensure_ascii=False)

        members = [
            f'"{key}": [\n  ' + ",\n  ".join(map(text, value)) + "]"
            if isinstance(value, list) and value
            else f'"{key}": {text(value)}'
            for key, value in {"format": self.results.format, **more, **vars(self.results)}.items()
        ]
        return "{" + ",\n ".join(members) + "}\n"

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    @cached_property
    def html(self) -> str:
        """The report, as one self-contained page."""
        from treatwise.report.study import study_page

        return study_page(self.results)

    def save(self, out: PathLike) -> Path:
        """Write every file into a folder, and return the report's path."""
        _check_not_learned(out)
        files = {"report.html": self.html, "results.json": self.to_json(), **self.tables()}
        write_files({Path(out) / name: text for name, text in files.items()}, self.inputs)
        return Path(out) / "report.html"

    def tables(self) -> dict[str, str]:
        """The text of each CSV file, by its name."""
        return {f"{name}.csv": csv_text(self._rows(name), columns) for name, columns in TABLES.items()}

    def _rows(self, table: str) -> list[dict[str, Any]]:
        if table == "summary":
            return self._summary_rows()
        if table == "sensitivity":
            return sensitivity_rows(self.results.sensitivity or Sensitivity())
        if table == "coefficients":
            return [
                {
                    "outcome": model.outcome,
                    "role": model.role,
                    "model": model.summary.target,
                    **vars(coefficient),
                }
                for model in self.results.models
                for coefficient in model.summary.coefficients
            ]
        rows = [dict(vars(row)) for row in getattr(self.results, table)]
        return [{**row, "flags": " ".join(row["flags"])} if "flags" in row else row for row in rows]

    def _summary_rows(self) -> list[dict[str, Any]]:
        results, rows = self.results, []
        ends = {(o.name, m, results.last_time(o, m)) for o in results.outcomes for m in results.design.methods}
        contrasts = {(c.outcome, c.method, c.strategy, c.time, c.measure): c for c in results.contrasts}
        for e in (e for e in results.estimates if (e.outcome, e.method, e.time) in ends):
            found = [contrasts.get((e.outcome, e.method, e.strategy, e.time, x)) for x in ("difference", "ratio")]
            cells = dict(zip(_CONTRASTED, (c and getattr(c, key) for c in found for key in _LIMITS), strict=True))
            worst = found[0] or e  # a contrast also has the reference's flags
            rows.append({**vars(e), **cells, "flags": " ".join(worst.flags), "reason": worst.reason})
        return rows

    def _frame(self, table: str) -> "pl.DataFrame":
        import polars as pl

        rows = self._rows(table)
        return pl.DataFrame({name: [row[name] for row in rows] for name in FRAMES[table]}, strict=False)

    def _pick(self, rows: list[Any], **where: str | int) -> Any:
        where = {"outcome": self.results.outcomes[0].name, "method": self.results.design.methods[0], **where}
        for key, wanted in where.items():
            present = dict.fromkeys(getattr(row, key) for row in rows)
            if not (rows := [row for row in rows if getattr(row, key) == wanted]):
                raise InputError(
                    f"there is no result with {key} {wanted!r}. Choose from: {', '.join(map(str, present))}."
                )
        outcome = next(outcome for outcome in self.results.outcomes if outcome.name == where["outcome"])
        end = where.get("time", self.results.last_time(outcome, str(where["method"])))
        return next(row for row in rows if row.time == end)

    def __rich__(self) -> Any:
        return study_terminal.study_summary(self.results)

    def _repr_html_(self) -> str:
        from treatwise.report.study import study_fragment

        return study_fragment(self.results)


def _check_not_learned(out: PathLike) -> None:
    if all(os.path.exists(Path(out, name)) for name in ("policy.json", "values.csv")):
        raise InputError(f"{out}: it holds a learned policy, whose report this would replace. Choose another folder.")


def check(protocol: PathLike | Mapping[str, Any], data: Any = None) -> CheckResult:
    """Check a protocol against its data without fitting anything. A fault raises `InputError`."""
    source = tabular(read_protocol(protocol), data)
    planned = source.planned(for_study(source.document))
    check_models(planned)
    plan_sensitivity(planned, data, plan_study)
    checks = dict.fromkeys(found for task in planned.tasks for found in task.checks)
    failed = [f"Check failed. {found.message}" for found in checks if not found.passed]
    planned = replace(planned, description=replace(planned.description, notes=[*failed, *planned.description.notes]))
    learn = planned.tasks[0].document.protocol.learn
    amounts = [t.name for t in planned.tasks[0].cohort.treatments if not t.kind.levels]
    if learn and learn.method == "tree" and amounts:
        note = (
            f"`study` can run, but `learn` cannot: a tree chooses among levels, and {amounts[0]} is an amount. "
            "Group it, or use the method search."
        )
        return CheckResult(replace(planned.description, notes=[*planned.description.notes, note]))
    if learn:
        from treatwise.learning.pipeline import check_learning
        from treatwise.learning.setting import for_learning

        check_learning(plan(for_learning(source.document), source.data))
    return CheckResult(planned.description)


def study(
    protocol: PathLike | Mapping[str, Any],
    data: Any = None,
    *,
    out: PathLike | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
) -> StudyResult:
    """Estimate the outcomes under each strategy of a protocol.

    `protocol` is a TOML file, its text, or a dictionary with the same keys. `data`, a path or a pandas or polars frame,
    replaces its `[data] path`. `out` is a folder for the report and results; an interrupted run resumes from what it
    saved there. `jobs` is the number of workers on this machine. In their place, `cluster` is a Dask scheduler's
    address or a `distributed.Client`, to which the data is sent. Neither changes a result. `progress` is called with
    the replicates done and their total; without it, a notebook shows them.
    """
    document = read_protocol(protocol)
    inputs = input_files(document, data)
    if out is not None:
        check_writable([Path(out) / name for name in FILES], inputs)
        _check_not_learned(out)
    with running(jobs, cluster) as run, notebook_progress(progress) as progress:
        charts = None if out is None else "treatwise.report.study_charts"
        run.expect(document.protocol.analysis.bootstrap, needing=compare.__module__, then=charts)
        planned = plan_study(document, data)
        declared = plan_sensitivity(
            planned, data, plan_study
        )  # a fault in a variant should not wait for the main bootstrap
        if out is not None:
            run.save_in(Path(out), given_to("study", [planned, *(variant for _, variant in declared.variants)]))
        results, found = analyse(declared, compare(planned, progress), progress)
        result = StudyResult(replace(results, sensitivity=found), inputs)
        if out is not None:
            result.save(out)
    return result


def input_files(document: Document, data: Any) -> tuple[Path, ...]:
    """Every file that the study reads, none of which a result may replace."""
    section, target = document.protocol.sensitivity, document.protocol.target
    tables = [
        variant.get(key) for variant in (section.variants if section else {}).values() for key in ("data", "target")
    ]
    named = [document.protocol.data.path, *(table.get("path") for table in tables if isinstance(table, Mapping))]
    named += [
        document.protocol.data.attrition,
        target and target.path,
        *(strategy.policy for strategy in document.protocol.strategies.values()),
    ]
    texts = [text.model_dump() for text in document.protocol.text.values()]
    for variant in (section.variants if section else {}).values():
        texts += variant["text"].values() if isinstance(variant.get("text"), Mapping) else ()
    named += [
        text.get(key) for text in texts if isinstance(text, Mapping) for key in ("path", "definitions", "checked")
    ]
    paths = [
        document.path,
        *(document.resolve(name) for name in named if name and isinstance(name, str)),
        isinstance(data, str | os.PathLike) and Path(data),
    ]
    return tuple(path.absolute() for path in paths if path)
