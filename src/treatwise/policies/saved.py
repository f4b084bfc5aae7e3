"""A learned policy as it is saved in policy.json, and as a `Policy` over any table's columns."""

import hashlib
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from treatwise.arrays import Floats, Mask, Value
from treatwise.errors import InputError, listing, located, suggestion
from treatwise.expressions.scope import Kind, Scope
from treatwise.expressions.syntax import Expr, column, number, parse
from treatwise.expressions.text import text_code
from treatwise.files import FilePath, read_json
from treatwise.policies.policy import Option, Policy
from treatwise.policies.predictors import LARGEST, Feature, Predictor, restored, within
from treatwise.policies.rules import strategy_options
from treatwise.policies.text import SavedText, summed
from treatwise.protocol.schema import Strategy
from treatwise.records.cohort import Variable, VariableType
from treatwise.schema import Section, validated

MAX_ACTIONS = 200


class SavedTreatment(Section):
    name: str
    type: VariableType
    levels: list[str] = []


class SavedFeature(Section):
    name: str
    levels: list[str] = []
    low: float | None = None  # the range of a number among the people that it was learned on
    high: float | None = None
    may_be_missing: bool = False


class Typical(Section):
    """The numeric features' mean and whitening matrix, and the largest distance from the mean that was usual."""

    mean: list[float]
    whitening: list[list[float]]
    limit: float


class Periods(Section):
    """How a person's rows were read in learning, for a policy that decides more than once."""

    start: int | None = None  # the time column at time zero, where it was the same for everybody
    step: int = Field(default=1, ge=1)
    fixed: list[str] = []  # columns whose value at time zero stands throughout
    carried: list[str] = []  # columns in which a blank repeats the last value
    measured_when: dict[str, str] = {}  # columns in which it does so only where another column is 0


class PolicyFile(Section):
    format: Literal[1]
    title: str
    method: str
    finding: str = ""  # how well it did on other people, in words
    treatments: list[SavedTreatment] = Field(min_length=1)
    one_decision: bool
    id: str | None = None
    time: str | None = None
    periods: Periods | None = None
    reads: list[str]  # the table's columns that it needs
    levels: dict[str, list[str]] = {}  # of those columns that are categories
    define: dict[str, str] = {}
    missing_codes: dict[str, list[str | float]] = {}
    text: dict[str, SavedText] = {}  # the notes that some of those columns are made from
    features: list[SavedFeature] = []
    typical: Typical | None = None
    contraindications: dict[str, str] = {}
    wording: dict[str, str] = {}  # by action
    kind: str  # of predictor, or "strategy" for a written rule
    model: dict[str, Any]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        ranged = sum(feature.low is not None for feature in self.features)
        usual = self.typical
        sizes = {len(usual.mean), len(usual.whitening), *map(len, usual.whitening)} if usual else set()
        labels = [*self.levels.values(), *(t.levels for t in self.treatments), *(f.levels for f in self.features)]
        lines = self.model.get("lines", [])
        faults = {
            "features": bool(self.features) == (self.kind == "strategy"),
            "ranges": any((feature.low is None) != (feature.high is None) for feature in self.features),
            "typical values": bool(sizes - {ranged}) or 0 in sizes,
            "treatments": len({t.name for t in self.treatments}) < len(self.treatments),
            "levels": any(len(kind_of(each).levels) < len(each) for each in labels),
            "lines": not isinstance(lines, list) or not all(isinstance(line, str) for line in lines),
        }
        for part in (part for part, faulty in faults.items() if faulty):
            raise ValueError(f"its {part} are damaged. Run `treatwise learn` again.")
        return self


def kind_of(labels: Sequence[str]) -> Kind:
    return Kind({text_code(label): label for label in labels}, ordered=True)


def actions_of(treatments: Sequence[Variable]) -> dict[str, dict[str, float]]:
    """Each action's name, and the level that it gives each treatment."""
    for treatment in treatments:
        if not treatment.kind.levels:
            raise InputError(f"'{treatment.name}' has no levels to choose among. Group it, or use the method search.")
    if (count := np.prod([float(len(t.kind.levels)) for t in treatments])) > MAX_ACTIONS:
        raise InputError(f"the treatments make {count:,.0f} actions, and the limit is {MAX_ACTIONS}.")
    actions = {}
    for codes in itertools.product(*(treatment.kind.levels for treatment in treatments)):
        labels = [
            f"{t.name}=" * (len(treatments) > 1) + t.kind.label(x) for t, x in zip(treatments, codes, strict=True)
        ]
        actions[";".join(labels)] = {t.name: code for t, code in zip(treatments, codes, strict=True)}
    return actions


