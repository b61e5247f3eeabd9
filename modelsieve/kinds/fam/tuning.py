"""What a published method tried, and what won."""

import numpy as np
import polars as pl

from modelsieve.schemas.fam import Stage
from modelsieve.stats.functional.additive import TuningGrid


def stage_of(search: TuningGrid, y_scale: float) -> Stage:
    row, column = search.best
    chosen = {search.parameter: float(search.values[row, column])}
    if search.series_name == "component":
        winners = search.values[0, search.errors.argmin(axis=1)]
        chosen = {f"{search.parameter}_{k}": float(value) for k, value in enumerate(winners, 1)}
    elif search.series_name is not None and search.series is not None:
        chosen[search.series_name] = float(search.series[row])
    return Stage(
        name=search.stage,
        chosen=chosen,
        rmse=y_scale * np.sqrt(search.errors.min()),
        tried=search.errors.size,
        not_converged=int(np.isinf(search.errors).sum()),
    )


def grid_table(search: TuningGrid, y_scale: float) -> pl.DataFrame:
    size, errors = search.errors.size, search.errors.ravel()
    series = np.full(1, np.nan) if search.series is None else search.series
    return pl.DataFrame(
        [
            pl.Series("stage", [search.stage] * size),
            pl.Series("series", [search.series_name] * size, pl.String),
            pl.Series("series_value", series.repeat(size // len(series)), nan_to_null=True),
            pl.Series("parameter", [search.parameter] * size),
            pl.Series("value", search.values.ravel()),
            pl.Series(
                "rmse", np.where(errors < np.inf, y_scale * errors**0.5, np.nan), nan_to_null=True
            ),
        ]
    )
