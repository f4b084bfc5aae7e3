"""Shows a long call's progress in a Jupyter notebook."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from treatwise.running.tasks import Progress

SECONDS_BETWEEN_UPDATES = 1.0


@contextmanager
def notebook_progress(given: Progress | None) -> Iterator[Progress | None]:
    """The caller's own function or, in a notebook, one that keeps a line up to date and clears it at the end."""
    ipython: Any = sys.modules.get("IPython")
    if given or not ipython or not hasattr(ipython.get_ipython(), "kernel"):
        yield given
        return
    line = ipython.display.display({"text/plain": "Fitting the models"}, raw=True, display_id=True)
    shown, first = 0.0, (time.monotonic(), sys.maxsize)

    def show(done: int, total: int) -> None:
        nonlocal shown, first
        now = time.monotonic()
        if done <= first[1]:  # each variant of a study counts from the start again
            first = now, done
        elif now - shown >= SECONDS_BETWEEN_UPDATES:
            shown, left = now, (now - first[0]) / (done - first[1]) * (total - done)
            line.update({"text/plain": f"Resampling: {done:,} of {total:,}, about {left:,.0f} s left"}, raw=True)
        if done == total:
            first = now, sys.maxsize

    try:
        yield show
    finally:
        line.update({"text/plain": ""}, raw=True)
