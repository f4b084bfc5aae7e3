"""Phrases that a decision's sentences share."""

import math
from typing import Any

from treatwise.decision.durations import span
from treatwise.decision.patients import DAYS, label_of
from treatwise.decision.schema import PatientField


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def rounded(value: float, digits: int = 2) -> str:
    """To that many significant digits, but never coarser than a whole number."""
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0
    text = f"{value:,.{min(decimals, 6)}f}".replace("-", "−")
    return text.rstrip("0").rstrip(".") if "." in text else text


def days(years: float) -> str:
    text = rounded(abs(years) * DAYS)
    return f"{text} day" + "s" * (text != "1")


def time_basis(horizon: float, treatment: float, discount: float) -> str:
    return f"Horizon {span(horizon)}; treatment for {span(treatment)}; discount rate {100 * discount:g}% a year."


def rating_text(kind: str, value: float) -> str:
    if kind == "utility":
        return rounded(value, 4 if value > 0.99 else 2)  # or a slight loss would read as full health
    return days(value) + " of healthy life" + " a year" * (kind == "burden")


def joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def value_text(field: PatientField, value: Any) -> str:
    if field.type == "boolean":
        return "yes" if value else "no"
    return value if isinstance(value, str) else f"{value:.4g}" + (f" {field.unit}" if field.unit else "")


def supposing(name: str, field: PatientField, value: Any) -> str:
    """The words after 'If', for a changed field."""
    if field.type != "boolean":
        return f"{label_of(name, field)} were {value_text(field, value)}"
    own = field.if_true if value else field.if_false
    return own or f"there were {'' if value else 'no '}{label_of(name, field)}"
