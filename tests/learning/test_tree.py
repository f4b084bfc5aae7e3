"""The tree search finds the optimum, and its result survives saving."""

import itertools
import json
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import shared_data

from treatwise.errors import InputError
from treatwise.learning import search_tree
from treatwise.learning.tree import growing, kernels, learn, searching
from treatwise.policies.predictors import Feature, restored, within
from treatwise.policies.tree import Leaf
from treatwise.protocol.sections.tree import TreeKeys


def leaves(found):
    return [node for node in found.tree.nodes if isinstance(node, Leaf)]


def brute_force(x, rewards, depth, min_leaf, categorical):
    """The highest reward, and minus the fewest leaves that reach it. Sets of people are bits."""
    sides = set()
    for j, values in enumerate(x.T):
        seen, blank = np.unique(values[~np.isnan(values)]), np.isnan(values)
        for k in range(len(seen) + 1):
            for subset in itertools.combinations(seen, k) if j in categorical else [seen[:k]]:
                for side in (np.isin(values, subset), np.isin(values, subset) | blank):
                    sides.add(sum(1 << int(i) for i in np.flatnonzero(side)))

    @cache
    def best(people, depth):
        if depth == 0:
            return rewards[[i for i in range(len(x)) if people >> i & 1]].sum(axis=0).max(), -1
        options = [best(people, 0)]
        for left in {people & side for side in sides}:
            if min(left.bit_count(), (people ^ left).bit_count()) >= min_leaf:
                (a, m), (b, n) = best(left, depth - 1), best(people ^ left, depth - 1)
                options.append((a + b, m + n))
        return max(options)

    return best((1 << len(x)) - 1, depth)


def awkward(seed):
    """A small problem with ties in features and rewards, blanks and categories."""
    rng = np.random.default_rng(seed)
    depth, features = 1 + seed % 4, rng.integers(1, 4)
    people = rng.integers(2, 45 if depth < 3 else 20 if depth == 3 else 12)
    categorical = [j for j in range(features) if rng.random() < 0.3]
    sizes = [rng.integers(1, 7 if depth < 4 else 4) if j in categorical else rng.choice([2, 5, 99]) for j in range(3)]
    x = rng.integers(0, sizes[:features], (people, features)).astype(float)
    x[rng.random(x.shape) < rng.choice([0, 0, 0.2, 0.9], features)] = np.nan
    rewards = rng.integers(0, rng.choice([2, 50]), (people, rng.integers(2, 5)))
    return x, rewards, depth, int(rng.choice([1, 1, 2, 3, 5])), categorical


def test_reference_optima():
    met = 0
    for name, cases in shared_data.load("policy/tree_reference/optimal.json")["problems"].items():
        table = np.loadtxt(shared_data.path(f"policy/tree_reference/{name}"), delimiter=",", skiprows=1)
        x, rewards = np.hsplit(table, [-int(name.removesuffix(".csv")[-1])])
        for case in cases:
            found = search_tree(x, rewards, case["depth"], min_leaf=case["min_leaf_size"])
            total = rewards[np.arange(len(x)), found.predict(x)].sum()
            assert found.exact and total == pytest.approx(case["optimal_total_reward"], abs=1e-6)
            assert min(leaf.people for leaf in leaves(found)) >= case["min_leaf_size"]
            met += 1
    assert met == 10


@pytest.mark.parametrize("by_table", [False, True])
def test_it_matches_brute_force_with_the_fewest_leaves(by_table, monkeypatch):
    plan = growing.plan
    monkeypatch.setattr(growing, "plan", lambda *arguments: replace(plan(*arguments), by_table=by_table))
    for seed in range(160):
        x, rewards, depth, min_leaf, categorical = awkward(seed)
        # Tenths are not exact in binary, so rounding must not buy a split.
        found = search_tree(x, rewards / 10, depth, min_leaf=min_leaf, categorical=categorical, exact=True)
        total = rewards[np.arange(len(x)), found.predict(x)].sum()
        assert (total, -len(leaves(found))) == brute_force(x, rewards, depth, min_leaf, categorical), seed
        assert found.exact and found.reward == pytest.approx(total / 10)
        assert min(leaf.people for leaf in leaves(found)) >= min(min_leaf, len(x))


