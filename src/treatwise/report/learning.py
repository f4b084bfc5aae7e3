"""The report of a learned policy, as a page and as a notebook's summary."""

from treatwise.estimation.results import Results
from treatwise.learning.findings import Learning
from treatwise.report import analysis, names, population, target_trial
from treatwise.report import learning_tables as tables
from treatwise.report.findings import findings
from treatwise.report.learning_tree import flow_chart
from treatwise.report.numbers import MINUS
from treatwise.report.page import render
from treatwise.report.study import settings_rows
from treatwise.report.text import grouped, overlap_lines, text_lines, text_values

MAX_RULE_LINES = 48  # the rest are folded away
_METHODS = {
    "tree": "A decision tree",
    "effects": "Treatment by estimated effect",
    "linear": "A linear rule",
    "imitation": "Imitation of practice, not a recommendation",
    "tradeoff": "A rule held close to practice",
    "robust": "A rule robust to bounded hidden confounding",
    "qlearning": "Q-learning",
    "search": "The best of a family of strategies",
}


def learning_page(learning: Learning, results: Results) -> str:
    """One self-contained HTML file."""
    from treatwise.report.learning_charts import drawing, value_forest  # matplotlib is slow to import

    design, found, people = results.design, findings(results), results.population
    *steps, last = people.flow  # the last step is the hold-out, which the page draws as a fork
    return render(
        "learning.html",
        title=design.title,
        **_shared(learning, results),
        method=_METHODS.get(learning.method, learning.method),
        forest=value_forest(learning, results),
        drawings=[drawing(plot) for plot in learning.plots],
        findings=found,
        outcomes=tables.outcome_rows(learning, results, found),
        shares=tables.shares(learning),
        features=_features(learning, results),
        confounders=[names.variable(design, x) for x in grouped(design, [*design.baseline, *design.covariates])],
        text=text_values(results),
        strategies=[s for s in design.strategies if s.name in _given(results, "strategies")],
        steps=steps,
        lacking=last.excluded - learning.people_fitted,
        endings=[population.endings(outcome) for outcome in results.outcomes],
        intervals=[*analysis.interval_lines(design), analysis.learning(design)],
        assumptions=[*_assumptions(learning), *target_trial.assumptions(results)],
        given=settings_rows(results.provenance.protocol),
    )


def learning_fragment(learning: Learning, results: Results) -> str:
    """The headline, the rule and the values, for a notebook. Its styles touch nothing outside it."""
    text = [*text_lines(results), *overlap_lines(results)]
    return render("learning_fragment.html", **_shared(learning, results), text=text)


def _shared(learning: Learning, results: Results) -> dict[str, object]:
    contraindications = _given(results, "learn").get("contraindications")
    return {
        "learning": learning,
        "results": results,
        "subject": tables.subject(learning),
        "tree": flow_chart(learning, results.design),
        "rule": (learning.rule[:MAX_RULE_LINES], learning.rule[MAX_RULE_LINES:]),
        "contraindications": contraindications or {},
        "split": tables.split_sentence(learning),
        "utility": tables.utility_formula(results),
        "table": tables.value_table(learning, results),
        "failed": tables.failed_checks(findings(results)),
        "missing": population.missing_rows(results.population),
        "notes": tables.notes(learning, results),
    }


def _given(results: Results, section: str) -> dict[str, object]:
    table = results.provenance.protocol.get(section)
    return table if isinstance(table, dict) else {}


def _features(learning: Learning, results: Results) -> list[str]:
    """Each with the values that it was learned on."""
    described, components = [], {column for text in results.design.texts for column in text.components}
    for feature in learning.features:
        if (column := feature["name"].strip("`")) in components:
            described.append(column)
            continue
        levels, low, high = feature["levels"], feature["low"], feature["high"]
        seen = [f"{len(levels):,} levels"] if len(levels) > 6 else list(levels)
        if not levels and low is not None:
            seen = [f"{low:,g} to {high:,g}".replace("-", MINUS)]
        seen += ["or blank"] * feature["may_be_missing"]
        described.append(names.variable(results.design, feature["name"]) + f" ({', '.join(seen)})" * bool(seen))
    return grouped(results.design, described)


def _assumptions(learning: Learning) -> list[tuple[str, str]]:
    listed = [
        (
            "New patients",
            "The values hold for people like those held out, with features measured in the same way. Elsewhere or "
            "later, the policy needs valuing again.",
        ),
        (
            "One look",
            "The held-out people played no part in choosing the policy. That stops being so if methods, features or "
            "seeds are tried in turn and the best value is kept.",
        ),
    ]
    if not learning.is_imitation:
        text = "The policy pursues the protocol's utility alone. Whatever that leaves out, it gives no weight."
        listed.append(("Utility", text))
    return listed
