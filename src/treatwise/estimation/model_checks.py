"""Summarises fitted models, and checks that each converged and had enough to go on."""

from collections.abc import Mapping

import numpy as np

from treatwise.errors import counted, listing
from treatwise.estimation.modifiers import added_terms, effect_covariance
from treatwise.estimation.results import FittedModel
from treatwise.estimation.task import Check, Task
from treatwise.estimation.weights import forced_values
from treatwise.models.conditional import Conditional
from treatwise.models.design import freeze
from treatwise.protocol.formulas import Formula
from treatwise.records.cohort import Cohort

MIN_EVENTS = 10


def fitted_models(
    task: Task, by_role: Mapping[str, Mapping[str, Conditional]], clipped: Mapping[str, float] | None = None
) -> tuple[list[FittedModel], list[Check]]:
    cohort = task.cohort
    models = [
        FittedModel(
            cohort.outcome.name,
            role,
            model.summary(),
            (clipped or {}).get(name),
            _added(role, model),
            effect_covariance(model, cohort) if role == "outcome" else {},
        )
        for role, group in by_role.items()
        for name, model in group.items()
    ]
    failed = [model.summary.target for model in models if not model.summary.converged]
    message = f"The model for {listing(failed)} did not converge. Simplify it, or choose another type."
    checks = [Check("convergence", None, not failed, len(failed), 0, message if failed else "Every model converged.")]
    if cohort.outcome.type != "continuous":
        events = int(np.count_nonzero(cohort.reward))
        rarer = events if cohort.outcome.type == "survival" else min(events, int(cohort.finished.sum()) - events)
        message = f"The outcome has {counted(events, 'event')}."
        advice = " That is too few of the rarer outcome for the estimates or their intervals to be trusted."
        checks.append(
            Check(
                "events",
                None,
                rarer >= MIN_EVENTS,
                rarer,
                MIN_EVENTS,
                message + advice * (rarer < MIN_EVENTS),
            )
        )
    for model in models:
        treatment_terms = [t for t in model.summary.separated if any(v.name in t for v in cohort.treatments)]
        if model.role == "outcome" and treatment_terms:
            message = (
                f"The outcome is perfectly predicted by {listing(treatment_terms)}, so that effect has no finite "
                "estimate and its interval is too narrow."
            )
            checks.append(Check("separation", None, False, len(treatment_terms), 0, message))
    return models, checks


def _added(role: str, model: Conditional) -> list[str]:
    terms = added_terms(model) if role in ("outcome", "competing event") else []
    return [":".join(factor.label for factor in term) for term in terms]


def freeze_treatment_models(cohort: Cohort, formulas: Mapping[str, Formula]) -> None:
    """Refuse a term that cannot be computed on the rows where its treatment is chosen."""
    for treatment in cohort.treatments:
        if (rows := np.isnan(forced_values(treatment, cohort))).any():
            freeze(formulas[treatment.name], cohort, rows)


def model_notes(models: list[FittedModel]) -> list[str]:
    """A sentence for each model with added or aliased terms, separation or rare levels."""
    notes = []
    for model in models:
        summary = model.summary
        subject = f"In the model for {summary.target},"
        if model.added:
            notes.append(
                f"{subject} the effect of treatment varies between people, so {listing(model.added)} was added."
            )
        if summary.aliased:
            notes.append(f"{subject} other terms determine {listing(summary.aliased)}, which was left out.")
        if summary.separated:
            notes.append(
                f"{subject} the data are separated by {listing(summary.separated)}: predictions there are 0 or 1."
            )
        if summary.rare:
            notes.append(f"{subject} fewer than 5 rows have {listing(summary.rare)}.")
    return notes
