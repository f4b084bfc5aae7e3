"""The chance that a number in the prose is an arm's size.

Boosted trees judge it. They learnt from articles whose tables give each arm's size.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from treatwise.evidence.article import Article, Passage
from treatwise.evidence.direction import words
from treatwise.evidence.direction.index import CONCLUSION, INTRODUCTION, index_article
from treatwise.evidence.findings import Quoted
from treatwise.evidence.numbers.amounts import PEOPLE, number
from treatwise.evidence.numbers.forests import chances
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.wording import LONGEST, SLOT, in_figures, mentions, name_before, naming

_MOST_SENTENCES, _MOST_MENTIONS = 80, 4
_HINT = re.compile(rf"[nN]\s?[=:]|[Gg]roup|andom|assigned|allocated|\barms?\b|{PEOPLE}")
_STRONG_HINT = re.compile(
    r"\b[nN] ?[=:]|[Gg]roup|andom|assign|allocat|\barms?\b|receiv|underw|treated|enrol|includ|complet"
)
_COUNT = re.compile(r"(?<![\w.^±<>≥≤\[-])(?<!± )(?<!\d,)(\d{1,3}(?:,\d{3})+|[1-9]\d{1,5}|[3-9])(?![.,]?\d|\w)")
_CLUSTERS = "villages|clusters|schools|classes|practices|clinics|hospitals|facilities|communities|wards"
_NO_COUNT_AFTER = re.compile(
    rf"(?: \w+)? (?:{_CLUSTERS})\b| ?(?:[%±°×/:–-]|to \d|(?:[mµμkc]?[gmlL]|IU|U|Hz|s|h|mmHg|min\w*"
    r"|(?:hour|day|week|month|year|time|session|group"
    r"|arm|point|dose)s?)\b)"
)
_NO_COUNT_BEFORE = re.compile(r"\b(?:table|fig\.?|figure|group|day|week|month|grade|visit|aged?|type) $", re.IGNORECASE)


def _patterns(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


_BEFORE = _patterns(
    *(r"\bn ?[=:] ?$", r"\d ?/ ?$", r"\d\)? (?:\w+ )?(?:out )?of (?:the )?$", r"[(\[] ?$", r"\band $", r"[,;:] $"),
    *(r"(?:groups?|arms?) of $", r"total of $|\ball $|^(?:of (?:the )?)?$", r"\b(?:each|per)\b[^\d]{0,25}$"),
    *(r"(?:consist\w+|compris\w+|includ\w+|contain\w+|had|with|were)(?: of)? $", r"\b(?:vs\.?|versus) $", r"\bin $"),
    r"(?:group|arm)\b[^\d]{0,12}$",
)
_AFTER = _patterns(
    *(rf" (?:\w+ )?{PEOPLE}", r"(?: \w+)?,? ?(?:(?:in|for|to) )?(?:each|per |both)|/(?:group|arm)", r" ?[)\]]"),
    *(r"(?: \w+){0,2} ?[(\[,;] ?[\d.]+ ?%", r"(?: \w+){0,2} (?:in|from) ", r"(?: \w+){0,4} (?:to|into) "),
    r"(?: \w+){0,4} (?:random|assign|allocat)",
    *(r"(?: \w+){0,4} (?:receiv|underw|treated|were given)", r" (?:out )?of (?:the )?\d", r" and \d", r"[,;] "),
    *(r" (?:wom[ae]n|m[ae]n|males?|females?|boys|girls)\b", r"[^\d]{0,40}(?:groups|arms)", r"[^\d]{0,40}resp"),
    r"[^\d]{0,60}(?:drop|withdr|lost|exclu|discontinu|died|refus|declin|did not)",
)
_EACH = (6, 8, len(_BEFORE) + 1)  # the cues that give one size for every group
_SENTENCE = _patterns(
    *(r"random", r"assign|allocat|divided", r"enrol|includ|recruit", r"analy[sz]|evalua", r"complet|remain"),
    *(r"\bpower\b|sample size|required|needed|would|to detect", r"drop|withdr|lost to|exclu|discontinu", r"equal"),
    *(r"subgroup|subset", r"\bp ?[<=>]", r"%", r"screen|eligib", r"intent|ITT", r"per.protocol", r"et al|previous"),
    _CLUSTERS,
)
_PLAIN = 0.66  # enough to be given, unless the trees are surer of something else
_ALLOTTED = re.compile(r"andom|assign|allocat|divided|receiv")
_PLANNED = re.compile(r"\bpower\b|[Ss]ample size|required|needed|would|to detect|drop|withdr|lost to|exclu|subgroup")
_IN_EACH = re.compile(rf"(?: {PEOPLE})?,? ?(?:(?:in|to) each |per |/ ?)(?:\w+ )?(?:group|arm)\b")


@dataclass(frozen=True)
class _Counts:
    """A sentence's whole numbers that may count people."""

    passage: Passage
    text: str
    tokens: list[str]
    slots: list[int]
    spans: list[tuple[int, int]]
    values: list[int]
    features: list[list[float]]  # those that no question changes


