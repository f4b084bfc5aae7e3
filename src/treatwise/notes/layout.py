"""A note's sections and sentences, as character offsets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from treatwise.notes.mention import Span

_HEADINGS = {
    "complaint": "chief complaint|presenting complaint|reason for (?:visit|admission|referral|consult(?:ation)?)|cc",
    "present illness": "history of (?:the )?present(?:ing)? (?:illness|complaint)|hpi|hpc|subjective|interval history"
    "|history|case (?:report|presentation)",
    "history": "(?:past |previous |prior )?(?:medical|surgical)(?: and surgical)? (?:history|hx)|past history|pmhx?"
    "|pshx?|problem list|(?:active )?problems|comorbidities|background|risk factors"
    "|(?:pertinent )?positives?|positive for|endorses|reports",
    "family": "family (?:medical )?(?:history|hx)|fam(?:ily|\\.)? ?hx|fm?hx|fh|family",
    "social": "social(?: history| hx)?|soc ?hx|shx?|habits|(?:family (?:and|&) social|social (?:and|&) family) history"
    "|(?:past )?medical,? (?:and )?family(?:,? and social)? history",
    "medications": "(?:current |home |admission |outpatient )?(?:medications?|meds)(?: on admission)?|drug history",
    "allergies": "(?:drug )?allerg(?:y|ies)",
    "systems": "review of (?:systems|symptoms)|ros",
    "denied": "denies|(?:pertinent )?negatives?|negative for|no history of",
    "examination": "(?:physical |clinical )?exam(?:ination)?(?: findings)?|objective|o/e"
    "|vitals?(?: signs)?(?: reviewed)?|vs|observations|obs",
    "results": "results|labs?|laboratory(?: data| results| studies| findings)?|investigations|imaging|data|studies",
    "admission": "(?:admission|admitting|initial|triage) (?:labs|vitals|vital signs|(?:physical )?exam(?:ination)?)"
    "|(?:labs|vitals|exam) (?:on|at) (?:admission|presentation|arrival)",
    "course": "(?:brief )?(?:hospital|clinical|icu) course",
    "discharge": "discharge (?:labs|vitals|vital signs|(?:physical )?exam(?:ination)?|medications|meds|condition)"
    "|(?:labs|vitals|exam|condition) (?:on|at) discharge",
    "earlier": "(?:previous|prior|old|last) (?:labs|results|vitals|visit)",
    "assessment": "assessment|impression|imp|(?:discharge |final |admission )?diagnos[ie]s|dx",
    "differential": "differential(?: diagnos[ie]s)?|ddx",
    "plan": "(?:assessment|impression) ?(?:and|&|/) ?(?:plan|recommendations?)|a ?[/&] ?p|(?:treatment )?plan"
    "|recommendations?|disposition|follow[- ]?up",
    "instructions": "(?:patient |discharge )?instructions|return precautions|goals|targets|reference ranges?",
}
_KINDS = list(_HEADINGS)
_KNOWN = re.compile("|".join(f"({names})" for names in _HEADINGS.values()))
_BEFORE_COLON = re.compile(r"(?:^|(?<=[.;|] )|(?<=  ))[#*•\- \t]{0,8}([A-Za-z][A-Za-z/&, -]{0,44})\**\Z", re.MULTILINE)
_INLINE = re.compile(r"\b(PMHx?|PSHx?|FHx?|SHx?|HPI|ROS|Meds|Vitals|Labs|Plan|A/P)\Z")
_ALONE = re.compile(r"^[#* \t]{0,8}([A-Za-z][A-Za-z/&, -]{1,44})[*\r]{0,3}$", re.MULTILINE)
_BLANK_LINE = re.compile(r"\S[ \t\r]{0,200}\n[ \t\r]{0,200}\n")
_LINE_END = re.compile(r"\n(?![ \t]{0,20}(?:[-*•]|[a-z]))")
# These turn the meaning of all that is in them, so they end as early as they can.
_SHORT = ("family", "allergies", "denied", "differential", "earlier", "instructions")

_BREAK = re.compile(
    r"[.!?](?:[\"”’')\]]{0,2}(?=\s)|(?<=[a-z]{2}\.)(?=[A-Z][a-z]))|\r?\n|\r| (?=\[(?:doctor|patient)\])"
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:mr|mrs|dr|prof|st|vs|approx|e\.g|i\.e|y\.o|fig|ref|temp|resp|wt|ht|pt|b\.p|p\.o|i\.v|incl|ca|(?-i:Ms))"
    r"|^\s*\d{1,2})\Z",
    re.IGNORECASE | re.MULTILINE,
)
_SHORT_UNIT = re.compile(r"\b(?:ft|in|lbs?|yrs?|mos?|hx|h/o)\. [a-z\d]")
_ANSWER = re.compile(r"\s{1,20}(?:\d[\d./]{0,6}(?![\d.)])|(?:yes|no|y|n|none|denies|never)[. ]{0,3}$)", re.I | re.M)
_RUNS_ON = re.compile(r"(?:,|\b(?:of|or|and|with|was|is|were|a|an|the|no|not|for|to|at|his|her|denies|any)) {0,3}\Z")
_ANSWERED = re.compile(r"[-:=|\t\]] {0,3}no {0,3}\Z")
_ITEM = re.compile(r"[ \t]{0,20}(?:[-*•#\r\n]|\[\w{2,16}\]|\d{1,2}[.)] |[A-Za-z][\w/ ]{0,24}:|\Z)")
_WRAPPED = 55  # characters; a shorter line was ended on purpose


@dataclass(frozen=True, slots=True)
class Section:
    """`kind` is a key of the known headings, such as "family" or "plan", or "" before or between them."""

    kind: str
    title: str
    span: Span  # with the heading
    body: int  # where the text after the heading starts


def sections(text: str) -> list[Section]:
    """Sections in order, which together cover the note."""
    found: list[Section] = []
    marks = [(0, 0, "", ""), *sorted(_headings(text)), (len(text), len(text), "", "")]
    for (start, body, kind, title), (end, *_) in pairwise(marks):
        cut = end
        if kind in _SHORT:
            inline = text[body:end].partition("\n")[0].strip()
            closing = (_LINE_END if inline else _BLANK_LINE).search(text, body, end)
            cut = closing.end() if closing else end
        if start < cut:
            found.append(Section(kind, title, Span(start, cut), min(body, cut)))
        if cut < end:
            found.append(Section("", "", Span(cut, end), cut))
    return found


def _headings(text: str) -> Iterator[tuple[int, int, str, str]]:
    for line in _ALONE.finditer(text):
        title = line[1].strip()
        if (kind := _kind(title)) or (title.isupper() and len(title) > 12 and text[line.end() + 1 :][:1].isspace()):
            yield line.start(), line.end(), kind, title
    for colon in re.finditer(":", text):
        at = colon.start()
        for pattern, reach in ((_BEFORE_COLON, 56), (_INLINE, 6)):
            if (name := pattern.search(text, max(0, at - reach), at)) and (kind := _kind(name[1])):
                yield name.start(), at + 1, kind, name[1].strip()
                break


def _kind(title: str) -> str:
    known = _KNOWN.fullmatch(title.strip().lower())
    return _KINDS[known.lastindex - 1] if known and known.lastindex else ""


def sentences(text: str, parts: list[Section] | None = None) -> list[Span]:
    """Sentences in order, without the space around them. A line of a list is one, and none crosses a section."""
    cuts = {0, len(text), *(part.span.start for part in parts or sections(text))}
    cuts.update(mark.end() for mark in _BREAK.finditer(text) if _ends_sentence(text, mark))
    return _between(text, cuts)


def sentences_over(text: str, span: Span) -> list[Span]:
    """Those of `sentences` that overlap a span, without judging every full stop in the text."""
    cuts, start, reach = set[int](), span.start, 200
    while not any(cut <= span.start for cut in cuts):
        start, reach = max(0, start - reach), 2 * reach
        start -= text[start - 1 : start + 1] == "\r\n"
        cuts = {0} if start == 0 else set()
        for mark in _BREAK.finditer(text, start):
            if _ends_sentence(text, mark):
                cuts.add(mark.end())
                if mark.end() >= span.end:
                    break
    cuts |= {len(text), *(part.span.start for part in sections(text))}
    return [each for each in _between(text, cuts) if each.start < span.end and span.start < each.end]


def _between(text: str, cuts: set[int]) -> list[Span]:
    found = []
    for start, end in pairwise(sorted(cuts)):
        if kept := (piece := text[start:end]).strip():
            start += len(piece) - len(piece.lstrip())
            found.append(Span(start, start + len(kept)))
    return found


def _ends_sentence(text: str, mark: re.Match[str]) -> bool:
    at, after, sign = mark.start(), mark.end(), mark[0][0]
    if sign == " ":
        return True  # another speaker's turn
    if sign == ".":
        if text[max(0, at - 7) : at].isalpha() and at >= 7:
            return True  # longer than any abbreviation
        near = max(0, at - 6)
        return not (_ABBREVIATION.search(text, near, at) or _SHORT_UNIT.search(text, max(0, at - 3), after + 2))
    if sign in "?!":
        return not (text[at - 1 : at] in " (" or _ANSWER.match(text, after))
    before = text[max(0, at - _WRAPPED) : at]
    if before.rstrip(" ").endswith(":"):
        return not _ANSWER.match(text, at)
    if _ITEM.match(text, after) or _ANSWERED.search(before[-12:]):
        return True
    following = text[after : after + 20].lstrip(" \t")[:1]
    is_long = len(before) == _WRAPPED and "\n" not in before
    return not (_RUNS_ON.search(before[-12:]) or (is_long and (following.islower() or following.isdigit())))
