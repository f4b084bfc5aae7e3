"""Notes from JSON lines, a folder of text files or a table."""

import gzip
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from treatwise.errors import InputError, listing, located
from treatwise.files import FilePath, check_expansion, decoded, read_bytes, read_json
from treatwise.notes.words import MAX_NOTE, within_limit

MAX_LINE_BYTES = 16 * 2**20
MAX_CHARACTERS = 4_000_000_000  # of all the notes, which are held in memory
TEXT_ENDINGS = (".txt", ".text", ".md")
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_ID_KEYS, _TEXT_KEYS = ("id", "note_id"), ("note", "text", "note_text")


class Note(NamedTuple):
    id: str
    text: str


def read_note(path: FilePath, encoding: str = "utf-8") -> str:
    """The text of one note's file."""
    with located(os.fspath(path)):
        content = read_bytes(path, 4 * MAX_NOTE)
        if content.startswith((b"%PDF", b"PK\x03\x04", b"{\\rtf", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise InputError("this is not plain text. Save the note as a UTF-8 text file.")
        text = decoded(content, encoding, "Save the file as UTF-8, or name its `encoding`.")
        if "\0" in text:
            raise InputError("this is not UTF-8 text. Save the file as UTF-8, or name its `encoding`.")
        return within_limit(text)


def one_note(path: FilePath, encoding: str = "utf-8") -> str:
    """A text file's note, or the only note in a file of notes."""
    if Path(os.fspath(path).lower().removesuffix(".gz")).suffix not in (*_JSON_ENDINGS, ".csv", ".tsv"):
        return read_note(path, encoding)
    first, *others = read_notes(path, encoding=encoding)
    if others:
        raise InputError(f"{path}: it holds {len(others) + 1:,} notes. Give one, or use `notes extract` for many.")
    return first.text


def note_files(source: Any) -> list[Path]:
    """The files that the notes are in."""
    if not isinstance(source, str | os.PathLike):
        return []
    if not (path := Path(source)).is_dir():
        return [path]
    inside = (file for file in path.rglob("*") if file.suffix.lower() in TEXT_ENDINGS and file.is_file())
    return sorted(file for file in inside if not any(part.startswith(".") for part in file.relative_to(path).parts))


def read_notes(
    source: FilePath | Any,
    *,
    id_column: str | None = None,
    note_column: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> list[Note]:
    """Notes from a file, a folder, a data frame, a list of records, or a dictionary from id to text."""
    keys = ((id_column,) if id_column else _ID_KEYS, (note_column,) if note_column else _TEXT_KEYS)
    if isinstance(source, Mapping):
        source = [{keys[0][0]: key, keys[1][0]: text} for key, text in source.items()]
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the notes"
    ending = Path(name.lower().removesuffix(".gz")).suffix
    notes: Iterable[Note]
    if isinstance(source, list | tuple):
        notes = _from_records(name, ((f"item {k}", record) for k, record in enumerate(source, 1)), *keys)
    elif not isinstance(source, str | os.PathLike):
        notes = _from_table(source, *keys, sheet, encoding)
    elif Path(name).is_dir():
        files = note_files(name)
        notes = (Note(file.relative_to(name).with_suffix("").as_posix(), read_note(file, encoding)) for file in files)
    elif ending in TEXT_ENDINGS:
        notes = [Note(Path(name).stem, read_note(name, encoding))]
    elif ending in _JSON_ENDINGS:
        notes = _from_records(name, _json_records(name, encoding), *keys)
    else:
        notes = _from_table(source, *keys, sheet, encoding)
    kept, size = [], 0
    for note in notes:
        kept.append(note)
        if (size := size + len(note.text)) > MAX_CHARACTERS:
            raise InputError(f"{name}: the notes hold over {MAX_CHARACTERS:,} characters. Split them into parts.")
    if not kept:
        raise InputError(f"{name}: there are no notes. Give JSON lines, a table, or a folder of .txt files.")
    return kept


def _json_records(name: str, encoding: str) -> Iterator[tuple[str, Any]]:
    try:
        with open(name, "rb") as raw, gzip.open(raw) if name.lower().endswith(".gz") else raw as file:
            size = checked = 0
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                if (size := size + len(line)) > checked + 2**20 and raw.seekable():
                    with located(name):
                        check_expansion(checked := size, raw.tell())
                if line.isspace():
                    continue
                opening = line[:64].removeprefix(b"\xef\xbb\xbf").strip()
                if number == 1 and name.lower().endswith(".json") and (opening[:1] == b"[" or opening == b"{"):
                    whole = read_json(name)
                    records = whole if isinstance(whole, list) else [whole]
                    yield from ((f"item {k}", record) for k, record in enumerate(records, 1))
                    return
                with located(f"{name}: line {number}"):
                    records = _parsed(line, encoding)
                yield from ((f"line {number}", record) for record in records)
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file. Check the name and the folder.") from None
    except (OSError, EOFError, zlib.error) as error:
        why = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise InputError(f"{name}: cannot be read ({why}). Check the file and its permissions.") from None


def _parsed(line: bytes, encoding: str) -> list[Any]:
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"it is over the limit of {MAX_LINE_BYTES // 2**20} MB. Put one note on each line.")
    try:
        text = decoded(line, encoding)
    except InputError:
        raise InputError(f"it is not {encoding.upper()} text. Save the file as UTF-8.") from None
    try:
        # Numbers stay as they are written, so that an id keeps its digits.
        return [json.loads(text, strict=False, parse_int=str, parse_float=str)] if text.strip() else []
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"it is not valid JSON ({getattr(error, 'msg', 'nested too deeply')}). "
            'Write each note on one line, as {"id": "a", "note": "..."}.'
        ) from None


def _from_records(
    name: str, records: Iterable[tuple[str, Any]], id_keys: tuple[str, ...], text_keys: tuple[str, ...]
) -> Iterator[Note]:
    for place, record in records:
        with located(f"{name}: {place}"):
            if not isinstance(record, Mapping):
                raise InputError('it is not an object. Write each note as {"id": "a", "note": "..."}.')
            key, text = _entry(record, id_keys, "--id-column"), _entry(record, text_keys, "--note-column")
            if key is None or isinstance(key, list | dict) or not str(key).strip():
                raise InputError("the id is not a word or a number. Give every note one.")
            if not isinstance(text, str | None):
                raise InputError("the note is not text. Give it as one string.")
            note = Note(str(key), within_limit(text or ""))
        yield note


def _entry(record: Mapping[Any, Any], keys: tuple[str, ...], option: str) -> Any:
    if keys[0] in record:
        return record[keys[0]]
    by_fold = {str(key).strip().casefold(): value for key, value in record.items()}
    for key in keys:
        if key.casefold() in by_fold:
            return by_fold[key.casefold()]
    raise InputError(f"there is no '{keys[0]}', only {listing(by_fold) or 'nothing'}. Name the key with {option}.")


def _from_table(
    source: Any, id_keys: tuple[str, ...], text_keys: tuple[str, ...], sheet: str | None, encoding: str
) -> Iterator[Note]:
    from treatwise.records.tables import read_table

    table = read_table(source, expected=[*id_keys, *text_keys], sheet=sheet, encoding=encoding)
    headers = []
    for keys, option in ((id_keys, "--id-column"), (text_keys, "--note-column")):
        if not (header := next(filter(None, map(table.find_loosely, keys)), None)):
            raise InputError(
                f"{table.source}: there is no column '{keys[0]}', only {listing(table.names)}. Name it with {option}."
            )
        headers.append(header)
    codes, spelt = table.identifiers(headers[0])
    for row, (code, text) in enumerate(zip(codes.tolist(), table.texts(headers[1]), strict=True)):
        if len(text or "") > MAX_NOTE:
            with located(f"{table.source}: {table.place(row)}"):
                within_limit(text or "")
        yield Note(spelt(code), text or "")
