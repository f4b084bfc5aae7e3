"""Trial reports' findings, search results and pooled effects, for the terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table

from treatwise.errors import counted
from treatwise.report.pooling import pooled_details, pooled_sentence, scale_of
from treatwise.report.terminal import hanging, literal, section

if TYPE_CHECKING:
    from treatwise.evidence.answering import Finding
    from treatwise.evidence.library import Hit
    from treatwise.evidence.pooling import Pooled
    from treatwise.evidence.reviewing import Review


def finding_summary(finding: "Finding") -> RenderableType:
    direction, numbers = finding.direction, finding.numbers
    parts: list[RenderableType] = [
        literal(finding.article.title or finding.article.source, "bold"),
        literal(finding.sentence),
    ]
    if not direction.abstained:
        chances = ", ".join(
            f"{name.replace('no_', 'no significant ')} {p:.0%}" for name, p in direction.probabilities.items()
        )
        parts.append(literal(f"Probabilities: {chances}.", "dim"))
    quotes = [("-", f"“{e.passage.text}” ({e.passage.place})") for e in direction.evidence[:3]]
    parts += (
        [*section("The nearest passages" if direction.abstained else "Evidence"), hanging(quotes)] if quotes else []
    )
    lines = [
        (
            f"{name.replace('_', ' ')}:",
            f"{x.value:g}{f', from {x.derived}' if x.derived else ''}. “{x.quote}” ({x.place})",
        )
        for name, x in numbers.values.items()
    ]
    if ratio := numbers.ratio:
        lines.append(
            (f"{ratio.measure.upper()}:", f"{ratio.estimate:g} ({ratio.low:g} to {ratio.high:g}) ({ratio.place})")
        )
    if not direction.abstained:
        parts += [*section("Numbers, unchecked"), hanging(lines) if lines else literal("None was found.")]
    return Group(*parts, *(literal(warning, "yellow") for warning in numbers.warnings))


def hits_summary(hits: "list[Hit]") -> RenderableType:
    parts: list[RenderableType] = [] if hits else [literal("No article has any of those words.")]
    for rank, hit in enumerate(hits, 1):
        parts += [*section(f"{rank}. {hit.title}"), literal(hit.file, "dim")]
        parts.append(hanging(("-", f"{passage.text} ({passage.place})") for passage in hit.passages))
    return Group(*parts)


def pooled_summary(pooled: "Pooled") -> RenderableType:
    scale, table = scale_of(pooled), Table("Study", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("Effect (95% interval)", "Weight"):
        table.add_column(heading, justify="right", no_wrap=True)
    for study in pooled.studies:
        name = study.study + " (unchecked)" * (study.checked is False)
        table.add_row(
            literal(name), str(scale.show(study.estimate, study.low, study.high)), f"{study.weight_percent:.1f}%"
        )
    lines = [
        *pooled_details(pooled),
        *(f"Left out: {name}, as {why}." for name, why in pooled.left_out if why != "not included"),
    ]
    warnings = (literal(warning, "yellow") for warning in pooled.warnings)
    return Group(literal(pooled_sentence(pooled)), *warnings, table, hanging(("-", line) for line in lines))


def review_summary(review: "Review") -> RenderableType:
    question, kept = review.question, len(review.rows) - review.added
    title = literal(f"{question.outcome}: {question.intervention} against {question.comparator}", "bold")
    rows = literal(
        f"{counted(len(review.rows), 'report')}: {review.added:,} newly extracted, {kept:,} kept as they stood."
    )
    result = pooled_summary(review.pooled) if review.pooled else literal(f"Nothing was pooled: {review.why_not_pooled}")
    gaps = [f"Not included, and unchecked: {why}" for why in review.set_aside[:20]]
    gaps += [f"Not read: {why}" for why in review.unreadable[:20]]
    return Group(title, rows, result, *(literal(gap, "yellow") for gap in gaps))
