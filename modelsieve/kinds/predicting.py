"""Every prediction goes through this module, so that a model always takes raw rows."""

from typing import Any

import polars as pl

from modelsieve.kinds.base import Kind, Model
from modelsieve.schemas.base import Predictions, PredictOptions


def predict(
    kind: Kind[Any, Any], model: Model, table: pl.DataFrame, options: PredictOptions
) -> Predictions:
    """Predict a table's rows from a model of this kind."""
    assert kind.predict
    return kind.predict(model, table, options)
