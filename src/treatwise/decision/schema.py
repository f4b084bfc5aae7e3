"""The keys of a decision model file."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from treatwise.decision.durations import years_in
from treatwise.schema import Section

MAX_OPTIONS = 20
MAX_OUTCOMES = 20
MAX_NAMES = 200
MAX_YEARS = 120
MAX_STEPS = 1e12
PREFERENCE_RANGES = {"utility": (0.0, 1.0), "burden": (0.0, 1.0), "loss": (0.0, 10.0)}

_IN_ANY_UNIT = BeforeValidator(lambda length: years_in(length) if isinstance(length, str) else length)

Amount: TypeAlias = float | str  # a number, or an expression over the patient, the inputs and the preferences
Pair: TypeAlias = Annotated[list[float], Field(min_length=2, max_length=2)]
Years: TypeAlias = Annotated[float, Field(ge=0, le=MAX_YEARS), _IN_ANY_UNIT]
Estimand: TypeAlias = Literal["risk", "cumulative_incidence"]
Measure: TypeAlias = Literal["risk_ratio", "odds_ratio", "rate_ratio", "hazard_ratio", "risk_difference"]


class Time(Section):
    horizon: Annotated[float, Field(gt=0, le=MAX_YEARS), _IN_ANY_UNIT]
    discount: float = Field(ge=0, le=0.2)
    treatment: Years | None = None

    @model_validator(mode="after")
    def _within_horizon(self) -> Self:
        if self.treatment is not None and not 0 < self.treatment <= self.horizon:
            raise ValueError("`treatment` must be above 0 and no longer than `horizon`.")
        return self


class Life(Section):
    table: str | None = None
    years: Years | None = None
    age: str = "age"
    sex: str = "sex"
    quality: Amount = 1.0
    modelled_share: Amount | None = None
    source: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.table is None) == (self.years is None):
            raise ValueError('give either a life table, as in table = "us", or a fixed number of `years`.')
        if self.years is not None and self.modelled_share is not None:
            raise ValueError("`modelled_share` goes with a life `table`.")
        return self


class PatientField(Section):
    type: Literal["number", "boolean", "category"] = "number"
    label: str | None = None
    unit: str | None = None
    range: Pair | None = None
    other_units: dict[str, Annotated[float, Field(gt=0)] | Pair] = {}
    step: float | None = Field(default=None, gt=0)
    levels: list[str] = []
    optional: bool = False
    aliases: list[str] = []
    fixed: bool = False
    alternatives: list[float] = Field(default=[], max_length=10)
    if_true: str | None = None
    if_false: str | None = None

    @model_validator(mode="after")
    def _keys_suit_type(self) -> Self:
        if self.type == "number" and not (self.range and self.range[0] < self.range[1]):
            raise ValueError(
                "a number needs its plausible `range = [lowest, highest]`, so that a wrong unit is caught."
            )
        if self.range and self.step and (self.range[1] - self.range[0]) / self.step > MAX_STEPS:
            raise ValueError("its `range` holds too many steps. Give a larger `step`, or leave it out.")
        if self.range and self.step and self.step > self.range[1] - self.range[0]:
            raise ValueError("its `step` is wider than its `range`. Give a smaller one, or leave it out.")
        if (self.type == "category") != (len(self.levels) >= 2):
            raise ValueError('`levels`, two or more, go with type = "category".')
        if self.type != "number" and (self.range or self.other_units or self.alternatives or self.step):
            raise ValueError('`range`, `step`, `other_units` and `alternatives` go with type = "number".')
        return self


class Sourced(Section):
    source: str | None = None
    assumption: str | None = None


class Input(Sourced):
    label: str | None = None
    value: float
    interval: Pair | None = None
    distribution: Literal["normal", "lognormal", "beta", "uniform"] | None = None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not (self.source or self.assumption):
            raise ValueError("give its `source`, or say why it is an `assumption`.")
        _check_interval(self.value, self.interval)
        return self


class Preference(Input):
    kind: Literal["utility", "burden", "loss"]
    personal: bool = False


class OptionSection(Section):
    label: str | None = None
    phrase: str | None = None
    burden: Amount = 0.0
    loss: Amount = 0.0


class FromStudy(Section):
    study: str
    outcome: str | None = None
    strategy: str
    method: str | None = None


class SavedModel(Section):
    model: str
    outcome: str | None = None
    set: dict[str, str | float] = {}


class Effect(Sourced):
    measure: Measure | None = None
    value: float | None = None
    interval: Pair | None = None
    years: Years | None = None
    estimand: Estimand | None = None
    extrapolate: Literal["constant_hazard_ratio"] | None = None
    review: str | None = None
    study: str | None = None
    outcome: str | None = None
    strategy: str | None = None
    reference: str | None = None
    method: str | None = None

    @model_validator(mode="after")
    def _typed_or_read(self) -> Self:
        if self.review:
            if self.model_fields_set - {"review", "years", "estimand", "extrapolate", "assumption"}:
                raise ValueError("a review gives its own measure, value, interval and source. Remove them.")
            return self
        if self.study:
            if (
                self.value is not None
                or self.interval
                or self.estimand
                or self.measure not in (None, "risk_ratio", "risk_difference")
            ):
                raise ValueError("a study gives its own value, interval and estimand, as a risk ratio or difference.")
            return self
        if self.outcome or self.strategy or self.reference or self.method:
            raise ValueError("`outcome`, `strategy`, `reference` and `method` go with `study`.")
        if self.measure is None or self.value is None or not (self.source or self.assumption):
            raise ValueError(
                "give `measure`, `value` and `source` (or `assumption`), or read it from a `study` or `review`."
            )
        if (
            self.measure != "risk_difference"
            and min([self.value, *(self.interval or [])]) <= 0
            and (self.interval or self.value)
        ):
            raise ValueError("a ratio and its interval must be above 0.")
        if self.years is None and self.measure not in ("rate_ratio", "hazard_ratio"):
            raise ValueError(f"a {self.measure.replace('_', ' ')} holds for one length of follow-up: give its `years`.")
        _check_interval(self.value, self.interval)
        return self


class OutcomeSection(Sourced):
    label: str | None = None
    good: bool = False
    death: bool = False
    risk: Amount | FromStudy | SavedModel | None = None
    rate: Amount | None = None
    years: Years | None = None
    estimand: Estimand = "risk"
    fatal: Amount | None = None
    utility: Amount | None = None
    loss: Amount | None = None
    mortality_ratio: Amount | None = None
    effects: dict[str, Effect] = {}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        consequences = (self.fatal, self.utility, self.loss, self.mortality_ratio)
        if (self.risk is None) == (self.rate is None):
            raise ValueError("give either its baseline `risk` or its yearly `rate`.")
        if self.rate is not None and (self.years == 0 or self.estimand != "risk"):
            raise ValueError("a `rate` needs `years` above 0, and is not a cumulative incidence.")
        if self.death and (any(x is not None for x in consequences) or self.estimand != "risk"):
            raise ValueError("death from any cause has no `fatal`, `utility`, `loss`, `mortality_ratio` or `estimand`.")
        if not self.death and all(x is None for x in consequences):
            raise ValueError("say what it means to the patient, with `utility`, `loss`, `fatal` or `death = true`.")
        return self


class Exclusion(Section):
    when: str
    reason: str
    advice: str | None = None


class Remark(Section):
    when: str
    says: str


class GuidelineRule(Section):
    when: str = "true"
    option: str | None = None
    says: str


class Guideline(Section):
    name: str
    source: str
    rules: list[GuidelineRule] = Field(min_length=1, max_length=MAX_NAMES)


class ModelFile(Section):
    format: Literal[1] = 1
    title: str
    version: str = "1"
    note: str | None = None
    time: Time
    life: Life
    patient: dict[str, PatientField] = Field(default={}, max_length=MAX_NAMES)
    define: dict[str, str] = Field(default={}, max_length=MAX_NAMES)
    impossible: dict[str, str] = Field(default={}, max_length=MAX_NAMES)
    exclusions: list[Exclusion] = Field(default=[], max_length=MAX_NAMES)
    remarks: list[Remark] = Field(default=[], max_length=MAX_NAMES)
    inputs: dict[str, Input] = Field(default={}, max_length=MAX_NAMES)
    preferences: dict[str, Preference] = Field(default={}, max_length=MAX_NAMES)
    options: dict[str, OptionSection] = Field(min_length=2, max_length=MAX_OPTIONS)
    outcomes: dict[str, OutcomeSection] = Field(min_length=1, max_length=MAX_OUTCOMES)
    guideline: Guideline | None = None
    trial_outcomes: list[str] = []


def _check_interval(value: float, interval: list[float] | None) -> None:
    if interval and not (interval[0] <= value <= interval[1] and interval[0] < interval[1]):
        raise ValueError(f"its `interval` must run from low to high and hold its value, {value:g}.")
