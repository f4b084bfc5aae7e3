"""The evidence commands on the example's invented reports, through to a decision."""

import json
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import treatwise
from treatwise import InputError
from treatwise.evidence.extraction import new_rows
from treatwise.examples.catalogue import example_named
from treatwise.workflows import evidence
from treatwise.workflows.examples import write_example

QUESTION = ("exemplin", "placebo", "stroke")
COUNTS = ["events_intervention", "n_intervention", "events_comparator", "n_comparator"]


@pytest.fixture
def folder(tmp_path):
    write_example(example_named("trial-reports"), tmp_path)
    return tmp_path


def reviewed(folder, question=QUESTION):
    return treatwise.review(folder / "reports", *question, out=folder / "review", years=5)


def sheet(folder):
    return pd.read_csv(folder / "review" / "extraction.csv").set_index("file", drop=False)


def run(folder, *words):
    return subprocess.run([sys.executable, "-m", "treatwise", *words], cwd=folder, capture_output=True, text=True)


def test_ask_quotes_the_report_and_never_calls_it_no_effect(folder):
    result = treatwise.ask(folder / "reports" / "south.txt", *QUESTION)
    assert (result.label, result.abstained) == ("no_difference", False)
    assert result.to_dict()["evidence"][0]["text"] in (folder / "reports" / "south.txt").read_text()
    assert "does not show that there is no effect" in " ".join(repr(result).split())
    assert treatwise.ask(folder / "reports" / "sleep.txt", *QUESTION).abstained


def test_batch_goes_on_past_an_unreadable_article(folder):
    (folder / "reports" / "PMC7.nxml").write_text("<article><body>")
    asked = dict(zip(("intervention", "comparator", "outcome"), QUESTION, strict=True))
    lines = [{"id": "a", "pmcid": 7}, {"id": 2, "file": "west.txt"}, {"id": 3, "file": "../decision.toml"}]
    (folder / "q.jsonl").write_text("\n".join(json.dumps(line | asked) for line in lines))
    done = run(folder, "evidence", "batch", "q.jsonl", "--articles", "reports", "--out", "a.jsonl")
    broken, west, outside = map(json.loads, (folder / "a.jsonl").read_text().splitlines())
    assert done.returncode == 0 and "PMC7" in done.stderr
    assert (broken["id"], broken["abstained"], outside["abstained"], "error" in outside) == ("a", True, True, True)
    assert (west["label"], west["numbers"]["intervention_events"], west["numbers"]["comparator_mean"]) == (
        "decreased",
        35,
        None,
    )
    assert evidence.batch(folder / "q.jsonl", folder / "reports", jobs=2)[1] == west
    (folder / "q.jsonl").write_text('{"id": 1}\n')
    with pytest.raises(InputError, match="line 1: name its article"):
        evidence.batch(folder / "q.jsonl", folder / "reports")


def test_workers_change_neither_a_search_nor_a_review(folder):
    (folder / "reports" / "broken.nxml").write_text("<article><body>")

    def results(jobs):
        treatwise.review(folder / "reports", *QUESTION, out=folder / str(jobs), jobs=jobs)
        files = {path.name: path.read_bytes() for path in (folder / str(jobs)).iterdir()}
        return files, evidence.search(folder / "reports", "exemplin for stroke in older adults", jobs=jobs)

    assert results(1) == results(2)


def test_search_ranks_the_report_that_has_the_words(folder):
    hits, _ = evidence.search(folder / "reports", "Does exemplin help with sleep?")
    assert hits[0].file == "sleep.txt" and "Hours of sleep" in hits[0].passages[0].text


def test_a_review_pools_each_trial_once_and_leaves_out_what_does_not_address_it(folder):
    result, table = reviewed(folder), sheet(folder)
    assert table.include.to_dict() == {
        "north.txt": "yes",
        "north_again.txt": "no",
        "sleep.txt": "no",
        "south.txt": "yes",
        "west.txt": "yes",
    }
    assert "48 of 800" in table.quote["north.txt"]
    by_hand = pd.DataFrame([(48, 800, 80, 800), (18, 200, 22, 200), (35, 500, 55, 500)], columns=COUNTS)
    assert result.pooled.estimate == pytest.approx(treatwise.pool(by_hand, "rr").estimate)
    assert treatwise.pool(folder / "review" / "extraction.csv", "rr").unchecked == result.pooled.unchecked != []
    page = (folder / "review" / "review.html").read_text()
    assert (
        "From unchecked numbers" in page and "48 of 800" in page and page.count("<svg role") == 2 and "://" not in page
    )
    table.assign(include="yes")[:2].to_csv(folder / "review" / "extraction.csv", index=False)
    with pytest.raises(InputError, match="count twice"):
        reviewed(folder)


def test_corrections_survive_a_second_run_however_the_table_was_saved(folder):
    reviewed(folder)
    table = sheet(folder).assign(checked="Yes", mine="<b>mine</b>", estimate=0.75)
    table.loc["south.txt", ["events_intervention", "study"]] = 19, "<script>South"
    table.to_csv(path := folder / "review" / "extraction.csv", index=False, sep=";", decimal=",")
    saved, result = path.read_bytes(), reviewed(folder)
    assert path.read_bytes() == saved and result.pooled.unchecked == []
    assert result.pooled.studies[1].estimate == pytest.approx(19 / 22)
    page = (folder / "review" / "review.html").read_text()
    assert "Entered by hand" in page and "<script>" not in page

    text = (folder / "reports" / "south.txt").read_text()
    (folder / "reports" / "east.txt").write_text(
        text.replace("South", "East")
        .replace("902", "905")
        .replace("18 of 200 patients (9.0%)", "20 of 200 patients (10.0%)")
    )
    result, after = reviewed(folder), sheet(folder)
    assert (result.pooled.k, len(result.pooled.unchecked)) == (4, 1)
    pd.testing.assert_frame_equal(after[:5], table, check_dtype=False)
    with pytest.raises(InputError, match="another question"):
        reviewed(folder, ("exemplin", "placebo", "sleep"))


