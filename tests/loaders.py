"""For each kind of file that users give: a small valid one, and a use of it that asserts a sound result."""

import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from mutations import as_toml
from simulated import FEEDBACK, changed, feedback

import treatwise
from treatwise.decision.schema import ModelFile
from treatwise.decision.studies import RiskModel
from treatwise.errors import InputError
from treatwise.events.spec import Spec
from treatwise.examples.catalogue import example_named
from treatwise.examples.hospital.world import records
from treatwise.icu.checks.rulebook import RulesFile
from treatwise.notes.fields import _File as FieldsFile
from treatwise.notes.fields import built_in, defined
from treatwise.policies.saved import PolicyFile
from treatwise.protocol.schema import Protocol
from treatwise.workflows.cohort import cohort
from treatwise.workflows.draft import draft_model
from treatwise.workflows.icu.check import icu_check
from treatwise.workflows.notes import extract
from treatwise.workflows.pool import pool


@dataclass
class Loader:
    path: Path
    document: Any
    use: Callable[[Path], None]
    schema: Any = None

    def refusal(self, document):
        """The message for this content, which must name a file in its folder, or None after a sound result."""
        text = as_toml(document) if self.path.suffix == ".toml" else json.dumps(document, default=str)
        self.path.write_text(text)
        try:
            self.use(self.path)
        except InputError as error:
            assert str(self.path.parent) in str(error), f"no file is named: {error}"
            return str(error)
        return None


def _patients(folder, people=160):
    rng = np.random.default_rng(1)
    x, site, drug = rng.normal(size=people), rng.choice(["east", "west"], people), rng.random(people) < 0.5
    columns = {"x": x, "z": np.where(rng.random(people) < 0.1, None, rng.normal(size=people)).tolist(), "site": site}
    columns |= {"drug": np.where(drug, "new", "old"), "y": 3 * x * drug + rng.normal(size=people)}
    columns |= {"died": 1 * (rng.random(people) < 0.4 - 0.2 * drug), "months": rng.integers(1, 9, people)}
    pl.DataFrame(columns).write_csv(folder / "once.csv")
    feedback(people, 1, periods=3, competing=True, censoring=True).to_csv(folder / "long.csv", index=False)


ONCE = {
    "data": {"path": "once.csv", "baseline": ["x", "z", "site"], "missing": "indicator"},
    "define": {"high": "x > 0"},
    "treatments": {"drug": {"type": "binary", "levels": ["old", "new"]}},
    "outcomes": {"y": {"type": "continuous", "model": "drug * x + C(site) + spline(z, 2)"}},
    "strategies": {"rule": {"set": {"drug": "'new' if high else 'old'"}}, "lot": {"random": {"drug": 0.3}}},
    "analysis": {"methods": ["gformula", "dr"], "bootstrap": 0, "simulations": 1, "learner": "glm"},
    "utility": {"value": "y"},
}
LONG = changed(
    FEEDBACK,
    data__path="long.csv",
    data__period_length=1,
    data__time_unit="year",
    censoring={"column": "lost"},
    eligibility={"Not too old": "age < 2"},
    covariates__ill__model="lag(ill) + lag(drug) + age",
    outcomes__death__competing="other",
    strategies__always__unless="ever(ill) and age > 1",
    analysis__simulations=100,
)
PROTOCOLS = {
    "once": changed(ONCE, subgroups={"High": "high"}),
    "target": changed(ONCE, target={"path": "once.csv", "model": "x"}, analysis__methods=["dr"]),
    "timed": changed(
        ONCE,
        data__period_length=4,
        outcomes={"died": {"type": "survival", "duration": "months"}},
        analysis__methods=["tmle"],
        utility={"value": "-died", "discount": 0.9},
    ),
    "long": changed(LONG, strategies__soon={"grace": {"periods": 1, "when": "ill == 1", "start": "uniform"}}),
    "structural": changed(LONG, analysis__methods=["msm", "trials"], msm={}, trials={"followup": 2}),
    "blips": changed(ONCE, analysis__methods=["gestimation", "ipw"], gestimation={"blip": "x"}, analysis__bootstrap=2),
    "sensitivity": changed(
        LONG,
        analysis__methods=["ipw"],
        sensitivity={"lag": 1, "gamma": [2], "variants": {"young": {"eligibility": {"Young": "age < 1"}}}},
    ),
}
_ONE = changed(ONCE, strategies=None, analysis__methods=["dr"], learn={"contraindications": {"new": "x > 2"}})
_MANY = changed(LONG, strategies=None, analysis__methods=["dr"], utility={"value": "-death"})
LEARNING = {
    **{method: changed(_ONE, learn__method=method) for method in ("tree", "effects", "linear", "tradeoff", "robust")},
    "table": changed(_MANY, learn={"method": "qlearning", "features": ["ill", "lag(drug)"]}),
    "regressions": changed(_MANY, learn={"method": "qlearning", "features": ["ill", "age"]}),
    "search": changed(
        _ONE,
        learn__method="search",
        learn__family={"set": {"drug": "x > cut"}},
        learn__parameters={"cut": [-1, 1, 1]},
    ),
}


