"""Shares numbered tasks among the workers of the run in progress. Outside a run, they are done one after another."""

import logging
import math
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from treatwise.errors import InputError
from treatwise.running.batches import Lost, Workers, one_thread, parcel_of, reusing_memory, timed
from treatwise.running.checkpoint import Checkpoint
from treatwise.running.parcel import Parcel

if TYPE_CHECKING:
    from treatwise.running.cluster import ClusterWorkers
    from treatwise.running.local import LocalWorkers

SECONDS_WORTH_STARTING = 2.5
SECONDS_WORTH_SENDING = 0.3  # to workers that have started
SECONDS_A_BATCH = 1.0
MAX_LOSSES = 3  # in a row, with no task finished between them
Progress: TypeAlias = Callable[[int, int], None]  # tasks done, and in all
Result = TypeVar("Result")
_log = logging.getLogger("treatwise")


class Job:
    """Some tasks, and the results that have come in."""

    def __init__(self, work: Callable[[int], Any], count: int, keep: Callable[[Mapping[int, Any]], None]) -> None:
        self.work, self.count, self._keep = work, count, keep
        self.results: dict[int, Any] = {}
        self.each = math.inf  # seconds a task

    def waiting(self) -> list[int]:
        return [index for index in range(self.count) if index not in self.results]

    def finished(self, indices: Sequence[int], results: Sequence[Any], each: float) -> None:
        found = dict(zip(indices, results, strict=True))
        self.results |= found
        self.each = min(self.each, max(each, 1e-6))  # the first task also pays for imports
        self._keep(found)


class Run:
    """Where one study's tasks go, and where they are saved."""

    def __init__(self, jobs: int | None = 1, cluster: Any = None) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"`jobs` is {jobs}. Give 1 or more, or leave it out.")
        if jobs is not None and cluster is not None:
            raise InputError("`jobs` counts workers on this machine, and a cluster has its own. Give one of the two.")
        self.checkpoint: Checkpoint | None = None
        self._jobs, self._seconds_alone = jobs, 0.0
        self._to_import: str | None = None
        self._local: LocalWorkers | None = None
        self._cluster: ClusterWorkers | None = None
        if cluster is not None:
            from treatwise.running import cluster as remote

            self._cluster = remote.ClusterWorkers(cluster)

    def save_in(self, folder: Path, given: Mapping[str, str]) -> None:
        """Keep replicates in this folder, and use those there if they were found from the same `given`."""
        self.checkpoint = Checkpoint(folder, given)

    def expect(self, tasks: int, needing: str, then: str | None) -> None:
        """Overlap slow imports with other work: the module that these tasks need, and one needed after them."""
        self._to_import = then
        if self._cluster and tasks:
            self._cluster.warm(needing)
        elif self._jobs and self._jobs > 1 and tasks > 1:
            from treatwise.running import local

            self._local = local.LocalWorkers(min(self._jobs, tasks))
            self._local.warm(needing)

    @contextmanager
    def _importing(self) -> Iterator[None]:
        """While this process only waits for workers."""

        def attempt(module: str | None) -> None:
            with suppress(Exception):  # it is raised again where the module is used
                if module:
                    import_module(module)

        thread = threading.Thread(target=attempt, args=[self._to_import], daemon=True)
        thread.start()
        yield
        thread.join()  # two threads in one package's circular imports could see it half made

    def do(self, job: Job, growth: float) -> None:
        if self._cluster:
            with self._importing():
                _on_cluster(job, self._cluster)
            return
        offered = self._jobs == 1
        with one_thread():
            for index in job.waiting():
                if not offered and job.count - len(job.results) > 1 and self._would_pay(job):
                    offered = True
                    self._on_local_workers(job, growth)
                if index not in job.results:
                    results, seconds = timed(job.work, [index])
                    self._seconds_alone += seconds
                    job.finished([index], results, seconds)

    def _would_pay(self, job: Job) -> bool:
        # Many small jobs, as in cross-fitting, pay for the start together.
        ready = self._local or self._seconds_alone > 2 * SECONDS_WORTH_STARTING
        left = job.each * (job.count - len(job.results))
        return bool(self._jobs) or (SECONDS_WORTH_SENDING if ready else SECONDS_WORTH_STARTING) < left < math.inf

    def _on_local_workers(self, job: Job, growth: float) -> None:
        from treatwise.running import local

        if (count := min(self._jobs or local.cores(), job.count - len(job.results))) < 2:
            return
        try:
            parcel = parcel_of(job.work)
        except InputError:
            self._go_alone("the learner cannot be pickled")
            return
        if not self._jobs and (count := min(count, local.affordable(sys.getsizeof(parcel), growth))) < 2:
            return
        if self._local is None or self._local.slots() < count:
            self._close_local()
            self._local = local.LocalWorkers(count)
        with self._importing():
            try:
                _share(job, self._local, parcel, count)
            except Lost as why:
                self._go_alone(str(why))

    def _go_alone(self, why: str) -> None:
        _log.warning(f"Going on without workers: {why}.")
        self._jobs = 1
        self._close_local()

    def _close_local(self) -> None:
        if self._local:
            self._local.close()
            self._local = None

    def close(self) -> None:
        self._close_local()
        if self._cluster:
            self._cluster.close()


