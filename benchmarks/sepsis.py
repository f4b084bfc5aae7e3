"""Learns from ICU-Sepsis episodes and values policies on them, against the exact truth.

python benchmarks/sepsis.py [FIRST_SEED [SEEDS [METHODS]]]
"""

import json
import resource
import sys
import tempfile
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np

import treatwise
from treatwise.estimation.planning import plan
from treatwise.examples.catalogue import example_named
from treatwise.examples.sepsis.world import ACTIONS, STATES, episodes, world
from treatwise.learning import qlearning
from treatwise.learning.pipeline import problem_of
from treatwise.learning.setting import for_learning
from treatwise.policies.action_values import StateTable
from treatwise.policies.saved import SavedPolicy
from treatwise.protocol.reading import read_protocol

EPISODES = 20_000


def chances_of(saved: SavedPolicy) -> np.ndarray:
    """The policy by the model's states and actions."""
    positions = {int(level): k for k, level in enumerate(saved.features[0].levels)}
    x = np.array([[positions.get(state, np.nan)] for state in range(STATES)])
    columns = [int(level) for level in saved.file.treatments[0].levels]
    chances = np.zeros((STATES, ACTIONS))
    chances[:, columns] = saved.predictor.probabilities(x, np.ones((STATES, len(columns)), dtype=bool))
    return chances


def written(chances: np.ndarray, like: SavedPolicy, path: Path) -> dict[str, str]:
    """Any table of chances as a strategy: a policy with no gains follows its counts."""
    file = json.loads(like.to_json())
    file["features"][0]["levels"] = list(map(str, range(STATES)))
    file["model"] = StateTable(np.arange(STATES)[:, None] * 1.0, np.zeros(chances.shape), chances).saved()
    path.write_text(json.dumps(file))
    return {"policy": str(path)}


def main(first: int = 1001, seeds: int = 20, methods: str = "ice") -> None:
    model, protocol = world(), tomllib.loads(example_named("sepsis").contents()["protocol.toml"].decode())
    optimal = model.optimal()
    tables = {"near": 0.8 * model.clinicians + 0.2 * optimal, "optimal": optimal}
    tables["random"] = np.full(optimal.shape, 1 / ACTIONS)
    truths = {name: model.survival(x) for name, x in {"natural": model.clinicians, **tables}.items()}
    rows, saved, seconds, better = {}, [], [], 0
    for seed in range(int(first), int(first) + int(seeds)):
        table, start = episodes(EPISODES, seed), time.process_time()
        # The value that `learn` reports is of the policy fitted without the held-out people.
        result = treatwise.learn({**protocol, "learn": {**protocol["learn"], "refit": False}}, table)
        middle, better = time.process_time(), better + result.learning.better_than_practice
        whole = problem_of(plan(for_learning(read_protocol(protocol)), table).tasks)
        refitted = replace(result.policy.saved, predictor=qlearning.learn(whole).predictor)
        saved.append(model.survival(chances_of(refitted)))
        value, truth = result.value(), model.survival(chances_of(result.policy.saved))
        rows.setdefault(("learned", value.method), []).append((value.value, value.flags, truth))
        with tempfile.TemporaryDirectory() as folder:
            strategies = {x: written(tables[x], result.policy.saved, Path(folder) / f"{x}.json") for x in tables}
            study = {key: part for key, part in protocol.items() if key not in ("learn", "utility")}
            study |= {"strategies": strategies, "analysis": {"learner": "tabular", "methods": methods.split(",")}}
            begun = time.process_time()
            estimates = treatwise.study(study, table).results.estimates
        seconds.append((middle - start, time.process_time() - begun))
        for row in estimates:
            rows.setdefault((row.strategy, row.method), []).append((row, row.flags, truths[row.strategy]))
        print(f"seed {seed}: {saved[-1]:.4f}", file=sys.stderr)
    print(f"True survival of the saved policy: mean {np.mean(saved):.4f}, {min(saved):.4f} to {max(saved):.4f}")
    print(f"Shown better than practice in {better} of {len(saved)}")
    print("| policy | method | truth | mean estimate | mean width | intervals | cover | unflagged | of those, cover |")
    for (name, method), found in rows.items():
        given = [(x, flags, truth) for x, flags, truth in found if x.low is not None]
        covers = np.array([x.low <= truth <= x.high for x, _, truth in given], dtype=bool)
        clean = np.array([not flags for _, flags, _ in given], dtype=bool)
        mean, width = np.mean([(x.estimate, x.high - x.low) for x, _, _ in given] or [(np.nan, np.nan)], axis=0)
        print(
            f"| {name} | {method} | {np.mean([x[2] for x in found]):.3f} | {mean:.3f} | {width:.3f} | {len(given)} | "
            f"{covers.sum()} | {clean.sum()} | {covers[clean].sum()} |",
            *sorted({flag for _, flags, _ in found for flag in flags}),
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print("Median CPU seconds: learn {:.1f}, study {:.1f}.".format(*np.median(seconds, axis=0)), f"Peak {peak:.0f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
