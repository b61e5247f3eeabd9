"""Forecasts with their full backtest, through HTTP, beside statsmodels and statsforecast.

statsforecast needs MODELSIEVE_STATSFORECAST_PYTHON: see `peers/forecasters.py`.
"""

import os

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.data.panels import CHINA, DEVELOPMENT
from benchmarks.data.series import competition
from benchmarks.harness import Stack, duration, seconds, show
from benchmarks.peers.forecasters import peer_forecasts
from testbed.published_forecast import published_forecast
from testbed.series import as_table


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
    """Run the four methods that have a published form, from every origin. Ours adds four more."""
    frame = pd.DataFrame(table.to_dict(as_series=False))
    columns = [spec[field] for field in ("unit", "period", "response", "predictors")]
    origins = sorted(set(frame[spec["period"]]))[2:]
    return lambda: [published_forecast(frame, *columns, origin) for origin in origins]


def beside_auto_ets(service):
    """AutoETS forecasts once, on one core, with no backtest; its start-up is not counted."""
    y = competition("M3", "monthly", 0)[:-18]
    job = {"kind": "forecast", "unit": "unit", "period": "period", "response": "y", "horizon": 18}
    job["dataset"] = service.upload(as_table(y, 12))
    ours = seconds(lambda: service.run(job), repeats=3)
    peer = float(peer_forecasts(y, 12, 18, "AutoETS")["seconds"])
    row = [
        "300 monthly series of M3, 18 ahead",
        duration(ours),
        duration(peer),
        f"{peer / ours:.1f}x",
    ]
    show("Seasonal forecasts", ["series", "ours", "AutoETS", "faster"], [row])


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
        if "MODELSIEVE_STATSFORECAST_PYTHON" in os.environ:
            beside_auto_ets(service)
        else:
            print("AutoETS is skipped: MODELSIEVE_STATSFORECAST_PYTHON is not set.")


if __name__ == "__main__":
    main()
