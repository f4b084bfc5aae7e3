"""`init` drafts a protocol that asks for what only the user can know, and otherwise runs as a written one does."""

import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
import shared_data
from simulated import changed, feedback, numbers

import treatwise
from treatwise.cli import main

ROLES = {"treatment": "drug", "outcome": "death", "censoring": "lost", "competing": "other"}
QUICK = {"methods": ["ipw"], "bootstrap": 0}
WRITTEN = changed(censoring={"column": "lost"}, outcomes__death__competing="other", strategies=None, analysis=QUICK)


@pytest.fixture(scope="module")
def long():
    return feedback(600, 1, competing=True, censoring=True)


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    columns = {"drug": rng.integers(0, 2, 300), "died": rng.integers(0, 2, 300), "age": rng.integers(40, 99, 300)}
    return pd.DataFrame(columns)


def keys(table, **options):
    return tomllib.loads(treatwise.init(table, **options).text)


def run(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["treatwise", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code, "".join(capsys.readouterr())


def test_from_a_table_to_a_protocol_that_runs(long, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    long.sample(frac=1, random_state=0).to_csv("my table.csv", index=False)
    out = ["--out", "plans/first.toml"]
    status, said = run(monkeypatch, capsys, "init", "my table.csv", *out)
    assert (status, "600 people (id), over up to 4 periods (t)" in said) == (0, True)
    draft = tomllib.loads((tmp_path / out[1]).read_text())
    assert not {"treatments", "outcomes", "covariates"} & draft.keys()
    assert draft["data"] == {"path": "../my table.csv", "id": "id", "time": "t", "baseline": []}
    status, said = run(monkeypatch, capsys, "check", out[1])
    assert status == 2
    assert all(f"- {topic}: " in said for topic in ("treatment", "outcome", "confounders", "order"))

    options = [word for key, name in ROLES.items() for word in (f"--{key}", name.upper())]
    assert run(monkeypatch, capsys, "init", "my table.csv", *out, *options, "--confounders", "age, ill")[0] == 0
    assert run(monkeypatch, capsys, "check", out[1])[0] == 0
    drafted = tomllib.loads((tmp_path / out[1]).read_text()) | {"analysis": QUICK}
    assert np.array_equal(*(numbers(treatwise.study(x, long)) for x in (drafted, WRITTEN)), equal_nan=True)


@pytest.mark.parametrize(("pattern", "shift"), [("{}_{}", 0), ("v{1}_{0}", 0), ("{}_m{}", 1)])
def test_a_wide_table(long, pattern, shift):
    wide = long.pivot(index="id", columns="t", values=["ill", "drug", "lost", "other", "death"])
    wide.columns = [pattern.format(name, 6 * (t + shift * (name == "death"))) for name, t in wide.columns]
    wide = wide.assign(age=long.groupby("id").age.first(), cause1=[0, 1] * 300, cause2=[1, 0] * 300).reset_index()
    assert "wide" in treatwise.init(wide).undecided
    drafted = keys(wide, **ROLES, confounders=["age", "ill"]) | {"analysis": QUICK}
    assert list(drafted["data"]["wide"]) == ["ill", "drug", "lost", "other", "death"]
    assert np.allclose(numbers(treatwise.study(drafted, wide))[:, 0], numbers(treatwise.study(WRITTEN, long))[:, 0])


def test_an_edited_protocol_and_the_table_are_never_replaced(people, tmp_path):
    table, out = tmp_path / "t.csv", tmp_path / "p.toml"
    people.to_csv(table)
    text = treatwise.init(table, out=out).text
    for edited in (text.replace('# "age"', '"age"'), text + "seed = 2\n", "title = 'Mine'\n", ""):
        out.write_text(edited)
        with pytest.raises(treatwise.InputError, match="not an untouched draft"):
            treatwise.init(table, out=out)
        assert out.read_text() == edited
    with pytest.raises(treatwise.InputError, match="overwrite the input"):
        treatwise.init(table, out=table)


def test_nothing_identifying_is_written(people):
    table = people.assign(
        patient_id=[f"QX{k}" for k in range(300)],
        who=[f"Zed{k}" for k in range(300)],
        postcode=["ZZ1", "ZZ2"] * 150,
        card=4_400_000_000 + 7919 * np.arange(300),
        seen=pd.date_range("1987-01-01", periods=300).strftime("%Y-%m-%d"),
        job=["clerk"] * 150 + ["farmer"] * 149 + ["Zookeeper"],
        note=[*range(299), "call Zelda"],
        height=[*np.linspace(150, 190, 299), 251.3],
    )
    result = treatwise.init(table)
    shown = result.text.rpartition("# Until")[0] + repr(result)
    assert "3 levels (clerk, farmer, 1 not shown)" in shown
    assert "dates: seen. `treatwise cohort`" in shown
    assert not [secret for secret in ("QX", "Ze", "ZZ", "Zoo", "44", "1987", "251") if secret in shown]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(40, 99), 99], None),
        ([*range(40, 99), -1, 999], [-1, 999]),
        ([1, 2, 3, 9], [9]),
        ([-2, -1, 0, 1, 2], None),
        ([-1, 1], None),
        ([9, 9.5, 10.5, 14.1], None),
        ([-3.5, 0.2, 4.1, -99], [-99]),
        ([1.5, 2.5, 7.5, "Unknown"], ["Unknown"]),
    ],
)
def test_suspected_codes_are_asked_about_and_never_assumed(people, values, codes):
    table = people.assign(x=np.resize(np.array(values, dtype=object), 300))
    roles = {"treatment": "drug", "outcome": "died", "confounders": "x", "missing": "exclude"}
    first = keys(table, **roles)
    assert "missing_codes" not in first["data"]
    assert list(first.get("undecided", ())) == ["missing_codes"] * bool(codes)
    settled = keys(table, **roles, missing_codes=codes or ())
    assert settled["data"].get("missing_codes") == (codes and {"x": codes})
    assert treatwise.check(settled, table).results.outcomes[0].people == (~table.x.isin(codes or ())).sum()


