"""Meta-analysis: fixed and random effects, Mantel-Haenszel and Peto, with heterogeneity and influence."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, stdtr, stdtrit

from treatwise.arrays import Floats, Mask
from treatwise.errors import InputError, counted, listing, suggestion
from treatwise.evidence.effect_sizes import MEASURES, RATIOS, Studies
from treatwise.evidence.reml import between_variances
from treatwise.percentiles import Z95

METHODS = {
    "fixed": "fixed effect (inverse variance)",
    "dl": "random effects (DerSimonian-Laird)",
    "reml": "random effects (REML)",
    "mh": "fixed effect (Mantel-Haenszel)",
    "peto": "fixed effect (Peto)",
}
_SPELLINGS = {"fe": "fixed", "common": "fixed", "dersimonian-laird": "dl", "random": "reml", "mantel-haenszel": "mh"}
FEW_STUDIES = 5
EGGER_STUDIES = 10
BLOCK = 100  # subsets of the studies that are fitted together
ROUNDING = 1e-16  # a Q below this is of studies with one and the same effect
FORMAT = 1


@dataclass(frozen=True)
class Fit:
    """On the scale of analysis: the logarithm, for a ratio."""

    estimate: float
    se: float
    weights: Floats
    q: float
    q_df: int
    tau2: float | None = None
    tau2_se: float | None = None
    df: int | None = None  # of t; None for a normal interval

    @property
    def limits(self) -> tuple[float, float]:
        half = (Z95 if self.df is None else stdtrit(self.df, 0.975)) * self.se
        return self.estimate - half, self.estimate + half

    @property
    def p(self) -> float:
        statistic = -abs(self.estimate) / self.se if self.se else -np.inf
        return float(2 * (ndtr(statistic) if self.df is None else stdtr(self.df, statistic)))


def method_named(name: str) -> tuple[str, bool]:
    """The method, and whether its name asks for Knapp-Hartung, as in reml-kh."""
    plain = name.casefold().replace("_", "-")
    for ending in ("knapp-hartung", "hksj", "knha", "kh"):
        if plain.endswith(ending):
            return method_named(plain.removesuffix(ending).strip("-+") or "reml")[0], True
    if (method := _SPELLINGS.get(plain, plain)) not in METHODS:
        raise InputError(f"the method '{name}' is not known. {suggestion(name, METHODS)}")
    return method, False


def _q(y: Floats, w: Floats) -> Floats:
    """Cochran's Q, for each row of weights."""
    return np.sum(w * (y - (w @ y / w.sum(axis=-1))[..., None]) ** 2, axis=-1)


def _root(function: Callable[[float], float], scale: float) -> float:
    """Where a function that ends up negative first falls to zero, from 0 upward."""
    if function(0.0) <= 0:
        return 0.0
    high = scale
    while function(high) > 0:
        high *= 2
    from scipy.optimize import brentq  # slow to load, and `ask` and `search` import this module

    return float(brentq(function, 0, high, xtol=1e-14 * scale, rtol=1e-14, maxiter=500))


def _traces(w: Floats) -> tuple[Floats, Floats]:
    """Of P and of P squared, where P = W - w w' / sum(w), for each row of weights."""
    total, squares, cubes = w.sum(axis=-1), (w * w).sum(axis=-1), (w * w * w).sum(axis=-1)
    return total - squares / total, squares - 2 * cubes / total + (squares / total) ** 2


