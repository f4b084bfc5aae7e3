"""Drafts the protocol for a table that was built from events, where every column's role is known."""

import hashlib
from dataclasses import replace

from treatwise.events.clock import UNITS, amount_and_unit
from treatwise.events.spec import UNTREATED, Spec
from treatwise.events.table import Built, Column
from treatwise.protocol.drafting import Draft, DraftColumn, DraftOutcome, DraftStrategy, render
from treatwise.records.cohort import OutcomeType, VariableType

_SEAL = "# While this file matches {}, `treatwise cohort` may rewrite it. Once edited, it is kept.\n"
_NOTE = (
    "A starting point, written with the table. Only you can judge whether these confounders are enough, and whether "
    "these are the strategies that you mean to compare."
)


def starter(spec: Spec, built: Built, table: str | None, attrition: str | None) -> str:
    """The protocol's text. `table` and `attrition` are the names of the files beside it."""

    def of(role: str) -> list[Column]:
        return [column for column in built.columns if column.role == role]

    amount, unit = amount_and_unit(spec.periods.length)
    if UNITS[unit] < UNITS["hour"]:
        amount, unit = amount * UNITS[unit] / UNITS["hour"], "hour"
    strategies = _strategies(spec, built)
    possible = any(column.is_measured or built.contents[column.name].ones for column in of("outcome"))
    text = render(
        Draft(
            table,
            title=spec.title,
            id="id",
            time="period",
            period_length=amount,
            time_unit=unit,
            attrition=attrition,
            baseline=[_confounder(spec, built, column) for column in of("baseline")],
            covariates=[_confounder(spec, built, column) for column in of("covariate")],
            treatments=[_treatment(spec, built, column) for column in of("treatment")],
            censoring=_if_it_happens(built, "censored"),
            outcomes=[_outcome(built, column, possible) for column in of("outcome")],
            strategies=strategies,
            data={"cluster": of("cluster")[0].name} if of("cluster") else {},
            analysis={"reference": strategies[0].name} if strategies else {},
            notes=[_NOTE],
        )
    )
    return _seal(text) + text


def _if_it_happens(built: Built, name: str | None) -> str | None:
    return name if name and built.contents[name].ones else None


def _outcome(built: Built, column: Column, any_possible: bool) -> DraftOutcome:
    contents, competing = built.contents[column.name], _if_it_happens(built, column.competing)
    if column.is_measured:
        question = (
            f'Add if_competing: the value that it counts as after {competing}, or "censor" for a world without that.'
        )
        kind: OutcomeType = "binary" if contents.is_flag else "continuous"
        return DraftOutcome(column.name, kind, competing, comment=question if competing else "")
    comment = "" if contents.ones else "Nobody has this event."
    return DraftOutcome(column.name, "survival", competing, comment=comment, proposed=any_possible and bool(comment))


def _seal(text: str) -> str:
    return _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:16])


def is_unedited(protocol: bytes) -> bool:
    seal, _, text = protocol.decode(errors="replace").partition("\n")
    return f"{seal}\n" == _seal(text)


def _confounder(spec: Spec, built: Built, column: Column) -> DraftColumn:
    contents, section = built.contents[column.name], spec.covariates.get(column.name)
    if not contents.varies:
        return DraftColumn(column.name, comment="The same for everyone, or always blank.", proposed=True)
    kind: VariableType = "categorical" if column.is_text else "binary" if contents.is_flag else "normal"
    if section and section.kind == "ever" and section.within in (None, "forever"):
        kind = "absorbing"
    elif section and section.kind == "count" and not contents.is_flag:
        kind = "count"
    if not contents.blanks:
        return DraftColumn(column.name, kind)
    comment = f"Blank in {contents.blanks:,} of {built.rows:,} rows. Whether it was measured enters the models."
    return DraftColumn(column.name, kind, missing="indicator", comment=comment)


def _treatment(spec: Spec, built: Built, column: Column) -> DraftColumn:
    contents = built.contents[column.name]
    kind: VariableType = "categorical" if column.is_text else "binary" if contents.is_flag else "normal"
    comment = ""
    if kind == "normal" and column.name in built.at_time_zero:
        kind, comment = "categorical", "Its numbers are taken as levels. If they are doses, change the type."
    return DraftColumn(column.name, kind, missing="censor" if contents.blanks else None, comment=comment)


def _strategies(spec: Spec, built: Built) -> list[DraftStrategy]:
    """The reference first. With none, a study compares every level or combination of levels."""
    name = spec.index.treatment or next(iter(spec.treatments))
    treatment = spec.treatments[name]
    if treatment.is_recorded and len(spec.treatments) == 1 and built.contents[name].is_flag:
        return [DraftStrategy(f"{name}_{level}", {name: level}, f"{name} = {level}") for level in (0, 1)]
    if treatment.is_recorded or (len(spec.treatments) > 1 and not spec.index.treatment):
        return []
    levels: dict[str, str | float] = {arm: repr(arm) for arm in treatment.arms} or {name: 1}
    nothing: str | float = repr(UNTREATED) if treatment.arms else 0
    lead = "Start" if treatment.once or built.periods == 1 else "Stay on" if spec.index.treatment else "Always"
    strategies = [
        DraftStrategy(_key(arm), {name: level}, f"{lead} {arm}")
        for arm, level in levels.items()
        if not (treatment.arms and spec.index.treatment) or arm in built.at_time_zero.get(name, (arm,))
    ]
    if not spec.index.treatment:
        grace = 'This starts it at time zero. To allow a delay, add grace = { periods = 3, start = "natural" }.'
        if not treatment.once and built.periods > 1:
            strategies = [replace(strategy, comment=grace) for strategy in strategies]
        return [DraftStrategy("never", {name: nothing}, f"No {name}"), *strategies]
    if len(strategies) == 1 and lead == "Stay on":  # everyone starts, so the only choice left is whether to go on
        first = strategies[0].set[name]
        stop = DraftStrategy("stop", {name: f"{first} if period == 0 else {nothing}"}, "Stop after the first period")
        return [stop, *strategies]
    return strategies


def _key(name: str) -> str:
    return f"{name}_always" if name in ("natural", "never", "stop") else name
