"""Models drafted from a study's results and from reviews."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from simulated import FEEDBACK, changed, feedback

import treatwise
from treatwise import InputError, NotApplicable

TRIAL = {
    "title": "An invented trial",
    "data": {"baseline": ["age", "Sex", "smoker", "old"], "period_length": 14, "time_unit": "day"},
    "define": {"old": "age > 75"},
    "eligibility": {"Adults": "age >= 45", "Seen early": "delay < 20"},
    "treatments": {"drug": {"probability": 0.5, "levels": ["none", "pill"]}},
    "outcomes": {"stroke": {"type": "binary"}, "pain": {"type": "continuous"}},
    "analysis": {"bootstrap": 60},
}
ANSWERS = {"discount": 0, "years": 10, "range": [40, 90], "value": 0.5, "interval": [0.4, 0.6], "good": False}
PATIENT = {"age": 80, "sex": "F", "smoker": True, "seen_early": True}


def filled(table, **answers):
    """A draft's keys, with an answer in each blank."""
    return {
        key: filled(value, **answers)
        if isinstance(value, dict)
        else (ANSWERS | answers).get(key, "invented")
        if value in ("?", ["?", "?"])
        else value
        for key, value in table.items()
    }


def model_from(paths, **answers):
    return filled(tomllib.loads(treatwise.draft_model(paths).text), **answers)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    rng, n = np.random.default_rng(3), 3000
    table = pd.DataFrame({"age": rng.uniform(40, 90, n), "delay": rng.uniform(0, 24, n), "pain": rng.normal(size=n)})
    table = table.assign(Sex=rng.choice(["F", "M"], n), smoker=rng.integers(2, size=n))
    table["drug"] = rng.choice(["none", "pill"], n)
    table["stroke"] = (rng.random(n) < table.age / 900 * np.where(table.drug == "pill", 3, 1)).astype(int)
    result, path = treatwise.study(TRIAL, table, jobs=1), tmp_path_factory.mktemp("trial") / "results.json"
    path.write_text(result.to_json())
    return table[(table.age >= 45) & (table.delay < 20)], result, path


def pooled(path, outcome="stroke", drug="aspirin", years=5):
    counts = {"events_intervention": [10, 30], "n_intervention": [100, 300], "events_comparator": [20, 60]}
    document = json.loads(treatwise.pool(pd.DataFrame(counts).assign(n_comparator=[100, 300]), "rr").to_json())
    question = {"intervention": drug, "comparator": "usual care", "outcome": outcome}
    path.write_text(json.dumps(document | {"question": question, "years": years}))
    return path


def test_a_draft_leaves_every_judgement_blank_and_does_not_run(trial, tmp_path):
    draft = treatwise.draft_model(trial[2], out=tmp_path / "decision.toml")
    assert {"time.discount", "life.years", "patient.age.range", "preferences.after_stroke.value"} <= set(draft.blanks)
    assert "'pain' is left out" in draft.notes[1]
    with pytest.raises(InputError, match=rf"{len(draft.blanks)} blanks still to fill.*time\.discount"):
        treatwise.load_model(draft.path)
    with pytest.raises(InputError, match="this file exists"):
        treatwise.draft_model(trial[2], out=draft.path)


def test_a_trial_s_draft_puts_its_risk_ratio_on_the_patient_s_own_risk(trial):
    table, result, path = trial
    peer = smf.logit("stroke ~ age + Sex + smoker + I(age > 75) + drug", table).fit(disp=0)
    untreated = peer.predict(table[:1].assign(age=80, Sex="F", smoker=1, drug="none")).item()
    ratio = peer.predict(table.assign(drug="pill")).mean() / peer.predict(table.assign(drug="none")).mean()
    none, pill = treatwise.decide(model_from(path), PATIENT).options
    assert (none.risks[0].risk, pill.risks[0].risk) == pytest.approx((untreated, untreated * ratio), rel=1e-5)
    # The baseline varies with the ratio, so the treated risk is about as sure as the study's own, and not less.
    average, own = result.estimate("drug=pill", outcome="stroke"), pill.risks[0]
    assert own.high / own.low == pytest.approx(average.high / average.low, rel=0.08)


@pytest.mark.parametrize(("change", "criterion"), [({"age": 42}, "Adults"), ({"seen_early": False}, "Seen early")])
def test_somebody_whom_the_study_would_have_left_out_is_excluded(trial, change, criterion):
    with pytest.raises(NotApplicable, match=criterion):
        treatwise.decide(model_from(trial[2]), PATIENT | change)


def test_an_effect_against_the_natural_course_is_not_put_on_an_untreated_risk(trial):
    model = model_from(trial[2])
    del model["outcomes"]["stroke"]["effects"]["drug=pill"]["reference"]
    with pytest.raises(InputError, match='Say reference = "drug=none"'):
        treatwise.load_model(model)


