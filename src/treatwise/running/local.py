"""Worker processes on this machine, which share one copy of the data, and how many of them fit in memory."""

import mmap
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from treatwise.errors import InputError
from treatwise.running.batches import Lost, Submit, imported, run_batch
from treatwise.running.parcel import ALIGNMENT, Parcel
from treatwise.running.processes import Processes
from treatwise.version import __version__

IDLE_WORKER_BYTES = 200_000_000
SHARE_OF_FREE_MEMORY = 0.6
_ASSUMED_FREE_BYTES = 4 * 2**30  # where the system does not say
# For each version of Linux's control groups: the folder, the file of the limit, and the key of what is in use.
_CONTROL_GROUPS = (("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss"))
_KILLED = "one was killed, perhaps for want of memory"


def cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def free_memory(root: Path = Path("/")) -> int:
    """Bytes, within the limits of any container or batch job that this process runs in."""

    def text(path: Path) -> str:
        try:
            return path.read_text()
        except OSError:
            return ""

    def number(key: str, path: Path) -> int:
        found = re.search(rf"^{key}:? +(\d+)", text(path), re.MULTILINE)
        return int(found[1]) if found else 0

    free = 1024 * number("MemAvailable", root / "proc/meminfo")
    if not free:
        try:
            free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        except (AttributeError, ValueError, OSError):
            free = _ASSUMED_FREE_BYTES
    own = re.findall(r"^\d+:(?:memory)?:/(.*)$", text(root / "proc/self/cgroup"), re.MULTILINE)
    for group in {Path(), *(each for name in own for each in (Path(name), *Path(name).parents))}:
        for kind, limit, key in _CONTROL_GROUPS:
            folder = root / "sys/fs/cgroup" / kind / group
            if (most := text(folder / limit).strip()).isdigit():
                free = min(free, int(most) - number(key, folder / "memory.stat"))
    return free


def affordable(data: int, growth: float) -> int:
    """How many workers fit beside their shared copy of `data` bytes, if each needs `growth` times that."""
    return int((SHARE_OF_FREE_MEMORY * free_memory() - data) // (IDLE_WORKER_BYTES + growth * data))


class LocalWorkers:
    def __init__(self, count: int) -> None:
        self._count, self._pool = count, Processes(count)

    def warm(self, module: str) -> None:
        """Start the processes now, and have them import what their tasks will need."""
        with suppress(BrokenExecutor):  # the first task will report it
            for _ in range(self._count):
                self._pool.submit(imported, module)

    def slots(self) -> int:
        return self._count

    @contextmanager
    def holding(self, parcel: Parcel) -> Iterator[Submit]:
        def submit(indices: Sequence[int]) -> "Future[Parcel]":
            try:
                return self._pool.submit(_run_mapped, path, places, indices, __version__)
            except BrokenExecutor:
                raise Lost(_KILLED) from None

        with _private_file([np.frombuffer(parcel.outline, np.uint8), *parcel.buffers]) as (path, places):
            yield submit

    def result(self, future: "Future[Parcel]") -> Parcel:
        try:
            return future.result()
        except BrokenExecutor:
            raise Lost(_KILLED) from None
        except InputError:
            raise
        except Exception as error:  # if the fault is the task's own, doing it here raises it again
            raise Lost(f"one failed with {type(error).__name__}") from None

    def close(self) -> None:
        self._pool.close()


@contextmanager
def _private_file(buffers: Sequence[np.ndarray]) -> Iterator[tuple[str, list[slice]]]:
    """A file that only this user can read, and where each buffer is in it."""
    with ExitStack() as cleanup:
        try:
            handle, path = tempfile.mkstemp(prefix="treatwise-")
            # On Linux it needs no name, and then even a killed run leaves no patient data behind.
            if os.path.exists(nameless := f"/proc/{os.getpid()}/fd/{handle}"):
                os.unlink(path)
                path = nameless
            else:
                cleanup.callback(_remove, path)
            cleanup.callback(os.close, handle)
            with open(handle, "wb", closefd=False) as file:
                places = []
                for buffer in buffers:
                    file.write(bytes(-file.tell() % ALIGNMENT))
                    places.append(slice(file.tell(), file.tell() + len(buffer)))
                    file.write(buffer.data)
        except OSError as error:
            raise Lost(f"their data cannot be written to the temporary folder ({error.strerror})") from None
        yield path, places


def _remove(path: str) -> None:
    for _ in range(20):  # Windows keeps a file until the last worker has let go of it
        with suppress(PermissionError):
            return Path(path).unlink(missing_ok=True)
        time.sleep(0.1)
    return None


def _run_mapped(path: str, places: list[slice], indices: Sequence[int], version: str) -> Parcel:
    with open(path, "rb") as file:
        memory = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    outline, *buffers = (memory[place] for place in places)
    return run_batch(Parcel(outline.tobytes(), buffers), indices, version)
