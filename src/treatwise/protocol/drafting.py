"""Writes a commented protocol to start from, given what is known about a table's columns."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from treatwise.records.cohort import OutcomeType, VariableType

Setting: TypeAlias = str | float | bool | Sequence["Setting"] | Mapping[str, "Setting"]

WIDTH = 110
WITH_LEVELS = ("binary", "absorbing", "categorical")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


@dataclass(frozen=True)
class DraftColumn:
    """A baseline column, a covariate or a treatment. A `proposed` one is written commented out."""

    name: str
    type: VariableType | None = None  # of a baseline column, only "categorical" is written
    levels: Sequence[str | float] = ()
    missing: str | None = None
    label: str | None = None
    comment: str = ""
    proposed: bool = False


@dataclass(frozen=True)
class DraftOutcome:
    name: str
    type: OutcomeType
    competing: str | None = None
    if_competing: float | str | None = None
    duration: str | None = None
    label: str | None = None
    comment: str = ""
    proposed: bool = False
    competing_duration: str | None = None


@dataclass(frozen=True)
class DraftStrategy:
    """`set` maps each treatment to a level or an expression."""

    name: str
    set: Mapping[str, str | float]
    label: str | None = None
    comment: str = ""
    proposed: bool = False


@dataclass(frozen=True)
class Draft:
    """What is known of a protocol. Paths are relative to where it will be saved.

    `notes` become comments at the top. `undecided` maps a topic to a question that only the user can answer, and the
    protocol does not run until they have deleted it. `data` and `analysis` hold any further keys of those tables.
    """

    path: str | None
    title: str | None = None
    id: str | None = None
    time: str | None = None
    period_length: float | None = None
    time_unit: str | None = None
    attrition: str | None = None
    wide: Mapping[str, str] = field(default_factory=dict)
    baseline: Sequence[DraftColumn] = ()
    covariates: Sequence[DraftColumn] = ()
    treatments: Sequence[DraftColumn] = ()
    censoring: str | None = None
    outcomes: Sequence[DraftOutcome] = ()
    strategies: Sequence[DraftStrategy] = ()
    data: Mapping[str, Setting] = field(default_factory=dict)
    analysis: Mapping[str, Setting] = field(default_factory=dict)
    notes: Sequence[str] = ()
    undecided: Mapping[str, str] = field(default_factory=dict)


def render(draft: Draft) -> str:
    """The protocol's text, which is valid TOML whatever the names and comments hold."""
    blocks = [[line for note in draft.notes for line in comment_lines(note)], _pairs({"title": draft.title})]
    if draft.undecided:
        about = "Only you can know these. Settle each one below, then delete its line. Nothing runs until then."
        questions = [f"{toml_key(topic)} = {_paragraph(text)}" for topic, text in draft.undecided.items()]
        blocks.append([*comment_lines(about), "[undecided]", *questions])
    blocks += [_data(draft), _table(["data", "wide"], draft.wide) if draft.wide else []]
    blocks.append(
        [
            *comment_lines("Who is in the study, judged at time zero. Each line is a step of the flow diagram."),
            *_table(["eligibility"], {"Adults": "age >= 18"}, proposed=True),
        ]
    )
    if draft.covariates:
        blocks.append(
            comment_lines("Confounders that change, in the order they arise in a period, before its treatment.")
        )
    blocks += [_variable("covariates", column) for column in draft.covariates]
    blocks += [_variable("treatments", column) for column in draft.treatments]
    if draft.censoring:
        blocks.append(_table(["censoring"], {"column": draft.censoring}, "1 where the period's outcome is unknown."))
    for outcome in draft.outcomes:
        keys = ("type", "label", "duration", "competing", "competing_duration", "if_competing")
        settings = {key: getattr(outcome, key) for key in keys}
        blocks.append(_table(["outcomes", outcome.name], settings, outcome.comment, outcome.proposed))
    for strategy in draft.strategies:
        settings = {"label": strategy.label, "set": strategy.set}
        blocks.append(_table(["strategies", strategy.name], settings, strategy.comment, strategy.proposed))
    blocks.append(_analysis(draft))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _analysis(draft: Draft) -> list[str]:
    """Weights mend an outcome model of the wrong shape. Most rules for an amount have none."""
    amounts = any(x.type not in (None, *WITH_LEVELS) for x in draft.treatments)
    about = (
        'The g-formula is only as right as its models. Add "dr" if the strategies shift or scale the amount.'
        if amounts
        else "The first method gives the headline. dr needs only one of two sets of models to be right; the g-formula "
        "needs all of its own, and also answers where few people follow a strategy."
    )
    settings: dict[str, Setting] = {"methods": ["gformula"] if amounts else ["dr", "gformula"], "bootstrap": 500}
    return _table(["analysis"], {**settings, **draft.analysis}, f"{about} Set bootstrap = 0 for a quick first look.")


