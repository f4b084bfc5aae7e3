"""Patients, preferences and tables, through the library and the command."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from decision_models import PATIENT, TREE, random_patient
from simulated import changed

import treatwise
from treatwise import InputError, NotApplicable


def run(folder, *words, patient=PATIENT, replies=None):
    (folder / "p.json").write_text(json.dumps(patient))
    command = [sys.executable, "-m", "treatwise", "decide", "statin", *words]
    return subprocess.run(command, cwd=folder, input=replies, capture_output=True, text=True)


@pytest.mark.parametrize(
    "change",
    [
        {"total_cholesterol": f"{215 / 38.67} mmol/L", "sbp": "134 mm Hg", "age": "58 years"},
        {"sex": "M", "race": "White", "smoker": "No", "diabetes": 0},
        {"asker": "insurer"},
        {"ldl": None},
    ],
)
def test_other_ways_to_write_the_same_patient(change):
    same, plain = treatwise.decide("statin", PATIENT | change).answer, treatwise.decide("statin", PATIENT).answer
    assert (same.summary, same.options[1].gain_days) == (plain.summary, pytest.approx(plain.options[1].gain_days))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"total_cholesterol": 5.2}, 'not plausible.*"5.2 mmol/L"'),
        ({"hdl": "48 mmol/L"}, "not plausible"),
        ({"hdl": "48 g"}, "unit 'g' is not known"),
        ({"hdl": None}, "missing.*hdl"),
        ({"hdl": 150, "total_cholesterol": 140}, "cannot all be right"),
        ({"smoker": "sometimes"}, "not yes or no"),
        ({"age": True}, "not a number"),
        ({"race": "martian"}, "white, black, other"),
        ({"pregnent": True}, "Did you mean 'pregnant'"),
    ],
)
def test_faulty_patients_are_named_and_never_guessed(change, message):
    with pytest.raises(InputError, match=message) as raised:
        treatwise.decide("statin", PATIENT | change)
    assert not isinstance(raised.value, NotApplicable)


@pytest.mark.parametrize(
    ("change", "indicated"),
    [
        ({"age": 39}, False),
        ({"age": 80}, False),
        ({"pregnant": False, "breastfeeding": True}, False),
        ({"prior_mi": True}, True),
        ({"prior_stroke": "yes"}, True),
        ({"ldl": 190}, True),
        ({"ldl": "4.9 mmol/L"}, True),
        ({"total_cholesterol": 268}, True),
    ],
)
def test_a_patient_outside_the_model_is_not_told_to_go_untreated(change, indicated):
    with pytest.raises(NotApplicable, match="not advice against treatment") as raised:
        treatwise.decide("statin", PATIENT | change)
    assert ("usually indicated" in str(raised.value)) == indicated


def test_a_measured_ldl_overrides_the_non_hdl_rule_and_absent_exclusions_are_listed():
    answer = treatwise.decide("statin", PATIENT | {"total_cholesterol": 268, "ldl": 150, "pregnant": False}).answer
    assert "prior_stroke" in answer.assumed_absent and not {"ldl", "pregnant"} & set(answer.assumed_absent)


def test_the_answer_is_provisional_until_the_patient_rates_the_pill():
    (usual,) = treatwise.decide("statin", PATIENT, {"after_stroke": 0.3}).answer.provisional_ranges
    assert (usual.preference, usual.low, usual.high) == ("pill_burden", 0.002, 0.01)
    own = treatwise.decide("statin", PATIENT, {"pill_burden": "2 days a year"}).answer
    assert not own.provisional and own.preferences["pill_burden"] == pytest.approx(2 / 365.25)
    for preferences in {"pill_burden": 2}, {"pill_burden": -0.1}, {"pill": 0.1}:
        with pytest.raises(InputError):
            treatwise.decide("statin", PATIENT, preferences)


def test_a_table_gets_each_patient_s_own_answer():
    rng = np.random.default_rng(3)
    patients = [random_patient(rng) for _ in range(4000)]
    table = pd.DataFrame(patients).assign(pill_burden=rng.uniform(0, 0.03, 4000), prior_mi=False)
    table.loc[0, "prior_mi"], table.loc[1, "hdl"] = True, np.nan
    frame = treatwise.decide("statin", table).frame
    assert frame["recommended"][:2].is_null().all()
    assert "usually indicated" in frame["reason"][0] and "hdl is missing" in frame["reason"][1]
    for row in range(2, 4000, 400):
        one = treatwise.decide("statin", patients[row], {"pill_burden": table.pill_burden[row]})
        assert frame["recommended"][row] == one.recommended
        assert frame["expected_utility_statin"][row] == pytest.approx(one.options[1].expected_utility, abs=1e-9)
    with pytest.raises(InputError, match="row 1, column 'total_cholesterol'.*not plausible"):
        treatwise.decide("statin", table.assign(total_cholesterol=5.0))
    with pytest.raises(InputError, match="meant as 'pregnant'"):
        treatwise.decide("statin", table.assign(pregnent=True))


def test_the_command_prints_json(tmp_path):
    answer = json.loads(run(tmp_path, "--patient", "p.json", "--json").stdout)
    assert answer["recommended"] == max(answer["options"], key=lambda option: option["expected_utility"])["name"]
    assert [option["name"] for option in answer["options"]] == ["no_statin", "statin"]
    assert sum(option["probability_best"] for option in answer["options"]) == pytest.approx(1)


def test_the_command_exits_2_outside_the_model_and_never_writes_over_an_input(tmp_path):
    done = run(tmp_path, "--patient", "p.json", "--json", patient=PATIENT | {"ldl": 200})
    assert (done.returncode, json.loads(done.stdout)["recommended"]) == (2, None)
    assert "usually indicated" in done.stderr and "Traceback" not in done.stderr
    assert run(tmp_path, "--patient", "p.json", "--out", "p.json").returncode == 2
    assert json.loads((tmp_path / "p.json").read_text()) == PATIENT


def test_the_command_decides_a_table(tmp_path):
    pd.DataFrame([PATIENT | {"id": "007"}, PATIENT | {"id": "=1+1", "age": 30}]).to_csv(tmp_path / "t.csv", index=False)
    assert run(tmp_path, "--patient", "t.csv", "--out", "o.csv").returncode == 0
    written = pd.read_csv(tmp_path / "o.csv", dtype=str).fillna("")
    assert (list(written.id), list(written.recommended)) == (["007", "'=1+1"], ["statin", ""])


@pytest.mark.parametrize(
    ("method", "replies", "pill", "stroke"),
    [("time-trade-off", "36.525\n\n11\n4\n\n\n", 0.01, 0.6), ("standard-gamble", "50\n\n30\n\n\n", 0.005, 0.7)],
)
def test_the_interview_asks_every_exclusion_and_measures_preferences(tmp_path, method, replies, pill, stroke):
    exclusions = "\n" + "\nmaybe\nno\n" + "no\n" * 4  # LDL may be skipped; a yes-or-no exclusion may not
    done = run(
        tmp_path, "--patient", "p.json", "--interactive", "--json", "--elicit", method, replies=exclusions + replies
    )
    answer = json.loads(done.stdout)
    assert answer["assumed_absent"] == ["ldl"] and not answer["provisional"]
    assert (answer["preferences"]["pill_burden"], answer["preferences"]["after_stroke"]) == pytest.approx(
        (pill, stroke)
    )
    assert run(tmp_path, "--patient", "p.json", "--interactive", replies="\nno\n").returncode == 2


def test_a_step_wider_than_its_range_is_refused_with_the_model():
    with pytest.raises(InputError, match=r"\[patient.severity\] its `step` is wider"):
        treatwise.load_model(changed(TREE, patient__severity__step=2))
