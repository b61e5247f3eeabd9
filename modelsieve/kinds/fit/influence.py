"""The `influence` table. A job stores only its residuals, a third of it, and the rest follows."""

from collections.abc import Mapping

import polars as pl

from modelsieve.schemas.fit import Fit
from modelsieve.stats.linear import diagnostics

RESIDUALS = "_residuals"


def influence_table(fit: Fit, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    stored = tables[RESIDUALS]
    errors = stored["weighted_residual" if "weighted_residual" in stored else "residual"].to_numpy()
    leverage, rank = stored["leverage"].to_numpy(), len(fit.coefficients)
    rss = (fit.sigma or 0.0) ** 2 * fit.df_residual
    measures = diagnostics.influence(errors, leverage, rank, rss)
    return stored.with_columns(pl.DataFrame(measures, nan_to_null=True))
