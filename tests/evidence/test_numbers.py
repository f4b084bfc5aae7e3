"""Numbers from small invented articles."""

import time

import pytest

from treatwise.evidence.article import Article, Passage, Question, Table
from treatwise.evidence.findings import BINARY_FIELDS, CONTINUOUS_FIELDS, Evidence
from treatwise.evidence.numbers import extract_numbers

ALLOCATION = "Patients were randomised to the drug (n = 40) or to placebo (n = 50)."
ARMS = ("", "Drug (n = 40)", "Placebo (n = 50)")
STROKE = "Stroke occurred in 12 of 200 patients (6.0%) in the drug group and 25 of 198 (12.6%) in the placebo group."


def table(header, *rows, caption="Outcomes", footnotes=""):
    headings = tuple(tuple(filter(None, heading.split(" > "))) for heading in header)
    return Table("Table 1", caption, footnotes, headings, rows)


def invented(*results, methods=(), tables=()):
    passages = [Passage(text, "body", "Methods", "Methods, paragraph 1", 0) for text in methods]
    passages += [Passage(text, "body", "Results", "Results, paragraph 1", 1) for text in results]
    for at, grid in enumerate(tables):
        about = (grid.caption, " ".join(" ".join(headings) for headings in grid.header), grid.footnotes)
        passages += [Passage(text, "table", "", "Table 1, headings", 2, at) for text in about if text]
        passages += [
            Passage(" ".join(row), "table", "", f"Table 1, row {k + 1}", 2, at, k) for k, row in enumerate(grid.rows)
        ]
    return Article("invented", "An invented trial", tuple(passages), tuple(tables))


def ask(article, outcome, kind=None, arms=("drug", "placebo")):
    return extract_numbers(article, Question(*arms, outcome, kind))


def figures(numbers):
    fields = BINARY_FIELDS if numbers.outcome_type == "binary" else CONTINUOUS_FIELDS
    return tuple(numbers.values[name].value if name in numbers.values else None for name in fields)


def assert_read_either_way_round(article, outcome, expected):
    half = len(expected) // 2
    assert figures(ask(article, outcome)) == expected
    assert figures(ask(article, outcome, arms=("placebo", "drug"))) == expected[half:] + expected[:half]


def test_counts_in_prose_come_with_their_quote_and_place():
    numbers = ask(invented(STROKE), "stroke")
    assert (numbers.outcome_type, figures(numbers), numbers.warnings) == ("binary", (12, 200, 25, 198), [])
    assert {(q.quote, q.place, q.derived) for q in numbers.values.values()} == {(STROKE, "Results, paragraph 1", None)}


@pytest.mark.parametrize(
    "sentence",
    [
        "Stroke occurred in 4/40 with the drug and 10/50 with placebo.",
        "Stroke was rarer with the drug than with placebo (10% vs 20%, p = 0.19).",
        "Stroke was more common with placebo than with the drug (10 (20%) versus 4 (10%)).",
        "Stroke rates in the drug and placebo groups were 10% (4/40) and 20% (10/50), respectively.",
        "Four patients (10%) in the drug group and ten (20%) in the placebo group had a stroke.",
        "In the drug group 4 patients (10,0%) had a stroke, against 10 (20,0%) in the placebo group.",
        "The placebo group had 10 (20%) strokes, whereas the drug group had 4 (10%).",
        "Stroke occurred in 15% in the aspirin group, 10% in the drug group and 20% in the placebo group.",
        "Stroke rates with aspirin, placebo and drug were 15%, 20% and 10%, respectively.",
        "The drug group had less nausea (5% vs 30%, p = 0.01) and less stroke (10% vs 20%) than the placebo group.",
    ],
)
def test_wordings_of_one_binary_result(sentence):
    assert_read_either_way_round(invented(sentence, methods=[ALLOCATION]), "stroke", (4, 40, 10, 50))


