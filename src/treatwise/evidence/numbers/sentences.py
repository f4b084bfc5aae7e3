"""Pairs of results from prose, with the signs that each is of the question's outcome."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from treatwise.evidence.article import Passage
from treatwise.evidence.direction import words
from treatwise.evidence.direction.index import CONCLUSION, DISCUSSION, INTRODUCTION, METHODS
from treatwise.evidence.numbers import ratios
from treatwise.evidence.numbers.amounts import PEOPLE, Amount
from treatwise.evidence.numbers.couples import Couple, couples
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.results import Pair, Result, p_value
from treatwise.evidence.numbers.visits import BASELINE, times
from treatwise.evidence.numbers.wording import LONGEST, Sentence, in_figures, mentions, parsed

_MOST_COUPLES = 10
_COUNTED = re.compile(rf" (?:\w+ )?{PEOPLE}| (?:in|of|from) ")
_MEAN = re.compile(r"\b(?:mean|average|median)", re.IGNORECASE)
_VISITS = re.compile(r"\b(?:weeks|days|months|visits|tables|fig\S*) \d", re.IGNORECASE)
_PART = re.compile(r"sub-?group|subset|stratif|\bamong\b|(?:patients|those|subjects) (?:with|who)|per.protocol", re.I)
_BEFOREHAND = re.compile(r"prior to|before|baseline|beginning", re.IGNORECASE)
_P_CLOSES = re.compile(r"[,;] [Pp] ?[<>=≤] ?[\d.]{1,8}\)")
_NONE = re.compile(r"\b(?:[Nn]o|without any|0 of the \w+ \w+(?: any)?) ((?:[\w-]{1,30} ?){1,4})")
_QUALIFIED = re.compile(r"\d\d|[1-9]|signific|differ|associat|other|further|additional|except|relat|due to|because")
_GRADED = re.compile(r"severe|serious|major", re.IGNORECASE)
_NEXT_ITEM = re.compile(r"(?<=\)), (?!respectively)|$")
_CHANGE = re.compile(r"chang|reduc|creas|improv|\bafter\b|\bpost", re.IGNORECASE)
_RATIOS = re.compile(r"(?:azard|dds|isk) ratios")
_MAY_REPORT = re.compile(r"\d|\b[Nn]o |without any")
_JOINED = re.compile(r"(?:[,;]| and) $")
_COMPARING = frozenset(
    map(words.stem, words.UP | words.DOWN | words.SAME | words.STRONG | words.DIFFER | words.THAN | words.NEGATION)
) | words.stems("between respectively observed occurred found showed there common frequent rarer")


def _may_report(passage: Passage, section: int) -> bool:
    is_elsewhere = section in (INTRODUCTION, METHODS, DISCUSSION, CONCLUSION) and passage.part != "abstract"
    return passage.part in ("abstract", "body", "other") and not is_elsewhere and len(passage.text) <= LONGEST


def reports(matcher: Matcher) -> Iterator[Passage]:
    """The sentences of the abstract and the results."""
    sections = matcher.index.sections
    return (passage for passage, at in zip(matcher.article.passages, sections, strict=True) if _may_report(passage, at))


def findings(matcher: Matcher, hinted: Sequence[Passage] = ()) -> Iterator[tuple[Passage, float]]:
    """Sentences that may report this trial's result for the outcome, each with the share of it that they name."""
    index = matcher.index
    for passage, bag, section in zip(matcher.article.passages, index.bags, index.sections, strict=True):
        if _may_report(passage, section) and ((cover := matcher.cover(bag)) >= 0.45 or passage in hinted):
            yield passage, cover


def sentence_pairs(matcher: Matcher, passage: Passage, cover: float) -> Iterator[Pair]:
    """`cover` is the share of the outcome that the whole sentence names."""
    if not _MAY_REPORT.search(in_figures(passage.text)):
        return
    sentence = parsed(passage.text)
    if _reports_none(matcher, sentence.text) and len({arm for _, arm in mentions(matcher, sentence.tokens)}) != 1:
        none = Result(Amount(0, 0, share=(0, 0)), passage.text, passage.place)
        yield Pair((none, none), {"nobody": 1}, ())
    found = couples(matcher, sentence)[:_MOST_COUPLES]
    likeliest: list[Couple] = []
    for couple in found:
        if all(_is_apart(couple, other) for other in likeliest):
            likeliest.append(couple)
    for couple in found:
        listed = sorted([couple, *(other for other in likeliest if _is_apart(couple, other))], key=lambda c: c.first)
        (_, _, _, one), (_, _, end, other) = sentence.amounts[couple.first], sentence.amounts[couple.second]
        start, stop = _stretch(sentence, listed, couple)
        if one.interval and _RATIOS.search(sentence.text, start, end):
            continue
        is_bare = one.shape == other.shape == "bare"
        if is_bare and not (_is_result(sentence, couple.first) or _is_result(sentence, couple.second)):
            continue
        if one.shape == "bare" and other.is_percent and other.count is None:  # "3.7 vs 4.9%"
            one = replace(one, is_percent=True)
        p = p_value(sentence.text[end:stop], named=True)
        signs = _signs(matcher, sentence, listed, couple) | {"sentence": cover, "has p": bool(p)}
        results = [Result(amount, passage.text, passage.place) for amount in (one, other)]
        beside = ratios.in_sentence(sentence.text[end:stop], passage.text, passage.place)
        legends = (sentence.text[start:end], sentence.text)
        yield Pair((results[couple.arm], results[1 - couple.arm]), signs, legends, p, beside[0][2] if beside else None)


