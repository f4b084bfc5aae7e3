"""Simulated inputs for benchmarks/commands.py. Each function fills the current folder. Every number is invented."""

import gzip
import io
import json
import random
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import treatwise
from treatwise.examples.catalogue import example_named

DRAFT = {"data": {"path": "cohort.csv", "baseline": ["age", "risk"]}, "utility": {"value": "-cvd"}}
OUTCOMES = "stroke", "bleeding", "nausea", "readmission", "headache", "falls", "infection", "dizziness"
FINDINGS = {
    "decreased": (0.5, "significantly less"),
    "increased": (2, "significantly more"),
    "no_difference": (1, "no more"),
}
NOTE = (
    "{age} year old {sex} seen in clinic. History of {ill}. Denies {well}. Former smoker. BP {sbp}/{dbp}, pulse {dbp}. "
    "Total cholesterol {chol} mg/dL, HDL {hdl} mg/dL, creatinine 1.{digit} mg/dL. Takes aspirin. Mother had {well}.\n"
)
CONDITIONS = "diabetes", "stroke", "heart failure", "hypertension", "asthma", "atrial fibrillation", "chest pain"
DRUGS = "Zosyn 4.5 g IV q6h", "Percocet PO prn", "enoxaparin 40 mg", "famotidine 20 mg IV", "vancomycin 1 g IV q12h"


def _write(name: str, text: str) -> None:
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def _example(name: str, **tables: pl.DataFrame) -> None:
    """An example's own specification or protocol, with other tables."""
    folder = Path(treatwise.__file__).parent / "examples" / name.replace("-", "_")
    for file in example_named(name).shipped:
        Path(file).write_bytes((folder / file).read_bytes())
    for file, table in tables.items():
        table.write_csv(f"{file}.csv")


def nothing(seed: int) -> None:
    pass


def followed(
    seed: int, people: int = 2000, periods: int = 5, columns: int = 2, strategies: int = 2, levels: int = 3,
    unused: int = 0, replicates: int = 0,
) -> None:  # fmt: skip
    """People by periods, with confounders that the treatment changes. About a third die, however long it is."""
    rng, alive, tables = np.random.default_rng(seed), np.ones(people, dtype=bool), []
    fixed = {"id": np.arange(people), "age": rng.integers(40, 90, people)}
    fixed |= {"site": np.char.add("site ", (np.arange(people) % levels).astype(str))}
    fixed |= {f"other{k}": rng.integers(0, 100, people) for k in range(unused)}
    tests, drug = np.zeros((columns, people)), np.zeros(people)
    for period in range(periods):
        tests = rng.normal(0.5 * tests - 0.3 * drug).round(2)
        drug = rng.binomial(1, expit(-1.5 + 3 * drug + 0.5 * tests[0]))
        death = rng.binomial(1, expit(np.log(0.5 / periods) + 0.4 * tests[0] - 0.4 * drug))
        varying = {f"test{k}": test for k, test in enumerate(tests)} | {"drug": drug, "death": death}
        tables.append(pl.DataFrame(fixed | {"period": np.full(people, period)} | varying).filter(alive))
        alive = alive & (death == 0)
    pl.concat(tables).sort("id", "period").write_csv("cohort.csv")
    lines = [
        'data = { path = "cohort.csv", id = "id", time = "period", baseline = ["age", "site"] }',
        *(f'covariates.test{k}.type = "normal"' for k in range(columns)),
        'treatments.drug.type = "binary"',
        'outcomes.death.type = "survival"',
        *(f'strategies.s{k}.set.drug = "test0 > {k / strategies - 1} or lag(drug) == 1"' for k in range(strategies)),
        f'analysis = {{ methods = ["gformula", "ipw", "dr"], bootstrap = {replicates} }}',
    ]
    _write("protocol.toml", "\n".join(lines))


def treated(seed: int, people: int, method: str = "tree") -> None:
    from treatwise.examples.statin_cohort.world import cohort

    _example("statin-cohort", cohort=cohort(people, seed))
    text = Path("protocol.toml").read_text().replace('method = "tree"', f'method = "{method}"')
    _write("protocol.toml", text if method == "tree" else text.replace("depth = 2\n", ""))


