import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from modelsieve.stats.splines import bsplines, natural_splines, quantile_knots, roughness


def truncated_powers(x, knots):
    """The natural basis of Hastie, Tibshirani and Friedman (2009), equations 5.4 and 5.5."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    d = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones_like(x), x, d[:, :-1] - d[:, -1:]])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 8))
def test_natural_splines_span_the_textbook_basis_within_and_beyond_the_knots(seed, count):
    knots = quantile_knots(np.random.default_rng(seed).normal(size=200), count)
    x = np.linspace(-6, 6, 101)
    ours, theirs = natural_splines(x, knots), truncated_powers(x, knots)
    assert ours == pytest.approx(theirs @ np.linalg.lstsq(theirs, ours)[0], abs=1e-7)
    assert natural_splines(knots, knots) == pytest.approx(np.eye(count)[:, 1:], abs=1e-10)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-120), (0, 1e120)])
def test_natural_splines_ignore_the_units(shift, scale):
    x, knots = np.arange(-2.0, 12), np.array([0.0, 1, 4, 9])
    moved = natural_splines(shift + scale * x, shift + scale * knots)
    assert moved == pytest.approx(natural_splines(x, knots), abs=1e-9)


def test_knots_survive_ties():
    assert len(quantile_knots(np.r_[np.zeros(900), np.arange(100.0)], 5)) == 5
    assert quantile_knots(np.array([1.0, 1, 2, 5]), 6).tolist() == [1, 2, 5]


@pytest.mark.parametrize("size", [4, 5, 11])
def test_roughness_integrates_the_squared_second_derivative(size):
    x = np.linspace(0, 1, 50)
    cubic = np.linalg.lstsq(bsplines(x, size), x**3 - x**2)[0]
    assert bsplines(x, size).sum(axis=1) == pytest.approx(1)
    exact = quad(lambda t: (6 * t - 2) ** 2, 0, 1)[0]
    assert cubic @ roughness(size) @ cubic == pytest.approx(exact)
