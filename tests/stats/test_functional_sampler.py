from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from modelsieve.responses.registry import family_of
from modelsieve.stats.functional import chain, effect_step
from modelsieve.stats.functional.additive import MethodSettings, ScoreSample
from modelsieve.stats.functional.auto import auto, plan
from modelsieve.stats.functional.linear import logistic
from modelsieve.stats.functional.sweeps import polya_gamma
from modelsieve.stats.functional.tabulated import evaluate, masses, score_grid
from modelsieve.stats.kernel import kernel, no_progress
from testbed.curves import model_1, sample_of, small_truth

GRID = score_grid(97)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_rows_gathered_on_the_grid_give_the_dense_equations(seed):
    rng, n = np.random.default_rng(seed), 30
    score, y, weights = 3 * rng.normal(size=n), rng.normal(size=n), rng.random(n)
    dictionary = np.array([GRID, np.cos(GRID), np.sin(2 * GRID)])
    fixed = np.vstack([np.full(n, 0.2), rng.normal(size=(2, n))])
    x = evaluate(dictionary, np.tile(score[:, None], 3))
    metric = np.diag(weights) - (fixed * weights).T @ (fixed * weights)
    gram, cross = np.zeros((1, 3, 3)), np.zeros((1, 3))
    effect_step.partial_equations(
        score[None], y[None], weights, dictionary[None], fixed, gram, cross
    )
    assert gram[0] == pytest.approx(x.T @ metric @ x, abs=1e-9)
    assert cross[0] == pytest.approx(x.T @ metric @ y, abs=1e-9)
    assert dictionary @ masses(score[:, None], 97)[0] == pytest.approx(x.mean(axis=0))


def prior_tables(rng, count, components, y_scale):
    """[draw, component, point]: effects from their prior, which are zero where they are out."""
    functions, shapes = chain.dictionary(5)
    popularity = rng.dirichlet(effect_step.SHAPE_COUNTS, count).cumsum(axis=1)
    shape = np.sum(rng.random((count, components, 1)) > popularity[:, None, :-1], axis=2)
    typical = rng.normal(effect_step.TYPICAL_SIZE, effect_step.TYPICAL_SIZE_SD, (count, 1))
    size = y_scale * np.exp(rng.normal(typical, effect_step.SIZE_SD, (count, components)))
    size *= rng.random((count, components)) < rng.beta(1, 4, (count, 1))
    return shapes[shape] * size[..., None] * rng.normal(size=(count, components, 5)) @ functions


def test_the_gaussian_chain_follows_its_posterior_by_importance_sampling():
    rng, n, count, variances = np.random.default_rng(0), 14, 100_000, np.array([1.0, 0.45])
    scores = rng.normal(size=(n, 2))
    fixed = np.c_[np.ones(n), rng.normal(size=n)]
    y = scores @ [0.6, 0.5] + fixed[:, 1] + rng.normal(0, 0.8, n)
    hat = fixed @ np.linalg.pinv(fixed)
    unexplained = np.var(y - hat @ y)

    tables, angles = prior_tables(rng, count, 2, unexplained**0.5), rng.uniform(-1, 1, count)
    angles *= np.arccos(0.6)
    turns = np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]])
    turns = turns.transpose(2, 0, 1)
    spreads = turns**2 @ variances
    turned = turns * np.sqrt(variances / spreads[..., None]) @ scores.T
    parts = evaluate(tables.reshape(-1, 97), turned.reshape(-1, n).T).T.reshape(count, 2, n)
    rest = y - parts.sum(axis=1)
    squares = np.sum((rest - rest @ hat) ** 2, axis=1) + 0.01 * unexplained
    weights = squares ** (-(n - 1) / 2) * spreads.prod(axis=1) ** (-n / 2)
    slopes = rest @ np.linalg.pinv(fixed)[1]
    measures = np.c_[tables.any(axis=2), parts.std(axis=2), angles, angles**2, slopes]
    expected = np.average(np.c_[measures, squares / (n - 3)], 0, weights)

    sampler, drawn = (
        chain.GaussianChain(ScoreSample(scores, variances, fixed, y, 0), 5, rng, 1.0),
        [],
    )
    sampler.look_at(slice(None))
    for _ in range(8000):
        sampler.sweep(np.full(12, 0.2))
        active, *_, coefficients, noise = sampler.draw()
        angle, sizes = np.arcsin(sampler.state.rotation[0, 1]), sampler.rows.parts.std(axis=1)
        drawn.append([*active, *sizes, angle, angle**2, coefficients[1], noise])
    assert np.mean(drawn, axis=0) == pytest.approx(expected, abs=0.02)


