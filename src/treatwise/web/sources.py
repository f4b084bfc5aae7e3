"""Where each figure comes from: its source or assumption and, for a pooled review, each trial's quote."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

from treatwise.decision.answer import Answer
from treatwise.decision.model import DecisionModel
from treatwise.decision.wording import capital
from treatwise.errors import InputError
from treatwise.files import read_json
from treatwise.report.decision_aid import figure_value
from treatwise.report.numbers import significant
from treatwise.web.shapes import Source, Trial

Trials: TypeAlias = Mapping[str, list[Trial]]  # by the label of the figure that pools them


def pooled_trials(model: DecisionModel) -> Trials:
    """Read once with the model, so that a review that is run again cannot put new trials beside the old effect."""
    found = {}
    for outcome, section in zip(model.outcomes, model.file.outcomes.values(), strict=True):
        for option, effect in section.effects.items():
            if effect.review:
                path = _folder(model) / effect.review
                found[model.quantities[outcome.effects[option].quantity].label] = _trials(path)
    return found


def sources_for(answer: Answer, trials: Trials) -> list[Source]:
    return [
        Source(
            label=capital(figure.label),
            value=figure_value(figure),
            source=figure.source,
            assumption=figure.assumption,
            unchecked=any(not trial.checked for trial in trials.get(figure.label, [])),
            trials=trials.get(figure.label, []),
        )
        for figure in answer.figures
    ]


def behind(model: DecisionModel, answer: Answer, name: str) -> list[int]:
    """The places among the figures of those on which an outcome's risks rest."""
    own = [outcome for outcome in model.outcomes if outcome.name == name]
    # Death from any cause, unless it is an outcome itself, follows from the life table and whatever kills.
    outcomes = own or [
        outcome
        for outcome, section in zip(model.outcomes, model.file.outcomes.values(), strict=True)
        if section.fatal or section.mortality_ratio
    ]
    labels, keys = (set[str](), set[str]()) if own else ({"the life table"}, set(model.modelled_share.reads))
    for outcome in outcomes:
        labels.add(f"the baseline risk of {outcome.label}")
        keys |= {*outcome.risk.reads, f"`model of {outcome.name}", *(x.quantity for x in outcome.effects.values())}
        keys |= {name for effect in outcome.effects.values() for name in effect.value.reads}
        if not own:
            keys |= {*outcome.fatal.reads, *outcome.mortality_ratio.reads}
    labels |= {quantity.label for key, quantity in model.quantities.items() if key in keys}
    return [k for k, figure in enumerate(answer.figures) if figure.label in labels]


def _folder(model: DecisionModel) -> Path:
    return model.paths[0].parent if model.paths[0] == Path(model.source) else Path()


def _trials(path: Path) -> list[Trial]:
    pooled, quotes = read_json(path), _quotes(path.with_name("extraction.csv"))
    try:
        return [
            Trial(
                study=study["study"],
                result=(
                    f"{significant(study['estimate'])} (95% interval {significant(study['low'])} to "
                    f"{significant(study['high'])}), with {study['weight_percent']:.0f}% of the weight"
                ),
                quote=quotes.get(study["study"]),
                checked=study["study"] not in pooled["unchecked"],
            )
            for study in pooled["studies"]
        ]
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path}: it does not list its studies. Give the pooled.json of a review.") from None


def _quotes(sheet: Path) -> dict[str, str]:
    """By study. A result that was pooled from a table of one's own has no extraction table, and so no quotes."""
    if not sheet.exists():
        return {}
    from treatwise.evidence.extraction import COLUMNS, is_included, rows_of
    from treatwise.records.tables import read_table

    rows = filter(is_included, rows_of(read_table(sheet, expected=COLUMNS, may_be_empty=True)))
    return {str(row.get("study")): str(row["quote"]) for row in rows if row.get("quote")}
