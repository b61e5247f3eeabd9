"""The run of a forecast."""

from modelsieve.kinds.base import Outcome
from modelsieve.kinds.forecast.drivers import drivers
from modelsieve.kinds.forecast.forecasts import forecast_tables, forecast_warnings, skipped_units
from modelsieve.kinds.forecast.panel import Panel
from modelsieve.kinds.forecast.predictors import effects_table, predictor_use, predictor_warnings
from modelsieve.kinds.forecast.scores import backtest_table, backtest_warnings, score
from modelsieve.schemas.forecast import Forecast, ForecastResult
from modelsieve.stats.kernel import Progress
from modelsieve.stats.panel.backtest import PanelData, backtest
from modelsieve.stats.progress import stages, stalled

MOST_FORECASTS = 50_000


def run(panel: Panel, progress: Progress) -> Outcome[ForecastResult]:
    spec = panel.spec
    forecasting, scoring, explaining, reporting = stages(progress, [75, 21, 2, 2])
    data = PanelData(
        panel.y, panel.x, panel.future, panel.own_columns, panel.calendar, panel.recipe
    )
    test = backtest(data, spec.method, forecasting)
    scores = score(panel, test, scoring)
    found = test.equation and drivers(panel, test.equation, stalled(explaining))
    reporting(0, 2)
    tables = forecast_tables(panel, test, scores.bounds)
    forecasts = tables["forecasts"]
    result = ForecastResult(
        method=spec.method,
        origin=panel.period(len(panel.y) - 1),
        n_units=len(panel.units),
        n_periods=panel.n_periods,
        forecasts=forecasts.select(*Forecast.model_fields).head(MOST_FORECASTS).to_dicts(),
        skipped=skipped_units(panel, test),
        loss=scores.loss,
        baseline=scores.baseline,
        backtest=scores.accuracy,
        drivers=found and found.result,
        predictors=test.predictors and predictor_use(panel, test.predictors, scores),
    )
    reporting(1, 2)
    warnings = backtest_warnings(panel, test, scores)
    warnings += forecast_warnings(panel, test, result, forecasts)
    warnings += predictor_warnings(panel)
    if test.predictors and test.predictors.slopes.any():
        tables["predictor_effects"] = effects_table(panel, test.predictors)
    if found:
        warnings += found.warnings
        tables |= found.tables
    tables["backtest_forecasts"] = backtest_table(panel, test, scores)
    return Outcome(result, warnings, tables)
