"""Read the user's files within limits."""

import json
import math
import os
import re
import stat
import tomllib
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

from treatwise.errors import InputError, located

FilePath: TypeAlias = str | os.PathLike[str]

MAX_TOML_BYTES = 4 * 2**20
MAX_JSON_BYTES = 256 * 2**20
MAX_EXPANSION = 900  # under gzip, a wide table of rare codes shrinks up to 800-fold, and a run of one byte 1,000-fold
_FREELY_UNPACKED = 2**24
MAX_NESTING = 200
MAX_NUMBER = 1e100
MAX_KEY_PARTS = 32  # of a dotted TOML key, for which tomllib's time and memory grow with the square
_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^[ \t\[]*+|[{{,]){_PART}(?:\.{_PART}){{{MAX_KEY_PARTS}}}", re.MULTILINE)


def read_bytes(path: FilePath, most: int) -> bytes:
    """The content of a local file of at most `most` bytes. The caller puts the file's name on any error."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise InputError("this is a folder. Name a file inside it.")
        if status.st_size <= most:
            with open(path, "rb") as file:
                # A pipe has no size to check beforehand.
                content = file.read() if stat.S_ISREG(status.st_mode) else file.read(most + 1)
            if len(content) <= most:
                return content
    except FileNotFoundError:
        raise InputError("there is no such file. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path and permissions.") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("no file can have this name. Remove its control characters.") from None
    raise InputError(f"the file is over the limit of {most / 2**20:,.0f} MB. Check that it is the right one.")


def decoded(content: bytes, encoding: str = "utf-8", fix: str = "Save the file as UTF-8.") -> str:
    """Bytes as text, without a byte order mark."""
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not {encoding.upper()} text. {fix}") from None
    except (LookupError, ValueError):
        raise InputError(f"'{encoding}' is not a known text encoding. {fix}") from None


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse a compressed file that has grown as no real one does, given the bytes of each kind read so far."""
    if unpacked > max(MAX_EXPANSION * packed, _FREELY_UNPACKED):
        raise InputError(f"it unpacks to over {MAX_EXPANSION} times its size. Unpack and check it first.")


def read_toml(path: FilePath) -> dict[str, Any]:
    """The tables and keys of a TOML file."""
    with located(os.fspath(path)):
        return parse_toml(decoded(read_bytes(path, MAX_TOML_BYTES)))


def parse_toml(text: str) -> dict[str, Any]:
    """The tables and keys in TOML text. The caller puts its source on any error."""
    if len(text) > MAX_TOML_BYTES:
        raise InputError(f"the text is over the limit of {MAX_TOML_BYTES // 2**20} MB. Check that it is the right one.")
    if run := _LONG_KEY.search(text):
        line = text.count("\n", 0, run.start()) + 1
        raise InputError(f"line {line} has a key nested over {MAX_KEY_PARTS} deep. Flatten it.")
    document = _parsed(text, "TOML", tomllib.loads)
    _check_numbers(document, "")
    return document


def _check_numbers(value: object, key: str) -> None:
    """Refuse, once for every kind of settings, the numbers that would overflow in whatever is computed from them."""
    if isinstance(value, dict):
        for name, inner in value.items():
            _check_numbers(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for inner in value:
            _check_numbers(inner, key)
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:  # TOML's own limit, which tomllib does not keep
        raise InputError(f"{key} is too long a whole number. Give a smaller one or, if it is a code, put it in quotes.")
    elif isinstance(value, float) and 0 < abs(value) < math.inf and not 1 / MAX_NUMBER <= abs(value) <= MAX_NUMBER:
        raise InputError(f"{key} = {value:g} is too far from 1 to compute with. Check it, or change its unit.")


def read_json(path: FilePath) -> Any:
    """The value in a JSON file. A key given twice is an error, as it is in TOML."""
    with located(os.fspath(path)):
        text = decoded(read_bytes(path, MAX_JSON_BYTES))
        return _parsed(text, "JSON", partial(json.loads, object_pairs_hook=without_repeats))


def _parsed(text: str, kind: str, parse: Callable[[str], Any]) -> Any:
    try:
        document = parse(text)
        check_nesting(document)
    except RecursionError:
        raise InputError(f"values are nested over {MAX_NESTING} deep. Flatten them.") from None
    except ValueError as error:
        raise InputError(f"not valid {kind}: {error}. Correct it and try again.") from None
    return document


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key '{key}' is given twice")
        mapping[key] = value
    return mapping


def check_nesting(document: Any, most: int = MAX_NESTING) -> None:
    """Refuse depth that the parser survived but code that walks the document might not."""
    nesting = (dict, list)
    level = [document] if isinstance(document, nesting) else []
    for _ in range(most):
        inside = chain.from_iterable(node.values() if isinstance(node, dict) else node for node in level)
        if not (level := [item for item in inside if type(item) in nesting]):
            return
    raise RecursionError
