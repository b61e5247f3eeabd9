"""`auto` on single series with predictors, real and simulated.

python -m benchmarks.accuracy.forecast_predictors [--arima]

Each real series' last stretches are forecast in turn. `--arima` adds regression with ARIMA errors,
which takes minutes and needs `Rscript` with the package forecast.
"""

import argparse
import subprocess
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.data.series import public_data
from benchmarks.harness import show
from testbed.in_process import run
from testbed.series import as_table, sales

IN_R = """
suppressMessages(library(forecast))
rows <- read.csv("stdin"); past <- !is.na(rows$y); x <- as.matrix(rows[names(rows) != "y"])
x <- x[, apply(x[past, , drop = FALSE], 2, sd) > 0, drop = FALSE]
y <- ts(rows$y[past], frequency = as.integer(commandArgs(TRUE)))
fit <- auto.arima(y, xreg = x[past, , drop = FALSE], approximation = TRUE)
cat(forecast(fit, xreg = x[!past, , drop = FALSE])$mean)
"""
STRETCHES, MOST_PERIODS = 6, 400
REPLICATES = 100


class Series(NamedTuple):
    source: str
    response: str
    predictors: str
    cycle: int
    horizon: int

    def load(self):
        frame = public_data(self.source).tail(MOST_PERIODS)
        table = as_table(frame[[self.response]].to_numpy(float), self.cycle).drop("unit")
        columns = [frame.eval(term).to_numpy(float) for term in self.predictors.split()]
        return table.with_columns(**{f"x{j}": column for j, column in enumerate(columns)})


SERIES = (
    Series("fpp2/uschange", "Consumption", "Income Production Savings Unemployment", 4, 8),
    Series("fpp2/insurance", "Quotes", "`TV.advert`", 12, 2),
    Series("fpp2/elecdaily", "Demand", "Temperature Temperature**2 WorkDay", 7, 14),
    Series("datasets/Seatbelts", "front", "kms PetrolPrice law", 12, 6),
    Series("modeldata/Chicago", "ridership", "temp percip Cubs_Home Bulls_Home", 7, 14),
    Series("AER/USMacroG", "invest", "gdp tbill unemp", 4, 8),
    Series("Ecdat/Icecream", "cons", "price income temp", 12, 2),
    Series("datasets/freeny", "y", "`price.index` `income.level` `market.potential`", 4, 2),
)


def in_r(table, cycle):
    command, rows = ["Rscript", "-e", IN_R, str(cycle)], table.drop("period").write_csv()
    done = subprocess.run(command, input=rows, capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), float)


def stretches(series):
    whole, horizon = series.load(), series.horizon
    for end in whole.height - horizon * np.arange(1, STRETCHES + 1):
        table = whole[: end + horizon].with_columns(pl.when(pl.row_index() < end).then("y"))
        yield table, whole["y"][end : end + horizon].to_numpy()


def measure(trials, arima_cycle=None):
    """Return two coverages in percent, then mean absolute errors over that without predictors."""
    errors, held = [], []
    for table, actual in trials:
        spec = {"kind": "forecast", "period": "period", "response": "y", "horizon": len(actual)}
        spec["predictors"] = table.columns[2:]
        both = [run(spec, rows).tables["forecasts"] for rows in (table, table.drop_nulls("y"))]
        values = [both[0]["without_predictors"], *(own["value"] for own in both)]
        values += [in_r(table, arima_cycle)] if arima_cycle else []
        errors.append(np.abs(np.array(values) - actual).mean(axis=1))
        held.append([(own["lower"] <= actual) & (own["upper"] >= actual) for own in both])
    reference, *totals = np.sum(errors, axis=0)
    return [*(100 * np.mean(held, axis=(0, 2))), *(totals / reference)]


def tabulate(title, figures):
    rows = [
        [name, *(f"{held:.0f}" for held in own[:2]), *(f"{ratio:.2f}" for ratio in own[2:])]
        for name, own in figures.items()
    ]
    header = ["series", "% held, given", "not given", "error, given", "not given", "auto.arima"]
    show(f"{title}: error over that without predictors", header[: len(rows[0])], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arima", action="store_true", help="compare with R's auto.arima")
    arima = parser.parse_args().arima
    real = {f"{s.source}: {s.response}": measure(stretches(s), arima and s.cycle) for s in SERIES}
    tabulate("Real series", real | {"mean": np.mean(list(real.values()), axis=0)})
    effects = {"strong": {}, "weak": {"effect": 0.2}, "late": {"lag": 2}, "none": {"effect": 0}}
    simulated = {
        f"{months} months, {name}": measure(sales(i, months, **own) for i in range(REPLICATES))
        for months in (36, 72)
        for name, own in effects.items()
    }
    tabulate("Simulated sales", simulated)


if __name__ == "__main__":
    main()
