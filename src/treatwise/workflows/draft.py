"""`init` for results: from studies and reviews to a commented decision model to start from."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treatwise.decision.blanks import BLANK, blanks_in
from treatwise.decision.drafting import render
from treatwise.decision.outlines import merged, outline_of
from treatwise.errors import InputError, counted
from treatwise.files import FilePath
from treatwise.workflows.init import relative_path
from treatwise.workflows.printing import Printed
from treatwise.writing import write_files


@dataclass(frozen=True, repr=False)
class ModelDraft(Printed):
    """A decision model's text, and the keys that must be filled in before it runs."""

    text: str
    blanks: Sequence[str]
    notes: Sequence[str]
    path: Path | None = None

    def __rich__(self) -> Any:
        from rich.console import Group, RenderableType

        from treatwise.report.terminal import hanging, literal, section

        parts: list[RenderableType] = [literal(self.notes[0])]
        parts += [*section("Notes"), hanging(("-", note) for note in self.notes[1:])] if self.notes[1:] else []
        parts += [*section("Only you can know"), literal(", ".join(self.blanks))]
        if self.path:
            then = f"treatwise decide {self.path} --interactive"
            parts.append(literal(f'\nDecision model: {self.path}\nReplace each "{BLANK}". Then: {then}'))
        return Group(*parts)


def draft_model(results: FilePath | Sequence[FilePath], *, out: FilePath | None = None) -> ModelDraft:
    """Draft a decision model from one or several results.json and pooled.json files and, with `out`, write it.

    Each utility, burden and other judgement is left blank, and the draft does not run until all are filled in.
    """
    paths = [Path(results)] if isinstance(results, str | os.PathLike) else [Path(x) for x in results]
    target = None if out is None else Path(out)
    if not paths:
        raise InputError("name the results.json of a study, or the pooled.json of a review.")
    if target and target.exists():
        raise InputError(f"{target}: this file exists. Name another with --out, or delete it.")
    outline = merged({x: outline_of(x, relative_path(x, target.parent if target else Path())) for x in paths})
    text = render(outline)
    if target:
        write_files({target: text}, paths)
    summary = (
        f"The draft has {counted(len(outline.options), 'option')}, {counted(len(outline.outcomes), 'outcome')} and "
        f"{counted(len(outline.fields), 'field')} of the patient."
    )
    return ModelDraft(text, blanks_in(tomllib.loads(text)), [summary, *outline.notes], target)
