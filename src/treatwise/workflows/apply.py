"""`apply`: a learned policy's action for each row of a table, or for one patient."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from treatwise.arrays import Mask
from treatwise.errors import counted
from treatwise.files import FilePath
from treatwise.learning.applying import Applied, applied
from treatwise.policies.saved import PolicyFile, SavedPolicy, kind_of, read_policy
from treatwise.records.tables import read_table
from treatwise.workflows.rows import frame_csv
from treatwise.writing import check_writable, write_files


@dataclass(frozen=True, repr=False, eq=False)
class Actions:
    """The rows, with `action`, any `in_words`, `probability_<action>`, any `effect_<action>`, and `unfamiliar`."""

    frame: pl.DataFrame
    notes: list[str]

    def __getitem__(self, column: str) -> pl.Series:
        return self.frame[column]

    def __repr__(self) -> str:
        return "\n".join(self.notes)


@dataclass(frozen=True, repr=False, eq=False)
class LearnedPolicy:
    """Call it with a patient's dictionary for their action, which is what `explain` needs."""

    saved: SavedPolicy

    def __call__(self, patients: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Any:
        rows = [patients] if isinstance(patients, Mapping) else patients
        if not rows:
            return []
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: [None if row.get(name) is None else str(row[name]) for row in rows] for name in names}
        frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)).with_row_index("`row")
        actions = self.apply(frame, decimal=".")["action"].to_list()
        return actions[0] if isinstance(patients, Mapping) else actions

    def apply(
        self, table: FilePath | Any, *, notes: Any = None, model: FilePath | None = None, **reading: Any
    ) -> Actions:
        """`reading` takes `sheet`, `encoding`, `decimal` and `missing_codes`.

        For a policy that reads text, `notes` is the file or frame that holds it (for several texts, a dictionary by
        name), unless the table does. `model` is the folder of its embedding model.
        """
        file = self.saved.file
        rows = read_table(table, expected=[*file.reads, *(text.column for text in file.text.values())], **reading)
        read, strange, remarks = rows, dict[str, Mask](), list[str]()
        if file.text or notes is not None:
            from treatwise.notes.columns.applying import with_policy_text

            read, strange, remarks = with_policy_text(file, rows, notes, model, reading.get("encoding", "utf-8"))
        levels = self.saved.file.levels
        words = [name for name in levels if kind_of(levels[name]).is_text]
        numbers = [name for name in self.saved.file.reads if name not in words]
        found = applied(self.saved, read.expecting(words=words, numbers=numbers))
        found = replace(found, unfamiliar=_by_text(found.unfamiliar, strange, file))
        added = {"action": pl.Series([*found.labels, None]).gather(found.action)}
        if file.text or file.wording:
            added["in_words"] = _in_words(found, file)
        for prefix, columns in ("probability", found.probabilities), ("effect", found.effects):
            added |= {f"{prefix}_{label}": pl.Series(x, nan_to_null=True) for label, x in columns.items()}
        causes = pl.DataFrame(
            {
                str(k): pl.Series([None, cause]).gather(rows * 1)
                for k, (cause, rows) in enumerate(found.unfamiliar.items())
            }
        )
        blank = pl.Series([None] * rows.height, dtype=pl.String)
        text = (
            causes.select(pl.concat_str(pl.all(), separator="; ", ignore_nulls=True)).to_series()
            if causes.width
            else blank
        )
        added["unfamiliar"] = text.replace("", None)

        counts = np.bincount(found.action + 1, minlength=len(found.labels) + 1).tolist()
        shown = ", ".join(f"{n:,} {label}" for label, n in zip(found.labels, counts[1:], strict=True))
        remarks[:0] = [f"{counted(rows.height, 'row')}{f': {shown}' if len(found.labels) <= 12 else ''}."]
        remarks += [f"{counted(counts[0], 'row')} got no action."] * bool(counts[0])
        remarks += [
            f"Unlike those it was learned on, in {counted(int(x.sum()), 'row')}: {why}."
            for why, x in found.unfamiliar.items()
        ]
        frame, taken = rows.frame(), {name.casefold() for name in added}
        for name in (name for name in frame.columns if name.casefold() in taken):
            renamed = f"{name}_input"
            while renamed in frame.columns:
                renamed += "_"
            frame = frame.rename({name: renamed})
            remarks.append(f"The table's own column '{name}' is written as '{renamed}'.")
        frame = frame.with_columns(values.alias(name) for name, values in added.items())
        return Actions(frame, [*remarks, *filter(None, [self.saved.file.finding])])

    def save(self, out: FilePath) -> Path:
        write_files({Path(out): self.saved.to_json()})
        return Path(out)

    def __repr__(self) -> str:
        return "\n".join(self.saved.lines)


def _by_text(causes: Mapping[str, Mask], strange: Mapping[str, Mask], file: PolicyFile) -> dict[str, Mask]:
    """The causes for which rows are unfamiliar, with those of a text's components told as the text's."""
    merged = dict(strange)
    for cause, rows in causes.items():
        for name in file.text:
            if found := re.match(rf"`?{re.escape(name)}_\d+`? is (missing|outside)", cause):
                cause = f"there is no {name}, or only a plan" if found[1] == "missing" else f"the {name} is unusual"
        merged[cause] = merged[cause] | rows if cause in merged else rows
    return merged


def _in_words(found: Applied, file: PolicyFile) -> pl.Series:
    """The action is chosen first, from the fixed set. The words only report it."""
    lone = file.treatments[0].name if len(file.treatments) == 1 else None
    said = [file.wording.get(label) or (f"{lone}: {label}." if lone else f"{label}.") for label in found.labels]
    chances = np.max(list(found.probabilities.values()) or [np.ones(len(found.action))], axis=0)
    opening = "Clinicians' likeliest choice, not a recommendation: " * (file.method == "imitation")
    percents = np.rint(100 * np.nan_to_num(chances)).astype(int)
    rows = list(zip(found.action.tolist(), percents.tolist(), strict=True))
    sentences = {
        (action, percent): None
        if action < 0
        else opening + said[action] + f" The policy chooses this with a chance of {percent}%." * (percent < 100)
        for action, percent in set(rows)
    }
    return pl.Series([sentences[row] for row in rows], dtype=pl.String)


def load_policy(path: FilePath) -> LearnedPolicy:
    return LearnedPolicy(read_policy(path))


def apply(
    policy: FilePath | LearnedPolicy,
    table: FilePath | Any,
    *,
    out: FilePath | None = None,
    notes: Any = None,
    model: FilePath | None = None,
    **reading: Any,
) -> Actions:
    """The policy's action for each row of a file or data frame. With `out`, also written as CSV.

    `notes` and `model` are for a policy that reads text: see `LearnedPolicy.apply`.
    """
    sources = [policy, table, *(notes.values() if isinstance(notes, Mapping) else [notes])]
    inputs = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    check_writable([Path(out)] if out else [], inputs)
    learned = policy if isinstance(policy, LearnedPolicy) else load_policy(policy)
    actions = learned.apply(table, notes=notes, model=model, **reading)
    if out:
        write_files({Path(out): frame_csv(actions.frame)}, inputs)
    return actions
