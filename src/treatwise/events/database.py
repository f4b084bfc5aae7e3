"""A private DuckDB database that stays within a memory limit and never reaches the network."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from treatwise.errors import InputError
from treatwise.writing import working_folder

DEFAULT_MEMORY = "2GB"
_MEMORY = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([MGT])i?B\s*", re.IGNORECASE)
_MEGABYTES = {"M": 1, "G": 1_000, "T": 1_000_000}
_MEGABYTES_A_THREAD = 250  # with less, DuckDB's sorts and joins cannot spill


class Database:
    """The connection, and a folder for whatever does not fit in memory."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path):
        self.connection = connection
        self.folder = folder

    def run(self, query: str, *parameters: object) -> None:
        self.connection.execute(query, parameters or None)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, parameters or None).fetchall()

    def row(self, query: str, *parameters: object) -> tuple[Any, ...]:
        return self.rows(query, *parameters)[0]

    def value(self, query: str, *parameters: object) -> Any:
        return self.row(query, *parameters)[0]

    def frame(self, query: str) -> pl.DataFrame:
        return pl.DataFrame(self.connection.sql(query))

    def save(self, name: str, frame: pl.DataFrame) -> Path:
        """Put a frame in a working file, which is about to be read back."""
        path = self.folder / f"{name}.parquet"
        try:
            frame.write_parquet(content := io.BytesIO(), compression="lz4", statistics=False)
            path.write_bytes(content.getbuffer())
        except OSError as error:
            raise duckdb.IOException(error.strerror) from None
        return path

    def keep(self, name: str, query: str, *parameters: object) -> None:
        self.run(f"CREATE OR REPLACE TABLE {name} AS {query}", *parameters)


@contextmanager
def opened(memory: str = DEFAULT_MEMORY, jobs: int | None = None) -> Iterator[Database]:
    found = _MEMORY.fullmatch(memory)
    megabytes = int(float(found[1]) * _MEGABYTES[found[2].upper()]) if found else 0
    if not _MEGABYTES_A_THREAD <= megabytes <= 1e9:
        raise InputError(f"`memory` is '{memory}'. Give a size of {_MEGABYTES_A_THREAD}MB or more, such as 4GB.")
    with working_folder() as folder:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": f"{megabytes}MB",
            "threads": min(jobs or os.cpu_count() or 1, megabytes // _MEGABYTES_A_THREAD),
            "temp_directory": os.path.join(folder, "spill"),
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            try:
                yield Database(connection, folder)
            except duckdb.OutOfMemoryException:
                raise InputError(
                    f"the work did not fit in {memory} of memory and the free space in {folder.parent}. Raise "
                    "`memory`, lower `jobs`, or point TMPDIR at a larger disk."
                ) from None
            except duckdb.IOException as error:
                raise InputError(
                    f"a file could not be read or written ({error}). Check the free space in {folder.parent}, "
                    "or point TMPDIR at a larger disk."
                ) from None


def number_list(numbers: Iterable[int]) -> str:
    """Whole numbers for `IN (...)`. With none, nothing is in it."""
    return ", ".join(str(int(number)) for number in numbers) or "-1"


def literal(number: float) -> str:
    return f"'{float(number)!r}'::DOUBLE"
