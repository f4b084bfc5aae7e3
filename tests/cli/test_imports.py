"""No command waits for a heavy package that it does not use."""

import subprocess
import sys

import pytest
from simulated import changed, feedback, toml

from treatwise.examples.catalogue import example_named
from treatwise.examples.trial_reports.reports import report

HEAVY = {
    *("numpy", "polars", "pandas", "pyarrow", "duckdb", "numba", "sklearn", "lightgbm", "joblib", "matplotlib"),
    *("scipy.special", "scipy.sparse", "scipy.optimize", "scipy.stats", "jinja2", "httpx", "fastapi"),
}
LISTING = """
import atexit, sys
from treatwise.cli import main
atexit.register(lambda: print(*sys.modules))
main()
"""


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        ("--help", ""),
        ("decide statin --patient patient.json --out aid.html", "numpy jinja2"),
        ("score ckd_epi_2021 kidneys.csv --out scores.csv", "numpy polars"),
        ("study protocol.toml --out results", "numpy polars scipy.special jinja2 matplotlib"),
        ("evidence ask trial.txt --intervention exemplin --comparator placebo --outcome stroke", "numpy scipy.special"),
        ("notes explain case.txt --list", ""),
    ],
    ids=lambda words: words.split(" ")[0],
)
def test_a_command_loads_only_what_it_needs(tmp_path, command, needed):
    files = {
        "patient.json": example_named("statin").contents()["patient.json"].decode(),
        "kidneys.csv": "age,sex,creatinine\n60,female,1.1\n",
        "cohort.csv": feedback(300, 1, periods=2).to_csv(index=False),
        "protocol.toml": toml(changed(data__path="cohort.csv", analysis={"methods": ["ipw"], "bootstrap": 0})),
        "trial.txt": report("north.txt"),
        "case.txt": "A 45-year-old man with diabetes.",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    run = subprocess.run([sys.executable, "-c", LISTING, *command.split()], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr
    loaded = set(run.stdout.splitlines()[-1].decode().split())
    assert "typer" in loaded and loaded & HEAVY <= set(needed.split())
