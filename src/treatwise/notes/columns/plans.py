"""Splits a note into what was known and what was planned.

It errs towards the plan: a sentence withheld costs a little information, and a decision let through ruins the study.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from treatwise.language.tfidf import counts_of
from treatwise.notes import layout
from treatwise.notes.mention import Span

_PLAN = (
    r"(?:(?:assessment|impression|diagnosis|summary)s? ?(?:and|&|/|\+) ?)?"
    r"(?:(?:treatment|management|care|discharge|action|follow[ -]?up) )?(?:plans?|recommendations?)"
    r"(?: of care| for today)?|a ?[/&+] ?p|disposition|orders|new (?:medication|prescription)s?"
    r"|discharge (?:medications?|meds|instructions)|medications? (?:on|at) discharge|next steps"
    r"|medical decision making|mdm"
)
# These open a plan only at the start of a line. `P: 72` is a pulse.
_SHORT = r"p(?!\W*\d{2,3}\b(?! ?mg))|rx|management|actions?|advice|decision|outcome|follow[ -]?up|prescriptions?"
# A plan has headings of its own, such as Medications or Diabetes, so only these end it.
_KNOWN = (
    r"subjective|objective|hpi|pmhx?|ros|o/e|history(?: of present(?:ing)? (?:illness|complaint))?|background"
    r"|(?:past|past medical|medical|social|family|interval) history|(?:physical )?exam(?:ination)?"
    r"|review of systems|vitals|vital signs|(?:chief|presenting) complaint"
)
_NOT_CARE = "".join(rf"(?<!{word} )" for word in ("insurance", "health", "meal", "dental", "pension"))
_LINE = r"^[ \t#*_>\d.)=\[-]{0,12}"
_ENDS = r"[ \t*_=\]]{0,12}(?::|[-–—](?=\s)|\.?\r?$)"
_ENDING = 4  # sentences
_WRAPPED = re.compile(r"[a-z,]\n[a-z]")

_ACTS = (
    r"(?:re-?)?start|begin|commence|initiate|prescribe|add|continue|stop|discontinue|hold|withhold|defer|increase"
    r"|decrease|reduce|titrate|switch|change|give|treat|try|trial|refer|order|arrange|repeat|recheck|review"
    r"|reassess|revisit|monitor|avoid|resume|follow[ -]?up|schedule|book|consider|check|see|manage|proceed|send"
)
_SOON = r"(?:\S+ ){0,2}(?:day|week|month|year|clinic)s?\b|\d"
_DECISION = re.compile(
    rf"(?:\b(?:will|shall|won't|should|let's|let us)|'ll) (?:\w+ ){{0,2}}?(?:{_ACTS})\b"
    rf"|\b(?:going|plan(?:s|ning|ned)?|intend\w*|decided|decision|agree[sd]?|elect(?:s|ed)|opt(?:s|ed)|chose|happy)"
    rf"(?: is| was| made)? (?:not )?to (?:{_ACTS}|take|go ahead)\b"
    rf"|(?:^[\W\d]*|[:;] )(?:please |to |do not |don't )?(?:{_ACTS})\b(?! of\b| ?:|-| in (?!{_SOON}))"
    r"|\bwe (?:have )?(?:agreed|decided|opted|elected|chose|settled)\b"
    r"|^\W*(?:i |we )?(?:have )?(?:recommend|suggest|advis|prescrib|counsell?)(?:e|ed)?\b"
    r"|\b(?:prescription|script|rx) (?:\w+ ){0,4}?(?:sent|issued|given|written|provided)\b"
    r"|\b(?:started|commenced|begun|initiated|prescribed|stopped|discontinued)\b.{0,60}\b(?:today|tonight)\b",
    re.IGNORECASE,
)
# A sentence that names the treatment is about the decision, unless it is plainly about something else.
_BACKGROUND = re.compile(
    r"\b(?:previous(?:ly)?|prior|past|formerly|history|hx|ago|last (?:year|month|visit)|(?:19|20)\d\d|since|never"
    r"|na[iï]ve|tried|took|takes|taking|currently|already|been on|(?:is|was|not) on|allerg\w+|intoleran\w+"
    r"|mother|father|sister|brother|wife|husband|friend)\b|^\W*(?:on\b|(?:current |home )?med(?:ication)?s?:)",
    re.IGNORECASE,
)
_NOW = re.compile(
    r"\b(?:today|tonight|now|will|start|begin|commence|declines|refuses|agree[sd]|recommend\w*|offered)\b", re.I
)


class Line(NamedTuple):
    text: str
    before: int  # characters of what was known
    decided: bool


@dataclass(frozen=True)
class Parts:
    known: str
    plan: str | None  # None where no plan was found
    #: Where a plan in unknown words would stand: the last sentences of the last section, unless a plan has a heading.
    ending: tuple[Line, ...] = ()

    def without(self, is_plan: Callable[[str], bool]) -> "Parts":
        """The ending is cut from its first decision on, however that was found, so that both arms lose the same.

        `plan` gains nothing, so a treatment is never read from words that were chosen by the treatment.
        """
        cut = next((line.before for line in self.ending if line.decided or is_plan(line.text)), None)
        return replace(self, known=self.known[:cut].rstrip())


def sentences(text: str) -> Iterator[str]:
    return (" ".join(span.of(text).split()) for span in _spans(text))


def _spans(text: str) -> list[Span]:
    return layout.sentences(text, [layout.Section("", "", Span(0, len(text)), 0)])


def words_pattern(words: Iterable[str]) -> re.Pattern[str]:
    """Any of the words, whole or with an s, in any case."""
    spelt = (r"[\s-]+".join(map(re.escape, word.split())) for word in sorted(words, key=len, reverse=True))
    return re.compile(rf"(?<!\w)({'|'.join(spelt)})s?(?!\w)", re.IGNORECASE)


def phrases_pattern(phrases: Iterable[str]) -> re.Pattern[str]:
    """Any of the phrases, whatever figures and marks stand between its words, as a pair of words is counted."""
    spelt = (r"[\W\d]+".join(map(re.escape, phrase.replace("’", "'").split())) for phrase in phrases)
    return re.compile(rf"(?<!\w)(?:{'|'.join(spelt)})(?!\w)", re.IGNORECASE)


@lru_cache(maxsize=2**14)
def terms_of(sentence: str) -> frozenset[str]:
    return frozenset(counts_of([sentence]).terms)


def split_plan(
    note: str,
    treatments: re.Pattern[str] | None = None,
    headings: tuple[str, ...] = (),
    phrases: re.Pattern[str] | None = None,
) -> Parts:
    """`treatments` matches the words for the treatments under study. `headings` and `phrases` mark more as plan."""
    known, plan, ending, found, size = list[str](), list[str](), list[Line](), False, 0
    for text, planned in _sections(note.replace("\r\n", "\n").replace("’", "'"), headings):
        found |= planned and bool(text.strip())
        if planned:
            plan += sentences(text)
            continue
        ending.clear()
        # A line that goes on in lower case may only have been wrapped, and is then part of the same decision.
        starts = (span.start for span in _spans(text)[1:] if not _WRAPPED.search(text, span.start - 2, span.start + 1))
        for start, end in pairwise([0, *starts, len(text)]):
            sentence = " ".join(text[start:end].split())
            decided = _is_decision(sentence, treatments) or bool(phrases and phrases.search(sentence))
            if size and sentence:
                ending.append(Line(sentence, size, decided))
            if decided:
                plan.append(sentence)
            else:
                known.append(text[start:end] if size else text[start:end].lstrip())
                size += len(known[-1])
    last = () if found else tuple(ending[-_ENDING:])
    return Parts("".join(known).rstrip(), "\n".join(plan) if found or plan else None, last)


@lru_cache(maxsize=32)
def _heading(others: tuple[str, ...]) -> re.Pattern[str]:
    plan = "|".join([*(re.escape(other.strip(" :")) for other in others), _PLAN])
    return re.compile(
        rf"{_LINE}(?:(?:{plan}|{_SHORT}){_ENDS}|a[/&]p\b|(?P<known>{_KNOWN}){_ENDS})"
        rf"|\b{_NOT_CARE}(?:{plan})(?::|(?= [-–—] ))|(?<=\. )(?P<inline>{_KNOWN}):",
        re.IGNORECASE | re.MULTILINE,
    )


def _sections(note: str, headings: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    start, planned = 0, False
    for heading in _heading(headings).finditer(note):
        yield note[start : heading.start()], planned
        planned = not (heading["known"] or heading["inline"])
        start = heading.end() if planned else heading.start()
    yield note[start:], planned


@lru_cache(maxsize=2**14)  # notes repeat their templates' sentences
def _is_decision(sentence: str, treatments: re.Pattern[str] | None) -> bool:
    if _DECISION.search(sentence):
        return True
    return bool(
        treatments and treatments.search(sentence) and (_NOW.search(sentence) or not _BACKGROUND.search(sentence))
    )
