"""A note as words with offsets, and plain phrases to look for among them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, product
from math import prod
from typing import Any, Generic, TypeVar

from treatwise.errors import InputError
from treatwise.notes.layout import sections, sentences
from treatwise.notes.mention import Span

Meaning = TypeVar("Meaning")

MAX_NOTE = 1_000_000  # characters
MAX_PHRASE = 16  # words
MAX_SPELLINGS = 2000  # of one phrase
LONGEST_QUOTE = 240
_MARGIN = 60
_BLANKS = [""] * 64

# One character for one, so that offsets hold.
_PLAIN = {
    **dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", "0123456789" * 2, strict=True)),
    **{chr(0xFEE0 + code): chr(code) for code in range(0x21, 0x7F)},
    **dict.fromkeys("‐‑‒–−⁻\u00ad", "-"),
    **dict.fromkeys("\u00a0\u2002\u2003\u2005\u2009\u200a\u202f\u200b\ufeff", " "),
    **dict.fromkeys("’‘′´", "'"),
    **dict.fromkeys("“”″", '"'),
    **dict.fromkeys("º˚◦", "°"),
    **dict(zip("♂♀", "mf", strict=True)),
    # Cyrillic letters that look Latin, which text copied from the web can hold.
    **dict(zip("аеорсухіѕјАВЕКМНОРСТХ", "aeopcyxisjabekmhopctx", strict=True)),
    **dict(zip("µμΜ⁄∕×℃℉İ·⋅ﬁ", "uuu//xcfi..f", strict=True)),
}
_FOREIGN = re.compile(r"[^\x00-\x7f]")
_TOKEN = re.compile(
    r"(?=[^ ])([a-z\u00df-\u024f\u0370-\u052f]+"
    r"|[0-9]{1,3}(?:,[0-9]{3}){1,3}(?:\.[0-9]{1,9})?(?![0-9])"
    r"|[0-9]{1,3} (?:000|[0-9]{3}(?= ?(?:/ ?[a-z]|per |cells|ml\b|g\b|ul\b|mm-?3)))(?![0-9])"
    r"|(?<![a-z])[0-9]+(?:\.[0-9]+|,[0-9]{1,2}(?![0-9]|[.,/][0-9]))?|[0-9]+(?:\.[0-9]+)?"
    r"|(?<![\w.)])\.[0-9]+"
    r"|[^\s_*-])"
)
_CHOICE = re.compile(r"\{([^{}]*)\}")


def within_limit(text: str) -> str:
    if len(text) > MAX_NOTE:
        raise InputError(f"the note has {len(text):,} characters, over the limit of {MAX_NOTE:,}. Split it.")
    return text


def folded(text: str) -> str:
    """Lower case with plain digits, dashes and spaces, and of the same length."""
    return (text if text.isascii() else _FOREIGN.sub(lambda sign: _PLAIN.get(sign[0], sign[0]), text)).lower()


def split(text: str) -> list[str]:
    return _TOKEN.findall(folded(text))


class Words(list[str]):
    """Words, numbers and signs in lower case. Hyphens only separate them.

    `words` holds them exactly. Indexing gives "" just before the first and just after the last, since the list
    itself ends in blanks; a bounds check on each look at a neighbour would cost a tenth of the time.
    """

    def __init__(self, text: str) -> None:
        self.text, self.plain = text, folded(within_limit(text))
        pieces = _TOKEN.split(self.plain)
        offsets = list(accumulate(map(len, pieces)))
        self.words: list[str] = pieces[1::2]
        super().__init__(self.words + _BLANKS)
        self.starts, self.ends = offsets[0:-1:2], offsets[1::2]
        self.sections = sections(text)
        self.sentences = sentences(text, self.sections)
        self._firsts = [*(bisect_left(self.starts, span.start) for span in self.sentences), len(self.words)]
        self._section_starts = [section.span.start for section in self.sections]

    @cached_property
    def numbers(self) -> list[int]:
        """The places of numbers written in figures."""
        return [at for at, word in enumerate(self.words) if "0" <= word < ":"]

    @cached_property
    def numbers_before(self) -> dict[str, list[int]]:
        """The same, by the word that follows the number or its degree sign."""
        places: dict[str, list[int]] = {}
        for at in self.numbers:
            places.setdefault(self[at + 1 + (self[at + 1] in ("°", "degrees"))], []).append(at)
        return places

    def sentence_of(self, at: int) -> int:
        return bisect_right(self._firsts, at) - 1

    def bounds(self, sentence: int) -> tuple[int, int]:
        """A sentence's first word, and the one after its last."""
        return self._firsts[sentence], self._firsts[sentence + 1]

    def around(self, at: int) -> tuple[int, int]:
        return self.bounds(self.sentence_of(at))

    def section_of(self, at: int) -> str:
        return self.sections[bisect_right(self._section_starts, self.starts[at]) - 1].kind

    def span(self, first: int, end: int) -> Span:
        return Span(self.starts[first], self.ends[end - 1])

    def written(self, at: int) -> str:
        return self.text[self.starts[at] : self.ends[at]]

    def gap(self, at: int) -> str:
        """The spaces and hyphens in front of a word."""
        return self.plain[self.ends[at - 1] : self.starts[at]] if 0 < at < len(self.words) else " "

    def quote(self, first: int, end: int, cue: Span | None = None) -> str:
        """The sentence around some words, or of a long one the part that holds them and their cue."""
        left, right = self.sentences[self.sentence_of(first)].start, self.sentences[self.sentence_of(end - 1)].end
        if cue and cue.end > right:
            right = cue.end  # the reply to a question
        if right - left > LONGEST_QUOTE:
            start, stop = self.span(first, end)
            if cue:
                start, stop = min(start, cue.start), max(stop, cue.end)
            if start - _MARGIN > left:
                left = self.starts[bisect_left(self.starts, start - _MARGIN)]
                left = max(left, self.text.find(" ", left - 1, start) + 1)
            if stop + _MARGIN < right:
                right = max(stop, self.text.rfind(" ", stop, stop + _MARGIN))
        return self.text[left:right]


