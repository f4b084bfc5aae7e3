"""Fit the forests that read prose, and cross-validate them by article. An article's tables supply the labels.

    python benchmarks/evidence_numbers_prose.py DATA NUMBERS.jsonl [--write]

DATA holds the training split of Evidence Inference. The articles in NUMBERS.jsonl are left out.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.special import expit

from treatwise.evidence.direction.corpus import is_hit, read_archive, read_prompts
from treatwise.evidence.direction.learners import FOLDS, Lesson, boost
from treatwise.evidence.numbers import couples, stated_sizes
from treatwise.evidence.numbers.forests import FORESTS
from treatwise.evidence.numbers.matching import Matcher
from treatwise.evidence.numbers.sentences import reports
from treatwise.evidence.numbers.sizes import LEAST_SUPPORT
from treatwise.evidence.numbers.tables import implied_sizes, is_of_subgroup, layouts, table_sizes
from treatwise.evidence.numbers.visits import CHANGE
from treatwise.evidence.numbers.wording import parsed

SIGNED = ("increased", "decreased")


def sure(matcher, tables):
    """The layouts whose labels name both arms plainly."""
    return [
        layout
        for layout in tables
        for paths in [layout.sheet.rows if layout.in_rows else layout.sheet.columns]
        if min(matcher.sureness(paths[line], arm) for arm, line in enumerate(layout.partners[0])) >= 0.4
    ]


def size_lessons(matcher, tables):
    """Each number in the prose, and whether it is the size that the first table with sizes gives the arm."""
    for layout in sure(matcher, tables):
        sizes = {(arm, size.value) for arm, size in list(table_sizes(layout)) or implied_sizes(layout)}
        if sizes and not is_of_subgroup(layout):
            if sorted(arm for arm, _ in sizes) != [0, 1]:
                return []
            return [
                (mention, (mention.arm, mention.size.value) in sizes) for mention in stated_sizes.described(matcher)
            ]
    return []


def couple_lessons(matcher, tables, prompts):
    """Each couple that a table, or else the doctors' label, shows to be right or wrong. `prompts` share their arms."""
    cells, partners = defaultdict(set), set()
    for k, layout in enumerate(sure(matcher, tables)):
        for (row, column), result in layout.sheet.results.items():
            line, at = (row, column) if layout.in_rows else (column, row)
            for form in result.amount.forms:
                cells[form].add((k, line, at))
            partners |= {((k, one, at), (k, other, at)) for one, other in layout.partners if one == line}
    for passage in reports(matcher):
        sentence = parsed(passage.text)
        amounts = [amount for *_, amount in sentence.amounts]
        if len(amounts) < 2:
            continue
        places = [set().union(*(cells.get(form, ()) for form in amount.forms)) for amount in amounts]
        if sum(map(bool, places)) > 1:
            for (first, second, arm), features in couples.described(matcher, sentence):
                one, other = (places[first], places[second])[:: 1 - 2 * arm]
                if one or other:
                    yield features, any((a, b) in partners for a in one for b in other)
        elif quoting := [p for p in prompts if p.label in SIGNED and is_hit(passage.text, p.evidence)]:
            yield from signed(matcher, sentence, quoting[0])


def signed(matcher, sentence, prompt):
    """A quotation with just two results is of the two arms, and the label says which has the larger."""
    results = [k for k, (*_, amount) in enumerate(sentence.amounts) if amount.shape != "bare"]
    values = [couples.magnitude(sentence.amounts[k][3]) for k in results]
    is_plain = not matcher.is_before_and_after and not CHANGE.search(prompt.question.outcome)
    if (
        is_plain
        and len(values) == 2
        and values[0] != values[1]
        and all(sentence.amounts[k][3].value >= 0 for k in results)
    ):
        right = (*results, int((values[0] > values[1]) != (prompt.label == "increased")))
        if not {"from", "baseline", "before"} & set(sentence.tokens):
            yield from ((features, key == right) for key, features in couples.described(matcher, sentence))


