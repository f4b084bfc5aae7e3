"""Times every command and library call on simulated inputs, and rewrites the tables of docs/timings.md.

    python benchmarks/commands.py                       # all of them
    python benchmarks/commands.py study "icu plan"      # a few, which are only printed

Memory that a child process inherits counts as its own, so this one leaves the heavy imports to its children.
"""

import argparse
import compileall
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

from commands_cases import CALLS, COMMANDS, Case
from measuring import HERE, ONE_THREAD, Cost, hardware, markdown_row, measure

import treatwise

PAGE = HERE.parent / "docs" / "timings.md"
TREATWISE = sys.executable, "-m", "treatwise"
CASES = {case.name: case for case in (*COMMANDS, *CALLS)}
LIBRARY = "library, cold", "warm", "warm, 10×", "growth"
CACHES = {"MPLCONFIGDIR": ("study", "matplotlib lists the fonts"), "NUMBA_CACHE_DIR": ("learn", "numba compiles")}


def inputs(case: Case, scratch: Path, seed: int) -> list[Path]:
    """The folders of two usual inputs and, if it can grow, of one ten times the size. Cases share what they can."""
    larger = [case.sizes | {key: 10 * size} for key, size in list(case.sizes.items())[:1]]
    wanted = {}
    for k, sizes in enumerate([case.sizes, case.sizes, *larger]):
        wanted[str(scratch / "-".join(map(str, [case.inputs, k, *sizes, *sizes.values()])))] = {
            "seed": seed + k
        } | sizes
    if not all(map(os.path.exists, wanted)):
        measure(sys.executable, __file__, "--write", case.inputs, json.dumps(wanted))
    return [Path(folder) for folder in wanted]


def write(name: str, wanted: str) -> None:
    import commands_inputs

    for folder, arguments in json.loads(wanted).items():
        os.makedirs(folder, exist_ok=True)
        with chdir(folder):
            getattr(commands_inputs, name)(**arguments)


def call(name: str, *folders: str) -> None:
    """Print the CPU seconds of a call in each folder. The first includes starting Python."""
    ends = [0.0]
    for folder in folders:
        os.chdir(folder)
        shutil.rmtree("out", ignore_errors=True)
        CASES[name].call()
        ends.append(time.process_time())
    print(json.dumps([end - start for start, end in pairwise(ends)]))


def command(case: Case, folder: Path) -> Cost:
    shutil.rmtree(folder / "out", ignore_errors=True)
    with chdir(folder):
        return served(case.words) if case.name == "serve" else measure(*TREATWISE, *case.words)


def served(words: list[str]) -> Cost:
    from urllib.request import ProxyHandler, build_opener

    environment = os.environ | ONE_THREAD | {"TREATWISE_TOKEN": ""}
    server = subprocess.Popen([*TREATWISE, *words], stdout=subprocess.PIPE, text=True, env=environment)
    try:
        build_opener(ProxyHandler({})).open(server.stdout.readline().split()[1], timeout=60).read()
    finally:
        server.send_signal(signal.SIGINT)
        _, server.returncode, usage = os.wait4(server.pid, 0)
    return Cost(usage.ru_utime + usage.ru_stime, 0, usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10), "")


def seconds(cpu: float) -> str:
    return f"{cpu:.{3 if cpu < 0.1 else 2 if cpu < 10 else 1}f}"


def padded(cells: list[str], count: int) -> list[str]:
    return cells + [""] * (count - len(cells))


def row(case: Case, folders: list[Path]) -> list[str]:
    cells, library = [f"`{case.name}`", case.about.format(*case.sizes.values())], []
    if case.call:
        costs = [measure(sys.executable, __file__, "--call", case.name, *folders)]
        _, warm, *larger = times = json.loads(costs[0].output.splitlines()[-1])
        library = [*map(seconds, times), *(f"{each / warm:.1f}" for each in larger)]
    if case.options is not None:
        costs = [command(case, folder) for folder in folders[::2]]
        cells += padded([seconds(cost.cpu) for cost in costs], 2)
    return [*cells, *padded(library, 4), ", ".join(f"{cost.megabytes:,.0f}" for cost in costs)]


def first_ever(scratch: Path, seed: int) -> Iterable[list[str]]:
    for variable, (name, work) in CACHES.items():
        folder = inputs(CASES[name], scratch, seed)[0]
        os.environ[variable] = str(scratch / variable)
        first, second = command(CASES[name], folder), command(CASES[name], folder)
        del os.environ[variable]
        yield [f"`{name}`", work, seconds(first.cpu), seconds(second.cpu)]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = []
    for part in [header, ["---"] * len(header)], rows:
        for cells in part:
            lines.append(markdown_row(*cells))
            print(lines[-1], flush=True)
    print()
    return "\n".join(lines)


def main(names: list[str], seed: int, scratch: Path) -> None:
    compileall.compile_dir(Path(treatwise.__file__).parent, quiet=2)  # as installing does
    os.environ["TREATWISE_CACHE"] = str(scratch / "cache")
    parts = {"machine": f"Measured on {hardware()}, with `--seed {seed}`."}
    print(parts["machine"], end="\n\n")
    if not names:  # fills the caches of fonts and of compiled code
        command(CASES["learn"], inputs(CASES["learn"], scratch, seed)[0])
    for part, cases, header in (
        ("commands", COMMANDS, ["command", "usual input", "cold", "cold, 10×", *LIBRARY, "peak MB"]),
        ("calls", CALLS, ["case", "usual input", *LIBRARY, "peak MB"]),
    ):
        if chosen := [case for case in cases if case.name in names or not names]:
            parts[part] = table(header, (row(case, inputs(case, scratch, seed)) for case in chosen))
    if not names:
        parts["first"] = table(["command", "once only", "first run", "second run"], first_ever(scratch, seed))
        marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
        text = marked.sub(
            lambda found: f"{found[1]}\n{parts[found[2]]}\n\n{found[3]}", PAGE.read_text(encoding="utf-8")
        )
        PAGE.write_text(text, encoding="utf-8")
    print(f"This run took {sum(os.times()[:4]):.0f} CPU seconds.")


if __name__ == "__main__":
    if child := {"--write": write, "--call": call}.get("".join(sys.argv[1:2])):
        sys.exit(child(*sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default, a fresh one")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs here, as for profiling")
    given = parser.parse_args()
    if unknown := set(given.names) - set(CASES):
        parser.error(f"there is no case called {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        main(given.names, given.seed, Path(given.keep or folder).resolve())
