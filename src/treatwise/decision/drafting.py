"""Writes a commented decision model around what some evidence shows, with a blank for all that it cannot."""

import re
from collections.abc import Mapping, Sequence

from treatwise.decision.blanks import BLANK
from treatwise.decision.durations import span, years_in
from treatwise.decision.outlines import Outline, OutlinedOutcome, identifier
from treatwise.decision.wording import capital
from treatwise.protocol.drafting import Setting, comment_lines, toml_key, toml_value

_DEATH = re.compile(r"death|dead\b|died|mortality", re.IGNORECASE)
_FIELD_EXAMPLE = (
    'A field lets a risk depend on the patient, as in risk = "0.2 if diabetes else 0.1":',
    "[patient.diabetes]",
    'type = "boolean"',
)
_RATED: Mapping[str, Setting] = {"personal": True, "value": BLANK, "interval": [BLANK, BLANK], "assumption": BLANK}


def render(outline: Outline) -> str:
    taken, horizon = {name.casefold() for name in outline.fields}, _length(max(x.years for x in outline.outcomes))
    start = f'Replace each "{BLANK}": only you can know it, and nothing runs until then. A number takes no quotes.'
    blocks = [
        [line for note in (start, *outline.notes) for line in comment_lines(note)],
        _pairs(
            {"title": outline.title, "note": BLANK},
            title="the choice, as the patient would put it",
            note="whom the model is for, and what it leaves out; printed under the title",
        ),
        _table(
            ["time"],
            {"horizon": horizon, "discount": BLANK},
            horizon="the follow-up of the evidence; options act for all of it unless you add `treatment`",
            discount="a year, such as 0.03; 0 counts all years alike",
        ),
    ]
    life: dict[str, Setting] = {"years": BLANK}
    preferences = []
    if any(outcome.good is True for outcome in outline.outcomes):
        life["quality"] = baseline = identifier("without_benefit", taken)
        preferences.append(_preference(baseline, "utility", "life without the benefit"))
    blocks += [_life(life, outline), *(_field(name, *field) for name, field in outline.fields.items())]
    if not outline.fields:
        blocks.append([f"# {line}" for line in _FIELD_EXAMPLE])
    blocks += [["[[exclusions]]", *_pairs({"when": when, "reason": why})] for when, why in outline.exclusions]
    first = next(iter(outline.options))
    for name, label in outline.options.items():
        option: dict[str, Setting | None] = {
            "label": label and capital(label),
            "phrase": label if label and label[0].islower() else None,
            "burden": None if name == first else BLANK,
        }
        if name != first and len(outline.options) == 2:
            option["burden"] = burden = identifier(f"burden_of_{name}", taken)
            preferences.append(_preference(burden, "burden", label or name.replace("_", " ")))
        burden_is = "the share of each year on it that it costs, beyond the first option: a number, or a preference"
        blocks.append(_table(["options", name], option, **({"burden": burden_is} if option["burden"] == BLANK else {})))
    if len(outline.outcomes) > 1:
        overlap = (
            "Each outcome is counted by itself. Delete one that another includes, or its events count twice. Beside "
            "death, an outcome should be its risk among those who survive: a fatal event is already a death."
        )
        blocks.append(comment_lines(overlap))
    for outcome in outline.outcomes:
        about = outcome.label or outcome.name.replace("_", " ")
        rating = None if _DEATH.search(f"{outcome.name} {about}") else identifier(f"after_{outcome.name}", taken)
        blocks.append(_outcome(outcome, rating, horizon))
        preferences += [_preference(rating, "utility", f"life after {about}")] if rating else []
    usual = (
        "These are usual values, which each patient's own replace. Write `source` in place of `assumption` for a "
        "published one. `interval` holds 95% of the plausible values; without it, the value is taken as exact."
    )
    blocks += [comment_lines(usual), *preferences] if preferences else []
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _length(years: float) -> Setting:
    """In words, where they lose nothing."""
    words = span(years).replace(",", "")
    return words if 0 < years < 1 and "e-" not in words and years_in(words) == years else years


def _pairs(settings: Mapping[str, Setting | None], /, **comments: str) -> list[str]:
    def remark(key: str) -> str:
        return f"  # {' '.join(line[2:] for line in comment_lines(comments[key]))}" if comments.get(key) else ""

    return [f"{key} = {toml_value(value)}{remark(key)}" for key, value in settings.items() if value is not None]


def _table(path: Sequence[str], settings: Mapping[str, Setting | None], /, **comments: str) -> list[str]:
    return [f"[{'.'.join(map(toml_key, path))}]", *_pairs(settings, **comments)]


def _life(settings: Mapping[str, Setting], outline: Outline) -> list[str]:
    lines = _table(["life"], settings, years="how long the patient would live; or use a life table instead:")
    named = {name.casefold(): name for name in outline.fields}
    table = _pairs({"table": "us", **{key: named[key] for key in ("age", "sex") if named.get(key, key) != key}})
    if "age" not in named:
        table += _table(["patient", "age"], {"unit": "years", "range": [18, 110], "fixed": True})
    if "sex" not in named:
        table += _table(["patient", "sex"], {"type": "category", "levels": ["female", "male"], "fixed": True})
    return [lines[0], *lines[2:], lines[1], *(f"# {line}" for line in table)]


def _field(name: str, keys: Mapping[str, Setting | None], hint: str) -> list[str]:
    return _table(["patient", name], keys, range=hint)


def _preference(name: str, kind: str, label: str) -> list[str]:
    scale = "0 is death and 1 is full health" if kind == "utility" else "of a year, each year; 0.003 is about a day"
    return _table(["preferences", name], {"kind": kind, "label": label, **_RATED}, value=scale)


def _outcome(outcome: OutlinedOutcome, rating: str | None, horizon: Setting) -> list[str]:
    years = _length(outcome.years)
    settings: dict[str, Setting | None] = {
        "label": outcome.label,
        "good": outcome.good,
        "years": None if years == horizon else years,
        **outcome.risk,
        "utility": rating,
        "death": None if rating else BLANK,
        **{f"effects.{toml_key(option)}": effect for option, effect in outcome.effects.items()},
    }
    comments = {
        "good": "true if it is wanted, as with recovery; its `utility` must then be above [life] `quality`",
        "risk": outcome.risk_hint,
        "utility": 'if it lasts; if it passes, write `loss` here and kind = "loss" in the preference',
        "death": "true if it is death from any cause; for one cause, write `fatal = 1` instead",
    }
    return _table(["outcomes", outcome.name], settings, **comments)
