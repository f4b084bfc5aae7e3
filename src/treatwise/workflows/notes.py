"""`extract`: a table of variables from clinical notes, with the quote behind each value."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treatwise.errors import InputError, counted, listing
from treatwise.files import FilePath
from treatwise.notes.extraction import Progress, Row, by_chat, by_rules
from treatwise.notes.fields import Definitions, Fields, fields_named
from treatwise.notes.mention import Reading, Value
from treatwise.notes.sources import note_files, read_notes
from treatwise.spreadsheets import csv_text
from treatwise.writing import check_writable, write_files

if TYPE_CHECKING:
    import polars as pl

    from treatwise.language.chat import Chat


@dataclass(frozen=True, repr=False, eq=False)
class Extracted:
    """A row for each note, in the order given. `failed` says, by row, why a chat model gave no answer."""

    ids: list[str]
    fields: Fields
    rows: list[Row]
    chat_model: str | None
    failed: Mapping[int, str]

    def readings(self, field: str) -> list[Reading]:
        at = list(self.fields).index(field)
        return [row[at] for row in self.rows]

    @property
    def columns(self) -> list[str]:
        endings = ("_quote", "_reason", "_reader") if self.chat_model else ("_quote", "_reason")
        told = [name + ending for name in self.fields for ending in endings]
        return ["id", *self.fields, *told, *["chat_failure"] * bool(self.chat_model)]

    def records(self) -> Iterator[dict[str, Any]]:
        columns = self.columns
        for at, (key, row) in enumerate(zip(self.ids, self.rows, strict=True)):
            cells: list[Any] = [key, *(_cell(read.value) for read in row)]
            for read in row:
                cells += (read.quote or None, read.reason or None)
                cells += [read.reader or None] * bool(self.chat_model)
            yield dict(zip(columns, [*cells, self.failed.get(at)], strict=False))

    @cached_property
    def frame(self) -> "pl.DataFrame":
        import polars as pl

        kinds = {"number": pl.Float64, "boolean": pl.Int8, "category": pl.String}
        schema = dict.fromkeys(self.columns, kinds["category"]) | {n: kinds[f.type] for n, f in self.fields.items()}
        return pl.DataFrame(list(self.records()), schema=schema)

    @property
    def warnings(self) -> list[str]:
        lines = []
        if repeated := [key for key, count in Counter(self.ids).items() if count > 1]:
            lines.append(f"Some notes share an id, and each has its own row: {listing(map(_shown, repeated), 3)}.")
        for why, count in Counter(self.failed.values()).items():
            keys = listing((_shown(self.ids[at]) for at, its in self.failed.items() if its == why), 3)
            lines.append(f"The chat model gave no answer for {counted(count, 'note')} ({keys}): {why}")
        return lines

    @property
    def summary(self) -> str:
        table = [["field", "unit", "with a value", "mentioned, no value", "not mentioned"]]
        table[0] += ["by the chat model", "refused from it"] * bool(self.chat_model)
        for name, field in self.fields.items():
            every = self.readings(name)
            valued = sum(read.value is not None for read in every)
            unsettled = sum(read.value is None and bool(read.quote) for read in every)
            counts = [valued, unsettled, len(every) - valued - unsettled]
            if self.chat_model:
                counts += [sum(r.reader == "chat" for r in every), sum("was refused" in r.reason for r in every)]
            table.append([name, "1 or 0" if field.type == "boolean" else field.unit, *(f"{n:,}" for n in counts)])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = (
            "  ".join(cell.ljust(widths[k]) if k < 2 else cell.rjust(widths[k]) for k, cell in enumerate(row))
            for row in table
        )
        readers = f"by rules, and then by {_shown(self.chat_model)}" if self.chat_model else "by rules"
        return "\n".join([f"Read {counted(len(self.ids), 'note')} {readers}.", "", *lines])

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.warnings])


def extract(
    notes: FilePath | Any,
    fields: str | Iterable[str] | None = None,
    *,
    out: FilePath | None = None,
    definitions: Definitions | None = None,
    chat: "Chat | None" = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Extracted:
    """Read `fields`, by default all, from JSON lines, a folder, a table, a data frame or a dictionary of texts by id.

    `definitions` is a TOML file of more fields. `reading` takes `id_column`, `note_column`, `sheet` and `encoding`.
    """
    chosen = fields_named(fields, definitions)
    inputs = [*note_files(notes), *([Path(definitions)] if isinstance(definitions, str | os.PathLike) else [])]
    if out is not None:
        check_writable([Path(out)], inputs)
        if Path(out).suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".gz"):
            raise InputError(f"{out}: the table is written as CSV. Give a name that ends in .csv.")
    read = read_notes(notes, **reading)
    texts = [note.text for note in read]
    model = chat.model if chat else None  # a wrong address is found before the long work
    rows, failed = by_rules(texts, chosen, jobs, progress), dict[int, str]()
    if chat:
        rows, failed = by_chat(chat, texts, chosen, rows, progress)
    result = Extracted([note.id for note in read], chosen, rows, model, failed)
    if out is not None:
        write_files({Path(out): csv_text(result.records(), result.columns)}, inputs)
    return result


def _cell(value: Value | None) -> Value | None:
    return int(value) if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()) else value


def _shown(text: str) -> str:
    return repr(text[:60])
