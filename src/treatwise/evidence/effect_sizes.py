"""Each study's effect and its variance, from a table of counts, of means, or of reported ratios."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from treatwise.arrays import Floats, Mask, Value
from treatwise.errors import InputError, listing, suggestion
from treatwise.percentiles import Z95

if TYPE_CHECKING:
    from treatwise.records.tables import Table

Measure: TypeAlias = Literal["or", "rr", "rd", "md", "smd", "rom", "hr", "ratio"]
MEASURES: dict[str, str] = {
    "or": "odds ratio",
    "rr": "risk ratio",
    "rd": "risk difference",
    "md": "mean difference",
    "smd": "standardised mean difference",
    "rom": "ratio of means",
    "hr": "hazard ratio",
    "ratio": "ratio",
}
RATIOS = ("or", "rr", "rom", "hr", "ratio")
COUNTS = ("events_intervention", "n_intervention", "events_comparator", "n_comparator")
MEANS = tuple(f"{name}_{arm}" for arm in ("intervention", "comparator") for name in ("mean", "sd", "n"))
REPORTED = ("estimate", "low", "high")
LOGARITHMS = (("log_ratio", "se"), ("yi", "sei"), ("yi", "vi"))
COLUMNS = ("study", *COUNTS, *MEANS, *REPORTED, "log_ratio", "se", "yi", "sei", "vi")
MAX_STUDIES = 2_000
# The last lines of a forest plot, which are often copied with its studies.
_SUMMARY = re.compile(r"(?i)((sub)?totals?|overall|pooled|combined|summary)( (effect|estimate|result))?\W*(\(.*\))?")


@dataclass(frozen=True)
class Studies:
    measure: str
    names: list[str]
    effects: Floats  # the logarithm, for a ratio
    variances: Floats
    counts: Floats  # `COUNTS` by studies, uncorrected; NaN where a study has none
    checked: Mask | None  # None where the table does not say
    left_out: list[tuple[str, str]]  # each study that is not pooled, and why

    @property
    def double_zero(self) -> Mask:
        """No events in either arm, or nothing but events."""
        events, people = self.counts[0] + self.counts[2], self.counts[1] + self.counts[3]
        return (events == 0) | (events == people)

    def among(self, kept: Mask, why: str = "") -> "Studies":
        return replace(
            self,
            names=[name for name, keep in zip(self.names, kept, strict=True) if keep],
            effects=self.effects[kept],
            variances=self.variances[kept],
            counts=self.counts[:, kept],
            checked=None if self.checked is None else self.checked[kept],
            left_out=self.left_out
            + [(name, why) for name, keep in zip(self.names, kept, strict=True) if why and not keep],
        )


def measure_named(name: str) -> str:
    measure = {"generic": "ratio", "log": "ratio"}.get(name.casefold(), name.casefold())
    if measure not in MEASURES:
        raise InputError(f"the measure '{name}' is not known. {suggestion(name, MEASURES)}")
    return measure


def from_counts(measure: str, counts: Floats) -> tuple[Floats, Floats]:
    """A study with an empty cell gets a half added to all four."""
    cells = np.array([counts[0], counts[1] - counts[0], counts[2], counts[3] - counts[2]])
    a, b, c, d = cells + 0.5 * (cells == 0).any(axis=0)
    p, q = a / (a + b), c / (c + d)
    if measure == "or":
        return np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d
    if measure == "rr":
        return np.log(p / q), (1 - p) / a + (1 - q) / c
    return p - q, p * (1 - p) / (a + b) + q * (1 - q) / (c + d)


def from_means(measure: str, means: Floats) -> tuple[Floats, Floats]:
    """The standardised difference is Hedges' g, with the exact small-sample correction."""
    from scipy.special import gammaln

    m1, s1, n1, m2, s2, n2 = means
    if measure == "md":
        return m1 - m2, s1**2 / n1 + s2**2 / n2
    if measure == "rom":
        return np.log(m1 / m2), s1**2 / (n1 * m1**2) + s2**2 / (n2 * m2**2)
    freedom = n1 + n2 - 2
    correction = np.exp(gammaln(freedom / 2) - gammaln((freedom - 1) / 2)) / np.sqrt(freedom / 2)
    g = correction * (m1 - m2) / np.sqrt(((n1 - 1) * s1**2 + (n2 - 1) * s2**2) / freedom)
    return g, 1 / n1 + 1 / n2 + g**2 / (2 * (n1 + n2))


def texts(table: "Table", name: str) -> list[str]:
    """A column as text, or blanks if the table lacks it."""
    header = table.find_loosely(name)
    return [cell or "" for cell in table.texts(header)] if header else [""] * table.height


def numbers_in(table: "Table", name: str) -> Floats:
    """A column of numbers, or blanks if the table lacks it."""
    header = table.find_loosely(name)
    return table.numbers(header) if header else np.full(table.height, np.nan)