def test_a_longitudinal_study_s_draft_has_its_average_risks(tmp_path):
    protocol = changed(FEEDBACK, data__time_unit="year", analysis__bootstrap=10, analysis__simulations=1)
    result, path = treatwise.study(protocol, feedback(400, 1), jobs=1), tmp_path / "results.json"
    path.write_text(result.to_json())
    options = treatwise.decide(model_from(path, death=True, burden=0)).options
    assert [option.name for option in options][:1] == ["natural"]
    assert [x.risks[0].risk for x in options] == pytest.approx([result.estimate(x.name).estimate for x in options])


def saved(result, folder):
    (path := folder / "results.json").write_text(result.to_json())
    return path


def test_a_draft_turns_to_the_next_method_and_names_a_competing_event_that_it_lacks(tmp_path):
    table = feedback(400, 1, periods=3, competing=True)
    table.loc[table.t == 2, "drug"] = 0
    protocol = changed(data__time_unit="year", outcomes__death__competing="other")
    protocol["analysis"] = {"methods": ["dr", "gformula"], "bootstrap": 10, "simulations": 1}
    result = treatwise.study(protocol, table, jobs=1)
    path = saved(result, tmp_path)
    assert "'other' competes with 'death'" in treatwise.draft_model(path).notes[1]
    model = model_from(path, burden=0)
    model["outcomes"]["death"] |= {"death": False, "fatal": 1}
    answer = treatwise.decide(model)
    risks = [result.estimate(x.name, method="gformula").estimate for x in answer.options]
    assert [x.risks[0].risk for x in answer.options] == pytest.approx(risks)
    assert "extrapolation" in answer.to_json()


def test_where_the_effect_varies_each_patient_gets_their_own(tmp_path):
    rng, n = np.random.default_rng(4), 6000
    table = pd.DataFrame({"age": rng.uniform(40, 90, n), "drug": rng.choice(["none", "pill"], n)})
    log_odds = -1.5 + 0.02 * (table.age - 65) + (table.drug == "pill") * (-0.5 + 0.05 * (table.age - 65))
    table["stroke"] = (rng.logistic(size=n) < log_odds).astype(int)
    protocol = changed(TRIAL, data__baseline=["age"], define=None, eligibility=None, outcomes__pain=None)
    protocol["analysis"] = {"methods": ["dr", "gformula"], "bootstrap": 0}
    model = model_from(saved(treatwise.study(protocol, table), tmp_path), value=0.5, interval=[0.4999, 0.5001])
    model["preferences"]["burden_of_drug_pill"] |= {"value": 1e-4, "interval": [0.9e-4, 1.1e-4]}
    peer = smf.logit("stroke ~ age * drug", table).fit(disp=0, cov_type="HC0")
    for age, best in (45, "drug=pill"), (88, "drug=none"):
        answer = treatwise.decide(model, {"age": age})
        risks = peer.predict(pd.DataFrame({"age": age, "drug": ["none", "pill"]})).to_numpy()
        assert [x.risks[0].risk for x in answer.options] == pytest.approx(risks, rel=1e-5)
        assert answer.recommended == best
        # A stroke halves the ten years that are left, and comes on average a week into them.
        years = 10 - 0.5 * risks * (10 - 7 / 365.25)
        assert [x.expected_utility for x in answer.options] == pytest.approx(years, abs=1e-4)
        odds = risks[0] / (1 - risks[0]) * np.exp(peer.t_test(np.array([0, 1, 0, age])).conf_int()[0])
        own = answer.options[1].risks[0]
        assert [own.change_low, own.change_high] == pytest.approx(odds / (1 + odds) - risks[0], abs=0.012)
    model["outcomes"]["stroke"]["effects"]["drug=pill"]["measure"] = "risk_ratio"
    assert "uses its average" in treatwise.decide(model, {"age": 88}).to_json()


@pytest.mark.parametrize("name", ["stroke", 'a "bleed"\n[x] # \\', "5% loss", "中风", "if"])
def test_reviews_make_one_model_whatever_their_words(tmp_path, name):
    paths = [pooled(tmp_path / "a.json", name), pooled(tmp_path / "b.json", "nausea", years=0.5)]
    assert "together it was 0.2" in treatwise.draft_model(paths).text
    usual, aspirin = treatwise.decide(model_from(paths, risk=0.3)).options
    assert [(x.label, x.years) for x in usual.risks] == [(name, 5), ("nausea", 0.5)]
    assert [x.risk for x in aspirin.risks] == pytest.approx([0.15, 0.15])


def test_files_that_cannot_make_a_model_are_refused(tmp_path):
    (tmp_path / "list.json").write_text("[]")
    first = pooled(tmp_path / "a.json")
    for other, message in (
        (pooled(tmp_path / "b.json", "bleed", "heparin"), "same options"),
        (pooled(tmp_path / "c.json"), "in another of the files"),
        (pooled(tmp_path / "d.json", years=None), "--years"),
        (tmp_path / "list.json", "neither"),
    ):
        with pytest.raises(InputError, match=message):
            treatwise.draft_model([first, other])
