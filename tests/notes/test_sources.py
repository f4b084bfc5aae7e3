import gzip
import json

import polars as pl
import pytest

from treatwise import InputError
from treatwise.notes.sources import read_notes

NOTES = [("007", 'A man, 40.\nHe said "no".'), ("b", "T 37 °C"), ("c", "")]
RECORDS = [{"id": key, "note": text} for key, text in NOTES]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("n.jsonl", LINES.encode()),
        ("n.JSONL", b"\xef\xbb\xbf" + LINES.replace("\n", "\r\n\r\n").encode()),
        ("n.jsonl.gz", gzip.compress(LINES.encode())),
        ("n.ndjson", LINES.replace('"id"', '"ID"').replace('"note"', '"Text"').replace('""}', "null}").encode()),
        ("n.json", json.dumps(RECORDS, indent=1).encode()),
        ("n.csv", pl.DataFrame(RECORDS).write_csv().encode()),
        ("n.csv", pl.DataFrame(RECORDS).write_csv(separator=";").encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_form_of_file_gives_the_same_notes(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_notes(tmp_path / name) == NOTES


def test_so_do_a_folder_a_frame_records_and_a_dictionary(tmp_path):
    for key, text in [*NOTES, (".hidden", "x")]:
        (tmp_path / f"{key}.txt").write_text(text, encoding="utf-8")
    for source in (tmp_path, pl.DataFrame(RECORDS), RECORDS, dict(NOTES)):
        assert read_notes(source) == NOTES


def test_other_keys_can_be_named_and_a_numeric_id_keeps_its_digits(tmp_path):
    (tmp_path / "n.jsonl").write_text('{"visit": 12345678901234567890, "body": "x"}')
    assert read_notes(tmp_path / "n.jsonl", id_column="visit", note_column="body") == [("12345678901234567890", "x")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("n.jsonl", LINES.encode() + b"{oops\n", "line 4: it is not valid JSON"),
        ("n.jsonl", b"[" * 100_000, "line 1: it is not valid JSON"),
        ("n.jsonl", b'{"id": 1, "body": "x"}', "line 1: there is no 'note', only id, body"),
        ("n.jsonl", b'{"id": null, "note": "x"}', "Give every note one"),
        ("n.jsonl", b'{"id": 1, "note": ["x"]}', "the note is not text"),
        ("n.jsonl", b'{"id": 1, "note": "\xff"}', "not UTF-8"),
        ("n.jsonl", b'"x"', "not an object"),
        ("n.jsonl", b"\n", "there are no notes"),
        ("n.jsonl.gz", gzip.compress(LINES.encode())[:-9], "not a whole gzip file"),
        ("n.jsonl.gz", gzip.compress(b" " * 2**20 + b"\n") * 1000, "n.jsonl.gz: it unpacks to over 900 times"),
        ("n.txt", b"%PDF-1.4", "not plain text"),
        ("n.csv", b"id,body\n1,x\n", "no column 'note'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_notes(tmp_path / name)
