"""What a study finds, as plain values. `results.json` is this, written out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from treatwise.estimation.sensitivity.findings import Sensitivity
from treatwise.models.conditional import ModelSummary
from treatwise.records.blanks import Blanks

if TYPE_CHECKING:
    from treatwise.protocol.texts import TextSummary

FORMAT = 1


@dataclass(frozen=True)
class Estimate:
    outcome: str
    method: str
    strategy: str
    time: int | None
    estimate: float | None
    low: float | None
    high: float | None
    monte_carlo_error: float | None = None
    reason: str | None = None  # why there is no estimate
    flags: tuple[str, ...] = ()  # the names of the diagnostics that it fails


@dataclass(frozen=True)
class Contrast:
    outcome: str
    method: str
    strategy: str
    reference: str
    time: int | None
    measure: Literal["difference", "ratio"]
    estimate: float | None
    low: float | None
    high: float | None
    monte_carlo_error: float | None = None
    reason: str | None = None
    flags: tuple[str, ...] = ()  # failed by the strategy or by the reference


@dataclass(frozen=True)
class Diagnostic:
    """A check. With no `strategy`, it bears on every strategy of its outcome and method."""

    name: str
    outcome: str
    method: str
    strategy: str | None
    passed: bool
    value: float | None
    limit: float | None
    message: str


@dataclass(frozen=True)
class Parameter:
    """A coefficient of a structural model."""

    outcome: str
    method: str
    name: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Compared:
    """One value for a strategy, and its difference from the reference's."""

    method: str
    strategy: str
    estimate: float | None
    low: float | None
    high: float | None
    difference: float | None
    difference_low: float | None
    difference_high: float | None
    reason: str | None
    flags: tuple[str, ...]


@dataclass(frozen=True)
class RestrictedMean(Compared):
    outcome: str
    kind: str  # time_free of the event or, with a competing event, time_lost to it
    horizon: float  # in the study's `time_unit`, like the values


@dataclass(frozen=True)
class SubgroupEffect(Compared):
    """The result at the end of follow-up in a subgroup."""

    outcome: str
    subgroup: str
    people: int
    versus_first: float | None  # its difference less the first subgroup's
    versus_first_low: float | None
    versus_first_high: float | None


@dataclass(frozen=True)
class UtilityRank(Compared):
    rank: int | None
    probability_best: float | None


@dataclass(frozen=True)
class Draws:
    """Bootstrap values, replicates by times. Replicate k is the same resample in every entry; null if it failed."""

    outcome: str
    method: str
    strategy: str
    values: list[list[float | None]]


@dataclass(frozen=True)
class OutcomeSummary:
    name: str
    label: str
    type: str
    unit: str | None
    estimand: Literal["risk", "cumulative_incidence", "probability", "mean"]
    competing: str | None
    if_competing: float | str | None
    signed: bool  # it takes negative values, so a ratio of its means says little
    periods: int
    times: list[int | None]
    people: int
    person_periods: int
    endings: dict[str, int]  # people by how follow-up ended: the lower-case names of `Ending`
    excluded: int  # people left out for a blank outcome
    set_aside: int  # rows after the end of follow-up
    desirable: bool = False  # the event, or a higher value, is wanted


@dataclass(frozen=True)
class StrategySummary:
    name: str
    label: str
    description: str


@dataclass(frozen=True)
class StudyDesign:
    """The target trial, as the protocol states it."""

    title: str
    note: str | None
    eligibility: dict[str, str]
    baseline: list[str]
    covariates: list[str]
    treatments: list[str]
    randomised: list[str]
    one_decision: bool  # treatment is chosen at time zero only
    strategies: list[StrategySummary]
    reference: str
    methods: list[str]
    time: str | None
    period_length: float | None  # in `time_unit`s, where the protocol gives one
    time_unit: str | None
    bootstrap: int
    simulations: int
    truncate: float | None
    labels: dict[str, str] = field(default_factory=dict)  # of the covariates and treatments that have one
    learner: str = "glm"  # of dr and tmle
    folds: int | None = None  # where a learner is cross-fitted
    imputations: int | None = None
    weights: str | None = None
    cluster: str | None = None
    target: str | None = None  # the name of the target population's table
    subgroups: dict[str, str] = field(default_factory=dict)
    utility: dict[str, str | float] | None = None
    intervals: dict[str, str] = field(default_factory=dict)  # by method: bootstrap, influence or imputation
    texts: "list[TextSummary]" = field(default_factory=list)


