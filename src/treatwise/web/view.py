"""Lays an answer out as the words, icon counts and gauges that the page shows."""

from collections.abc import Mapping
from typing import Literal

from treatwise.decision.answer import Answer, Rating
from treatwise.decision.durations import span
from treatwise.decision.model import DecisionModel
from treatwise.decision.patients import label_of
from treatwise.decision.wording import capital, rating_text, value_text
from treatwise.report.decision_aid import PEOPLE, Aid, Crowd, OutcomeRow, aid_for
from treatwise.web.conversation.replying import suggestions
from treatwise.web.form import SLIDER_SCALE, slider_for, with_written_unit
from treatwise.web.preferences import contradictions
from treatwise.web.shapes import Frame, Gauge, Icons, OptionView, OutcomeView, Tick, Verdict, View
from treatwise.web.sources import Trials, behind, sources_for

_REVERSALS = "These show how the model behaves for a different patient, not what making the change would do for you."
_SLIGHT = 1e-9


def view_of(model: DecisionModel, answer: Answer, trials: Trials, written: Mapping[str, object]) -> View:
    aid, guideline = aid_for(answer), model.file.guideline
    return View(
        recommended=answer.recommended,
        recommended_label=model.option(answer.recommended).label,
        labels=aid.labels,
        summary=aid.summary,
        warnings=answer.warnings,
        remarks=remarks_on(answer),
        contradictions=contradictions(model, {name: answer.preferences[name] for name in answer.own_preferences}),
        options=[OptionView(name=x.name, row=row) for x, row in zip(answer.options, aid.options, strict=True)],
        options_note=aid.options_note,
        denominator=PEOPLE,
        frames=_frames(model, aid),
        key=aid.key,
        outcomes_note=aid.outcomes_note,
        gauges=[_gauge(model, answer, rating) for rating in answer.ratings],
        thresholds=aid.thresholds,
        reversals=aid.reversals,
        other_reversals=aid.other_reversals,
        reversals_note=_REVERSALS,
        heuristics=[
            Verdict(
                name=heuristic.name,
                guideline=bool(guideline and guideline.name == heuristic.name),
                agrees=heuristic.agrees,
                verdict=verdict,
                reasons=reasons,
                sources=[k for k, figure in enumerate(answer.figures) if figure.label == heuristic.name],
            )
            for heuristic, (verdict, reasons) in zip(answer.heuristics, aid.heuristics, strict=True)
        ],
        information=answer.information_sentence,
        sources=sources_for(answer, trials),
        patient=_patient(model, answer, written),
        own_ratings=aid.own_ratings,
        basis=aid.basis,
        questions=suggestions(model, answer.patient),
    )


def _patient(model: DecisionModel, answer: Answer, written: Mapping[str, object]) -> str:
    given = ((name, x, answer.patient[name]) for name, x in model.file.patient.items() if name in answer.patient)
    parts = (
        f"{label_of(name, field)}: {with_written_unit(value_text(field, value), field, value, written.get(name))}"
        for name, field, value in given
    )
    return capital("; ".join(parts))


def remarks_on(answer: Answer) -> list[str]:
    provisional = [unrated.sentence for unrated in answer.provisional_ranges]
    return [*answer.remarks, *provisional, *filter(None, [answer.assumed_sentence])]


def spanned(answer: Answer, row: OutcomeRow) -> str:
    """An outcome's label with its span. That of one counted for less than the horizon has it already."""
    return row.label if row.years < answer.model.horizon_years else f"{row.label} {_when(row.years)}"


def _when(years: float) -> str:
    return f"over {span(years)}" if years else "at once"


def _frames(model: DecisionModel, aid: Aid) -> list[Frame]:
    """A shorter count is not stretched to the horizon, which would invent a risk. It is drawn apart."""
    horizon, frames = aid.answer.model.horizon_years, []
    for years in sorted({row.years for row in aid.outcomes}, reverse=True):
        caution = None
        if 0 < years < horizon:
            caution = (
                f"Counted for the first {span(years)} only, not {span(horizon)}. The model counts none after that, "
                "so do not compare these pictures directly with those for another span."
            )
        elif not years:
            caution = f"These happen at the start, not over {span(horizon)}."
        outcomes = [_outcome(model, aid.answer, row) for row in aid.outcomes if row.years == years]
        heading = f"Of {PEOPLE} people like you, {_when(years)}"
        frames.append(Frame(years=years, heading=heading, caution=caution, outcomes=outcomes))
    return frames


def _outcome(model: DecisionModel, answer: Answer, row: OutcomeRow) -> OutcomeView:
    changes = [risk.change for option in answer.options for risk in option.risks if risk.outcome == row.outcome]
    helps = {(change > 0) == row.good for change in changes if abs(change) > _SLIGHT}
    effect: Literal["benefit", "harm", "mixed", "none"]
    effect = "none" if not helps else "mixed" if len(helps) > 1 else "benefit" if True in helps else "harm"
    return OutcomeView(
        name=row.outcome,
        label=row.label,
        good=row.good,
        key=row.key,
        effect=effect,
        icons=[
            _icons(answer, option.name, crowd, row) for option, crowd in zip(answer.options, row.crowds, strict=True)
        ],
        sources=behind(model, answer, row.outcome),
    )


def _icons(answer: Answer, option: str, crowd: Crowd, row: OutcomeRow) -> Icons:
    unmarked = PEOPLE - crowd.same - crowd.more - crowd.fewer
    change = f" Against “{row.crowds[0].option}”: {'. '.join(crowd.change.rstrip('.').splitlines())}."
    return Icons(
        option=option,
        label=crowd.option,
        counts={"same": crowd.same, "more": crowd.more, "fewer": crowd.fewer, "none": unmarked},
        better=crowd.better,
        risk=crowd.risk,
        change=crowd.change,
        description=f"{spanned(answer, row)}, with “{crowd.option}”: {crowd.risk.value} in {PEOPLE}."
        + change * bool(crowd.change),
    )


def _gauge(model: DecisionModel, answer: Answer, rating: Rating) -> Gauge:
    slider, scale = slider_for(model, rating.preference), SLIDER_SCALE[rating.kind]
    thresholds = [threshold for threshold in answer.thresholds if threshold.preference == rating.preference]
    drawn = [(x, x.value, x.then) for x in thresholds if x.value is not None and x.then and not x.remote]
    # The gauge has its slider's scale, lengthened to hold whatever lies past the end.
    top = max(slider.max / scale, rating.value, *(value for _, value, _ in drawn))
    return Gauge(
        preference=rating.preference,
        label=capital(rating.label),
        own=rating.own,
        value=Tick(position=rating.value / top, text=rating.text, then=None, side=None),
        slider=rating.value * scale,
        thresholds=[
            Tick(position=value / top, text=x.text or "", then=model.option(then).label, side=x.side)
            for x, value, then in drawn
        ],
        min_label=slider.min_label,
        max_label=slider.max_label if top == slider.max / scale else rating_text(rating.kind, top),
        sentence=" ".join(threshold.sentence for threshold in thresholds),
    )
