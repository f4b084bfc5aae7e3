"""Give a table of any size to DuckDB as a view of typed columns, with every cell checked.

A Parquet file or DuckDB table whose cells need no reading is queried where it lies. Any other source goes once,
in batches, through the same reader as small tables, and is kept as Parquet in a scratch folder.
"""

import io
import os
import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from treatwise.errors import InputError, located
from treatwise.records.cells import Mark
from treatwise.records.dates import date_format_of
from treatwise.records.kinds import ColumnReader, Kind, TimeKind, Wanted
from treatwise.records.stores import Store, database_tables, open_store, parquet_sql, quoted, shards
from treatwise.records.tables import Table, read_batches

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

__all__ = ["Kind", "Scan", "Settings", "TimeKind", "Wanted", "database_tables", "quoted", "scan"]

_SQL_TYPES = {"identifier": "VARCHAR", "text": "VARCHAR", "number": "DOUBLE", "time": "TIMESTAMP"}


@dataclass(frozen=True)
class Settings:
    """What the user says about a source that could be read in two ways."""

    encoding: str = "utf-8"
    decimal: Mark | None = None
    date_format: str | None = None
    missing_codes: tuple[str | float, ...] = ()  # for every column but identifiers
    sheet: str | None = None


@dataclass(frozen=True)
class Scan:
    """A view with a column for each wanted key.

    Identifiers and text are VARCHAR and numbers DOUBLE. A time is DOUBLE if it is a number, else TIMESTAMP.
    """

    view: str  # ready to put in SQL
    rows: int
    found: frozenset[str]  # the keys whose columns the source has
    times: Mapping[str, TimeKind]  # for each time with any value; one that is always midnight is a "date"
    zoned: Collection[str]  # each "datetime" that stated a zone, and is now in UTC


def scan(
    connection: "DuckDBPyConnection",
    source: str | os.PathLike[str] | Any,
    columns: Mapping[str, Wanted],
    scratch: Path,
    settings: Settings | None = None,
    *,
    table: str | None = None,
) -> Scan:
    """Make a temporary view of a local file, a folder of shards, a data frame or a `table` of a DuckDB file.

    `columns` maps the view's column names to the source's. Every fault is raised here, and none by later
    queries. `scratch` is a folder that the caller removes once it has finished with the view.
    """
    settings = settings or Settings()
    is_path = isinstance(source, str | os.PathLike)
    with located(os.fspath(source) if is_path else "the data frame"):
        form = date_format_of(settings.date_format)
        parts: list[Any] = shards(Path(source)) if is_path else [source]
        store = open_store(connection, parts, table) if is_path else None
    for key, wanted in columns.items():
        if wanted.kind != "identifier":
            codes = (*wanted.missing_codes, *settings.missing_codes)
            columns = {**columns, key: replace(wanted, missing_codes=codes)}
    view = f"scan_{secrets.token_hex(6)}"
    zoned: set[str] = set()
    if store and (plain := store.as_stored(columns)):
        relation, (names, rows, times) = store.sql, plain
    else:
        readers = {key: ColumnReader(wanted, form) for key, wanted in columns.items()}
        files, names, rows = _stage(_batches(store, parts, columns, settings), readers, scratch / view)
        relation = parquet_sql(files)
        times = {key: reader.time for key, reader in readers.items() if reader.time}
        zoned = {key for key, reader in readers.items() if reader.zoned and reader.time == "datetime"}
    casts = (
        f"CAST({names.get(key, 'NULL')} AS "
        f"{'DOUBLE' if times.get(key) == 'number' else _SQL_TYPES[wanted.kind]}) AS {quoted(key)}"
        for key, wanted in columns.items()
    )
    connection.execute(f"CREATE TEMPORARY VIEW {view} AS SELECT {', '.join(casts)} FROM {relation}")
    return Scan(view, rows, frozenset(names), times, zoned)


def _batches(
    store: Store | None, parts: list[Any], columns: Mapping[str, Wanted], settings: Settings
) -> Iterator[Table]:
    expected = [wanted.name for wanted in columns.values()]
    if store:
        yield from store.batches(columns, settings.decimal)
        return
    for part in parts:
        yield from read_batches(
            part, expected=expected, sheet=settings.sheet, encoding=settings.encoding, decimal=settings.decimal
        )


def _stage(
    batches: Iterator[Table], readers: Mapping[str, ColumnReader], stem: Path
) -> tuple[list[Path], dict[str, str], int]:
    """Write the batches' values as Parquet files. Also give the column that holds each key, and the row count."""
    files: list[Path] = []
    names: dict[str, str] = {}
    rows = 0
    for batch in batches:
        # The row count has a column of its own, in case the source has none of the optional ones.
        values = {"none": pl.repeat(None, batch.height, dtype=pl.Boolean, eager=True)}
        for at, (key, reader) in enumerate(readers.items()):
            if not reader.wanted.optional or batch.find(reader.wanted.name):
                names[key] = f"column{at}"
                values[names[key]] = batch.read(reader)
        files.append(stem.with_name(f"{stem.name}_{len(files)}.parquet"))
        try:
            stem.parent.mkdir(parents=True, exist_ok=True)
            # Polars reports a full disk as a fault in the Parquet format, so it is not given the file.
            pl.DataFrame(values).write_parquet(content := io.BytesIO(), compression="lz4")
            files[-1].write_bytes(content.getbuffer())
        except OSError as error:
            raise InputError(
                f"{stem.parent}: working files cannot be written ({error.strerror}). Point TMPDIR at free space."
            ) from None
        rows += batch.height
    return files, names, rows
