"""`decide`: the best option for one patient, or for each row of a table."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from treatwise.decision.answer import Answer, OptionAnswer
from treatwise.decision.deciding import answer_for
from treatwise.decision.lives import parse_criterion
from treatwise.decision.loading import load_model
from treatwise.decision.model import DecisionModel
from treatwise.decision.patients import check_applies, field_names, read_patient, read_preferences
from treatwise.decision.wording import time_basis
from treatwise.errors import InputError, counted, listing
from treatwise.files import FilePath, read_json, read_toml
from treatwise.workflows.printing import Printed
from treatwise.writing import check_writable, write_files

if TYPE_CHECKING:
    import polars as pl

    from treatwise.notes.patient import Entry, PatientNote

ModelSource: TypeAlias = FilePath | Mapping[str, Any] | DecisionModel
Values: TypeAlias = FilePath | Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Decision(Printed):
    """One patient's answer. Print it for a summary; `save` writes the one-page decision aid."""

    answer: Answer
    inputs: tuple[Path, ...] = ()
    note: tuple["Entry", ...] = ()  # each field and where its value came from, if a note was read

    @property
    def recommended(self) -> str:
        return self.answer.recommended

    @property
    def options(self) -> list[OptionAnswer]:
        return self.answer.options

    def to_json(self) -> str:
        whole = vars(self.answer) | ({"note": self.note} if self.note else {})
        return json.dumps(whole, default=vars, allow_nan=False, indent=2)

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    @property
    def html(self) -> str:
        from treatwise.report.decision import decision_page

        return decision_page(self.answer, self.note)

    def save(self, out: FilePath) -> Path:
        write_files({Path(out): self.html}, self.inputs)
        return Path(out)

    def __rich__(self) -> Any:
        from treatwise.report.decision_terminal import decision_summary

        return decision_summary(self.answer, self.note)

    def _repr_html_(self) -> str:
        from treatwise.report.decision import decision_fragment

        return decision_fragment(self.answer, self.note)


@dataclass(frozen=True, repr=False, eq=False)
class Decisions:
    """A table's rows, each with `recommended`, `expected_utility_<option>`, `provisional` and `reason`."""

    frame: "pl.DataFrame"
    notes: list[str]

    @property
    def recommended(self) -> list[str | None]:
        return self.frame["recommended"].to_list()

    def __repr__(self) -> str:
        return "\n".join(self.notes)


def decide(
    model: ModelSource,
    patient: Values | Any = None,
    preferences: Values | None = None,
    *,
    note: FilePath | None = None,
    note_text: str | None = None,
    definitions: Values | None = None,
    criterion: str | None = None,
    **reading: Any,
) -> "Decision | Decisions":
    """The best option for a patient, given a dictionary or a JSON or TOML file; or for each row of a data frame.

    `model` is a shipped name, a TOML file or `load_model`'s result. `criterion` adds a risk-averse view:
    "worst", "quantile:0.1" or "tail:0.1". A patient outside the model raises `NotApplicable`.
    For a table, `reading` takes `sheet`, `encoding`, `decimal` and `missing_codes`.
    `note` is a clinical note's file, or `note_text` its text, to read the patient from; `patient` then overrides it.
    """
    if noted := note_from(note, note_text, definitions, reading.get("encoding", "utf-8")):
        given = {} if patient is None else patient
        decision = decide_one(model, given, preferences, criterion=criterion, note=noted, **reading)
        return replace(decision, inputs=decision.inputs + _paths(note, definitions))
    if patient is None:
        model, patient = load_model(model), {}
        if model.file.patient:
            raise InputError("give the `patient`, or a `note` to read the patient from.")
    if isinstance(patient, Mapping | str | os.PathLike) or getattr(patient, "ndim", None) == 1:
        return decide_one(model, patient, preferences, criterion=criterion, **reading)
    if criterion:
        raise InputError("a risk-averse criterion is for one patient at a time. Leave it out for a table.")
    return decide_table(model, patient, preferences, **reading)


def decide_one(
    model: ModelSource,
    patient: Values,
    preferences: Values | None = None,
    *,
    criterion: str | None = None,
    note: "PatientNote | None" = None,
    **reading: Any,
) -> Decision:
    loaded, averse = load_model(model), parse_criterion(criterion) if criterion else None
    checked, entries = patient_from(loaded, patient, note is None, **reading), list["Entry"]()
    if note:
        entries = note.entries(loaded, checked)
        checked = {entry.field: entry.value for entry in entries if entry.source}
    answer = answer_for(loaded, checked, preferences_from(loaded, preferences, **reading), averse)
    return Decision(answer, input_paths(loaded, patient, preferences), tuple(entries))


