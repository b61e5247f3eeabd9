"""Student's t against MASS::fitdistr, and against its likelihood maximised by SciPy."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import optimize, stats

from modelsieve.errors import InputError
from tests.support.analysis import influence_of, predict, result, run
from tests.support.reports import answer_of
from tests.support.tables import r_table

R = json.loads((Path(__file__).parents[1] / "fixtures/student.json").read_text())
FIT = {"kind": "fit", "response": "y", "family": "student"}


def heavy_tailed(n=300, df=2.0, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 5))
    y = 3 + x[:, 0] - 0.5 * x[:, 1] + random.standard_t(df, n)
    return pl.DataFrame(x, list("abcde")).with_columns(y=y)


def estimates(fit):
    return [c["estimate"] for c in fit["coefficients"]]


@pytest.mark.parametrize("name", R)
def test_with_no_predictors_it_is_fitdistr(name):
    fit = result(FIT | {"predictors": []}, {"y": r_table("MASS", name)["dat"]})
    found = {"m": estimates(fit)[0], "s": fit["scale"], "df": fit["theta"]}
    assert found | {"aic": fit["scores"]["aic"]} == approx(R[name], rel=1e-4)


def test_a_weighted_regression_maximises_the_likelihood():
    table = heavy_tailed()
    x, y = np.c_[np.ones(300), table[:, :5]], table["y"].to_numpy()
    weights = 1.0 + np.arange(300) % 3

    def loss(p):
        return -weights @ stats.t.logpdf(y, np.exp(p[-1]), x @ p[:-2], np.exp(p[-2]))

    best = optimize.minimize(loss, np.zeros(8)).x
    fit = result(FIT | {"weights": "w", "weight_type": "frequency"}, table.with_columns(w=weights))
    assert [*estimates(fit), *np.log([fit["scale"], fit["theta"]])] == approx(best, abs=1e-4)


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e12, 0), (1, 1e7)])
def test_the_response_s_unit_and_origin_change_nothing(unit, origin):
    table = heavy_tailed()
    plain, moved = result(FIT, table), result(FIT, table.with_columns(pl.col("y") * unit + origin))
    assert moved["converged"] and moved["theta"] == approx(plain["theta"], rel=1e-3)
    assert np.array(estimates(moved)[1:]) / unit == approx(estimates(plain)[1:], abs=1e-4)


def test_light_tails_give_least_squares_and_say_so():
    table = heavy_tailed().with_columns(y=pl.col("a") + np.random.default_rng(1).random(300))
    outcome, gaussian = run(FIT, table), result(FIT | {"family": "gaussian"}, table)
    assert any("no heavy tails" in warning for warning in outcome.warnings)
    for own, expected in zip(outcome.result.coefficients, gaussian["coefficients"], strict=True):
        assert (own.estimate, own.std_error) == approx(
            (expected["estimate"], expected["std_error"]), abs=1e-5
        )


def test_the_errors_measure_how_the_estimates_vary():
    slopes = [result(FIT, heavy_tailed(seed=seed))["coefficients"][3:] for seed in range(30)]
    assert 0.8 < np.std([c["t"] for some in slopes for c in some]) < 1.2


def test_a_far_row_has_almost_no_weight():
    table = heavy_tailed(df=5)
    table[7, "y"] = 500.0
    weights = influence_of(run(FIT, table))["robust_weight"]
    assert weights.arg_min() == 7 and weights[7] < 1e-3 and weights.median() > 0.7


@pytest.mark.parametrize("y", [[0.0] * 30 + [1, 5, 9, 2], np.arange(34.0)], ids=["heap", "exact"])
def test_a_likelihood_with_no_maximum_is_warned_of(y):
    warnings = " ".join(run(FIT, {"y": y, "x": np.arange(34.0)}).warnings)
    assert "are held at" in warnings or "perfect" in warnings


@pytest.mark.parametrize("kind", ["fit", "prune", "select", "train"])
def test_every_kind_predicts_with_intervals_that_hold(kind):
    table = heavy_tailed(2400).with_columns(pl.col("y") * 1000)
    new = table[400:]
    found = predict(FIT | {"kind": kind}, table[:400], new)
    y, truth = new["y"].to_numpy(), 1000 * (3 + new["a"] - 0.5 * new["b"]).to_numpy()
    assert 0.92 < np.mean((found["lower"] < y) & (y < found["upper"])) < 0.98
    assert np.std(found["predictions"] - truth) < 250


def test_a_search_sees_through_the_tails_and_says_what_its_proof_covers():
    spec, table = FIT | {"kind": "select", "search": "exhaustive"}, heavy_tailed(df=1.0)
    assert result(spec, table)["best"]["bic"]["terms"] == ["a", "b"]
    assert "on a linear approximation of the likelihood" in " ".join(answer_of(spec, table))
    assert "a and b" in " ".join(answer_of(FIT | {"kind": "stability", "replicates": 20}, table))


@pytest.mark.parametrize("kind", ["fit", "select"])
@pytest.mark.parametrize(
    ("role", "terms"), [({"absorb": ["g"]}, [{"factor": "g"}]), ({"cluster": "g"}, [])]
)
def test_it_takes_fixed_effects_and_clusters(kind, role, terms):
    table = heavy_tailed().with_columns(g=np.arange(300) % 25)
    found = result(FIT | {"kind": kind, "predictors": ["a", "b"]} | role, table)
    expected = estimates(result(FIT | {"predictors": ["a", "b", *terms]}, table))[1:3]
    assert estimates(found.get("fit", found))[-2:] == approx(expected, abs=1e-4)


def test_it_cannot_be_simulated():
    design = {"type": "linear", "coefficients": [1], "family": "student"}
    with pytest.raises(InputError, match="does not take `student`"):
        result({"kind": "simulate", "design": design})
