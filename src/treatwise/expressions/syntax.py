"""Expression trees, and the parser that makes them from text. Nothing here runs the text as Python."""

import ast
import hashlib
import math
import re
import warnings
from collections.abc import Callable, Iterator

from treatwise.arrays import Value
from treatwise.errors import InputError

MAX_LENGTH = 20_000  # characters, as written
MAX_EXPANDED = 200_000  # characters, with definitions written out
MAX_DEPTH = 150
_LONGEST_KEY = 1_000  # a longer one is a digest, so that each use of a large definition takes little memory

QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_TOKEN = re.compile(rf"{QUOTED}|\d+\.?\d*(?:[eE][-+]?\d+)?|[^\W\d][\w.]*|\^")
_KEYWORDS = {"and", "or", "not", "in", "if", "else"}
_CONSTANTS = {"null": math.nan, "true": 1.0, "false": 0.0}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.Mod: "%", ast.FloorDiv: "//",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.And: "and", ast.Or: "or",
}  # fmt: skip


class Expr:
    """A node: a column (`name`), a `number`, a piece of `text`, or an operation on other nodes.

    Two nodes are equal when they read the same, which lets the evaluator compute each only once.
    """

    __slots__ = ("args", "depth", "function", "key", "now", "op", "reads", "size", "value")

    def __init__(
        self, op: str, *args: "Expr", value: Value = None, function: Callable[..., Value] | None = None
    ) -> None:
        self.op, self.args, self.value, self.function = op, args, value, function
        key = f"{op}({','.join(arg.key for arg in args) if value is None else repr(value)})"
        self.size: int = len(key) + sum(arg.size - len(arg.key) for arg in args)
        self.key: str = key if len(key) <= _LONGEST_KEY else hashlib.sha256(key.encode(errors="replace")).hexdigest()
        self.depth: int = 1 + max((arg.depth for arg in args), default=0)
        if self.depth > MAX_DEPTH or self.size > MAX_EXPANDED:
            raise InputError(
                f"the expression is too large (the limits are {MAX_DEPTH} levels, and {MAX_EXPANDED:,} "
                "characters with its definitions written out). Compute part of it as a column of the table."
            )
        own = frozenset([value] if op == "name" else [])
        #: Every column read, and those whose value in the current period is read.
        self.reads: frozenset[str] = own.union(*(arg.reads for arg in args))
        self.now: frozenset[str] = own if op == "lag" else own.union(*(arg.now for arg in args))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.key

    def walk(self) -> Iterator["Expr"]:
        """Each distinct node of the tree, operands first."""
        seen, waiting = set[str](), [(self, False)]
        while waiting:
            node, opened = waiting.pop()
            if opened:
                yield node
            elif node.key not in seen:
                seen.add(node.key)
                waiting += [(node, True), *((arg, False) for arg in reversed(node.args))]


def column(name: str) -> Expr:
    return Expr("name", value=name)


def number(value: float) -> Expr:
    return Expr("number", value=float(value))


def quoted_name(name: str) -> str:
    """A column's name as it is written in an expression."""
    plain = name.isidentifier() and name not in _KEYWORDS and name.casefold() not in _CONSTANTS
    return name if plain else f"`{name}`"


def parse(text: str) -> Expr:
    """The tree for an expression's text."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the expression has {len(text):,} characters and the limit is {MAX_LENGTH:,}.")
    leaves: dict[str, Expr] = {}

    def protect(match: re.Match[str]) -> str:
        # Names and text reach Python's parser as placeholders, so `class` or `alk.phos` can be a column.
        token = match.group()
        if token == "^":
            return "**"
        if token in _KEYWORDS or token[0].isdigit():
            return token
        if token[0] in "'\"":
            leaf = Expr("text", value=token[1:-1])
        elif token.casefold() in _CONSTANTS:
            leaf = number(_CONSTANTS[token.casefold()])
        else:
            leaf = column(token.strip("`"))
        leaves[placeholder := f"v{len(leaves)}"] = leaf
        return f" {placeholder} "

    source = " ".join(_TOKEN.sub(protect, text).split())
    try:
        if "#" in source:
            raise SyntaxError
        with warnings.catch_warnings(action="ignore"):
            return _convert(ast.parse(source, mode="eval").body, leaves)
    except InputError:
        raise
    except (SyntaxError, ValueError, KeyError, OverflowError, RecursionError, MemoryError):
        raise InputError(f'cannot read "{text[:200]}". {_advice(source)}') from None


def _advice(source: str) -> str:
    if not source:
        return "The expression is empty."
    if re.search(r"[&|]|!(?!=)", source):
        return "Write and, or and not as words."
    if re.search(r"(?<![=!<>])=(?!=)", source):
        return "Write == to compare two values."
    if source.count("(") != source.count(")") or max(source.count("("), source.count("[")) > MAX_DEPTH:
        return f"Its brackets do not match, or nest more than {MAX_DEPTH} deep."
    return (
        "An expression holds columns (in `backticks` if the name has spaces), numbers, 'text', arithmetic, "
        "comparisons, and, or, not, in, functions, and `a if condition else b`."
    )


def _convert(root: ast.expr, leaves: dict[str, Expr]) -> Expr:
    def convert(node: ast.expr) -> Expr:
        match node:
            case ast.Name():
                return leaves[node.id]
            case ast.Constant(value=int() | float() as value) if math.isfinite(value):
                return number(value)
            case ast.UnaryOp(op=ast.USub()):
                operand = convert(node.operand)
                return number(-operand.value) if operand.op == "number" else Expr("-", number(0), operand)
            case ast.UnaryOp(op=ast.UAdd()):
                return convert(node.operand)
            case ast.UnaryOp(op=ast.Not()):
                return Expr("not", convert(node.operand))
            case ast.BinOp():
                return Expr(_OPERATORS[type(node.op)], convert(node.left), convert(node.right))
            case ast.BoolOp():
                return Expr(_OPERATORS[type(node.op)], *map(convert, node.values))
            case ast.IfExp():
                return Expr("if", convert(node.test), convert(node.body), convert(node.orelse))
            case ast.Compare():
                sides = [node.left, *node.comparators]
                links = list(map(compare, node.ops, sides, sides[1:]))
                return links[0] if len(links) == 1 else Expr("and", *links)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if leaves[name].op == "name":
                return Expr("call", Expr("text", value=leaves[name].value), *map(convert, node.args))
        raise SyntaxError

    def compare(operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Expr:
        if not isinstance(operator, ast.In | ast.NotIn):
            return Expr(_OPERATORS[type(operator)], convert(left), convert(right))
        members = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
        if not members:
            raise SyntaxError
        test = Expr("in", convert(left), *map(convert, members))
        return test if isinstance(operator, ast.In) else Expr("not", test)

    return convert(root)
