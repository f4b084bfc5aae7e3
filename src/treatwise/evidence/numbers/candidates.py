"""Every reading of the article that may answer the question, each with the signs for and against it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import nlargest
from typing import Literal

from treatwise.evidence.findings import Evidence, Quoted
from treatwise.evidence.numbers import checks, legends
from treatwise.evidence.numbers.amounts import NUMBER, Form, number
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.measures import Arm, counted, measured
from treatwise.evidence.numbers.results import Pair
from treatwise.evidence.numbers.sentences import findings, sentence_pairs
from treatwise.evidence.numbers.tables import Layout, table_pairs
from treatwise.evidence.numbers.wording import LONGEST, in_figures, parsed

_HINTS = 3
_MOST_SUBJECTS, _MOST_SENTENCES = 25, 10
_CITATION = re.compile(r"[Tt]ables?\s(\d{1,2})")
_FIGURE = re.compile(NUMBER)


@dataclass(frozen=True)
class Candidate:
    pair: Pair
    outcome_type: Literal["binary", "continuous"]
    arms: list[Arm]
    signs: dict[str, float]

    @cached_property
    def answer(self) -> tuple[str, float, float]:
        """The outcome's type, and each arm's events or mean, or else its printed figure."""
        first, second = (
            found.value if (found := arm.values.get("events") or arm.values.get("mean")) else result.amount.value
            for arm, result in zip(self.arms, self.pair.results, strict=True)
        )
        return self.outcome_type, first, second

    def repeats(self, other: "Candidate") -> bool:
        """Whether both give one result, though one rounds it or gives only its percentage."""
        return self.answer == other.answer or (
            self.outcome_type == other.outcome_type
            and all(
                mine and theirs and abs(mine[0] - theirs[0]) <= 0.5001 * 10 ** -min(mine[1], theirs[1])
                for mine, theirs in zip(self._levels, other._levels, strict=True)
            )
            and self.pair.in_table != other.pair.in_table
        )

    @cached_property
    def _levels(self) -> list[tuple[float, int] | None]:
        """Each arm's mean or percentage, and the decimals to which it is known."""
        levels: list[tuple[float, int] | None] = []
        for arm, amount in zip(self.arms, (result.amount for result in self.pair.results), strict=True):
            if self.outcome_type == "continuous" or amount.is_percent:
                levels.append((amount.value, amount.decimals))
            elif "events" in arm.values and "group_size" in arm.values:
                levels.append((100 * arm.values["events"].value / arm.values["group_size"].value, 2))
            else:
                levels.append(None)
        return levels


def candidates(
    matcher: Matcher, tables: list[Layout], sizes: list[list[Quoted]], evidence: Sequence[Evidence]
) -> list[Candidate]:
    hints = [hint for hint in evidence[:_HINTS] if len(hint.passage.text) <= LONGEST]
    hinted = [hint.passage for hint in hints]
    said = nlargest(_MOST_SENTENCES, findings(matcher, hinted[:2]), key=lambda found: (found[0] in hinted, found[1]))
    quoted = {form for p in hinted[:2] if p.row is None for *_, said in parsed(p.text).amounts for form in said.forms}
    places = {passage.place for passage in hinted} | {place for table in tables for place in _quoted(table, quoted)}
    subjects = [visits for table in tables for visits in table_pairs(matcher, table, places)]
    subjects.sort(key=lambda visits: (visits[0].results[0].place not in places, -visits[0].signs["table fit"]))
    subjects = subjects[:_MOST_SUBJECTS]
    in_prose = [pair for passage, cover in said for pair in sentence_pairs(matcher, passage, cover)]
    in_hints = [(_figures(hint.passage.text), hint) for hint in hints]
    in_findings = [(_figures(passage.text), cover) for passage, cover in said] if subjects else []
    best_fit = max((visits[0].signs["table fit"] for visits in subjects), default=0)
    best_clause = max((pair.signs.get("clause", 0) for pair in in_prose), default=0)
    cited = {k for passage in hinted[:2] for k in _CITATION.findall(passage.text)}
    found = []
    for visits in [*subjects, *([pair] for pair in in_prose)]:
        signs: dict[str, float] = {"before and after": matcher.is_before_and_after}
        if visits[0].in_table:
            fit = visits[0].signs["table fit"]
            signs["behind in tables"] = best_fit - fit
            signs["best in tables"] = fit > best_fit - 0.01
            signs["rivals"] = math.log(sum(abs(other[0].signs["table fit"] - fit) < 0.05 for other in subjects))
            signs["cited"] = any(visits[0].results[0].place.startswith(f"Table {k},") for k in cited)
            signs["also in prose"] = max((c for figures, c in in_findings if _prints(figures, visits)), default=0)
        else:
            signs["best in prose"] = visits[0].signs.get("clause", 0) > best_clause - 0.01
        if hints:
            scores = [hint.score for figures, hint in in_hints if _prints(figures, visits)]
            signs["ranked" if scores else "not ranked"] = 1
            signs |= {"rank": max(scores, default=0), "ranked first": _prints(in_hints[0][0], visits)}
        # The wanted visit, or failing that the next that can be read.
        readings = next(filter(None, (list(_readings(matcher, pair, sizes)) for pair in visits)), [])
        found += [replace(reading, signs=reading.signs | signs) for reading in readings]
    return found


