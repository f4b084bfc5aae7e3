"""Reads ICU records from a folder, a specification or frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from treatwise.errors import InputError
from treatwise.events.database import opened
from treatwise.events.sources.opening import Files
from treatwise.files import FilePath
from treatwise.icu.records import Icu
from treatwise.icu.sources import read_source
from treatwise.icu.sources.spec import read_spec
from treatwise.writing import check_writable

IcuSource: TypeAlias = FilePath | Mapping[str, Any] | Icu


def read_icu(source: IcuSource, *, tables: Mapping[str, Any] | None = None, outputs: Sequence[Path] = ()) -> Icu:
    """Every stay of an eICU or MIMIC-IV folder, or of the tables that a TOML file or its keys describe.

    `tables` gives frames or paths in place of tables, by name, and a standard's frames may be the `source` itself.
    Records that were read already are passed through. `outputs` are refused at once if one would replace an input.
    """
    if isinstance(source, Icu):
        if tables:
            raise InputError("`tables` cannot change records that are already read. Give the folder or specification.")
        check_writable(outputs, source.paths)
        return source
    if isinstance(source, Mapping) and source and not any(isinstance(value, Mapping) for value in source.values()):
        source, tables = {}, {**source, **(tables or {})}
    spec, base, own = read_spec(source)
    check_writable(outputs, own)
    with opened() as db:
        # Frames are not topped up with whatever files happen to be in the working folder.
        search = bool(own) or not tables or "path" in spec.source.model_fields_set
        files = Files(db, spec.source, base, tables, outputs, search)
        icu = read_source(spec, files)
    return replace(icu, paths=tuple(dict.fromkeys([*own, *files.read])))
