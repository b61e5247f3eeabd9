"""A small job of every kind and main variant."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl

from modelsieve.kinds import predict
from modelsieve.kinds.base import Finished
from modelsieve.kinds.predict.preparation import Source, prepare_with
from modelsieve.reports.base import Provenance
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.predict import PredictSpec
from modelsieve.stats.kernel import no_progress
from tests.support.analysis import checked

UNITS, YEARS = 12, 12
POINTS = [f"nm{900 + 10 * j}" for j in range(12)]


@cache
def table():
    """No name is in lower case or has an underscore, so that one that does is a code name."""
    rng, n = np.random.default_rng(0), UNITS * YEARS
    a, b, c = rng.normal(size=(3, n))
    year = np.tile(np.arange(2001, 2001 + YEARS), UNITS)
    scores = np.column_stack([2 * a, b, c / 2, rng.normal(size=n) / 4])
    shapes = np.sin(np.outer(np.arange(1, 5), np.linspace(0.2, 3, len(POINTS))))
    curves = scores @ shapes + rng.normal(size=(n, len(POINTS))) / 20
    return pl.DataFrame(
        {
            "Firm": np.repeat([f"Firm {k}" for k in range(UNITS)], YEARS),
            "Year": year,
            "Day": [date(2020, 1, 1) + timedelta(i) for i in range(n)],
            "Region": rng.choice(["East", "North", "West"], n),
            "A": a,
            "B": b,
            "C": np.where(rng.random(n) < 0.1, np.nan, c),
            "Size": rng.uniform(1, 9, n),
            "Y": 30 + 2 * a + b**2 + a * b + (year - 2001) + rng.normal(size=n),
            "Sold": a + rng.logistic(size=n) > 0,
            "Visits": rng.poisson(np.exp(1 + a / 2 + rng.normal(size=n))),
            **dict(zip(POINTS, curves.T, strict=True)),
        },
        nan_to_null=True,
    )


Y = {"response": "Y", "predictors": ["A", "B", "Region"]}
SOLD = Y | {"response": "Sold"}
BUILT = ["A", {"spline": "B"}, "Day", "C", "Region", {"interact": ["A", "Region"]}]
PANEL = {"kind": "forecast", "unit": "Firm", "period": "Year", "response": "Y"}
INDICATORS = {"indicators": ["A", "B", "Size"], "lower_is_better": ["B"]}
CURVES = {"curves": {"first": POINTS[0], "last": POINTS[-1], "label": "Firm"}, "components": 3}
FAM = {"kind": "fam", "response": "Y", "folds": 2, **CURVES}
LINEAR = {"type": "linear", "coefficients": [1, 0, 0.5], "n": 40}

VARIANTS = {
    "describe": {
        "kind": "describe",
        "columns": ["Firm", "Day", "A", "C"],
        "response": "Y",
        "intervals": [{"column": "A", "lower": 0}],
    },
    "fit": {"kind": "fit", **Y, "predictors": BUILT, "missing": "impute", "label": "Firm"},
    "fit, weighted": {"kind": "fit", **Y, "weights": "Size", "time": "Day"},
    "fit, absorbed": {"kind": "fit", **Y, "absorb": ["Year"], "cluster": "Firm"},
    "fit, binomial": {"kind": "fit", **SOLD},
    "fit, probit": {"kind": "fit", **SOLD, "link": "probit"},
    "fit, poisson": {"kind": "fit", **Y, "response": "Visits", "family": "poisson"},
    "fit, gamma": {"kind": "fit", **Y, "family": "gamma"},
    "prune": {"kind": "prune", **Y, "max_cook": 0.05, "min_t": 3, "label": "Firm"},
    "select": {"kind": "select", **Y, "keep": ["B"], "by_size": True},
    "select, stepwise": {"kind": "select", **SOLD, "search": "stepwise"},
    "select, listed": {
        "kind": "select",
        "response": "Y",
        "search": "listed",
        "models": [["A"], ["A", "B"]],
        "criteria": ["aicc", "ebic", "cp", "adj_r2", "kfold", "mccv"],
        "evidence": False,
    },
    "stability": {"kind": "stability", **Y, "replicates": 8, "resample": "bootstrap"},
    "stability, binomial": {"kind": "stability", **SOLD, "replicates": 4},
    "train": {"kind": "train", **Y, "folds": 2},
    "train, lasso": {"kind": "train", **SOLD, "method": "lasso", "folds": 3},
    "forecast": PANEL | {"predictors": ["A", "Size"], "horizon": 3},
    "forecast, regression": PANEL | {"predictors": ["A", "C"], "method": "regression"},
    "forecast, one series": {
        "kind": "forecast",
        "period": "Day",
        "response": "Y",
        "horizon": 14,
        "origins": 5,
        "method": "theta",
    },
    "forecast, own predictors": {
        "kind": "forecast",
        "period": "Day",
        "response": "Y",
        "predictors": ["A", "B", "Region"],
        "horizon": 3,
    },
    "index": {"kind": "index", **INDICATORS, "label": "Firm", "period": "Year"},
    "index, components": {"kind": "index", **INDICATORS, "method": "global_pca"},
    "screen": {"kind": "screen", **INDICATORS, "references": ["Y", "Visits"]},
    "fpca": {"kind": "fpca", **CURVES},
    "fam": FAM | {"sweeps": 50, "covariates": ["Size"]},
    "fam, binomial": FAM | {"sweeps": 50, "response": "Sold", "covariates": ["Size"]},
    **{
        f"fam, {method}": FAM | {"method": method, "validate": False}
        for method in ("fam", "csefam", "cssfam", "ada_ssefam", "gbefam")
    },
    "simulate, linear": {"kind": "simulate", "design": LINEAR, "replicates": 5},
    "simulate, poisson": {
        "kind": "simulate",
        "design": LINEAR | {"family": "poisson"},
        "replicates": 3,
    },
    "simulate, functional": {
        "kind": "simulate",
        "design": {"type": "functional", "n": 45, "points": 30},
        "methods": ["fam", "ssefam"],
        "components": 4,
        "replicates": 2,
    },
    "predict": {"kind": "fit", **Y, "response": {"log": "Y"}},
}


@cache
def finished(name):
    """The variant's report, and where it came from."""
    asked = VARIANTS[name]
    kind, spec, rows = checked(asked, None if asked["kind"] == "simulate" else table())
    outcome = kind.prepare(spec, rows, Limits()).run(no_progress)
    if name == "predict":
        source = Source(kind, outcome.model, spec.model_dump(), "firms.csv")
        kind, spec = predict.KIND, PredictSpec(kind="predict", job="job", dataset="new")
        outcome = prepare_with(source, spec, rows.drop(POINTS)).run(no_progress)
    report = kind.report(Finished(spec, outcome.result, outcome.tables))
    return report, Provenance(spec, outcome.warnings, "firms.csv")
