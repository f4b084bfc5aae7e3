"""The `decide` command."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli.console import Decimal, Encoding, Sheet, progress_bar, show
from treatwise.cli.notes import Definitions
from treatwise.cli.reading import MissingCodes, table_options
from treatwise.errors import InputError


class Elicit(StrEnum):
    TIME_TRADE_OFF = "time-trade-off"
    STANDARD_GAMBLE = "standard-gamble"


def decide(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A decision model's file, or a shipped name: statin.")],
    patient: Annotated[Path | None, typer.Option(metavar="FILE", help="JSON or TOML, or a table of patients.")] = None,
    note: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A clinical note to read the patient from. --patient overrides it."),
    ] = None,
    definitions: Definitions = None,
    preferences: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The patient's own, as JSON or TOML.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A printable decision aid (.html), or a table's answers (.csv).")
    ] = None,
    criterion: Annotated[
        str | None, typer.Option(metavar="RULE", help="Add a risk-averse view: worst, quantile:0.1 or tail:0.1.")
    ] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", help="Ask for missing fields, every exclusion, and preferences.")
    ] = False,
    elicit: Annotated[Elicit, typer.Option(help="How --interactive asks for preferences.")] = Elicit.TIME_TRADE_OFF,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    missing_code: MissingCodes = None,
) -> None:
    """Find the best option for one patient's own preferences, and what would change it."""
    from dataclasses import replace

    from treatwise.decision.loading import load_model
    from treatwise.decision.patients import NotApplicable
    from treatwise.workflows import decide as workflow
    from treatwise.writing import check_writable

    loaded = load_model(model)
    if patient is None and note is None and not interactive and loaded.file.patient:
        raise InputError(
            "name the patient's file with --patient FILE or --note FILE, or use --interactive to be asked."
        )
    if definitions and note is None:
        raise InputError("--definitions says how to read a note. Name one with --note FILE.")
    if note and out and out.suffix.lower() == ".csv":
        raise InputError("--note is for one patient. For many, give --patient the table from `notes extract`.")
    if out and out.suffix.lower() == ".csv":
        if patient is None or not workflow.is_table(patient) or as_json or criterion or interactive:
            raise InputError("--out FILE.csv takes a table as --patient, and no --json, --criterion or --interactive.")
        with progress_bar(), table_options(sheet, encoding, decimal, missing_code) as reading:
            decisions = workflow.decide_table(loaded, patient, preferences, out=out, **reading)
        print(decisions, f"Answers: {out}", sep="\n")
        return
    inputs = workflow.input_paths(loaded, patient, preferences, note, definitions)
    check_writable([out] if out else [], inputs)
    try:
        with table_options(sheet, encoding, decimal, missing_code) as reading:
            fields = workflow.patient_from(loaded, patient or {}, complete=not (interactive or note), **reading)
            own = workflow.preferences_from(loaded, preferences, **reading)
            noted = workflow.note_from(note, None, definitions, encoding)
        if interactive:
            from treatwise.cli.interview import ask_patient, ask_preferences
            from treatwise.running.waiting import wake_on_ctrl_c

            wake_on_ctrl_c()
            read = noted.values(loaded, fields) if noted else {}
            fields = {name: value for name, value in ask_patient(loaded, read | fields).items() if name not in read}
            own = ask_preferences(loaded, own, elicit.value)
        decision = replace(workflow.decide_one(loaded, fields, own, criterion=criterion, note=noted), inputs=inputs)
    except NotApplicable as outside:
        if as_json:
            print(
                json.dumps({"recommended": None, "options": [], "reasons": outside.reasons, "advice": outside.advice})
            )
        raise
    if as_json:
        print(decision.to_json())
    else:
        show(decision)
    if out:
        print(f"Decision aid: {decision.save(out)}", file=sys.stderr if as_json else sys.stdout)
