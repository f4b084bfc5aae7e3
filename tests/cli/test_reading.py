"""Each command that reads a table takes ordinary files, and its messages name options that it has."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from decision_models import PATIENT
from typer.testing import CliRunner

import treatwise
from treatwise import InputError
from treatwise.cli.application import app
from treatwise.evidence.questions import read_questions
from treatwise.examples.catalogue import example_named
from treatwise.workflows.examples import write_example

PATIENTS = pd.DataFrame([PATIENT | {"hdl": 48.5}, PATIENT | {"hdl": 61.25, "sex": "female", "smoker": True}])
STUDIES = pd.DataFrame({"study": ["A", "B"], "estimate": [0.8, 0.65], "low": [0.6, 0.5], "high": [1.1, 0.9]})
PROTOCOL = {
    "data": {"baseline": ["hdl", "sex", "smoker"]},
    "treatments": {"drug": {"type": "binary"}},
    "outcomes": {"y": {"type": "continuous"}},
    "strategies": {"all": {"set": {"drug": 1}}},
    "analysis": {"methods": ["ipw"], "bootstrap": 0},
}
LEARN = {"utility": {"value": "y"}, "learn": {"method": "tree", "features": ["hdl", "sex", "smoker"], "depth": 2}}
# Each command's words, its clean table, and a column of numbers in it.
COMMANDS = {
    "score": (["score", "pce", "TABLE", "--out", "out.csv"], PATIENTS, "hdl"),
    "apply": (["apply", "POLICY", "TABLE", "--out", "out.csv"], PATIENTS, "hdl"),
    "decide": (["decide", "statin", "--patient", "TABLE", "--out", "out.csv"], PATIENTS, "hdl"),
    "pool": (["evidence", "pool", "TABLE", "--measure", "hr", "--json"], STUDIES, "estimate"),
}


def trial():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"hdl": rng.normal(55, 9, 200).round(1), "sex": rng.choice(["female", "male"], 200)})
    table = table.assign(smoker=rng.integers(0, 2, 200), drug=rng.integers(0, 2, 200))
    return table.assign(y=table.drug * np.where(table.sex == "male", 3, -3) + rng.normal(size=200))


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    return str(treatwise.learn(PROTOCOL | LEARN, trial(), jobs=1).policy.save(folder / "policy.json"))


@pytest.fixture
def run(tmp_path, monkeypatch, policy):
    """What a command adds to the table, or prints."""
    monkeypatch.chdir(tmp_path)

    def invoke(command, table, *options):
        words, clean, _ = COMMANDS[command]
        words = [{"TABLE": table, "POLICY": policy}.get(word, word) for word in words]
        printed = CliRunner().invoke(app, [*words, *options], catch_exceptions=False).stdout
        if command == "pool":
            return json.loads(printed)["estimate"]
        return pd.read_csv("out.csv").iloc[:, clean.shape[1] :].to_csv()

    return invoke


def coded(table, path, sexes=(1, 2)):
    """As a statistics program holds it: numbers with labels."""
    writer = pyreadstat.write_sav if path.endswith(".sav") else pyreadstat.write_dta
    labels = {"sex": dict(zip(sexes, ("Male", "Female"), strict=True)), "smoker": {1: "Yes", 2: "No"}}
    if "sex" in table:
        table = table.assign(sex=np.where(table.sex == "male", *sexes), smoker=2 - table.smoker)
    writer(table * 1, path, variable_value_labels=labels if "sex" in table else None)
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_other_ways_to_save_the_table_give_the_same_result(run, command):
    table = COMMANDS[command][1]
    table.to_csv("clean.csv", index=False)
    untidy = table.rename(columns=lambda name: f" {name.upper()}").to_csv(sep=";", decimal=",", index=False)
    Path("untidy.csv").write_bytes(f"\ufeffExport\n\n{untidy}\n".replace("\n", "\r\n").encode())
    clean = run(command, "clean.csv")
    for name in ("untidy.csv", coded(table, "t.sav"), coded(table, "t.dta", sexes=(0, 1))):
        assert run(command, name) == clean


def test_a_study_of_a_labelled_file_equals_that_of_the_csv(tmp_path):
    clean = treatwise.study(PROTOCOL, trial(), jobs=1)
    for name in ("t.sav", "t.dta"):
        labelled = treatwise.study(PROTOCOL, coded(trial(), str(tmp_path / name)), jobs=1)
        assert json.loads(labelled.to_json())["estimates"] == json.loads(clean.to_json())["estimates"]


@pytest.mark.parametrize("command", COMMANDS)
def test_messages_name_options_that_settle_the_matter(run, command):
    _, table, column = COMMANDS[command]
    table = table.assign(include="yes") if command == "pool" else table
    table.assign(**{column: [table[column][0], None]}).to_csv("blank.csv", index=False)
    table.assign(**{column: [table[column][0], "refusé"]}).to_csv("t.csv", index=False, encoding="cp1252")
    with pytest.raises(InputError, match='set --encoding, such as --encoding "cp1252"'):
        run(command, "t.csv")
    with pytest.raises(InputError, match=f"row 3, column '{column}': 'refusé' .* declare it with --missing-code.$"):
        run(command, "t.csv", "--encoding", "cp1252")
    assert run(command, "t.csv", "--encoding", "cp1252", "--missing-code", "Refusé") == run(command, "blank.csv")


@pytest.mark.parametrize("command", ["score", "apply", "decide"])
def test_text_in_an_output_cannot_become_a_formula(run, command):
    PATIENTS.assign(**{"=name": ["=1+1", " @SUM(A1)"], "change": ["-2.5", "+cmd|x"]}).to_csv("t.csv", index=False)
    run(command, "t.csv")
    with open("out.csv", newline="") as file:
        cells = [row[len(PATIENT) :][:2] for row in csv.reader(file)]
    assert cells == [["'=name", "change"], ["'=1+1", "-2.5"], ["' @SUM(A1)", "'+cmd|x"]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (STUDIES.rename(columns={"low": "lcl"}), "the header lacks low. .* and the table has study, estimate, lcl"),
        (STUDIES.assign(included="no"), "is the column 'included' meant as 'include'"),
        (STUDIES.assign(study=["A", "Total (95% CI)"]), "row 2 .* would count twice"),
    ],
)
def test_pool_says_what_is_wrong_with_a_table(table, message):
    with pytest.raises(InputError, match=message):
        treatwise.pool(table, "hr")


@pytest.mark.parametrize(("sexes", "rule"), [((0, 1), "sex == 'female'"), ((1, 2), "sex == 2"), ((1, 2), "sex > 1")])
def test_a_protocol_may_use_a_columns_labels_or_its_codes(tmp_path, sexes, rule):
    def estimates(rule, data):
        protocol = PROTOCOL | {"strategies": {"women": {"set": {"drug": f"1 if {rule} else 0"}}}}
        return [row["estimate"] for row in json.loads(treatwise.study(protocol, data, jobs=1).to_json())["estimates"]]

    labelled = coded(trial(), str(tmp_path / "t.dta"), sexes)
    assert estimates(rule, labelled) == pytest.approx(estimates("sex == 'female'", trial()))


def test_pool_takes_headers_written_with_spaces():
    counts = {"events_intervention": [3, 9], "n_intervention": 50, "events_comparator": [6, 8], "n_comparator": 50}
    spaced = pd.DataFrame(counts).rename(columns=lambda name: name.replace("_", " ").title())
    assert treatwise.pool(spaced, "rr").estimate == treatwise.pool(pd.DataFrame(counts), "rr").estimate


@pytest.mark.parametrize(
    "text",
    [
        PATIENTS[:1].assign(ldl="NA", remarks="seen").to_csv(sep=";", decimal=","),
        PATIENTS[:1].assign(hdl="4.85E+01", sbp="１３４ mmHg").to_csv(index=False),
        "Field,Value\n" + PATIENTS[:1].T.to_csv(header=False),
        PATIENTS[:1].T.to_csv(header=False),
    ],
    ids=["row numbers", "numbers", "listed", "listed without a header"],
)
def test_one_patient_as_a_table(text, tmp_path):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8")
    (tmp_path / "own.csv").write_text("Pill burden;After stroke\n0,002;NA\n")
    clean = treatwise.decide("statin", PATIENT | {"hdl": 48.5}, {"pill_burden": 0.002})
    assert treatwise.decide("statin", tmp_path / "p.csv", tmp_path / "own.csv").to_json() == clean.to_json()


def test_a_misspelt_first_entry_of_a_listed_patient_is_not_taken_for_a_header(tmp_path):
    (tmp_path / "p.csv").write_text("pregnnt,yes\n" + PATIENTS[:1].T.to_csv(header=False))
    with pytest.raises(InputError, match="no field 'pregnnt'"):
        treatwise.decide("statin", tmp_path / "p.csv")


def test_questions_may_be_a_table_or_a_json_list(tmp_path):
    asked = {"id": "007", "pmcid": "PMC7", "intervention": "a", "comparator": "b", "outcome": "c"}
    (tmp_path / "q.jsonl").write_text(json.dumps(asked | {"outcome_type": "binary"}))
    (tmp_path / "q.json").write_text(json.dumps([asked | {"Outcome type": "binary"}], indent=1))
    (tmp_path / "q.csv").write_text("ID;PMCID;Intervention;Comparator;Outcome;Outcome type\n007;7;a;b;c;Binary\n")
    lines, listed, table = (read_questions(tmp_path / name) for name in ("q.jsonl", "q.json", "q.csv"))
    assert lines == listed == table


def test_an_emptied_extraction_table_is_filled_again(tmp_path):
    write_example(example_named("trial-reports"), tmp_path)
    sheet, tables = tmp_path / "review" / "extraction.csv", []
    for emptied in (None, "\ufeff\r\n", "study,file\n,\n"):
        if emptied:
            sheet.write_text(emptied, encoding="utf-8")
        treatwise.review(tmp_path / "reports", "exemplin", "placebo", "stroke", out=sheet.parent)
        tables.append(sheet.read_bytes())
    assert tables[0] == tables[1] == tables[2]
