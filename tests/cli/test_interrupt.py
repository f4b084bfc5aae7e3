"""Ctrl-C at awkward moments, and what is shown while a command works."""

import os
import subprocess
import sys
import time
from textwrap import dedent, indent

import pytest
from chat_server import serving

from treatwise.cli import console

PROGRAM = """
import os, signal, threading, time
from treatwise.cli.interrupting import interruptible

def press():
    os.killpg(0, signal.SIGINT)  # as a terminal does; the program leads a group of its own
    time.sleep(20)

signal.signal(signal.SIGINT, signal.default_int_handler)
with interruptible():
    try:
{}
        time.sleep(5)
        print("went on")
    finally:
        os.killpg(0, signal.SIGINT)
        print("cleaned up", flush=True)
"""
MOMENTS = {
    "a library makes it another error": """
        try:
            press()
        except KeyboardInterrupt:
            raise RuntimeError("Query interrupted") from None""",
    "a destructor swallows it": """
        type("Object", (), {"__del__": lambda self: press()})()
        [time.sleep(0.01) for _ in range(1000)]""",
    "a chat model is slow, and polars has put in its own handler": """
        import polars
        from treatwise.language.chat import Chat
        def ask(_):
            time.sleep(0.1)
            press()
            print("waited")
        Chat(ADDRESS, "mock", keep=False).each(ask, [1])""",
}
STARTING = """
import os, signal, time
from treatwise.running.processes import Processes

signal.signal(signal.SIGINT, lambda *_: None)
workers = Processes(1)
answer = workers.submit(abs, -1)
while not answer.done():
    os.killpg(0, signal.SIGINT)
    time.sleep(0.01)
print(answer.result())
workers.close()
"""
posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")


def outcome(program):
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, start_new_session=True)
    return run.returncode, run.stdout, run.stderr


@posix
@pytest.mark.parametrize("moment", MOMENTS)
def test_ctrl_c_ends_the_work_quietly_and_a_second_does_not_stop_the_cleaning(moment):
    with serving(None) as server:
        work = indent(dedent(MOMENTS[moment]), 8 * " ").replace("ADDRESS", repr(server.address))
        assert outcome(PROGRAM.format(work)) == (130, "cleaned up\n", "")


@posix
def test_a_worker_does_not_hear_ctrl_c_even_while_it_starts():
    assert outcome(STARTING) == (0, "1\n", "")


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_before_the_first_step_and_then_counts(monkeypatch, capsys, terminal):
    monkeypatch.setattr(console, "SECONDS_BETWEEN_LINES", 0.01)
    monkeypatch.setattr(console, "SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")

    def is_shown(words):
        deadline = time.monotonic() + 20
        while words not in capsys.readouterr().err:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True

    with console.progress_bar("Notes") as progress:
        assert is_shown("Working")
        progress(3, 4)
        assert is_shown("75%" if terminal else "Notes: 3 of 4")
