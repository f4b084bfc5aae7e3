"""What a policy keeps to turn a new note into the features that it was learned on. It holds no note's words."""

import base64
import re
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from treatwise.arrays import Floats
from treatwise.protocol.sections.text import MAX_COMPONENTS, Words
from treatwise.schema import Section

_TERMS_SHOWN = 5


def packed(row: NDArray[np.float16]) -> str:
    return base64.b64encode(row.astype("<f2").tobytes()).decode()


class Components(Section):
    """A text's components are `loadings` times its vector, less `centre`."""

    features: Literal["tfidf", "embedding"]
    model: str | None = None  # its name on the hub. A folder's path is not saved.
    model_sha256: str | None = None
    terms: list[str] = []  # digests of the words and pairs that many people's notes held
    idf: list[float] = []
    loadings: list[str] = Field(min_length=1, max_length=MAX_COMPONENTS)  # each is 16-bit floats, in base 64
    centre: list[float]

    @cached_property
    def matrix(self) -> Floats:
        return np.array([np.frombuffer(base64.b64decode(row, validate=True), "<f2") for row in self.loadings], float)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        try:
            whole = bool(np.isfinite(self.matrix).all()) and len(self.centre) == len(self.loadings)
        except ValueError:
            whole = False
        if self.features == "tfidf":
            sizes = {len(self.terms), len(set(self.terms)), len(self.idf)}
            whole = whole and sizes == {self.matrix.shape[1]} and min(self.idf, default=0) >= 1
        if not whole or (self.features == "embedding" and not self.model_sha256):
            raise ValueError("they are damaged. Run `treatwise learn` again.")
        return self


class SavedText(Section):
    role: Literal["baseline", "covariate"]
    column: str
    keep_plan: bool = False
    treatment_words: Words | None = None  # from the protocol
    plan_headings: Words | None = None
    plan_phrases: Words | None = None
    plan_terms: list[str] = []  # digests of the words that were found to state the decision at the end of a note
    missing: Literal["indicator", "exclude", "carry"] | None = None
    components: Components | None = None
    fields: dict[str, str] = {}  # by column
    definitions: dict[str, Any] = {}  # the user's own fields, as their TOML file has them
    unmentioned: dict[str, str | float | bool] = {}


def summed(lines: list[str], texts: Mapping[str, SavedText]) -> list[str]:
    """A rule's lines, with each long run of terms for a text's components as one."""
    for name in texts:
        term = re.compile(rf"( *)[-+] \S+ × \(*`?{re.escape(name)}_\d+\b.*")
        runs = [list(run) for _, run in groupby(lines, lambda line: bool(term.fullmatch(line)))]  # noqa: B023
        lines = []
        for run in runs:
            found = term.fullmatch(run[0])
            many = found and len(run) > _TERMS_SHOWN
            lines += [f"{found[1]}+ a weighted sum of {len(run)} components of {name}"] if found and many else run
    return lines
