"""Generated tables whose clusters and times are known, and how often they are found."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from modelsieve.design import check_regression
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import RegressionSpec


def response(rng, eta, family):
    if family == "binary":
        return (rng.random(len(eta)) < 1 / (1 + np.exp(-1.5 * eta))).astype(int)
    if family == "counts":
        return rng.poisson(np.exp(eta / 2))
    if family == "heavy":
        return eta + rng.standard_t(2.5, len(eta)) * np.exp(eta / 3)
    return eta + rng.normal(size=len(eta))


def columns(prefix, matrix):
    return {f"{prefix}{j}": column for j, column in enumerate(matrix.T)}


def subjects(
    rng, count=30, size=20, p=5, constant=0, sd=1.0, name="subject", text=False, family="normal"
):
    """Draw shuffled rows, with `constant` columns of noise that are fixed within each subject."""
    who = np.repeat(np.arange(count), size)
    x = rng.normal(size=(len(who), p))
    y = response(rng, x[:, 0] + sd * rng.normal(size=count)[who], family)
    ids = [f"s{i}" for i in who] if text else who + 101
    fixed = columns("z", rng.normal(size=(count, constant))[who])
    table = pl.DataFrame({name: ids, **columns("x", x), **fixed, "y": y})
    return table[rng.permutation(len(who))]


def ratings(rng, count=40, items=30):
    """Draw every subject's rating of every item. x1 is an item's trait that does not matter."""
    who, what = np.divmod(np.arange(count * items), items)
    x = rng.normal(size=len(who))
    y = x + rng.normal(size=count)[who] + rng.normal(0, 0.5, items)[what] + rng.normal(size=len(x))
    return pl.DataFrame(
        {"subject": who, "item": what, "x0": x, "x1": rng.normal(size=items)[what], "y": y}
    )


def series(rng, n=120, p=5, rho=0.6, trend=0.0, form="year", family="normal"):
    x = lfilter([1], [1, -0.5], rng.normal(size=(n, p)), axis=0)
    errors = lfilter([1], [1, -rho], rng.normal(size=n))
    eta = x[:, 0] + trend * np.arange(n) + errors
    days = [date(2020, 1, 1) + timedelta(i) for i in range(n)]
    time = {
        "year": {"year": 1900 + np.arange(n)},
        "period": {"period": np.arange(n) + 1},
        "quarter": {"when": [f"{1990 + i // 4}Q{i % 4 + 1}" for i in range(n)]},
        "date": {"when": days, "block": [f"b{i // 20}" for i in range(n)]},
    }[form]
    y = eta if family == "normal" else response(rng, eta, family)
    return pl.DataFrame({**time, **columns("x", x), "y": y})[rng.permutation(n)]


def panel(rng, units=30, periods=12, rho=0.6, shocks=0.0, name="firm", text=False):
    """Draw a panel. x1 lasts within a unit, and x3 is the same for all the units in a period."""
    x = rng.normal(size=(4, units, periods))
    x[1], x[3] = lfilter([1], [1, -0.8], x[1]), lfilter([1], [1, -0.8], x[3, 0])
    errors = lfilter([1], [1, -rho], rng.normal(size=(units, periods)))
    errors += rng.normal(size=(units, 1)) + shocks * rng.normal(size=periods)
    who = np.repeat(np.arange(units), periods)
    keys = {
        name: [f"u{i}" for i in who] if text else who,
        "year": np.tile(np.arange(periods) + 2000, units),
    }
    y = (x[0] + errors).ravel()
    return pl.DataFrame({**keys, **columns("x", x.reshape(4, -1).T), "y": y})[
        rng.permutation(len(y))
    ]


def waves(rng, n=3000, years=15, shocks=0.3):
    """Draw new people each year, and a national figure that is the same for them all."""
    year, x = rng.integers(years, size=n), rng.normal(size=n)
    y = x + shocks * rng.normal(size=years)[year] + rng.normal(size=n)
    return pl.DataFrame({"year": year + 2000, "x0": x, "x1": rng.normal(size=years)[year], "y": y})


def independent(rng, n=400, p=5, family="normal"):
    """Draw independent rows, with columns that look like ids or periods and others that matter."""
    x = rng.normal(size=(n, p))
    region, job, age = rng.integers(0, 6, n), rng.integers(0, 24, n), rng.integers(18, 66, n)
    effects = rng.normal(size=6)[region] + rng.normal(size=24)[job] + ((age - 40) / 20) ** 2
    spare = {
        "id": np.arange(n),
        "when": [date(2020, 1, 1) + timedelta(int(i)) for i in rng.integers(0, 300, n)],
        "year": rng.integers(2000, 2012, n),
        "household": rng.integers(0, n // 3, n),
        "store": [f"s{i}" for i in rng.integers(0, 60, n)],
        **{f"k{j}": rng.permutation(n) % (20 + 5 * j) for j in range(8)},
    }
    real = {"region": [f"r{i}" for i in region], "job": [f"j{i}" for i in job], "age": age}
    y = response(rng, x[:, 0] + effects / 2, family)
    return pl.DataFrame({**spare, **real, **columns("x", x), "y": y})


def explained(rng):
    """Draw subjects who differ, but only by two columns that the model has."""
    table = subjects(rng, constant=10, sd=0)
    return table.with_columns(y=pl.col("y") + pl.col("z0") - pl.col("z1"))


NONE = (False, False)
SUBJECT = ("subject", False)
COUNTRIES = {"units": 12, "periods": 20, "name": "country", "text": True}
CASES = {
    "independent, 13 spare ids and dates": (independent, {}, NONE),
    "the same, heavy tails and unequal variances": (independent, {"family": "heavy"}, NONE),
    "the same, yes or no": (independent, {"family": "binary"}, NONE),
    "the same, counts": (independent, {"family": "counts"}, NONE),
    "the same, 200 rows and 300 columns": (independent, {"n": 200, "p": 300}, NONE),
    "subjects that their columns explain": (explained, {}, NONE),
    "a trend with independent errors": (series, {"rho": 0, "trend": 0.05}, NONE),
    "30 subjects of 20 rows": (subjects, {}, SUBJECT),
    "the same, correlation 0.1": (subjects, {"sd": 1 / 3}, SUBJECT),
    "the same, 10 subject-level noise columns": (subjects, {"constant": 10}, SUBJECT),
    "the same, 30 of them, text ids": (subjects, {"constant": 30, "text": True}, SUBJECT),
    "the same, 20 of them, ids named `g`": (subjects, {"constant": 20, "name": "g"}, ("g", False)),
    "the same, yes or no, 30 of them": (subjects, {"constant": 30, "family": "binary"}, SUBJECT),
    "the same, counts, 10 of them": (subjects, {"constant": 10, "family": "counts"}, SUBJECT),
    "200 subjects of 2 rows": (subjects, {"count": 200, "size": 2}, SUBJECT),
    "30 subjects of 5 rows, 300 columns": (
        subjects,
        {"size": 5, "p": 150, "constant": 150},
        SUBJECT,
    ),
    "40 subjects who each rate 30 items": (ratings, {}, (["subject", "item"], False)),
    "120 years, correlation 0.6, a trend": (series, {"trend": 0.05}, (False, "year")),
    "60 numbered periods": (series, {"n": 60, "form": "period"}, (False, "period")),
    "120 quarters as text": (series, {"form": "quarter"}, (False, "when")),
    "400 days, with labelled blocks": (series, {"n": 400, "form": "date"}, (False, "when")),
    "400 days, yes or no": (
        series,
        {"n": 400, "rho": 0.8, "form": "date", "family": "binary"},
        (False, "when"),
    ),
    "15 yearly surveys, with shocks": (waves, {}, (False, "year")),
    "the same, with none": (waves, {"shocks": 0}, NONE),
    "30 firms over 12 years": (panel, {}, ("firm", "year")),
    "the same, no serial correlation": (panel, {"rho": 0}, ("firm", False)),
    "the same, with shocks that all the firms share": (
        panel,
        {"rho": 0, "shocks": 0.5},
        ("firm", "year"),
    ),
    "6 numbered firms over 25 years": (panel, {"units": 6, "periods": 25}, ("firm", "year")),
    "12 countries as a factor, over 20 years": (panel, COUNTRIES, (False, "year")),
    "the same, no serial correlation either": (panel, COUNTRIES | {"rho": 0}, NONE),
}


def share_right(case, replicates, seed=0):
    make, options, truth = CASES[case]
    rng = np.random.default_rng(seed)
    asked = RegressionSpec(kind="select", dataset="", response="y")
    specs = (
        check_regression(asked, make(rng, **options), Limits(), searching=True)[0]
        for _ in range(replicates)
    )
    return np.mean([(spec.cluster, spec.time) == truth for spec in specs])