@pytest.mark.parametrize(
    "sentence",
    [
        "Pain was 3.1 ± 1.2 in the drug group and 4.5 ± 1.4 in the placebo group.",
        "Mean pain was lower with the drug than with placebo (3.1 (SD 1.2) vs 4.5 (SD 1.4)).",
        "Pain fell from 6.0 ± 1.0 to 3.1 ± 1.2 in the drug group and from 6.1 ± 1.1 to 4.5 ± 1.4 in the placebo group.",
    ],
)
def test_wordings_of_one_continuous_result(sentence):
    assert_read_either_way_round(invented(sentence, methods=[ALLOCATION]), "pain", (3.1, 1.2, 40, 4.5, 1.4, 50))


@pytest.mark.parametrize(
    "grid",
    [
        table(ARMS, ("Age", "61 ± 9", "60 ± 8"), ("Pain", "3.1 ± 1.2", "4.5 ± 1.4*")),
        table(ARMS, ("Pain, mean (SD)", "3·1 (1·2)", "4·5 (1·4)")),
        table(ARMS, ("Pain", "3,1 ± 1,2", "4,5 ± 1,4")),
        table(ARMS, ("Pain", "3.1", "4.5"), ("", "(1.2)", "(1.4)"), caption="Means and standard deviations"),
        table(("", "Placebo", "Drug"), ("n", "50", "40"), ("Pain", "4.5 ± 1.4", "3.1 ± 1.2")),
        table(
            ("", "Drug > N", "Drug > Mean", "Drug > SD", "Placebo > N", "Placebo > Mean", "Placebo > SD"),
            ("Pain", "40", "3.1", "1.2", "50", "4.5", "1.4"),
        ),
        table(
            ("", *(f"{arm} > {when}" for arm in ARMS[1:] for when in ("Baseline", "Week 8", "Change"))),
            ("Pain", "6.0 ± 1.0", "3.1 ± 1.2", "−2.9 ± 1.0", "6.1 ± 1.1", "4.5 ± 1.4", "−1.6 ± 0.9"),
        ),
        table(
            ("Group", "Baseline", "Week 8"),
            ("Pain", "", ""),
            (ARMS[1], "6.0 ± 1.0", "3.1 ± 1.2"),
            (ARMS[2], "6.1 ± 1.1", "4.5 ± 1.4"),
        ),
        table((*ARMS, "Drug plus aspirin (n = 45)"), ("Pain", "3.1 ± 1.2", "4.5 ± 1.4", "2.0 ± 1.0")),
    ],
)
def test_layouts_of_one_continuous_result(grid):
    assert_read_either_way_round(invented(tables=[grid]), "pain", (3.1, 1.2, 40, 4.5, 1.4, 50))


@pytest.mark.parametrize(
    "cells",
    [
        ("4 (10)", "10 (20)"),
        ("4 (10.0%)", "10 (20.0%)"),
        ("4/40", "10/50"),
        ("10% (4/40)", "20% (10/50)"),
        ("10.0 (4/40)", "20.0 (10/50)"),
    ],
)
def test_counts_in_cells(cells):
    article = invented(tables=[table(ARMS, ("Nausea", "8 (20)", "5 (10)"), ("Stroke", *cells))])
    assert_read_either_way_round(article, "stroke", (4, 40, 10, 50))
    events = ask(article, "stroke").values["intervention_events"]
    assert (events.quote, events.place) == (cells[0], "Table 1, row 2")


@pytest.mark.parametrize(("outcome", "mean"), [("pain", 3.1), ("pain at 4 weeks", 4.0), ("baseline pain", 6.0)])
def test_the_asked_time_is_read_or_else_the_last(outcome, mean):
    visits = [("Baseline", "6.0 ± 1.0", "6.1 ± 1.1"), ("Week 4", "4.0 ± 1.1", "5.0 ± 1.2")]
    grid = table(ARMS, ("Pain", "", ""), *visits, ("Week 8", "3.1 ± 1.2", "4.5 ± 1.4"))
    assert figures(ask(invented(tables=[grid]), outcome))[0] == mean


