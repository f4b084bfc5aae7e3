PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

AXE := 4.14.1

.PHONY: demo test bench lint axe lock

demo: .venv/.run
	$(BIN)/treatwise demo

test: .venv/.test
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup

# Installs each peer in its own environment, and rewrites the tables of docs/benchmarks.md.
bench: .venv/.test
	$(BIN)/python benchmarks/peers

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs npm. The accessibility checker that the browser tests run in the consult page.
axe: | $(BIN)/python
	npm install --silent --prefix .venv/axe --ignore-scripts --no-audit --no-fund --save-exact axe-core@$(AXE)

# Needs uv. Pins every dependency, for every platform and Python from 3.11 on.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		pyproject.toml --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.test .venv/.lint: .venv/.%: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
