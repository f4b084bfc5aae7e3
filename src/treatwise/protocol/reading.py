"""Reads a protocol, parses every expression in it, and works out which columns it needs and when each is known."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treatwise.errors import InputError, counted, located
from treatwise.expressions.formula import parse_formula
from treatwise.expressions.syntax import Expr, column, parse
from treatwise.files import parse_toml, read_json, read_toml
from treatwise.protocol.schema import Covariate, Protocol, Strategy, Treatment
from treatwise.protocol.sections import MethodSection
from treatwise.schema import validated

if TYPE_CHECKING:
    from treatwise.protocol.texts import TextUse


@dataclass(frozen=True)
class Document:
    """A valid protocol and where it came from."""

    protocol: Protocol
    source: str
    path: Path | None
    sha256: str
    #: Once its texts have become columns: the protocol as it was written, and what was made of each text.
    written: Protocol | None = None
    texts: "tuple[TextUse, ...]" = ()

    def at(self, key: str) -> str:
        return f"{self.source}: {key}"

    def resolve(self, relative: str) -> Path:
        """A file that the protocol names."""
        return (self.path.parent if self.path else Path()) / Path(relative).expanduser()

    @cached_property
    def definitions(self) -> dict[str, Expr]:
        return {name: self._parsed(f"[define] {name}", text) for name, text in self.protocol.define.items()}

    @cached_property
    def covariates(self) -> dict[str, Covariate]:
        """The covariates in order, with any visit indicator that was not declared just before its first use."""
        found: dict[str, Covariate] = {}
        for name, section in self.protocol.covariates.items():
            visit = section.measured_when
            if visit and visit not in found:
                if visit in self.protocol.covariates:
                    raise InputError(
                        self.at(f"[covariates.{name}] is measured when '{visit}', so list '{visit}' before it.")
                    )
                found[visit] = Covariate(type="binary")
            found[name] = section
        return found

    @cached_property
    def variables(self) -> dict[str, Covariate | Treatment]:
        """Covariates and treatments, in their order within a period."""
        return {**self.covariates, **self.protocol.treatments}

    @cached_property
    def baseline(self) -> list[str]:
        return [name for name in dict.fromkeys(self.protocol.data.baseline) if name not in self.covariates]

    @cached_property
    def events(self) -> list[str]:
        """The columns that say how follow-up ended."""
        names = [self.protocol.censoring.column]
        for name, outcome in self.protocol.outcomes.items():
            names += [name, outcome.competing, outcome.duration, outcome.competing_duration]
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def declared(self) -> list[str]:
        return [*self.baseline, *self.variables, *self.events, *filter(None, [self.protocol.data.weights])]

    @cached_property
    def followed_up(self) -> set[str]:
        """The columns that were read from follow-up notes."""
        return {name for use in self.texts if use.summary.role == "follow_up" for name in use.summary.fields}

    @property
    def is_corrected(self) -> bool:
        """Whether a treatment or an outcome that was read from text is imputed from a checked sample."""
        return any(use.summary.agreement for use in self.texts)

    @cached_property
    def late(self) -> set[str]:
        """Columns known only after a period's treatment: the events, and what they alone are derived from."""
        early = {*self.baseline, *self.variables, self.protocol.data.time}
        return self.inputs(self.events, stop=early) - early | self.followed_up

    @cached_property
    def mentions(self) -> dict[str, str]:
        """Each name that a model or a strategy reads, and the first key that does."""
        found: dict[str, str] = {}
        for key, expression in self.analysis_expressions():
            for name in sorted(expression.reads):
                found.setdefault(name, key)
        return found

    @cached_property
    def auxiliary(self) -> set[str]:
        """Columns that are read as they stand in each period, and that nothing models."""
        text = self.protocol.trials.eligible
        read = self._parsed("[trials] eligible", text).reads if text else frozenset()
        return self.inputs(read, stop=self.declared) - {*self.declared, *self.definitions, *self.late}

    @cached_property
    def eligibility(self) -> dict[str, Expr]:
        lines = self.protocol.eligibility.items()
        return {label: self._parsed(f'[eligibility] "{label}"', text) for label, text in lines}

    @cached_property
    def names(self) -> list[str]:
        """Everything that could be a column of the table: the declared ones first."""
        read = {name for e in (*self.eligibility.values(), *self.definitions.values()) for name in e.reads}
        every = dict.fromkeys([*self.declared, *sorted(read | self.mentions.keys() | self.auxiliary)])
        return [name for name in every if name not in self.definitions]

    def inputs(self, names: Iterable[str], stop: Iterable[str | None] = ()) -> set[str]:
        """These names and all that they are derived from, not looking behind those in `stop`."""
        found, waiting, opaque = set[str](), list(names), set(stop)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if name in self.definitions and name not in opaque:
                    waiting += self.definitions[name].reads
        return found

    def _parsed(self, key: str, text: str) -> Expr:
        with located(self.at(key)):
            return parse(text)

    def analysis_expressions(self) -> Iterator[tuple[str, Expr]]:
        protocol = self.protocol
        models = {f"{self.table_of(name)} model": section.model for name, section in self.variables.items()}
        models["[censoring] model"] = protocol.censoring.model
        for name, outcome in protocol.outcomes.items():
            models[f"[outcomes.{name}] model"] = outcome.model
            models[f"[outcomes.{name}] competing_model"] = outcome.competing_model
            models[f"[outcomes.{name}] sequential_model"] = outcome.sequential_model
        texts: dict[str, str | None] = {f'[subgroups] "{label}"': text for label, text in protocol.subgroups.items()}
        for table, section in protocol:
            if isinstance(section, MethodSection):
                models |= {f"[{table}] {key}": text for key, text in section.formulas().items()}
                texts |= {f"[{table}] {key}": text for key, text in section.expressions().items()}
        yield from ((key, self._parsed(key, text)) for key, text in texts.items() if text is not None)
        for key, text in models.items():
            with located(self.at(key)):
                terms = parse_formula(text) if text is not None else []
            yield from ((key, factor.expression) for term in terms for factor in term)
        for name, strategy in protocol.strategies.items():
            yield from ((f"[strategies.{name}]", e) for e in self._read_by(f"[strategies.{name}]", strategy))
        if protocol.learn and protocol.learn.family:
            family = validated(Strategy, protocol.learn.family, self.at("[learn] family"))
            yield from (("[learn] family", expression) for expression in self._read_by("[learn] family", family))

    def _read_by(self, key: str, strategy: Strategy) -> Iterator[Expr]:
        yield from strategy_expressions(strategy, partial(self._parsed, key))
        if strategy.policy:
            saved = read_json(self.resolve(strategy.policy))
            names = saved.get("reads") if isinstance(saved, dict) else None
            texts = saved.get("text") if isinstance(saved, dict) else None
            for text in sorted(texts.keys() - (self.written or self.protocol).text) if isinstance(texts, dict) else ():
                raise InputError(self.at(f"{key} the policy reads notes. Declare [text.{text}] as it was in learning."))
            yield from (column(str(name)) for name in (names if isinstance(names, list) else ()))

    def table_of(self, name: str) -> str:
        return f"[treatments.{name}]" if name in self.protocol.treatments else f"[covariates.{name}]"


