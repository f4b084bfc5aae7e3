"""Life tables: the hazard of death from any cause, by age and sex."""

import csv
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from treatwise.arrays import Floats, Value
from treatwise.errors import InputError
from treatwise.expressions.text import text_code

SHIPPED = {
    "us": "United States life tables for 2019 (National Center for Health Statistics), by way of R's survival package"
}
SEXES = {"female", "male", "f", "m"}
_MALE = text_code("male"), text_code("m")
OLDEST = 110
CERTAIN_DEATH = 30.0  # a cumulative hazard that leaves 1e-13 alive


@dataclass(frozen=True, eq=False)
class LifeTable:
    youngest: int
    cumulative: Floats  # female and male, by exact age from `youngest` to `OLDEST`

    def hazard(self, age: Value, sex: Value, years: Floats) -> Floats:
        """The cumulative hazard from now to each of `years`: times by patients."""
        age, male = np.broadcast_arrays(np.atleast_1d(age), np.isin(sex, _MALE))
        last = self.cumulative.shape[1] - 1
        position = age + years[:, None] - self.youngest
        whole = np.minimum(position.astype(np.int64), last - 1)
        flat, index = self.cumulative.ravel(), whole + male * (last + 1)
        before = flat[index]
        total = before + (position - whole) * (flat[index + 1] - before)
        return np.where(position > last, CERTAIN_DEATH, np.minimum(total - total[0], CERTAIN_DEATH))


def life_table(name: str, path: Path) -> LifeTable:
    """A shipped table by name, or a file with the yearly probability of death in columns age, female and male."""
    if name in SHIPPED:
        lines = (files("treatwise.decision") / "life_tables" / f"{name}.csv").read_text().splitlines()
        ages, female, male = np.array(list(csv.reader(lines))[1:], dtype=float).T
    else:
        from treatwise.records.advice import lacking
        from treatwise.records.tables import read_table

        with lacking():
            table = read_table(path, expected=("age", "female", "male"))
            ages, female, male = (table.numbers(column) for column in ("age", "female", "male"))
    order = np.argsort(ages)
    ages, chances = ages[order], np.array([female, male])[:, order]
    whole_years = ages[0] >= 0 and ages[0] % 1 == 0 and (np.diff(ages) == 1).all() and ages[0] < OLDEST
    if not (whole_years and (chances >= 0).all() and (chances <= 1).all() and ages[-1] >= 99):
        raise InputError(f"{path}: a life table needs a probability from 0 to 1 for each year of age, to 99 or more.")
    youngest = int(ages[0])
    # Past the table's end, its last rate goes on.
    yearly = chances[:, np.minimum(np.arange(OLDEST - youngest), len(ages) - 1)]
    hazards = -np.log1p(-np.minimum(yearly, 1 - 1e-9))
    return LifeTable(youngest, np.pad(np.cumsum(hazards, axis=1), ((0, 0), (1, 0))))