def with_policy(seed: int, people: int) -> None:
    from treatwise.examples.statin_cohort.world import cohort

    cohort(people, seed).write_csv("cohort.csv")
    protocol = DRAFT | {"treatments": {"drug": {}}, "outcomes": {"cvd": {"type": "binary", "model": "drug + risk"}}}
    learned = treatwise.learn(protocol | {"learn": {"method": "tree", "depth": 2}}, cohort(3000, seed), jobs=1)
    _write("policy.json", learned.policy.saved.to_json())


def episodes(seed: int, people: int) -> None:
    from treatwise.examples.sepsis.world import episodes

    _example("sepsis", sepsis=episodes(people, seed))


def with_notes(seed: int, people: int) -> None:
    from treatwise.examples.statin_notes.world import world

    found = world(people, seed)
    tables = {f"checked_{name}": found.checked(name) for name in ("note", "follow_up")}
    _example("statin-notes", patients=found.patients, notes=found.notes, follow_up=found.follow_up, **tables)


def events(seed: int, people: int) -> None:
    from treatwise.examples.hospital.world import records

    _example("hospital", **records(people, seed))


def patients(seed: int, people: int = 1) -> None:
    """All lie within the statin model, so that none is skipped."""
    rng = np.random.default_rng(seed)
    ranges = {"age": (40, 76), "total_cholesterol": (140, 230), "hdl": (40, 80), "sbp": (100, 180)}
    table = pl.DataFrame(
        {name: rng.integers(*ends, people) for name, ends in ranges.items()}
        | {"sex": rng.choice(["female", "male"], people), "race": rng.choice(["white", "black", "other"], people)}
        | {name: rng.random(people) < 0.25 for name in ("bp_treated", "smoker", "diabetes")}
    )
    table.write_csv("patients.csv")
    _write("patient.json", json.dumps(table.row(0, named=True)))


