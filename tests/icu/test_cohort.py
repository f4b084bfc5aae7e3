import json

import pytest
from icu_sources import patients, written
from typer.testing import CliRunner

from treatwise import InputError, icu_cohort, read_icu
from treatwise.cli.application import app
from treatwise.icu.cohort import present_at
from treatwise.icu.times import minutes

STAYS = patients(
    {"age": None},
    {"age": "17"},
    {"unitvisitnumber": "2"},
    {"unitdischargeoffset": "0"},
    {"unitdischargeoffset": "300", "hospitaldischargestatus": "Expired"},
    {"unitdischargeoffset": "1440", "age": "18"},
    {"unitdischargeoffset": None, "hospitaldischargestatus": None},
    {},
)


def test_an_early_death_is_in_the_admission_cohort_but_not_in_the_papers():
    icu = read_icu({"patient": STAYS})
    cohort, attrition = present_at(icu, 0)
    assert [count for _, count in attrition] == [8, 7, 6, 5, 4]
    assert cohort.course["died"].to_list() == [True, False, None, False]
    paper, attrition = present_at(icu, 0, paper=True)
    assert paper.stays["stay"].to_list() == ["6", "8"]
    assert "selects on the future" in attrition[-1][0]
    assert present_at(icu, 1440)[0].stays["stay"].to_list() == ["7", "8"]


def test_an_empty_cohort_is_explained():
    with pytest.raises(InputError, match="Aged 18 or over: 0"):
        icu_cohort({"patient": patients({"age": "9"})})


def test_the_command_prints_the_counts(tmp_path):
    words = ["icu", "cohort", str(written({"patient": STAYS}, tmp_path)), "--at", "6 hours"]
    assert "In the unit at 6 hours" in CliRunner().invoke(app, words).output
    counts = json.loads(CliRunner().invoke(app, [*words, "--json"]).output)
    assert counts["outcomes"]["mortality"] == {"recorded": 2, "mean": 0}


def test_times_need_a_unit():
    assert [minutes(time) for time in ("Admission", 0, "90 min", "24h", "1.5 days")] == [0, 0, 90, 1440, 2160]
    for time in 24, "-1h", "nan h", "366d":
        with pytest.raises(InputError):
            minutes(time)
