"""What the grades of gravity add to ICU predictions on an eICU folder, what limits them, and how their time grows.

python benchmarks/icu_predict.py DIR grades|limits|sizes
"""

import resource
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from treatwise import read_icu
from treatwise.icu.cohort import present_at
from treatwise.icu.outcomes import outcomes
from treatwise.icu.prediction import fitting, inputs
from treatwise.icu.records import DAY, Icu
from treatwise.icu.splits import folds_of, lottery, splits


def grades(icu: Icu) -> None:
    """Means over three draws of the folds."""
    gravity = inputs.gravity
    variants = {
        "as shipped": nullcontext(),
        "no grades": patch.object(inputs, "gravity", lambda stays: 0 * gravity(stays)),
    }
    for name, variant in variants.items():
        with variant:
            print(name, *(_scores(present_at(icu, at)[0], at) for at in (0, DAY)), sep="; ", flush=True)


def _scores(cohort: Icu, at: float) -> str:
    truth, found = outcomes(cohort, at), []
    seen, wanted = truth["mortality"].is_not_null(), ["mortality"] if at else ["mortality", "apache_band"]
    for seed in range(3):
        table = fitting.out_of_fold(cohort, at, folds_of(cohort.stays, seed=seed), wanted).table
        auroc = roc_auc_score(truth["mortality"].filter(seen), table["mortality"].filter(seen))
        found.append([auroc] if at else [auroc, (table["apache_band"] == truth["apache_band"]).mean()])
    return f"{at / 60:g} h, {wanted}: {np.mean(found, axis=0).round(3)}"


def limits(icu: Icu) -> None:
    """Learning curves, as means over three draws of the folds; and what knowing more would give, on the first draw."""
    early, late = (present_at(icu, at)[0] for at in (0, DAY))
    for share in (0.5, 0.75, 1):  # a quarter would have too few deaths

        def thinned(stays: pl.DataFrame, folds: np.ndarray, share: float = share) -> list:
            kept = lottery(stays["stay"], int(lottery(stays["stay"].filter(folds == 0)).min())) % 100 < 100 * share
            return [(rest & kept, held) for rest, held in splits(stays, folds)]

        with patch.object(fitting, "splits", thinned):
            print(f"{share:.0%} of the training stays", _scores(early, 0), _scores(late, DAY), sep="; ", flush=True)
    truth, table = (
        outcomes(late, DAY),
        fitting.out_of_fold(late, DAY, folds_of(late.stays), ["mortality", "apache_band"]).table,
    )
    print(f"Band accuracy with the first day's physiology: {(table['apache_band'] == truth['apache_band']).mean():.3f}")
    risks = pl.DataFrame(
        [truth["mortality"].alias("died"), table["mortality"], late.course["apache_risk"]]
    ).drop_nulls()
    odds = logit(risks.drop("died").to_numpy().clip(1e-4, 1 - 1e-4)).sum(axis=1)
    print(f"AUROC of the mean with APACHE IVa's log odds: {roc_auc_score(risks['died'], odds):.3f}")


def sizes(icu: Icu) -> None:
    """One mortality model at 24 hours, on copies of the cohort."""
    cohort = present_at(icu, DAY)[0]
    for copies in (1, 1, 8, 32):  # the first pays for imports
        names = "stays", "course", "facts", "orders", "cancelled"
        frames = {name: _copied(getattr(cohort, name), copies) for name in names}
        start = time.process_time()
        fitting.of_new_stays(replace(cohort, **frames), cohort.known_at(DAY), ["mortality"])
        seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{copies * len(cohort.stays):,} stays: {seconds:.1f} CPU seconds, {peak:.1f} GB at most", flush=True)


def _copied(rows: pl.DataFrame, copies: int) -> pl.DataFrame:
    return pl.concat(rows.with_columns(pl.col("^(stay|patient)$") + f"-{copy}") for copy in range(copies))


if __name__ == "__main__":
    {"grades": grades, "limits": limits, "sizes": sizes}[sys.argv[2]](read_icu(sys.argv[1]))