def _counts(passage: Passage, section: int) -> _Counts | None:
    text = in_figures(passage.text)
    spans = [
        found.span()
        for found in _COUNT.finditer(text)
        if (not _NO_COUNT_AFTER.match(text, found.end()) or text.startswith(("/group", "/arm"), found.end()))
        and not _NO_COUNT_BEFORE.search(text[max(0, found.start() - 10) : found.start()])
    ]
    if not 0 < len(spans) <= 20:
        return None
    cues = [
        [
            *(bool(pattern.search(text[max(0, start - 45) : start])) for pattern in _BEFORE),
            *(bool(pattern.match(text, end)) for pattern in _AFTER),
        ]
        for start, end in spans
    ]
    is_counted = any(any(cue[:3]) or cue[len(_BEFORE)] for cue in cues)
    if not (is_counted or _STRONG_HINT.search(text)):
        return None
    tokens, slots, done = [], [], 0
    for start, end in spans:
        tokens += words.tokens(text[done:start])
        slots.append(len(tokens))
        tokens.append(SLOT)
        done = end
    tokens += words.tokens(text[done:])
    whole = [*(bool(pattern.search(text)) for pattern in _SENTENCE), section, len(spans)]
    whole += [passage.part == part for part in ("abstract", "table", "figure")]
    values = [int(number(text[start:end])) for start, end in spans]
    return _Counts(passage, text, tokens, slots, spans, values, [[*cue, *whole, k] for k, cue in enumerate(cues)])


