"""`cohort`: from dated events to a table of people by periods, its attrition counts and a starter protocol."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treatwise.errors import InputError, located
from treatwise.events.building import Progress, build
from treatwise.events.database import DEFAULT_MEMORY, opened
from treatwise.events.sources import open_source
from treatwise.events.sources.opening import Files
from treatwise.events.spec import read_spec
from treatwise.events.starter import is_unedited, starter
from treatwise.events.table import Built
from treatwise.events.writing import write_table
from treatwise.files import MAX_TOML_BYTES, FilePath, read_bytes
from treatwise.spreadsheets import csv_text
from treatwise.workflows.printing import Printed
from treatwise.writing import Content, check_writable, write_files

if TYPE_CHECKING:
    import polars as pl

_PARQUET = (".parquet", ".pq")


@dataclass(frozen=True, repr=False)
class CohortResult(Printed):
    """A built cohort. `treatwise.study(result.protocol, result.table)` analyses it."""

    built: Built
    starter: str  # the text of the starter protocol
    files: Mapping[str, Path] = field(default_factory=dict)  # "Table", "Attrition" and "Protocol", if it was saved
    kept_protocol: bool = False  # one that the user had edited
    frame: "pl.DataFrame | None" = None

    @cached_property
    def table(self) -> "pl.DataFrame":
        """The people by periods. If they were saved, this reads them."""
        import polars as pl

        if self.frame is not None:
            return self.frame
        if (path := self.files["Table"]).suffix.lower() in _PARQUET:
            return pl.read_parquet(path, glob=False)
        words = {column.name: pl.String for column in self.built.columns if column.is_text}
        names = [column.name for column in self.built.columns]  # polars leaves a header's quotes doubled
        return pl.read_csv(
            path,
            glob=False,
            has_header=False,
            skip_rows=1,
            new_columns=names,
            schema_overrides=words,
            infer_schema_length=None,
            try_parse_dates=True,
        )

    @property
    def protocol(self) -> Path | dict[str, Any]:
        """The protocol's file if the table was saved, and otherwise its keys."""
        return self.files.get("Protocol") or tomllib.loads(self.starter)

    @property
    def attrition(self) -> list[tuple[str, int]]:
        """Each step, and the people who remain after it."""
        return list(self.built.attrition)

    @property
    def people(self) -> int:
        return self.built.attrition[-1][1]

    @property
    def notes(self) -> list[str]:
        return list(self.built.notes)

    def __rich__(self) -> Any:
        from treatwise.report.cohort_terminal import cohort_summary

        return cohort_summary(self.built)


def cohort(
    spec: FilePath | Mapping[str, Any],
    tables: Mapping[str, Any] | None = None,
    *,
    out: FilePath | None = None,
    memory: str = DEFAULT_MEMORY,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> CohortResult:
    """Build a table of people by periods from dated events.

    `spec` is a TOML file or a dictionary with the same keys. `tables` maps a table's name, or "people", to a path or a
    pandas or polars frame that replaces it. `out` is a CSV or Parquet file, beside which go the attrition counts and a
    starter protocol; without it the table is returned in memory. Work beyond `memory` spills to a temporary folder.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"`jobs` is {jobs}. Give 1 or more, or leave it out.")
    if tables is not None and not isinstance(tables, Mapping):
        raise InputError('`tables` maps each name to its frame or path, as in tables={"labs": frame}.')
    document, name, path = read_spec(spec)
    targets = {} if out is None else _targets(Path(out))
    check_writable(targets.values(), [path] if path else [])
    with opened(memory, jobs) as db:
        with located(name):
            files = Files(db, document.source, path.parent if path else Path(), tables, list(targets.values()))
            source = open_source(document, files)
            files.check_given(list(source.tables))
            built = build(db, document, source, progress)
        if not targets:
            import polars as pl

            write_table(db, built, db.folder / "cohort.parquet", as_parquet=True)
            frame = pl.read_parquet((db.folder / "cohort.parquet").read_bytes())
            return CohortResult(built, starter(document, built, None, None), frame=frame)
        table, attrition, protocol = targets.values()
        text, kept = starter(document, built, table.name, attrition.name), _is_edited(protocol)
        contents: dict[Path, Content] = {
            table: lambda draft: write_table(db, built, draft, table.suffix.lower() in _PARQUET),
            attrition: csv_text({"step": step, "people": people} for step, people in built.attrition),
        }
        write_files(contents if kept else {**contents, protocol: text})
    return CohortResult(built, text, targets, kept)


def _targets(out: Path) -> dict[str, Path]:
    if out.suffix.lower() not in (".csv", *_PARQUET):
        raise InputError(f"{out}: the table is written as CSV or Parquet. End its name with .csv or .parquet.")
    return {"Table": out, "Attrition": out.with_suffix(".attrition.csv"), "Protocol": out.with_suffix(".protocol.toml")}


def _is_edited(protocol: Path) -> bool:
    if not protocol.exists():
        return False
    with located(str(protocol)):
        return protocol.stat().st_size > MAX_TOML_BYTES or not is_unedited(read_bytes(protocol, MAX_TOML_BYTES))
