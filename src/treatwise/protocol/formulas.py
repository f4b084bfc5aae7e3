"""The model for each variable and event: as written and checked, or the default."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from treatwise.errors import InputError, listing, located
from treatwise.expressions.evaluation import History
from treatwise.expressions.formula import Factor, Term, check_terms, parse_formula
from treatwise.expressions.syntax import Expr, quoted_name
from treatwise.expressions.text import is_word
from treatwise.protocol.population import Population
from treatwise.protocol.reading import Document
from treatwise.protocol.schema import TABULAR_METHODS
from treatwise.records.cohort import Cohort, Ending, Variable

TIME_DF = 3
PEOPLE_PER_COLUMN = 10
MAX_TABULATED_VALUES = 50  # of a number that is part of the state


@dataclass(frozen=True)
class Formula:
    """The right-hand side of one model."""

    text: str
    terms: tuple[Term, ...]
    written: bool
    place: str  # the protocol's key, for messages
    tabular: bool = False  # each combination of the terms' values is a group of its own

    @property
    def factors(self) -> list[Factor]:
        return list({factor.key: factor for term in self.terms for factor in term}.values())

    @property
    def expressions(self) -> list[Expr]:
        return [factor.expression for factor in self.factors]

    @property
    def reads(self) -> set[str]:
        return {name for expression in self.expressions for name in expression.reads}


@dataclass(frozen=True)
class Formulas:
    """Every model of one outcome's analysis."""

    variables: Mapping[str, Formula]
    outcome: Formula
    competing: Formula
    censoring: Formula
    finishing: Formula  # for episodes of unequal length
    sequential: Formula  # of what is still to come, fitted in each period
    state: Formula | None = None  # for the tabular learner: all that is known before treatment


def formula_for(
    document: Document,
    population: Population,
    cohort: Cohort,
    key: str,
    text: str | None,
    own: Variable | None = None,
    final: bool = False,
) -> Formula:
    """The model written at a protocol's key, or the default. Unless it is `own`'s, it comes after treatment."""
    order, weighted = cohort.variables, set(document.protocol.analysis.methods) != {"gformula"}
    later = order[order.index(own) :] if own else ()
    with located(document.at(key)):
        if text is None:
            default = _default(population, cohort, own, final)
            return Formula(default, check_terms(parse_formula(default), population.scope), False, document.at(key))
        text = " ".join([*text.split(), *_indicator_terms(text, population)])
        terms = check_terms(parse_formula(text), population.scope)
        fitted_at_start = weighted and own in cohort.treatments
        for factor in (factor for term in terms for factor in term):
            _check_order(factor, {v.name for v in later}, document.late, fitted_at_start)
    return Formula(text, terms, True, document.at(key))


def formulas_for(document: Document, population: Population, name: str) -> Formulas:
    cohort, section = population.cohorts[name], document.protocol.outcomes[name]
    formula = partial(formula_for, document, population, cohort)
    if document.protocol.analysis.is_tabular:
        return _tabular_formulas(document, population, name)
    at_end = section.type != "survival" and not cohort.outcome.per_period
    variables = {}
    for variable in cohort.variables:
        declared = document.variables.get(variable.name)
        variables[variable.name] = formula(
            f"{document.table_of(variable.name)} model", declared.model if declared else None, variable
        )
    defaults: dict[bool, Formula] = {}

    def after(key: str, text: str | None, final: bool = False) -> Formula:
        """The models that come after treatment share a default, which is slow to read if it has many terms."""
        if text is not None:
            return formula(key, text, final=final)
        defaults[final] = defaults.get(final) or formula(key, None, final=final)
        return replace(defaults[final], place=document.at(key))

    return Formulas(
        variables,
        after(f"[outcomes.{name}] model", section.model, at_end),
        after(f"[outcomes.{name}] competing_model", section.competing_model),
        after("[censoring] model", document.protocol.censoring.model),
        after(f"[outcomes.{name}]", None),
        after(f"[outcomes.{name}] sequential_model", section.sequential_model, at_end),
    )


