from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelsieve.stats.additive import fitting, rivals
from modelsieve.stats.additive import rows as reading
from modelsieve.stats.additive.evidence import CrossProducts, posterior_of
from modelsieve.stats.additive.fitting import fit_additive
from modelsieve.stats.additive.model import AdditiveModel, blend
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.resampling import Clustered, splitter_for
from testbed.bands import trial
from testbed.training import response, training_of

SHAPES = [lambda x: np.sin(2 * x), lambda x: 0.7 * x, lambda x: 0.4 * x * x]


def fitted(x, y, family="gaussian", pairs=30, **more):
    return fit_additive(training_of(x, y, family, **more), pairs, no_progress)


def shaped(fit):
    return {tuple(first for first, _ in shape.columns) for shape in fit.model.shapes}


@given(st.integers(0, 1000), st.integers(1, 8))
@settings(max_examples=20, deadline=None, derandomize=True)
def test_the_posterior_is_that_of_ridge_regression(seed, size):
    rng = np.random.default_rng(seed)
    x, y, prior = rng.normal(size=(6, size)), rng.normal(size=6), rng.lognormal(0, 2, size)
    found = posterior_of(CrossProducts(x.T @ x, x.T @ y, y @ y, 6), prior, 2.0)
    covariance = np.linalg.inv(x.T @ x / 2 + np.diag(1 / prior))
    assert found.root.T @ found.root == pytest.approx(covariance, abs=1e-7)
    assert found.mean == pytest.approx(covariance @ x.T @ y / 2, abs=1e-7)


@pytest.mark.parametrize(("family", "n"), [("gaussian", 400), ("poisson", 600)])
def test_true_terms_and_shapes_are_found_and_their_bands_cover(family, n):
    covered, right, false = [], [], 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1.5, 1.5, (n, 8)) + rng.uniform(-1, 1, (n, 1))
        effects = [
            shape(column) - shape(column).mean() for shape, column in zip(SHAPES, x.T, strict=False)
        ]
        fit = fitted(x, response(family, sum(effects), rng), family)
        right.append({key for key in shaped(fit) if len(key) == 1} == {(0,), (2,)})
        false += np.count_nonzero(fit.probabilities[3:] > 0.95)
        for j, effect in enumerate(effects):
            band = fit.bands[j]
            mean, sd = (np.interp(x[:, j], band.nodes, line) for line in (band.mean, band.sd))
            covered.append(np.mean(np.abs(mean - effect) <= 1.96 * sd))
    assert np.mean(covered) >= 0.92 and np.mean(right) >= 0.75 and false <= 1


def test_bands_cover_around_steps_and_a_false_pair_is_rare():
    trials = np.array([trial("gaussian", 200, False, seed) for seed in range(200, 225)])
    *_, step, plateau, false_pair = np.nanmean(trials, axis=0)[:6]
    assert min(step, plateau) > 0.94 and false_pair <= 0.12


def test_a_staircases_posterior_is_the_sum_over_all_its_partitions():
    rng, chance = np.random.default_rng(8), 2 / 6
    precision, pull = rng.uniform(0.5, 3, 6), 2 * rng.normal(size=6)
    weights, means, squares = [], [], []
    for breaks in product((0, 1), repeat=5):
        stretches = np.cumsum([0, *breaks])
        prior = 1.5 * np.equal.outer(stretches, stretches)
        covariance = np.linalg.solve(np.eye(6) + prior * precision, prior)
        factor = (
            np.exp(pull @ covariance @ pull / 2)
            / np.linalg.det(np.eye(6) + prior * precision) ** 0.5
        )
        weights.append(factor * np.prod(np.where(breaks, chance, 1 - chance)))
        means.append(covariance @ pull)
        squares.append(means[-1] ** 2 + covariance.diagonal())
    found = rivals._staircase(rivals._Evidence(precision, pull, 1.5))
    assert found.log_factor == pytest.approx(np.log(sum(weights)))
    assert found.mean == pytest.approx(np.average(means, 0, weights))
    assert found.square == pytest.approx(np.average(squares, 0, weights))


def test_a_pair_with_no_main_effects_is_found_unless_pairs_are_forbidden():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 600, 6))
    y = x[:, 1] * np.sign(x[:, 4]) + rng.normal(size=600) / 2
    fit = fitted(x, y)
    assert (1, 4) in shaped(fit)
    assert (
        np.mean((fit.model.linear(SplitMatrix(new)) - new[:, 1] * np.sign(new[:, 4])) ** 2) < 0.15
    )
    assert all(len(key) == 1 for key in shaped(fitted(x, y, pairs=0)))


@pytest.mark.parametrize("columns", [12, 60, 200, 600])
def test_both_terms_of_a_pure_pair_are_found_among_any_number_of_columns(columns):
    rng = np.random.default_rng(columns)
    x, true = rng.normal(size=(400, columns)), rng.permutation(columns)[:4]
    line, bowl, first, second = x[:, true].T
    x[:, true[3]] = np.exp(second / 2)
    fit = fitted(x, line + bowl**2 + first * second + rng.normal(size=400))
    assert set(np.flatnonzero(fit.probabilities > 0.95)) == set(true)
    assert tuple(sorted(true[2:])) in shaped(fit)


