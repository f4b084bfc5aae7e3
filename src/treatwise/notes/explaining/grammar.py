"""Takes a phrase out of its sentence, with the words that hang on it and no others."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from treatwise.notes.cues import KIN
from treatwise.notes.explaining.word_classes import (
    ACTS,
    ADJECTIVE_ENDINGS,
    ADJECTIVES,
    ADVERBS,
    ARRIVING,
    ARTICLES,
    AUXILIARIES,
    CAUSES,
    DESCRIBING,
    FUNCTION_WORDS,
    HAVING,
    HEADS,
    HOLDERS,
    JOINS,
    LINKS,
    NOUN_ENDINGS,
    PARTICIPLES,
    PARTS,
    PEOPLE,
    PERIODS,
    PREPOSITIONS,
    SHARED_TAILS,
    SUBJECTS,
    TAILS,
    TREATED,
    VERBS,
)  # fmt: skip
from treatwise.notes.layout import sentences_over
from treatwise.notes.mention import Span

_TOKEN = re.compile(r"\b[hsc]/[op]\b|\b(?:[a-z]\.){2,}|\d+(?:[.,/]\d+)+|\w[\w'’%+‐‑-]*|\S", re.IGNORECASE)
_LONGEST_TAIL, _LONGEST_SUBJECT, _LONGEST_REMARK = 14, 7, 25  # words


class Edit(NamedTuple):
    start: int
    end: int
    words: str


class Removal(NamedTuple):
    edits: list[Edit]  # which do not overlap
    masked: bool = False  # the phrase could not be cut out, so vaguer words stand in for it


def removal(text: str, span: Span, kept: Sequence[Span], kind: str) -> Removal:
    """The edits that take `span` out of the text, and leave every span in `kept`. `kind` is "symptom" or the like."""
    sentence = _Sentence(text, span, kept)
    first, end = sentence.first, sentence.head_end(kind)
    if end == sentence.end and sentence.is_attribute():
        joined = sentence[first - 1] in (",", "and") and sentence.is_modifier(first - 2)
        cut = sentence.cut(first - joined, end)
        return Removal([cut] if sentence.spares([cut]) else [Edit(*span, "unspecified")], not sentence.spares([cut]))
    first, end = sentence.with_modifiers(first), sentence.with_abbreviation(end)
    for edits in (sentence.without(first, end, kind == "symptom"), sentence.without_remark(first)):
        if edits and sentence.spares(edits) and not sentence.dangles(edits):
            return Removal(edits)
    if sentence[sentence.first] in ADJECTIVES:
        first -= 2 * (sentence[first - 1] in PERIODS)  # "10 weeks pregnant"
        if sentence.spares(denial := [Edit(sentence.starts[first], span.start, "not ")]):
            return Removal(denial)
    mask = Edit(
        sentence.starts[first], sentence.ends[end - 1], f"{'an ' * (not sentence.is_kept(first - 1))}unspecified {kind}"
    )
    return Removal([mask if sentence.spares([mask]) else Edit(*span, f"unspecified {kind}")], True)


def is_incidental(text: str, span: Span, kind: str) -> bool:
    """Whether a phrase only describes some other thing, as in "HIV antibodies" but not "a diabetic man"."""
    sentence = _Sentence(text, span, ())
    describes_patient = not PEOPLE.isdisjoint(sentence.words[sentence.end : sentence.end + 3])
    is_bare = sentence.head_end(kind) == sentence.end and not describes_patient
    return is_bare and (sentence.is_attribute() or text[span.end : span.end + 1] == "-")


def phrase_start(text: str, span: Span) -> int:
    """Where the phrase begins with its article and adjectives, as in "a high fever"."""
    sentence = _Sentence(text, span, ())
    return sentence.starts[sentence.with_modifiers(sentence.first)]


class _Sentence:
    """The words of the sentence around a span. Positions count words."""

    def __init__(self, text: str, span: Span, kept: Sequence[Span]) -> None:
        around = sentences_over(text, span)
        self.text, self.span = text, Span(around[0].start, around[-1].end)
        tokens = list(_TOKEN.finditer(text, *self.span))
        self.words = [token[0].lower() for token in tokens]
        self.starts, self.ends = [token.start() for token in tokens], [token.end() for token in tokens]
        self.first = next(at for at, end in enumerate(self.ends) if end > span.start)
        self.end = sum(start < span.end for start in self.starts)
        self.kept = [each for each in kept if each.start < self.span.end and self.span.start < each.end]
        self.in_compound = self.ends[self.end - 1] > span.end

    def __getitem__(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def spares(self, edits: Sequence[Edit]) -> bool:
        return not any(edit.start < each.end and each.start < edit.end for edit in edits for each in self.kept)

    def dangles(self, edits: Sequence[Edit]) -> bool:
        """Whether a cut would leave the sentence ending in a word such as "of"."""
        return any(
            not edit.words
            and self.text[edit.end : edit.end + 1] == "."
            and self[sum(end <= edit.start for end in self.ends) - 1] in ("of", "with", *JOINS)
            for edit in edits
        )

    def is_kept(self, at: int) -> bool:
        return 0 <= at < len(self.words) and not self.spares([Edit(self.starts[at], self.ends[at], "")])

    def is_over(self, at: int) -> bool:
        return self[at] in ("", ".", "…", "!", "?")

    def is_verb(self, at: int) -> bool:
        word = self[at]
        if word in PARTICIPLES or "-" in word or self[at - 1] in ("of", "with", "a", "an", "well", "poorly", "newly"):
            return False
        return word in VERBS or (len(word) > 3 and word.endswith("ed") and not word.endswith("eed"))

    def is_modifier(self, at: int) -> bool:
        word = self[at]
        if not word[:1].isalnum() or word in FUNCTION_WORDS - PARTICIPLES or self.is_verb(at) or self.is_kept(at):
            return False
        if (self[at - 1], word) in LINKS or (
            self[at - 1] == "to" and at + 1 == self.first and self[at - 2] not in CAUSES
        ):
            return False  # "to correct hypoxaemia"
        inflected = word.endswith(("ing", "s")) and not word.endswith(NOUN_ENDINGS)
        return not inflected or word in PARTICIPLES or "-" in word

    def head_end(self, kind: str) -> int:
        """After any word that completes the name, as in "cocaine use" or "amlodipine besilate"."""
        word = self[self.end]
        return self.end + (word in HEADS or (kind == "medicine" and word.endswith(("ate", "ide", "ium"))))

    def is_attribute(self) -> bool:
        """Whether the phrase describes the next noun, as in "a diabetic man" or "stroke risk"."""
        word = self[self.end]
        if not word[:1].isalpha() or word in FUNCTION_WORDS | TAILS:
            return False
        if word[1:2] == "/" or (len(word) == 1 and self[self.end + 1] == "/"):
            return False  # shorthand for a verb or a preposition, such as p/w or s/p
        return self.in_compound or not (self.is_verb(self.end) or word.endswith(("ing", "ly")) or word in ACTS)

    def with_modifiers(self, first: int) -> int:
        for _ in range(6):
            # "Cervical and inguinal lymphadenopathy" is one thing.
            is_described = self[first] in DESCRIBING or (first < self.first and self._is_adjective(first))
            joined = self[first - 1] == "," or (self[first - 1] == "and" and is_described)
            if self.is_modifier(first - 1):
                first -= 1
            elif joined and self._is_adjective(first - 2):
                first -= 2
        return first - (self[first - 1] in ARTICLES and self[first - 1] != "any")

    def _is_adjective(self, at: int) -> bool:
        if self[at] in DESCRIBING:
            return self[at - 1] not in AUXILIARIES
        opens = self[at - 1] not in AUXILIARIES | ADVERBS | {"the", "his", "her", "to", "in", "at"}
        return opens and self[at].endswith(ADJECTIVE_ENDINGS) and self.is_modifier(at)

    def with_abbreviation(self, end: int) -> int:
        return end + 3 if self[end] == "(" and self[end + 2] == ")" and not self.is_kept(end + 1) else end

    def _with_tail(self, end: int) -> int | None:
        """Where the phrase's dose, duration or description ends. None if something else hangs on it."""
        opening, depth = self[end], 0
        if opening == "," and self[end + 1] in ("once", "twice", "daily"):
            return self._with_tail(end + 1)
        if not opening[:1].isalnum() and opening != "(":
            return end
        if opening not in TAILS and opening != "(" and not opening[0].isdigit():
            return end if opening in (*JOINS, *VERBS, "who", "but") or opening in ACTS or self.is_verb(end) else None
        relative = opening in ("that", "which")
        for at in range(end, min(len(self.words), end + _LONGEST_TAIL + 10 * relative) + 1):
            word = self[at]
            depth += (word == "(") - (word == ")")
            goes_on = self[at + 1 + (self[at + 1] == "and")]
            if depth > 0 or (word == ")" and depth == 0):
                continue
            if relative and word in (",", "and") and (goes_on in DESCRIBING or goes_on.startswith("non-")):
                continue
            finite = word in ARRIVING or (word in AUXILIARIES and not relative)
            if self.is_over(at) or depth < 0 or finite or word in (",", ";", "but", "who", *JOINS):
                return at
        return None

    def cut(self, first: int, end: int) -> Edit:
        """Delete words, with the space on one side of them."""
        if first == 0 or self[first - 1] in ("(", "[", "-", "*", "•") or self.ends[first - 1] == self.starts[first]:
            tight = first > 0 and not self[first][0].isalnum()
            stop = self.ends[end - 1] if tight or end >= len(self.words) else self.starts[end]
            return Edit(self.starts[first], stop, "")
        return Edit(self.ends[first - 1], self.ends[end - 1], "")

    def whole(self) -> list[Edit]:
        start, end = self.span
        after = len(self.text) - len(self.text[end:].lstrip(" "))
        if after < len(self.text) and self.text[after] not in "\r\n":
            return [Edit(start, after, "")]
        before = self.text[:start].rstrip(" ")
        if before[-1:] in ("", "\n"):  # a line of its own
            return [Edit(len(before), after + len(re.split(r"(?<=\n)", self.text[after : after + 2])[0]), "")]
        return [Edit(len(before), after, "")]

    def _join_before(self, first: int) -> int:
        """How many words join an item to the one before it."""
        if self.words[max(0, first - 3) : first] == ["as", "well", "as"]:
            return 3 + (self[first - 4] == ",")
        if self[first - 1] in JOINS:
            return 1 + (self[first - 2] == ",")
        return int(self[first - 1] in (",", "/", ";"))

    def _join_after(self, end: int) -> int:
        """How many words join an item to the next. None do where a new clause follows."""
        joins = (self[end] in (",", "/", ";")) + (self[end + (self[end] == ",")] in JOINS)
        at = end + joins
        if not joins or not self[at][:1].isalnum():
            return 0
        opens = self.is_kept(at) or self.is_modifier(at) or self[at] in ("a", "an", "no", "some", "h/o", "s/p")
        opens = opens or (self[at].endswith("s") and self[at] not in FUNCTION_WORDS and self._ends_item(at + 1))
        if not opens or self[at + 1] in KIN or (self[at].endswith("ly") and self.is_verb(at + 1)):
            return 0
        had_verb = any(self[k] in VERBS or self.is_verb(k) for k in range(self.first))
        while not self._ends_item(at) and self[at] not in ("who", "which", "that", "("):
            if had_verb and self[at] in AUXILIARIES | {"showed", "revealed", "shows", "reveals"}:
                return 0
            at += 1
        return joins

    def _ends_item(self, at: int) -> bool:
        return self.is_over(at) or self[at] in (",", ";", *JOINS)

    def _comma_before(self, at: int) -> int | None:
        """The comma that opens the item which ends here, unless that item is its list's first."""
        depth = 0
        for k in range(at - 1, max(-1, at - 14), -1):
            depth += (self[k] == ")") - (self[k] == "(")
            if depth > 0 or self[k] == "(" * (depth == 0):
                continue
            if self[k] == ",":
                return k if self[k + 1] not in FUNCTION_WORDS - {"a", "an"} else None
            leads = self[k] in ("with", "for", "no", ":", ";", *JOINS) or (self[k] == "of" and self[k - 1] in HOLDERS)
            if depth < 0 or leads or self[k] in VERBS or self.is_verb(k):
                break
        return None

    def _from_list(self, first: int, end: int) -> list[Edit] | None:
        before, after = self._join_before(first), self._join_after(end)
        if "neither" in self.words[:first] and self.words.count("nor") == 1:
            at = self.words.index("neither")
            if at == first - 1 and self[end] == "nor":
                return [Edit(self.starts[at], self.ends[end], "no")]
            if self[first - 1] == "nor":
                return [Edit(self.starts[at], self.ends[at], "no"), self.cut(first - before, end)]
        had_verb = any(self[k] in VERBS or self.is_verb(k) for k in range(first))
        is_subject = self[end] in AUXILIARIES or self.is_verb(end) or self[end] in ACTS
        if is_subject and (
            (had_verb and self[end] not in ARRIVING) or self[first - 1] not in JOINS or "with" not in self.words[:first]
        ):
            return None
        if after and self[end + after] == "no" and self[first] != "no":
            after = 0
        if self[first - 1] == "for" and self[first - 2] not in HAVING and "for" in self.words[end : end + 7]:
            after = 0  # "metformin for diabetes and aspirin for angina"
        if not after and not before:
            return None
        if after and (not before or self[first - 1] in JOINS):
            edits = [Edit(self.starts[first], self.starts[end + after], "")]
            rest = next(at for at in range(end + after, len(self.words) + 1) if self._ends_item(at))
            if self[end + after - 1] == "," and self[rest] == "," and self[rest + 1] in JOINS and not before:
                edits.append(Edit(self.starts[rest], self.ends[rest], ""))  # two are left
            return edits
        opening = first - before
        if opening == 0:
            return None
        comma = self._comma_before(opening)
        if after:
            return [Edit(self.ends[opening - 1], self.ends[end - (after != 2 or comma is not None)], "")]
        edits = [Edit(self.ends[opening - 1], self.ends[end - 1], "")]
        if self[first - 1] in JOINS and comma is not None:
            serial = before == 2 and self._comma_before(comma) is not None
            edits.append(Edit(self.starts[comma], self.ends[comma], f"{',' * serial} {self[first - 1]}"))
        return edits

    def without(self, first: int, head_end: int, shares_tail: bool) -> list[Edit] | None:
        """Cut out the item; failing that its lead-in too, then its preposition, its verb or its sentence."""
        if (
            self[first - 1] in JOINS
            and not self.is_kept(first - 2)
            and (self[first - 2] in PARTS or self._is_adjective(first - 2))
        ):
            return None  # "arm and leg pain"
        is_amount = self[head_end] == "of" and PERIODS.isdisjoint(self.words[head_end : head_end + 4])
        if shares_tail and self[first - 1] in JOINS and self[head_end] in SHARED_TAILS and not is_amount:
            return self._from_list(first, head_end)  # "fever and cough for a week"
        if (end := self._with_tail(head_end)) is None:
            return None
        while self[end] == "," and self._is_aside(end + 1):
            if not shares_tail:
                return None  # "gout, for which he takes allopurinol": the rest would hang on some other word
            end = next(at for at in range(end + 1, len(self.words) + 1) if self.is_over(at) or self[at] in (",", ";"))
        if shares_tail and self.words[end : end + 2] == [",", "with"] and self[first - 1] in {*HAVING, "with", "of"}:
            return [Edit(self.starts[first], self.starts[end + 2], "")] if self[end + 2] else None
        while not (edits := self._from_list(first, end)):
            if self[first - 1] in ("no", "any", "h/o", "s/p"):
                first -= 1
            elif self[first - 1] == "of" and self[first - 2] in HOLDERS:
                first = self.with_modifiers(first - 2)
            elif self[first - 1] == "for" and self[first - 2] in HAVING and self[first - 3] in HOLDERS:
                if "with" not in self.words[:first]:
                    break
                first = self.with_modifiers(first - 3)
            else:
                break
        return edits or self._alone(first, end)

    def _is_aside(self, at: int) -> bool:
        """Whether the words after a comma say more of the thing before it."""
        at += self[at] in ("well", "poorly") or self[at] in ADVERBS - {"not"}
        is_told = self[at] in TREATED | DESCRIBING and self[at + 1] in PREPOSITIONS | {"related", "relieved"}
        return is_told or (self[at] in TREATED and self._ends_item(at + 1)) or "which" in (self[at], self[at + 1])

    def _alone(self, first: int, end: int) -> list[Edit] | None:
        lead = self[first - 1]
        if self.is_over(end) and not any(word[0].isalpha() for word in self.words[:first]):
            return self.whole()
        if lead == ":" and (self.is_over(end) or self[end] == ";"):
            return [Edit(self.starts[first], self.ends[end - 1], "none")]
        if lead == "(" and self[end] == ")":
            return [self.cut(first - 1, end + 1)]
        causal = (self[first - 2], lead) in LINKS
        governed = self[first - 2] in HAVING - {"admitted"} or self[first - 2] in AUXILIARIES | ADVERBS
        if causal or (lead in ("with", "without", "for", "on", "c/o") and not governed):
            start = first - 1 - causal
            if start == 0 or (causal and self[start - 1] in AUXILIARIES):
                return None
            if self[start - 1] in ("consistent", "compatible") and self[start - 2] == "," and self.is_over(end):
                return [self.cut(start - 2, end)]
            if self[start - 1] in ("consistent", "compatible", "treatment", "therapy", "suspicious", "and"):
                return None
            commas = self[start - 1] == "," and (self[end] == "," or self.is_over(end))
            return [self.cut(start - commas, end + (commas and self[end] == ","))]
        return self._with_verb(first, end)

    def _with_verb(self, first: int, end: int) -> list[Edit] | None:
        verb = first - (self[first - 1] in ("with", "for", "on", "of", "from"))
        start = verb
        while self[start - 1] in HAVING | AUXILIARIES | ADVERBS or self.words[start - 2 : start] == ["known", "to"]:
            start -= 1
        if start == verb or start == 0:
            return self.whole() if start < verb and self.is_over(end) else None
        joins = (self[end] == ",") + (self[end + (self[end] == ",")] == "and")
        following = end + joins + (self[end + joins] in ADVERBS)
        if joins and (self[following] in VERBS or self.is_verb(following) or self[following] in ("smokes", "drinks")):
            passive = self[start] in ("was", "is", "were") and self[following] not in AUXILIARIES | ARRIVING
            if self[end + joins - 1] == "and" or self[start - 1] not in ("who", "which"):
                return [Edit(self.starts[start + (passive and start + 1 < verb)], self.starts[end + joins], "")]
        if self[start - 1] in ("who", "which", "that") or self[start].endswith("ing"):
            start -= not self[start].endswith("ing")
            commas = self[start - 1] == ","
            return [self.cut(start - commas, end + (commas and self[end] == ","))]
        has_verb = any(self[k] in VERBS or self[k] in ACTS or self.is_verb(k) for k in range(start))
        if self[start - 1] in ("and", "but", ",") and self._ends_item(end) and (has_verb or self[start - 1] != ","):
            return [self.cut(start - 1 - (self[start - 2] == ","), end)]
        if not self.is_over(end):
            return None
        if start <= _LONGEST_SUBJECT and not has_verb and self.spares(whole := self.whole()):
            return whole
        denied = not {"denies", "denied", "not", "never", "no", "negative"}.isdisjoint(self.words[start : first + 1])
        if verb == first and self[verb - 1] in HAVING and not denied:
            return [Edit(self.starts[first], self.ends[end - 1], "nothing of note")]
        return None

    def without_remark(self, first: int) -> list[Edit] | None:
        """A sentence whose subject is the phrase, as in "The pain began at noon", says nothing without it."""
        clauses = {"and", "but", ";"} & {a for a, b in zip(self.words, self.words[1:], strict=False) if b in SUBJECTS}
        clauses |= {"while", "whereas", "although", "however"}.intersection(self.words)
        return self.whole() if first == 0 and len(self.words) <= _LONGEST_REMARK and not clauses else None
