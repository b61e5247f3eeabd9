"""The forecasting methods on arrays, against statsmodels and brute force."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel

from modelsieve.stats.kernel import no_progress
from modelsieve.stats.panel.baselines import seasonal_naive
from modelsieve.stats.panel.combination import Candidate, combined
from modelsieve.stats.panel.dynamic_regression import PRIOR_EFFECT, fit_with_errors
from modelsieve.stats.panel.intervals import IntervalScales, intervals
from modelsieve.stats.panel.season_length import season_length
from modelsieve.stats.panel.smoothing import averaged, smoothed
from modelsieve.stats.panel.smoothing_models import ModelGrid, model_grid
from modelsieve.stats.panel.theta import theta_forecasts


def test_one_model_is_ets_with_its_start_fitted():
    alpha, beta, gamma, phi = 0.4, 0.05, 0.2, 0.9
    level, trend, seasons, y = 50.0, 1.0, [4.0, -1.0, -5.0, 2.0], []
    # Errors of one size are never trimmed as outliers.
    for t, error in enumerate(np.random.default_rng(0).choice([-1.0, 1.0], 60)):
        y.append(level + phi * trend + seasons[t % 4] + error)
        level, trend = level + phi * trend + alpha * error, phi * trend + beta * error
        seasons[t % 4] += gamma * error
    fixed = {"smoothing_level": alpha, "smoothing_trend": beta, "smoothing_seasonal": gamma}
    model = ETSModel(
        pd.Series(y), trend="add", damped_trend=True, seasonal="add", seasonal_periods=4
    )
    expected = model.fit_constrained({**fixed, "damping_trend": phi}, disp=False).forecast(9)

    shocks = np.array([[alpha + phi * beta], [phi * beta], [0], [gamma]])
    unknown = np.diag([1e6, 1e6, 0, 1e6, 1e6, 1e6, 1e6])[:, :, None]
    one = ModelGrid(shocks, np.array([phi]), np.zeros(1), unknown, np.zeros(1))
    assert_allclose(averaged(np.c_[y], 9, one, no_progress)[:, -1, 0], expected, rtol=1e-4)


def one_model(index, periods):
    """Every value is linear in the starting state and the errors, and so jointly normal."""
    model = ModelGrid(*(np.ascontiguousarray(field[..., [index]]) for field in model_grid(4)))
    shocks, phi, rho = model.shocks[:, 0], model.damping[0], model.fading[0]
    state, rows = np.eye(7, 7 + periods), []
    for t, error in enumerate(np.eye(periods, 7 + periods, 7)):
        rows.append(state[0] + state[2] + state[3 + t % 4] + error)
        state[0] += phi * state[1]
        state[1:3] *= [[phi], [rho]]
        state[[0, 1, 2, 3 + t % 4]] += np.outer(shocks, error)
    sources = np.eye(7 + periods)
    sources[:7, :7] = model.covariance[:, :, 0]
    return model, np.array(rows) @ sources @ np.array(rows).T


@settings(max_examples=25)
@given(st.integers(0, 119), st.sets(st.integers(1, 13), min_size=7))
def test_with_gaps_a_model_gives_the_conditional_mean(index, missing):
    model, joint = one_model(index, 18)
    y = np.random.default_rng(index).normal(size=14).cumsum()
    y[list(missing)] = np.nan
    seen = np.flatnonzero(~np.isnan(y))
    expected = y[0] + joint[14:, seen] @ np.linalg.solve(joint[np.ix_(seen, seen)], y[seen] - y[0])
    assert_allclose(averaged(np.c_[y], 4, model, no_progress)[:, -1, 0], expected, atol=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 119), st.sets(st.integers(3, 29), max_size=8))
def test_a_regression_with_smoothed_errors_is_generalised_least_squares(index, missing):
    (model, joint), random = one_model(index, 34), np.random.default_rng(index)
    x, seen = random.uniform(-1, 1, (30, 2)), np.setdiff1d(np.arange(30), list(missing))
    # The second column's range triples, which narrows its prior.
    x[:3] = [0, 0], [1, 1], [0.5, -3]
    prior = np.diag(np.array([1, 9]) / PRIOR_EFFECT**2)
    # Errors of one size are never trimmed as outliers.
    root = np.linalg.cholesky(
        (joint[:30, :30] + x @ np.linalg.inv(prior) @ x.T)[np.ix_(seen, seen)]
    )
    y = np.full(30, np.nan)
    y[seen] = root @ np.append(0, random.choice([-1, 1], len(seen) - 1))

    inverse = np.linalg.inv(joint[np.ix_(seen, seen)])
    slopes = np.linalg.solve(x[seen].T @ inverse @ x[seen] + prior, x[seen].T @ inverse @ y[seen])
    rest = joint[30:, seen] @ inverse @ (y - x @ slopes)[seen]
    fits = fit_with_errors(np.c_[y], x[:, None], np.zeros(2), 4, model, no_progress)
    assert_allclose(fits.slopes[-1, 0], slopes, atol=1e-5)
    assert_allclose(fits.rest[:, -1, 0], rest, atol=1e-4)


def test_units_that_share_gains_are_smoothed_as_if_alone():
    y = np.random.default_rng(0).normal(size=(300, 6)).cumsum(axis=0)
    y[:17, 1] = y[:150, 2] = y[40, 3] = y[:5, 4] = y[45, 4] = y[:, 5] = np.nan
    alone = [smoothed(y[:, [unit]], 3, 7, no_progress) for unit in range(6)]
    assert_allclose(smoothed(y, 3, 7, no_progress), np.concatenate(alone, axis=2), rtol=1e-9)


def test_a_cycle_too_long_to_filter_is_still_followed():
    wave = np.tile(np.random.default_rng(0).normal(0, 5, 96), 5)
    y = wave + np.random.default_rng(1).normal(0, 0.1, len(wave))
    assert_allclose(smoothed(np.c_[y], 96, 96, no_progress)[:, -1, 0], wave[:96], atol=0.4)


@pytest.mark.parametrize("cycle", [1, 4, 12])
def test_theta_is_close_to_that_of_statsmodels(cycle):
    random, t = np.random.default_rng(cycle), np.arange(96)
    y = 100 + t + random.normal(0, 1.5, 96).cumsum() + random.normal(0, 1, 96)
    y *= 1 + 0.3 * np.sin(2 * np.pi * t / cycle)
    model = ThetaModel(y, period=cycle, deseasonalize=cycle > 1, use_test=False)
    found = theta_forecasts(np.c_[y], 18, cycle, no_progress)[:, -1, 0]
    assert_allclose(found, model.fit().forecast(18), rtol=0.01)


def test_the_seasonal_naive_reaches_back_over_gaps():
    y = np.c_[[1, 2, np.nan, 4, np.nan, np.nan, 7]]
    assert_allclose(seasonal_naive(y, 5, 3)[:, -1, 0], [2, np.nan, 7, 2, np.nan])


def test_each_unit_leans_on_the_candidate_that_has_served_it():
    random = np.random.default_rng(0)
    y = 100 + random.normal(size=(60, 2))
    first, second = np.full((2, 1, 60, 2), 100.0)
    first[..., 1] = second[..., 0] = 120
    found = combined(y, 1, [Candidate(first, 1.0), Candidate(second, 1.0)], no_progress)[0]
    assert_allclose(found[0], 110)
    assert_allclose(found[-1], 100, atol=1)


def interval_widths(y, forecasts):
    lower, upper = intervals(IntervalScales.of(y), forecasts[None], 1, 0.9, no_progress)
    return (upper - lower)[0]


def test_rounding_in_an_exact_forecast_moves_no_interval():
    y = np.c_[np.full(30, 5.0), 10 + np.random.default_rng(0).normal(size=30)]
    y[5::4, 1] = np.nan
    exact = np.tile([5.0, 10.0], (30, 1))
    assert_allclose(interval_widths(y, exact * (1 + 1e-15)), interval_widths(y, exact), atol=1e-9)


def test_a_unit_never_seen_gets_a_wider_interval_than_the_others():
    y = 10 + np.random.default_rng(0).normal(size=(20, 6))
    y[:, 0] = np.nan
    widths = interval_widths(y, np.full(y.shape, 10.0))[-1]
    assert widths[0] > 2 * widths[1:].max()


@pytest.mark.parametrize("cycle", [2, 4, 7, 12, 52])
@pytest.mark.parametrize("units", [1, 30])
def test_the_length_of_a_season_is_found(cycle, units):
    random, periods = np.random.default_rng(cycle), max(60, 5 * cycle)
    seasons = random.normal(0, 4, (cycle, units))[np.arange(periods) % cycle]
    assert season_length(seasons + random.normal(size=seasons.shape).cumsum(axis=0)) == cycle


def test_noise_seldom_has_a_season():
    random = np.random.default_rng(0)
    shocks = [random.normal(size=(periods, 1)) for periods in (10, 30, 120) for _ in range(40)]
    panels = [shock + 0.3 * random.normal(size=(len(shock), 20)) for shock in shocks]
    walks = [y.cumsum(axis=0) for y in shocks + panels]
    persistent = [y.cumsum(axis=0) for y in walks]
    found = [season_length(y) for y in shocks + panels + walks + persistent]
    assert np.mean(np.array(found) > 1) < 0.02
