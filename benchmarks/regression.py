"""`fit`, `prune` and `describe` through HTTP, beside peers that already hold the table in memory.

For `fit`, every peer gives the coefficients with their errors, VIFs, each row's leverage and
Cook's distance, and the Breusch–Pagan and Jarque–Bera tests. No peer tests for curvature or stores
a model, and none weighs the evidence over all models, as `prune` does. "NumPy by hand" is no
library, but the least that the arithmetic costs. Each peer's answer is checked against ours.
"""

import argparse
import io
import json
import shutil
import subprocess
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from statsmodels.stats.stattools import jarque_bera
from threadpoolctl import threadpool_limits

from benchmarks.harness import Stack, duration, seconds, show

SHAPES = [(1_000, 12), (20_000, 30), (100_000, 50), (1_000_000, 50)]

R_FIT = """
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
d <- as.data.frame(matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), n))
work <- function() {
  fit <- lm(V1 ~ ., d)
  rows <- lm.influence(fit, do.coef = FALSE)
  list(summary(fit), diag(solve(cov2cor(vcov(fit)[-1, -1]))), cooks.distance(fit, rows),
       sum(qr.fitted(fit$qr, fit$residuals^2)^2), mean(fit$residuals^3), mean(fit$residuals^4))
}
repeats <- max(1, 1e5 %/% n)
elapsed <- system.time(for (i in seq_len(repeats)) found <- work())[["elapsed"]]
cat(sprintf("[%g, %.15g]", elapsed / repeats, found[[1]]$r.squared))
"""


def generate(n, p):
    """Correlated predictors, a fifth of them near copies of others and half of them noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(p, n)) + rng.normal(size=n)
    x[-(p // 5) :] = x[: p // 5] + np.linspace(0.1, 0.3, p // 5)[:, None] * x[-(p // 5) :]
    y = x[: p // 2].sum(axis=0) + 5 * rng.normal(size=n)
    return pl.DataFrame({"y": y, **{f"x{j}": column for j, column in enumerate(x)}})


def assumption_tests(errors, x, inverse):
    """Breusch–Pagan from the fit's own inverse, which spares a second fit, and Jarque–Bera."""
    squares = errors**2 - np.mean(errors**2)
    products = squares @ x
    return len(errors) * products @ inverse @ products / (squares @ squares), jarque_bera(errors)


def statsmodels_fit(x, y):
    fit = sm.OLS(y, sm.add_constant(x)).fit()
    leverage = np.einsum("ij,ij->i", fit.model.exog @ fit.normalized_cov_params, fit.model.exog)
    cook = (fit.resid / (1 - leverage)) ** 2 * leverage / (len(fit.params) * fit.scale)
    vif = np.linalg.inv(np.corrcoef(x, rowvar=False)).diagonal()
    tests = assumption_tests(fit.resid, fit.model.exog, fit.normalized_cov_params)
    return fit.rsquared, fit.pvalues, fit.conf_int(), cook, vif, tests


def numpy_fit(x, y):
    """The normal equations by hand: as fast as NumPy gets, with no guard against collinearity."""
    x, y = x - x.mean(axis=0), y - y.mean()
    gram = x.T @ x
    inverse = np.linalg.inv(gram)
    slopes = inverse @ (x.T @ y)
    errors, leverage = y - x @ slopes, np.einsum("ij,ij->i", x @ inverse, x) + 1 / len(y)
    variance = errors @ errors / (len(y) - len(slopes) - 1)
    cook = (errors / (1 - leverage)) ** 2 * leverage / ((len(slopes) + 1) * variance)
    t = slopes / np.sqrt(variance * inverse.diagonal())
    vif, tests = gram.diagonal() * inverse.diagonal(), assumption_tests(errors, x, inverse)
    return 1 - errors @ errors / (y @ y), t, cook, vif, tests


