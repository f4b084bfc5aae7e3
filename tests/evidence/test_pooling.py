"""Pooling against metafor's results, hand arithmetic and invariants."""

import numpy as np
import pandas as pd
import pytest
import shared_data
from scipy import optimize

from treatwise import InputError
from treatwise.evidence.effect_sizes import RATIOS, studies_in
from treatwise.evidence.pooling import method_named, pool
from treatwise.records.tables import read_table

METHODS = ("fixed", "DL", "REML", "DL_knapp_hartung", "REML_knapp_hartung", "mantel_haenszel", "peto")
COUNTS = pd.DataFrame(
    [("A", 10, 100, 20, 100), ("B", 15, 200, 18, 190), ("C", 0, 40, 3, 42), ("D", 60, 300, 50, 310)],
    columns=["study", "events_intervention", "n_intervention", "events_comparator", "n_comparator"],
)


def pooled(table, measure, method="reml", **options):
    return pool(studies_in(read_table(table), measure), *method_named(method), **options)


@pytest.mark.parametrize("name", ["cannon2006", "bcg", "normand1999", "nielweise2007", "yusuf1985_table9"])
def test_every_reference_result(name):
    sets = shared_data.load("evidence/meta/reference.json")["datasets"]
    (entry,) = (entry for entry in sets.values() if entry["file"] == f"{name}.csv")
    for measure, whole in entry["measures"].items():
        scale = np.log if measure.lower() in RATIOS else np.asarray
        for drop, results in (False, whole), (True, whole.get("double_zero_dropped", {})):
            for method in (method for method in METHODS if method in results):
                own = pooled(
                    shared_data.path(f"evidence/meta/{name}.csv"), measure.lower(), method, drop_double_zero=drop
                )
                expected, where = results[method], (measure, method, drop)
                found = dict(zip(("estimate", "ci_lb", "ci_ub"), scale([own.estimate, own.low, own.high]), strict=True))
                found |= {"k": own.k, "se": own.se, "p": own.p, "Q": own.q, "Q_p": own.q_p, "I2": own.i2, "H2": own.h2}
                found |= {
                    "tau2": own.tau2,
                    "tau2_se": own.tau2_se,
                    "df": own.df,
                    "statistic": found["estimate"] / own.se,
                }
                found |= {"weights_percent": [s.weight_percent for s in own.studies], "I2_ci": own.i2_interval}
                found["tau2_ci_q_profile"] = own.tau2_interval
                if own.prediction_interval:
                    found["pi_t_k_minus_2_lb"], found["pi_t_k_minus_2_ub"] = scale(own.prediction_interval)
                    found["pi_lb"], found["pi_ub"] = scale(own.prediction_interval_normal)
                for key, value in expected.items():
                    assert found[key] == pytest.approx(value, abs=1e-6, rel=1e-6), (*where, key)
            if results:
                assert [s.effect for s in own.studies] == pytest.approx([y for y in results["yi"] if y is not None])
                assert [s.variance for s in own.studies] == pytest.approx([v for v in results["vi"] if v is not None])
                egger = {"t": own.egger.t, "df": own.egger.df, "p": own.egger.p, "intercept": own.egger.intercept}
                assert egger | {"intercept_se": own.egger.se} == pytest.approx(results["egger"], abs=1e-6)


def test_two_studies_by_hand():
    table = pd.DataFrame({"yi": [0.0, 1.0], "vi": [0.1, 0.3]})
    fixed, random = pooled(table, "md", "fixed"), pooled(table, "md", "dl")
    assert (fixed.estimate, fixed.se**2, fixed.q, fixed.tau2) == pytest.approx((0.25, 0.075, 2.5, 0))
    assert (random.tau2, random.estimate, random.i2) == pytest.approx((0.3, 0.4, 60))
    assert [row.estimate for row in random.leave_one_out] == pytest.approx([1, 0])


