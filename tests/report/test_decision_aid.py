"""What the decision aid shows, on the page and in the terminal."""

import html
import json
import re
import subprocess
import sys

import pytest

import treatwise
from treatwise.decision.durations import span
from treatwise.examples.catalogue import example_named
from treatwise.report.decision import decision_fragment, decision_page
from treatwise.report.decision_aid import aid_for
from treatwise.report.decision_terminal import decision_summary
from treatwise.report.terminal import as_text

PATIENT = json.loads(example_named("statin").contents()["patient.json"])


def simple(risk, changes, good=False, label="cure"):
    """A model of 30 days with no life table and no uncertainty: one more option for each change in risk."""
    years = 30 / 365.25
    effect = {"measure": "risk_difference", "years": years, "assumption": label}
    effects = {f"o{k}": {**effect, "value": change} for k, change in enumerate(changes, 1)}
    model = {
        "title": label,
        "note": label,
        "time": {"horizon": years, "discount": 0},
        "life": {"years": 1, "quality": 0.5},
        "options": {f"o{k}": {"label": f"{label} {k}"} for k in range(len(changes) + 1)},
        "outcomes": {"x": {"label": label, "good": good, "risk": risk, "utility": float(good), "effects": effects}},
    }
    return treatwise.decide(model, {}).answer


def pictures(page):
    return [re.findall(r"#treatwise-(\w+)", svg) for svg in re.findall(r'<svg class="crowd.*?</svg>', page, re.DOTALL)]


def terminal(answer):
    return as_text(decision_summary(answer), 80)


@pytest.fixture(scope="module")
def statin():
    return treatwise.decide("statin", PATIENT, criterion="tail:0.1").answer


def test_the_icons_count_to_the_risks(statin):
    risks = [risk for both in zip(*(option.risks for option in statin.options), strict=True) for risk in both]
    drawn = pictures(decision_page(statin))
    for marks, risk in zip(drawn, risks, strict=True):
        assert len(marks) == 100
        assert marks.count("more") - marks.count("fewer") == round(100 * risk.change)
        assert abs(marks.count("same") + marks.count("more") - 100 * risk.risk) <= (1 if risk.change else 0.5)
    typed = "".join(re.findall(r"(?:[#.o+]{5} ){4}[#.o+]{5}", terminal(statin)))
    for symbol, mark in {"#": "same", ".": "none", "o": "fewer", "+": "more"}.items():
        assert typed.count(symbol) == sum(marks.count(mark) for marks in drawn)


def test_every_view_gives_the_whole_answer(statin):
    wanted = [
        statin.summary.removeprefix("Provisional. "),
        statin.information_sentence,
        statin.assumed_sentence,
        statin.risk_averse.sentence,
    ]
    wanted += [statin.provisional_ranges[0].sentence, statin.thresholds[0].sentence, statin.explanation["caveat"]]
    wanted += [*(heuristic.says for heuristic in statin.heuristics), "discount rate 3% a year", "138 mmHg"]
    for view in decision_page(statin).split("<details>")[0], decision_fragment(statin), terminal(statin):
        text = " ".join(html.unescape(view).split())
        assert [sentence for sentence in wanted if sentence not in text] == []
        assert text.count("Provisional") == 1


def test_a_change_too_small_to_draw_is_said_and_not_drawn():
    answer = simple(0.0449, [0.0002])  # 4.49 and 4.51 round to different numbers of people
    assert len({tuple(marks) for marks in pictures(decision_page(answer))}) == 1
    assert "0.02 more\nThat is 1 more in 5,000: too few to draw." in decision_page(answer)


def test_an_outcome_that_cannot_happen_is_left_out():
    aid = aid_for(treatwise.decide("statin", PATIENT | {"diabetes": True}).answer)
    assert "New diabetes" not in [outcome.label for outcome in aid.outcomes]
    assert "no chance of it: new diabetes" in aid.outcomes_note


def test_twenty_options_with_a_good_outcome_and_no_uncertainty():
    answer = simple(0.3, [k / 100 for k in range(1, 20)], good=True)
    assert [marks.count("more") for marks in pictures(decision_page(answer))] == list(range(20))
    for view in decision_page(answer), terminal(answer):
        assert "within 30 days" in view
        assert "helped by this option" in view
        assert not re.search("harmed|95% interval|…", view)


@pytest.mark.parametrize(("years", "text"), [(10, "10 years"), (1, "1 year"), (0.5, "6 months"), (0.0767, "28 days")])
def test_a_horizon_is_in_its_natural_unit(years, text):
    assert span(years) == text


def test_a_models_text_stays_text():
    answer = simple(0.2, [-0.1], label='"><img src=x> [/red] \x1b[2J')
    for view in decision_page(answer), decision_fragment(answer):
        assert "<img" not in view
    assert "[/red]" in terminal(answer)
    assert "\x1b" not in terminal(answer)


def test_the_page_loads_nothing(statin):
    assert not re.search(r'https?:|src=|url\(|@import|<script|href="[^#]', decision_page(statin))


def test_the_terminal_view_needs_no_drawing_or_templates():
    code = "import sys, treatwise.report.decision_terminal; sys.exit(bool({'jinja2', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_wanted_and_unwanted_outcomes_each_have_a_key_with_one_meaning_for_a_mark():
    effects = {"drug": {"measure": "risk_ratio", "value": 2, "years": 1, "assumption": "invented"}}
    harm = {"risk": 0.1, "loss": 0.1, "effects": effects}
    model = {
        "title": "Both kinds",
        "time": {"horizon": 1, "discount": 0},
        "life": {"years": 1},
        "options": {"none": {}, "drug": {}},
        "outcomes": {"rash": harm, "cure": harm | {"good": True, "loss": -0.2}, "nausea": harm},
    }
    answer = treatwise.decide(model).answer
    for view in decision_page(answer), terminal(answer):
        found = re.findall(r"(Rash|Cure|Nausea)(?: \(a benefit\))?(?:</h3>|\s*\n)|(helped|harmed) by this option", view)
        assert ["".join(x) for x in found] == ["Cure", "helped", "Rash", "harmed", "Nausea"]
