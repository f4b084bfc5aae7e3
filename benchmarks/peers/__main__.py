"""Measures treatwise beside its peers, and rewrites their tables in docs/benchmarks.md."""

import argparse
import re
import subprocess
import sys
import tempfile
from datetime import date
from importlib import import_module
from pathlib import Path

from comparing import DIFFERENT, MET, MISSED, NOT_RUN, ROOT, NotRun
from measuring import hardware, markdown_row

COMPARISONS = ("gformula", "trials", "dr", "trees", "effects", "explain", "pool", "notes", "cohort")
COLUMNS = ("case", "peer", "treatwise", "ratio", "target", "result", "check")
VERDICTS = (MET, MISSED, DIFFERENT, NOT_RUN)
PAGE = ROOT / "docs" / "benchmarks.md"


def table(columns: tuple[str, ...], rows: list[list]) -> str:
    return "\n".join(markdown_row(*cells) for cells in (columns, ["---"] * len(columns), *rows))


def block(name: str) -> re.Pattern:
    return re.compile(f"<!-- {name} -->\n.*?<!-- end -->", re.DOTALL)


def with_block(page: str, name: str, text: str) -> str:
    return block(name).sub(lambda _: f"<!-- {name} -->\n{text}<!-- end -->", page)


def measured(name: str) -> tuple[str, bool]:
    """A comparison's table, and whether it ran to its end with like answers."""
    comparison, rows, finished = import_module(name), [], True
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for row in comparison.rows(Path(scratch)):
                rows.append(row.cells())
                print(f"  {row.case}", file=sys.stderr)
    except (SystemExit, subprocess.CalledProcessError) as failure:  # one broken peer should not cost the other tables
        print(failure, file=sys.stderr)
        rows.append(NotRun("the rest" if rows else "all", "a tool failed to install or to run").cells())
        finished = False
    text = f"{table(COLUMNS, rows)}\n\n{comparison.BESIDE}. Measured on {date.today()}: {hardware()}.\n"
    return text, finished and DIFFERENT not in text


def rewritten(page: str, name: str, text: str) -> str:
    """The page with a new table, and a summary counted from all of its tables."""
    page = with_block(page, name, text)
    counts = [
        [f"[{each}](#{each})", *(block(each).search(page)[0].count(f"| {verdict} |") or "" for verdict in VERDICTS)]
        for each in COMPARISONS
    ]
    columns = ("comparison", "targets met", "missed", "answers differ", "not run")
    return with_block(page, "summary", table(columns, counts) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser("python benchmarks/peers", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(COMPARISONS)}; by default, all")
    parser.add_argument("--print", action="store_true", help="only print the tables")
    options, failed = parser.parse_args(), []
    if unknown := [name for name in options.names if name not in COMPARISONS]:
        parser.error(f"there is no comparison called {unknown[0]}. Choose from {', '.join(COMPARISONS)}.")
    for name in options.names or COMPARISONS:
        print(f"Measuring {name}", file=sys.stderr)
        text, sound = measured(name)
        print(text, flush=True)
        failed += [name] * (not sound)
        if not options.print:
            PAGE.write_text(rewritten(PAGE.read_text("utf-8"), name, text), "utf-8")
    if failed:
        sys.exit(f"A tool failed, or the answers differ, in: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
