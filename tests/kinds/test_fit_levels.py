"""Factors of many levels are held as codes, and must give the answer of their dense columns."""

import json
import tracemalloc

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from modelsieve.design import build_design, matrix
from modelsieve.kinds.fit.model.prediction import predict
from modelsieve.schemas.base import PredictOptions
from modelsieve.stats.linear.least_squares import reduce, solve
from tests.support.analysis import checked, influence_of, result, run

G, H = {"factor": "g"}, {"factor": "h"}


@pytest.fixture(autouse=True)
def coded_however_small(monkeypatch):
    monkeypatch.setattr(matrix, "_LEAST_CODED_FLOPS", 0)


def shops(n=3_000, levels=80, seed=0):
    rng = np.random.default_rng(seed)
    g, h = rng.integers(levels, size=n), rng.integers(levels // 2, size=n)
    effect, (x, z) = rng.normal(size=levels)[g] / 3, rng.normal(size=(2, n))
    eta = effect + (x + effect) / 3
    columns = {
        "y": eta + rng.normal(size=n) * (1 + (z > 0)),
        "yes": (eta + rng.logistic(size=n) > 0).astype(int),
        "count": rng.poisson(np.exp(eta) * rng.gamma(4, 1 / 4, n)),
        "size": rng.gamma(3, np.exp(eta) / 3),
        "x": x + effect,
        "z": z,
        "g": g,
        "h": h,
        "region": (g + 7) // 4 % (levels // 4),
        "of_g": 1e6 + rng.normal(size=levels)[g],
        "year": rng.integers(1990, 2020, size=n),
        "clock": 1.7e9 + rng.integers(10_000, size=n),
        "gappy": np.where(rng.random(n) < 0.1, np.nan, x + z),
        "w": rng.uniform(0.2, 3, n),
        "many": rng.integers(n // 10, size=n),
        "few": rng.integers(12, size=n),
        "step": np.arange(n),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def spec(*predictors, **fields):
    plain = {"kind": "fit", "response": "y", "cluster": False, "time": False}
    return plain | {"predictors": list(predictors)} | fields


@pytest.mark.parametrize(
    ("response", "family"),
    [("y", None), ("yes", sm.families.Binomial()), ("count", sm.families.Poisson())],
)
@pytest.mark.parametrize("errors", ["classical", "cluster"])
def test_two_large_factors_equal_statsmodels_on_their_dummies(response, family, errors):
    table = shops()
    name = "gaussian" if family is None else type(family).__name__.lower()
    cluster = errors == "cluster" and "many"
    options = {"response": response, "family": name, "cluster": cluster, "standard_errors": errors}
    outcome = run(spec("x", G, "z", H, **options), table)
    dummies = [np.eye(size)[table[column]][:, 1:] for column, size in (("g", 80), ("h", 40))]
    x = np.column_stack([np.ones(3_000), table["x"], dummies[0], table["z"], dummies[1]])
    y = table[response].to_numpy()
    options = {"cov_type": "cluster", "cov_kwds": {"groups": table["many"].to_numpy()}}
    options = options if cluster else {}
    if family is None:
        theirs, scale = sm.OLS(y, x).fit(**options), 1
    else:
        theirs = sm.GLM(y, x, family).fit(tol=1e-13, **options)
        scale = np.sqrt((3_000 - x.shape[1]) / 2_999) if cluster else 1  # As in R's sandwich.
    fit = outcome.result
    assert [c.estimate for c in fit.coefficients] == approx(theirs.params, abs=1e-8)
    assert [c.std_error for c in fit.coefficients] == approx(theirs.bse * scale, rel=1e-5)
    own = slice(2, 81)
    b, covariance = theirs.params[own], theirs.cov_params()[own, own] * scale**2
    assert fit.term_tests[1].f == approx(b @ np.linalg.solve(covariance, b) / 79, rel=1e-5)
    weighted = x * np.sqrt(1 if family is None else family.weights(theirs.mu))[..., None]
    leverage = np.square(np.linalg.qr(weighted).Q).sum(axis=1)
    assert influence_of(outcome)["leverage"].to_numpy() == approx(leverage, rel=1e-5)


POWERS = ["year", *({"power": "year", "degree": degree} for degree in (2, 3))]
CASES = {
    "weights and hc3": spec("x", G, "z", weights="w", standard_errors="hc3"),
    "no intercept": spec(G, "x", H, intercept=False),
    "only the factor": spec(G),
    "nested factors": spec({"factor": "region"}, "x", G, weights="w"),
    "nested, the finer first": spec(G, {"factor": "region"}, "x"),
    "a number that the factor determines": spec("of_g", G, "x", weights="w"),
    "ill-conditioned numbers": spec(G, *POWERS, standard_errors="hc3"),
    "a slope for each level": spec(G, "year", {"interact": [G, "year"]}),
    "slopes far from the origin": spec(G, {"interact": [G, "clock"]}),
    "empty cells": spec({"interact": [{"factor": "region"}, {"factor": "year"}]}, "x"),
    "clustered by the factor": spec("x", G, cluster="g", weights="w"),
    "few clusters": spec("x", G, cluster="few"),
    "a long series": spec("x", G, time="step"),
    "given lags": spec("x", G, time="many", lags=3),
    "few periods": spec("x", G, time="year"),
    "imputed": spec("x", "gappy", G, missing="impute"),
    "beside an absorbed factor": spec("x", G, absorb=["h"]),
    "negative binomial": spec("x", G, response="count", family="negative_binomial"),
    "gamma": spec("x", G, response="size", family="gamma"),
    "probit": spec("x", G, response="yes", link="probit"),
    "separated levels": spec("x", G, H, response="separated"),
    "pruned": spec("x", "z", {"factor": "region"}, H, kind="prune"),
}


def assert_alike(ours, theirs, path=""):
    if isinstance(ours, dict):
        for key in ours.keys() - {"meaning", "curvature"}:
            assert_alike(ours[key], theirs[key], f"{path}.{key}")
    elif isinstance(ours, list):
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_alike(*pair, f"{path}[{i}]")
    elif not isinstance(ours, float):
        assert ours == theirs, path
    else:
        assert ours == approx(theirs, rel=2e-5, abs=1e-7), path


@pytest.mark.parametrize("case", CASES)
def test_codes_give_the_whole_answer_of_dense_columns(case, monkeypatch):
    table = shops().with_columns(
        separated=pl.col("yes") * ~pl.col("g").is_in([0, 5]),
        g=pl.when(pl.col("step") == 9).then(99).otherwise("g"),
    )
    new = shops(700, seed=1).with_columns(g=pl.col("g") + 1)

    def answer():
        outcome = run(CASES[case], table)
        predictions = predict(outcome.model, new, PredictOptions())
        found = [json.loads(part.model_dump_json()) for part in (outcome.result, predictions)]
        return [*found, influence_of(outcome)["cook"].to_list(), len(outcome.warnings)]

    coded = answer()
    monkeypatch.setattr(matrix, "_LEAST_CODED_FLOPS", np.inf)
    assert_alike(coded, answer())


@given(st.integers(0, 10_000), st.permutations(["x", "of_g", G, H, {"factor": "region"}]))
@settings(max_examples=10, deadline=None, derandomize=True)
def test_the_later_of_dependent_columns_are_aliased_in_any_order(seed, terms):
    table = shops(1_500, 120, seed).with_columns(w=pl.col("w") ** 8)
    asked = spec(*terms, weights="w")
    fit = result(asked, table)
    levels = {name: np.unique(table[name], return_inverse=True)[1] for name in ("g", "h", "region")}
    x, rank = np.ones((1_500, 1)), 1
    for term in terms:
        if isinstance(term, str):
            name, columns = term, (table[term] - table[term].mean()).to_numpy()
        else:
            name, columns = term["factor"], np.eye(120)[levels[term["factor"]]]
        x, before = np.column_stack((x, columns)), rank
        rank = np.linalg.matrix_rank(x.T @ x, hermitian=True)
        assert sum(c["term"] == name for c in fit["coefficients"]) == rank - before


@pytest.mark.parametrize("cluster", ["g", "many"])
def test_only_an_effect_that_rests_on_one_cluster_has_no_clustered_error(cluster):
    table = shops().with_columns(
        many=pl.when(pl.col("g") == 3).then(-1).otherwise(pl.col("many") % 60)
    )
    fit = result(spec("x", G, cluster=cluster), table)
    empty = [c["name"] for c in fit["coefficients"] if c["std_error"] is None]
    levels = [f"g[{level}]" for level in range(1, 80)]
    assert empty == (["intercept", *levels] if cluster == "g" else ["g[3]"])


def test_codes_lose_no_digits_to_a_polynomial():
    table = shops().with_columns(u=pl.col("w") + 5)
    exact = np.linspace(1, 2, 80)
    table = table.with_columns(y=sum(pl.col("u") ** k for k in range(1, 6)) + exact[table["g"]])
    fit = result(spec(G, "u", *({"power": "u", "degree": k} for k in range(2, 6))), table)
    estimates = [c["estimate"] for c in fit["coefficients"]]
    assert estimates[1:80] == approx(exact[1:] - 1, abs=1e-9)
    assert estimates[80:] == approx(np.ones(5), rel=1e-6)


def test_a_bend_is_found_beside_a_large_factor():
    table = shops(8_000, 400).with_columns(pl.col("y") + pl.col("z") ** 2 / 2)
    found = result(spec("x", G, "z"), table)["diagnostics"]["curvature"]
    assert [bend["column"] for bend in found] == ["z"]


@pytest.mark.parametrize("response", ["y", "yes"])
def test_pruning_weighs_large_factors_as_the_search_over_all_models_does(response, monkeypatch):
    table = shops(6_000, 64).with_columns(
        noise=pl.col("many") % 64, yes=pl.col("y") + pl.col("g") % 2 * 2 > 1
    )
    table = table.with_columns(pl.col("y") + pl.col("g") % 2)
    asked = spec("x", G, {"factor": "noise"}, "w", response=response, kind="prune", min_t=None)
    coded = result(asked, table)
    monkeypatch.setattr(matrix, "_LEAST_CODED_FLOPS", np.inf)
    dense = result(asked, table)
    assert set(coded["averaging"]["established"]) == {"x", "g"}
    weights = coded["averaging"]["term_weights"]
    assert weights == approx(dense["averaging"]["term_weights"], abs=0.15)
    for ours, theirs in zip(
        coded["fit"]["coefficients"], dense["fit"]["coefficients"], strict=True
    ):
        if ours["term"] in ("x", "g"):
            assert ours["lower"] == approx(theirs["lower"], abs=ours["std_error"])
        elif ours["term"]:
            assert ours["lower"] <= 0 <= ours["upper"]


def test_pruning_takes_a_large_factor_alone_or_with_gaps():
    table = shops().with_columns(
        g=pl.when(pl.col("step") > 30).then("g"), y=pl.col("y") + pl.col("g")
    )
    for terms in ([G], [G, "gappy"]):
        asked = {"kind": "prune", "response": "y", "predictors": terms, "missing": "impute"}
        assert result(asked, table)["averaging"]["established"][0] == "g"


def test_the_pilot_fits_allow_for_a_large_factor():
    table = shops(20_000, 400)
    effects = np.random.default_rng(1).normal(size=400)[table["g"]]
    counts = np.random.default_rng(2).poisson(np.exp(effects))
    table = table.with_columns(y=counts, region_id=pl.col("g") // 10)
    filled = checked({"kind": "fit", "response": "y", "predictors": ["z", G]}, table)[1]
    assert (filled.family, filled.cluster) == ("poisson", False)


def test_a_triangle_moves_to_another_origin():
    table = shops().with_columns(pl.col("g").cast(str))
    data = build_design(table, "y", ["x", "g"]).data
    triangle = reduce(data)
    moved = triangle.shifted_to(np.arange(len(triangle.shift)) / 10)
    assert data.is_coded
    assert solve(moved).coefficients == approx(solve(triangle).coefficients, abs=1e-10)


@pytest.mark.parametrize(
    "fields", [{"cluster": "many"}, {"time": "step", "lags": 2}, {"response": "count"}]
)
def test_memory_grows_with_the_rows_plus_the_levels(fields):
    table = shops(100_000, 300)
    tracemalloc.start()
    outcome = run(spec("x", G, **fields), table)
    predict(outcome.model, table, PredictOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100_000 * 300 / 4
