import json
from dataclasses import replace

import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

import treatwise
from treatwise.cli.application import app
from treatwise.examples.icu import simulate
from treatwise.icu.clusters import clustering
from treatwise.workflows.icu.reading import read_icu


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(clustering, "HALVES", 5)
    monkeypatch.setattr(clustering, "ON_MAP", 30)


@pytest.fixture(scope="module")
def world():
    return simulate(200)


@pytest.fixture(scope="module")
def folder(world, tmp_path_factory):
    return world.write(tmp_path_factory.mktemp("icu"))


def test_the_command_finds_the_simulated_groups(world, folder, tmp_path):
    printed = json.loads(CliRunner().invoke(app, ["icu", "cluster", str(folder), "--out", tmp_path, "--json"]).stdout)
    assert printed == json.loads((tmp_path / "clusters.json").read_text())
    assert (printed["minutes"], printed["embedding"]) == (1_440, None)
    stays = pl.read_csv(tmp_path / "stays.csv", schema_overrides={"stay": pl.String}).drop_nulls("cluster")
    stays = stays.join(world.truth, "stay").join(read_icu(folder).course, "stay", suffix="_read")
    assert adjusted_rand_score(stays["cluster"], stays["group"]) > 0.7
    for cluster in printed["clusters"]:
        own = stays.filter(cluster=cluster["number"])
        assert cluster["stays"] == len(own)
        assert cluster["outcomes"]["mortality"]["estimate"]["value"] == pytest.approx(own["died_read"].mean())
    assert "t-SNE" in (tmp_path / "report.html").read_text()


def test_later_diagnoses_change_nothing(folder):
    icu = read_icu(folder)
    name = pl.when(pl.col("known") > 60).then(pl.lit("Cardiac arrest")).otherwise("name")
    changed = replace(icu, facts=icu.facts.with_columns(name=name))
    early, late = ([treatwise.icu_cluster(each, at=at).stays["name"] for each in (icu, changed)] for at in ("1h", "2d"))
    assert early[0].equals(early[1])
    assert not late[0].equals(late[1])


def test_diagnoses_coded_at_discharge_are_used_openly_and_stay_text(folder):
    icu = read_icu(folder)
    facts = icu.facts.with_columns(name="<script>" + pl.col("name"), known=pl.lit(1e6))
    found = treatwise.icu_cluster(replace(icu, facts=facts))
    page = found.html()
    assert all("from the whole stay" in " ".join(text.split()) for text in (page, repr(found)))
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
