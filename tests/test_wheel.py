"""The built wheel, installed with no extras in an environment of its own, and run outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

pytestmark = [
    pytest.mark.skipif(not os.environ.get("TREATWISE_TEST_WHEEL"), reason="installs: set TREATWISE_TEST_WHEEL=1"),
    pytest.mark.xdist_group("wheel"),
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    home, pip = folder / "environment", [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    locked = ["--no-compile", "--constraint", ROOT / "requirements.lock"]
    subprocess.run([home / "bin/pip", "install", "--quiet", *locked, *folder.glob("*.whl")], check=True)
    return home


@pytest.fixture
def run(installed, tmp_path):
    """Runs a command in an empty folder, with compiled bytecode kept out of the installation."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(installed.with_name("bytecode"))}

    def run(line, status=0):
        words = [installed / "bin/treatwise", *line.split()]
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def contents(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.stat().st_mtime_ns for path in found}


def test_every_file_of_the_source_is_in_it(installed):
    [package] = installed.glob("lib/*/site-packages/treatwise")
    source = {path for path in contents(ROOT / "src/treatwise") if "__pycache__" not in path.parts}
    assert source == contents(package).keys()


def test_the_demo_runs_and_writes_nothing_in_the_installation(installed, run, tmp_path):
    before = contents(installed)
    assert "Should I take a statin?" in run("demo --jobs 1")
    assert len(list(tmp_path.rglob("report.html"))) == 2
    assert contents(installed) == before


def test_a_missing_extra_names_the_command_for_this_environment(installed, run, tmp_path):
    (tmp_path / "table.dta").write_bytes(b"<stata_dta>")
    run("example nhefs nhefs")
    run("example icu unit")
    for extra, line in {
        "serve": "serve",
        "stats": "init table.dta",
        "cluster": "study nhefs/protocol.toml --out out --cluster 127.0.0.1:8786",
        "embeddings": "icu cluster unit --out out --embedding Xenova/all-MiniLM-L6-v2",
    }.items():
        said = run(line, status=2)
        assert f"{installed}/bin/python" in said
        assert f'-m pip install "treatwise[{extra}]"' in said
