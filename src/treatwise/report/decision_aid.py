"""A decision's answer as the words and counts that both the page and the terminal show."""

import math
from dataclasses import dataclass
from itertools import chain, repeat

from treatwise.decision.answer import ANY_DEATH, Answer, Figure, Heuristic, OptionAnswer, Risk
from treatwise.decision.durations import YEARS_IN, span
from treatwise.decision.wording import capital, joined, rounded, time_basis
from treatwise.report.numbers import BLANK, MINUS, Scale, Shown, decimals_for

PEOPLE = 100
MOST_REVERSALS = 3
_NOTHING = 1e-12
_UNWANTED = {"fewer": "spared by this option", "more": "harmed by this option"}
_WANTED = {"fewer": "misses a benefit with this option", "more": "helped by this option"}


@dataclass(frozen=True)
class OptionRow:
    label: str
    recommended: bool
    utility: Shown
    gain: Shown
    chance: str
    averse: tuple[str, ...]  # over lives and over inputs, where a criterion was asked for


@dataclass(frozen=True)
class Crowd:
    """100 people under one option, set against the same people under the first."""

    option: str
    same: int  # have the outcome under both
    more: int
    fewer: int
    better: bool
    risk: Shown
    change: str  # empty for the first option

    @property
    def marks(self) -> list[str]:
        marked = ["same"] * self.same + ["more"] * self.more + ["fewer"] * self.fewer
        return marked + ["none"] * (PEOPLE - len(marked))


@dataclass(frozen=True)
class OutcomeRow:
    label: str
    good: bool
    crowds: list[Crowd]
    outcome: str
    years: float  # in which it is counted

    @property
    def key(self) -> dict[str, str] | None:
        """A wanted outcome has its own, since the same marks mean the opposite there."""
        return _key(self.crowds, _WANTED) if self.good else None


@dataclass(frozen=True)
class Aid:
    answer: Answer
    labels: list[str]
    summary: str  # without what the labels say
    options: list[OptionRow]
    options_note: str
    horizon: str
    outcomes: list[OutcomeRow]
    key: dict[str, str]  # to the unwanted outcomes: each mark that is drawn, and its meaning
    outcomes_note: str
    thresholds: list[str]
    heuristics: list[tuple[str, str]]  # the verdict, then the reasons
    reversals: list[str]  # the simplest few
    other_reversals: list[str]
    patient: str
    own_ratings: str
    basis: str

    @property
    def keyed(self) -> list[tuple[OutcomeRow, dict[str, str]]]:
        """Each outcome, with the key to its marks unless that of the one before it serves."""
        first = next((row for row in self.outcomes if not row.good), None)
        wanted_first = sorted(self.outcomes, key=lambda row: not row.good)  # so that the rest follow one key
        return [(row, row.key or (self.key if row is first else {})) for row in wanted_first]


def aid_for(answer: Answer) -> Aid:
    first, model = answer.options[0], answer.model
    by_outcome = list(zip(*(option.risks for option in answer.options), strict=True))
    impossible = [risks[0].label for risks in by_outcome if not _possible(risks)]
    outcomes = [_outcome_row(answer, risks) for risks in by_outcome if _possible(risks)]
    reversals = _simplest_first(answer)
    own = [f"{r.label}, {r.text}{' out of 1' * (r.kind == 'utility')}" for r in answer.ratings if r.own]
    return Aid(
        answer=answer,
        labels=["Provisional"] * answer.provisional + ["Close call"] * answer.close_call,
        summary=answer.summary.removeprefix("Provisional. ").removeprefix("It is a close call. "),
        options=_option_rows(answer),
        options_note=(
            f"Healthy years are quality-adjusted years{' over the rest of life' * model.lifetime}: a year in "
            "poor health "
            f"counts for less{', and so does one further off' * bool(model.discount)}."
            + " Brackets hold 95% intervals."
            * _uncertain(answer)
        ),
        horizon=span(model.horizon_years),
        outcomes=outcomes,
        key=_key([crowd for row in outcomes if not row.good for crowd in row.crowds], _UNWANTED),
        outcomes_note=(
            f"Changes are from “{first.label}”. Pictures round to whole people and can be out by one."
            + " Your own risk is less certain than the brackets show." * _uncertain(answer)
            + _deaths_note(answer, outcomes)
            + f" Left out, since the model gives you no chance of it: {joined(impossible)}." * bool(impossible)
        ),
        thresholds=_thresholds(answer),
        heuristics=[_heuristic(answer, heuristic) for heuristic in answer.heuristics],
        reversals=reversals[:MOST_REVERSALS],
        other_reversals=reversals[MOST_REVERSALS:],
        patient=capital("; ".join(f"{label}: {value}" for label, value in answer.patient_text.items())),
        own_ratings=f"Your own ratings: {'; '.join(own)}." if own else "",
        basis=(
            f"{time_basis(model.horizon_years, model.treatment_years, model.discount)} "
            f"Model version {model.version} ({model.sha256[:8]})."
        ),
    )


def _deaths_note(answer: Answer, outcomes: list[OutcomeRow]) -> str:
    """The row that the calculation adds could be read as further deaths or, with no life table, as all of them."""
    if all(row.outcome != ANY_DEATH for row in outcomes):
        return ""
    others = "." if answer.model.lifetime else ", and this model counts no other deaths."
    return f" Death from any cause includes any from the other outcomes{others}"


def figure_value(figure: Figure) -> Shown:
    value, low, high = (
        "" if x is None else f"{x:.4g}".replace("-", MINUS) for x in (figure.value, figure.low, figure.high)
    )
    return Shown(value, f"{low} to {high}" if low and high else "")


