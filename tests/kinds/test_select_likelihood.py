"""`select` and `stability` for yes-or-no, count and skewed responses."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

from modelsieve.kinds.select.predictor import Contenders
from testbed.evidence import FAMILIES, tally
from tests.support.analysis import result, run
from tests.support.tables import r_table

R = json.loads((Path(__file__).parents[1] / "fixtures" / "likelihood_search.json").read_text())
SELECT = {"kind": "select", "cluster": False, "time": False}
SEARCH_ONLY = SELECT | {"criteria": ["aic", "bic"], "validate": False, "evidence": False}


def terms(formula):
    return [{"interact": t.split(":")} if ":" in t else t for t in formula.split()]


BIRTHS = {"response": "low", "predictors": terms("age lwt race smoke ptl ht ui smoke:ui")}
CASES = {
    "logit": ("birthwt", BIRTHS),
    "probit": ("birthwt", BIRTHS | {"link": "probit", "weights": "w", "weight_type": "frequency"}),
    "cloglog": ("birthwt", BIRTHS | {"link": "cloglog"}),
    "trials": (
        "esoph",
        {"response": "ncases", "trials": "n", "predictors": terms("agegp alcgp tobgp alcgp:tobgp")},
    ),
    "exposure": (
        "Insurance",
        {"response": "Claims", "predictors": terms("District Group Age Group:Age")}
        | {"family": "poisson", "exposure": "Holders"},
    ),
    "negative_binomial": (
        "quine",
        {"response": "Days", "predictors": terms("Eth Sex Age Lrn Eth:Age Sex:Age Eth:Sex")}
        | {"family": "negative_binomial"},
    ),
    "gamma": (
        "airquality",
        {"response": "Ozone", "predictors": terms("Solar.R Wind Temp Month Day")}
        | {"family": "gamma"},
    ),
}


@cache
def table_of(name):
    table = r_table("datasets" if name in ("esoph", "airquality") else "MASS", name).drop_nulls()
    added = {
        "birthwt": {"w": 1 + pl.col("ftv"), "race": pl.format("race {}", "race")},
        "esoph": {"n": pl.col("ncases") + pl.col("ncontrols")},
        "Insurance": {"District": pl.format("district {}", "District")},
    }
    return table.with_columns(**added.get(name, {}))


def searched(name, **options):
    table, fields = CASES[name]
    return result(SEARCH_ONLY | fields | options, table_of(table))


def as_set(labels):
    return {frozenset(label.split(":")) for label in labels}


@pytest.mark.parametrize("name", CASES)
def test_the_five_best_models_and_their_scores_are_rs_by_brute_force(name):
    found = searched(name, search="exhaustive", top=5)
    for criterion, expected in R[name]["best"].items():
        best = found["best"][criterion]
        models = [found["models"][k] for k in best["ranking"]]
        assert best["exact"]
        assert [as_set(m["terms"]) for m in models] == [as_set(m["terms"]) for m in expected]
        assert [m["scores"][criterion] for m in models] == approx([m["score"] for m in expected])


@pytest.mark.parametrize("search", ["forward", "backward", "stepwise"])
@pytest.mark.parametrize("name", CASES)
def test_paths_are_those_of_stepaic(name, search):
    found = searched(name, search=search)
    for criterion, paths in R[name]["paths"].items():
        steps, expected = found["paths"][criterion], paths[search]
        assert [step["score"] for step in steps] == approx([step["score"] for step in expected])
        assert as_set(found["best"][criterion]["terms"]) == as_set(expected[-1]["terms"])


def logistic_table(n, p, seed=0, intercept=0.0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((p, n))
    y = random.random(n) < expit(intercept + 2 * x[0] - 2 * x[1])
    return {f"x{j}": x[j] for j in range(p)} | {"y": y.astype(int)}


@pytest.mark.parametrize("search", ["auto", "lasso", "stepwise"])
def test_every_criterion_and_search_finds_two_strong_terms(search):
    criteria = ["aic", "aicc", "bic", "ebic", "loo", "kfold", "mccv"]
    spec = SEARCH_ONLY | {"response": "y", "criteria": criteria, "search": search, "splits": 20}
    best = result(spec, logistic_table(300, 7))["best"]
    assert all({"x0", "x1"} <= set(best[name]["terms"]) for name in criteria)
    assert best["ebic"]["terms"] == ["x0", "x1"]


def test_the_proven_best_by_leave_one_out_is_the_best_of_all():
    table, spec = logistic_table(120, 8), SEARCH_ONLY | {"response": "y", "criteria": ["loo"]}
    every = [[f"x{j}" for j in range(8) if k >> j & 1] for k in range(256)]
    proven = result(spec | {"search": "exhaustive"}, table)["best"]["loo"]
    listed = result(spec | {"models": every}, table)["best"]["loo"]
    assert proven["exact"] and proven["score"] == approx(listed["score"])


def test_more_columns_than_rows():
    found = result(SELECT | {"response": "y"}, logistic_table(150, 300))
    assert found["best"]["ebic"]["terms"] == ["x0", "x1"]
    assert found["validation"]["criteria"]["ebic"]["auc"] > 0.8


def test_a_column_that_separates_the_classes_wins_alone_and_validates():
    table = logistic_table(40, 8)
    table["y"] = (table["x3"] > 0).astype(int)
    found = result(SELECT | {"response": "y"}, table)
    assert found["best"]["bic"]["terms"] == ["x3"] and found["best"]["bic"]["exact"]
    assert found["best"]["bic"]["score"] == approx(2 * np.log(40), abs=1e-4)
    assert found["validation"]["criteria"]["bic"]["deviance"] < 0.5


def test_a_level_with_one_event_does_not_cost_its_factor_the_cross_validation():
    random, levels = np.random.default_rng(0), np.repeat([*"abc"], [100, 100, 30])
    y = random.random(230) < np.where(levels == "a", 0.7, 0.3)
    y[200:] = np.arange(30) == 0
    table = {"g": levels, "x": random.standard_normal(230), "y": y.astype(int)}
    spec = SEARCH_ONLY | {"response": "y", "criteria": ["loo", "kfold", "mccv"], "splits": 50}
    assert all("g" in best["terms"] for best in result(spec, table)["best"].values())


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
def test_resamples_with_no_events_end_nothing(family):
    table = logistic_table(60, 7) | {"y": (np.arange(60) == 7).astype(int)}
    spec = SELECT | {"response": "y", "family": family}
    assert 0 < result(spec, table)["validation"]["mean_only"]["deviance"] < 1
    stable = result(spec | {"kind": "stability", "resample": "bootstrap", "replicates": 10}, table)
    assert stable["replicates"] == 10


def test_evidence_keeps_its_rates_for_logistic_and_count_designs():
    tallies = [tally(FAMILIES[name], 20) for name in ("logistic", "Poisson", "negative binomial")]
    assert 0.92 <= np.mean([c for own in tallies for c in own.covered]) <= 0.985
    assert np.median([width for own in tallies for width in own.widths]) < 1.7
    assert np.mean([own.false_discoveries for own in tallies]) <= 0.05
    assert all(np.mean(own.found) > 1.5 for own in tallies)
    noise = [tally(FAMILIES[name], 20) for name in ("logistic, noise", "Poisson, noise")]
    assert np.mean([own.false_discoveries for own in noise]) <= 0.05


@pytest.mark.parametrize("seed", range(8))
def test_rounding_is_no_gain_over_the_mean(seed):
    spec = {"kind": "select", "response": "y", "predictors": [], "family": "negative_binomial"}
    y = np.random.default_rng(seed).negative_binomial(2, 0.5, 120)
    found = run(spec, {"y": y}).result
    assert not Contenders.of(found.validation, {"bic": ()}).beats_the_mean


def test_a_model_with_no_intercept_counts_none():
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 80))
    table = {"x": x, "z": z, "t": random.exponential(np.exp(-x)), "s": random.random(80) < 0.8}
    spec = {"kind": "select", "response": {"duration": "t", "status": "s"}, "search": "nested"}
    assert [model["n_coefficients"] for model in result(spec, table)["models"]] == [0, 1, 2]
