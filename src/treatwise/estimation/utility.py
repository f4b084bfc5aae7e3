"""Splits a protocol's utility into one payoff for each outcome. The expected utility is the sum of their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treatwise.errors import InputError, listing, located
from treatwise.estimation.payoff import OUTCOME_ITSELF, Payoff
from treatwise.estimation.task import Task
from treatwise.expressions.evaluation import changes_with_time, evaluate
from treatwise.expressions.scope import NUMBER
from treatwise.expressions.syntax import Expr, number
from treatwise.protocol.columns import LARGEST

ZERO = number(0)


@dataclass(frozen=True)
class Term:
    """`factor` times the value of `task`, plus `constant`. Where it can be, the task is the outcome's own."""

    task: Task
    factor: float = 1.0
    constant: float = 0.0


def utility_terms(tasks: Sequence[Task]) -> list[Term]:
    document, section = tasks[0].document, tasks[0].document.protocol.utility
    assert section is not None
    longest = max(tasks, key=lambda task: (task.cohort.panel.rows, task.cohort.outcome.competing is None))
    with located(document.at("[utility] value")):
        scales, constant = _linear(section.value, longest, tasks)
        varying = {variable.name for variable in longest.cohort.variables if not variable.once}
        if changing := {name for e in (constant, *scales.values()) for name in e.reads} & varying:
            raise InputError(f"{listing(sorted(changing))} changes over time. Put that part in `per_period`.")
    with located(document.at("[utility] per_period")):
        each_period, extra = _linear(section.per_period, longest, tasks)
    terms = []
    for task in tasks:
        name, mine = task.cohort.outcome.name, task is longest
        scale = _folded(Expr("+", scales[name], each_period[name]))
        plain = scale.op == "number" and (section.discount == 1 or task.cohort.panel.periods == 1)
        if plain and not (mine and (extra != ZERO or constant.op != "number")):
            if not abs(scale.value) + abs(constant.value if mine else 0.0) <= LARGEST:
                raise InputError(document.at("[utility] has no finite value, or too large a one. Rewrite it."))
            terms.append(Term(task, scale.value, constant.value if mine else 0.0))
        elif mine or scale != ZERO:
            payoff = Payoff(scale, extra if mine else ZERO, section.discount, constant if mine else ZERO)
            terms.append(Term(replace(task, payoff=payoff)))
            for row in np.flatnonzero(~(np.abs(terms[-1].task.reward) <= LARGEST))[:1]:
                raise InputError(document.at(f"[utility] has no finite value at {task.cohort.place(row)}. Rewrite it."))
    return [term for term in terms if term.factor or term.constant or term.task.payoff != OUTCOME_ITSELF]


def _linear(text: str | None, longest: Task, tasks: Sequence[Task]) -> tuple[dict[str, Expr], Expr]:
    """Each outcome's coefficient, and what is left when every outcome is 0."""
    outcomes, scope = {task.cohort.outcome.name: task.cohort.outcome for task in tasks}, longest.population.scope
    definitions = {name: e for name, e in scope.definitions.items() if name not in outcomes}
    scope = replace(scope, columns={**scope.columns, **dict.fromkeys(outcomes, NUMBER)}, definitions=definitions)
    whole = scope.number(text or "0")
    if later := whole.reads & longest.document.late - outcomes.keys():
        raise InputError(f"{listing(sorted(later))} is not an outcome. Declare it under [outcomes].")
    nothing = dict.fromkeys(outcomes, 0.0)
    constant = _folded(_with(whole, nothing))
    scales = {
        name: _folded(Expr("-", _with(whole, nothing | {name: 1.0}), constant)) if name in whole.reads else ZERO
        for name in outcomes
    }
    rng, start = np.random.default_rng(0), longest.cohort.panel.head(1)
    remembered = any(
        node.op in ("lag", "cumsum", "ever", "streak", "baseline") and node.reads & outcomes.keys()
        for node in whole.walk()
    )
    for trial in range(24):
        values = {
            x: rng.normal() * 10 ** (trial % 4) if o.type == "continuous" else float(rng.random() < 0.7)
            for x, o in outcomes.items()
        }
        direct, rest, *parts = start.evaluate([_with(whole, values), constant, *scales.values()])
        if remembered or not np.allclose(
            direct, rest + np.array(list(values.values())) @ np.array(parts), equal_nan=True
        ):
            raise InputError(
                "it must be a sum of the outcomes, each times a weight, since each is estimated on its own. "
                "For any other "
                "mix, derive the mix in [define] and declare that as an outcome."
            )
    return scales, constant


def _with(node: Expr, values: Mapping[str, float]) -> Expr:
    if node.op == "name" and node.value in values:
        return number(values[node.value])
    return Expr(node.op, *(_with(arg, values) for arg in node.args), value=node.value, function=node.function)


def _folded(expression: Expr) -> Expr:
    return expression if expression.reads or changes_with_time(expression) else number(evaluate(expression, {}) + 0.0)
