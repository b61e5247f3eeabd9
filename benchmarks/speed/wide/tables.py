"""Generated tables that no method was developed on. Each takes a scale: 1, 10 or 100."""

from functools import cache

import numpy as np
import polars as pl

from benchmarks.speed import forecast, screening
from testbed.curves import model_1, wide_table
from testbed.series import as_table

SEED = 2027
NUMBERS = [f"x{j}" for j in range(16)]
PREDICTORS = [*NUMBERS, "group"]
RESPONSES = {
    "gaussian": "y",
    "binomial": "event",
    "poisson": "count",
    "negative_binomial": "visits",
    "gamma": "cost",
}


@cache
def survey(scale):
    """Generate skewed, correlated and binary columns, a factor, and a response of each family."""
    random, n = np.random.default_rng(SEED), 1000 * scale
    x = random.normal(size=(n, 16)) + 0.7 * random.normal(size=(n, 1))
    x[:, :4], x[:, 4:7] = np.exp(x[:, :4] / 2), x[:, 4:7] > 0.3
    group = random.integers(5, size=n)
    signal = x[:, ::3].sum(axis=1) * 0.3 + 0.2 * group
    mean = np.exp(signal / 3)
    responses = {
        "y": signal + random.standard_t(6, n),
        "event": (random.logistic(size=n) < signal - 1.5).astype(int),
        "count": random.poisson(mean),
        "visits": random.poisson(mean * random.gamma(2, 0.5, n)),
        "cost": mean * random.gamma(3, 1 / 3, n),
    }
    wait, left = random.exponential(1 / mean), random.exponential(1.0, n)
    responses |= {
        "days": np.minimum(wait, left),
        "died": (wait < left).astype(int),
        "rating": np.digitize(signal + random.logistic(size=n), [0, 1, 2, 3]),
        "party": (np.outer(signal, [0, 0.4, -0.4]) + random.gumbel(size=(n, 3))).argmax(axis=1),
    }
    numbers = dict(zip(NUMBERS, x.T.round(4), strict=True))
    return pl.DataFrame(responses | numbers | {"group": np.array(list("abcde"))[group]})


@cache
def gappy(scale):
    """Return the survey with a tenth of the cells of four columns missing."""
    table, random = survey(scale), np.random.default_rng(SEED + 1)
    return table.with_columns(
        table[name].set(pl.Series(random.random(table.height) < 0.1), None)
        for name in NUMBERS[7:11]
    )


@cache
def firms(scale):
    """Return the survey as ten years of many firms, in 10, 100 or 1,000 towns."""
    table, random = survey(scale), np.random.default_rng(SEED + 2)
    firm, year = np.divmod(np.arange(table.height), 10)
    town = random.integers(10 * scale, size=table.height)
    effects = random.normal(size=table.height)[firm] + random.normal(0, 0.5, 10 * scale)[town]
    return table.with_columns(
        y=table["y"] + effects,
        firm=firm,
        year=year + 2010,
        day=np.arange(table.height),
        town=np.char.add("town ", town.astype(str)),
    )


@cache
def genes(scale):
    """Generate 100 rows of 100 to 10,000 columns in correlated blocks. Five of them matter."""
    random, p = np.random.default_rng(SEED), 100 * scale
    x = random.normal(size=(100, p)) + 0.6 * np.repeat(random.normal(size=(100, p // 20)), 20, 1)
    y = x[:, :: p // 5].sum(axis=1) + random.normal(size=100)
    return pl.DataFrame(x.round(4)).with_columns(y=y)


@cache
def panel(scale):
    return forecast.generated(25 * scale, 14, 8)


@cache
def monthly(scale):
    """Generate eight years of 3 to 300 series, each with its own trend and season."""
    random, units = np.random.default_rng(SEED), 3 * scale
    season = np.tile(random.normal(0, 0.1, (12, units)), (8, 1))
    level = random.normal(0.003, 0.015, (96, units)).cumsum(axis=0)
    return as_table(100 * np.exp(level + season + random.normal(0, 0.03, (96, units))), 12)


@cache
def indicators(scale):
    return screening.generated(int(20 * scale**0.5), int(30 * scale**0.5))


@cache
def curves(scale):
    table = wide_table(*model_1(points=80).draw(120 * scale, np.random.default_rng(SEED)))
    return table.with_columns(event=(pl.col("y") > pl.col("y").median()).cast(int))


@cache
def visits(scale):
    """Generate curves that are each seen at six random times."""
    random, n = np.random.default_rng(SEED), 120 * scale
    t, scores = random.random((n, 6)), random.normal(size=(2, n, 1))
    value = 2 * scores[0] * np.sin(np.pi * t) + scores[1] * np.cos(2 * np.pi * t)
    value += random.normal(0, 0.3, t.shape)
    return pl.DataFrame({"id": np.repeat(np.arange(n), 6), "t": t.ravel(), "value": value.ravel()})
