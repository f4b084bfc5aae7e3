"""A review of trial reports as one self-contained page."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from treatwise.evidence.answering import LABELS
from treatwise.evidence.effect_sizes import MEASURES, RATIOS
from treatwise.evidence.extraction import NUMBERS, Reading, Row, column_for
from treatwise.evidence.pooling import Pooled, StudyEffect
from treatwise.evidence.reviewing import Review
from treatwise.percentiles import Z95
from treatwise.report.charts import MAX_ROWS, Chart
from treatwise.report.page import render
from treatwise.report.pooling import pooled_details, pooled_sentence, scale_of
from treatwise.report.svg import INK, MUTED, PENS, shortened, svg
from treatwise.version import __version__

_BLUE = PENS[1].colour
_RATIO_TICKS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 0.7, 1, 1.5, 2, 5, 10, 20, 100, 1000)


@dataclass(frozen=True)
class Report:
    """One row of the extraction table, as the page shows it."""

    study: str
    status: str
    checked: bool
    pooled: bool
    note: str
    direction: str
    numbers: list[tuple[str, str, str]]  # a name, its value, and where that came from
    reading: Reading | None


def review_page(review: Review) -> str:
    pooled, question = review.pooled, review.question
    reports = [_report(row, reading, pooled) for row, reading in review.rows]
    return render(
        "review.html",
        title=f"{question.outcome}: {question.intervention} against {question.comparator}",
        review=review,
        sentence=pooled_sentence(pooled) if pooled else f"Nothing was pooled: {review.why_not_pooled}",
        details=pooled_details(pooled) if pooled else [],
        forest=_forests(pooled) if pooled else [],
        funnel=[_funnel(pooled)] if pooled and pooled.k > 2 else [],
        without=[(w.study, scale_of(pooled).show(w.estimate, w.low, w.high)) for w in pooled.leave_one_out]
        if pooled
        else [],
        reports=sorted(reports, key=lambda report: not report.pooled),
        version=__version__,
    )


def _yes(cell: object) -> bool:
    return str(cell).strip().casefold() in ("yes", "y", "true", "1", "x", "✓")


def _report(row: Row, reading: Reading | None, pooled: Pooled | None) -> Report:
    study, cells, numbers = str(row.get("study") or row.get("file") or ""), reading.cells if reading else {}, []
    quotes = {column_for(name): x for name, x in reading.numbers.values.items()} if reading else {}
    for name in (name for name in NUMBERS if row.get(name) is not None):
        source = "Entered by hand."
        if reading and name in cells and math.isclose(cells[name], float(str(row[name]))):
            found = quotes.get(name) or reading.numbers.ratio
            derived = getattr(found, "derived", None)
            source = f"{f'From {derived}. ' if derived else ''}“{found.quote}” ({found.place})" if found else ""
        numbers.append((name.replace("_", ", "), f"{row[name]}", source))
    included = not str(row.get("include") or "").strip() or _yes(row["include"])
    is_pooled = included and pooled is not None and study in {each.study for each in pooled.studies}
    status = "Pooled" if is_pooled else "Not pooled" if included else "Not included"
    direction = "Not in the folder"
    if reading:
        chance = min(reading.direction.probabilities[reading.direction.label], 0.99)
        direction = (
            "Not addressed" if reading.direction.abstained else f"{LABELS[reading.direction.label]} ({chance:.0%})"
        )
    return Report(
        study, status, _yes(row.get("checked")), is_pooled, str(row.get("note") or ""), direction, numbers, reading
    )


def _position(pooled: Pooled, value: float) -> float:
    return math.log(max(value, 1e-300)) if pooled.measure in RATIOS else value


def _effect_axis(axes: Axes, pooled: Pooled, low: float, high: float) -> None:
    axes.set_xlim(low - (high - low) / 30, high + (high - low) / 30)
    axes.set_xlabel(MEASURES[pooled.measure].capitalize())
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    if pooled.measure in RATIOS:
        ticks = [0.0]
        for tick in sorted(map(math.log, _RATIO_TICKS), key=abs):
            if low <= tick <= high and min(abs(tick - other) for other in ticks) > (high - low) / 9:
                ticks.append(tick)
        if len(ticks) > 2:
            axes.set_xticks(ticks)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{math.exp(min(x, 700)):.3g}"))


def _forests(pooled: Pooled) -> list[Chart]:
    ends = [0.0, *(_position(pooled, x) for each in (*pooled.studies, pooled) for x in (each.low, each.high))]  # type: ignore[attr-defined]
    parts = [pooled.studies[at : at + MAX_ROWS] for at in range(0, pooled.k, MAX_ROWS)]
    return [_forest(pooled, part, (min(ends), max(ends)), last=part is parts[-1]) for part in parts]


def _forest(pooled: Pooled, studies: list[StudyEffect], span: tuple[float, float], last: bool) -> Chart:
    scale, heaviest = scale_of(pooled), max(study.weight_percent for study in pooled.studies)

    def draw(axes: Axes) -> None:
        box = axes.get_position()
        axes.set_position((box.x0, box.y0, box.width - 0.27, box.height))
        axes.set_yticks([])
        axes.set_ylim(len(studies) + last - 0.4, -0.6)
        _effect_axis(axes, pooled, *span)
        beside = axes.get_yaxis_transform()

        def label(y: int, name: str, numbers: str, weight: str) -> None:
            axes.text(-0.03, y, name, ha="right", va="center", weight=weight, transform=beside)
            axes.text(1.03, y, numbers, va="center", weight=weight, transform=beside)

        for y, study in enumerate(studies):
            numbers = f"{scale.show(study.estimate, study.low, study.high)}, {study.weight_percent:.0f}%"
            label(y, shortened(study.study, 20) + " (unchecked)" * (study.checked is False), numbers, "normal")
            axes.plot([_position(pooled, study.low), _position(pooled, study.high)], [y, y], color=_BLUE, linewidth=1.2)
            size, face = 3 + 6 * (study.weight_percent / heaviest) ** 0.5, "white" if study.checked is False else _BLUE
            axes.plot(study.effect, y, "s", color=_BLUE, mfc=face, markersize=size)
        if last:
            y, (low, middle, high) = (
                len(studies),
                (_position(pooled, x) for x in (pooled.low, pooled.estimate, pooled.high)),
            )
            axes.fill([low, middle, high, middle], [y, y - 0.35, y, y + 0.35], color=INK)
            label(y, "Pooled", str(scale.show(pooled.estimate, pooled.low, pooled.high)), "bold")

    title = "Each study, and the pooled effect"
    return Chart(title, svg(draw, f"{title}, from {studies[0].study}", (7.0, 0.65 + 0.26 * (len(studies) + last)), 2.1))


def _funnel(pooled: Pooled) -> Chart:
    errors, centre = np.sqrt([study.variance for study in pooled.studies]), _position(pooled, pooled.estimate)
    effects, bottom = [study.effect for study in pooled.studies], 1.1 * errors.max()

    def draw(axes: Axes) -> None:
        edges = [centre - Z95 * bottom, centre, centre + Z95 * bottom]
        axes.fill(edges, [bottom, 0, bottom], color=_BLUE, alpha=0.08, linewidth=0)
        for study, error in zip(pooled.studies, errors, strict=True):
            axes.plot(study.effect, error, "o", color=_BLUE, mfc="white" if study.checked is False else _BLUE)
        axes.set_ylim(bottom, 0)
        axes.set_ylabel("Standard error")
        _effect_axis(axes, pooled, min(0, *edges, *effects), max(0, *edges, *effects))

    return Chart("Funnel plot", svg(draw, "Funnel plot", (7.0, 2.8), 0.7))
