"""The two shortcuts that stand in for the calculation in practice, and why they part from it."""

import math
from collections.abc import Mapping

import numpy as np

from treatwise.arrays import Value
from treatwise.decision.answer import Heuristic
from treatwise.decision.model import DecisionModel, Outcome
from treatwise.decision.patients import DAYS
from treatwise.decision.prognosis import Prognosis
from treatwise.decision.wording import capital, days, joined, rounded
from treatwise.expressions.evaluation import evaluate


def contributions(prognosis: Prognosis, other: int, chosen: int) -> dict[str, float]:
    """In healthy years, what each outcome and the options themselves add to one option's lead over another."""
    labels = [*(outcome.label for outcome in prognosis.model.outcomes), "the treatment itself"]
    return dict(
        zip(labels, prognosis.contributions(prognosis.exposures[other], prognosis.exposures[chosen]), strict=True)
    )


def heuristics(prognosis: Prognosis, columns: Mapping[str, Value], chosen: int) -> list[Heuristic]:
    model = prognosis.model
    names = [option.name for option in model.options]

    def compared(name: str, option: str | None, says: str, blind_spot: str) -> Heuristic:
        if option is None or option == names[chosen]:
            return Heuristic(name, option, None if option is None else True, says, None)
        parts = contributions(prognosis, names.index(option), chosen)
        # Under half a day is noise to a reader, unless the whole decision is on that scale.
        slight = max(min(max(map(abs, parts.values())) / 10, 0.5 / DAYS), 1e-9)
        parts = {label: x for label, x in parts.items() if abs(x) > slight}
        gains, costs = ([f"{days(x)} ({label})" for label, x in parts.items() if x * sign > 0] for sign in (1, -1))
        rival, winner = model.option(option).phrase, model.options[chosen].phrase
        why = f"{blind_spot} Against {rival}, {winner} gains {joined(gains) or 'nothing'}"
        return Heuristic(name, option, False, says, why + (f", and loses {joined(costs)}." if costs else "."))

    option: str | None
    option, says = _effect_times_risk(prognosis, columns)
    found = [
        compared(
            "Trial effect times baseline risk",
            option,
            says,
            "It counts events, not what they or the treatment mean to you.",
        )
    ]
    if guideline := model.file.guideline:
        holding = [
            rule
            for rule, test in zip(guideline.rules, model.guideline, strict=True)
            if np.abs(evaluate(test, columns)) > 0
        ]
        option, says = (holding[0].option, holding[0].says) if holding else (None, "It does not cover this patient.")
        found.append(
            compared(guideline.name, option, says, "It uses one cut-off for everybody, whatever their preferences.")
        )
    return found


def _effect_times_risk(prognosis: Prognosis, columns: Mapping[str, Value]) -> tuple[str, str]:
    """The option that most improves the trials' own outcomes, reading every ratio as if it were a risk ratio."""
    model: DecisionModel = prognosis.model
    names = model.file.trial_outcomes or [next((o.name for o in model.outcomes if o.effects), model.outcomes[0].name)]
    counted = [
        (o, float(risk)) for o, risk in zip(model.outcomes, prognosis.baseline_risks, strict=True) if o.name in names
    ]

    def chance(outcomes: list[tuple[Outcome, float]], option: str | None) -> float:
        """Of at least one of the outcomes, which are independent."""
        spared = []
        for outcome, risk in outcomes:
            if option is not None and (effect := outcome.effects.get(option)):
                value = float(evaluate(effect.value, columns))
                risk = risk + value if effect.measure == "risk_difference" else risk * value
            spared.append(1 - min(max(risk, 0), 1))
        return 1 - math.prod(spared)

    gains, baselines = np.zeros(len(model.options)), []
    for good, sign, word in (False, -1, "risk"), (True, 1, "chance"):
        if alike := [(outcome, risk) for outcome, risk in counted if outcome.good == good]:
            untreated = chance(alike, None)
            gains += [sign * (chance(alike, option.name) - untreated) for option in model.options]
            subject = " or ".join(outcome.label for outcome, _ in alike)
            baselines.append(f"The baseline {word} of {subject} is {rounded(100 * untreated)} in 100.")
    best, baseline = model.options[int(gains.argmax())], " ".join(baselines)
    if gains.max() <= 0:
        return best.name, f"{baseline} No option improves on it."
    return best.name, f"{baseline} {capital(best.phrase)} improves that by {rounded(100 * gains.max())} in 100."