def r_fit(frame):
    with tempfile.NamedTemporaryFile() as file:
        frame.to_numpy().T.tofile(file.name)
        command = ["Rscript", "-e", R_FIT.strip(), file.name, str(frame.height)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def numpy_prune(x, y):
    """Every step from one Gram matrix, between a first and a last fit."""
    cook = numpy_fit(x, y)[2]
    if (cook > 1).any():
        x, y = x[cook <= 1], y[cook <= 1]
    x, y = x - x.mean(axis=0), y - y.mean()
    gram, products, total, kept = x.T @ x, x.T @ y, y @ y, list(range(x.shape[1]))
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        slopes, vif = inverse @ products[kept], gram.diagonal()[kept] * inverse.diagonal()
        variance = (total - slopes @ products[kept]) / (len(y) - len(kept) - 1)
        t = np.abs(slopes) / np.sqrt(variance * inverse.diagonal())
        if vif.max() <= 10 and t.min() > 1:
            return numpy_fit(x[:, kept], y)
        kept.pop(vif.argmax() if vif.max() > 10 else t.argmin())


def statsmodels_prune(x, y):
    """A fit for each t step, and VIFs from one correlation matrix, which is the quick way."""
    stay = statsmodels_fit(x, y)[3] <= 1
    x, y, kept = x[stay], y[stay], list(range(x.shape[1]))
    correlation = np.corrcoef(x, rowvar=False)
    while (vif := np.linalg.inv(correlation[np.ix_(kept, kept)]).diagonal()).max() > 10:
        kept.pop(vif.argmax())
    while True:
        fit = sm.OLS(y, sm.add_constant(x[:, kept])).fit()
        if (t := np.abs(fit.tvalues[1:])).min() > 1:
            return (fit.rsquared,)
        kept.pop(t.argmin())


def pandas_describe(frame):
    modes = [frame[name].value_counts(sort=False).idxmax() for name in frame]
    values = frame.to_numpy()
    return np.corrcoef(values, rowvar=False)[0, 1], frame.describe(), modes, frame.cov()


def polars_describe(frame):
    covariance = np.cov(frame.to_numpy(), rowvar=False)
    r = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    return r[0, 1], frame.describe(), frame.select(pl.all().mode().min())


def compare(service, frame):
    """A line of the table for each kind and peer."""
    file = io.BytesIO()
    frame.write_parquet(file, compression="uncompressed")
    dataset = service.upload(file.getvalue(), "table.parquet")
    x, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    in_pandas = pd.DataFrame(frame.to_numpy(), columns=frame.columns)
    model = {"response": "y", "predictors": frame.columns[1:]}
    cases = {
        "fit": (model, lambda result: result["r2"]),
        "prune": (model, lambda result: result["fit"]["r2"]),
        "describe": ({}, lambda result: result["correlation"]["y"]["x0"]),
    }
    peers = {
        "fit": {
            "statsmodels": lambda: statsmodels_fit(x, y),
            "NumPy by hand": lambda: numpy_fit(x, y),
        },
        "prune": {
            "statsmodels": lambda: statsmodels_prune(x, y),
            "NumPy by hand": lambda: numpy_prune(x, y),
        },
        "describe": {
            "pandas": lambda: pandas_describe(in_pandas),
            "polars": lambda: polars_describe(frame),
        },
    }
    if frame.height > 100_000:
        del peers["prune"]["statsmodels"]  # It would take most of a minute.
    for kind, (fields, answer_in) in cases.items():
        spec = {"kind": kind, "dataset": dataset, **fields}
        ours, answer = timed(lambda spec=spec: [service.run(spec)["result"]])
        theirs = {name: timed(work) for name, work in peers[kind].items()}
        if kind == "fit" and shutil.which("Rscript"):
            theirs["R lm"] = r_fit(frame)
        for name, (time, found) in theirs.items():
            assert np.isclose(found, answer_in(answer), rtol=1e-9), (kind, name)
            size = f"{frame.height:,} × {frame.width - 1}"
            yield [kind, size, duration(ours), name, duration(time), f"{time / ours:.2f}x"]


def timed(work):
    """The seconds that it takes, and the first thing that it returns."""
    answers = []
    return seconds(lambda: answers.append(work()[0]), repeats=5, budget=1), answers[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the largest table")
    shapes = [shape for shape in SHAPES if shape[0] <= parser.parse_args().rows]
    if not shutil.which("Rscript"):
        print("R is skipped: there is no Rscript on PATH.")
    with Stack("embedded") as service, threadpool_limits(1):
        lines = [line for shape in shapes for line in compare(service, generate(*shape))]
    lines.sort(key=lambda line: line[0])
    show("Regression", ["kind", "table", "ours", "peer", "peer's time", "speed-up"], lines)


if __name__ == "__main__":
    main()