def test_bounds_skip_sweeps_and_change_no_tree(monkeypatch):
    plan, sweep, swept = growing.plan, kernels.sweep, {0: 0, 10**9: 0}

    def counted(*arguments):
        swept[searching.FEWEST_BOUNDED] += 1
        sweep(*arguments)

    monkeypatch.setattr(growing, "plan", lambda *arguments: replace(plan(*arguments), by_table=False))
    monkeypatch.setattr(kernels, "sweep", counted)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        people, trees = rng.integers(5, 600), []
        x = rng.integers(0, rng.choice([2, 6, 999], 4), (people, 4)) * (rng.random((people, 4)) < rng.choice([0.4, 1]))
        x = np.where(rng.random(x.shape) < rng.choice([0, 0.1], 4), np.nan, x)
        rewards = rng.integers(0, rng.choice([2, 9]), (people, rng.integers(2, 5)))
        rewards[:, 1] += rng.integers(3) * np.where(x[:, 0] > np.nanmean(x[:, 0]), 1, -1)
        min_leaf = int(rng.choice([1, 5, 60]))
        for fewest in swept:
            monkeypatch.setattr(searching, "FEWEST_BOUNDED", fewest)
            trees.append(search_tree(x, rewards, 2, min_leaf=min_leaf).tree)
        assert trees[0] == trees[1], seed
    assert swept[0] < 0.7 * swept[10**9]


def test_row_order_and_units_change_nothing():
    for seed in range(30):
        x, rewards, depth, min_leaf, categorical = awkward(seed)
        order, options = np.random.default_rng(seed).permutation(len(x)), {"min_leaf": min_leaf}
        found = search_tree(x, rewards / 7, depth, categorical=categorical, **options)
        for scale in (1, 2.0**-900, 2.0**900):
            other = search_tree(x[order], rewards[order] / 7 * scale, depth, categorical=categorical, **options)
            assert other.tree == found.tree


def test_a_slow_search_is_binned_and_says_so(monkeypatch):
    monkeypatch.setattr(growing, "BUDGET", 3e7)
    rng = np.random.default_rng(1)
    x, rewards = np.c_[rng.normal(size=(150, 2)), rng.integers(0, 2, 150)], rng.normal(size=(150, 2))
    x[:9, 0] = np.nan
    binned, exact = search_tree(x, rewards, 3), search_tree(x, rewards, 3, exact=True)
    assert (binned.exact, binned.binned, exact.exact) == (False, (0, 1), True)
    assert f"binned, to {binned.bins} bins" in str(binned)
    assert 0.8 * exact.reward < binned.reward <= exact.reward


def test_many_levels_are_ranked_and_it_says_so():
    rng = np.random.default_rng(2)
    x, helped = rng.integers(0, 40, (800, 1)), rng.random(40) < 0.5
    found = search_tree(x, np.c_[np.zeros(800), 2.0 * helped[x[:, 0]] - 1], 2, categorical=[0])
    assert (found.predict(x) == helped[x[:, 0]]).all() and found.ranked == (0,) and not found.exact


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [(64.93, 65.11, 65), (1, 2, 1), (-0.3, 0.2, 0), (-2, -1, -2), (0.1, np.nextafter(0.1, 1), 0.1), (120, 141, 130)],
)
def test_thresholds_are_short(low, high, threshold):
    assert search_tree([[low], [high]], np.eye(2), 1).tree.nodes[0].threshold == threshold


FEATURES, ACTIONS = [Feature("age"), Feature("site", ("north", "east", "west"))], ["none", "statin"]


def clinic():
    x = np.array(list(itertools.product([40, 64.8, 65.3, 70, np.nan], range(3))))
    return x, np.c_[np.zeros(len(x)), np.where((x[:, 0] > 65) & (x[:, 1] != 1), 1, -1)]


