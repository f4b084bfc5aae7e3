"""The visit or the time that a label or a phrase names."""

import re
from functools import lru_cache

from treatwise.evidence.numbers.amounts import cleaned

BASELINE = re.compile(
    r"(?<!from )(?<!from the )(?<!vs )(?<!- )(?<!since )"
    r"\bbase[- ]?line\b(?! ?(?:to|-|and)\b)|\bat the beginning\b|\bpre\b|\bbefore\b|\binitial\b"
    r"|\bpre-?(?:test|treat|op|interv|train|exerc|study|supp)|\b(?:t|week|day|month|time|visit) ?0\b(?!\.)"
    r"|^0 ?(?:week|month|day|h|min)|^(?:start|BL|[WMDV]0)\b|\bat (?:entry|admission|enrol|randomi|screening)|\bbasal$",
    re.IGNORECASE,
)
CHANGE = re.compile(
    r"\b(?:changes?|differences?|delta|reductions?|decreases?|increases?|gain|improvement)\b|[Δ∆]", re.I
)
_VISIT = re.compile(
    r"\b(?:after|post|follow|end|final|interim|midpoint|exit|weeks?|months?|days?|hours?|years?|visit|session"
    r"|[TWMDV]\d{1,3}|\d{1,3} ?M)"
    r"(?:\b(?![,)])|-?(?:op|test|treat|interv))",
    re.IGNORECASE,
)
_UNIT_DAYS = {"mi": 1 / 1440, "h": 1 / 24, "ho": 1 / 24, "hr": 1 / 24, "d": 1, "da": 1, "w": 7, "we": 7, "wk": 7}
_UNIT_DAYS |= {"mo": 30.4, "y": 365, "ye": 365, "yr": 365}
_TIME_UNIT = r"(min(?:ute)?s?|h|hrs?|hours?|d|days?|w|wks?|weeks?|mo|months?|y|yrs?|years?)"
_TIME = re.compile(rf"(?<![\d.])(\d{{1,4}}(?:\.\d)?)(?:st|nd|rd|th)?[ -]?{_TIME_UNIT}\b|\b{_TIME_UNIT} ?(\d{{1,4}})\b")


@lru_cache(maxsize=50_000)
def is_visit(label: str) -> bool:
    return bool(times(label) or _VISIT.search(label) or BASELINE.search(label) or CHANGE.search(label))


@lru_cache(maxsize=50_000)
def times(text: str) -> frozenset[float]:
    """The times that the text names, in days."""
    found = _TIME.findall(cleaned(text).lower())
    return frozenset(round(float(a or d) * _UNIT_DAYS[(b or c)[:2]], 3) for a, b, c, d in found)
