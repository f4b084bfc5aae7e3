"""The report says things the way round that the protocol means them."""

import re

import pytest
from simulated import changed, feedback

import treatwise
from treatwise.report.charts import Curve, curves
from treatwise.report.findings import findings
from treatwise.report.study_charts import outcome_charts
from treatwise.report.svg import PENS


def studied(**keys):
    return treatwise.study(changed(analysis__reference="never", **keys), feedback(1500, 1))


@pytest.mark.parametrize(("desirable", "expected"), [(False, "NNTB"), (True, "NNTH")])
def test_fewer_events_are_a_harm_where_the_event_is_wanted(desirable, expected):
    result = studied(outcomes__death__desirable=desirable)
    row = next(row for row in findings(result.results)[0].rows["g-formula"] if row.strategy == "always")
    assert result.contrast("always").estimate < 0
    assert row.needed.value.startswith(expected)
    assert ("since the event is wanted" in result.html) == desirable


def test_the_finding_keeps_to_the_protocols_strategies():
    sentence = findings(studied().results)[0].sentence
    assert re.search("by 4 periods.*“never”.*“always”", sentence)
    assert "natural" not in sentence
    assert "natural course" in findings(studied(strategies__always=None).results)[0].sentence


@pytest.mark.parametrize("reference", ["never", "always"])
def test_where_nobody_follows_a_strategy_the_finding_turns_to_the_next_method_and_flags_it(reference):
    table = feedback(400, 1, periods=3)
    table.loc[table.t == 2, "drug"] = 0
    result = treatwise.study(changed(analysis__methods=["dr", "gformula"], analysis__reference=reference), table)
    difference = result.contrast("never" if reference == "always" else "always", method="gformula").estimate
    expected = rf"doubly robust.*Another method.*g-formula.*{abs(100 * difference):.1f} perc.*failed: .*extrapolation"
    assert re.search(expected, findings(result.results)[0].sentence)


def test_labels_reach_the_baseline_table_and_the_charts():
    result = studied(covariates__ill__label="Unwell", treatments__drug__label="Tablets")
    charts = outcome_charts(result.results, result.results.outcomes[0])
    assert "<td>Unwell</td>" in result.html.partition("At time zero</h3>")[2].partition("</table>")[0]
    assert "Tablets = 1" in result.html
    assert "Unwell" in charts.balance[0].svg
    assert "Unwell: mean" in [chart.title for chart in charts.natural_course]


def test_a_flat_curve_is_drawn_on_a_scale_of_at_least_the_span():
    chart = curves("Mean", [0, 1], [Curve("Observed", PENS[0], [50.0, 50.01])], "Time", span=10)
    ticks = [float(text) for text in re.findall(r"<text[^>]*>(\d\d[\d.]*)<", chart.svg)]
    assert max(ticks) - min(ticks) >= 5
