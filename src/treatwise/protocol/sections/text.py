"""The keys of [text.NAME]."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from treatwise.schema import Section

MAX_COMPONENTS = 300
Words = Annotated[list[Annotated[str, Field(pattern=r"\w", max_length=200)]], Field(min_length=1, max_length=1_000)]


class PlanTreatment(Section):
    """How a treatment is read from the plan."""

    words: dict[str, Words] = Field(min_length=1, max_length=100)  # by level
    otherwise: str  # the level where the plan gives none of those

    @model_validator(mode="after")
    def _one_level_a_word(self) -> Self:
        owners: dict[str, str] = {}
        for level, words in self.words.items():
            for word in words:
                if (owner := owners.setdefault(word.casefold(), level)) != level:
                    raise ValueError(f"'{word}' is a word of both {owner} and {level}. Keep one.")
        if self.words.keys() == {self.otherwise}:
            raise ValueError("`otherwise` is the level where none of the `words` is given, so it must be another.")
        return self


class Text(Section):
    role: Literal["baseline", "covariate", "follow_up"] = "baseline"
    path: str | None = None
    column: str | None = None
    features: Literal["tfidf", "embedding"] | None = None
    model: str | None = None
    components: int | None = Field(default=None, ge=1, le=MAX_COMPONENTS)
    fields: list[str] | dict[str, str] = Field(default=[], max_length=200)
    definitions: str | None = None
    unmentioned: dict[str, str | float | bool] = {}
    plan: dict[str, PlanTreatment] = {}
    keep_plan: bool = False
    plan_headings: Words | None = None  # besides the usual ones
    plan_phrases: Words | None = None  # a sentence with one is part of the plan
    known_phrases: Words | None = None  # these may give the treatment away, and were known before the decision
    lost: Words | None = None  # likewise, phrases that say that somebody was not followed
    checked: str | None = None  # the sheet from `notes sample`, filled in
    missing: Literal["indicator", "exclude", "carry"] | None = None

    @property
    def field_columns(self) -> dict[str, str]:
        """The field that each column holds."""
        return self.fields if isinstance(self.fields, dict) else {name: name for name in self.fields}

    @model_validator(mode="after")
    def _keys_suit_each_other(self) -> Self:
        if self.role == "follow_up":
            of_plans = {"plan", "plan_headings", "plan_phrases", "known_phrases", "keep_plan"}
            for key in sorted(self.model_fields_set & {"features", "components", "missing", *of_plans}):
                raise ValueError(f"a follow-up note gives outcomes and is never an input, so it takes no `{key}`.")
            if not self.fields:
                raise ValueError("name the `fields` to read from the follow-up notes.")
        elif self.lost:
            raise ValueError('`lost` goes with role = "follow_up".')
        if not (self.features or self.fields or self.plan):
            raise ValueError(
                'say what to take from it: features = "tfidf" (no model), features = "embedding" (a local model), '
                "named `fields`, or a treatment from its `plan`."
            )
        if self.checked and not self.plan and self.role != "follow_up":
            raise ValueError("`checked` corrects a treatment from the `plan`, or outcomes from follow-up notes.")
        if self.model and self.features != "embedding":
            raise ValueError('`model` goes with features = "embedding".')
        if self.missing == "carry" and self.role != "covariate":
            raise ValueError('missing = "carry" goes with role = "covariate".')
        if self.keep_plan and self.plan:
            raise ValueError("a plan that gives the treatment cannot be an input too. Remove `keep_plan`.")
        for name in sorted(self.unmentioned.keys() - self.field_columns.keys()):
            raise ValueError(f"`unmentioned` names '{name}', which is not among the `fields`.")
        return self
