"""Validates users' TOML and JSON against a schema, with messages that name the key and the fix."""

import types
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from treatwise.errors import InputError, suggestion


class Section(BaseModel):
    """A table of a user's file. Unknown keys are refused and nothing is converted silently."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Section)


def validated(schema: type[S], document: Mapping[str, Any], source: str) -> S:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the better message.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    fault = faults[0]
    path, section = _walk(schema, fault["loc"])
    *table, key = path or [""]
    where = f"[{'.'.join(table)}] " if table else ""
    if fault["type"] == "extra_forbidden":
        cause = f"unknown key '{key}'. {suggestion(key, section.model_fields, 30)}"
    elif fault["type"] == "missing":
        cause = f"the key '{key}' is required. Add it."
    elif fault["type"] == "value_error":
        where = f"[{'.'.join(path)}] " if path and isinstance(fault["input"], Mapping) else f"{where}{key} "
        where, cause = where.lstrip(), str(fault.get("ctx", {})["error"])
    elif fault["type"] == "too_long":
        cause = (
            f"{key} has {len(fault['input']):,} entries, and the limit is {fault['ctx']['max_length']:,}. Give fewer."
        )
    else:
        same = [f["msg"] for f in faults if _walk(schema, f["loc"])[0] == path]
        wanted = " or ".join(dict.fromkeys(m.removeprefix("Input should be ") for m in same))
        verb = "should be " if fault["msg"].startswith("Input should be ") else "is not allowed: "
        cause = f"{key} = {repr(fault['input'])[:80]} {verb}{wanted.replace('dictionary', 'table')}."
    raise InputError(f"{source}: {where}{cause}")


def _walk(schema: type[Section], location: tuple[int | str, ...]) -> tuple[list[str], type[Section]]:
    """The keys along an error's location, less pydantic's union tags, and the section that holds the last."""
    path: list[str] = []
    section, current = schema, _plain(schema)
    for step in location:
        if isinstance(current, type) and issubclass(current, Section):
            section, field = current, current.model_fields.get(str(step))
            current = _plain(field.annotation) if field else None
        elif get_origin(current) in (dict, list):
            current = _plain(get_args(current)[-1])
        else:
            break
        path.append(f"item {step + 1}" if isinstance(step, int) else step)
    return path, section


def _plain(annotation: Any) -> Any:
    """A type without its constraints, or the None of an optional key."""
    if get_origin(annotation) is Annotated:
        return _plain(get_args(annotation)[0])
    if get_origin(annotation) in (Union, types.UnionType):
        members = [member for member in get_args(annotation) if member is not type(None)]
        return _plain(members[0]) if len(members) == 1 else annotation
    return annotation
