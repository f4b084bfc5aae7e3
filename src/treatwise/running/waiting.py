"""Lets Ctrl-C end a wait that has no time limit."""

import os
import signal


def wake_on_ctrl_c() -> None:
    """Importing polars installs a handler that restarts the wait, so that Python would not hear until it was over."""
    if os.name == "posix":
        signal.siginterrupt(signal.SIGINT, True)
