"""Read a table from a file or a data frame, and hand out its columns by name."""

import copy
import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from treatwise.arrays import Floats, Integers
from treatwise.errors import InputError, listing, located, suggestion
from treatwise.records.cells import Column, Mark, Notation, folded, to_column, to_identifiers, to_numbers, to_text
from treatwise.records.codes import Spelling, decoded
from treatwise.records.dates import Fault
from treatwise.records.formats import File
from treatwise.records.grids import Grid, empty_rows, is_blank, loosely
from treatwise.records.kinds import ColumnReader, Kind
from treatwise.records.typed import from_frame

__all__ = ["Column", "Table", "read_batches", "read_table"]

_LONGEST_QUOTE = 60
_EMPTY = "the file is empty. Check that it is the right one."
# A column with value labels is also there under its name with each of these endings.
_ENDINGS: dict[str, Spelling] = {"_code": "codes", "_label": "words"}
_SPELLINGS: dict[Kind, Spelling] = {"identifier": "codes", "text": "either", "number": "numbers", "time": "numbers"}


class Table:
    """Named columns of cells, which know where in their source each row came from."""

    def __init__(
        self,
        source: str,
        grid: Grid,
        decimal: Mark | None = None,
        sha256: str | None = None,
        missing_codes: Collection[str | float] = (),
    ):
        kept = [
            (name.strip() or f"column {at + 1}", column, grid.packed.get(at, column.dtype))
            for at, (name, column) in enumerate(zip(grid.header, grid.cells.iter_columns(), strict=True))
            if name.strip() or not is_blank(column).all()
        ]
        self.source = source
        self.names = tuple(name for name, _, _ in kept)
        # What a SAS, Stata or SPSS file says that each column holds, by the names in `names`.
        self.labels = {name.strip(): label for name, label in grid.labels.items()}
        self._cells = pl.DataFrame([column for _, column, _ in kept])
        self._types = [dtype for _, _, dtype in kept]
        self._first_row = grid.first_row
        # Empty rows are left out as each column is asked for, which saves a copy of the whole table.
        self._empty = empty_rows(self._cells)
        self.height = self._cells.height - len(self._empty)
        self._notation = Notation(self._cells, decimal, grid.usual_mark)
        self._file_sha256 = sha256
        self._missing_codes = tuple(missing_codes)
        self._value_labels = {name.strip(): labels for name, labels in grid.value_labels.items() if labels}
        self._spellings: dict[str | None, Spelling] = {}
        self._positions: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            self._positions.setdefault(folded(name), []).append(at)
        self._respelt = {
            name + ending: (name, spelling)
            for name in self._value_labels
            for ending, spelling in _ENDINGS.items()
            if folded(name + ending) not in self._positions
        }
        self._respelt_names = {folded(name): name for name in self._respelt}

    @cached_property
    def sha256(self) -> str:
        """The hash of the file's bytes, or of a frame's names and values."""
        if self._file_sha256:
            return self._file_sha256
        digest = hashlib.sha256(repr((self.names, self._cells.height)).encode())
        for column in self._cells.iter_columns():
            if column.dtype.is_float() or column.dtype in (pl.Int8, pl.Int16, pl.Int32, pl.Int64):
                # Bytes hash many times faster than numbers can be written as text.
                digest.update(column.is_null().to_numpy().tobytes())
                values = (column.fill_null(0) if column.has_nulls() else column).to_numpy()
                digest.update(values.astype("<f8" if column.dtype.is_float() else "<i8").tobytes())
                continue
            if column.dtype.is_numeric() or column.dtype.is_temporal():
                exact = column.to_physical().cast(pl.String)
            elif column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
                exact = pl.Series(map(repr, column.to_list()), dtype=pl.String)
            else:
                exact = column.cast(pl.String)
            digest.update(exact.to_frame("cell").write_csv().encode())
        return digest.hexdigest()

    def find(self, name: str) -> str | None:
        """The header that `name` means: exact, or else ignoring case, stray spaces and Unicode form."""
        if (at := self._position(name)) is not None:
            return self.names[at]
        return self._respelt_names.get(folded(name))

    def find_loosely(self, name: str) -> str | None:
        """As `find`, for a name that is ours and not the user's: 'Total cholesterol' gives total_cholesterol."""
        if found := self.find(name):
            return found
        alike = [header for header in self.names if loosely(header) == loosely(name)]
        if len(alike) > 1:
            raise InputError(f"{self.source}: '{alike[0]}' and '{alike[1]}' both give {name}. Keep one.")
        return alike[0] if alike else None

    def header(self, name: str) -> str:
        """As `find`, for a column that must be there."""
        if (header := self.find(name)) is None:
            raise InputError(f"{self.source}: there is no column '{name}'. {suggestion(name, self.names)}")
        return header

    def value_labels(self, name: str) -> Mapping[Any, str]:
        """What the file says that each of a column's codes means."""
        return self._value_labels.get(self.find(name) or "", {}) if self._value_labels else {}

    def expecting(self, *, words: Collection[str] = (), numbers: Collection[str] = ()) -> "Table":
        """The table for a caller who knows what some columns hold, which settles how their value labels read."""
        table = copy.copy(self)
        table._spellings = dict.fromkeys(map(self.find, words), "words")
        table._spellings |= dict.fromkeys(map(self.find, numbers), "numbers")
        return table

    def read(self, reader: ColumnReader) -> pl.Series:
        """A column as identifiers, text, numbers or times."""
        wanted = reader.wanted
        cells, fault = self._cells_of(wanted.name, wanted.missing_codes, _SPELLINGS[wanted.kind])
        return reader.read(cells, self._notation, fault)

    def place(self, row: int) -> str:
        """A data row, counted from 0, as the user would look it up: 'row 17'."""
        data_rows_above_each_gap = self._empty - np.arange(len(self._empty))
        return f"row {self._first_row + row + np.searchsorted(data_rows_above_each_gap, row, side='right')}"

    def column(self, name: str, missing_codes: Collection[str | float] = (), categorical: bool = False) -> Column:
        """A column's values. Unless it is `categorical`, words among numbers are an error."""
        codes = (*self._missing_codes, *missing_codes)
        if not categorical and self._spellings.get(self.find(name)) == "numbers":
            return Column(self.numbers(name, missing_codes), {})
        cells, fault = self._cells_of(name, codes)
        return to_column(cells, self._notation, fault, codes, categorical)

    def numbers(self, name: str, missing_codes: Collection[str | float] = ()) -> Floats:
        """A column that can hold nothing but numbers."""
        codes = (*self._missing_codes, *missing_codes)
        cells, fault = self._cells_of(name, codes, "numbers")
        return to_numbers(cells, self._notation, fault, codes).to_numpy(writable=True)

    def texts(self, name: str) -> list[str | None]:
        """A column as it is spelt, with None for what is missing."""
        return to_text(*self._cells_of(name, self._missing_codes), self._missing_codes).to_list()

    def identifiers(self, name: str) -> tuple[Integers, Callable[[int], str]]:
        """A code for each row, from 0 up in the ids' sorted order, and the id that a code stands for."""
        return to_identifiers(*self._cells_of(name, spelling="codes"))

    def frame(self) -> pl.DataFrame:
        """The data rows as given, with codes and not their labels. A repeated header gains a number: 'age (2)'."""
        columns: dict[str, pl.Series] = {}
        for at, name in enumerate(self.names):
            unique, repeat = name, 1
            while unique in columns or (repeat > 1 and unique in self.names):
                repeat += 1
                unique = f"{name} ({repeat})"
            columns[unique] = self._data(at).cast(self._types[at])
        return pl.DataFrame(columns)

    def _position(self, name: str) -> int | None:
        alike = self._positions.get(folded(name), [])
        matches = [at for at in alike if self.names[at] == name] or alike
        if len(matches) > 1:
            which = listing(f"'{self.names[at]}' (column {at + 1})" for at in matches)
            raise InputError(f"{self.source}: '{name}' could mean any of {which}. Rename all but one.")
        return matches[0] if matches else None

    def _data(self, at: int) -> pl.Series:
        cells = self._cells.to_series(at)
        if not len(self._empty):
            return cells
        keep = np.ones(len(cells), dtype=bool)
        keep[self._empty] = False
        return cells.filter(pl.Series(keep))

    def _cells_of(
        self, name: str, missing_codes: Collection[str | float] = (), spelling: Spelling | None = None
    ) -> tuple[pl.Series, Fault]:
        header = self.header(name)
        header, spelling = self._respelt.get(header) or (header, spelling or self._spellings.get(header, "either"))
        cells = self._data(self.names.index(header))

        def fault(row: int, problem: str) -> InputError:
            text = "" if cells[row] is None else " ".join(str(cells[row]).split())
            text = "".join(sign if sign.isprintable() else "?" for sign in text[: _LONGEST_QUOTE + 1])
            shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
            cell = f"'{shown}'" if shown else "the blank cell"
            return InputError(f"{self.source}: {self.place(row)}, column '{header}': {cell} {problem}")

        if labels := self._value_labels.get(header):
            cells = decoded(header, cells, labels, spelling, missing_codes, fault)
        return cells, fault