def forbidden_by(contraindications: Mapping[str, str], treatments: Sequence[Variable], scope: Scope) -> list[Expr]:
    """For each action, a test that rules it out. A key is an action, or the part of one that matters: heparin=M."""
    for dose in (treatment.name for treatment in treatments if not treatment.kind.levels):
        raise InputError(f"contraindications rule out levels, and '{dose}' has none. Write the limit into the rule.")
    actions, by_name = actions_of(treatments), {treatment.name: treatment for treatment in treatments}
    tests: dict[str, list[Expr]] = {action: [] for action in actions}
    for key, text in contraindications.items():
        with located(f'contraindications "{key}"'):
            test, wanted = _as_recorded(scope.number(text), scope), {}
            for part in key.split(";"):
                name, _, level = (word.strip() for word in part.rpartition("="))
                treatment = by_name.get(name or treatments[0].name * (len(treatments) == 1))
                if treatment is None or text_code(level) not in treatment.kind.levels:
                    raise InputError(f"that is not an action. {suggestion(key, actions)}")
                wanted[treatment.name] = text_code(level)
            if test.now & by_name.keys():
                raise InputError("it reads the treatment being chosen. For earlier treatment, use lag().")
        for action, levels in actions.items():
            tests[action] += [test] * (wanted.items() <= levels.items())
    return [Expr("or", *found) if found else number(0) for found in tests.values()]


def feature_expression(name: str, scope: Scope) -> tuple[Expr, Kind]:
    expression, kind = scope.check(parse(name))
    return _as_recorded(expression, scope), kind


def _as_recorded(node: Expr, scope: Scope) -> Expr:
    """Columns blank again wherever a blank was filled in for the regressions, since `apply` will meet the blank."""
    if not node.reads & scope.measured.keys():
        return node
    if node.op == "name":
        return Expr("if", column(scope.measured[node.value]), node, number(np.nan))
    return Expr(node.op, *(_as_recorded(arg, scope) for arg in node.args), value=node.value, function=node.function)


_levels = lru_cache(maxsize=1024)(kind_of)  # a policy is called in every period


def feature_matrix(features: Sequence[Feature], values: Sequence[Value]) -> Floats:
    """People by features, with a category as its position, or NaN if it is not a known level."""
    columns = []
    for feature, own in zip(features, np.broadcast_arrays(*map(np.atleast_1d, values)), strict=True):
        position = _levels(feature.levels).positions(own) if feature.levels else None
        columns.append(own if position is None else np.where(position < 0, np.nan, position))
    return np.array(columns, dtype=float).T


def allowed_matrix(forbidden: Sequence[Value], people: int) -> Mask:
    """People by actions. A contraindication that cannot be judged counts as present."""
    return np.array([np.broadcast_to(np.equal(test, 0), people) for test in forbidden]).T


