"""Reads risks, effects and risk models out of saved files, refusing those that answer another question."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from treatwise.arrays import Floats
from treatwise.decision.durations import YEARS_IN, same_length, span
from treatwise.decision.quantities import DRAWS, Quantity, stream
from treatwise.decision.schema import Estimand
from treatwise.errors import InputError, suggestion
from treatwise.expressions.formula import split_outside_brackets
from treatwise.expressions.text import text_code
from treatwise.files import read_json
from treatwise.percentiles import percentiles
from treatwise.schema import Section, validated

NATURAL = "natural"
_FAR = 1e6  # past any estimate of a risk, which weighting can put somewhat outside 0 to 1


class RiskModel(Section):
    """A saved regression for the risk by `years`. Each coefficient's key is an expression."""

    format: Literal[1]
    link: Literal["logit", "log", "cloglog"]
    years: float
    estimand: Estimand = "risk"
    intercept: float
    coefficients: dict[str, float]
    define: dict[str, str] = {}
    source: str


@dataclass(frozen=True)
class Study:
    """A results.json."""

    path: Path
    document: Mapping[str, Any]

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        except (KeyError, TypeError, IndexError, ValueError, AttributeError, StopIteration, OverflowError):
            raise InputError(f"{self.path}: this is not a whole results.json. Run `treatwise study` again.") from None

    def _outcome(self, name: str) -> tuple[Mapping[str, Any], Estimand, float]:
        """The outcome's record, its estimand, and the years in one period."""
        if self.document["format"] != 1:
            raise InputError(f"it has format {self.document['format']}, and this version reads format 1. Upgrade.")
        outcomes, design = {o["name"]: o for o in self.document["outcomes"]}, self.document["design"]
        if name not in outcomes:
            raise InputError(f"it has no outcome '{name}'. {suggestion(name, outcomes)}")
        outcome = outcomes[name]
        if outcome["estimand"] == "mean" or outcome["if_competing"] not in (None, 0, "censor"):
            raise InputError(f"its estimand for '{name}' is a mean or a composite, not the risk of one event.")
        if not (design["time_unit"] and design["period_length"]):
            raise InputError(
                "it does not say how long follow-up was, so its horizon cannot be checked. Give `period_length` and "
                "`time_unit` in the protocol's [data], and run the study again."
            )
        competes = outcome["competing"] and outcome["if_competing"] != "censor"
        return (
            outcome,
            "cumulative_incidence" if competes else "risk",
            design["period_length"] * YEARS_IN[design["time_unit"]],
        )

    def reference(self) -> str:
        with self.reading():
            return self.document["design"]["reference"]

    def follow_up(self, name: str) -> tuple[float, Estimand]:
        """The years to an outcome's last result, and its estimand."""
        with self.reading():
            outcome, estimand, period = self._outcome(name)
            return period * outcome["periods"], estimand

    def settings(self) -> dict[str, dict[str, str]]:
        """What each strategy of a one-off decision sets the treatments to, if it is the same for everybody."""
        with self.reading():
            design, found = self.document["design"], {}
            written = self.document["provenance"]["protocol"].get("strategies") or {}
            for name in (x["name"] for x in design["strategies"] if design["one_decision"] and x["name"] != NATURAL):
                keys = written[name] if written else {"set": dict(x.partition("=")[::2] for x in name.split(";"))}
                rules = {x: str(rule) for x, rule in keys.get("set", {}).items()}
                levels = {x: _level(rule, design["baseline"]) if written else rule for x, rule in rules.items()}
                if keys.keys() <= {"set", "label"} and all(levels.get(x) for x in design["treatments"]):
                    found[name] = levels
            return found

    def strategies_that_set(self, levels: Mapping[str, str | float]) -> list[str]:
        wanted = {(name, text_code(str(level))) for name, level in levels.items()}
        return [x for x, own in self.settings().items() if {(name, text_code(own[name])) for name in own} <= wanted]

    def treatments(self) -> list[str]:
        with self.reading():
            return list(self.document["design"]["treatments"])

    def method_for(self, name: str, strategies: list[str]) -> str | None:
        """Where the first method has no final estimate for one of the strategies, the next that has them all."""
        with self.reading():
            last, methods = self._outcome(name)[0]["times"][-1], self.document["design"]["methods"]
            rows = (row for row in self.document["estimates"] if (row["outcome"], row["time"]) == (name, last))
            known = {(row["method"], row["strategy"]) for row in rows if row["estimate"] is not None}
            whole = next((m for m in methods if all((m, strategy) in known for strategy in strategies)), methods[0])
            return None if whole == methods[0] else str(whole)

    def risk(
        self, name: str, strategy: str, method: str | None, years: float, estimand: str
    ) -> tuple[Quantity, list[str]]:
        """The risk by `years` under a strategy, and a sentence for each check that it failed."""
        with self.reading():
            outcome, own, period = self._outcome(name)
            method = method or self.document["design"]["methods"][0]
            if own != estimand:
                raise InputError(
                    f"it estimates a {own} of '{name}', and the model's outcome is a {estimand}. These differ in how "
                    "they treat competing death, so one cannot stand for the other."
                )
            ends = [period * k for k in range(outcome["periods"] - len(outcome["times"]) + 1, outcome["periods"] + 1)]
            at = min(range(len(ends)), key=lambda k: abs(ends[k] - years))
            if not same_length(ends[at], years):
                raise InputError(
                    f"it has no result at a horizon of {span(years)}; the nearest is at {span(ends[at])}. An effect "
                    "at one horizon is not the effect at another: change the outcome's `years`, or the study's horizon."
                )

            def own_rows(table: str) -> list[Mapping[str, Any]]:
                rows = [row for row in self.document[table] if (row["outcome"], row["method"]) == (name, method)]
                return [row for row in rows if row["strategy"] in (strategy, None)]

            rows = [row for row in own_rows("estimates") if row["time"] == outcome["times"][at]]
            if not rows:
                known = {f"{row['strategy']} by {row['method']}": None for row in self.document["estimates"]}
                raise InputError(f"it has no estimate for '{strategy}' by {method}. {suggestion(strategy, known)}")
            row, saved = rows[0], own_rows("draws")
            if row["estimate"] is None:
                raise InputError(f"it has no estimate for '{strategy}': {row['reason']}")
            if row["low"] is None or not (saved and saved[0]["values"]):
                raise InputError(
                    f"it has no joint draws for '{strategy}', so the uncertainty is unknown. Run the study with a "
                    'bootstrap, or with "dr" or "tmle", which need none, and name that `method` here.'
                )
            draws = np.array([values[at] for values in saved[0]["values"]], dtype=float)
            stated = np.array([row["estimate"], row["low"], row["high"]], dtype=float)
            if not (np.abs(stated) < _FAR).all() or (np.abs(draws) >= _FAR).any():
                raise ValueError  # `reading` says that the file is not whole
            # The same replicates for everything read from this study, which keeps their correlation.
            order = stream(self.document["provenance"]["data_sha256"]).permutation(DRAWS) % len(draws)
            title = self.document["design"]["title"]
            warnings = [
                f"In “{title}”, {name} under {check['strategy'] or 'every strategy'} fails the "
                f"{check['name']} check: {check['message']}"
                for check in own_rows("diagnostics")
                if not check["passed"]
            ]
            kind = "randomised" if self.document["design"]["randomised"] else "observational"
            source = f"{title} ({kind}, {outcome['people']:,} people, {method})"
            source += f". {note}" if (note := self.document["design"]["note"]) else ""
            chosen = np.where(np.isnan(draws), row["estimate"], draws)[order]
            return Quantity(name, float(row["estimate"]), (row["low"], row["high"]), chosen, source), warnings

    def outcome_for(self, name: str) -> str:
        """Whose risk model an outcome of this name takes by default: the only outcome's, or its namesake's."""
        with self.reading():
            outcomes = self.document["outcomes"]
            return outcomes[0]["name"] if len(outcomes) == 1 else name

    def risk_model(self, name: str) -> RiskModel:
        """The fitted outcome model of a one-period study."""
        with self.reading():
            outcome, estimand, period = self._outcome(name)
            models = [m["summary"] for m in self.document["models"] if (m["outcome"], m["role"]) == (name, "outcome")]
            if outcome["periods"] != 1 or estimand != "risk" or len(models) != 1 or models[0]["family"] != "logistic":
                raise InputError("only a one-period g-formula study with no competing event holds a risk model.")
            if not models[0]["converged"] or models[0]["separated"]:
                raise InputError(f"the model for '{name}' has no finite fit, so it cannot predict a patient's risk.")
            (_, intercept), *terms = ((c["term"], c["estimate"]) for c in models[0]["coefficients"])
            return RiskModel(
                format=1,
                link="logit",
                years=period,
                intercept=intercept,
                coefficients={_term(term): value for term, value in terms},
                define=self.document["provenance"]["protocol"].get("define", {}),
                source=self.document["design"]["title"],
            )

    def modifiers(self, name: str) -> list[str]:
        """The products that the study added to an outcome's models, since its effect varies between people."""
        with self.reading():
            return list(dict.fromkeys(x for m in self.document["models"] if m["outcome"] == name for x in m["added"]))

    def effect_terms(self, name: str) -> dict[str, Quantity]:
        """By their keys in `risk_model`, the treatments' coefficients with joint draws, if the effect varies."""
        saved = self.risk_model(name)
        with self.reading():
            fitted = next(m for m in self.document["models"] if (m["outcome"], m["role"]) == (name, "outcome"))
            if not (terms := fitted["effect_covariance"]):
                return {}
            covariance = np.array(list(terms.values()), dtype=float)
            if not np.isfinite(covariance).all():
                raise ValueError
            means = [saved.coefficients[_term(term)] for term in terms]
            rng = stream(self.document["provenance"]["data_sha256"] + name)
            draws = rng.multivariate_normal(means, covariance, DRAWS, check_valid="raise", method="eigh").T
            return {
                _term(term): Quantity(term, mean, _interval(own), own, saved.source)
                for term, mean, own in zip(terms, means, draws, strict=True)
            }