def read_table(
    source: str | os.PathLike[str] | Any,
    *,
    expected: Collection[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: Mark | None = None,
    missing_codes: Collection[str | float] = (),
    may_be_empty: bool = False,
) -> Table:
    """Read a local CSV, TSV (either may be gzipped), Parquet, spreadsheet, SAS, Stata or SPSS file, or a data frame.

    `expected` are names that the caller hopes to find. They help to pick the header row, the separator
    and the sheet, and need not all be there. `missing_codes` hold for every column but identifiers.
    """
    name = _name_of(source)
    with located(name):
        _check_decimal(decimal)
        if not isinstance(missing_codes, list | tuple | set | frozenset):
            raise InputError("`missing_codes` must be a list of values, such as [999, 'unknown'].")
        if isinstance(source, str | os.PathLike):
            grid, sha256 = File(Path(source), expected, sheet, encoding, decimal).whole()
        else:
            grid, sha256 = from_frame(source), None
        table = Table(name, grid, decimal, sha256, missing_codes)
        if not table.height and not may_be_empty:
            if sha256 and not grid.header:
                raise InputError(_EMPTY)
            raise InputError("there are no rows of data under the header. Check that it is the right table.")
        return table


def read_batches(
    source: str | os.PathLike[str] | Any,
    *,
    expected: Collection[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: Mark | None = None,
) -> Iterator[Table]:
    """As `read_table`, but delimited text of any size comes some rows at a time, and there may be no rows."""
    name = _name_of(source)
    with located(name):
        _check_decimal(decimal)
        if not isinstance(source, str | os.PathLike):
            yield Table(name, from_frame(source), decimal)
            return
        for grid in File(Path(source), expected, sheet, encoding, decimal).batches():
            if not grid.header:
                raise InputError(_EMPTY)
            yield Table(name, grid, decimal)


def _name_of(source: Any) -> str:
    return str(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the data frame"


def _check_decimal(decimal: Mark | None) -> None:
    if decimal not in (None, ".", ","):
        raise InputError(f'`decimal` is {decimal!r}. Set it to "." or ",".')
