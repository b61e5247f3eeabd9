"""The `influence` table. A job stores only its residuals, a third of it, and the rest follows."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear import diagnostics

RESIDUALS = "_residuals"


def influence_table(fit: Fit, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    stored = tables[RESIDUALS]
    scaled = next(n for n in ("pearson_residual", "weighted_residual", "residual") if n in stored)
    gaussian = fit.family == "gaussian"
    dispersion = (fit.sigma or 0.0) ** 2 if gaussian else fit.dispersion or 0.0
    errors, leverage = stored[scaled].to_numpy(), stored["leverage"].to_numpy()
    found = measures(errors, leverage, fit.df_residual, dispersion, gaussian)
    return stored.with_columns(pl.DataFrame(found, nan_to_null=True))


def measures(
    errors: Floats, leverage: Floats, df: int, dispersion: float, gaussian: bool
) -> dict[str, Floats]:
    """Hadi's measures and studentised residuals are defined for least squares only."""
    rank, rss = len(errors) - df, dispersion * df
    if gaussian:
        return diagnostics.influence(errors, leverage, rank, rss)
    variance = np.where(leverage < 1, 1 - leverage, np.nan) * (dispersion or np.nan)
    return {
        "leverage": leverage,
        "standardized": errors / np.sqrt(variance),
        "cook": diagnostics.cooks_distance(errors, leverage, rank, rss),
    }
