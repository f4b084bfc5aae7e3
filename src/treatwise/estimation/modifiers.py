"""Lets a default outcome model's treatment effect vary with a confounder, where the data plainly show that it does."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from treatwise.arrays import Floats, Integers
from treatwise.expressions.formula import Term
from treatwise.models.conditional import Conditional
from treatwise.models.laws import Levels, Normal
from treatwise.models.matrix import blocks_of
from treatwise.models.newton import pseudo_inverse
from treatwise.records.cohort import Cohort

FALSE_ADDITIONS = 0.01  # the chance of adding any product to a model that needs none
MAX_PRODUCTS = 500
_GROUPS = 1_000  # clusters are merged into at most this many, which bounds memory and keeps them independent


def residuals(model: Conditional) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
    """Some rows of an event's or a number's model: their columns, errors, and the errors' modelled variance."""
    law = model.law
    assert isinstance(law, Levels | Normal)
    for rows, x in blocks_of(model.x):
        mean = law.mean(law.coefficients @ x)
        variance = np.full(x.shape[1], law.sd**2) if isinstance(law, Normal) else mean * (1 - mean)
        yield rows, x, model.y[rows] - mean, variance


def with_modifiers(model: Conditional, cohort: Cohort, confounders: Collection[str], values: Floats) -> Conditional:
    """The model refitted with the products that it needs.

    One coefficient for everybody is weighted towards the people among whom treatment varies most. Where the effect
    differs between kinds of people, the population's mean effect then comes out wrong, with a narrow interval.
    """
    formula, design = model.formula, model.design
    if not confounders or formula.written or formula.tabular or not model.converged or not len(model.law.coefficients):
        return model
    treatments = {treatment.name for treatment in cohort.treatments}
    factors = {j: design.bases[product[0][0]].factor for j, product in enumerate(design.products) if product}
    factors = {j: factors[j] for j in model.regressions[""].kept[1:].tolist()}
    given = [j for j, f in factors.items() if f.expression.reads and f.expression.reads <= treatments]
    known = [j for j, f in factors.items() if f.expression.op == "name" and f.expression.value in confounders]
    if not 0 < len(given) * len(known) <= MAX_PRODUCTS:
        return model
    amounts = [j for j in (*given, *known) if not factors[j].kind.levels]
    limit = NormalDist().inv_cdf(1 - FALSE_ADDITIONS / (2 * len(given) * len(known)))
    related = cohort.outcome.per_period or len(np.unique(cohort.units)) < len(cohort.units)
    groups = cohort.units[model.people] % _GROUPS if related else None
    needed = np.argwhere(_score_tests(model, given, known, amounts, groups) > limit)
    pairs = [(factors[given[a]], factors[known[b]]) for a, b in needed]
    if not (terms := list({(a.key, b.key): (a, b) for a, b in pairs}.values())):
        return model
    text = " + ".join([formula.text, *(f"{a.label}:{b.label}" for a, b in terms)])
    wider = Conditional(
        model.variable, replace(formula, text=text, terms=(*formula.terms, *terms)), cohort, model.rows, values
    )
    return wider if wider.converged else model


def added_terms(model: Conditional) -> list[Term]:
    """Those that `with_modifiers` gave an event's or an outcome's model, whose default has no other products."""
    return [term for term in model.formula.terms if len(term) > 1 and not model.formula.written]


def effect_covariance(model: Conditional, cohort: Cohort) -> dict[str, list[float]]:
    """The sandwich covariance of the treatments' terms, by name, where a one-period risk's effect varies."""
    if cohort.panel.periods > 1 or not isinstance(model.law, Levels) or not len(model.law.coefficients):
        return {}
    design, kept, treatments = model.design, model.regressions[""].kept, {t.name for t in cohort.treatments}
    reads = [{x for b, _ in design.products[j] for x in design.expressions[b].reads} for j in kept]
    own = [k for k, names in enumerate(reads) if names & treatments]
    if all(reads[k] <= treatments for k in own):
        return {}
    weights = model.weights
    information = sum(
        ((x[kept] * (weights[rows] * variance)) @ x[kept].T for rows, x, _, variance in residuals(model)), np.zeros(1)
    )
    inverse = pseudo_inverse(information)[own]
    influence = np.hstack([inverse @ x[kept] * (weights[rows] * error) for rows, x, error, _ in residuals(model)])
    sums = np.array([np.bincount(cohort.units[model.people], row) for row in influence])
    return {design.names[kept[k]]: row for k, row in zip(own, (sums @ sums.T).tolist(), strict=True)}


def _score_tests(
    model: Conditional, given: list[int], known: list[int], amounts: list[int], groups: Integers | None
) -> Floats:
    """Rao's statistic for each product of a `given` and a `known` column, as an absolute normal deviate.

    Each product is first cleared of the model's columns and of the squares of `amounts`, so that a curve is not taken
    for an interaction. Its variance is the larger of the model's and the sandwich: each alone fails in sparse cells.
    Where rows' errors are related within `groups`, it is at least that of the groups' sums.
    """
    weights = model.weights
    centre = sum((x.sum(axis=1) for _, x in blocks_of(model.x)), np.zeros(1)) / len(weights)
    centre[0] = 0

    def blocks() -> Iterator[tuple[slice, Floats, Floats, Floats, Floats, Floats]]:
        for rows, x, error, variance in residuals(model):
            x = x - centre[:, None]
            products = (x[given, None] * x[known]).reshape(-1, x.shape[1])
            yield rows, np.concatenate([x, x[amounts] ** 2]), products, error, variance, weights[rows]

    size = len(centre) + len(amounts)
    gram, cross, whole = np.zeros((size, size)), np.zeros((len(given) * len(known), size)), np.zeros(1)
    for _, x, products, _, variance, w in blocks():
        weighted = x * (w * variance)
        gram += weighted @ x.T
        cross += products @ weighted.T
        whole = whole + products**2 @ (w * w * variance)
    slopes, (score, modelled, sandwich) = cross @ pseudo_inverse(gram), np.zeros((3, len(cross)))
    sums = np.zeros((len(cross), _GROUPS))
    for rows, x, products, error, variance, w in blocks():
        products -= slopes @ x
        score += products @ (w * error)
        if groups is not None:
            sums += [np.bincount(groups[rows], each, _GROUPS) for each in products * (w * error)]
        products *= products
        modelled += products @ (w * w * variance)
        sandwich += products @ (w * error) ** 2
    variances = np.max([modelled, sandwich, np.sum(sums**2, axis=1)], axis=0)
    # A product that the other columns determine leaves only rounding error.
    deviates = np.abs(score) / np.sqrt(np.maximum(variances, 1e-300)) * (modelled > 1e-8 * whole)
    return deviates.reshape(len(given), len(known))
