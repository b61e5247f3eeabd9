"""A `fit` that lists factors of 1,000 levels among its predictors, beside glum and pyfixest.

Ours is timed through HTTP, with every level's error, its diagnostics and its stored model. A peer
already holds the table in memory. glum gives every error. pyfixest absorbs the factors, and gives
their effects with no errors. Each peer's slopes are checked against ours. Needs both.
"""

import argparse

import numpy as np
import pandas as pd
import polars as pl
import pyfixest
from glum import GeneralizedLinearRegressor

from benchmarks.harness import Stack, show
from benchmarks.speed.families import race

NUMBERS = [f"x{j}" for j in range(10)]
RESPONSES = {"gaussian": "y", "binomial": "event"}


def shops(n, levels=1_000):
    rng = np.random.default_rng(0)
    shop, product = rng.integers(levels, size=(2, n))
    effects = (rng.normal(size=levels)[shop] + rng.normal(size=levels)[product]) / 3
    x = rng.normal(size=(len(NUMBERS), n)) + effects / 2
    eta = 0.3 * x[:5].sum(axis=0) + effects
    responses = {"y": eta + rng.normal(size=n), "event": (eta > rng.logistic(size=n)).astype(int)}
    factors = {"shop": shop, "product": product}
    return pl.DataFrame(responses | factors | dict(zip(NUMBERS, x, strict=True)))


def compare(service, n, cases):
    table = shops(n)
    dataset, frame = service.upload(table), pd.DataFrame({c.name: c.to_numpy() for c in table})
    for family, factors in cases:
        response, x = RESPONSES[family], frame[NUMBERS + factors]
        x = x.astype(dict.fromkeys(factors, "category"))
        terms = [*NUMBERS, *({"factor": name} for name in factors)]
        spec = {"kind": "fit", "dataset": dataset, "response": response, "predictors": terms}
        spec |= {"cluster": False, "time": False}

        def glum(family=family, x=x, y=frame[response]):
            model = GeneralizedLinearRegressor(
                family=family, alpha=0, drop_first=True, robust=False
            )
            return model.fit(x, y, store_covariance_matrix=True).coef_

        def absorbing(factors=factors):
            fit = pyfixest.feols(f"y ~ {' + '.join(NUMBERS)} | {' + '.join(factors)}", frame, "iid")
            fit.fixef()
            return fit.coef().to_numpy()

        peers = {"glum": glum} | ({"pyfixest": absorbing} if family == "gaussian" else {})
        for name, peer in peers.items():
            yield [f"{n:,}", family, len(factors), name, *race(service, spec, peer, repeats=1)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    cases = [("gaussian", ["shop"]), ("binomial", ["shop"]), ("gaussian", ["shop", "product"])]
    with Stack("celery") as service:
        rows = [row for n in parser.parse_args().rows for row in compare(service, n, cases)]
    header = ["rows", "family", "factors", "peer", "modelsieve", "the peer", "ratio"]
    show("Factors of 1,000 levels", [*header, "largest gap in a slope"], rows)


if __name__ == "__main__":
    main()