def lessons(article, prompts):
    """The lessons of one article on sizes and on couples, from the two pairs of arms that are most asked about."""
    by_arms, sizes, pairs = defaultdict(list), [], []
    for prompt in prompts:
        by_arms[prompt.question.intervention, prompt.question.comparator].append(prompt)
    for asked in sorted(by_arms.values(), key=len, reverse=True)[:2]:
        matcher = Matcher(article, asked[0].question)
        tables = layouts(matcher)
        sizes.append(size_lessons(matcher, tables))
        pairs += couple_lessons(matcher, tables, asked)
    return sizes, pairs


def boosted(rows, *settings):
    """The forest of all the rows, and each row's chance from the forest without its article."""
    features, targets, pmcids, weights = zip(*rows, strict=True)
    lesson = Lesson(np.array(targets), np.array(weights, dtype=float), np.array(pmcids) % FOLDS)
    forests, held_out = boost(np.array(features, dtype=np.float32), lesson, *settings)
    return forests[-1], expit(held_out), lesson.targets


def fit_sizes(cases):
    """Where the prose lacks the table's sizes it may give others that are as true, so it teaches nothing."""
    is_said = [len({mention.arm for mention, right in found if right}) == 2 for _, found in cases]
    rows = [(m.features, right, p, said) for (p, found), said in zip(cases, is_said, strict=True) for m, right in found]
    sizes, chances, _ = boosted(rows, 120, 20, 0.12)
    rows, ends = [], []
    judged = np.split(chances, np.cumsum([len(found) for _, found in cases])[:-1])
    for (pmcid, found), said, own in zip(cases, is_said, judged, strict=True):
        right = {(mention.arm, mention.size.value) for mention, is_right in found if is_right}
        for one, other, features in stated_sizes.paired([mention for mention, _ in found], own):
            rows.append((features, {(0, one.size.value), (1, other.size.value)} == right, pmcid, said))
        ends.append(len(rows))
    pairs, chances, targets = boosted(rows, 80, 8, 0.1)
    best = [part[chances[part].argmax()] for part in np.split(np.arange(len(rows)), ends[:-1])]
    given = [at for at in best if chances[at] >= LEAST_SUPPORT]
    print(f"sizes: {len(cases)} pairs of arms, {sum(is_said)} whose prose has the table's sizes; ", end="")
    print(f"{len(given)} given, {targets[given].sum()} as in the table")
    return {"sizes": sizes, "size_pairs": pairs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("numbers", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped forests")
    options = parser.parse_args()
    reference = {json.loads(line)["pmcid"] for line in options.numbers.read_text(encoding="utf-8").splitlines()}
    asked = defaultdict(list)
    for name in ("train", "train_evidence_only"):
        for prompt in read_prompts(options.data / f"{name}.jsonl.gz"):
            asked[prompt.pmcid].append(prompt)
    articles, cases, rows = read_archive(options.data / "articles_train.tar.xz"), [], []
    for pmcid in sorted(asked.keys() - reference):
        sizes, pairs = lessons(articles.pop(pmcid), asked[pmcid])
        cases += [(pmcid, found) for found in sizes if found]
        rows += [(features, right, pmcid, 1) for features, right in pairs]
    forest, chances, targets = boosted(rows, 200, 24, 0.1)
    kept = chances >= couples.LEAST_CHANCE
    print(f"couples: {len(rows)}, {targets.sum()} right; {kept.sum()} kept, {targets[kept].sum()} of them right")
    forests = {"couples": forest} | fit_sizes(cases)
    if options.write:
        arrays = {name: forest.nodes for name, forest in forests.items()}
        np.savez_compressed(FORESTS, **arrays, **{f"{name}_trees": forest.trees for name, forest in forests.items()})


if __name__ == "__main__":
    main()
