"""The `check` and `study` commands."""

from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli.console import Cluster, Jobs, progress_bar, show

ProtocolFile = Annotated[Path, typer.Argument(metavar="PROTOCOL", help="The protocol, a TOML file.")]
DataFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A table to use in place of the protocol's.")]


def check(protocol: ProtocolFile, data: DataFile = None) -> None:
    """Check a protocol against its data, without fitting."""
    from treatwise.workflows import study as workflow

    with progress_bar():
        result = workflow.check(protocol, data)
    show(result)


def study(
    protocol: ProtocolFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for report.html, results.json and tables.")],
    data: DataFile = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Compare treatment strategies, and write a report."""
    from treatwise.workflows import study as workflow

    with progress_bar("Bootstrap") as progress:
        result = workflow.study(protocol, data, out=out, jobs=jobs, cluster=cluster, progress=progress)
    show(result)
    print(f"\nReport: {out / 'report.html'}")
