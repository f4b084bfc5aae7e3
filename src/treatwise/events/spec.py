"""The keys of a cohort specification."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from treatwise.errors import suggestion
from treatwise.events.clock import YEAR, Unit, amount_and_unit, span
from treatwise.events.model import DEATH
from treatwise.files import FilePath, read_toml
from treatwise.schema import Section, validated
from treatwise.spreadsheets import FORMULA

MAX_PERIODS = 20_000
MAX_VARIABLES = 1_000
MAX_ARMS = 50
MAX_CODES = 100_000
PEOPLE = "people"  # as a `table`: a column that holds one value for each person
UNTREATED = "none"


def _span_or(*words: str) -> AfterValidator:
    def check(text: str) -> str:
        try:
            if text not in words:
                amount_and_unit(text)
        except ValueError as error:
            raise ValueError(str(error) + "".join(f' Or say "{word}".' for word in words)) from None
        return text

    return AfterValidator(check)


Span: TypeAlias = Annotated[str, _span_or()]
Reach: TypeAlias = Annotated[str, _span_or("forever")]
Codes: TypeAlias = Annotated[list[str | int], Field(max_length=MAX_CODES)]
Moment: TypeAlias = date | datetime | float
Order: TypeAlias = Literal["before", "after"]
Pair: TypeAlias = Annotated[list[float], Field(min_length=2, max_length=2)]


class Reading(Section):
    """How a file is written, where it cannot be told from the file."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    missing_codes: list[str | float] | None = None


class SourceSection(Reading):
    type: Literal["tables", "omop", "meds", "eicu", "mimic"] = "tables"
    path: str = "."
    time_unit: Unit | None = None
    time_zone: str | None = None
    clock_times: bool = False
    after_discharge: bool = False
    undated: Literal["ignore"] | None = None


class File(Reading):
    path: str | None = None
    table: str | None = None  # in a DuckDB file
    sheet: str | None = None
    id: str


class Observation(File):
    start: str | None = None
    end: str | None = None


class People(Observation):
    birth: str | None = None
    birth_year: str | None = None
    age: str | None = None
    sex: str | None = None
    death: str | None = None

    @model_validator(mode="after")
    def _one_age(self) -> Self:
        if sum(column is not None for column in (self.birth, self.birth_year, self.age)) > 1:
            raise ValueError("give one of `birth`, `birth_year` and `age`.")
        return self


class EventFile(File):
    time: str
    known: str | None = None
    code: str | None = None
    name: str | None = None
    value: str | None = None
    unit: str | None = None
    end: str | None = None
    days: str | None = None


class Selection(Section):
    """Which events are meant."""

    table: str | None = None
    codes: Codes = []
    names: Codes = []
    excluding: Codes = []
    descendants: bool = True
    column: str | None = None
    values: Codes = []
    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    units: dict[str, float | Pair | Literal["ignore"]] = {}
    valid: Pair | None = None
    optional: bool = False

    @property
    def limits(self) -> dict[str, float]:
        given = {">": self.above, ">=": self.at_least, "<": self.below, "<=": self.at_most}
        return {sign: limit for sign, limit in given.items() if limit is not None}

    @property
    def narrows(self) -> bool:
        """Whether it takes less than its whole table."""
        return bool(self.codes or self.names or self.excluding or self.column or self.values or self.limits)

    @model_validator(mode="after")
    def _numbers_or_words(self) -> Self:
        if self.values and (self.limits or self.units or self.valid):
            raise ValueError("`values` compares text, so it cannot go with limits, `units` or `valid`.")
        if self.valid and self.valid[0] > self.valid[1]:
            raise ValueError("`valid` is the lowest value and then the highest.")
        if empty := [key for key in ("codes", "names") if key in self.model_fields_set and not getattr(self, key)]:
            raise ValueError(f"`{empty[0]}` is empty. List some, or leave it out to take the whole table.")
        return self