def spellings(phrase: str) -> list[str]:
    """Every way to make the choices in a phrase such as "high blood {pressure|pressures}"."""
    return ["".join(choice).strip() for choice in product(*choices_in(phrase))]


def choices_in(phrase: str) -> list[list[str]]:
    """A phrase's parts, each with its choices. It is checked without being written out."""
    parts = [part.split("|") if at % 2 else [part] for at, part in enumerate(_CHOICE.split(phrase))]
    if any(sign in part[0] for part in parts[::2] for sign in "{|}\\^$"):
        raise ValueError(f"'{phrase[:60]}' is not a plain phrase. Write words, with any choices as {{this|that}}.")
    if prod(map(len, parts)) > MAX_SPELLINGS:
        raise ValueError(f"'{phrase[:60]}' has over {MAX_SPELLINGS:,} spellings. Split it.")
    extremes = ("".join(pick(part, key=lambda choice: len(choice.strip())) for part in parts) for pick in (min, max))
    if not all(0 < len(split(spelling)) <= MAX_PHRASE for spelling in extremes):
        raise ValueError(f"'{phrase[:60]}' should have from 1 to {MAX_PHRASE} words.")
    return parts


class Phrases(Generic[Meaning]):
    """Phrases and what each means. A word that a phrase writes in capitals must be in capitals."""

    def __init__(self) -> None:
        self._root: dict[str, Any] = {}

    def add(self, phrase: str, meaning: Meaning) -> None:
        for spelling in spellings(phrase) if "{" in phrase else [phrase]:
            node, capitals = self._root, []
            for word in split(spelling):
                node = node.setdefault(word, {})
            if not spelling.islower():
                places = enumerate(_TOKEN.finditer(folded(spelling)))
                capitals = [at for at, word in places if spelling[word.start() : word.end()].isupper()]
            if (meaning, capitals) not in (ending := node.setdefault("", [])):
                ending.append((meaning, capitals))

    def find(self, words: Words, first: int = 0, end: int | None = None) -> Iterator[tuple[int, int, Meaning]]:
        """Every match within a sentence, by its first word and then from short to long."""
        root, every = self._root, words.words
        for start in [at for at, word in enumerate(every[first:end], first) if word in root]:
            node, at, limit = root[every[start]], start + 1, end
            while True:
                for meaning, capitals in node.get("", ()):
                    if not capitals or all(words.written(start + k).isupper() for k in capitals):
                        yield start, at, meaning
                if at >= len(every) or (node := node.get(every[at])) is None:
                    break
                if at >= (limit := limit or words.around(start)[1]):
                    break
                at += 1
