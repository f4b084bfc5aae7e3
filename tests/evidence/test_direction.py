"""The shipped reader on small invented trial reports. The expected answers are model-labelled."""

import gzip
import io
import json
import shutil
import tarfile
from importlib.resources import files
from pathlib import Path

import pytest

from treatwise.errors import InputError
from treatwise.evidence.answering import answer
from treatwise.evidence.article import Article, Passage, Question, Table
from treatwise.evidence.direction import load_reader, train, words
from treatwise.evidence.direction.corpus import is_hit

MIRROR = {"increased": "decreased", "decreased": "increased", "no_difference": "no_difference"}
OPENING = (
    ("Background", "Recovery after knee surgery is often slow and painful."),
    ("Background", "We asked whether velorimab helps recovery after knee surgery."),
    ("Methods", "We randomly assigned 240 adults to velorimab (group A) or to placebo (group B) for 12 weeks."),
    ("Methods", "We measured pain, walking distance, nausea and the knee swelling index (KSI)."),
    ("Results", "The velorimab and placebo groups were alike in age and sex at baseline."),
)
SHIPPED = Path(str(files("treatwise.evidence.direction") / "model"))


def invented(*results: str, table: Table | None = None) -> Article:
    title = "Velorimab after knee surgery: a randomised trial"
    passages = [Passage(title, "title", "", "Title", 0)]
    for number, (section, text) in enumerate([*OPENING, *(("Results", text) for text in results)], 1):
        passages.append(Passage(text, "abstract", section, f"Abstract, paragraph {number}", number))
    for row, cells in enumerate(table.rows if table else ()):
        passages.append(Passage(" ".join(cells), "table", "Results", f"Table 1, row {row + 1}", 99, 0, row))
    return Article("invented.xml", title, tuple(passages), (table,) if table else ())


FINDINGS = [
    ("Pain was significantly lower with velorimab than with placebo (p = 0.002).", "pain", "decreased"),
    ("Pain was significantly lower with placebo than with velorimab (p = 0.002).", "pain", "increased"),
    ("Pain was significantly higher in group B than in group A (p < 0.01).", "pain", "decreased"),
    ("Compared with placebo, velorimab significantly improved pain (p < 0.001).", "pain", "decreased"),
    ("Compared with placebo, velorimab significantly improved walking distance.", "walking distance", "increased"),
    ("Velorimab gave a greater reduction in KSI than placebo (p = 0.01).", "knee swelling index", "decreased"),
    ("Nausea occurred in 31% and 9% with velorimab and placebo, respectively (p = 0.001).", "nausea", "increased"),
    ("Nausea occurred in 9% and 31% with velorimab and placebo, respectively (p = 0.001).", "nausea", "decreased"),
    ("Nausea did not differ significantly between velorimab and placebo.", "nausea", "no_difference"),
    ("Nausea occurred in 12% with velorimab and 10% with placebo (p = 0.62).", "nausea", "no_difference"),
]


@pytest.mark.parametrize(("sentence", "outcome", "label"), FINDINGS)
def test_reads_the_direction_and_quotes_its_sentence(sentence, outcome, label):
    found = load_reader().direction(invented(sentence), Question("velorimab", "placebo", outcome))
    assert (found.label, found.abstained) == (label, False)
    assert found.evidence[0].passage.text == sentence
    assert sum(found.probabilities.values()) == pytest.approx(1)
    scores = [evidence.score for evidence in found.evidence]
    assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] <= scores[0] <= 1


@pytest.mark.parametrize("arms", [("velorimab", "placebo"), ("group A", "group B"), ("x", "y"), ("", "placebo")])
@pytest.mark.parametrize(("sentence", "outcome", "label"), FINDINGS)
def test_swapping_the_arms_swaps_increased_and_decreased_exactly(sentence, outcome, label, arms):
    article = invented(sentence)
    one = load_reader().direction(article, Question(*arms, outcome))
    other = load_reader().direction(article, Question(*arms[::-1], outcome))
    assert other.probabilities == {MIRROR[name]: chance for name, chance in one.probabilities.items()}
    assert (other.label, other.abstained, other.evidence) == (MIRROR[one.label], one.abstained, one.evidence)


def test_one_sentence_answers_two_outcomes_differently():
    article = invented(
        "Velorimab significantly reduced pain compared with placebo (p = 0.003), "
        "but there was no significant difference in nausea (p = 0.71)."
    )
    labels = [load_reader().direction(article, Question("velorimab", "placebo", o)).label for o in ("pain", "nausea")]
    assert labels == ["decreased", "no_difference"]


@pytest.mark.parametrize(
    ("outcome", "label"), [("walking distance", "increased"), ("pain score", "decreased"), ("nausea", "no_difference")]
)
def test_reads_a_table_by_its_headings(outcome, label):
    header = (("Outcome",), ("Placebo (n = 120)",), ("Velorimab (n = 120)",), ("P value",))
    rows = (
        ("Walking distance", "310 ± 60", "395 ± 58", "<0.001"),
        ("Pain score", "5.9 ± 1.4", "3.1 ± 1.2", "<0.001"),
        ("Nausea", "12 (10%)", "14 (12%)", "0.68"),
    )
    article = invented(table=Table("Table 1", "Outcomes at 12 weeks", "", header, rows))
    assert load_reader().direction(article, Question("velorimab", "placebo", outcome)).label == label


@pytest.mark.parametrize(
    "question",
    [
        Question("school breakfast", "usual meals", "reading age"),
        Question("velorimab", "placebo", "serum ferritin concentration"),
        Question("velorimab", "Velorimab", "pain"),
        Question("", "", ""),
    ],
)
def test_abstains_from_a_question_that_the_article_does_not_address(question):
    found = load_reader().direction(invented(FINDINGS[0][0]), question)
    assert found.abstained
    assert found.probabilities[found.label] == max(found.probabilities.values())