@pytest.mark.parametrize(
    ("change", "options", "topics"),
    [
        (lambda x: x, {"confounders": None}, ["confounders", "order"]),
        (lambda x: x, {"competing": None}, ["endings"]),
        (lambda x: x.assign(age=x.age.astype(str).mask(x.id == 3, "about 4")), {}, ["left_out"]),
        (lambda x: x, {"missing_codes": [0]}, ["other_codes"]),
        (lambda x: x, {"competing": None, "ignore": "other"}, []),
        (lambda x: x.assign(ill=x.ill.mask(x.id == 3)), {}, ["missing"]),
        (lambda x: x[(x.t != 1) | (x.id % 9 > 0)], {}, ["gaps"]),
        (lambda x: x.assign(drug=x.drug + x.age), {}, ["strategies"]),
        (lambda x: x.assign(death=x.id % 2), {}, ["outcome death"]),
        (lambda x: x.assign(death=x.id % 2, days=x.id % 70), {"duration": "days"}, ["period_length"]),
        (lambda x: x.assign(t=x.t * 90 + x.index % 31).rename(columns={"t": "day"}), {}, ["periods"]),
        (lambda x: x.assign(t=pd.to_datetime(x.t * 90, unit="D")), {}, ["periods"]),
        (lambda x: x.rename(columns={"t": "kind"}), {}, ["periods"]),
        (lambda x: x.rename(columns={"t": "kind"}), {"time": "kind"}, []),
    ],
)
def test_what_is_left_to_decide(long, change, options, topics):
    result = treatwise.init(change(long), **ROLES | {"confounders": "all"} | options)
    assert list(result.undecided) == topics
    assert ("treatwise cohort" in result.undecided.get("periods", "")) == (topics == ["periods"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treatment": "drugs"}, "no column 'drugs'. Did you mean 'drug'"),
        ({"treatment": "drug", "confounders": ["drug"]}, "named twice"),
        ({"censoring": "age"}, "'age' is not 0 or 1"),
        ({"missing": "drop"}, "no rule for missing values"),
        ({"time": "age"}, "Name it with --id"),
    ],
)
def test_faulty_options(people, options, message):
    with pytest.raises(treatwise.InputError, match=message):
        treatwise.init(people, **options)


