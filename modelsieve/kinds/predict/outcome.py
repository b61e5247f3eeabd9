"""This module predicts a table piece by piece, so that the work's memory does not grow with it."""

from collections.abc import Callable

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.predictions import prediction_table
from modelsieve.schemas.base import Predictions
from modelsieve.schemas.predict import Origin, Predicted
from modelsieve.stats.kernel import Progress
from modelsieve.tables.cells import level_names
from modelsieve.words import shown

_MOST_WARNINGS = 20


def run(
    predict: Callable[[pl.DataFrame], Predictions],
    table: pl.DataFrame,
    step: int,
    progress: Progress,
    origin: Origin | None = None,
) -> Outcome[Predicted]:
    pieces, warnings = [], []
    for start in range(0, table.height, step):
        progress(start, table.height)
        rows = table.slice(start, step)
        place = ""
        if rows.height < table.height:
            place = f"In rows {start + 1:,} to {start + rows.height:,}"
            place += ", numbered from 1 again: " if start else ": "
        try:
            answer = predict(rows)
        except InputError as error:
            raise InputError(f"{place}{error}") from error
        pieces.append(prediction_table(answer))
        warnings += [place + warning for warning in answer.warnings]
    progress(table.height, table.height)
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings[_MOST_WARNINGS:] = [f"Later rows gave {more:,} more warnings."]

    predicted = pl.concat(pieces, how="vertical_relaxed")
    if answer.ids is None:
        predicted = _beside(table, predicted, warnings)
    values, counts = predicted["prediction"].drop_nulls(), None
    if answer.probabilities is not None:
        seen = dict(level_names(values).value_counts().rows())
        counts = {name: seen.get(name, 0) for name in answer.probabilities}
    has_numbers = len(values) and values.dtype.is_numeric()
    mean, low, high = (
        float(f(values.to_numpy())) if has_numbers else None for f in (np.mean, np.min, np.max)
    )
    result = Predicted(
        n_rows=predicted.height,
        n_predicted=len(values),
        mean=mean,
        min=low,
        max=high,
        counts=counts,
        origin=origin,
    )
    return Outcome(result, warnings, {"predictions": predicted})


def _beside(table: pl.DataFrame, predicted: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    """Put the predictions beside the table. An input column with one of their names is renamed."""
    taken, inputs = {*table.columns, *predicted.columns}, []
    for column in table:
        name = column.name
        if name in predicted.columns:
            while name in taken:
                name += "_input"
            warnings.append(f"The input's column {shown(column.name)} is named {shown(name)} here.")
        inputs.append(column.alias(name))
    return pl.DataFrame([*inputs, *predicted])
