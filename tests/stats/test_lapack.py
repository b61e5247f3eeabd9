import numpy as np
import pytest
from numpy.testing import assert_allclose

from modelsieve.stats import lapack
from modelsieve.stats.kernel import kernel


@kernel()
def solve_normal_equations(gram, x, rows, size, b):
    lapack.add_gram(gram, 0.5, x, rows)
    definite = lapack.cholesky(gram, size)
    lapack.forward_solve(gram, size, b)
    lapack.back_solve(gram, size, b)
    return definite


@kernel()
def sort(values, count):
    lapack.sort(values, count)


@pytest.mark.parametrize("size", [0, 1, 4, 6])
def test_a_leading_block_is_solved_as_numpy_solves_it(size):
    rng = np.random.default_rng(size)
    x, b = rng.normal(size=(12, 6)), rng.normal(size=6)
    system = (np.eye(6) / 2 + x[:9].T @ x[:9])[:size, :size]
    gram, found = np.eye(6), b.copy()
    assert solve_normal_equations(gram, x, 9, size, found)
    assert_allclose(gram[:size, :size], np.linalg.cholesky(system))
    assert_allclose(found, np.r_[np.linalg.solve(system, b[:size]), b[size:]])


def test_an_indefinite_matrix_is_reported():
    assert not solve_normal_equations(np.diag([1.0, -9.0]), np.ones((1, 2)), 1, 2, np.ones(2))


def test_only_the_first_values_are_sorted():
    values = np.array([3.0, -1.0, 2.0, 0.0])
    sort(values, 3)
    assert values.tolist() == [-1, 2, 3, 0]
