"""What any worker does with a batch of tasks, and what a set of workers must offer."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from pickle import PicklingError
from typing import Any, Protocol, TypeAlias

from threadpoolctl import threadpool_limits

from treatwise.errors import InputError
from treatwise.running import allocator
from treatwise.running.parcel import Parcel, packed
from treatwise.version import __version__

#: Starts some tasks, and gives a future for the packed result of `run_batch`.
Submit: TypeAlias = Callable[[Sequence[int]], Any]


class Lost(Exception):
    """A worker went away, with its tasks or with the data."""


class Workers(Protocol):
    def slots(self) -> int:
        """How many batches to have under way. It raises if none ever will."""

    def holding(self, parcel: Parcel) -> AbstractContextManager[Submit]:
        """Send the data, and release it afterwards."""

    def result(self, future: Any) -> Parcel:
        """A finished future's result. It raises `Lost`, or what the task raised."""


class _Shared:
    """A setting of the whole process. A Dask worker's tasks overlap, so only the last to end lifts it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._lock, self._users, self._held = setting, threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._held.enter_context(self._setting())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._held.close()


one_thread = _Shared(lambda: threadpool_limits(1))  # sums split over threads would round differently
reusing_memory = _Shared(allocator.reusing_memory)


def parcel_of(work: Callable[[int], Any]) -> Parcel:
    try:
        return packed(work)
    except (TypeError, PicklingError) as error:
        raise InputError(f"the learner cannot be sent to a worker ({error}). Choose one that can be pickled.") from None


def imported(module: str) -> None:
    import_module(module)  # a module cannot be sent back


def timed(work: Callable[[int], Any], indices: Sequence[int]) -> tuple[list[Any], float]:
    """The tasks' results, and the seconds that each took."""
    started = time.perf_counter()
    results = [work(index) for index in indices]
    return results, (time.perf_counter() - started) / len(indices)


def run_batch(parcel: Parcel, indices: Sequence[int], version: str) -> Parcel:
    if version != __version__:  # a worker may join after the cluster was checked
        raise InputError(f"a worker has treatwise {__version__}, and this is {version}. Install the same on both.")
    try:
        work = parcel.opened()
    except ImportError as error:
        raise InputError(f"a worker lacks a package ({error}). Install it there.") from None
    with one_thread(), reusing_memory():
        return packed(timed(work, indices))
