"""Choose among the candidate results, and withhold what cannot be trusted."""

import re
from collections.abc import Sequence

from treatwise.evidence.article import Article, Question
from treatwise.evidence.direction import words
from treatwise.evidence.findings import ARMS, Evidence, Numbers, Quoted, Ratio
from treatwise.evidence.numbers import checks, ratios
from treatwise.evidence.numbers.candidates import Candidate, candidates
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.measures import Arm
from treatwise.evidence.numbers.sentences import findings
from treatwise.evidence.numbers.sizes import PAIRED, arm_sizes
from treatwise.evidence.numbers.tables import layouts
from treatwise.evidence.numbers.visits import BASELINE, times
from treatwise.evidence.numbers.weighing import chosen, ranked
from treatwise.evidence.numbers.wording import in_figures, mentions

_WORTH_A_LOOK = 0.15
_TURN = re.compile(r"\b(?:but|whereas|while)\b|\balthough\b[^()]{0,200}(?:\([^()]{0,200}\))?,")
_PART = re.compile(r"[Ss]ub-?group|subset")
_CLUSTERED = re.compile(r"[Cc]luster[ ,‐–-]{1,2}[Rr]andomi")


def extract_numbers(article: Article, question: Question, evidence: Sequence[Evidence] = ()) -> Numbers:
    """Each arm's numbers for the outcome, tied to their quotes. `evidence`, the best first, adds to the signs."""
    if question.intervention.casefold().split() == question.comparator.casefold().split():
        return Numbers(question.outcome_type)
    matcher = Matcher(article, question)
    tables = layouts(matcher)
    sizes = arm_sizes(matcher, tables)
    chances = ranked(candidates(matcher, tables, sizes, evidence))
    best = chosen(chances)
    if best is None:
        near = [found for chance, found in chances if chance >= _WORTH_A_LOOK]
        # A likely result with other sizes shows that the trial's may not be this outcome's.
        if any(_is_other_size(arm, stated) for found in near for arm, stated in zip(found.arms, sizes, strict=True)):
            sizes = [[], []]
        arms = [Arm({"group_size": stated[0]} if stated else {}) for stated in sizes]
        doubts = ["No result was found for each arm. The sizes are the trial's, and this outcome's may differ."]
        doubts *= all(sizes)
        if places := [found.pair.results[0].place for found in near]:
            doubts.append(f"No result is sure enough to give. Look at {'; '.join(dict.fromkeys(places))}.")
        return Numbers(question.outcome_type, _values(arms), _ratio(matcher, None), doubts)
    warnings = [*_checked(best), *(warning for arm in best.arms for warning in (*arm.warnings, *arm.notes))]
    if any(quoted.derived == PAIRED for arm in best.arms for quoted in arm.values.values()):
        warnings.append("The same people seem to be in both arms. Pooling treats the arms as independent.")
    if any(_CLUSTERED.search(p.text) for p in article.passages if p.part in ("title", "abstract")):
        warnings.append("This seems to be a cluster trial. Counts of people overstate its precision.")
    return Numbers(best.outcome_type, _values(best.arms), _ratio(matcher, best), list(dict.fromkeys(warnings)))


def _is_other_size(arm: Arm, stated: list[Quoted]) -> bool:
    return bool(stated) and arm.values.get("group_size", stated[0]).value != stated[0].value


def _values(arms: list[Arm]) -> dict[str, Quoted]:
    return {f"{side}_{name}": value for side, arm in zip(ARMS, arms, strict=True) for name, value in arm.values.items()}


def _checked(reading: Candidate) -> list[str]:
    """Warnings from the printed p-value. An unnamed spread that only fits it as a standard error is withheld."""
    arms, printed, place = reading.arms, reading.pair.p, reading.pair.results[0].place
    is_assumed = any(arm.is_assumed for arm in arms)
    warnings = [f"The article does not name the spread at {place}. It is taken as a standard deviation."] * is_assumed
    implied = checks.implied_p(arms)
    if printed is None or not checks.conflicts(implied, printed):
        return warnings
    stated = f"p {printed.relation or '='} {printed.value:g}"
    if is_assumed and not checks.conflicts(checks.implied_p(arms, as_errors=True), printed):
        for arm in arms:
            del arm.values["standard_deviation"]
        return [f"The spread at {place} fits {stated} only as a standard error, so it is withheld."]
    return [*warnings, f"These numbers give p = {implied:.2g}, but {place} reports {stated}. Check them."]


def _ratio(matcher: Matcher, best: Candidate | None) -> Ratio | None:
    """A ratio counts only if the counts, or else the wording, show that it is the right way round."""
    if best and best.outcome_type == "continuous":
        return None
    arms = best.arms if best else []
    if best and best.pair.ratio and checks.points_the_same_way(best.pair.ratio, arms):
        return best.pair.ratio
    found: list[tuple[float, Ratio]] = []
    for passage, _ in findings(matcher):
        text, done = in_figures(passage.text), 0
        printed = ratios.in_sentence(text, passage.text, passage.place)
        for start, end, ratio in printed:
            lead, done = _TURN.split(text[done:start])[-1] + text[start:end], end
            when = matcher.timing(bool(BASELINE.search(lead)), times(lead))
            fit = matcher.cover(matcher.terms(lead)) - when["baseline"] - when["other time"]
            by_counts = checks.points_the_same_way(ratio, arms) if arms else None
            by_words = _is_worded_for_intervention(matcher, text, start)
            # Several ratios in a sentence are of several arms or outcomes, and only counts can say which is which.
            is_plain = by_words and by_counts is None and len(printed) == 1 and not _PART.search(text)
            if fit >= 0.7 and (is_plain or (by_counts and by_words is not False)):
                found.append((fit, ratio))
    return max(found, key=lambda item: item[0])[1] if found else None


def _is_worded_for_intervention(matcher: Matcher, text: str, start: int) -> bool | None:
    """The reference is the arm that follows "than" or the like. None, if the wording does not say."""
    for stretch in (text[:start], text):
        tokens = words.tokens(stretch)
        named = mentions(matcher, tokens)
        references = {
            arm
            for k, (at, arm) in enumerate(named)
            if not words.THAN.isdisjoint(t.lower() for t in tokens[max(at - 7, named[k - 1][0] if k else 0) : at])
        }
        if len(references) == 1:
            return references == {1}
    # With no such word, the convention is the first arm against the second; it is trusted only against a control.
    order = list(dict.fromkeys(arm for _, arm in named))
    return order[0] == 0 if order and order[0] == matcher.experimental and matcher.is_controlled else None
