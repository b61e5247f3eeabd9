import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

from modelsieve.responses.registry import family_of
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.penalised import tuning
from modelsieve.stats.penalised.path import PathSolver
from modelsieve.stats.penalised.problem import PenalisedProblem
from modelsieve.stats.penalised.scaling import scaled
from modelsieve.stats.penalised.tuning import ElasticNet, tune
from modelsieve.stats.resampling import splitter_for
from testbed.training import response, training_of

GLMNET = json.loads((Path(__file__).parents[1] / "fixtures/train.json").read_text())
FAMILIES = ["gaussian", "binomial", "poisson", "gamma"]


def tuned(training, *penalty, folds=5, **options):
    splits = training.splitter.folds(folds, 0)
    return tune(training, ElasticNet(*penalty, **options), splits, no_progress)


def correlated(n, p, rng, rho=0.5):
    return np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))


@pytest.mark.parametrize(
    "case", GLMNET["cases"], ids=lambda c: f"{c['family']}-{c['link']}-{c['columns']}-{c['alpha']}"
)
def test_paths_equal_glmnets(case):
    family = replace(family_of(case["family"], case["link"]), theta=2.0)
    x, offset = np.array(GLMNET["x"])[:, : case["columns"]], GLMNET["offset"]
    training = training_of(
        x,
        GLMNET["responses"][family.name],
        family,
        weights=GLMNET["weights"],
        offset=offset if family.name in ("poisson", "negative_binomial") else None,
    )
    fit, expected = tuned(training, case["alpha"], lambdas=tuple(case["lambdas"])), case["path"]
    scales = np.r_[1, x.std(axis=0)]
    ours = np.column_stack([fit.intercepts, fit.path])
    assert ours * scales == pytest.approx(expected * scales, abs=2e-4)
    chosen = np.r_[fit.intercept, fit.coefficients]
    assert chosen * scales == pytest.approx(expected[fit.best] * scales, abs=1e-5)
    if case["alpha"] and family.name in ("gaussian", "binomial", "poisson"):
        own = tuned(training, case["alpha"]).lambdas
        assert own[[0, 7]] == pytest.approx(case["lambdas"][:2], rel=1e-6)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.integers(0, 10_000),
    st.sampled_from(FAMILIES),
    st.sampled_from([(30, 3), (40, 150), (400, 6), (200, 60)]),
    st.sampled_from([1.0, 0.3]),
)
def test_every_fold_meets_its_optimality_conditions(seed, family, shape, alpha):
    rng, (n, terms) = np.random.default_rng(seed), shape
    widths = rng.choice([1, 1, 3], terms).tolist()
    x = correlated(n, sum(widths), rng)
    training = training_of(x, response(family, x[:, 0] - x[:, 2] / 2, rng), family, widths)
    columns = scaled(training)
    weights = rng.uniform(0.5, 2, n) * (np.arange(n) % 4 != np.array([[0], [1], [-1]]))
    given = (training.y, training.offset, weights, training.family, alpha)
    path = PathSolver(PenalisedProblem(columns.x, columns.starts, *given), no_progress, 1e-12)
    for strength in path.largest_lambda() * np.geomspace(1, 0.03, 8):
        assert path.solve(strength)
    z = columns.x.whole().T
    for beta, own in zip(path.whole(path.coefficients()), weights, strict=True):
        shares = own / own.sum()
        pull = z @ np.prod(training.family.working(training.y, beta @ z, shares), 0)
        variances = z**2 @ shares - (z @ shares) ** 2
        ridge = (1 - alpha) * strength
        if family == "gaussian":
            ridge /= np.sqrt(np.cov(training.y, aweights=weights[-1], bias=True))
        assert pull[0] == pytest.approx(0, abs=1e-5)
        for own in map(slice, columns.starts[1:-1], columns.starts[2:]):
            bound = strength * alpha * np.sqrt(variances[own].sum())
            if norm := np.linalg.norm(beta[own]):
                expected = (bound / norm + ridge * variances[own].mean()) * beta[own]
                assert pull[own] == pytest.approx(expected, abs=2e-5)
            else:
                assert np.linalg.norm(pull[own]) <= bound * (1 + 1e-4)


@pytest.mark.parametrize(("family", "n", "p"), [("gaussian", 60, 90), ("binomial", 3000, 5)])
def test_held_out_losses_are_those_of_separate_fits(family, n, p):
    rng = np.random.default_rng(0)
    x = correlated(n, p, rng)
    training = training_of(x, response(family, x[:, 0] - x[:, 1], rng), family)
    fit, total = tuned(training, 1.0, folds=3), 0
    for split in training.splitter.folds(3, 0):
        alone = tuned(training.rows(split.train), 1.0, lambdas=(fit.lambdas[fit.best],))
        eta = alone.intercept + x[split.test] @ alone.coefficients
        total += training.family.deviance(training.y[split.test], eta)
    assert fit.losses[0, fit.best] == pytest.approx(total / n, rel=1e-4)


