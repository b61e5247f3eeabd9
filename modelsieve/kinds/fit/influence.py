"""This module makes the `influence` table from the residuals, which are all that a job stores."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from modelsieve.kinds.fit.reporting.wording import response_in_fit
from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear import diagnostics

RESIDUALS = "_residuals"


def influence_table(fit: Fit, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    stored = tables[RESIDUALS]
    # Older jobs left out rows that count from 1, and stored the response for the residual.
    if "row" not in stored:
        stored = stored.select(pl.int_range(1, pl.len() + 1, dtype=pl.Int64).alias("row"), pl.all())
    if "response" in stored:
        residual = pl.col("response") - pl.col("fitted")
        stored = stored.with_columns(response=residual).rename({"response": "residual"})
    scaled = next(n for n in ("pearson_residual", "weighted_residual", "residual") if n in stored)
    is_linear = response_in_fit(fit).family.is_least_squares
    dispersion = (fit.sigma or 0.0) ** 2 if is_linear else fit.dispersion or 0.0
    errors, leverage = stored[scaled].to_numpy(), stored["leverage"].to_numpy()
    df = fit.df_residual
    if fit.weight_type and response_in_fit(fit).family.has_dispersion:
        if fit.weight_type != "precision":  # A row is left out with all that it stands for.
            df = len(errors) - round(leverage.sum())
        dispersion = float(errors @ errors) / max(df, 1)  # in the unit of the stored residuals
    found = measures(errors, leverage, df, dispersion, is_linear)
    return stored.with_columns(pl.DataFrame(found, nan_to_null=True))


def measures(
    errors: Floats, leverage: Floats, df: int, dispersion: float, is_linear: bool
) -> dict[str, Floats]:
    """Measure each row's influence. Only least squares has Hadi's and studentised residuals."""
    rank, rss = len(errors) - df, dispersion * df
    if is_linear:
        return diagnostics.influence(errors, leverage, rank, rss)
    variance = np.where(leverage < 1, 1 - leverage, np.nan) * (dispersion or np.nan)
    return {
        "leverage": leverage,
        "standardized": errors / np.sqrt(variance),
        "cook": diagnostics.cooks_distance(errors, leverage, rank, rss),
    }