def test_a_large_sample_takes_few_passes_and_loses_nothing_by_it():
    assert plan(200, 1, MethodSettings()).chains * plan(200, 1, MethodSettings()).passes == 1600
    assert plan(12_000, 1, MethodSettings()).chains * plan(12_000, 1, MethodSettings()).passes < 200
    truth = replace(model_1(points=30, noise_variance=1e-6), eigenvalues=10 / np.arange(1, 21))
    sample = sample_of(truth, 6000, 0, 20)
    for purpose in ("evidence", "predictions"):
        fit = auto(sample, MethodSettings(14, purpose=purpose), no_progress)
        assert (np.flatnonzero(fit.selected) + 1).tolist() == [2, 4, 7, 9]
        residuals = sample.y - fit.predictor(sample.scores, sample.fixed).mean
        assert residuals.std() == pytest.approx(21**-0.5, rel=0.05)


def test_directions_that_y_does_not_see_spread_as_the_whole_sample_says():
    """They come out of the first few hundred rows far wider than that."""
    n, variances = 8000, 0.7 ** np.arange(12)
    rng, (j, k) = np.random.default_rng(0), np.triu_indices(12, 1)
    sample = ScoreSample(
        rng.normal(size=(n, 12)), variances, np.ones((n, 1)), rng.normal(size=n), 0
    )
    leans = auto(sample, MethodSettings(14, purpose="predictions"), no_progress).draws.directions[
        :, j, k
    ]
    ratio = variances[k] / variances[j]
    assert np.mean(leans**2 * n * (1 - ratio) ** 2 / ratio**2) == pytest.approx(1, rel=0.25)


def test_auto_finds_the_true_set_of_the_published_design():
    fit = auto(sample_of(model_1(), 400, 0, 20), MethodSettings(14), no_progress)
    assert (np.flatnonzero(fit.selected) + 1).tolist() == [2, 4, 7, 9]


def test_auto_selects_nothing_in_noise():
    for seed in range(3):
        sample = sample_of(small_truth(effects={}), 80, seed, 20)
        assert not auto(sample, MethodSettings(14, sweeps=100), no_progress).selected.any()


@kernel()
def draw_polya_gamma(z, rng):
    return polya_gamma(z, rng)


@pytest.mark.parametrize("z", [0, 0.5, -3, 12, 200])
def test_polya_gamma_has_the_published_laplace_transform(z):
    rng = np.random.default_rng(0)
    draws = np.array([draw_polya_gamma(z, rng) for _ in range(50_000)])
    for t in np.array([0.3, 1, 3]) / draws.mean():
        exact = np.cosh(z / 2) / np.cosh(np.sqrt(z**2 / 4 + t / 2))
        assert np.exp(-t * draws).mean() == pytest.approx(exact, rel=0.015)


def binary_sample(n, seed):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=(n, 1))
    y = rng.binomial(1, expit(0.5 + 1.2 * score[:, 0])).astype(float)
    return ScoreSample(score, np.ones(1), np.ones((n, 1)), y, np.zeros(1), binary=True)


def test_the_logistic_chain_follows_its_posterior_by_importance_sampling():
    sample, rng, count = binary_sample(20, 1), np.random.default_rng(0), 150_000
    tables = prior_tables(rng, count, 1, 3.0)[:, 0]
    parts, active = evaluate(tables, np.tile(sample.scores, count)).T, tables.any(axis=1)
    intercept = rng.normal(0, 2, count)  # A narrower proposal than the prior, whose sd is 10.
    log_odds = parts + intercept[:, None]
    log_weights = np.sum(sample.y * log_odds - np.logaddexp(0, log_odds), axis=1)
    weights = np.exp(log_weights + intercept**2 * (1 / 4 - 1 / 100) / 2)
    expected = np.average(np.c_[active, parts.std(axis=1), expit(log_odds)], 0, weights)

    sampler, drawn = chain.LogisticChain(sample, 5, rng), []
    sampler.look_at(slice(None))
    for _ in range(8000):
        sampler.sweep(np.full(10, 0.2))
        chances = expit(sampler.coefficients[0] + sampler.rows.parts[0])
        drawn.append([sampler.state.active[0], sampler.rows.parts.std(), *chances])
    means = np.mean(drawn, axis=0)
    assert means[:2] == pytest.approx(expected[:2], rel=0.06)
    assert means[2:] == pytest.approx(expected[2:], abs=0.015)


def test_the_logistic_baseline_is_near_maximum_likelihood():
    sample = binary_sample(600, 0)
    expected = sm.Logit(sample.y, np.c_[sample.fixed, sample.scores]).fit(disp=0).predict()
    found = logistic(sample, family_of("binomial"), no_progress)(sample.scores, sample.fixed).mean
    assert found == pytest.approx(expected, abs=0.003)
