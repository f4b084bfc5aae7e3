"""What reports call methods, estimands, strategies and times."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from treatwise.estimation.names import METHODS

if TYPE_CHECKING:  # every page imports this module, and a decision aid should not wait for the estimators
    from treatwise.estimation.results import OutcomeSummary, StudyDesign

_FAILURES = {
    "adjustment": "something is left unadjusted",
    "balance": "confounders are out of balance",
    "bootstrap": "some resamples failed",
    "bootstrap_size": "too few resamples",
    "clusters": "too few clusters",
    "convergence": "a model did not converge",
    "disagreement": "methods disagree",
    "effective_episodes": "a few episodes have most of the weight",
    "effective_sample_size": "small effective sample size",
    "events": "too few events",
    "extrapolation": "extrapolation beyond the data",
    "follow_up": "too few people followed",
    "markov": "the state leaves out history that matters",
    "mean_weight": "the weights do not average one",
    "natural_course": "the natural course is not reproduced",
    "natural_course_covariates": "covariates are not reproduced",
    "negative_control": "the negative control shows an effect",
    "plan_leak": "the notes give the treatment away",
    "positivity": "positivity is in doubt",
    "prognostic_balance": "weighting left the groups' prognosis unequal",
    "range": "a risk is outside 0 to 1",
    "separation": "treatment predicts the outcome perfectly",
    "target": "the target is unlike the study",
    "text_balance": "the notes hold more than was adjusted for",
    "text_overlap": "the notes leave little overlap",
    "text_reading": "too few of the notes were checked by a person",
    "weight_tail": "one person has much of the weight",
}


def method_name(key: str) -> str:
    return METHODS.get(key, key)


def some_methods(design: "StudyDesign", chosen: Collection[str]) -> str:
    """Names them, or the one left out where that is shorter."""
    others = [method for method in design.methods if method not in chosen]
    if len(chosen) > 2 and len(others) < 2:
        return f"every method but {method_name(others[0])}" if others else "every method"
    return ", ".join(method_name(method) for method in design.methods if method in chosen)


def failures(flags: Iterable[str]) -> str:
    """The failed checks of a row, in a few words each."""
    said = [_FAILURES.get(flag, spaced(flag)) for flag in dict.fromkeys(flags)]
    return f"Check{'s' * (len(said) > 1)} failed: {'; '.join(said)}." if said else ""


def capital(text: str) -> str:
    return text if text.startswith("g-") else text[:1].upper() + text[1:]


def spaced(key: str) -> str:
    return key.replace("_", " ")


def series(items: Sequence[str]) -> str:
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])} and {items[-1]}"


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def strategy_labels(design: "StudyDesign") -> dict[str, str]:
    """By name, the reference first. Strategies that share a label are told apart by their names."""
    uses = Counter(strategy.label for strategy in design.strategies)
    ordered = sorted(design.strategies, key=lambda strategy: strategy.name != design.reference)
    return {s.name: s.label if uses[s.label] == 1 else f"{s.label} ({s.name})" for s in ordered}


def some_strategies(labels: Mapping[str, str], chosen: Collection[str], most: int | None = None) -> str:
    """Names them, or the one left out where that is shorter. Past `most`, it only counts them."""
    listed = [label for name, label in labels.items() if name in chosen]
    others = [label for name, label in labels.items() if name not in chosen]
    if not others:
        return "Every strategy"
    if len(others) == 1 and len(listed) > 2:
        return f"Every strategy but {others[0]}"
    return f"The {len(listed)} strategies so marked" if most and len(listed) > most else "; ".join(listed)


def variable(design: "StudyDesign", key: str) -> str:
    """A variable, or one of its levels written `name = level`, under the protocol's label if it has one."""
    for name, label in design.labels.items():
        if key == name or key.startswith(f"{name} = "):
            return label + key.removeprefix(name)
    return key


def quantity(outcome: "OutcomeSummary") -> str:
    """Such as "cumulative incidence of stroke" or "mean weight"."""
    return f"mean {outcome.label}" if outcome.estimand == "mean" else f"{spaced(outcome.estimand)} of {outcome.label}"


def duration(design: "StudyDesign", periods: int) -> str:
    if design.period_length and design.time_unit:
        length = periods * design.period_length
        return f"{length:,g} {design.time_unit}{'s' * (length != 1)}"
    each = f" of {design.period_length:,g} time units" if design.period_length not in (None, 1) else ""
    return f"{periods:,} period{'s' * (periods != 1)}{each}"


def horizon(design: "StudyDesign", outcome: "OutcomeSummary") -> str:
    """When the last estimate applies."""
    if outcome.type != "survival":
        return "at the end of follow-up"
    if outcome.periods == 1 and not design.period_length:
        return "by the end of follow-up"
    return f"by {duration(design, outcome.periods)}"


def time_axis(design: "StudyDesign") -> tuple[float, str]:
    """The length of a period, and the title of an axis that starts at time zero."""
    unit = f"{design.time_unit}s" if design.time_unit else "time" if design.period_length else "periods"
    return design.period_length or 1.0, f"{capital(unit)} since time zero"