@dataclass(frozen=True)
class FlowStep:
    label: str
    excluded: int
    remaining: int


@dataclass(frozen=True)
class BaselineRow:
    """A variable at time zero in each group: its mean and sd or, for a level, its share."""

    variable: str
    level: str | None
    means: list[float | None]
    sds: list[float | None]


@dataclass(frozen=True)
class PopulationSummary:
    people_read: int
    rows_read: int
    flow: list[FlowStep]
    missing: list[Blanks]
    groups: list[str]  # everybody, then each level of the first treatment at time zero
    group_sizes: list[int]
    baseline: list[BaselineRow]
    attrition: list[FlowStep] = field(default_factory=list)  # the steps that made the table; the first is everyone
    levels: dict[str, list[str]] = field(default_factory=dict)  # of each confounder that has them, the reference first


@dataclass(frozen=True)
class FittedModel:
    outcome: str
    role: str  # covariate, treatment, propensity, censoring, competing event or outcome
    summary: ModelSummary
    clipped: float | None = None  # the share of natural-course draws moved to the edge of the range
    added: list[str] = field(default_factory=list)  # products that the data showed a default model to need
    #: Of the terms that read a treatment, in a one-period model of an event where some read a confounder too.
    effect_covariance: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Course:
    """A mean in each period among those still event-free; for the outcome, its cumulative value."""

    outcome: str
    variable: str
    observed: list[float | None]  # weighted for censoring
    simulated: list[float | None]
    sd: float | None = None  # of a covariate or treatment, over all rows


@dataclass(frozen=True)
class Adherence:
    """How much of the data speaks to a strategy, by period."""

    outcome: str
    strategy: str
    followers: list[int]
    effective_sample_size: list[float] | None = None  # the rest only where there are weights
    weight_p99: list[float] | None = None  # followers' weights have mean 1 in each period
    weight_max: list[float] | None = None
    intervened: float | None = None  # the share of simulated people whose treatment it ever changes


@dataclass(frozen=True)
class Balance:
    """The standardised difference between a strategy's followers and everybody who could have followed it."""

    outcome: str
    strategy: str
    variable: str
    before: float
    after: float


@dataclass(frozen=True)
class TextOverlap:
    """How well a cross-fitted model tells the treatment, from the table alone or with the text too."""

    treatment: str
    with_text: bool
    decisions: int
    guessed: float  # the share of decisions in which the likeliest level was the one given
    thin: float  # the share in which some level is almost never given
    effective_share: float  # of the sample, for comparing every level by weighting


@dataclass(frozen=True)
class Provenance:
    version: str
    seed: int
    data_sha256: str
    protocol_sha256: str
    data: str  # the file's name, without its folder
    protocol: dict[str, object]  # every key that was given


@dataclass(frozen=True)
class Results:
    design: StudyDesign
    outcomes: list[OutcomeSummary]
    population: PopulationSummary
    provenance: Provenance
    notes: list[str]
    estimates: list[Estimate] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    models: list[FittedModel] = field(default_factory=list)
    natural_course: list[Course] = field(default_factory=list)
    adherence: list[Adherence] = field(default_factory=list)
    balance: list[Balance] = field(default_factory=list)
    draws: list[Draws] = field(default_factory=list)
    parameters: list[Parameter] = field(default_factory=list)
    restricted_means: list[RestrictedMean] = field(default_factory=list)
    subgroups: list[SubgroupEffect] = field(default_factory=list)
    utilities: list[UtilityRank] = field(default_factory=list)
    sensitivity: Sensitivity | None = None
    text_overlap: list[TextOverlap] = field(default_factory=list)
    format: int = FORMAT

    def last_time(self, outcome: OutcomeSummary, method: str) -> int | None:
        """The end of the method's follow-up. Sequential trials may stop before the data do."""
        section = self.provenance.protocol.get("trials") if method == "trials" else None
        return outcome.times[: section.get("followup") if isinstance(section, dict) else None][-1]
