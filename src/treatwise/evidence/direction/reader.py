"""Answer a question from one article: the passages that bear on it, and the direction that they report."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from treatwise.evidence.article import Article, Question
from treatwise.evidence.direction import stages
from treatwise.evidence.direction.candidates import shortlist
from treatwise.evidence.direction.glossary import abbreviated
from treatwise.evidence.direction.index import index_article
from treatwise.evidence.direction.weights import Array, Weights, from_folder
from treatwise.evidence.findings import Direction, Evidence, Label

LABELS: tuple[Label, ...] = ("increased", "decreased", "no_difference")
_SHIPPED = Path(__file__).parent / "model"


class Reader:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights

    def direction(self, article: Article, question: Question) -> Direction:
        found = self._read(article, question)
        if found.abstained and (short := abbreviated(question.outcome, index_article(article))) != question.outcome:
            return self._read(article, replace(question, outcome=short))
        return found

    def _read(self, article: Article, question: Question) -> Direction:
        if not article.passages:
            return _finding(np.array([0.3, 0.3, 0.4]), True, [])
        weights, forests = self._weights, self._weights.forests
        query, swapped = stages.orient(index_article(article), question, weights.orientation)
        candidates = shortlist(query)
        rough = forests["ranker"](candidates.features.astype(float))
        relevance = forests["relevance"](stages.relevance_features(candidates, rough)[None])[0]

        reading = stages.read_closely(query, candidates, rough)
        wording = np.array([weights.wording[hashes].sum(axis=0) for hashes in reading.hashes])
        features = stages.verdict_features(reading)
        heads = np.column_stack([forests[name](features) for name in ("significance", "direction")])
        verdicts = np.stack([heads, wording[:, :2]], axis=2)
        ranks = forests["reranker"](stages.rerank_features(reading, verdicts, wording[:, 2]))
        chances = stages.probabilities(stages.pooled(reading, ranks, verdicts), weights.pooling)
        if stages.same_arms(question):
            chances[:2] = chances[:2].mean()
        elif swapped:
            chances = chances[[1, 0, 2]]

        order = np.argsort(-ranks, kind="stable")
        # The reranker's scores only order the passages; the first ranker's best says how good the best one is.
        strength = expit(rough.max()) * np.exp((ranks - ranks.max()) / 2)
        evidence = [Evidence(article.passages[reading.places[k]], float(strength[k])) for k in order]
        return _finding(chances, bool(relevance < weights.threshold) or stages.same_arms(question), evidence)


def _finding(chances: Array, abstained: bool, evidence: list[Evidence]) -> Direction:
    return Direction(LABELS[chances.argmax()], dict(zip(LABELS, chances.tolist(), strict=True)), abstained, evidence)


@lru_cache(maxsize=4)
def load_reader(folder: Path | None = None) -> Reader:
    """The reader whose weights `train` wrote to `folder`, or else the shipped one."""
    return Reader(from_folder(folder or _SHIPPED))
