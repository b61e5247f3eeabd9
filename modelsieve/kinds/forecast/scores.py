"""The backtest as a caller reads it."""

import numpy as np
import polars as pl

from modelsieve.kinds.forecast.panel import Panel
from modelsieve.schemas.forecast import ForecastMethod, MethodAccuracy
from modelsieve.stats.kernel import Bools, Progress
from modelsieve.stats.panel.backtest import BASELINES, METHODS, Backtest, Errors


def accuracy(
    panel: Panel, test: Backtest, cells: Bools, loss: str, progress: Progress
) -> dict[str, MethodAccuracy]:
    def lines(errors: Errors) -> list[dict[str, float]]:
        columns = (np.atleast_1d(column).tolist() for column in errors)
        return [dict(zip(Errors._fields, line, strict=True)) for line in zip(*columns, strict=True)]

    overall = [test.errors(m, cells[m], None) for m in range(len(METHODS))]
    scores = {}
    for m, method in enumerate(METHODS):
        progress(98, 100)
        naive = (
            overall[b] if overall[b].n == overall[m].n else test.errors(b, cells[m], None)
            for b in BASELINES
        )
        own, best = float(getattr(overall[m], loss)), float(min(getattr(e, loss) for e in naive))
        by_origin, by_step = (lines(test.errors(m, cells[m], axis)) for axis in ((0, 2), (1, 2)))
        scores[method] = MethodAccuracy(
            **lines(overall[m])[0],
            relative_error=1.0 if own == best else own / (best or np.nan),
            by_origin=[{"origin": panel.period(t), **s} for t, s in enumerate(by_origin) if s["n"]],
            by_step=[{"step": step, **s} for step, s in enumerate(by_step, 1) if s["n"]],
        )
    return scores


def backtest_table(panel: Panel, test: Backtest, cells: Bools) -> pl.DataFrame:
    """Every forecast from an earlier origin whose outcome is known, with the method's interval."""
    known = ~np.isnan(test.actual + panel.y)
    unit, origin, step = np.nonzero(known.T)
    at, chosen = (step, origin, unit), METHODS.index(panel.spec.method)
    periods = pl.Series([panel.period(t) for t in range(len(panel.y))])
    columns = {
        "unit": panel.units.gather(unit),
        "origin": periods.gather(origin),
        "period": periods.gather(origin + step + 1),
        "step": step + 1,
        "actual": test.actual[at],
        **{method: test.value[m][at] for m, method in enumerate(METHODS)},
        "lower": test.lower[chosen][at],
        "upper": test.upper[chosen][at],
        "scored": cells[chosen][at],
    }
    return pl.DataFrame(columns, nan_to_null=True)


def backtest_warnings(
    method: ForecastMethod, scores: dict[str, MethodAccuracy], loss: str, same_cells: bool
) -> list[str]:
    found = []
    own = scores[method]
    if own.n and not (own.relative_error or 0) <= 1 + 1e-9:
        best = min((METHODS[b] for b in BASELINES), key=lambda name: getattr(scores[name], loss))
        unit = "%" if loss == "ape" else ""
        if loss == "mae" or (own.ape or 0) > 1e-9:
            found.append(
                f"In the backtest {method} loses to the baseline {best}: its {loss.upper()} is "
                f"{getattr(own, loss):.3g}{unit} against {getattr(scores[best], loss):.3g}{unit}."
            )
    if unscored := [name for name, score in scores.items() if not score.n]:
        found.append(
            f"The backtest's scores are null for {', '.join(unscored)}: no earlier origin has "
            "enough periods and units."
        )
    if not same_cells:
        found.append(
            "Gaps leave the regressions few forecasts, so the methods are not all scored on the "
            "same ones. Compare them by `relative_error`."
        )
    scored = {name: score for name, score in scores.items() if score.n}
    if any(np.isnan(score.relative_error or 0) for score in scored.values()):
        found.append("`relative_error` is null where a baseline made no error at all.")
    if any(np.isnan(step.coverage or 0) for score in scored.values() for step in score.by_step):
        found.append("`coverage` is null where the backtest is too short to have tested intervals.")
    return found
