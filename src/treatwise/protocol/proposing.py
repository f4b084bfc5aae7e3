"""Turns a table's shape, and the roles that the user has given, into a draft that asks for everything else."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from treatwise.errors import InputError, counted, listing, suggestion
from treatwise.expressions.syntax import quoted_name
from treatwise.protocol.drafting import (
    WITH_LEVELS,
    Draft,
    DraftColumn,
    DraftOutcome,
    DraftStrategy,
    Setting,
    toml_value,
)
from treatwise.records.cells import folded
from treatwise.records.cohort import OutcomeType, VariableType
from treatwise.records.profiling import Profile, words_of
from treatwise.records.shapes import Shape

RULES = ("impute", "indicator", "exclude", "carry", "censor")
_MOST_PERIODS = 24  # that a duration is cut into, unless the user says otherwise
_LARGEST_COUNT = 30
_TREATMENT = re.compile(r"\b(treat|trt|tx|rx|arm|drug|dose|expos|therap|interven|assign|random)|^a( \d+)?$")
_OUTCOME = re.compile(r"\b(death|dth\b|died|dead|outcome|event|status|mort|reward|respon)|^y( \d+)?$")
_CENSORING = re.compile(r"\b(cens|lost|ltfu|drop|withdr)|^c$")
_DURATION = re.compile(r"time|\b(days|weeks|months|years|follow|duration)\b")


@dataclass(frozen=True)
class Roles:
    """What the user has said. `confounders` is None until they have, and "all" stands for every other column."""

    treatments: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    confounders: Sequence[str] | str | None = None
    censoring: str | None = None
    competing: str | None = None
    durations: Sequence[str] = ()  # one for each outcome, or none
    ignore: Sequence[str] = ()
    period_length: float | None = None
    missing: str | None = None
    missing_codes: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        listed = () if isinstance(self.confounders, str) else self.confounders or ()
        competing = None if self.competing in self.outcomes and self.outcomes[1:] else self.competing
        endings = filter(None, (self.censoring, competing, *dict.fromkeys(self.durations)))
        return [*self.treatments, *self.outcomes, *listed, *endings]

    @property
    def duration(self) -> str | None:
        return next(iter(self.durations), None)


def propose(shape: Shape, roles: Roles, start: Draft) -> Draft:
    """`start` with the table's columns filled in. One whose role is not known is written commented out."""
    roles, columns = _checked(shape, roles), shape.columns
    spare = [x for x in columns.values() if x.is_usable and x.name not in {*roles.names, *roles.ignore}]
    endings = [x for x in spare if x.ends or x.at_end]
    others = [x for x in spare if x not in endings]
    chosen = others if roles.confounders == "all" else [columns[name] for name in roles.confounders or ()]
    treatments, outcomes = ([columns[name] for name in names] for names in (roles.treatments, roles.outcomes))
    used = [*chosen, *(columns[name] for name in roles.names if columns[name] not in chosen)]

    offered = [
        _column(x, roles, "covariate" if _changes(x) else "baseline", x not in chosen)
        for x in dict.fromkeys([*chosen, *others])
    ]
    given_codes = set(map(folded, roles.missing_codes))
    codes = {x.name: [c for c in x.codes if folded(_code(c)) in given_codes] for x in used}
    data: dict[str, Setting] = {**start.data, "missing_codes": {name: found for name, found in codes.items() if found}}
    # With a duration, follow-up can outlast a person's visits.
    if roles.missing and (shape.gaps or (roles.duration and shape.kind != "single")):
        data["gaps"] = "carry" if roles.missing == "carry" else "censor"
    period_length = roles.period_length
    if roles.duration and not period_length and shape.kind == "single":
        period_length = _round_period(max(columns[name].largest for name in roles.durations))

    questions = _about_rows(shape, roles) | _about_roles(shape, roles, spare, endings)
    questions |= _about_values(shape, roles, used, [*chosen, *treatments])
    timed = shape.kind in ("long", "wide")
    return replace(
        start,
        id=shape.id,
        time=shape.time if timed else None,
        period_length=period_length,
        wide=shape.wide if shape.kind == "wide" else {},
        data=data,
        baseline=[x for x in offered if not _changes(columns[x.name])],
        covariates=[x for x in offered if _changes(columns[x.name])],
        treatments=[_column(x, roles, "treatment", False) for x in treatments]
        or [_column(x, roles, "treatment", True) for x in _named(_TREATMENT, others)[:3]],
        censoring=roles.censoring,
        outcomes=[_outcome(x, roles, False) for x in outcomes]
        or [_outcome(x, roles, True) for x in _likely_outcomes(spare)[:3]],
        strategies=[strategy for x in treatments[:1] for strategy in _strategies(x)],
        notes=[*start.notes, *_notes(shape, roles, used, endings, period_length)],
        undecided=questions,
    )


