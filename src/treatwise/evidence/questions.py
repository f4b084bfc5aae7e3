"""Reads a file of questions, one JSON object a line or a table, and finds each one's article."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treatwise.errors import InputError, located
from treatwise.evidence.article import Question
from treatwise.files import decoded, read_bytes

MAX_BYTES = 256_000_000
MAX_WORDS = 2_000  # characters in one part of a question
_PARTS = ("intervention", "comparator", "outcome", "outcome_type")
_KEYS = ("id", "file", "pmcid", *_PARTS)
_NOT_JSON = "this is not a JSON object. Write one question on each line."
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")


@dataclass(frozen=True)
class Asked:
    id: Any
    question: Question
    file: str | None
    pmcid: str | None


def question_from(intervention: Any, comparator: Any, outcome: Any, outcome_type: Any = None) -> Question:
    parts = {"intervention": intervention, "comparator": comparator, "outcome": outcome}
    for name, text in parts.items():
        if not isinstance(text, str) or not text.strip() or len(text) > MAX_WORDS:
            raise InputError(f"the {name} must be text of 1 to {MAX_WORDS:,} characters. Give it in words.")
    kind: Any = str(outcome_type or "").strip().casefold() or None
    if kind not in (None, "binary", "continuous"):
        raise InputError(f"the outcome type is '{kind[:40]}'. Write binary or continuous, or leave it out.")
    return Question(intervention.strip(), comparator.strip(), outcome.strip(), kind)


def read_questions(path: Path, sheet: str | None = None, encoding: str = "utf-8") -> list[Asked]:
    """Every question is checked before any is answered."""
    if sheet is not None or path.suffix.lower() in _TABLES:
        return list(_rows(path, sheet, encoding))
    with located(str(path)):
        content = read_bytes(path, MAX_BYTES)
        if content.startswith(b"\x1f\x8b"):
            raise InputError("it is compressed. Unpack it first.")
        text = decoded(content, encoding, "Save the file as UTF-8, or set `encoding`.")
        if not (asked := list(_listed(text) if text.lstrip().startswith("[") else _lines(text))):
            raise InputError("it holds no question. Write one JSON object on each line.")
    return asked


def _rows(path: Path, sheet: str | None, encoding: str) -> Iterator[Asked]:
    from treatwise.records.tables import read_table

    table = read_table(path, expected=_KEYS, sheet=sheet, encoding=encoding)
    for name in _PARTS[:3]:
        table.header(name)
    columns = {key: table.texts(header) for key in _KEYS if (header := table.find_loosely(key))}
    for row in range(table.height):
        with located(f"{path}: {table.place(row)}"):
            yield _asked({key: cells[row] for key, cells in columns.items() if cells[row]}, row + 1)


def _lines(text: str) -> Iterator[Asked]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line.strip():
            with located(f"line {number}"):
                yield _asked(_parsed(line), number)


def _listed(text: str) -> Iterator[Asked]:
    for number, given in enumerate(_parsed(text), 1):
        with located(f"question {number}"):
            yield _asked(given, number)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(_NOT_JSON) from None


def _asked(question: Any, number: int) -> Asked:
    from treatwise.records.grids import loosely

    if not isinstance(question, dict):
        raise InputError(_NOT_JSON)
    given = {loosely(key): value for key, value in question.items()}
    file = given["file"].strip() if isinstance(given.get("file"), str) else None
    pmcid = re.fullmatch(r"(?:pmc)? ?(\d{1,12})(?:\.0)?", str(given.get("pmcid")).strip().lower())
    if not file and not pmcid:
        raise InputError("name its article, by `pmcid` or `file`.")
    if isinstance(name := given.get("id", number), dict | list) or name != name:
        raise InputError("its `id` must be text or a number.")
    return Asked(name, question_from(*map(given.get, _PARTS)), file or None, pmcid[1] if pmcid else None)


class Shelf:
    """The files of a folder, by name and by PMC number. A question can name nothing outside it."""

    def __init__(self, folder: Path, paths: list[Path]) -> None:
        self._folder = folder
        self._by_name = {path.relative_to(folder).as_posix(): path for path in paths}
        self._by_number: dict[str, Path] = {}
        # XML keeps its tables, so it is preferred to a PDF of the same article.
        for path in sorted(paths, key=lambda path: path.suffix.lower() not in (".nxml", ".xml")):
            if number := re.fullmatch(r"(?:pmc)?(\d+)", path.stem.lower()):
                self._by_number.setdefault(number[1], path)

    def find(self, asked: Asked) -> tuple[Path, int | None]:
        """The file, and the record's number if the name ends in one, as in export.ris#3."""
        if asked.file is None:
            if (path := self._by_number.get(asked.pmcid or "")) is None:
                raise InputError(f"{self._folder}: it has no article named PMC{asked.pmcid}.")
            return path, None
        name = Path(asked.file.replace("\\", "/")).as_posix()
        whole, record = (match[1], int(match[2])) if (match := re.fullmatch(r"(.*)#(\d{1,9})", name)) else (name, None)
        if name not in self._by_name and whole not in self._by_name:
            raise InputError(
                f"{self._folder}: it has no article '{asked.file[:200]}'. Give the path within that folder."
            )
        return (self._by_name[name], None) if name in self._by_name else (self._by_name[whole], record)
