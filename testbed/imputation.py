"""Generated tables with gaps, and how often least squares on imputed columns covers the truth."""

import numpy as np
import polars as pl
from scipy import linalg, stats

from modelsieve.design import apply_encoding, check_regression
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import RegressionSpec

CASES = {
    "500 rows, 30 columns, correlation 0.5, 8% missing": (500, 30, 0.5, 0.08, False),
    "the same, correlation 0.9": (500, 30, 0.9, 0.08, False),
    "300 rows, 10 columns, correlation 0.7, 30% missing": (300, 10, 0.7, 0.3, False),
    "the same, missing where the first column is high": (300, 10, 0.7, 0.3, True),
    "5,000 rows, 10 columns, correlation 0.7, 20% missing": (5000, 10, 0.7, 0.2, False),
}


def draw(rng, n, p, correlation, share, selective):
    x = rng.normal(size=(n, p)) @ linalg.cholesky(linalg.toeplitz(correlation ** np.arange(p)))
    beta = np.zeros(p)
    beta[[2, 5, 8]] = 1.0, -0.7, 0.5
    y = x @ beta + rng.normal(size=n)
    gaps = rng.random((n, p)) < (2 * share * stats.norm.cdf(x[:, :1]) if selective else share)
    gaps[:, 0] &= not selective
    return pl.from_numpy(np.where(gaps, np.nan, x)).fill_nan(None).with_columns(y=y), beta


def measure(n, p, *pattern, replicates):
    """Return the coverage of true effects, of their neighbours' zeros, and of incomplete rows."""
    rng, covered, predicted = np.random.default_rng(0), [], []
    asked = RegressionSpec(kind="fit", dataset="", response="y", missing="impute")
    for _ in range(replicates):
        table, beta = draw(rng, n, p, *pattern)
        design = check_regression(asked, table, Limits())[1].subset(range(p))
        x = np.column_stack([np.ones(n), design.x])
        inverse = np.linalg.inv(x.T @ x)
        estimates = inverse @ x.T @ design.y
        variance = np.sum((design.y - x @ estimates) ** 2) / (n - p - 1)
        t = stats.t.ppf(0.975, n - p - 1)
        covered.append(
            np.abs(estimates[1:] - beta) < t * np.sqrt(variance * inverse.diagonal()[1:])
        )

        table = draw(rng, 200, p, *pattern)[0]
        new = apply_encoding(design.encoding, table)
        x = np.column_stack([np.ones(200), new.x])
        noise = variance - design.imputation_variance(estimates[1:]).mean()
        spread = noise + new.imputation_variance(estimates[1:])
        spread += variance * np.einsum("ij,jk,ik->i", x, inverse, x)
        predicted.append(np.abs(table["y"].to_numpy() - x @ estimates) < t * np.sqrt(spread))
    shares = np.mean(covered, axis=0)
    return shares[[2, 5, 8]].mean(), shares[[1, 3, 4, 6, 7, 9]].mean(), np.mean(predicted)
