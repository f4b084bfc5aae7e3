"""A damaged file of any kind gives a sound result, or an input error that names a file."""

import os

import pytest
from hypothesis import given, settings
from loaders import LOADERS
from mutations import changes_to, edited

LONGER = int(os.environ.get("TREATWISE_FUZZ", 1))
# The others take longer, and share their readers with these.
QUICK = [
    name for name in LOADERS if not name.startswith(("study", "learn", "draft", "policy linear", "policy tradeoff"))
]
QUICK += ["study once", "study long"]

#: Faults that longer runs have found, and what the refusal says.
FOUND = {
    "study long": [
        (("data", "period_length"), 1.7e308, "period_length"),
        (("analysis", "horizon"), 10**400, "horizon"),
    ],
    "policy tree": [(("treatments", 0, "levels", 0), "\ud800", "damaged")],
    "policy effects": [(("model", "surfaces", 0, "slopes", 0), -1.7e308, "damaged")],
    "policy regressions": [(("model", "knots", 1), list(range(100_000)), "damaged")],
    "model statin": [(("outcomes", "stroke", "years"), 5e-324, "stroke.years")],
    "results.json": [
        (("draws", 0, "values", 0, 0), float("inf"), "not a whole"),
        (("design", "period_length"), 10**400, "not a whole"),
    ],
    "model joint": [
        (("patient", "weight", "step"), 1e9, "wider than its `range`"),
        (("guideline", "rules", 2, "option"), "", "not an option"),
    ],
    "study once": [(("utility", "value"), "1 / 0", "no finite value")],
    "fields": [(("fields", "lactate", "means", "lactate normal"), 1e50, "outside its `range`")],
}


@pytest.mark.parametrize("name", QUICK if LONGER == 1 else LOADERS)
def test_a_damaged_file_gives_a_sound_result_or_a_clear_error(tmp_path, name):
    loader = LOADERS[name](tmp_path)
    assert loader.refusal(loader.document) is None
    for path, value, cause in FOUND.get(name, ()):
        assert cause in loader.refusal(edited(loader.document, (path, value)))

    @settings(max_examples=8 * LONGER, derandomize=LONGER == 1, deadline=None, database=None)
    @given(changes_to(loader.document, loader.schema))
    def check(changes):
        loader.refusal(edited(loader.document, *changes))

    check()
