"""The tree search beside pystreed. Alone, for a large table: `python benchmarks/peers/trees.py PEOPLE`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from comparing import Check, Row, run, timed, version

BESIDE = version("pystreed")
RUNS, BINS = 3, 32
#: People, features, levels (0 for continuous), actions, depth.
CASES = [
    (10_000, 10, 0, 2, 2),
    (10_000, 10, 0, 3, 2),
    (10_000, 30, 2, 2, 3),
    (5_000, 10, 5, 3, 3),
    (1_000, 8, 5, 3, 3),
    (500, 10, 32, 2, 3),
    (500, 10, 0, 2, 3),
]


def simulated(people: int, features: int, levels: int, actions: int) -> tuple:
    """Features and rewards. The effects are small beside the noise, as in doubly robust scores."""
    import numpy as np

    rng = np.random.default_rng(1)
    x = rng.integers(0, levels, (people, features)).astype(float) if levels else rng.normal(size=(people, features))
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    means = [0 * z[:, 0], 0.5 * z[:, 0] + 0.5 * z[:, 1] * (z[:, 2] > 0), 0.5 * z[:, 3] - 0.3 * z[:, 0]]
    return x, np.array(means[:actions]).T + rng.normal(0, 2, (people, actions))


def ours(people: int, features: int, levels: int, actions: int, depth: int, runs: int = RUNS) -> dict:
    from treatwise.learning import search_tree

    x, rewards = simulated(people, features, levels, actions)
    search_tree(x[:50, :2], rewards[:50], 2)  # these two load the compiled loops
    search_tree(x[:50, :4] > x.mean(), rewards[:50], 3)
    seconds, tree = timed(lambda: search_tree(x, rewards, depth), runs)
    search = "exact" if tree.exact else f"{tree.bins} bins"
    return {"seconds": seconds, "reward": rewards[range(people), tree.predict(x)].sum(), "search": search}


def theirs(people: int, features: int, levels: int, actions: int, depth: int) -> dict:
    """Its features are made binary, and its rewards into costs, before the clock starts."""
    import numpy as np
    from pystreed import STreeDInstanceCostSensitiveClassifier

    x, rewards = simulated(people, features, levels, actions)
    cuts = [np.arange(levels - 1) if levels else np.quantile(column, np.arange(1, BINS) / BINS) for column in x.T]
    binary = np.hstack([column[:, None] <= at for column, at in zip(x.T, cuts, strict=True)]).astype(np.intc)
    costs = rewards.max(axis=1, keepdims=True) - rewards

    def fitted() -> object:
        model = STreeDInstanceCostSensitiveClassifier(max_depth=depth)
        model.fit(binary, costs)
        return model

    seconds, model = timed(fitted, RUNS)
    search = "exact" if levels else f"{BINS} bins"
    return {"seconds": seconds, "reward": rewards[range(people), model.predict(binary)].sum(), "search": search}


def rows(_: Path) -> Iterator[Row]:
    for case in CASES:
        people, features, levels, actions, depth = case
        peer, own = run(theirs, *case, peer="pystreed"), run(ours, *case)
        gain, text = own["reward"] - peer["reward"], [f"{one['reward']:.1f} ({one['search']})" for one in (peer, own)]
        check = Check(" and ".join(text), abs(gain) < 1e-6 if levels else gain > -1e-6)
        kind = f"features of {levels} levels" if levels else "continuous features"
        label = f"{people:,} people, {features} {kind}, {actions} actions, depth {depth}"
        yield Row(label, peer["seconds"], own["seconds"], 2, check)


if __name__ == "__main__":
    found = run(ours, int(sys.argv[1]), 10, 0, 2, 2, 1)
    print(f"{found['seconds']:.1f} CPU seconds, {found['megabytes']:.0f} MB, {found['search']}")