def _on_cluster(job: Job, workers: Workers) -> None:
    losses = 0
    while (before := len(job.results)) < job.count:
        try:
            _share(job, workers, parcel_of(job.work))
        except Lost as why:
            losses = 1 if len(job.results) > before else losses + 1
            workers.slots()
            if losses == MAX_LOSSES:
                raise InputError(
                    f"the cluster keeps losing its workers or their data ({why}). Give each worker more memory or "
                    "fewer threads, and run this again."
                ) from None
            _log.warning("The cluster lost the data with a worker, so it is sent again.")


def _share(job: Job, workers: Workers, parcel: Parcel, most: float = math.inf) -> None:
    """Keep each slot busy with a batch of about a second, and smaller ones towards the end."""
    waiting, slots = job.waiting(), min(workers.slots(), most)
    started: dict[Any, list[int]] = {}
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with workers.holding(parcel) as submit:
        while waiting or started:
            while waiting and len(started) < slots:
                size = max(int(min(SECONDS_A_BATCH / job.each, len(waiting) / (2 * slots))), 1)
                batch, waiting = waiting[:size], waiting[size:]
                started[future := submit(batch)] = batch
                future.add_done_callback(ended.put)
            with suppress(queue.Empty):
                future = ended.get(timeout=SECONDS_A_BATCH)
                job.finished(started.pop(future), *workers.result(future).opened())
            slots = min(workers.slots(), most)  # a cluster may grow or shrink


_CURRENT: ContextVar[Run | None] = ContextVar("run", default=None)


@contextmanager
def running(jobs: int | None, cluster: Any = None) -> Iterator[Run]:
    """Tasks started inside use these workers, which stop at the end. Success removes the checkpoint."""
    run, interrupted = Run(jobs, cluster), False
    token = _CURRENT.set(run)
    try:
        with reusing_memory():
            yield run
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        _CURRENT.reset(token)
        if run.checkpoint:
            run.checkpoint.close(interrupted)
        run.close()
    if run.checkpoint:
        run.checkpoint.remove()


def run_tasks(
    work: Callable[[int], Result],
    count: int,
    progress: Progress | None = None,
    *,
    growth: float = 2.0,
    fingerprint: bytes | None = None,
) -> list[Result]:
    """`work(k)` for each k below `count`. It must depend on k alone, change none of its data and start no tasks.

    `growth` is the memory that a task needs, as a multiple of that data. With a `fingerprint` of what they are
    about, results are saved for resuming, and each must be a list of flat arrays and strings.
    """
    run, step = _CURRENT.get() or Run(), None

    def keep(results: Mapping[int, Any]) -> None:
        if run.checkpoint and step:
            run.checkpoint.keep(step, results)
        if progress:
            progress(len(job.results), count)

    job = Job(work, count, keep)
    if run.checkpoint and fingerprint is not None and count:
        step, job.results = run.checkpoint.begin(fingerprint, count)
    if len(job.results) < count:
        run.do(job, growth)
    return [job.results[index] for index in range(count)]
