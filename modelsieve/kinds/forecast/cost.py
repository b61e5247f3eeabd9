"""What a forecast will take. Work follows the axis of periods, so empty ones count too."""

import numpy as np

from modelsieve.kinds.base import Cost
from modelsieve.kinds.forecast.panel import Panel
from modelsieve.stats.linear.prune import MIN_ROWS
from modelsieve.stats.panel.backtest import STANDALONE
from modelsieve.stats.panel.predictors import n_lags
from modelsieve.stats.panel.smoothing import count_gap_patterns, filtered_cycle
from modelsieve.stats.panel.smoothing_models import model_grid


def cost(panel: Panel) -> Cost:
    method, horizon, cells = panel.spec.method, panel.spec.horizon, panel.y.size
    # Of one method: its intervals, its scores and its column in the tables.
    scoring = horizon * (2e-4 + 2e-7 * cells) + 1e-5 * len(panel.y)
    memory = 1e8 + 2e4 * len(panel.y) + cells * (600.0 + 400 * horizon)
    if method in STANDALONE:
        own = {"ets": _smoothing(panel, 2), "theta": 2e-6 * cells}.get(method, 0.0)
        return Cost(0.01 + own + 4 * scoring, memory)
    p, lagged = panel.encoding.n_columns, len(panel.own_columns) * n_lags(len(panel.own_columns))
    seconds = _smoothing(panel, 4) + _pooled(panel) + _within_units(panel) + _across_units(panel)
    memory += cells * (40 * p + 150 * lagged + 200 * horizon * (lagged > 0)) + 400 * (p + 6) ** 2
    return Cost(0.015 + seconds + 10 * scoring, memory)


def _smoothing(panel: Panel, times: float) -> float:
    """Filtering that many series for each unit."""
    size, _, models = model_grid(filtered_cycle(panel.cycle)).covariance.shape
    gains = count_gap_patterns(panel.y) * len(panel.y) * (1e-6 + 2.5e-10 * models * size**2)
    return float(times * (gains / 2 + panel.y.size * models * (2.4e-8 + 3e-10 * size)))


def _pooled(panel: Panel) -> float:
    (periods, units), width = panel.y.shape, 2 * panel.encoding.n_columns + 12
    a_period = 1.5e-5 + 1e-10 * width**3 + units * (6e-7 + 8e-11 * width**2)
    return float(panel.spec.horizon * (1e-3 + periods * a_period))


def _within_units(panel: Panel) -> float:
    if not (columns := len(panel.own_columns)):
        return 0.0
    lagged = columns * n_lags(columns)
    size, _, models = model_grid(filtered_cycle(panel.cycle)).covariance.shape
    fits = 2 * panel.y.size * models * lagged * (lagged + size) * 8e-10
    unknown = np.count_nonzero(np.isnan(panel.future[:, :, panel.own_columns]).any(axis=(0, 1)))
    sums = panel.spec.horizon * lagged * (2e-5 + 3e-8 * panel.y.size)
    return float(fits + sums + _smoothing(panel, 2 + int(unknown)))


def _across_units(panel: Panel) -> float:
    units, p = len(panel.units), panel.encoding.n_columns
    filled = np.count_nonzero(~np.isnan(panel.y), axis=1) >= MIN_ROWS
    fits = int(np.count_nonzero(filled[2:] & filled[1:-1])) * (panel.spec.horizon if p else 1)
    regressions = fits * (7e-4 + 4e-5 * p + units * (5e-7 + 5e-8 * p)) + 1.5e-7 * panel.y.size * p
    return regressions + (2e-3 * p + 2e-8 * units * p**2 if fits else 0.0)
