"""Reads a pooled review's result as an option's effect."""

from pathlib import Path

from treatwise.decision.durations import same_length, span
from treatwise.decision.schema import Effect
from treatwise.errors import InputError, counted
from treatwise.files import read_json
from treatwise.schema import validated

_MEASURES = {"rr": "risk_ratio", "or": "odds_ratio", "hr": "hazard_ratio", "rd": "risk_difference"}


def pooled_effect(effect: Effect, path: Path) -> tuple[Effect, list[str]]:
    """The effect as if it had been typed in, and the review's warnings."""
    pooled = read_json(path)
    try:
        if pooled["format"] != 1:
            raise InputError(f"{path}: it has format {pooled['format']}, and this version reads format 1. Upgrade.")
        if pooled["estimate"] is None:
            raise InputError(f"{path}: the review pooled nothing: {pooled['reason']}")
        if pooled["measure"] not in _MEASURES:
            raise InputError(
                f"{path}: its measure, {pooled['measure']}, is not an effect on a risk. Pool rr, or, hr or rd."
            )
        years = effect.years if pooled["years"] is None else pooled["years"]
        if effect.years is not None and not same_length(effect.years, years or 0):
            raise InputError(
                f"{path}: its horizon is {span(years or 0)}, not {span(effect.years)}. Remove `years` from the effect."
            )
        source = f"A pooled review of {counted(pooled['k'], 'study', 'studies')} ({pooled['method']})"
        if question := pooled["question"]:
            source += f": {question['outcome']}, with {question['intervention']} against {question['comparator']}"
        typed = {
            **effect.model_dump(exclude={"review"}),
            "measure": _MEASURES[pooled["measure"]],
            "value": pooled["estimate"],
            "interval": [pooled["low"], pooled["high"]],
            "years": years,
            "source": source + ". From unchecked numbers" * bool(pooled["unchecked"]),
        }
        review = f"of {question['outcome']}" if question else path.name
        return validated(Effect, typed, str(path)), [f"In the review {review}: {text}" for text in pooled["warnings"]]
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path}: this is not a pooled result. Give the pooled.json of a review.") from None
