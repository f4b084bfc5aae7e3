"""Plans in wording that no rule knows are cut or refused, and a contraindication is never taken for one."""

import json
import re

import numpy as np
import polars as pl
import pytest

import treatwise
from treatwise.notes.columns.plans import split_plan
from treatwise.protocol.reading import read_protocol
from treatwise.workflows.planning import tabular

FACTS = "Keen runner.", "Lives alone.", "Sleeps badly.", "Enjoys gardening.", "Wears glasses.", "Retired nurse."
PLANS = {"statin": "Pathway zeta 10 mg.", "none": "Masterly inactivity."}
PEOPLE = 300


@pytest.fixture
def people(keys, table):
    """`known` is the note without its `plan`. One in five is `barred` from the treatment."""
    del keys["text"]["note"]["plan"]
    rng = np.random.default_rng(0)
    barred = rng.random(PEOPLE) < 0.2
    drug = np.where(~barred & (rng.random(PEOPLE) < 0.7), "statin", "none")
    known = [" ".join(rng.permutation(FACTS)[:5]) for _ in drug]
    plan = [PLANS[level] + " Leaflet in hand." * int(rng.integers(2)) for level in drug]
    return table.with_columns(drug=pl.Series(drug), known=pl.Series(known), plan=pl.Series(plan), barred=barred)


def written(people, *parts):
    return people.with_columns(note=pl.concat_str(parts, separator=" ", ignore_nulls=True))


def inputs_of(keys, table):
    return tabular(read_protocol(keys), table).inputs[0].known


def test_a_plan_at_the_end_gives_the_study_of_notes_without_it(keys, people):
    keys["text"]["note"]["plan_phrases"] = ["zeta"]
    leaky, clean = (treatwise.study(keys, written(people, *x), jobs=1) for x in (["known", "plan"], ["known"]))
    assert inputs_of(keys, written(people, "known", "plan")) == people["known"].to_list()
    assert leaky.contrast("drug=statin").estimate == clean.contrast("drug=statin").estimate
    assert "taken for the plan" in " ".join(treatwise.check(keys, written(people, "known", "plan")).notes)


def test_a_saved_policy_cuts_the_same_plans_and_holds_none_of_their_words(keys, people, tmp_path):
    keys["learn"], keys["text"]["note"]["plan_phrases"] = {"method": "imitation"}, ["zeta"]
    leaky = written(people, "known", "plan")
    treatwise.learn(keys, leaky, jobs=1, out=tmp_path)
    assert "masterly" not in (tmp_path / "policy.json").read_text(encoding="utf-8").casefold()
    policy = treatwise.load_policy(tmp_path / "policy.json")
    chances = (policy.apply(x)["probability_statin"].to_list() for x in (leaky, written(people, "known")))
    assert next(chances) == next(chances)


def test_a_plan_elsewhere_is_refused_and_the_message_s_phrases_remove_it(keys, people):
    leaky = written(people.with_columns(pl.col("plan").str.replace(" Leaflet in hand.", "")), "plan", "known")
    with pytest.raises(treatwise.InputError, match=r"'pathway zeta' \(statin in 100%") as refusal:
        treatwise.study(keys, leaky, jobs=1)
    keys["text"]["note"]["plan_phrases"] = json.loads(re.search(r"plan_phrases = (\[.*?\])", str(refusal.value))[1])
    assert inputs_of(keys, leaky) == people["known"].to_list()


@pytest.mark.parametrize(
    "after",
    [None, pl.col("plan"), pl.lit("\nPlan: ") + pl.col("plan")],
    ids=["the notes hold no plan", "a plan follows", "a heading follows"],
)
def test_a_contraindication_at_the_end_is_not_cut(keys, people, after):
    notes = written(people, "known", pl.when("barred").then(pl.lit("Cirrhotic.")), *[after] * (after is not None))
    assert ["Cirrhotic" in text for text in inputs_of(keys, notes)] == people["barred"].to_list()
    with pytest.raises(treatwise.InputError, match=r"'cirrhotic' \(none in 100%.*known_phrases"):
        treatwise.check(keys, notes)
    keys["text"]["note"] |= {"known_phrases": ["cirrhotic"], "plan_phrases": ["zeta"]}
    assert "text_overlap" in treatwise.study(keys, notes, jobs=1).contrast("drug=statin").flags


def test_a_strong_confounder_that_ends_every_note_is_not_taken_for_a_plan(keys, people):
    agrees = pl.Series(np.random.default_rng(1).random(PEOPLE) < 0.94)
    finding = pl.when((pl.col("drug") == "statin") == agrees).then(pl.lit("Calcified.")).otherwise(pl.lit("Smooth."))
    notes = written(people, "known", finding)
    with pytest.raises(treatwise.InputError, match=r"'calcified'.*cannot tell which.*known_phrases"):
        treatwise.check(keys, notes)
    keys["text"]["note"]["known_phrases"] = ["calcified", "smooth"]
    treatwise.check(keys, notes)
    assert inputs_of(keys, notes) == notes["note"].to_list()


def test_a_trial_s_plans_are_cut_or_refused_too(keys, people):
    keys["treatments"]["drug"] = {"probability": 0.56, "levels": ["none", "statin"]}
    leaky, clean = (treatwise.study(keys, written(people, *x), jobs=1) for x in (["known", "plan"], ["known"]))
    assert leaky.contrast("drug=statin").estimate == clean.contrast("drug=statin").estimate
    with pytest.raises(treatwise.InputError, match="give drug away"):
        treatwise.check(keys, written(people, "plan", "known"))


def test_an_ending_is_cut_from_its_first_decision_however_that_was_found():
    for decision in ("Will start zeta.", "Pathway zeta."):
        parts = split_plan(f"\n Frail.\nExam: thin. {decision} Leaflet in hand.")
        assert parts.without(lambda sentence: "Pathway" in sentence).known == "Frail.\nExam: thin."
