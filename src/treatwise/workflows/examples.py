"""`example` and `demo`: write the shipped examples out, and run them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from treatwise.errors import InputError, listing, located
from treatwise.examples.catalogue import Example
from treatwise.files import read_bytes
from treatwise.writing import check_writable, write_files

if TYPE_CHECKING:
    from treatwise.estimation.bootstrap import Progress
    from treatwise.workflows.study import StudyResult


@dataclass(frozen=True)
class AgainstTruth:
    """A strategy's risk difference from the natural course: as it is, and as each analysis has it."""

    strategy: str
    truth: float
    estimate: float | None
    low: float | None
    high: float | None
    unadjusted: float
    adjusted: float


@dataclass(frozen=True)
class Demonstration:
    result: object  # anything that prints itself
    report: Path
    edited: tuple[Path, ...] = ()  # the user's versions of the example's files, which were run as they stand
    against_truth: tuple[AgainstTruth, ...] = ()
    kind: str = "Report"


Step: TypeAlias = Callable[[Example, Path, int | None, "Progress | None"], Demonstration]


def write_example(example: Example, folder: Path) -> list[Path]:
    """Write an example's files and return their paths. If one is there with other content, write nothing."""
    contents = _contents(example, folder)
    if edited := _edited(contents):
        raise InputError(
            f"{folder}: writing the example would overwrite your {listing(path.name for path in edited)}. "
            "Choose another folder, or move what is there."
        )
    _write_absent(contents)
    return list(contents)


def _contents(example: Example, folder: Path) -> dict[Path, bytes]:
    contents = {folder / name: content for name, content in example.contents().items()}
    check_writable(contents)
    return contents


def _edited(contents: dict[Path, bytes]) -> tuple[Path, ...]:
    def differs(path: Path, content: bytes) -> bool:
        with located(str(path)):
            return path.stat().st_size != len(content) or read_bytes(path, len(content)) != content

    return tuple(path for path, content in contents.items() if os.path.exists(path) and differs(path, content))


def _write_absent(contents: dict[Path, bytes]) -> None:
    write_files({path: content for path, content in contents.items() if not os.path.exists(path)})


def _keeping_edits(example: Example, folder: Path) -> tuple[Path, ...]:
    """Write the files that are absent, and return those that the user has changed."""
    contents = _contents(example, folder)
    edited = _edited(contents)
    _write_absent(contents)
    return edited


def _studied(
    example: Example, folder: Path, jobs: int | None, progress: "Progress | None"
) -> tuple["StudyResult", Demonstration]:
    from treatwise.workflows.study import study  # writing an example out should not wait for the estimators

    decision_files = ("decision.toml", "patient.json")  # the study does not read them
    edited = tuple(path for path in _keeping_edits(example, folder) if path.name not in decision_files)
    result = study(folder / "protocol.toml", out=folder / "results", jobs=jobs, progress=progress)
    return result, Demonstration(result, folder / "results" / "report.html", edited)


def _study_step(example: Example, folder: Path, jobs: int | None, progress: "Progress | None") -> Demonstration:
    return _studied(example, folder, jobs, progress)[1]


def _activity_step(example: Example, folder: Path, jobs: int | None, progress: "Progress | None") -> Demonstration:
    from treatwise.examples.activity.regression import regression_risks
    from treatwise.examples.activity.world import cohort, true_risks

    result, shown = _studied(example, folder, jobs, progress)
    if shown.edited:  # the truth is known only for the shipped strategies and data
        return shown
    table = cohort()
    risks = true_risks(), regression_risks(table, adjusted=False), regression_risks(table, adjusted=True)
    rows = []
    for strategy in (s for s in result.results.design.strategies if s.name != "natural"):
        truth, unadjusted, adjusted = (risk[strategy.name] - risk["natural"] for risk in risks)
        found = result.contrast(strategy.name)
        rows.append(AgainstTruth(strategy.label, truth, found.estimate, found.low, found.high, unadjusted, adjusted))
    return replace(shown, against_truth=tuple(rows))


def _statin_step(example: Example, folder: Path, jobs: int | None, progress: "Progress | None") -> Demonstration:
    from treatwise.workflows.decide import decide_one

    edited = _keeping_edits(example, folder)
    decision = decide_one(folder / "statin.toml", folder / "patient.json", folder / "preferences.toml")
    return Demonstration(decision, decision.save(folder / "decision.html"), edited, kind="Decision aid")


#: The demo: each example's name, in order, and what runs it in its own folder.
DEMO: dict[str, Step] = {"nhefs": _study_step, "activity": _activity_step, "statin": _statin_step}
