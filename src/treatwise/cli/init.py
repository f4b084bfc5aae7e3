"""The `init` command."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer

from treatwise.cli.console import Decimal, Encoding, Sheet, progress_bar, show
from treatwise.cli.reading import table_options
from treatwise.errors import InputError


def _column(about: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=about)


def init(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE | RESULTS...",
            help="A table: long, wide, or one row per person. Or results.json and pooled.json files.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What to write; by default protocol.toml or decision.toml.")
    ] = None,
    treatment: Annotated[list[str] | None, _column("The treatment, or several.", "A,B")] = None,
    outcome: Annotated[list[str] | None, _column("The outcome, or several.", "A,B")] = None,
    confounders: Annotated[
        list[str] | None, _column("What was measured before treatment, in the order it arises; or all, or none.", "A,B")
    ] = None,
    censoring: Annotated[str | None, _column("1 where the outcome is unknown.")] = None,
    competing: Annotated[str | None, _column("1 at an event that prevents the outcome.")] = None,
    duration: Annotated[
        list[str] | None, _column("For each outcome, the time to the event or the end of follow-up.", "A,B")
    ] = None,
    ignore: Annotated[list[str] | None, _column("Columns that have no role.", "A,B")] = None,
    id: Annotated[str | None, _column("The person, if it is not found.")] = None,
    time: Annotated[str | None, _column("The period, if it is not found.")] = None,
    period_length: Annotated[float | None, _column("How much of the duration one period is.", "N")] = None,
    missing: Annotated[str | None, _column("For blanks: impute, indicator, exclude, carry or censor.", "RULE")] = None,
    missing_code: Annotated[list[str] | None, _column("Suspected codes that do mean missing.", "A,B")] = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Write a commented protocol to start from, given a table; or a decision model, given results.

    With --treatment, --outcome and --confounders, a protocol is ready to run unless the table raises other questions.
    """
    if all(file.suffix.lower() == ".json" for file in files):
        from treatwise.workflows.draft import draft_model

        roles = (treatment, outcome, confounders, censoring, competing, duration, ignore, id, time, period_length)
        if any(x is not None for x in (*roles, missing, missing_code, sheet, decimal)):
            raise InputError("a draft from results takes only --out. The other options are for a table.")
        show(draft_model(files, out=out or Path("decision.toml")))
        return
    if len(files) > 1:
        raise InputError("name one table, or only results.json and pooled.json files. Columns are joined by commas.")
    from treatwise.workflows import init as workflow

    adjusted = _listed(confounders)
    with progress_bar(), table_options(sheet, encoding, decimal, _listed(missing_code)) as reading:
        result = workflow.init(
            files[0],
            out=out or Path("protocol.toml"),
            treatment=_listed(treatment),
            outcome=_listed(outcome),
            confounders=adjusted[0] if len(adjusted) == 1 else adjusted or None,
            censoring=censoring,
            competing=competing,
            duration=_listed(duration),
            ignore=_listed(ignore),
            id=id,
            time=time,
            period_length=period_length,
            missing=missing,
            **reading,
        )
    show(result)


def _listed(options: list[str] | None) -> list[str]:
    """Names from options that may be repeated or hold several. One with a comma of its own goes in double quotes."""
    lines = (" ".join(option.splitlines()) for option in options or ())
    return [name.strip() for line in lines for name in next(csv.reader([line], skipinitialspace=True)) if name.strip()]
