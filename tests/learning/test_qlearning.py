"""Fitted Q iteration, against decision processes whose best policy is known."""

import itertools
import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from decision_processes import PRACTICE, PROTOCOL, episodes, exact
from simulated import changed

import treatwise
from treatwise.errors import InputError
from treatwise.estimation.planning import plan
from treatwise.examples.catalogue import example_named
from treatwise.examples.sepsis import world as sepsis
from treatwise.learning import qlearning
from treatwise.learning.pipeline import problem_of
from treatwise.learning.qlearning.pooling import Pooled
from treatwise.learning.qlearning.steps import Steps
from treatwise.learning.setting import for_learning
from treatwise.policies.predictors import restored
from treatwise.protocol.reading import read_protocol

LEARN = changed(PROTOCOL, learn={"method": "qlearning"}, analysis={})
STATES = np.arange(4.0)[:, None]


def fitted(protocol, table):
    problem = problem_of(plan(for_learning(read_protocol(protocol)), table).tasks)
    return problem, qlearning.learn(problem)


def chances(predictor, x=STATES, actions=3):
    return predictor.probabilities(x, np.ones((len(x), actions), dtype=bool))


def delayed(people, seed):
    """Treatment costs 0.3 now. It pays x in the next period, so it is worth giving where x is above 0.3."""
    rng = np.random.default_rng(seed)
    x, drug = rng.uniform(-1, 1, (people, 12)), rng.integers(2, size=(people, 12))
    effect = np.hstack([np.zeros((people, 1)), (x * drug)[:, :-1]])
    columns = {"x": x, "effect": effect, "drug": drug, "reward": effect - 0.3 * drug + rng.normal(0, 0.3, x.shape)}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    protocol = changed(
        LEARN,
        covariates={"x": {"type": "normal"}, "effect": {"type": "normal"}},
        treatments={"drug": {"probability": 0.5}},
        utility={"per_period": "reward"},
    )
    return protocol, table.assign(id=table.index // 12, t=table.index % 12)


@pytest.mark.parametrize("loss", [0.0, 0.05])
def test_the_table_finds_the_best_policy_and_the_best_single_action(loss):
    _, learned = fitted(changed(LEARN, censoring={"column": "lost"}), episodes(6000, 1, loss=loss))
    best = max(exact(np.eye(3)[list(each)]) for each in itertools.product(range(3), repeat=4))
    assert exact(chances(learned.predictor)) == pytest.approx(best, abs=0.02)
    assert learned.best_single == np.argmax([exact(np.eye(3)[[action] * 4]) for action in range(3)])


def test_regressions_pay_now_for_a_later_gain_unless_it_is_discounted_away():
    (protocol, table), x = delayed(600, 1), np.array([[-0.6, 0], [0.1, 0], [0.45, 0], [0.9, 0]])
    assert chances(fitted(protocol, table)[1].predictor, x, 2)[:, 1].tolist() == [0, 0, 1, 1]
    hasty = fitted(changed(protocol, utility__discount=0.5), table)[1]
    assert chances(hasty.predictor, x, 2)[:, 1].tolist() == [0, 0, 0, 1]


def test_thin_data_leave_practice_as_it_is():
    table = episodes(8, 2)
    learned = fitted(changed(LEARN, learn__support=50), table)[1]
    assert chances(learned.predictor) == pytest.approx(pd.crosstab(table.state, table.action, normalize="index"))


def test_a_lucky_rare_action_is_not_chosen():
    table = episodes(2000, 3, np.array([[0.5, 0.498, 0.002]] * 4))
    table.loc[table.action == 2, "reward"] += 10
    assert not chances(fitted(LEARN, table)[1].predictor)[:, 2].any()


@pytest.mark.parametrize("feature", ["ward", "dose"])
def test_a_confounder_that_is_not_a_feature_is_still_adjusted_for(feature):
    """The drug adds 0.5, but it goes to the frail, who lose 3. `ward` makes a table and `dose` regressions."""
    rng, rows = np.random.default_rng(1), np.arange(3000)
    frail = rng.integers(2, size=3000)
    drug = 1 * (rng.random(3000) < 0.2 + 0.6 * frail)
    table = pd.DataFrame({"id": rows // 3, "t": rows % 3, "frail": frail, "drug": drug, "ward": rows % 2}).assign(
        dose=rng.normal(size=3000), reward=0.5 * drug - 3 * frail + rng.normal(size=3000)
    )
    protocol = changed(
        LEARN,
        covariates={"frail": {"type": "binary"}, feature: {"type": "binary" if feature == "ward" else "normal"}},
        treatments={"drug": {"type": "binary"}},
        learn__features=[feature],
        analysis={} if feature == "ward" else {"learner": "glm"},
    )
    problem, learned = fitted(protocol, table)
    assert problem.chances(learned.predictor)[:, 1].mean() > 0.95
    assert learned.best_single == 1


def test_pooling_tells_where_an_action_leads_from_a_state_in_which_it_was_never_tried():
    rng, rows = np.random.default_rng(1), np.arange(40_000)
    state, action = np.zeros(40_000, dtype=int), rng.integers(2, size=40_000)
    for row in rows[:-1]:
        action[row] *= state[row] != 0
        state[row + 1] = rng.integers(2) + 2 * (rng.random() < 0.2 + 0.6 * action[row])
    ones, totals = np.ones(40_000), np.bincount(2 * state + action, minlength=8).reshape(4, 2) * 1.0
    steps = Steps(0 * ones, ones, np.append(rows[1:], -1), rows < 39_999, ones, 1.0, 2, None)
    high = Pooled(state, action, totals, ones, steps)(1.0 * (np.roll(state, -1) >= 2))
    assert totals[0, 1] == 0
    assert high == pytest.approx(np.tile([0.2, 0.8], (4, 1)), abs=0.02)


def test_contraindications_are_planned_around():
    problem, learned = fitted(changed(LEARN, learn__contraindications={"0": "state == 3"}), episodes(4000, 4))
    found = problem.chances(learned.predictor)[problem.x[:, 0] == 3]
    assert not found[:, 0].any()
    assert found[:, 1].all()


@pytest.mark.parametrize("form", ["table", "regression"])
def test_a_policy_survives_json_and_a_damaged_one_is_refused(form):
    problem, learned = fitted(*((LEARN, episodes(300, 5)) if form == "table" else delayed(100, 5)))
    saved = json.loads(json.dumps(learned.predictor.saved(), allow_nan=False))
    again = restored("action_values", saved, problem.features, problem.actions)
    assert saved["form"] == form
    assert again.lines(problem.features, problem.actions)
    np.testing.assert_array_equal(problem.chances(again), problem.chances(learned.predictor))
    for key, damage in itertools.product(saved, (None, "text", [[1.0]])):
        with pytest.raises(InputError, match="damaged"):
            restored("action_values", {**saved, key: damage}, problem.features, problem.actions)


def test_learn_shows_a_gain_on_other_people():
    result = treatwise.learn(changed(LEARN, learn__refit=False), episodes(4000, 6))
    value, truth = result.value().value, exact(chances(result.policy.saved.predictor))
    assert result.learning.better_than_practice
    assert truth > exact(PRACTICE) + 1
    assert abs(value.estimate - truth) < value.high - value.low


def test_the_sepsis_model_has_its_published_values():
    model = sepsis.world()
    assert model.survival(model.clinicians) == pytest.approx(0.7818, abs=1e-4)
    assert model.survival(model.optimal()) == pytest.approx(0.8751, abs=1e-4)
    assert model.survival(np.full((713, 25), 0.04)) == pytest.approx(0.780071, abs=1e-6)


def test_twenty_thousand_sepsis_episodes_give_a_survival_of_83_percent():
    protocol = tomllib.loads(example_named("sepsis").contents()["protocol.toml"].decode())
    problem, learned = fitted(protocol, sepsis.episodes(20_000, 1))
    assert len(problem.features[0].levels) == sepsis.STATES
    assert sepsis.world().survival(chances(learned.predictor, np.arange(713.0)[:, None], 25)) >= 0.83