def test_the_example_runs_from_reports_to_a_decision_that_says_what_is_unchecked(folder):
    example = example_named("trial-reports")
    assert run(folder, *(word.format(".") for word in example.command)).returncode == 0
    answer = json.loads(run(folder, *(word.format(".") for word in example.then), "--json").stdout)
    ratio = json.loads((folder / "review" / "pooled.json").read_text())["estimate"]
    untreated, treated = (option["risks"][0]["risk"] for option in answer["options"])
    assert treated / untreated == pytest.approx(ratio, abs=0.002) and answer["recommended"] == "exemplin"
    assert any("Unchecked" in warning for warning in answer["warnings"])
    treatwise.review(folder / "reports", *QUESTION, out=folder / "review", years=1)
    with pytest.raises(InputError, match="measured at a horizon of 1"):
        treatwise.load_model(folder / "decision.toml")


def save(folder, table, **options):
    table.to_csv(folder / "review" / "extraction.csv", index=False, **options)


def test_a_report_that_was_set_aside_is_named_until_it_is_checked(folder):
    assert "unchecked: sleep.txt. It does not seem" in " ".join(repr(reviewed(folder)).split())
    sheet(folder).assign(checked="yes").to_csv(folder / "review" / "extraction.csv", index=False)
    assert "sleep.txt" not in repr(reviewed(folder))


def test_follow_up_in_weeks_reaches_the_drafted_model(folder):
    reviewed(folder)
    pooling = ("evidence", "pool", "review/extraction.csv", "--measure", "rr", "--out", "pooled.json")
    assert run(folder, *pooling, "--years", "26 weeks").returncode == 0
    assert run(folder, "init", "pooled.json", "--out", "draft.toml").returncode == 0
    assert 'horizon = "26 weeks"' in (folder / "draft.toml").read_text()


def test_words_in_an_unused_column_of_numbers_are_refused_and_not_overwritten(folder):
    reviewed(folder)
    save(folder, sheet(folder).assign(mean_intervention="see table 2")[:-1])
    with pytest.raises(InputError, match="row 2, column 'mean_intervention': 'see table 2'"):
        reviewed(folder)
    assert set(sheet(folder).mean_intervention) == {"see table 2"}


@pytest.mark.parametrize("registered", [True, False])
def test_a_renamed_report_is_not_counted_twice(folder, registered):
    path = folder / "reports" / "south.txt"
    if not registered:
        path.write_text(path.read_text().replace("NCT99999902", "none"))
    before = reviewed(folder).pooled
    path.rename(path.with_name("renamed.txt"))
    after = reviewed(folder).pooled
    assert (after.k, after.estimate) == (3, before.estimate) and sheet(folder).include["renamed.txt"] == "no"
    assert any("gone or unreadable: south.txt" in warning for warning in after.warnings)


def test_an_unreadable_report_is_a_warning_on_the_pooled_result(folder):
    (folder / "reports" / "broken.nxml").write_text("<article><body>")
    assert any("could not be read" in warning for warning in reviewed(folder).pooled.warnings)


def test_removing_the_checked_column_leaves_every_row_unchecked(folder):
    reviewed(folder)
    save(folder, sheet(folder).drop(columns="checked"))
    assert len(reviewed(folder).pooled.unchecked) == 3


def test_a_log_ratio_with_a_decimal_comma_keeps_its_value(folder):
    reviewed(folder)
    own = pd.DataFrame([{"study": "Mine", "include": "yes", "log_ratio": -0.25, "se": 0.125}])
    save(folder, pd.concat([sheet(folder), own]), sep=";", decimal=",")
    mine = reviewed(folder).pooled.studies[-1]
    assert (mine.effect, mine.variance) == (-0.25, 0.125**2)


def test_a_correction_saved_during_a_review_is_not_written_over(folder):
    reviewed(folder)
    sheet(folder)[:2].to_csv(path := folder / "review" / "extraction.csv", index=False)
    corrected = path.read_text() + "\n"
    with pytest.raises(InputError, match="extraction.csv: it was changed"):
        treatwise.review(folder / "reports", *QUESTION, out=path.parent, progress=lambda *_: path.write_text(corrected))
    assert path.read_text() == corrected


def test_another_question_is_refused_after_the_result_was_replaced(folder):
    reviewed(folder)
    treatwise.pool(folder / "review" / "extraction.csv", "rr", out=folder / "review" / "pooled.json")
    with pytest.raises(InputError, match="another question"):
        reviewed(folder, ("exemplin", "placebo", "sleep"))


def test_a_review_with_nothing_to_pool_still_writes_its_table_and_page(folder):
    assert reviewed(folder, ("exemplin", "placebo", "tooth decay")).pooled is None
    assert "Nothing was pooled" in (folder / "review" / "review.html").read_text() and len(sheet(folder)) == 5


def test_pooled_json_keeps_accents_in_an_ascii_terminal(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("study,estimate,low,high\nBénet,0.5,0.25,1\n", encoding="utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = run(tmp_path, "evidence", "pool", "t.csv", "--measure", "hr", "--json")
    assert json.loads(done.stdout)["studies"][0]["study"] == "Bénet"


def test_a_direction_that_contradicts_the_numbers_is_noted(folder):
    row, north = reviewed(folder).review.rows[0]
    misread = replace(north, direction=replace(north.direction, probabilities={"increased": 1.0}, label="increased"))
    assert not row["note"] and "disagree" in new_rows([misread], [])[0]["note"]
