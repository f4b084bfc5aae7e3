"""Puts together one patient's answer. It depends on the model, the patient and their preferences, and nothing else."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from treatwise.arrays import Floats
from treatwise.decision import answer, what_if
from treatwise.decision.choosing import best
from treatwise.decision.heuristics import contributions, heuristics
from treatwise.decision.life import SHIPPED
from treatwise.decision.lives import Criterion, chances, lived_utilities
from treatwise.decision.model import DecisionModel
from treatwise.decision.patients import DAYS, as_columns, check_applies, label_of
from treatwise.decision.prognosis import Forecast, Prognosis
from treatwise.decision.quantities import DRAWS
from treatwise.decision.uncertainty import probability_best, value_of_information
from treatwise.decision.wording import capital, days, joined, rating_text, rounded, value_text
from treatwise.expressions.evaluation import evaluate

# A lead is a close call if it is less sure than this, or shorter than this.
SURE = 0.8
SLIGHT_DAYS = 7.0
# Risk-averse values are simulated, so those within this share of each other tie.
SIMULATION_NOISE = 1e-4


def answer_for(
    model: DecisionModel, patient: Mapping[str, Any], own: Mapping[str, float], criterion: Criterion | None = None
) -> answer.Answer:
    """The decision for a patient and preferences that have been read and checked."""
    check_applies(model, patient)
    patient = {name: patient[name] for name in model.file.patient if name in patient}  # whatever order they came in
    columns = {**model.stated, **own, **as_columns(model, [patient])}
    uncertain = {name: q for name, q in model.quantities.items() if q.draws is not None and name not in own}
    prognosis = Prognosis(model, columns)
    stated = prognosis.forecasts()
    drawn = Prognosis(model, columns | {name: q.draws for name, q in uncertain.items()}, "clip").forecasts()
    values = np.array([forecast.utility.item() for forecast in stated])
    draws = np.array([np.broadcast_to(forecast.utility, DRAWS) for forecast in drawn])
    chosen = int(best(values))
    runner_up = int(best(np.where(np.arange(len(values)) == chosen, -np.inf, values)))
    sure, lead = probability_best(draws), values[chosen] - values[runner_up]
    close = bool(sure[chosen] < SURE or lead * DAYS < SLIGHT_DAYS)

    preferences = {name: float(columns[name]) for name in model.file.preferences}
    ranges = what_if.provisional_ranges(model, patient, preferences, own)
    low, high = np.quantile(draws[chosen] - draws[runner_up], [0.025, 0.975]) * DAYS
    winner, rival = model.options[chosen].phrase, model.options[runner_up].phrase
    margin = f"ahead of {rival} by about {days(lead)} of" if lead * DAYS > 1e-6 else f"level with {rival} in days of"
    summary = f"{'It is a close call. ' * close}{capital(winner)} comes out {margin} healthy life"
    if np.ptp(draws, axis=1).any():
        chance = "over 99%" if sure[chosen] > 0.99 else f"{sure[chosen]:.0%}"
        summary += (
            f" (95% interval {rounded(low)} to {rounded(high)}). The chance that it is the best option is {chance}"
        )
    summary = (
        "Provisional. " * bool(ranges)
        + summary
        + "."
        + " It rests on evidence that failed a check or carries a warning." * bool(model.warnings)
    )
    information = value_of_information(draws, uncertain, chosen, runner_up)
    fields = model.file.patient
    screened = {name for rule in model.exclusions for name in rule.reads}
    absent = [name for name in fields if name not in patient and name in screened]
    return answer.Answer(
        recommended=model.options[chosen].name,
        close_call=close,
        provisional=bool(ranges),
        summary=summary,
        options=_options(prognosis, stated, drawn, sure),
        warnings=list(model.warnings),
        remarks=[
            r.says
            for r, test in zip(model.file.remarks, model.remarks, strict=True)
            if abs(evaluate(test, columns)) > 0
        ],
        provisional_ranges=ranges,
        thresholds=what_if.preference_thresholds(model, patient, preferences),
        contributions_days={label: x * DAYS for label, x in contributions(prognosis, runner_up, chosen).items()},
        runner_up=model.options[runner_up].name,
        heuristics=heuristics(prognosis, columns, chosen),
        value_of_information=information,
        information_sentence=_information_sentence(information),
        risk_averse=_risk_averse(prognosis, draws, criterion) if criterion else None,
        explanation=what_if.explained(model, patient, preferences).to_dict(),
        patient=patient,
        patient_text={label_of(name, f): value_text(f, patient[name]) for name, f in fields.items() if name in patient},
        preferences=preferences,
        own_preferences=[name for name in preferences if name in own],
        ratings=_ratings(model, preferences, own),
        assumed_absent=absent,
        assumed_sentence=_assumed_sentence(model, absent),
        figures=_figures(model, own),
        model=identity(model),
    )


def identity(model: DecisionModel) -> answer.ModelIdentity:
    time = model.file.time
    return answer.ModelIdentity(
        model.file.title,
        model.file.version,
        model.sha256,
        model.file.note,
        time.horizon,
        model.treatment_years,
        time.discount,
        model.life is not None,
    )


def _options(
    prognosis: Prognosis, stated: list[Forecast], drawn: list[Forecast], sure: Floats
) -> list[answer.OptionAnswer]:
    model = prognosis.model
    shown = [(j, o.name, o.label, o.good, o.years) for j, o in enumerate(model.outcomes)]
    if not any(outcome.death for outcome in model.outcomes) and max(f.dead.item() for f in stated) > 1e-12:
        shown.append((len(shown), answer.ANY_DEATH, "death from any cause", False, model.file.time.horizon))

    def table(forecasts: list[Forecast], size: int) -> Floats:
        """Options, by each risk and then utility, by cases; beside it, the same less the first option's."""
        levels = np.array([[np.broadcast_to(x, size) for x in (*f.risks, f.dead, f.utility)] for f in forecasts])
        return np.array([levels, levels - levels[0]])

    cells = np.concatenate(
        [table(stated, 1), np.moveaxis(np.quantile(table(drawn, DRAWS), [0.025, 0.975], axis=-1), 0, -1)], axis=-1
    )
    options = []
    for k, (option, exposure) in enumerate(zip(model.options, prognosis.exposures, strict=True)):
        level, change = cells[:, k].tolist()
        risks = [answer.Risk(name, label, good, years, *level[j], *change[j]) for j, name, label, good, years in shown]
        (value, low, high), (gain, least, most) = level[-1], (x * DAYS for x in change[-1])
        states = prognosis.states(exposure)
        options.append(
            answer.OptionAnswer(
                option.name, option.label, value, low, high, float(sure[k]), gain, least, most, risks, states
            )
        )
    return options


