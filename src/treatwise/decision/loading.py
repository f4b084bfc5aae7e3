"""Finds a decision model and puts its compiled parts together."""

import hashlib
import json
import os
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from treatwise.decision import schema
from treatwise.decision.blanks import check_filled_in
from treatwise.decision.compilation import Compilation
from treatwise.decision.consistency import check_benefits, check_deaths, check_life_fields, check_names
from treatwise.decision.life import life_table
from treatwise.decision.model import DecisionModel, Option
from treatwise.decision.outcomes import compile_outcome
from treatwise.errors import InputError, located, suggestion
from treatwise.files import read_toml
from treatwise.schema import validated

SHIPPED = ("statin",)


def load_model(source: "str | os.PathLike[str] | Mapping[str, Any] | DecisionModel") -> DecisionModel:
    """A model from a shipped name, a TOML file, or a dictionary with the same keys."""
    if isinstance(source, DecisionModel):
        return source
    if isinstance(source, Mapping):
        return _compiled(dict(source), "the model", None)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"the model must be a shipped name, a file or a dictionary, not a {type(source).__name__}.")
    name = os.fspath(source)
    if name in SHIPPED and not Path(name).is_file():
        return _shipped(name)
    if not os.path.exists(name) and not Path(name).suffix:
        raise InputError(f"{name}: there is no such file or shipped model. {suggestion(name, SHIPPED)}")
    return _compiled(read_toml(name), name, Path(name))


def shipped_path(name: str) -> Path:
    return Path(str(files("treatwise.decision") / "models" / f"{name}.toml"))


@cache
def _shipped(name: str) -> DecisionModel:
    return _compiled(read_toml(shipped_path(name)), name, shipped_path(name))


def _compiled(document: dict[str, Any], source: str, path: Path | None) -> DecisionModel:
    check_filled_in(document, source)
    file = validated(schema.ModelFile, document, source)
    with located(source):
        check_names(file)
        check_deaths(file)
        check_benefits(file)
        build = Compilation(file, path)
        quality = build.amount("[life] quality", file.life.quality)
        outcomes = tuple(compile_outcome(build, name, section, quality) for name, section in file.outcomes.items())
        options = tuple(
            Option(
                name,
                section.label or name.replace("_", " ").capitalize(),
                section.phrase or f"“{section.label or name.replace('_', ' ')}”",
                build.amount(f"[options.{name}] burden", section.burden),
                build.amount(f"[options.{name}] loss", section.loss),
            )
            for name, section in file.options.items()
        )
        all_causes = any(outcome.death for outcome in outcomes)
        rules = file.guideline.rules if file.guideline else []
        content = json.dumps([file.model_dump(), [q.value for q in build.quantities.values()]]).encode()
        life = life_table(file.life.table, build.path(file.life.table)) if file.life.table is not None else None
        if life:
            check_life_fields(file, life)
        return DecisionModel(
            file,
            source,
            hashlib.sha256(content).hexdigest(),
            tuple(build.paths),
            build.kinds,
            build.quantities,
            options,
            outcomes,
            life,
            quality,
            build.amount("[life] modelled_share", 1.0 if all_causes else file.life.modelled_share or 0.0),
            {why: build.test(f'[impossible] "{why}"', text) for why, text in file.impossible.items()},
            tuple(build.test(f"[[exclusions]] {k}", rule.when) for k, rule in enumerate(file.exclusions, 1)),
            tuple(build.test(f"[[remarks]] {k}", rule.when) for k, rule in enumerate(file.remarks, 1)),
            tuple(build.test(f"[guideline] rule {k}", rule.when) for k, rule in enumerate(rules, 1)),
            tuple(dict.fromkeys(build.warnings)),
        )
