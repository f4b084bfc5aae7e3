"""What every comparison uses: a peer's environment, running one side in its own process, and a judged row.

A side is a function whose arguments and answer are JSON. It imports what it needs itself, since its module is loaded
in both tools' environments.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

PEERS = Path(__file__).resolve().parent
ROOT = PEERS.parents[1]
DATA = ROOT.parent / "shared" / "data"
# Last, so that no benchmark hides a peer's package of the same name.
sys.path.append(str(PEERS.parent))

from measuring import measure  # noqa: E402

MET, MISSED, DIFFERENT, NOT_RUN = "met", "**missed**", "**answers differ**", "**not run**"


@dataclass(frozen=True)
class Check:
    """What the two tools answered, and whether that is close enough for their costs to be compared."""

    text: str
    passed: bool


@dataclass(frozen=True)
class Row:
    """`theirs` and `ours` are costs, so their ratio is above 1 where treatwise is better."""

    case: str
    theirs: float
    ours: float
    target: float
    check: Check
    unit: str = "s"

    def cells(self) -> list[str]:
        ratio = self.theirs / self.ours
        verdict = (MET if ratio >= self.target else MISSED) if self.check.passed else DIFFERENT
        shown = f"{digits(ratio)}x" if self.check.passed else ""
        costs = (amount(cost, self.unit) for cost in (self.theirs, self.ours))
        return [self.case, *costs, shown, f"{self.target:.3g}x", verdict, self.check.text]


@dataclass(frozen=True)
class NotRun:
    case: str
    why: str

    def cells(self) -> list[str]:
        return [self.case, "", "", "", "", NOT_RUN, self.why]


def digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def amount(cost: float, unit: str) -> str:
    return f"{digits(cost * 1000)} ms" if unit == "s" and cost < 1 else f"{digits(cost)} {unit}".strip()


def within(what: str, theirs: list[float], ours: list[float], allowed: float) -> Check:
    gaps = [abs(first - second) for first, second in zip(theirs, ours, strict=True)]
    return Check(f"{what} differ by {max(gaps):.1g}; limit {allowed:.2g}", all(gap <= allowed for gap in gaps))


def requirements(peer: str) -> Path:
    return PEERS / "requirements" / f"{peer}.txt"


def version(peer: str) -> str:
    """The first pin is the peer's own."""
    return next(line for line in requirements(peer).read_text().splitlines() if line[0] != "#").replace("==", " ")


def peer_python(peer: str) -> Path:
    """The Python of `.venv-PEER`, built on first use: a peer's pins need not suit ours."""
    folder, wanted = ROOT / f".venv-{peer}", requirements(peer)
    python, installed = folder / "bin" / "python", folder / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing {peer} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", "--requirement", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def run(side: Callable, *arguments: object, peer: str | None = None) -> dict:
    """A side's answer from a fresh process on one thread, with that process's CPU seconds and peak memory."""
    python, module = peer_python(peer) if peer else sys.executable, Path(side.__code__.co_filename).stem
    cost = measure(python, __file__, module, side.__name__, json.dumps(arguments, default=str))
    return (json.loads(cost.output.splitlines()[-1]) or {}) | {"process": cost.cpu, "megabytes": cost.megabytes}


def timed(job: Callable, runs: int = 1) -> tuple[float, object]:
    """The median CPU seconds of a job, and its last answer."""
    seconds = []
    for _ in range(runs):
        started = time.process_time()
        answer = job()
        seconds.append(time.process_time() - started)
    return statistics.median(seconds), answer


def timed_study(protocol: dict) -> tuple[float, object]:
    """CPU seconds a bootstrap replicate, between the first and last progress calls, and the study."""
    import treatwise

    clock = {}
    result = treatwise.study(protocol, jobs=1, progress=lambda done, _: clock.setdefault(done, time.process_time()))
    if any(None in values for draws in result.results.draws for values in draws.values):
        sys.exit("A replicate failed, so its time means nothing.")
    first, last = min(clock), max(clock)
    return (clock[last] - clock[first]) / (last - first), result


if __name__ == "__main__":
    module, side, arguments = sys.argv[1:]
    print("\n" + json.dumps(getattr(import_module(module), side)(*json.loads(arguments))))
