"""Which two of a sentence's amounts are the two arms' results for one measure, and whose is whose.

Boosted trees judge every couple, either way round. They learnt from sentences that repeat a table's cells, where the
table shows the answer, and from doctors' quotations, whose label gives the sign of the difference.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from treatwise.evidence.direction import words
from treatwise.evidence.numbers.amounts import PEOPLE, Amount
from treatwise.evidence.numbers.forests import chances
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.visits import BASELINE, times
from treatwise.evidence.numbers.wording import FAR, SLOT, Sentence, mentions, naming

LEAST_CHANCE, _LISTED_CHANCE = 0.15, 0.8
_LISTED = re.compile(r", and |, | and ")
_ENDS_LIST = re.compile(r" (?:groups?|arms?|was|were|had)\b|\(")
_MOST_AMOUNTS, _WIDEST = 40, 6
_SHAPES = ("spread", "share", "interval", "bare")
_AGAINST = words.THAN | {"v"}
_SEPARATORS = frozenset((",", "and", "or", "vs", "versus", "than"))
_BEFORE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        *(r"[(\[] ?$", r"\bfrom (?:\w+ ){0,3}$", r"\bto $", r"\b(?:vs?\.?|versus) $", r"\band $", r", $", r"[=:] ?$"),
        *(r"\b(?:was|were|had|of) $", r"(?:mean|average|median|\bM\b)[^\d]{0,60}$", r"differen[^\d]{0,50}$", r"^$"),
    )
]
_AFTER = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf" (?:\w+ )?{PEOPLE}",
        *(r"\)?(?: [\w/%]+){0,2}? (?:in|with|for|among|on|of) ", r"(?: [\w/%]+)?[)\]]", r"[^\d]{0,25}\bp ?[<=>]"),
        *(r"[^\d]{0,40}\bresp", r"(?: [\w/%]+)? (?:at|after|before) "),
    )
]
_BETWEEN = [
    frozenset(said.split())
    for said in (
        "vs versus v",
        "than",
        "compared",
        "and",
        ",",
        ";",
        "to",
        "(",
        ")",
        "whereas while but",
        "respectively",
    )
] + [words.P_VALUES]


@dataclass(frozen=True)
class Couple:
    first: int  # positions in the sentence's amounts
    second: int
    arm: int  # that of the first
    chance: float


def couples(matcher: Matcher, sentence: Sentence) -> list[Couple]:
    """Those worth weighing, the likeliest first."""
    found = dict(described(matcher, sentence))
    judged: dict[tuple[int, int, int], float] = defaultdict(float)
    # "From 5.1 to 3.2" is one arm at two times, and only the second is its result.
    moved = {k for k in range(len(sentence.amounts) - 1) if _is_move(sentence, k)}
    for (first, second, arm), chance in zip(found, chances("couples", list(found.values())), strict=True):
        if (first in moved) == (second in moved):
            key = first + (first in moved), second + (second in moved), arm
            judged[key] = 1 - (1 - judged[key]) * (1 - chance)
    if found and (listed := _respectively(matcher, sentence)):
        return [listed]
    kept = [Couple(*key, chance) for key, chance in judged.items() if chance >= LEAST_CHANCE]
    return sorted(kept, key=lambda couple: -couple.chance)


def _is_move(sentence: Sentence, k: int) -> bool:
    tokens, left, right = sentence.tokens, sentence.amounts[k][0], sentence.amounts[k + 1][0]
    is_from = "from" in tokens[max(0, left - 4) : left] or (tokens[right - 1] == "to" and right - left < 4)
    return is_from and "to" in tokens[left:right] and right - left < 8


def _respectively(matcher: Matcher, sentence: Sentence) -> Couple | None:
    """Among three or more results in the order of a list of arms, which is too rare for the trees to have learnt."""
    text = sentence.text
    alike = [k for k, (*_, amount) in enumerate(sentence.amounts) if amount.shape != "bare"]
    spans = [sentence.amounts[k][1:3] for k in alike]
    is_list = all(_LISTED.search(text, a[1], b[0]) and b[0] - a[1] < 16 for a, b in pairwise(spans))
    if len(alike) < 3 or "respectively" not in text or not is_list:
        return None
    before, after = text[: spans[0][0]], text[spans[-1][1] :].replace(", respectively", "")
    for pieces in (_LISTED.split(before)[-len(alike) :], _LISTED.split(after)[: len(alike)]):
        if len(pieces) == len(alike) and all(len(piece.split()) <= 5 for piece in pieces[1:-1]):
            first, last = pieces[0].split()[-2:], _ENDS_LIST.split(pieces[-1])[0].split()[:3]
            names = [" ".join(first).removeprefix("groups "), *pieces[1:-1], " ".join(last)]
            arms = matcher.arms_of([(name,) for name in names], by_elimination=False)
            if arms.count(0) == arms.count(1) == 1:
                low, high = sorted((arms.index(0), arms.index(1)))
                return Couple(alike[low], alike[high], int(arms[low] == 1), _LISTED_CHANCE)
    return None


def described(matcher: Matcher, sentence: Sentence) -> Iterator[tuple[tuple[int, int, int], list[float]]]:
    """Each couple, with its features. They speak of the first amount's arm and the other, so arms can be swapped."""
    amounts = [amount for *_, amount in sentence.amounts]
    # Where no arm is named, which number is whose would be a guess.
    if not 1 < len(amounts) <= _MOST_AMOUNTS or not (named := mentions(matcher, sentence.tokens)):
        return
    slots = [at for at, *_ in sentence.amounts]
    spans = [(start, end) for _, start, end, _ in sentence.amounts]
    alone = [_alone(sentence, k) for k in range(len(amounts))]
    beside = [naming(matcher, sentence.text, spans, slots, named, k) for k in range(len(amounts))]
    for first, one in enumerate(amounts):
        for second in range(first + 1, min(first + 1 + _WIDEST, len(amounts))):
            other = amounts[second]
            if one.shape != other.shape and (second > first + 1 or "bare" not in (one.shape, other.shape)):
                continue
            both = [*alone[first], *alone[second], *_together(sentence, first, second)]
            for arm in (0, 1):
                named_by = [*beside[first][arm], *beside[second][1 - arm]]
                yield (first, second, arm), [*both, *named_by, *_order(matcher, sentence, named, first, second, arm)]


