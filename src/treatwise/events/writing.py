"""Writes the finished table straight from DuckDB, as Parquet or as CSV that is safe to open in a spreadsheet."""

import errno
from pathlib import Path

import duckdb

from treatwise.events.database import Database
from treatwise.events.table import Built
from treatwise.records.scanning import quoted
from treatwise.spreadsheets import FORMULA, SIGNED_NUMBER


def write_table(db: Database, built: Built, path: Path, as_parquet: bool) -> None:
    cells = []
    for at, column in enumerate(built.columns):
        cell = f"c{at}"
        if column.is_text and not as_parquet:
            runs = f"regexp_matches({cell}, '{FORMULA}') AND NOT regexp_matches({cell}, '{SIGNED_NUMBER}')"
            cell = rf"CASE WHEN {runs} THEN regexp_replace({cell}, '{FORMULA}', '\1''\2', 'g') ELSE {cell} END"
        cells.append(f"{cell} AS {quoted(column.name)}")
    table = db.connection.sql(f"SELECT {', '.join(cells)} FROM cohort")
    try:
        if as_parquet:
            table.write_parquet(str(path.absolute()), use_tmp_file=False)
        else:
            table.write_csv(str(path.absolute()), header=True, use_tmp_file=False)
    except duckdb.IOException as error:
        # The system's own words come last, in a message that may itself be inside JSON.
        raise OSError(errno.EIO, str(error).rpartition(": ")[2].partition('"')[0]) from None
