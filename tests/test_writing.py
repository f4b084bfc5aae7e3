"""Results are written whole or not at all."""

import errno
import itertools
import os
import subprocess
import sys
import tempfile

import pytest

from treatwise.errors import InputError
from treatwise.writing import check_writable, working_folder, write_files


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


def earlier_run(folder, monkeypatch, step, failure):
    """Writes three files, and makes that step of the renames after them fail."""
    names, calls, replace = [folder / name for name in "abc"], itertools.count(), os.replace
    write_files(dict.fromkeys(names, "old"))

    def failing(source, target):
        if next(calls) == step:
            raise failure
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    return names


@pytest.mark.parametrize("failure", [PermissionError(errno.EACCES, "In use"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", range(3))
def test_a_file_that_cannot_be_replaced_leaves_the_earlier_run_whole(tmp_path, monkeypatch, failure, step):
    names = earlier_run(tmp_path, monkeypatch, step, failure)
    with pytest.raises((InputError, KeyboardInterrupt)):
        write_files(dict.fromkeys(names, "new"))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(names, "old")


KILLED = """
import itertools, os, signal, sys
from pathlib import Path
from treatwise.writing import working_folder, write_files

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
    with working_folder() as in_use:
        for folder in (abandoned, in_use):
            os.utime(folder, (0, 0))
        with working_folder() as newest:
            assert set(temporary.iterdir()) == {in_use, newest}


def test_a_file_that_another_run_is_writing_is_not_tidied_away(tmp_path):
    def slowly(draft):
        draft.write_text("slow")
        write_files({tmp_path / "b": "quick"})

    write_files({tmp_path / "a": slowly})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "slow", "b": "quick"}


@pytest.mark.parametrize("step", [3, 4])
def test_ctrl_c_after_the_first_file_is_replaced_leaves_the_new_run_whole(tmp_path, monkeypatch, step):
    names = earlier_run(tmp_path, monkeypatch, step, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files(dict.fromkeys(names, "new"))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(names, "new")


def test_what_a_person_or_another_machine_made_is_not_tidied_away(tmp_path, monkeypatch):
    folders = [tmp_path / "treatwise-work-analysis", tmp_path / "treatwise-work-00000000-abcdefgh"]
    for folder in folders:
        folder.mkdir()
        os.utime(folder, (0, 0))
    (draft := tmp_path / f".treatwise-00000000-{'a' * 16}.tmp").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with working_folder():
        write_files({tmp_path / "r": "new"})
    assert set(tmp_path.iterdir()) == {*folders, draft, tmp_path / "r"}
