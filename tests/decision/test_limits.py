"""A decision model at the limit of its fields."""

from decision_models import TREE
from simulated import changed

import treatwise


def test_199_flags_are_explained_without_trying_every_three():
    flags = [f"flag{k}" for k in range(199)]
    model = changed(TREE, patient=TREE["patient"] | {flag: {"type": "boolean"} for flag in flags})
    model["outcomes"]["disability"]["risk"] = "severity * (1 - flag7)"
    answer = treatwise.decide(model, {"severity": 0.5} | dict.fromkeys(flags, False)).answer
    assert answer.recommended == "surgery" and {"flag7": True} in answer.explanation["reversals"]
