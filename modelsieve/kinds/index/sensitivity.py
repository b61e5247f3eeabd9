"""How far an index's ranks can be trusted, and which indicators make them."""

from itertools import chain

import numpy as np

from modelsieve.kinds.index.composite import Composite, rescaled, without
from modelsieve.kinds.index.indicators import Indicators
from modelsieve.schemas.index import IndexSpec, Influence
from modelsieve.stats.kernel import Progress
from modelsieve.stats.resampling import stream
from modelsieve.stats.screening.normalize import correlations, z_scores
from modelsieve.stats.screening.ranks import RankRange, draw_count, perturbed

_NEARLY_THE_SAME = 0.95


def rank_range(
    spec: IndexSpec, data: Indicators, index: Composite, progress: Progress
) -> tuple[RankRange, list[float | None]]:
    """Over variants with one change each. Also how far leaving out each indicator moves a row."""
    periods = data.keys.periods.position[data.rows] if spec.period and data.keys else None
    ranks, draws = RankRange.of(index.scores, periods), draw_count(len(data.rows))
    steps, shifts = len(data.names) + draws + 3, []
    for indicator in range(len(data.names)):
        progress(indicator, steps)
        scores = without(spec, index, indicator)
        shifts.append(None if scores is None else ranks.widen(scores))
    noisy = perturbed(index.weights, spec.weight_noise, draws, stream(spec.seed, 0))
    variants = chain(rescaled(spec, data, index), (index.values @ weights for weights in noisy))
    for done, scores in enumerate(variants, len(data.names)):
        progress(done, steps)
        ranks.widen(scores)
    return ranks, shifts


def influence(
    data: Indicators, index: Composite, shifts: list[float | None]
) -> dict[str, Influence]:
    if np.ptp(index.scores) <= 1e-12 * max(np.abs(index.scores).max(), 1):
        return {
            name: Influence(correlation=None, share=None, rank_shift=shift)
            for name, shift in zip(data.names, shifts, strict=True)
        }
    r = correlations(z_scores(data.values), z_scores(index.scores[:, None]))[:, 0]
    shares = index.weights * index.values.std(axis=0) * r / index.scores.std()
    parts = zip(data.names, r * data.signs(data.names), shares, shifts, strict=True)
    return {
        name: Influence(correlation=correlation, share=share, rank_shift=shift)
        for name, correlation, share, shift in parts
    }


def dominant(influences: dict[str, Influence]) -> str | None:
    """The indicator that the score nearly equals because of its own part in it.

    Where all indicators move together the score nearly equals each, and none decides it. So the
    one with the largest part must hold twice an even share (of two, three quarters) and a third
    of the whole, or leave less than a third as much unexplained as any other does.
    """
    if len(influences) < 2:
        return None
    name = max(influences, key=lambda name: influences[name].share or 0)
    fits = {other: (found.correlation or 0) ** 2 for other, found in influences.items()}
    fit = fits.pop(name)
    heavy = (influences[name].share or 0) >= np.clip(2 / len(influences), 1 / 3, 0.75)
    alone = 3 * (1 - fit) < 1 - max(fits.values()) and max(fits.values()) < _NEARLY_THE_SAME**2
    return name if fit >= _NEARLY_THE_SAME**2 and (heavy or alone) else None
