"""Mentions of yes/no conditions and of categories."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from treatwise.notes.assertion import given_up, is_resumed
from treatwise.notes.context import Context, Verdict
from treatwise.notes.fields import Field
from treatwise.notes.mention import Mention, Rank, Value

WHY_NOT = {
    "uncertain": "uncertain",
    "hypothetical": "only a possibility, a target or an instruction",
    "other": "said of somebody else",
    "past": "only in the past",
    "negated": "only denied",
}
_READING_ON = re.compile(
    r"(?:(?:is|of|today|remains|still|:) )*(\d{2,3})(?: / \d{2,3})?(?: mm ?hg)?(?: today)?(?: [,(])? (?:on|despite)"
)
_LONGEST_READING = 12  # words
_ANOTHER_USE = frozenset(("for", "because", "due", "drip", "gtt", "infusion", "iv", "prn"))


class Match(NamedTuple):
    """A phrase of a field, by its words. `role` is the key that lists it."""

    first: int
    end: int
    role: str
    stands_for: str | float


def phrase_mention(
    context: Context, name: str, match: Match, verdict: Verdict, value: Value | None, remark: str = ""
) -> Mention:
    words, assertion = context.words, verdict.assertion
    span, quote = words.span(match.first, match.end), words.quote(match.first, match.end, verdict.cue)
    remark = remark or ("" if value is not None else WHY_NOT.get(assertion, ""))
    return Mention(name, value, assertion, span, span, quote, value is not None, "", verdict.cue, verdict.rank, remark)


def condition_mentions(context: Context, name: str, field: Field, matches: list[Match]) -> Iterator[Mention]:
    treated = any(
        context.condition(match.first, match.end).assertion in ("present", "past")
        for match in matches
        if match.role == "drugs_for"
    )
    earlier: tuple[Match, Verdict] | None = None
    for before, match in zip([None, *matches], matches, strict=False):
        inferred = match.role == "drugs" and not treated
        if match.role in ("drugs_for", "drugs_from") or (inferred and not _follows_reading(context, before, match)):
            continue
        verdict = condition_verdict(context, field, match)
        if field.past == "no" and match.role in ("phrases", "past_phrases"):
            if earlier and verdict.assertion == "present" and _goes_on_about(context, earlier[0], match):
                verdict = earlier[1]
            earlier = (match, verdict) if verdict.assertion == "past" else None
        denied = verdict.assertion == "negated" and verdict.rank != Rank.HINTED
        if match.role == "wider" and not (
            denied or verdict.assertion == "uncertain" or (verdict.ended and field.past == "no")
        ):
            continue
        value, remark = answer(field, match.role, verdict)
        if match.role == "opposites" and value is False:
            verdict = verdict._replace(assertion="negated")
        elif match.role == "kinds" and value:
            verdict = verdict._replace(rank=Rank.PRESENTATION)  # "a TIA, but no stroke" is no contradiction
        elif match.role in ("wider", "drugs"):
            verdict = verdict._replace(rank=max(verdict.rank, Rank.INDIRECT))
        if inferred and value:
            remark = "from a high reading on this drug; confirm what it is taken for"
        yield phrase_mention(context, name, match, verdict, value, remark)


def _follows_reading(context: Context, label: Match | None, drug: Match) -> bool:
    """As in "BP 152/84 on amlodipine", where the rest of the sentence gives the drug no other use."""
    if not label or label.role != "drugs_from" or drug.first - label.end > _LONGEST_READING:
        return False
    words = context.words
    first, end = words.around(drug.first)
    found = label.first >= first and _READING_ON.fullmatch(" ".join(words.words[label.end : drug.first]))
    high = bool(found and float(found[1]) >= float(label.stands_for))
    return high and _ANOTHER_USE.isdisjoint(words.words[drug.end : min(end, drug.end + _LONGEST_READING)])


def _goes_on_about(context: Context, earlier: Match, match: Match) -> bool:
    """Whether a phrase adds detail to a past habit, as in "former smoker (20 cigarettes a day)"."""
    words = context.words
    between = words.words[max(earlier.end, match.first - 20) : match.end]
    same = words.sentence_of(earlier.first) == words.sentence_of(match.first)
    return same and {"now", "currently", "current", "still", "continues", "smokes", "but"}.isdisjoint(between)


def condition_verdict(context: Context, field: Field, match: Match) -> Verdict:
    verdict = context.condition(match.first, match.end)
    if match.role == "past_phrases" and verdict.assertion == "present":
        verdict = Verdict("past")
    habit = field.past == "no" and match.role != "opposites" and verdict.assertion in ("present", "past")
    if habit and not verdict.ended and (cue := given_up(context, match.end)):
        verdict = Verdict("past", cue, ended=True)
    if habit and verdict.ended and is_resumed(context, match.end):
        return Verdict("uncertain", verdict.cue)
    if match.role == "opposites" and verdict.cue and verdict.assertion in ("negated", "uncertain"):
        # In "no alcohol, nonsmoker" the cue belongs to the item before.
        between = context.words.plain[verdict.cue.end : context.words.starts[match.first]]
        return Verdict("present") if "," in between else Verdict("uncertain", verdict.cue)
    return verdict


def answer(field: Field, role: str, verdict: Verdict) -> tuple[bool | None, str]:
    """Yes, no or neither, and a remark, for a phrase in this role."""
    narrow = role in ("kinds", "drugs")
    if role == "opposites":
        return (False if verdict.assertion in ("present", "past") else None), ""
    if verdict.assertion == "negated":
        return (None, "only one form of it is denied") if narrow or verdict.partly else (False, "")
    if verdict.assertion == "past" and field.past != "yes":
        if field.past == "no" and verdict.ended and not narrow:
            return False, "in the past, and ended"
        return None, "in the past; the note does not say whether it goes on"
    return (True if verdict.assertion in ("present", "past") else None), ""


def category_mentions(context: Context, name: str, matches: list[Match]) -> Iterator[Mention]:
    for match in matches:
        verdict = context.condition(match.first, match.end)
        if verdict.assertion == "past" and not verdict.ended:
            verdict = Verdict("present")  # "a history of" a level still names it
        yield phrase_mention(
            context, name, match, verdict, match.stands_for if verdict.assertion == "present" else None
        )
