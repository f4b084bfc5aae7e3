"""The list of commands. Each imports what it needs when it runs, so that help is instant."""

from typing import Annotated

import typer

from treatwise.cli import cohort, decide, evidence, examples, icu, init, learn, notes, score, serve, study
from treatwise.version import __version__

app = typer.Typer(
    help="Which treatment is best for this patient, and how do we know?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, which hold patient data
    rich_markup_mode=None,
)
for command in (
    examples.demo,
    examples.example,
    cohort.cohort,
    init.init,
    study.check,
    study.study,
    learn.learn,
    learn.apply,
    decide.decide,
    serve.serve,
    score.score,
):
    app.command()(command)
app.add_typer(evidence.app, name="evidence")
app.add_typer(icu.app, name="icu")
app.add_typer(notes.app, name="notes")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"treatwise {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass
