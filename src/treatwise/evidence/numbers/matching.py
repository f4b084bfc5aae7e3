"""How well a heading or a phrase names the question's outcome, or one of its arms."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from treatwise.evidence.article import Article, Question
from treatwise.evidence.direction import words
from treatwise.evidence.direction.arms import resolve
from treatwise.evidence.direction.glossary import glossary
from treatwise.evidence.direction.index import Index, index_article
from treatwise.evidence.numbers.amounts import cleaned
from treatwise.evidence.numbers.visits import BASELINE, CHANGE, is_visit, times

SIZE = re.compile(
    r"(?:\b(?:[nN]|[Nn]o\.?) ?[=:] ?|(?<=\()(?:n|total) )(\d{1,3}(?:[, ]\d{3})+(?!\d)|\d{1,7})(?!\.?\d| ?%)"
)
_COUNTING = re.compile(
    r"\b(?:incidence|occurrence|prevalence|proportion|(?:number|percent(?:age)?) of (?:patients|participants|subjects)"
    r"|(?<!heart )(?<!flow )(?<!pulse )(?<!filtration )(?<!respiratory )rates?|risk of|mortality|deaths?|adverse"
    r"|side.effects?|complications?"
    r"|success\w*|respon(?:se|ders?)|remission|need (?:for|of|to)|patients (?:who|with))\b",
    re.IGNORECASE,
)
_MEASURING = re.compile(
    r"\b(?:mean|median|average|scores?|scales?|levels?|concentrations?|index|time|duration|length|changes?|pressure"
    r"|volume|values?|amount|dose|consumption|weight|serum|plasma|total)\b",
    re.IGNORECASE,
)
_STATISTICS = words.stems("mean means sd se sem n no number m median iqr ci range value values percent total average")
_TIMES = words.stems(
    "baseline pre post before after week weeks month months day days hour hours year years minute follow up "
    "followup final end endpoint visit time posttreatment pretreatment posttest pretest change"
)
_GENERIC = _STATISTICS | words.stems(
    "score scores level levels rate rates incidence occurrence proportion percentage frequency change changes "
    "reduction decrease increase improvement difference scale index questionnaire test serum plasma concentration "
    "amount risk prevalence measure measured assessed outcome terms overall during after end treatment use status "
    "cause intake severity loss value total any all experienced reported least more higher lower effect"
)
_UNITS = words.stems("mg ml kg g l dl mmol cm mm mmhg ng pg min s sec iu u m2 pmol nmol kcal μg µg μmol bpm points")
_FILLER = _STATISTICS | _TIMES | _UNITS | words.stems("condition therapy cohort only alone gr")
_WHEN = words.stems(
    "difference delta reduction decrease increase gain improvement start initial basal study treatment intervention "
    "postoperative preoperative operation surgery first second third last wks hrs mins interim exit midpoint "
    "completion absolute"
)
_BRACKETED = re.compile(r"[(\[][^()\[\]]{0,60}[)\]]")
_NO_ARM = re.compile(r"\b(?:total|overall|all|both|combined|whole|entire|differences?|effects?)\b", re.IGNORECASE)

_PEOPLE = re.compile(r"\b(?:patients|group)\b")
_LETTERS = str.maketrans({"α": " alpha ", "β": " beta ", "γ": " gamma "})
_NUMERALS = {"II": "2", "III": "3", "IV": "4"}
_ABSENCE = words.stems("no non without none untreated")
_ALONE = words.stems("alone only")
_ROLES = (
    re.compile(r"\b(?:[EIT]G|(?i:intervention|experiment(?:al)?|treat(?:ment|ed)|active|case|(?:study|test) group))\b"),
    re.compile(r"\b(?:CG|(?i:controls?|comparison|placebo|sham|(?:usual|standard|routine) care))\b"),
)
_GENERIC_ARMS = {"intervention": 0, "experimental": 0, "treatment": 0, "control": 1, "controls": 1, "comparison": 1}
_NUMBERED = re.compile(r"G\d")
_GROUP_NAME = re.compile(r"(?:(?:[Gg]roup|[Aa]rm|Gr?\.?) ?\(?)?(I{1,3}|IV|[A-H1-6])\)?(?: group)?")
_LACKING = re.compile(r"(?:no|non|without)[ -](?!of\b)[a-z]", re.IGNORECASE)
# Spelt out, these would be taken for "standard" care.
_SPREAD = re.compile(r"\b(?:SD|SEM?|IQR|CI|(?i:standard (?:deviation|error)s?|standardi[sz]ed))\b")
_REFERENCE = words.CONTROL - words.stems("baseline")
_SYNONYMS = [
    (words.stems("pain"), words.stems("visual analog analogue vas nrs")),
    *((same, same) for same in map(words.stems, ("duration length time", "operation operative surgery surgical"))),
    *(
        (same, same)
        for same in map(
            words.stems, ("bleeding haemorrhage", "relapse recurrence", "vomiting emesis", "death deceased")
        )
    ),
]


@lru_cache(maxsize=50_000)
def _tokens(label: str) -> tuple[str, ...]:
    if name := _GROUP_NAME.fullmatch(SIZE.sub("", cleaned(label)).replace("()", "").strip(" ,")):
        is_plain = name[0] != name[1] or name[1] in _NUMERALS  # "I" may be the intervention, and "2" a week
        label = f"group {name[1]}" if is_plain and not _NUMBERED.fullmatch(name[0]) else label
    said = words.tokens(_SPREAD.sub(" ", SIZE.sub(" ", cleaned(label).translate(_LETTERS))))
    return tuple(
        token.rstrip("0").rstrip(".") or "0" if "." in token else _NUMERALS.get(token, token) for token in said
    )


def _is_kin(one: str, other: str) -> bool:
    """Whether two stems are forms of one word, such as "anem" and "anemia"."""
    shorter = min(len(one), len(other))
    shared = shorter if shorter < 7 else shorter - 1
    return shorter >= 4 and one[:shared] == other[:shared] and abs(len(one) - len(other)) <= 4 and one.isalpha()


def _spelt_out(short: str, phrase: str) -> list[str]:
    """The stems of the words in `phrase` of which `short` is the initials."""
    said = [token for token in _tokens(phrase) if words.stem(token)]
    at = "".join(token[0] for token in said).upper().find(short)
    is_enough = len(short) > 2 or len(said) == 2
    return [words.stem(token) for token in said[at : at + len(short)]] if at >= 0 and is_enough else []


class Matcher:
    """A question in one article's terms. Arm 0 is the intervention and arm 1 the comparator."""

    def __init__(self, article: Article, question: Question) -> None:
        self.article, self.question = article, question
        self.index: Index = index_article(article)
        self._glossary = glossary(article)
        self._terms: dict[str, frozenset[str]] = {}
        self._leanings: dict[str, int | None] = {}
        texts = (question.intervention, question.comparator)
        self._phrases = (question.outcome, *texts)
        self._named = {token for text in texts for token in _tokens(text)}
        self._extras: dict[str, frozenset[str]] = {}
        self._affinities: dict[tuple[str, ...], list[float]] = {}
        self._namings: dict[str, frozenset[str]] = {}
        self._arms = [self._weights(self.terms(text), _FILLER | words.ACTIVE) for text in texts]
        controls = [len((words.CONTROL | _ABSENCE) & arm.keys()) / (len(arm) or 1) for arm in self._arms]
        if not any(controls):
            controls = [float(not _ALONE.isdisjoint(arm)) for arm in self._arms]
        # The resolver takes the experimental arm first, to know what "the control group" means.
        self.experimental = int(controls[0] > controls[1])
        self.is_before_and_after = bool(BASELINE.match(texts[0])) != bool(BASELINE.match(texts[1]))
        self.likeness = max(sum(w for term, w in self._arms[k].items() if term in self._arms[1 - k]) for k in (0, 1))
        self.is_controlled = controls[0] != controls[1]
        self._query = resolve(self.index, texts[self.experimental], texts[1 - self.experimental], question.outcome, 0)
        self.outcome = self._weights(self.terms(question.outcome), _GENERIC)
        self._kin = self._variants()
        self.wants_baseline = bool(BASELINE.search(question.outcome)) and not CHANGE.search(question.outcome)
        self.wants_change = bool(CHANGE.search(question.outcome))
        self.times = times(question.outcome)
        self.is_negated = not _ABSENCE.isdisjoint(self.outcome) or "not" in self.outcome
        self.wants_counts = bool(_COUNTING.search(question.outcome)) - bool(_MEASURING.search(question.outcome))

    def _weights(self, terms: frozenset[str], slight: frozenset[str]) -> dict[str, float]:
        raw = {
            term: (1 + self.index.rarity(term)) ** 0.5
            * (0.2 if term in slight else 0.5 if term in _TIMES or term in _UNITS else 1)
            * (1 if term in self.index.frequency else 0.6)
            for term in sorted(terms)
        }
        total = sum(raw.values())
        return {term: weight / total for term, weight in raw.items()}

    def terms(self, label: str) -> frozenset[str]:
        if label not in self._terms:
            found: list[str] = []
            for at, token in enumerate(said := _tokens(label)):
                if token == "A" and (at or len(said) == 1):  # a name, as in "site A", and not the article
                    found.append("a")
                elif long := self.index.long_forms.get(token) or self._glossary.get(token):
                    found += long
                elif len(token) > 1 and token.isupper() and (spelt := self._spelt(token)):
                    found += spelt
                elif term := words.stem(token):
                    found += [term] if term in self.index.frequency else self.index.terms(token)
            self._terms[label] = frozenset(found)
        return self._terms[label]

    def _spelt(self, short: str) -> list[str]:
        if any(short in _tokens(phrase) for phrase in self._phrases):
            return []
        return next(filter(None, (_spelt_out(short, phrase) for phrase in self._phrases)), [])

    def _variants(self) -> dict[str, str]:
        """The article's words for the outcome's words."""
        starts = {own[:4] for own in self.outcome}
        near = [term for term in self.index.frequency if term[:4] in starts]
        found = {term: own for own in self.outcome for term in near if _is_kin(own, term)}
        found |= {term: own for asked, same in _SYNONYMS for own in self.outcome if own in asked for term in same}
        return found | {own: own for own in self.outcome}

    def cover(self, terms: frozenset[str]) -> float:
        """The share of the outcome that these terms name."""
        named = {own for term, own in self._kin.items() if term in terms}
        return math.fsum(self.outcome[own] for own in named) if named else 0

    def verbatim(self, text: str) -> float:
        """The share of the outcome's runs of five letters that `text` holds. People ask in the words that they read."""
        outcome, text = self.question.outcome.lower().strip()[:80], text.lower()
        runs = {outcome[at : at + 5] for at in range(len(outcome) - 4)} or {outcome}
        return sum(run in text for run in runs) / len(runs)

    def extra(self, label: str) -> frozenset[str]:
        """The words of a label that are neither the question's nor mere units, times and statistics."""
        if label not in self._extras:
            terms = self.terms(_BRACKETED.sub(" ", label)).difference(_GENERIC, _FILLER, self._kin, *self._arms)
            self._extras[label] = frozenset(term for term in terms if not words.is_number(term))
        return self._extras[label]

    def fit(self, labels: Sequence[str], surroundings: frozenset[str]) -> float:
        """The share of the outcome that the labels name, less for each word of theirs that it lacks."""
        named = frozenset().union(*map(self.terms, labels))
        extra = frozenset().union(*map(self.extra, labels))
        direct = self.cover(named)
        around = self.cover(surroundings | named) - direct
        # A caption names the outcome for rows that only give a time; a row with a subject of its own must fit itself.
        if extra and direct < 0.15:
            return 0.3 * around
        if not extra:
            return direct + (0.9 if direct < 0.15 else 0.75) * around + 0.2 * (direct >= 0.4) * (1 - direct - around)
        return (direct + 0.6 * around) * (1 - 0.45 * len(extra) / (len(extra) + 2))

    def gap(self, terms: frozenset[str]) -> float:
        """How telling is the outcome's best word that `terms` lack but the article has, from 0 to 1."""
        named = {own for term, own in self._kin.items() if term in terms}
        lacking = (weight for own, weight in self.outcome.items() if own not in named and own in self.index.frequency)
        return max(lacking, default=0) / max(self.outcome.values(), default=1)

    def subject(self, labels: Sequence[str]) -> frozenset[str]:
        """What the labels speak of, whatever the visit or the statistic."""
        terms = frozenset().union(*(self.terms(label) for label in labels if not is_visit(label)))
        for label in filter(is_visit, labels):
            terms |= {term for term in self.terms(_BRACKETED.sub(" ", label)) if term.isalpha() and len(term) > 2}
        return terms - _FILLER - _WHEN

    def timing(self, at_entry: bool, named: frozenset[float]) -> dict[str, float]:
        """Signs that a result is of the question's time, or of another."""
        is_asked = self.is_asked_time(named)
        return {
            "baseline": at_entry != self.wants_baseline,
            "asked time": is_asked is True,
            "other time": is_asked is False,
        }

    def is_asked_time(self, named: frozenset[float]) -> bool | None:
        """None, if either side names no time. Twelve weeks pass for three months."""
        return any(abs(a - b) <= 0.1 * a for a in self.times for b in named) if self.times and named else None

    def marks(self, tokens: list[str]) -> list[int | None]:
        """The arm that each token helps to name."""
        return [self._arm(mark) for mark in self._query.mark(tokens)]

    def _arm(self, mark: int) -> int | None:
        return None if not mark else self.experimental if mark > 0 else 1 - self.experimental

    def leaning(self, label: str) -> int | None:
        """The one arm that a label names, going by the article's own definitions of its groups."""
        if label not in self._leanings:
            said = [token for token in _tokens(label) if token not in "()[],"]
            if len(said) == 1 and len(said[0]) == 1 and said[0].isalpha():
                said = [{"I": "intervention", "C": "control"}.get(said[0], f"group_{said[0].lower()}")]
            said = [
                f"group_{token[1]}" if _NUMBERED.fullmatch(token) and token not in self._named else token
                for token in said
            ]
            said = ["group" if token.lower() == "condition" else token for token in said]
            named = set(self.marks([*said, "group"])) - {None}
            if not named and self.is_controlled and (own := [token for token in said if words.stem(token)]):
                role = _GENERIC_ARMS.get(own[0].lower()) if set(map(words.stem, own[1:])) <= _FILLER else None
                is_reference = (self.terms(label) & _REFERENCE).difference(self._arms[self.experimental])
                role = 1 if is_reference else role
                named = set() if role is None else {abs(self.experimental - role)}
            self._leanings[label] = named.pop() if len(named) == 1 else None
        return self._leanings[label]

    def _naming(self, label: str) -> frozenset[str]:
        """A label's terms, with the arm's word in place of a clipped one: "Pla" for placebo."""
        if label not in self._namings:
            found = set(self.terms(label))
            known = self._arms[0].keys() | self._arms[1].keys()
            for term in found - known - _FILLER:
                whole = [word for word in known if word.startswith(term)]
                if len(whole) == 1 and len(term) > 1 and term.isalpha() and term in map(str.lower, _tokens(label)):
                    found = found - {term} | {whole[0]}
            self._namings[label] = frozenset(found)
        return self._namings[label]

    def affinities(self, path: tuple[str, ...]) -> list[float]:
        """How well these labels name each arm, from about -1 to 2."""
        if path not in self._affinities:
            named = [label for label in path if len(label) < 160 and self._may_name_arm(label)]
            is_lacking = any(map(_LACKING.match, path))
            self._affinities[path] = [self._affinity(path, named, arm) if named or is_lacking else 0 for arm in (0, 1)]
        return self._affinities[path]

    def _may_name_arm(self, label: str) -> bool:
        terms = self._naming(label) - _STATISTICS
        is_group = any(term.startswith("group_") for term in terms)
        return is_group or not all(map(terms.isdisjoint, self._arms)) or self.leaning(label) is not None

    def _affinity(self, path: Sequence[str], labels: list[str], arm: int) -> float:
        mine, other = self._arms[arm], self._arms[1 - arm]
        # "No aspirin" holds the other arm's name and means the opposite.
        lacking = [self.terms(label) - _ABSENCE for label in path if _LACKING.match(label)]
        active = self._arms[self.experimental].keys()
        is_denied = any(terms - _FILLER and terms - _FILLER <= active | words.ACTIVE for terms in lacking)
        if is_denied and self.is_controlled and _ABSENCE.isdisjoint(active):
            return float(arm != self.experimental)
        terms = frozenset().union(*map(self._naming, labels))
        told, against, shared = self._overlap(terms, arm)
        leanings = {self.leaning(label) for label in labels} - {None}
        lean = 0.4 * ((arm in leanings) - (1 - arm in leanings))
        said = terms - _FILLER - words.ACTIVE
        # A label that holds nothing but this arm's words, such as "group C", names it however long its description.
        is_its_own = lean >= 0 and said <= mine.keys() and not all(t in other or words.is_number(t) for t in said)
        defined = max((self._defined(term, arm) for term in terms if term.startswith("group_")), default=0)
        if told <= 0.1 and lean <= 0 and defined < 0.4 and not is_its_own and (mine.keys() - other or not shared):
            return 0
        extra = [term for term in terms - _FILLER if term not in mine and not words.is_number(term)]
        return told - against + lean + 0.4 * (shared + defined) + 0.25 * is_its_own - 0.04 * min(len(extra), 4)

    def _overlap(self, terms: frozenset[str], arm: int) -> tuple[float, float, float]:
        """The shares that `terms` hold of this arm's own words, of the other's, and of those common to both."""
        mine, other = self._arms[arm], self._arms[1 - arm]
        told, against = (
            math.fsum(weight for term, weight in one.items() if term in terms and term not in two)
            / (math.fsum(weight for term, weight in one.items() if term not in two) or 1)
            for one, two in ((mine, other), (other, mine))
        )
        return told, against, math.fsum(weight for term, weight in mine.items() if term in terms and term in other)

    def _defined(self, name: str, arm: int) -> float:
        """How well the words around the first mentions of "group B" describe this arm, from -1 to 1."""
        fits = [
            (told - against if self._arms[arm].keys() - self._arms[1 - arm] - _ALONE else shared - against)
            for told, against, shared in (self._overlap(window, arm) for window in self.index.groups.get(name, ()))
        ]
        return (max(fits) + math.fsum(fits) / len(fits)) / 2 if fits else 0

    def arms_of(self, paths: Sequence[Sequence[str]], by_elimination: bool = True) -> list[int | None]:
        """The arm of each of a table's columns, or rows. Only the best fit counts, since a trial may have more arms."""
        scores = [self.affinities(tuple(path)) for path in paths]
        best = [max((s[arm] for s in scores if s[arm] > s[1 - arm]), default=0) for arm in (0, 1)]
        found = [
            next((arm for arm in (0, 1) if s[arm] > max(0.15, s[1 - arm], best[arm] - 0.03)), None) for s in scores
        ]
        known = set(found) - {None}
        if len(known) == 1 and by_elimination:
            return self._with_other_arm(paths, found, next(arm for arm in found if arm is not None))
        return found

    def by_role(self, paths: Sequence[Sequence[str]]) -> list[int | None]:
        """The arms of a table that calls them only "intervention" and "control", where the question has a control."""
        roles: list[int | None] = []
        for path in paths:
            said = [[role for role in (0, 1) if _ROLES[role].search(label)] for label in path if len(label) < 60]
            named = next((found for found in reversed(said) if found), [])
            roles.append(abs(self.experimental - named[0]) if len(named) == 1 and self.is_controlled else None)
        return roles if self._is_spoken_of(self.experimental) else [None] * len(paths)

    def sureness(self, path: Sequence[str], arm: int) -> float:
        """How plainly the labels name this arm and not the other, from 0 to 1."""
        is_defined = {self.leaning(label) for label in path if len(label) < 160} - {None} == {arm}
        return min(max(self.affinities(tuple(path))[arm], 0.7 * is_defined), 1)

    def _with_other_arm(self, paths: Sequence[Sequence[str]], found: list[int | None], known: int) -> list[int | None]:
        """Where just two groups are shown, the one that is left over is the other arm."""
        taken = {label for path, arm in zip(paths, found, strict=True) if arm is not None for label in path}
        names = [
            frozenset(term for label in path if label not in taken for term in self._group_terms(label))
            if arm is None and not any(_NO_ARM.search(label) for label in path)
            else frozenset()
            for path, arm in zip(paths, found, strict=True)
        ]
        left = [name for name in names if name]
        if len(set(left)) != 1 or len(left) != found.count(known) or not self._is_spoken_of(1 - known):
            return found
        return [1 - known if name else arm for name, arm in zip(names, found, strict=True)]

    def _group_terms(self, label: str) -> frozenset[str]:
        """ "Patients" names a group, though its only word is a stop word."""
        return self.terms(label) - _FILLER or frozenset(_PEOPLE.findall(label.lower()))

    def _is_spoken_of(self, arm: int) -> bool:
        """An arm that the article never speaks of is not the one left over."""
        mine = self._arms[arm]
        spoken = sum(weight for term, weight in mine.items() if term in self.index.frequency)
        return spoken > 0.5 or not words.CONTROL.isdisjoint(mine)
