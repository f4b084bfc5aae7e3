"""Summaries and checks of the weights: effective sample size, tails and covariate balance."""

from collections.abc import Iterator, Mapping

import numpy as np

from treatwise.arrays import Floats
from treatwise.errors import counted
from treatwise.estimation.results import Balance
from treatwise.estimation.task import Check, Task
from treatwise.estimation.weighting import NEGLIGIBLE_SURVIVAL, Period
from treatwise.records.panel import Panel

MIN_EFFECTIVE_SIZE = 30.0
MAX_WEIGHT_SHARE = 0.1
MAX_IMBALANCE = 0.1


def indicators(name: str, levels: dict[float, str], values: Floats) -> Iterator[tuple[str, Floats]]:
    """A numeric variable as it is, a binary one as its second level, and any other as each of its levels."""
    if not levels:
        yield name, values
    for code, label in list(levels.items())[len(levels) == 2 :]:
        yield (
            (name if label == "1" and len(levels) == 2 else f"{name} = {label}"),
            (values == code).astype(float),
        )


def columns_in(variables: Mapping[str, Mapping[float, str]], panel: Panel, rows: slice) -> Floats:
    """The `indicators` of variables with these levels, by one period's people."""
    found = (indicators(name, dict(levels), panel.in_period(name, rows)) for name, levels in variables.items())
    return np.array([values for each in found for _, values in each]).reshape(-1, rows.stop - rows.start)


def shares_of(weights: Floats) -> Floats:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def _effective_size(shares: Floats) -> Floats:
    """(sum w)^2 / sum w^2, or 0 where nobody has weight."""
    squares = np.square(shares).sum(axis=1)
    return np.divide(1, squares, out=np.zeros(len(squares)), where=squares > 0)


class WeightWatcher:
    """Call it with each period's weights."""

    def __init__(self, task: Task) -> None:
        self._task, panel = task, task.decision_panel
        self._sd = {
            label: values.std()
            for name, levels in task.confounders.items()
            for label, values in indicators(name, dict(levels), panel.column(name))
        }
        self._sizes: list[Floats] = []
        self._tails: list[Floats] = []  # the 99th percentile, the maximum, and the maximum's share of the total
        self._alive = [np.ones(len(task.policies))]
        self._differences = np.zeros((2, len(task.policies), len(self._sd)))
        self._pooled = np.zeros((len(task.policies), 1))

    def __call__(self, period: Period) -> None:
        shares, rows, panel = shares_of(period.final), period.rows, self._task.decision_panel
        self._sizes.append(_effective_size(shares))
        self._alive.append(self._alive[-1] * (1 - shares @ self._task.cohort.finished[rows]))
        kept = [row[row > 0] if row.any() else np.zeros(1) for row in shares]
        self._tails.append(np.array([[np.quantile(w, 0.99) * len(w), w.max() * len(w), w.max()] for w in kept]))
        if rows.start >= panel.rows or not self._sd:
            return
        x, treated = columns_in(self._task.confounders, panel, rows).T, shares_of(period.treated)
        target, pooled = shares_of(period.entering) @ x, _effective_size(treated)[:, None]
        self._differences[0] += pooled * (shares_of(period.entering * (period.treated > 0)) @ x - target)
        self._differences[1] += pooled * (treated @ x - target)
        self._pooled += pooled

    def _standardised(self, k: int) -> Floats:
        """Before and after weighting, by variable, averaged over periods in proportion to their effective size."""
        sd = np.array(list(self._sd.values()))
        return np.divide(self._differences[:, k] / self._pooled[k], sd, out=np.zeros((2, len(sd))), where=sd > 1e-12)

    def balance(self, policies: list[int]) -> list[Balance]:
        outcome = self._task.cohort.outcome.name
        return [
            Balance(outcome, self._task.policies[k].name, name, float(before), float(after))
            for k in policies
            if k
            for name, before, after in zip(self._sd, *self._standardised(k), strict=True)
        ]

    def adherence(self, k: int) -> dict[str, object]:
        tails = np.array(self._tails)[:, k]
        return {
            "effective_sample_size": np.array(self._sizes)[:, k].tolist(),
            "weight_p99": tails[:, 0].tolist(),
            "weight_max": tails[:, 1].tolist(),
        }

    def checks(self, policies: list[int]) -> list[Check]:
        checks, task = [], self._task
        for k in policies:
            # Periods that almost nobody survives to add almost nothing to the estimate.
            matters = (np.array(self._alive)[:-1, k] > NEGLIGIBLE_SURVIVAL) & (np.array(self._sizes)[:, k] > 0)
            size, share = np.array(self._sizes)[matters, k].min(), np.array(self._tails)[matters, k, 2].max()
            passed = bool(size >= MIN_EFFECTIVE_SIZE)
            message = f"At its thinnest, the weighted sample is worth {counted(round(size), 'person', 'people')}."
            advice = " Estimates and intervals from that period on are unreliable."
            checks.append(
                Check(
                    "effective_sample_size",
                    k,
                    passed,
                    size,
                    MIN_EFFECTIVE_SIZE,
                    message + advice * (not passed),
                )
            )
            passed = bool(share <= MAX_WEIGHT_SHARE)
            message = f"One person carries up to {share:.1%} of a period's weight."
            checks.append(Check("weight_tail", k, passed, share, MAX_WEIGHT_SHARE, message))
            if k and self._sd:
                checks.append(self._balance_check(k, task.reference, policies))
        return checks

    def _balance_check(self, k: int, reference: int, estimated: list[int]) -> Check:
        after = self._standardised(k)[1]
        gaps = np.abs(after)
        if reference in estimated:
            gaps = np.maximum(gaps, np.abs(after - self._standardised(reference)[1]))
        worst, name = float(gaps.max()), list(self._sd)[int(gaps.argmax())]
        randomised = all(treatment.probabilities for treatment in self._task.cohort.treatments)
        passed = worst <= MAX_IMBALANCE or randomised
        message = f"After weighting, the largest standardised difference is {worst:.2f}, in {name}."
        advice = " Confounding by it may remain: enrich the treatment model."
        if self._task.is_only_learned:
            advice = (
                " A learner shrinks its weights, the more so the more confounders there are, which leaves the rest to "
                'the outcome model. Compare with fewer confounders, or with learner = "glm".'
            )
        return Check("balance", k, passed, worst, MAX_IMBALANCE, message + advice * (not passed))
