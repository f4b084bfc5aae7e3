"""Compiles an outcome: its baseline risk, and each option's effect on it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from treatwise.arrays import Floats
from treatwise.decision import schema
from treatwise.decision.compilation import Compilation
from treatwise.decision.durations import same_length, span
from treatwise.decision.model import Effect, Outcome
from treatwise.decision.quantities import Quantity, draws_for
from treatwise.decision.reviews import pooled_effect
from treatwise.decision.studies import NATURAL, RiskModel, Study, contrast, read_risk_model
from treatwise.errors import InputError, listing, located
from treatwise.expressions.scope import Scope
from treatwise.expressions.syntax import Expr, column, number, parse
from treatwise.expressions.text import text_code
from treatwise.scores import FUNCTIONS


def compile_outcome(build: Compilation, name: str, section: schema.OutcomeSection, quality: Expr) -> Outcome:
    key, horizon = f"[outcomes.{name}]", build.file.time.horizon
    years, label = horizon if section.years is None else section.years, section.label or name.replace("_", " ")
    if years > horizon:
        raise InputError(
            f"{key} `years` is past the horizon of {span(horizon)}. Give its risk by the horizon, or a `rate`."
        )
    with located(f"{key} risk"):
        risk = _risk(build, name, label, section, years)
    effects = {}
    for option, effect in section.effects.items():
        with located(f"[outcomes.{name}.effects.{option}]"):
            effects[option] = _effect(build, name, label, option, effect, section, years)
    return Outcome(
        name,
        label,
        section.good,
        section.death,
        risk,
        years,
        section.estimand == "cumulative_incidence",
        build.amount(f"{key} fatal", 1.0 if section.death else section.fatal or 0.0),
        quality if section.utility is None else build.amount(f"{key} utility", section.utility),
        build.amount(f"{key} loss", section.loss or 0.0),
        build.amount(f"{key} mortality_ratio", 1.0 if section.mortality_ratio is None else section.mortality_ratio),
        effects,
    )


def _risk(build: Compilation, name: str, label: str, section: schema.OutcomeSection, years: float) -> Expr:
    risk = section.risk
    if risk is None:
        return _one_minus_exp(Expr("*", number(-years), build.amount("rate", section.rate or 0.0)))
    if isinstance(risk, schema.FromStudy):
        study = build.study(risk.study)
        found, warnings = study.risk(risk.outcome or name, risk.strategy, risk.method, years, section.estimand)
        build.warnings += warnings
        build.quantities[key := f"`risk of {name}"] = replace(found, label=f"the baseline risk of {label}")
        return column(key)
    if not isinstance(risk, schema.SavedModel):
        expression = build.amount("as written", risk)
        if expression.op == "pce" and years != 10:
            raise InputError(
                f"pce() is a 10-year risk, and the outcome's horizon is {years:g}. Convert it to a `rate`."
            )
        return expression
    saved = read_risk_model(build.study(risk.model), risk.outcome, name)
    if not same_length(saved.years, years) or saved.estimand != section.estimand:
        raise InputError(
            f"{risk.model} gives a {saved.estimand} at a horizon of {span(saved.years)}, and the outcome "
            f"needs a {section.estimand} at {span(years)}. One cannot stand for the other."
        )
    terms = {text: parse(text) for text in saved.coefficients}
    for x in risk.set.keys() - {name for term in terms.values() for name in term.reads}:
        raise InputError(f"`set` names '{x}', which is not a term of {risk.model}.")
    scope, parts = _scope_of(build, saved), [number(saved.intercept)]
    for text, value in saved.coefficients.items():
        term = build.amount(f"{risk.model}: {text}", _with_values(terms[text], risk.set), scope)
        parts.append(Expr("*", number(value), term))
    shifts = _shifts(build.study(risk.model), risk, name, years)
    build.quantities[key := f"`model of {name}"] = Quantity(
        f"the risk model for {label}", 0, None, shifts, saved.source
    )
    odds = Expr("exp", _sum([*parts, column(key)]))
    logistic = Expr("/", odds, Expr("+", number(1), odds))
    return {"logit": logistic, "log": odds, "cloglog": _one_minus_exp(Expr("-", number(0), odds))}[saved.link]


def _scope_of(build: Compilation, saved: RiskModel) -> Scope:
    definitions = {**{x: parse(text) for x, text in saved.define.items()}, **build.scope.definitions}
    return Scope(build.scope.columns, definitions, FUNCTIONS)


def _sum(parts: list[Expr]) -> Expr:
    """In pairs, which keeps the tree shallow."""
    while len(parts) > 1:
        parts = [Expr("+", *parts[k : k + 2]) if k + 1 < len(parts) else parts[k] for k in range(0, len(parts), 2)]
    return parts[0]


def _own_odds_ratio(
    build: Compilation, name: str, section: schema.OutcomeSection, study: Study, outcome: str, strategy: str
) -> Expr | None:
    """The patient's own effect, where the regression that gives their baseline risk lets it vary between people."""
    risk, levels = section.risk, study.settings().get(strategy)
    if not (levels and isinstance(risk, schema.SavedModel) and build.study(risk.model).document == study.document):
        return None
    if (risk.outcome or study.outcome_for(name)) != outcome or not (terms := study.effect_terms(outcome)):
        return None
    scope, parts, label = _scope_of(build, study.risk_model(outcome)), [], section.label or name.replace("_", " ")
    for text, found in terms.items():
        key = f"`{text} in the model of {name}"
        build.quantities[key] = replace(found, label=f"the coefficient of {found.label} for {label}")
        given, usual = (
            build.amount(f"{risk.model}: {text}", _with_values(parse(text), values), scope)
            for values in ({**risk.set, **levels}, risk.set)
        )
        parts.append(Expr("*", column(key), Expr("-", given, usual)))
    return Expr("exp", _sum(parts))


