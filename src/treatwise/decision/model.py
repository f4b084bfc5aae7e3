"""A decision model, checked and ready to evaluate."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from treatwise.decision.life import LifeTable
from treatwise.decision.quantities import Quantity
from treatwise.decision.schema import Measure, ModelFile
from treatwise.expressions.scope import Kind
from treatwise.expressions.syntax import Expr


@dataclass(frozen=True)
class Effect:
    measure: Measure
    quantity: str  # the figure that names it
    value: Expr
    years: float  # over which it was measured


@dataclass(frozen=True)
class Outcome:
    name: str
    label: str
    good: bool
    death: bool  # from any cause
    risk: Expr  # by `years`, under an option that has no effect on it
    years: float  # in which it can happen; 0 is at once
    crude: bool  # the risk already allows for competing death
    fatal: Expr
    utility: Expr  # quality of life for the rest of life
    loss: Expr  # healthy years lost once, by those who survive it
    mortality_ratio: Expr
    effects: Mapping[str, Effect]  # by option


@dataclass(frozen=True)
class Option:
    name: str
    label: str
    phrase: str  # as it reads in a sentence
    burden: Expr  # the share of a year lost for each year on it
    loss: Expr  # healthy years lost at the start


@dataclass(frozen=True, eq=False)
class DecisionModel:
    file: ModelFile
    source: str
    sha256: str
    paths: tuple[Path, ...]  # every file that was read
    kinds: Mapping[str, Kind]  # of the patient's fields
    quantities: Mapping[str, Quantity]  # inputs, preferences and effects
    options: tuple[Option, ...]
    outcomes: tuple[Outcome, ...]
    life: LifeTable | None
    quality: Expr
    modelled_share: Expr
    impossible: Mapping[str, Expr]
    exclusions: tuple[Expr, ...]
    remarks: tuple[Expr, ...]
    guideline: tuple[Expr, ...]
    warnings: tuple[str, ...]  # checks that a study behind it failed

    @property
    def treatment_years(self) -> float:
        return self.file.time.treatment or self.file.time.horizon

    @property
    def stated(self) -> dict[str, float]:
        return {name: quantity.value for name, quantity in self.quantities.items()}

    def option(self, name: str) -> Option:
        return next(option for option in self.options if option.name == name)
