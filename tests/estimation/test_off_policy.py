"""Off-policy values: by hand, and against decision processes whose values are exact."""

import numpy as np
import pandas as pd
import pytest
from decision_processes import PRACTICE, PROTOCOL, REWARDS, episodes, exact
from simulated import changed

import treatwise
from treatwise.errors import InputError
from treatwise.estimation.off_policy import blend
from treatwise.protocol.schema import TABULAR_METHODS

TARGET = np.array([[0.3, 0.5, 0.2]] * 2 + [[0.5, 0.2, 0.3]] * 2)
CHANCES = {str(a): f"{TARGET[0, a]} if state < 2 else {TARGET[2, a]}" for a in range(3)}
EVERY = changed(PROTOCOL, strategies={"target": {"random": {"action": CHANCES}}}, analysis__methods=[*TABULAR_METHODS])


def utilities(protocol, table, strategy="target"):
    return {row.method: row for row in treatwise.study(protocol, table).results.utilities if row.strategy == strategy}


def holds(row, truth):
    """Within two intervals' half-widths, which chance alone all but never breaks."""
    return abs(row.estimate - truth) < row.high - row.low


def test_importance_sampling_by_hand():
    table = pd.DataFrame(
        {"id": [1, 1, 2, 3, 3], "t": [0, 1, 0, 0, 1], "action": [1, 1, 0, 0, 1], "reward": [1.0, 2, 4, 0, 8]}
    )
    protocol = changed(
        PROTOCOL,
        covariates={},
        treatments={"action": {"probability": 0.5}},
        strategies={"target": {"random": {"action": 0.75}}},
        utility__discount=0.5,
        analysis__methods=["ois", "pdis", "wis", "ipw"],
    )
    # The running ratios are (1.5, 2.25), (0.5) and (0.5, 0.75), and the discounted returns 2, 4 and 4.
    expected = {"ois": 9.5 / 3, "pdis": (1.5 + 2.25 + 2 + 3) / 3, "wis": 9.5 / 3.5, "ipw": 1.4 + 0.8 * 5.25 / 3}
    assert {m: row.estimate for m, row in utilities(protocol, table).items()} == pytest.approx(expected)


@pytest.mark.parametrize("loss", [0.0, 0.05])
def test_every_method_finds_the_exact_value_of_discounted_rewards(loss):
    found = utilities(changed(EVERY, censoring={"column": "lost"}), episodes(6000, 1, loss=loss))
    assert abs(exact(TARGET) - exact(PRACTICE)) > 0.3
    assert found.pop("ipw").estimate == pytest.approx(exact(TARGET), abs=0.25)
    for method, row in found.items():
        assert holds(row, exact(TARGET)), method
        assert row.high - row.low < 1.5, method
    assert not found["ice"].flags


def test_regressions_and_simulation_add_up_a_reward_in_every_period():
    protocol = changed(
        EVERY,
        outcomes={"reward": {"type": "continuous", "model": "state * action", "sequential_model": "state * action"}},
        analysis={"methods": ["gformula", "ice", "dr", "wdr", "magic"], "bootstrap": 0, "horizon": 4},
    )
    for method, row in utilities(protocol, episodes(6000, 2)).items():
        assert row.estimate == pytest.approx(exact(TARGET, periods=4), abs=0.2), method


def test_a_horizon_a_cost_and_a_constant_enter_the_table():
    utility = {"value": "3", "per_period": "2 * reward - (action == 1)", "discount": 0.9}
    protocol = changed(EVERY, utility=utility, analysis__methods=["ice", "dr", "magic"])
    for horizon in ({}, {"analysis__horizon": 2}):
        truth = 3 + exact(TARGET, periods=2 if horizon else 200, rewards=2 * REWARDS - [0, 1, 0])
        assert all(holds(row, truth) for row in utilities(changed(protocol, **horizon), episodes(4000, 3)).values())


def test_the_tabular_value_of_practice_is_the_mean_return_with_its_standard_error():
    table = episodes(3000, 4)
    row, returns = (
        utilities(changed(PROTOCOL, utility__discount=1.0), table, "natural")["ice"],
        table.groupby("id").reward.sum(),
    )
    assert row.estimate == pytest.approx(returns.mean(), rel=1e-3)
    assert row.high - row.low == pytest.approx(3.92 * returns.sem(), rel=0.05)


