"""`select` against published figures, R's `step`, scikit-learn's lasso and plain loops."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import lars_path

from modelsieve.kinds.select import KIND
from modelsieve.schemas.base import PredictOptions
from modelsieve.stats.fitters.gaussian import reduction
from modelsieve.stats.resampling import fold_labels
from tests.support.analysis import checked, example, predict, result, run
from tests.support.brute_force import CRITERIA, WAGE, Oracle, gaussian

R = json.loads((Path(__file__).parents[1] / "fixtures" / "selection.json").read_text())
MIXED = [*"abcdef", "proxy", "g", {"interact": ["b", "g"]}, {"interact": ["a", "c"]}]
SELECT = {"kind": "select", "response": "y", "validate": False}


def visited(path):
    model, models = set(), []
    for step in path:
        model = (model | set(step["added"])) - set(step["dropped"])
        models.append(model)
    return models


def test_the_wage_study():
    spec = {"kind": "select", **WAGE, "search": "nested", "criteria": ["aic", "bic", "loo"]}
    found = result(spec, example("wage"))
    assert [model["terms"] for model in found["models"]] == [
        WAGE["predictors"][:size] for size in range(12)
    ]
    assert all(best["terms"] == WAGE["predictors"] for best in found["best"].values())
    scores = [best["score"] for best in found["best"].values()]
    assert scores == approx([759.2701, 822.1972, 123.2714], abs=1e-4)
    published = [5.2797, -0.0056, 0.0033, 0.0035, 0.0492, 0.0105, 0.01, 0.0054, 0.195, -0.1419]
    estimates = [coefficient["estimate"] for coefficient in found["fit"]["coefficients"]]
    assert estimates == approx([*published, -0.0815, 0.1775], abs=6e-5)
    assert "allow for the search" in found["fit"]["note"]


def test_defaults_are_filled_in_and_checking_again_changes_nothing():
    _, spec, table = checked({"kind": "select", **WAGE}, example("wage"))
    echoed = spec.model_dump(mode="json")
    assert (echoed["criteria"], echoed["validate"]) == (["bic", "aic", "loo"], True)
    assert checked(echoed, table)[1] == spec
    assert result(echoed, table)["search"] == "exhaustive"


@pytest.mark.parametrize(
    "path", R["paths"], ids=lambda path: "-".join(map(str, path.values()))[:22]
)
def test_paths_equal_those_of_step_in_r(path):
    name = path["criterion"]
    spec = {**SELECT, "predictors": MIXED, "search": path["search"], "criteria": [name]}
    found = result({**spec, "weights": "w" if path["weighted"] else None}, R["mixed"])
    steps = [
        f"+ {step['added'][0]}" if step["added"] else f"- {step['dropped'][0]}"
        for step in found["paths"][name][1:]
    ]
    assert [sorted(step) for step in steps] == [sorted(step) for step in path["steps"]]
    assert found["best"][name]["score"] == approx(path["score"])
    assert not found["best"][name]["exact"]


@pytest.mark.parametrize("search", ["forward", "backward", "stepwise"])
@pytest.mark.parametrize("name", ["bic", "adj_r2", "loo"])
def test_each_step_among_many_terms_is_the_best_move(search, name):
    table = gaussian(90, 30, 3, rho=0.7, signal=[1, -1, 0.5, 0.5])
    table |= {"g": np.resize([*"abcd"], 90), "h": np.resize([*"abcde"], 90)}
    table["y"] = table["y"] + (table["g"] == "c")
    names = [column for column in table if column != "y"]
    found = result({**SELECT, "predictors": names, "search": search, "criteria": [name]}, table)
    oracle, path = Oracle(table, names), visited(found["paths"][name])
    for model, following in zip(path, [*path[1:], path[-1]], strict=True):
        skipped = {"forward": model, "backward": set(names) - model, "stepwise": set()}[search]
        options = [model, *(model ^ {term} for term in names if term not in skipped)]
        best = max if name == "adj_r2" else min
        assert following == best(options, key=lambda option: oracle.score(option, name))
    assert set(found["best"][name]["terms"]) == path[-1]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([(50, 10), (25, 60)]))
def test_the_lasso_visits_the_active_sets_of_its_path(seed, shape):
    table = gaussian(*shape, seed, rho=0.85, signal=[2, -2, 1, 0, 1])
    path = visited(result({**SELECT, "search": "lasso"}, table)["paths"]["bic"])
    *x, y = (np.asarray(column) - np.mean(column) for column in table.values())
    knots = lars_path(np.array(x).T / np.std(x, axis=1), y, method="lasso")[2]
    between = np.abs(knots[:, 1:] + knots[:, :-1]).T > 1e-12
    expected = [set(), *({f"x{j}" for j in np.flatnonzero(active)} for active in between)]
    assert path == expected[: len(path)] and max(map(len, path)) == (10 if shape[0] == 50 else 7)


@pytest.mark.parametrize("search", ["auto", "forward", "stepwise", "lasso"])
def test_a_few_strong_terms_are_found_among_more_columns_than_rows(search):
    table = gaussian(80, 400, signal=[3, -3, 2])
    found = result({**SELECT, "search": search, "validate": True}, table)
    assert [c["name"] for c in found["fit"]["coefficients"]] == ["intercept", "x0", "x1", "x2"]
    assert found["search"] != "auto" and found["validation"]["full_model"] is None
    assert found["validation"]["criteria"]["ebic"]["mse"] < 2


def test_a_winner_too_sparse_to_predict_gives_way_to_a_model_that_validates_better():
    """Forty columns are noisy copies of the one cause, and no few of them hold all of it."""
    spec, ratios = {"kind": "select", "response": "y"}, []
    for seed in range(4):
        random = np.random.default_rng(seed)
        cause, x = random.normal(size=560), random.normal(size=(560, 120))
        x[:, :40] += 0.6 * cause[:, None]
        rows = pl.DataFrame(x).with_columns(y=cause + random.normal(0, 0.3, 560))
        past, new = rows[:60], rows[60:]
        outcome = run(spec, past)
        by_default, by_winner, by_name = (
            KIND.predict(outcome.model, new, PredictOptions(model=model)).predictions
            for model in (None, "eaicc", outcome.result.default_model)
        )
        assert by_default == by_name
        ratios.append(
            (new["y"] - pl.Series(by_default)).pow(2).sum()
            / (new["y"] - pl.Series(by_winner)).pow(2).sum()
        )
    assert np.mean(ratios) < 0.85
    assert run(spec | {"criteria": ["ebic", "aic"]}, past).result.default_model == "ebic"


@pytest.mark.parametrize("shape", [(40, 3000), (60, 50)], ids=["wide", "nearly square"])
def test_among_very_many_columns_the_default_model_has_the_real_terms_and_little_noise(shape):
    real = noise = 0
    for seed in range(8):
        table = gaussian(*shape, seed, signal=[2, -2])
        spec = {"kind": "select", "response": "y", "validate": False, "evidence": False}
        names = {c["name"] for c in result(spec, table)["fit"]["coefficients"][1:]}
        real, noise = real + len(names & {"x0", "x1"}), noise + len(names - {"x0", "x1"})
    assert real >= 15 and noise <= 5


def test_listed_models_keep_their_order_and_give_the_predictors():
    models = [["b", "a"], [], [{"log": "w"}, "g"]]
    spec = {**SELECT, "models": models, "criteria": CRITERIA, "splits": 5, "validation_size": 20}
    found = result(spec, R["mixed"])
    assert [model["terms"] for model in found["models"]] == [["b", "a"], [], ["log(w)", "g"]]
    oracle = Oracle(R["mixed"] | {"log(w)": np.log(R["mixed"]["w"])}, ["b", "a", "log(w)", "g"])
    for model in found["models"]:
        scores = {
            c: oracle.score(model["terms"], c, splits=5, validation_size=20) for c in CRITERIA
        }
        assert model["scores"] == approx(scores, abs=1e-9)


def test_the_best_models_have_akaike_weights():
    names = [*"abcdef", "g"]
    spec = {**SELECT, "predictors": names, "criteria": ["aic"], "top": 6, "keep": ["e"]}
    spec["shapes"] = "straight"
    models, oracle = result(spec, R["mixed"])["averaging"]["models"], Oracle(R["mixed"], names)
    fits = [sm.OLS(oracle.y, oracle.matrix(model["terms"])).fit() for model in models]
    weights = np.exp([-fit.aic / 2 for fit in fits])
    assert [model["weight"] for model in models] == approx(weights / weights.sum())


def test_validation_repeats_the_search_inside_each_fold():
    names, table = [*"abcdef", "g"], {k: np.array(v) for k, v in R["mixed"].items()}
    spec = {**SELECT, "predictors": names, "weights": "w", "criteria": ["aic"], "folds": 4}
    validation = result({**spec, "validate": True, "shapes": "straight"}, table)["validation"]
    oracle, labels, totals = Oracle(table, names, "w"), fold_labels(70, 4, 0, 2**32), np.zeros(3)
    for fold in range(4):
        inner = Oracle({k: v[labels != fold] for k, v in table.items()}, names, "w")
        chosen = min(inner.models(), key=lambda model: inner.score(model, "aic"))
        for k, model in enumerate((chosen, names, [])):
            totals[k] += oracle.fit(model, labels != fold)[2][labels == fold].sum()
    errors = [validation["criteria"]["aic"], validation["full_model"], validation["mean_only"]]
    assert [error["mse"] for error in errors] == approx(totals / oracle.w.sum())


def test_validation_is_not_fooled_by_noise_that_fools_the_winners_own_score():
    spec = {**SELECT, "search": "forward", "criteria": ["loo"], "validate": True}
    found = result(spec, gaussian(50, 200))
    mean_only = found["validation"]["mean_only"]["mse"]
    assert found["best"]["loo"]["score"] / 50 < mean_only / 2
    assert found["validation"]["criteria"]["loo"]["mse"] > mean_only


def test_predict_and_the_fit_are_those_of_the_winner():
    spec = {**SELECT, "predictors": MIXED, "keep": ["g", "e"], "criteria": ["bic"]}
    found = result(spec, R["mixed"])
    labels = [*"abcdef", "proxy", "g", "b:g", "a:c"]
    terms = [MIXED[labels.index(term)] for term in found["best"]["bic"]["terms"]]
    alone = {"kind": "fit", "response": "y", "predictors": terms}
    assert found["fit"]["scores"]["bic"] == approx(found["best"]["bic"]["score"])
    expected = predict(alone, R["mixed"], R["mixed"])
    assert predict(spec, R["mixed"], R["mixed"])["upper"] == approx(expected["upper"])


def test_rows_read_in_blocks_give_the_same_answer(monkeypatch):
    table = gaussian(2500, 7, signal=[1, 0.1]) | {"lone": np.arange(2500) == 2222}
    spec = {
        **SELECT,
        "search": "nested",
        "criteria": ["loo", "kfold"],
        "validate": True,
        "folds": 3,
    }
    at_once = result(spec, table)
    monkeypatch.setattr(reduction, "BLOCK_CELLS", 6000)
    monkeypatch.setattr("modelsieve.stats.linear.data.BLOCK_CELLS", 6000)
    in_blocks, oracle = result(spec, table), Oracle(table, [n for n in table if n != "y"])
    for ours, theirs in zip(in_blocks["models"], at_once["models"], strict=True):
        assert ours["scores"] == approx(theirs["scores"])
        assert ours["scores"]["loo"] == approx(oracle.score(ours["terms"], "loo"))
    assert in_blocks["validation"]["criteria"]["loo"] == approx(
        at_once["validation"]["criteria"]["loo"]
    )


def test_a_winner_that_predicts_far_worse_than_another_model_gives_way():
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 30))
    table = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + 3 * random.normal(size=120))
    spec = {"kind": "select", "response": "y", "criteria": ["bic", "aic"], "max_terms": 4}
    assert run(spec, table).result.default_model == "average"
    assert run(spec | {"shapes": "straight"}, table).result.default_model == "bic"
