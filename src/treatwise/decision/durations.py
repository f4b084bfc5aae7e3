"""Lengths of time, which a decision holds in years and people write and read in any unit."""

import math

from treatwise.events.clock import UNITS, YEAR, amount_and_unit

YEARS_IN = {unit: length / YEAR for unit, length in UNITS.items()}
# Each unit, the fewest of it that people speak of, and how near a whole number a length must be.
_WHOLE = ("month", 1, 0.002), ("week", 5, 0.002), ("day", 1, 0.015), ("hour", 1, 0.015), ("minute", 1, 0.015)


def years_in(length: str) -> float:
    """Of text such as "14 days"."""
    amount, unit = amount_and_unit(length)
    return amount * UNITS[unit] / YEAR  # in this order, so that 2 weeks is exactly 14 days


def same_length(a: float, b: float) -> bool:
    """Equal but for how a year is counted in days or weeks."""
    return math.isclose(a, b, rel_tol=0.015, abs_tol=1e-9)


def span(years: float) -> str:
    """In the longest unit that gives a whole number, since a model of 30 days may state its horizon as 0.0821."""
    if 0 < years < 1:
        for unit, least, tolerance in _WHOLE:
            count = round(years / YEARS_IN[unit])
            if count >= least and math.isclose(years / YEARS_IN[unit], count, rel_tol=tolerance):
                return f"{count:,} {unit}{'s' * (count != 1)}"
    length, unit = (years / YEARS_IN["day"], "day") if 0 < years < 1 else (years, "year")
    return f"{length:.3g} {unit}{'s' * (length != 1)}"
