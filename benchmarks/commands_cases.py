"""What benchmarks/commands.py times: each command with its library call, and then other ways for an input to grow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import treatwise as tw

ASKED = "exemplin", "placebo", "stroke"
QUESTION = "--intervention {} --comparator {} --outcome {}".format(*ASKED)
ROLES = {"treatment": "drug", "outcome": "death", "confounders": "all"}


@dataclass(frozen=True)
class Case:
    """`inputs` names a function of commands_inputs.py. The first of `sizes` is the one that is multiplied by ten."""

    name: str
    about: str
    inputs: str
    call: Callable[[], object] | None
    options: str | None = None  # what follows the name on the command line; None for a library call alone
    sizes: dict[str, Any] = field(default_factory=dict)
    command: str | None = None  # where that is not the name

    @property
    def words(self) -> list[str]:
        return f"{self.command or self.name} {self.options}".split()


def _module(name: str) -> Any:
    return import_module(f"treatwise.{name}")


def _search_tree() -> object:
    import numpy as np

    return _module("learning").search_tree(*np.load("arrays.npz").values(), 2)


def _explain() -> object:
    factors = [f"factor {k}" for k in range(20)]
    return tw.explain(lambda x: sum(x.values()) > 2, dict.fromkeys(factors, 0), {name: [1] for name in factors})


def _explain_note() -> object:
    return tw.explain_note(Path("case.txt").read_text(), lambda text: "yes" if "smoker" in text else "no")


def _study() -> object:
    return tw.study("protocol.toml", out="out", jobs=1)


def _learn() -> object:
    return tw.learn("protocol.toml", out="out", jobs=1)


def _init() -> object:
    return tw.init("cohort.csv", out="out/protocol.toml", **ROLES)


def _extract() -> object:
    return tw.extract("notes.csv", out="out/fields.csv", jobs=1)


def _ask() -> object:
    return tw.ask("articles/PMC1.nxml", *ASKED)


# fmt: off
COMMANDS = (
    Case("help", "", "nothing", None, "", command="--help"),
    Case("example", "`activity`", "nothing", None, "activity out"),
    Case("demo", "", "nothing", None, "--out out --jobs 1"),
    Case("cohort", "{:,} people's events", "events", lambda: tw.cohort("cohort.toml", out="out/cohort.csv", jobs=1),
         "cohort.toml --out out/cohort.csv --jobs 1", {"people": 5_000}),
    Case("init", "{:,} people, 5 periods", "followed", _init,
         "cohort.csv --out out/protocol.toml --treatment drug --outcome death --confounders all", {"people": 10_000}),
    Case("init model", "a pooled result", "pooled", lambda: tw.draft_model("pooled.json", out="out/decision.toml"),
         "pooled.json --out out/decision.toml", command="init"),
    Case("check", "{:,} people, 5 periods", "followed", lambda: tw.check("protocol.toml"),
         "protocol.toml", {"people": 10_000}),
    Case("study", "{:,} people, 5 periods, 3 methods, 30 replicates", "followed", _study,
         "protocol.toml --out out --jobs 1", {"people": 5_000, "replicates": 30}),
    Case("learn", "{:,} people, a tree", "treated", _learn, "protocol.toml --out out --jobs 1", {"people": 5_000}),
    Case("apply", "{:,} people", "with_policy", lambda: tw.apply("policy.json", "cohort.csv", out="out/actions.csv"),
         "policy.json cohort.csv --out out/actions.csv", {"people": 20_000}),
    Case("decide", "one patient, with the aid", "patients",
         lambda: tw.decide("statin", "patient.json").save("out/aid.html"),
         "statin --patient patient.json --out out/aid.html"),
    Case("decide table", "{:,} patients", "patients",
         lambda: tw.decide_table("statin", "patients.csv", out="out/answers.csv"),
         "statin --patient patients.csv --out out/answers.csv", {"people": 10_000}, "decide"),
    Case("serve", "until the first page", "nothing", None, "--port 0"),
    Case("score", "{:,} patients, `pce`", "patients", lambda: tw.score("pce", "patients.csv", out="out/scores.csv"),
         "pce patients.csv --out out/scores.csv", {"people": 10_000}),
    Case("evidence ask", "an article of {:,} paragraphs", "articles", _ask,
         f"articles/PMC1.nxml {QUESTION}", {"paragraphs": 40}),
    Case("evidence batch", "{:,} articles, 4 questions each", "articles",
         lambda: _module("workflows.evidence").batch("questions.jsonl", "articles", out="out/answers.jsonl", jobs=1),
         "questions.jsonl --articles articles --out out/answers.jsonl --jobs 1", {"count": 4}),
    Case("evidence search", "{:,} articles", "articles",
         lambda: _module("workflows.evidence").search("articles", "stroke", jobs=1),
         "articles stroke --jobs 1", {"count": 50}),
    Case("evidence pool", "{:,} studies", "studies", lambda: tw.pool("studies.csv", "rr"),
         "studies.csv --measure rr", {"count": 30}),
    Case("evidence review", "{:,} articles", "articles", lambda: tw.review("articles", *ASKED, out="out", jobs=1),
         f"articles {QUESTION} --out out --jobs 1", {"count": 10}),
    Case("evidence train", "{:,} short articles", "labelled_articles",
         lambda: _module("workflows.evidence").train(".", "out"), ". --out out", {"count": 40}),
    Case("notes extract", "{:,} notes of 2,000 characters", "notes", _extract,
         "notes.csv --out out/fields.csv --jobs 1", {"count": 50}),
    Case("notes explain", "a case of {:,} characters", "notes", _explain_note, "case.txt --list", {"characters": 800}),
    Case("notes sample", "{:,} people", "with_notes", lambda: tw.sample_notes("protocol.toml", out="out"),
         "protocol.toml --out out", {"people": 1_000}),
    Case("notes fields", "", "nothing", None, ""),
    Case("icu cohort", "{:,} stays", "stays", lambda: tw.icu_cohort("icu"), "icu", {"count": 250}),
    Case("icu cluster", "{:,} stays", "stays", lambda: tw.icu_cluster("icu", "out"), "icu --out out", {"count": 250}),
    Case("icu predict", "{:,} stays, every outcome", "stays",
         lambda: tw.icu_predict("icu", at="24h", out="out/stays.csv", jobs=1),
         "icu --at 24h --out out/stays.csv --jobs 1", {"count": 250}),
    Case("icu plan", "{:,} stays", "stays", lambda: tw.icu_plan("icu", "out", jobs=1),
         "icu --out out --jobs 1", {"count": 250}),
    Case("icu benchmark", "{:,} stays", "stays", lambda: tw.icu_benchmark("icu", "out", jobs=1),
         "icu --out out --jobs 1", {"count": 250}),
    Case("icu check", "{:,} orders", "orders", lambda: tw.icu_check("plan.txt", "patient.toml"),
         "plan.txt --patient patient.toml", {"count": 20}),
    Case("icu ratings", "{:,} plans, 3 raters", "ratings",
         lambda: tw.icu_ratings(["a.csv", "b.csv", "c.csv"], "key.csv"),
         "a.csv b.csv c.csv --key key.csv", {"plans": 200}),
)

CALLS = (
    Case("study periods", "{:,} periods of 2,000 people", "followed", _study, sizes={"periods": 10}),
    Case("study confounders", "{:,} time-varying confounders", "followed", _study, sizes={"columns": 3}),
    Case("study strategies", "{:,} strategies", "followed", _study, sizes={"strategies": 4}),
    Case("study levels", "{:,} levels of a confounder", "followed", _study, sizes={"levels": 10}),
    Case("init columns", "{:,} columns", "followed", _init, sizes={"unused": 50}),
    Case("learn effects", "{:,} people", "treated", _learn, sizes={"people": 2_000, "method": "effects"}),
    Case("learn linear", "{:,} people", "treated", _learn, sizes={"people": 2_000, "method": "linear"}),
    Case("learn qlearning", "{:,} episodes", "episodes", _learn, sizes={"people": 1_000}),
    Case("learn notes", "{:,} people's notes", "with_notes", _learn, sizes={"people": 600}),
    Case("search_tree", "{:,} people, 10 features, depth 2", "rewards", _search_tree, sizes={"people": 2_000}),
    Case("decide one", "one patient, with uncertainty and explanation", "patients",
         lambda: tw.decide("statin", "patient.json").answer),
    Case("explain", "20 factors", "nothing", _explain),
    Case("note length", "a note of {:,} characters", "notes", _extract, sizes={"characters": 20_000}),
    Case("article length", "an article of {:,} paragraphs", "articles", _ask, sizes={"paragraphs": 400}),
)
# fmt: on