def test_a_sparse_strong_truth_is_relaxed_to_least_squares():
    rng = np.random.default_rng(1)
    x = correlated(150, 400, rng, 0.5)
    y = x[:, :8] @ ([3, -3] * 4) + rng.normal(size=150)
    fit = tuned(training_of(x, y), 1.0, True, folds=10)
    assert fit.relaxation == 1 and np.flatnonzero(fit.coefficients).tolist() == list(range(8))
    assert fit.coefficients[:8] == pytest.approx(LinearRegression().fit(x[:, :8], y).coef_)


def test_a_factor_moves_whole_whichever_level_is_the_reference():
    rng = np.random.default_rng(2)
    levels = np.eye(4)[rng.choice(4, 200, p=[0.6, 0.2, 0.15, 0.05])]
    noise = np.eye(3)[rng.integers(3, size=200)][:, 1:]
    y, fitted = levels @ [0, 1, -1, 2] + rng.normal(size=200), []
    for dummies in (levels[:, 1:], levels[:, [2, 0, 1]]):
        x = np.column_stack([dummies, noise])
        fit = tuned(training_of(x, y, widths=[3, 2], factors=[0, 1]), 1.0)
        assert {tuple(row) for row in fit.path[:, :3] != 0} == {(False,) * 3, (True,) * 3}
        fitted.append(fit.intercept + x @ fit.coefficients)
    assert fitted[0] == pytest.approx(fitted[1], abs=1e-5)


@pytest.mark.parametrize("alpha", [1.0, 0.5, 0.0])
def test_near_copies_constants_and_odd_units_do_no_harm(alpha):
    rng = np.random.default_rng(3)
    z = correlated(120, 30, rng, 0.9999)
    y = 100 * (z[:, 0] - z[:, 1]) + 0.1 * rng.normal(size=120)
    x = np.column_stack([1e9 + 1e4 * z[:, 0], 1e-9 * z[:, 1:], z[:, 2], np.full(120, 0.1)])
    fit = tuned(training_of(x, y), alpha)
    assert fit.converged and fit.coefficients[-1] == 0
    assert np.mean((y - fit.intercept - x @ fit.coefficients) ** 2) < 0.02


def test_separated_classes_give_finite_coefficients():
    x = np.random.default_rng(4).normal(size=(60, 3))
    fit = tuned(training_of(x, x[:, 0] > 0, "binomial"), 1.0, True)
    assert np.isfinite(fit.coefficients).all() and fit.losses[0, fit.best] < 0.4


def test_only_values_that_converged_in_every_fold_are_chosen_from(monkeypatch):
    rng, solve = np.random.default_rng(5), PathSolver.solve
    x = correlated(80, 4, rng)
    monkeypatch.setattr(PathSolver, "solve", lambda self, at: solve(self, at) and at > 0.5)
    fit = tuned(training_of(x, 2 * x[:, 0] + rng.normal(size=80)), 1.0)
    assert not fit.converged and fit.lambdas.min() > 0.5


@pytest.mark.parametrize("alpha", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("in_time", [False, True])
def test_a_long_table_condensed_to_a_few_rows_is_tuned_alike(alpha, in_time, monkeypatch):
    rng, n = np.random.default_rng(6), 900
    z, rare = correlated(n, 4, rng), np.arange(n) == 5
    levels = np.eye(3)[rng.integers(3, size=n)][:, 1:]
    x = np.column_stack([1e7 + z[:, 0], 1e-9 * z[:, 1:], z[:, 1], rare, np.full(n, 0.1), levels])
    more = {"weights": rng.uniform(0.1, 3, n), "offset": z[:, 3] / 2, "widths": [1] * 7 + [2]}
    training = training_of(x, z[:, 0] + levels[:, 0] + rng.normal(size=n), factors=[7], **more)
    training = replace(training, splitter=splitter_for(n, times=np.arange(n) * in_time))
    assert len(tuning.condensed(training, training.splitter.folds(5, 0))[0].y) < n / 10
    few = tuned(training, alpha)
    monkeypatch.setattr(tuning, "condensed", lambda *given: given)
    every = tuned(training, alpha)
    assert few.lambdas == pytest.approx(every.lambdas) and few.coefficients[6] == 0
    assert few.losses[0] == pytest.approx(every.losses[0], rel=1e-5)
    fitted = [fit.intercept + x @ fit.coefficients for fit in (few, every)]
    assert fitted[0] == pytest.approx(fitted[1], abs=1e-4)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_the_loss_with_no_terms_is_the_familys_deviance(family):
    rng = np.random.default_rng(7)
    x, own = rng.normal(size=(90, 2)), replace(family_of(family), theta=2.0)
    y = rng.integers(4, size=90) / 3 if family == "binomial" else response(family, x[:, 0], rng)
    training, total = training_of(x, y, own), 0
    for split in training.splitter.folds(3, 0):
        total += own.deviance(y[split.test], np.full(30, own.linear(y[split.train].mean())))
    assert tuned(training, 1.0, folds=3).null_loss == pytest.approx(total / 90)
