"""Turns answers into the rows of the results: estimates, contrasts, diagnostics and draws."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from treatwise.arrays import Floats
from treatwise.estimation.answers import Answer
from treatwise.estimation.intervals import (
    MAX_FAILED_SHARE,
    MIN_REPLICATES,
    numbers,
    ratio_interval,
    spread,
    with_interval,
)
from treatwise.estimation.results import Contrast, Diagnostic, Draws, Estimate, Parameter
from treatwise.estimation.task import Check

FLAG_FAILED_SHARE = 0.01
MAX_LEFTOVER_ERRORS = 0.75  # a bias of this many standard errors brings 95% coverage down to 88%
Times = Sequence[int | None]  # of the last periods, which are the ones reported


def bootstrap_checks(answer: Answer) -> list[Check]:
    replicates, checks = len(answer.draws), []
    if not replicates or not answer.estimation.replicate or not answer.task.analysis.bootstrap:
        return []
    if replicates < MIN_REPLICATES:
        message = f"{replicates} replicates are too few for a 95% interval, which will be too narrow. Use 200 or more."
        checks.append(Check("bootstrap_size", None, False, replicates, MIN_REPLICATES, message))
    causes = [f"{cause} in {count}" for cause, count in Counter(answer.failures).most_common(3)]
    for k, values in enumerate(answer.values):
        if np.isnan(values).all():
            continue
        failed = int(np.isnan(answer.draws[:, k, ~np.isnan(values)]).any(axis=1).sum())
        unfollowed = failed - len(answer.failures)
        why = "; ".join(causes + [f"nobody followed the strategy in {unfollowed}"] * (unfollowed > 0))
        message = f"All {replicates} bootstrap replicates gave a value."
        if failed:
            fate = "there is no interval" if failed > MAX_FAILED_SHARE * replicates else "the interval leaves them out"
            message = f"{failed} of {replicates} bootstrap replicates gave no value ({why}), so {fate}."
        passed = not answer.failures and failed <= FLAG_FAILED_SHARE * replicates
        checks.append(Check("bootstrap", k, passed, failed / replicates, FLAG_FAILED_SHARE, message))
    return checks + _prognostic_balance_checks(answer)


def _prognostic_balance_checks(answer: Answer) -> list[Check]:
    """Whether the imbalance left by weighting moves a difference, at the end, by much of its standard error."""
    bias, reference, checks = answer.estimation.leftover_bias, answer.task.reference, []
    if bias is None:
        return []
    for k, values in enumerate(answer.values):
        draws = answer.draws[:, k, -1] - answer.draws[:, reference, -1]
        if k == reference or np.isnan(values[-1]) or np.isfinite(draws).sum() < MIN_REPLICATES:
            continue
        shift = float(bias[k] - bias[reference])
        errors = abs(shift) / max(spread(draws), 1e-9)
        passed = errors <= MAX_LEFTOVER_ERRORS
        message = (
            f"After weighting, what still differs in people's prognosis moves the difference by about {shift:+.2g}, "
            f"or {errors:.1f} standard errors."
        )
        advice = " The interval may well miss the truth. Prefer dr or tmle, which correct for this."
        checks.append(
            Check("prognostic_balance", k, passed, errors, MAX_LEFTOVER_ERRORS, message + advice * (not passed))
        )
    return checks


def diagnostics_of(answer: Answer, checks: Sequence[Check]) -> list[Diagnostic]:
    return [
        Diagnostic(
            check.name,
            answer.task.cohort.outcome.name,
            answer.method,
            None if check.policy is None else answer.task.policies[check.policy].name,
            bool(check.passed),
            None if check.value is None else float(check.value),
            None if check.limit is None else float(check.limit),
            check.message,
        )
        for check in checks
    ]


def flags_of(checks: Sequence[Check], *policies: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(c.name for c in checks if not c.passed and c.policy in (None, *policies)))


def reason_for(answer: Answer, policy: int, time: int = -1, contrast: bool = False) -> str | None:
    """Why a policy has no value at a time or, for a contrast, why it or the reference has none."""
    if not np.isfinite(answer.values[policy, time]):
        return answer.estimation.reasons.get(policy, "The estimate is not a finite number.")
    missing = reason_for(answer, answer.task.reference, time) if contrast else None
    return missing and f"The reference has no estimate. {missing}"


def _with_error(cells: Floats, error: Floats | None) -> Floats:
    return np.concatenate([cells, [np.where(np.isnan(cells[0]), np.nan, np.nan if error is None else error)]])


def estimates_of(answer: Answer, checks: Sequence[Check], times: Times) -> list[Estimate]:
    cells = _with_error(with_interval(answer, answer.values, answer.draws), answer.estimation.monte_carlo_error)
    rows = []
    for (k, policy), (t, time) in itertools.product(enumerate(answer.task.policies), enumerate(times, -len(times))):
        value, low, high, error = numbers(cells[:, k, t])
        key = answer.task.cohort.outcome.name, answer.method, policy.name
        rows.append(Estimate(*key, time, value, low, high, error, reason_for(answer, k, t), flags_of(checks, k)))
    return rows


def contrasts_of(answer: Answer, checks: Sequence[Check], times: Times) -> list[Contrast]:
    values, draws, reference = answer.values, answer.draws, answer.task.reference
    outcome, names = answer.task.cohort.outcome.name, [policy.name for policy in answer.task.policies]
    differences = with_interval(answer, values - values[reference], draws - draws[:, [reference]])
    differences = _with_error(differences, answer.estimation.difference_error)
    ratios, rows = ratio_interval(answer, (values, values[[reference]]), (draws, draws[:, [reference]])), []
    for k in (k for k in range(len(names)) if k != reference):
        key, flags = (outcome, answer.method, names[k], names[reference]), flags_of(checks, k, reference)
        for t, time in enumerate(times, -len(times)):
            reason = reason_for(answer, k, t, contrast=True)
            value, low, high, error = numbers(differences[:, k, t])
            rows.append(Contrast(*key, time, "difference", value, low, high, error, reason, flags))
            value, low, high = numbers(ratios[:, k, t])
            if value is None and reason is None:
                reason = "There is no ratio where the reference is zero or the two differ in sign."
            rows.append(Contrast(*key, time, "ratio", value, low, high, None, reason, flags))
    return rows


def parameters_of(answer: Answer) -> list[Parameter]:
    size, outcome = answer.values.size, answer.task.cohort.outcome.name
    cells = with_interval(answer, answer.point[size:], answer.flat_draws[:, size:]).T
    return [
        Parameter(outcome, answer.method, name, *numbers(x))
        for name, x in zip(answer.estimation.parameters, cells, strict=True)
    ]


def draws_of(answer: Answer, times: Times) -> list[Draws]:
    """The draws to seven significant digits of the largest, which keeps the file small."""
    rows = []
    for k, policy in enumerate(answer.task.policies):
        draws = np.where(np.isnan(answer.values[k]), np.nan, answer.draws[:, k])[:, -len(times) :]
        if np.isfinite(draws).any():
            largest = np.abs(draws[np.isfinite(draws)]).max(initial=1e-12)
            rounded = np.round(draws, 6 - int(np.floor(np.log10(largest)))).astype(object)
            rounded[~np.isfinite(draws)] = None
            rows.append(Draws(answer.task.cohort.outcome.name, answer.method, policy.name, rounded.tolist()))
    return rows
