import json
from dataclasses import replace

import polars as pl
import pytest
from chat_server import completion, serving
from icu_practice import unit
from typer.testing import CliRunner

from treatwise import InputError, icu_plan
from treatwise.cli.application import app
from treatwise.examples.icu import simulate
from treatwise.language.chat import Chat

ICU = unit(100)[0]
PATIENT = {"age": 70, "admission_diagnosis": "Sepsis", "hospital": "south", "allergies": ["vancomycin"]}


def test_a_new_patients_plan_is_labelled_checked_and_backed_by_similar_patients():
    result = icu_plan(ICU, patient=PATIENT | {"history": ["gout"]})
    (plan,) = result.plans
    assert {"vancomycin", "pantoprazole"} <= set(plan.ingredients)
    assert not {"aspirin", "famotidine"} & set(plan.ingredients)
    assert plan.severity("vancomycin") == "high"
    assert all("sepsis" in one.portrait for one in plan.similar)
    assert all(words in repr(result) for words in ("imitates past practice", "Not checked", "10 mg", "'gout'"))


def test_a_stays_own_orders_reach_neither_its_plan_nor_its_doses():
    own = pl.col("stay") == "0-7"
    orders = ICU.orders.with_columns(name=pl.when(own).then(pl.lit("digoxin")).otherwise("name"))
    assert icu_plan(replace(ICU, orders=orders), stays="0-7").plans == icu_plan(ICU, stays="0-7").plans


def test_an_allergy_entered_later_is_reported_and_changes_no_plan(tmp_path):
    before = icu_plan(ICU, stays="0-7")
    drug = before.plans[0].ingredients[0]
    allergy = pl.DataFrame([{"stay": "0-7", "kind": "allergy", "name": drug, "known": 30.0}], ICU.facts.schema)
    after = icu_plan(replace(ICU, facts=pl.concat([ICU.facts, allergy])), tmp_path, stays="0-7")
    assert (after.plans, before.hindsight) == (before.plans, {})
    assert after.to_dict()["hindsight"]["0-7"][0]["ingredients"] == (drug,)
    assert "In hindsight" in repr(after)
    assert "0-7,hindsight,allergy,high" in (tmp_path / "checks.csv").read_text()


def test_a_patient_in_both_folders_is_not_learnt_from():
    result = icu_plan(ICU.where(pl.Series(range(100)) < 30), train=ICU)
    ours = {plan.stay for plan in result.plans}
    assert len(ours) == 30
    assert not ours & {one.stay for plan in result.plans for one in plan.similar}
    assert "in both: 30 stays" in repr(result)


def test_a_drug_that_is_not_stocked_is_never_proposed(tmp_path):
    (tmp_path / "own.toml").write_text('only = ["cefepime", "acetaminophen"]')
    (plan,) = icu_plan(ICU, patient=PATIENT, formulary=tmp_path / "own.toml").plans
    assert set(plan.ingredients) == {"cefepime", "acetaminophen"}


def test_a_chat_model_never_sees_the_stays_orders_and_its_inventions_are_reported(tmp_path):
    orders = ICU.orders.with_columns(name=pl.when(pl.col("stay") == "0-7").then(pl.lit("digoxin")).otherwise("name"))
    reply = completion({"medications": ["digoxin", "fakemycin"]})
    with serving(lambda _: reply) as server, Chat(server.address) as chat:
        result = icu_plan(replace(ICU, orders=orders), tmp_path, stays="0-7", chat=chat, rounds=2)
    (plan,) = result.plans
    assert "digoxin" not in json.dumps(server.requests[0])
    assert [draft.score for draft in plan.conversation.drafts] == [0, 0]
    assert (plan.ingredients, plan.drugs[0].probability, plan.rejected) == (["digoxin"], None, ["fakemycin"])
    assert plan.checked.not_checked
    assert "rejected,formulary,,fakemycin" in (tmp_path / "checks.csv").read_text()
    assert "fakemycin" in repr(result)


def test_no_answer_is_not_an_empty_plan():
    with serving(lambda _: completion("?")) as server, Chat(server.address) as chat:
        result = icu_plan(ICU, stays="0-7", chat=chat)
    assert result.to_dict()["plans"][0]["checks"] is None
    assert "There is no plan" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stays": "nobody"}, "no stay nobody"),
        ({"at": "24h"}, "already written"),
        ({"rate": 5}, "--out"),
        ({"patient": {"age": 70}}, "admission_diagnosis"),
        ({"patient": PATIENT | {"age": 5}}, "adults"),
        ({"patient": PATIENT, "stays": "0-1"}, "Leave out"),
        ({"train": ICU}, "left to learn from"),
    ],
)
def test_a_faulty_request_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        icu_plan(ICU, **options)


def test_from_the_simulated_unit_to_a_rated_sheet(tmp_path):
    folder, out = simulate(120).write(tmp_path / "icu"), tmp_path / "out"
    made = CliRunner().invoke(app, ["icu", "plan", str(folder), "--rate", "12", "--out", str(out), "--json"])
    assert len(json.loads(made.stdout)["plans"]) == 12
    mark = pl.when(pl.col("source") == "actual").then(5).otherwise(3)
    sheet = pl.read_csv(out / "sheet.csv").join(pl.read_csv(out / "key.csv"), "item").with_columns(safe=mark)
    sheet.drop("stay", "source").write_csv(out / "sheet.csv", separator=";")
    rated = CliRunner().invoke(app, ["icu", "ratings", str(out / "sheet.csv"), "--key", str(out / "key.csv"), "--json"])
    assert json.loads(rated.stdout)["questions"]["safe"]["differences"]["model"]["estimate"] == -2
    with pytest.raises(InputError, match=r"sheet\.csv exists"):
        icu_plan(folder, out, rate=12)
