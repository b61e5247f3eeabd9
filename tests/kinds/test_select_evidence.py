"""The evidence over all models, against brute force and by simulation."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special

from modelsieve.stats.averaging import evidence
from modelsieve.stats.averaging.posterior import Precision
from modelsieve.stats.averaging.prior import g_grid
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.search.discoveries import established
from testbed.evidence import AWKWARD, INDEPENDENT, tally
from tests.support.analysis import result, run
from tests.support.brute_force import Oracle, gaussian

SELECT = {"kind": "select", "response": "y", "criteria": ["bic"], "validate": False}


@pytest.fixture
def plain_posterior(monkeypatch):
    """With no allowance for unequal variances, which a small sample may seem to have."""
    monkeypatch.setattr(GaussianFitter, "design_effects", lambda _, model, __: np.ones(len(model)))


def brute_force(oracle, keep=()):
    """Each term's probability, each single column's mean and the mean of σ², by definition."""
    names, (log_1g, log_prior) = list(oracle.blocks), g_grid(oracle.n)
    _, rank, squares = oracle.fit(keep)
    count = len(names) - len(keep)
    models, logs, means, variances = list(oracle.models(keep)), [], [], []
    for model in models:
        b, _, own = oracle.fit(model)
        free = [term for term in model if term not in keep]
        columns = sum(oracle.blocks[term].shape[1] for term in free)
        unexplained = own.sum() / squares.sum()
        left = unexplained + (1 - unexplained) * np.exp(-log_1g)
        by_g = log_prior - columns / 2 * log_1g - (oracle.n - rank) / 2 * np.log(left)
        logs.append(
            special.logsumexp(by_g) - math.log(math.comb(count, min(len(free), count // 2)))
        )
        shrinkage = 1 - special.softmax(by_g) @ np.exp(-log_1g)
        variances.append(squares.sum() * (special.softmax(by_g) @ left) / (oracle.n - rank - 2))
        starts = np.cumsum([1] + [oracle.blocks[term].shape[1] for term in model])
        means.append({term: shrinkage * b[at] for term, at in zip(model, starts, strict=False)})
    weights = special.softmax(logs)
    chances = {name: weights @ [name in model for model in models] for name in names}
    averages = {name: weights @ [own.get(name, 0) for own in means] for name in names}
    return chances, averages, weights @ variances


def mixed_problem(seed):
    random, table = (
        np.random.default_rng(seed),
        gaussian(50, 5, seed, rho=0.7, signal=[0.5, 0, 0.3]),
    )
    table |= {"g": random.permutation(np.resize([*"abc"], 50)), "w": random.uniform(0.5, 2, 50)}
    table["y"] = table["y"] + 0.6 * (table["g"] == "b")
    return table, [*(f"x{j}" for j in range(5)), "g", {"interact": ["x0", "g"]}]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("keep", [[], ["x3"]])
def test_probabilities_and_means_equal_brute_force(seed, keep, plain_posterior):
    table, predictors = mixed_problem(seed)
    spec = {**SELECT, "predictors": predictors, "weights": "w", "keep": keep, "shapes": "straight"}
    averaging = result(spec, table)["averaging"]
    chances, means, _ = brute_force(Oracle(table, predictors, "w"), keep)
    assert averaging["term_weights"] == approx(chances, abs=1e-9)
    for c in averaging["coefficients"]:
        if c["name"] in ("x1", "x2", "x4"):  # x0 is told at its partner's mean.
            assert c["estimate"] == approx(means[c["name"]], abs=0.004)
    assert not set(keep) & set(averaging["established"])


def test_the_averaged_model_stores_the_posterior_mean_of_the_error_variance():
    table, predictors = mixed_problem(0)
    stored = run({**SELECT, "predictors": predictors, "weights": "w"}, table).model.arrays
    variance = brute_force(Oracle(table, predictors, "w"))[2]
    assert stored["average.dispersion"] == approx(variance, rel=1e-4)  # Its models are a sample.
    assert stored["bic.dispersion"] != approx(variance, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_sampler_agrees_with_enumeration(seed, plain_posterior, monkeypatch):
    table, predictors = mixed_problem(seed)
    # A near-copy, and a dummy that the factor determines.
    table |= {"twin": table["x0"] + 0.02 * table["w"], "b": 1.0 * (table["g"] == "b")}
    spec = {**SELECT, "predictors": [*predictors, "twin", "b"], "shapes": "straight"}
    exact = result(spec, table)["averaging"]
    monkeypatch.setattr(evidence, "FOR_EVIDENCE", Precision(0, 30_000, 30_000, 0))
    sampled = result(spec, table)["averaging"]
    assert sampled["term_weights"] == approx(exact["term_weights"], abs=0.02)
    assert sampled["term_weights"] != exact["term_weights"]


def test_a_wide_table_samples_alike_with_few_rows_of_its_gram_matrix_at_hand(monkeypatch):
    table = gaussian(40, 90, signal=[2, -1])
    cached = result(SELECT, table)["averaging"]
    monkeypatch.setattr("modelsieve.stats.linear.sweep._CACHED_CELLS", 200)
    assert result(SELECT, table)["averaging"]["term_weights"] == approx(cached["term_weights"])
    assert cached["established"] == ["x0", "x1"]


@settings(max_examples=50)
@given(st.lists(st.sampled_from([0, 0.3, 0.5, 0.7, 0.9, 0.96, 0.99, 1]), max_size=25))
def test_the_established_terms_are_the_longest_list_within_the_rate(chances):
    chances = np.array(chances, float)
    lists = [chances >= least for least in chances[chances > 0.5]]
    sizes = [some.sum() for some in lists if np.mean(1 - chances[some]) <= 0.05 + 1e-12]
    chosen = established(chances, 0.05 + 1e-12)
    assert chosen.sum() == max(sizes, default=0)
    assert chances[chosen].min(initial=1) >= chances[~chosen].max(initial=0)


def test_near_copies_matter_as_a_set():
    table = gaussian(200, 20, signal=[1, 0, 0.6])
    table["twin"] = table["x0"] + 0.01 * table.pop("x1")
    averaging = result(SELECT, table)["averaging"]
    (found,) = averaging["alternatives"]
    assert averaging["established"] == ["x2"]
    assert set(found["terms"]) == {"x0", "twin"} and found["probability"] > 0.99


def test_a_huge_effect_hides_no_modest_one():
    table = gaussian(150, 20, signal=[0.8, 0.35])
    weights = [
        result(SELECT, table | {"y": table["y"] + size * table["x0"]})["averaging"]["term_weights"]
        for size in (1, 1e6)
    ]
    assert weights[0] == approx(weights[1], abs=0.03) and weights[1]["x1"] > 0.8


def test_intervals_hold_the_estimate_and_the_textbook_values_stand_beside_them():
    table = gaussian(100, 30, seed=1, signal=[1])
    fit = result({**SELECT, "criteria": ["aic"]}, table)["fit"]
    names = [c["name"] for c in fit["coefficients"][1:]]
    alone = result({"kind": "fit", "response": "y", "predictors": names}, table)
    assert len(names) > 3
    for c, textbook in zip(fit["coefficients"], alone["coefficients"], strict=True):
        assert c["p"] is None and c["lower"] <= c["estimate"] <= c["upper"]
        assert c["unadjusted"] == approx({name: textbook[name] for name in c["unadjusted"]})
        assert c["name"] == "intercept" or (c["lower"] <= 0 <= c["upper"]) == (c["name"] != "x0")


def test_without_evidence_no_interval_is_passed_off():
    found = result({**SELECT, "evidence": False}, gaussian(60, 4, signal=[1]))
    assert found["averaging"] is None and found["fit"]["coefficients"][1]["lower"] is None


def test_coverage_false_discoveries_and_power_on_independent_rows():
    names = "five strong", "strong to weak", "near-copies"
    tallies = [tally(INDEPENDENT[name], 25, rival=True) for name in names]
    assert 0.92 <= np.mean([c for own in tallies for c in own.covered]) <= 0.985
    assert np.mean([c for own in tallies for c in own.textbook_covered]) < 0.85
    assert np.median([width for own in tallies for width in own.widths]) < 1.7
    assert np.mean([own.false_discoveries for own in tallies]) <= 0.05
    found, rival = (sum(sum(getattr(t, f)) for t in tallies) for f in ("found", "found_by_rival"))
    assert found > 1.1 * rival


@pytest.mark.parametrize(
    "name", ["unequal variances", "8% missing", "clusters", "time order", "panel", "p > n"]
)
def test_awkward_tables_keep_their_rates(name):
    own = tally(AWKWARD[name], 15)
    assert own.coverage >= 0.88 and own.false_discoveries <= 0.1 and np.mean(own.found) > 2


def test_noise_is_not_carried_in_by_a_majority_of_real_terms():
    assert tally(AWKWARD["all but one matter"], 30).false_discoveries < 0.03


def test_errors_that_fan_out_to_both_sides_establish_nothing():
    assert tally(AWKWARD["unequal variances, noise"], 40).false_discoveries <= 0.05


def test_noise_establishes_nothing():
    designs = [design for name, design in (INDEPENDENT | AWKWARD).items() if "noise" in name]
    runs = [share for design in designs for share in tally(design, 8).false_shares]
    assert np.mean(runs) <= 0.05


def test_a_skewed_predictor_of_a_yes_or_no_is_established_despite_a_few_extreme_rows():
    random = np.random.default_rng(0)
    x = np.exp(random.standard_normal((300, 6)))
    y = random.logistic(size=300) < 0.8 * x[:, 0] - 2
    x[:2, 0], y[:2] = (14, 16), False
    table = {f"x{j}": x[:, j] for j in range(6)} | {"y": y.astype(int)}
    found = result({"kind": "select", "response": "y", "validate": False}, table)
    assert found["averaging"]["term_weights"]["x0"] > 0.99


def test_two_copies_of_a_column_are_equally_likely_where_variances_are_unequal():
    random = np.random.default_rng(1)
    x = random.standard_normal((400, 3))
    y = 0.5 * x[:, 0] + x[:, 0] ** 2 * random.standard_normal(400)
    table = {"a": x[:, 0], "twin": 2 * x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y}
    spec = {"kind": "select", "response": "y", "validate": False}
    weights = result(spec, table)["averaging"]["term_weights"]
    assert weights["a"] == approx(weights["twin"], abs=0.05)  # With shapes, they are sampled.
    found = result(spec | {"shapes": "straight"}, table)
    chances = found["averaging"]["term_weights"]
    assert abs(chances["a"] - chances["twin"]) < 1e-6
