"""Prediction intervals from a method's own errors at earlier origins."""

import numpy as np
from scipy.special import stdtrit

from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.panel.history import (
    discounted_mean,
    filled,
    in_logs,
    lagged,
    last_seen,
    log,
    share,
    unit_mean,
)

# Errors come from this many recent origins, or from as many more as it takes to have enough.
WINDOW = 8
ENOUGH = 200
# Units share shocks, so a few origins show less than their count of errors suggests.
FEW_ORIGINS = 0.3


def intervals(
    y: Floats, forecasts: Floats, step: int, confidence: float, progress: Progress
) -> tuple[Floats, Floats]:
    """Bounds for (origins, units) forecasts `step` ahead; NaN until there is an earlier error."""
    logged = in_logs(y) & (forecasts > 0)
    # A unit last seen some periods ago is forecast that much further ahead.
    stretch = (1 + (np.arange(len(y))[:, None] - last_seen(y)) / step) ** 0.75
    made = lagged(np.where(np.isnan(y), np.nan, forecasts), step)
    factor = np.exp(stretch * _half_width(log(y) - log(made), step, confidence, progress))
    lower, upper = forecasts / factor, forecasts * factor
    if (~logged & ~np.isnan(forecasts)).any():
        half = stretch * _half_width(y - made, step, confidence, progress)
        never_negative = (np.cumsum((y < 0).any(axis=1)) == 0)[:, None]
        floor = np.where(never_negative & (forecasts >= 0), 0.0, -np.inf)
        lower = np.where(logged, lower, np.maximum(forecasts - half, floor))
        upper = np.where(logged, upper, forecasts + half)
    return lower, upper


def _half_width(errors: Floats, step: int, confidence: float, progress: Progress) -> Floats:
    """A quantile of recent errors, each divided by how erratic its unit and its time had been."""
    size = np.abs(errors)
    typical = unit_mean(size)
    unrest = share(discounted_mean(typical, 0.5), discounted_mean(typical, 0.95))
    erratic = discounted_mean(share(size, typical[:, None]), 0.85, 1.0, 2.0)
    erratic *= np.where(unrest > 0, np.maximum(unrest, 0.25), 1.0)[:, None]
    scores = size / filled(lagged(erratic, step), 1.0)
    known = ~np.isnan(scores)
    pool, counts = scores[known], np.count_nonzero(known, axis=1)
    ends = np.cumsum(counts[counts > 0])
    quantiles = np.full(len(ends) + 1, np.nan)
    for i, end in enumerate(ends.tolist()):
        progress(i, len(ends))
        start = max(0, min(ends[i - WINDOW] if i >= WINDOW else 0, end - ENOUGH))
        quantiles[i + 1] = _quantile(pool[start:end], confidence) * (1 + FEW_ORIGINS / (i + 1) ** 2)
    return np.asarray(quantiles[np.cumsum(counts > 0), None] * erratic)


def _quantile(scores: Floats, confidence: float) -> float:
    """The conformal order statistic; of too few scores for one, Student's bound."""
    n = len(scores)
    rank = int(np.ceil((n + 1) * confidence - 1e-9))
    if rank <= n:
        return float(np.partition(scores, rank - 1)[rank - 1])
    return float(max(scores.max(), stdtrit(n, (1 + confidence) / 2) * np.sqrt(scores @ scores / n)))
