"""A study, and the check of its protocol, for the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.table import Table

from treatwise.estimation.results import Results
from treatwise.report import names
from treatwise.report.analysis import interval_lines, learning
from treatwise.report.findings import Finding, Row, findings
from treatwise.report.numbers import Shown, count
from treatwise.report.population import endings, flow_lines, missing_rows
from treatwise.report.sensitivity import sensitivity_lines
from treatwise.report.summaries import Summary, in_brief
from treatwise.report.terminal import hanging, literal, section
from treatwise.report.text import overlap_lines, text_lines

_LABEL_WIDTH = 24  # intervals move to a second line before labels get less room than this


def study_summary(results: Results) -> RenderableType:
    parts, found, design = _title(results), findings(results), results.design
    for finding in found:
        parts += [literal(""), literal(finding.sentence), *section(finding.title), _Estimates(finding)]
        parts.append(literal(f"{names.people(finding.outcome.people)}. {finding.legend}", "dim"))
        if finding.cautions:
            lines = [
                (f"[{c.mark}]", f"{'Check failed' if c.failed_check else 'No number'}. {c.subject}: {c.message}")
                for c in finding.cautions
            ]
            parts += [literal(""), hanging(lines, "yellow")]
    for summary in in_brief(results, found):
        parts += _summary(summary)
    parts += _text(results)
    if sentences := sensitivity_lines(results):
        parts += [*section("Sensitivity"), hanging(("-", line) for line in sentences)]
    if design.intervals:
        how = filter(None, [*interval_lines(design), learning(design)])
        parts += [*section("Intervals"), hanging(("-", line) for line in how)]
    if results.population.attrition:
        parts += [*section("People"), hanging(flow_lines(results.population))]
    return Group(*parts, *_missing(results), *_notes(results))


def check_summary(results: Results) -> RenderableType:
    design, flow = results.design, flow_lines(results.population)
    parts = [*_title(results), literal("The protocol fits its data."), *section("People"), hanging(flow)]
    for outcome in results.outcomes:
        lines = [(count(outcome.people), f"followed for up to {names.duration(design, outcome.periods)}")]
        lines += [(count(number), how) for how, number in endings(outcome)]
        lines += [(count(outcome.excluded), "left out for a blank outcome")] * bool(outcome.excluded)
        lines += [(count(outcome.set_aside), "rows after follow-up set aside")] * bool(outcome.set_aside)
        parts += [*section(names.capital(names.quantity(outcome))), hanging(lines)]
    strategies = [
        ("-", f"{s.label}{' (reference)' * (s.name == design.reference)}: {s.description}") for s in design.strategies
    ]
    return Group(
        *parts, *section("Strategies"), hanging(strategies), *_text(results), *_missing(results), *_notes(results)
    )


@dataclass(frozen=True)
class _Estimates:
    """An outcome's table, laid out for the width at hand so that no number is cut."""

    finding: Finding

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        finding = self.finding
        headings = [finding.heading, "Difference", "Ratio"][: 2 if finding.outcome.signed else 3]
        rows = [row for group in finding.rows.values() for row in group]
        room = min(_LABEL_WIDTH, max(map(cell_len, [*finding.rows, *map(_label, rows), "Strategy"])))
        for joint in (" ", "\n"):
            columns = [[heading, *(_cells(row, joint)[k] for row in rows)] for k, heading in enumerate(headings)]
            widths = [max(cell_len(line) for cell in column for line in cell.split("\n")) for column in columns]
            if sum(widths) + 3 * len(widths) + room <= options.max_width:
                break
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("Strategy", overflow="fold")
        for heading, width in zip(headings, widths, strict=True):
            table.add_column(heading, justify="right", no_wrap=True, min_width=width, overflow="fold")
        for method, group in finding.rows.items():
            table.add_row(literal(names.capital(method), "bold"))
            for row in group:
                cells = [_label(row), *_cells(row, joint)[: len(headings)]]
                table.add_row(*(literal(c, "yellow" if row.marks else "") for c in cells), end_section=row is group[-1])
        yield table


def _summary(summary: Summary) -> list[RenderableType]:
    """Intervals go on a second line, so that four columns fit 80 characters."""
    table, marks = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), dict[str, int]()
    table.add_column(literal(summary.headings[0]), overflow="fold")
    for heading in summary.headings[1:]:
        table.add_column(literal(heading), justify="right", no_wrap=True)
    for title, lines in summary.groups.items():
        table.add_row(literal(names.capital(title), "bold"))
        for line in lines:
            mark = f" [{marks.setdefault(line.remark, len(marks) + 1)}]" if line.remark else ""
            cells = [f"{cell.value}\n({cell.interval})" if cell.interval else cell.value for cell in line.cells]
            table.add_row(*(literal(cell, "yellow" * bool(mark)) for cell in [line.label + mark, *cells]))
    parts = [*section(summary.title), *([literal(summary.sentence)] if summary.sentence else [])]
    parts += [table, literal(summary.legend, "dim")]
    return parts + [hanging(((f"[{mark}]", remark) for remark, mark in marks.items()), "yellow")] * bool(marks)


def _label(row: Row) -> str:
    return row.label + "".join(f" [{mark}]" for mark in row.marks)


def _cells(row: Row, joint: str) -> list[str]:
    def cell(shown: Shown) -> str:
        return f"{shown.value}{joint}({shown.interval})" if shown.interval else shown.value

    return [cell(row.estimate), cell(row.difference), cell(row.ratio)]


def _title(results: Results) -> list[RenderableType]:
    design = results.design
    return [literal(design.title, "bold"), *([literal(design.note, "italic")] if design.note else [])]


def _text(results: Results) -> list[RenderableType]:
    lines = [("-", line) for line in (*text_lines(results), *overlap_lines(results))]
    return [*section("Text"), hanging(lines)] if lines else []


def _missing(results: Results) -> list[RenderableType]:
    lines = [
        ("-", f"{column}: {values} missing, in {people} {'person' if people == '1' else 'people'}; {rule}")
        for column, values, people, rule in missing_rows(results.population)
    ]
    return [*section("Missing values"), hanging(lines)] if lines else []


def _notes(results: Results) -> list[RenderableType]:
    return [*section("Notes"), hanging(("-", note) for note in results.notes)] if results.notes else []
