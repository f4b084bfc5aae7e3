import html
import re
import subprocess
import sys
from dataclasses import replace

import matplotlib
import pytest

from treatwise.estimation.results import Diagnostic
from treatwise.report.findings import findings
from treatwise.report.study import study_fragment, study_page
from treatwise.report.study_terminal import check_summary, study_summary
from treatwise.report.terminal import as_text


def words(markup):
    return " ".join(html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", markup, flags=re.DOTALL)).split())


VIEWS = {
    "page": lambda results: words(study_page(results)),
    "notebook": lambda results: words(study_fragment(results)),
    "terminal": lambda results: " ".join(as_text(study_summary(results), 80).split()),
}
every_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


def relabelled(results, label):
    strategies = [replace(s, label=f"{label}{k}") for k, s in enumerate(results.design.strategies)]
    return replace(
        results,
        design=replace(results.design, title=label, note=label, strategies=strategies),
        outcomes=[replace(outcome, label=label) for outcome in results.outcomes],
        balance=[replace(row, variable=label) for row in results.balance],
        notes=[label],
    )


@every_view
def test_the_numbers_shown_are_the_results_at_the_last_time(survival, view):
    text = view(survival)
    for e in (e for e in survival.estimates if e.time == 3):
        assert f"{100 * e.estimate:.1f}%" in text
        assert f"({100 * e.low:.1f} to {100 * e.high:.1f})" in text
    for c in (c for c in survival.contrasts if c.time == 3):
        factor, form = (100, "+.1f") if c.measure == "difference" else (1, ".2f")
        assert f"({factor * c.low:{form}} to {factor * c.high:{form}})".replace("-", "−") in text
    assert "cumulative incidence of stroke by 24 months" in text
    assert "Simulated people." in text


@every_view
def test_reasons_and_missing_values_are_given(doses, view):
    text = view(doses)
    reasons = {e.reason for e in doses.estimates if e.estimate is None}
    assert reasons
    assert all(1 <= text.count(reason) <= len(doses.outcomes) for reason in reasons)
    assert re.search(r"change:? 7 ", text)
    assert "No intervals were computed" in text
    assert not re.search(r"\b(None|nan)\b", text)


def test_an_unknown_failed_check_stands_once_beside_the_headline(survival):
    failed = [Diagnostic("new", "stroke", m, "never", False, None, None, "Odd.") for m in survival.design.methods]
    results = replace(survival, diagnostics=failed)
    assert words(study_page(results).partition("<h2")[0]).count("Odd.") == 1
    marked = [row.strategy for rows in findings(results)[0].rows.values() for row in rows if row.marks]
    assert marked == ["never", "never"]


def test_an_interval_that_spans_zero_is_not_called_no_effect(survival):
    contrasts = [replace(c, estimate=-0.01, low=-0.05, high=0.02) for c in survival.contrasts]
    sentence = findings(replace(survival, contrasts=contrasts))[0].sentence
    assert "both a decrease and an increase" in sentence
    assert "no effect" not in sentence


def test_the_finding_gives_both_ends_of_many_strategies(doses):
    assert re.search("20 other strategies.*“dose0”.*“dose19”", findings(doses)[0].sentence)


def test_a_signed_mean_has_no_ratio_and_no_number_needed(doses):
    text = words(study_page(replace(doses, outcomes=doses.outcomes[:1])))
    assert "Ratio" not in text
    assert "NNT" not in text


@pytest.mark.parametrize("study", ["survival", "doses"])
def test_labels_stay_text(study, request):
    label = "_<script>$x^$[/red]&治"
    results = relabelled(request.getfixturevalue(study), label)
    page = study_page(results)
    assert "<script" not in page + study_fragment(results)
    assert any(html.escape(label) in text for text in re.findall(r"<text[^>]*>([^<]*)", page))
    assert f"{label}1" in words(page)
    assert f"{label}1" in as_text(study_summary(results))
    assert f"{label}1" in as_text(check_summary(results))
    assert "\x1b" not in as_text(study_summary(relabelled(results, "\x1b[2J")))


def test_long_labels_cut_no_number_at_80_columns(survival):
    text = as_text(study_summary(relabelled(survival, "w" * 150)), 80)
    assert max(map(len, text.splitlines())) <= 80
    assert all(row.difference.interval in text for rows in findings(survival)[0].rows.values() for row in rows)
    assert "…" not in text


def test_the_page_stands_alone_and_is_the_same_whatever_the_settings(survival):
    page = study_page(survival)
    assert not re.search(r'https?:|src=|@import|href="[^#]|url\([^#]', page)
    assert "default-src 'none'" in page
    assert "truncated at percentile 99" in page
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids))
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert study_page(survival) == page


def test_a_long_follow_up_makes_a_small_page(survival):
    last = [e for e in survival.estimates if e.time == 3]
    results = replace(
        survival,
        outcomes=[replace(survival.outcomes[0], periods=3000, times=list(range(3000)))],
        estimates=[replace(e, time=t, estimate=e.estimate * t / 3000) for e in last for t in range(3000)],
    )
    assert len(study_page(results)) < 300_000


def test_a_check_counts_the_people(survival):
    text, step = " ".join(as_text(check_summary(survival)).split()), survival.population.flow[0]
    assert f"{step.remaining} remain after “Under 75” ({step.excluded} left out)" in text
    assert f"{survival.outcomes[0].endings['competing']} had the competing event (died)" in text


def test_summaries_load_no_drawing_library():
    code = (
        "import sys, treatwise.report.study_terminal; assert 'jinja2' not in sys.modules;"
        "import treatwise.report.study; assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