class Index(Selection):
    treatment: str | None = None
    washout: Annotated[str, _span_or("forever", "none")] = "forever"
    lookback: Span | None = None
    first_only: bool = False
    after: Span | None = None
    earliest: Moment | None = None
    latest: Moment | None = None
    min_age: float | None = None
    max_age: float | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.treatment) == bool(self.table or self.narrows):
            raise ValueError("name either a `treatment`, for its new users, or the `table` of an eligibility event.")
        if self.treatment and self.after:
            raise ValueError("new users are followed from their first prescription, so `after` goes with a `table`.")
        if self.treatment and not self.lookback and self.washout in ("forever", "none"):
            raise ValueError(
                "a first record is a first use only in someone who was observed beforehand. Say for how long, as in "
                'lookback = "1 year", or give a `washout`.'
            )
        return self

    @property
    def observed_for(self) -> str | None:
        """The observation needed before time zero, if any."""
        needed = self.lookback or self.washout
        return needed if needed not in ("forever", "none") and span(needed) else None


class Criterion(Selection):
    within: Reach = "forever"
    same_time: Order | None = None


class Periods(Section):
    length: Span
    count: int | None = Field(default=None, ge=1, le=MAX_PERIODS)
    until: Moment | Literal["last record"] | None = None
    same_time: Order | None = None

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if not span(self.length):
            raise ValueError("`length` must be above 0.")
        return self


class Treatment(Selection):
    arms: dict[str, Selection] = Field(default={}, max_length=MAX_ARMS)
    supply: Span | None = None
    gap: Reach = "0 days"
    stockpile: bool = False
    once: bool = False
    text: bool = False

    @property
    def is_recorded(self) -> bool:
        """Whether a column states the treatment, so that it is not worked out from prescriptions."""
        return bool(self.column) and not (self.values or self.limits)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.arms and self.narrows:
            raise ValueError("with `arms`, each arm has its own codes. Only `table` may be given for all of them.")
        if UNTREATED in map(str.casefold, self.arms):
            raise ValueError(f"'{UNTREATED}' is the level of those on no arm. Give that arm another name.")
        if self.is_recorded and (keys := self.model_fields_set & {"supply", "gap", "stockpile"}):
            raise ValueError(f"`{min(keys)}` is for prescriptions, and this treatment is read from a `column`.")
        return self


class Covariate(Selection):
    summary: Literal["ever", "last", "mean", "min", "max", "sum", "count"] | None = None
    within: Reach | None = None
    baseline: bool = False
    unaffected: bool = False
    text: bool = False
    same_time: Order | None = None

    @property
    def kind(self) -> str:
        return self.summary or "last"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.summary or self.column):
            raise ValueError('give a `summary`: "ever", "last", "mean", "min", "max", "sum" or "count".')
        if self.kind not in ("ever", "last") and not self.within:
            raise ValueError(f'say how far back the {self.kind} reaches: `within = "90 days"`, or "forever".')
        if self.text and (self.kind != "last" or self.limits or self.units or self.valid):
            raise ValueError('`text` goes with summary = "last", and not with limits, `units` or `valid`.')
        if self.values and not self.text and self.kind not in ("ever", "count"):
            raise ValueError('`values` compares text, so it goes with "ever", "count" or `text = true`.')
        return self


class Ending(Selection):
    prior: Annotated[str, _span_or("forever", "allow")] = "forever"


class Outcome(Ending):
    summary: Literal["nearest", "last", "mean", "min", "max"] | None = None  # of a value at the end of follow-up
    within: Span | None = None
    later: Span | None = None

    @model_validator(mode="after")
    def _event_or_value(self) -> Self:
        if not self.summary and (self.within or self.later):
            raise ValueError('`within` and `later` are for a value at the end of follow-up. Add summary = "nearest".')
        if self.summary and (self.limits or self.values):
            raise ValueError(
                "limits and `values` would drop every other result. Take the number, and compare it in the "
                "protocol's [define]; or use `valid` for impossible values."
            )
        if self.summary and "prior" in self.model_fields_set:
            raise ValueError("`prior` is for an event, and with a `summary` this is a value. Remove it.")
        return self


