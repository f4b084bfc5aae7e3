"""Fit the reader. Each stage learns from the stage before's scores on articles that it was not fitted to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from treatwise.errors import InputError
from treatwise.evidence.article import Article, Question
from treatwise.evidence.direction import stages
from treatwise.evidence.direction.arms import Query
from treatwise.evidence.direction.candidates import Candidates, shortlist
from treatwise.evidence.direction.corpus import Prompt, is_hit, read_archive, read_prompts
from treatwise.evidence.direction.forest import Forest
from treatwise.evidence.direction.index import Index, index_article
from treatwise.evidence.direction.learners import FOLDS, Lesson, Mask, boost, regress
from treatwise.evidence.direction.statement import BUCKETS, reversal
from treatwise.evidence.direction.weights import Array, Weights, to_files
from treatwise.models.scikit import penalty

Progress = Callable[[str], None]

UNBIASED_WEIGHT = 1.5  # for `v2`; the other labelled prompts were kept because the abstract answers them
FALSE_ABSTENTIONS = 0.015


@dataclass(frozen=True)
class Case:
    prompt: Prompt
    query: Query
    swapped: bool
    candidates: Candidates
    hits: dict[int, bool]  # by position in the article

    @property
    def fold(self) -> int:
        return self.prompt.pmcid % FOLDS

    @property
    def weight(self) -> float:
        return UNBIASED_WEIGHT if self.prompt.subset == "v2" else 1.0

    @property
    def answer(self) -> int:
        """Increased, decreased or no difference (0 to 2) for the experimental arm; -1 without a label."""
        order = ["decreased", "increased"] if self.swapped else ["increased", "decreased"]
        return -1 if self.prompt.label is None else [*order, "no_difference"].index(self.prompt.label)


@dataclass(frozen=True)
class Fit:
    """The weights, and each prompt's results from the folds that left its article out."""

    weights: Weights
    cases: list[Case]
    chances: Array
    first_is_hit: Mask
    abstentions: dict[str, float]


def train(data: Path, progress: Progress | None = None) -> dict[str, bytes]:
    """The files of a model folder, from the training split of the Evidence Inference data set."""
    report = progress or (lambda _: None)
    prompts = read_prompts(data / "train.jsonl.gz") + read_prompts(data / "train_evidence_only.jsonl.gz")
    report("Reading the articles")
    return to_files(fit(prompts, read_archive(data / "articles_train.tar.xz"), report).weights)


def fit(prompts: list[Prompt], articles: dict[int, Article], report: Progress) -> Fit:
    prompts = [prompt for prompt in prompts if prompt.pmcid in articles and articles[prompt.pmcid].passages]
    if len({(prompt.pmcid % FOLDS, prompt.label) for prompt in prompts if prompt.label}) < 3 * FOLDS:
        raise InputError("Too few labelled prompts have an article. Give the whole Evidence Inference training split.")
    with threadpool_limits(1):
        report("Finding the arms and the candidate passages")
        indexes = {pmcid: index_article(articles[pmcid]) for pmcid in sorted({prompt.pmcid for prompt in prompts})}
        orientation = fit_orientation(prompts, indexes)
        cases = [make_case(prompt, indexes[prompt.pmcid], orientation) for prompt in prompts]
        report("Fitting the passage ranker")
        rankers, rough = fit_ranker(cases)
        readings = [stages.read_closely(c.query, c.candidates, r) for c, r in zip(cases, rough, strict=True)]
        report("Fitting the direction")
        wording, heads, verdicts, worded = fit_verdicts(cases, readings)
        reranker, ranks = fit_reranker(cases, readings, verdicts, worded)
        pooling, chances = fit_pooling(cases, np.array(list(map(stages.pooled, readings, ranks, verdicts))))
        report("Fitting when to abstain")
        relevance, threshold, abstentions = fit_relevance(cases, rough, rankers, orientation)
    forests = {"ranker": rankers[-1], "reranker": reranker, **heads, "relevance": relevance}
    first = [case.hits[r.places[s.argmax()]] for case, r, s in zip(cases, readings, ranks, strict=True)]
    return Fit(Weights(orientation, wording, forests, pooling, threshold), cases, chances, np.array(first), abstentions)


