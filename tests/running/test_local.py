"""Workers on this machine: how many start, and what Ctrl-C, a kill and a lost worker do."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest
from simulated import changed, feedback, toml
from typer.testing import CliRunner

import treatwise
from treatwise.cli.application import app
from treatwise.running import checkpoint, local, tasks

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")

# The command line, slowed so that a short study stands for a long one.
SLOWED = """
import time
from treatwise.cli import main
from treatwise.running import checkpoint, tasks

finished, checkpoint.SECONDS_BEFORE_SAVING, tasks.SECONDS_A_BATCH = tasks.Job.finished, 0, 0.001
tasks.Job.finished = lambda *given: (finished(*given), time.sleep(0.1))
main()
"""


def test_a_command_that_is_killed_and_then_interrupted_resumes_and_leaves_nothing_behind(tmp_path, monkeypatch, caplog):
    feedback(300, 1, periods=2).to_csv(tmp_path / "cohort.csv", index=False)
    protocol = changed(data__path="cohort.csv", analysis={"methods": ["ipw"], "bootstrap": 100})
    (tmp_path / "p.toml").write_text(toml(protocol))
    saved, scratch = tmp_path / "out" / checkpoint.NAME, tmp_path / "scratch"
    scratch.mkdir()
    words = ["study", "p.toml", "--out", "out", "--jobs"]

    def stopped(stop):
        size = saved.stat().st_size if saved.exists() else 0
        process = subprocess.Popen(
            [sys.executable, "-c", SLOWED, *words, "2"],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(scratch)},
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        while process.poll() is None and not (saved.exists() and saved.stat().st_size > size + 1000):
            time.sleep(0.005)
        assert process.poll() is None, process.stderr.read()
        assert len(psutil.Process(process.pid).children()) >= 2
        stop(process.pid)
        said = process.communicate(timeout=60)[1]  # the workers share this pipe, so it ends only when they have
        return process.returncode, said

    assert stopped(lambda pid: os.kill(pid, signal.SIGKILL))[0] == -signal.SIGKILL
    status, said = stopped(lambda pid: os.killpg(pid, signal.SIGINT))  # as a terminal does
    assert status == 130 and "Resuming" in said and "Stopped, with" in said and "Traceback" not in said
    assert sys.platform != "linux" or not list(scratch.iterdir())
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, [*words, "1"]).exit_code == 0
    assert "Resuming" in caplog.text and not saved.exists()
    whole = treatwise.study(tmp_path / "p.toml", jobs=1).to_json()
    assert (tmp_path / "out" / "results.json").read_text(encoding="utf-8") == whole


def test_a_run_goes_on_alone_when_a_worker_is_killed(caplog):
    parent = os.getpid()

    def square(k):
        return os._exit(1) if k == 3 and os.getpid() != parent else k * k

    with tasks.running(2):
        assert tasks.run_tasks(square, 8) == [k * k for k in range(8)]
    assert "Going on without workers" in caplog.text


def test_slow_imports_overlap_with_other_work(tmp_path, monkeypatch):
    for name in ("for_tasks", "for_afterwards"):
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / name)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    with tasks.running(2) as run:
        run.expect(4, needing="for_tasks", then="for_afterwards")
        deadline = time.monotonic() + 60
        while not (tmp_path / "for_tasks").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert (tmp_path / "for_tasks").exists() and "for_tasks" not in sys.modules
        assert not (tmp_path / "for_afterwards").exists()
        assert tasks.run_tasks(abs, 4) == [0, 1, 2, 3]
        assert sys.modules.pop("for_afterwards")


def test_work_that_cannot_be_sent_is_done_here(caplog):
    lock = threading.Lock()  # as a user's own learner might hold
    with tasks.running(2):
        assert tasks.run_tasks(lambda k: k + lock.locked(), 3) == [0, 1, 2]
    assert "Going on without workers" in caplog.text


@pytest.mark.parametrize(("free", "expected"), [(1e9, []), (2e9, [4]), (1e12, [64])])
def test_by_default_no_more_workers_start_than_fit_in_memory(monkeypatch, free, expected):
    started = []
    monkeypatch.setattr(tasks, "SECONDS_WORTH_STARTING", 0)
    monkeypatch.setattr(tasks, "SECONDS_WORTH_SENDING", 0)
    monkeypatch.setattr(tasks, "_share", lambda *_: None)
    monkeypatch.setattr(local, "cores", lambda: 64)
    monkeypatch.setattr(local, "free_memory", lambda: free)
    monkeypatch.setattr(local, "LocalWorkers", started.append)
    with tasks.running(None):
        assert tasks.run_tasks(partial(np.take, np.zeros(5_000_000)), 100) == [0] * 100
    assert started == expected


def test_free_memory_respects_the_limit_of_a_container_or_batch_job(tmp_path):
    def free_with(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return local.free_memory(tmp_path)

    assert free_with({"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n"}) == 8000 * 1024
    job = {"job/step/memory.max": "max\n", "job/memory.max": "5000\n", "job/memory.stat": "anon 1000\nfile 3000\n"}
    assert free_with({"proc/self/cgroup": "0::/job/step\n"} | {f"sys/fs/cgroup/{k}": v for k, v in job.items()}) == 4000
    assert free_with({"sys/fs/cgroup/memory/memory.limit_in_bytes": "3000\n"}) == 3000
