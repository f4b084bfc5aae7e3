"""The computed answer to each intent. Every number and recommendation in a reply is written here, from `Answer`."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from treatwise.decision.answer import Answer, Figure, Risk
from treatwise.decision.deciding import answer_for
from treatwise.decision.durations import span
from treatwise.decision.model import DecisionModel
from treatwise.decision.patients import DAYS, NotApplicable, label_of
from treatwise.decision.schema import PatientField
from treatwise.decision.wording import capital, days, joined, rounded, supposing, value_text
from treatwise.errors import InputError
from treatwise.report.decision_aid import PEOPLE, aid_for, figure_value
from treatwise.web.conversation.reading import Reading
from treatwise.web.conversation.shapes import Citation, Intent
from treatwise.web.conversation.supposing import Changes
from treatwise.web.conversation.trials import Library, passages

NOT_CAUSAL = (
    "This is the model's behaviour for someone with those details. It is not a causal effect: "
    "it does not say what making the change would do to you."
)
ONLY_COUNTED = "Only what this model counts is listed. There may be other harms: ask your clinician or pharmacist."
FOUND_BY_WORDS = (
    "The library's passages were found by their words, and may be about other kinds of patient or other comparisons. "
    "They do not enter the calculation."
)
_SLIGHT = 1e-6  # of a risk, or of a day

ASKED: dict[Intent, str] = {
    "advice": "What would you do?",
    "why": "Why?",
    "benefits": "What are the benefits?",
    "harms": "What are the side effects?",
    "risks": "What are my chances with each option?",
    "nothing": "What if I do nothing?",
    "evidence": "What did the trials find?",
    "certainty": "How sure are you?",
    "reversal": "What would change the answer?",
    "guideline": "What does the guideline say?",
}


@dataclass(frozen=True)
class Told:
    text: list[str]  # each paragraph is true when read alone, since a chat model may quote one
    labels: list[str] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)


@dataclass(frozen=True)
class Consult:
    model: DecisionModel
    answer: Answer
    library: Library | None

    @property
    def standing(self) -> str:
        hedges = ["provisional"] * self.answer.provisional + ["a close call"] * self.answer.close_call
        phrase = self.model.option(self.answer.recommended).phrase
        return f"With your details as entered, the calculation favours {phrase}{f' ({joined(hedges)})' * bool(hedges)}."

    def chances(self, answer: Answer, wanted: Callable[[Risk], bool], only: int | None = None) -> list[str]:
        """A paragraph for each outcome that is `wanted` under some option, in the decision aid's own numbers."""
        rows, lines = aid_for(answer).outcomes, []
        for risks in zip(*(option.risks for option in answer.options), strict=True):
            label = capital(risks[0].label)
            row = next((row for row in rows if row.label == label or row.label.startswith(f"{label} (")), None)
            if row is None or not any(map(wanted, risks)):
                continue
            parts = []
            for k, (option, crowd) in enumerate(zip(answer.options, row.crowds, strict=True)):
                change = f", which is {crowd.change.splitlines()[0]}" if crowd.change and only is None else ""
                parts += [f"{crowd.risk.value} in {PEOPLE} with “{option.label}”{change}"] * (only in (None, k))
            when = f"within {span(risks[0].years)}" if risks[0].years else "at once"
            lines.append(f"{label} {when}: {'; '.join(parts)}.")
        return lines


def as_asked(model: DecisionModel, reading: Reading) -> str:
    """The plain question that a reading stands for. The rules read it back to the same intent."""
    if reading.intent != "what_if":
        return ASKED[reading.intent]
    parts = (_condition(name, model.file.patient[name], value) for name, value in reading.changes.items())
    mine = re.sub(r"\byour\b", "my", re.sub(r"\byou\b", "I", " and ".join(parts)))
    return f"What if {mine}?"


def _condition(name: str, field: PatientField, value: float | bool | str) -> str:
    """The words after "if", as said to the patient."""
    if not isinstance(value, bool) or (field.if_true if value else field.if_false):
        return supposing(name, field, value)
    if value:
        return f"you had {label_of(name, field)}"
    if said := re.fullmatch(r"you (were|had) (.+)", field.if_true or ""):
        return f"you {'were not' if said[1] == 'were' else 'did not have'} {said[2]}"
    return f"you did not have {label_of(name, field)}"


