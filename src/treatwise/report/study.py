"""The report of a study, as a page and as a notebook's summary."""

import json
from collections import defaultdict
from dataclasses import dataclass

from treatwise.estimation.results import Diagnostic, OutcomeSummary, Results
from treatwise.report import analysis, names, population, summaries, target_trial
from treatwise.report.checklist import checklist
from treatwise.report.findings import findings
from treatwise.report.numbers import BLANK, count, percent, significant
from treatwise.report.page import render
from treatwise.report.sensitivity import sensitivity_lines, sensitivity_values
from treatwise.report.text import overlap_lines, text_lines, text_values


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]


def study_page(results: Results) -> str:
    """One self-contained HTML file."""
    from treatwise.report.study_charts import (
        method_forest,
        outcome_charts,
        subgroup_forest,
    )  # matplotlib is slow to import

    sections = [
        {
            "finding": finding,
            "charts": outcome_charts(results, finding.outcome),
            "methods": method_forest(results, finding),
            "restricted_mean": summaries.restricted_mean(results, finding),
            "subgroups": summaries.subgroups(results, finding),
            "subgroup_charts": subgroup_forest(results, finding),
            "parameters": summaries.parameters(results, finding, results.design.methods),
            "endings": population.endings(finding.outcome),
            "course": _course(results, finding.outcome),
            "support": _support(results, finding.outcome),
            "checks": _checks(results, finding.outcome),
            "models": [model for model in results.models if model.outcome == finding.outcome.name],
        }
        for finding in findings(results)
    ]
    sensitivity = sensitivity_values(results)
    return render(
        "study.html",
        title=results.design.title,
        results=results,
        sections=sections,
        labels=names.strategy_labels(results.design),
        protocol=target_trial.protocol_rows(results),
        truncation=analysis.truncation(results.design),
        intervals=analysis.interval_lines(results.design),
        utility=summaries.utility(results),
        best=summaries.utility(results, brief=True),
        sensitivity=sensitivity,
        text=text_values(results),
        checklist=checklist(results, sensitivity is not None),
        assumptions=target_trial.assumptions(results),
        baseline=[
            (population.baseline_label(results.design, row), population.baseline_cells(row))
            for row in results.population.baseline
        ],
        groups=[names.variable(results.design, group) for group in results.population.groups],
        missing=population.missing_rows(results.population),
        given=settings_rows(results.provenance.protocol),
    )


def study_fragment(results: Results) -> str:
    """The findings with their tables and charts, for a notebook. Its styles touch nothing outside it."""
    from treatwise.report.study_charts import estimate_charts, subgroup_forest

    found = findings(results)
    return render(
        "study_fragment.html",
        results=results,
        findings=found,
        charts={f.outcome.name: [*estimate_charts(results, f.outcome), *subgroup_forest(results, f)] for f in found},
        summaries=summaries.in_brief(results, found),
        intervals=analysis.interval_lines(results.design),
        sensitivity=sensitivity_lines(results),
        text=[*text_lines(results), *overlap_lines(results)],
        missing=population.missing_rows(results.population),
    )


def _grid(headings: list[str], rows: list[list[str]]) -> Grid:
    """Without the columns that no row fills."""
    kept = [k for k in range(len(headings)) if any(row[k] != BLANK for row in rows)]
    return Grid([headings[k] for k in kept], [[row[k] for k in kept] for row in rows])


def _course(results: Results, outcome: OutcomeSummary) -> Grid:
    rows = []
    for course in (course for course in results.natural_course if course.outcome == outcome.name):
        pairs = zip(course.observed, course.simulated, strict=True)
        gap = max((abs(a - b) for a, b in pairs if a is not None and b is not None), default=None)
        is_outcome = course.variable == outcome.name
        write = percent if is_outcome and outcome.estimand != "mean" else significant
        label = outcome.label if is_outcome else names.variable(results.design, course.variable)
        rows.append([label, write(course.observed[-1]), write(course.simulated[-1]), write(gap)])
    return _grid(["Variable", "Observed, at the end", "Simulated, at the end", "Largest gap"], rows)


def _support(results: Results, outcome: OutcomeSummary) -> Grid:
    by_strategy = {row.strategy: row for row in results.adherence if row.outcome == outcome.name}
    rows = [
        [
            label,
            count(row.followers[0] if len(row.followers) > 1 else None),
            count(row.followers[-1]),
            count(min(row.effective_sample_size or [], default=None)),
            significant(max(row.weight_p99 or [], default=None)),
            significant(max(row.weight_max or [], default=None)),
            percent(row.intervened),
        ]
        for strategy, label in names.strategy_labels(results.design).items()
        if (row := by_strategy.get(strategy))
    ]
    headings = ["Strategy", "Followers, first period", "Followers, at the end", "Smallest effective size"]
    return _grid([*headings, "Weight, 99th percentile", "Largest weight", "Treatment ever changed"], rows)


def _checks(results: Results, outcome: OutcomeSummary) -> dict[str, list[tuple[Diagnostic, str]]]:
    """Each message once, under the methods that share it and with the strategies it is about. Failures come first."""
    labels = names.strategy_labels(results.design)
    about: dict[tuple[bool, str, str], dict[str, list[Diagnostic]]] = defaultdict(lambda: defaultdict(list))
    for check in sorted(results.diagnostics, key=lambda check: check.passed):
        if check.outcome == outcome.name:
            about[check.passed, check.name, check.message][check.method].append(check)
    rows = defaultdict(list)
    for by_method in about.values():
        sharing = defaultdict(list)
        for method, checks in by_method.items():
            sharing[names.some_strategies(labels, [c.strategy for c in checks if c.strategy] or labels)].append(method)
        for who, methods in sharing.items():
            rows[names.some_methods(results.design, methods)].append((by_method[methods[0]][0], who))
    return dict(rows)


def settings_rows(table: dict[str, object], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for key, value in table.items():
        if isinstance(value, dict) and value:
            rows += settings_rows(value, f"{prefix}{key}.")
        else:
            rows.append((f"{prefix}{key}", json.dumps(value, ensure_ascii=False, default=str)))
    return rows