def _studied(path):
    treatwise.check(path)
    result = treatwise.study(path, jobs=1)
    assert str(result) and result.tables()
    for row in result.to_dict()["estimates"]:  # JSON has no NaN
        assert row["estimate"] is not None or row["reason"]


def _learned(path):
    result = treatwise.learn(path, jobs=1)
    assert str(result) and result.to_json() and result.policy.saved.to_json()


def _applied(table, path):
    frame = treatwise.apply(path, table, out=path.with_name("actions.csv")).frame
    decided = frame.filter(pl.col("action").is_not_null())
    assert frame.filter(pl.col("action").is_null())["unfamiliar"].null_count() == 0
    if (chances := decided.select(pl.col("^probability_.*$")).to_numpy()).size:
        assert (chances >= 0).all() and np.allclose(chances.sum(axis=1), 1), "probabilities"
    assert np.isfinite(decided.select(pl.col("^effect_.*$")).to_numpy()).all(), "effects"


def _decided(folder, _):
    decision = treatwise.decide(folder / "decision.toml", folder / "patient.json", folder / "preferences.toml")
    assert str(decision) and decision.html
    options = decision.to_dict()["options"]
    assert np.isclose(sum(option["probability_best"] for option in options), 1), "chances of being best"
    for option in options:
        assert np.isclose(sum(option["states"].values()), 1) and min(option["states"].values()) > -1e-9, "states"
        assert all(-1e-9 <= risk[end] <= 1 + 1e-9 for risk in option["risks"] for end in ("low", "risk", "high"))


def _protocol(protocol, use, folder):
    _patients(folder)
    return Loader(folder / "protocol.toml", protocol, use, Protocol)


def _policy(protocol, folder):
    _patients(folder)
    table = folder / protocol["data"]["path"]
    saved = json.loads(treatwise.learn(protocol, table, jobs=1).policy.saved.to_json())
    return Loader(folder / "policy.json", saved, partial(_applied, table), PolicyFile)


def _decision(example, name, schema, folder):
    for file, content in ({"preferences.toml": b""} | example_named(example).contents()).items():
        if "/" not in file:
            (folder / file.replace("statin", "decision")).write_bytes(content)
    text = (folder / name).read_text() if (folder / name).exists() else "{}"
    document = tomllib.loads(text) if name.endswith(".toml") else json.loads(text)
    return Loader(folder / name, document, partial(_decided, folder), schema)


def _read_by_decision(name, folder):
    loader = _decision("trial-reports", name, RiskModel if name == "risk.json" else None, folder)
    model = tomllib.loads((folder / "decision.toml").read_text())
    stroke = model["outcomes"]["stroke"]
    stroke["effects"]["exemplin"] = {"measure": "hazard_ratio", "value": 0.7, "assumption": "Invented."}
    if name == "pooled.json":
        trials = {
            "study": ["a", "b", "c"],
            "estimate": [0.7, 0.8, 0.6],
            "low": [0.5, 0.6, 0.4],
            "high": [1.0, 1.1, 0.9],
        }
        loader.document = json.loads(pool(pl.DataFrame(trials), "rr", years=5).to_json())
        stroke["effects"]["exemplin"] = {"review": name}
    elif name == "risk.json":
        loader.document = {"format": 1, "link": "logit", "years": 5, "intercept": -3, "source": "Invented."}
        loader.document |= {"coefficients": {"decades": 0.1, "sex == 'male'": 0.2}, "define": {"decades": "age / 10"}}
        stroke["risk"] = {"model": name}
    else:
        _patients(folder)
        protocol = changed(
            ONCE,
            data={"baseline": ["x"], "period_length": 5, "time_unit": "year"},
            outcomes={"died": {"type": "binary", "model": "drug + x"}},
            analysis__methods=["dr", "gformula"],
            strategies={"all": {"set": {"drug": "new"}}},
            utility=None,
        )
        loader.document = treatwise.study(protocol, folder / "once.csv", jobs=1).to_dict()
        stroke["risk"] = {"study": name, "outcome": "died", "strategy": "natural"}
        stroke["effects"]["exemplin"] = {"study": name, "outcome": "died", "strategy": "all"}
        model["outcomes"]["fall"] = {"risk": {"model": name, "set": {"x": 0, "drug": "'old'"}}, "loss": 0.1}
    (folder / "decision.toml").write_text(as_toml(model))
    return loader


