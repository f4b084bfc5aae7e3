"""A default outcome model lets the effect of treatment vary where it plainly does, and only there."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from simulated import changed, feedback

import treatwise

ONCE = {
    "data": {"baseline": ["age", "ward"]},
    "treatments": {"drug": {}},
    "outcomes": {"score": {"type": "continuous"}},
    "analysis": {"bootstrap": 0, "reference": "drug=0"},
}


def people(seed, mean, size=3000):
    rng = np.random.default_rng(seed)
    age, ward = rng.normal(size=size), rng.choice(["a", "b", "c"], size)
    drug = 1 * (rng.random(size) < expit(-1.5 + age + 1.5 * (ward == "c")))
    table = pd.DataFrame({"age": 60 + 10 * age, "ward": ward, "drug": drug})
    return table.assign(score=mean(drug, age, ward) + rng.normal(size=size))


def added(result):
    return [term for model in result.results.models for term in model.added]


def test_the_mean_effect_is_right_where_the_effect_varies():
    table = people(0, lambda drug, age, ward: age + drug * (age + 1.5 * (ward == "c")))
    result = treatwise.study(ONCE, table)
    assert added(result) == ["drug:age", "drug:ward"] and "drug:age, drug:ward was added" in " ".join(result.notes)
    assert result.contrast("drug=1").estimate == pytest.approx(0.5, abs=0.12)
    written = treatwise.study(changed(ONCE, outcomes__score__model="drug + age + ward"), table)
    assert not added(written) and written.contrast("drug=1").estimate > 0.9


@pytest.mark.parametrize("mean", [lambda drug, age, _: drug + age, lambda drug, age, _: drug + age**2])
def test_neither_noise_nor_a_curve_is_taken_for_an_interaction(mean):
    assert sum(bool(added(treatwise.study(ONCE, people(seed, mean, 1000)))) for seed in range(15)) <= 1


def test_differences_between_clusters_are_not_taken_for_an_interaction():
    def found(seed, slope):
        rng = np.random.default_rng(seed)
        site = rng.integers(80, size=3000)
        age, drug, shared = rng.normal(size=80)[site], site % 2, rng.normal(size=80)[site]
        score = slope * age * drug + shared + rng.normal(size=3000) / 2
        table = pd.DataFrame({"site": site, "age": age, "drug": drug, "score": score})
        return bool(added(treatwise.study(changed(ONCE, data__baseline=["age"], data__cluster="site"), table)))

    assert not any(found(seed, 0) for seed in range(8)) and found(0, 3)


def test_a_sustained_treatment_that_helps_some_and_harms_others():
    rng, size = np.random.default_rng(1), 6000
    frail, alive, rows = rng.random(size) < 0.5, np.ones(size, dtype=bool), []
    for t in range(3):
        drug = rng.random(size) < np.where(frail, 0.9, 0.5)
        death = rng.random(size) < np.where(drug, np.where(frail, 0.25, 0.03), 0.1)
        rows.append(pd.DataFrame({"id": range(size), "t": t, "frail": frail, "drug": drug, "death": death})[alive] * 1)
        alive &= ~death
    protocol = changed(data__baseline=["frail"], covariates=None, analysis__methods=["gformula", "ice"])
    result = treatwise.study(protocol, pd.concat(rows))
    for method in ("gformula", "ice"):
        assert result.estimate("never", method=method).estimate == pytest.approx(1 - 0.9**3, abs=0.04)


def test_a_group_in_which_treatment_prevents_every_event_is_fitted_and_flagged():
    table = feedback(3000, 2, periods=1)
    table.loc[(table.ill == 1) & (table.drug == 1), "death"] = 0
    result = treatwise.study(changed(analysis__methods=["gformula"]), table)
    assert "drug:ill" in added(result) and "separation" in result.estimate("always").flags
    spared = table.query("ill == 0 and drug == 1").death.mean() * (table.ill == 0).mean()
    assert result.estimate("always").estimate == pytest.approx(spared, abs=0.005)
