"""One small job for each way in which a model is stored."""

from datetime import date, timedelta

import numpy as np
import polars as pl

CURVES = {"first": "t00", "last": "t11"}
CASES = {
    "fit": {"kind": "fit", "formula": "log(pay) ~ s(age) + region * dose + weekday(day)"},
    "absorbed": {"kind": "fit", "formula": "visits ~ dose + offset(log(age))", "absorb": ["firm"]},
    "derived": {"kind": "fit", "formula": "pay ~ per_year + region"},
    "cox": {"kind": "fit", "formula": "Surv(days, died) ~ dose + strata(region)"},
    "ordinal": {"kind": "fit", "formula": "rating ~ dose", "family": "ordinal"},
    "multinomial": {"kind": "fit", "formula": "choice ~ dose + age"},
    "prune": {"kind": "prune", "formula": "died ~ dose + age + gappy"},
    "select": {"kind": "select", "formula": "pay ~ age + dose + region + gappy"},
    "train": {"kind": "train", "formula": "pay ~ age + dose + gappy", "method": "additive"},
    "fam": {"kind": "fam", "response": "pay", "curves": CURVES, "components": 2, "sweeps": 50},
}


def table(n=200):
    random = np.random.default_rng(3)
    age, dose, noise = random.uniform(20, 60, n), random.normal(size=n), random.normal(size=n)
    waves = np.cos(np.outer([1, 2], np.linspace(0, 3, 12)))
    curves = np.column_stack((dose, noise)) @ waves + 0.05 * random.normal(size=(n, 12))
    columns = {
        "name": [f"person {i}" for i in range(n)],
        "age": age,
        "dose": dose,
        "gappy": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
        "region": random.choice(["north", "south", "西"], n),
        "firm": random.choice(list("abcdefgh"), n),
        "day": [date(2024, 1, 1) + timedelta(int(i)) for i in random.integers(0, 99, n)],
        "pay": 20 + 3 * np.sin(age / 6) + 2 * dose + noise,
        "visits": random.poisson(age / 10 * np.exp(dose / 3)),
        "days": random.exponential(np.exp(-dose)),
        "died": (random.logistic(size=n) < dose).astype(int),
        "rating": np.digitize(dose + random.logistic(size=n), [-1, 0, 1]) + 1,
        "choice": np.array(["bus", "car", "foot"])[np.digitize(dose + noise, [-0.7, 0.7])],
    }
    frame = pl.DataFrame(columns | {f"t{j:02}": own for j, own in enumerate(curves.T)})
    return frame.fill_nan(None)


def fitted(client, name):
    """Return a case's job, and some raw rows to predict, as JSON would carry them."""
    raw = table()
    data = client.upload(raw)
    if name == "derived":
        data = client.derive(data, columns={"per_year": "dose / age"})
    rows = raw.head(12).with_columns(pl.col("day").cast(pl.String)).to_dicts()
    return client.submit(CASES[name], data), rows
