"""Reading conditions from simulated notes, beside medspaCy."""

import random
from collections.abc import Iterator
from pathlib import Path

from comparing import Check, Row, run, timed, version

BESIDE = version("medspacy")
#: The number of notes, and of other sentences in each.
CASES = ((1_000, 3), (150, 80))
NAMES = {
    "hypertension": ("hypertension", "high blood pressure", "HTN"),
    "diabetes": ("diabetes", "diabetes mellitus", "type 2 diabetes"),
    "heart_failure": ("heart failure", "CHF"),
    "prior_stroke": ("stroke", "CVA"),
    "atrial_fibrillation": ("atrial fibrillation", "afib"),
}
PRESENT = ("She has a history of {}.", "She was admitted last year with {}.", "Her diagnoses include {}.")
ABSENT = ("She denies {}.", "No history of {}.", "Her mother had {}.", "Family history of {}.")
OTHER = (
    "She reports {} days of cough, worse at night.",
    "Blood pressure was 1{}/80 and the pulse was regular.",
    "The abdomen was soft, with no guarding or rebound.",
    "She walks for {} minutes on most days and lives with her husband.",
    "Creatinine was 1.{} mg/dL on arrival.",
    "A radiograph showed clear lung fields without effusion.",
    "We will review her in {} days, or sooner if the pain returns.",
    "She takes paracetamol as needed and has no known allergies.",
)


def simulated(count: int, others: int) -> tuple[list[str], list[set[str]]]:
    """The notes, and each patient's own conditions."""
    rng, notes, truths = random.Random(1), [], []
    for _ in range(count):
        wording = {field: rng.choice(rng.choice((PRESENT, ABSENT))) for field in rng.sample(list(NAMES), 3)}
        sentences = [text.format(rng.choice(NAMES[field])) for field, text in wording.items()]
        sentences += [rng.choice(OTHER).format(rng.randint(10, 60)) for _ in range(others)]
        notes.append(" ".join(rng.sample(sentences, len(sentences))))
        truths.append({field for field, text in wording.items() if text in PRESENT})
    return notes, truths


def marked(read, count: int, others: int) -> dict:
    notes, truths = simulated(count, others)
    read(notes[:20])
    seconds, found = timed(lambda: read(notes))
    wrong = sum(len(first ^ second) for first, second in zip(found, truths, strict=True))
    return {"seconds": seconds, "right": 1 - wrong / count / len(NAMES), "length": sum(map(len, notes)) / count}


def ours(count: int, others: int) -> dict:
    import treatwise

    def read(notes: list[str]) -> list[set[str]]:
        table = treatwise.extract({str(at): note for at, note in enumerate(notes)}, list(NAMES), jobs=1)
        return [{field for field in NAMES if row[field] == 1} for row in table.records()]

    return marked(read, count, others)


def theirs(count: int, others: int) -> dict:
    import spacy
    from medspacy.ner import TargetRule

    # Its default pipeline splits sentences by PyRuSH, which is far slower and which these tidy notes do not need.
    nlp = spacy.blank("en")
    for step in ("sentencizer", "medspacy_target_matcher", "medspacy_context"):
        nlp.add_pipe(step)
    nlp.get_pipe("medspacy_target_matcher").add([TargetRule(name, field) for field in NAMES for name in NAMES[field]])

    def own(mention) -> bool:
        return not any(getattr(mention._, f"is_{kind}") for kind in ("negated", "family", "uncertain", "hypothetical"))

    return marked(lambda notes: [{e.label_ for e in doc.ents if own(e)} for doc in nlp.pipe(notes)], count, others)


def rows(_: Path) -> Iterator[Row]:
    for case in CASES:
        peer, own = run(theirs, *case, peer="medspacy"), run(ours, *case)
        check = Check(f"{peer['right']:.1%} and {own['right']:.1%} right", min(peer["right"], own["right"]) >= 0.99)
        yield Row(f"{case[0]:,} notes of {own['length']:,.0f} characters", peer["seconds"], own["seconds"], 2, check)