def told(consult: Consult, reading: Reading) -> Told:
    if reading.intent == "what_if":
        return _what_if(consult, reading.changes)
    found = _TELLERS[reading.intent](consult, reading.outcomes)
    return Told(found.text, [*found.labels, *consult.answer.warnings], found.citations)


def _what_if(consult: Consult, changes: Changes) -> Told:
    model, now, fields = consult.model, consult.answer, consult.model.file.patient
    unchanged = f"Your consult has not been changed. {consult.standing}"
    moved = {name: value for name, value in changes.items() if value != now.patient.get(name)}
    if not moved:
        return Told(["That is what the consult already holds, so nothing would differ.", consult.standing])
    lead = "If " + " and ".join(
        _condition(name, fields[name], value)
        + (
            f" in place of {value_text(fields[name], now.patient[name])}"
            if name in now.patient and not isinstance(value, bool)
            else ""
        )
        for name, value in moved.items()
    )
    try:
        then = answer_for(model, now.patient | moved, {name: now.preferences[name] for name in now.own_preferences})
    except NotApplicable as outside:
        return Told([f"{lead}, you would be outside the model's range. {outside}", unchanged], [NOT_CAUSAL])
    except InputError as error:
        return Told([f"{lead}, the model gives no answer: {error}", unchanged], [NOT_CAUSAL])
    verdict = "would stay the same" if then.recommended == now.recommended else "would change"
    text = [f"{lead}, the model's answer {verdict}. {then.summary} {' '.join(then.remarks)}".strip()]
    text += [f"In this what-if: {line}" for line in consult.chances(then, _moved_from(now))]
    unchanged = f"Your consult has not been changed. With your details as entered: {now.summary}"
    return Told([*text, unchanged], [NOT_CAUSAL, *then.warnings])


def _moved_from(now: Answer) -> Callable[[Risk], bool]:
    """Whether a risk would print differently from each that the consult shows for its outcome."""
    shown = {(risk.outcome, rounded(risk.risk)) for option in now.options for risk in option.risks}
    return lambda risk: (risk.outcome, rounded(risk.risk)) not in shown


def _advice(consult: Consult, _: Collection[str]) -> Told:
    answer = consult.answer
    own = "I have no view of my own: this is the calculation's answer, and the choice is for you and your clinician."
    return Told([answer.summary, *(x.sentence for x in answer.provisional_ranges), *answer.remarks], [own])


def _why(consult: Consult, _: Collection[str]) -> Told:
    answer, model = consult.answer, consult.model
    parts = sorted(answer.contributions_days.items(), key=lambda part: -abs(part[1]))
    causes = {outcome.label: f"its effect on {outcome.label}" for outcome in model.outcomes}
    gains, costs = (
        joined([f"{days(x / DAYS)} from {causes.get(label, label)}" for label, x in parts if x * sign > _SLIGHT])
        for sign in (1, -1)
    )
    winner, rival = model.option(answer.recommended).phrase, model.option(answer.runner_up).phrase
    balance = f"In healthy life, against {rival}, {winner} gains {gains or 'nothing'}. It loses {costs or 'nothing'}."
    deciding = [t.sentence for t in answer.thresholds if t.value is not None and not t.remote]
    return Told([answer.summary, balance, *deciding, *answer.remarks])


def _worse(risk: Risk) -> bool:
    return (-risk.change if risk.good else risk.change) > _SLIGHT


def _better(risk: Risk) -> bool:
    return (risk.change if risk.good else -risk.change) > _SLIGHT


def _with_sources(consult: Consult, wanted: Callable[[Risk], bool], none: str, labels: list[str]) -> Told:
    names = {risk.outcome for option in consult.answer.options for risk in option.risks if wanted(risk)}
    lines = consult.chances(consult.answer, wanted) or [none]
    return Told([*lines, consult.standing], labels, [_cited(figure) for figure in _effects(consult, names)])


def _harms(consult: Consult, _: Collection[str]) -> Told:
    none = f"For you, the model counts no outcome that is worse than with {consult.model.options[0].phrase}."
    found = _with_sources(consult, _worse, none, [ONLY_COUNTED])
    burdens = [f"The model also counts {r.label}, as {r.text}." for r in consult.answer.ratings if r.kind == "burden"]
    return Told([*found.text[:-1], *burdens, found.text[-1]], found.labels, found.citations)


