"""One patient's decision, as plain values. `treatwise decide --json` is this, written out."""

from dataclasses import dataclass
from typing import Any, Literal

FORMAT = 1


ANY_DEATH = "death_any_cause"  # the outcome that an answer adds where the model has none for it


@dataclass(frozen=True)
class Risk:
    """The chance of an outcome by `years`, and its change from the first option."""

    outcome: str
    label: str
    good: bool
    years: float  # in which it is counted: the horizon or less, and 0 for at once
    risk: float
    low: float
    high: float
    change: float
    change_low: float
    change_high: float


@dataclass(frozen=True)
class OptionAnswer:
    name: str
    label: str
    expected_utility: float  # discounted quality-adjusted life years
    low: float
    high: float
    probability_best: float
    gain_days: float  # of healthy life, over the first option
    gain_days_low: float
    gain_days_high: float
    risks: list[Risk]  # each outcome, and death from any cause
    states: dict[str, float]  # at the horizon; they sum to 1


@dataclass(frozen=True)
class Rating:
    """A preference, as used."""

    preference: str
    label: str
    kind: str
    value: float
    text: str  # the value in the patient's terms, such as days a year
    own: bool  # the patient gave it


@dataclass(frozen=True)
class PreferenceThreshold:
    """A preference has one of these for each side on which the answer changes, or one that says it never does."""

    preference: str
    label: str
    kind: str
    value: float | None  # the nearest at which the answer changes; None if it never does
    days_per_year: float | None  # the same, for a burden
    text: str | None  # the same, in the patient's terms
    side: Literal["below", "above"] | None  # of the value that was used
    then: str | None  # the option that is best just past it
    remote: bool  # too far beyond the usual range to be worth quoting
    sentence: str


@dataclass(frozen=True)
class ProvisionalRange:
    """A preference that the patient has not given, and the answer at each end of its usual range."""

    preference: str
    low: float
    high: float
    recommended_at_low: str | None  # None where the model gives no answer
    recommended_at_high: str | None
    sentence: str


@dataclass(frozen=True)
class Heuristic:
    name: str
    option: str | None  # None where it leaves the choice open
    agrees: bool | None
    says: str
    why: str | None  # where it does not give the calculation's answer


@dataclass(frozen=True)
class Information:
    """What it would be worth to know an input exactly."""

    input: str
    days: float  # the expected value of partial perfect information
    variance_share: float  # of the difference between the two best options


@dataclass(frozen=True)
class RiskAverse:
    criterion: str
    over_lives: dict[str, float]  # over chance, at the inputs' stated values
    best_over_lives: list[str]
    over_inputs: dict[str, float]  # over the uncertain inputs, of the expected utility
    best_over_inputs: list[str]
    sentence: str


@dataclass(frozen=True)
class Figure:
    """A number that the answer rests on."""

    label: str
    value: float | None
    low: float | None
    high: float | None
    source: str | None
    assumption: str | None


@dataclass(frozen=True)
class ModelIdentity:
    title: str
    version: str
    sha256: str
    note: str | None
    horizon_years: float
    treatment_years: float
    discount: float
    lifetime: bool  # utility runs to the end of life, by a life table


@dataclass(frozen=True)
class Answer:
    recommended: str
    close_call: bool
    provisional: bool
    summary: str
    options: list[OptionAnswer]
    warnings: list[str]  # checks failed by a study behind the model
    remarks: list[str]  # what the model says of patients like this one
    provisional_ranges: list[ProvisionalRange]
    thresholds: list[PreferenceThreshold]
    contributions_days: dict[str, float]  # what makes up the lead over the runner-up
    runner_up: str
    heuristics: list[Heuristic]
    value_of_information: list[Information]  # the input that matters most first
    information_sentence: str
    risk_averse: RiskAverse | None
    explanation: dict[str, Any]  # `Explanation.to_dict()`
    patient: dict[str, Any]
    patient_text: dict[str, str]  # label to value with its unit
    preferences: dict[str, float]  # every one, as used
    own_preferences: list[str]
    ratings: list[Rating]
    assumed_absent: list[str]  # the exclusions that were not supplied, by field name
    assumed_sentence: str | None
    figures: list[Figure]
    model: ModelIdentity
    format: int = FORMAT