@dataclass(frozen=True, eq=False)
class SavedPolicy:
    file: PolicyFile
    predictor: Predictor | None  # None for a written rule
    source: str = "the policy"

    @cached_property
    def treatments(self) -> list[Variable]:
        return [Variable(t.name, t.type, kind_of(t.levels)) for t in self.file.treatments]

    @cached_property
    def features(self) -> list[Feature]:
        return [Feature(feature.name, tuple(feature.levels)) for feature in self.file.features]

    @property
    def lines(self) -> list[str]:
        """The rule in words."""
        never = [f"Never {action} where {rule}." for action, rule in self.file.contraindications.items()]
        if self.predictor is None:
            return [*self.file.model.get("lines", []), *never]
        lines = self.predictor.lines(self.features, list(actions_of(self.treatments)))
        return [*summed(lines, self.file.text), *never]

    def to_json(self) -> str:
        unused = {key for key in ("text", "wording") if not getattr(self.file, key)}
        return json.dumps(self.file.model_dump(exclude=unused), allow_nan=False, ensure_ascii=False, indent=1) + "\n"

    def scope_in(self, scope: Scope) -> Scope:
        """Another table's scope with this policy's definitions."""
        with located(self.source):
            return replace(
                scope, definitions={**scope.definitions, **{x: parse(e) for x, e in self.file.define.items()}}
            )

    def policy(self, name: str, scope: Scope, treatments: Sequence[Variable] | None = None) -> Policy:
        """The policy over a table's columns. `treatments` are that table's, which must have the same levels."""
        scope, theirs = self.scope_in(scope), {t.name: t for t in treatments or self.treatments}
        with located(self.source):
            for own in self.treatments:
                if own.name not in theirs or not own.kind.levels.keys() <= theirs[own.name].kind.levels.keys():
                    levels = f", with the levels {listing(own.kind.levels.values())}" * bool(own.kind.levels)
                    raise InputError(f"it needs a treatment called '{own.name}'{levels}.")
            label = "Imitation of practice" if self.file.method == "imitation" else "Learned policy"
            return Policy(name, tuple(self._options(scope, theirs)), label, " ".join(map(str.strip, self.lines[:40])))

    def _options(self, scope: Scope, treatments: Mapping[str, Variable]) -> list[Option]:
        forbidden = (
            forbidden_by(self.file.contraindications, self.treatments, scope) if self.file.contraindications else []
        )
        if self.predictor is None:
            strategy = validated(Strategy, self.file.model.get("strategy", {}), "model")
            if strategy.policy:
                raise InputError("its model is damaged. Run `treatwise learn` again.")
            options = [
                Option(_as_recorded(o.probability, scope), {x: _as_recorded(r, scope) for x, r in o.rules.items()})
                for o in strategy_options(strategy, treatments, scope)
            ]
            return [_avoiding(option, forbidden, self.treatments) for option in options] if forbidden else options
        actions = actions_of(self.treatments)
        operands = [feature_expression(feature.name, scope)[0] for feature in self.features]
        # The digest tells this policy's node from another's where the evaluator shares results.
        digest = hashlib.sha256(json.dumps([self.file.model, self.file.kind]).encode()).hexdigest()[:16]
        every = Expr(f"policy{digest}", *operands, *(forbidden or [number(0)] * len(actions)), function=self._chances)
        return [
            Option(Expr(f"action{k}", every, function=itemgetter(k)), {name: number(x) for name, x in levels.items()})
            for k, levels in enumerate(actions.values())
        ]

    def _chances(self, *values: Value) -> Floats:
        """Actions by people, from the features' values and then each action's contraindication."""
        assert self.predictor is not None
        count = len(self.features)
        x = feature_matrix(self.features, np.broadcast_arrays(*values)[:count])
        allowed = allowed_matrix(values[count:], len(x))
        unexpected = (np.isnan(x) & [not feature.may_be_missing for feature in self.file.features]).any(axis=1)
        unexpected |= (np.isnan(x) & ~np.isnan(np.broadcast_arrays(*values)[:count]).T).any(axis=1)  # an unseen level
        refused = unexpected | (np.abs(x) > LARGEST).any(axis=1) | ~allowed.any(axis=1)
        x[refused], allowed[refused] = 0, True
        return np.where(refused, np.nan, within(self.predictor.probabilities(x, allowed), allowed).T)


def _avoiding(option: Option, forbidden: list[Expr], treatments: Sequence[Variable]) -> Option:
    """A written rule that gives the first allowed action in place of a contraindicated one."""
    actions = list(actions_of(treatments).values())
    given = {t.name: option.rules.get(t.name, Expr("name", value=t.name)) for t in treatments}
    ruled_out = [Expr("or", Expr("missing", test), test) for test in forbidden]
    chosen = (Expr("and", *(Expr("==", given[name], number(x)) for name, x in levels.items())) for levels in actions)
    breaks = Expr("or", *(Expr("and", a, b) for a, b in zip(chosen, ruled_out, strict=True)))
    rules = {}
    for name, rule in given.items():
        choices = [Expr("if", out, number(np.nan), number(x[name])) for x, out in zip(actions, ruled_out, strict=True)]
        rules[name] = Expr("if", breaks, Expr("first_known", *choices, function=_first_known), rule)
    return Option(option.probability, rules)


def _first_known(*values: Value) -> Value:
    return reduce(lambda found, value: np.where(np.isnan(found), value, found), values)[()]


def read_policy(path: FilePath) -> SavedPolicy:
    document, source = read_json(path), str(Path(path))
    if not isinstance(document, dict) or "model" not in document:
        raise InputError(f"{source}: this is not a policy. Give the policy.json that `treatwise learn` wrote.")
    # JSON can spell half of a character, which no table can hold.
    if re.search("[\ud800-\udfff]", json.dumps(document | {"model": None}, ensure_ascii=False)):
        raise InputError(f"{source}: its text is damaged. Run `treatwise learn` again.")
    saved = SavedPolicy(validated(PolicyFile, document, source), None, source)
    if saved.file.kind == "strategy":
        return saved
    with located(source):
        predictor = restored(saved.file.kind, saved.file.model, saved.features, list(actions_of(saved.treatments)))
    return replace(saved, predictor=predictor)
