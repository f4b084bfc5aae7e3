"""Exact match of extracted numbers with the reference of Yun et al. (2024), and the share that are wrong.

    python benchmarks/evidence_numbers.py NUMBERS.jsonl ARTICLES [--set-aside] [--pdfs FOLDER]

Each row is answered as `evidence batch` answers it, once with its outcome's type and once without.
Every third `test` article, in order of PMCID, is set aside. It is scored only with --set-aside: never tune on it.
The other rows are then answered from the abstract alone. With --pdfs, only PDFs are compared with their XML.
"""

import argparse
import json
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from treatwise.evidence.answering import answer
from treatwise.evidence.article import Question
from treatwise.evidence.direction import load_reader
from treatwise.evidence.findings import BINARY_FIELDS, CONTINUOUS_FIELDS
from treatwise.evidence.reading import read_articles

FIELDS = {"binary": BINARY_FIELDS, "continuous": CONTINUOUS_FIELDS}


def set_aside(rows):
    return set(sorted({row["pmcid"] for row in rows if row["split"] == "test"})[2::3])


def tally(row, numbers):
    """A number is wrong if it differs from the reference, and also if the reference has none."""
    fields = FIELDS[row["outcome_type"]]
    given = {name: numbers.values[name].value for name in fields if name in numbers.values}
    is_exact = all(given.get(name) == row[name] for name in fields)
    is_complete = len(given) == len(fields)
    results = [name for name in given if not name.endswith("size")]
    return Counter(
        questions=1,
        exact=is_exact,
        returned=len(given),
        wrong=sum(value != row[name] for name, value in given.items()),
        results=len(results),
        wrong_results=sum(given[name] != row[name] for name in results),
        complete=is_complete,
        complete_exact=is_complete and is_exact,
    )


def share(part, whole):
    return f"{part / whole:.3f} ({part}/{whole})" if whole else "none"


def abstract_of(article):
    return replace(article, passages=tuple(p for p in article.passages if p.part in ("title", "abstract")), tables=())


def question_in(row):
    return Question(row["intervention"], row["comparator"], row["outcome"], row["outcome_type"])


def compare(name, rows, articles, others):
    """The answers from another form of each article, beside those from its XML."""
    n, full = Counter(), Counter()
    for row in rows:
        xml, other = (answer(load_reader(), some[row["pmcid"]], question_in(row)) for some in (articles, others))
        values = [{name: quoted.value for name, quoted in x.numbers.values.items()} for x in (xml, other)]
        labels = [(x.direction.label, x.direction.abstained) for x in (xml, other)]
        full.update(tally(row, xml.numbers))
        n.update(tally(row, other.numbers), same_label=labels[0] == labels[1], same_numbers=values[0] == values[1])
    print(f"{name}: {n['questions']} questions, same direction {n['same_label']}, same numbers {n['same_numbers']}")
    for form, counts in ((name, n), ("XML", full)):
        print(f"  {form}: exact {counts['exact']}, wrong numbers {share(counts['wrong'], counts['returned'])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=Path)
    parser.add_argument("articles", type=Path)
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--pdfs", type=Path, help="a folder of files named PMC<number>.pdf")
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.numbers.read_text(encoding="utf-8").splitlines()]
    aside = set_aside(rows)
    rows = sorted((row for row in rows if options.set_aside or row["pmcid"] not in aside), key=lambda row: row["pmcid"])
    articles = {p: read_articles(options.articles / f"PMC{p}.nxml")[0] for p in {row["pmcid"] for row in rows}}
    if options.pdfs:
        pdfs = {int(path.stem[3:]): read_articles(path)[0] for path in options.pdfs.glob("PMC*.pdf")}
        compare("PDF", [row for row in rows if row["pmcid"] in pdfs], articles, pdfs)
        return
    totals = defaultdict(Counter)
    for row in rows:
        question, article = question_in(row), articles[row["pmcid"]]
        counts = tally(row, answer(load_reader(), article, question).numbers)
        inferred = answer(load_reader(), article, replace(question, outcome_type=None)).numbers.outcome_type
        counts.update(typed=inferred is not None, typed_right=inferred == row["outcome_type"])
        parts = ["dev"] if row["split"] == "dev" else ["test, set aside" if row["pmcid"] in aside else "test, tuned on"]
        for part in parts + ["test, all"] * (options.set_aside and row["split"] == "test"):
            totals[part, row["outcome_type"]].update(counts)
    print("| Rows | Outcome | Exact match | Wrong numbers | The same, without sizes | Exact, where complete | Type |")
    print("| --- " * 7 + "|")
    for (part, kind), n in sorted(totals.items()):
        shares = (
            ("exact", "questions"),
            ("wrong", "returned"),
            ("wrong_results", "results"),
            ("complete_exact", "complete"),
            ("typed_right", "typed"),
        )
        print(f"| {part} | {kind} | {' | '.join(share(n[a], n[b]) for a, b in shares)} |")
    abstracts = {pmcid: abstract_of(article) for pmcid, article in articles.items()}
    compare("Abstract", [row for row in rows if row["pmcid"] not in aside], articles, abstracts)


if __name__ == "__main__":
    main()