def _interval(draws: Floats) -> tuple[float, float]:
    low, high = percentiles(draws)
    return float(low), float(high)


def _term(label: str) -> str:
    return " * ".join(map(_factor, split_outside_brackets(label, ":")))


def _level(rule: str, columns: list[str]) -> str:
    """A rule's one value, or nothing if it depends on the person."""
    found = re.fullmatch(r"""\s*(?:'([^']*)'|"([^"]*)"|([\w.]+))\s*""", rule)
    return "" if not found or found[3] in columns else found[1] or found[2] or found[3] or ""


def _factor(label: str) -> str:
    """A fitted column's name as an expression: C(site)[east] is (site) == 'east'."""
    if label.startswith("spline("):
        raise InputError(f"the model has {label}, whose knots are not saved. Use powers, as in I(age**2).")
    inner, level = match.groups() if (match := re.fullmatch(r"(.*)\[([^\[\]]*)\]", label)) else (label, None)
    inner = inner[1:] if inner.startswith(("C(", "I(")) else f"({inner})"
    quote = '"' if level and "'" in level else "'"
    return inner if level is None else f"({inner} == {quote}{level}{quote})"


def read_study(path: Path) -> Study:
    return Study(path, read_json(path))


def read_risk_model(saved: Study, outcome: str | None, namesake: str) -> RiskModel:
    """From a study's results, or from a file that holds nothing else."""
    if not isinstance(saved.document, dict):
        raise InputError(f"{saved.path}: a saved model is a JSON object. See the decision model reference.")
    if "estimates" in saved.document:
        return saved.risk_model(outcome or saved.outcome_for(namesake))
    return validated(RiskModel, saved.document, str(saved.path))


def contrast(treated: Quantity, reference: Quantity, measure: str, label: str) -> Quantity:
    """The ratio or difference of two risks from one study, replicate by replicate."""
    assert treated.draws is not None and reference.draws is not None
    if measure == "risk_difference":
        value, draws = treated.value - reference.value, treated.draws - reference.draws
    elif min(reference.value, reference.draws.min()) < 1e-100:  # a ratio to less would overflow
        raise InputError('the reference has too few events for a risk ratio. Say measure = "risk_difference".')
    else:
        value, draws = treated.value / reference.value, treated.draws / reference.draws
    return Quantity(label, value, _interval(draws), draws, treated.source)
