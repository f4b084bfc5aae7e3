"""Reads a protocol's texts, and gives back a protocol and a table in which they are ordinary columns."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from treatwise.errors import InputError, counted, listing, located
from treatwise.estimation.task import Check
from treatwise.files import FilePath, read_toml
from treatwise.language.embedding_models import DEFAULT_MODEL
from treatwise.language.tfidf import FEWEST_PEOPLE, as_written, term_key
from treatwise.notes.columns import components
from treatwise.notes.columns.declaring import declared
from treatwise.notes.columns.follow_up import outcome_columns
from treatwise.notes.columns.inputs import Inputs
from treatwise.notes.columns.sheets import Cases, cases_of, questions_of, read_sheet
from treatwise.notes.columns.sources import Notes, notes_file, notes_of, unused_remarks
from treatwise.notes.columns.treatments import TreatmentReader
from treatwise.notes.columns.validation import Validation, unchecked, validation_of
from treatwise.notes.fields import defined
from treatwise.policies.saved import read_policy
from treatwise.policies.text import Components, SavedText
from treatwise.protocol.columns import table_of
from treatwise.protocol.reading import Document
from treatwise.protocol.sections.text import Text
from treatwise.protocol.texts import TextSummary, TextUse, WithText, component_names, written_name
from treatwise.records.tables import Table

#: By default there is a component for this many people, up to a limit by role. The g-formula models each covariate.
PEOPLE_PER_COMPONENT, MOST_COMPONENTS = 50, {"baseline": 100, "covariate": 10}
FEWEST_PER_COMPONENT = 10  # with fewer, the saved components would begin to spell out single notes
_CUT_SHOWN = 8


@dataclass(frozen=True)
class Prepared:
    document: Document
    table: Table
    inputs: list[Inputs]
    checks: dict[str, Check]  # of each treatment and outcome that was read
    #: With a checked sample, each imputation's table. `table` is the first.
    redrawn: Callable[[int], Table] | None = None


def prepare(document: Document, data: Any = None, cut: Mapping[str, Sequence[str]] | None = None) -> Prepared:
    """`cut` holds, by text, the words that were found to state the decision at the end of a note."""
    table, added, uses, inputs = table_of(document, data), dict[str, pl.Series](), list[TextUse](), list[Inputs]()
    readers, checks, validations = dict[tuple[str, str], str](), dict[str, Check](), list[Validation]()
    for name, section in document.protocol.text.items():
        with located(document.at(f"[text.{name}]")):
            notes = _notes(document, name, section, table)
            other = readers.setdefault(notes.origin, name)
            if (document.protocol.text[other].role == "follow_up") != (section.role == "follow_up"):
                raise InputError(f"it reads the same notes as [text.{other}]. A follow-up note is never an input.")
            definitions = _definitions(document, section)
            if section.role == "follow_up":
                columns, remarks = outcome_columns(name, section, notes, definitions)
                summary = TextSummary(name, section.role, None, None, [], list(columns), [], len(notes.texts), None, "")
                use = TextUse(summary, [], remarks, None)
            else:
                inputs.append(_inputs(document, name, section, notes, definitions, table, (cut or {}).get(name, ())))
                columns, use = _input_columns(document, section, inputs[-1])
            _check_free(columns, table, added, document)
            questions = questions_of(section, definitions)
            checks |= {column: unchecked(name, column) for column in questions}
            if section.checked:
                cases = _cases(document, notes, table)
                filled = read_sheet(document.resolve(section.checked), cases, questions)
                validations.append(own := validation_of(cases, notes, questions, columns, filled, bool(section.plan)))
                checks |= {variable.name: own.check(variable) for variable in own.variables}
                summary = replace(use.summary, checked=len(own.checked), agreement=own.agreement())
                # The remarks count the rules' reading, which is no longer what is analysed.
                use = replace(use, summary=summary, remarks=[] if section.role == "follow_up" else use.remarks)
        added |= columns
        summary = replace(use.summary, sha256=_digest(notes, columns))
        uses.append(replace(use, summary=summary, remarks=[*use.remarks, *unused_remarks(name, notes)]))
    document = declared(document, uses, added)
    if not any(variable.levels for text in validations for variable in text.variables):
        return Prepared(document, WithText(table, added), inputs, checks)
    from treatwise.notes.columns.correcting import Correction  # which imports scikit-learn

    correction = Correction(document, WithText(table, added), validations)

    def redrawn(imputation: int) -> Table:
        return WithText(table, added | correction.drawn(imputation))

    return Prepared(document, redrawn(0), inputs, checks, redrawn)


def to_check(document: Document, data: Any) -> Iterator[tuple[str, Cases, dict[str, tuple[str, ...]]]]:
    """Each text that gives a treatment or an outcome, with its cases and what is read from them."""
    table = table_of(document, data)
    for name, section in document.protocol.text.items():
        with located(document.at(f"[text.{name}]")):
            questions = questions_of(section, _definitions(document, section))
            cases = _cases(document, _notes(document, name, section, table), table) if questions else None
        if cases:
            yield name, cases, questions


def _cases(document: Document, notes: Notes, table: Table) -> Cases:
    return cases_of(notes, table, *_person_and_time(document, table), document.protocol.analysis.seed)


def _person_and_time(document: Document, table: Table) -> tuple[str | None, str | None]:
    data = document.protocol.data
    return data.id if data.id and (table.find(data.id) or not data.wide) else None, None if data.wide else data.time


def _notes(document: Document, name: str, section: Text, table: Table) -> Notes:
    data, column = document.protocol.data, section.column or name
    if data.wide and section.role == "covariate":
        raise InputError("notes for each period need a long table, with a row for each person and period.")
    (person, time), file = _person_and_time(document, table), None
    if section.path:
        file, usual = notes_file(document.resolve(section.path), column, person, time, data.encoding)
        column = section.column or usual
    return notes_of(table, person, time, section.role, column, file)


def _definitions(document: Document, section: Text) -> dict[str, Any]:
    """Those of the user's own fields that this text reads."""
    if not section.definitions:
        return {}
    defined(path := document.resolve(section.definitions))  # so that a fault is told with the file's name
    wanted = {name.casefold() for name in section.field_columns.values()}
    return {"fields": {name: keys for name, keys in read_toml(path)["fields"].items() if name.casefold() in wanted}}