def _tabular_formulas(document: Document, population: Population, name: str) -> Formulas:
    """Groups on the state: the baseline variables and the period's covariates. Written weight models are kept."""
    protocol, cohort, place = document.protocol, population.cohorts[name], document.at("[analysis] learner")
    section, covariates = protocol.outcomes[name], [v.name for v in cohort.covariates]
    if others := [method for method in protocol.analysis.methods if method not in TABULAR_METHODS]:
        raise InputError(
            f"{place}: tabular does not serve {listing(others)}. Choose among {', '.join(TABULAR_METHODS)}."
        )
    if section.model or section.competing_model or section.sequential_model:
        raise InputError(f"{place}: tabular averages '{name}' in each state, and needs no model of it. Remove that.")
    for column in (*population.baseline, *covariates, *protocol.treatments):
        most = 0 if column in protocol.treatments else MAX_TABULATED_VALUES
        if not population.scope.columns[column].levels and len(np.unique(cohort.panel.column(column))) > most:
            raise InputError(f"{place}: tabular needs categories, and '{column}' is a number. Group it in [define].")
    state = [quoted_name(column) for column in (*population.baseline, *covariates)]
    if lasting := [f"lag({quoted_name(t.name)})" for t in cohort.treatments if t.forced and cohort.panel.periods > 1]:
        state += [*lasting, "I(elapsed() == 0)"]

    def grouping(treatments: int) -> Formula:
        names = [*state, *(quoted_name(t.name) for t in cohort.treatments[:treatments])]
        terms = check_terms(parse_formula(" + ".join(names) or "1"), population.scope)
        plain = tuple((replace(term[0], form="number"),) for term in terms)
        return Formula(":".join(names) or "1", plain, False, place, tabular=True)

    def written(key: str, text: str | None, own: Variable | None = None) -> Formula | None:
        return None if text is None else formula_for(document, population, cohort, key, text, own)

    variables, cell = dict.fromkeys(covariates, grouping(0)), grouping(len(cohort.treatments))
    for k, t in enumerate(cohort.treatments):
        variables[t.name] = written(f"[treatments.{t.name}] model", protocol.treatments[t.name].model, t) or grouping(k)
    censoring = written("[censoring] model", protocol.censoring.model) or cell
    return Formulas(variables, cell, cell, censoring, cell, cell, grouping(0))


def _default(population: Population, cohort: Cohort, own: Variable | None, final: bool) -> str:
    """Baseline variables, the period's earlier variables, one lag of each, and flexible time.

    `final` marks the model of an outcome that is measured once, at the end.
    """
    order = cohort.variables
    earlier = order[: order.index(own)] if own else order
    present = [*population.baseline, *(variable.name for variable in earlier)]
    terms = [quoted_name(name) for name in present]
    if cohort.panel.periods == 1 or (own and own.once):
        return " + ".join(terms) or "1"
    for variable in order[len(earlier) :]:
        if variable.once:  # settled at time zero, so it is past in every later period
            terms.append(f"lag({quoted_name(variable.name)})")
    terms += [f"lag({quoted_name(v.name)})" for v in order if not v.once and not (v is own and v.type == "absorbing")]
    if cohort.panel.periods > 2:
        terms += _distant_past(cohort, own, final)
    if not final or cohort.ended(Ending.FINISHED)[: cohort.panel.offsets[-2]].any():
        columns = population.columns
        named = columns.time and columns.start is not None
        time, start = (quoted_name(columns.time or ""), columns.start) if named else ("elapsed()", 0)
        terms.append(f"spline({time}, {TIME_DF})")
        if own not in cohort.covariates and not all(variable.once for variable in order):
            # Lags are 0 in the first period. Without this term that 0 would be read as a measurement.
            terms.append(first := f"I({time} == {start})")
            if own and _first_period_has_own_slopes(population, cohort, own, present):
                terms += [f"{first}:{quoted_name(name)}" for name in present]
    return " + ".join(terms) or "1"


def _distant_past(cohort: Cohort, own: Variable | None, final: bool) -> list[str]:
    """Terms for what one lag forgets, in the two designs where forgetting it is known to bias the effect."""
    terms = []
    if any(np.ptp(cohort.panel.at_start(treatment.name)) for treatment in cohort.treatments):
        # Treatment that differs at time zero tends to persist into every later model, so what confounded it must too.
        changing = (v for v in cohort.covariates if not v.once and not (v is own and v.type == "absorbing"))
        terms += [f"baseline({quoted_name(v.name)})" for v in changing]
    for variable in (v for v in cohort.variables if final and not v.once):
        # The outcome is fitted on last rows only, where earlier treatment would otherwise count for nothing.
        name, levels = quoted_name(variable.name), list(variable.kind.levels.items())[1:]
        tests = [f"{name} == {(label if is_word(code) else code)!r}" for code, label in levels]
        terms += [f"cumsum({operand})" for operand in (tests if variable.kind.is_text or len(tests) > 1 else [name])]
    return terms


