"""What a report says in answer to a question, as plain values."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from treatwise.evidence.article import Passage

Label: TypeAlias = Literal["increased", "decreased", "no_difference"]
ARMS = ("intervention", "comparator")
BINARY_FIELDS = tuple(f"{arm}_{name}" for arm in ARMS for name in ("events", "group_size"))
CONTINUOUS_FIELDS = tuple(f"{arm}_{name}" for arm in ARMS for name in ("mean", "standard_deviation", "group_size"))
NUMBER_FIELDS = tuple(dict.fromkeys(BINARY_FIELDS + CONTINUOUS_FIELDS))


@dataclass(frozen=True)
class Evidence:
    passage: Passage
    score: float  # from 0 to 1


@dataclass(frozen=True)
class Direction:
    """The outcome under the intervention against the comparator, by statistical significance."""

    label: Label  # always the likeliest of the three
    probabilities: dict[str, float]
    abstained: bool  # the article does not seem to address the question
    evidence: list[Evidence]  # the best first


@dataclass(frozen=True)
class Quoted:
    """A number, and where it stands."""

    value: float
    quote: str  # the sentence or the cell, verbatim
    place: str
    derived: str | None = None  # how it was worked out, where it is not printed: "12.5% of 80"


@dataclass(frozen=True)
class Ratio:
    """A ratio that the article reports, of the intervention against the comparator."""

    measure: Literal["or", "rr", "hr"]
    estimate: float
    low: float
    high: float
    quote: str
    place: str


@dataclass(frozen=True)
class Numbers:
    outcome_type: Literal["binary", "continuous"] | None
    values: dict[str, Quoted] = field(default_factory=dict)  # by `NUMBER_FIELDS`; an unknown one is absent
    ratio: Ratio | None = None
    warnings: list[str] = field(default_factory=list)  # such as a mismatch with the reported percentage or p-value

    @property
    def direction(self) -> Label | None:
        """Whether the intervention's mean or risk is the higher or the lower, however slightly."""
        value = {name: quoted.value for name, quoted in self.values.items()}
        first, second = [
            value[f"{arm}_events"] / value[f"{arm}_group_size"]
            if f"{arm}_events" in value and value.get(f"{arm}_group_size")
            else value.get(f"{arm}_mean")
            for arm in ARMS
        ]
        if first is None or second is None or first == second:
            return None
        return "increased" if first > second else "decreased"
