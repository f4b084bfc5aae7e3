"""One patient's decision, for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from treatwise.decision.answer import Answer
from treatwise.decision.wording import joined
from treatwise.report.decision_aid import PEOPLE, Aid, Crowd, aid_for
from treatwise.report.numbers import Shown
from treatwise.report.terminal import hanging, literal, section

if TYPE_CHECKING:
    from treatwise.notes.patient import Entry

#: ASCII, so that every font and code page gives each person one column.
MARKS = {"same": "#", "none": ".", "fewer": "o", "more": "+"}
_ACROSS = 25
_COLUMN = 37  # two abreast fit 80 columns


def decision_summary(answer: Answer, note: Sequence["Entry"] = ()) -> RenderableType:
    aid, model, blank = aid_for(answer), answer.model, literal("")
    parts: list[RenderableType] = [literal(model.title, "bold")]
    parts += [literal(model.note, "italic")] if model.note else []
    parts += _read_from_note(note) if note else []
    parts += [blank, literal(answer.summary, "bold")]
    notes = [("!", warning) for warning in answer.warnings]
    notes += [("-", line) for line in (*(r.sentence for r in answer.provisional_ranges), *answer.remarks)]
    if wanted := [r.preference for r in answer.provisional_ranges]:
        notes.append(("-", f"To give your own, use --interactive, or set {joined(wanted)} in the preferences."))
    parts += [hanging(notes, "yellow")] if notes else []
    parts += [blank, _options(aid), literal(aid.options_note, "dim")]
    parts += _outcomes(aid)
    parts += _listed("What your preferences would change", aid.thresholds)
    parts += _listed("Rules of thumb", (" ".join(pair) for pair in aid.heuristics))
    parts += [*section("What matters most"), literal(answer.information_sentence)]
    if averse := answer.risk_averse:
        lines = [
            f"{row.label}: {row.averse[0]} healthy years over lives, {row.averse[1]} over inputs" for row in aid.options
        ]
        parts += [*section("If you would rather be safe"), literal(averse.sentence), _bullets(lines)]
    others = [f"And {len(aid.other_reversals)} more, listed by --json."] * bool(aid.other_reversals)
    parts += [
        *_listed("What would reverse it", [*aid.reversals, *others]),
        literal(answer.explanation["caveat"], "dim"),
    ]
    basis = [aid.patient and f"{aid.patient}.", aid.own_ratings, answer.assumed_sentence, aid.basis]
    return Group(*parts, *_listed("What this rests on", filter(None, basis)))


def _read_from_note(note: Sequence["Entry"]) -> list[RenderableType]:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("Field", "Value", "The note says"):
        table.add_column(heading, overflow="fold")
    for entry in (entry for entry in note if entry.source or entry.quote):
        quote = literal(f'"{" ".join(entry.quote.split())}" ' * bool(entry.quote))
        remark = literal(f"({entry.remark})" * bool(entry.remark), "yellow")
        table.add_row(literal(entry.label), literal(entry.shown), quote + remark)
    absent = [entry.label for entry in note if not (entry.source or entry.quote)]
    rest = [literal(f"Not in the note: {joined(absent)}.", "yellow")] if absent else []
    return [*section("Read from the note: check each value"), table, *rest]


def _bullets(lines: Iterable[str]) -> Table:
    return hanging(("-", line) for line in lines)


def _listed(title: str, lines: Iterable[str]) -> list[RenderableType]:
    kept = list(lines)
    return [*section(title), _bullets(kept)] if kept else []


def _options(aid: Aid) -> Table:
    def cell(shown: Shown) -> str:
        return f"{shown.value}\n({shown.interval})" if shown.interval else shown.value

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Option", overflow="fold")
    for heading in ("Healthy years", "Days gained", "Chance it is best"):
        table.add_column(heading, justify="right", overflow="fold")
    for row in aid.options:
        cells = [row.label + " (ahead)" * row.recommended, cell(row.utility), cell(row.gain), row.chance]
        table.add_row(*(literal(text, "bold" if row.recommended else "") for text in cells))
    return table


def _outcomes(aid: Aid) -> list[RenderableType]:
    parts = section(f"Of {PEOPLE} people like you, within {aid.horizon}")
    for outcome, key in aid.keyed:
        parts += section(outcome.label + " (a benefit)" * outcome.good)
        parts += [literal("   ".join(f"{MARKS[mark]} {meaning}" for mark, meaning in key.items()))] if key else []
        joint = " " if all(len(f"{c.option}: {c.risk}") <= _COLUMN for c in outcome.crowds) else "\n"
        for start in range(0, len(outcome.crowds), 2):
            pair = outcome.crowds[start : start + 2]
            grid = Table.grid(padding=(0, 2))
            for _ in pair:
                grid.add_column(width=_COLUMN, overflow="fold")
            grid.add_row(*(literal(f"{crowd.option}:{joint}{crowd.risk}") for crowd in pair))
            grid.add_row(*map(_icons, pair))
            grid.add_row(*(literal(crowd.change) for crowd in pair))
            parts.append(Padding.indent(grid, 2))
    return [*parts, literal(aid.outcomes_note, "dim")]


def _icons(crowd: Crowd) -> Text:
    changed = "bold cyan" if crowd.better else "bold red"
    styles, text = {"same": "", "none": "dim", "fewer": changed, "more": changed}, Text()
    for k, mark in enumerate(crowd.marks):
        text.append("" if not k else "\n" if k % _ACROSS == 0 else " " if k % 5 == 0 else "")
        text.append(MARKS[mark], styles[mark])
    return text
