"""The checks of what a text does to overlap."""

import numpy as np
import polars as pl
import pytest

import treatwise

TEXT_CHECKS = {"text_overlap", "plan_leak", "text_balance"}


@pytest.fixture
def recorded(keys, table, small):
    """The treatment in the table, so that nothing tells the splitter its words."""
    del keys["text"]["note"]["plan"]
    return table.with_columns(drug=pl.Series(np.where(small.truth["treated"], "statin", "none")))


def failed(result):
    return {d.name: d.message for d in result.results.diagnostics if d.name in TEXT_CHECKS and not d.passed}


def test_honest_notes_pass_and_cost_some_overlap(keys, table):
    result = treatwise.study(keys, table, jobs=1)
    assert {d.name for d in result.results.diagnostics} >= TEXT_CHECKS
    assert not failed(result)
    without, text = result.results.text_overlap
    assert (without.with_text, text.with_text) == (False, True)
    assert 0.5 < text.effective_share < without.effective_share <= 1


def test_a_plan_that_is_kept_ruins_overlap_and_flags_the_estimate(keys, recorded):
    keys["text"]["note"] |= {"keep_plan": True, "components": 30}
    result = treatwise.study(keys, recorded, jobs=1)
    assert {"text_overlap", "plan_leak"} <= set(result.contrast("drug=statin").flags)
    without, text = result.results.text_overlap
    assert text.effective_share < without.effective_share / 4


def test_a_confounder_that_the_columns_miss_is_caught(keys, recorded):
    rng = np.random.default_rng(0)
    marked = rng.random(300) < np.where(recorded["drug"] == "statin", 0.8, 0.2)
    notes = pl.Series(np.where(marked, "Keen runner. ", "Tired. ")) + pl.Series(["Smoker.", "Never smoked."] * 150)
    keys["text"]["note"] = {"fields": ["smoker"]}
    assert set(failed(treatwise.study(keys, recorded.with_columns(note=notes), jobs=1))) == {"text_balance"}
    keys["text"]["note"] = {"features": "tfidf"}
    assert not failed(treatwise.study(keys, recorded.with_columns(note=notes), jobs=1))
