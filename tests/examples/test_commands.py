"""`treatwise example` and `treatwise demo`, as a user runs them."""

import re
import shlex
import sys

import pytest

from treatwise.cli import main
from treatwise.examples.catalogue import EXAMPLES, Example

QUICKER = {rb"bootstrap = \d+": b"bootstrap = 20", rb"components = \d+": b"components = 3", rb'"ensemble"': b'"glm"'}


def quicker(text):
    for slow, fast in QUICKER.items():
        text = re.sub(slow, fast, text)
    return text


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, with quick settings. Gives its status, output and errors."""
    contents = Example.contents

    def quick(example):
        return {name: quicker(text) for name, text in contents(example).items()}

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["treatwise", *words])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    monkeypatch.setattr(Example, "contents", quick)
    monkeypatch.chdir(tmp_path)
    return run


def test_the_list_names_every_example(run):
    status, output, _ = run("example")
    assert status == 0
    assert all(example.name in output for example in EXAMPLES)


@pytest.mark.parametrize("name", [example.name for example in EXAMPLES])
def test_the_next_command_works_as_printed(run, name, tmp_path):
    status, output, _ = run("example", name, "my study")
    assert status == 0
    commands = re.findall(r"^(?:Next|Then): treatwise (.+)$", output, re.MULTILINE)
    assert commands
    for command in commands:
        assert run(*shlex.split(command))[0] == 0
        for starter in tmp_path.glob("*/cohort.protocol.toml"):
            starter.write_bytes(quicker(starter.read_bytes()))


def test_an_edited_file_is_never_overwritten(run, tmp_path):
    assert run("example", "activity", "mine")[0] == run("example", "activity", "mine")[0] == 0
    (tmp_path / "mine/protocol.toml").write_text("title = 'Mine'")
    for name in ("activity.csv", "decision.toml", "patient.json"):
        (tmp_path / "mine" / name).unlink()
    status, _, errors = run("example", "activity", "mine")
    assert status == 2
    assert "overwrite your protocol.toml" in errors
    assert {path.name: path.read_text() for path in (tmp_path / "mine").iterdir()} == {
        "protocol.toml": "title = 'Mine'"
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("example", "nhfes", "mine"), "Did you mean 'nhefs'?"),
        (("example", "nhefs"), "name a folder"),
        (("example", "nhefs", "taken"), "is a file, not a folder"),
        (("demo", "--out", "taken"), "is a file, not a folder"),
    ],
)
def test_a_mistake_is_explained(run, tmp_path, words, message):
    (tmp_path / "taken").touch()
    status, _, errors = run(*words)
    assert status == 2
    assert message in errors


def test_the_demo_reports_and_keeps_edits_when_run_again(run, tmp_path):
    status, output, _ = run("demo", "--jobs", "1")
    reports = re.findall(r"^Report: (.+)$", output, re.MULTILINE)
    assert status == 0
    assert len(reports) >= 2
    assert all((tmp_path / report).is_file() for report in reports)
    assert "no reason to keep smoking" in " ".join(output.split())
    assert "Truth" in output
    assert output.index("Truth") < output.index("Should I take a statin?")
    assert (tmp_path / re.findall(r"^Decision aid: (.+)$", output, re.MULTILINE)[0]).is_file()

    protocol = tmp_path / "treatwise-demo/activity/protocol.toml"
    edited = protocol.read_text().replace("max(activity, 30)", "max(activity, 45)")
    protocol.write_text(edited)
    status, output, _ = run("demo", "--jobs", "1")
    assert status == 0
    assert protocol.read_text() == edited
    assert "differs from the shipped example" in output
    assert "Truth" not in output  # it would be the truth for another strategy
