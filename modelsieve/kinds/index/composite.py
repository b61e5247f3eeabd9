"""An index as its spec builds it, and the variants against which its ranks are tried."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelsieve.kinds.index.indicators import Indicators
from modelsieve.options import Normalize
from modelsieve.schemas.index import IndexSpec
from modelsieve.stats.kernel import Floats
from modelsieve.stats.screening.normalize import normalize, z_scores
from modelsieve.stats.screening.weights import (
    Components,
    cv_weights,
    entropy_weights,
    principal_components,
)

Scale = Normalize | Literal["z_score"]

MOST_REFITTED = 100
"""Among more indicators, one fewer hardly moves the components, and they are not found again."""

_WEIGHTS_OF_VALUES = {"cv_weights": cv_weights, "entropy": entropy_weights}


@dataclass(frozen=True)
class Composite:
    """`scores` are `values` times `weights`. Only `global_pca` has `components`."""

    scale: Scale
    values: Floats
    weights: Floats
    scores: Floats
    components: Components | None


def build(spec: IndexSpec, data: Indicators, scale: Scale) -> Composite:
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


def rescaled(spec: IndexSpec, data: Indicators, index: Composite) -> Iterator[Floats]:
    """The scores under each other normalisation, with the weights that it gives where it does.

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


def without(spec: IndexSpec, index: Composite, indicator: int) -> Floats | None:
    """The scores of the index of the other indicators, if they have any weight."""
    weights = index.weights
    if np.count_nonzero(weights) == (weights[indicator] != 0):
        return None
    if index.components and len(weights) <= MOST_REFITTED:
        rest = index.components.without(indicator)
        return index.values @ np.insert(rest.weights(rest.needed_for(spec.variance)), indicator, 0)
    if abs(weights[indicator]) < np.abs(weights).sum() / 2:
        return np.asarray(index.scores - weights[indicator] * index.values[:, indicator])
    # Subtracting so heavy a part would leave little but rounding.
    others = np.where(np.arange(len(weights)) == indicator, 0, weights)
    return np.asarray(index.values @ (others / np.abs(others).sum()))


def _scaled(data: Indicators, scale: Scale) -> Floats:
    return z_scores(data.values) if scale == "z_score" else normalize(data.values, scale)
