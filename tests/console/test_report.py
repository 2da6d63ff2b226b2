import math
import re

import numpy as np
import pytest

from fcwatch import report
from fcwatch.report.envelope import SLICES

MARKUP = '"><script>x</script>'


def test_text_stays_text_in_every_block(tmp_path):
    line = report.Line.through(MARKUP, [0, 1], [0, 1])
    report.write_report(
        tmp_path / "report.html",
        MARKUP,
        report.heading(MARKUP),
        report.paragraph(MARKUP),
        report.facts({MARKUP: MARKUP}),
        report.table([MARKUP], [[MARKUP]], MARKUP),
        report.side_by_side(
            report.bar_chart(MARKUP, {MARKUP: 1}, MARKUP),
            report.scatter(MARKUP, {MARKUP: ([1], [2])}, x_label=MARKUP, y_label=MARKUP),
        ),
        report.line_chart(MARKUP, [line, line], [report.Span(0, 1, MARKUP)], y_label=MARKUP),
        report.confusion_matrix([MARKUP], [[3]], MARKUP),
    )
    html = (tmp_path / "report.html").read_text()
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert "&amp;lt;" not in html


def test_envelope_keeps_extremes_however_the_data_is_cut():
    random = np.random.default_rng(0)
    times, values = 1.7e9 + np.arange(50_000) / 10, random.normal(size=(50_000, 2))
    values[::7, 1] = np.nan
    whole, pieces = report.Envelope(), report.Envelope()
    whole.add(times, values)
    for rows in np.array_split(random.permutation(50_000), 37):
        pieces.add(times[rows], values[rows])
    assert SLICES / 2 <= len(whole.times) <= SLICES
    for part in ("times", "low", "high"):
        np.testing.assert_array_equal(getattr(whole, part), getattr(pieces, part))
    np.testing.assert_array_equal(whole.high.max(axis=0), np.nanmax(values, axis=0))
    np.testing.assert_array_equal(whole.low.min(axis=0), np.nanmin(values, axis=0))


def test_line_breaks_at_missing_values_and_gaps():
    times = [*range(10), *range(1000, 1010)]
    values = [1, 2, 3, math.nan, *range(16)]
    chart = report.line_chart("", [report.Line.through("x", times, values)])
    assert re.search(r'd="([^"]*)" style="stroke', chart)[1].count("M") == 3


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([], []),
        ([1.7e9], [5]),
        ([0, 1], [math.nan, math.inf]),
        ([0, 1e15], [-1.7e308, 1.7e308]),
        ([1.7e9, 1.7e9 + 0.1], [1e-320, 0]),
        ([1.7e9, 9e10], [3, 3]),
    ],
)
def test_odd_data_still_draws(x, y):
    line = report.line_chart("", [report.Line.through("x", x, y)], [report.Span(0, math.inf, "leak")])
    for chart in (line, report.scatter("", {"x": (x, y)})):
        assert "<svg" in chart
        assert not re.search(r"\b(nan|inf)\b", chart)


def test_confusion_gives_each_row_its_shares():
    html = report.confusion_matrix(["a", "b"], [[3, 0, 1], [0, 0, 0]], diagnoses=["a", "b", "anomaly"])
    assert re.findall(r"[\d.]+%", html) == ["75.0%", "25.0%"]
