"""Child processes that leave Ctrl-C to their parent from their first instant, and end when it does."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from treatwise.running.allocator import tune_own_process
from treatwise.running.waiting import wake_on_ctrl_c


class Processes:
    def __init__(self, count: int, idle_seconds: float | None = None) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self._pool = ProcessPoolExecutor(count, timeout=idle_seconds, initializer=_follow, initargs=(os.getpid(),))

    def submit(self, *call: Any) -> "Future[Any]":
        wake_on_ctrl_c()  # for the caller, who will wait on the result
        # Any call may start a process. Ctrl-C is raised in the main thread alone, so here none is left half started.
        with ThreadPoolExecutor(1) as apart:
            return apart.submit(_deaf, self._pool.submit, *call).result()

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _deaf(submit: Callable[..., "Future[Any]"], *call: Any) -> "Future[Any]":
    """A child inherits this thread's blocked signals, which cover the imports that come before `_follow`."""
    if os.name == "posix":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # loky would start it later, and that unblocks them
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return submit(*call)


def _follow(parent: int) -> None:
    def watch() -> None:  # the parent may be killed
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tune_own_process()
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