def inverse_variance(y: Floats, v: Floats, subsets: Mask, method: str, knapp_hartung: bool) -> list[Fit]:
    """A fit for each row of `subsets`. One study alone has no variance between studies."""
    q, freedom = _q(y, subsets / v), subsets.sum(axis=1) - 1
    tau2, tau2_se = np.zeros(len(q)), np.full(len(q), np.nan)
    if method == "dl":
        first, second = _traces(subsets / v)
        tau2 = np.where(freedom > 0, np.maximum((q - freedom) / first, 0), 0)
        tau2_se = np.sqrt(2 * freedom + 4 * tau2 * first + 2 * tau2**2 * second) / first
    elif method == "reml":
        tau2 = between_variances(y, v, subsets)
        tau2_se = np.sqrt(2 / np.maximum(_traces(subsets / (v + tau2[:, None]))[1], 1e-300))
    w = subsets / (v + tau2[:, None])
    total, adjusted, random = w.sum(axis=1), knapp_hartung & (freedom > 0), method != "fixed"
    scatter = np.where(q > ROUNDING, _q(y, w) / freedom, np.nan)  # equal effects would give an interval of no width
    errors = np.sqrt(np.where(adjusted, scatter, 1) / total)
    columns = (column.tolist() for column in (w @ y / total, errors, q, freedom, tau2, tau2_se, adjusted))
    return [
        Fit(mean, se, weights, q, df, t if random else None, t_se if random and df else None, df if by_t else None)
        for weights, mean, se, q, df, t, t_se, by_t in zip(w, *columns, strict=True)
    ]


def mantel_haenszel(studies: Studies) -> Fit:
    """Variances: Robins, Breslow and Greenland's (odds ratio), Greenland and Robins' (risk ratio), and Sato's."""
    a, n1, c, n2 = studies.counts
    b, d, n = n1 - a, n2 - c, n1 + n2
    if studies.measure == "rd":
        weights = n1 * n2 / n
        estimate = np.sum((a * n2 - c * n1) / n) / weights.sum()
        first = np.sum((n1**2 * c - n2**2 * a + n1 * n2 * (n2 - n1) / 2) / n**2)
        variance = (estimate * first + np.sum((a * d + c * b) / n) / 2) / weights.sum() ** 2
    else:
        tops, weights = (a * d / n, b * c / n) if studies.measure == "or" else (a * n2 / n, c * n1 / n)
        r, s = tops.sum(), weights.sum()
        estimate, variance = np.log(r / s), np.sum((n1 * n2 * (a + c) - a * c * n) / n**2) / (r * s)
        if studies.measure == "or":
            p = (a + d) / n
            variance = (p @ tops / r**2 + (p @ weights + (1 - p) @ tops) / (r * s) + (1 - p) @ weights / s**2) / 2
    informative = ~studies.double_zero
    q = np.sum(((studies.effects - estimate) ** 2 / studies.variances)[informative])
    return Fit(float(estimate), float(np.sqrt(variance)), weights, float(q), int(informative.sum()) - 1)


def peto(studies: Studies) -> Fit:
    a, n1, c, n2 = studies.counts
    n, events = n1 + n2, a + c
    excess, variance = a - events * n1 / n, events * (n - events) * n1 * n2 / (n**2 * (n - 1))
    estimate, informative = excess.sum() / variance.sum(), variance > 0
    q = np.sum(excess[informative] ** 2 / variance[informative]) - estimate * excess.sum()
    return Fit(float(estimate), float(variance.sum() ** -0.5), variance, max(float(q), 0.0), int(informative.sum()) - 1)


