"""This module shapes the answer of `predict`, for any kind of model."""

import numpy as np

from modelsieve.schemas.base import Number, Predictions
from modelsieve.stats.kernel import Bools, Floats, Ints


def with_intervals(centre: Floats, margin: Floats, smearing: float | None) -> list[Floats]:
    """Return the prediction and its bounds. With a log response's `smearing`, its mean follows."""
    return unlogged([centre, centre - margin, centre + margin], smearing)


def unlogged(bands: list[Floats], smearing: float | None) -> list[Floats]:
    """Return a log response's bands on its own scale, and then its mean. Others are unchanged."""
    if smearing is None:
        return bands
    with np.errstate(over="ignore"):
        return [*map(np.exp, bands), np.exp(bands[0]) * smearing]


def lacking(bands: list[Floats]) -> Bools:
    return np.asarray(~np.isfinite(bands).all(axis=0))


def placed(
    bands: list[Floats],
    positions: Ints,
    count: int,
    warnings: list[str],
    ids: list[str | int | float] | None = None,
) -> Predictions:
    """Put the bands at their positions among `count` answers, of which the others are null."""

    def spread(known: Floats) -> list[Number]:
        every, finite = np.full(count, None, object), np.isfinite(known)
        every[positions[finite]] = known[finite]
        return list(every.tolist())

    predictions, lower, upper, *mean = map(spread, bands)
    return Predictions(
        predictions=predictions,
        lower=lower,
        upper=upper,
        mean=mean[0] if mean else None,
        ids=ids,
        warnings=warnings,
    )
