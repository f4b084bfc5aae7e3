"""Cross-validates the models and their baselines on one split of the stays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.errors import InputError, counted
from treatwise.icu.drugs import Formulary
from treatwise.icu.measuring import baselines
from treatwise.icu.measuring.contests import OURS, Contest, plan_array
from treatwise.icu.plans import planning
from treatwise.icu.plans.truth import Truth
from treatwise.icu.prediction import fitting
from treatwise.icu.prediction.inputs import with_drugs
from treatwise.icu.prediction.targets import FEWEST_EVENTS, TARGETS, banded, recorded, why_not
from treatwise.icu.records import Icu
from treatwise.icu.splits import splits

Entry: TypeAlias = Contest | str  # or why there is none
FEWEST_APACHE_DEATHS = FEWEST_EVENTS // 2


def outcome_contests(icu: Icu, time: float, folds: Integers, outcomes: Sequence[str]) -> dict[str, Entry]:
    """Among the stays that have each outcome on record."""
    truth, parts, found = recorded(icu, time), list(splits(icu.stays, folds)), dict[str, Entry]()
    for name in outcomes:
        if why := next(filter(None, (why_not(TARGETS[name], truth[name][rest]) for rest, _ in parts)), None):
            found[name] = f"No model can be learnt: {why}."
    if learnable := [name for name in outcomes if name not in found]:
        table, stays = fitting.out_of_fold(icu, time, folds, learnable).table, with_drugs(icu.known_at(time))
        for name in learnable:
            kind, y, answers = TARGETS[name].kind, truth[name], {OURS: table[name].to_numpy().astype(float)}
            y = banded(y) if kind == "band" else y
            if kind == "event":
                answers["everyone_survives" if name == "mortality" else "never"] = np.zeros(len(y))
            else:
                answers["majority" if kind == "band" else "median"] = baselines.usual(stays, y, folds, kind == "band")
            if kind != "duration":
                answers["logistic"] = baselines.logistic(stays, y, folds, kind == "event")
            found[name] = Contest(kind, icu.stays, y, answers).among(np.isfinite(y))
    return {name: found[name] for name in outcomes}


def with_apache(mortality: Entry, icu: Icu) -> Entry:
    """The same predictions, on the stays that also have APACHE IVa's."""
    if isinstance(mortality, str):
        return mortality
    risk: Floats = mortality.stays.join(icu.course, "stay", "left", maintain_order="left")["apache_risk"].to_numpy()
    contest = mortality.joined_by({"apache_iva": risk}).among(np.isfinite(risk))
    stays, deaths = len(contest.truth), int(contest.truth.sum())
    if min(deaths, stays - deaths) < FEWEST_APACHE_DEATHS:
        return (
            f"APACHE IVa's prediction is on record for {counted(stays, 'stay')} with {counted(deaths, 'death')}, "
            f"and {FEWEST_APACHE_DEATHS} deaths and as many survivors are needed."
        )
    return contest


def plan_contest(icu: Icu, truth: Truth, folds: Integers, formulary: Formulary) -> Entry:
    """From what is known at admission, among the stays with a recognised order."""
    usable = truth.usable
    if not usable.any():
        return "No stay has a recognised order in its first 24 hours."
    try:
        made = planning.out_of_fold(icu.known_at(0), truth, folds, formulary, usable)
    except InputError as why:
        return str(why)
    methods = {OURS: planning.MODEL} | {name: name for name in planning.BASELINES}
    answers = {name: plan_array([each.plan(method) for each in made]) for name, method in methods.items()}
    return Contest("plan", icu.stays.filter(usable), plan_array(truth.plans)[usable], answers)


def with_unrecognised(plans: Entry, truth: Truth) -> Entry:
    """The same plans, where each order that could not be read is a drug that every method missed."""
    if isinstance(plans, str):
        return plans
    return replace(plans, kind="ingredients", truth=plan_array(truth.with_unrecognised)[truth.usable])