def _fits(studies: Studies, method: str, knapp_hartung: bool) -> Iterator[Fit]:
    """Of all the studies, and then without each in turn."""
    k = len(studies.names)
    subsets = ~np.eye(k + 1 if k > 1 else 1, k, -1, dtype=bool)
    for block in np.array_split(subsets, 1 + k // BLOCK):
        with np.errstate(divide="ignore", invalid="ignore"):  # an arm with no event at all; callers look for that
            if method in ("mh", "peto"):
                fits = [(mantel_haenszel if method == "mh" else peto)(studies.among(kept)) for kept in block]
            else:
                fits = inverse_variance(studies.effects, studies.variances, block, method, knapp_hartung)
        yield from fits


@dataclass(frozen=True)
class StudyEffect:
    study: str
    estimate: float
    low: float
    high: float
    effect: float  # on the scale of analysis, like its variance
    variance: float
    weight_percent: float
    checked: bool | None


@dataclass(frozen=True)
class Without:
    study: str
    estimate: float | None
    low: float | None
    high: float | None
    tau2: float | None


@dataclass(frozen=True)
class Egger:
    intercept: float
    se: float
    t: float
    df: int
    p: float


@dataclass(frozen=True)
class Pooled:
    """Estimates and intervals are on the ratio scale for a ratio; `se` and `tau2` are on the scale of analysis."""

    measure: str
    method: str
    knapp_hartung: bool
    k: int
    estimate: float
    low: float
    high: float
    se: float
    p: float
    df: int | None
    tau2: float  # 0 for a fixed effect
    tau2_se: float | None
    tau2_interval: tuple[float, float] | None  # by the Q profile
    q: float
    q_p: float | None
    i2: float  # per cent
    i2_interval: tuple[float, float] | None
    h2: float | None
    prediction_interval: tuple[float, float] | None  # for the effect in a new trial, by t with k - 2 degrees of freedom
    prediction_interval_normal: tuple[float, float] | None  # by the confidence interval's own multiple; narrower
    egger: Egger | None
    studies: list[StudyEffect]
    leave_one_out: list[Without]
    left_out: list[tuple[str, str]]
    unchecked: list[str]  # studies whose numbers nobody has marked as checked
    warnings: list[str]
    question: dict[str, str] = field(default_factory=dict)
    comparator_risk: float | None = None  # in all the comparator arms together, if every study has counts
    years: float | None = None  # of follow-up, where the user says
    format: int = FORMAT


def pool(studies: Studies, method: str, knapp_hartung: bool = False, drop_double_zero: bool = False) -> Pooled:
    if drop_double_zero:
        studies = studies.among(~studies.double_zero, "it has no events, or only events, in both arms")
    _check(studies, method, knapp_hartung)
    fits = _fits(studies, method, knapp_hartung)
    fit, k, y, v = next(fits), len(studies.names), studies.effects, studies.variances
    if not (np.isfinite(fit.estimate) and 0 < fit.se < np.inf):
        cause = "every study has the same effect" if fit.df else "an arm has no events, or only events, in every study"
        raise InputError(f"this method has no answer, because {cause}. Use --method fixed.")

    def shown(*values: float) -> tuple[float, ...]:
        return tuple(math.exp(min(max(x, -700), 700)) if studies.measure in RATIOS else float(x) for x in values)

    def predicted(df: int | None) -> tuple[float, float] | None:
        if fit.tau2 is None or k < 3:
            return None
        low, high = shown(*replace(fit, se=np.sqrt(fit.tau2 + fit.se**2), df=df).limits)
        return low, high

    h2, tau2_interval, i2_interval = fit.q / fit.q_df if fit.q_df > 0 else None, None, None
    if fit.tau2 is not None and k > 1:
        typical = float((k - 1) / _traces(1 / v)[0])
        low, high = (_root(lambda t, p=p: _q(y, 1 / (v + t)) - chdtri(k - 1, p), typical) for p in (0.025, 0.975))  # type: ignore[misc]
        h2, tau2_interval = 1 + fit.tau2 / typical, (low, high)
        i2_interval = 100 * low / (low + typical), 100 * high / (high + typical)
    checked = [None] * k if studies.checked is None else studies.checked.tolist()
    rows = []
    for name, effect, variance, weight, mark in zip(
        studies.names, y.tolist(), v.tolist(), (100 * fit.weights / fit.weights.sum()).tolist(), checked, strict=True
    ):
        value, low, high = shown(effect, effect - Z95 * variance**0.5, effect + Z95 * variance**0.5)
        rows.append(StudyEffect(name, value, low, high, effect, variance, weight, mark))
    without = []
    for name, rest in zip(studies.names if k > 1 else (), fits, strict=True):
        value, low, high = shown(rest.estimate, *rest.limits)
        without.append(
            Without(name, value, low, high, rest.tau2)
            if math.isfinite(rest.estimate + rest.se)
            else Without(name, None, None, None, None)
        )
    value, low, high = shown(fit.estimate, *fit.limits)
    events, people = studies.counts[2:].sum(axis=1).tolist()
    pooled = Pooled(
        measure=studies.measure,
        method=method,
        knapp_hartung=knapp_hartung,
        k=k,
        estimate=value,
        low=low,
        high=high,
        se=fit.se,
        p=fit.p,
        df=fit.df,
        tau2=fit.tau2 or 0.0,
        tau2_se=fit.tau2_se,
        tau2_interval=tau2_interval,
        q=fit.q,
        q_p=float(chdtrc(fit.q_df, fit.q)) if fit.q_df > 0 else None,
        i2=max(100 * (1 - 1 / h2), 0.0) if h2 else 0.0,
        i2_interval=i2_interval,
        h2=h2,
        prediction_interval=predicted(k - 2),
        prediction_interval_normal=predicted(fit.df),
        egger=_egger(y, v),
        studies=rows,
        leave_one_out=without,
        left_out=studies.left_out,
        unchecked=[row.study for row in rows if row.checked is False],
        warnings=[],
        comparator_risk=None if np.isnan(events + people) else events / people,
    )
    return replace(pooled, warnings=_warnings(pooled, studies))


def _check(studies: Studies, method: str, knapp_hartung: bool) -> None:
    if not studies.names:
        raise InputError("no study is left to pool. Fill in their numbers, and check the column `include`.")
    if knapp_hartung and method not in ("dl", "reml"):
        raise InputError("Knapp-Hartung goes with the methods dl and reml.")
    if method in ("mh", "peto"):
        allowed = ("or",) if method == "peto" else ("or", "rr", "rd")
        if studies.measure not in allowed:
            raise InputError(f"the method {method} pools only the {listing(MEASURES[x] for x in allowed)}.")
        for row in np.flatnonzero(np.isnan(studies.counts).any(axis=0))[:1]:
            raise InputError(f"the method {method} needs counts, and {studies.names[row]} has none. Use fixed or reml.")


def _egger(y: Floats, v: Floats) -> Egger | None:
    """The intercept of effect / error regressed on 1 / error."""
    precision, freedom = v**-0.5, len(y) - 2
    if freedom < 1 or np.ptp(precision) < 1e-9 * precision.max():
        return None
    x = np.column_stack([np.ones(len(y)), precision / precision.max()])
    coefficients = np.linalg.lstsq(x, y * precision, rcond=None)[0]
    se = float(np.sqrt(np.sum((y * precision - x @ coefficients) ** 2) / freedom * np.sum(np.linalg.pinv(x)[0] ** 2)))
    if se < 1e-12:
        return None
    t = float(coefficients[0] / se)
    return Egger(float(coefficients[0]), se, t, freedom, float(2 * stdtr(freedom, -abs(t))))


def _warnings(pooled: Pooled, studies: Studies) -> list[str]:
    found, random, null = [], pooled.method in ("dl", "reml"), float(pooled.measure in RATIOS)
    if pooled.unchecked:
        found.append(
            f"Unchecked: nobody has checked the numbers of {len(pooled.unchecked)} of the "
            f"{counted(pooled.k, 'study', 'studies')} ({listing(pooled.unchecked, 5)})."
        )
    if incomplete := [name for name, why in pooled.left_out if "incomplete" in why]:
        found.append(
            f"Not pooled, for want of numbers: {listing(incomplete, 5)}. Leaving them out may bias the result."
        )
    if pooled.k == 1:
        found.append("There is one study, so nothing was pooled.")
    elif random and pooled.k < FEW_STUDIES and not pooled.knapp_hartung:
        found.append(
            "With so few studies the variation between them is barely known, and the interval may be too narrow."
        )
    if not random and pooled.q_p is not None and pooled.q_p < 0.1:
        found.append("The studies differ by more than chance, so a fixed-effect interval is too narrow. Use reml.")
    if (corrected := int(studies.double_zero.sum())) and pooled.method not in ("mh", "peto"):
        found.append(
            f"{counted(corrected, 'study has', 'studies have')} no events in either arm, which pulls the "
            "result toward no difference. Compare mh."
        )
    if pooled.egger and pooled.k >= EGGER_STUDIES and pooled.egger.p < 0.1:
        found.append(
            "Small studies differ from large ones (Egger's test), which may mean that some were never published."
        )
    if not pooled.low <= null <= pooled.high and pooled.k > 2:
        decisive = [
            w.study
            for w in pooled.leave_one_out
            if w.low is not None and w.high is not None and w.low <= null <= w.high
        ]
        found += [f"Without {listing(decisive, 3)}, taken singly, the interval includes no difference."] * bool(
            decisive
        )
    return found
