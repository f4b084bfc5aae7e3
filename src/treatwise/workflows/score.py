"""The `score` verb: add a clinical score to each row of a table."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from treatwise.arrays import Floats, Mask
from treatwise.errors import InputError, counted, listing, suggestion
from treatwise.expressions.text import is_word, text_code
from treatwise.files import FilePath
from treatwise.records.cells import Column, Mark
from treatwise.records.tables import Table, read_table
from treatwise.scores import score_named
from treatwise.scores.definition import Choice, Quantity, Score
from treatwise.workflows.rows import frame_csv, with_columns
from treatwise.writing import check_writable, write_files


@dataclass(frozen=True, repr=False, eq=False)
class Scored:
    """A table's scores. A row is counted in `blanks` under every cause that applies to it."""

    title: str
    values: Floats  # NaN where the score is blank
    frame: pl.DataFrame  # the input rows, and the score last
    blanks: Mapping[str, int]
    warnings: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"{self.title}: scored {np.isfinite(self.values).sum():,} of {counted(len(self.values), 'row')}."

    @property
    def notes(self) -> list[str]:
        blanks = (f"Blank in {counted(rows, 'row')}: {cause}." for cause, rows in self.blanks.items())
        return [*blanks, *(f"Warning: {warning}" for warning in self.warnings)]

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes])


def score(
    name: str,
    table: FilePath | Any,
    *,
    out: FilePath | None = None,
    columns: Mapping[str, str] | None = None,
    missing_codes: Collection[str | float] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: Mark | None = None,
) -> Scored:
    """Score each row of a file or data frame, and with `out` write the rows and a column `name` as CSV.

    `columns` gives the header of each input that the table calls something else.
    """
    chosen = score_named(name)
    headers = _headers(chosen, columns or {})
    inputs = [Path(table)] if isinstance(table, str | os.PathLike) else []
    if out is not None:
        check_writable([Path(out)], inputs)
    rows = read_table(table, expected=list(headers.values()), sheet=sheet, encoding=encoding, decimal=decimal)
    read = _read_inputs(chosen, rows, headers, missing_codes)
    given = {key: column.values for key, column in read.items()}

    values = chosen(*given.values())
    blanks = {}
    for cause, where in _causes(chosen, read):
        if where.any():
            blanks[cause] = int(where.sum())
            values[where] = np.nan
    scores = pl.Series(values, nan_to_null=True)
    frame = with_columns(rows, {name: scores.cast(pl.Int64) if chosen.in_points else scores})
    if out is not None:
        write_files({Path(out): frame_csv(frame)}, inputs)
    return Scored(chosen.title, values, frame, blanks, tuple(_odd_medians(chosen, given, headers)))


def _headers(chosen: Score, columns: Mapping[str, str]) -> dict[str, str]:
    for key in columns:
        if key not in chosen.inputs:
            raise InputError(f"{chosen.name} has no input '{key}'. {suggestion(key, chosen.inputs, 20)}")
    return {key: columns.get(key, key) for key in chosen.inputs}


def _read_inputs(
    chosen: Score, table: Table, headers: Mapping[str, str], missing_codes: Collection[str | float]
) -> dict[str, Column]:
    """Each input's column, checked. One that only some rows need is ignored in the others."""
    found = {key: table.find_loosely(header) for key, header in headers.items()}
    absent = [key for key in headers if not found[key] and (key not in chosen.needed_when or headers[key] != key)]
    if absent:
        raise _no_columns(chosen, table, absent, headers)
    kinds = {header: chosen.inputs[key] for key, header in found.items() if header}
    table = table.expecting(
        words=[header for header, kind in kinds.items() if isinstance(kind, Choice) and kind.kind.is_text],
        numbers=[header for header, kind in kinds.items() if isinstance(kind, Quantity)],
    )
    read = {
        key: table.column(header, missing_codes, categorical=True)
        if header
        else Column(np.full(table.height, np.nan), {})
        for key, header in found.items()
    }
    given = {key: column.values for key, column in read.items()}
    # Inputs that decide whether another is needed come earlier, so they have been checked by then.
    for key, described in chosen.inputs.items():
        column, header = read[key], found[key]
        if key in chosen.needed_when:
            needed = chosen.needed_when[key](given)
            if not header and needed.any():
                raise _no_columns(chosen, table, [key], headers)
            column = Column(np.where(needed, column.values, np.nan), column.labels)
        if isinstance(described, Choice):
            column = _respelt(column, described)
        for where, problem in _faults(key, described, column.values):
            if where.any():
                row = int(where.argmax())
                more = f" (like {counted(others, 'other cell')})" if (others := int(where.sum()) - 1) else ""
                cell = _quoted(column, column.values[row])
                raise InputError(f"{table.source}: {table.place(row)}, column '{header}': {cell}{more} {problem}")
        read[key] = column
    return read


