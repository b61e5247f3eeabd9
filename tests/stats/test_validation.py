import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

from modelsieve.stats.resampling import splitter_for
from modelsieve.stats.validation import Losses, cross_validate


def test_held_out_predictions_are_scikit_learns():
    x, y = np.random.default_rng(0).normal(size=(2, 23))
    splits = splitter_for(23).folds(4, 0)

    def predict(_, split):
        return {"line": np.polyval(np.polyfit(x[split.train], y[split.train], 1), x[split.test])}

    folds = [(split.train, split.test) for split in splits]
    expected = cross_val_predict(LinearRegression(), x[:, None], y, cv=folds)
    assert cross_validate(splits, predict).by_row("line", 23) == pytest.approx(expected)


def test_in_time_order_the_earlier_rows_get_no_prediction():
    splits = splitter_for(8, times=np.arange(8)).folds(2, 0)
    found = cross_validate(splits, lambda _, split: {"rows": np.full(2, len(split.train))})
    np.testing.assert_array_equal(found.by_row("rows", 8), [*[np.nan] * 4, 4, 4, 6, 6])
    assert found.folds.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("means", "error", "chosen"),
    [
        ([1, 1, 0.99, 1], 0.04, 0),
        ([2, 1, 0.99, 1], 0.005, 1),  # Shown to be about as good.
        ([2, 1, 0.99, 1], 0.04, 2),  # Not shown to be.
        ([2, 0.9, 1, 1], 0.04, 1),
        ([2, 1, 0.8, 0.79], 0.04, 2),
        ([2, 1, 0.99, 0.8], 0.04, 3),
    ],
)
def test_the_last_model_stands_unless_beaten_or_matched_by_a_simpler_one(means, error, chosen):
    noise = np.random.default_rng(0).normal(size=(4, 1000)) * error * np.sqrt(1000 / 2)
    losses = noise - noise.mean(axis=1, keepdims=True) + np.array(means)[:, None]
    rows = np.arange(1000)
    assert Losses.of(list(losses), np.ones(1000), rows, rows % 5, 3).choice() == chosen


def test_the_honest_loss_does_not_profit_from_the_choice():
    hopeful, honest, rows = [], [], np.arange(200)
    for seed in range(60):
        each = 1 + np.random.default_rng(seed).normal(size=(20, 200))
        losses = Losses.of([np.full(200, 2.0), *each], np.ones(200), rows, rows % 5, 21)
        hopeful.append(losses.totals[losses.choice()].mean())
        honest.append(losses.of_choosing().mean())
    assert np.mean(hopeful) < 0.95 and np.mean(honest) == pytest.approx(1, abs=0.03)