def note_from(
    path: FilePath | None, text: str | None, definitions: Values | None, encoding: str
) -> "PatientNote | None":
    if path is None and text is None:
        return None
    from treatwise.notes.fields import defined
    from treatwise.notes.patient import PatientNote
    from treatwise.notes.sources import one_note

    if path is None:
        return PatientNote("the note", text or "", defined(definitions))
    if text is not None:
        raise InputError("give either `note` or `note_text`, not both.")
    return PatientNote(os.fspath(path), one_note(path, encoding), defined(definitions))


def decide_table(
    model: ModelSource,
    table: FilePath | Any,
    preferences: Values | None = None,
    *,
    out: FilePath | None = None,
    **reading: Any,
) -> Decisions:
    """Decide for each row in one vectorised call. `reading` is as for `decide`."""
    import polars as pl

    from treatwise.decision.tables import choose_for_table
    from treatwise.records.tables import read_table
    from treatwise.workflows.rows import frame_csv, with_columns

    loaded = load_model(model)
    inputs, names = input_paths(loaded, table, preferences), [option.name for option in loaded.options]
    check_writable([Path(out)] if out else [], inputs)
    rows = read_table(table, expected=list(field_names(loaded)), **reading)
    choices = choose_for_table(loaded, rows, preferences_from(loaded, preferences, **reading))
    added = {"recommended": pl.Series([*names, None]).gather(choices.option)}
    for name, values in zip(names, choices.utilities, strict=True):
        added[f"expected_utility_{name}"] = pl.Series(values, nan_to_null=True)
    added["provisional"] = pl.Series(choices.provisional)
    added["reason"] = pl.Series([*choices.reasons, None], dtype=pl.String).gather(choices.reason)
    frame = with_columns(rows, added)
    if out:
        write_files({Path(out): frame_csv(frame)}, inputs)
    undecided, *counts = np.bincount(choices.option + 1, minlength=len(names) + 1).tolist()
    notes = [f"{counted(rows.height, 'patient')}: {listing(f'{n:,} {x}' for x, n in zip(names, counts, strict=True))}."]
    if undecided:
        notes.append(f"{undecided:,} got no recommendation either way; the column `reason` says why.")
    if choices.provisional.any():
        notes.append(f"{choices.provisional.sum():,} are provisional, for want of the patient's own preferences.")
    if choices.assumed_absent:
        notes.append(f"Assumed not to exclude anybody where not given: {listing(choices.assumed_absent)}.")
    notes += [f"For {counted(count, 'patient')}: {says}" for says, count in choices.remarks]
    basis = time_basis(loaded.file.time.horizon, loaded.treatment_years, loaded.file.time.discount)
    return Decisions(frame, [*notes, *loaded.warnings, basis])


def patient_from(model: DecisionModel, source: Values, complete: bool = True, **reading: Any) -> dict[str, Any]:
    given, place = _values(model, source, "the patient", list(model.file.patient), reading)
    try:
        patient = read_patient(model, given)
        check_applies(model, patient, complete)
    except InputError as error:
        error.args = (f"{place}: {error}",)  # in place, so that `NotApplicable` keeps its reasons
        raise
    return patient


def preferences_from(model: DecisionModel, source: Values | None, **reading: Any) -> dict[str, float]:
    reading.pop("sheet", None)  # that is the patient's; the preferences' sheet is known by their names
    given, place = _values(
        model, {} if source is None else source, "the preferences", list(model.file.preferences), reading
    )
    try:
        return read_preferences(model, given)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def input_paths(model: DecisionModel, *sources: Any) -> tuple[Path, ...]:
    return _paths(*model.paths, *sources)


def _paths(*sources: Any) -> tuple[Path, ...]:
    return tuple(Path(x).absolute() for x in sources if isinstance(x, str | os.PathLike))


def is_table(path: FilePath) -> bool:
    return Path(path).suffix.lower() not in (".json", ".toml")


def _values(
    model: DecisionModel, source: Values, what: str, expected: list[str], reading: Mapping[str, Any]
) -> tuple[Mapping[str, Any], str]:
    """Keys and values from a dictionary, JSON, TOML or one person's table, and what to call their source."""
    if not isinstance(source, str | os.PathLike):
        try:
            return dict(source), what
        except (TypeError, ValueError):
            raise InputError(f"{what} must be a dictionary or a file, not a {type(source).__name__}.") from None
    name = os.fspath(source)
    if is_table(name):
        from treatwise.decision.tables import one_person

        return one_person(model, name, expected, reading), name
    values = read_json(name) if name.lower().endswith(".json") else read_toml(name)
    if not isinstance(values, dict):
        raise InputError(f'{name}: write {what} as one object, as in {{"{(expected or ["name"])[0]}": ...}}.')
    return values, name