def _shifts(study: Study, risk: schema.SavedModel, name: str, years: float) -> Floats | None:
    """How far each of a study's replicates moves the log odds of its average risk under the same treatment.

    A replicate with few untreated events has a high risk ratio. Put on a fixed baseline, it would overstate the harm.
    """
    if "estimates" not in study.document or not (alike := study.strategies_that_set(risk.set)):
        return None
    try:
        average, _ = study.risk(risk.outcome or study.outcome_for(name), alike[0], None, years, "risk")
    except InputError:  # it has no replicates, and the model needs none
        return None
    assert average.draws is not None
    chances = np.clip(np.append(average.draws, average.value), 1e-9, 1 - 1e-9)
    log_odds = np.log(chances / (1 - chances))
    return log_odds[:-1] - log_odds[-1]


def _check_reference(build: Compilation, study: Study, reference: str, section: schema.OutcomeSection) -> None:
    """Refuse an effect against one strategy that is put on the same study's risk under another."""
    risk, own = section.risk, None
    if isinstance(risk, schema.FromStudy) and build.study(risk.study).document == study.document:
        own = risk.strategy
    elif isinstance(risk, schema.SavedModel) and build.study(risk.model).document == study.document:
        settings = study.settings()
        if risk.set.keys() & set(study.treatments()) and (reference == NATURAL or reference in settings):
            alike = study.strategies_that_set(risk.set)
            if not alike:
                raise InputError(
                    f"its reference, '{reference}', is not the treatment in the baseline risk's `set`. Add a strategy "
                    "with that treatment to the study, and name it as `reference`."
                )
            own = reference if reference in alike else alike[0]
    if own not in (None, reference):
        raise InputError(f'the baseline risk is under another strategy. Say reference = "{own}".')


def _effect(
    build: Compilation,
    name: str,
    label: str,
    option: str,
    effect: schema.Effect,
    section: schema.OutcomeSection,
    years: float,
) -> Effect:
    key = f"`{name} under {option}"
    if effect.review:
        effect, warnings = pooled_effect(effect, build.path(effect.review))
        build.warnings += warnings
    measure, measured = effect.measure or "risk_ratio", years if effect.years is None else effect.years
    on_hazard = measure in ("rate_ratio", "hazard_ratio")
    if effect.estimand not in (None, section.estimand):
        raise InputError(f"its estimand is {effect.estimand} and the outcome's is {section.estimand}. They must agree.")
    assumption = effect.assumption
    if not same_length(measured, years):
        if not effect.extrapolate or section.estimand != "risk" or 0 in (measured, years):
            raise InputError(
                f"it was measured at a horizon of {span(measured)}, and the outcome's is {span(years)}. An effect at "
                "one horizon is not the effect at another. For a risk, you may state the assumption that carries it "
                'over: extrapolate = "constant_hazard_ratio".'
            )
        carried = f"Measured over {span(measured)}, and carried to {span(years)} at a constant hazard ratio."
        assumption = f"{assumption} {carried}" if assumption else carried
    else:
        measured = years
    if on_hazard and years == 0:
        raise InputError("an outcome that happens at once has no rate. Give a risk ratio or an odds ratio.")
    named = build.file.options[option]
    subject = f"for {label} with {named.phrase or named.label or option}"
    label = f"the {measure.replace('_', ' ')} {subject}"
    if effect.study:
        study = build.study(effect.study)
        outcome, against = effect.outcome or name, effect.reference or study.reference()
        strategy = effect.strategy or option
        (treated, failed), (reference, also) = (
            study.risk(outcome, each, effect.method, measured, section.estimand) for each in (strategy, against)
        )
        _check_reference(build, study, against, section)
        build.warnings += failed + also
        averaged = effect.measure or effect.method
        if not averaged and (own := _own_odds_ratio(build, name, section, study, outcome, strategy)):
            label = f"the odds ratio {subject}, which depends on the patient"
            build.quantities[key := f"`model of {key}"] = Quantity(label, 0, None, None, treated.source, assumption)
            return Effect("odds_ratio", key, own, measured)
        if modifiers := study.modifiers(outcome):
            build.warnings.append(
                f"The effect on {section.label or name} varies between people in the study ({listing(modifiers)}). "
                "This answer uses its average, which may be far from this patient's."
            )
        build.quantities[key] = replace(contrast(treated, reference, measure, label), assumption=assumption)
    else:
        value, shape = effect.value or 0.0, "normal" if measure == "risk_difference" else "lognormal"
        interval = (effect.interval[0], effect.interval[1]) if effect.interval else None
        draws = draws_for(key, value, effect.interval, shape)
        build.quantities[key] = Quantity(label, value, interval, draws, effect.source, assumption)
    return Effect(measure, key, column(key), measured)


def _with_values(node: Expr, values: Mapping[str, str | float]) -> Expr:
    """A saved model's term with some columns, such as the treatment, held at given values."""
    codes = {name: text_code(str(value)) for name, value in values.items()}
    if node.op == "==" and node.args[0].op == "name" and node.args[0].value in codes and node.args[1].op == "text":
        return number(codes[node.args[0].value] == text_code(node.args[1].value))
    if node.op == "name" and node.value in codes:
        return Expr("text", value=str(values[node.value]))
    return Expr(node.op, *(_with_values(arg, values) for arg in node.args), value=node.value)


def _one_minus_exp(exponent: Expr) -> Expr:
    return Expr("-", number(1), Expr("exp", exponent))
