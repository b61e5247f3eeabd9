import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.linear_model import Lasso

from modelsieve.stats.functional import bridge, cosso, local_linear, sparse_smooth
from modelsieve.stats.functional.additive import MethodSettings
from modelsieve.stats.functional.linear import linear
from modelsieve.stats.functional.moments import ScoreMoments, fold_moments
from modelsieve.stats.functional.tabulated import evaluate
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.resampling import Independent
from modelsieve.stats.splines import bsplines, roughness, without_constant
from testbed.curves import sample_of, small_truth

SEEDS = st.integers(0, 10**6)


def moments_of(x, y, groups):
    return ScoreMoments(x.T @ x / len(y), x.T @ y / len(y), y @ y / len(y), groups)


def diagonalised(moments):
    rotations = np.linalg.eigh(moments.blocks)[1]
    return moments.rotated(rotations), rotations


def random_problem(seed, n, groups, width):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, groups * width)) + 0.5 * rng.normal(size=(n, 1))
    y = x[:, :width].sum(axis=1) + rng.normal(size=n)
    return x, y / y.std(), rng


def centred_splines(sample, size=8):
    blocks = bsplines(ndtr(sample.scores), size)
    return blocks - blocks.mean(axis=0)


def test_the_group_lasso_path_matches_gglasso():
    fixture = json.loads((Path(__file__).parents[1] / "fixtures/functional.json").read_text())
    x, y, weights, lambdas, expected = map(np.array, fixture.values())
    moments, rotations = diagonalised(moments_of(x, y, 5))
    metric = np.tile(weights[:, None] ** 2, 3)
    # gglasso halves the loss.
    path, converged = sparse_smooth.group_lasso_path(
        moments, metric, 2 * lambdas, no_progress, 1e-16
    )
    assert converged.all()
    assert sparse_smooth.largest_lambda(moments, metric) == pytest.approx(2 * lambdas[0], rel=1e-5)
    ours = np.matvec(rotations, path.reshape(-1, 5, 3)).reshape(expected.shape)
    assert ours == pytest.approx(expected, abs=1e-5)


@given(SEEDS, st.integers(15, 80), st.integers(1, 6), st.integers(1, 7))
def test_the_group_lasso_meets_its_optimality_conditions(seed, n, groups, width):
    x, y, rng = random_problem(seed, n, groups, width)
    moments, metric = (
        diagonalised(moments_of(x, y, groups))[0],
        rng.lognormal(0, 2, (groups, width)),
    )
    lambdas = sparse_smooth.largest_lambda(moments, metric) * np.geomspace(1, 0.02, 12)
    path, converged = sparse_smooth.group_lasso_path(moments, metric, lambdas, no_progress, 1e-16)
    assert converged.all() and not path[0].any() and path[1].any()
    for strength, beta in zip(lambdas, path, strict=True):
        pulls = 2 * (moments.cross - moments.gram @ beta).reshape(metric.shape)
        for pull, block, a in zip(pulls, beta.reshape(metric.shape), metric, strict=True):
            if block.any():
                assert pull == pytest.approx(strength * a * block / np.sqrt(a @ block**2), abs=1e-5)
            else:
                assert np.sqrt(np.sum(pull**2 / a)) <= strength * (1 + 1e-5)


def test_a_path_is_the_same_when_it_returns_to_python_midway():
    x, y, _ = random_problem(0, 700, 60, 10)
    moments, metric = diagonalised(moments_of(x, y, 60))[0], np.ones((60, 10))
    lambdas, calls = np.geomspace(1, 1e-3, 30), []
    path, converged = sparse_smooth.group_lasso_path(
        moments, metric, lambdas, lambda *a: calls.append(a), 1e-10
    )
    alone = sparse_smooth.group_lasso_path(moments, metric, lambdas[-1:], no_progress, 1e-10)[0]
    assert len(calls) > 1 and converged.all()
    assert path[-1] == pytest.approx(alone[0], abs=5e-3)


