"""Generated expressions and formulas give the value that their parts imply, or an input error."""

import itertools
import math
import os

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from treatwise import InputError
from treatwise.expressions.evaluation import History
from treatwise.expressions.formula import check_terms, parse_formula
from treatwise.expressions.scope import NUMBER, Kind, Scope
from treatwise.expressions.syntax import parse
from treatwise.expressions.text import text_code
from treatwise.scores import FUNCTIONS

LONGER = int(os.environ.get("TREATWISE_FUZZ", 1))
seeded = settings(max_examples=50 * LONGER, derandomize=LONGER == 1, deadline=None, database=None)

DRUG = Kind({text_code("none"): "none", text_code("statin"): "statin"}, ordered=True)
SITE = Kind({text_code(name): name for name in ("east", "north", "west")})
COLUMNS = {
    "x": np.array([0.0, -1e308, np.nan]),
    "a b": np.array([1.0, 0.0, 2.5]),
    "drug": np.array([*DRUG.levels, np.nan]),
    "site": np.array(list(SITE.levels)),
}
SCOPE = Scope(
    {"x": NUMBER, "a b": NUMBER, "drug": DRUG, "site": SITE},
    {"big": parse("x > 2"), "place": parse("lag(site)"), "hen": parse("egg"), "egg": parse("lag(hen)")},
    FUNCTIONS,
)
LEAVES = [
    *("x", "`a b`", "drug", "site", "big", "place", "hen", "null", "TRUE", "elapsed()"),
    *("0", "1", "2", "-1", ".5", "1000", "1e308", "1e-320", "5e15", "'statin'", "'East'", "'yes'", "''", "'7'"),
]
UNARY = ["-{}", "not {}", *(f"{name}({{}})" for name in ("abs", "log", "exp", "sqrt", "floor", "missing"))]
UNARY += [f"{name}({{}})" for name in ("lag", "ever", "cumsum", "cummean", "streak", "baseline")]
BINARY = [f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "^", "%", "//", "==", "!=", "<", ">=", "and", "or")]
BINARY += ["({} in {})", "min({}, {})", "lag({}, {})"]
TERNARY = ["({} if {} else {})", "({} not in [{}, {}])", "({} < {} <= {})", "ckd_epi_2021({}, {}, {})"]


def filled(forms, *parts):
    return st.builds(str.format, st.sampled_from(forms), *parts)


expressions = st.recursive(
    st.sampled_from(LEAVES), lambda e: filled(UNARY, e) | filled(BINARY, e, e) | filled(TERNARY, e, e, e), max_leaves=5
)
formulas = st.recursive(
    filled(["{}", "I({})", "C({})"], expressions) | filled(["spline({}, {})"], expressions, st.sampled_from(LEAVES)),
    lambda f: filled(["{} + {}", "{} * {}", "{}:{}", "({} + {})"], f, f),
    max_leaves=3,
)
noise = st.sampled_from([*"()[]{},:*+~'\"`\\#.=\0\n", "٣", "²", "℘", "\ud800", "\u202e", "9" * 5000]) | st.text(
    max_size=2
)


@seeded
@given(expressions | formulas, st.none() | st.tuples(st.integers(0, 30), noise))
@example("lag(" * 148 + "x" + ")" * 148, None)
@example("max(1, " * 148 + "x" + ")" * 148, None)
def test_any_text_gives_values_in_every_period_or_an_input_error(text, slip):
    text = text[: slip[0]] + slip[1] + text[slip[0] :] if slip else text
    for read in (
        lambda: [SCOPE.number(text)],
        lambda: [factor.expression for term in check_terms(parse_formula(text), SCOPE) for factor in term],
    ):
        try:
            nodes = read()
        except InputError:
            continue
        history = History(nodes, COLUMNS)
        for people in (3, 3, 2):
            values = [np.asarray(history(node)) for node in nodes]
            assert all(x.shape in ((), (len(history.columns["x"]),)) and x.dtype == float for x in values)
            history.advance(people - 1 if history.period else None)


# Each of these is its text, with its value worked out in plain Python.
PLAIN = {
    "({} + {})": lambda a, b: a + b,
    "({} - {})": lambda a, b: a - b,
    "({} * -{})": lambda a, b: a * -b,
    "({} <= {})": lambda a, b: a <= b,
    "({} != {})": lambda a, b: a != b,
    "({} and not {})": lambda a, b: bool(a) and not b,
    "(1 + {} or {})": lambda a, b: bool(1 + a or b),
    "(0 < {} < {})": lambda a, b: 0 < a < b,
    "(2 if {} else {})": lambda a, b: 2 if a else b,
    "({} in [1, {}])": lambda a, b: a in (1, b),
    "max({}, -{} ^ 2)": lambda a, b: max(a, -(b**2)),
    "floor({} % 3 + {} // 2)": lambda a, b: math.floor(a % 3 + b // 2),
}
worked = st.recursive(
    st.sampled_from([("0", 0), ("1", 1), ("3", 3), ("`a b`", 2.5), ("(site == 'west')", 1), ("elapsed()", 0)]),
    lambda e: st.builds(lambda f, a, b: (f.format(a[0], b[0]), PLAIN[f](a[1], b[1])), st.sampled_from([*PLAIN]), e, e),
    max_leaves=6,
)


@seeded
@given(worked)
def test_a_value_is_what_plain_arithmetic_gives(case):
    node = SCOPE.number(case[0])
    assert np.broadcast_to(History([node], COLUMNS)(node), 3)[2] == case[1]


def _products(left, right):
    return {a | b for a, b in itertools.product(left, right)}


ALGEBRA = {
    "({} + {})": set.union,
    "({}:{})": _products,
    "({} * {})": lambda a, b: a | b | _products(a, b),
}
FACTORS = ["a", "b", "`c<1`", "(d > 1)", "I(e == ')')", "lag(f >= 2)", "(g in [1, 2])"]
expanded = st.recursive(
    st.sampled_from(FACTORS).map(lambda label: (label, {frozenset([label])})),
    lambda e: st.builds(
        lambda f, a, b: (f.format(a[0], b[0]), ALGEBRA[f](a[1], b[1])), st.sampled_from([*ALGEBRA]), e, e
    ),
    max_leaves=6,
)


@seeded
@given(expanded)
@example(("(a + (d > 1))", {frozenset(["a"]), frozenset(["(d > 1)"])}))
def test_a_formula_has_the_terms_that_its_algebra_gives(case):
    assert {frozenset(factor.label for factor in term) for term in parse_formula(case[0])} == case[1]