def fit_orientation(prompts: list[Prompt], indexes: dict[int, Index]) -> Array:
    """The doctors mostly wrote the experimental arm as the intervention, which teaches how to tell it."""
    arms = dict.fromkeys((p.pmcid, p.question.intervention, p.question.comparator) for p in prompts)
    contrasts = np.array([stages.arm_contrast(indexes[pmcid], first, second) for pmcid, first, second in arms])
    model = LogisticRegression(**penalty(0.3), fit_intercept=False, max_iter=500)
    return model.fit(np.r_[contrasts, -contrasts], np.repeat([1, 0], len(contrasts))).coef_[0]


def make_case(prompt: Prompt, index: Index, orientation: Array) -> Case:
    query, swapped = stages.orient(index, prompt.question, orientation)
    candidates = shortlist(query)
    hits = {at: is_hit(index.article.passages[at].text, prompt.evidence) for at in candidates.places}
    return Case(prompt, query, swapped, candidates, hits)


def _by_case(rows: Array, places: list[list[int]]) -> list[Array]:
    return np.split(rows, np.cumsum([len(some) for some in places])[:-1])


def _evidence_lesson(cases: list[Case], places: list[list[int]]) -> Lesson:
    sizes = [len(some) for some in places]
    hits = np.array([case.hits[at] for case, some in zip(cases, places, strict=True) for at in some])
    # The abstract answers few unlabelled prompts, so they offset the labelled ones' lean towards it.
    weights = np.repeat([case.weight if case.prompt.label else 0.5 for case in cases], sizes)
    return Lesson(hits, weights, np.repeat([case.fold for case in cases], sizes))


def _heads(cases: list[Case]) -> list[tuple[Mask, Mask]]:
    """Is there a significant difference, and is it an increase? For each, the answers and the cases that have one."""
    answers = np.array([case.answer for case in cases])
    return [(answers != 2, answers >= 0), (answers == 0, (answers == 0) | (answers == 1))]


def fit_ranker(cases: list[Case]) -> tuple[list[Forest], list[Array]]:
    places = [case.candidates.places for case in cases]
    features = np.concatenate([case.candidates.features for case in cases], dtype=float)
    forests, held_out = boost(features, _evidence_lesson(cases, places), rounds=140, leaves=31, rate=0.1)
    return forests, _by_case(held_out, places)


def fit_verdicts(
    cases: list[Case], readings: list[stages.Reading]
) -> tuple[Array, dict[str, Forest], list[Array], list[Array]]:
    """The wording's weights and the two forests; each passage's verdicts, and how far it is worded like evidence."""
    places = [reading.places for reading in readings]
    sizes, evidence = [len(some) for some in places], _evidence_lesson(cases, places)
    # A passage teaches as far as a doctor marked it or the ranker trusts it: unmarked ones often repeat the finding.
    trust = 1.5 * evidence.targets + np.concatenate([softmax(reading.rough) for reading in readings])
    trust *= evidence.weights * (trust > 0.02)
    significance, direction = (
        Lesson(np.repeat(answers, sizes), trust * np.repeat(known, sizes), evidence.folds)
        for answers, known in _heads(cases)
    )
    subjects = np.concatenate([reading.subjects for reading in readings])
    direction = replace(direction, targets=direction.targets == (subjects > 0))

    hashes = [some for reading in readings for some in reading.hashes]
    starts = np.r_[0, np.cumsum([len(some) for some in hashes])]
    columns = np.fromiter(chain(*hashes), dtype=np.int32)
    grams = sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape=(len(hashes), BUCKETS))
    coefficients, wording = zip(
        regress(grams, significance, 0.08),
        regress(grams, direction, 0.08),
        regress(grams, evidence, 0.024),
        strict=True,
    )
    features = np.concatenate([stages.verdict_features(reading) for reading in readings])
    sure, significant = boost(features, significance, rounds=350, leaves=16, rate=0.05)
    up, upward = boost(*_with_reversals(readings, features, direction), rounds=350, leaves=16, rate=0.05)
    verdicts = np.stack([np.c_[significant, upward[: len(features)]], np.column_stack(wording[:2])], axis=2)
    heads = {"significance": sure[-1], "direction": up[-1]}
    return np.column_stack(coefficients), heads, _by_case(verdicts, places), _by_case(wording[2], places)


