"""Settings files are read within limits, and results are written whole or not at all."""

import csv
import errno
import io
import itertools
import os
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
import pytest

from treatwise import files
from treatwise.errors import InputError
from treatwise.files import check_writable, csv_text, read_json, read_toml, write_files
from treatwise.workflows.rows import frame_csv


@pytest.mark.parametrize(("read", "text"), [(read_toml, 'a = "é"\r\n'), (read_json, '{"a": "é"}')])
def test_a_byte_order_mark_changes_nothing(tmp_path, read, text):
    (tmp_path / "f").write_bytes(text.encode("utf-8-sig"))
    assert read(tmp_path / "f") == {"a": "é"}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_toml, b"a = 1\nb = \n", "TOML.*line 2"),
        (read_toml, b"a = 1\nb = '\xe9'", "line 2 is not UTF-8"),
        (read_toml, b"a = " + b"[" * 5000 + b"]" * 5000, "nested"),
        (read_toml, b"[" + b"a." * 300 + b"a]", "nested"),
        (read_toml, b"\n" + b"a . 'b'." * 400_000 + b"a = 1", "line 2 has a key nested"),
        (read_toml, b"[a]\nb = [1, 5e-324]", "a.b = 4.94066e-324 is too far from 1"),
        (read_toml, b"a = 9223372036854775808", "a is too long a whole number"),
        (read_toml, b" " * (files.MAX_TOML_BYTES + 1), "limit of 4 MB"),
        (read_json, b'{\n"a": }', "JSON.*line 2"),
        (read_json, b"[" * 100_000, "nested"),
        (read_json, b"9" * 5000, "JSON"),
        (read_json, b'{"a": 1, "a": 2}', "'a' is given twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_is_refused_by_name(tmp_path, read, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=f"bad: .*{message}"):
        read(tmp_path / "bad")


def test_files_are_written_into_new_folders_with_ordinary_permissions(tmp_path):
    (tmp_path / "plain").touch()
    text, data = tmp_path / "a" / "b" / "t.txt", tmp_path / "a" / "d.bin"
    write_files({text: "é\n", data: b"\0"})
    assert (text.read_bytes(), data.read_bytes()) == ("é\n".encode(), b"\0")
    assert text.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_private_result_stays_private_when_written_again(tmp_path):
    (tmp_path / "r").touch(0o600)
    write_files({tmp_path / "r": "new"})
    assert (tmp_path / "r").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_on_the_second_file_leaves_the_first_as_it_was(tmp_path, monkeypatch, failure, raised):
    failures = [failure, None]

    def fsync(_):
        if error := failures.pop():
            raise error

    (tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(raised):
        write_files({tmp_path / "a": "new", tmp_path / "b": "new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


@pytest.mark.parametrize("name", ["data.csv", "soft", "hard", "new/../data.csv"])
def test_an_input_is_never_overwritten(tmp_path, name):
    data = tmp_path / "data.csv"
    data.write_text("records")
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    with pytest.raises(InputError, match="overwrite the input"):
        write_files({tmp_path / name: "results"}, [data])
    assert data.read_text() == "records"


def test_impossible_targets_are_known_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a folder"):
        check_writable([tmp_path])
    with pytest.raises(InputError, match="is a file, not a folder"):
        check_writable([tmp_path / "file" / "out" / "r.json"])


def test_formulas_are_disarmed_and_numbers_are_not():
    cells = ["=1+1", " @A1", "-2+3", "a\r=1", -2.5, "-1e-3", np.float64(-0.1), None, float("nan"), 'a,"b"']
    text = csv_text({"=x": cell, "n": 1} for cell in cells)
    assert [row[0] for row in csv.reader(io.StringIO(text))] == [
        *("'=x", "'=1+1", "' @A1", "'-2+3", "a\n'=1"),
        *("-2.5", "-1e-3", "-0.1", "", "", 'a,"b"'),
    ]


def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_on():
    cells = ["a;=1+1", 'a; "@x;-2+3', "a\t+1", "a\n=1", "\xa0=1", "aspirin=Y;heparin=N", "-2,5"]
    safe = ["a;'=1+1", "a;' \"@x;'-2+3", "a\t'+1", "a\n'=1", "'\xa0=1", *cells[-2:]]
    for text in (csv_text({"x": cell} for cell in cells), frame_csv(pl.DataFrame({"x": cells}))):
        assert [row[0] for row in csv.reader(io.StringIO(text))] == ["x", *safe]


def test_columns_are_those_given_or_all_the_keys():
    assert csv_text([{"a": 1}, {"b": 2}]) == "a,b\n1,\n,2\n"
    assert csv_text([], ["a", "b"]) == "a,b\n"


def test_a_streamed_file_that_fails_part_way_replaces_nothing(tmp_path):
    def stream(draft):
        draft.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "table.csv").write_text("earlier")
    with pytest.raises(InputError, match="No space left"):
        write_files({tmp_path / "notes.txt": "new", tmp_path / "table.csv": stream})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"table.csv": "earlier"}


def test_a_read_only_result_is_refused_before_any_work(tmp_path, monkeypatch):
    (tmp_path / "r").touch(0o444)
    monkeypatch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o200)  # as for anyone but root
    with pytest.raises(InputError, match="r: this file is read-only"):
        check_writable([tmp_path / "r"])


@pytest.mark.parametrize("failure", [PermissionError(errno.EACCES, "In use"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", range(3))
def test_a_file_that_cannot_be_replaced_leaves_the_earlier_run_whole(tmp_path, monkeypatch, failure, step):
    names, calls, replace = [tmp_path / name for name in "abc"], itertools.count(), os.replace
    write_files(dict.fromkeys(names, "old"))

    def failing(source, target):
        if next(calls) == step:
            raise failure
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises((InputError, KeyboardInterrupt)):
        write_files(dict.fromkeys(names, "new"))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(names, "old")


KILLED = """
import itertools, os, signal, sys
from pathlib import Path
from treatwise.files import working_folder, write_files

for step in itertools.count():
    names = [Path(sys.argv[1], str(step), name) for name in "abcd"]
    write_files(dict.fromkeys(names, "old"))
    if not os.fork():
        calls = itertools.count()
        sys.addaudithook(lambda event, _: event in ("open", "os.rename", "os.remove") and next(calls) == step
                         and os.kill(os.getpid(), signal.SIGKILL))
        write_files(dict.fromkeys(names, "new"), lasting=2)
        os._exit(0)
    if not os.wait()[1]:
        break
with working_folder() as folder:
    (folder / "patients").touch()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork and locks")
def test_a_kill_at_any_step_mixes_no_runs_and_the_next_run_tidies_up(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "out"], env=os.environ | {"TMPDIR": str(temporary)})
    states = set()
    for folder in (tmp_path / "out").iterdir():
        states.add(tuple((folder / name).read_text() if (folder / name).exists() else "" for name in "abcd"))
        write_files({folder / name: "next" for name in "abcd"})
        assert sorted(path.name for path in folder.iterdir()) == list("abcd")
    assert states == {
        ("old", "old", "old", "old"),
        ("old", "old", "", "old"),
        ("old", "old", "", ""),
        ("new", "old", "", ""),  # the caller says that the lasting files may be of different runs
        ("new", "new", "", ""),
        ("new", "new", "new", ""),
        ("new", "new", "new", "new"),
    }

    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    (abandoned,) = temporary.iterdir()
    with files.working_folder() as in_use:
        for folder in (abandoned, in_use):
            os.utime(folder, (0, 0))
        with files.working_folder() as newest:
            assert set(temporary.iterdir()) == {in_use, newest}


def test_a_file_that_another_run_is_writing_is_not_tidied_away(tmp_path):
    def slowly(draft):
        draft.write_text("slow")
        write_files({tmp_path / "b": "quick"})

    write_files({tmp_path / "a": slowly})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "slow", "b": "quick"}