def _first_period_has_own_slopes(population: Population, cohort: Cohort, treatment: Variable, names: list[str]) -> bool:
    """Whether there are enough people to fit how confounders bear on treatment at time zero apart from later.

    Being on treatment at time zero sums up an unseen past, whereas later periods are changes given the lag. One slope
    for both leaves prevalent users confounded.
    """
    given, levels = cohort.panel.at_start(treatment.name), treatment.kind.levels
    fewest = min((int(np.count_nonzero(given == code)) for code in levels), default=int(np.count_nonzero(given)))
    columns = sum(max(len(population.scope.columns[name].levels) - 1, 1) for name in names)
    return fewest >= PEOPLE_PER_COLUMN * columns


def _indicator_terms(text: str, population: Population) -> list[str]:
    """What `missing = "indicator"` adds to a written model: without it the fill value would count as data."""
    scope = population.scope
    expressions = [f.expression for term in check_terms(parse_formula(text), scope) for f in term]
    added = []
    for name, indicator in scope.measured.items():
        if any(name in e.reads for e in expressions) and not any(indicator in e.reads for e in expressions):
            current = any(name in e.now for e in expressions)
            added += ["+", quoted_name(indicator) if current else f"lag({quoted_name(indicator)})"]
    return added


def _read_now(expression: Expr, at_start: bool) -> Iterable[str]:
    if expression.op == "name":
        yield expression.value
    elif expression.op != "lag" and (at_start or expression.op != "baseline"):
        for operand in expression.args:
            yield from _read_now(operand, at_start)


def _check_order(factor: Factor, later: set[str], late: set[str], fitted_at_start: bool) -> None:
    ahead = later.intersection(_read_now(factor.expression, fitted_at_start))
    if events := factor.expression.reads & late:
        raise InputError(
            f"the term {factor.label} looks ahead: {listing(sorted(events))} is part of how follow-up ends. Remove it; "
            "if it really is known at time zero, list it in `baseline`."
        )
    if ahead:
        raise InputError(
            f"the term {factor.label} looks ahead: {listing(sorted(ahead))} is not yet known at this point in "
            "the period "
            f"(the order is covariates as listed, then treatments). Write lag({factor.label}), or change the order."
        )


def omissions(document: Document, population: Population, cohort: Cohort, formulas: Formulas) -> list[str]:
    """A sentence for each written model that leaves out a confounder, a treatment or the first-period indicator."""
    weighted = set(document.protocol.analysis.methods) != {"gformula"}
    survival = cohort.outcome.type == "survival"
    models: list[tuple[str, Formula, Variable | None, bool]] = [
        (v.name, formulas.variables[v.name], v, weighted and v in cohort.treatments and not v.once)
        for v in cohort.variables
    ]
    models += [
        (cohort.outcome.name, formulas.outcome, None, survival),
        ("censoring", formulas.censoring, None, True),
    ]
    models.append((cohort.outcome.competing or "", formulas.competing, None, True))
    confounders = [*document.baseline, *document.covariates]
    sentences = []
    for name, formula, own, has_first_period in models:
        if not formula.written:
            continue
        expected = [*confounders, *([] if own else document.protocol.treatments)]
        if left_out := [other for other in expected if other != name and other not in formula.reads]:
            sentences.append(f"The model for {name} leaves out {listing(left_out, 30)}.")
        lags = any(node.op == "lag" for expression in formula.expressions for node in expression.walk())
        if lags and has_first_period and not _marks_first_period(formula, cohort.panel.periods):
            sentences.append(
                f"The model for {name} has lags, which are 0 in the first period, and no first-period indicator. That "
                "can bias it: add I(elapsed() == 0)."
            )
    return sentences


def _marks_first_period(formula: Formula, periods: int) -> bool:
    for factor in (term[0] for term in formula.terms if len(term) == 1 and not term[0].expression.reads):
        history, values = History([factor.expression], {}), []
        for _ in range(periods):
            values.append(float(history(factor.expression)))
            history.advance()
        saturated = factor.form == "levels" or len(set(values)) <= max(factor.df, 1) + 1
        if saturated and values[0] not in values[1:]:
            return True
    return periods == 1
