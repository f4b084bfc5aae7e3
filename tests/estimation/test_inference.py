"""Intervals, Monte Carlo error, diagnostics, and what must not change a result."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulated import FEEDBACK, changed, failed, feedback, numbers

import treatwise
from treatwise.models import newton, regression

BOOTSTRAPPED = changed(analysis__bootstrap=12)


@pytest.fixture(scope="module")
def table():
    return feedback(700, 1)


@pytest.fixture(scope="module")
def expected(table):
    return numbers(treatwise.study(BOOTSTRAPPED, table, jobs=1))


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.sample(frac=1, random_state=0),
        lambda d: d.assign(id=[f"p{(person * 7919) % 701}" for person in d.id]),
        lambda d: d.assign(age=50 + 365.25 * d.age),
        lambda d: d.assign(t=d.t + 1998),
        lambda d: d.assign(t=2 * d.t - 3),
        lambda d: d.assign(t=d.t + 2000 + d.id % 5),
        lambda d: d.assign(drug=np.where(d.drug, "statin", "none"), ill=np.where(d.ill, "Yes", "no")),
        lambda d: d.rename(columns=str.upper),
        lambda d: pl.DataFrame(d.to_dict("list")),
    ],
    ids=["row order", "labels", "units", "years", "steps", "staggered", "text", "letter case", "polars"],
)
def test_what_changes_nothing(table, expected, change):
    np.testing.assert_allclose(numbers(treatwise.study(BOOTSTRAPPED, change(table), jobs=1)), expected, atol=1e-7)


def test_workers_change_nothing_and_the_seed_does(table, expected):
    np.testing.assert_array_equal(numbers(treatwise.study(BOOTSTRAPPED, table, jobs=2)), expected)
    assert not np.allclose(numbers(treatwise.study(changed(BOOTSTRAPPED, analysis__seed=2), table)), expected)


def test_a_strategy_that_changes_nothing_differs_by_exactly_nothing(table):
    result = treatwise.study(changed(BOOTSTRAPPED, strategies={"same": {"set": {"drug": "drug"}}}), table)
    for method in ("gformula", "ipw"):
        contrast = result.contrast("same", method=method)
        assert (contrast.estimate, contrast.low, contrast.high) == pytest.approx((0, 0, 0), abs=1e-12)


def test_the_monte_carlo_error_is_the_spread_over_seeds(table):
    protocol = changed(analysis__methods=["gformula"])
    runs = [treatwise.study(changed(protocol, analysis__seed=seed), table) for seed in range(40)]
    for rows in [run.estimate("always") for run in runs], [run.contrast("always") for run in runs]:
        assert np.std([row.estimate for row in rows]) == pytest.approx(rows[0].monte_carlo_error, rel=0.35)


def test_the_bootstrap_resamples_people_and_gives_the_textbook_interval():
    rng = np.random.default_rng(2)
    arm = rng.integers(2, size=800)
    y = arm + rng.normal(size=800)
    # Five rows a person: resampling rows instead would give too narrow an interval.
    table = pd.concat(
        pd.DataFrame({"id": range(800), "t": t, "a": arm, "y": y if t == 4 else np.nan}) for t in range(5)
    )
    protocol = {
        "data": {"id": "id", "time": "t"},
        "treatments": {"a": {}},
        "outcomes": {"y": {"type": "continuous"}},
        "analysis": {"methods": ["gformula", "ipw"], "reference": "a=0", "bootstrap": 1000},
    }
    result, error = (
        treatwise.study(protocol, table, jobs=1),
        np.sqrt(sum(y[arm == a].var() / sum(arm == a) for a in (0, 1))),
    )
    for method in ("gformula", "ipw"):
        contrast = result.contrast("a=1", method=method)
        assert contrast.estimate == pytest.approx(y[arm == 1].mean() - y[arm == 0].mean())
        assert contrast.high - contrast.low == pytest.approx(2 * 1.96 * error, rel=0.1)
    draws = {d.strategy: np.array(d.values) for d in result.results.draws if d.method == "ipw"}
    assert np.quantile(draws["a=1"] - draws["a=0"], 0.025, method="weibull") == pytest.approx(contrast.low, abs=1e-5)


def test_a_strategy_that_nobody_follows():
    table = feedback(1500, 3, lambda t, ill, natural, past: natural * (t < 2))
    result = treatwise.study(FEEDBACK, table)
    assert result.estimate("always", method="ipw", time=1).estimate is not None
    weighted, simulated = result.estimate("always", method="ipw"), result.estimate("always")
    assert weighted.estimate is None and "Nobody" in weighted.reason
    assert simulated.estimate is not None and "extrapolation" in simulated.flags
    assert "extrapolation" not in result.estimate("never").flags


def test_a_treatment_that_a_confounder_determines_is_flagged():
    result = treatwise.study(FEEDBACK, feedback(1500, 4, lambda t, ill, natural, past: ill))
    assert {"extrapolation", "positivity"} <= set(result.contrast("always").flags)
    assert "positivity" in result.contrast("always", method="ipw").flags


def test_wrong_models_fail_their_checks():
    table = feedback(20_000, 5)
    assert "balance" in failed(treatwise.study(changed(treatments__drug__model="1"), table), method="ipw")
    shifted = table.assign(ill=table.ill + 3 * (table.t == 2))
    protocol = changed(covariates__ill={"type": "normal", "model": "lag(ill)"}, outcomes__death__model="drug + ill")
    assert {"natural_course", "natural_course_covariates"} <= failed(treatwise.study(protocol, shifted))


def test_a_fit_that_does_not_converge_is_flagged(table, monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 1)
    assert "convergence" in treatwise.study(FEEDBACK, table).contrast("always").flags


def test_replicates_that_do_not_converge_are_counted(table, monkeypatch):
    monkeypatch.setattr(regression, "REFIT_TOLERANCE", -1.0)
    monkeypatch.setattr(newton, "MAX_STEPS", 10)
    result = treatwise.study(BOOTSTRAPPED, table, jobs=1)
    assert result.estimate("always").low is None and "bootstrap" in result.estimate("always").flags
    assert any("12 of 12" in d.message and "did not converge" in d.message for d in result.results.diagnostics)


def test_aliased_terms_and_rare_levels_are_named(table):
    table = table.assign(months=12 * table.age, site=np.where(table.id == table.id[table.t == 3].min(), "rare", "main"))
    result = treatwise.study(changed(outcomes__death__model="drug + ill + age + months + site"), table)
    notes = " ".join(result.notes)
    assert "determine months" in notes and "fewer than 5 rows have site[rare]" in notes


def test_an_unseen_level_is_an_error(table):
    protocol = changed(covariates__ill__type="normal", outcomes__death__model="drug + C(ill)")
    with pytest.raises(treatwise.InputError, match="never show"):
        treatwise.study(protocol, table)


@pytest.mark.parametrize("chance_in_pocket", [1.0, 0.8])
def test_positivity_sees_a_combination_of_confounders_that_the_treatment_model_lacks(chance_in_pocket):
    rng = np.random.default_rng(5)
    age, ill = rng.normal(60, 10, 2000), rng.integers(0, 2, 2000)
    drug = (rng.random(2000) < np.where((age > 60) & (ill == 1), chance_in_pocket, 0.4)).astype(int)
    protocol = {
        "data": {"baseline": ["age", "ill"]},
        "treatments": {"drug": {"type": "binary", "model": "ill"}},
        "outcomes": {"y": {"type": "continuous"}},
        "strategies": {"never": {"set": {"drug": 0}}, "always": {"set": {"drug": 1}}},
        "analysis": {"methods": ["dr"], "reference": "never", "bootstrap": 0},
    }
    result = treatwise.study(protocol, pd.DataFrame({"age": age, "ill": ill, "drug": drug, "y": rng.normal(drug)}))
    assert ("positivity" in result.estimate("never").flags) == (chance_in_pocket == 1)
    assert "positivity" not in result.estimate("always").flags


def test_one_strategy_under_two_names_differs_from_itself_by_nothing(table):
    twins = {name: {"set": {"drug": 1}} for name in ("always", "same", "also")}
    protocol = changed(strategies=twins, analysis={"methods": ["dr"], "reference": "always", "bootstrap": 0})
    result = treatwise.study(protocol, table)
    for name in ("same", "also"):
        assert [result.contrast(name).low, result.contrast(name).high] == pytest.approx([0, 0], abs=1e-13)
