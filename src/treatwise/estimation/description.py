"""Describes a study before any estimate: its design, its people and its outcomes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from treatwise.arrays import Floats, Mask, Value
from treatwise.estimation import results
from treatwise.policies.policy import Policy
from treatwise.protocol.population import Population
from treatwise.protocol.reading import Document
from treatwise.protocol.roles import variable_labels
from treatwise.records.blanks import UNKNOWN
from treatwise.records.cohort import Ending
from treatwise.version import __version__

MAX_GROUPS = 6


def describe(document: Document, population: Population, policies: list[Policy], notes: list[str]) -> results.Results:
    protocol, table = document.protocol, population.columns.layout.table
    data, analysis = protocol.data, protocol.analysis
    timed = any(outcome.duration for outcome in protocol.outcomes.values())
    step = population.columns.layout.step
    design = results.StudyDesign(
        title=protocol.title,
        note=protocol.note,
        eligibility=dict(protocol.eligibility),
        baseline=document.baseline,
        covariates=list(document.covariates),
        treatments=list(protocol.treatments),
        randomised=[name for name, treatment in protocol.treatments.items() if treatment.probability is not None],
        one_decision=all(cohort.decisions == 1 for cohort in population.cohorts.values()),
        strategies=[results.StrategySummary(p.name, p.label, p.description) for p in policies],
        reference=analysis.reference,
        methods=list(dict.fromkeys(analysis.methods)),
        time=data.time,
        period_length=data.period_length or (float(step) if timed or data.time_unit else None),
        time_unit=data.time_unit,
        bootstrap=analysis.bootstrap,
        simulations=analysis.simulations,
        truncate=analysis.truncate,
        labels=variable_labels(document, table),
        learner=analysis.model_dump()["learner"],
        folds=analysis.folds if analysis.is_learned else None,
        imputations=analysis.imputations
        if document.is_corrected or any(b.rule == "impute" for b in population.blanks)
        else None,
        weights=data.weights,
        cluster=data.cluster,
        target=Path(protocol.target.path).name if protocol.target else None,
        subgroups=dict(protocol.subgroups),
        utility=protocol.utility.model_dump(exclude_none=True) if protocol.utility else None,
        texts=[use.summary for use in document.texts],
    )
    given = (document.written or protocol).model_dump(exclude_unset=True)
    for text in given.get("text", {}).values():
        text |= {key: Path(text[key]).name for key in ("path", "definitions", "model") if text.get(key)}
    if data.path:  # a report is shared, and a folder's name can say more than its author means to
        given["data"]["path"] = Path(data.path).name
    if data.attrition:
        given["data"]["attrition"] = Path(data.attrition).name
    if protocol.target:
        given["target"]["path"] = design.target
    provenance = results.Provenance(
        __version__, analysis.seed, table.sha256, document.sha256, Path(table.source).name, given
    )
    outcomes = [_outcome(document, population, name) for name in population.cohorts]
    if any(o.type == "survival" and o.times != [*map(population.period_label, range(o.periods))] for o in outcomes):
        notes = [
            *notes,
            f"Because of the sequential trials, times are periods counted from 0, not values of {data.time}.",
        ]
    return results.Results(design, outcomes, _population(population, design), provenance, list(dict.fromkeys(notes)))


def _outcome(document: Document, population: Population, name: str) -> results.OutcomeSummary:
    cohort, section = population.cohorts[name], document.protocol.outcomes[name]
    periods, survival = cohort.panel.periods, section.type == "survival"
    counts = np.bincount(cohort.endings, minlength=len(Ending))
    return results.OutcomeSummary(
        name=name,
        label=section.label or name,
        type=section.type,
        unit=section.unit,
        estimand=("cumulative_incidence" if cohort.outcome.competing else "risk")
        if survival
        else ("probability" if section.type == "binary" else "mean"),
        competing=section.competing,
        if_competing=section.if_competing,
        signed=bool((cohort.reward < 0).any()),
        periods=periods,
        times=[*_times(document, population, periods)] if survival else [None],
        people=cohort.panel.people,
        person_periods=cohort.panel.rows,
        endings={ending.name.lower(): int(counts[ending]) for ending in Ending},
        excluded=population.people - cohort.panel.people,
        set_aside=population.set_aside[name],
        desirable=section.desirable,
    )


def _times(document: Document, population: Population, periods: int) -> list[int]:
    """Sequential trials start at many values of the time column, so none of those can name a time since the start."""
    if "trials" in document.protocol.analysis.methods:
        return list(range(periods))
    return [population.period_label(t) for t in range(periods)]


def _population(population: Population, design: results.StudyDesign) -> results.PopulationSummary:
    flow, remaining = [], population.people_read
    for label, excluded in population.excluded:
        remaining -= excluded
        flow.append(results.FlowStep(label, excluded, remaining))
    cohort = max(population.cohorts.values(), key=lambda cohort: cohort.panel.people)
    panel, treatment = cohort.panel, cohort.treatments[0]
    groups = {"Everybody": np.ones(panel.people, dtype=bool)}
    if len(treatment.kind.levels) <= MAX_GROUPS:
        given = panel.at_start(treatment.name)
        groups |= {f"{treatment.name} = {label}": given == code for code, label in treatment.kind.levels.items()}
    rows, components = [], {column for text in design.texts for column in text.components}
    for name in [*population.baseline, *(variable.name for variable in cohort.variables)]:
        if name in components or (name == treatment.name and len(groups) > 1):
            continue
        values, levels = panel.at_start(name), dict(population.scope.columns[name].levels)
        indicator = population.scope.measured.get(name)
        unknown = panel.at_start(UNKNOWN + name) if UNKNOWN + name in (*panel.fixed, *panel.varying) else 0
        known = [group & (panel.at_start(indicator) == 1) if indicator else group for group in groups.values()]
        known = [group & np.equal(unknown, 0) for group in known]
        if not levels and np.isin(values, (0, 1)).all():
            levels = {0.0: "0", 1.0: population.columns.labels[name].get(1.0, "1")}
        if not levels:
            rows.append(results.BaselineRow(name, None, _each(np.mean, values, known), _each(_sd, values, known)))
        for code, label in list(levels.items())[len(levels) == 2 :]:
            rows.append(results.BaselineRow(name, label, _each(np.mean, values == code, known), [None] * len(known)))
    sizes = [int(group.sum()) for group in groups.values()]
    table = population.columns.layout.table
    kept = [people for _, people in population.attrition]
    attrition = [results.FlowStep(x, kept[max(k - 1, 0)] - n, n) for k, (x, n) in enumerate(population.attrition)]
    kinds = {name: population.scope.columns[name] for name in (*design.baseline, *design.covariates)}
    named = {name: list(kind.levels.values()) for name, kind in kinds.items() if kind.levels}
    return results.PopulationSummary(
        population.people_read, table.height, flow, population.blanks, list(groups), sizes, rows, attrition, named
    )


def _sd(values: Floats) -> float:
    return float(values.std(ddof=min(len(values) - 1, 1)))


def _each(statistic: Callable[[Floats], Value], values: Value, groups: list[Mask]) -> list[float | None]:
    return [float(statistic(values[group])) if group.any() else None for group in groups]
