"""Which treatment is best for this patient, and how do we know?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treatwise.errors import InputError
from treatwise.version import __version__

if TYPE_CHECKING:
    from treatwise.decision.loading import load_model
    from treatwise.decision.patients import NotApplicable
    from treatwise.explanation import Range, explain
    from treatwise.workflows.apply import apply, load_policy
    from treatwise.workflows.cohort import CohortResult, cohort
    from treatwise.workflows.decide import Decision, decide, decide_table
    from treatwise.workflows.draft import draft_model
    from treatwise.workflows.evidence import ask, review
    from treatwise.workflows.icu.benchmark import icu_benchmark
    from treatwise.workflows.icu.check import icu_check
    from treatwise.workflows.icu.cluster import icu_cluster
    from treatwise.workflows.icu.cohort import icu_cohort
    from treatwise.workflows.icu.plan import icu_plan
    from treatwise.workflows.icu.predict import icu_predict
    from treatwise.workflows.icu.ratings import icu_ratings
    from treatwise.workflows.icu.reading import read_icu
    from treatwise.workflows.init import init
    from treatwise.workflows.learn import LearnResult, learn
    from treatwise.workflows.notes import extract
    from treatwise.workflows.notes_explain import explain_note
    from treatwise.workflows.notes_sample import sample_notes
    from treatwise.workflows.pool import pool
    from treatwise.workflows.score import score
    from treatwise.workflows.study import StudyResult, check, study

# Each name is imported when first used, so that the command line starts without NumPy.
_HOMES = {
    "decision.loading": ("load_model",),
    "decision.patients": ("NotApplicable",),
    "explanation": ("Range", "explain"),
    "workflows.apply": ("apply", "load_policy"),
    "workflows.cohort": ("CohortResult", "cohort"),
    "workflows.draft": ("draft_model",),
    "workflows.evidence": ("ask", "review"),
    "workflows.icu.check": ("icu_check",),
    "workflows.icu.cluster": ("icu_cluster",),
    "workflows.icu.cohort": ("icu_cohort",),
    "workflows.icu.predict": ("icu_predict",),
    "workflows.icu.plan": ("icu_plan",),
    "workflows.icu.ratings": ("icu_ratings",),
    "workflows.icu.reading": ("read_icu",),
    "workflows.icu.benchmark": ("icu_benchmark",),
    "workflows.init": ("init",),
    "workflows.notes": ("extract",),
    "workflows.notes_explain": ("explain_note",),
    "workflows.notes_sample": ("sample_notes",),
    "workflows.pool": ("pool",),
    "workflows.learn": ("LearnResult", "learn"),
    "workflows.decide": ("Decision", "decide", "decide_table"),
    "workflows.score": ("score",),
    "workflows.study": ("StudyResult", "check", "study"),
}

__all__ = [
    "CohortResult",
    "Decision",
    "InputError",
    "LearnResult",
    "NotApplicable",
    "Range",
    "StudyResult",
    "__version__",
    "apply",
    "ask",
    "check",
    "cohort",
    "decide",
    "decide_table",
    "draft_model",
    "explain",
    "explain_note",
    "extract",
    "icu_benchmark",
    "icu_check",
    "icu_cluster",
    "icu_cohort",
    "icu_plan",
    "icu_predict",
    "icu_ratings",
    "init",
    "learn",
    "load_model",
    "load_policy",
    "pool",
    "read_icu",
    "review",
    "sample_notes",
    "score",
    "study",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"treatwise.{module}"), name)
    raise AttributeError(f"module 'treatwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