def test_it_reads_as_a_rule():
    assert search_tree(*clinic(), 2, categorical=[1]).tree.lines(FEATURES, ACTIONS) == [
        "if age <= 65 or is blank:",
        "    choose none (9 people)",
        "else:",
        "    if site is east:",
        "        choose none (2 people)",
        "    else:",
        "        choose statin (4 people)",
        "A blank fails any test that does not mention it.",
    ]


def test_saving_keeps_the_tree():
    for seed in range(24):
        x, rewards, depth, min_leaf, categorical = awkward(seed)
        tree = search_tree(x, rewards, depth, min_leaf=min_leaf, categorical=categorical).tree
        features = [Feature(f"x{j}", tuple("abcdef") * (j in categorical)) for j in range(x.shape[1])]
        saved = json.loads(json.dumps(tree.saved(), allow_nan=False))
        assert saved == tree.saved() and restored("tree", saved, features, "abcd"[: rewards.shape[1]]) == tree


@pytest.mark.parametrize(
    ("node", "change"),
    [
        *((0, {"left": left}) for left in (0, 2, 5, -1, 1.0)),
        *((0, {"threshold": threshold}) for threshold in ("65", float("nan"), True)),
        (0, {"feature": 2}),
        (0, {"missing_left": None}),
        (0, {"action": 0}),
        (1, {"action": 2}),
        (2, {"left_levels": [3]}),
        (2, {"left_levels": None}),
        (2, {"threshold": 1}),
    ],
)
def test_a_damaged_tree_is_refused(node, change):
    saved = search_tree(*clinic(), 2, categorical=[1]).tree.saved()
    saved["nodes"][node] |= change
    with pytest.raises(InputError, match="damaged"):
        restored("tree", saved, FEATURES, ACTIONS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [1, 2]}, "people by features"),
        ({"X": [["a"], ["b"]]}, "real numbers"),
        ({"X": [[1], [2, 3]]}, "real numbers"),
        ({"X": [[1]]}, "one row per person"),
        ({"X": [[1], [np.inf]]}, r"X\[1, 0\] is infinite"),
        ({"X": np.zeros((0, 1)), "rewards": np.zeros((0, 2))}, "empty"),
        ({"rewards": [[0, np.nan], [0, 1]]}, r"rewards\[0, 1\]"),
        *(({"depth": depth}, "depth") for depth in (-1, 5, 1.5, True)),
        ({"min_leaf": 0}, "min_leaf"),
        *(({"categorical": columns}, "positions") for columns in ([1], ["age"], 0)),
        ({"categorical": [0]}, "whole number"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(InputError, match=message):
        search_tree(**{"X": [[0.5], [1]], "rewards": np.eye(2), "depth": 1} | change)


def test_a_hopeless_search_is_refused():
    rng = np.random.default_rng(3)
    with pytest.raises(InputError, match="Lower the depth"):
        search_tree(rng.normal(size=(500, 400)), rng.normal(size=(500, 2)), 4)


def test_with_nothing_to_split_there_is_one_leaf():
    for x, rewards in [(np.zeros((3, 0)), np.eye(3)), (np.ones((3, 2)), np.eye(3)), (np.eye(3), np.ones((3, 1)))]:
        assert search_tree(x, rewards, 3).tree.nodes == (Leaf(0, 3),)


def test_learning_is_optimal_for_the_policy_as_applied():
    rng = np.random.default_rng(4)
    x, scores, weights = rng.integers(0, 3, (60, 2)).astype(float), rng.normal(size=(60, 3)), rng.uniform(1, 3, 60)
    allowed = (rng.random((60, 3)) < 0.6) | np.eye(3, dtype=bool)[rng.integers(0, 3, 60)]
    settings = TreeKeys(depth=2, min_leaf=4)
    learned = learn(
        SimpleNamespace(x=x, scores=scores, weights=weights, allowed=allowed, features=FEATURES, settings=settings)
    )
    applied = np.array([(within(np.eye(3)[[k] * 60], allowed) * scores).sum(axis=1) * weights for k in range(3)]).T
    value = weights @ (within(learned.predictor.probabilities(x, allowed), allowed) * scores).sum(axis=1)
    assert value == pytest.approx(brute_force(x, applied, 2, 4, [1])[0])
    assert learned.notes[0].startswith("No tree of depth 2")
