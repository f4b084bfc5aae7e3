"""Saved policies at the limit of their actions."""

import json

import polars as pl

import treatwise


def test_a_written_rule_with_200_actions_gives_the_first_allowed_one(tmp_path):
    treatment = {"name": "a", "type": "categorical", "levels": [str(k) for k in range(200)]}
    policy = {"format": 1, "title": "", "method": "search", "kind": "strategy", "one_decision": True, "reads": ["x"]}
    policy |= {"treatments": [treatment], "model": {"strategy": {"set": {"a": 5}}}}
    policy["contraindications"] = {str(k): f"x > {k}" for k in range(200)}
    (tmp_path / "policy.json").write_text(json.dumps(policy))
    found = treatwise.apply(tmp_path / "policy.json", pl.DataFrame({"x": [0, 6, 199, 200]}))
    assert found["action"].to_list() == ["5", "6", "199", None]
