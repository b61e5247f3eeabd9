"""An index as its spec builds it, how far its ranks can be trusted, and what makes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from modelsieve.kinds.index.indicators import Indicators
from modelsieve.options import Normalize
from modelsieve.schemas.index import IndexSpec, Influence
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import stream
from modelsieve.stats.screening.normalize import correlations, normalize, z_scores
from modelsieve.stats.screening.ranks import RankRange, draw_count, perturbed
from modelsieve.stats.screening.weights import (
    PrincipalComponents,
    cv_weights,
    entropy_weights,
    principal_components,
)

Scale = Normalize | Literal["z_score"]

_MOST_REFITTED = 100
"""Among more indicators, one fewer hardly moves the components, and they are not found again."""

_NEARLY_THE_SAME = 0.95
"""The correlation from which the score counts as a copy of an indicator."""

_WEIGHTS_OF_VALUES = {"cv_weights": cv_weights, "entropy": entropy_weights}


@dataclass(frozen=True)
class Composite:
    """A Composite's `scores` are `values` times `weights`. Only `global_pca` has `components`."""

    scale: Scale
    values: Floats
    weights: Floats
    scores: Floats
    components: PrincipalComponents | None


def build(spec: IndexSpec, data: Indicators, scale: Scale) -> Composite:
    """Put the indicators on a scale, and weigh them by the spec's method."""
    values, components = _scaled(data, scale), None
    if spec.method == "global_pca":
        components = principal_components(values)
        weights = components.weights(components.needed_for(spec.variance))
    elif spec.method in _WEIGHTS_OF_VALUES:
        weights = _WEIGHTS_OF_VALUES[spec.method](values)
    else:
        weights = np.array([spec.weights[name] if spec.weights else 1.0 for name in data.names])
        weights /= weights.sum()
    return Composite(scale, values, weights, values @ weights, components)


def _rescaled(spec: IndexSpec, data: Indicators, index: Composite) -> Iterator[Floats]:
    """Yield the scores under each other normalisation, with new weights if they depend on it.

    `initial` is not among them, since a table's first row is seldom a yardstick.
    """
    scales: tuple[Scale, ...] = "mean", "minmax", "z_score"
    for scale in scales:
        if scale == index.scale or (scale == "mean" and data.not_positive):
            continue
        if spec.method in _WEIGHTS_OF_VALUES and scale != "z_score":
            yield build(spec, data, scale).scores
        else:
            yield _scaled(data, scale) @ index.weights


def _without(spec: IndexSpec, index: Composite, indicator: int) -> Floats | None:
    """Return the scores of the index of the other indicators, if they have any weight."""
    weights = index.weights
    if np.count_nonzero(weights) == (weights[indicator] != 0):
        return None
    if index.components and len(weights) <= _MOST_REFITTED:
        rest = index.components.without(indicator)
        return index.values @ np.insert(rest.weights(rest.needed_for(spec.variance)), indicator, 0)
    if abs(weights[indicator]) < np.abs(weights).sum() / 2:
        return np.asarray(index.scores - weights[indicator] * index.values[:, indicator])
    # Subtracting so heavy a part would leave little but rounding.
    others = np.where(np.arange(len(weights)) == indicator, 0, weights)
    return np.asarray(index.values @ (others / np.abs(others).sum()))


def _scaled(data: Indicators, scale: Scale) -> Floats:
    return z_scores(data.values) if scale == "z_score" else normalize(data.values, scale)


def rank_range(
    spec: IndexSpec, data: Indicators, index: Composite, progress: Progress
) -> tuple[RankRange, list[float | None]]:
    """Return the range of each rank over variants of the index with one change each.

    Also return how far leaving out each indicator moves a row.
    """
    periods = data.keys.periods.position[data.rows] if spec.period and data.keys else None
    ranks, draws = RankRange.of(index.scores, periods), draw_count(len(data.rows))
    steps, shifts = len(data.names) + draws + 3, []
    for indicator in range(len(data.names)):
        progress(indicator, steps)
        scores = _without(spec, index, indicator)
        shifts.append(None if scores is None else ranks.widen(scores))
    noisy = perturbed(index.weights, spec.weight_noise, draws, stream(spec.seed, 0))
    variants = chain(_rescaled(spec, data, index), (index.values @ weights for weights in noisy))
    for done, scores in enumerate(variants, len(data.names)):
        progress(done, steps)
        ranks.widen(scores)
    return ranks, shifts


def influence(
    data: Indicators, index: Composite, shifts: list[float | None]
) -> dict[str, Influence]:
    """Return each indicator's correlation with the score, and its share of the score's variance."""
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
    """Return the indicator, if any, that the score nearly equals because of its own part in it.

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
