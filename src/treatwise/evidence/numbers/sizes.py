"""The size of each arm, from wherever the article gives it."""

import re
from collections import defaultdict

from treatwise.evidence.direction.index import METHODS
from treatwise.evidence.findings import Quoted
from treatwise.evidence.numbers.amounts import PEOPLE
from treatwise.evidence.numbers.cells import sheets, size_in
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.stated_sizes import allotted_sizes, likely_sizes
from treatwise.evidence.numbers.tables import Layout, implied_sizes, is_of_subgroup, table_sizes
from treatwise.evidence.numbers.visits import is_visit
from treatwise.evidence.numbers.wording import in_figures

PAIRED = "the same people are in both arms"
_N = r"(?<![\w.,/-])(\d{1,3}(?:,\d{3})+|\d{1,6})(?![.,]?\d)"
LEAST_SUPPORT = 0.65
_LEAST_RIVAL = 0.25  # a size this likely is tried against percentages, and keeps the first from being certain
_EVERYONE = re.compile(
    rf"{_N}(?! (?:h|min|hours?|days?|weeks?|months?|years?)\b)(?: [a-zA-Z,-]{{1,20}}){{0,3}}"
    rf" (?:{PEOPLE}|males|females)\b"
)
_PAIRED = re.compile(
    r"cross-? ?over (?:design|study|trial|fashion|manner)|counter-?balanced|split-(?:mouth|face)"
    r"|within-subjects? (?:design|experiment)|on \w+ (?:separate|different) (?:occasions|days)[^.]{0,80}random"
    r"|in (?:a )?random(?:i[sz]ed)? (?:order|sequence)",
    re.IGNORECASE,
)
_EQUALLY = re.compile(r"\b(\d) equal(?:ly)?(?:[ -]sized)? (?:\w+ )?groups|equally (?:\w+ ){1,2}(\d) (?:\w+ )?groups")
_SUBGROUP = re.compile(r"\b(?:in|among) (?:the )?(women|men|females|males|girls|boys)\b|\bsubgroup")
_SEVERAL_GROUPS = re.compile(r"andomi|groups|placebo")
_SEXES = re.compile(r"\b(?:women|men|females|males|girls|boys)\b")
_UNION = re.compile(r" or |;")
_EVERY_GROUP = re.compile(r"\b(?:total|overall|all)\b", re.IGNORECASE)


def _in_prose(matcher: Matcher) -> list[tuple[int, Quoted, float]]:
    """Each size, by arm, with its best chance."""
    said = allotted_sizes(matcher) + likely_sizes(matcher)
    votes: dict[tuple[int, float], tuple[int, Quoted, float]] = {}
    for chance, *both in sorted(said, key=lambda item: -item[0]):
        for arm, size in enumerate(both):
            votes.setdefault((arm, size.value), (arm, size, chance))
    return list(votes.values())


def _all_alike(matcher: Matcher) -> Quoted | None:
    """Where the first table of sizes gives every group the same, it does not matter which group is which."""
    if _UNION.search(f"{matcher.question.intervention} {matcher.question.comparator}"):
        return None
    for sheet in sheets(matcher.article):
        place = f"{sheet.table.label or 'Table'}, heading"
        named = {labels for labels in sheet.columns.values() if not any(map(_EVERY_GROUP.search, labels))}
        if sized := {labels: size for labels in sorted(named) if (size := size_in(labels, place))}:
            groups = {tuple(label for label in labels[:2] if not is_visit(label)) for labels in sized} - {()}
            is_alike = len(groups) > 1 and len({size.value for size in sized.values()}) == 1
            return next(iter(sized.values())) if is_alike else None
    return None


def _from_total(matcher: Matcher) -> Quoted | None:
    """The whole sample if everyone was in both arms, or its share if the groups are said to be equal."""

    design = [p for p, at in zip(matcher.article.passages, matcher.index.sections, strict=True) if at == METHODS]
    opening = [p for p in matcher.article.passages if p.part in ("title", "abstract")]
    totals = ((p, found) for p in opening if (found := _EVERYONE.search(in_figures(p.text))))
    passage, found = next(totals, (None, None))
    if passage is None or found is None or (total := int(found[1].replace(",", ""))) < 4:
        return None
    is_one_group = matcher.is_before_and_after and not any(_SEVERAL_GROUPS.search(p.text) for p in opening)
    if is_one_group or any(_PAIRED.search(p.text) for p in (*opening, *design)):
        return Quoted(total, passage.text, passage.place, PAIRED)
    for text in (in_figures(p.text) for p in (*opening, *design) if "equal" in p.text):
        if (equal := _EQUALLY.search(text)) and (groups := int(equal[1] or equal[2])) > 1 and not total % groups:
            return Quoted(total // groups, passage.text, passage.place, f"{total} in {groups} equal groups")
    return None


def arm_sizes(matcher: Matcher, layouts: list[Layout]) -> list[list[Quoted]]:
    """For each arm, the sizes that the article gives, the best attested first."""
    part = _SUBGROUP.search(matcher.question.outcome)
    if part and set(_SEXES.findall(matcher.article.title.lower())) != {part[1]}:
        return [[], []]  # the trial's sizes are not those of its women or its men
    votes = _in_prose(matcher)
    weight = 5.0  # the first table is most often of everyone
    for layout in layouts:
        stated = {(arm, size.value): size for arm, size in table_sizes(layout)}
        # Several sizes for one arm are those of its parts, or of its visits.
        share = weight / 2 if len(stated) <= 2 else min(weight / len(stated), 0.6)
        share *= 0.25 if is_of_subgroup(layout) else 1
        votes += [(arm, size, share) for (arm, _), size in stated.items()]
        weight = 4.0 if stated else weight
        if not stated and not is_of_subgroup(layout):
            implied = {(arm, size.value): size for arm, size in implied_sizes(layout)}
            if sorted(arm for arm, _ in implied) == [0, 1]:
                votes += [(arm, size, 1) for (arm, _), size in implied.items()]
    is_stated = {arm for arm, _, weight in votes if weight >= LEAST_SUPPORT} == {0, 1}
    if not is_stated and (size := _all_alike(matcher) or _from_total(matcher)):
        votes = [(arm, size, 1) for arm in (0, 1)]
    ranked, strongest = [], []
    for wanted in (0, 1):
        support: dict[float, float] = defaultdict(float)
        first: dict[float, Quoted] = {}
        for arm, size, weight in votes:
            if arm == wanted:
                support[size.value] += weight
                first.setdefault(size.value, size)
        order = sorted(support, key=support.__getitem__, reverse=True)
        strongest.append(max(support.values(), default=0))
        ranked.append([first[value] for value in order if support[value] >= _LEAST_RIVAL])
    # One arm's size alone, or two far apart on weak evidence, is more often a miscount than the design.
    if min(strongest) < LEAST_SUPPORT:
        return [[], []]
    best = [sizes[0].value for sizes in ranked]
    ranked = [[sizes[0], *(size for size in sizes[1:] if size.value not in best)] for sizes in ranked]
    smaller, larger = sorted(best)
    return ranked if larger <= 4 * smaller or min(strongest) >= 0.7 else [[], []]
