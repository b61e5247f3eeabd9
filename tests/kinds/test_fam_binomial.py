import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn import metrics

from modelsieve.errors import InputError
from modelsieve.stats.functional.simulation import SHAPES
from testbed.curves import LONG, classes, long_table, small_truth, wide_spec, wide_table
from tests.support.analysis import checked, predict, result, run

TRUTH = small_truth(effects={1: lambda z: 2 * SHAPES["a"](z), 3: lambda z: 2 * SHAPES["b"](z)})
GRID = TRUTH.grid
CURVES, Y, _ = classes(TRUTH, 300, 0)
NEW, _, CHANCES = classes(TRUTH, 300, 1)
TABLE = wide_table(CURVES, Y)


def spec_of(**more):
    return wide_spec(GRID, **{"components": 5, "sweeps": 60, "validate": False, **more})


def test_effects_are_log_odds_and_predictions_probabilities():
    found, answer = result(spec_of(), TABLE), predict(spec_of(), TABLE, wide_table(NEW))
    assert (found["family"], found["event"], found["established"]) == ("binomial", 1, [1, 3])
    cosine = found["effects"][1]
    true = 2 * np.cos(2 * np.pi * np.array(cosine["zeta"]))
    assert np.mean((cosine["lower"] < true) & (true < cosine["upper"])) > 0.9
    assert np.corrcoef(cosine["event_probability"], true)[0, 1] > 0.9
    lower, chances, upper = (np.array(answer[name]) for name in ("lower", "predictions", "upper"))
    assert ((lower > 0) & (lower < chances) & (chances < upper) & (upper < 1)).all()
    assert np.abs(chances - CHANCES).mean() < 0.07
    assert np.mean((lower < CHANCES) & (upper > CHANCES)) > 0.88


def test_validation_scores_the_held_out_probabilities():
    outcome = run(spec_of(validate=True), TABLE)
    own, chances = outcome.result.validation, outcome.tables["fitted"]["cross_validated"]
    assert own.deviance == pytest.approx(2 * metrics.log_loss(Y, chances))
    assert own.auc == pytest.approx(metrics.roc_auc_score(Y, chances))
    assert own.mse == pytest.approx(metrics.brier_score_loss(Y, chances))
    assert own.error_rate == pytest.approx(1 - metrics.accuracy_score(Y, chances > 0.5))
    assert own.deviance < own.baselines["linear"].deviance < own.baselines["mean"].deviance


def test_labels_booleans_and_a_long_table_give_the_same_model():
    expected = result(spec_of(), TABLE[:80])["effects"]
    labels = np.where(Y[:80], "ill", "well")
    assert result(spec_of(), wide_table(CURVES[:80], Y[:80] == 1))["effects"] == expected
    assert result(spec_of(event="ill"), wide_table(CURVES[:80], labels))["effects"] == expected
    long = long_table(GRID, CURVES[:80], labels)
    assert result(spec_of(event="ill", curves=LONG), long)["effects"] == expected


def test_the_default_event_is_the_label_of_fewer_curves_however_often_they_are_read():
    curves = CURVES[:30].copy()
    curves[10:, 5:] = np.nan
    table = long_table(GRID, curves, np.where(np.arange(30) < 10, "rare", "usual"))
    assert checked(spec_of(curves=LONG), table)[1].event == "rare"


def test_covariates_match_logistic_regression():
    rng = np.random.default_rng(2)
    age = rng.normal(50, 10, 300)
    y = rng.binomial(1, expit(0.1 * (age - 50)))
    table = wide_table(CURVES, y).with_columns(age=age)
    found = result(spec_of(covariates=["age"], sweeps=200), table)
    (slope,), expected = found["covariates"], sm.Logit(y, sm.add_constant(age)).fit(disp=0)
    assert found["established"] == []
    assert slope["estimate"] == pytest.approx(expected.params[1], rel=0.08)
    assert slope["std_error"] == pytest.approx(expected.bse[1], rel=0.2)
    assert slope["ratio"] == pytest.approx(np.exp(slope["estimate"]))


@pytest.mark.parametrize("events", [3, 30])
def test_separated_classes_give_finite_answers_and_say_so(events):
    score = CURVES[:60] @ TRUTH.functions[0]
    y = score >= np.sort(score)[-events]
    group = np.where(y | (np.arange(60) % 2 == 0), "a", "b")
    table = wide_table(CURVES[:60], y).with_columns(group=group)
    outcome = run(spec_of(validate=True, covariates=["group"]), table)
    json.dumps(outcome.result.model_dump(), allow_nan=False)
    assert outcome.result.validation.auc > 0.9 and abs(outcome.result.covariates[0].estimate) < 15
    assert any("separate" in warning for warning in outcome.warnings)


def test_gaussian_restores_a_linear_model_and_counts_stay_numbers():
    assert result(spec_of(family="gaussian"), TABLE[:40])["event"] is None
    counts = np.random.default_rng(0).poisson(0.5, 300)
    assert checked(spec_of(), wide_table(CURVES, counts))[1].family == "gaussian"


@pytest.mark.parametrize(
    ("changes", "y", "message"),
    [
        ({"method": "ssefam", "sweeps": None}, Y, "method: ssefam fits only a number"),
        ({}, 1 * (np.arange(300) < 2), "is '1' for 2 of 300 curves"),
        ({"event": "maybe"}, np.where(Y, "yes", "no"), "event: .*'maybe'"),
        ({"event": 1}, np.arange(300) / 7, "^(event|response): "),
        ({"family": "binomial"}, np.arange(300) % 3, "response: .*'y'"),
    ],
)
def test_refusals_name_their_cause(changes, y, message):
    with pytest.raises(InputError, match=message):
        checked(spec_of(**changes), wide_table(CURVES, y))


def test_a_missing_label_drops_its_curve():
    table = TABLE[:40].with_columns(y=pl.Series([None, *np.where(Y[1:40], "yes", "no")]))
    assert result(spec_of(), table)["n_dropped"] == 1