def test_a_file_s_labels_reach_the_draft_and_the_report(people, tmp_path):
    pytest.importorskip("pyreadstat")
    table = people.assign(w=people.age % 7 + 0.5)
    table.to_stata(tmp_path / "t.dta", write_index=False, variable_labels={"age": "Age at entry", "w": "Weight"})
    result = treatwise.init(tmp_path / "t.dta", treatment="drug", outcome="died", confounders="all")
    assert '"age",  # Age at entry: whole numbers' in result.text
    protocol = changed(tomllib.loads(result.text), analysis=QUICK, data__labels={"w": "Body weight"})
    html = treatwise.study(protocol, tmp_path / "t.dta").html
    assert "<td>Age at entry</td>" in html
    assert "<td>Body weight</td>" in html


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("longitudinal/basicdata.csv", {"treatment": "A", "outcome": "Y", "competing": "D"}),
        ("longitudinal/visit_process.csv", {"treatment": "everhaart", "outcome": "event"}),
        ("policy/actg175.csv", {"treatment": "arms", "outcome": "cens", "duration": "days", "confounders": "age"}),
    ],
)
def test_real_tables(name, options, tmp_path):
    treatwise.init(shared_data.path(name), out=tmp_path / "p.toml", **{"confounders": "all"} | options)
    assert treatwise.check(tmp_path / "p.toml").results.design.treatments == [options["treatment"]]


def test_a_draft_leads_with_a_doubly_robust_method_unless_the_treatment_is_an_amount(long):
    assert treatwise.init(long, **ROLES).protocol["analysis"]["methods"] == ["dr", "gformula"]
    doses = long.assign(drug=long.drug * np.exp(long.age))
    assert treatwise.init(doses, **ROLES).protocol["analysis"]["methods"] == ["gformula"]


def test_two_timed_outcomes_of_which_one_competes_with_the_other():
    rng = np.random.default_rng(0)
    stroke, death = rng.exponential(4, (2, 300))
    people = pd.DataFrame({"id": range(300), "stroke": 1 * (stroke < np.minimum(death, 2)), "died": 1 * (death < 2)})
    people = people.assign(to_stroke=np.minimum(stroke, np.minimum(death, 2)), to_death=np.minimum(death, 2))
    visits = pd.concat([people.assign(visit=0), people[(death > 1) & (people.id % 3 > 0)].assign(visit=1)])
    visits["drug"] = rng.integers(2, size=len(visits))
    roles = {"treatment": "drug", "outcome": ["stroke", "died"], "competing": "died", "confounders": "none"}
    draft = treatwise.init(visits, **roles, duration=["to_stroke", "to_death"], period_length=1, missing="carry")
    assert draft.protocol["outcomes"]["stroke"]["competing_duration"] == "to_death"
    # Events after a missed last visit count too.
    outcomes = treatwise.check(draft.protocol, visits).results.outcomes
    assert [outcome.endings["finished"] for outcome in outcomes] == [people.stroke.sum(), people.died.sum()]
    with pytest.raises(treatwise.InputError, match="as many durations as outcomes"):
        treatwise.init(visits, **roles, duration="to_stroke")


def test_the_dictionary_of_a_saved_draft_finds_its_table(long, tmp_path):
    long.to_csv(tmp_path / "long.csv", index=False)
    draft = treatwise.init(tmp_path / "long.csv", out=tmp_path / "plans/p.toml", confounders="all", **ROLES)
    assert treatwise.check(draft.protocol).results.population.people_read == 600
    with pytest.raises(treatwise.InputError, match=r"Give its `\.protocol`"):
        treatwise.check(draft)
