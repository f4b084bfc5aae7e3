"""Finds plans in wording that no rule knows, by the treatments that the words give away.

A contraindication gives the treatment away too, and cutting it would hide a confounder. So words are cut only where
they stand in the plan's place. Of any others the user must say which they are.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.errors import InputError, listing
from treatwise.estimation.planning import Plan
from treatwise.estimation.task import Check
from treatwise.language.tfidf import Counts, as_written
from treatwise.notes.columns.decisions import Decisions, decisions_of
from treatwise.notes.columns.inputs import Inputs
from treatwise.notes.columns.plans import phrases_pattern, terms_of
from treatwise.running.batches import one_thread

# The share of a word's notes that have one treatment, and its log likelihood ratio against the table's columns.
LEAKED = 0.97, 20.0  # among 4,000 words, chance gives this once in 100,000 studies
_SUSPECT = 0.9, 10.0  # looser, since the word's place must agree too
_AT_THE_END = 0.9  # of a word's notes
_LAST_SAID = 0.2  # of its notes, in which nothing later states the decision. A reason is followed by its decision.
_WITH_A_PLAN = 0.8  # of all the notes. Fewer may be notes from before the decision, which end in a finding.
_PLANS_FOUND = 0.5  # of all the notes, by the rules alone, which shows that these notes state their decisions
_SAME_NOTES = 0.8
_NAMED, _SUGGESTED = 3, 30


@dataclass(frozen=True)
class _Telling:
    """A word that all but fixes the treatment, where the table's columns do not."""

    term: str
    level: str
    share: float
    notes: Integers  # positions in `Inputs.known`, one for each decision


def plan_terms(plan: Plan, inputs: Sequence[Inputs]) -> dict[str, list[str]]:
    """By text, the words and pairs that state the decision at the end of a note, with the most distinct first."""
    found = dict[str, list[str]]()
    read = [each for each in inputs if each.gives_inputs and not each.settings.keep_plan and not each.inherited]
    with one_thread():
        for decisions in decisions_of(plan) if read else ():
            for each in read:
                if terms := _in_the_plan_s_place(each, *_telling(each, decisions, *_SUSPECT)):
                    found[each.name] = list(dict.fromkeys([*found.get(each.name, ()), *terms]))
    return found


def _in_the_plan_s_place(inputs: Inputs, telling: list[_Telling], notes: Integers) -> list[str]:
    if not telling:
        return []
    parts = [inputs.parts[k] for k in inputs.usable[notes]]
    suspects = {word.term for word in telling}
    endings = [[(line.decided, terms_of(line.text) & suspects) for line in part.ending] for part in parts]
    at_end = Counter(term for ending in endings for term in set().union(*(own for stated, own in ending if not stated)))
    placed = {word.term for word in telling if at_end[word.term] >= _AT_THE_END * len(word.notes)}
    said = [
        [set() if stated else own & placed for stated, own in ending if stated or own & placed] for ending in endings
    ]
    last = Counter(term for each in said if each for term in each[-1])
    words = [word for word in telling if last[word.term] >= _LAST_SAID * len(word.notes)]
    terms = list(dict.fromkeys(word.term for word in [*_distinct(words), *words]))
    chosen = set(terms)
    planned = [
        part.plan is not None or any(own & chosen for own in each) for part, each in zip(parts, said, strict=True)
    ]
    return terms if np.mean(planned) >= _WITH_A_PLAN else []


