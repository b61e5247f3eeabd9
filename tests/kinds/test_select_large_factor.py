"""A factor of many levels is searched through a few stand-ins, which must change no result."""

import numpy as np
import pytest
from pytest import approx

from modelsieve.kinds.select import study
from modelsieve.stats.families.gaussian import reduction
from tests.support.analysis import result
from tests.support.brute_force import gaussian


def towns(seed, effect):
    """Of 90 towns, some have one row. `size` is a town's own, and so aliased beside it."""
    table, random = gaussian(500, 6, seed, rho=0.5, signal=[1, -0.3]), np.random.default_rng(seed)
    codes = np.append(random.integers(84, size=494), np.arange(84, 90))
    table["y"] = table["y"] + effect * random.standard_normal(90)[codes]
    extra = {"size": random.standard_normal(90)[codes], "w": random.uniform(0.5, 2, 500)}
    return table | extra | {"town": [f"t{code}" for code in codes]}


@pytest.mark.parametrize(
    ("effect", "options"),
    [
        (0.0, {}),
        (0.6, {"weights": "w"}),
        (2.0, {"by_size": True}),
        (0.6, {"keep": ["town"], "max_terms": 3}),
        (0.6, {"search": "stepwise"}),
    ],
)
def test_equals_the_search_of_all_its_columns(effect, options, monkeypatch):
    table = towns(round(10 * effect), effect)
    spec = {"kind": "select", "response": "y", "cluster": False, "evidence": False, "folds": 3}
    spec |= {"predictors": ["x0", "x1", "town", "x2", "x3", "x4", "x5", "size"], "top": 3}
    spec |= {"criteria": ["aic", "bic", "cp", "loo"], "search": "exhaustive"} | options
    with monkeypatch.context() as patch:
        patch.setattr(reduction, "fits_in_cache", lambda *_: False)
        found = result(spec, table)
    monkeypatch.setattr(study, "is_compressible", lambda *_: False)
    expected = result(spec, table)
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


@pytest.mark.parametrize("effect", [0.0, 0.7, 3.0])
def test_the_evidence_equals_that_from_all_its_columns(effect, monkeypatch):
    spec = {"kind": "select", "response": "y", "cluster": False, "folds": 5, "criteria": ["bic"]}
    spec["predictors"] = ["x0", "x1", "town", "x2", "x3"]
    found = result(spec, towns(1, effect))
    monkeypatch.setattr(study, "is_compressible", lambda *_: False)
    expected = result(spec, towns(1, effect))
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
