"""Ends a command on Ctrl-C with status 130 and no traceback, whatever it was doing.

An exception unwinds the command, so that drafts and temporary files go and finished replicates are saved.
"""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_TRIES = 0.2
STATUS = 130


class _Interruption:
    def __init__(self) -> None:
        self.asked = self.unwound = False

    def handle(self, *_: object) -> None:
        if not self.asked:
            self.asked = True
            sys.unraisablehook = lambda _: None
            _thread.start_new_thread(self._insist, ())  # `threading` takes locks that the interrupted code may hold
        elif self.unwound or sys.exception():
            return  # a second Ctrl-C must not cut the cleaning up short
        raise KeyboardInterrupt

    def _insist(self) -> None:
        """Destructors, callbacks from C and optional imports all swallow the exception."""
        while not self.unwound:
            time.sleep(SECONDS_BETWEEN_TRIES)
            _thread.interrupt_main()
        time.sleep(SECONDS_BETWEEN_TRIES)
        if any(not thread.daemon for thread in threading.enumerate() if thread is not threading.main_thread()):
            os._exit(STATUS)  # Python would wait for it, and it may be waiting for a chat model


@contextmanager
def interruptible() -> Iterator[None]:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # a shell's background job ignores it
        yield
        return
    interruption = _Interruption()
    signal.signal(signal.SIGINT, interruption.handle)
    try:
        yield
    finally:
        interruption.unwound = True
        if interruption.asked:  # the error may be any: DuckDB makes it a RuntimeError, and NumPy an ImportError
            raise SystemExit(STATUS) from None
        signal.signal(signal.SIGINT, signal.default_int_handler)