@pytest.mark.parametrize("minus", ["-", "−", "–", "‐", "− "])
def test_every_kind_of_minus(minus):
    grid = table(ARMS, ("Weight change", f"{minus}2.5 ± 1.2", "0.4 ± 1.4"))
    assert figures(ask(invented(tables=[grid]), "weight change"))[0] == -2.5


@pytest.mark.parametrize("where", ["footnotes", "methods"])
def test_a_standard_error_is_converted_and_marked(where):
    legend = "Data are presented as mean ± SEM."
    grid = table(ARMS, ("Pain", "3.1 ± 0.2", "4.5 ± 0.3"), footnotes=legend * (where == "footnotes"))
    numbers = ask(invented(methods=[legend] * (where == "methods"), tables=[grid]), "pain")
    assert figures(numbers) == (3.1, 1.26, 40, 4.5, 2.12, 50)
    assert numbers.values["intervention_standard_deviation"].derived == "standard error 0.2 × √40"
    assert numbers.warnings


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        (("", "Drug", "Placebo"), ("Pain, mean (SE)", "3.1 (0.2)", "4.5 (0.3)"), (3.1, None, None, 4.5, None, None)),
        (ARMS, ("Pain, adjusted mean (SE)", "3.1 (0.2)", "4.5 (0.3)"), (3.1, None, 40, 4.5, None, 50)),
        (ARMS, ("Pain, mean (range)", "3.1 (1–6)", "4.5 (2–8)"), (3.1, None, 40, 4.5, None, 50)),
        (ARMS, ("Pain, median (IQR)", "3.0 (2.0–5.0)", "4.5 (3.0–6.0)"), (None, None, 40, None, None, 50)),
        (ARMS, ("Pain, median (IQR)", "3.0 (2.5)", "4.5 (3.5)"), (None, None, 40, None, None, 50)),
    ],
)
def test_unknown_stays_unknown(header, row, expected):
    numbers = ask(invented(tables=[table(header, row)]), "pain", "continuous")
    assert figures(numbers) == expected
    assert numbers.warnings


def test_an_unnamed_spread_that_fits_the_p_value_only_as_a_standard_error_is_withheld():
    grid = table((*ARMS, "P value"), ("Pain", "3.1 ± 0.4", "3.6 ± 0.4", "0.38"))
    assert figures(ask(invented(tables=[grid]), "pain")) == (3.1, None, 40, 3.6, None, 50)


def test_events_come_from_a_percentage_only_when_one_count_fits():
    sentence = "Stroke was rarer with the drug than with placebo (10% vs 20%)."
    small = ask(invented(sentence, methods=[ALLOCATION]), "stroke")
    assert small.values["intervention_events"].derived == "10% of 40"
    large = ask(invented(sentence, methods=[ALLOCATION.replace("0)", "00)")]), "stroke")
    assert figures(large) == (None, 400, None, 500)
    assert "more than one count" in large.warnings[0]


def test_a_size_comes_from_a_count_and_its_percentage_only_when_one_fits():
    numbers = ask(invented("Stroke occurred in 14 (58.3%) with the drug and 2 (1%) with placebo."), "stroke")
    assert figures(numbers) == (14, 24, 2, None)
    assert numbers.values["intervention_group_size"].derived


def test_numbered_groups_are_names_and_not_counts():
    methods = ["Group 1 (n = 40) received the drug and group 2 (n = 50) received placebo."]
    article = invented("Stroke was rarer in group 1 (10%) than in group 2 (20%).", methods=methods)
    assert_read_either_way_round(article, "stroke", (4, 40, 10, 50))


