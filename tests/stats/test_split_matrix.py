"""A matrix with coded columns gives the products of its dense form, whitened or not."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

from modelsieve.stats.linear.data import CodedFill, Data
from modelsieve.stats.linear.least_squares import reduce, solve
from modelsieve.stats.linear.matrix import Product, SplitMatrix, dummies, gram_of
from modelsieve.stats.linear.whitening import (
    Occasions,
    SharedState,
    estimate_correlation,
    whiten_in_turn,
)

N = 120
ROWS = np.arange(N)
STEPS = {
    "independent": [],
    "clusters": [(ROWS // 6, None)],
    "time order": [(None, ROWS // 2 + ROWS // 50)],
    "panel": [(ROWS // 10, ROWS % 10), (None, ROWS % 10)],
    "two ways": [(ROWS // 10, None), (ROWS % 7, None)],
}
RATIO, PERSISTENCE = 1.5, 0.7


def regression():
    """Two nested factors and a number that they determine, among two other numbers."""
    random = np.random.default_rng(0)
    towns = random.permutation(ROWS % 14)
    numbers = np.column_stack((random.normal(size=(N, 2)), random.normal(size=14)[towns]))
    factors = dummies(towns, 14)[:, 1:], dummies(towns // 2, 7)[:, 1:]
    x = SplitMatrix.beside([numbers[:, :1], factors[0], numbers[:, 1:], factors[1]])
    y, weights = random.normal(size=N), random.uniform(0.5, 2, N)
    fill = CodedFill(Data.of(numbers, y).fill, x.coded, x.is_coded)
    columns = [numbers[:, 0], factors[0].toarray(), numbers[:, 1:], factors[1].toarray()]
    return Data(N, x.shape[1], fill, weights), np.column_stack([np.ones(N), *columns, y])


def whitened(data, name, keep_codes=True):
    steps = [
        (Occasions.of(N, clusters, times), SharedState(RATIO, PERSISTENCE * (times is not None)))
        for clusters, times in STEPS[name]
    ]
    return whiten_in_turn(data, steps, keep_codes=keep_codes)


@pytest.mark.parametrize("name", STEPS)
def test_products_are_those_of_the_dense_matrix(name):
    data, random = regression()[0], np.random.default_rng(1)
    scale = random.uniform(0.5, 2, N)
    z = whitened(data, name)[0].split().scaled(scale)
    dense = whitened(data, name, keep_codes=False)[0].split().whole() * scale[:, None]
    width = dense.shape[1]
    right, left = random.normal(size=(width, 5)), random.normal(size=(N, 3))
    amounts = sparse.random_array((9, N), density=0.1, format="csr", rng=random)
    some, which, product = np.array([77, 3, 3]), np.array([20, 0, 4]), Product.by(right, z.is_coded)
    for found, expected in [
        (z.whole(), dense),
        (z.times(right), dense @ right),
        (z.times(right[:, 0]), dense @ right[:, 0]),
        (z.transposed_times(left), dense.T @ left),
        (z.transposed_times(left[:, 0]), dense.T @ left[:, 0]),
        (gram_of([z], width), dense.T @ dense),
        (z.gram(scale), dense.T * scale @ dense),
        (z.cross(z.take(ROWS[::-1])), dense.T @ dense[::-1]),
        (z.combined(amounts).whole(), amounts @ dense),
        (z.take(some).columns(which).whole(), dense[np.ix_(some, which)]),
        (z.forms(right @ right.T), np.square(dense @ right).sum(axis=1)),
        (product.squares(product.of(z)), np.square(dense @ right).sum(axis=1)),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-10, strict=True)


@pytest.mark.parametrize("name", ["independent", "clusters", "time order"])
def test_the_whitened_triangle_is_that_of_generalised_least_squares(name):
    data, z = regression()
    covariance = np.diag(1 / data.weights)
    for clusters, times in STEPS[name]:
        if times is None:
            covariance += RATIO * (clusters[:, None] == clusters)
        else:
            covariance += RATIO * PERSISTENCE ** np.abs(times[:, None] - times)
    found, log_determinant = whitened(data, name)
    r = reduce(found).shifted_to(np.zeros(z.shape[1])).r
    assert r.T @ r == approx(z.T @ np.linalg.solve(covariance, z), abs=1e-9)
    assert log_determinant == approx(-np.linalg.slogdet(covariance)[1])


@pytest.mark.parametrize("name", STEPS)
def test_rows_of_no_weight_may_leave_levels_empty(name):
    data, z = regression()
    weights = data.weights * (z[:, 2] + z[:, 5] == 0) * (ROWS < 100)
    coded, dense = (
        reduce(replace(whitened(data, name, keep_codes)[0], weights=weights))
        for keep_codes in (True, False)
    )
    r = coded.shifted_to(dense.shift).r
    assert r.T @ r == approx(dense.r.T @ dense.r, abs=1e-9)


def test_a_fit_that_leaves_no_residuals_shows_no_shared_state():
    """Firth's fit can leave none, and yet is never marked as perfect."""
    data = regression()[0]
    triangle = reduce(data)
    solution, occasions = replace(solve(triangle), rss=0.0), Occasions.of(N, ROWS // 6, None)
    assert estimate_correlation(data, triangle, solution, occasions) == (0, 0)


@pytest.mark.parametrize("width", [0, 1, 2, 3, 4, 5, 7, 40, 41])
def test_a_tall_gram_matrix_is_numpys_at_every_remainder_of_its_tiles(width):
    a = np.random.default_rng(width).normal(size=(width, 2_301)).T
    np.testing.assert_allclose(gram_of([SplitMatrix(a)], width), a.T @ a, atol=1e-9, strict=True)