@given(SEEDS, st.integers(2, 5))
def test_fold_moments_give_the_held_out_errors_of_a_refit(seed, folds):
    covariates = np.random.default_rng(seed).normal(size=(40, 2))
    sample = sample_of(small_truth(), 40, seed, 3, covariates)
    found = fold_moments(
        sample, lambda z: z[..., None] ** [1, 2], MethodSettings(8, folds, seed), no_progress
    )
    x = np.c_[sample.fixed, (sample.scores[..., None] ** [1, 2]).reshape(40, -1)]
    for fold, split in zip(Independent(40).folds(folds, seed), found.splits, strict=True):
        out = np.isin(np.arange(40), fold.test)
        residuals = sample.y[out] - x[out] @ np.linalg.lstsq(x[~out], sample.y[~out])[0]
        beta = np.linalg.solve(split.train.gram, split.train.cross)
        assert split.test.errors(beta) == pytest.approx(residuals @ residuals / 40)


@pytest.mark.parametrize("method", ["ssefam", "ada_ssefam"])
@pytest.mark.parametrize("seed", range(3))
def test_the_fit_minimises_the_published_objective(method, seed):
    sample = sample_of(small_truth(sigma=0.6), 120, seed)
    fit = getattr(sparse_smooth, method)(sample, MethodSettings(), no_progress)
    weights = np.ones(5)
    if method == "ada_ssefam":
        first = sparse_smooth.ssefam(sample, MethodSettings(), no_progress)
        weights = 1 / np.maximum(evaluate(first.effects, sample.scores).std(axis=0), 1e-30)
        assert not (fit.selected & ~first.selected).any()
    search, free = fit.searches[-1], without_constant(8)
    strength, smoothing = search.values[search.best], search.series[search.best[0]]
    parts = evaluate(fit.effects, sample.scores)
    residuals = sample.y - parts.sum(axis=1)
    for k, block in enumerate((centred_splines(sample) @ free).transpose(1, 0, 2)):
        shape = block.T @ block / 120 + smoothing * free.T @ roughness(8) @ free
        pull, beta = 2 * block.T @ residuals / 120, np.linalg.lstsq(block, parts[:, k])[0]
        if fit.selected[k]:
            slope = strength * weights[k] * shape @ beta / np.sqrt(beta @ shape @ beta)
            assert pull == pytest.approx(slope, abs=5e-4)
        else:
            assert np.sqrt(pull @ np.linalg.solve(shape, pull)) <= 1.01 * strength * weights[k]
    assert fit.selected[[0, 2]].all()


def test_cssfam_ends_in_a_smoothing_spline_on_its_selection():
    sample = sample_of(small_truth(), 120, 1)
    fit = sparse_smooth.cssfam(sample, MethodSettings(), no_progress)
    x = centred_splines(sample)[:, fit.selected].reshape(120, -1)
    smoothing = fit.searches[-1].values[fit.searches[-1].best]
    penalty = smoothing * np.kron(np.eye(fit.selected.sum()), roughness(8))
    beta = np.linalg.lstsq(x.T @ x / 120 + penalty, x.T @ sample.y / 120, rcond=1e-12)[0]
    assert fit.predictor(sample.scores, sample.fixed)[0] == pytest.approx(x @ beta, abs=1e-3)


@given(SEEDS, st.integers(1, 5), st.integers(2, 6), st.floats(0.02, 0.9))
def test_the_bridge_is_stationary(seed, groups, width, share):
    x, y, _ = random_problem(seed, 60, groups, width)
    moments = moments_of(x, y, groups)
    start = bridge.ridge_start(moments, 60)
    lambdas = bridge.largest_lambda(moments, start) * np.array([1, share])
    path, converged = bridge.bridge_path(moments, start, lambdas, no_progress)
    assert converged.all() and not path[0].any()
    pulls = 2 * (moments.cross - moments.gram @ path[1]).reshape(groups, width)
    for pull, block in zip(pulls, path[1].reshape(groups, width), strict=True):
        if block.any():
            slope = lambdas[1] * 0.5 * np.sqrt(width / np.abs(block).sum())
            assert pull[block != 0] == pytest.approx(slope * np.sign(block[block != 0]), abs=1e-3)
            assert (np.abs(pull) <= slope + 1e-3).all()


