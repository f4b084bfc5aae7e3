"""Measures a command in its own process, on one thread. For Linux and macOS.

A child's peak memory starts at its parent's, so a benchmark that uses this leaves heavy imports to its children.
"""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
POOLS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM", "POLARS_MAX")
ONE_THREAD = {f"{pool}_THREADS": "1" for pool in POOLS}
# Where Python may keep no bytecode, every start compiles the imports afresh, which no ordinary install does.
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system
    wall: float
    megabytes: float  # peak resident memory
    output: str


def measure(*command: object) -> Cost:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(words, stdout=output, stderr=errors, env=os.environ | ONE_THREAD | KEEP_BYTECODE)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{errors.read()}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(usage.ru_utime + usage.ru_stime, wall, megabytes, output.read())


def typical(runs: int, *command: object) -> Cost:
    """The median of several runs, after one that fills the caches."""
    last, costs = measure(*command), [measure(*command) for _ in range(runs)]
    medians = (statistics.median(getattr(cost, name) for cost in costs) for name in ("cpu", "wall", "megabytes"))
    return Cost(*medians, last.output)


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    chip = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{chip}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def markdown_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def print_row(*cells: object) -> None:
    print(markdown_row(*cells), flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