def _benefits(consult: Consult, _: Collection[str]) -> Told:
    none = f"For you, the model counts no outcome that is better than with {consult.model.options[0].phrase}."
    found = _with_sources(consult, _better, none, [])
    return Told([*found.text[:-1], f"With the harms counted too: {consult.answer.summary}"], [], found.citations)


def _risks(consult: Consult, outcomes: Collection[str]) -> Told:
    none = "The model counts no chance of that for you."
    return _with_sources(consult, lambda risk: not outcomes or risk.outcome in outcomes, none, [])


def _nothing(consult: Consult, outcomes: Collection[str]) -> Told:
    model = consult.model
    for k, (name, option) in enumerate(model.file.options.items()):
        if not (option.burden or option.loss or any(name in outcome.effects for outcome in model.outcomes)):
            nearest = f"The model's nearest option to doing nothing is “{model.options[k].label}”."
            lines = consult.chances(consult.answer, lambda risk: not outcomes or risk.outcome in outcomes, only=k)
            return Told([nearest, *lines, consult.answer.summary])
    options = joined([option.phrase for option in model.options])
    return Told([f"The model has no option of doing nothing. It compares {options}.", consult.standing])


def _effects(consult: Consult, outcomes: Collection[str]) -> list[Figure]:
    model = consult.model
    labels = {
        model.quantities[e.quantity].label for x in model.outcomes if x.name in outcomes for e in x.effects.values()
    }
    return [figure for figure in consult.answer.figures if figure.label in labels]


def _cited(figure: Figure) -> Citation:
    text = f"{capital(figure.label)}{f' is {figure_value(figure)}' * (figure.value is not None)}."
    assumed = f" Assumed: {figure.assumption}" if figure.assumption else ""
    return Citation(text=text + assumed, source=figure.source or "An assumption, with no source", verbatim=False)


def _evidence(consult: Consult, outcomes: Collection[str]) -> Told:
    model = consult.model
    chosen = [outcome for outcome in model.outcomes if not outcomes or outcome.name in outcomes]
    figures = _effects(consult, [outcome.name for outcome in chosen])
    text = [
        f"{capital(x.label)} is {figure_value(x)}"
        + (f". Source: {x.source.rstrip('.')}." if x.source else ", which is assumed.")
        for x in figures
    ] or ["The model holds no trial result for that."]
    if any(" ratio " in figure.label for figure in figures):
        text.append("A ratio under 1 means that the outcome is less common with that option, and over 1 more common.")
    quoted = passages(consult.library, model, chosen) if consult.library else []
    if consult.library is None:
        labels = []
    elif quoted:
        labels = [FOUND_BY_WORDS]
    else:
        labels = ["No passage in the library names both an option and an outcome of this model."]
    return Told([*text, consult.standing], labels, [*map(_cited, figures), *quoted])


def _certainty(consult: Consult, _: Collection[str]) -> Told:
    answer = consult.answer
    text = [answer.summary, answer.information_sentence, *(x.sentence for x in answer.provisional_ranges)]
    limit = "This leaves out error in any risk score and in the model's structure, so it is less sure than it looks."
    return Told([*text, *filter(None, [answer.assumed_sentence])], [limit])


def _reversal(consult: Consult, _: Collection[str]) -> Told:
    aid, fields = aid_for(consult.answer), consult.model.file.patient
    text = [consult.standing, *aid.thresholds, *aid.reversals]
    if fixed := [label_of(name, x) for name, x in fields.items() if x.fixed and not x.optional]:
        text.append(f"That search holds {joined(fixed)} fixed. You can ask a what-if about any detail.")
    return Told(text, [NOT_CAUSAL])


def _guideline(consult: Consult, _: Collection[str]) -> Told:
    if not (guideline := consult.model.file.guideline):
        return Told(["This model holds no guideline.", *consult.answer.remarks, consult.standing])
    verdict, reasons = aid_for(consult.answer).heuristics[-1]
    cited = Citation(text=guideline.name, source=guideline.source, verbatim=False)
    return Told([f"{consult.standing} {verdict} {reasons}", *consult.answer.remarks], [], [cited])


_TELLERS: dict[Intent, Callable[[Consult, Collection[str]], Told]] = {
    "advice": _advice,
    "why": _why,
    "benefits": _benefits,
    "harms": _harms,
    "risks": _risks,
    "nothing": _nothing,
    "evidence": _evidence,
    "certainty": _certainty,
    "reversal": _reversal,
    "guideline": _guideline,
}
