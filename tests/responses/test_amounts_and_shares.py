"""The quasi-likelihoods: `poisson` on amounts, and `binomial` on shares."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import special

from tests.support.analysis import predict, result
from tests.support.outcomes import KINDS, R, column, whole_report
from tests.support.tables import r_table


def case(name):
    if name == "amounts":
        table = (
            r_table("datasets", "airquality")
            .drop_nulls()
            .with_columns(y=pl.col("Ozone") // 15 * 1.5)
        )
        spec = {"family": "poisson", "predictors": ["Temp", "Wind"]}
    else:
        table = r_table("datasets", "swiss").with_columns(y=pl.col("Catholic") / 100)
        spec = {"family": "binomial", "predictors": ["Education", "Agriculture"]}
    return {"kind": "fit", "response": "y", "cluster": False, "time": False, **spec}, table


def drawn(name, n):
    random = np.random.default_rng(0)
    x = random.normal(size=(n, 5))
    eta = 0.9 * x[:, 0] - 0.4 * x[:, 2]
    if name == "amounts":
        return pl.DataFrame(x).with_columns(y=random.gamma(random.poisson(np.exp(eta)), 1.0))
    mean = special.expit(2 * eta + 1)
    return pl.DataFrame(x).with_columns(y=random.beta(6 * mean, 6 * (1 - mean)).round(3))


@pytest.mark.parametrize("name", R["quasi"])
def test_a_fit_equals_glm_with_sandwich_errors(name):
    (spec, table), expected = case(name), R["quasi"][name]
    robust, classical = (
        result(spec | {"standard_errors": kind}, table) for kind in ("auto", "classical")
    )
    assert robust["quasi"] and robust["standard_errors"] == "hc3"
    assert column(robust["coefficients"], "estimate") == approx(expected["estimates"])
    assert column(robust["coefficients"], "std_error") == approx(expected["errors"])
    assert column(classical["coefficients"], "std_error") == approx(expected["classical"])


def test_a_change_of_currency_changes_no_choice():
    table, spec = drawn("amounts", 300), {"kind": "select", "response": "y", "family": "poisson"}
    small, large = (result(spec, table.with_columns(pl.col("y") * unit)) for unit in (1e-3, 1234.5))
    assert small["averaging"]["established"] == ["column_0", "column_2"]
    assert small["averaging"]["term_weights"] == approx(
        large["averaging"]["term_weights"], abs=1e-4
    )
    assert [own["terms"] for own in small["best"].values()] == [
        own["terms"] for own in large["best"].values()
    ]


@pytest.mark.parametrize("name", R["quasi"])
def test_default_predictions_are_possible_and_their_intervals_hold(name):
    table = drawn(name, 3500)
    answer, y = (
        predict({"kind": "select", "response": "y"}, table[:500], table[500:]),
        table["y"][500:].to_numpy(),
    )
    assert min(answer["lower"]) >= 0 and (name == "amounts" or max(answer["upper"]) <= 1)
    assert 0.92 < np.mean((answer["lower"] <= y) & (y <= answer["upper"])) < 0.99


@pytest.mark.parametrize("name", R["quasi"])
@pytest.mark.parametrize("options", KINDS)
def test_every_kind_reports(name, options):
    spec = {"response": "y", "family": "poisson" if name == "amounts" else "binomial"}
    assert "column_0" in whole_report(spec | options, drawn(name, 150))
