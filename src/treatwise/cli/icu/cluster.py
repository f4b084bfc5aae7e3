"""The `icu cluster` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli.console import progress_bar, show
from treatwise.cli.icu.options import Cohort, Source


def cluster(
    source: Source,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for report.html, stays.csv and clusters.json.")
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Use diagnoses on record by then: admission, 24h (default) or discharge."),
    ] = None,
    cohort: Cohort = "present",
    clusters: Annotated[
        int | None, typer.Option(metavar="N", help="How many. By default the best silhouette's.")
    ] = None,
    embedding: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An embedding model's name or folder, in place of TF-IDF.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the resampling and the map.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Group similar patients, name the groups, and show their outcomes."""
    from treatwise.workflows.icu.cluster import FILES, icu_cluster

    with progress_bar():
        found = icu_cluster(source, out, at=at, cohort=cohort, clusters=clusters, embedding=embedding, seed=seed)
    if as_json:
        print(json.dumps(found.to_dict(), indent=1, allow_nan=False))
    else:
        show(found)
    saved = f"Wrote {', '.join(FILES)} in {out}" if out else "For the report and each stay's cluster, add --out DIR."
    print(saved, file=sys.stderr)
