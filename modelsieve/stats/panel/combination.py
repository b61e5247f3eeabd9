"""One forecast from several, weighted by their errors at earlier origins."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.panel.history import (
    discounted_sum,
    filled,
    intermittent,
    lagged,
    magnitude,
    share,
    sum_of_alike,
)

# The share of the earlier errors that each period keeps.
MEMORY = 0.95
# One intermittent unit's squared errors are mostly noise. Over many, a small ratio of them means
# more, and they can fade so many times as fast, to follow demand that dies away.
SQUARES_POWER, SQUARES_HASTE = 4.0, 3
# What so many intermittent units share is half trusted.
ENOUGH_UNITS = 20
# A weight falls as this power of the errors in units alike, and of those in the unit beyond.
PANEL_POWER, UNIT_POWER = 5.0, 3.0
# Small differences are mostly luck. At this log ratio to the best, the power has doubled.
DECISIVE = 0.15
# With this many origins behind them, errors have half of that power.
PANEL_ORIGINS, UNIT_ORIGINS = 3.0, 12.0


class Candidate(NamedTuple):
    """A Candidate is one method's `forecasts`, as (steps, origins, units), NaN where it has none.

    `prior` is its weight before any backtest: a number, or an array that broadcasts to them.
    """

    forecasts: Floats
    prior: float | Floats


def combined(
    y: Floats,
    cycle: int,
    candidates: Sequence[Candidate],
    progress: Progress,
    memory: float = MEMORY,
) -> Floats:
    """Return the candidates' weighted mean, as (steps, origins, units)."""
    return np.stack([mean for mean, _ in combined_by_step(y, cycle, candidates, progress, memory)])


def combined_by_step(
    y: Floats,
    cycle: int,
    candidates: Sequence[Candidate],
    progress: Progress,
    memory: float = MEMORY,
) -> Iterator[tuple[Floats, Floats]]:
    """Yield each step's forecasts, and the last origin's weights as (candidates, units).

    Each step and unit has its own weights, over the candidates that have a forecast for it. Each
    period keeps the share `memory` of the errors before it.
    """
    size, shape = magnitude(y)[:, None], candidates[0].forecasts.shape
    sparse = intermittent(y, cycle)[:, None]
    many = trust_in_pooling(sparse)
    all_priors = [np.broadcast_to(prior, shape) for _, prior in candidates]
    for step in range(shape[0]):
        progress(step, shape[0])
        forecasts = np.stack([candidate.forecasts[step] for candidate in candidates], axis=1)
        priors = np.stack([prior[step] for prior in all_priors], axis=1)
        made = np.isfinite(forecasts)
        forecasts[~made] = np.nan
        errors = np.abs(lagged(forecasts, step + 1) - y[:, None])
        # The cap keeps one wild forecast from ruling a candidate out for good.
        losses, origins = _losses(np.minimum(errors / size, 2.0), memory)
        if sparse.any():
            long, short = (_losses(errors**2, memory**haste)[0] for haste in (1, SQUARES_HASTE))
            squares = share(many * SQUARES_HASTE * short + (1 - many) * long, size**2)
            losses = np.where(sparse, squares, losses)
        weights = np.where(made, priors * np.exp(-_penalty(losses, origins, sparse)), 0.0)
        total = weights.sum(axis=1)
        yield (weights * filled(forecasts)).sum(axis=1) / total, share(weights[-1], total[-1])


def trust_in_pooling(sparse: Bools) -> Floats:
    """Return how far the `sparse` units can show more than their means, or 1 for other units."""
    count = sparse.sum(axis=-1, keepdims=True)
    return np.where(sparse, count / (count + ENOUGH_UNITS), 1.0)


def _losses(errors: Floats, memory: float) -> tuple[Floats, Floats]:
    """Return the discounted sums and count of (periods, candidates, units) errors.

    A candidate that made no forecast counts as having done as well as the rest.
    """
    count = np.count_nonzero(~np.isnan(errors), axis=1, keepdims=True)
    typical = share(filled(errors).sum(axis=1, keepdims=True), count.astype(float))
    origins = discounted_sum((count > 0).astype(float), memory)
    return discounted_sum(filled(errors, typical), memory), origins


def _penalty(losses: Floats, origins: Floats, sparse: Bools) -> Floats:
    """Return what (periods, candidates, units) losses take off each candidate's log weight."""
    # The floors bound the ratios where a candidate is exact, or errs by rounding alone.
    regret = np.log(0.02 + share(losses + 1e-9, losses.mean(axis=1, keepdims=True) + 1e-9))
    regret *= np.where(sparse, SQUARES_POWER * np.sqrt(trust_in_pooling(sparse)), 1.0)
    in_panel = share(sum_of_alike(origins * regret, sparse), sum_of_alike(origins, sparse))
    longest = origins.max(axis=2, keepdims=True)
    behind = (in_panel - in_panel.min(axis=1, keepdims=True)) * longest / (longest + PANEL_ORIGINS)
    return np.asarray(
        PANEL_POWER * behind * (1 + behind / DECISIVE)
        + UNIT_POWER * origins / (origins + UNIT_ORIGINS) * (regret - in_panel)
    )
