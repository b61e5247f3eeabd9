"""Panel forecasts with their full backtest, through HTTP, beside the same steps in statsmodels."""

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Stack, duration, seconds, show
from benchmarks.panels import CHINA, DEVELOPMENT
from tests.support.published_forecast import published_forecast


def generated(units, periods, predictors):
    random = np.random.default_rng(0)
    shape = (units, periods, predictors + 1)
    sizes = random.normal(size=(units, 1, 1)) + random.normal(0, 0.5, (units, 1, predictors + 1))
    values = np.exp(sizes + random.normal(0.03, 0.05, shape).cumsum(axis=1))
    names = ["y", *(f"x{j}" for j in range(predictors))]
    return pl.DataFrame(values.reshape(units * periods, -1), schema=names).with_columns(
        unit=np.repeat(np.arange(units), periods), year=np.tile(np.arange(periods) + 1990, units)
    )


def in_statsmodels(table, spec):
    """The four methods that have a published form, from every origin. Ours adds `auto`."""
    frame = pd.DataFrame(table.to_dict(as_series=False))
    columns = [spec[field] for field in ("unit", "period", "response", "predictors")]
    origins = sorted(set(frame[spec["period"]]))[2:]
    return lambda: [published_forecast(frame, *columns, origin) for origin in origins]


def main():
    large = {"kind": "forecast", "unit": "unit", "period": "year", "response": "y"}
    large["predictors"] = [f"x{j}" for j in range(30)]
    states = next(panel for panel in DEVELOPMENT if panel.source == "plm/Produc")
    cases = [
        ("China, 31 × 12 × 17", CHINA.load(), CHINA.specs()[0]),
        ("US states, 48 × 17 × 4", states.load(), states.specs()[0]),
        ("generated, 3,000 × 30 × 30", generated(3000, 30, 30), large),
    ]
    rows = []
    with Stack("embedded") as service:
        for name, table, spec in cases:
            if table is None:
                print(f"{name} is skipped: MODELSIEVE_REFERENCE_DATA is not set.")
                continue
            job = {**spec, "dataset": service.upload(table)}
            ours = seconds(lambda job=job: service.run(job))
            peer = seconds(in_statsmodels(table, spec), repeats=3)
            rows.append([name, duration(ours), duration(peer), f"{peer / ours:.1f}x"])
    show("Forecasts", ["units × periods × predictors", "ours", "statsmodels", "faster"], rows)


if __name__ == "__main__":
    main()