class Spec(Section):
    format: Literal[1] = 1
    title: str | None = None
    source: SourceSection = SourceSection()
    people: People | None = None
    observation: Observation | None = None
    tables: dict[str, EventFile] = Field(default={}, max_length=MAX_VARIABLES)
    index: Index
    require: dict[str, Criterion] = Field(default={}, max_length=MAX_VARIABLES)
    exclude: dict[str, Criterion] = Field(default={}, max_length=MAX_VARIABLES)
    periods: Periods
    covariates: dict[str, Covariate] = Field(default={}, max_length=MAX_VARIABLES)
    treatments: dict[str, Treatment] = Field(min_length=1, max_length=MAX_VARIABLES)
    outcomes: dict[str, Outcome] = Field(min_length=1, max_length=MAX_VARIABLES)
    competing: dict[str, Ending] = Field(default={}, max_length=MAX_VARIABLES)

    def _names(self) -> Iterator[str]:
        yield from (*self.covariates, *self.treatments, *self.outcomes, *self.competing)
        yield from (arm for treatment in self.treatments.values() for arm in treatment.arms)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for word in self._names():
            if not (word[:1].isalnum() and word.isprintable() and word == word.strip() and "`" not in word):
                raise ValueError(f"{word!r} cannot be a name. Start it with a letter, and leave out backticks.")
            if re.search(FORMULA, word):
                raise ValueError(f"{word!r} cannot be a name, as a spreadsheet could run it. Leave out the semicolon.")
        if (name := self.index.treatment) is not None:
            if name not in self.treatments:
                raise ValueError(f"[index] there is no treatment '{name}'. {suggestion(name, self.treatments)}")
            if self.treatments[name].is_recorded:
                raise ValueError(f"[index] '{name}' is read from a column, so it has no start. Name a `table`.")
        if self.source.type == "tables" and not self.tables:
            raise ValueError("describe each event table in [tables.NAME], or give the [source] a `type`.")
        if self.source.type != "tables" and (self.people or self.observation):
            raise ValueError(f'[people] and [observation] come with type = "{self.source.type}". Remove them.')
        if self.people and self.observation and (self.people.start or self.people.end):
            raise ValueError("give `start` and `end` in [people] or in [observation], not both.")
        if self.source.clock_times and self.source.type != "omop":
            raise ValueError("[source] `clock_times` chooses between OMOP's dates and datetimes. Remove it.")
        if PEOPLE in self.tables:
            raise ValueError(f"[tables.{PEOPLE}] that name stands for the [people] table. Use another.")
        return self

    @model_validator(mode="after")
    def _ends_in_view(self) -> Self:
        length, count = span(self.periods.length), self.periods.count
        changing = {name: t for name, t in self.treatments.items() if not (t.once or t.table == PEOPLE or count == 1)}
        for name, outcome in self.outcomes.items():
            if outcome.summary and not count:
                raise ValueError(f"[outcomes.{name}] is a value at the end of follow-up. Give [periods] a `count`.")
            if changing and outcome.within and span(outcome.within) > length:
                raise ValueError(
                    f"[outcomes.{name}] `within` reaches back past the last decision, which such a value may have "
                    "prompted. Keep it to one period and add `later`, lengthen the periods, or give each treatment "
                    "once = true."
                )
        if self.source.after_discharge:
            if self.source.type != "mimic":
                raise ValueError("[source] `after_discharge` is for MIMIC-IV. Remove it.")
            if not count or count * length > YEAR:
                raise ValueError("deaths are known for a year after discharge. Give [periods] a `count` within that.")
            if lapsing := [name for name, t in changing.items() if t.gap != "forever"]:
                raise ValueError(
                    f'[treatments.{lapsing[0]}] is not recorded after discharge. Say once = true, or gap = "forever".'
                )
            for name, ending in (*self.outcomes.items(), *self.competing.items()):
                if (ending.table or "").casefold() != DEATH:
                    raise ValueError(f"'{name}' is not recorded after discharge, as only deaths are. Remove it.")
        return self


def read_spec(spec: FilePath | Mapping[str, Any]) -> tuple[Spec, str, Path | None]:
    """A valid specification, what messages call it, and its file."""
    if isinstance(spec, Mapping):
        return validated(Spec, spec, "the specification"), "the specification", None
    return validated(Spec, read_toml(spec), os.fspath(spec)), os.fspath(spec), Path(spec)