def leak_check(inputs: Inputs, decisions: Decisions) -> Check:
    """It refuses a text that gives the treatment away, unless the protocol says that the text holds no plan."""
    name, treatment = inputs.name, decisions.treatment.name
    if not (found := _distinct(_telling(inputs, decisions, *LEAKED)[0])):
        return Check("plan_leak", None, True, 0, 0, f"No word kept from “{name}” gives {treatment} away.")
    shown = (f"'{as_written(x.term)}' ({x.level} in {x.share:.0%} of {len(x.notes):,} notes)" for x in found[:_NAMED])
    message = f"Words kept from “{name}” give {treatment} away: {listing(list(shown))}."
    if inputs.settings.keep_plan:
        advice = "If they belong to a plan, remove `keep_plan`. Leave out under [eligibility] people with no choice."
        return Check("plan_leak", None, False, len(found), 0, f"{message} {advice}")
    message += " A plan among the inputs would make every estimate wrong."
    raise _plan_or_known(message, inputs, [word.term for word in found])


def check_cut(inputs: Inputs) -> None:
    """Refuse to cut notes that are not known to hold plans: they may end in the very finding that decides treatment."""
    settings = inputs.settings
    declared = settings.treatment_words or settings.plan_headings or settings.plan_phrases
    if inputs.cut and not declared and np.mean([part.plan is not None for part in inputs.parts]) < _PLANS_FOUND:
        shown = listing([repr(as_written(term)) for term in inputs.cut[:_NAMED]])
        message = (
            f"Most notes in “{inputs.name}” end in words that nearly settle the treatment, such as {shown}. A plan "
            "must be kept out of the inputs and a confounder must stay in, and the data cannot tell which these are."
        )
        raise _plan_or_known(message, inputs, inputs.cut[:_NAMED])  # the rest are then cut as before


def _plan_or_known(message: str, inputs: Inputs, terms: Sequence[str]) -> InputError:
    phrases = [*(inputs.settings.plan_phrases or ()), *(term.replace("no:", "") for term in terms[:_SUGGESTED])]
    return InputError(
        f"{message} If these belong to the plan, name its heading in `plan_headings`, or say plan_phrases = "
        f"{json.dumps(phrases, ensure_ascii=False)}. Put any that was known before the decision, such as a "
        "contraindication, in `known_phrases` instead, and leave out under [eligibility] people with no choice."
    )


def _distinct(telling: list[_Telling]) -> list[_Telling]:
    """Without the words whose notes are mostly those of earlier ones."""
    seen, kept = set[int](), []
    for word in telling:
        if len(seen.intersection(word.notes.tolist())) < _SAME_NOTES * len(set(word.notes.tolist())):
            seen.update(word.notes.tolist())
            kept.append(word)
    return kept


def _telling(inputs: Inputs, decisions: Decisions, least: float, surest: float) -> tuple[list[_Telling], Integers]:
    """Surest first; and the notes that were looked at, which are not those that `known_phrases` explain."""
    kept, notes = inputs.notes_on(decisions.panel, decisions.rows)
    if inputs.known_phrases:
        explains = phrases_pattern(inputs.known_phrases).search
        open_ = np.array([not explains(inputs.known[note]) for note in notes], dtype=bool)
        kept, notes = kept[open_], notes[open_]
    counts = Counts(inputs.counts.terms, inputs.counts.matrix[notes]).common(decisions.panel.who[decisions.rows[kept]])
    if not counts.terms:
        return [], notes
    holds = (counts.matrix > 0).astype(float).tocsc()
    holders = np.diff(holds.indptr)

    def among_holders(chances: Floats) -> Floats:
        return np.asarray(np.clip(chances[:, kept] @ holds / holders, 1e-9, 1 - 1e-9))

    share, expected = among_holders(decisions.taken.astype(float)), among_holders(decisions.without)
    evidence = holders * (share * np.log(share / expected) + (1 - share) * np.log((1 - share) / (1 - expected)))
    places = np.argwhere((share >= least) & (share - expected > 0.1) & (evidence > surest)).tolist()
    places.sort(key=lambda at: (-evidence[*at].round(6), -len(counts.terms[at[1]])))
    rows = np.split(holds.indices, holds.indptr[1:-1])
    return [_Telling(counts.terms[k], decisions.labels[at], share[at, k], notes[rows[k]]) for at, k in places], notes