def _with_reversals(readings: list[stages.Reading], features: Array, lesson: Lesson) -> tuple[Array, Lesson]:
    """Add each passage that states a direction as if the trial had gone the other way.

    Published trials mostly favour the new treatment. Without these, a forest expects less nausea whatever the
    numbers say, and misses harms.
    """
    named = [row for reading in readings for row in reading.named]
    stated = np.flatnonzero((lesson.weights > 0) & np.array([row["votes"] != 0 for row in named]))
    turned = features[stated]
    turned[:, : len(named[0])] = np.reshape([list(reversal(named[k]).values()) for k in stated], (-1, len(named[0])))
    return np.r_[features, turned], Lesson(
        np.r_[lesson.targets, ~lesson.targets[stated]],
        np.r_[lesson.weights, 0.6 * lesson.weights[stated]],
        np.r_[lesson.folds, lesson.folds[stated]],
    )


def fit_reranker(
    cases: list[Case], readings: list[stages.Reading], verdicts: list[Array], worded: list[Array]
) -> tuple[Forest, list[Array]]:
    places = [reading.places for reading in readings]
    questions = np.repeat(np.arange(len(cases)), [len(some) for some in places])
    lesson = replace(_evidence_lesson(cases, places), questions=questions)
    features = np.concatenate(list(map(stages.rerank_features, readings, verdicts, worded)))
    forests, held_out = boost(features, lesson, rounds=280, leaves=14, rate=0.04)
    return forests[-1], _by_case(held_out, places)


def fit_pooling(cases: list[Case], pooled: Array) -> tuple[Array, Array]:
    """Fitted to held-out scores, this last regression also calibrates the probabilities."""
    weights, folds = np.array([case.weight for case in cases]), np.array([case.fold for case in cases])
    chances = np.zeros((len(cases), 3))
    for fold in range(FOLDS + 1):
        columns = []
        for head, (answers, known) in enumerate(_heads(cases)):
            used = known & (folds != fold)
            model = LogisticRegression(**penalty(0.3), fit_intercept=False, max_iter=1000)
            columns.append(model.fit(pooled[used, :, head], answers[used], sample_weight=weights[used]).coef_[0])
        pooling = np.column_stack(columns)
        for number in np.flatnonzero(folds == fold):
            chances[number] = stages.probabilities(pooled[number], pooling)
    return pooling, chances


def mismatched(prompt: Prompt, other: Prompt) -> dict[str, Question]:
    """Questions that `prompt`'s article should not answer, made with a prompt about another article."""
    mine, theirs = prompt.question, other.question
    return {
        "wrong article": theirs,
        "wrong outcome": Question(mine.intervention, mine.comparator, theirs.outcome),
        "wrong arms": Question(theirs.intervention, theirs.comparator, mine.outcome),
    }


def fit_relevance(
    cases: list[Case], rough: list[Array], rankers: list[Forest], orientation: Array
) -> tuple[Forest, float, dict[str, float]]:
    rows = [stages.relevance_features(case.candidates, ranks) for case, ranks in zip(cases, rough, strict=True)]
    kinds, folds = ["answerable"] * len(cases), [case.fold for case in cases]
    draws = np.random.default_rng(1).integers(len(cases), size=len(cases))
    for number, (case, draw) in enumerate(zip(cases, draws, strict=True)):
        if number % 2 or cases[draw].prompt.pmcid == case.prompt.pmcid:
            continue
        kind, question = list(mismatched(case.prompt, cases[draw].prompt).items())[number % 3]
        candidates = shortlist(stages.orient(case.query.index, question, orientation)[0])
        ranks = rankers[case.fold](candidates.features.astype(float))
        rows.append(stages.relevance_features(candidates, ranks))
        kinds.append(kind)
        folds.append(case.fold)
    kind_of = np.array(kinds)
    answerable = kind_of == "answerable"
    lesson = Lesson(answerable, np.ones(len(rows)), np.array(folds))
    forests, held_out = boost(np.array(rows), lesson, rounds=200, leaves=12, rate=0.06)
    threshold = float(np.quantile(held_out[answerable], FALSE_ABSTENTIONS))
    return forests[-1], threshold, {kind: float((held_out[kind_of == kind] < threshold).mean()) for kind in set(kinds)}
