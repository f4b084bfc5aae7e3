"""Score the direction reader on the Evidence Inference data set.

python benchmarks/evidence_direction.py cross-validate DATA   # the training split, by article: for tuning
python benchmarks/evidence_direction.py validate DATA         # the shipped weights, for reporting only
python benchmarks/evidence_direction.py answers DATA          # the same with the numbers, and from abstracts alone
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from evidence_numbers import abstract_of
from sklearn.metrics import f1_score

from treatwise.evidence.answering import answer as answered
from treatwise.evidence.article import Question
from treatwise.evidence.direction import load_reader
from treatwise.evidence.direction.corpus import Prompt, is_hit, read_archive, read_prompts
from treatwise.evidence.direction.reader import LABELS
from treatwise.evidence.direction.training import fit, mismatched


def calibration_error(chances: np.ndarray, truth: np.ndarray) -> float:
    """The gap between confidence in the likeliest label and its accuracy, averaged over ten equal-width bins."""
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == truth
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(truth))


def f1_interval(truth: np.ndarray, answers: np.ndarray, articles: np.ndarray) -> np.ndarray:
    """A 95% interval from resampling articles, since one article's questions are alike."""
    _, article = np.unique(articles, return_inverse=True)
    count = article.max() + 1
    draws = np.random.default_rng(1).multinomial(count, np.full(count, 1 / count), size=500)
    scores = [f1_score(truth, answers, average="macro", sample_weight=draw[article]) for draw in draws]
    return np.quantile(scores, [0.025, 0.975])


def print_scores(prompts: list[Prompt], chances: np.ndarray, hits: np.ndarray) -> None:
    truth = np.array([LABELS.index(prompt.label) if prompt.label else -1 for prompt in prompts])
    articles = np.array([prompt.pmcid for prompt in prompts])
    for name, used in (("all", truth >= 0), ("v2", np.array([prompt.subset == "v2" for prompt in prompts]))):
        answers = chances[used].argmax(axis=1)
        low, high = f1_interval(truth[used], answers, articles[used])
        print(
            f"{name}: {used.sum()} questions, macro-F1 {f1_score(truth[used], answers, average='macro'):.3f} "
            f"({low:.3f} to {high:.3f}), right passage first {hits[used].mean():.1%}, "
            f"calibration error {calibration_error(chances[used], truth[used]):.3f}"
        )


def cross_validate(data: Path) -> None:
    prompts = read_prompts(data / "train.jsonl.gz") + read_prompts(data / "train_evidence_only.jsonl.gz")
    result = fit(prompts, read_archive(data / "articles_train.tar.xz"), lambda step: print(step, file=sys.stderr))
    chances = [row[[1, 0, 2]] if case.swapped else row for case, row in zip(result.cases, result.chances, strict=True)]
    print_scores([case.prompt for case in result.cases], np.array(chances), result.first_is_hit)
    for kind, share in sorted(result.abstentions.items()):
        print(f"abstains, {kind}: {share:.1%}")


def validate(data: Path) -> None:
    prompts = sorted(read_prompts(data / "validation.jsonl.gz"), key=lambda prompt: prompt.pmcid)
    reader = load_reader()
    start = time.process_time()
    articles = read_archive(data / "articles_validation.tar.xz")
    read = time.process_time()
    found = [reader.direction(articles[prompt.pmcid], prompt.question) for prompt in prompts]
    end = time.process_time()

    hits = np.array(
        [
            [is_hit(e.passage.text, p.evidence) for e in (f.evidence * 3)[:3]]
            for p, f in zip(prompts, found, strict=True)
        ]
    )
    print_scores(prompts, np.array([[f.probabilities[label] for label in LABELS] for f in found]), hits[:, 0])
    print(f"right passage among the first three: {hits.any(axis=1).mean():.1%}")
    print(f"{len(prompts) / (end - start):.0f} questions a CPU second with reading; ", end="")
    print(f"{1000 * (end - read) / len(prompts):.1f} ms a question without")

    abstained = {"answerable": [answer.abstained for answer in found]}
    mirrored = 0
    draws = np.random.default_rng(1)
    for prompt, answer in zip(prompts, found, strict=True):
        article, question = articles[prompt.pmcid], prompt.question
        others = [other for other in prompts if other.pmcid != prompt.pmcid]
        for kind, wrong in mismatched(prompt, others[draws.integers(len(others))]).items():
            abstained.setdefault(kind, []).append(reader.direction(article, wrong).abstained)
        swapped = reader.direction(article, Question(question.comparator, question.intervention, question.outcome))
        mirrored += swapped.probabilities["increased"] == answer.probabilities["decreased"]
    for kind, answers in abstained.items():
        print(f"abstains, {kind}: {np.mean(answers):.1%}")
    print(f"swapping the arms mirrors the answer exactly: {mirrored} of {len(prompts)}")


def answers(data: Path) -> None:
    """As `evidence batch` answers: numbers that contradict a direction make it unsure."""
    prompts = sorted(read_prompts(data / "validation.jsonl.gz"), key=lambda prompt: prompt.pmcid)
    reader, start = load_reader(), time.process_time()
    whole = read_archive(data / "articles_validation.tar.xz")
    for name, articles in (("Full text", whole), ("Abstract", {p: abstract_of(a) for p, a in whole.items()})):
        found = [answered(reader, articles[prompt.pmcid], prompt.question) for prompt in prompts]
        print(f"{name}: {len(prompts) / (time.process_time() - start):.0f} questions a CPU second")
        start, both = time.process_time(), list(zip(prompts, found, strict=True))
        chances = np.array([[f.direction.probabilities[label] for label in LABELS] for f in found])
        hits = [any(is_hit(e.passage.text, p.evidence) for e in f.direction.evidence[:1]) for p, f in both]
        print_scores(prompts, chances, np.array(hits))
        signs = [f.numbers.direction == p.label for p, f in both if f.numbers.direction and p.label != "no_difference"]
        doubted = [f.direction.label == p.label for p, f in both if "the other way" in " ".join(f.numbers.warnings)]
        print(f"abstains: {np.mean([f.direction.abstained for f in found]):.1%}")
        print(f"numbers with the label's sign: {sum(signs)} of {len(signs)}")
        print(f"directions that the numbers contradict: {len(doubted)}, of which {sum(doubted)} are right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["cross-validate", "validate", "answers"])
    parser.add_argument("data", type=Path, help="the folder that holds train.jsonl.gz and the article archives")
    arguments = parser.parse_args()
    {"cross-validate": cross_validate, "validate": validate, "answers": answers}[arguments.job](arguments.data)