def _uncertain(answer: Answer) -> bool:
    return any(option.high - option.low > _NOTHING for option in answer.options)


def _shown(scale: Scale, value: float, low: float, high: float) -> Shown:
    """Without an interval whose ends print alike, which would claim a certainty that rounding made."""
    return scale.show(value) if scale.number(low) == scale.number(high) else scale.show(value, low, high)


def _option_rows(answer: Answer) -> list[OptionRow]:
    gains = [option.gain_days for option in answer.options]
    years = Scale(min(max(decimals_for(gain * YEARS_IN["day"] for gain in gains) - 1, 2), 5))
    days, averse = Scale(decimals_for(gains, most=3), sign=True), answer.risk_averse

    views = (
        [(averse.over_lives, averse.best_over_lives), (averse.over_inputs, averse.best_over_inputs)] if averse else []
    )

    def cautious(values: dict[str, float], best: list[str], name: str) -> str:
        spread = max(values.values()) - min(values.values()) if len(best) < len(values) else 0
        return Scale(min(max(decimals_for([spread]) - 1, years.decimals), 5)).number(values[name])

    def chance(option: OptionAnswer) -> str:
        if not _uncertain(answer):
            return BLANK
        share = option.probability_best
        return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"

    return [
        OptionRow(
            option.label,
            option.name == answer.recommended,
            _shown(years, option.expected_utility, option.low, option.high),
            _shown(days, option.gain_days, option.gain_days_low, option.gain_days_high) if k else Shown(BLANK),
            chance(option),
            tuple(cautious(values, best, option.name) for values, best in views),
        )
        for k, option in enumerate(answer.options)
    ]


def _possible(risks: tuple[Risk, ...]) -> bool:
    return any(max(risk.risk, risk.high) > _NOTHING for risk in risks)


def _whole(share: float) -> int:
    return math.floor(PEOPLE * abs(share) + 0.5)


def _outcome_row(answer: Answer, risks: tuple[Risk, ...]) -> OutcomeRow:
    base, crowds = _whole(risks[0].risk), []
    scale = Scale(decimals_for([PEOPLE * max(risk.risk for risk in risks)], least=1, most=4), PEOPLE)
    for k, (option, risk) in enumerate(zip(answer.options, risks, strict=True)):
        # The change is rounded by itself: rounding each risk would draw 4.49 against 4.51 as a person harmed.
        rises = risk.change > 0
        moved = min(_whole(risk.change), PEOPLE - base if rises else base)
        more, fewer = (moved, 0) if rises else (0, moved)
        level = _shown(scale, risk.risk, risk.low, risk.high)
        change = _change(risk, drawn=bool(moved)) if k else ""
        crowds.append(Crowd(option.label, base - fewer, more, fewer, rises == risk.good, level, change))
    label, years = capital(risks[0].label), risks[0].years
    if years < answer.model.horizon_years:
        label += f" (first {span(years)} only)" if years else " (at once)"
    return OutcomeRow(label, risks[0].good, crowds, risks[0].outcome, years)


def _in_100(change: float) -> str:
    size = PEOPLE * abs(change)
    return f"{size:.1f}" if size >= 1 else rounded(size)


def _change(risk: Risk, drawn: bool) -> str:
    def worded(change: float) -> str:
        return f"{_in_100(change)} {'more' if change > 0 else 'fewer'}"

    size, low, high = abs(risk.change), risk.change_low, risk.change_high
    text = "no change" if size < _NOTHING else "almost no change" if size < 1e-6 else worded(risk.change)
    if worded(low) != worded(high) and high - low > 1e-6:
        near, far = sorted((low, high), key=abs)
        one_side = low * high > 0 and near * risk.change > 0
        ends = [_in_100(x) for x in (near, far)] if one_side else [worded(low), worded(high)]
        text += f" ({' to '.join(ends)})"
    if 1e-6 <= size < 1 / PEOPLE:
        text += f"\nThat is 1 {'more' if risk.change > 0 else 'fewer'} in {rounded(float(f'{1 / size:.2g}'))}"
        text += "." if drawn else ": too few to draw."
    return text


def _key(crowds: list[Crowd], changes: dict[str, str]) -> dict[str, str]:
    drawn = {mark: meaning for mark, meaning in changes.items() if any(getattr(crowd, mark) for crowd in crowds)}
    return {"same": "has it", "none": "does not", **drawn} if crowds else {}


def _thresholds(answer: Answer) -> list[str]:
    steady = [t for t in answer.thresholds if t.value is None or t.remote]
    if len(steady) < 2:
        return [t.sentence for t in answer.thresholds]
    # Each was varied alone, so the folded sentence must not promise anything of them together.
    limit = ", short of an extreme value" * any(t.remote for t in steady)
    folded = f"No single one of these ratings changes the answer{limit}: {'; '.join(t.label for t in steady)}."
    return [*(t.sentence for t in answer.thresholds if t not in steady), folded]


def _heuristic(answer: Answer, heuristic: Heuristic) -> tuple[str, str]:
    labels = {option.name: option.label for option in answer.options}
    if heuristic.option is None:
        verdict = "leaves it open."
    else:
        verdict = "agrees." if heuristic.agrees else f"disagrees: “{labels[heuristic.option]}”."
    return f"{heuristic.name} {verdict}", " ".join(filter(None, [heuristic.says, heuristic.why]))


def _simplest_first(answer: Answer) -> list[str]:
    """The sentences for thresholds follow those for reversals, and go first: each is the least change in one factor."""
    sizes = chain(map(len, answer.explanation["reversals"]), repeat(0))
    sized = zip(sizes, answer.explanation["sentences"], strict=False)
    return [sentence for _, sentence in sorted(sized, key=lambda pair: pair[0])]
