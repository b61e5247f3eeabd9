from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from modelsieve.kinds import forecast, screen
from modelsieve.reports.charts.lettering import Lettering, width
from modelsieve.reports.charts.style import PHONE_WIDTH, WIDTH
from modelsieve.reports.images import render_at_widths
from testbed.series import as_table
from tests.support.analysis import example
from tests.support.reports import build

ODD = ["<script>x", "=cmd()", 'a"b', "^a$", "*", "公路里程(万公里)", "intercept", "label", "unit"]


def odd_table():
    values = np.exp(np.random.default_rng(0).normal(size=(60, len(ODD))).cumsum(axis=0) / 9)
    keys = {"^who$": np.repeat([*ODD, "$x$"], 6), "^when$": [f"201{y}年" for y in range(6)] * 10}
    return pl.DataFrame(dict(zip(ODD, values.T, strict=True)) | keys)


def test_a_forecast_shows_its_backtest_and_its_drivers():
    built = build(forecast.KIND.example, example("states"))
    assert built.answer[0].startswith("In 1987, gsp is forecast to rise by")
    assert "for 1987 to 1988 in 48 units" in built.answer[1]
    assert {"forecasts", "backtest", "cook", "potential_residual"} <= set(built.charts)
    assert built.tables["forecasts"].height == 96
    assert {"CALIFORNIA", "1988"} <= set(built.chart_text("forecasts"))


def test_a_screening_stars_its_picks_in_the_dendrogram():
    built = build(screen.KIND.example, example("macro"))
    starred = {text[2:] for text in built.chart_text("dendrogram") if text.startswith("★")}
    assert starred == set(built.tables["picks"]["indicator"])


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "forecast", "unit": "^who$", "period": "^when$", "response": "^a$"},
        {"kind": "forecast", "unit": "^who$", "period": "^when$", "response": "label"},
        {"kind": "index", "label": "^who$", "period": "^when$", "method": "global_pca"},
        {"kind": "screen", "label": "^who$", "period": "^when$", "references": ["*", "<script>x"]},
    ],
)
def test_any_name_stays_text(spec):
    page = build(spec, odd_table()).page
    assert "<script>x" not in page
    assert "&lt;script&gt;x" in page


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (
            {"kind": "forecast", "unit": "u", "period": "t", "response": "y"},
            "In period 4, y is forecast at",
        ),
        ({"kind": "index", "indicators": ["y"], "method": "global_pca"}, "row 3 scores highest"),
        ({"kind": "screen", "references": ["y"], "indicators": ["t"]}, "keep t"),
    ],
)
def test_the_smallest_jobs_have_a_report(spec, said):
    assert said in build(spec, {"u": ["a"] * 3, "t": [1, 2, 3], "y": [1.0, 2, 5]}).answer[0]


def test_a_screening_owns_up_to_picks_that_do_not_follow_the_reference():
    table = {"r": [1, 2, 3, 4, 6], "up": [2, 3, 5, 6, 9], "down": [9, 7, 4, 3, 1], "flat": [1] * 5}
    asked = {"kind": "screen", "references": ["r"], "clusters": 2}
    built = build(asked, table)
    assert "run against it: down (r = -0.97 with r)" in built.answer[-1]
    assert "flat" not in " ".join(built.answer) and "because it is constant: flat" in built.page
    filtered = build(asked | {"min_correlation": 0.5, "clusters": 1}, table)
    assert filtered.answer[-1] == "Set aside for a low correlation: down."


def test_the_first_table_of_a_forecast_holds_the_whole_answer():
    built = build({**forecast.KIND.example, "horizon": 5}, example("states"))
    first = built.page.split("<figure")[1].split("</table>")[0]
    assert first.count("<tr>") == 1 + 48 and first.count("<small>") == 48 * 5
    texas = first.split("TEXAS")[1].split("</tr>")[0]
    for line in built.tables["forecasts"].filter(unit="TEXAS").iter_rows(named=True):
        assert "{value:,.0f}<small>{lower:,.0f}–{upper:,.0f}<".format(**line) in texas
        assert f">{line['drift']:,.0f}<" in texas and f">{line['last_value']:,.0f}<" in texas


def test_a_forecast_claims_no_rise_and_no_test_that_it_did_not_make():
    asked = {**forecast.KIND.example, "predictors": [], "method": "last_value"}
    answer = build(asked, example("states")).answer
    assert answer[0] == "In 1987, gsp is forecast to stay as it is in the median unit."
    assert answer[-1].startswith("There are no predictors")


def test_every_unit_of_a_small_panel_is_drawn_in_the_report():
    states = example("states")
    built = build(forecast.KIND.example | {"method": "theta", "predictors": []}, states)
    pages = [name for name in built.charts if name.startswith("units_")]
    drawn = {text for name in pages for text in built.chart_text(name)}
    assert len(pages) == 4 and set(states["state"]) <= drawn
    assert "Forecasts for ALABAMA to " in built.page


@pytest.mark.parametrize("cycle", [4, 12, 7, 24])
def test_the_dates_under_a_forecast_stay_apart(cycle, monkeypatch):
    y = np.random.default_rng(0).normal(100, 5, (100, 9))
    spec = {"kind": "forecast", "unit": "unit", "period": "period", "response": "y", "horizon": 6}
    chart = build(spec | {"method": "theta"}, as_table(y, cycle)).report.charts["forecasts"]
    for inches in (WIDTH, PHONE_WIDTH):
        spans = []

        def write(self, text, x, y, *_, spans=spans, **__):
            if "19" in text:
                spans.append((round(y), x - width(text) / 2, x + width(text) / 2))

        monkeypatch.setattr(Lettering, "write", write)
        render_at_widths(chart, "svg", [inches])
        assert len(spans) >= 9
        for (row, _, end), (next_row, start, _) in pairwise(sorted(spans)):
            assert row != next_row or start > end + 4
