"""The stored linear model: as it is kept, as an average, and calibrated by held-out errors."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx

from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.prediction import predict_with
from modelsieve.kinds.fit.record import LinearModel
from modelsieve.schemas.base import PredictOptions
from tests.support.analysis import run

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 2)) + np.array([2000, 0])
TABLE = pl.from_numpy(X, ["a", "b"]).with_columns(y=X[:, 1] + RANDOM.normal(size=60))


def fitted():
    return LinearModel.from_model(run({"kind": "fit", "response": "y"}, TABLE).model)


def margins(record, **options):
    answer = predict_with(record, TABLE, PredictOptions(**options))
    return np.subtract(answer.upper, answer.predictions)


@pytest.mark.parametrize("centre", [np.zeros(2), X.mean(axis=0)])
def test_an_average_of_one_model_predicts_as_that_model(centre):
    record, peer = fitted(), sm.OLS(TABLE["y"].to_numpy(), sm.add_constant(X - centre)).fit()
    average = record.averaged(record.encoding, peer.params, peer.cov_params(), centre=centre)
    found, expected = (predict_with(own, TABLE, PredictOptions()) for own in (average, record))
    assert found.lower == approx(expected.lower) and found.upper == approx(expected.upper)


def test_held_out_errors_set_the_width_of_prediction_intervals_only():
    record = fitted()
    model = record.calibrated(np.arange(1, 100) / -10).to_model()
    stored = Model(json.loads(json.dumps(model.values, allow_nan=False)), model.arrays)
    calibrated = LinearModel.from_model(stored)
    one_sd = margins(record) / 2.002465  # Student's t on 57 degrees of freedom.
    assert margins(calibrated) == approx(9.5 * one_sd)
    assert margins(calibrated, confidence=0.8) == approx(8 * one_sd)
    assert (margins(calibrated, confidence=0.999) > 9.9 * one_sd).all()
    assert margins(calibrated, interval="mean") == approx(margins(record, interval="mean"))
