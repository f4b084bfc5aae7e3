"""The cells of a table before they are given any meaning, and how to find its header among them."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import median_high
from typing import Any

import numpy as np
import polars as pl

from treatwise.arrays import Integers
from treatwise.errors import InputError
from treatwise.records.cells import Mark, folded

MAX_BYTES = 8 * 2**30  # of a file, and of its content once decompressed
MAX_COLUMNS = 20_000
MAX_ROWS = 200_000_000
MAX_CELLS = 1_000_000_000
HEADER_SEARCH_ROWS = 100

_NUMERAL = re.compile(r"\s*[-+−]?[.,]?\d[\d.,]*\s*")


@dataclass(frozen=True)
class Grid:
    """The rows under a header, empty ones included. Columns match `header` by position."""

    header: list[str]
    cells: pl.DataFrame
    first_row: int = 1  # the number that the user sees beside the first row of `cells`
    usual_mark: Mark | None = "."
    labels: Mapping[str, str] = field(default_factory=dict)  # what the file says that each column holds
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # by column, then by code
    packed: Mapping[int, pl.DataType] = field(default_factory=dict)  # by position, the types that `packed` changed


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """A local file, to read in pieces. The caller puts the file's name on any error."""
    try:
        with open(path, "rb") as file:
            yield file
    except FileNotFoundError:
        raise InputError("there is no such file. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path and permissions.") from None


def packed(grid: Grid) -> Grid:
    """The grid with its whole numbers in the smallest type that loses nothing. As text, each takes 16 bytes."""
    columns = grid.cells.get_columns()
    whole = {at: found for at, column in enumerate(columns) if (found := _whole_numbers(column)) is not None}
    cells = pl.DataFrame([whole[at].shrink_dtype() if at in whole else column for at, column in enumerate(columns)])
    return replace(grid, cells=cells, packed={at: columns[at].dtype for at in whole})


def _whole_numbers(cells: pl.Series) -> pl.Series | None:
    if cells.dtype != pl.String:
        return cells if cells.dtype.is_signed_integer() else None
    for text in (cells.head(100), cells):
        numbers = text.cast(pl.Int64, strict=False)
        if numbers.null_count() > text.null_count():
            return None
    # 007 and +7 are longer than 7, so the lengths agree only if every cell can be spelt again as it was.
    lengths = cells.str.len_bytes()
    powers = [10**power for power in range(1, min(lengths.fill_null(0).to_numpy().max(initial=0), 19))]
    digits = numbers.count() + sum((numbers >= power).sum() + (numbers <= -power).sum() for power in powers)
    return numbers if lengths.cast(pl.Int64).sum() == digits + (numbers < 0).sum() else None


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is past the limits."""
    sizes = (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    )
    for size, most, unit in sizes:
        if size > most:
            raise InputError(f"{size:,} {unit} are over the limit of {most:,}. Keep only those you need.")


def rows_where(cells: pl.DataFrame, test: Callable[[int, pl.Series], pl.Series]) -> Integers:
    """The rows whose cells all pass `test(position, column)`. Each column narrows the search for the next."""
    rows = None
    for position, column in enumerate(cells.iter_columns()):
        passed = test(position, column if rows is None else column.gather(rows)).arg_true()
        rows = passed if rows is None else rows.gather(passed)
        if rows.is_empty():
            break
    return np.arange(cells.height) if rows is None else rows.to_numpy().astype(np.int64)


def is_blank(cells: pl.Series) -> pl.Series:
    """Which cells hold nothing, or only spaces."""
    return (cells.str.strip_chars() == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def empty_rows(cells: pl.DataFrame) -> Integers:
    """The rows that hold nothing."""
    return rows_where(cells, lambda _, column: is_blank(column))


def is_numeral(cell: str) -> bool:
    """Whether a cell looks more like a value than a column's name."""
    return bool(_NUMERAL.fullmatch(cell))


@lru_cache(maxsize=2**15)  # each name asked for is held against every header
def loosely(name: str) -> str:
    """A name whatever its case, and whether spaces, hyphens, points or underscores join its words."""
    return re.sub(r"[\s._-]+", "_", folded(name))


def span(row: Sequence[str]) -> int:
    """The length of a row without the empty cells at its end."""
    return next((length for length in range(len(row), 0, -1) if row[length - 1].strip()), 0)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int] | None:
    """Which of a table's first rows is its header, and how many expected names it has. None if all are empty.

    Failing any expected name, it is the first row that is as wide as the table: titles are narrower.
    """
    filled = {at: cells for at, row in enumerate(rows) if (cells := [cell for cell in row if cell.strip()])}
    if not filled:
        return None
    wanted = set(map(loosely, expected))
    hits = {at: len(wanted.intersection(map(loosely, cells))) for at, cells in filled.items() if wanted}
    if most := max(hits.values(), default=0):
        return max(hits, key=lambda at: (hits[at], len(filled[at]) > 1)), most
    wide = [at for at, cells in filled.items() if len(cells) > 1]
    if not wide:
        return min(filled), 0
    width = median_high(span(rows[at]) for at in wide)
    first = next(at for at in wide if span(rows[at]) >= width)
    above = max((at for at in wide if at < first), default=first)
    # Numbers in the first full row mean that the header is above it and lacks a name or two.
    if any(map(is_numeral, filled[first])) and not any(map(is_numeral, filled[above])):
        return above, 0
    return first, 0