def studies_in(table: "Table", measure: str) -> Studies:
    """The table's studies. Only one with an `include` column, as a review writes, may have rows that are not pooled."""
    if table.height > MAX_STUDIES:
        raise InputError(f"{table.source}: it has {table.height:,} studies, and the limit is {MAX_STUDIES:,}.")
    names = [name or table.place(row) for row, name in enumerate(texts(table, "study"))]
    included = _flags(table, "include", blank=True)
    active = np.ones(table.height, dtype=bool) if included is None else included

    def refuse(faulty: Value, cause: str) -> None:
        for row in np.flatnonzero(faulty & active)[:1]:
            raise InputError(f"{table.source}: {table.place(row)} ({names[row]}): {cause}")

    refuse(
        np.array([bool(_SUMMARY.fullmatch(name)) for name in names]),
        "this sums up the other rows, whose people would count twice. Delete it or, if it is a study, rename it.",
    )

    def read(columns: tuple[str, ...]) -> Floats:
        return np.array([numbers_in(table, name) for name in columns])

    wanted = COUNTS if measure in ("or", "rr", "rd") else MEANS if measure in ("md", "smd", "rom") else REPORTED
    _check_headers(table, measure, wanted)
    counts = read(COUNTS) if wanted == COUNTS else np.full((len(COUNTS), table.height), np.nan)
    effects, variances = np.full((2, table.height), np.nan)
    with np.errstate(all="ignore"):  # whatever is not finite is refused or listed below
        if wanted == COUNTS:
            refuse(
                ((counts < 0) | (counts % 1 > 0)).any(axis=0),
                "events and group sizes must be whole numbers, 0 or more.",
            )
            refuse((counts[::2] > counts[1::2]).any(axis=0), "there are more events than people. Check the columns.")
            refuse((counts[1::2] == 0).any(axis=0), "a group has nobody in it.")
            effects, variances = from_counts(measure, counts)
        elif wanted == MEANS:
            means = read(MEANS)
            refuse(
                ((means[2::3] < 2) | (means[2::3] % 1 > 0)).any(axis=0),
                "a group's size must be a whole number above 1.",
            )
            refuse(
                (means[1::3] < 0).any(axis=0) | (means[1::3] == 0).all(axis=0), "a standard deviation must be above 0."
            )
            refuse((means[::3] <= 0).any(axis=0) & (measure == "rom"), "a ratio of means needs means above 0.")
            effects, variances = from_means(measure, means)
        stated = [text.casefold() in ("", measure) or measure == "ratio" for text in texts(table, "measure")]
        reported = np.where(np.isnan(effects + variances) & stated, read(REPORTED), np.nan)
        refuse(
            (reported <= 0).any(axis=0) & (measure in RATIOS), "a ratio and its limits must be above 0, not logarithms."
        )
        estimate, low, high = np.log(reported) if measure in RATIOS else reported
        refuse(
            (low > estimate) | (estimate > high) | (low >= high), "`low` and `high` must lie either side of `estimate`."
        )
        others = [(estimate, ((high - low) / (2 * Z95)) ** 2)]
        for pair in LOGARITHMS[measure not in RATIOS :]:
            value, spread = read(pair)
            refuse(spread <= 0, f"`{pair[1]}` must be above 0.")
            others.append((value, spread if pair[1] == "vi" else spread**2))
        for value, variance in others:
            blank = np.isnan(effects + variances)
            effects, variances = np.where(blank, value, effects), np.where(blank, variance, variances)

    complete = ~np.isnan(effects + variances)
    if included is None:
        needs = f"the {MEASURES[measure]} needs {listing(wanted)}" + f", or {listing(REPORTED)}" * (wanted != REPORTED)
        refuse(~complete, f"{needs}, and some are blank. Fill them in, or remove the row.")
    refuse(
        complete & ~((np.abs(effects) < 1e100) & (variances > 1e-100) & (variances < 1e100)),
        "its numbers are too extreme.",
    )
    _check_distinct(table, names, active & complete)
    studies = Studies(measure, names, effects, variances, counts, _flags(table, "checked", blank=False), [])
    return studies.among(active, "not included").among(complete[active], "its numbers are incomplete")


def _check_headers(table: "Table", measure: str, wanted: tuple[str, ...]) -> None:
    """Refuse a table that has no full set of columns, or whose `include` is misspelt and so would not be obeyed."""
    from treatwise.records.grids import loosely  # asking about an article should not wait for polars

    spare = [header for header in table.names if loosely(header) not in COLUMNS]
    if not table.find("include"):
        for header in (header for header in spare if get_close_matches(loosely(header), ["include"], cutoff=0.85)):
            raise InputError(f"{table.source}: is the column '{header}' meant as 'include'? Rename it either way.")
    groups = list(dict.fromkeys([wanted, REPORTED, *LOGARITHMS[measure not in RATIOS :]]))
    absent = [[name for name in group if not table.find_loosely(name)] for group in groups]
    if not all(absent):
        return
    nearest = max(range(len(groups)), key=lambda at: 1 - len(absent[at]) / len(groups[at]))
    others = "; or ".join(listing(group) for group in groups if group != groups[nearest])
    raise InputError(
        f"{table.source}: the header lacks {listing(absent[nearest])}. The {MEASURES[measure]} needs the columns "
        f"{listing(groups[nearest])} (or {others}), and the table has {listing(table.names)}. Rename or add them."
    )


def _flags(table: "Table", name: str, blank: bool) -> Mask | None:
    if not table.find(name):
        return None
    column = table.column(name, categorical=True)
    ticks = [code for code, label in column.labels.items() if label.casefold() in ("x", "✓")]
    values = np.where(np.isin(column.values, ticks), 1.0, np.nan_to_num(column.values, nan=blank))
    for row in np.flatnonzero(~np.isin(values, (0, 1)))[:1]:
        raise InputError(f"{table.source}: {table.place(row)}: write yes or no in the column '{name}'.")
    return values == 1


def _check_distinct(table: "Table", names: list[str], pooled: Mask) -> None:
    seen: dict[str, int] = {}
    for row, trial in enumerate(texts(table, "trial")):
        if trial and pooled[row] and (first := seen.setdefault(trial.casefold(), row)) != row:
            raise InputError(
                f"{table.source}: {table.place(row)} ({names[row]}) and {table.place(first)} ({names[first]}) "
                "are both the "
                f"trial {trial}, whose people would count twice. Set `include` to no for one, or correct `trial`."
            )
