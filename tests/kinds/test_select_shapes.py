"""`select` finds the columns that matter as curves, levels, pairs and parts of a date."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

from testbed import shapes
from tests.support.analysis import predict, result, run
from tests.support.reports import answer_of

SELECT = {"kind": "select", "response": "y", "criteria": ["bic"], "folds": 3}


def bent(seed, n=400):
    random = np.random.default_rng(seed)
    x = random.normal(size=(8, n))
    mean = x[0] + x[1] ** 2 + x[2] * x[3]
    table = pl.DataFrame(
        {f"x{j}": own for j, own in enumerate(x)} | {"y": mean + random.normal(size=n)}
    )
    return table, mean


def test_a_line_a_curve_and_a_pair_are_told_apart_and_predict():
    (table, _), (new, mean) = bent(0), bent(1)
    averaging = result(SELECT, table)["averaging"]
    assert sorted(averaging["established"]) == ["x0", "x1", "x2", "x3"]
    assert averaging["shapes"]["x1"]["curved"] > 0.99 > 0.2 > averaging["shapes"]["x0"]["curved"]
    assert averaging["shapes"]["x2"]["with"]["x3"] > 0.99
    assert np.median(np.abs(predict(SELECT, table, new)["predictions"] - mean)) < 0.15
    assert "x2 and x3 act together" in " ".join(answer_of(SELECT, table))


def test_a_named_search_keeps_to_the_listed_terms_and_straight_restores_the_lines():
    table = bent(0)[0]
    named = result(SELECT | {"search": "exhaustive"}, table)
    assert named["best"]["bic"]["terms"] == ["x0"] and "x1" in named["averaging"]["established"]
    assert result(SELECT | {"shapes": "straight"}, table)["averaging"]["established"] == ["x0"]


def test_the_picture_of_a_curve_holds_the_truth():
    points = run(SELECT, bent(0)[0]).tables["effects"].filter(term="x1")
    true = points["value"] ** 2 - 1
    assert ((points["lower"] - 0.1 < true) & (true < points["upper"] + 0.1)).mean() > 0.9


def test_codes_act_as_levels():
    random = np.random.default_rng(0)
    race = random.integers(1, 4, 300)
    table = {"race": race, "x": random.normal(size=300), "y": (race == 2) + random.normal(size=300)}
    names = [c["name"] for c in result(SELECT, table)["fit"]["coefficients"]]
    assert names == ["intercept", "race[2]", "race[3]"]


@pytest.mark.parametrize("kind", ["select", "train"])
def test_a_weekend_is_found_in_a_date(kind):
    days = [date(2021, 1, 1) + timedelta(k) for k in range(400)]
    weekend = np.array([day.weekday() > 4 for day in days])
    table = pl.DataFrame(
        {"day": days, "y": 3.0 * weekend + np.random.default_rng(0).normal(size=400)}
    )
    found = predict({"kind": kind, "response": "y", "folds": 3}, table, table[:7])["predictions"]
    assert found == approx(3.0 * weekend[:7], abs=0.5)


def test_stability_repeats_the_choice_of_shapes():
    spec = {"kind": "stability", "response": "y", "criteria": ["bic"], "replicates": 5}
    shares = result(spec, bent(0)[0])["criteria"]["bic"]["term_frequency"]
    assert [shares[f"x{j}"] for j in range(4)] == [1] * 4


@pytest.mark.parametrize("design", [shapes.follower, shapes.yes_or_no, shapes.heavy, shapes.counts])
def test_true_columns_are_found_and_few_others(design):
    found, false = shapes.rates(design, 4)
    assert found >= 0.9 and false <= 0.1


def test_shapes_invent_nothing_in_noise():
    assert shapes.rates(shapes.noise, 20)[1] <= 0.1
