"""The `icu cohort` command."""

import json
from typing import Annotated

import typer

from treatwise.cli.console import progress_bar, show
from treatwise.cli.icu.options import At, Cohort, Source


def cohort(
    source: Source,
    at: At = "admission",
    cohort: Cohort = "present",
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Show who is in the cohort, what is known of them, and which outcomes are recorded."""
    from treatwise.workflows.icu.cohort import icu_cohort

    with progress_bar():
        result = icu_cohort(source, at=at, cohort=cohort)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        show(result)
