"""Refuses a model file whose tables do not fit together."""

from treatwise.decision import schema
from treatwise.decision.life import SEXES, LifeTable
from treatwise.errors import InputError, listing, suggestion


def check_names(file: schema.ModelFile) -> None:
    seen = set[str]()
    aliases = [alias for field in file.patient.values() for alias in field.aliases]
    for name in [*file.patient, *aliases, *file.inputs, *file.preferences, *file.define]:
        if name.casefold() in seen:
            raise InputError(f"the name '{name}' is used twice among fields, inputs, preferences and definitions.")
        seen.add(name.casefold())
    named = {f"[outcomes.{name}.effects]": outcome.effects.keys() for name, outcome in file.outcomes.items()}
    rules = file.guideline.rules if file.guideline else []
    for key, options in {**named, "[guideline]": {rule.option for rule in rules if rule.option is not None}}.items():
        for name in options - file.options.keys():
            raise InputError(f"{key} '{name}' is not an option. {suggestion(name, file.options)}")
    for name in set(file.trial_outcomes) - file.outcomes.keys():
        raise InputError(f"trial_outcomes: '{name}' is not an outcome. {suggestion(name, file.outcomes)}")


def check_deaths(file: schema.ModelFile) -> None:
    """Refuse a model in which one death could be counted twice."""
    outcomes, life = file.outcomes, file.life
    all_causes = [name for name, outcome in outcomes.items() if outcome.death]
    killing = [name for name, o in outcomes.items() if o.fatal or o.mortality_ratio is not None]
    if all_causes and (killing or len(all_causes) > 1):
        raise InputError(
            f"'{all_causes[0]}' is death from any cause, so it already holds the deaths from "
            f"{listing([*killing, *all_causes[1:]])}. Model deaths either by cause or all together."
        )
    if all_causes and outcomes[all_causes[0]].years not in (None, file.time.horizon):
        raise InputError(f"[outcomes.{all_causes[0]}] death from any cause must cover the whole horizon.")
    if life.table and not all_causes and any(o.fatal for o in outcomes.values()) and life.modelled_share is None:
        raise InputError(
            f"[life] the table already holds deaths from {listing(killing)}. Give `modelled_share`, the share of "
            "its deaths that those outcomes cause (0 if only treatment causes them), so that each counts once."
        )
    if not life.table and any(outcome.mortality_ratio is not None for outcome in outcomes.values()):
        raise InputError("`mortality_ratio` multiplies a life table's rates. Give [life] a `table`.")
    if life.years is not None and life.years < file.time.horizon:
        raise InputError("[life] `years` must be at least the horizon.")


def check_benefits(file: schema.ModelFile) -> None:
    """Refuse a wanted outcome that the calculation could only count as a harm."""
    for name, outcome in file.outcomes.items():
        if outcome.good and outcome.utility is not None and outcome.loss is None and file.life.quality == 1:
            raise InputError(
                f"[outcomes.{name}] it is `good`, but life without it has a quality of 1, so it can gain nothing. "
                "Give [life] `quality`, the quality of life without it."
            )


def check_life_fields(file: schema.ModelFile, table: LifeTable) -> None:
    life, fields = file.life, file.patient
    age, sex = fields.get(life.age), fields.get(life.sex)
    if not (age and age.range and age.range[0] >= table.youngest and not age.optional):
        raise InputError(f"[life] needs a required field '{life.age}' whose range starts at {table.youngest} or more.")
    if not (sex and {level.casefold() for level in sex.levels} <= SEXES and sex.levels and not sex.optional):
        raise InputError(f"[life] needs a required field '{life.sex}' with the levels female and male, or F and M.")
