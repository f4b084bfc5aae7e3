"""The manual's examples run, and its links lead somewhere. docs/extending.md says how to mark a block."""

import ast
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
import shared_data
import typer
from pydantic import ValidationError

from treatwise.cli.application import app
from treatwise.decision.schema import ModelFile
from treatwise.events.spec import Spec
from treatwise.icu.checks.complexity import Weights
from treatwise.icu.checks.rulebook import RulesFile
from treatwise.icu.drugs.loading import FormularyFile
from treatwise.icu.sources.spec import Spec as IcuSpec
from treatwise.protocol.schema import Protocol

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)(.*)\n((?:.*\n)*?)```", re.MULTILINE)
SCHEMAS = (Protocol, ModelFile, Spec, IcuSpec, RulesFile, FormularyFile, Weights)


class Block(NamedTuple):
    language: str
    marks: dict
    text: str


def blocks(page):
    found = FENCE.findall(page.read_text())
    return [Block(language, dict(re.findall(r'(\w+)="(.*?)"', marks)), text) for language, marks, text in found]


def runs(block):
    return block.language in ("sh", "python") and not block.marks


def pages(wanted):
    chosen = [page for page in PAGES if any(map(wanted, blocks(page)))]
    return pytest.mark.parametrize("page", chosen, ids=[page.stem for page in chosen])


def run_python(text, names):
    """A literal in a comment after an expression is its value."""
    lines = text.encode().splitlines()
    for statement in ast.parse(text).body:
        if not isinstance(statement, ast.Expr):
            exec(ast.unparse(statement), names)
            continue
        value = eval(ast.unparse(statement), names)
        comment = lines[statement.end_lineno - 1][statement.end_col_offset :].decode().lstrip("# ")
        with contextlib.suppress(SyntaxError, ValueError):
            assert value == ast.literal_eval(comment)


@pages(runs)
def test_the_examples_run(page, tmp_path, monkeypatch):
    for name in re.findall(r"<!-- data: (\S+) -->", page.read_text()):
        shutil.copy(shared_data.path(name), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for block in blocks(page):
        if "title" in block.marks:
            (tmp_path / block.marks["title"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block.marks["title"]).write_text(block.text)
        elif runs(block) and block.language == "python":
            run_python(block.text, names)
        elif runs(block):
            done = subprocess.run(["bash", "-ec", block.text], capture_output=True, text=True, input="")
            assert done.returncode == 0, f"{block.text}\n{done.stderr}"


@pages(lambda block: block.language == "sh" and "needs" in block.marks)
def test_commands_that_cannot_run_here_have_real_names_and_options(page):
    text = "".join(block.text for block in blocks(page) if block.language == "sh").replace("\\\n", " ")
    assert [script for script in re.findall(r"benchmarks/\S+\.py", text) if not (ROOT / script).exists()] == []
    for line in re.findall(r"^treatwise (.*)", text, re.MULTILINE):
        words, command = shlex.split(line, comments=True), typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= options, line


def unknown_keys(schema, document):
    try:
        schema.model_validate(document)
    except ValidationError as error:
        return [fault["loc"] for fault in error.errors() if fault["type"] == "extra_forbidden"]
    return []


@pages(lambda block: block.language == "toml" and not block.marks)
def test_parts_of_files_have_real_keys(page):
    for block in blocks(page):
        if block.language == "toml" and not block.marks:
            document = tomllib.loads(block.text)
            assert min((unknown_keys(schema, document) for schema in SCHEMAS), key=len) == [], block.text


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    linked, broken = set(), []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    assert set(PAGES[1:]) - linked == set()
