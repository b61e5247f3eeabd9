"""The scores of a backtest: each method's accuracy, its table and its warnings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from modelsieve.kinds.forecast.panel import Panel
from modelsieve.options import ForecastMethod
from modelsieve.schemas.forecast import Loss, MethodAccuracy
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.panel.accuracy import ErrorSums, MeanErrors, error_sums, naive_error
from modelsieve.stats.panel.backtest import REGRESSIONS, Backtest, baselines
from modelsieve.stats.panel.history import intermittent
from modelsieve.stats.panel.intervals import IntervalScales, intervals
from modelsieve.stats.progress import stages

_POOLED = (1, 2)


@dataclass(frozen=True)
class BacktestScores:
    """BacktestScores holds each method's accuracy, and how the chosen one compares.

    `bounds` and the scored `cells` are the chosen method's, as (steps, origins, units).
    """

    accuracy: dict[ForecastMethod, MethodAccuracy]
    loss: Loss
    baseline: ForecastMethod | None
    against_no_predictors: float
    same_cells: bool
    cells: Bools
    bounds: tuple[Floats, Floats]


def score(panel: Panel, test: Backtest, progress: Progress) -> BacktestScores:
    """Make each method's intervals, and score it against the best baseline."""
    spec, y, cycle = panel.spec, panel.y, panel.cycle
    scale, scales = naive_error(y, cycle), IntervalScales.of(test.unusual.removed_from(y))
    loss: Loss = "mae" if (y <= 0).any() else "ape"
    # Where zeros are common, absolute errors would favour forecasting nothing.
    if intermittent(scales.y, cycle)[-1].mean() > 0.5:
        loss = "rmse"
    cells, same_cells = test.scored(spec.origins)
    found = {}
    for (method, value), stage in zip(
        test.value.items(), stages(progress, len(test.value)), strict=True
    ):
        bounds = intervals(scales, value, cycle, spec.confidence, stage)
        found[method] = error_sums(value, bounds, test.actual, scale, cells[method])
        if method == spec.method:
            chosen = bounds

    def error(method: ForecastMethod, beside: ForecastMethod) -> float:
        """Return the method's loss on the forecasts that the other was scored on."""
        own = found[method]
        if own.counts[1].sum() != found[beside].counts[1].sum():
            own = error_sums(test.value[method], chosen, test.actual, scale, cells[beside])
        return float(getattr(own.errors(_POOLED), loss))

    accuracy, baseline = {}, None
    for method in test.value:
        naive = {name: error(name, method) for name in baselines(cycle)}
        best = min(naive, key=naive.__getitem__)
        relative = _ratio(error(method, method), naive[best])
        accuracy[method] = _accuracy(panel, found[method], relative)
        if method == spec.method and accuracy[method].n:
            baseline = best
    against = np.nan
    if test.predictors:
        without = error_sums(test.predictors.without, chosen, test.actual, scale, cells["auto"])
        against = _ratio(error("auto", "auto"), float(getattr(without.errors(_POOLED), loss)))
    return BacktestScores(accuracy, loss, baseline, against, same_cells, cells[spec.method], chosen)


def _ratio(error: float, other: float) -> float:
    return 1.0 if error == other else error / (other or np.nan)


def _accuracy(panel: Panel, found: ErrorSums, relative_error: float) -> MethodAccuracy:
    def lines(axis: int | tuple[int, ...]) -> list[dict[str, Any]]:
        columns = (np.atleast_1d(column).tolist() for column in found.errors(axis))
        return [
            dict(zip(MeanErrors._fields, line, strict=True)) for line in zip(*columns, strict=True)
        ]

    origins = zip(panel.timeline["period"].to_list(), lines(1), strict=False)
    return MethodAccuracy(
        **lines(_POOLED)[0],
        relative_error=relative_error,
        by_origin=[{"origin": origin, **line} for origin, line in origins if line["n"]],
        by_step=[{"step": step, **line} for step, line in enumerate(lines(2), 1) if line["n"]],
    )


def backtest_table(panel: Panel, test: Backtest, scores: BacktestScores) -> pl.DataFrame:
    """List every past forecast whose outcome is known, with the chosen method's interval."""
    unit, origin, step = np.nonzero(~np.isnan(test.actual).T)
    at, periods = np.ravel_multi_index((step, origin, unit), test.actual.shape), panel.timeline
    columns = {
        "unit": panel.units.gather(unit),
        "origin": periods["period"].gather(origin),
        "period": periods["period"].gather(origin + step + 1),
        "step": step + 1,
        "actual": test.actual.take(at),
        **{name: value.take(at) for name, value in test.columns().items()},
        "lower": scores.bounds[0].take(at),
        "upper": scores.bounds[1].take(at),
        "scored": scores.cells.take(at),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def backtest_warnings(panel: Panel, test: Backtest, scores: BacktestScores) -> list[str]:
    found = []
    method, accuracy, loss = panel.spec.method, scores.accuracy, scores.loss
    own = accuracy[method]
    if scores.baseline and not (own.relative_error or 0) <= 1 + 1e-9:
        sign = "%" if loss == "ape" else ""
        errors = [f"{getattr(accuracy[m], loss):.3g}{sign}" for m in (method, scores.baseline)]
        if not (own.ape or 0) <= 1e-9 and own.mae:
            found.append(
                f"In the backtest {method} loses to the baseline {scores.baseline}: its "
                f"{loss.upper()} is {errors[0]} against {errors[1]}."
            )
    out_of_place = REGRESSIONS if panel.spec.unit is None else ()
    if unscored := [m for m in accuracy if not accuracy[m].n and m not in out_of_place]:
        found.append(
            f"The backtest has no scores for {', '.join(unscored)}: no earlier origin has "
            "enough periods and units."
        )
    if not scores.same_cells:
        found.append(
            "Gaps leave the regressions few forecasts, so the methods are not all scored on the "
            "same ones. Compare them by their errors relative to the baseline."
        )
    scored = [score for score in accuracy.values() if score.n]
    if any(np.isnan(score.relative_error or 0) for score in scored):
        found.append("There is no relative error where a baseline made no error at all.")
    if any(np.isnan(step.coverage or 0) for score in scored for step in score.by_step):
        found.append(
            "Coverage is not given where the backtest is too short to have tested intervals."
        )
    if zeros := np.count_nonzero(scores.cells & (test.actual == 0)):
        found.append(f"APE leaves out the forecasts whose actual value is zero: {zeros:,} of them.")
    return found
