"""A factor of many levels is searched through a few stand-ins, which must change no result."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from modelsieve.design import matrix
from modelsieve.kinds.select import study
from modelsieve.stats.fitters.gaussian import compressed, reduction
from tests.support.analysis import result
from tests.support.brute_force import gaussian


@pytest.fixture
def both(monkeypatch):
    """A spec's result as a tall table gets it, and as dense columns give it."""

    def run(spec, table):
        spec = {"shapes": "straight", **spec}  # Shapes are sampled, and so differ by chance.
        with monkeypatch.context() as patch:
            patch.setattr(reduction, "fits_in_cache", lambda *_: False)
            patch.setattr(matrix, "_LEAST_CODED_FLOPS", 0)
            found = result(spec, table)
        with monkeypatch.context() as patch:
            patch.setattr(matrix, "_LEAST_CODED_FLOPS", np.inf)
            for module in (study, compressed):
                patch.setattr(module, "is_compressible", lambda *_: False)
            return found, result(spec, table)

    return run


def towns(seed, effect):
    """Of 90 towns, some have one row. `size` is a town's own, and so aliased beside it."""
    table, random = gaussian(500, 6, seed, rho=0.5, signal=[1, -0.3]), np.random.default_rng(seed)
    codes = np.append(random.integers(84, size=494), np.arange(84, 90))
    table["y"] = table["y"] + effect * random.standard_normal(90)[codes]
    extra = {"size": random.standard_normal(90)[codes], "w": random.uniform(0.5, 2, 500)}
    firm, shop = np.arange(500) // 5, random.integers(70, size=500)
    extra |= {"firm": firm, "year": np.arange(500) % 5, "day": np.arange(500) // 2}
    extra["related"] = table["y"] + np.sin(firm * 7) + np.sin(np.arange(500) / 4)
    extra |= {"plant": np.arange(500) // 20, "month": np.arange(500) % 20}
    extra["shocked"] = extra["related"] + np.sin(extra["month"] / 2)
    extra["sales"] = table["y"] + effect * np.cos(shop * 3)
    mean = np.exp(table["x0"] / 2 + effect / 2 * np.cos(codes * 3))
    extra |= {"event": 1 * (random.random(500) < mean / (1 + mean)), "count": random.poisson(mean)}
    extra |= {
        "cost": mean * random.gamma(3, 1 / 3, 500),
        "visits": random.poisson(extra["w"] ** 3 * mean),
    }
    extra["calls"] = random.poisson(3 * mean * np.exp(np.sin(firm * 7)))
    labels = {"town": codes, "shop": shop, "county": codes * 3 // 4}
    return table | extra | {name: [f"t{code}" for code in own] for name, own in labels.items()}


RELATED = [
    {"response": "related", "cluster": "firm"},
    {"response": "related", "time": "day", "weights": "w"},
    {"response": "related", "cluster": "firm", "time": "year"},
    {"response": "shocked", "cluster": "plant", "time": "month", "weights": "w"},
]
FAMILIES = [
    {"response": "event", "family": "binomial"},
    {"response": "event", "family": "binomial", "link": "probit", "weights": "w"},
    {"response": "count", "family": "poisson", "exposure": "w"},
    {"response": "visits", "family": "negative_binomial"},
    {"response": "cost", "family": "gamma"},
]
TWO_FACTORS = {"response": "sales", "predictors": ["x0", "town", "x1", "x2", "shop", "x3", "x4"]}


@pytest.mark.parametrize(
    ("effect", "options"),
    [
        (0.0, {}),
        (0.6, {"weights": "w"}),
        (2.0, {"by_size": True}),
        (0.6, {"keep": ["town"], "max_terms": 3}),
        (0.6, {"search": "stepwise"}),
        (0.6, {"criteria": ["kfold", "mccv"], "splits": 3, "search": "forward"}),
        *((2.0, options) for options in RELATED),
        (2.0, TWO_FACTORS),
        (0.6, TWO_FACTORS | {"cluster": "firm"}),
        (2.0, {"predictors": ["x0", "county", "x1", "town", "x2", "x3", "x4"]}),
    ],
)
def test_equals_the_search_of_all_its_columns(effect, options, both):
    table = towns(round(10 * effect), effect)
    spec = {"kind": "select", "response": "y", "cluster": False, "evidence": False, "folds": 3}
    spec |= {"predictors": ["x0", "x1", "town", "x2", "x3", "x4", "x5", "size"], "top": 3}
    spec |= {"criteria": ["aic", "bic", "cp", "loo"], "search": "exhaustive"} | options
    found, expected = both(spec, table)
    for name, best in expected["best"].items():
        assert found["best"][name]["terms"] == best["terms"]
        assert found["best"][name]["exact"] == best["exact"]
        assert found["best"][name]["score"] == approx(best["score"])
        # In a fold, the two can afford to score different shortlists by `loo`.
        error = approx(
            expected["validation"]["criteria"][name]["mse"], 0.01 * (name == "loo") + 1e-6
        )
        assert found["validation"]["criteria"][name]["mse"] == error
    sizes = [[model["rss"] for model in own["by_size"] or []] for own in (found, expected)]
    assert sizes[0] == approx(sizes[1][:8])  # With both `town` and `size`, a model is redundant.


@pytest.mark.parametrize(
    ("effect", "options"),
    [(0.0, {}), (0.7, {}), (3.0, {}), (3.0, TWO_FACTORS), *((3.0, own) for own in RELATED)],
)
def test_the_evidence_equals_that_from_all_its_columns(effect, options, both):
    spec = {"kind": "select", "response": "y", "cluster": False, "folds": 5, "criteria": ["bic"]}
    spec["predictors"] = ["x0", "x1", "town", "x2", "x3"]
    found, expected = both(spec | options, towns(1, effect))
    assert found["averaging"]["term_weights"] == approx(expected["averaging"]["term_weights"])
    assert found["validation"]["average"]["mse"] == approx(
        expected["validation"]["average"]["mse"], 0.02
    )
    pairs = zip(
        found["averaging"]["coefficients"], expected["averaging"]["coefficients"], strict=True
    )
    for own, other in pairs:
        assert (own["name"], own["estimate"]) == (other["name"], approx(other["estimate"]))
        # The hidden directions are not shrunk, which errs on the wide side.
        assert 0.999 <= own["std_error"] / other["std_error"] < 1.08


@pytest.mark.parametrize(
    "options",
    [
        *FAMILIES,
        FAMILIES[2] | {"search": "stepwise"},
        FAMILIES[2] | {"response": "calls", "cluster": "firm"},
    ],
)
def test_a_likelihood_equals_that_of_all_its_columns(options, both):
    spec = {"kind": "select", "cluster": False, "folds": 3, "top": 32, "criteria": ["aic", "loo"]}
    spec |= {"predictors": ["x0", "town", "x1", "x2", "size"]} | options
    found, expected = both(spec, towns(3, 3.0))
    for own, other in zip(found["models"], expected["models"], strict=True):
        assert (own["terms"], own["n_coefficients"]) == (other["terms"], other["n_coefficients"])
        assert own["scores"] == approx(other["scores"], 1e-5)
    for name in ("full_model", "mean_only"):
        assert found["validation"][name]["gain"] == approx(
            expected["validation"][name]["gain"], abs=1e-4
        )
    weights = expected["averaging"]["term_weights"]
    assert found["averaging"]["term_weights"] == approx(weights, abs=1e-3)


@pytest.mark.parametrize("effect", [0.0, 3.0])
@pytest.mark.parametrize("options", FAMILIES)
def test_a_likelihood_s_proof_equals_brute_force(options, effect):
    terms = ["x0", "x1", "town", "x2", "x3", "x4", "x5"]
    spec = {"kind": "select", "cluster": False, "evidence": False, "validate": False, "top": 5}
    spec |= {"predictors": terms, "criteria": ["aic", "bic"]} | options
    every = [list(own) for size in range(8) for own in combinations(terms, size)]
    found, expected = (result(spec | own, towns(4, effect)) for own in ({}, {"models": every}))
    for name, best in expected["best"].items():
        assert found["best"][name]["exact"]
        ranked = [found["models"][k]["terms"] for k in found["best"][name]["ranking"]]
        assert ranked == [expected["models"][k]["terms"] for k in best["ranking"]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"train_size": 80},
        {"resample": "bootstrap"},
        *RELATED,
        FAMILIES[4] | {"resample": "bootstrap"},
    ],
)
def test_replicates_equal_those_of_all_its_columns(options, both):
    spec = {"kind": "stability", "response": "y", "cluster": False, "replicates": 4}
    spec |= {"predictors": ["x0", "town", "x1", "size"], "criteria": ["aic", "loo"]}
    found, expected = both(spec | options, towns(2, 2.0))
    for name, own in expected["criteria"].items():
        assert found["criteria"][name]["models"] == own["models"]
        assert found["criteria"][name]["test_mse"] == approx(own["test_mse"])
    assert found["full_model"] == approx(expected["full_model"])


def test_a_panel_s_average_predicts_an_absent_level_as_its_winner_does(both):
    spec = {"kind": "select", "predictors": ["x0", "x1", "town"], "criteria": ["bic"], **RELATED[3]}
    for found in both(spec, towns(1, 3.0)):
        validation = found["validation"]
        assert validation["average"]["mse"] == approx(validation["criteria"]["bic"]["mse"], 0.2)