def _run(sentence: Sentence, k: int, step: int) -> int:
    """How many amounts of one shape are listed beyond this one."""
    amounts, count = sentence.amounts, 0
    while 0 <= k + step < len(amounts) and abs(amounts[k + step][0] - amounts[k][0]) <= 4:
        if amounts[k + step][3].shape != amounts[k][3].shape:
            break
        k, count = k + step, count + 1
    return count


def _alone(sentence: Sentence, k: int) -> list[float]:
    text, amounts = sentence.text, sentence.amounts
    at, start, end, amount = amounts[k]
    lead = text[amounts[k - 1][2] if k else 0 : start]
    trail = text[end : amounts[k + 1][1] if k + 1 < len(amounts) else None]
    alike = [j for j, (*_, other) in enumerate(amounts) if other.shape == amount.shape]
    rank = alike.index(k)
    return [
        *(bool(pattern.search(lead[-70:])) for pattern in _BEFORE),
        *(bool(pattern.match(trail)) for pattern in _AFTER),
        *(bool(BASELINE.search(lead[-40:])), bool(BASELINE.search(trail[:30])), bool(times(lead[-30:]))),
        *(_SHAPES.index(amount.shape), amount.decimals, rank, rank % 2, len(alike) - rank),
        *(_run(sentence, k, -1), _run(sentence, k, 1)),
        *(at - amounts[k - 1][0] if k else FAR, amounts[k + 1][0] - at if k + 1 < len(amounts) else FAR),
    ]


def _form(amount: Amount) -> tuple[object, ...]:
    return amount.is_percent, amount.plus_minus, amount.share is None, amount.total is None, amount.count is None


def _together(sentence: Sentence, first: int, second: int) -> list[float]:
    (left, _, end, one), (right, _, after, other) = sentence.amounts[first], sentence.amounts[second]
    between, tokens = sentence.tokens[left + 1 : right], sentence.tokens
    alike = [k for k, (*_, amount) in enumerate(sentence.amounts) if amount.shape == one.shape]
    apart = sum(first < k <= second for k in alike)
    return [
        *(sum(token in some for token in between) for some in _BETWEEN),
        *(right - left, second - first, apart, len(alike), len(alike) - 2 * apart, len(sentence.amounts)),
        *(_form(one) == _form(other), one.decimals == other.decimals, "respectively" in tokens),
        abs(math.log((abs(one.value) + 0.1) / (abs(other.value) + 0.1))),
        abs(math.log((one.spread + 0.01) / (other.spread + 0.01))) if one.spread and other.spread else -1,
        sentence.text[end : end + 3] == sentence.text[after : after + 3],  # the same unit
        sum(token.isalpha() and bool(words.stem(token)) for token in between),
        tokens[left - 1] == tokens[right - 1],
        sum(token in ("group", "groups", "arm") or token.startswith("group_") for token in tokens),
    ]


def _order(
    matcher: Matcher, sentence: Sentence, named: list[tuple[int, int]], first: int, second: int, arm: int
) -> list[float]:
    """Signs from the order in which the arms are named. Each is positive where it puts `arm` first."""
    tokens, (left, *_, one), (right, *_, other) = sentence.tokens, sentence.amounts[first], sentence.amounts[second]
    side = {arm: 1, 1 - arm: -1}
    ahead = [(at, who) for at, who in named if at < left]
    later = [(at, who) for at, who in named if at > right]
    against = [not _AGAINST.isdisjoint(token.lower() for token in tokens[max(0, at - 5) : at]) for at, _ in named]
    # The arm that follows "than" is the reference, and a comparative is said of the other.
    reference = sum(side[who] for (_, who), is_reference in zip(named, against, strict=True) if is_reference)
    subject = -reference or (side[named[0][1]] if named else 0)
    moves = [(abs(at - left), (token in words.UP) - (token in words.DOWN)) for at, token in enumerate(tokens)]
    move = min((found for found in moves if found[1]), default=(0, 0))[1]
    larger = (magnitude(one) > magnitude(other)) - (magnitude(one) < magnitude(other))
    lists = [
        (min(abs(a - left), abs(b - right)), a, b, side[who])
        for (a, who), (b, next_who) in pairwise(named)
        if who != next_who and b - a < 16 and SLOT not in tokens[a:b]
    ]
    listed: list[float] = [0, 0, FAR, FAR, FAR]
    if lists:
        distance, a, b, sign = min(lists)
        steps = sum(x in _SEPARATORS and y not in _SEPARATORS for x, y in pairwise(tokens[a : b + 1]))
        has_more = "and" not in tokens[a:b] and "and" in tokens[b : b + 6]
        listed = [sign, sign * steps, steps - (second - first), has_more - _run(sentence, second, 1), distance]
    return [
        *(side[found[end][1]] if found else 0 for found in (named, ahead, later) for end in (0, -1)),
        *(len({who for _, who in found}) for found in (named, ahead, later)),
        *(-reference, bool(named) and against[0], move * larger * ((subject > 0) - (subject < 0)), *listed),
        *(side[matcher.experimental] * matcher.is_controlled, matcher.likeness),
    ]


def magnitude(amount: Amount) -> float:
    return amount.share[0] if amount.share else abs(amount.value)
