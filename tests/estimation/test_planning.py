"""`check` finds each method's own faults, and says what a learner leaves alone, without fitting."""

import pytest
from estimation.test_gestimation import PROTOCOL, world
from simulated import FEEDBACK, changed, feedback

import treatwise
from treatwise.errors import InputError
from treatwise.models.conditional import Conditional


@pytest.fixture(autouse=True)
def nothing_is_fitted(monkeypatch):
    monkeypatch.delattr(Conditional, "_fit")


def checked(method, **keys):
    protocol, table = (PROTOCOL, world(300, 1)) if method == "gestimation" else (FEEDBACK, feedback(300, 1))
    analysis = {"methods": [method], "reference": keys.pop("reference", "never")}
    return treatwise.check(changed(protocol, analysis=analysis, **{method: keys}), table)


@pytest.mark.parametrize(
    ("method", "keys", "words"),
    [
        ("msm", {"model": "drug + ill"}, "changes over time"),
        ("msm", {"model": "age"}, "holds no effect"),
        ("msm", {"model": "drug + log(age)"}, "finite"),
        ("msm", {"model": "drug", "numerator": "age"}, "which `model` does not"),
        ("msm", {"values": {"allways": 1}}, "not a strategy"),
        ("gestimation", {"blip": "drug"}, r"\[gestimation\] blip"),
        ("gestimation", {"outcome_model": "log(age)"}, "finite"),
        ("trials", {"reference": "natural"}, "not an arm"),
        ("trials", {"eligible": "age > 99"}, "no trial starts"),
        ("trials", {"model": "age"}, "leaves out arm"),
        ("trials", {"model": "arm() + log(followup())"}, "no finite value"),
        ("trials", {"numerator": "ill"}, "not settled before"),
        ("trials", {"denominator": "log(age)"}, "finite"),
        ("trials", {"censoring_numerator": "ill"}, "not settled before"),
    ],
)
def test_a_methods_faults_are_refused(method, keys, words):
    with pytest.raises(InputError, match=words):
        checked(method, **keys)


@pytest.mark.parametrize("method", ["msm", "gestimation", "trials"])
def test_a_methods_defaults_pass(method):
    assert checked(method).results.design.methods == [method]


def test_a_treatment_that_the_learner_does_not_fit_is_named():
    table = feedback(300, 1).assign(drug=lambda rows: rows.drug * (1 + rows.id % 3))
    protocol = changed(treatments__drug__type="count", analysis={"methods": ["dr"], "learner": "boosting"})
    assert any("the model for drug is its regression" in note for note in treatwise.check(protocol, table).notes)


@pytest.mark.parametrize("value", ["1 / 0", "1e308", "death * 1e300"])
def test_a_utility_too_large_to_compute_with_is_refused(value):
    with pytest.raises(treatwise.InputError, match=r"\[utility\]"):
        treatwise.check(changed(utility={"value": value}), feedback(100, 0))
