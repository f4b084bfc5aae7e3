"""What would change a decision: other preferences, or a different patient."""

import math
from collections.abc import Mapping
from typing import Any

from treatwise.decision.answer import PreferenceThreshold, ProvisionalRange
from treatwise.decision.choosing import recommendations
from treatwise.decision.model import DecisionModel, Option
from treatwise.decision.patients import DAYS, label_of
from treatwise.decision.schema import PREFERENCE_RANGES
from treatwise.decision.wording import capital, rating_text, rounded, supposing
from treatwise.explanation import Explanation, Range, Threshold, explain
from treatwise.explanation.sets import count_combinations

# A threshold this many times the top of a preference's usual range is no rating that a patient would give.
REMOTE = 100
_NO_ANSWER = False  # a label that no option has

MOST_VALUES = 5_000_000  # of all the changed patients that are tried; past it, fewer fields change together


def explained(model: DecisionModel, patient: Mapping[str, Any], preferences: Mapping[str, float]) -> Explanation:
    """The smallest changes to the patient's fields, within the model, that reverse the recommendation."""
    fields = {name: field for name, field in model.file.patient.items() if name in patient and not field.fixed}
    alternatives: dict[str, list[Any]] = {
        name: [*([True, False] if field.type == "boolean" else field.levels or field.alternatives)]
        for name, field in fields.items()
    }
    others = {name: {value: 1.0 for value in values if value != patient[name]} for name, values in alternatives.items()}
    size = next((k for k in (3, 2) if count_combinations(others, k) * len(patient) <= MOST_VALUES), 1)

    def conclusion(old: Any, new: Any) -> str:
        if len(model.options) == 2 and new == model.options[0].name:
            return f"{model.option(old).phrase} would not be recommended"
        return f"{model.option(new).phrase} would be recommended"

    return explain(
        lambda cases: recommendations(model, [{**case, **preferences} for case in cases]),
        dict(patient),
        {name: values for name, values in alternatives.items() if values},
        ranges={
            name: Range(field.range[0], field.range[1], field.step, intervals=256)
            for name, field in fields.items()
            if field.range
        },
        max_size=size,
        fixed=patient.keys() - fields.keys(),
        batch=True,
        names={name: label_of(name, field) for name, field in model.file.patient.items()},
        phrase=lambda name, value: supposing(name, fields[name], value),
        conclusion=conclusion,
    )


def preference_thresholds(
    model: DecisionModel, patient: Mapping[str, Any], preferences: Mapping[str, float]
) -> list[PreferenceThreshold]:
    declared = model.file.preferences
    if not declared:
        return []

    # With a label of its own, the edge of the model's range is narrowed too, so a flip just short of it is found.
    def decide(cases: list[dict[str, Any]]) -> list[str | bool]:
        return [_NO_ANSWER if name is None else name for name in recommendations(model, cases)]

    ranges = {name: Range(*PREFERENCE_RANGES[preference.kind]) for name, preference in declared.items()}
    found = explain(decide, {**patient, **preferences}, {}, ranges=ranges, batch=True)
    now, thresholds = model.option(str(found.decision)), []
    for name, preference in declared.items():
        edges = [edge for edge in found.thresholds if edge.factor == name]
        flips = [edge for edge in edges if edge.decision is not _NO_ANSWER]
        only = len(model.options) == 2 and len(flips) == 1
        thresholds += [_threshold(model, flip, preferences[name], now, only) for flip in flips]
        if not flips:
            label, limit = model.quantities[name].label, ", as far as the model goes" * bool(edges)
            sentence = f"{capital(now.phrase)} is better however you rate {label}{limit}."
            thresholds.append(
                PreferenceThreshold(name, label, preference.kind, None, None, None, None, None, False, sentence)
            )
    return thresholds


def _threshold(model: DecisionModel, flip: Threshold, used: float, now: Option, only: bool) -> PreferenceThreshold:
    """Unless it is the `only` change between two options, the sentence promises nothing of values far from it."""
    preference, label = model.file.preferences[flip.factor], model.quantities[flip.factor].label
    kind, then, rises = preference.kind, model.option(str(flip.decision)), flip.value > used
    text, side = rating_text(kind, flip.value), ("below", "above")[rises]
    if kind == "utility":
        condition = f"you rate {label} {side} {text}, where 0 is death and 1 is full health"
    else:
        condition = f"{label} costs you {'more' if rises else 'less'} than {text}"
    if not only:
        sentence = f"The best option first changes to {then.phrase} if {condition}."
    elif kind == "utility":
        sentence = f"{capital(then.phrase)} would be better if {condition}."
    else:
        sentence = f"{capital((now if rises else then).phrase)} is better unless {label} costs you more than {text}."
    usual = max(preference.interval[1], used) if preference.interval else math.inf
    remote = only and kind != "utility" and flip.value > REMOTE * usual
    if remote:
        sentence = f"For {label} to change the answer, it would have to be over {REMOTE} times as bad."
    per_year = flip.value * DAYS if kind == "burden" else None
    return PreferenceThreshold(
        flip.factor, label, kind, flip.value, per_year, text, "above" if rises else "below", then.name, remote, sentence
    )


def provisional_ranges(
    model: DecisionModel, patient: Mapping[str, Any], preferences: Mapping[str, float], own: Mapping[str, float]
) -> list[ProvisionalRange]:
    ranges = []
    for name, preference in model.file.preferences.items():
        if not preference.personal or name in own:
            continue
        kind = preference.kind
        low, high = preference.interval or PREFERENCE_RANGES[kind]
        at_low, at_high = recommendations(model, [{**patient, **preferences, name: value} for value in (low, high)])
        first, last = (
            "the model gives no answer" if end is None else f"{model.option(end).phrase} is better"
            for end in (at_low, at_high)
        )
        verdict = f"{first} at both ends" if at_low == at_high else f"{first} at the low end and {last} at the high end"
        sentence = (
            f"You have not said how you rate {model.quantities[name].label}. It is taken as "
            f"{rating_text(kind, preferences[name])}. Over its {'usual' if preference.interval else 'whole'} range, "
            f"{rounded(low if kind == 'utility' else low * DAYS)} to {rating_text(kind, high)}, {verdict}."
        )
        ranges.append(ProvisionalRange(name, low, high, at_low, at_high, sentence))
    return ranges