def _inputs(
    document: Document,
    name: str,
    section: Text,
    notes: Notes,
    definitions: dict[str, Any],
    table: Table,
    cut: Sequence[str],
) -> Inputs:
    words = [word for plan in section.plan.values() for each in plan.words.values() for word in each]
    settings = SavedText(
        role="covariate" if section.role == "covariate" else "baseline",
        column=section.column or name,
        keep_plan=section.keep_plan,
        treatment_words=words or None,
        plan_headings=section.plan_headings,
        plan_phrases=section.plan_phrases,
        plan_terms=sorted(map(term_key, cut)),
        missing=section.missing,
        fields=section.field_columns,
        definitions=definitions,
        unmentioned=section.unmentioned,
    )
    model: FilePath | None = section.model
    if section.model and os.path.isdir(document.resolve(section.model)):
        model = document.resolve(section.model)
    if saved := _of_policies(document, name, section, settings):
        settings = settings.model_copy(update={"components": saved.components, "plan_terms": saved.plan_terms})
    inputs = Inputs(name, notes, settings, model, section.known_phrases or (), bool(saved), cut)
    if (section.features or section.fields) and not section.missing:
        lacking = np.unique(notes.of_row[inputs.by_row < 0])
        for row in lacking[:1]:
            rule = '"carry" (repeat the last note)' if section.role == "covariate" else '"exclude"'
            raise InputError(
                f"{table.source}: {table.place(int(row))} has no note, or one that holds only a plan "
                f'({counted(len(lacking), "row")} in all). Say missing = {rule} or "indicator".'
            )
    if section.features and not saved:
        inputs.settings = settings.model_copy(update={"components": _fitted(inputs, section)})
    return inputs


def _of_policies(document: Document, name: str, section: Text, own: SavedText) -> SavedText | None:
    """Those of a learned policy among the strategies. Components fitted afresh would mean something else to it."""
    found = None
    for path in filter(None, (strategy.policy for strategy in document.protocol.strategies.values())):
        if (saved := read_policy(document.resolve(path)).file.text.get(name)) is None:
            continue
        keys = ("role", "keep_plan", "treatment_words", "plan_headings", "definitions")
        differ = [key for key in keys if getattr(saved, key) != getattr(own, key)]
        differ += ["plan_phrases"] * (not {*(saved.plan_phrases or ())} <= {*(own.plan_phrases or ())})
        differ += ["fields"] * (not saved.fields.items() <= own.fields.items())
        differ += ["unmentioned"] * any(saved.unmentioned.get(x) != own.unmentioned.get(x) for x in saved.fields)
        differ += ["features"] * bool(saved.components and saved.components.features != section.features)
        if differ:
            shown = listing(key.replace("treatment_words", "plan") for key in differ)
            raise InputError(f"{path} was learned with other settings of {shown}. Declare the text as it was then.")
        if (
            found
            and saved.components
            and found.components
            and found.components.model_dump() != saved.components.model_dump()
        ):
            raise InputError("two policies reduce this text differently. Study each in a protocol of its own.")
        found = saved if saved.components else found
    return found


