"""The `evidence` commands."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli import chat as chatting
from treatwise.cli.console import Decimal, Encoding, Jobs, Sheet, progress_bar, show
from treatwise.cli.reading import MissingCodes, table_options
from treatwise.errors import InputError

app = typer.Typer(
    help="Read trial reports, extract their numbers and pool them.", no_args_is_help=True, rich_markup_mode=None
)

Words = Annotated[str, typer.Option(metavar="TEXT")]
OutcomeType = Annotated[str | None, typer.Option(metavar="TYPE", help="binary or continuous, if known.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of articles.")]
Model = Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `evidence train`.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Method = Annotated[str, typer.Option(metavar="NAME", help="fixed, dl, reml, mh or peto; reml-kh adds Knapp-Hartung.")]
Years = Annotated[
    str | None,
    typer.Option(metavar="LENGTH", help='The trials\' follow-up, for a decision model: years, or as in "24 weeks".'),
]
MEASURES = "or, rr, rd, md, smd, rom, hr, or ratio for any other."


@app.command()
@chatting.options
def ask(
    article: Annotated[Path, typer.Argument(metavar="ARTICLE", help="JATS XML, PDF, text or a reference export.")],
    intervention: Words,
    comparator: Words,
    outcome: Words,
    outcome_type: OutcomeType = None,
    record: Annotated[int | None, typer.Option(metavar="N", help="Which record, where the file holds several.")] = None,
    model: Model = None,
    as_json: Json = False,
    chat: chatting.Client = None,
) -> None:
    """Say what one report found, with its passages and numbers."""
    from treatwise.workflows import evidence

    result = evidence.ask(
        article,
        intervention,
        comparator,
        outcome,
        outcome_type=outcome_type,
        record=record,
        model=model,
        chat=chat,
    )
    print(json.dumps(result.to_dict(), indent=1)) if as_json else show(result)


@app.command()
@chatting.options
def batch(
    questions: Annotated[Path, typer.Argument(metavar="QUESTIONS", help="One JSON question on each line, or a table.")],
    articles: Annotated[Path, typer.Option(metavar="DIR", help="The folder of articles.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="One JSON answer on each line.")],
    model: Model = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    jobs: Jobs = None,
    chat: chatting.Client = None,
) -> None:
    """Answer a file of questions."""
    from treatwise.evidence.answering import BY_CHAT, DISAGREES, NO_REPLY
    from treatwise.workflows import evidence

    with (
        progress_bar("Articles") as progress,
        table_options(sheet, encoding, None, None),
    ):
        answers = evidence.batch(
            questions,
            articles,
            out=out,
            model=model,
            chat=chat,
            jobs=jobs,
            progress=progress,
            sheet=sheet,
            encoding=encoding,
        )
    errors = [line["error"] for line in answers if "error" in line]
    _unreadable(errors)
    abstained = sum(line["abstained"] for line in answers) - len(errors)
    print(
        f"{len(answers):,} questions: {abstained:,} abstained, and {len(errors):,} had no readable "
        f"article.\nAnswers: {out}"
    )
    if chat:
        warnings = [warning for line in answers for warning in line.get("warnings", ())]
        filled, disputed, failed = (
            sum(w.startswith(start) for w in warnings) for start in (BY_CHAT, DISAGREES, NO_REPLY)
        )
        print(
            f"The chat model added unchecked numbers to {filled:,}, disagreed with the rules on {disputed:,} "
            f"and gave no answer to {failed:,}. See each line's warnings."
        )


@app.command()
def search(
    folder: Folder,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="In your own words.")],
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many articles to show.")] = 10,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Rank a folder's articles and their passages."""
    from treatwise.report.evidence_terminal import hits_summary
    from treatwise.workflows import evidence

    with progress_bar("Articles") as progress:
        hits, faults = evidence.search(folder, question, top=top, jobs=jobs, progress=progress)
    _unreadable(faults)
    print(json.dumps(hits, default=vars, indent=1)) if as_json else show(hits_summary(hits))


@app.command()
def pool(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A row for each study.")],
    measure: Annotated[str, typer.Option(metavar="NAME", help=MEASURES)],
    method: Method = "reml",
    knapp_hartung: Annotated[bool, typer.Option("--knapp-hartung", help="Use the Knapp-Hartung interval.")] = False,
    drop_double_zero: Annotated[
        bool, typer.Option("--drop-double-zero", help="Leave out studies with no events.")
    ] = False,
    years: Years = None,
    as_json: Json = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the JSON, for a decision model.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    missing_code: MissingCodes = None,
) -> None:
    """Pool a table of studies."""
    from treatwise.workflows.pool import pool

    with table_options(sheet, encoding, decimal, missing_code) as reading:
        result = pool(
            table,
            measure,
            method,
            knapp_hartung=knapp_hartung,
            drop_double_zero=drop_double_zero,
            years=_in_years(years),
            out=out,
            **reading,
        )
    # In ASCII, so that a study's name survives any terminal's encoding.
    print(json.dumps(json.loads(result.to_json()), indent=1)) if as_json else show(result)


@app.command()
@chatting.options
def review(
    folder: Folder,
    intervention: Words,
    comparator: Words,
    outcome: Words,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for review.html, extraction.csv and pooled.json.")
    ],
    outcome_type: OutcomeType = None,
    measure: Annotated[str | None, typer.Option(metavar="NAME", help=MEASURES)] = None,
    method: Method = "reml",
    years: Years = None,
    model: Model = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    missing_code: MissingCodes = None,
    jobs: Jobs = None,
    chat: chatting.Client = None,
) -> None:
    """Review a folder of reports. Correct extraction.csv and run it again: your rows are kept."""
    from treatwise.workflows import evidence

    with (
        progress_bar("Articles") as progress,
        table_options(None, encoding, decimal, missing_code) as reading,
    ):
        result = evidence.review(
            folder,
            intervention,
            comparator,
            outcome,
            out=out,
            outcome_type=outcome_type,
            measure=measure,
            method=method,
            years=_in_years(years),
            model=model,
            chat=chat,
            jobs=jobs,
            progress=progress,
            **reading,
        )
    show(result)
    for note in result.chat_notes:
        print(_printable(note))
    print(f"\nReview: {out / 'review.html'}\nTo correct and mark as checked: {out / 'extraction.csv'}")


@app.command()
def train(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The folder of the Evidence Inference data set.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model.")],
) -> None:
    """Rebuild the reading model from the public data set."""
    from treatwise.workflows import evidence

    with progress_bar():
        model = evidence.train(data, out, progress=lambda step: print(step, file=sys.stderr))
    print(f"Model: {model}")


def _unreadable(faults: list[str]) -> None:
    for fault in list(dict.fromkeys(faults))[:20]:
        print("Not read:", _printable(fault), file=sys.stderr)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


def _in_years(length: str | None) -> float | None:
    from treatwise.decision.durations import years_in

    if length is None:
        return None
    try:
        return years_in(length) if length.strip()[-1:].isalpha() else float(length)
    except ValueError as error:
        raise InputError(f"--years {error}") from None
