"""Writes a table's own rows back out, with new columns beside them."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from treatwise.errors import InputError
from treatwise.records.tables import Table
from treatwise.spreadsheets import FORMULA, SIGNED_NUMBER


def with_columns(table: Table, added: Mapping[str, Any]) -> pl.DataFrame:
    """A table's rows as given, followed by new columns, each an array or series with a value for every row."""
    for name in added:
        if (taken := table.find(name)) is not None:
            raise InputError(f"{table.source}: there is already a column '{taken}'. Rename it or remove it.")
    return table.frame().with_columns(pl.Series(name, values) for name, values in added.items())


def frame_csv(frame: pl.DataFrame) -> str:
    """A frame as CSV that is safe to open in a spreadsheet. Unlike `csv_text`, it suits millions of rows."""
    # The header is written as a row of cells, since making two names inert could make them the same.
    header = pl.DataFrame({name: [name] for name in frame.columns})
    parts = (pl.DataFrame([_inert(column) for column in part]) for part in (header, frame))
    return "".join(part.write_csv(include_header=False) for part in parts)


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_numeric():
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        column = pl.Series(column.name, cells, dtype=pl.String)
    text = column.cast(pl.String)
    if (suspect := text.str.contains(FORMULA)).any():
        runs = (suspect & ~text.str.contains(SIGNED_NUMBER)).fill_null(False)
        text = text.str.replace_all(FORMULA, "${1}'${2}").zip_with(runs, text).alias(column.name)
    return text.set((text == "").fill_null(False), None)
