"""SAS, Stata and SPSS files give what their clean CSV would."""

import gzip
import struct
import sys
from datetime import date, datetime
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from treatwise.errors import InputError
from treatwise.expressions.text import text_code
from treatwise.records import labelled
from treatwise.records.scanning import Wanted, scan
from treatwise.records.tables import read_table

NAN = np.nan
WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


@pytest.fixture(params=["dta", "sav"])
def labelled_table(request, tmp_path):
    def write(codes, labels):
        path = tmp_path / f"t.{request.param}"
        WRITERS[request.param](pd.DataFrame({"x": codes, "row": 1}), path, variable_value_labels={"x": labels})
        return read_table(path)

    return write


def coded(*cells):
    return [text_code(cell) if isinstance(cell, str) else cell for cell in cells]


@pytest.mark.parametrize("suffix", WRITERS)
def test_values_and_variable_labels(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(labelled, "BATCH_CELLS", 6)
    frame = pd.DataFrame({"id": ["007", "7", "é", "9"], "bmi": [NAN, NAN, 27.1, 30], "seen": [date(2020, 12, 31)] * 4})
    path = tmp_path / f"t.{suffix}"
    WRITERS[suffix](frame, path, column_labels={"bmi": "Body-mass index"})
    table = read_table(path)
    assert table.frame().rows()[1:3] == [("7", None, date(2020, 12, 31)), ("é", 27.1, date(2020, 12, 31))]
    assert (table.height, table.labels) == (4, {"bmi": "Body-mass index"})


def test_single_precision_equals_the_csv(tmp_path):
    pd.DataFrame({"x": np.float32([27.1, 0.1])}).to_stata(tmp_path / "t.dta", write_index=False)
    assert read_table(tmp_path / "t.dta").column("x").values.tolist() == [27.1, 0.1]


def test_declared_and_tagged_missing_values(tmp_path):
    labels = {"x": {1: "Yes", 2: "No", "a": "keine Angabe"}}
    frame = pd.DataFrame({"x": [1, "a", 2], "row": 1})
    pyreadstat.write_dta(frame, tmp_path / "t.dta", missing_user_values={"x": ["a"]}, variable_value_labels=labels)
    ranges, frame["x"], labels["x"] = {"x": [{"lo": 97, "hi": 99}]}, [1, 98, 2], {1: "Yes", 2: "No", 98: "keine"}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", missing_ranges=ranges, variable_value_labels=labels)
    for name in ("t.dta", "t.sav"):
        assert_array_equal(read_table(tmp_path / name).column("x").values, [1, NAN, 0])


@pytest.mark.parametrize(
    ("codes", "labels", "values"),
    [
        ([0, 1], {0: "Alive", 1: "Dead"}, [0, 1]),
        ([0, 1, 9], {0: "Alive", 1: "Dead", 9: "Unknown"}, [0, 1, NAN]),
        ([1, 2], {1: "Yes", 2: "No"}, [1, 0]),
        ([0, 1], {0: "Yes", 1: "No"}, [1, 0]),
        ([1, 2, 7], {1: "Yes", 2: "No", 7: "Refused"}, [1, 0, NAN]),
        ([1, 2], {1: "10", 2: "40"}, [10, 40]),
        ([1, 2], {1: "Male", 2: "Female"}, ["male", "female"]),
        ([1, 1], {1: "Male", 2: "Female"}, ["male", "male"]),
        ([1, 2, 3], {1: "Never", 2: "Current", 3: "Unknown"}, ["never", "current", "unknown"]),
        ([1, 2, 3], {1: "Low", 2: "Low", 3: "High"}, [1, 2, 3]),
        ([0, 4, 10], {0: "No pain", 10: "Worst pain"}, [0, 4, 10]),
        ([45, 80, 90, 999], {90: "90 or older", 999: "Don't know"}, [45, 80, 90, NAN]),
    ],
)
def test_how_a_labelled_column_reads(labelled_table, codes, labels, values):
    table = labelled_table(codes, labels)
    assert_array_equal(table.column("x").values, coded(*values))
    assert_array_equal(table.column("X_code").values, codes)


def test_the_caller_may_ask_for_labels_or_numbers(labelled_table):
    table = labelled_table([0, 1], {0: "Male", 1: "Female"})
    for words in (table.column("x_label"), table.expecting(words=["X"]).column("x")):
        assert words.values.tolist() == coded("male", "female")
    assert labelled_table([1, 2], {1: "Mild", 2: "Severe"}).numbers("x").tolist() == [1, 2]


def test_a_labelled_code_far_from_the_measurements_is_not_a_measurement(labelled_table):
    table = labelled_table([45, 80, 999], {999: "verweigert"})
    with pytest.raises(InputError, match="row 3, column 'x': '999.*labelled 'verweigert'.*missing_codes.*x_code"):
        table.column("x")
    for code in (999, "Verweigert"):
        assert_array_equal(table.column("x", [code]).values, [45, 80, NAN])


def test_a_sas_file_takes_its_labels_from_the_catalogue_beside_it(tmp_path):
    """The files hold three made-up rows, and were written with the ReadStat C library."""

    def unpack(name):
        (tmp_path / name).write_bytes(gzip.decompress((Path(__file__).parent / "sas" / f"{name}.gz").read_bytes()))
        return read_table(tmp_path / "trial.sas7bdat")

    alone, table = unpack("trial.sas7bdat"), unpack("formats.sas7bcat")
    assert alone.column("arm").values.tolist() == [1, 2, 1]
    assert (table.labels, table.sha256 != alone.sha256) == ({"AGE": "Age at entry"}, True)
    kinds = {"id": "identifier", "arm": "text", "age": "number", "seen": "time"}
    connection = duckdb.connect()
    found = scan(connection, table.source, {name: Wanted(name, kind) for name, kind in kinds.items()}, tmp_path)
    assert connection.sql(f"FROM {found.view}").fetchall()[:2] == [
        ("007", "placebo", 50.5, datetime(2020, 12, 31)),
        ("7", "drug", None, datetime(2021, 1, 1)),
    ]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_that_is_cut_short_is_refused(suffix, tmp_path):
    path = tmp_path / f"t.{suffix}"
    WRITERS[suffix](pd.DataFrame({"x": np.arange(500.0)}), path)
    whole = path.read_bytes()
    for content in (whole[:-1003], whole[:-5], b"x,y\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"t.{suffix}: .*damaged"):
            read_table(path)


def test_a_file_that_crashes_the_library_is_refused_and_the_next_is_read(tmp_path):
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(pd.DataFrame({"x": [1, 2]}), path, variable_value_labels={"x": {1: "a", 2: "b"}})
    whole = path.read_bytes()
    labelled_variable = struct.pack("<3i", 4, 1, 1)  # the record that gives the labels to variable 1
    path.write_bytes(whole.replace(labelled_variable, struct.pack("<3i", 4, 1, 0)))
    with pytest.raises(InputError, match="t.sav: .*damaged"):
        read_table(path)
    path.write_bytes(whole)
    assert read_table(path).texts("x") == ["a", "b"]


def test_a_missing_extra_names_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    (tmp_path / "t.dta").write_bytes(b"<stata_dta>")
    with pytest.raises(InputError, match=r'pip install .*"treatwise\[stats\]"'):
        read_table(tmp_path / "t.dta")
