"""The `notes` commands."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli import chat as chatting
from treatwise.cli.console import Encoding, Jobs, Sheet, progress_bar
from treatwise.cli.notes_explain import explain
from treatwise.cli.reading import table_options

app = typer.Typer(help="Clinical text.", no_args_is_help=True, rich_markup_mode=None)

Definitions = Annotated[Path | None, typer.Option(metavar="FILE", help="More fields to read from notes, as TOML.")]


@app.command()
@chatting.options
def extract(
    notes: Annotated[
        Path, typer.Argument(metavar="NOTES", help="JSON lines or a table with id and note, or a folder of text files.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV to write: a row a note, with quotes.")],
    fields: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Such as age,sex,creatinine, or a score for its inputs. By default all."),
    ] = None,
    definitions: Definitions = None,
    id_column: Annotated[str | None, typer.Option(metavar="NAME", help="The id's key or header, if not id.")] = None,
    note_column: Annotated[str | None, typer.Option(metavar="NAME", help="The text's, if not note.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    jobs: Jobs = None,
    chat: chatting.Client = None,
) -> None:
    """Read variables from notes, with the quote behind each value."""
    from treatwise.workflows import notes as workflow

    with (
        table_options(sheet, encoding, None, None),
        progress_bar("Reading notes") as progress,
    ):
        result = workflow.extract(
            notes,
            ",".join(fields) if fields else None,
            out=out,
            definitions=definitions,
            chat=chat,
            jobs=jobs,
            progress=progress,
            id_column=id_column,
            note_column=note_column,
            sheet=sheet,
            encoding=encoding,
        )
    for warning in result.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(result.summary, f"Table: {out}", sep="\n\n")


app.command()(explain)


@app.command()
def sample(
    protocol: Annotated[Path, typer.Argument(metavar="PROTOCOL", help="One that reads treatments or outcomes.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the sheets. None is overwritten.")],
    size: Annotated[int, typer.Option(metavar="N", help="Rows in each sheet.")] = 300,
) -> None:
    """Draw notes for a person to check, so that a study can correct misreading."""
    from treatwise.workflows.notes_sample import sample_notes

    with progress_bar():
        sheets = sample_notes(protocol, out=out, size=size)
    print(*sheets, sep="\n\n")
    print("\nWrite 0 where a person was followed and it did not happen, and unknown where they were not followed.")


@app.command(name="fields")
def list_fields(definitions: Definitions = None) -> None:
    """List the fields that can be read, with their units."""
    from treatwise.notes.fields import defined

    for name, field in defined(definitions).items():
        kind = "1 or 0" if field.type == "boolean" else field.unit or ", ".join(field.levels)
        print(f"{name:30} {kind:22} {field.label or ''}".rstrip())
