import numpy as np
import polars as pl

from tests.support.reports import build

SPEC = {"kind": "train", "response": "y", "folds": 3}


def test_the_report_names_the_winner_and_tells_each_shape():
    rng = np.random.default_rng(0)
    age, dose = rng.uniform(20, 80, 400).round(), rng.normal(size=400)
    ward = rng.choice(["<b>$x$", "北", "south"], 400)
    y = -(((age - 50) / 10) ** 2) + dose * (1 + 4 * (ward == "北")) + 4 * (ward == "south")
    built = build(SPEC, {"age": age, "dose": dose, "ward": ward, "y": y + rng.normal(size=400)})
    answer = " ".join(built.answer)
    assert built.answer[1].startswith("The additive model predicts best")
    assert "y peaks where age is about 5" in answer or "y peaks where age is about 49" in answer
    assert "y is highest where ward is south" in answer and "dose with ward" in answer
    assert built.charts == [
        "methods",
        "importance",
        "effects",
        "pairs",
        "held_out",
        "tuning",
        "path",
    ]
    assert "<b>$x$" not in built.page
    assert built.tables["methods"]["method"][0] == "additive"
    assert built.tables["held_out"]["row"].to_list() == list(range(1, 401))
    points = built.tables["effects"].filter(term="age")
    assert (points["lower"] <= points["effect"]).all() and np.isclose(points["density"].sum(), 1)


def test_a_penalised_report_has_its_path_and_odds_ratios():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 12))
    table = pl.DataFrame(x).with_columns(
        y=np.where(x[:, 0] + rng.logistic(size=200) > 1, "yes", "no")
    )
    built = build({**SPEC, "method": "lasso", "validate": False}, table)
    assert built.answer[0] == "The model predicts the probability of y = yes."
    assert built.answer[1].startswith("In the folds that tuned it, the lasso explains")
    assert built.tables["path"].filter(pl.col("name") != "intercept")["name"][0] == "column_0"
    assert 1.2 < built.tables["coefficients"].filter(name="column_0")["ratio"].item() < 5


def test_a_report_on_noise_says_so():
    table = pl.DataFrame(np.random.default_rng(2).normal(size=(80, 4)), ["y", *"abc"])
    built = build(SPEC, table)
    assert built.answer[0].startswith("Nothing beats the mean")
    assert "effects" not in built.charts and set(built.tables["importance"]["shape"]) == {"out"}


def test_a_date_is_told_and_drawn_as_a_date():
    rng, days = np.random.default_rng(3), np.arange(0, 2000, 10)
    table = pl.DataFrame({"day": days + 18_262, "y": days / 100 + rng.normal(size=200)})
    asked = {"method": "additive", "predictors": ["day"], "validate": False, "time": False}
    built = build(SPEC | asked, table.with_columns(pl.col("day").cast(pl.Date)))
    assert "as day goes from 2020-0" in " ".join(built.answer)
    assert {"2022", "2024"} <= set(built.chart_text("effects"))


def said(spec, table):
    return " ".join(build(SPEC | spec, table).answer)


def test_a_model_that_is_no_better_than_the_mean_has_no_effects_to_quote():
    table = pl.DataFrame(np.random.default_rng(4).normal(size=(40, 13)), ["y", *"abcdefghijkl"])
    answer = said({"method": "ridge", "lambdas": [0.01]}, table)
    assert "no better than the mean" in answer and "not to be relied on" in answer
    assert "matters" not in answer and "goes from" not in answer


def test_effects_are_told_only_as_far_as_they_mean_something():
    rng = np.random.default_rng(5)
    a, b, gone = rng.normal(size=300), rng.normal(size=300), rng.random(300) < 0.3
    table = pl.DataFrame({"a": a, "b": b, "c": np.where(gone, np.nan, b[::-1])}, nan_to_null=True)
    quick = {"method": "ridge", "validate": False}
    answer = said(quick, table.with_columns(y=a + 3 * gone + rng.normal(size=300)))
    assert "where c is missing rather than known" in answer and "as b goes" not in answer
    assert "rise by a factor of over 1,000 as a" in said(quick, table.with_columns(y=a > 0))
    paired = table.select("a", "b", y=3 * a * b + a + rng.normal(size=300))
    assert "uses both terms" in said({"method": "additive", "validate": False}, paired)


def test_a_code_is_told_by_its_levels_and_a_pure_pair_among_what_matters():
    rng = np.random.default_rng(0)
    race, (a, b) = rng.integers(1, 4, 400), rng.normal(size=(2, 400))
    y = 2 * (race == 2) + 0.5 * (race == 3) + 2 * a * b + rng.normal(size=400)
    answer = " ".join(build(SPEC, {"race": race, "a": a, "b": b, "y": y}).answer)
    assert "y is highest where race is 2" in answer and "matters most is a with b (" in answer