def test_tabular_intervals_cover():
    rows = [utilities(changed(EVERY, analysis__methods=["ice"]), episodes(300, seed))["ice"] for seed in range(40)]
    assert sum(row.low < exact(TARGET) < row.high for row in rows) >= 34
    spread = np.std([row.estimate for row in rows])
    assert np.mean([row.high - row.low for row in rows]) == pytest.approx(3.92 * spread, rel=0.3)


def test_a_tabular_survival_curve_with_one_decision_is_standardisation():
    rng = np.random.default_rng(0)
    sick, drug = rng.integers(2, size=(2, 3000))
    months = rng.geometric(0.1 + 0.2 * sick - 0.05 * drug)
    table = pd.DataFrame({"sick": sick, "drug": drug, "months": np.minimum(months, 3), "death": 1 * (months <= 3)})
    protocol = {
        "data": {"baseline": ["sick"]},
        "treatments": {"drug": {}},
        "outcomes": {"death": {"type": "survival", "duration": "months"}},
        "strategies": {"treat": {"set": {"drug": 1}}},
        "analysis": {"learner": "tabular", "methods": ["ice", "dr", "wdr"]},
    }
    for row in (row for row in treatwise.study(protocol, table).results.estimates if row.strategy == "treat"):
        risks = [np.mean(months[(sick == s) & (drug == 1)] <= row.time + 1) for s in (0, 1)]
        assert row.estimate == pytest.approx(
            np.bincount(sick) @ risks / 3000, abs=1e-9 if row.method == "ice" else 0.01
        )


def test_an_action_that_is_never_taken_gets_a_reason_or_a_failed_check():
    practice = np.array([[0.5, 0.5, 0.0]] * 2 + [[0.3, 0.3, 0.4]] * 2)
    for method, row in utilities(EVERY, episodes(3000, 5, practice)).items():
        assert row.reason or row.flags, method


@pytest.mark.parametrize("lost", [0, 1])
def test_a_few_long_episodes_do_not_wipe_out_a_value(lost):
    table = episodes(4000, 6, np.array([[0.9, 0.05, 0.05]] * 4))
    long = pd.DataFrame({"id": -1, "t": range(80), "state": 0, "action": 1, "reward": 0.0, "lost": 0})
    long.loc[79, ["reward", "lost"]] = np.nan if lost else 0.0, lost
    protocol = changed(EVERY, strategies={"target": {"set": {"action": 0}}}, censoring={"column": "lost"})
    for method, row in utilities(protocol, pd.concat([table, long])).items():
        assert row.estimate == pytest.approx(exact(np.eye(3)[[0] * 4]), abs=0.4), method


def test_a_state_that_forgets_what_matters_fails_a_check():
    table = episodes(3000, 7)
    table["reward"] += table.groupby("id").action.shift().eq(table.action.mode()[0])
    assert "markov" in utilities(changed(EVERY, analysis__methods=["ice"]), table)["ice"].flags


def test_a_pooled_table_does_not_value_a_rule_that_reads_the_period():
    protocol = changed(PROTOCOL, strategies={"target": {"set": {"action": "1 if t < 2 else 0"}}})
    assert "more than the current state" in utilities(protocol, episodes(500, 8))["ice"].reason


def test_magic_blends_by_inverse_variance_and_shuns_bias():
    assert blend(np.diag([1.0, 3.0]), np.zeros(2)) == pytest.approx([0.75, 0.25])
    assert blend(np.diag([1.0, 3.0]), np.array([100.0, 0]))[0] < 0.001


def test_row_order_and_labels_change_no_tabular_value():
    table, protocol = episodes(400, 9), changed(EVERY, analysis__methods=["ice", "dr", "magic"])
    first, second = (
        utilities(protocol, x) for x in (table, table.sample(frac=1, random_state=0).assign(id=lambda d: -d.id))
    )
    assert [row.low for row in first.values()] == pytest.approx([row.low for row in second.values()])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"analysis__methods": ["gformula"]}, "tabular does not serve gformula"),
        ({"covariates": {"state": {"type": "categorical"}, "x": {"type": "normal"}}}, "'x' is a number"),
        ({"outcomes": {"reward": {"type": "binary"}}}, "those add up"),
        ({"analysis": {"methods": ["gestimation"]}}, "cannot add up"),
        ({"covariates": {"x": {"type": "categorical"}}, "analysis": {}}, 'learner = "tabular"'),
    ],
)
def test_what_cannot_be_done_is_refused(keys, message):
    table = episodes(200, 10).assign(x=lambda d: range(len(d)))
    with pytest.raises(InputError, match=message):
        treatwise.study(changed(PROTOCOL, **keys), table)
