"""Every estimator against simulated data whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import truncnorm
from simulated import FEEDBACK, changed, failed, feedback, true_risk

import treatwise

METHODS = ["gformula", "ipw", "ice", "dr", "tmle"]


def grace(start):
    def rule(t, ill, natural, past):
        history = [illness for illness, _ in past] + [ill]
        due = (past[-1][1] if t else 0) + (history[t - 2] if t >= 2 else 0) > 0
        if start == "natural":
            return np.where(due, 1, natural * ill)
        waited = np.sum(np.maximum.accumulate(history), axis=0) - 1
        return due | ((waited >= 0) & (np.random.default_rng(t).random(len(ill)) < 1 / np.maximum(3 - waited, 1)))

    return {"grace": {"periods": 2, "when": "ill == 1", "start": start}}, rule


STRATEGIES = {
    "always": ({"set": {"drug": 1}}, lambda t, ill, natural, past: 1),
    "never": ({"set": {"drug": 0}}, lambda t, ill, natural, past: 0),
    "when_ill": ({"set": {"drug": "ill"}}, lambda t, ill, natural, past: ill),
    "late": ({"set": {"drug": "1 if t >= 2 else drug"}}, lambda t, ill, natural, past: 1 if t >= 2 else natural),
    "opposite": ({"set": {"drug": "1 - drug"}}, lambda t, ill, natural, past: 1 - natural),
    "excused": (
        {"set": {"drug": 0}, "unless": "ever(ill)"},
        lambda t, ill, natural, past: natural * (ill + sum(illness for illness, _ in past) > 0),
    ),
    "coin": (
        {"random": {"drug": "0.8 if ill else 0.3"}},
        lambda t, ill, natural, past: np.random.default_rng(t).random(len(ill)) < 0.3 + 0.5 * ill,
    ),
    "natural_grace": grace("natural"),
    "uniform_grace": grace("uniform"),
}


def curve(result, strategy, method):
    return [e.estimate for e in result.results.estimates if (e.strategy, e.method) == (strategy, method)]


@pytest.fixture(scope="module")
def every_strategy():
    protocol = changed(
        strategies={name: written for name, (written, _) in STRATEGIES.items()}, analysis__methods=METHODS
    )
    return treatwise.study(protocol, feedback(120_000, 1))


@pytest.mark.xdist_group("every strategy")
@pytest.mark.parametrize("name", STRATEGIES)
def test_each_kind_of_strategy(every_strategy, name):
    truth = true_risk(STRATEGIES[name][1])
    for method in METHODS:
        np.testing.assert_allclose(curve(every_strategy, name, method), truth, atol=0.012, err_msg=method)


@pytest.mark.xdist_group("every strategy")
@pytest.mark.parametrize("name", ["excused", "natural_grace", "uniform_grace"])
def test_the_default_sequential_model_suits_a_strategy_that_remembers(every_strategy, name):
    by_ice, simulated = (every_strategy.contrast(name, method=method).estimate for method in ("ice", "gformula"))
    assert by_ice == pytest.approx(simulated, abs=0.001)


@pytest.mark.xdist_group("every strategy")
def test_right_models_fail_no_check(every_strategy):
    assert not failed(every_strategy)


@pytest.mark.parametrize("leaving", ["censoring", "dropout"])
def test_informative_censoring_with_a_competing_event(leaving):
    table = feedback(120_000, 2, competing=True, **{leaving: True})
    protocol = changed(censoring={"column": "lost"}, outcomes__death__competing="other", analysis__methods=METHODS)
    result = treatwise.study(protocol, table)
    for name, rule in ("natural", None), ("always", STRATEGIES["always"][1]):
        for method in METHODS:
            np.testing.assert_allclose(curve(result, name, method), true_risk(rule, competing=True), atol=0.008)
    assert result.results.outcomes[0].estimand == "cumulative_incidence"


def test_a_competing_event_as_censoring_gives_the_risk_without_it():
    protocol = changed(
        outcomes__death__competing="other", outcomes__death__if_competing="censor", analysis__methods=METHODS
    )
    result = treatwise.study(protocol, feedback(100_000, 3, competing=True))
    for method in METHODS:
        np.testing.assert_allclose(curve(result, "natural", method), true_risk(None), atol=0.007)
    assert result.results.outcomes[0].estimand == "risk"


def dosed(kind, people, seed, rule=lambda dose, level: dose):
    """Two periods of a confounder and a dose of the given type, then a continuous outcome."""
    rng = np.random.default_rng(seed)
    dose, frames = np.zeros(people), []
    for t in range(2):
        before, level = dose, rng.normal(0.2 * dose, 1)
        eta = 0.3 * level
        dose = {
            "normal": lambda eta=eta: rng.normal(eta, 1),
            "bounded": lambda eta=eta: rng.normal(eta, 1),
            "truncated": lambda eta=eta: truncnorm.rvs(-eta, 3 - eta, eta, random_state=rng),
            "zero_inflated": lambda eta=eta: (rng.random(people) < expit(eta)) * np.exp(rng.normal(eta, 0.5)),
            "count": lambda eta=eta: rng.negative_binomial(5, 5 / (5 + np.exp(eta))).astype(float),
            "categorical": lambda eta=eta: (
                np.argmax(np.outer(eta, [0, 1, 2]) + rng.gumbel(size=(people, 3)), axis=1) * 1.0
            ),
        }[kind]()
        dose = np.broadcast_to(rule(dose, level), people)
        outcome = level + 0.5 * dose + 0.25 * before + rng.normal(0, 0.3, people) if t else np.nan
        frames.append(pd.DataFrame({"id": np.arange(people), "t": t, "level": level, "dose": dose, "y": outcome}))
    return pd.concat(frames)


def dose_protocol(kind, rule, methods=METHODS):
    return {
        "data": {"id": "id", "time": "t"},
        "covariates": {"level": {"type": "normal"}},
        "treatments": {"dose": {"type": kind, "model": "level"}},
        "outcomes": {"y": {"type": "continuous", "model": "level + dose + lag(dose)"}},
        "strategies": {"rule": {"set": {"dose": rule}}},
        "analysis": {"methods": methods, "bootstrap": 0},
    }


@pytest.mark.parametrize(
    ("kind", "written", "rule"),
    [
        ("normal", "dose + 0.4", lambda a, x: a + 0.4),
        ("normal", "0.7 * dose - 0.2 * (level > 0)", lambda a, x: 0.7 * a - 0.2 * (x > 0)),
        ("normal", "dose - 0.5 if dose > 0 else dose", lambda a, x: np.where(a > 0, a - 0.5, a)),
        ("zero_inflated", "0", lambda a, x: 0),
        ("zero_inflated", "0 if level > 0 else dose * 1.2", lambda a, x: np.where(x > 0, 0, a * 1.2)),
        ("count", "max(dose, 1)", lambda a, x: np.maximum(a, 1)),
        ("count", "min(dose, 1)", lambda a, x: np.minimum(a, 1)),
        ("categorical", "2 if dose == 1 else dose", lambda a, x: np.where(a == 1, 2, a)),
    ],
)
def test_strategies_on_the_natural_dose(kind, written, rule):
    result = treatwise.study(dose_protocol(kind, written), dosed(kind, 60_000, 4))
    truth = dosed(kind, 400_000, 5, rule).y.mean()
    for method in METHODS:
        assert result.estimate("rule", method=method).estimate == pytest.approx(truth, abs=0.035), method


@pytest.mark.parametrize("kind", ["normal", "bounded", "truncated", "zero_inflated"])
def test_a_floor_on_a_continuous_dose_gets_a_g_formula_number_and_no_weighted_one(kind):
    result = treatwise.study(dose_protocol(kind, "max(dose, 1)"), dosed(kind, 40_000, 6))
    truth = dosed(kind, 400_000, 7, lambda a, x: np.maximum(a, 1)).y.mean()
    assert result.estimate("rule").estimate == pytest.approx(truth, abs=0.03)
    for row in result.estimate("rule", method="ipw"), result.contrast("rule", method="ipw"):
        assert row.estimate is None and "probability zero" in row.reason


def test_two_treatments_where_the_second_depends_on_the_first():
    def table(seed, first=None):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=80_000)
        a = 1.0 * (rng.random(len(x)) < expit(x))
        b = 1.0 * (rng.random(len(x)) < expit(-1 + 2 * a - x))
        a = a if first is None else np.full(len(x), first)
        return pd.DataFrame({"x": x, "a": a, "b": b, "y": x + a + 2 * b + rng.normal(size=len(x))})

    protocol = {
        "data": {"baseline": ["x"]},
        "treatments": {"a": {}, "b": {}},
        "outcomes": {"y": {"type": "continuous"}},
        "strategies": {"both": {"set": {"a": 1, "b": 1}}, "first": {"set": {"a": 1}}},
        "analysis": {"methods": METHODS, "bootstrap": 0},
    }
    result = treatwise.study(protocol, table(1))
    for method in METHODS:
        assert result.estimate("both", method=method).estimate == pytest.approx(3, abs=0.05)
        assert result.estimate("first", method=method).estimate == pytest.approx(table(2, 1.0).y.mean(), abs=0.05)


def test_an_end_of_follow_up_outcome_with_a_value_for_death():
    def scored(table):
        alive = (table.t == 3) & (table.death == 0)
        return table.assign(score=np.where(alive, 10 - 3 * table.ill + table.drug, np.nan))

    outcomes = {"score": {"type": "continuous", "competing": "death", "if_competing": -5}}
    result = treatwise.study(changed(outcomes=outcomes, analysis__methods=METHODS), scored(feedback(80_000, 8)))
    treated = scored(feedback(300_000, 9, STRATEGIES["always"][1]))
    for method in METHODS:
        truth = (treated.score.sum() - 5 * treated.death.sum()) / 300_000
        assert result.estimate("always", method=method).estimate == pytest.approx(truth, abs=0.15)


def test_finished_episodes_are_not_censoring():
    def episodes(table):
        last = ~table.id.duplicated(keep="last")
        return table.assign(y=np.where(last, table.ill + 0.5 * table.t, np.nan)).drop(columns="death")

    outcomes = {"y": {"type": "continuous"}}
    result = treatwise.study(changed(outcomes=outcomes, analysis__methods=METHODS), episodes(feedback(60_000, 10)))
    assert result.results.outcomes[0].endings["finished"] == 60_000
    for method in METHODS:
        truth = episodes(feedback(300_000, 11, STRATEGIES["never"][1])).y.mean()
        assert result.estimate("never", method=method).estimate == pytest.approx(truth, abs=0.025)


def timed(people, seed):
    rng = np.random.default_rng(seed)
    arm = rng.integers(2, size=people)
    event, end = rng.exponential(np.where(arm, 40, 20)), rng.uniform(0, 60, people)
    return pd.DataFrame(
        {"arm": np.where(arm, "statin", "none"), "days": np.minimum(event, end), "died": 1 * (event <= end)}
    )


TRIAL = {
    "treatments": {"arm": {"probability": 0.5}},
    "censoring": {"model": "1"},
    "outcomes": {"died": {"type": "survival", "duration": "days"}},
    "analysis": {"methods": METHODS, "bootstrap": 0},
}


def test_weighting_a_trial_by_whole_days_is_kaplan_meier():
    from statsmodels.duration.survfunc import SurvfuncRight

    table = timed(600, 12).assign(days=lambda d: np.ceil(d.days))
    result, arm = treatwise.study(changed(TRIAL, analysis__horizon=40), table), table[table.arm == "statin"]
    peer = SurvfuncRight(arm.days, arm.died)
    for day, survival in zip(peer.surv_times, peer.surv_prob, strict=True):
        if day <= 40:
            assert 1 - result.estimate("arm=statin", method="ipw", time=int(day) - 1).estimate == pytest.approx(
                survival
            )


def test_long_periods_do_not_overstate_the_risk_under_censoring():
    result = treatwise.study(changed(TRIAL, data={"period_length": 10}, analysis__horizon=3), timed(200_000, 13))
    for method in METHODS:
        np.testing.assert_allclose(curve(result, "arm=statin", method), 1 - np.exp(-np.arange(1, 4) / 4), atol=0.008)


def test_a_randomised_treatment_that_never_changes_is_one_decision():
    table = feedback(3_000, 14, lambda t, ill, natural, past: np.arange(len(ill)) % 2)
    result = treatwise.study(changed(treatments__drug__probability=0.5), table)
    assert result.results.design.one_decision
    assert result.estimate("always", method="ipw").estimate == pytest.approx(table[table.drug == 1].death.sum() / 1500)
    with pytest.raises(treatwise.InputError, match="once = true"):
        treatwise.study(changed(strategies={"dynamic": {"set": {"drug": "ill"}}}), table)


def test_truncation_moves_the_estimate_toward_the_unweighted_one():
    table = feedback(20_000, 15, periods=1)
    plain, cut = (
        treatwise.study(p, table).estimate("always", method="ipw") for p in (FEEDBACK, changed(analysis__truncate=0.6))
    )
    assert plain.estimate < cut.estimate < table[table.drug == 1].death.mean()
