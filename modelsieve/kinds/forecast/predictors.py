"""What `auto` made of each unit's own predictors."""

import numpy as np
import polars as pl

from modelsieve.kinds.forecast.panel import Panel
from modelsieve.kinds.forecast.scores import BacktestScores
from modelsieve.schemas.forecast import PredictorUse
from modelsieve.stats.kernel import Bools
from modelsieve.stats.panel.backtest import STANDALONE
from modelsieve.stats.panel.predictors import MOST_COLUMNS, WithPredictors
from modelsieve.words import listing


def predictor_use(panel: Panel, fitted: WithPredictors, scores: BacktestScores) -> PredictorUse:
    given = ~np.isnan(panel.future[:, :, panel.own_columns])
    return PredictorUse(
        used=_terms(panel, fitted.slopes.any(axis=(0, 1))),
        given=_terms(panel, given.any(axis=(0, 1))),
        forecast=_terms(panel, ~given.all(axis=(0, 1))),
        weight=fitted.weight.mean(),
        relative_error=scores.against_no_predictors,
    )


def effects_table(panel: Panel, fitted: WithPredictors) -> pl.DataFrame:
    unit, column, lag = np.nonzero(fitted.slopes.transpose(0, 2, 1))
    names = pl.Series(panel.encoding.names).gather(panel.own_columns)
    return pl.DataFrame(
        {
            "unit": panel.units.gather(unit),
            "term": names.gather(column),
            "lag": lag,
            "estimate": fitted.slopes[unit, lag, column],
            "se": fitted.errors[unit, lag, column],
            "in_logs": fitted.in_logs[unit],
        }
    )


def predictor_warnings(panel: Panel) -> list[str]:
    spec, columns = panel.spec, panel.own_columns
    if spec.predictors and spec.method in STANDALONE:
        return [f"The predictors are not used by {spec.method}. Use auto for that."]
    if len(panel.suitable_columns) > MOST_COLUMNS:
        return [
            f"The predictors make {len(panel.suitable_columns):,} columns, and a unit's own "
            f"regression takes {MOST_COLUMNS} at most, so there is none. Name fewer."
        ]
    past, future = panel.x[:, :, columns], panel.future[:, :, columns]
    low, high = np.fmin.reduce(past), np.fmax.reduce(past)
    beyond = np.maximum(low - future, future - high) > (high - low) / 2
    if far := _terms(panel, (beyond | (np.isnan(low) & ~np.isnan(future))).any(axis=(0, 1))):
        return [
            f"The future values of {listing(far)} lie far outside the past ones, so the data say "
            "little about their effect, and the intervals may be too narrow."
        ]
    return []


def _terms(panel: Panel, columns: Bools | np.bool_) -> list[str]:
    """Return the labels of the terms that own the marked ones of `own_columns`."""
    encoding = panel.encoding
    return [encoding.labels[t] for t in np.unique(encoding.owners[panel.own_columns[columns]])]
