"""Read SAS, Stata and SPSS files with their variable labels, value labels and missing codes."""

import atexit
import faulthandler
import io
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from treatwise.errors import InputError, located
from treatwise.extras import require
from treatwise.files import read_bytes
from treatwise.records.grids import Grid, check_shape
from treatwise.running.processes import Processes

# Each suffix's program, and pyreadstat's function for it.
FORMATS = {
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
}
MAX_CATALOGUE_BYTES = 2**28
BATCH_CELLS = 20_000_000  # pyreadstat makes a Python object of each
_IDLE_SECONDS = 10


def catalogue_of(path: Path) -> Path | None:
    """The format catalogue beside a SAS file: the one of its own name, or else formats.sas7bcat."""
    if path.suffix.lower() not in (".sas7bdat", ".xpt"):
        return None
    try:
        beside = {file.name.lower(): file for file in path.parent.iterdir()}
    except OSError as error:
        raise InputError(f"its folder cannot be searched for a catalogue ({error.strerror}). Move it.") from None
    return beside.get(f"{path.stem.lower()}.sas7bcat") or beside.get("formats.sas7bcat")


def read_labelled(content: bytes, path: Path, encoding: str) -> Grid:
    """The cells as they are stored. Those that the file declares or tags as missing are null."""
    program, function = FORMATS[path.suffix.lower()]
    require("stats", f"reading {program} files")
    if _is_cut_short(content):
        raise InputError(f"this is not a {program} file, or it is damaged or cut short. Copy or export it again.")
    # These files state their encoding, and only a stated one that is wrong needs replacing.
    options: dict[str, Any] = {"encoding": None if encoding == "utf-8" else encoding, "output_format": "polars"}
    about = _read_apart(program, function, content, metadataonly=True, **options)[1]
    check_shape(about.number_rows or 0, about.number_columns)
    size, batches = max(BATCH_CELLS // max(about.number_columns, 1), 1), list[pl.DataFrame]()
    while not batches or (batches[-1].height == size and size * len(batches) != about.number_rows):
        rows = {"row_offset": size * len(batches), "row_limit": size}
        batches.append(_read_apart(program, function, content, **rows, **options)[0])
        check_shape(sum(batch.height for batch in batches), about.number_columns)
    cells = pl.concat(batches, how="vertical_relaxed", rechunk=False)
    # Widened, Stata's 27.1 would be 27.100000381.
    singles = [name for name in cells.columns if about.readstat_variable_types[name] == "float"]
    cells = cells.cast({name: pl.Float32 for name in singles if cells.schema[name] == pl.Float64})
    value_labels = about.variable_value_labels
    if catalogue := catalogue_of(path):
        with located(f"its catalogue {catalogue.name}"):
            stored = read_bytes(catalogue, MAX_CATALOGUE_BYTES)
            formats = _read_apart("SAS catalogue", "read_sas7bcat", stored, **options)[1].value_labels
        formats = {_format_name(name): labels for name, labels in formats.items()}
        used = {name: _format_name(form) for name, form in about.variable_to_label.items()}
        value_labels = {name: formats[form] for name, form in used.items() if form in formats}
    return Grid(
        cells.columns,
        cells,
        labels={name: text for name, label in about.column_names_to_labels.items() if (text := (label or "").strip())},
        value_labels={name: _of_its_type(labels, cells[name]) for name, labels in value_labels.items()},
    )


@cache
def _reader() -> Processes:
    atexit.register(_reader.cache_clear)  # left to the interpreter's last moments, loky prints an error
    return Processes(1, _IDLE_SECONDS)


def _read_apart(program: str, function: str, content: bytes, **options: Any) -> Any:
    """Call pyreadstat in another process, since its C library can crash on a damaged file."""
    try:
        return _reader().submit(_read, program, function, content, options).result()
    except KeyboardInterrupt:
        _reader().close()
        _reader.cache_clear()
        raise
    except BrokenExecutor:
        _reader.cache_clear()
        raise InputError(
            f"the {program} reader crashed, so the file is damaged or too large for memory. Copy or export it again."
        ) from None


def _read(program: str, function: str, content: bytes, options: dict[str, Any]) -> Any:
    import pyreadstat

    faulthandler.disable()  # or a crash would print a traceback
    with _faults(program):
        return getattr(pyreadstat, function)(io.BytesIO(content), **options)


def _is_cut_short(content: bytes) -> bool:
    """Where pyreadstat would not notice: a transport file has no row count, and Stata's value labels come last."""
    if content.startswith(b"HEADER RECORD"):
        return len(content) % 80 > 0
    return content.startswith(b"<stata_dta>") and b"</stata_dta>" not in content[-100:]


def _format_name(form: str) -> str:
    """SAS writes a width after the name: ARM8. is the format ARM."""
    return form.upper().rstrip("0123456789.")


def _of_its_type(labels: dict[Any, str], cells: pl.Series) -> dict[Any, str]:
    """Without the labels of tagged missing values such as .a, whose codes are letters."""
    kind = int | float if cells.dtype.is_numeric() else str if cells.dtype == pl.String else type(None)
    return {code: label.strip() for code, label in labels.items() if isinstance(code, kind) and label.strip()}


@contextmanager
def _faults(program: str) -> Iterator[None]:
    import pyreadstat

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "column .* is duplicated")
            yield
    except InputError:
        raise
    except (OverflowError, pl.exceptions.InvalidOperationError):
        raise InputError("it holds a date outside the years 1 to 9999. Correct it, or export it as CSV.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, TypeError, Warning) as error:
        if isinstance(error, UnicodeError) or any(word in str(error) for word in ("encoding", "character set")):
            raise InputError(
                'its text is not in the expected encoding. Set `encoding`, such as encoding = "cp1252".'
            ) from None
        raise InputError(
            f"this is not a {program} file, or it is damaged ({error}). Copy or export it again."
        ) from None
