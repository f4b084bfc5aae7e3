"""The fields that can be read from a note: the keys of their TOML form, and the built-in ones."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from importlib.resources import files
from math import prod
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, model_validator
from pydantic import Field as Limits

from treatwise.errors import InputError, suggestion
from treatwise.files import FilePath, read_toml
from treatwise.notes.quantities import canonical, spelt_as, unit_keys, unit_table
from treatwise.notes.words import Phrases, choices_in, split
from treatwise.schema import Section, validated

MAX_FIELDS = 1000
MAX_PHRASES = 200_000  # in one file, with their choices written out
MAX_VALUE = 1e15
ENDINGS = ("_quote", "_reason", "_reader")


def _plain(phrase: str) -> str:
    choices_in(phrase)
    return phrase


Phrase: TypeAlias = Annotated[str, Limits(max_length=2000), AfterValidator(_plain)]
Pair: TypeAlias = Annotated[list[float], Limits(min_length=2, max_length=2)]
Definitions: TypeAlias = FilePath | Mapping[str, Any]

_KEYS = {
    "number": "unit range other_units without_unit whole loose_phrases trailing_phrases telling_units pair_phrases "
    "unlike_after beside_units close_phrases pair means zero_if_denied phrases",
    "boolean": "phrases kinds wider opposites past_phrases past drugs drugs_for drugs_from",
    "category": "levels",
}
_LISTS = (
    "phrases", "unlike", "loose_phrases", "close_phrases", "trailing_phrases", "pair_phrases", "zero_if_denied",
    "kinds", "wider", "opposites", "past_phrases", "drugs", "drugs_for", "unlike_after",
)  # fmt: skip


class Field(Section):
    """One field's definition. docs/notes.md explains the keys."""

    type: Literal["number", "boolean", "category"] = "number"
    label: str | None = None
    phrases: list[Phrase] = []
    unlike: list[Phrase] = []
    hints: list[Phrase] = []
    reader: Literal["age", "sex"] | None = None

    unit: str = ""
    range: Pair | None = None
    other_units: dict[str, Annotated[float, Limits(gt=0)] | Pair] = {}
    without_unit: dict[str, Pair] | None = None
    whole: bool = False
    loose_phrases: list[Phrase] = []
    trailing_phrases: list[Phrase] = []
    telling_units: list[str] = []
    beside_units: list[str] = []
    unlike_after: list[Phrase] = []
    close_phrases: list[Phrase] = []
    pair_phrases: list[Phrase] = []
    pair: Literal["first", "second", "mean pressure"] | None = None
    means: dict[Phrase, float] = {}
    zero_if_denied: list[Phrase] = []

    kinds: list[Phrase] = []
    wider: list[Phrase] = []
    opposites: list[Phrase] = []
    past_phrases: list[Phrase] = []
    past: Literal["yes", "no", "unknown"] = "yes"
    drugs: list[Phrase] = []
    drugs_for: list[Phrase] = []
    drugs_from: dict[Phrase, float] = {}

    levels: dict[str, list[Phrase]] = {}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for kind, keys in _KEYS.items():
            for key in sorted(self.model_fields_set & set(keys.split()) - set(_KEYS[self.type].split())):
                raise ValueError(f'`{key}` goes with type = "{kind}".')
        if self.type == "category" and (len(self.levels) < 2 or not all(self.levels.values())):
            raise ValueError('give two or more `levels`, each with its phrases, as in levels.left = ["left-sided"].')
        if self.type != "category" and not (self.phrases or self.pair_phrases or self.kinds):
            raise ValueError('give the `phrases` that name it in a note, as in phrases = ["lactate"].')
        if self.type == "number" and not (self.range and self.range[0] < self.range[1]):
            raise ValueError("a number needs its plausible `range = [lowest, highest]`, to catch a wrong unit.")
        if self.range and max(map(abs, self.range)) >= MAX_VALUE:
            raise ValueError(f"its `range` must lie within {MAX_VALUE:g} of 0.")
        if self.range and not all(self.range[0] <= value <= self.range[1] for value in self.means.values()):
            raise ValueError("a value in `means` lies outside its `range`. Correct one of them.")
        for unit in (*(self.without_unit or ()), *self.telling_units):
            if unit != self.unit and unit not in self.other_units:
                raise ValueError(f"'{unit}' is neither its `unit` nor one of its `other_units`. Add it there.")
        if bool(self.pair) != bool(self.pair_phrases) or bool(self.drugs) != bool(self.drugs_for):
            raise ValueError("`pair` goes with `pair_phrases`, and `drugs` with `drugs_for`. Give both or neither.")
        if self.reader and self.type != {"age": "number", "sex": "category"}[self.reader]:
            raise ValueError('reader = "age" is for a number, and "sex" for a category.')
        return self

    @cached_property
    def units(self) -> Mapping[str, str]:
        """The field's units, by what they come to when their spelling is set aside."""
        return unit_table((*self.other_units, self.unit))

    @cached_property
    def telling_words(self) -> frozenset[str]:
        """The words that start a unit which can name the field."""
        units = (self.unit, *self.other_units) if self.beside_units else self.telling_units
        return spelt_as({next(filter(None, map(canonical, split(unit))), "") for unit in units})

    def converted(self, number: float, unit: str) -> float:
        """A number in one of the field's units, in its own."""
        factor = self.other_units.get(unit, 1.0)
        return number * factor[0] + factor[1] if isinstance(factor, list) else number * factor

    def in_unit(self, value: float, unit: str) -> float:
        """The reverse of `converted`."""
        factor = self.other_units.get(unit, 1.0)
        return (value - factor[1]) / factor[0] if isinstance(factor, list) else value / factor

    def unit_named(self, unit: str) -> str | None:
        return self.units.get(next(unit_keys(unit))) or None

    def roles(self) -> Iterator[tuple[str, str, str | float]]:
        """Each phrase, the key that lists it, and the level or number that it stands for."""
        yield from ((phrase, key, "") for key in _LISTS for phrase in getattr(self, key))
        yield from ((phrase, "means", value) for phrase, value in self.means.items())
        yield from ((phrase, "drugs_from", least) for phrase, least in self.drugs_from.items())
        yield from ((phrase, "levels", level) for level, phrases in self.levels.items() for phrase in phrases)


