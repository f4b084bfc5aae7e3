"""A large study through the command line: time and memory by size, and the gain from a second worker. For Linux.

    python benchmarks/scale.py size       # 100,000 and 1,000,000 simulated people by 20 periods
    python benchmarks/scale.py workers    # one worker against two, here and on a cluster; needs two idle cores

It exits with 1 if a target is missed, or if the number of workers changes a result.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
from measuring import HERE, Cost, hardware, measure, print_header, print_row

PERIODS = 20
MOST_MEGABYTES = 8e9 / 2**20
MOST_GROWTH = 15  # in time or memory, for ten times the people
LEAST_GAIN = 1.7
PROTOCOL = """
data = {{ path = "cohort.csv", id = "id", time = "t0", baseline = ["L3"] }}
covariates = {{ L1 = {{ type = "binary" }}, L2 = {{ type = "normal" }} }}
treatments.A.type = "binary"
outcomes.Y.type = "survival"
strategies = {{ always.set.A = 1, never.set.A = 0 }}
analysis = {{ methods = {methods}, bootstrap = {replicates} }}
"""


def study(folder: Path, people: int, methods: list[str], replicates: int) -> list[object]:
    """Writes a cohort and its protocol, and gives the command."""
    measure(sys.executable, HERE / "gformula_cohort.py", folder / "cohort.csv", people, PERIODS)
    (folder / "protocol.toml").write_text(PROTOCOL.format(methods=methods, replicates=replicates))
    return [sys.executable, "-m", "treatwise", "study", folder / "protocol.toml", "--out", folder / "out"]


def with_workers(command: list[object]) -> tuple[Cost, int]:
    """The cost of a command and its children together, with shared memory counted once; and how many were workers."""
    started, peak, busy = time.perf_counter(), 0.0, set()
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            children = process.children(recursive=True)
            peak = max(peak, sum(each.memory_full_info().pss for each in [process, *children]) / 2**20)
            busy |= {child.pid for child in children if "LokyProcess" in " ".join(child.cmdline())}
        time.sleep(0.25)
    _, status, usage = ended
    if status:
        sys.exit("The study failed.")
    megabytes = max(peak, usage.ru_maxrss / 2**10)  # a peak in one process can fall between two samples
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, megabytes, ""), len(busy)


def size(folder: Path, options: argparse.Namespace) -> bool:
    print_header("people", "workers", "CPU seconds", "wall seconds", "peak GB")
    costs, most = [], options.people or 1_000_000
    for people in (most // 10, most):
        cost, workers = with_workers(study(folder, people, options.methods, options.replicates or 3))
        print_row(f"{people:,}", workers, f"{cost.cpu:.0f}", f"{cost.wall:.0f}", f"{cost.megabytes * 2**20 / 1e9:.2f}")
        costs.append(cost)
    growth = costs[1].cpu / costs[0].cpu, costs[1].megabytes / costs[0].megabytes
    print(f"\nTen times the people take {growth[0]:.1f} times the CPU time and {growth[1]:.1f} times the memory.")
    return costs[1].megabytes <= MOST_MEGABYTES and max(growth) <= MOST_GROWTH


def workers(folder: Path, options: argparse.Namespace) -> bool:
    from distributed import LocalCluster

    command = study(folder, options.people or 10_000, options.methods, options.replicates or 200)

    def run(*words: object) -> Cost:
        return replace(measure(*command, *words), output=(folder / "out" / "results.json").read_text())

    def on_cluster(count: int) -> Cost:
        with LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            return run("--cluster", cluster.scheduler_address)

    print_header("where", "one worker, seconds", "two workers, seconds", "gain")
    gains, results, costs = [], set(), {"local": lambda count: run("--jobs", count), "cluster": on_cluster}
    for where in options.where:
        one, two = costs[where](1), costs[where](2)
        gains.append(one.wall / two.wall)
        results |= {one.output, two.output}
        print_row(where, f"{one.wall:.1f}", f"{two.wall:.1f}", f"{gains[-1]:.2f}")
        if where == "local":  # cores that share a cache or a circuit slow each other, which shows as more CPU time
            print(f"CPU seconds: {one.cpu:.1f} with one worker, and {two.cpu:.1f} with two.", file=sys.stderr)
    print("\nThe results", "are identical." if len(results) == 1 else "differ.")
    unshared = measure(*study(folder, options.people or 10_000, options.methods, 0), "--jobs", 1)
    print(f"With no bootstrap the command takes {unshared.cpu:.1f} CPU seconds, which workers do not share.")
    return min(gains) >= LEAST_GAIN and len(results) == 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["size", "workers"])
    parser.add_argument("--people", type=int)
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--where", nargs="+", choices=["local", "cluster"], default=["local", "cluster"])
    parser.add_argument("--methods", nargs="+", default=["gformula", "ipw", "dr"])
    given = parser.parse_args()
    print(hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if {"size": size, "workers": workers}[given.part](Path(scratch), given) else 1)
