"""The stored linear model: as it is kept, as an average, and calibrated by held-out errors."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx

from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.model.prediction import predict_with
from modelsieve.kinds.fit.model.record import LinearModel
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


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_a_packed_model_is_read_as_one_that_was_stored_whole(errors):
    spec = {"kind": "fit", "response": "y", "standard_errors": errors}
    model = run(spec, TABLE.with_columns(twice=2 * pl.col("a"))).model
    assert ("covariance_root" in model.arrays) == (errors == "hc3")
    packed = LinearModel.from_model(model)
    whole = {"covariance_root": packed.covariance_root, "r_inverse": packed.domain.r_inverse}
    read = LinearModel.from_model(Model(model.values, {**model.arrays, **whole}))
    peer = sm.OLS(TABLE["y"].to_numpy(), sm.add_constant(X))
    expected = peer.fit(cov_type="HC3" if errors == "hc3" else "nonrobust").bse[1:]
    for root in (packed.covariance_root, read.covariance_root):
        assert np.linalg.norm(root, axis=1)[1:] == approx([*expected, 0])


def test_held_out_errors_set_the_width_of_prediction_intervals_only():
    record = fitted()
    model = replace(record, calibration=np.arange(1, 100) / 10).to_model()
    stored = Model(json.loads(json.dumps(model.values, allow_nan=False)), model.arrays)
    calibrated = LinearModel.from_model(stored)
    one_sd = margins(record) / 2.002465  # Student's t on 57 degrees of freedom.
    assert margins(calibrated) == approx(9.5 * one_sd)
    assert margins(calibrated, confidence=0.8) == approx(8 * one_sd)
    assert (margins(calibrated, confidence=0.999) > 9.9 * one_sd).all()
    assert margins(calibrated, interval="mean") == approx(margins(record, interval="mean"))