def test_a_standard_deviation_does_not_name_standard_care():
    header = ("", "Experimental (n = 40) > Mean (SD)", "Control (n = 50) > Mean (SD)")
    grid = table(header, ("Pain", "3.1 (1.2)", "4.5 (1.4)"), footnotes="SD, standard deviation.")
    numbers = ask(invented(tables=[grid]), "pain", arms=("drug", "standard care"))
    assert figures(numbers) == (3.1, 1.2, 40, 4.5, 1.4, 50)


def test_a_size_that_contradicts_the_percentage_is_withheld():
    numbers = ask(invented(tables=[table(ARMS, ("Stroke", "4 (12.5%)", "10 (20.0%)"))]), "stroke")
    assert figures(numbers) == (4, None, 10, 50)
    assert "12.5%" in numbers.warnings[0]


def test_a_p_value_that_the_numbers_cannot_give_is_reported():
    numbers = ask(invented(tables=[table((*ARMS, "p"), ("Stroke", "8 (20)", "11 (22)", "<0.001"))]), "stroke")
    assert "p < 0.001" in numbers.warnings[0]


def test_a_ratio_is_given_only_the_right_way_round():
    article = invented("Stroke was rarer with the drug than with placebo (hazard ratio 0.48, 95% CI 0.24 to 0.95).")
    ratio = ask(article, "stroke").ratio
    assert (ratio.measure, ratio.estimate, ratio.low, ratio.high) == ("hr", 0.48, 0.24, 0.95)
    assert ask(article, "stroke", arms=("placebo", "drug")).ratio is None
    assert ask(invented(article.passages[0].text.replace("95%", "90%")), "stroke").ratio is None


@pytest.mark.parametrize(("cell", "estimate"), [("0.50 (0.17–1.48)", 0.5), ("2.00 (0.68–5.90)", None)])
def test_a_ratio_in_a_table_must_agree_with_the_counts(cell, estimate):
    grid = table((*ARMS, "RR (95% CI)"), ("Stroke", "4 (10)", "10 (20)", cell))
    ratio = ask(invented(tables=[grid]), "stroke").ratio
    assert (ratio and ratio.estimate) == estimate


def test_another_outcome_or_a_baseline_is_not_an_answer():
    entry = table(ARMS, ("Pain", "6.0 ± 1.0", "6.1 ± 1.1"), caption="Baseline characteristics")
    assert figures(ask(invented(STROKE, tables=[entry]), "pain", "continuous")) == (None, None, 40, None, None, 50)
    assert not ask(invented(STROKE), "bleeding").values


def test_articles_and_questions_with_nothing_in_them():
    assert not ask(invented(), "stroke").values
    assert not ask(invented(STROKE), "").values
    assert not ask(invented(STROKE), "stroke", arms=("drug", "Drug")).values
    assert not ask(invented(tables=[table(())]), "stroke").values


@pytest.mark.parametrize("piece", ["1", "1,", "1 ", "(", "n = 1 ", "mean ", "a", "OR 1.1 ", "5% vs ", "^a"])
def test_long_lines_take_little_time(piece):
    line = "Stroke with the drug or placebo group, presented as mean " + piece * 20_000
    grid = table(
        (*ARMS, line), ("Stroke", "4 (10)", "10 (20)", line), (line, "1", "2", "3"), caption=line, footnotes=line
    )
    start = time.process_time()
    ask(invented(line, methods=[line], tables=[grid]), "stroke")
    assert time.process_time() - start < 10


def test_two_rows_that_fit_alike_give_no_result_but_say_where_to_look():
    grid = table(ARMS, ("Pain at rest", "3.1 ± 1.2", "4.5 ± 1.4"), ("Pain on walking", "5.1 ± 1.2", "6.5 ± 1.4"))
    article = invented(tables=[grid])
    numbers = ask(article, "pain", "continuous")
    assert figures(numbers) == (None, None, 40, None, None, 50)
    assert "Table 1, row 1; Table 1, row 2" in numbers.warnings[-1]
    assert figures(ask(article, "pain on walking"))[0] == 5.1


