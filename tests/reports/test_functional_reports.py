import numpy as np
import polars as pl
import pytest

from testbed.curves import LONG, long_table, small_truth, wide_spec, wide_table
from tests.support.analysis import run
from tests.support.reports import build

TRUTH = small_truth()
CURVES, Y = TRUTH.draw(100, np.random.default_rng(0))


def test_fpca_of_sparse_curves():
    sparse = np.where(np.random.default_rng(1).random(CURVES.shape) < 0.3, CURVES, np.nan)
    table = long_table(TRUTH.grid, sparse).rename({"when": "天数"})
    built = build({"kind": "fpca", "curves": LONG | {"t": "天数"}, "components": 2}, table)
    assert built.charts == ["curves", "scree", "eigenfunctions", "modes", "scores"]
    assert "conditional expectations" in built.answer[1]
    assert built.tables["scores"].columns == ["id", "score_1", "score_2"]
    assert "天数" in built.chart_text("curves")
    assert f"100 curves at {len(TRUTH.grid)} different points" in built.page


def test_fam_by_default():
    built = build(wide_spec(TRUTH.grid, components=5, sweeps=50), wide_table(CURVES, Y))
    assert built.answer[0] == "Of the curves' 5 components, components 1 and 3 matter for y."
    assert built.charts == [
        "effects",
        "directions",
        "importance",
        "probabilities",
        "validation",
        "predictions",
    ]
    assert built.tables["effects"].height == 100 and built.tables["directions"].height == 82
    assert built.tables["validation"]["model"].to_list() == ["auto", "functional linear", "mean"]


def test_a_date_covariate_is_said_to_count_in_days():
    days = np.random.default_rng(2).integers(1000, size=100)
    table = wide_table(CURVES, Y + days / 100).with_columns(
        seen=pl.Series(days + 18_000).cast(pl.Date), odd=days % 2
    )
    spec = wide_spec(
        TRUTH.grid, components=5, sweeps=50, validate=False, covariates=["odd", "seen"]
    )
    odd, seen = run(spec, table).result.covariates
    assert (odd.unit, seen.unit) == (None, "day") and seen.estimate == pytest.approx(0.01, rel=0.1)
    assert "For seen, the estimate is per day." in build(spec, table).page


@pytest.mark.parametrize(("method", "grid"), [("csefam", "bounds"), ("ada_ssefam", "lambdas")])
def test_fam_that_selects_nothing(method, grid):
    spec = wide_spec(TRUTH.grid, method=method, validate=False, components=3)
    built = build(spec | {grid: [0 if grid == "bounds" else 2]}, wide_table(CURVES, Y))
    assert built.answer[0].startswith("None of the curves' 3 components")
    assert built.charts == ["tuning", "predictions"] and built.tables["stages"].height == 2


def test_simulation():
    design = {"type": "functional", "n": 60}
    built = build(
        {"kind": "simulate", "design": design, "methods": ["fam", "cssfam"], "replicates": 2}
    )
    assert built.charts == ["rmspe", "exact", "selection", "ise"]
    assert built.tables["components"].height == 40 and "predicts best" in built.answer[0]
    assert "The 95% bands hold" in built.answer[-1]
    first = built.page.split("</figure>")[0]
    assert first.count("<th ") == 7 and "Band coverage" not in first and "_mean" not in first
    assert "CSSFAM: component selection by group lasso, then smoothing" in first
    assert "band_coverage_se" in built.tables["methods"].columns


def test_two_classes_of_named_spectra():
    names = {f"x{j}": f"nir_{900 + 5 * j}" for j in range(41)}
    table = wide_table(CURVES).rename(names)
    table = table.with_columns(
        grade=np.where(Y > 0.5, "prime", "plain"), lot=np.array([f"<b>{i}" for i in range(100)])
    )
    curves = {"first": "nir_900", "last": "nir_1100", "label": "lot"}
    spec = {"kind": "fam", "curves": curves, "response": "grade", "components": 5, "sweeps": 50}
    built = build(spec, table)
    assert built.answer[0].endswith("for whether grade = prime.") and "AUC" in built.answer[-1]
    assert "tells the classes apart" in " ".join(built.answer) and "<b>" not in built.page
    assert "1000" in built.chart_text("importance") and "1000" in built.chart_text("directions")
    assert built.tables["fitted"].columns[:2] == ["row", "label"]
    assert built.tables["importance"]["position"][-1] == 1100
    assert built.tables["validation"]["auc"][2] == 0.5


def test_an_axis_of_dates_shows_dates():
    table = long_table(19_700 + 9 * np.arange(41), CURVES).cast({"when": pl.Int32})
    built = build({"kind": "fpca", "curves": LONG, "components": 2}, table.cast({"when": pl.Date}))
    assert built.tables["eigenfunctions"]["date"][0] == "2023-12-09"
    for chart in ("curves", "modes"):
        assert "2024" in built.chart_text(chart) and "19800" not in built.chart_text(chart)


@pytest.mark.parametrize(
    ("names", "axis"),
    [
        (["850nm", "852.5nm", "855nm"], {"name": "nm", "points": [850, 852.5, 855]}),
        (["4000", "3998", "3996"], {"name": "Column", "points": [4000, 3998, 3996]}),
        (["X.900", "X.902", "X.904"], {"name": "X", "points": [900, 902, 904]}),
        (["s2_0.5", "s2_0.6", "s2_0.7"], {"name": "s", "points": [0.5, 0.6, 0.7]}),
        (["age_0_4", "age_5_9", "age_10_plus"], {"name": "age", "points": [0, 5, 10]}),
        (["lag-1", "lag0", "lag1"], {"name": "lag", "points": [-1, 0, 1]}),
        (
            ["2020-02-28", "2020-02-29", "2020-03-01"],
            {"name": "Date", "dates": ["2020-02-28", "2020-02-29", "2020-03-01"]},
        ),
        (["x_001", "x_002", "x_003"], None),
        (["q7", "q2", "q9"], None),
        (["low", "mid", "high"], None),
        (["2020-13-01", "2020-14-01", "2020-15-01"], None),
    ],
)
def test_numbers_in_the_columns_names_become_the_axis_and_leave_the_grid_alone(names, axis):
    table = pl.DataFrame(CURVES[:, :3], names)
    found = run({"kind": "fpca", "curves": {"columns": names}}, table).result
    assert found.grid == [1, 2, 3] and found.model_dump(exclude_none=True).get("axis") == axis
    given = {"kind": "fpca", "curves": {"columns": names, "span": [0, 1]}}
    assert run(given, table).result.axis is None


def test_uneven_names_on_an_even_grid_are_pointed_out():
    table = pl.DataFrame(CURVES[:, :4], ["h0", "h1", "h4", "h24"])
    outcome = run({"kind": "fpca", "curves": {"first": "h0", "last": "h24"}}, table)
    assert "curves.grid" in outcome.warnings[0]
