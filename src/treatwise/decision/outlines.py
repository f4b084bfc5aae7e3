"""What a study's results or a pooled review can tell a decision model: options, outcomes, effects and fields."""

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from treatwise.decision.blanks import BLANK
from treatwise.decision.durations import span
from treatwise.decision.reviews import pooled_effect
from treatwise.decision.schema import Effect
from treatwise.decision.studies import NATURAL, Study, contrast
from treatwise.decision.wording import rounded
from treatwise.errors import InputError, listing
from treatwise.expressions.evaluation import REMEMBERING
from treatwise.expressions.syntax import parse
from treatwise.expressions.text import text_code
from treatwise.files import read_json
from treatwise.protocol.drafting import Setting

Keys: TypeAlias = Mapping[str, Setting | None]
Field: TypeAlias = tuple[Keys, str]  # with a hint for any blank


@dataclass(frozen=True)
class OutlinedOutcome:
    name: str
    label: str | None
    good: Setting | None
    years: float
    risk: Keys  # with any keys that go with it
    risk_hint: str
    effects: Mapping[str, Setting]


@dataclass(frozen=True)
class Outline:
    title: str
    options: Mapping[str, str | None]  # each with its label; the rest are compared with the first
    outcomes: Sequence[OutlinedOutcome]
    fields: Mapping[str, Field] = field(default_factory=dict)
    exclusions: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()


def identifier(text: str, taken: set[str]) -> str:
    """A name that an expression can use, which is added to those that are taken."""
    stem = name = re.sub(r"[^a-z0-9]+", "_", text.casefold()).strip("_")
    count = 1
    while name in taken or not name.isidentifier() or keyword.iskeyword(name):
        count += 1
        name = f"{stem if stem.isidentifier() else 'item_' + stem}_{count}"
    taken.add(name)
    return name


def outline_of(path: Path, written: str) -> Outline:
    """`written` is the path as the model will name it."""
    document = read_json(path)
    if isinstance(document, dict) and "estimates" in document:
        return _of_study(Study(path, document), written)
    if isinstance(document, dict) and "estimate" in document:
        return _of_review(path, document, written)
    raise InputError(f"{path}: this is neither the results.json of a study nor the pooled.json of a review.")


def merged(outlines: Mapping[Path, Outline]) -> Outline:
    (source, whole), *others = outlines.items()
    for path, other in others:
        if other.options.keys() != whole.options.keys() or next(iter(other.options)) != next(iter(whole.options)):
            raise InputError(
                f"{path} compares {listing(other.options)}, and {source} compares {listing(whole.options)}. One "
                "model needs the same options and reference in each. Draft from one, and add the other's effects."
            )
        for name in {x.name for x in whole.outcomes} & {x.name for x in other.outcomes}:
            raise InputError(f"{path}: the outcome '{name}' is in another of the files too. Choose one for it.")
        whole = replace(
            whole,
            outcomes=[*whole.outcomes, *other.outcomes],
            fields={**other.fields, **whole.fields},
            exclusions=list(dict.fromkeys([*whole.exclusions, *other.exclusions])),
            notes=list(dict.fromkeys([*whole.notes, *other.notes])),
        )
    return whole


def _of_review(path: Path, pooled: Mapping[str, Any], written: str) -> Outline:
    if pooled["estimate"] is not None and pooled.get("years") is None:
        raise InputError(f"{path}: it does not say how long the trials' follow-up was. Pool them again with --years.")
    effect, warnings = pooled_effect(Effect(review=written), path)
    asked, years, taken = pooled["question"] or {}, effect.years or 0.0, set[str]()
    try:
        options = {
            identifier(str(asked.get(x, x)), taken): str(asked.get(x, BLANK)) for x in ("comparator", "intervention")
        }
        label, usual = str(asked.get("outcome", BLANK)), pooled.get("comparator_risk")
        hint = f"this patient's, within {span(years)} and untreated"
        hint += "" if usual is None else f"; in the comparator arms together it was {usual:.3g}"
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{path}: this is not a pooled result. Give the pooled.json of a review.") from None
    name = identifier(label if asked else path.stem, set())
    risk, effects = {"risk": BLANK, "assumption": BLANK}, {list(options)[1]: {"review": written}}
    notes = ["A review covers one outcome. Any benefit or harm that the model lacks counts for nothing."]
    return Outline(
        BLANK,
        options,
        [OutlinedOutcome(name, label, BLANK, years, risk, hint, effects)],
        notes=[*notes, *warnings],
    )


def _of_study(study: Study, written: str) -> Outline:
    options, outcomes, fields, left_out = _options(study), [], dict[str, Field](), []
    with study.reading():
        design, records = study.document["design"], {x["name"]: x for x in study.document["outcomes"]}
        title, eligibility = str(design["title"]), dict(design["eligibility"])
    for name, record in records.items():
        try:
            outcome, read = _outcome(study, written, name, record, list(options))
        except InputError as error:
            left_out.append((name, error))
            continue
        outcomes.append(outcome)
        fields |= read
    if not outcomes:
        raise left_out[0][1] if left_out else InputError(f"{study.path}: it has no outcomes.")
    with study.reading():
        exclusions = _exclusions(eligibility, study.treatments(), fields)
        competing = {str(records[x.name]["competing"]): x.name for x in outcomes if records[x.name]["competing"]}
    notes = [f"The outcome '{name}' is left out. {error}" for name, error in left_out]
    drafted = {x.name.casefold() for x in outcomes}
    notes += [
        f"'{event}' competes with '{name}', and is not an outcome here, so an option that causes it would lose "
        "nothing. Unless another outcome covers it, make it an outcome of the study and draft again."
        for event, name in competing.items()
        if event.casefold() not in drafted
    ]
    return Outline(title, options, outcomes, fields, exclusions, notes)


