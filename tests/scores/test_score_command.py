"""Scoring a table, from the command line and from Python."""

import csv
import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from treatwise.cli.score import score as command
from treatwise.errors import InputError
from treatwise.scores import SCORES, score_named
from treatwise.spreadsheets import csv_text
from treatwise.workflows.rows import frame_csv
from treatwise.workflows.score import score

HEADER = "id,age,sex,race,total_cholesterol,hdl,sbp,bp_treated,smoker,diabetes\n"
MAN = "007,55,M,White,213.0,50,120,no,No,0\n"
ICU = {
    "age": 40, "temperature": 37, "map": 90, "heart_rate": 80, "respiratory_rate": 16, "fio2": 0.21, "pao2": 95,
    "ph": 7.4, "sodium": 140, "potassium": 4, "creatinine": 1, "hematocrit": 40, "wbc": 8, "gcs": 13,
    "acute_renal_failure": 0, "chronic_illness": 0, "sex": "female", "weight": 70,
}  # fmt: skip


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(command)

    def invoke(name, text, *options, out="out.csv", encoding="utf-8"):
        (tmp_path / "in.csv").write_text(text, encoding=encoding)
        result = CliRunner().invoke(app, [name, "in.csv", "--out", out, *options], catch_exceptions=False)
        return result, (tmp_path / out).read_text(encoding="utf-8").splitlines()

    return invoke


def test_rows_are_kept_as_typed_and_blanks_are_counted_by_cause(run):
    changes = [("55", "79.9"), ("55", "80"), ("55", "39"), (",50,", ",NA,"), ("White", "declined")]
    text = HEADER + MAN + "".join(MAN.replace(*change) for change in changes)
    result, lines = run("PCE", text)
    rows, scores = zip(*(line.rsplit(",", 1) for line in lines), strict=True)
    assert list(rows) == text.splitlines()
    assert scores[0] == "PCE"
    assert float(scores[1]) == pytest.approx(0.053844, abs=1e-6)
    assert [bool(cell) for cell in scores[2:]] == [True, False, False, False, False]
    assert "scored 2 of 6 rows" in result.stdout
    assert result.stderr.splitlines() == [
        "Blank in 2 rows: age is outside the score's range of 40 to 79.",
        "Blank in 1 row: race is 'declined', not white, black or other.",
        "Blank in 1 row: hdl is missing.",
    ]


def test_options_map_columns_and_describe_the_file(run):
    text = "Âge;Sexe;Créatinine\n50;f;0,7\n999;Male;1,0\n"
    options = ["--column", "age=Âge", "--column", "sex=Sexe", "--column", "creatinine=Créatinine"]
    with pytest.raises(InputError, match="--encoding"):
        run("ckd-epi", text, *options, encoding="cp1252")
    _, lines = run("ckd-epi", text, *options, "--encoding", "cp1252", "--missing-code", "999", encoding="cp1252")
    first, second = csv.DictReader(lines)
    assert (float(first["ckd-epi"]), second["ckd-epi"]) == (pytest.approx(142 * 1.012 * 0.9938**50), "")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEADER + MAN + MAN.replace("213.0", "5.5"), [], "row 3, column 'total_cholesterol': '5.5' .*mmol/L.*38.67"),
        (HEADER + MAN.replace(",M,", ",1,"), [], "row 2, column 'sex': '1' .*female or male"),
        (HEADER + MAN.replace("No", "2"), [], "column 'smoker': '2'"),
        (HEADER + MAN.replace("120", "120/80"), [], "'120/80' is not a plain number"),
        (HEADER.replace("hdl", "hdl_c") + MAN, [], "needs 'hdl'.*--column hdl=HEADER.*hdl_c"),
        (HEADER.replace("id", "pce") + MAN, [], "already a column 'pce'"),
        (HEADER + MAN, ["--column", "spb=x"], "no input 'spb'.*sbp"),
        (HEADER + MAN, ["--column", "sbp"], "needs an input and a header"),
    ],
)
def test_faults_are_named_and_nothing_is_written(run, tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        run("pce", text, *options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_the_input_is_never_overwritten(run):
    with pytest.raises(InputError, match="overwrite the input"):
        run("pce", HEADER + MAN, out="in.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"temperature": 98.6}, "Fahrenheit"), ({"creatinine": 88}, "88.4"), ({"fio2": 40}, "percentage"),
        ({"pao2": 11}, "kPa"), ({"hematocrit": 0.4}, "fraction"), ({"wbc": 8000}, "1,000"),
        ({"gcs": 7.5}, "whole number"), ({"fio2": 0.6}, "needs 'aa_gradient'"),
    ],
)  # fmt: skip
def test_wrong_units_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        score("apache2", pl.DataFrame([{**ICU, **change}]))


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_frames_are_scored_in_whole_points_without_columns_that_no_row_needs(frame):
    result = score("APACHE II", frame([ICU, {**ICU, "ph": None}]))
    assert result.frame["APACHE II"].to_list() == [2, None]
    assert result.frame["APACHE II"].dtype == pl.Int64
    assert result.blanks == {"ph is missing": 1}


def test_pounds_are_noticed_though_each_weight_is_plausible():
    result = score("cockcroft-gault", pl.DataFrame([{**ICU, "weight": weight} for weight in (150, 180, 200)]))
    assert "pounds" in repr(result)


def test_names():
    assert all(score_named(name) is found and name in command.__globals__["_SCORES"] for name, found in SCORES.items())
    assert score_named("CHA₂DS₂-VASc").name == "cha2ds2_vasc"
    for other in ("chads2", "apache3", "ckd_epi_2009", "qsofa", "prevent"):
        with pytest.raises(InputError):
            score_named(other)


def test_columns_are_made_inert_as_single_cells_are():
    cells = ["=1+1", " @x", "-5", "+1,5", "-1+2", "\tx", "a\nb", 'say "a,b"', "", None, "-", "a=b"]
    frame = pl.DataFrame({"=name": cells, "number": [-1.5, np.nan] * 6})
    assert frame_csv(frame) == csv_text(frame.iter_rows(named=True))


def test_any_column_type_can_be_written():
    frame = pl.DataFrame(
        {"list": [[1, 2]], "stay": [datetime.timedelta(1)], "day": [datetime.date(2020, 1, 2)], "none": [None]}
    ).with_columns(level=pl.lit("=x", dtype=pl.Categorical))
    assert list(csv.reader(io.StringIO(frame_csv(frame))))[1] == ["[1, 2]", "1 day, 0:00:00", "2020-01-02", "", "'=x"]