def test_reml_maximises_the_restricted_likelihood_and_no_variance_is_negative():
    rng = np.random.default_rng(1)
    for _ in range(30):
        v = rng.uniform(0.01, 1, rng.integers(2, 9)) ** 2
        y = rng.normal(0, np.sqrt(v + rng.choice([0, 0.3])))

        def deviance(tau2, y=y, v=v):
            w = 1 / (v + tau2)
            return -np.log(w).sum() + np.log(w.sum()) + w @ (y - w @ y / w.sum()) ** 2

        table = pd.DataFrame({"yi": y, "vi": v})
        best = optimize.minimize_scalar(deviance, bounds=(0, 20), method="bounded").fun
        assert deviance(pooled(table, "md").tau2) <= best + 1e-9 and pooled(table, "md", "dl").tau2 >= 0


@pytest.mark.parametrize(
    ("measure", "method"), [("or", "reml-kh"), ("rr", "dl"), ("rr", "mh"), ("or", "mh"), ("or", "peto"), ("rd", "mh")]
)
def test_swapping_the_arms_inverts_the_result_and_row_order_changes_nothing(measure, method):
    swapped = COUNTS[::-1].set_axis(["study", *COUNTS.columns[3:], *COUNTS.columns[1:3]], axis=1)
    a, b = pooled(COUNTS, measure, method), pooled(swapped, measure, method)
    invert = np.negative if measure == "rd" else np.reciprocal
    assert [a.estimate, a.low, a.high] == pytest.approx(invert([b.estimate, b.high, b.low]))


def test_reported_ratios_pool_like_the_counts_behind_them():
    counted = pooled(COUNTS, "rr")
    reported = pd.DataFrame([vars(row) for row in counted.studies])[["study", "estimate", "low", "high"]]
    assert (pooled(reported, "hr").estimate, pooled(reported, "hr").tau2) == pytest.approx(
        (counted.estimate, counted.tau2)
    )


@pytest.mark.parametrize(
    ("table", "measure", "method", "message"),
    [
        (COUNTS.assign(events_comparator=[20, 191, 3, 50]), "rr", "reml", r"row 2 \(B\): there are more events"),
        (COUNTS.assign(events_comparator=[0.2, 0.1, 0, 0.2]), "rr", "reml", "whole numbers"),
        (COUNTS.assign(n_comparator=[100, None, 42, 310]), "rr", "reml", r"row 2 \(B\).*blank"),
        (COUNTS, "md", "reml", "mean_intervention"),
        (COUNTS, "rr", "peto", "only the odds ratio"),
        (COUNTS, "rr", "fixed-kh", "Knapp-Hartung goes with"),
        (COUNTS.assign(events_intervention=0), "rr", "mh", "no answer"),
        (COUNTS.assign(trial=["NCT1", "x", "y", "nct1"]), "rr", "reml", "count twice"),
        (pd.DataFrame({"estimate": [-0.2], "low": [-0.5], "high": [0.1]}), "hr", "reml", "not logarithms"),
    ],
)
def test_what_is_refused(table, measure, method, message):
    with pytest.raises(InputError, match=message):
        pooled(table, measure, method)


def test_an_extraction_table_says_what_is_unchecked_and_what_is_left_out():
    table = COUNTS.assign(
        include=["yes", "yes", "No", None], checked=["x", None, "no", "yes"], n_comparator=[100, 190, 42, None]
    )
    result = pooled(table, "rr")
    assert (result.k, result.unchecked, [name for name, _ in result.left_out]) == (2, ["B"], ["C", "D"])
    assert "Unchecked" in result.warnings[0] and "for want of numbers: D" in result.warnings[1]


@pytest.mark.parametrize("events", range(1, 12))
def test_equal_effects_get_no_knapp_hartung_interval_however_they_round(events):
    same = [(name, events * k, 97 * k, 20 * k, 101 * k) for name, k in zip("ABC", (1, 3, 7), strict=True)]
    with pytest.raises(InputError, match="every study has the same effect"):
        pooled(pd.DataFrame(same, columns=COUNTS.columns), "or", "reml-kh")
    others = pooled(pd.DataFrame([*same, ("D", 30, 50, 20, 50)], columns=COUNTS.columns), "or", "reml-kh").leave_one_out
    assert [row.low is None for row in others] == [False, False, False, True]
