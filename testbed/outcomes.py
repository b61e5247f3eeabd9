"""Generated times to an event, ratings and classes, whose true coefficients are known."""

import numpy as np
import polars as pl

from modelsieve.responses.registry import family_of


def drawn(family, seed, n, beta, classes=4):
    """Return a table and each class's true slopes. Censoring depends on the last column."""
    random = np.random.default_rng([seed, 26])
    x = random.normal(size=(n, len(beta))) + 0.5 * random.normal(size=(n, 1))
    table = pl.DataFrame(x, [f"x{j}" for j in range(len(beta))], orient="row")
    if family == "cox":
        event, left = (
            random.exponential(np.exp(-x @ beta)),
            random.exponential(2 * np.exp(-x[:, -1])),
        )
        table = table.with_columns(time=np.minimum(event, left), status=1 * (event < left))
        return table, np.array(beta)[:, None]
    likelihood = family_of(family, classes=classes)
    slopes = np.outer(beta, np.roll(np.arange(1, likelihood.lines + 1), 1) / likelihood.lines)
    y = likelihood.draw_outcomes(random, (x @ slopes).ravel(), 0.0)
    return table.with_columns(y=likelihood.decode(y)), slopes


def spec_of(kind, family, **options):
    return {
        "kind": kind,
        "response": "time" if family == "cox" else "y",
        "family": family,
        **options,
    }