def _drafted_from(name, folder):
    def use(path):
        assert str(draft_model(path))

    return replace(_read_by_decision(name, folder), use=use)


def _specification(folder):
    def use(path):
        result = cohort(path, jobs=1)
        assert str(result) and result.people > 0 and result.table.height and result.protocol

    for name, table in records(40).items():
        table.write_csv(folder / f"{name}.csv")
    (source,) = Path(treatwise.__file__).parent.glob("examples/hospital/cohort.toml")
    return Loader(folder / "cohort.toml", tomllib.loads(source.read_text()), use, Spec)


def _fields(folder):
    def use(path):
        note = "A 70 year old frail man. Lactate 2.4 mmol/L, was 31 mg/dL. No falls. Pressure 120/80. Left-sided."
        own = [name for name in defined(path) if name not in built_in()]
        result = extract({"1": note, "2": "lactate normal"}, ["age", *own], definitions=path, jobs=1)
        assert str(result) and json.dumps(list(result.records()), allow_nan=False) and result.frame.height == 2

    lactate = {"phrases": ["lactate{ level|}"], "unit": "mmol/L", "range": [0, 30], "other_units": {"mg/dL": 0.111}}
    fields = {
        "lactate": lactate | {"means": {"lactate normal": 1}, "without_unit": {"mmol/L": [0, 20]}},
        "frail": {"type": "boolean", "phrases": ["frail"], "kinds": ["fall{s|}"], "opposites": ["fit"]},
        "side": {"type": "category", "levels": {"left": ["left-sided"], "right": ["right-sided"]}},
    }
    return Loader(folder / "fields.toml", {"fields": fields}, use, FieldsFile)


def _rules(folder):
    def use(path):
        patient = {"age": 70, "sex": "male", "weight": 70, "creatinine": 3, "allergies": ["penicillin"]}
        result = icu_check(["vancomycin 1 g IV", "piperacillin-tazobactam", "heparin"], patient, rules=path)
        assert str(result) and json.dumps(result.as_dict(), allow_nan=False)

    rule = {"drugs": ["vancomycin"], "says": "check.", "source": "local"}
    rules = {
        "drop": ["amiodarone and slow heart rate"],
        "sources": {"local": "Invented."},
        "allergens": {"pcn": ["penicillin"]},
        "conditions": {"deaf": {"words": ["deafness"], "drugs": ["heparin"]}},
        "interaction": {"pair": rule | {"with": ["piperacillin"]}},
        "kidney": {"dose": rule | {"at_most": 50, "except_routes": ["rectal"]}},
        "condition": {"ears": rule | {"when": ["deaf"]}},
        "prophylaxis": {"cover": rule | {"unless": ["deaf"]}},
    }
    return Loader(folder / "rules.toml", rules, use, RulesFile)


#: Each takes an empty folder.
LOADERS = {
    **{f"study {name}": partial(_protocol, protocol, _studied) for name, protocol in PROTOCOLS.items()},
    **{f"learn {name}": partial(_protocol, protocol, _learned) for name, protocol in LEARNING.items()},
    **{f"policy {name}": partial(_policy, protocol) for name, protocol in LEARNING.items()},
    "model statin": partial(_decision, "statin", "decision.toml", ModelFile),
    "model joint": partial(_decision, "three-options", "decision.toml", ModelFile),
    "patient": partial(_decision, "statin", "patient.json", None),
    "preferences": partial(_decision, "statin", "preferences.toml", None),
    **{name: partial(_read_by_decision, name) for name in ("results.json", "pooled.json", "risk.json")},
    **{f"draft {name}": partial(_drafted_from, name) for name in ("results.json", "pooled.json")},
    "specification": _specification,
    "fields": _fields,
    "rules": _rules,
}
