"""Mean demand of intermittent units, whose orders the other candidates would take for outliers."""

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.panel.combination import Candidate, trust_in_pooling
from modelsieve.stats.panel.history import (
    discounted_mean,
    discounted_sum,
    filled,
    intermittent,
    lagged,
    same_season,
    share,
    sum_of_alike,
)

# What each period keeps of the demand before it, from a short memory to nearly all of it.
MEMORIES = (0.7, 0.85, 0.95, 0.995)
# What each cycle keeps of the seasons before it.
SEASON_MEMORY = 0.9
# What each period keeps of the regression's rows, and how many rows its prior counts for.
POOLED_MEMORY, PRIOR_ROWS = 0.9, 20.0


def demand_rates(y: Floats, horizon: int, cycle: int) -> list[Candidate]:
    """Return rival forecasts, which are NaN where a unit is not intermittent.

    They are discounted means, zeros included, and a regression on those. With seasons, one more
    mean follows those that the intermittent units share.
    """
    sparse = intermittent(y, cycle)
    if not sparse.any():
        return []
    rates = [discounted_mean(y, memory) for memory in MEMORIES]
    forecasts = [np.broadcast_to(rate, (horizon, *y.shape)) for rate in rates]
    forecasts.append(_regressed(y, np.stack(rates, axis=2), sparse, horizon))
    # The shortest memory mostly chases single orders, and it takes many units to show otherwise.
    trust = trust_in_pooling(sparse)
    priors: list[float | Floats] = [trust, *[1.0] * (len(forecasts) - 1)]
    if cycle > 1:
        forecasts.append(_with_shared_seasons(y, sparse, horizon, cycle))
        priors.append(trust)
    rivals = zip(forecasts, priors, strict=True)
    return [Candidate(np.where(sparse, own, np.nan), prior) for own, prior in rivals]


def _regressed(y: Floats, rates: Floats, sparse: Bools, horizon: int) -> Floats:
    """Forecast by least squares on the (periods, units, memories) rates, over all `sparse` units.

    The slopes are shrunk toward the rates' mean. Their sum is free, since demand may die away.
    """
    size = np.sqrt(discounted_mean(y**2, MEMORIES[-1]))
    scaled = share(rates, size[..., None]) * sparse[..., None]
    even, forecasts = np.full(len(MEMORIES), 1 / len(MEMORIES)), []
    for step in range(1, horizon + 1):
        x = filled(lagged(scaled, step)) * ~np.isnan(y)[..., None]
        # The cap is for an order far larger than any before it.
        target = np.minimum(filled(share(y, lagged(size, step))), 10.0)
        gram = discounted_sum(x.mT @ x, POOLED_MEMORY) + PRIOR_ROWS * np.eye(len(even))
        cross = discounted_sum(np.vecmat(target, x), POOLED_MEMORY) + PRIOR_ROWS * even
        forecasts.append((rates @ np.linalg.solve(gram, cross[..., None]))[..., 0])
    return np.maximum(forecasts, 0.0)


def _with_shared_seasons(y: Floats, sparse: Bools, horizon: int, cycle: int) -> Floats:
    """Forecast by a unit's seasonally adjusted rate, times the seasons of the `sparse` units."""
    usual = _mean_of_last_cycle(y, cycle)
    known = ~np.isnan(y + usual)
    had, due = (
        sum_of_alike(discounted_sum(np.where(known, v, 0.0), SEASON_MEMORY, cycle), sparse)
        for v in (y, usual)
    )
    index = np.where(due > 0, share(had, due), 1.0)
    exposure = np.where(np.isnan(y), np.nan, index)
    rate = share(*(discounted_sum(v, MEMORIES[1]) for v in (y, exposure)))
    return np.asarray(rate * filled(same_season(index, horizon, cycle), 1.0))


def _mean_of_last_cycle(y: Floats, cycle: int) -> Floats:
    """Return the mean of the values in the latest `cycle` periods, or NaN in the first cycle."""
    total, count = np.nancumsum(y, axis=0), np.cumsum(~np.isnan(y), axis=0).astype(float)
    return share(total - lagged(total, cycle), count - lagged(count, cycle))
