"""How much bias the notes remove, end to end, and what a policy learned from them truly gains, on simulated cohorts.

python benchmarks/notes_policies.py [--phrasings plans] [--seeds 11 12 13] [--people 6000] [--features tfidf]
"""

import argparse
import json
import re
import tempfile
import tomllib
from dataclasses import replace
from importlib.resources import files
from itertools import product
from pathlib import Path

import notes_phrasings
import notes_phrasings_fresh
import notes_phrasings_plans
import polars as pl
from measuring import hardware, print_header, print_row

import treatwise
from treatwise.examples.statin_notes import phrasings
from treatwise.examples.statin_notes.world import world
from treatwise.protocol.reading import read_protocol
from treatwise.workflows.planning import tabular

EXAMPLE = files("treatwise.examples") / "statin_notes"
FIELDS = str(EXAMPLE / "fields.toml")
BANKS = {
    "example": phrasings.PHRASINGS,
    "development": notes_phrasings.PHRASINGS,
    "fresh": notes_phrasings_fresh.PHRASINGS,
    "plans": notes_phrasings_plans.PHRASINGS,
}
# Few imputations, since only the estimates are wanted here. notes_correction.py measures the intervals.
ANALYSIS = {"methods": ["dr"], "learner": "ensemble", "bootstrap": 0, "reference": "drug=none", "imputations": 2}


def written(simulated, folder):
    simulated.notes.write_csv(folder / "notes.csv")
    simulated.follow_up.write_csv(folder / "follow_up.csv")
    for name in ("note", "follow_up"):
        simulated.checked(name).write_csv(folder / f"checked_{name}.csv")
    return simulated


def protocol_for(inputs, folder, checked):
    """The example's, with the default number of components. Unchecked, people whose plan is unread are left out."""
    keys = tomllib.loads((EXAMPLE / "protocol.toml").read_text())
    keys["text"]["note"] = {"path": str(folder / "notes.csv"), "plan": keys["text"]["note"]["plan"], **inputs}
    keys["text"]["follow_up"] |= {"path": str(folder / "follow_up.csv"), "definitions": FIELDS}
    for name, text in keys["text"].items():
        text["checked"] = str(folder / f"checked_{name}.csv") if checked else None
    keys["treatments"]["drug"]["missing"] = "censor"
    return keys


def accepted(keys, table):
    """The refusals met, after each of which the message's `plan_phrases` are copied into the protocol."""
    for refusals in range(5):
        try:
            treatwise.check(keys, table)
        except treatwise.InputError as refusal:
            keys["text"]["note"]["plan_phrases"] = json.loads(re.search(r"phrases = (\[.*?\])", str(refusal))[1])
        else:
            return refusals
    raise SystemExit("The suggested phrases never removed the plan.")


def holding(bank, topics, notes):
    """The share of notes with a sentence on these topics."""
    lines = (line for topic in bank if topic.startswith(topics) for line in bank[topic])
    spelt = {"".join(x) for line in lines for x in product(*(part.split("|") for part in re.split("[{}]", line)))}
    wanted = {sentence.strip(" .") for line in spelt for sentence in unsexed(line).split(". ")}
    return sum(any(sentence in note for sentence in wanted) for note in map(unsexed, notes)) / len(notes)


def unsexed(text):
    return re.sub(r"(?i)\b(?:s?he|his|him|her)\b", "they", text)


def effect(keys, table):
    keys = {key: value for key, value in keys.items() if key not in ("utility", "learn")}
    keys |= {"outcomes": {"cvd": {"type": "binary"}}, "analysis": ANALYSIS}
    return treatwise.study(keys, table, jobs=1).contrast("drug=statin")


def true_gain(keys, table, method, others):
    """Over practice, in new people."""
    analysis = {"imputations": 2} | ({"learner": "glm"} if method == "imitation" else {})  # these only value it
    policy = treatwise.learn(keys | {"learn": {"method": method}, "analysis": analysis}, table, jobs=1).policy
    return others.gain_over_practice(policy.apply(others.patients, notes=others.notes)["probability_statin"].to_numpy())


def one_seed(seed, people, bank, features, folder, policies):
    simulated, others = written(world(people, seed, bank), folder), world(people // 2, seed + 1_000, bank)
    truth = simulated.truth.select(
        pl.col("frail").cast(int),
        pl.when(~pl.col("lost")).then("cvd").cast(int),
        drug=pl.when("treated").then(pl.lit("statin")).otherwise(pl.lit("none")),
    )
    # The same people, with every value recorded truly, so that their sampling error cancels from the bias.
    alone, known = (
        effect({"data": {"baseline": names}, "treatments": {"drug": {}}}, simulated.patients.hstack(truth)).estimate
        for names in (["age", "sex", "ldl"], ["age", "sex", "ldl", "frail"])
    )
    best = others.gain_over_practice(others.truth["gain"].to_numpy() > 0)
    print(f"Seed {seed}: {alone:.4f} from true values, {known:.4f} with frailty. The best policy gains {best:+.4f}.")
    read, recorded = (protocol_for({"features": features}, folder, True) for _ in range(2))
    del recorded["text"]["note"]["plan"], recorded["text"]["note"]["checked"]
    routes = {
        "read": (read, simulated.patients),
        "in the table": (recorded, simulated.patients.hstack(truth[["drug"]])),
    }
    for name, (keys, table) in routes.items():
        refusals, inputs = accepted(keys, table), tabular(read_protocol(keys), table).inputs[0]
        by_rules = replace(inputs, settings=inputs.settings.model_copy(update={"plan_terms": [], "plan_phrases": None}))
        plans = (f"{holding(bank, ('told', 'listed'), each.known):.1%}" for each in (by_rules, inputs))
        frailty, found = holding(bank, ("frail", "robust"), inputs.known), effect(keys, table)
        gains = [
            f"{true_gain(keys, table, x, others):+.4f}" if policies and keys is read else ""
            for x in ("imitation", "tradeoff")
        ]
        removed = found.reason or f"{1 - abs((found.estimate - known) / (alone - known)):.0%}"
        print_row(str(seed), name, str(refusals), *plans, f"{frailty:.1%}", removed, *gains, ", ".join(found.flags))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phrasings", choices=BANKS, default="plans")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])  # the settings were chosen on 1 and 2
    parser.add_argument("--people", type=int, default=6_000)
    parser.add_argument("--features", choices=["tfidf", "embedding"], default="tfidf")
    parser.add_argument("--bias-only", action="store_true", help="learn no policy")
    options = parser.parse_args()
    print(hardware())
    kept = "plans left by the rules", "plans left", "frailty kept"
    print_header("seed", "treatment", "refusals", *kept, "bias removed", "imitation", "tradeoff", "failed checks")
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            one_seed(
                seed, options.people, BANKS[options.phrasings], options.features, Path(folder), not options.bias_only
            )
