"""A sentence as words and amounts, and where each arm is named around an amount."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from treatwise.evidence.direction import words
from treatwise.evidence.numbers import ratios
from treatwise.evidence.numbers.amounts import Amount, cleaned, in_prose
from treatwise.evidence.numbers.matching import Matcher

LONGEST = 1500  # characters; anything longer is not one sentence, and its word order says nothing
SLOT = "<amount>"
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = {word: k for k, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())} | {"none": 0}
_SPELT |= {word: 20 + 10 * k for k, word in enumerate(_TENS.split())}
_WORD = re.compile(
    rf"\b(?=[efnostz][efhilnow])({'|'.join(_SPELT)})(?:[ -]({'|'.join(_SMALL.split()[1:10])}))?\b", re.IGNORECASE
)
_NOT_A_RESULT_BEFORE = re.compile(
    r"(?:\b(?:[PpNntFzrd]|OR|RR|HR|CI|df|value|ratio|difference(?: of| was)?) ?[=<>≤≥:,]? ?|[<>≤≥] ?|[A-Za-z]-"
    r"|\bby |at least (?:an? )?|(?<![\w)] )\[)$"
)
_NOT_A_RESULT_AFTER = re.compile(
    r" ?(?:C\.?I\b|confidence|-[A-Za-z]|(?:mg|[µμ]g|g|IU)\b(?!/[dmL]?[lL])|(?:st|nd|rd|th)\b)"
)
_INTERVAL = re.compile(r"9\d ?% ?(?:C\.?I\b|confidence interval)\D{0,9}-?[\d.]{1,9}%? ?(?:-|to|[,;]) ?-?[\d.]{1,9}")
_WHEN = re.compile(r"\b(?:at|after|within|over|during|first|for|the|to) $", re.IGNORECASE)
_DURATION = re.compile(r" ?(?:min|h\b|hour|day|week|month|year)")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2} ?[%±])|(?:(?<=± \d)|(?<=±\d)|(?<=± \d\d)|(?<=±\d\d)),(?=\d\d?\b)")
_JOINED_SIGN = re.compile(r"\b(vs\.?|versus|and|was|were|to|of)(?=-\d)")
_HUNDREDS = re.compile(r"\b([1-9]) hundred\b(?:(?: and)? (\d\d?)\b)?")
_BREAK = re.compile(r"[;,)](?= \S)| (?:or|and|vs\.?|versus|than|compared|whereas|while) (?=\S)")
_ENDS_NAME = re.compile(r"[;,(]| (?:or|and|vs\.?|versus|than|compared|whereas|while) ")
FAR = 99  # the distance, in tokens, to something that is not there


@dataclass(frozen=True)
class Sentence:
    text: str  # cleaned, with numbers in figures
    tokens: list[str]  # with one token in place of each amount
    amounts: list[tuple[int, int, int, Amount]]  # the token, the start and end in the text, and the amount


@lru_cache(maxsize=5000)
def in_figures(text: str) -> str:
    """Cleaned text with numbers in figures, decimal points for commas, and minus signs apart from words."""
    text = _JOINED_SIGN.sub(r"\1 ", _DECIMAL_COMMA.sub(".", cleaned(text)))
    text = _WORD.sub(lambda m: str(_SPELT.get(m[1].lower(), 0) + _SPELT.get((m[2] or "zero").lower(), 0)), text)
    return _HUNDREDS.sub(lambda m: str(100 * int(m[1]) + int(m[2] or 0)), text) if "hundred" in text else text


@lru_cache(maxsize=5000)
def parsed(passage: str) -> Sentence:
    text, tokens, amounts, done = in_figures(passage), [], [], 0
    taken = [(start, end) for start, end, _ in ratios.in_sentence(text, "", "")]
    taken += [found.span() for found in _INTERVAL.finditer(text)]
    for start, end, amount in in_prose(text):
        before = text[max(0, start - 16) : start]
        if any(low <= start < high for low, high in taken) or _NOT_A_RESULT_BEFORE.search(before):
            continue
        if amount.shape != "spread" and not amount.total and _NOT_A_RESULT_AFTER.match(text, end):
            continue
        if amount.shape == "bare" and _WHEN.search(before) and _DURATION.match(text, end):
            continue
        tokens += words.tokens(text[done:start])
        amounts.append((len(tokens), start, end, amount))
        tokens.append(SLOT)
        done = end
    return Sentence(text, tokens + words.tokens(text[done:]), amounts)


def mentions(matcher: Matcher, tokens: list[str]) -> list[tuple[int, int]]:
    """Where each naming of an arm starts, and the arm."""
    marks = matcher.marks(tokens)
    return [(at, arm) for at, arm in enumerate(marks) if arm is not None and (not at or marks[at - 1] != arm)]


def name_before(text: str, spans: Sequence[tuple[int, int]], k: int) -> str:
    """The phrase that leads up to the `k`th number."""
    lead = text[spans[k - 1][1] if k else 0 : spans[k][0]].removesuffix("n = ").rstrip("([,;:=nN ")
    return " ".join(_BREAK.split(lead[-120:])[-1].split()[-8:])


def naming(
    matcher: Matcher,
    text: str,
    spans: Sequence[tuple[int, int]],
    slots: Sequence[int],
    named: Sequence[tuple[int, int]],
    k: int,
) -> list[list[float]]:
    """For each arm, signs that the `k`th number is its own: first, how well the words before and after name it."""
    trail = text[spans[k][1] : spans[k + 1][0] if k + 1 < len(spans) else None].lstrip(")] ")
    phrases = (
        (name_before(text, spans, k), " ".join(_ENDS_NAME.split(trail[:120])[0].split()[:9])) if named else ("", "")
    )
    fits = [matcher.affinities((phrase,)) if phrase else [0, 0] for phrase in phrases]
    distances = []
    for arm in (0, 1):
        before = [at for at, who in named if who == arm and at < slots[k]]
        after = [at for at, who in named if who == arm and at > slots[k]]
        distances.append(
            [
                *((slots[k] - before[-1], k - bisect(slots, before[-1])) if before else (FAR, FAR)),
                *((after[0] - slots[k], bisect(slots, after[0]) - k - 1) if after else (FAR, FAR)),
            ]
        )
    return [
        [
            *(fit[arm] for fit in fits),
            *(fit[1 - arm] for fit in fits),
            *distances[arm],
            *distances[1 - arm],
            *(distances[arm][side] - distances[1 - arm][side] for side in (0, 2)),
        ]
        for arm in (0, 1)
    ]
