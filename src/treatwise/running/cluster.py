"""The workers of a Dask cluster that the user named."""

import logging
import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from treatwise.errors import InputError, listing
from treatwise.extras import require
from treatwise.running.batches import Lost, Submit, imported, run_batch
from treatwise.running.parcel import Parcel
from treatwise.version import __version__

SECONDS_TO_ANSWER = 4.0  # at the start, for the scheduler and for a first worker
SECONDS_TO_RETURN = 60.0  # later, for a worker to come back when all have gone
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}")


class ClusterWorkers:
    """Connects and checks the cluster, before any data is read. `cluster` is an address or a `distributed.Client`."""

    def __init__(self, cluster: Any) -> None:
        require("cluster", "a cluster")
        import distributed

        # It logs a traceback for every closed connection, which the messages here already explain.
        logging.getLogger("distributed.batched").setLevel(logging.WARNING)
        self._warming: list[Any] = []  # Dask cancels a task whose future is dropped
        self._borrowed = isinstance(cluster, distributed.Client)
        if self._borrowed:
            if cluster.asynchronous or cluster.status != "running":
                raise InputError("`cluster` is a Client that is closed or asynchronous. Give an open, ordinary one.")
            self._client, self._name = cluster, f"the cluster at {cluster.scheduler.address}"
        # Given anything less than a whole address, Dask would take one from its configuration.
        elif isinstance(cluster, str) and _ADDRESS.fullmatch(cluster):
            self._name = f"the cluster at {cluster}"
            try:
                self._client = _connected(distributed.Client, cluster)
            except Exception as error:  # Dask passes on whatever the network, TLS or its settings raise
                raise InputError(
                    f"{self._name} cannot be reached ({error}). Check the address, that `dask scheduler` is running "
                    "there, and any TLS settings."
                ) from None
        else:
            raise InputError(
                f"the cluster {cluster!r} is not an address. Give the scheduler's, as in tls://HOST:8786 or "
                "tcp://HOST:8786, or from Python a distributed.Client."
            )
        try:
            self._threads(SECONDS_TO_ANSWER)
            self._check_versions()
        except BaseException:
            self.close()
            raise

    def warm(self, module: str) -> None:
        """Have each worker import what the tasks will need. Any fault is reported by the first task."""
        with suppress(Exception):
            self._warming = [
                self._client.submit(imported, module, workers=[name], allow_other_workers=True, pure=False)
                for name in self._client.nthreads()
            ]

    def slots(self) -> int:
        # Dask drops a worker's copy of the data whenever it has no task that needs it, so a second is kept waiting.
        return 2 * self._threads(SECONDS_TO_RETURN)

    def _threads(self, patience: float) -> int:
        deadline = time.monotonic() + patience
        while True:
            threads = None
            if self._client.status == "running":
                with suppress(OSError):
                    threads = self._client.nthreads()
            if threads:
                return sum(threads.values())
            if threads is None:
                raise InputError(f"the connection to {self._name} was lost. Restart it, and run this again.")
            if time.monotonic() > deadline:
                raise InputError(f"{self._name} has no workers. Start some with `dask worker`, and run this again.")
            time.sleep(0.1)

    def _check_versions(self) -> None:
        def version() -> str:  # nested, so that it is sent whole to a machine that lacks treatwise
            try:
                return f"treatwise {__import__('treatwise').__version__}"
            except ImportError:
                return "no treatwise"

        try:
            found = self._client.run(version, on_error="ignore")
            found["the scheduler"] = self._client.run_on_scheduler(version)
        except Exception as error:
            raise InputError(
                f"{self._name} cannot run this Python's code ({error}). Install the same Python and Dask on both."
            ) from None
        if others := [f"{name} has {has}" for name, has in found.items() if has != f"treatwise {__version__}"]:
            raise InputError(
                f"in {self._name}, {listing(others, 3)}. Install treatwise {__version__} there, and restart it."
            )

    @contextmanager
    def holding(self, parcel: Parcel) -> Iterator[Submit]:
        def submit(indices: Sequence[int]) -> Any:
            with _losses():
                held.append(self._client.submit(run_batch, held[0], indices, __version__, pure=False))
            return held[-1]

        with _losses():  # through the scheduler, which is the one address that the user named
            held = [self._client.scatter(parcel, broadcast=True, direct=False, hash=False)]
        try:
            yield submit
        finally:
            for future in held:
                future.release()

    def result(self, future: Any) -> Parcel:
        from distributed import KilledWorker

        if future.status == "error" and not isinstance(error := future.exception(), KilledWorker | CancelledError):
            raise error
        with _losses():
            parcel: Parcel = self._client.gather(future, direct=False)
        future.release()
        return parcel

    def close(self) -> None:
        self._warming = []
        if not self._borrowed:
            with suppress(OSError):
                self._client.close()


def _connected(connect: Any, address: str) -> Any:
    """Dask's own timeout stops at the open port: it would wait for ever on one that is not a scheduler's."""
    client: Future[Any] = Future()

    def attempt() -> None:
        try:
            client.set_result(
                connect(address, timeout=SECONDS_TO_ANSWER, set_as_default=False, direct_to_workers=False)
            )
        except Exception as error:
            client.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    if not wait([client], 1.5 * SECONDS_TO_ANSWER).done:
        client.add_done_callback(lambda late: late.exception() or late.result().close())
        raise TimeoutError("the port is open, but no scheduler answers on it")
    return client.result()


@contextmanager
def _losses() -> Iterator[None]:
    """Dask reports a vanished worker or scheduler as any of many errors, according to the moment."""
    try:
        yield
    except Exception as error:
        raise Lost(type(error).__name__) from None