def _checked(shape: Shape, roles: Roles) -> Roles:
    """The roles with each name as the table spells it."""
    by_fold = {folded(name): name for name in shape.columns}

    def spelt(name: str, any_form: bool = False) -> str:
        if folded(name) in map(folded, filter(None, (shape.id, shape.time))):
            raise InputError(f"'{name}' was taken for the id or the time. If it is neither, give --id and --time.")
        if (found := name if name in shape.columns else by_fold.get(folded(name))) is None:
            raise InputError(f"there is no column '{name}'. {suggestion(name, shape.columns)}")
        if not (any_form or shape.columns[found].is_usable):
            raise InputError(
                f"'{found}' cannot be given a role here, since it seems to be {shape.columns[found].description}. "
                "Leave it out; if it is needed, add it to the protocol, and `check` will name any faulty cell."
            )
        return found

    listed = roles.confounders
    roles = replace(
        roles,
        treatments=list(map(spelt, roles.treatments)),
        outcomes=list(map(spelt, roles.outcomes)),
        confounders=listed if listed is None or isinstance(listed, str) else list(map(spelt, listed)),
        censoring=roles.censoring and spelt(roles.censoring),
        competing=roles.competing and spelt(roles.competing),
        durations=list(map(spelt, roles.durations)),
        ignore=[spelt(name, any_form=True) for name in roles.ignore],
    )
    every = [*roles.names, *roles.ignore]
    for name in (name for name in every if every.count(name) > 1):
        raise InputError(f"'{name}' is named twice. Give each column one role.")
    if roles.missing not in (None, *RULES):
        raise InputError(f"'{roles.missing}' is no rule for missing values. {suggestion(str(roles.missing), RULES)}")
    if roles.period_length is not None and not 0 < roles.period_length < math.inf:
        raise InputError("the period's length must be above 0.")
    if roles.durations and len(roles.durations) != len(roles.outcomes):
        raise InputError("a duration belongs to one outcome. Give as many durations as outcomes, in the same order.")
    for name in (name for name in roles.durations if shape.columns[name].is_text):
        raise InputError(f"'{name}' is text. Name a column of times, counted from time zero.")
    for name in filter(None, (roles.censoring, roles.competing)):
        if shape.columns[name].form != "flag":
            raise InputError(f"'{name}' is not 0 or 1. Leave it out, and derive such a column under [define].")
    return roles


def _changes(column: Profile) -> bool:
    return column.varies or column.is_wide


def _code(code: str | float) -> str:
    return code if isinstance(code, str) else f"{code:g}"


def _type(column: Profile) -> VariableType:
    if column.form == "flag":
        return "absorbing" if column.lasts else "binary"
    if column.form == "levels":
        # A rare number would be a level that resamples lack, so there the numbers are taken as amounts.
        return "categorical" if column.is_text or not column.has_rare else "normal"
    if column.form == "whole" and column.zeros and column.largest <= _LARGEST_COUNT:
        return "count"
    return "zero_inflated" if column.zeros >= 0.1 else "normal"