def test_ranked_passages_tell_between_rows_that_fit_alike():
    grid = table(ARMS, ("Pain at rest", "3.1 ± 1.2", "4.5 ± 1.4"), ("Pain on walking", "5.1 ± 1.2", "6.5 ± 1.4"))
    article = invented(tables=[grid])
    for passage, mean in zip(article.passages[-2:], (3.1, 5.1), strict=True):
        numbers = extract_numbers(article, Question("drug", "placebo", "pain"), [Evidence(passage, 0.9)])
        assert figures(numbers)[0] == mean


def test_a_list_of_outcomes_does_not_give_its_first_result_for_each():
    sentence = "Pain and sleep scores with the drug versus placebo were 3.1 ± 1.2 vs 4.5 ± 1.4 and 7 ± 2 vs 6 ± 2."
    assert "intervention_mean" not in ask(invented(sentence, methods=[ALLOCATION]), "sleep score").values


def test_those_without_the_outcome_are_not_counted():
    grid = table(
        ARMS, ("Side effects", "", ""), ("No side effects", "36 (90)", "40 (80)"), ("Yes", "4 (10)", "10 (20)")
    )
    assert_read_either_way_round(invented(tables=[grid]), "side effects", (4, 40, 10, 50))


def test_no_severe_events_is_not_no_events():
    for said, events in (("There were no adverse events.", 0), ("There were no severe adverse events.", None)):
        assert figures(ask(invented(said, methods=[ALLOCATION]), "adverse events", "binary"))[0] == events


def test_the_ends_of_an_interval_are_not_results():
    sentence = (
        "Stroke occurred in 4 of 40 (10%) in the drug group (95% CI 3%, 24%) and 10 of 50 (20%) in the placebo group."
    )
    assert_read_either_way_round(invented(sentence), "stroke", (4, 40, 10, 50))


def test_a_dose_is_not_a_count():
    sentence = "Stroke was rarer with the drug 15 mg (10%) than with placebo (20%)."
    assert figures(ask(invented(sentence, methods=[ALLOCATION]), "stroke")) == (4, 40, 10, 50)


def test_legends_name_the_spread_in_prose_where_the_methods_do_not():
    grid = table(ARMS, ("Age", "61 ± 1", "60 ± 1"), footnotes="Values are means ± SEM.")
    article = invented("Pain was 3.1 ± 0.2 in the drug group and 4.5 ± 0.3 in the placebo group.", tables=[grid])
    assert figures(ask(article, "pain")) == (3.1, 1.26, 40, 4.5, 2.12, 50)


@pytest.mark.parametrize(
    ("said", "outcome", "size"),
    [
        ("Patients were randomised to the drug (n = 30) or to placebo (n = 30).", "pain in women", None),
        ("In all 57 patients were randomly assigned to the drug (n = 30) and placebo (n = 27).", "pain", 30),
        ("One hundred and twenty-one patients in each group received the drug or placebo.", "pain", 121),
        ("Patients were randomised to the drug or to placebo (n = 50/group).", "pain", 50),
    ],
)
def test_the_trials_sizes(said, outcome, size):
    assert figures(ask(invented(methods=[said]), outcome, "continuous"))[2] == size


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("The drug lowered the relative risk of stroke (hazard ratio 0.75, 95% CI 0.57 to 0.99) versus placebo.", "hr"),
        ("Stroke was rarer with aspirin (OR 0.5, 95% CI 0.3-0.8) and drug (OR 0.7, 0.5-0.9) than with placebo.", None),
        ("Stroke was similar, but the drug had less bleeding than placebo (RR 0.5, 95% CI 0.3 to 0.8).", None),
    ],
)
def test_a_ratio_must_be_plainly_of_these_arms_and_this_outcome(said, expected):
    ratio = ask(invented(said), "stroke").ratio
    assert (ratio and ratio.measure) == expected