def test_a_partner_that_scales_a_step_leaves_it_sharp():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-1, 1, (2, 600, 2)).round(1)
    truth, new_truth = ((z[:, 0] > 0.25) * (3 + 3 * z[:, 1]) for z in (x, new))
    model = fitted(x, truth + rng.normal(size=600) / 2).model
    assert np.mean((model.linear(SplitMatrix(new)) - new_truth) ** 2) < 0.03


def test_the_values_of_a_code_get_effects_of_their_own():
    rng = np.random.default_rng(0)
    code, effects = rng.integers(0, 50, 1500), rng.normal(size=50)
    model = fitted(code[:, None], effects[code] + rng.normal(size=1500)).model
    assert np.mean((model.linear(SplitMatrix(np.c_[0.0:50])) - effects) ** 2) < 0.06


def test_no_shape_fits_the_noise_of_clusters():
    subject = np.repeat(np.arange(30), 20)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(30, 6))[subject], rng.normal(size=30)[subject]
        training = training_of(x, y + rng.normal(size=600) / 2)
        fit = fit_additive(replace(training, splitter=Clustered(subject)), 30, no_progress)
        assert fit.df < 6


def test_the_limit_on_pairs_holds():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(500, 6))
    y = (x[:, :3] * x[:, 3:]).sum(axis=1) + rng.normal(size=500)
    assert sum(len(key) == 2 for key in shaped(fitted(x, y, pairs=2))) == 2


def test_a_sharp_step_stays_sharp():
    rng = np.random.default_rng(2)
    x = rng.integers(0, 50, (1000, 1)).astype(float)
    model = fitted(x, 2.0 * (x[:, 0] >= 20) + rng.normal(size=1000) / 2).model
    assert model.linear(SplitMatrix(np.c_[18.0:22])) == pytest.approx([0, 0, 2, 2], abs=0.15)


def test_rare_levels_shrink_the_most():
    rng = np.random.default_rng(3)
    level = np.r_[np.repeat(np.arange(20), 40), 20]
    y = rng.normal(size=21)[level] / 2 + rng.normal(size=801)
    y[-1], dummies = 3, np.eye(21)[level][:, 1:]
    eta = fitted(dummies, y, widths=[20], factors=[0]).model.linear(SplitMatrix(dummies))
    assert eta[-1] < 2 and eta[:800:40] == pytest.approx(y[:800].reshape(20, 40).mean(1), abs=0.2)


def test_among_thousands_of_columns_a_line_and_a_bowl_are_found():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(300, 3000))
    fit = fitted(x, x[:, 7] + x[:, 2500] ** 2 + rng.normal(size=300) / 2)
    assert np.flatnonzero(fit.probabilities > 0.95).tolist() == [7, 2500]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_blocks_chosen_on_some_rows_are_fitted_to_all(family, monkeypatch):
    monkeypatch.setattr(fitting, "SEARCHED_ROWS", 2000)
    rng = np.random.default_rng(5)
    x = rng.uniform(-2, 2, (30_000, 3))
    eta = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2
    fit = fitted(x, response(family, eta, rng), family)
    assert np.mean((fit.model.linear(SplitMatrix(x)) - eta) ** 2) < 2.5 * fit.variance < 0.025


@pytest.mark.parametrize("n", [2500, 9000])
def test_curves_summed_by_their_nodes_give_the_same_model(n, monkeypatch):
    rng = np.random.default_rng(7)
    x = np.column_stack([rng.normal(size=(n, 3)), rng.integers(5, size=(n, 2)) // [1, 3]])
    eta = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 2] > 0) + (x[:, 3] == 2) + x[:, 4]
    given = x, response("binomial", eta, rng), "binomial"
    binned = fitted(*given)
    monkeypatch.setattr(reading, "BINNED_ROWS", n + 1)
    assert {(0,), (1, 2)} <= shaped(binned)
    assert binned.model.linear(SplitMatrix(x)) == pytest.approx(
        fitted(*given).model.linear(SplitMatrix(x)), abs=1e-6
    )


def test_bands_allow_for_clusters():
    covered, subject = [], np.repeat(np.arange(40), 15)
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, (40, 1))[subject]
        y = 2 * x[:, 0] + rng.normal(size=40)[subject] + rng.normal(size=600) / 2
        training = replace(training_of(x, y), splitter=splitter_for(600, subject))
        band = fit_additive(training, 0, no_progress).bands[0]
        covered.append(np.mean(np.abs(band.mean - 2 * (band.nodes - x.mean())) <= 1.96 * band.sd))
    assert np.mean(covered) > 0.85


def test_a_blend_predicts_the_mean_of_its_models_and_survives_storage():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(300, 3))
    curved = fitted(x, np.abs(x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(size=300) / 4).model
    line = AdditiveModel(1.0, np.array([1.0, 2, 3]))
    mixed = AdditiveModel.from_arrays(blend([curved, line], np.array([0.75, 0.25])).to_arrays())
    assert mixed.linear(SplitMatrix(x)) == pytest.approx(
        0.75 * curved.linear(SplitMatrix(x)) + 0.25 * line.linear(SplitMatrix(x))
    )
