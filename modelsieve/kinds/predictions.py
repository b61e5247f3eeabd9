"""This module shapes the answer of `predict`, for any kind of model."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.schemas.base import Predictions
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


def spread(values: NDArray[Any], positions: Ints, count: int) -> list[Any]:
    """Put numbers or labels at their positions in a list, whose other entries are null."""
    every = np.full(count, None, object)
    known = np.isfinite(values) if values.dtype.kind == "f" else slice(None)
    every[positions[known]] = values[known]
    return list(every.tolist())


def placed(
    bands: list[Floats],
    positions: Ints,
    count: int,
    warnings: list[str],
    ids: list[str | int | float] | None = None,
) -> Predictions:
    """Put the bands at their positions among `count` answers, of which the others are null."""

    predictions, lower, upper, *mean = (spread(band, positions, count) for band in bands)
    return Predictions(
        predictions=predictions,
        lower=lower,
        upper=upper,
        mean=mean[0] if mean else None,
        ids=ids,
        warnings=warnings,
    )


def prediction_table(answer: Predictions) -> pl.DataFrame:
    """Return an answer's columns. Classes with no interval have no `lower` and `upper`."""
    numbers = {"lower": answer.lower, "upper": answer.upper, "mean": answer.mean}
    if answer.probabilities is not None and answer.mean is None:
        numbers = {}
    numbers |= {f"p({name})": own for name, own in (answer.probabilities or {}).items()}
    first = pl.Series(
        "prediction", answer.predictions, None if answer.probabilities else pl.Float64
    )
    ids = [] if answer.ids is None else [pl.Series("id", answer.ids, strict=False)]
    rest = [pl.Series(name, own, pl.Float64) for name, own in numbers.items() if own is not None]
    return pl.DataFrame([*ids, first, *rest])
