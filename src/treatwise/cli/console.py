"""What commands share: options, printing to standard output, and progress on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Workers. By default every core, if the job is long and memory allows."),
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to send the data and the work to.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The table's text encoding.")]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark, where it is ambiguous.")]
SECONDS_BETWEEN_LINES = 5.0
SECONDS_BEFORE_A_BAR = 0.5


def show(result: Any) -> None:
    from rich.console import Console

    Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 120).print(result)


@contextmanager
def progress_bar(label: str = "") -> Iterator[Callable[[int, int], None]]:
    """Shows that work is under way, and for how long. If it has steps, call the function with those done and their
    total. A log file gets a line now and then, not a bar."""
    steps, finished, started = [(0, 0)], threading.Event(), time.monotonic()

    def log() -> None:
        while not finished.wait(SECONDS_BETWEEN_LINES):
            done, total = steps[0]
            state = f"{label}: {done:,} of {total:,}" if done < total else "Working"
            print(f"{state}, {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)

    def draw() -> None:
        if finished.wait(SECONDS_BEFORE_A_BAR):
            return
        clock, console = "{task.fields[seconds]:.0f} s so far", Console(stderr=True)
        columns = Progress.get_default_columns()
        with Progress(*columns, clock, console=console, transient=True, redirect_stdout=False) as bar:
            working = bar.add_task("Working", total=None, seconds=0, visible=False)
            counting = bar.add_task(label, seconds=0, visible=False)
            while not finished.wait(0.1):
                (done, total), seconds = steps[0], time.monotonic() - started
                bar.update(working, visible=done >= total, seconds=seconds)
                bar.update(counting, visible=done < total, completed=done, total=total or 1, seconds=seconds)

    if on_terminal := sys.stderr.isatty():  # here, since two threads importing one package can see it half made
        from rich.console import Console
        from rich.progress import Progress
    thread = threading.Thread(target=draw if on_terminal else log, daemon=True)
    thread.start()
    try:
        yield lambda done, total: steps.__setitem__(0, (done, total))
    finally:
        finished.set()
        thread.join()