def _is_result(sentence: Sentence, k: int) -> bool:
    """A number with nothing beside it counts only as a count of people, or as a stated mean or median."""
    text, (_, start, end, amount) = sentence.text, sentence.amounts[k]
    if _MEAN.search(text, 0, start):
        return bool(amount.decimals) or not _VISITS.search(text, 0, start)
    return bool(_COUNTED.match(text, end))


def _is_apart(one: Couple, other: Couple) -> bool:
    return {one.first, one.second}.isdisjoint((other.first, other.second))


def _stretch(sentence: Sentence, listed: list[Couple], couple: Couple) -> tuple[int, int]:
    """Where a couple's part of the sentence starts and stops. In a list of outcomes, numbers follow their own."""
    ends = [sentence.amounts[other.second][2] for other in listed if other.second < couple.first]
    starts = [sentence.amounts[other.first][1] for other in listed if other.first > couple.second]
    return max([*ends, _last_comparison(sentence, couple.first)]), min(starts, default=len(sentence.text))


def _leads(sentence: Sentence, listed: list[Couple]) -> list[str]:
    """The words that say what each couple is of."""
    leads: list[str] = []
    for couple in listed:
        (start, stop), end = _stretch(sentence, listed, couple), sentence.amounts[couple.second][2]
        closing = _NEXT_ITEM.search(sentence.text, end) if stop == len(sentence.text) else None
        # "Pain and sleep were 1 vs 2 and 3 vs 4": nothing beside a pair says whose it is, so it may be either's.
        is_joined = leads and _JOINED.search(sentence.text, start, sentence.amounts[couple.first][1])
        leads.append(leads[-1] if is_joined else sentence.text[start : closing.start() if closing else end])
    return leads


def _signs(matcher: Matcher, sentence: Sentence, listed: list[Couple], couple: Couple) -> dict[str, float]:
    leads, own = _leads(sentence, listed), listed.index(couple)
    covers = [matcher.cover(matcher.terms(lead)) for lead in leads]
    lead, near = leads[own], covers[own]
    others = [term for term in matcher.extra(lead) - _COMPARING if term.isalpha()]
    spare = max(len(sentence.amounts) - max(2 * len(listed), 3), 0)  # one more may be a third arm's
    return matcher.timing(bool(BASELINE.search(lead)) and not _CHANGE.search(lead), times(lead)) | {
        "prose": 1,
        # Couples that share their words are alike, or the trees' whim would choose among listed outcomes.
        "couple": math.log(min(other.chance for other, said in zip(listed, leads, strict=True) if said == lead)),
        "clause": near,
        "clause gap": matcher.gap(matcher.terms(lead)),
        "clause's other words": math.log1p(len(others)),
        "rival clause": sum(other > near - 0.2 for other in covers) > 1,
        "clause verbatim": matcher.verbatim(lead),
        "of a subgroup": bool(_PART.search(lead)),
        "speaks of baseline": bool(_BEFOREHAND.search(sentence.text)) and not matcher.wants_baseline,
        "far": _is_far(matcher, sentence, couple.first, couple.second),
        "spare amounts": min(spare, 4) / 4,
        "arms named in prose": len({arm for _, arm in mentions(matcher, sentence.tokens)}) / 2,
        "arms alike": matcher.likeness,
    }


def _reports_none(matcher: Matcher, text: str) -> bool:
    """Whether a sentence says, without qualification, that nobody had the outcome."""
    if not (found := _NONE.search(text)) or _QUALIFIED.search(text):
        return False
    said = found[1].split()
    named = [k for k in range(1, len(said) + 1) if matcher.cover(matcher.terms(" ".join(said[:k]))) >= 0.8]
    is_qualified = _GRADED.search(found[1]) and not _GRADED.search(matcher.question.outcome)
    return (
        bool(named) and not is_qualified and not matcher.extra(" ".join(said[: named[0]])) and not matcher.wants_change
    )


def _last_comparison(sentence: Sentence, first: int) -> int:
    """Where the last p-value before an amount ends: the words before it belong to another result."""
    start = sentence.amounts[first][1]
    ends = [found.end() for found in _P_CLOSES.finditer(sentence.text, 0, start)]
    return ends[-1] if ends and first > 0 and start - ends[-1] > 12 else 0


def _is_far(matcher: Matcher, sentence: Sentence, first: int, second: int) -> bool:
    """Whether a new clause starts between the numbers and every word of the outcome."""
    start, end = sentence.amounts[first][1], sentence.amounts[second][2]
    text = sentence.text
    left = max(text.rfind(word, 0, start) for word in (" but ", " whereas ", " while ", " although "))
    right = min((at for word in (" but ", " whereas ", " while ") if (at := text.find(word, end)) > 0), default=None)
    return matcher.cover(matcher.terms(text[max(left, 0) : right])) < 0.3