@pytest.mark.parametrize(
    ("caption", "mean"), [("Baseline values of outcome measures", None), ("Baseline data and outcomes", 3.1)]
)
def test_a_table_of_baseline_outcomes_holds_no_result(caption, mean):
    grid = table(ARMS, ("Pain", "3.1 ± 1.2", "4.5 ± 1.4"), caption=caption)
    assert figures(ask(invented(tables=[grid]), "pain", "continuous"))[0] == mean


def test_sizes_come_from_the_one_denominator_that_gives_a_columns_percentages():
    rows = [("Men", "20 (54)", "21 (49)"), ("Nausea", "11 (30)", "30 (70)"), ("Rash", "25 (68)", "17 (40)")]
    grid = table(("", "Drug", "Placebo"), *rows, ("Pain", "3.1 ± 1.2", "4.5 ± 1.4"))
    numbers = ask(invented(tables=[grid]), "pain")
    assert figures(numbers) == (3.1, 1.2, 37, 4.5, 1.4, 43)
    assert numbers.values["intervention_group_size"].derived
    too_few = table(("", "Drug", "Placebo"), rows[0], ("Pain", "3.1 ± 1.2", "4.5 ± 1.4"))
    assert figures(ask(invented(tables=[too_few]), "pain"))[2] is None


@pytest.mark.parametrize(("label", "size"), [("Sex (M/F)", 30), ("Sex (M/F), %", None), ("Responders", None)])
def test_sizes_come_from_the_two_sexes(label, size):
    grid = table(("", "Drug", "Placebo"), (label, "12/18", "15/17"), ("Pain", "3.1 ± 1.2", "4.5 ± 1.4"))
    assert figures(ask(invented(tables=[grid]), "pain"))[2] == size


def test_a_count_with_its_percentage_is_not_a_size():
    said = "Stroke was rarer in the drug group (three participants, 6.98%) than with placebo (25 participants, 58.14%)."
    assert figures(ask(invented(said), "stroke", "binary")) == (3, 43, 25, 43)


def test_clusters_are_not_people():
    said = "Forty villages were randomised to the drug and 40 villages to placebo."
    assert not ask(invented(methods=[said]), "stroke", "binary").values


def test_a_sentence_that_names_no_arm_gives_no_result():
    numbers = ask(invented("Stroke differed significantly (10% vs 20%, p = 0.01).", methods=[ALLOCATION]), "stroke")
    assert "intervention_events" not in numbers.values


def test_a_rounded_sentence_supports_its_table_and_does_not_rival_it():
    grid = table(ARMS, ("Pain", "3.12 ± 1.21", "4.48 ± 1.43"))
    article = invented("Pain was 3.1 ± 1.2 in the drug group and 4.5 ± 1.4 in the placebo group.", tables=[grid])
    assert figures(ask(article, "pain")) == (3.12, 1.21, 40, 4.48, 1.43, 50)


def test_a_clipped_name_is_its_arm():
    grid = table(("", "Cr gr. (n = 40)", "Pla gr. (n = 50)"), ("Pain", "3.1 ± 1.2", "4.5 ± 1.4"))
    assert figures(ask(invented(tables=[grid]), "pain", arms=("creatine", "placebo"))) == (3.1, 1.2, 40, 4.5, 1.4, 50)


def test_events_from_the_trials_sizes_are_flagged():
    said = "Stroke was rarer with the drug than with placebo (10% vs 20%)."
    assert "fewer may have been analysed" in ask(invented(said, methods=[ALLOCATION]), "stroke").warnings[0]


def test_the_trials_sizes_are_withheld_where_the_likely_results_have_others():
    header = ("", "Drug (n = 31)", "Placebo (n = 44)")
    later = table(header, ("Pain at rest", "3.1 ± 1.2", "4.5 ± 1.4"), ("Pain on walking", "5.1 ± 1.2", "6.5 ± 1.4"))
    article = invented(methods=[ALLOCATION], tables=[table(ARMS, ("Age", "61 ± 9", "60 ± 8")), later])
    assert not ask(article, "pain", "continuous").values
