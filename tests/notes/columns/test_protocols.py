"""Text in a protocol: where notes come from, what they become, and what is refused."""

import json

import numpy as np
import polars as pl
import pytest
from embedding_model import skip_without_runtime, write_model

import treatwise
from treatwise import InputError
from treatwise.protocol.reading import read_protocol
from treatwise.workflows.planning import plan_study, tabular
from treatwise.workflows.resuming import given_to


def effect(keys, table):
    return treatwise.study(keys, table, jobs=1).contrast("drug=statin")


def column(keys, table, name):
    return tabular(read_protocol(keys), table).data.column(name).values


def test_a_column_a_table_json_lines_and_a_folder_give_one_result_in_any_order(keys, table, tmp_path):
    expected, notes = effect(keys, table).estimate, table.select("id", "note").reverse()
    notes.rename({"id": "ID", "note": "Text"}).write_csv(tmp_path / "notes.csv", separator=";")
    notes.write_ndjson(tmp_path / "notes.jsonl")
    (tmp_path / "notes").mkdir()
    for person, note in notes.rows():
        (tmp_path / "notes" / f"{person}.txt").write_text(note)
    for name in ("notes.csv", "notes.jsonl", "notes"):
        keys["text"]["note"]["path"] = str(tmp_path / name)
        shuffled = table.drop("note").sample(fraction=1, shuffle=True, seed=1)
        assert effect(keys, shuffled).estimate == pytest.approx(expected, abs=1e-9)


def test_the_features_depend_on_neither_the_plan_nor_the_outcome(keys, table):
    swapped = table.with_columns(
        cvd=1 - pl.col("cvd"), note=pl.col("note") + "\nPlan: Stop the statin. " + pl.col("cvd").cast(pl.String)
    )
    assert np.array_equal(column(keys, table, "note_1"), column(keys, swapped, "note_1"))


def test_the_results_say_how_the_text_was_used_and_hold_no_folder(keys, table, tmp_path):
    keys["text"]["note"] |= {"features": "embedding", "model": str(write_model(tmp_path / "tiny")), "components": 3}
    keys["treatments"]["drug"]["missing"] = "censor"
    unplanned = table.with_columns(note=pl.when(pl.col("id") <= 4).then(pl.lit("Frail.")).otherwise("note"))
    result = treatwise.study(keys, unplanned, jobs=1)
    (text,) = result.to_dict()["design"]["texts"]
    assert (text["features"], text["model"], text["without_plan"]) == ("embedding", "tiny", 4)
    assert result.results.population.flow[-1].excluded == 4
    for shown in (result.html, " ".join(repr(result).split()), result._repr_html_()):
        assert "3 components of tiny embeddings" in shown
        assert "None was found in 4 notes" in shown
    assert str(tmp_path) not in result.html + result.to_json()


def test_a_missing_model_never_falls_back_to_words(keys, table, tmp_path):
    skip_without_runtime()
    keys["text"]["note"] |= {"features": "embedding", "model": str(tmp_path / "absent")}
    with pytest.raises(InputError, match="no such folder"):
        treatwise.check(keys, table)


def test_components_are_cross_fitted_unless_the_protocol_says_otherwise(keys, table):
    assert any("not cross-fitted" in note for note in treatwise.check(keys, table).notes)
    del keys["analysis"]
    design = treatwise.check(keys, table).results.design
    assert (design.methods, design.learner) == (["dr"], "ensemble")


def test_its_name_stands_for_its_columns_in_a_model_and_a_variant_can_drop_them(keys, table):
    default = effect(keys, table).estimate
    keys["treatments"]["drug"]["model"] = "age + sex + ldl + note"
    keys["sensitivity"] = {"variants": {"table": {"without": ["text.note.features"]}}}
    result = treatwise.study(keys, table, jobs=1)
    assert result.contrast("drug=statin").estimate == pytest.approx(default)
    del keys["sensitivity"], keys["text"]["note"]["features"]
    (variant,) = result.results.sensitivity.variants
    assert variant.differences[-1].estimate == pytest.approx(effect(keys, table).estimate) != pytest.approx(default)


@pytest.mark.parametrize(("rule", "people"), [("exclude", 280), ("indicator", 300)])
def test_people_without_a_note_need_a_rule(keys, table, small, rule, people):
    del keys["text"]["note"]["plan"]
    table = table.with_columns(
        note=pl.when(pl.col("id") > 20).then("note"), drug=pl.Series(np.where(small.truth["treated"], "statin", "none"))
    )
    with pytest.raises(InputError, match=r"row 1 has no note.*20 rows in all"):
        treatwise.check(keys, table)
    keys["text"]["note"]["missing"] = rule
    results = treatwise.check(keys, table).results
    assert results.outcomes[0].people == people
    assert ("note_written" in results.design.baseline) == (rule == "indicator")


def test_a_field_that_is_not_mentioned_is_blank_and_not_no(keys, table, definitions):
    keys["text"]["note"] |= {"fields": {"weak": "frail"}, "definitions": definitions}
    notes = ["Frail.", "Not frail.", "Her mother was frail.", "Possibly frail.", "Well. Plan: assess frailty."]
    table = table.with_columns(note=pl.Series(notes * 60) + "\nPlan: " + pl.Series(["statin", "diet"] * 150))
    np.testing.assert_array_equal(column(keys, table, "weak")[:5], [1, 0, np.nan, np.nan, np.nan])
    assert "weak_measured" in plan_study(read_protocol(keys), table).tasks[0].population.baseline
    keys["text"]["note"]["unmentioned"] = {"weak": 0}
    np.testing.assert_array_equal(column(keys, table, "weak")[:5], [1, 0, 0, np.nan, 0])


