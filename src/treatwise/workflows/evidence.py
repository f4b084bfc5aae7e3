"""`evidence ask`, `batch`, `search`, `review` and `train`: what trial reports found."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from treatwise.errors import InputError, listing
from treatwise.evidence import direction, library
from treatwise.evidence.answering import BY_CHAT, Finding, TwoReaders, answer, by_rules, one_of, unanswered
from treatwise.evidence.article import Question
from treatwise.evidence.effect_sizes import measure_named
from treatwise.evidence.pooling import method_named
from treatwise.evidence.questions import Shelf, question_from, read_questions
from treatwise.evidence.reading import read_articles
from treatwise.files import FilePath, read_json
from treatwise.running.tasks import run_tasks, running
from treatwise.spreadsheets import csv_text
from treatwise.workflows.printing import Printed
from treatwise.writing import check_writable, write_files

if TYPE_CHECKING:  # only a review waits for tables to load
    from treatwise.evidence.extraction import Reading
    from treatwise.evidence.reviewing import Review
    from treatwise.language.chat import Chat
    from treatwise.workflows.pool import PoolResult

Progress: TypeAlias = Callable[[int, int], None] | None
_Wanted: TypeAlias = tuple[int, int | None, Question]  # its place in the batch, and the record that it is about
REVIEW_FILES = ("extraction.csv", "review.html", "pooled.json", "question.json")
_TOGETHER = 64  # reports that are held in memory while a chat model reads them


def _reader(model: FilePath | None, chat: "Chat | None") -> direction.Reader:
    first = direction.load_reader(None if model is None else Path(model))
    return first if chat is None else TwoReaders(first, chat)


@dataclass(frozen=True, repr=False)
class AskResult(Printed):
    finding: Finding

    @property
    def label(self) -> str:
        return self.finding.direction.label

    @property
    def abstained(self) -> bool:
        return self.finding.direction.abstained

    def to_dict(self) -> dict[str, Any]:
        return self.finding.to_dict()

    def __rich__(self) -> Any:
        from treatwise.report.evidence_terminal import finding_summary

        return finding_summary(self.finding)


def ask(
    article: FilePath,
    intervention: str,
    comparator: str,
    outcome: str,
    *,
    outcome_type: str | None = None,
    record: int | None = None,
    model: FilePath | None = None,
    chat: "Chat | None" = None,
) -> AskResult:
    """What one report says of an outcome under an intervention against a comparator."""
    question, path = question_from(intervention, comparator, outcome, outcome_type), Path(article)
    return AskResult(answer(_reader(model, chat), one_of(read_articles(path), record, path), question))


def batch(
    questions: FilePath,
    articles: FilePath,
    *,
    out: FilePath | None = None,
    model: FilePath | None = None,
    chat: "Chat | None" = None,
    jobs: int | None = None,
    progress: Progress = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> list[dict[str, Any]]:
    """A line for each question, in order. One whose article cannot be read abstains, and has an `error`."""
    asked, paths = read_questions(Path(questions), sheet, encoding), library.files_in(Path(articles))
    inputs, shelf = [Path(questions), *paths], Shelf(Path(articles), paths)
    check_writable([Path(out)] if out else [], inputs)
    lines: dict[int, dict[str, Any]] = {}
    by_file: dict[Path, list[_Wanted]] = defaultdict(list)
    for k, each in enumerate(asked):
        try:
            path, record = shelf.find(each)
            by_file[path].append((k, record, each.question))
        except InputError as error:
            lines[k] = unanswered(str(error))
    files, size = list(by_file.items()), _TOGETHER if chat else 1
    groups = [dict(files[start : start + size]) for start in range(0, len(files), size)]
    with running(1 if chat else jobs):  # a chat model's prompts have their own concurrency
        for found in run_tasks(partial(_answered, groups, model, chat), len(groups), progress):
            lines |= found
    answers = [{"id": each.id, **lines[k]} for k, each in enumerate(asked)]
    if out:
        write_files({Path(out): "".join(json.dumps(line) + "\n" for line in answers)}, inputs)
    return answers


def _answered(
    groups: list[dict[Path, list[_Wanted]]], model: FilePath | None, chat: "Chat | None", index: int
) -> dict[int, dict[str, Any]]:
    """The lines for one group of files, by their questions' places. Each file is read once."""
    reader, lines, findings = _reader(model, chat), dict[int, dict[str, Any]](), dict[int, Finding]()
    for path, wanted in groups[index].items():
        records = None
        for k, record, question in wanted:
            try:
                records = records or read_articles(path)
                findings[k] = by_rules(reader, one_of(records, record, path), question)
            except InputError as error:
                lines[k] = unanswered(str(error))
    found = list(findings.values())
    found = reader.read_again(found) if isinstance(reader, TwoReaders) else found
    return lines | dict(zip(findings, (each.to_dict() for each in found), strict=True))


def search(
    folder: FilePath, question: str, *, top: int = 10, jobs: int | None = None, progress: Progress = None
) -> tuple[list[library.Hit], list[str]]:
    """The articles that best match some words, each with its best passages; and why any file could not be read."""
    with running(jobs):
        return library.searched(Path(folder), question, top, progress)


