"""No cell that is written runs as a formula."""

import csv
import io

import numpy as np
import polars as pl

from treatwise.spreadsheets import csv_text
from treatwise.workflows.rows import frame_csv


def test_formulas_are_disarmed_and_numbers_are_not():
    cells = ["=1+1", " @A1", "-2+3", "a\r=1", -2.5, "-1e-3", np.float64(-0.1), None, float("nan"), 'a,"b"']
    text = csv_text({"=x": cell, "n": 1} for cell in cells)
    assert [row[0] for row in csv.reader(io.StringIO(text))] == [
        *("'=x", "'=1+1", "' @A1", "'-2+3", "a\n'=1"),
        *("-2.5", "-1e-3", "-0.1", "", "", 'a,"b"'),
    ]


def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_on():
    cells = ["a;=1+1", 'a; "@x;-2+3', "a\t+1", "a\n=1", "\xa0=1", "aspirin=Y;heparin=N", "-2,5"]
    safe = ["a;'=1+1", "a;' \"@x;'-2+3", "a\t'+1", "a\n'=1", "'\xa0=1", *cells[-2:]]
    for text in (csv_text({"x": cell} for cell in cells), frame_csv(pl.DataFrame({"x": cells}))):
        assert [row[0] for row in csv.reader(io.StringIO(text))] == ["x", *safe]


def test_columns_are_those_given_or_all_the_keys():
    assert csv_text([{"a": 1}, {"b": 2}]) == "a,b\n1,\n,2\n"
    assert csv_text([], ["a", "b"]) == "a,b\n"