def notes(seed: int, count: int = 1, characters: int = 2000) -> None:
    draw = random.Random(seed)

    def note() -> str:
        person = {"age": draw.randint(40, 75), "sex": draw.choice(["man", "woman"])}
        ranges = {"sbp": (110, 170), "dbp": (60, 95), "chol": (150, 250), "hdl": (35, 80), "digit": (0, 9)}
        return "".join(
            NOTE.format(
                **person,
                **dict(zip(("ill", "well"), draw.sample(CONDITIONS, 2), strict=True)),
                **{name: draw.randint(*ends) for name, ends in ranges.items()},
            )
            for _ in range(max(characters // len(NOTE), 1))
        )

    pl.DataFrame({"id": range(count), "note": [note() for _ in range(count)]}).write_csv("notes.csv")
    _write("case.txt", note())


def _article(draw: random.Random, number: int, paragraphs: int) -> tuple[str, list[dict[str, object]]]:
    """A trial's report in JATS, and a question on each of its first four outcomes."""
    size, rows, results, questions = draw.randint(100, 900), [], [], []
    for outcome in OUTCOMES:
        label, (ratio, words) = draw.choice(list(FINDINGS.items()))
        control = draw.randint(size // 8, size // 4)
        cells = [f"{events} ({100 * events / size:.1f}%)" for events in (int(control * ratio), control)]
        results.append(
            f"The event of {outcome} was {words} common with exemplin, {cells[0]}, than placebo, {cells[1]}."
        )
        rows.append(f"<tr><td>{outcome}</td><td>{cells[0]}</td><td>{cells[1]}</td></tr>")
        asked = {"intervention": "exemplin", "comparator": "placebo", "outcome": outcome}
        questions.append({"pmcid": number, **asked, "label": label, "evidence": [{"text": results[-1]}]})

    def sentence() -> str:
        return (
            f"At week {draw.randint(1, 99)}, {draw.randint(2, 90)} patients in the "
            f"{draw.choice(['exemplin', 'placebo'])}"
            f" group at site {draw.randint(1, 999)} were asked about {draw.choice(OUTCOMES + CONDITIONS)} by a nurse."
        )

    body = "".join(f"<p>{' '.join(sentence() for _ in range(5))}</p>" for _ in range(paragraphs))
    text = (
        f"<article><front><article-meta><title-group><article-title>Exemplin: invented trial {number}</article-title>"
        f"</title-group><abstract><p>Adults were randomly assigned to exemplin (n = {size}) or placebo (n = {size}). "
        f"{' '.join(results[:3])}</p></abstract></article-meta></front><body><sec><title>Results</title>{body}"
        f"<p>{' '.join(results)}</p><table-wrap><table><thead><tr><th>Outcome</th><th>Exemplin (n = {size})</th>"
        f"<th>Placebo (n = {size})</th></tr></thead><tbody>{''.join(rows)}</tbody></table></table-wrap></sec></body>"
        "</article>"
    )
    return text, questions[:4]


def articles(seed: int, count: int = 1, paragraphs: int = 40) -> None:
    draw, lines = random.Random(seed), []
    for number in range(1, count + 1):
        text, questions = _article(draw, number, paragraphs)
        _write(f"articles/PMC{number}.nxml", text)
        keys = "pmcid", "intervention", "comparator", "outcome"
        lines += [json.dumps({"id": len(lines) + k} | {key: q[key] for key in keys}) for k, q in enumerate(questions)]
    _write("questions.jsonl", "\n".join(lines))


def labelled_articles(seed: int, count: int) -> None:
    """In the layout of Evidence Inference, but far shorter."""
    draw, lines = random.Random(seed), []
    with tarfile.open("articles_train.tar.xz", "w:xz", preset=0) as archive:
        for number in range(count):
            text, questions = _article(draw, number, 1)
            member = tarfile.TarInfo(f"PMC{number}.nxml")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
            wanted = [q for q in questions if q["label"] == list(FINDINGS)[number % 3]]
            lines += [json.dumps(question | {"subset": "v2"}) for question in (*wanted[:1], questions[-1])]
    Path("train.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    Path("train_evidence_only.jsonl.gz").write_bytes(gzip.compress(b""))


def studies(seed: int, count: int) -> None:
    rng = np.random.default_rng(seed)
    table, size = {"study": [f"Trial {k}" for k in range(count)]}, rng.integers(100, 2000, count)
    for arm, logit in ("intervention", rng.normal(-2.3, 0.3, count)), ("comparator", -2):
        table |= {f"events_{arm}": rng.binomial(size, expit(logit)), f"n_{arm}": size}
    pl.DataFrame(table).write_csv("studies.csv")


def pooled(seed: int) -> None:
    studies(seed, 10)
    treatwise.pool("studies.csv", "rr", years=5, out="pooled.json")


def stays(seed: int, count: int) -> None:
    from treatwise.examples.icu import simulate

    Path("icu").mkdir()
    for name, table in simulate(count, seed).tables.items():
        table.write_csv(f"icu/{name}.csv")


def orders(seed: int, count: int) -> None:
    _write("plan.txt", "\n".join(random.Random(seed).choices(DRUGS, k=count)))
    _write("patient.toml", 'age = 78\nsex = "female"\nweight = 60\ncreatinine = 2.1\nallergies = ["penicillin"]')


def ratings(seed: int, plans: int) -> None:
    rng, items = np.random.default_rng(seed), np.arange(plans)
    key = pl.DataFrame({"item": items, "stay": items // 2, "source": np.where(items % 2, "actual", "model")})
    key.write_csv("key.csv")
    for rater in "abc":
        given = {question: rng.integers(1, 6, plans) for question in ("appropriate", "safe", "complete")}
        pl.DataFrame({"item": items} | given).write_csv(f"{rater}.csv")


def rewards(seed: int, people: int) -> None:
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(people, 10))
    np.savez("arrays.npz", X=features, rewards=rng.normal(features[:, :2] > 0))
