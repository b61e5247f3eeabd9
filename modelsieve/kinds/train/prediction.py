"""Predictions from a trained model."""

import numpy as np
import polars as pl

from modelsieve.design import Design
from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.model.prediction import LinearPredictor, predict_with
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.kinds.train.record import TrainedModel
from modelsieve.schemas.base import Predictions, PredictOptions
from modelsieve.stats.linear.matrix import SplitMatrix

_CELLS_AT_ONCE = 4_000_000


def predict(model: Model, table: pl.DataFrame, options: PredictOptions) -> Predictions:
    if options.model is not None:
        raise InputError("model: this job keeps only the model that won. Leave `model` out.")
    trained = TrainedModel.from_model(model)
    of_mean = options.interval == "mean" or not trained.response.family.has_quantiles

    def evaluate(_: LinearModel, design: Design) -> LinearPredictor:
        """Evaluate new rows. Held-out errors hold η's variance, so only a mean adds it."""
        n, (low, high) = design.n_lines, trained.ranges
        found = LinearPredictor(np.empty(n), np.empty(n), np.empty(n, bool), np.zeros(n, bool))
        for first in range(0, n, step := 1 + _CELLS_AT_ONCE // design.n_columns):
            rows = slice(first, min(first + step, n))
            values = np.empty((rows.stop - first, design.n_columns), order="F")
            design.fill(values, rows)
            x = SplitMatrix(values)
            found.eta[rows] = eta = trained.effects.linear(x)
            variance = trained.uncertainty.linear(x) if of_mean else np.interp(eta, *trained.excess)
            found.variance[rows] = variance
            found.beyond[rows] = ((values < low) | (values > high)).any(axis=1)
        return found

    return predict_with(trained.response, table, options, evaluate)
