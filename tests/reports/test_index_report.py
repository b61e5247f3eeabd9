import numpy as np
import polars as pl
import pytest

from modelsieve.kinds.base import Finished
from modelsieve.kinds.index import KIND
from modelsieve.reports.base import Provenance
from modelsieve.reports.page import render_page
from tests.support.analysis import checked, example, run
from tests.support.reports import build

STATES = example("states")
HOTELS = {
    "hotel": list("uvwxyz"),
    "comfort": [9.0, 8, 6, 9.5, 5, 7],
    "food": [8.0, 8, 5, 9, 4, 7],
    "price": [120.0, 110, 70, 300, 60, 90],
}
REVERSED = {"kind": "index", "method": "global_pca", "lower_is_better": ["price"]}


def test_a_panels_first_table_ranks_every_unit():
    built = build(KIND.example, STATES)
    assert "CALIFORNIA in 1986 scores highest" in built.answer[0]
    ranking = built.tables["ranking"]
    assert ranking["rank"].to_list() == list(range(1, 49)) and set(ranking["period"]) == {1986}
    shown = built.page.split("</table>")[0]
    assert all(state in shown for state in STATES["state"]) and "Worst rank" in built.page
    assert shown.count("<small>") == 816 and shown.index(">1986<") < shown.index(">1970<")
    by_period = built.tables["period_ranks"]
    assert by_period.shape == (48, 18) and (by_period["1970"] == ranking["first_rank"]).all()
    assert built.tables["components"]["kept"].sum() == 2
    assert built.charts == ["scores", "ranks", "weights", "scree", "loadings"]


def test_a_unit_that_left_the_panel_comes_last_with_its_own_period():
    table = STATES.filter((pl.col("state") != "TEXAS") | (pl.col("year") < 1980))
    built = build({"kind": "index", "label": "state", "period": "year", "method": "equal"}, table)
    assert built.tables["ranking"].row(-1)[:2] == ("TEXAS", 1979)
    assert "of 47 units" in " ".join(built.answer)


def test_a_reversed_indicator_is_marked_and_a_negative_weight_is_told_as_it_acts():
    built = build(REVERSED, HOTELS)
    assert "a higher price raises this score" in built.answer[1]
    assert "lowers" not in built.page
    for name in ("weights", "loadings", "score_coefficients"):
        assert built.tables[name]["reversed"].to_list() == [False, False, True]
    for name in ("weights", "loadings"):
        assert "price (lower is better)" in built.chart_text(name)
    assert built.tables["loadings"]["component_1"][2] > 0.8


def test_a_result_without_ranges_or_true_signs_is_still_told_right():
    spec, outcome = checked(REVERSED, HOTELS)[1], run(REVERSED, HOTELS)
    loadings = outcome.result.loadings
    mirrored = loadings | {"price": [-value for value in loadings["price"]]}
    old = {"loadings": mirrored, "reversed": None, "influence": {}, "dominant": None}
    tables = {"scores": outcome.tables["scores"].drop("rank_lower", "rank_upper")}
    report = KIND.report(Finished(spec, outcome.result.model_copy(update=old), tables))
    assert report.tables["loadings"].build()["component_1"][2] == loadings["price"][0]
    assert "raises" in render_page(report, Provenance(spec))


def test_an_indicator_that_decides_the_ranking_is_said_first():
    rng = np.random.default_rng(0)
    table = {name: rng.normal(80, 6, 40) for name in ("life", "school", "water")}
    built = build({"kind": "index"}, table | {"internet": rng.uniform(2, 95, 40)})
    assert built.answer[0].startswith("One indicator") and "with internet alone" in built.answer[0]


@pytest.mark.parametrize(
    ("spec", "table"),
    [
        ({"method": "equal"}, {"a": [1, 2, 3], "b": [3, 2, 1]}),
        ({"period": "year"}, {"year": [2001, 2001, 2002, 2002], "a": [1, 2, 4, 3]}),
        ({"weights": {"a": 1, "b": 0}}, {"name": ["x", None], "a": [1, 2], "b": [2, 1]}),
    ],
)
def test_small_and_odd_indices_draw(spec, table):
    built = build({"kind": "index", **spec}, table)
    assert built.tables["ranking"].height == len(table["a"])


def test_a_negative_say_is_explained():
    table = HOTELS | {"price": [120.0, 110, 100, 125, 95, 105]}
    spec = {"kind": "index", "method": "equal", "lower_is_better": ["price"]}
    built = build(spec, table)
    assert built.tables["weights"].filter(indicator="price")["share"].item() < 0
    assert "The say of price (lower is better) in the ranking is negative" in " ".join(built.answer)
    assert "negative" not in " ".join(build(spec | {"lower_is_better": []}, table).answer)