def test_the_bridge_matches_repeated_lassos_in_scikit_learn():
    sample = sample_of(small_truth(), 150, 2)
    x = centred_splines(sample).reshape(150, -1)
    moments = moments_of(x, sample.y, 5)
    start = bridge.ridge_start(moments, 150)
    lambdas = bridge.largest_lambda(moments, start) * np.array([0.5, 0.15, 0.03])
    path = bridge.bridge_path(moments, start, lambdas, no_progress)[0]
    for strength, ours in zip(lambdas, path, strict=True):
        beta = start
        for _ in range(30):
            scales = np.repeat(np.sqrt(np.abs(beta).reshape(5, 8).sum(axis=1) / 8), 8) / 0.5
            lasso = Lasso(strength / 2, fit_intercept=False, tol=1e-9, max_iter=100_000)
            beta = lasso.fit(x * scales, sample.y).coef_ * scales
        assert x @ ours == pytest.approx(x @ beta, abs=1e-3)
    assert 0 < np.count_nonzero(path[1, :8]) < 8


def bernoulli_kernel(s, t):
    def k2(x):
        return ((x - 0.5) ** 2 - 1 / 12) / 2

    gap = np.abs(s - t) - 0.5
    return (s - 0.5) * (t - 0.5) + k2(s) * k2(t) - (gap**4 - gap**2 / 2 + 7 / 240) / 24


def test_cosso_matches_the_exact_kernel_method():
    sample, n = sample_of(small_truth(), 100, 3), 100
    fit = cosso.csefam(sample, MethodSettings(16), no_progress)
    smoothing, bound = (search.values[search.best] for search in fit.searches)
    zeta, centre = ndtr(sample.scores).T, np.eye(n) - 1 / n
    kernels = centre @ bernoulli_kernel(zeta[:, :, None], zeta[:, None, :]) @ centre

    def spline(theta):
        return np.linalg.solve(
            np.tensordot(theta, kernels, 1) + n * smoothing * np.eye(n), sample.y
        )

    c = spline(np.ones(5))
    parts = (kernels @ c).T
    theta = minimize(
        lambda theta: np.sum((sample.y - parts @ theta) ** 2) + n * smoothing * c @ parts @ theta,
        np.zeros(5),
        bounds=[(0, None)] * 5,
        constraints={"type": "ineq", "fun": lambda theta: bound - theta.sum()},
        tol=1e-12,
    ).x
    exact = np.tensordot(theta, kernels, 1) @ spline(theta)
    assert (fit.selected == (theta > 1e-6)).all()
    assert fit.predictor(sample.scores, sample.fixed)[0] == pytest.approx(exact, abs=0.01)


@given(SEEDS, st.floats(0.05, 6))
def test_the_garrote_meets_its_optimality_conditions(seed, bound):
    x, y, _ = random_problem(seed, 50, 4, 3)
    moments = moments_of(x, y, 4)
    theta = cosso.garrote(moments, 0.1, np.array([bound]))[0]
    beta = cosso.smoothing_spline(moments, 0.1, np.ones(4)).reshape(4, 3)
    parts = np.sum(x.reshape(50, 4, 3) * beta, axis=2)
    pull = 2 * parts.T @ (y - parts @ theta) / 50 - 0.1 * np.sum(beta**2, axis=1)
    price = pull.max() if theta.sum() > bound - 1e-6 else 0
    assert theta.min() >= 0 and theta.sum() <= bound + 1e-6 and price >= -1e-6
    assert pull[theta > 0] == pytest.approx(price, abs=1e-6)
    assert pull.max() <= price + 1e-6


def test_fam_is_a_local_linear_smooth_of_each_score():
    sample = sample_of(small_truth(), 150, 4)
    fit = local_linear.fam(sample, MethodSettings(bandwidths=(0.1,)), no_progress)
    assert fit.selected.all()
    for zeta, ours in zip(
        ndtr(sample.scores).T, evaluate(fit.effects, sample.scores).T, strict=True
    ):
        roots = np.exp(-(((zeta[:, None] - zeta) / 0.1) ** 2) / 4)
        lines = [np.polyfit(zeta - at, sample.y, 1, w=w) for at, w in zip(zeta, roots, strict=True)]
        exact = np.array(lines)[:, 1]
        assert ours == pytest.approx(exact - exact.mean(), abs=0.005)


def test_the_linear_baseline_is_least_squares_on_the_first_scores():
    sample = sample_of(small_truth(), 80, 5)
    fit = linear(sample, MethodSettings(), no_progress)
    x = np.c_[sample.fixed, sample.scores[:, : fit.searches[0].best[1]]]
    expected = x @ np.linalg.lstsq(x, sample.y)[0]
    assert fit.selected[0]
    assert fit.predictor(sample.scores, sample.fixed)[0] == pytest.approx(expected, abs=1e-7)
