"""The `learn` and `apply` commands."""

from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli.console import Cluster, Decimal, Encoding, Jobs, Sheet, progress_bar, show
from treatwise.cli.reading import MissingCodes, table_options
from treatwise.cli.study import DataFile, ProtocolFile


def learn(
    protocol: ProtocolFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for policy.json, report.html and the results.")],
    data: DataFile = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Learn a policy, and value it on people that it was not fitted to."""
    from treatwise.workflows import learn as workflow

    with progress_bar("Learning") as progress:
        result = workflow.learn(protocol, data, out=out, jobs=jobs, cluster=cluster, progress=progress)
    show(result)
    print(f"\nPolicy: {out / 'policy.json'}\nReport: {out / 'report.html'}")


def apply(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="A policy.json from `learn`.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The patients.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A CSV of the rows, each with its action.")],
    notes: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The notes, if the policy reads some. For each of several, NAME=FILE."),
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of its embedding model.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    missing_code: MissingCodes = None,
) -> None:
    """Give each row of a table the action that a learned policy chooses."""
    from treatwise.workflows import apply as workflow

    files: str | dict[str, str] | None = None
    if notes and len(notes) == 1 and ("=" not in notes[0] or Path(notes[0]).exists()):
        files = notes[0]
    elif notes:
        files = {name: path for name, _, path in (given.partition("=") for given in notes)}
    with progress_bar(), table_options(sheet, encoding, decimal, missing_code) as reading:
        actions = workflow.apply(policy, table, out=out, notes=files, model=model, **reading)
    show(str(actions))
    print(f"Actions: {out}")