@lru_cache(maxsize=16)
def _sentences(article: Article) -> list[_Counts]:
    found = []
    for passage, section in zip(article.passages, index_article(article).sections, strict=True):
        is_elsewhere = section in (INTRODUCTION, CONCLUSION) and passage.part != "abstract"
        if is_elsewhere or passage.row is not None or passage.place.endswith("headings") or len(passage.text) > LONGEST:
            continue
        if _HINT.search(passage.text) and (counts := _counts(passage, section)):
            found.append(counts)
            if len(found) == _MOST_SENTENCES:
                break
    times = Counter(value for counts in found for value in set(counts.values))
    totals = Counter(
        value
        for counts in found
        for value, cues in zip(counts.values, counts.features, strict=True)
        if cues[0] or cues[len(_BEFORE)]
    )
    usual = max(totals, key=lambda value: (totals[value] * math.log(value), value), default=1)
    for counts in found:
        for k, (value, features) in enumerate(zip(counts.values, counts.features, strict=True)):
            others = counts.values[:k] + counts.values[k + 1 :]
            # The arms add up to a total that the article also gives, and a total is no arm's size.
            features += [value, times[value], totals[value], value / usual, value / max(counts.values)]
            features += [times[value * 2], max(times[value * 3], times[value * 4]), others.count(value)]
            features += [max((times[value + other] for other in others), default=0), times[sum(counts.values[-3:])]]
            features += [times[value // 2] * (not value % 2), any(value - other in others for other in others)]
            features += [
                max((min(totals[v], totals[value - v]) for v in totals if value < 3 * v < 2 * value), default=0)
            ]
            features += [min((abs(math.log(value / other)) for other in others), default=9)]
            features += [sum(n for v, n in totals.items() if value < v < 1.3 * value)]
            features += [sum(n for v, n in totals.items() if 0.77 * value < v < value)]
    return found


@dataclass(frozen=True)
class Mention:
    """A number in the prose, taken as one arm's size."""

    arm: int
    size: Quoted
    sentence: int
    position: int  # among the sentence's numbers
    is_of_each: bool
    naming: float  # how well the words beside it name the arm
    features: list[float]


def described(matcher: Matcher) -> Iterator[Mention]:
    for at, counts in enumerate(_sentences(matcher.article)):
        named = mentions(matcher, counts.tokens)
        beside = [naming(matcher, counts.text, counts.spans, counts.slots, named, k) for k in range(len(counts.slots))]
        for arm in (0, 1):
            best = [max(found[arm][side] for found in beside) for side in (0, 1)]
            order = [len({who for _, who in named}), (named[0][1] == arm) if named else -1, matcher.likeness]
            for k, (value, cues) in enumerate(zip(counts.values, counts.features, strict=True)):
                lead = [beside[k][arm][side] - best[side] for side in (0, 1)]
                size, is_of_each = Quoted(value, counts.passage.text, counts.passage.place), any(cues[c] for c in _EACH)
                features = [*cues, *beside[k][arm], *lead, *order]
                yield Mention(arm, size, at, k, is_of_each, max(beside[k][arm][:2]), features)


def paired(found: Sequence[Mention], judged: Sequence[float]) -> list[tuple[Mention, Mention, list[float]]]:
    """Each arm's likeliest mentions, two by two, with the signs that they belong together."""
    times = Counter(value for _, value in {(mention.sentence, mention.size.value) for mention in found})
    ranked = sorted(zip(judged, found, strict=True), key=lambda item: -item[0])
    first, second = ([item for item in ranked if item[1].arm == arm][:_MOST_MENTIONS] for arm in (0, 1))
    pairs = []
    for (p, one), (q, other) in product(first, second):
        a, b, is_together = one.size.value, other.size.value, one.sentence == other.sentence
        features = [min(p, q), max(p, q), min(p / first[0][0], q / second[0][0]), is_together]
        features += [is_together and one.position == other.position, is_together * abs(one.position - other.position)]
        features += [abs(one.sentence - other.sentence), abs(math.log(a / b)), times[a + b]]
        features += [(a == b) * max(times[3 * a], times[4 * a]), one.is_of_each or other.is_of_each]
        pairs.append((one, other, [*features, min(one.naming, other.naming)]))
    return pairs


def _allotted(matcher: Matcher, counts: _Counts) -> tuple[Quoted, Quoted] | None:
    """The sizes in a plain statement of allocation. The trees look for more support than a short report gives."""
    text, passage = counts.text, counts.passage
    if _PLANNED.search(text):
        return None
    sizes = {
        span: Quoted(value, passage.text, passage.place)
        for span, value in zip(counts.spans, counts.values, strict=True)
    }
    if each := [size for (_, end), size in sizes.items() if _IN_EACH.match(text, end)]:
        return each[0], each[0]
    stated = [span for span in sizes if _BEFORE[0].search(text, 0, span[0])]
    if len(stated) < 2 or not _ALLOTTED.search(text):
        return None
    arms = matcher.arms_of([(name_before(text, stated, k),) for k in range(len(stated))], by_elimination=False)
    return (sizes[stated[arms.index(0)]], sizes[stated[arms.index(1)]]) if arms.count(0) == arms.count(1) == 1 else None


def allotted_sizes(matcher: Matcher) -> list[tuple[float, Quoted, Quoted]]:
    """The two arms' sizes wherever the allocation is plainly stated, each with its chance."""
    return [(_PLAIN, *both) for counts in _sentences(matcher.article) if (both := _allotted(matcher, counts))]


def likely_sizes(matcher: Matcher) -> list[tuple[float, Quoted, Quoted]]:
    """Each two sizes that the prose may give the arms, with their chance."""
    found = list(described(matcher))
    pairs = paired(found, chances("sizes", [mention.features for mention in found]))
    judged = zip(chances("size_pairs", [features for *_, features in pairs]), pairs, strict=True)
    return [(chance, one.size, other.size) for chance, (one, other, _) in judged]
