"""A study from a notebook: a protocol as text, pandas frames, charts and progress."""

import sys
from types import SimpleNamespace

import pytest
from simulated import changed, feedback, numbers, toml

import treatwise
from treatwise.workflows import notebook

PROTOCOL = changed(analysis__methods=["dr", "gformula"], analysis__reference="never")


@pytest.fixture(scope="module")
def table():
    return feedback(500, 0, periods=2)


@pytest.fixture(scope="module")
def result(table):
    return treatwise.study(PROTOCOL, table)


def test_a_protocol_may_be_text(table, result):
    assert numbers(treatwise.study(toml(PROTOCOL), table)) == pytest.approx(numbers(result), nan_ok=True)
    with pytest.raises(treatwise.InputError, match=r"^the protocol: not valid TOML.*line 2") as fault:
        treatwise.check("[data]\nid = id\n", table)
    assert fault.value._render_traceback_() == [f"InputError: {fault.value}"]


def test_the_summary_has_each_strategy_at_the_end(result):
    summary = result.to_pandas().set_index(["method", "strategy"])
    assert len(summary) == 6 and set(summary.time) == {1}
    row, ratio = summary.loc["dr", "always"], result.contrast("always", "ratio")
    assert (row.estimate, row.difference) == (result.estimate("always").estimate, result.contrast("always").estimate)
    assert (row.ratio, row.ratio_low, row.ratio_high) == (ratio.estimate, ratio.low, ratio.high)
    assert result.to_pandas("contrasts").shape == result.contrasts.shape
    with pytest.raises(treatwise.InputError, match="Did you mean 'contrasts'"):
        result.to_pandas("contrast")


def test_the_risk_curves_are_shown(result):
    assert result._repr_html_().count('<svg role="img"') == 2


def test_progress_is_shown_and_then_cleared(table, monkeypatch):
    lines = []

    def show(bundle, **_):
        lines.append(bundle["text/plain"])
        return SimpleNamespace(update=show)

    ipython = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1), display=SimpleNamespace(display=show))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr(notebook, "SECONDS_BETWEEN_UPDATES", 0)
    treatwise.study(changed(analysis__methods=["ipw"], analysis__bootstrap=3), table, jobs=1)
    assert [line.partition(",")[0] for line in lines[1:]] == ["Resampling: 2 of 3", "Resampling: 3 of 3", ""]


def test_a_study_does_not_replace_the_report_of_a_learned_policy(result, tmp_path):
    for name in ("policy.json", "values.csv"):
        (tmp_path / name).touch()
    with pytest.raises(treatwise.InputError, match="holds a learned policy"):
        result.save(tmp_path)