@dataclass(frozen=True, repr=False)
class ReviewResult(Printed):
    review: "Review"
    folder: Path

    @property
    def pooled(self) -> "PoolResult | None":
        from treatwise.workflows.pool import PoolResult

        return PoolResult(self.review.pooled) if self.review.pooled else None

    @property
    def chat_notes(self) -> list[str]:
        """What a chat model added, disputed or failed to read in this run, report by report."""
        notes = []
        for row, reading in self.review.rows:
            for warning in reading.numbers.warnings if reading else ():
                if "chat model" in warning:
                    is_unused = warning.startswith(BY_CHAT) and BY_CHAT not in str(row.get("note"))
                    kept = " Its row was kept as it stood: delete the row to take them." * is_unused
                    notes.append(f"{row.get('study')}: {warning}{kept}")
        return notes

    def __rich__(self) -> Any:
        from treatwise.report.evidence_terminal import review_summary

        return review_summary(self.review)


def review(
    folder: FilePath,
    intervention: str,
    comparator: str,
    outcome: str,
    *,
    out: FilePath,
    outcome_type: str | None = None,
    measure: str | None = None,
    method: str = "reml",
    years: float | None = None,
    model: FilePath | None = None,
    chat: "Chat | None" = None,
    jobs: int | None = None,
    progress: Progress = None,
    **reading: Any,
) -> ReviewResult:
    """Read every report in a folder and pool them. Rows already in `out`'s extraction.csv are kept as they stand."""
    from treatwise.evidence.extraction import COLUMNS
    from treatwise.evidence.reviewing import reviewed
    from treatwise.records.tables import read_table
    from treatwise.report.review import review_page
    from treatwise.workflows.pool import PoolResult, with_years

    question, chosen = question_from(intervention, comparator, outcome, outcome_type), method_named(method)
    paths, (sheet, page, result, record) = library.files_in(Path(folder)), (Path(out) / name for name in REVIEW_FILES)
    check_writable([sheet, page, result, record], paths)
    asked = {name: text for name, text in vars(question).items() if name != "outcome_type"}
    # The question has a file of its own, because `pool --out` may replace the result.
    if sheet.exists() and record.exists():
        _check_same_question(record, asked)
    as_read = _stamp(sheet)
    table = read_table(sheet, expected=COLUMNS, may_be_empty=True, **reading) if sheet.exists() else None
    table = table if table and table.height else None  # emptied, to have every report read again
    size = _TOGETHER if chat else 1
    groups = [paths[start : start + size] for start in range(0, len(paths), size)]
    with running(1 if chat else jobs):
        read = run_tasks(partial(_read, Path(folder), groups, question, model, chat), len(groups), progress)
    found = reviewed(
        [each for some in read for each in some], question, table, measure and measure_named(measure), chosen
    )
    # With nothing pooled the file still says so, so that an earlier run's estimate cannot be taken for this one's.
    saved = json.dumps({"format": 1, "question": asked, "estimate": None, "reason": found.why_not_pooled}) + "\n"
    if found.pooled:
        pooled = with_years(found.pooled, years)
        if chatted := _by_chat(found, pooled.unchecked):
            warning = f"A chat model read numbers that nobody has checked, in: {listing(chatted, 5)}."
            pooled = replace(pooled, warnings=[*pooled.warnings, warning])
        found, saved = replace(found, pooled=pooled), PoolResult(pooled).to_json()
    shown, lasting = review_page(found), {record: json.dumps(asked) + "\n"}
    if found.added:
        rows = ({name: row.get(name) for name in found.columns} for row, _ in found.rows)
        lasting[sheet] = "\ufeff" + csv_text(rows, found.columns)  # the mark makes Excel read it as UTF-8
    if _stamp(sheet) != as_read:
        raise InputError(f"{sheet}: it was changed while the reports were read, so nothing was written. Run again.")
    write_files({**lasting, page: shown, result: saved}, paths, len(lasting))
    return ReviewResult(found, Path(out))


def _stamp(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_mtime_ns, status.st_size) if path.exists() else None


def _read(
    folder: Path, groups: list[list[Path]], question: Question, model: FilePath | None, chat: "Chat | None", index: int
) -> "list[Reading | str]":
    from treatwise.evidence.reviewing import read_entry

    reader, entries, read = _reader(model, chat), library.entries(folder, groups[index]), []
    while some := list(islice(entries, _TOGETHER)):  # one export may hold thousands of records
        if isinstance(reader, TwoReaders):
            reader.read_ahead([each.article for each in some if each.article], question)
        read += [read_entry(reader, each, question) for each in some]
    return read


def _by_chat(found: "Review", unchecked: list[str]) -> list[str]:
    """By the table's notes, so that it holds in a later run that has no chat model."""
    from treatwise.evidence.extraction import is_included

    rows = (row for row, _ in found.rows if is_included(row) and BY_CHAT in str(row.get("note")))
    return [name for row in rows if (name := str(row.get("study"))) in unchecked]


def _check_same_question(record: Path, asked: dict[str, str]) -> None:
    earlier = read_json(record)
    if isinstance(earlier, dict) and earlier and str(earlier).casefold() != str(asked).casefold():
        raise InputError(
            f"{record.parent}: its extraction table answers another question "
            f"({'; '.join(map(str, earlier.values()))}). "
            "Choose another folder for --out."
        )


def train(data: FilePath, out: FilePath, *, progress: Callable[[str], None] | None = None) -> Path:
    """Rebuild the reading model from the Evidence Inference data set, into a folder for `model=`."""
    files = direction.train(Path(data), progress)
    write_files({Path(out) / name: content for name, content in files.items()}, list(Path(data).glob("*")))
    return Path(out)