def _column(column: Profile, roles: Roles, role: str, proposed: bool) -> DraftColumn:
    rule, kind = roles.missing if column.missing else None, _type(column)
    if rule and role == "baseline":  # there is no earlier value to carry, nor any period before it
        rule = "exclude" if rule in ("carry", "censor") else rule
    elif rule and role == "treatment":
        rule = "carry" if rule == "carry" else "censor"
    elif rule == "impute" and kind == "absorbing":
        rule = "carry"
    plain_text = role == "baseline" and column.is_text
    coded = role == "baseline" and proposed and column.levels > 2 and not column.is_text
    comment = _comment(column) + "; if codes, list it in `categorical`" * coded
    return DraftColumn(column.name, None if plain_text else kind, (), rule, None, comment, proposed)


def _comment(column: Profile) -> str:
    return f"{column.label}: " * bool(column.label) + column.description


def _outcome(column: Profile, roles: Roles, proposed: bool) -> DraftOutcome:
    kind: OutcomeType = "binary" if column.form == "flag" else "continuous"
    if column.ends or (roles.duration and not proposed):
        kind = "survival"
    competing = None if proposed or roles.competing == column.name else roles.competing
    times = dict(zip(roles.outcomes, roles.durations, strict=False))
    own, other = times.get(column.name), times.get(competing or "")
    return DraftOutcome(column.name, kind, competing, None, own, column.label, column.description, proposed, other)


def _strategies(treatment: Profile) -> list[DraftStrategy]:
    name = treatment.name
    if _type(treatment) in WITH_LEVELS:
        about = "With no strategy written, each level of the treatment is compared with the natural course."
        level = treatment.shown[0] if treatment.shown else 1
        return [DraftStrategy("example", {name: level}, "A strategy of your own", about, proposed=True)]
    about = "In a rule, the treatment's name stands for its natural value."
    return [DraftStrategy("less", {name: f"{quoted_name(name)} * 0.8"}, "A fifth less", about, proposed=True)]


def _round_period(longest: float) -> float:
    """The shortest length of the form 1, 2 or 5 times a power of ten that keeps the periods few."""
    least = max(longest, 1e-9) / _MOST_PERIODS
    power = math.floor(math.log10(least))
    return next(length for x in (1, 2, 5, 10) if (length := float(f"{x}e{power}")) >= least)


def _named(rule: re.Pattern[str], columns: Iterable[Profile]) -> list[Profile]:
    return [x for x in columns if rule.search(words_of(x.name)) or rule.search(words_of(x.label or ""))]


def _likely_outcomes(columns: list[Profile]) -> list[Profile]:
    by_shape = [x for x in columns if (x.ends or x.at_end) and not _named(_CENSORING, [x])]
    return list(dict.fromkeys([*_named(_OUTCOME, by_shape), *_named(_OUTCOME, columns), *by_shape]))


def _names(columns: Iterable[Profile], show: Callable[[Profile], str] = lambda x: x.name) -> str:
    return listing(map(show, columns), 10)


def _candidates(likely: list[Profile], spare: list[Profile]) -> str:
    if likely:
        return f" By name or by pattern, it may be: {_names(likely)}."
    return f" These have two levels: {_names(two)}." if (two := [x for x in spare if x.levels == 2]) else ""


