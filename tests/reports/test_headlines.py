"""What a fit's answer leads with, and the steps that its meanings take."""

import math
import re
from datetime import date, timedelta

import numpy as np
import pytest

from tests.support.analysis import example, result
from tests.support.reports import answer_of

N = 400
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, N))


def slope(table, term, **options):
    asked = {"kind": "fit", "response": "y", "predictors": [term], "time": False, **options}
    return result(asked, table)["coefficients"][1]


@pytest.mark.parametrize(
    ("spread", "step", "size"),
    [(3, "One unit more of x", 1), (500, "x being higher by 100", 100), (0.02, "by 0.01", 0.01)],
)
def test_a_meaning_takes_a_step_of_the_columns_own_order(spread, step, size):
    found = slope({"x": spread * X, "y": X + NOISE}, "x")
    assert step in found["meaning"]
    assert f"higher by {size * found['estimate']:.3g} (95% interval: " in found["meaning"]


def test_a_log_term_in_a_logistic_fit_is_told_by_doubling():
    found = slope({"x": np.exp(X), "y": X + NOISE > 0}, {"log": "x"})
    ratio = float(re.search(r"being ([\d.]+) times as high", found["meaning"])[1])
    assert found["meaning"].startswith("Doubling x")
    assert ratio == pytest.approx(math.exp(found["estimate"] * math.log(2)), rel=0.01)


def test_a_long_run_of_dates_is_told_by_the_year():
    days = [date(2000, 1, 1) + timedelta(30 * i) for i in range(N)]
    found = slope({"day": days, "y": np.arange(N) + NOISE}, "day")
    assert "one year later (its coefficient is per day)" in found["meaning"]
    assert "higher by 12.2 (95% interval: " in found["meaning"]


@pytest.mark.parametrize("rare", ["a", "z"])
def test_no_headline_contrasts_a_level_of_one_row(rare):
    table = {"x": X, "kind": [rare] + ["m"] * (N - 1), "y": X + NOISE + 40 * (np.arange(N) == 0)}
    said = " ".join(answer_of({"kind": "fit", "response": "y"}, table))
    assert "rather than" not in said and "rest on levels with very few rows" in said


def test_no_headline_reads_an_effect_where_another_number_is_zero():
    year = RNG.integers(2000, 2020, N)
    terms = ["x", "year", {"interact": ["x", "year"]}]
    table = {"x": X, "year": year, "y": X * (year - 2010) + NOISE}
    asked = {"kind": "fit", "response": "y", "predictors": terms, "time": False, "cluster": False}
    said = " ".join(answer_of(asked, table))
    assert "year is 0" not in said and "where year is at its average" in said


def test_twins_that_matter_together_are_not_called_idle():
    table = {"a": X, "b": X + NOISE[::-1] / 1e3, "y": X + NOISE}
    headline = answer_of({"kind": "fit", "response": "y"}, table)[0]
    assert headline == "Together the terms are associated with y, but none clearly on its own."


def test_no_sentence_lists_the_dummies_of_a_large_factor():
    rng = np.random.default_rng(1)
    firm = np.repeat(np.arange(120), 20)
    table = {"firm_id": firm, "town": [f"t{i % 30}" for i in firm]}
    table["y"] = rng.normal(size=120)[firm] + 0.3 * rng.normal(size=len(firm))
    said = " ".join(answer_of({"kind": "fit", "response": "y", "predictors": ["town"]}, table))
    assert "For town, the error is " in said and "town[" not in said


def test_the_clusters_own_levels_are_not_said_to_pass_a_clustered_test():
    asked = {"kind": "fit", "response": {"log": "gsp"}, "predictors": ["state", {"log": "emp"}]}
    said = " ".join(answer_of(asked, example("states")))
    assert "The effect of state cannot be tested" in said and "clustered by state" in said
