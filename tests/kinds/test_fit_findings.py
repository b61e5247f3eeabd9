"""What a fit's summary and tables lead with, and how often its claims are wrong."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from modelsieve.kinds import registry
from modelsieve.kinds.base import Finished
from testbed.coverage import DESIGNS, rates
from tests.support.analysis import checked, result, run
from tests.support.tables import r_table


def report(table, *predictors, **fields):
    asked = {"kind": "fit", "response": "y", "predictors": list(predictors), **fields}
    _, spec, table = checked(asked, table)
    outcome = run(asked, table)
    return registry.kind(spec.kind).report(Finished(spec, outcome.result, outcome.tables))


def houses():
    """A factor of 48 levels, whose first has one row with a very low response."""
    rng = np.random.default_rng(0)
    level = np.append(0, rng.integers(1, 48, 1_500))
    size, heights = rng.normal(size=len(level)), np.append(-5, np.linspace(0, 1, 47))
    y = np.exp(size + heights[level] + rng.normal(size=len(level)) / 50)
    return {"y": y, "size": size, "area": [f"a{i:02}" for i in level]}


def test_a_large_factor_hides_no_slope_and_heads_no_absurd_contrast():
    built = report(houses(), "area", "size", response={"log": "y"})
    table = built.tables["coefficients"].build()
    assert table["name"][:2].to_list() == ["intercept", "size"] and table["vif"].count() == 1
    assert built.tables["term_tests"].columns["vif"].heading == "Generalised VIF"
    _, _, first, second, *_ = built.answer()
    assert first.startswith("One unit more of size") and "a47 rather than a01" in second
    assert "a00 (which has only 1 row)" in built.tables["meanings"].build()["meaning"][2]


def test_each_level_is_named_in_its_own_meaning():
    terms = [{"factor": "Diet"}, "Time", {"interact": ["Diet", "Time"]}]
    fit = result(
        {"kind": "fit", "response": "weight", "predictors": terms},
        r_table("datasets", "ChickWeight"),
    )
    assert all(c["name"] in c["meaning"] for c in fit["coefficients"][1:4])


def test_a_dates_unit_is_said():
    table = {"y": [1.0, 3, 2, 5, 6], "day": [date(2020, 1, 1) + timedelta(7 * i) for i in range(5)]}
    assert (
        "day being one day later" in report(table, "day").tables["meanings"].build()["meaning"][1]
    )


def test_pruning_counts_removed_rows_and_names_outliers_by_their_label():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=59), 30)
    y = x + rng.normal(size=60) + 9 * (np.arange(60) == 4) - 40 * (x == 30)
    table = {"x": x, "y": y, "name": [f"n{i + 1}" for i in range(60)]}
    built = report(table, "x", kind="prune", label="name")
    figures = dict(built.tables["fit_summary"].build().iter_rows())
    assert figures["Rows removed as too influential"] == 1 and "Rows dropped" not in figures
    assert "Row 5 (n5) is an outlier" in " ".join(built.answer())


def test_curvature_is_named_and_a_spline_mends_it():
    cars = r_table("ISLR", "Auto").select("horsepower", y="mpg")
    said = " ".join(report(cars, "horsepower").answer())
    assert "Enter horsepower as a smooth curve" in said and "`train`" in said
    assert "residuals curve" not in " ".join(report(cars, {"spline": "horsepower"}).answer())


def test_curvature_is_found_in_a_logistic_fit_and_only_where_it_is():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_000, 3))
    table = pl.from_numpy(x, list("abc")).with_columns(
        y=x[:, 0] + x[:, 1] ** 2 > rng.logistic(size=1_000)
    )
    bends = result({"kind": "fit", "response": "y"}, table)["diagnostics"]["curvature"]
    assert [bend["column"] for bend in bends] == ["b"]


@pytest.mark.parametrize(
    "design",
    [
        "8 clusters",
        "200 periods, ρ = 0.5",
        "25% of cells imputed",
        "heavy tails and unequal variances, HC3",
    ],
)
def test_intervals_cover_and_curvature_is_seldom_alleged(design):
    coverage, curved, _ = rates(DESIGNS[design], 80)
    assert 0.91 <= coverage <= 0.985 and curved <= 0.04
