"""Checks what a text does to overlap: the treatment model with it and without it, and what its words add."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import lsqr

from treatwise.arrays import Integers
from treatwise.errors import located
from treatwise.estimation.planning import Plan
from treatwise.estimation.results import TextOverlap
from treatwise.estimation.support import RARE_TREATMENT
from treatwise.estimation.task import Check
from treatwise.language.tfidf import Counts, Tfidf
from treatwise.models.regression import Regression
from treatwise.notes.columns.decisions import Decisions, decisions_of
from treatwise.notes.columns.inputs import Inputs
from treatwise.notes.columns.leaks import check_cut, leak_check
from treatwise.running.batches import one_thread

MAX_OVERLAP_LOST = 0.05  # of the decisions
MAX_UNUSED_Z = 3.5
_RIDGE = 3.0  # the root of the penalty, on rows of length 1


def with_text_checks(plan: Plan, inputs: Sequence[Inputs]) -> Plan:
    """The plan with checks that bear on every estimate. They change no estimate, and no policy."""
    task, checks, overlap = plan.tasks[0], list[Check](), list[TextOverlap]()
    with one_thread():
        for decisions in decisions_of(plan):
            if not decisions.treatment.probabilities:
                overlap += [_overlap(decisions, False), _overlap(decisions, True)]
                checks.append(_overlap_check(overlap[-2], overlap[-1], RARE_TREATMENT / len(decisions.labels)))
            for each in (each for each in inputs if each.gives_inputs):
                with located(task.document.at(f"[text.{each.name}]")):
                    checks += _word_checks(decisions, each)
    tasks = [replace(each, checks=(*each.checks, *checks)) for each in plan.tasks]
    notes = list(plan.description.notes)
    if any(each.settings.components for each in inputs) and not task.analysis.is_learned:
        notes.append(
            "The regressions that read the text's components are linear in them, and not cross-fitted. With dr or "
            'tmle, learner = "ensemble" is cross-fitted and can remove more confounding.'
        )
    return replace(plan, tasks=tasks, description=replace(plan.description, text_overlap=overlap, notes=notes))


def _overlap(decisions: Decisions, with_text: bool) -> TextOverlap:
    chances, taken = decisions.with_text if with_text else decisions.without, decisions.taken
    # Kish's size of the weights 1 / chance, in expectation over the treatment. It counts the people with no
    # counterpart, whom the weights that were seen would pass over.
    effective = len(taken) ** 2 / np.mean(np.sum(1 / np.maximum(chances, 1e-6), axis=0))
    return TextOverlap(
        treatment=decisions.treatment.name,
        with_text=with_text,
        decisions=taken.shape[1],
        guessed=float(np.mean(chances.argmax(axis=0) == taken.argmax(axis=0))),
        thin=float(np.mean(chances.min(axis=0) < RARE_TREATMENT / len(taken))),
        effective_share=float(effective),
    )


def _overlap_check(without: TextOverlap, text: TextOverlap, rare: float) -> Check:
    passed = text.thin - without.thin <= MAX_OVERLAP_LOST
    message = (
        f"With the text, {text.thin:.1%} of decisions on {text.treatment} have an option with a chance under "
        f"{rare:.1%}, against {without.thin:.1%} without it."
    )
    advice = (
        " The notes nearly settle the treatment, so these people have no counterpart. Look for a plan left in the "
        "text, lower `components`, use named `fields`, or narrow eligibility."
    )
    lost = text.thin - without.thin
    return Check("text_overlap", None, passed, lost, MAX_OVERLAP_LOST, message + advice * (not passed))


def _word_checks(decisions: Decisions, inputs: Inputs) -> list[Check]:
    kept, counts = inputs.words_on(decisions.panel, decisions.rows)
    leak = [leak_check(inputs, decisions)] if counts.terms and inputs.settings.components else []
    # A trial has no confounder to lose, but its outcome model would still credit the effect to a plan's words.
    if decisions.treatment.probabilities:
        return leak
    check_cut(inputs)
    return [*leak, _balance_check(inputs.name, counts, decisions, kept)] if counts.terms else leak


def _balance_check(name: str, counts: Counts, decisions: Decisions, kept: Integers) -> Check:
    """Whether the words predict, in other people, what the treatment model with the text leaves unexplained."""
    x, half = Tfidf.fitted(counts).vectors(counts), decisions.folds[kept] % 2 == 0
    products = np.zeros(len(kept))
    residuals = (decisions.taken - decisions.with_text)[int(len(decisions.taken) == 2) :, kept]
    for rows in (half, ~half) if 0 < half.sum() < len(half) else ():
        guesses = np.array([x[~rows] @ lsqr(x[rows], y, damp=_RIDGE, iter_lim=50)[0] for y in residuals[:, rows]])
        # The model's columns were fitted to both halves, so along them one half's errors mirror the other's.
        columns = decisions.x[:, kept[~rows]]
        guesses -= Regression(columns).project(guesses, np.ones(guesses.shape[1])) @ columns
        products[~rows] = np.sum(guesses * residuals[:, ~rows], axis=0)
    # Each half's residuals enter twice, which doubles the variance.
    z = float(products.sum() / max(np.sqrt(2 * products @ products), 1e-12))
    passed, treatment = z <= MAX_UNUSED_Z, decisions.treatment.name
    more = "no more" if passed else "more"
    message = f"The words in “{name}” say {more} about {treatment} than the columns made from them (z = {z:.1f})."
    advice = " Confounding in the notes may remain: raise `components`, or add `fields`."
    return Check("text_balance", None, passed, z, MAX_UNUSED_Z, message + advice * (not passed))