def test_a_changed_note_or_definition_stops_a_run_from_resuming(keys, table, tmp_path):
    keys["text"]["note"]["path"] = str(path := tmp_path / "estimates.csv")

    def given(notes):
        notes.select("id", "note").write_csv(path)
        return given_to("study", [plan_study(read_protocol(keys), table.drop("note"))])

    first, changed = given(table), given(table.with_columns(pl.col("note").str.replace("frail", "well")))
    assert [key for key in first if first[key] != changed[key]] == ["the notes or how they are read"]
    assert given(table) == first
    with pytest.raises(InputError, match="would overwrite the input"):
        treatwise.study(keys, table.drop("note"), out=tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": {"note": {}}}, "say what to take from it"),
        ({"text": {"note": {"features": "tfidf", "components": 31}}}, "bear 30 `components` at the most"),
        ({"text": {"note": {"fields": ["age"]}}}, "no note mentions 'age'"),
        ({"text": {"note": {"fields": ["sex"]}}}, "noted_sex"),
        ({"text": {"note": {"fields": ["frial"]}}}, "no field 'frial'"),
        ({"text": {"letter": {"features": "tfidf"}}}, "no column 'letter'"),
        ({"covariates": {"note": {}}}, "is free text"),
        ({"subgroups": {"Odd": "note == 'x'"}}, "is free text"),
        ({"treatments": {"pill": {}}}, "'drug', which is not a treatment"),
    ],
)
def test_faults_are_named(keys, table, change, message):
    with pytest.raises(InputError, match=message):
        treatwise.check(keys | change, table)


def test_an_unreadable_plan_and_a_second_note_are_errors(keys, table, tmp_path):
    with pytest.raises(InputError, match=r"row 7: 'drug' cannot be read, as no plan was found \(1 note of 300"):
        treatwise.check(keys, table.with_columns(note=pl.when(pl.col("id") == 7).then(pl.lit("Ok.")).otherwise("note")))
    pl.concat([table, table[:1]]).select("id", "note").write_csv(tmp_path / "notes.csv")
    keys["text"]["note"]["path"] = str(tmp_path / "notes.csv")
    with pytest.raises(InputError, match="person 1 has another note, in row 2"):
        treatwise.check(keys, table.drop("note"))


def test_notes_in_each_period_remove_time_varying_confounding(tmp_path):
    rng, people, rows = np.random.default_rng(0), 1_500, []
    ill = rng.random((people, 2)) < 0.4
    drug = rng.random((people, 2)) < np.where(ill, 0.8, 0.25)
    score = drug.sum(axis=1) - 2.0 * ill.sum(axis=1) + rng.normal(0, 0.3, people)
    for person, period in np.ndindex(people, 2):
        state = rng.choice(["Breathless at rest.", "Swollen ankles."] if ill[person, period] else ["Well.", "Active."])
        note = f"{state} Plan: {'start' if drug[person, period] else 'no'} furosemide."
        rows.append({"id": person, "t": period, "note": note, "score": score[person] if period else None})
    table = pl.DataFrame(rows)
    (tmp_path / "notes.jsonl").write_text("\n".join(json.dumps(row) for row in rows[::-1]))
    text = {"role": "covariate", "path": str(tmp_path / "notes.jsonl")}
    text["plan"] = {"drug": {"words": {"yes": ["furosemide"]}, "otherwise": "no"}}
    keys = {
        "data": {"id": "id", "time": "t"},
        "treatments": {"drug": {}},
        "outcomes": {"score": {"type": "continuous"}},
        "strategies": {"always": {"set": {"drug": 1}}, "never": {"set": {"drug": 0}}},
        "analysis": {"methods": ["dr", "gformula"], "learner": "glm", "bootstrap": 0, "reference": "never"},
    }
    crude = treatwise.study(keys | {"text": {"note": text}}, table.drop("note"), jobs=1)
    adjusted = treatwise.study(keys | {"text": {"note": text | {"features": "tfidf"}}}, table.drop("note"), jobs=1)
    assert crude.contrast("always").estimate < 0.5
    for method in ("dr", "gformula"):
        assert adjusted.contrast("always", method=method).estimate == pytest.approx(2, abs=0.2)  # 3 standard errors


def test_a_baseline_note_is_the_first_period_s_and_a_carried_one_the_last_seen(keys, table):
    long = pl.concat(
        [table.with_columns(t=1, note=pl.lit("Had a stroke. Plan: statin.")), table.with_columns(t=0, cvd=None)],
        how="vertical_relaxed",
    )
    first = column(keys, table, "note_1")
    keys["data"]["time"] = "t"
    assert np.array_equal(column(keys, long, "note_1"), np.tile(first, 2))
    keys["text"]["note"] |= {"role": "covariate", "missing": "carry"}
    keys["treatments"]["drug"]["missing"] = "carry"
    sparse = long.with_columns(note=pl.when(t=0).then("note"))
    panel = plan_study(read_protocol(keys), sparse).tasks[0].cohort.panel
    assert np.array_equal(np.sort(panel.column("note_1")), np.sort(np.tile(first, 2)))