def _options(study: Study) -> dict[str, str | None]:
    """Where the strategies are a one-off choice among treatments, the mix that was given is not an option."""
    settings, reference = study.settings(), study.reference()
    with study.reading():
        labels = {x["name"]: x["label"] for x in study.document["design"]["strategies"]}
        first = next(iter(settings)) if reference == NATURAL and len(settings) > 1 else reference
        names = dict.fromkeys([first, *(name for name in labels if name != NATURAL)])
        if len(names) < 2:
            raise InputError("it has one strategy, so there is nothing to choose between. Add another to the study.")
        return {name: None if labels[name] == name else str(labels[name]) for name in names}


def _outcome(
    study: Study, written: str, name: str, record: Mapping[str, Any], options: list[str]
) -> tuple[OutlinedOutcome, dict[str, Field]]:
    (years, estimand), first = study.follow_up(name), options[0]
    method = study.method_for(name, options)
    average, *others = (study.risk(name, option, method, years, estimand)[0] for option in options)
    source = {"study": written, **({"method": method} if method else {})}
    effect = {**source, **({} if first == study.reference() else {"reference": first})}
    fields = _fields(study, name) if first in study.settings() else {}
    try:
        contrast(others[0], average, "risk_ratio", name)
    except InputError:  # too few events for a ratio; and a difference suits only the risk that it was measured at
        effect["measure"], fields = "risk_difference", {}
    risk: Setting = {**source, "strategy": first}
    hint = "the study's average, the same for every patient; an expression over [patient] fields can replace it"
    if fields:
        # The patient's value is required, so the indicator that it was measured is no question for them.
        measured = {f"{x}_measured": 1 for x in fields if f"{x}_measured" in fields}
        fields = {x: keys for x, keys in fields.items() if x not in measured}
        risk, hint = {"model": written, "set": {**study.settings()[first], **measured}}, "the study's regression"
    with study.reading():
        label, good = None if record["label"] == name else str(record["label"]), bool(record["desirable"]) or None
    keys: Keys = {"estimand": None if estimand == "risk" else estimand, "risk": risk}
    return OutlinedOutcome(name, label, good, years, keys, hint, dict.fromkeys(options[1:], effect)), fields


def _fields(study: Study, outcome: str) -> dict[str, Field]:
    """What the outcome's regression needs to know of a patient. Nothing, if it cannot predict their risk."""
    try:
        model = study.risk_model(outcome)
    except InputError:
        return {}
    with study.reading():
        population, labels = study.document["population"], study.document["design"]["labels"]
        described = {row["variable"]: row for row in population["baseline"]}
        wanted = [x for term in model.coefficients for x in sorted(parse(term).reads) if x not in study.treatments()]
        seen = dict.fromkeys(wanted)
        for name in wanted:  # which grows, by what the definitions among them read
            if name not in described and name in model.define:
                wanted += [x for x in sorted(parse(model.define[name]).reads) if x not in seen]
                seen |= dict.fromkeys(wanted)
        names = [name for name in seen if name in described or name not in model.define]
        if set(names) - (described.keys() - set(study.treatments())):
            return {}
        derived = [x for x in names if x in model.define and set() < parse(model.define[x]).reads <= set(names)]
        return {
            name: _field(described[name], population["levels"].get(name, []), labels.get(name))
            for name in names
            if name not in derived
        }


def _field(row: Mapping[str, Any], levels: Sequence[str], label: str | None) -> Field:
    if row["level"] is None:
        mean, sd = (rounded(row[key][0], 3) for key in ("means", "sds"))
        hint = f"the lowest and highest that it may be used for; the study's mean was {mean} (SD {sd})"
        return {"label": label, "range": [BLANK, BLANK]}, hint
    if {text_code(level) for level in levels} <= {0, 1}:
        return {"type": "boolean", "label": label}, ""
    return {"type": "category", "label": label, "levels": levels}, ""


def _exclusions(
    eligibility: Mapping[str, str], treatments: Iterable[str], fields: dict[str, Field]
) -> list[tuple[str, str]]:
    """A criterion that the fields cannot settle is added to them, as a question."""
    exclusions, taken = [], {name.casefold() for name in fields}
    plain = {name for name, (keys, _) in fields.items() if "levels" not in keys}  # it may have removed a level
    for label, test in eligibility.items():
        rule, reason = parse(test), f"The study's people all met the criterion “{label}”."
        if rule.reads <= set(treatments):  # it picks the arms, and says nothing of the patient
            continue
        if rule.reads <= plain and not any(node.op in REMEMBERING for node in rule.walk()):
            exclusions.append((f"not ({test})", reason))
        else:
            fields[name := identifier(label, taken)] = {"type": "boolean", "label": label, "fixed": True}, ""
            exclusions.append((f"not {name}", reason))
    return exclusions
