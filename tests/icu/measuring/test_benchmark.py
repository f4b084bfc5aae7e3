import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shared_data
from chat_server import choosing, completion, serving
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import treatwise
from treatwise.cli.application import app
from treatwise.examples.icu import simulate
from treatwise.icu.cohort import present_at
from treatwise.icu.features import describe
from treatwise.icu.measuring import baselines, benchmark, resampling
from treatwise.icu.measuring.contests import OURS, Contest, scored
from treatwise.icu.prediction.fitting import out_of_fold
from treatwise.icu.splits import folds_of
from treatwise.language.chat import Chat
from treatwise.report.icu_benchmark import verdict
from treatwise.workflows.icu.benchmark import default_folder
from treatwise.workflows.icu.reading import read_icu


@pytest.fixture(scope="module", autouse=True)
def briefly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(benchmark, "FOLDS", 2)
        patch.setattr(benchmark, "TARGETS", ["mortality", "apache_band"])
        patch.setattr(resampling, "REPLICATES", 100)
        yield


def answer(body):
    instructions, prompt = (message["content"] for message in body["messages"])
    if "medications" in instructions:
        return completion({"medications": json.loads(prompt)["examples"][0]["medications"]})
    return choosing(body, "no" if "death" in instructions.lower() else "40 to 59")


@pytest.fixture(scope="module")
def icu(tmp_path_factory):
    return read_icu(simulate(600).write(tmp_path_factory.mktemp("icu")))


@pytest.fixture(scope="module")
def found(icu):
    with serving(answer) as server, Chat(server.address, keep=False) as chat:
        return treatwise.icu_benchmark(icu, chat=chat, sample=10)


def test_the_headline_is_the_auroc_of_out_of_fold_predictions(icu, found):
    cohort, _ = present_at(icu, 0)
    risk = out_of_fold(cohort, 0, folds_of(cohort.stays, count=2), ["mortality"]).table["mortality"]
    both = cohort.course.select("died", risk=risk).drop_nulls()
    saved = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert saved["mortality_auroc_admission"] == pytest.approx(roc_auc_score(*both))
    trivial = saved["splits"]["patient"]["mortality_admission"]["scores"]["everyone_survives"]
    assert trivial["accuracy"]["value"] == pytest.approx(1 - both["died"].mean())
    assert saved["mortality_auroc_24h"] > saved["mortality_auroc_admission"] > 0.6
    assert (saved["format"], saved["reasons"]) == (1, {})


def test_apache_is_scored_on_the_stays_that_have_it(icu, found):
    both = present_at(icu, 1_440)[0].course.select("died", "apache_risk").drop_nulls()
    result = found.results.splits["hospital"]["mortality_24h_with_apache"]
    assert result.stays == len(both)
    assert result.resampled == icu.stays["hospital"].n_unique()
    assert result.scores["apache_iva"]["auroc"].value == pytest.approx(roc_auc_score(*both))


def test_every_prompt_is_scored_and_the_leak_is_labelled(found):
    deaths, plans = (found.results.chat[test].result for test in ("mortality_admission", "plan"))
    assert deaths.stays == plans.stays == 10
    assert deaths.scores["chat_similar"] == deaths.scores["everyone_survives"]
    assert plans.scores["chat_iterative"] == plans.scores["chat_iterative_leaking"] == plans.scores["chat_similar"]
    assert plans.scores["chat_random"] != plans.scores["chat_similar"]
    assert all("LEAKS the answer" in text for text in (found.html(), repr(found)))


def test_baselines_learn_nothing_from_the_stays_that_they_predict(icu):
    stays, folds = describe(icu.known_at(0)), folds_of(icu.stays, count=2)
    y = np.random.default_rng(0).integers(2, size=len(folds)).astype(float)
    changed = np.where(folds == 0, 1.0, y)
    changed[np.flatnonzero(folds == 0)[0]] = 0
    for predict in (baselines.logistic, baselines.usual):
        first, second = (predict(stays, each, folds, True) for each in (y, changed))
        assert np.array_equal(first[folds == 0], second[folds == 0])
        assert second[folds == 1].min() > 0.9


def test_differences_are_paired_and_a_smaller_error_is_better():
    truth = np.random.default_rng(0).exponential(10, 50)
    stays = pl.DataFrame({"patient": range(50), "hospital": np.arange(50) % 3})
    contest = Contest("duration", stays, truth, {OURS: np.zeros(50), "median": np.full(50, -0.01)})
    result = scored(contest, "patient", 0)
    gap = result.differences["median"]["mean_absolute_error"]
    assert (gap.low, gap.high) == pytest.approx((-0.01, -0.01))
    assert "better than" in verdict(result)
    assert "no intervals" in verdict(scored(contest, "hospital", 0))


def test_too_few_stays_give_reasons_and_only_json_is_printed(tmp_path, monkeypatch):
    world = simulate(25)
    folder = replace(world, tables={"patient": world.tables["patient"]}).write(tmp_path / "icu")
    monkeypatch.chdir(tmp_path)
    printed = json.loads(CliRunner().invoke(app, ["icu", "benchmark", str(folder), "--json"]).stdout)
    assert [printed[name] for name in benchmark.HEADLINES] == [None] * 4
    assert list(printed["reasons"]) == list(benchmark.HEADLINES)
    assert printed["report"] == str(tmp_path / "icu-benchmark" / "report.html")
    assert "No stay has a recognised order" in (tmp_path / "icu-benchmark" / "report.html").read_text()


def test_the_default_report_is_never_inside_the_input(tmp_path, monkeypatch):
    (folder := tmp_path / "icu").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert default_folder(folder).parent == tmp_path


def test_mimics_demo_has_too_few_deaths():
    saved = treatwise.icu_benchmark(shared_data.path("icu/mimic-iv-demo")).to_dict()
    assert saved["mortality_auroc_admission"] is saved["mortality_auroc_24h"] is None
    assert "hospital" in saved["splits"]["hospital"]["plan"]["reason"]