def _ratings(model: DecisionModel, values: Mapping[str, float], own: Mapping[str, float]) -> list[answer.Rating]:
    return [
        answer.Rating(x, model.quantities[x].label, p.kind, values[x], rating_text(p.kind, values[x]), x in own)
        for x, p in model.file.preferences.items()
    ]


def _information_sentence(information: list[answer.Information]) -> str:
    if not information:
        return "The model gives no input any uncertainty."
    first = information[0]
    if first.days > 0.05:
        worth = days(first.days / DAYS)
        return f"The uncertain input that matters most is {first.input}: knowing it is worth {worth} of healthy life."
    return f"No one uncertain input is likely to change the choice. The size of the gain depends most on {first.input}."


def _risk_averse(prognosis: Prognosis, draws: Floats, criterion: Criterion) -> answer.RiskAverse:
    model, uniform = prognosis.model, chances(prognosis, extreme=criterion.kind == "worst")
    names = [option.name for option in model.options]
    over_lives = {
        x: criterion.of(lived_utilities(prognosis, e, uniform)) for x, e in zip(names, prognosis.exposures, strict=True)
    }
    over_inputs = {name: criterion.of(values) for name, values in zip(names, draws, strict=True)}
    winners = [
        [
            name
            for name, x in values.items()
            if math.isclose(x, max(values.values()), rel_tol=SIMULATION_NOISE, abs_tol=1e-9)
        ]
        for values in (over_lives, over_inputs)
    ]
    lives, inputs = (
        joined([model.option(name).phrase for name in tied]) + (" is best" if len(tied) == 1 else " tie")
        for tied in winners
    )
    if len(winners[0]) == len(names) and not any(over_lives.values()):
        lives += ", since death could come at once either way"
    by_chance, by_evidence = criterion.in_plain_words
    sentence = f"Judged by {by_chance}, {lives}. Judged by {by_evidence}, {inputs}."
    return answer.RiskAverse(criterion.description, over_lives, winners[0], over_inputs, winners[1], sentence)


def _assumed_sentence(model: DecisionModel, absent: list[str]) -> str | None:
    fields, sentences = model.file.patient, []
    if flags := [label_of(name, fields[name]) for name in absent if fields[name].type == "boolean"]:
        sentences.append(
            f"Assumed absent, since not given: {joined(flags)}. The model does not apply with any of them."
        )
    if values := [label_of(name, fields[name]) for name in absent if fields[name].type != "boolean"]:
        sentences.append(f"Not given, and assumed not to exclude this patient: {joined(values)}.")
    return " ".join(sentences) or None


def _figures(model: DecisionModel, own: Mapping[str, float]) -> list[answer.Figure]:
    figures = [
        answer.Figure(f"the baseline risk of {outcome.label}", None, None, None, section.source, section.assumption)
        for outcome, section in zip(model.outcomes, model.file.outcomes.values(), strict=True)
        if section.source or section.assumption
    ]
    for name, q in model.quantities.items():
        low, high = (None, None) if name in own or not q.interval else q.interval
        source, assumption = ("your own answer", None) if name in own else (q.source, q.assumption)
        value = None if name.startswith("`model of") else own.get(name, q.value)
        figures.append(answer.Figure(q.label, value, low, high, source, assumption))
    life, guideline = model.file.life, model.file.guideline
    if life.table:
        source = life.source or SHIPPED.get(life.table, life.table)
        figures.append(answer.Figure("the life table", None, None, None, source, None))
    if guideline:
        figures.append(answer.Figure(guideline.name, None, None, None, guideline.source, None))
    return figures
