import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import reduce, solve


@given(st.integers(0, 10_000), st.integers(2, 30), st.integers(1, 12), st.booleans())
def test_a_column_is_kept_exactly_when_it_adds_rank(seed, n, p, intercept):
    rng = np.random.default_rng(seed)
    x = rng.integers(-3, 4, (n, 6)) @ (rng.integers(-2, 3, (6, p)) * (rng.random((6, p)) < 0.4))
    y, w, scales = rng.normal(size=n), rng.uniform(0.1, 9, n), 10.0 ** rng.integers(-12, 13, p)
    solution = solve(reduce(Data.of(x * scales, y, w, intercept)))

    full = np.column_stack([np.ones(n), x]) if intercept else x
    ranks = [np.linalg.matrix_rank(full[:, : j + 1]) for j in range(full.shape[1])]
    assert solution.kept.tolist() == (np.diff(ranks, prepend=0) > 0).tolist()
    expected = np.linalg.lstsq(full[:, solution.kept] * w[:, None] ** 0.5, y * w**0.5)[0]
    units = np.r_[np.ones(int(intercept)), scales][solution.kept]
    assert solution.coefficients * units == approx(expected, abs=1e-9)


@pytest.mark.parametrize("gap", [1, 1e-6, 0])
def test_tall_data_keep_their_digits_however_collinear(gap):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120_000, 20))
    x[:, 5] = x[:, 4] + gap * x[:, 5]
    y = x.sum(axis=1) + rng.normal(size=len(x))
    solution = solve(reduce(Data.of(x, y)))
    assert solution.rank == 20 + (gap > 0)
    expected, rss, *_ = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x])[:, solution.kept], y)
    assert solution.coefficients == approx(expected, rel=1e-7)
    assert solution.rss == approx(rss[0], rel=1e-11)


def test_a_subset_of_the_triangle_solves_as_those_columns_alone():
    rng = np.random.default_rng(1)
    x, y, columns = rng.normal(size=(30, 6)) + 100, rng.normal(size=30), np.array([4, 1, 2])
    subset, alone = (
        solve(reduce(Data.of(x, y)).subset(columns)),
        solve(reduce(Data.of(x[:, columns], y))),
    )
    assert subset.coefficients == approx(alone.coefficients, rel=1e-11)
    assert (subset.rss, subset.tss) == approx((alone.rss, alone.tss), rel=1e-12)
