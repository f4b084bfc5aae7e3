"""The chance that each candidate is the answer, by a conditional logit in which "none of them" scores zero."""

import json
import math
from functools import cache
from pathlib import Path

from treatwise.evidence.numbers.candidates import Candidate

LEAST_CHANCE, LEAST_LEAD = 0.5, 1.5
WEIGHTS = Path(__file__).with_name("weights.json")


@cache
def _shipped() -> dict[str, float]:
    return dict(json.loads(WEIGHTS.read_text(encoding="utf-8")))


def ranked(found: list[Candidate], weights: dict[str, float] | None = None) -> list[tuple[float, Candidate]]:
    """Each distinct answer with its chance, the likeliest first, and its fullest reading."""
    weights = weights or _shipped()
    answers: list[list[tuple[float, Candidate]]] = []
    for candidate in found:
        score = math.fsum(weights[name] * value for name, value in candidate.signs.items())
        if (same := next((some for some in answers if candidate.repeats(some[0][1])), None)) is None:
            answers.append(same := [])
        same.append((math.exp(score), candidate))
    total = 1 + math.fsum(odds for readings in answers for odds, _ in readings)
    chances = [
        (math.fsum(odds for odds, _ in readings) / total, max(readings, key=_fullness)[1]) for readings in answers
    ]
    return sorted(chances, key=lambda item: -item[0])


def chosen(chances: list[tuple[float, Candidate]]) -> Candidate | None:
    """The likeliest answer, if it is likely enough and well ahead of the next."""
    best, following = [*(chance for chance, _ in chances), 0, 0][:2]
    return chances[0][1] if best >= max(LEAST_CHANCE, LEAST_LEAD * following) else None


def _fullness(reading: tuple[float, Candidate]) -> tuple[int, bool, float]:
    """A table is preferred, since its headings give the sizes."""
    odds, candidate = reading
    return sum(len(arm.values) for arm in candidate.arms), candidate.pair.in_table, odds
