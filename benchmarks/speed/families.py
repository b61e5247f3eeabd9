"""A tall logistic `fit` beside glum, and one with two absorbed factors beside pyfixest.

Ours is timed through HTTP, with its diagnostics and its stored model. A peer already holds the
table in memory. Each peer's estimates are checked against ours. Needs glum and pyfixest.
"""

import argparse

import numpy as np
import pandas as pd
import polars as pl
import pyfixest
from glum import GeneralizedLinearRegressor

from benchmarks.harness import Stack, duration, seconds, show


def logistic_table(n, p=50):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(p, n))
    x += rng.normal(size=n)
    eta = np.linspace(-0.5, 0.6, p // 2) @ x[: p // 2] - 1
    y = (eta + rng.logistic(size=n) > 0).astype(np.int64)
    return pl.DataFrame({"y": y, **{f"x{j}": column for j, column in enumerate(x)}})


def absorbed_table(n, p=10):
    """Generate workers who mostly stay with one firm, as in matched wage records."""
    rng = np.random.default_rng(0)
    workers, firms = n // 10, n // 1_000
    worker = rng.integers(workers, size=n)
    moves = rng.random(n) < 0.3
    firm = np.where(moves, rng.integers(firms, size=n), rng.integers(firms, size=workers)[worker])
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm]
    x = rng.normal(size=(p, n)) + effects / 2
    y = x[: p // 2].sum(axis=0) + effects + rng.normal(size=n)
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return pl.DataFrame({"y": y, "worker": worker, "firm": firm, **columns})


def race(service, spec, peer, repeats=3):
    """Return the two times and their ratio, after checking that the peer's slopes are ours."""
    found = {}
    ours = seconds(lambda: found.update(job=service.run(spec)), repeats)
    theirs = seconds(lambda: found.update(slopes=peer()), repeats)
    slopes = [c["estimate"] for c in found["job"]["result"]["coefficients"] if c["term"]]
    gap = np.abs(slopes[: len(found["slopes"])] - found["slopes"]).max()
    assert gap < 1e-2
    return [duration(ours), duration(theirs), f"{theirs / ours:.1f}x", f"{gap:.0e}"]


def against_glum(service, n):
    table = logistic_table(n)
    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    spec = {"kind": "fit", "dataset": service.upload(table), "response": "y"}

    def peer(**options):
        return GeneralizedLinearRegressor(family="binomial", alpha=0).fit(x, y, **options).coef_

    name = f"logistic, {n:,} × 50"
    yield [name, "glum, estimates only", *race(service, spec, peer)]
    with_errors = race(service, spec, lambda: peer(store_covariance_matrix=True))
    yield [name, "glum, with standard errors", *with_errors]


def against_pyfixest(service, n):
    table = absorbed_table(n)
    frame, terms = pd.DataFrame({c.name: c.to_numpy() for c in table}), table.columns[3:]
    spec = {"kind": "fit", "dataset": service.upload(table), "response": "y", "predictors": terms}
    spec |= {"absorb": ["worker", "firm"], "cluster": "worker"}

    def peer():
        formula = f"y ~ {' + '.join(terms)} | worker + firm"
        return pyfixest.feols(formula, frame, vcov={"CRV1": "worker"}).coef().to_numpy()

    yield [f"two absorbed factors, {n:,} × 10", "pyfixest", *race(service, spec, peer)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n = parser.parse_args().rows
    with Stack("celery") as service:
        rows = [*against_glum(service, n), *against_pyfixest(service, n)]
    header = ["fit", "peer", "modelsieve", "the peer", "ratio", "largest gap in a slope"]
    show("Tall fits", header, rows)


if __name__ == "__main__":
    main()
