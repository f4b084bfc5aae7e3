import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treatwise import InputError
from treatwise.expressions.evaluation import History, evaluate
from treatwise.expressions.formula import parse_formula
from treatwise.expressions.scope import NUMBER, Function, Kind, Scope
from treatwise.expressions.syntax import parse
from treatwise.expressions.text import text_code

NAN = np.nan
DRUG = Kind({text_code("none"): "none", text_code("statin"): "statin"}, ordered=True)
SITE = Kind({text_code(name): name for name in ("east", "north", "west")})
COLUMNS = {
    "x": np.array([1.0, 4.0, NAN]),
    "odd name": np.array([2.0, 2.0, 2.0]),
    "class": np.array([0.0, 1.0, 0.0]),
    "alk.phos": np.array([5.0, 6.0, 7.0]),
    "drug": np.array([text_code(word) for word in ("none", "Statin", " statin ")]),
    "site": np.array(list(SITE.levels)),
}
SCOPE = Scope(
    {**dict.fromkeys(COLUMNS, NUMBER), "drug": DRUG, "site": SITE},
    {"big": parse("x > 2"), "loop": parse("loop + 1")},
    {"double": Function(lambda x: 2 * x, {"x": NUMBER})},
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 + 3 * x ** 2", [5, 50, NAN]),
        ("-x^2 + 1", [0, -15, NAN]),
        ("`odd name` * class + alk.phos", [5, 8, 7]),
        ("0 < x <= 1", [1, 0, NAN]),
        ("x > 2 and class", [0, 1, 0]),
        ("x > 2 or not class", [1, 1, 1]),
        ("x > 2 or class", [0, 1, NAN]),
        ("10 if x > 2 else null", [NAN, 10, NAN]),
        ("0 if missing(x) else x", [1, 4, 0]),
        ("x not in [1, 2]", [0, 1, NAN]),
        ("min(x, 2, 3) + max(x, 2)", [3, 6, NAN]),
        ("sqrt(abs(-x)) * exp(log(2))", [2, 4, NAN]),
        ("drug == 'STATIN'", [0, 1, 1]),
        ("drug * 5", [0, 5, 5]),
        ("site in ('east', 'west')", [1, 0, 1]),
        ("class == 'Yes'", [0, 1, 0]),
        ("double(big)", [0, 2, NAN]),
        ("1e2 + .5 +\n x", [101.5, 104.5, NAN]),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(evaluate(SCOPE.number(text), COLUMNS), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "cannot read"),
        ("(1).__class__", "cannot read"),
        ("[y for y in x]", "cannot read"),
        ("x[0]", "cannot read"),
        ("x # + 1", "cannot read"),
        ("open('f')", "no function 'open'"),
        ("x > 1 & class", "and, or and not"),
        ("x = 1", "=="),
        ("clas + 1", "Did you mean 'class'"),
        ("drug == 'statn'", "Did you mean 'statin'"),
        ("site + 1", "is text"),
        ("x == 'high'", "holds numbers"),
        ("x == null", "missing"),
        ("lag(x, -1)", "cannot look ahead"),
        ("loop", "in terms of itself"),
        ("(" * 500 + "x" + ")" * 500, "nest"),
        ("+".join("x" * 3000), "too large|cannot read"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        SCOPE.number(text)


def test_definitions_that_double_in_size_are_refused():
    definitions = {f"d{k}": parse(f"d{k - 1} + d{k - 1}") for k in range(1, 60)}
    with pytest.raises(InputError, match="too large"):
        Scope({"d0": NUMBER}, definitions).number("d59")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 2), min_size=1, max_size=8))
def test_history_functions_equal_their_definitions(series):
    definitions = {
        "lag(x)": lambda s: s[-2] if len(s) > 1 else 0,
        "lag(x, 3)": lambda s: s[-4] if len(s) > 3 else 0,
        "lag(lag(x))": lambda s: s[-3] if len(s) > 2 else 0,
        "cumsum(x)": sum,
        "cummean(x)": np.mean,
        "lag(cummean(x))": lambda s: np.mean(s[:-1]) if len(s) > 1 else 0,
        "ever(x == 2)": lambda s: 2 in s,
        "baseline(x)": lambda s: s[0],
        "streak(x)": lambda s: [*s[::-1], 0].index(0),
        "elapsed()": lambda s: len(s) - 1,
    }
    expressions = {text: SCOPE.number(text) for text in definitions}
    history = History(expressions.values(), {})
    for t, value in enumerate(series):
        for stand_in in (9.0, float(value)):  # a natural value that is then overwritten leaves no trace
            history.set("x", np.array([stand_in]))
            values = {text: history(expression) for text, expression in expressions.items()}
        for text, definition in definitions.items():
            assert values[text] == pytest.approx(float(definition(series[: t + 1]))), text
        history.advance()


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("a*b", ["a", "b", "a:b"]),
        ("a+b+a", ["a", "b"]),
        ("a*b:c", ["a", "b:c", "a:b:c"]),
        ("(a + b):c + I(a*b + 1)", ["I(a*b + 1)", "a:c", "b:c"]),
        ("`p+q` + I(a**2) + lag(a, 2)", ["`p+q`", "I(a**2)", "lag(a, 2)"]),
        ("a:(b + (c > 1))", ["a:b", "a:(c > 1)"]),
        ("1", []),
    ],
)
def test_formula_terms(formula, terms):
    assert [":".join(factor.label for factor in term) for term in parse_formula(formula)] == terms


@pytest.mark.parametrize(
    "formula", ["y ~ a", "a - 1", "a^2", "a +", "0 + a", "spline(a)", "*".join("abcdefghijklmnop"), "(a > 1) - (b > 1)"]
)
def test_formulas_that_could_mean_something_else_are_refused(formula):
    with pytest.raises(InputError):
        parse_formula(formula)
