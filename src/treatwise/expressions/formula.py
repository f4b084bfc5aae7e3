"""Model formulas: the terms of a right-hand side, each a product of expressions."""

import itertools
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

from treatwise.errors import InputError
from treatwise.expressions.scope import NUMBER, Kind, Scope
from treatwise.expressions.syntax import MAX_EXPANDED, QUOTED, Expr, parse

MAX_TERMS = 1_000
MAX_FACTORS = 20  # in one interaction
MAX_NESTING = 20
MAX_SPLINE_DF = 30
_PIECES = re.compile(rf"{QUOTED}|\*\*|.", re.DOTALL)
_TEST = re.compile(r"[<>=]|(?<![\w.])(and|or|not|in|if)(?![\w.])")


@dataclass(frozen=True)
class Factor:
    """One expression in a term, entering as a number, as indicators of its levels or as a spline."""

    label: str
    expression: Expr
    form: Literal["number", "levels", "spline"] = "number"
    df: int = 0
    kind: Kind = NUMBER

    @property
    def key(self) -> str:
        return f"{self.form}{self.df}{self.expression.key}"


Term: TypeAlias = tuple[Factor, ...]


def parse_formula(text: str) -> list[Term]:
    """The terms besides the intercept, main effects first. `a * b` is `a + b + a:b`."""
    if len(text) > MAX_EXPANDED:  # a default model spells out every confounder's name
        raise InputError(f"the model has {len(text):,} characters and the limit is {MAX_EXPANDED:,}.")
    if len(sides := split_outside_brackets(text, "~")) > 1:
        raise InputError(f'a model is only the right-hand side. Write "{sides[-1][:200]}".')
    return sorted((term for term in _terms(text, 0) if term), key=len)


def check_terms(terms: list[Term], scope: Scope) -> tuple[Term, ...]:
    """Terms ready to evaluate. Text and categorical variables enter as indicators without `C()`."""

    def checked(factor: Factor) -> Factor:
        if factor.form == "spline" or factor.label.startswith("I("):
            return replace(factor, expression=scope.number(factor.expression))
        expression, kind = scope.check(factor.expression)
        form = "levels" if kind.is_text or kind.levels.keys() - {0.0, 1.0} else factor.form
        return replace(factor, expression=expression, form=form, kind=kind)

    return tuple(_distinct([tuple(map(checked, term)) for term in terms]))


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Cut at each separator that is outside brackets and quotes."""
    parts, depth = [""], 0
    for piece in _PIECES.findall(text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if piece == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def _terms(text: str, depth: int) -> list[Term]:
    if depth > MAX_NESTING:
        raise InputError(f"the model's brackets nest more than {MAX_NESTING} deep.")
    terms: list[Term] = []
    for summand in split_outside_brackets(text, "+"):
        crossed: list[Term] = []
        for operand in _interacting(summand, "*"):
            product: list[Term] = [()]
            for atom in _interacting(operand, ":"):
                product = _products(product, _atom(atom, depth))
            crossed = _distinct([*crossed, *product, *_products(crossed, product)])
        terms += crossed
        _limit(len(terms) // 2)
    _limit(len(terms := _distinct(terms)))
    return terms


def _interacting(text: str, separator: str) -> list[str]:
    if len(parts := split_outside_brackets(text, separator)) > MAX_FACTORS:
        raise InputError(f"an interaction joins {len(parts):,} factors, and the limit is {MAX_FACTORS}.")
    return parts


def _bracketed(text: str) -> str | None:
    """What stands directly inside brackets that enclose the whole text, without quotes or deeper brackets."""
    inside, depth = list[str](), 0
    for piece in _PIECES.findall(text):
        if not depth and (inside or piece != "("):
            return None
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        inside.append(piece if depth == 1 and len(piece) == 1 else " ")
    return None if depth or text[-1] != ")" else "".join(inside)


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    _limit(len(left) * len(right))
    return [tuple({f.key: f for f in a + b}.values()) for a, b in itertools.product(left, right)]


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[frozenset[str], Term] = {}
    for term in terms:
        first.setdefault(frozenset(factor.key for factor in term), term)
    return list(first.values())


def _limit(terms: int) -> None:
    if terms > MAX_TERMS:
        raise InputError(f"the model has more than {MAX_TERMS:,} terms, which is the limit. Write a smaller `model`.")


@lru_cache(maxsize=4 * MAX_TERMS)  # a protocol's default models repeat the same factors
def _atom(text: str, depth: int) -> list[Term]:
    if not text:
        raise InputError('a term is missing beside a +, * or :. Write "1" for a model with no terms.')
    if text == "1":
        return [()]
    # Brackets group terms, as in drug * (age + (bmi > 30)), unless what they hold is itself a test.
    if (inside := _bracketed(text)) is not None and not _TEST.search(inside):
        return _terms(text[1:-1], depth + 1)
    label, node = " ".join(text.split()), parse(text)
    function, args = (node.args[0].value, node.args[1:]) if node.op == "call" else (None, ())
    if function in ("C", "I"):
        if len(args) != 1:
            raise InputError(f"write {function}(x), with one argument, in place of {label}.")
        return [(Factor(label, args[0], "levels" if function == "C" else "number"),)]
    if function == "spline":
        if len(args) != 2 or args[1].op != "number" or args[1].value not in range(1, MAX_SPLINE_DF + 1):
            raise InputError(f"write spline(x, df), with df from 1 to {MAX_SPLINE_DF}, in place of {label}.")
        return [(Factor(label, args[0], "spline", int(args[1].value)),)]
    if node.op in ("name", "call") or inside is not None:
        return [(Factor(label, node),)]
    raise InputError(
        f'"{label}" is not a model term. For arithmetic or a comparison write I({label}). '
        "Terms are joined by +, : and *, and every model has an intercept."
    )
