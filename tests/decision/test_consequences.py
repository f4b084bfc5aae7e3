"""Lengths of time in any unit, and outcomes that must count in the direction that the model states."""

import pytest
from decision_models import TREE
from simulated import changed

import treatwise
from treatwise import InputError


def worth(model, patient=None, preferences=None):
    return [x.expected_utility for x in treatwise.decide(model, patient or {"severity": 0.3}, preferences).options]


def lasting(horizon, **outcome):
    return changed(TREE, time__horizon=horizon, outcomes={"event": {"risk": "severity", **outcome}})


def test_a_length_of_time_may_have_any_unit():
    in_words = lasting("2 weeks", utility=0.5, years="14 Days")
    assert worth(in_words) == pytest.approx(worth(lasting(14 / 365.25, utility=0.5)), rel=1e-12)
    with pytest.raises(InputError, match="a number and a unit"):
        treatwise.load_model(lasting("a fortnight", utility=0.5))


def test_an_unwanted_outcome_is_never_a_gain():
    model = changed(lasting(1, utility="disabled"), life__quality=0.7)
    assert worth(model, preferences={"disabled": 0.9})[0] == pytest.approx(7)


def test_a_wanted_outcome_that_could_only_count_as_a_harm_is_refused():
    with pytest.raises(InputError, match="can gain nothing"):
        treatwise.load_model(lasting(1, good=True, utility=0.9))
    with pytest.raises(InputError, match="from -100 to 0"):
        worth(lasting(1, good=True, loss=0.5))
    assert worth(lasting(1, good=True, loss=-0.5))[0] == pytest.approx(10 + 0.3 * 0.5)


def test_a_life_table_takes_the_sexes_by_their_initials():
    def lives(levels):
        fields = {"age": {"range": [18, 99]}, "sex": {"type": "category", "levels": levels}}
        model = changed(lasting(1, utility=0.5, risk=0), life={"table": "us"}, patient=fields)
        return [worth(model, {"age": 60, "sex": sex})[0] for sex in levels]

    women, men = lives(["F", "M"])
    assert [women, men] == lives(["female", "male"]) and women > men
