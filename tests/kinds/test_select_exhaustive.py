"""The exhaustive search against brute force, R's packages, and the clock."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from modelsieve.schemas.limits import Limits
from modelsieve.stats.search import exhaustive, plan
from tests.support.analysis import checked, result, run
from tests.support.brute_force import CRITERIA, Oracle, gaussian

R = json.loads((Path(__file__).parents[1] / "fixtures" / "selection.json").read_text())
SELECT = {"kind": "select", "response": "y", "search": "exhaustive", "validate": False}


@st.composite
def problems(draw):
    """Seven or eight terms: too many to be scored one and all, so that the tree is searched."""
    seed, n = draw(st.integers(0, 10**6)), draw(st.integers(36, 70))
    random = np.random.default_rng(seed + 1)
    rho, noise = draw(st.sampled_from([0, 0.7, 0.98])), draw(st.sampled_from([1e-4, 0.5, 3]))
    table = gaussian(n, 7, seed, rho=rho, signal=[1, -1, 0.3], noise=noise)
    predictors = [f"x{j}" for j in range(7)]
    if closeness := draw(st.sampled_from([0, 1e-2, 1e-4, 1e-6])):
        table["x5"] = table["x0"] + table["x3"] + closeness * table["x5"]
    if draw(st.booleans()):
        table["g"] = random.permutation(np.resize(["a", "b", "c"], n))
        table["y"] = table["y"] + noise * (table["g"] == "b") * (1 + table["x1"])
        predictors[4] = "g"
        if draw(st.booleans()):
            predictors.append({"interact": ["x1", "g"]})
    table["w"] = random.uniform(0.2, 3, n)
    options = {
        "weights": draw(st.sampled_from([None, "w"])),
        "keep": draw(st.sampled_from([[], [], ["x6"]])),
        "max_terms": draw(st.sampled_from([None, None, 4])),
    }
    return table, predictors, options


@settings(max_examples=20)
@given(problems())
def test_equals_brute_force_for_every_criterion(problem):
    table, predictors, options = problem
    splitting = {"folds": 3, "splits": 3, "validation_size": 8}
    spec = {**SELECT, **options, **splitting, "predictors": predictors, "criteria": CRITERIA}
    found = result({**spec, "top": 4, "by_size": True}, table)
    oracle = Oracle(table, predictors, options["weights"])
    models = list(oracle.models(options["keep"], options["max_terms"]))
    for name in CRITERIA:
        scores = [oracle.score(model, name, **splitting) for model in models]
        order = np.argsort(scores)[:: -1 if name == "adj_r2" else 1][:4]
        best = found["best"][name]
        assert best["exact"] and best["gap"] == 0
        assert best["terms"] == models[order[0]], name
        top = [found["models"][k]["scores"][name] for k in best["ranking"]]
        assert top == approx([scores[k] for k in order], rel=1e-6, abs=1e-14), name
    least = {}
    for model in models:
        least[len(model)] = min(least.get(len(model), np.inf), oracle.fit(model)[2].sum())
    assert {len(m["terms"]): m["rss"] for m in found["by_size"]} == approx(least, rel=1e-6, abs=0)


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_equals_brute_force_with_exactly_aliased_columns(seed):
    table = gaussian(30, 5, seed, rho=0.5, signal=[1, 0.6, 0.4])
    table["g"] = np.resize(["a", "b", "c"], 30)
    table |= {"sum": table["x0"] + table["x1"], "b": 1.0 * (table["g"] == "b"), "flat": [0.1] * 30}
    table["y"] = table["y"] + table["b"]
    predictors = [name for name in table if name != "y"]
    found = result({**SELECT, "predictors": predictors, "criteria": ["aic", "bic"]}, table)
    oracle = Oracle(table, predictors)
    for name, best in found["best"].items():
        scores = {tuple(model): oracle.score(model, name) for model in oracle.models()}
        first = next(m for m, score in scores.items() if score < min(scores.values()) + 1e-8)
        assert (tuple(best["terms"]), best["score"]) == (first, approx(scores[first]))


@pytest.mark.parametrize("head_start", [1e5, 1e12], ids=["with incumbents", "the tree alone"])
def test_agrees_with_leaps_and_lmsubsets_on_32_correlated_columns(head_start, monkeypatch):
    monkeypatch.setattr(exhaustive, "_HEAD_START", head_start)
    spec = {**SELECT, "criteria": ["aic", "bic"], "top": 5, "by_size": True}
    found = result(spec, R["correlated"])
    assert [model["rss"] for model in found["by_size"][1:]] == approx(R["rss_by_size"])
    for name, best in found["best"].items():
        assert [found["models"][k]["scores"][name] for k in best["ranking"]] == approx(R[name])


def test_more_columns_than_rows_are_enumerated_up_to_max_terms():
    table = gaussian(15, 25, signal=[2, -2])
    found = result({**SELECT, "criteria": ["bic", "loo"], "max_terms": 2}, table)
    oracle = Oracle(table, list(table)[:-1])
    for name, best in found["best"].items():
        least = min(oracle.score(model, name) for model in oracle.models(max_terms=2))
        assert best["exact"] and best["score"] == approx(least)


def hard_table():
    return gaussian(250, 120, rho=0.95, signal=[0.3, -0.3] * 30)


def test_at_its_time_limit_it_returns_its_best_so_far_and_a_gap():
    spec = {**SELECT, "criteria": ["aic"]}
    outcome = run({**spec, "time_limit": 0.05}, hard_table())
    best = outcome.result.best["aic"]
    assert not best.exact and best.gap > 0
    assert (
        best.score <= result({**spec, "search": "stepwise"}, hard_table())["best"]["aic"]["score"]
    )
    assert any("time limit" in warning for warning in outcome.warnings)


@pytest.mark.parametrize("name", ["aic", "cp", "adj_r2"])
def test_the_gap_covers_the_true_optimum(name, monkeypatch):
    table = gaussian(90, 45, rho=0.9, signal=[0.4, -0.4] * 10)
    spec = {**SELECT, "criteria": [name], "top": 1}
    proven = result(spec, table)["best"][name]
    monkeypatch.setattr(exhaustive, "_HEAD_START", 1e6)
    early = result({**spec, "time_limit": 1e-9}, table)["best"][name]
    assert proven["exact"] and not early["exact"]
    assert abs(early["score"] - proven["score"]) <= early["gap"]


def test_auto_stops_by_counting_its_work_and_says_so(monkeypatch):
    monkeypatch.setattr(plan, "AUTO_BUDGETS", 0.2)
    spec = {**SELECT, "search": "auto", "criteria": ["aic"]}
    first, second = run(spec, hard_table()), run(spec, hard_table())
    assert first.result == second.result and not first.result.best["aic"].exact
    assert any("`auto`" in warning for warning in first.warnings)


def test_a_search_of_unknown_length_is_queued_and_can_be_cancelled():
    analysis, spec, table = checked({**SELECT, "criteria": ["aic"]}, hard_table())
    assert analysis.prepare(spec, table, Limits()).cost.queue
    calls = iter(range(100))

    with pytest.raises(StopIteration):
        analysis.prepare(spec, table, Limits()).run(lambda *_: next(calls))


def test_cross_validation_past_its_budget_is_marked_inexact():
    outcome = run({**SELECT, "criteria": ["loo", "bic"]}, gaussian(200, 40, signal=[1, 1]))
    loo, bic = outcome.result.best.values()
    assert bic.exact and not loo.exact and loo.gap is None
    assert any("shortlist" in warning for warning in outcome.warnings)


@pytest.mark.parametrize("shape", [(90, 40), (30, 50)], ids=["a time limit", "no bound"])
def test_a_search_cut_short_is_no_worse_than_forward(shape, monkeypatch):
    monkeypatch.setattr(exhaustive, "_HEAD_START", 1)
    table = gaussian(*shape, rho=0.9, signal=[0.6, -0.6] * 6)
    criteria = [name for name in CRITERIA if name != "cp" or shape[0] > shape[1]]
    spec = {**SELECT, "criteria": criteria, "splits": 5, "top": 1}
    early = result({**spec, "search": "auto", "time_limit": 1e-9}, table)["best"]
    for name, forward in result({**spec, "search": "forward"}, table)["best"].items():
        sign = -1 if name == "adj_r2" else 1
        assert not early[name]["exact"]
        assert sign * early[name]["score"] <= sign * forward["score"] + 1e-9, name


def test_a_small_likelihood_is_searched_at_once():
    table = gaussian(300, 16, signal=[1, 1])
    spec = {"kind": "select", "response": "y", "family": "binomial"}
    analysis, filled, frame = checked(spec, table | {"y": 1 * (table["y"] > 0)})
    cost = analysis.prepare(filled, frame, Limits()).cost
    assert cost.seconds < 0.5 and not cost.queue
