"""Lets NumPy reuse freed memory, in a process of our own or in one that Dask started.

glibc hands freed memory back, and the next temporary array faults its pages in afresh. Under Dask, which sets
MALLOC_TRIM_THRESHOLD_, every array over 128 kB does, and that takes several times as long as the arithmetic.
"""

import ctypes
import gc
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_GLIBC_DEFAULT = 2**17
# Each setting's number in malloc.h, and its value during tasks. The thresholds are the highest that glibc would reach
# by itself. A thread's heaps of 64 MB are unmapped whenever they empty, unless the padding is as large.
_SETTINGS = {"TRIM_THRESHOLD": (-1, 2**26), "TOP_PAD": (-2, 2**26), "MMAP_THRESHOLD": (-3, 2**25)}
_OBJECTS_BETWEEN_COLLECTIONS = 10_000  # at Python's 700, a tenth of importing goes on looking for cycles


def tune_own_process() -> None:
    """For a command or a local worker. A process that calls the library keeps its own settings."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for number, value in _SETTINGS.values():
            mallopt(number, value)


@cache
def _at_start() -> dict[str, int]:
    """What glibc read. Starting a LocalCluster changes `os.environ`, but not the allocator of the process that does."""
    try:
        environment = Path("/proc/self/environ").read_text("latin-1")
    except OSError:
        return {}
    found = re.findall(rf"(?:^|\0)MALLOC_({'|'.join(_SETTINGS)})_=([0-9]{{1,9}})(?=\0)", environment)
    return {name: int(value) for name, value in found}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The settings are put back afterwards, since Dask relies on them to tell how much memory a worker is using."""
    if not (before := _at_start()) or not (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        yield
        return
    for number, value in _SETTINGS.values():
        mallopt(number, value)
    try:
        yield
    finally:
        for name, (number, _) in _SETTINGS.items():
            mallopt(number, before.get(name, _GLIBC_DEFAULT))
