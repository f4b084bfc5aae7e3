"""`explain` beside dice-ml on one fitted model, both judged by brute force."""

import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

from comparing import ROOT, Check, Row, run, timed, version

BESIDE = version("dice")
PATIENTS, TARGET = 20, 10
RISKS = {"diabetes": 1.2, "smoking": 1.1, "hypertension": 0.8, "kidney_disease": 0.7, "family_history": 0.6}
RISKS |= {"obesity": 0.4, "inactivity": 0.3, "frailty": -0.9}
LEVELS = {factor: ["no", "yes"] for factor in RISKS}
LEVELS |= {"cholesterol": ["low", "middle", "high"], "weight_change": ["loss", "none", "gain"]}
DICE = {
    "random, 1 asked for": ("random", 1),
    "random, 10 asked for": ("random", 10),
    "kdtree, 10 asked for": ("kdtree", 10),
}


def simulate(generator, people: int):
    """Frailty reverses the weight of diabetes, so the decision is not monotone."""
    import pandas as pd

    table = pd.DataFrame({factor: generator.choice(levels, people) for factor, levels in LEVELS.items()})
    score = sum(weight * (table[factor] == "yes") for factor, weight in RISKS.items())
    score += table["cholesterol"].map({"low": 0, "middle": 0.5, "high": 1.2}) + 0.5 * (table["weight_change"] != "none")
    score -= 2 * ((table["frailty"] == "yes") & (table["diabetes"] == "yes"))
    return table.assign(treat=(score + generator.normal(0, 0.3, people) > 2.5).astype(int))


def changed(patient: dict, other: dict) -> frozenset:
    return frozenset(factor for factor in LEVELS if other[factor] != patient[factor])


def ours(predict: Callable, batch: bool) -> Callable:
    # `explain` needs only the standard library, so it runs from source in the peer's environment.
    sys.path.append(str(ROOT / "src"))
    from treatwise.explanation import explain

    decide = predict if batch else lambda case: predict([case])[0]
    return lambda patient: {frozenset(each) for each in explain(decide, patient, LEVELS, batch=batch).reversals}


def theirs(model, training, method: str, wanted: int) -> Callable:
    import dice_ml
    import pandas as pd
    from raiutils.exceptions import UserConfigValidationException

    data = dice_ml.Data(dataframe=training, continuous_features=[], outcome_name="treat")
    dice = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), method=method)
    seed = {"random_seed": 1} if method == "random" else {}

    def sets(patient: dict) -> set:
        with suppress(UserConfigValidationException):  # how it says that it found none
            answer = dice.generate_counterfactuals(pd.DataFrame([patient]), wanted, **seed)
            return {changed(patient, row) for row in answer.cf_examples_list[0].final_cfs_df.to_dict("records")}
        return set()

    return sets


def judged(find: Callable, patients: list[dict], truths: list[set]) -> dict:
    find(patients[0])
    seconds, counts = [], dict.fromkeys(("sets", "minimal", "found", "exist"), 0)
    for patient, truth in zip(patients, truths, strict=True):
        spent, sets = timed(partial(find, patient))
        seconds.append(spent)
        small = {each for each in truth if len(each) <= 3}
        for name, counted in zip(counts, (sets, sets & truth, sets & small, small), strict=True):
            counts[name] += len(counted)
    return {"seconds": statistics.median(seconds), **counts}


def both() -> dict:
    import numpy as np
    import pandas as pd
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    generator = np.random.default_rng(1)
    training = simulate(generator, 2000)
    model = make_pipeline(OneHotEncoder(sparse_output=False), GradientBoostingClassifier(random_state=1))
    model.fit(training[list(LEVELS)], training["treat"])
    patients = simulate(generator, PATIENTS)[list(LEVELS)].to_dict("records")

    def predict(cases: list[dict]) -> np.ndarray:
        return model.predict(pd.DataFrame(cases))

    everyone = [dict(zip(LEVELS, values, strict=True)) for values in product(*LEVELS.values())]
    labels, truths = predict(everyone), []
    for patient, own in zip(patients, predict(patients), strict=True):
        reversing = {changed(patient, other) for other, label in zip(everyone, labels, strict=True) if label != own}
        truths.append({each for each in reversing if not any(other < each for other in reversing)})
    tools = {"batched": ours(predict, True), "one patient a call": ours(predict, False)}
    tools |= {name: theirs(model, training, *settings) for name, settings in DICE.items()}
    return {name: judged(find, patients, truths) for name, find in tools.items()}


def rows(_: Path) -> Iterator[Row]:
    found = run(both, peer="dice")
    for mode, rival in [*product(["batched"], DICE), ("one patient a call", "random, 10 asked for")]:
        peer, own = found[rival], found[mode]
        text = " and ".join(f"{one['minimal']} of {one['sets']}" for one in (peer, own))
        exact = own["sets"] == own["minimal"] == own["found"] == own["exist"]
        check = Check(f"{text} sets are minimal; {own['exist']} exist", exact)
        yield Row(f"{mode}, against {rival}", peer["seconds"], own["seconds"], TARGET, check)