def strategy_expressions(strategy: Strategy, read: Callable[[str], Expr] = parse) -> Iterator[Expr]:
    rules: list[object] = [strategy.unless, strategy.grace and strategy.grace.when]
    for chances in strategy.random.values():
        rules += chances.values() if isinstance(chances, dict) else [chances]
    yield from (read(rule) for rule in rules if isinstance(rule, str))
    for rule in strategy.set.values():
        try:
            yield parse(str(rule))
        except InputError:
            continue  # it may be a level, such as low dose; compiling the strategy decides


def read_protocol(source: str | os.PathLike[str] | Mapping[str, Any]) -> Document:
    """A protocol from a TOML file, from such a file's text, or from a dictionary with the same keys."""
    if not isinstance(source, str | os.PathLike | Mapping):
        give = "its `.protocol`" if hasattr(source, "protocol") else "a TOML file, its text or a dictionary"
        raise InputError(f"this {type(source).__name__} is not a protocol. Give {give}, and then the data.")
    if isinstance(source, str) and "\n" in source:
        with located("the protocol"):
            source = parse_toml(source)
    if isinstance(source, Mapping):
        protocol = _settled(source, "the protocol")
        content = json.dumps(protocol.model_dump(exclude_unset=True)).encode()
        document = Document(protocol, "the protocol", None, hashlib.sha256(content).hexdigest())
    else:
        name, path = os.fspath(source), Path(source)
        protocol = _settled(read_toml(path), name)
        document = Document(protocol, name, path, hashlib.sha256(path.read_bytes()).hexdigest())
    check_roles(document)
    return document


def _settled(keys: Mapping[str, Any], source: str) -> Protocol:
    """The protocol, unless it is a draft with questions still open."""
    keys = dict(keys)
    if questions := keys.pop("undecided", None):
        topics = questions if isinstance(questions, Mapping) else {"undecided": questions}
        raise InputError(
            f"{source}: this is a draft, with {counted(len(topics), 'thing')} still to decide. Settle each, then "
            "delete its entry under [undecided]." + "".join(f"\n- {topic}: {text}" for topic, text in topics.items())
        )
    return validated(Protocol, keys, source)


def check_roles(document: Document) -> None:
    protocol, roles = document.protocol, dict[str, str]()
    groups: dict[str, list[str | None]] = {
        "the id": [protocol.data.id],
        "the time": [protocol.data.time],
        "a confounder": [*document.baseline, *document.covariates],
        "the weight": [protocol.data.weights],
        "a treatment": [*protocol.treatments],
        "the censoring column": [protocol.censoring.column],
        "an outcome or its time": [name for name in document.events if name != protocol.censoring.column],
    }
    if protocol.censoring.column in protocol.outcomes:
        groups["an outcome or its time"].append(protocol.censoring.column)
    for role, names in groups.items():
        for name in filter(None, names):
            if "`" in name:
                raise InputError(document.at(f"the name {name} holds a backtick. Rename that column."))
            if roles.setdefault(name, role) != role:
                raise InputError(
                    document.at(
                        f"'{name}' is both {roles[name]} and {role}. Give it one role; if it has two, make a copy "
                        f'in [define], as in {name}_copy = "{name}".'
                    )
                )
    for name, outcome in protocol.outcomes.items():
        if outcome.competing == name:
            raise InputError(document.at(f"[outcomes.{name}] cannot compete with itself. Remove `competing`."))
