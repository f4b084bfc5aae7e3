"""The `icu check` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli.console import Encoding, Sheet, progress_bar, show
from treatwise.cli.icu.options import At
from treatwise.cli.reading import table_options


def check(
    plan: Annotated[
        Path | None,
        typer.Argument(metavar="PLAN", help="A text file with an order on each line, or a table with a drug column."),
    ] = None,
    patient: Annotated[
        Path | None, typer.Option(metavar="FILE", help="TOML or JSON: allergies, age, sex, weight, creatinine.")
    ] = None,
    records: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="ICU records that hold the patient, and the plan if none is given."),
    ] = None,
    stay: Annotated[str | None, typer.Option(metavar="ID", help="The stay in those records, or in the table.")] = None,
    at: At = "admission",
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own rules, added to the shipped ones.")
    ] = None,
    formulary: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own drugs and names.")] = None,
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="Points for regimen complexity.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
) -> None:
    """Check a medication plan against sourced rules, and list what they do not cover."""
    from treatwise.workflows.icu.check import icu_check

    with progress_bar(), table_options(sheet, encoding, None, None):
        result = icu_check(
            plan,
            patient,
            records=records,
            stay=stay,
            at=at,
            rules=rules,
            formulary=formulary,
            weights=weights,
            sheet=sheet,
            encoding=encoding,
        )
    if as_json:
        print(json.dumps(result.as_dict(), indent=1))
    else:
        show(result)