def _about_rows(shape: Shape, roles: Roles) -> dict[str, str]:
    questions = {}
    if shape.kind == "irregular":
        questions["periods"] = (
            f"People have several rows, and {shape.time} gives dates or irregular times, not periods. "
            "`treatwise cohort` turns such rows into periods, and writes a protocol for the result."
        )
    elif shape.kind == "repeated":
        hint = (
            f" If {listing(shape.counters, 3)} counts periods, name it" if shape.counters else " If one does, name it"
        )
        questions["periods"] = (
            f"{shape.id} repeats, but no column plainly numbers the periods.{hint} as `time` (--time). If {shape.id} "
            "is not the person, correct `id` (--id, or --id '' for none). If rows are events, use `treatwise "
            "cohort`; otherwise keep one "
            "row for each person."
        )
    elif shape.kind == "wide":
        if not any(shape.columns[name].is_wide for name in roles.names):
            questions["wide"] = (
                f"Are the numbers in {listing(shape.wide.values(), 6)} periods? If not, delete [data.wide], `time` and "
                "those covariates, or run init again naming a single column as the treatment or a confounder."
            )
        if shape.uneven:
            questions["spacing"] = (
                f"The columns are numbered {listing(map(str, shape.uneven))}, which is uneven. In [data], say "
                'spacing = "visits" to make each visit one period, or gaps = "carry" for periods of equal length.'
            )
    if roles.duration and not roles.period_length and shape.kind != "single":
        questions["period_length"] = (
            f"How much of {roles.duration} is one period? Give `period_length` in [data] (--period-length)."
        )
    return questions


def _about_roles(shape: Shape, roles: Roles, spare: list[Profile], endings: list[Profile]) -> dict[str, str]:
    questions = {}
    if not roles.treatments:
        early = [x for x in spare if x not in endings]
        likely = _candidates(_named(_TREATMENT, early), early)
        questions["treatment"] = f"Which column is the treatment? Add [treatments.NAME] (--treatment).{likely}"
    if not roles.outcomes:
        likely = _candidates(_likely_outcomes(spare), spare)
        questions["outcome"] = f"Which column is the outcome? Add [outcomes.NAME] with its type (--outcome).{likely}"
    if roles.confounders is None:
        questions["confounders"] = (
            "Which columns were measured before the treatment, and could affect both it and the outcome? Uncomment "
            "those (--confounders). Adjusting for something measured later biases the result."
        )
        if any(_changes(x) for x in spare if x not in endings):
            questions["order"] = (
                "Within a period, did each covariate come before the treatment, and in which order? List them so. "
                "One that came after it belongs to the next period: under [define], take its lag()."
            )
    unfit = [x for x in shape.columns.values() if x.form in ("unreadable", "private", "date")]
    if roles.confounders == "all" and (unfit := [x for x in unfit if x.name not in roles.ignore]):
        questions["left_out"] = (
            f"These cannot be adjusted for as they stand: {_names(unfit, lambda x: f'{x.name} ({x.description})')}. "
            "Is any a confounder? If so, add it and `check` will name the cell to mend. If not, --ignore it."
        )
    if unexplained := [x for x in endings if x.ends and roles.outcomes]:
        questions["endings"] = (
            f"Follow-up stops wherever {_names(unexplained)} is 1. Is that loss to follow-up ([censoring] column, "
            "--censoring), or an event that prevents the outcome (`competing`, --competing)? If neither, --ignore it."
        )
    for name in roles.outcomes:
        if doubt := _doubt(shape, roles, shape.columns[name]):
            questions[f"outcome {name}"] = doubt
    for treatment in (shape.columns[name] for name in roles.treatments):
        if _type(treatment) not in WITH_LEVELS:
            questions["strategies"] = (
                f"{treatment.name} is an amount, so there are no levels to compare. Write the strategies to compare."
            )
    return questions


def _doubt(shape: Shape, roles: Roles, outcome: Profile) -> str | None:
    name = outcome.name
    if outcome.form == "levels" and (outcome.is_text or outcome.levels <= 3 or roles.duration):
        return (
            f"{name} has {outcome.description}. Which is the event? Derive a 0-or-1 column under [define], as in "
            f'event = "{name} == ...", and make that the outcome.'
        )
    if roles.duration:
        return None if outcome.form == "flag" else f"With a duration, {name} must be 0 or 1. Derive one under [define]."
    if (shape.kind == "long" or outcome.is_wide) and not (outcome.ends or outcome.at_end):
        if not outcome.varies:
            return (
                f"{name} is the same on all of a person's rows, so it does not say when it happened. For an event, "
                'say type = "survival" and give its `duration` (--duration).'
            )
        return (
            f"{name} has a value in many periods. As written, the outcome is its value in the last period. For a first "
            'event, say type = "survival" and end the rows there; for a reward that adds up, per_period = true.'
        )
    if roles.competing not in (None, name) and not outcome.ends:
        return f'What does {name} count as after {roles.competing}? Give `if_competing` a value, or "censor".'
    return None