def _no_columns(chosen: Score, table: Table, absent: list[str], headers: Mapping[str, str]) -> InputError:
    first = absent[0]
    spare = [name for name in table.names if name.casefold() not in chosen.inputs] or table.names
    return InputError(
        f"{table.source}: {chosen.name} needs {listing((repr(headers[key]) for key in absent), 20)}, "
        f"which the table lacks. Add {'it' if len(absent) == 1 else 'them'}, or name the header to use, "
        f"as in --column {first}=HEADER. {suggestion(headers[first], spare)}"
    )


def _respelt(column: Column, choice: Choice) -> Column:
    values = column.values
    for spelling, level in choice.spellings.items():
        if (code := text_code(spelling)) in column.labels:
            values = np.where(values == code, text_code(level), values)
    return Column(values, column.labels)


def _faults(key: str, described: Quantity | Choice, values: Floats) -> Iterator[tuple[Mask, str]]:
    """The cells that show a column to be coded or measured in another way, and what to say of them."""
    otherwise = "correct it, leave it blank, or declare it with --missing-code."
    if isinstance(described, Choice):
        codes = ~np.isnan(values) & ~is_word(values) & ~described.possible(values)
        levels = _either(described.levels) if described.kind.is_text else "no or yes (0 or 1)"
        yield codes, f"is a code that could mean anything. Write {key} as {levels}, or else {otherwise}"
        return
    yield is_word(values), f"is not a plain number. {otherwise.capitalize()}"
    low, high = described.plausible
    problem = f"is not plausible for {key} ({low:g} to {high:,g} {described.unit})."
    for where, hint in ((values < low, described.if_low), (values > high, described.if_high)):
        yield where, f"{problem} {hint} Otherwise {otherwise}" if hint else f"{problem} {otherwise.capitalize()}"
    if described.whole:
        yield values % 1 > 0, f"is not a whole number, which {key} must be. {otherwise.capitalize()}"


def _causes(chosen: Score, read: Mapping[str, Column]) -> Iterator[tuple[str, Mask]]:
    """Each reason for a blank score, and the rows that it applies to."""
    given = {key: column.values for key, column in read.items()}
    for key, described in chosen.inputs.items():
        lacking, blank = chosen.lacks(key, given), np.isnan(given[key])
        yield f"{key} is missing", lacking & blank
        if isinstance(described, Choice) and (unknown := lacking & ~blank).any():
            words = sorted(_quoted(read[key], code) for code in np.unique(given[key][unknown]))
            yield f"{key} is {listing(words, 4)}, not {_either(described.levels)}", unknown
        if key in chosen.validated:
            low, high = chosen.validated[key]
            span = f"{low:g} and over" if high == math.inf else f"{low:g} to {high:g}"
            yield f"{key} is outside the score's range of {span}", chosen.outside(key, given[key])


def _odd_medians(chosen: Score, given: Mapping[str, Floats], headers: Mapping[str, str]) -> Iterator[str]:
    for key, described in chosen.inputs.items():
        if not isinstance(described, Quantity) or math.isinf(min(-described.lowest_median, described.highest_median)):
            continue
        known = given[key][~np.isnan(given[key])]
        if len(known) and not described.lowest_median <= (median := np.median(known)) <= described.highest_median:
            hint = described.if_low if median < described.lowest_median else described.if_high
            yield f"column '{headers[key]}' has an unusual median, {median:g} {described.unit}. {hint}"


def _quoted(column: Column, value: float) -> str:
    return repr(column.labels.get(value, f"{value:.10g}")[:60])


def _either(levels: tuple[str, ...]) -> str:
    return f"{', '.join(levels[:-1])} or {levels[-1]}"