def _fitted(inputs: Inputs, section: Text) -> Components:
    people = inputs.notes.people[inputs.usable]
    if (count := len(np.unique(people))) < FEWEST_PEOPLE:
        raise InputError(f"`features` needs notes of {FEWEST_PEOPLE} people, and there are {count}. Use `fields`.")
    wanted = section.components or min(max(count // PEOPLE_PER_COMPONENT, 2), MOST_COMPONENTS[section.role])
    if wanted > (most := count // FEWEST_PER_COMPONENT):
        raise InputError(f"the notes of {count:,} people bear {most} `components` at the most. Lower it.")
    if section.features == "tfidf":
        return components.fitted_to_words(inputs.known, inputs.counts, people, wanted)
    on_hub = None if isinstance(inputs.model, Path) else section.model or DEFAULT_MODEL
    return components.fitted_to_vectors(inputs.known, inputs.embeddings, inputs.embedder, on_hub, wanted)


def _input_columns(document: Document, section: Text, inputs: Inputs) -> tuple[dict[str, pl.Series], TextUse]:
    name, saved, total = inputs.name, inputs.settings.components, len(inputs.notes.texts)
    columns = inputs.columns()
    for column in (column for column in section.field_columns if not columns[column].count()):
        raise InputError(f"no note mentions '{column}' outside its plan. Check the field, or remove it.")
    names = component_names(name, len(saved.centre)) if saved else []
    without = None if section.keep_plan else sum(part.plan is None for part in inputs.parts)
    model = Path(section.model or DEFAULT_MODEL).name if section.features == "embedding" else None
    summary = TextSummary(
        name,
        section.role,
        section.features,
        model,
        names,
        [*section.field_columns],
        [*section.plan],
        total,
        without,
        "",
    )
    remarks = []
    if inputs.cut:
        remarks.append(
            f"{name}: many notes end in words that give the treatment away, such as "
            f"{listing([repr(as_written(term)) for term in inputs.cut[:_CUT_SHOWN]])}. They were taken for the "
            "plan and kept out of the inputs, with what follows them. List any that came before the decision in "
            "`known_phrases`."
        )
    if section.missing and (lacking := len(np.unique(inputs.notes.of_row[inputs.by_row < 0]))):
        remarks.append(f'{name}: {counted(lacking, "row")} had no note, or only a plan; missing = "{section.missing}".')
    indicator = [written_name(name)] * (section.missing == "indicator" and bool((inputs.by_row < 0).any()))
    use = TextUse(summary, [*section.field_columns, *indicator, *names], remarks, inputs.settings.model_dump())
    return columns | {treatment: _treatment(document, treatment, section, inputs) for treatment in section.plan}, use


def _treatment(document: Document, name: str, section: Text, inputs: Inputs) -> pl.Series:
    if name not in document.protocol.treatments:
        raise InputError(f"`plan` reads '{name}', which is not a treatment. Add [treatments.{name}].")
    reader = TreatmentReader(section.plan[name])
    levels = [None if part.plan is None else reader.read(part.plan) for part in inputs.parts]
    unread = [k for k, level in enumerate(levels) if level is None]
    for k in unread[:1] if document.protocol.treatments[name].missing is None and not section.checked else ():
        cause = "no plan was found" if inputs.parts[k].plan is None else "the plan gives two levels, or is unclear"
        raise InputError(
            f"{inputs.notes.place(k)}: '{name}' cannot be read, as {cause} ({counted(len(unread), 'note')} of "
            f"{len(levels):,} cannot). Name a `checked` sample from `treatwise notes sample`, mend them, or say "
            f'missing = "censor" in [treatments.{name}] to end their follow-up there.'
        )
    return pl.Series([*levels, None], dtype=pl.String).gather(inputs.notes.index_by_row())


def _check_free(columns: dict[str, pl.Series], table: Table, added: dict[str, pl.Series], document: Document) -> None:
    taken = {name.casefold() for name in (*added, *document.protocol.define, *document.protocol.text)}
    for name in (name for name in columns if table.find(name) or name.casefold() in taken):
        raise InputError(
            f"it would make a column '{name}', and that name is in use. Rename one of them; for a field, write "
            f'fields = {{ noted_{name} = "{name}" }}.'
        )


def _digest(notes: Notes, columns: dict[str, pl.Series]) -> str:
    digest = hashlib.sha256("\0".join([*notes.texts, *columns]).encode(errors="replace"))
    for column in columns.values():
        numeric = column.dtype.is_numeric()
        digest.update(column.to_numpy().tobytes() if numeric else repr(column.to_list()).encode())
    return digest.hexdigest()
