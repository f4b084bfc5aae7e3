"""`notes sample`: draws notes for a person to read, against which the rules' reading is corrected."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treatwise.errors import InputError, counted
from treatwise.files import FilePath
from treatwise.notes.columns.preparing import to_check
from treatwise.notes.columns.sheets import SAMPLE_SIZE, allowed
from treatwise.protocol.reading import read_protocol
from treatwise.spreadsheets import csv_text
from treatwise.writing import write_files


@dataclass(frozen=True)
class Sheet:
    text: str
    path: Path
    rows: int
    questions: Mapping[str, tuple[str, ...]]  # each column's levels

    def __str__(self) -> str:
        lines = [f"{self.path}: {counted(self.rows, 'row')}. Read each note, from the top, and fill in:"]
        lines += [f"  {name}: {allowed(levels)}" for name, levels in self.questions.items()]
        return "\n".join([*lines, f"Then name that file as `checked` in [text.{self.text}]."])


def sample_notes(
    protocol: FilePath | Mapping[str, Any], data: Any = None, *, out: FilePath, size: int = SAMPLE_SIZE
) -> list[Sheet]:
    """Write a sheet into the folder `out` for each text that gives a treatment or an outcome. None is overwritten."""
    if size < 1:
        raise InputError(f"the size must be 1 or more. {SAMPLE_SIZE} is usual.")
    document, sheets, files = read_protocol(protocol), list[Sheet](), dict[Path, str]()
    for name, cases, questions in to_check(document, data):
        if os.path.lexists(path := Path(out) / f"checked_{name}.csv"):
            raise InputError(f"{path} exists, and may hold somebody's work. Choose another folder, or move it.")
        rows = cases.sheet(list(questions), size)
        files[path] = "\ufeff" + csv_text(rows)  # without the mark, Excel does not read it as UTF-8
        sheets.append(Sheet(name, path, len(rows), questions))
    if not sheets:
        raise InputError(document.at("no treatment or outcome is read from text, so there is nothing to check."))
    write_files(files)
    return sheets