class _File(Section):
    format: Literal[1] = 1
    fields: Annotated[dict[str, Field], Limits(max_length=MAX_FIELDS)]


class Fields(dict[str, Field]):
    """Fields by name, with one index of all their phrases. Make it once, and use it for every note."""

    @cached_property
    def index(self) -> Phrases[tuple[str, str, str | float]]:
        index = Phrases[tuple[str, str, str | float]]()
        for name, field in self.items():
            for phrase, role, stands_for in field.roles():
                index.add(phrase, (name, role, stands_for))
        return index


@cache
def built_in() -> Fields:
    known = Fields()
    for name in ("person", "measurements", "conditions"):
        text = files("treatwise.notes").joinpath("built_in", f"{name}.toml").read_text(encoding="utf-8")
        known |= validated(_File, tomllib.loads(text), f"{name}.toml").fields
    return known


def defined(definitions: Definitions | None = None) -> Fields:
    """The built-in fields and the user's own, which replace any of the same name."""
    if definitions is None:
        return built_in()
    source = "the definitions" if isinstance(definitions, Mapping) else os.fspath(definitions)
    own = validated(_File, definitions if isinstance(definitions, Mapping) else read_toml(source), source).fields
    total = 0
    for name, field in own.items():
        if not re.fullmatch(r"[^\W\d]\w{0,79}", name) or name.casefold() == "id" or name.endswith(ENDINGS):
            raise InputError(
                f"{source}: '{name[:80]}' cannot name a field. Use letters, digits and _, "
                f"other than `id` and the endings {', '.join(ENDINGS)}."
            )
        if (total := total + sum(prod(map(len, choices_in(phrase))) for phrase, _, _ in field.roles())) > MAX_PHRASES:
            raise InputError(f"{source}: there are over {MAX_PHRASES:,} phrases. Split the file.")
    return Fields(built_in() | own)


def fields_named(names: str | Iterable[str] | None = None, definitions: Definitions | None = None) -> Fields:
    """The fields asked for, in that order; by default all. A score's name stands for its inputs."""
    known = defined(definitions)
    if names is None:
        return known
    by_fold, chosen = {name.casefold(): name for name in known}, Fields()
    for asked in names.split(",") if isinstance(names, str) else names:
        if key := re.sub(r"[\s-]+", "_", str(asked).strip().casefold()):
            chosen |= {name: known[name] for name in ([by_fold[key]] if key in by_fold else _inputs(key, known))}
    if not chosen:
        raise InputError("name at least one field, as in --fields age,sex,creatinine.")
    return chosen


def _inputs(score: str, known: Fields) -> list[str]:
    from treatwise.scores import SCORES

    if score not in SCORES:
        raise InputError(
            f"there is no field '{score[:80]}'. {suggestion(score, [*known, *SCORES], 80)} "
            "Define your own with --definitions FILE."
        )
    return list(SCORES[score].inputs)
