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
