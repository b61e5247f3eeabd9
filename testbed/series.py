"""Series as the tables that `forecast` takes."""

from datetime import date, timedelta

import numpy as np
import polars as pl

HORIZON = 6


def as_table(y, cycle, start=None):
    """Return (periods, units) as a long table, with dates that have this cycle."""
    step = {4: "3mo", 12: "1mo", 52: "1w", 7: "1d", 24: "1h"}[cycle]
    start = start or date(1960, 1, 1)
    if cycle == 24:
        dates = pl.datetime_range(start, start + timedelta(len(y) // 24 + 1), step, eager=True)
    else:
        dates = pl.date_range(start, start + timedelta(100 * len(y)), step, eager=True)
    period, unit = np.nonzero(~np.isnan(y))
    return pl.DataFrame({"unit": unit, "period": dates.gather(period), "y": y[period, unit]})


def sales(seed=0, months=72, units=1, effect=1.0, lag=0, cycle=12):
    """Return the table, whose last rows have no response, and what they would have held."""
    random, shape = np.random.default_rng(seed), (months + HORIZON, units)
    t = np.arange(shape[0])[:, None]
    price = 10 + random.normal(0, 0.2, shape).cumsum(axis=0) + random.normal(0, 0.7, shape)
    promotion = 1.0 * (random.random(shape) < 0.25)
    logs = 5 + 0.003 * t + 0.2 * np.sin(2 * np.pi * t / cycle + random.uniform(0, 6, units))
    logs += random.normal(0, 0.01, shape).cumsum(axis=0) + random.normal(0, 0.02, shape)
    y = np.exp(logs + effect * np.roll(0.25 * promotion - 0.1 * price, lag, axis=0))
    table = as_table(y, cycle).with_columns(
        pl.when(pl.row_index() < months * units).then("y"),
        price=price.ravel(),
        promotion=promotion.ravel(),
        noise=random.normal(size=y.size),
    )
    return table.drop("unit") if units == 1 else table, y[months:].T.ravel()
