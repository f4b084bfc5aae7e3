"""A protocol with a definition, eligibility, written models, an excused strategy and a tree, on simulated data."""

import numpy as np
import pandas as pd
import pytest

import treatwise

PROTOCOL = """
title = "Physical activity and survival"

[data]
path = "cohort.csv"
id = "id"
time = "period"
baseline = ["age", "sex"]

[define]
obese = "bmi >= 30"

[eligibility]
"Able to exercise" = "limited == 0"

[covariates.bmi]
type = "normal"
model = "lag(bmi) + lag(activity) + age + sex + C(period)"

[covariates.limited]
type = "absorbing"

[treatments.activity]
type = "zero_inflated"

[censoring]
column = "lost"

[outcomes.death]
type = "survival"
model = "activity + cummean(activity) + bmi + limited + age + sex + spline(period, 3)"

[strategies.guideline]
set = { activity = "max(activity, 150)" }
unless = "ever(limited)"

[analysis]
methods = ["gformula"]
reference = "natural"
bootstrap = 500
simulations = 10000
seed = 1

[utility]
value = "-death"

[learn]
method = "tree"
features = ["age", "bmi"]
depth = 2
"""


def simulated(people):
    rng, rows = np.random.default_rng(0), []
    for person in range(people):
        age, sex, bmi, limited = rng.integers(40, 75), person % 2, rng.normal(27, 4), person < 30
        for period in range(8):
            bmi += rng.normal(0, 0.5)
            limited |= period > 0 and rng.random() < 0.05
            activity = rng.gamma(2, 70) * (rng.random() < 0.7)
            lost, death = rng.random() < 0.03, rng.random() < 0.04
            rows.append(
                (person, period, age, sex, bmi, int(limited), activity, int(lost), None if lost else int(death))
            )
            if lost or death:
                break
    return pd.DataFrame(rows, columns=["id", "period", "age", "sex", "bmi", "limited", "activity", "lost", "death"])


def test_it_passes_check_with_a_note_about_the_tree(tmp_path):
    simulated(600).to_csv(tmp_path / "cohort.csv", index=False)
    (tmp_path / "protocol.toml").write_text(PROTOCOL)
    checked = treatwise.check(tmp_path / "protocol.toml")
    assert checked.results.population.group_sizes[0] == 570
    assert "`learn` cannot: a tree chooses among levels" in " ".join(repr(checked).split())


def test_it_can_be_studied_and_learn_says_why_a_tree_cannot_choose_a_dose():
    protocol, table = PROTOCOL.replace("bootstrap = 500", "bootstrap = 0"), simulated(600)
    assert treatwise.study(protocol, table).contrast("guideline").estimate == pytest.approx(0, abs=0.05)
    with pytest.raises(treatwise.InputError, match=r"'activity' has no levels .* use the method search"):
        treatwise.learn(protocol, table)
