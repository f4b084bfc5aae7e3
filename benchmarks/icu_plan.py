"""Plan F1 under other definitions of the true plan, calibration, and limits: python icu_plan.py FOLDER [limits]"""

import sys
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from measuring import print_header, print_row

from treatwise import read_icu
from treatwise.icu.cohort import present_at
from treatwise.icu.drugs import load_formulary
from treatwise.icu.measuring.resampling import Bootstrap, estimate
from treatwise.icu.plans import planning
from treatwise.icu.plans.overlap import f1
from treatwise.icu.plans.planning import BASELINES, MODEL, out_of_fold
from treatwise.icu.plans.truth import Truth, true_plans
from treatwise.icu.records import DAY, Icu
from treatwise.icu.splits import folds_of, lottery

FORMULARY = load_formulary()


def without_fluids(truth: Truth) -> Truth:
    fluids = FORMULARY.members("diluent")
    return replace(truth, plans=[tuple(drug for drug in plan if drug not in fluids) for plan in truth.plans])


def score(label: str, icu: Icu, truth: Truth) -> list[tuple[float, bool]]:
    """Print a row, and return each proposed drug's probability and whether it was ordered."""
    made = out_of_fold(icu.known_at(0), truth, folds_of(icu.stays), FORMULARY, truth.usable)
    true = [plan for plan in truth.plans if plan]
    scores = {method: f1([one.plan(method) for one in made], true) for method in (MODEL, *BASELINES)}
    bootstrap = Bootstrap.of(icu.stays["patient"].filter(truth.usable), 0)
    model = estimate(bootstrap.draws(lambda weights: {MODEL: weights @ scores[MODEL] / weights.sum(axis=1)})[MODEL])
    sizes = f"{len(true):,}", f"{np.mean([len(plan) for plan in true]):.1f}"
    baselines = (f"{scores[method].mean():.3f}" for method in BASELINES)
    stays = Counter(drug for plan in true for drug in plan).__getitem__
    rarer = np.mean([min(map(stays, plan)) < min(map(stays, one.plan())) for one, plan in zip(made, true, strict=True)])
    print_row(label, *sizes, f"{model.value:.3f} ({model.low:.3f} to {model.high:.3f})", *baselines, f"{rarer:.0%}")
    return [(p, drug in plan) for one, plan in zip(made, true, strict=True) for drug, p in one.chances.items()]


def limits(records: Icu) -> None:
    """For orders that start after admission: the learning curve, small plans, and a planner that sees the whole day."""
    icu = present_at(records, 0)[0]
    truth, folds = true_plans(icu, FORMULARY, continued=False), folds_of(icu.stays)
    true, draws = [plan for plan in truth.plans if plan], lottery(icu.stays["stay"], 99) % 100

    def scores(at: float, share: int) -> np.ndarray:
        taught = replace(truth, plans=[plan * int(draw < share) for plan, draw in zip(truth.plans, draws, strict=True)])
        return f1([one.plan() for one in out_of_fold(icu.known_at(at), taught, folds, FORMULARY, truth.usable)], true)

    for share in (25, 50, 75, 100):
        print(f"{share}% of the training stays: {(found := scores(0, share)).mean():.3f}")
    for label, rows in ("under 10", small := np.array([len(plan) < 10 for plan in true])), ("10 or more", ~small):
        print(f"{rows.sum()} plans of {label} drugs: {found[rows].mean():.3f}")
    with patch.object(planning, "without_orders", lambda known: known):
        print(f"Told the first day's diagnoses, treatments and measurements: {scores(DAY, 100).mean():.3f}")


def definitions(records: Icu) -> None:
    icu, paper = (present_at(records, 0, paper)[0] for paper in (False, True))
    strictest = true_plans(icu, FORMULARY, as_needed=False, continued=False)
    print_header("true plan", "stays", "drugs a stay", MODEL, *BASELINES, "actual plan has the rarest drug")
    chances, ordered = np.array(score("default", icu, true_plans(icu, FORMULARY))).T
    score("stays of 24 hours", paper, true_plans(paper, FORMULARY))
    score("no fluids", icu, without_fluids(true_plans(icu, FORMULARY)))
    score("no as-needed orders", icu, true_plans(icu, FORMULARY, as_needed=False))
    score("no continued orders", icu, true_plans(icu, FORMULARY, continued=False))
    score("none of the three", icu, without_fluids(strictest))
    print()
    print_header("proposed drugs", "mean probability", "share ordered")
    for band in np.unique(bands := np.digitize(chances, [0.2, 0.4, 0.6, 0.8])):
        print_row(f"{np.sum(bands == band):,}", *(f"{x[bands == band].mean():.2f}" for x in (chances, ordered)))


if __name__ == "__main__":
    (limits if sys.argv[2:] == ["limits"] else definitions)(read_icu(sys.argv[1]))
