import numpy as np
import pytest
from scipy.stats import multivariate_normal

from modelsieve.stats.functional.additive import Settings, evaluate, score_grid
from modelsieve.stats.functional.auto import auto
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
        draw_effects(*given, *chance, noise, y.copy(), np.zeros((1, n)), tables, choices)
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
    moving = raw.copy(), np.diag(variances), rotation, y - parts.sum(axis=0), parts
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
