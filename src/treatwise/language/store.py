"""What language models were asked and what they gave, kept where only this user can read it."""

import hashlib
import logging
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from treatwise.errors import InputError

FOLDER_VARIABLE = "TREATWISE_CACHE"


def cache_folder() -> Path:
    if named := os.environ.get(FOLDER_VARIABLE):
        return Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "treatwise"


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class Store:
    """A cache by key and a log, for any number of threads and processes."""

    def __init__(self, name: str) -> None:
        self._folder, self._lock = cache_folder(), threading.Lock()
        self.log_file = self._folder / f"{name}.log.jsonl"
        with self._guarded():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = self._folder / f"{name}.sqlite"
            if not self._opens_whole(path):
                logging.getLogger("treatwise").warning(f"{path} was damaged, so the cache starts again empty.")
                self._database.close()
                path.unlink(missing_ok=True)
                self._opens_whole(path)

    def _opens_whole(self, path: Path) -> bool:
        path.touch(mode=0o600)  # SQLite gives its journal the same permissions
        self._database = sqlite3.connect(path, timeout=60, check_same_thread=False)
        try:
            self._database.execute("CREATE TABLE IF NOT EXISTS cache (key BLOB PRIMARY KEY, value BLOB)")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            return False
        # SQLite would read the rest of a last page that was cut short as zeros.
        return not path.stat().st_size % self._database.execute("PRAGMA page_size").fetchone()[0]

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """The values of those keys that are kept."""
        with self._guarded():
            query = "SELECT key, value FROM cache WHERE key = ?"
            return dict(row for key in keys for row in self._database.execute(query, (key,)))

    def put(self, values: Mapping[bytes, bytes]) -> None:
        with self._guarded(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO cache VALUES (?, ?)", values.items())

    def log(self, line: str) -> None:
        with self._guarded():
            self.log_file.touch(mode=0o600)
            with self.log_file.open("ab", buffering=0) as file:
                file.write(line.encode() + b"\n")

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"{self._folder}: the cache cannot be used ({error}). Delete it, or set {FOLDER_VARIABLE} to a "
                "folder that you can write in."
            ) from None
