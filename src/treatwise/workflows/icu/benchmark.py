"""`icu benchmark`: how good the predictions and plans are on these records."""

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from treatwise.files import FilePath
from treatwise.icu.cohort import is_paper
from treatwise.icu.drugs import load_formulary
from treatwise.icu.measuring.benchmark import Benchmark, benchmarked
from treatwise.icu.measuring.chatting import SAMPLE
from treatwise.language.chat import Chat
from treatwise.running.tasks import Progress, running
from treatwise.workflows.icu.reading import IcuSource, read_icu
from treatwise.workflows.printing import Printed
from treatwise.writing import write_files

FILES = ("report.html", "benchmark.json")
FOLDER = "icu-benchmark"


@dataclass(frozen=True, repr=False, eq=False)
class IcuBenchmark(Printed):
    results: Benchmark
    inputs: tuple[Path, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, **self.results.headlines, "reasons": self.results.reasons, **asdict(self.results)}

    def html(self) -> str:
        from treatwise.report.icu_benchmark import benchmark_page

        return benchmark_page(self.results)

    def save(self, out: FilePath) -> None:
        contents = self.html(), json.dumps(self.to_dict(), indent=1, allow_nan=False)
        write_files({Path(out, name): text for name, text in zip(FILES, contents, strict=True)}, self.inputs)

    def __rich__(self) -> Any:
        from treatwise.report.icu_benchmark import benchmark_summary

        return benchmark_summary(self.results)


def default_folder(source: Path) -> Path:
    """`FOLDER` in the working directory or, if that is inside the input or read-only, a new temporary folder."""
    here = Path(FOLDER).resolve()
    if here.is_relative_to(source.resolve()) or not os.access(here if here.exists() else here.parent, os.W_OK):
        return Path(tempfile.mkdtemp(prefix=f"{FOLDER}-"))
    return here


def icu_benchmark(
    source: IcuSource,
    out: FilePath | None = None,
    *,
    cohort: str = "present",
    formulary: FilePath | None = None,
    chat: Chat | None = None,
    sample: int = SAMPLE,
    seed: int = 0,
    jobs: int | None = 1,
    tables: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> IcuBenchmark:
    """Cross-validate the outcome models and the plans, by patient and by hospital, beside their baselines.

    Args:
        source: an eICU or MIMIC-IV folder, or a TOML file that names your own tables.
        out: a folder for report.html and benchmark.json.
        cohort: everyone "present" at the prediction time, or the "paper"'s stays of 24 hours.
        formulary: your own additions to the formulary.
        chat: a model on which to score the paper's prompts too. Patients' descriptions are sent to it.
        sample: how many stays it is asked about in each test.
        seed: of the folds, the bootstrap and that sample.
        jobs: workers. None is every core, if the job is long.
        tables: frames or paths in place of the source's tables.
        progress: called with the steps done and their total.
    """
    paper, drugs = is_paper(cohort), load_formulary(formulary)
    icu = read_icu(source, tables=tables, outputs=[Path(out, name) for name in FILES] if out is not None else ())
    with running(jobs):
        results = benchmarked(icu, drugs, paper, seed, chat, sample, progress)
    found = IcuBenchmark(results, (*icu.paths, *([Path(formulary)] if formulary else [])))
    if out is not None:
        found.save(out)
    return found