def toml_key(name: str) -> str:
    return name if _BARE_KEY.fullmatch(name) else toml_value(name)


def toml_value(value: Setting) -> str:
    if isinstance(value, str):
        return '"' + "".join(map(_escaped, value)) + '"'
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{toml_key(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, Sequence):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return str(int(value)) if float(value).is_integer() and abs(value) < 2**53 else repr(float(value))


def _escaped(sign: str) -> str:
    if sign in '"\\':
        return "\\" + sign
    if "\ud800" <= sign <= "\udfff":  # half of a character, which TOML cannot hold
        return "?"
    return sign if sign.isprintable() else f"\\U{ord(sign):08X}"


def _one_line(text: str) -> str:
    return "".join(sign if sign.isprintable() else "?" for sign in " ".join(text.split()))


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(_one_line(text), width, break_long_words=False, break_on_hyphens=False)


def comment_lines(text: str) -> list[str]:
    return [f"# {line}" for line in _wrapped(text, WIDTH - 2)]


def _paragraph(text: str) -> str:
    lines = [toml_value(line)[1:-1] for line in _wrapped(text, WIDTH - 16)]
    return '"""' + " \\\n    ".join(lines) + '"""' if len(lines) > 1 else toml_value(_one_line(text))


def _pairs(settings: Mapping[str, Setting | None]) -> list[str]:
    given = {key: value for key, value in settings.items() if value is not None and value not in ([], (), {})}
    return [f"{toml_key(key)} = {toml_value(value)}" for key, value in given.items()]


def _table(
    path: Iterable[str], settings: Mapping[str, Setting | None], comment: str = "", proposed: bool = False
) -> list[str]:
    lines = [f"[{'.'.join(map(toml_key, path))}]", *_pairs(settings)]
    return [
        *(f"#{line}" if proposed else line for line in comment_lines(comment)),
        *("# " * proposed + x for x in lines),
    ]


def _variable(table: str, column: DraftColumn) -> list[str]:
    settings = {"type": column.type, "levels": column.levels, "missing": column.missing, "label": column.label}
    return _table([table, column.name], settings, column.comment, column.proposed)


def _data(draft: Draft) -> list[str]:
    keys = ("path", "id", "time", "period_length", "time_unit", "attrition")
    lines = _table(["data"], {**{key: getattr(draft, key) for key in keys}, **draft.data})
    lines.append("baseline = [  # confounders fixed at time zero, and measured before any treatment")
    for column in draft.baseline:
        remark = f"  # {_one_line(column.comment)}" if column.comment else ""
        lines.append(f"    {'# ' * column.proposed}{toml_value(column.name)},{remark}")
    chosen = [column for column in draft.baseline if not column.proposed]
    settings: dict[str, Setting] = {
        "categorical": [column.name for column in chosen if column.type == "categorical"],
        "missing": {column.name: column.missing for column in chosen if column.missing},
        "labels": {column.name: column.label for column in chosen if column.label},
    }
    return [*lines, "]", *_pairs(settings)]
