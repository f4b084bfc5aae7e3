"""The small faults that can be made in a valid TOML or JSON document, guided by its schema."""

import copy
import json
import math
from datetime import date
from typing import Literal, get_args, get_origin

from hypothesis import strategies as st

from treatwise.schema import Section

GONE = "<removed>"
NUMBERS = [
    0,
    1,
    -1,
    2,
    0.5,
    -0.5,
    0.999999999,
    1e-9,
    5e-324,
    1e-100,
    120,
    1e9,
    1e100,
    1.7e308,
    -1.7e308,
    2**63 - 1,
    10**400,
]
NOT_NUMBERS = [math.nan, math.inf, -math.inf]
TEXTS = [
    *(
        "",
        " ",
        "0",
        "1",
        "-1",
        "1e308",
        "1e308 * 10",
        "1 / 0",
        "null",
        "log(-1)",
        "'a'",
        "(",
        "a b",
        ".",
        "..",
        "1e-320",
    ),
    *("\0", "a\nb", "\u202e", "İß", "٣", "²", "\ud800", "`", "'", '"', "{0}", "%s", "[/b]", "$x^$", "*", "x" * 300),
]
SHAPES = [None, True, False, [], {}, [[]], [""], [1], {"": {}}, json.loads("[" * 150 + "]" * 150)]
WRAPPINGS = ["lag({})", "cumsum({})", "baseline({})", "-({})", "({}) / 0", "({}) * 1e300", "exp(800 * ({}))", "C({})"]


def changes_to(document, schema=None):
    """A strategy for one or two edits."""
    words, places = _words(document), list(_places(document))

    def one_of(options):  # by position, since Hypothesis would hash or print each option
        return st.integers(0, len(options) - 1).map(options.__getitem__)

    edit = one_of(places).flatmap(lambda place: one_of(list(_edits_at(*place, words, schema))))
    return st.lists(edit, min_size=1, max_size=2)


def _words(document):
    """Its keys and short texts, which make wrong references and cycles where they are put in other places."""
    return sorted(
        {x for path, value in _places(document) for x in (*path[-1:], value) if type(x) is str and len(x) < 40}
    )


def _edits_at(path, value, words, schema):
    yield from ((path, new) for new in [*_like(value, words), *SHAPES, "x", 1, *[GONE] * bool(path)])
    if not isinstance(value, dict):
        return
    yield from (((*path, key), next(iter(value.values()), 1)) for key in [*TEXTS, *words] if key not in value)
    for old in value:
        yield from ((path, {new if key == old else key: x for key, x in value.items()}) for new in TEXTS[::3])
    for section in filter(_is_section, _types_at(schema, path)):
        for name, field in section.model_fields.items():
            key, kinds = field.alias or name, list(_parts(field.annotation))
            new = [x for kind in kinds if get_origin(kind) is Literal for x in get_args(kind)]
            if key not in value:
                new += NUMBERS * (int in kinds or float in kinds) + [True, False] * (bool in kinds)
                new += [*TEXTS[::2], *words] * (str in kinds) + [date(2018, 6, 1), date.max] * (date in kinds)
                if list in map(get_origin, kinds):
                    new = [[], *([x] for x in new), *([0, x] for x in new if float in kinds)]
            yield from (((*path, key), x) for x in new)


def _like(value, words):
    if isinstance(value, bool) or value is None:
        return [0.5, *words[:3]]
    if isinstance(value, int | float):
        return [*NUMBERS, *NOT_NUMBERS, -value, value + 1, value * 1000]
    if isinstance(value, str):
        return [*TEXTS, *words, value.upper(), *(wrapping.format(value) for wrapping in WRAPPINGS)]
    if isinstance(value, list):
        return [value[:1], value[1:], value[::-1], value + value[-1:], [value], value[:1] * len(value)]
    return [dict(reversed(value.items())), dict(list(value.items())[:1])]


def _places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(key, int) or key < 2 or key == len(value) - 1:  # the middle of a list is like its ends
                yield from _places(inner, (*path, key))


def _parts(annotation):
    yield annotation
    for argument in () if get_origin(annotation) is Literal else get_args(annotation):
        yield from _parts(argument)


def _is_section(kind):
    return isinstance(kind, type) and get_origin(kind) is None and issubclass(kind, Section)


def _types_at(annotation, path):
    if not path:
        return [annotation] if get_origin(annotation) in (None, dict, list) else get_args(annotation)
    found = []
    for kind in _types_at(annotation, ()):
        if _is_section(kind) and path[0] in kind.model_fields:
            found += _types_at(kind.model_fields[path[0]].annotation, path[1:])
        elif get_origin(kind) in (dict, list):
            found += _types_at(get_args(kind)[-1], path[1:])
    return found


def edited(document, *changes):
    """A copy with those changes that still have a place."""
    whole = {"": copy.deepcopy(document)}
    for path, new in changes:
        *above, last = "", *path
        try:
            parent = whole
            for key in above:
                parent = parent[key]
            if isinstance(new, str) and new == GONE:
                del parent[last]
            else:
                parent[last] = copy.deepcopy(new)
        except (KeyError, IndexError, TypeError):
            continue
    return whole[""]


def as_toml(document):
    if not isinstance(document, dict):
        return _inline(document)
    return "".join(f"{_inline(str(key))} = {_inline(value)}\n" for key, value in document.items() if value is not None)


def _inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(as_toml({k: v}).removesuffix("\n") for k, v in value.items() if v is not None) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return str(value) if isinstance(value, float | date) else json.dumps(value)
