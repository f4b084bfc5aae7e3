"""A command whose output cannot be written says so, and leaves the earlier output as it was."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and limits on a file's size")


def run(*words, **options):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-B", "-m", "treatwise", *map(str, words)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, env=buffered, **options)
    return done.returncode, done.stderr


def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    assert run("example", stdout=writer) == (1, "")
    os.close(writer)


def test_standard_output_on_a_full_disk_is_named():
    with open("/dev/full", "w") as full:
        status, message = run("example", stdout=full)
    assert status == 2 and "No space left" in message and message.count("\n") == 1


def test_a_result_that_does_not_fit_leaves_the_earlier_one(tmp_path):
    import resource

    (table := tmp_path / "table.csv").write_text("age,sex,creatinine\n" + "60,male,1.1\n" * 1000)
    (out := tmp_path / "out.csv").write_text("earlier")
    status, message = run(
        *("score", "ckd_epi_2021", table, "--out", out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert status == 2 and f"{out}: cannot be written (File too large)" in message and "Traceback" not in message
    assert out.read_text() == "earlier" and set(tmp_path.iterdir()) == {table, out}