def _quoted(layout: Layout, forms: set[Form]) -> set[str]:
    """The rows that hold a result which the best passages print, whatever their labels."""
    return {
        found.place for found in layout.sheet.results.values() if forms and not forms.isdisjoint(found.amount.forms)
    }


def _figures(text: str) -> set[float]:
    return {abs(number(figure)) for figure in _FIGURE.findall(in_figures(text))}


def _prints(figures: set[float], visits: list[Pair]) -> bool:
    """Whether a passage prints both arms' results at any visit, be it as counts or as percentages."""
    for pair in visits:
        first, second = (
            figures & {abs(amount.value), amount.share[0] if amount.share else amount.bracketed}
            for amount in (result.amount for result in pair.results)
        )
        if first and second:
            return True
    return False


def _readings(matcher: Matcher, pair: Pair, sizes: list[list[Quoted]]) -> Iterator[Candidate]:
    both, wanted = list(zip(pair.results, sizes, strict=True)), matcher.question.outcome_type
    if wanted != "continuous":
        arms = [arm for result, stated in both if (arm := counted(result, pair, stated))]
        if len(arms) == 2:
            # A size that one arm's percentage contradicts casts doubt on the other's count.
            if any("events" not in arm.values for arm in arms):
                for arm in arms:
                    if not arm.is_confirmed:
                        arm.values.pop("events", None)
            signs = {"counts": 1.0, "confirmed": all(arm.is_confirmed for arm in arms)}
            signs["called a mean"] = legends.says_mean(pair.legends[:-2] if pair.in_table else pair.legends[:1])
            signs["bare count"] = all(r.amount.shape == "bare" for r in pair.results) and not _is_derived(arms)
            signs["type fits"] = 1 if wanted else matcher.wants_counts
            yield Candidate(pair, "binary", arms, pair.signs | signs | _shared_signs(pair, arms, sizes))
    if wanted != "binary":
        convention = legends.convention(matcher.article)
        arms = [arm for result, stated in both if (arm := measured(result, pair, stated, convention))]
        if len(arms) == 2:
            signs = {"percentage": any(r.amount.is_percent and r.amount.spread is None for r in pair.results)}
            signs["may be a count"] = all(result.amount.bracketed is not None for result in pair.results)
            signs["type fits"] = 1 if wanted else -matcher.wants_counts
            yield Candidate(pair, "continuous", arms, pair.signs | signs | _shared_signs(pair, arms, sizes))


def _is_derived(arms: list[Arm]) -> bool:
    return any(quoted.derived for arm in arms for quoted in arm.values.values())


def _shared_signs(pair: Pair, arms: list[Arm], sizes: list[list[Quoted]]) -> dict[str, float]:
    amount = pair.results[0].amount
    shares = [
        arm.values["group_size"].value / stated[0].value
        for arm, stated in zip(arms, sizes, strict=True)
        if stated and "group_size" in arm.values
    ]
    return {
        "far from the trial's size": any(not 0.6 < share < 1.3 for share in shares),
        "contradicts p": pair.p is not None and checks.conflicts(checks.implied_p(arms), pair.p),
        "identical": pair.in_table and pair.results[0].amount == pair.results[1].amount and bool(amount.decimals),
        "with a spread": amount.spread is not None and all("mean" in arm.values for arm in arms),
        "unlike shapes": pair.results[0].amount.shape != pair.results[1].amount.shape,
    }