def _about_values(shape: Shape, roles: Roles, used: list[Profile], modelled: list[Profile]) -> dict[str, str]:
    questions, given = {}, set(map(folded, roles.missing_codes))
    if doubtful := {x.name: x.codes for x in used if any(folded(_code(code)) not in given for code in x.codes)}:
        questions["missing_codes"] = (
            f"Do these values mean missing? If so, add missing_codes = {toml_value(doubtful)} to [data] "
            "(--missing-code)."
        )
    suspected = {folded(_code(code)) for x in used for code in x.codes}
    if unplaced := [code for code in roles.missing_codes if folded(code) not in suspected]:
        questions["other_codes"] = (
            f"In which columns does {listing(unplaced)} mean missing? It stands out in none that has a role. List it "
            "for each under `missing_codes` in [data]."
        )
    if not roles.missing and (blank := [x for x in modelled if x.missing]):
        questions["missing"] = (
            f"What should be done about the missing values in {_names(blank, lambda x: f'{x.name} ({x.missing:,})')}? "
            f"Give each a `missing` rule (--missing): {listing(RULES)}."
        )
    if shape.gaps and not roles.missing:
        questions["gaps"] = (
            f'{counted(shape.gaps, "person skips", "people skip")} a period. In [data], say gaps = "carry" to repeat '
            'their last values, or "censor" (--missing).'
        )
    return questions


def _notes(
    shape: Shape, roles: Roles, used: list[Profile], endings: list[Profile], period_length: float | None
) -> list[str]:
    notes, columns = [], list(shape.columns.values())
    spare = [x for x in columns if x.is_usable and x not in used and x.name not in roles.ignore]
    if roles.confounders == "all":
        notes.append(
            "As asked, every other column is a confounder, in the table's order. Remove any that was measured after "
            "the treatment."
        )
    elif roles.confounders is not None and not roles.confounders:
        notes.append("As asked, nothing is adjusted for. If treatment was randomised, give it a `probability`.")
    if shifted := [pattern for pattern in shape.wide.values() if "{t+1}" in pattern]:
        notes.append(f"By their numbers or values, {listing(shifted)} give the state at the next visit, hence the +1.")
    if shape.kind == "single" and shape.wide:
        notes.append(
            f"Numbered columns: {listing(shape.wide.values(), 6)}. If the numbers are periods, declare them under "
            f"[data.wide], or give init a name such as {next(iter(shape.wide))} for a role."
        )
    if period_length and not roles.period_length:
        notes.append(f"{roles.duration} is cut into periods of {period_length:g}. Change `period_length` to suit.")
    if not roles.duration and (
        times := [x for x in _named(_DURATION, spare) if x.form in ("whole", "number") and not _changes(x)]
    ):
        notes.append(
            f"If people were followed for different times, an event needs its `duration` (--duration), such as "
            f"{_names(times)}."
        )
    if not roles.censoring and (lost := [x for x in _named(_CENSORING, spare) if x.form == "flag"]):
        notes.append(f"Perhaps censoring (--censoring), if 1 means that the outcome is unknown: {_names(lost)}.")
    if endings:
        notes.append(
            f"Known only at the end, so no confounder: {_names(endings, lambda x: f'{x.name} ({_comment(x)})')}."
        )
    for form in dict.fromkeys(x.form for x in columns if not x.is_usable):
        alike = [x for x in columns if x.form == form]
        more = " `treatwise cohort` builds periods from dated events." * (form == "date")
        notes.append(f"Left out, as {alike[0].description}: {listing((x.name for x in alike), 30)}.{more}")
    return notes
