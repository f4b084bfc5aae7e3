"""The `score` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli.console import Decimal, Encoding, Sheet, progress_bar
from treatwise.cli.reading import MissingCodes, table_options
from treatwise.errors import InputError

_SCORES = "pce, cha2ds2_vasc, apache2, sofa, cockcroft_gault or ckd_epi_2021."


def score(
    name: Annotated[str, typer.Argument(metavar="NAME", help=_SCORES)],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The patients.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV to write: the input rows, and a column NAME.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="INPUT=HEADER", help="Where to find an input. May be repeated.")
    ] = None,
    missing_code: MissingCodes = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Add a clinical score to each row of a table."""
    from treatwise.workflows import score as workflow

    with progress_bar(), table_options(sheet, encoding, decimal, missing_code) as reading:
        result = workflow.score(name, table, out=out, columns=_mapping(column or []), **reading)
    for note in result.notes:
        print(note, file=sys.stderr)
    print(result.summary)
    print(f"Table: {out}")


def _mapping(pairs: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for pair in pairs:
        key, _, header = (part.strip() for part in pair.partition("="))
        if not key or not header:
            raise InputError(f"--column '{pair}' needs an input and a header, as in --column sbp=Systolic.")
        if headers.setdefault(key.casefold(), header) != header:
            raise InputError(f"--column gives two headers for {key}. Keep one.")
    return headers
