"""The kernels for tall matrices, at every remainder of their tiles and stretches."""

import numpy as np
import pytest

from modelsieve.stats.linear import tall


@pytest.mark.parametrize("rows", [10, 256, 512, 1_301])
@pytest.mark.parametrize("columns", [0, 1, 2, 3, 4, 5, 7, 13, 101])
def test_products_are_numpys(rows, columns):
    random = np.random.default_rng(columns)
    a, b = random.normal(size=(columns, rows)).T, random.normal(size=(columns % 6, rows)).T
    matrix, upper = random.normal(size=(columns, columns % 6)), np.triu(a.T @ a)
    for found, expected in [
        (tall.cross(a, a), a.T @ a),
        (tall.cross(a, b), a.T @ b),
        (tall.times(a, matrix), a @ matrix),
        (tall.times_upper(a.copy("F"), upper), a @ upper),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-10, strict=True)
