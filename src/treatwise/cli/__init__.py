"""The command line's entry point. It imports the commands only once Ctrl-C is in hand."""

import atexit
import errno
import gc
import io
import os
import sys
from typing import NoReturn

from treatwise.cli.interrupting import interruptible
from treatwise.errors import InputError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks a character is no reason to lose a result
    atexit.register(gc.freeze)  # or Python takes every module apart, object by object, before it leaves
    try:
        with interruptible():
            from treatwise.cli.application import app
            from treatwise.running.allocator import tune_own_process

            tune_own_process()
            try:
                app(prog_name="treatwise")
            finally:
                if sys.stdout:
                    sys.stdout.flush()  # here, where a failure can be reported
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("this machine has too little memory for the job. Lower --jobs, or use fewer rows, columns or terms.")
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries the same output again as it leaves
        if error.errno == errno.EPIPE:  # the reader has had enough, as `head` does
            sys.exit(1)
        _fail(f"{error.filename or 'the output'} cannot be written ({error.strerror}). Free some space.")


def _fail(message: str) -> NoReturn:
    print("Error:", "".join(c if c.isprintable() or c == "\n" else "?" for c in message), file=sys.stderr)
    sys.exit(2)
