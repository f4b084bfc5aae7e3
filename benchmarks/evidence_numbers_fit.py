"""Fit the weights with which the numbers' candidates are scored, and cross-validate them.

    python benchmarks/evidence_numbers_fit.py train.jsonl.gz train_evidence_only.jsonl.gz --articles DIR [--write]

evidence_numbers_labels.csv is model-labelled. For one question on each of its articles, by the question's id in
Evidence Inference, it lists the right results (each arm's events or mean, or else its printed figure); a blank row
says that no candidate was right. None of the articles is among those of Yun et al.
"""

import argparse
import csv
import gzip
import json
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from treatwise.evidence.direction import load_reader
from treatwise.evidence.direction.corpus import read_prompts
from treatwise.evidence.numbers.candidates import candidates
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.sizes import arm_sizes
from treatwise.evidence.numbers.tables import layouts
from treatwise.evidence.numbers.weighing import WEIGHTS, chosen, ranked
from treatwise.evidence.reading import read_articles

FOLDS, PENALTY = 5, 0.5
SETTINGS = ("as `batch` asks", "with the outcome's type", "without ranked passages")
# There are too few labels to learn which way a sign points. Those not named here count against a candidate.
FOR = {"table fit", "innermost", "labels verbatim", "whole", "arms named", "best in tables", "also in prose", "cited"}
FOR |= {"sentence", "clause", "clause verbatim", "couple", "arms named in prose", "best in prose", "has p"}
FOR |= {"asked time", "rank", "ranked first", "confirmed", "type fits", "with a spread"}
EITHER = {"table", "prose", "nobody", "counts", "ranked", "not ranked", "caption", "a visit", "a change unasked"}


def read_labels():
    labels = {}
    with Path(__file__).with_name("evidence_numbers_labels.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            right = labels.setdefault(int(row["id"]), set())
            if row["outcome_type"]:
                right.add((row["outcome_type"], float(row["intervention"]), float(row["comparator"])))
    return labels


def is_right(candidate, right):
    """A label gives each arm's count, percentage or mean."""
    first, second = (
        {value, amount.value, amount.count, amount.bracketed, amount.share and amount.share[0]}
        for value, amount in zip(candidate.answer[1:], (x.amount for x in candidate.pair.results), strict=True)
    )
    return any(kind == candidate.outcome_type and one in first and other in second for kind, one, other in right)


def examples(prompts, labels, folder):
    """For each question, its right answers and its candidates in each of the settings."""
    for key, prompt in prompts.items():
        if (right := labels.get(key)) is None:
            continue
        [article] = read_articles(folder / f"PMC{prompt.pmcid}.nxml")
        evidence = load_reader().direction(article, prompt.question).evidence
        matcher = Matcher(article, prompt.question)
        tables = layouts(matcher)
        sizes = arm_sizes(matcher, tables)
        found, unranked = (candidates(matcher, tables, sizes, hints) for hints in (evidence, ()))
        kind = min(right)[0] if right else found[0].outcome_type if found else None
        typed = Matcher(article, replace(prompt.question, outcome_type=kind))
        yield right, (found, candidates(typed, tables, sizes, evidence), unranked)


def fit(cases, names):
    groups = [(right, found) for right, settings in cases for found in settings]
    signs = np.array([[c.signs.get(name, 0) for name in names] for _, found in groups for c in found], dtype=float)
    group = np.array([k for k, (_, found) in enumerate(groups) for _ in found])
    correct = np.array([is_right(c, right) for right, found in groups for c in found])
    none = np.bincount(group, correct, len(groups)) == 0

    def loss(weights):
        odds = np.exp(np.clip(signs @ weights, -40, 40))
        total, right = (
            1 + np.bincount(group, odds, len(groups)),
            none + np.bincount(group, odds * correct, len(groups)),
        )
        slope = signs.T @ (odds / total[group] - odds * correct / right[group]) / len(SETTINGS)
        return np.log(total / right).sum() / len(SETTINGS) + PENALTY / 2 * weights @ weights, slope + PENALTY * weights

    bounds = [(0, None) if name in FOR else (None, None) if name in EITHER else (None, 0) for name in names]
    weights = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, nargs="+")
    parser.add_argument("--articles", type=Path, required=True)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    options = parser.parse_args()
    labels = read_labels()
    rows = [json.loads(line) for path in options.prompts for line in gzip.decompress(path.read_bytes()).splitlines()]
    prompts = dict(zip((row["id"] for row in rows), chain(*map(read_prompts, options.prompts)), strict=True))
    cases = list(examples(prompts, labels, options.articles))
    names = sorted({name for _, settings in cases for found in settings for c in found for name in c.signs})
    given, correct = np.zeros(len(SETTINGS), int), np.zeros(len(SETTINGS), int)
    for fold in range(FOLDS):
        weights = fit([case for k, case in enumerate(cases) if k % FOLDS != fold], names)
        for right, settings in cases[fold::FOLDS]:
            for k, found in enumerate(settings):
                if best := chosen(ranked(found, weights)):
                    given[k] += 1
                    correct[k] += is_right(best, right)
    found = sum(any(is_right(candidate, right) for candidate in settings[0]) for right, settings in cases)
    print(f"{len(cases)} questions, {found} with a right candidate; {len(names)} signs")
    for setting, some, good in zip(SETTINGS, given, correct, strict=True):
        print(f"{setting}: {good} of {some} results are right ({good / some:.3f})")
    if options.write:
        WEIGHTS.write_text(json.dumps(fit(cases, names), indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