@pytest.mark.parametrize("texts", [(), ("",), ("( ] 95% CI p = , - . ±",), ("试验 结果 ² ٣",)])
def test_abstains_from_an_article_with_nothing_to_read(texts):
    article = Article("empty.txt", "", tuple(Passage(text, "body", "", "page 1", 0) for text in texts))
    assert load_reader().direction(article, Question("velorimab", "placebo", "pain")).abstained


@pytest.mark.parametrize(
    ("text", "token"),
    [
        ("P\u2009=\u20090.029", words.SIGNIFICANT),
        ("p < .05", words.SIGNIFICANT),
        ("p=0·003", words.SIGNIFICANT),
        ("P = 2 × 10−5", words.SIGNIFICANT),
        ("p > 0.05", words.NOT_SIGNIFICANT),
        ("p-value = 0,31", words.NOT_SIGNIFICANT),
        ("p = 0.05", words.BORDERLINE),
    ],
)
def test_reads_p_values_as_journals_print_them(text, token):
    assert words.tokens(text) == [token]


def test_a_hit_shares_most_of_the_shorter_text():
    sentence = FINDINGS[0][0]
    assert is_hit(sentence, ("significantly lower with velorimab",))
    assert is_hit(sentence, (f"{sentence} {FINDINGS[-1][0]}",))
    assert not is_hit(sentence, ("Walking distance was significantly lower in older people.",))
    assert not is_hit("Pain", (sentence,))


@pytest.mark.parametrize("name", ["model.json", "wording.npy", "forests.npz"])
def test_a_damaged_model_folder_is_an_input_error(tmp_path, name):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / name).write_text("not a model")
    with pytest.raises(InputError, match="not a readable evidence model"):
        load_reader(folder)


def test_the_shipped_weights_are_small():
    sizes = [path.stat().st_size for path in SHIPPED.iterdir()]
    assert max(sizes) < 1_400_000 and sum(sizes) < 3_000_000


def write_invented_data(folder: Path) -> None:
    prompts = []
    with tarfile.open(folder / "articles_train.tar.xz", "w:xz") as archive:
        for pmcid in range(120):
            sentence, outcome, label = FINDINGS[pmcid // 4 % len(FINDINGS)]
            text = " ".join([*(text for _, text in OPENING), sentence]).replace("<", "&lt;")
            xml = f"<article><front><article-meta><abstract><p>{text}</p></abstract></article-meta></front></article>"
            member = tarfile.TarInfo(f"articles/PMC{pmcid}.nxml")
            member.size = len(xml.encode())
            archive.addfile(member, io.BytesIO(xml.encode()))
            question = {"intervention": "velorimab", "comparator": "placebo", "outcome": outcome}
            prompts.append(
                {"pmcid": pmcid, **question, "label": label, "evidence": [{"text": sentence}], "subset": "v2"}
            )
    (folder / "train.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, prompts)).encode()))
    (folder / "train_evidence_only.jsonl.gz").write_bytes(gzip.compress(b""))


def test_training_repeats_exactly_and_keeps_no_article_text(tmp_path):
    write_invented_data(tmp_path)
    model = train(tmp_path)
    assert model == train(tmp_path)
    assert set(model) == {path.name for path in SHIPPED.iterdir()}
    (tmp_path / "model").mkdir()
    for name, content in model.items():
        assert b"velorimab" not in (gzip.decompress(content) if name.endswith(".gz") else content).lower()
        (tmp_path / "model" / name).write_bytes(content)
    sentence, outcome, label = FINDINGS[0]
    found = load_reader(tmp_path / "model").direction(invented(sentence), Question("velorimab", "placebo", outcome))
    assert found.label == label


def test_training_without_the_data_says_what_to_give(tmp_path):
    with pytest.raises(InputError, match="Evidence Inference folder"):
        train(tmp_path)


def test_an_outcome_that_the_article_only_abbreviates_is_found():
    said = "IL-2 was significantly lower with velorimab than with placebo (p = 0.002)."
    article = invented(said, "IL-6 did not differ between velorimab and placebo (p = 0.6).")
    found = load_reader().direction(article, Question("velorimab", "placebo", "Interleukin 2"))
    assert (found.abstained, found.label, found.evidence[0].passage.text) == (False, "decreased", said)
    assert (
        load_reader().direction(invented(FINDINGS[0][0]), Question("velorimab", "placebo", "Interleukin 2")).abstained
    )


@pytest.mark.parametrize(("mean", "is_sure"), [(3.1, True), (5.9, False)])
def test_a_direction_that_the_numbers_contradict_is_unsure(mean, is_sure):
    header = ((), ("Velorimab (n = 120)",), ("Placebo (n = 120)",))
    table = Table("Table 1", "Outcomes", "", header, (("Pain", f"{mean} ± 1.2", "4.5 ± 1.4"),))
    article = invented(FINDINGS[0][0], "Velorimab significantly reduced pain against placebo.", table=table)
    found, swapped = (
        answer(load_reader(), article, Question(*arms, "pain"))
        for arms in (("velorimab", "placebo"), ("placebo", "velorimab"))
    )
    assert found.numbers.values["intervention_mean"].value == mean
    assert found.sentence.startswith("Unsure") != is_sure
    assert any("the other way" in warning for warning in found.numbers.warnings) != is_sure
    assert found.direction.probabilities["decreased"] == swapped.direction.probabilities["increased"]
    assert sum(found.direction.probabilities.values()) == pytest.approx(1)
