import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import multivariate_normal

from modelsieve.stats.functional import chain
from modelsieve.stats.functional.additive import Sample, Settings, evaluate, score_grid
from modelsieve.stats.functional.auto import auto
from modelsieve.stats.functional.linear import logistic
from modelsieve.stats.functional.polya_gamma import polya_gamma
from modelsieve.stats.functional.sampler import draw_directions, draw_effects
from modelsieve.stats.kernel import no_progress
from tests.support.curves import model_1, sample_of, small_truth

GRID = score_grid(97)


def test_an_effect_is_drawn_from_its_exact_conditional():
    rng, n, noise = np.random.default_rng(0), 30, 0.7
    score, dictionary = rng.normal(size=n), np.array([GRID, np.cos(GRID), np.sin(2 * GRID)])
    y, sd = np.cos(score) + rng.normal(size=n), np.array([0.5, 1.0, 0.3])
    q = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=n)], "complete")[0]
    x = q[:, 2:].T @ evaluate(dictionary, np.tile(score[:, None], 3))
    target, null = q[:, 2:].T @ y, noise * np.eye(n - 2)
    evidence = multivariate_normal.logpdf(target, cov=null + x * sd**2 @ x.T)
    evidence -= multivariate_normal.logpdf(target, cov=null)
    covariance = np.linalg.inv(x.T @ x / noise + np.diag(sd**-2))

    def draw(threshold, normals):
        tables, choices = np.zeros((1, 97)), np.zeros(1, np.int64)
        given = score[None], np.eye(1), dictionary, q[:, :2].T.copy(), np.array([[sd, sd]])
        chance = np.array([[0, threshold]]), normals[None]
        draw_effects(
            *given, *chance, noise, np.ones(n), y.copy(), np.zeros((1, n)), tables, choices
        )
        return np.linalg.lstsq(dictionary.T, tables[0])[0]

    assert not draw(evidence + 1e-8, np.zeros(3)).any()
    mean = draw(evidence - 1e-8, np.zeros(3))
    assert mean == pytest.approx(covariance @ x.T @ target / noise)
    root = np.array([draw(-99.0, unit) - mean for unit in np.eye(3)])
    assert root.T @ root == pytest.approx(covariance)


def test_directions_follow_their_posterior_by_quadrature():
    rng, n, variances = np.random.default_rng(1), 60, np.array([1.0, 0.4])
    raw = rng.normal(size=(2, n)) * np.sqrt(variances)[:, None]
    tables = np.array([np.sin(GRID), 0.3 * GRID**2])

    def state(angle):
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        spread = turn**2 @ variances
        return evaluate(tables, (turn @ raw).T / np.sqrt(spread)).T.copy(), spread

    y = state(0.25)[0].sum(axis=0) + rng.normal(size=n)
    angles = np.linspace(-0.9, 0.9, 400)
    density = np.exp(
        [
            -n / 2 * np.log(spread).sum() - np.sum((y - parts.sum(axis=0)) ** 2) / 2
            for parts, spread in map(state, angles)
        ]
    )
    mean = np.average(angles, weights=density)
    sd = np.sqrt(np.average((angles - mean) ** 2, weights=density))

    parts, rotation, drawn = state(0.0)[0], np.eye(2), []
    moving = np.ones(n), raw.copy(), np.diag(variances), rotation, y - parts.sum(axis=0), parts
    for _ in range(3000):
        chance = rng.normal(0, 0.2, 5), -rng.standard_exponential(5)
        draw_directions(np.tile([0, 1], (5, 1)), *chance, np.ones(2, bool), tables, 1.0, *moving)
        drawn.append(np.arcsin(rotation[0, 1]))
    assert np.mean(drawn) == pytest.approx(mean, abs=0.1 * sd)
    assert np.std(drawn) == pytest.approx(sd, rel=0.07)
    assert parts == pytest.approx(state(drawn[-1])[0])


def test_auto_finds_the_true_set_of_the_published_design():
    fit = auto(sample_of(model_1(), 400, 0, 20), Settings(14), no_progress)
    assert (np.flatnonzero(fit.selected) + 1).tolist() == [2, 4, 7, 9]


def test_auto_selects_nothing_in_noise():
    for seed in range(3):
        sample = sample_of(small_truth(effects={}), 80, seed, 20)
        assert not auto(sample, Settings(14, sweeps=100), no_progress).selected.any()


@pytest.mark.parametrize("z", [0, 0.5, -3, 12, 200])
def test_polya_gamma_has_the_published_laplace_transform(z):
    draws = polya_gamma(np.full(100_000, float(z)), np.random.default_rng(0))
    for t in np.array([0.3, 1, 3]) / draws.mean():
        exact = np.cosh(z / 2) / np.cosh(np.sqrt(z**2 / 4 + t / 2))
        assert np.exp(-t * draws).mean() == pytest.approx(exact, rel=0.01)


def binary_sample(n, seed):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=(n, 1))
    y = rng.binomial(1, expit(0.5 + 1.2 * score[:, 0])).astype(float)
    return Sample(score, np.ones(1), np.ones((n, 1)), y, np.zeros(1), binary=True)


def test_the_logistic_chain_follows_its_posterior_by_importance_sampling():
    sample, rng, count = binary_sample(20, 1), np.random.default_rng(0), 150_000
    functions, shapes = chain.dictionary(5)
    shape = rng.choice(4, count, p=chain._SHAPE_COUNTS / chain._SHAPE_COUNTS.sum())
    typical = rng.normal(chain._TYPICAL_SIZE + np.log(3), chain._TYPICAL_SIZE_SD, count)
    active = rng.random(count) < 0.2
    size = active * np.exp(rng.normal(typical, chain._SIZE_SD))
    basis = evaluate(functions, np.tile(sample.scores, 5)).T
    parts = shapes[shape] * size[:, None] * rng.normal(size=(count, 5)) @ basis
    intercept = rng.normal(0, 2, count)  # A narrower proposal than the prior, whose sd is 10.
    log_odds = parts + intercept[:, None]
    log_weights = np.sum(sample.y * log_odds - np.logaddexp(0, log_odds), axis=1)
    weights = np.exp(log_weights + intercept**2 * (1 / 4 - 1 / 100) / 2)
    expected = np.average(np.c_[active, parts.std(axis=1), expit(log_odds)], 0, weights)

    sampler, drawn = chain.LogisticChain(sample, 5, rng), []
    for _ in range(8000):
        sampler.sweep()
        chances = expit(sampler.coefficients[0] + sampler.parts[0])
        drawn.append([sampler.active[0], sampler.parts.std(), *chances])
    means = np.mean(drawn, axis=0)
    assert means[:2] == pytest.approx(expected[:2], rel=0.12)
    assert means[2:] == pytest.approx(expected[2:], abs=0.025)


def test_the_logistic_baseline_is_near_maximum_likelihood():
    sample = binary_sample(600, 0)
    expected = sm.Logit(sample.y, np.c_[sample.fixed, sample.scores]).fit(disp=0).predict()
    found = logistic(sample, no_progress)(sample.scores, sample.fixed).mean
    assert found == pytest.approx(expected, abs=0.003)
