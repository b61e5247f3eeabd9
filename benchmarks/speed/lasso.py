"""A lasso with 10-fold tuning, over HTTP, beside cv.glmnet, adelie and skglm.

    python -m benchmarks.speed.lasso [--python PYTHON_WITH_ADELIE_AND_SKGLM] [SHAPE ...]

Each side's error is the mean deviance of the same new rows. The peers' times leave out reading.
"""

import argparse
import json
import subprocess
import tempfile

import numpy as np
import polars as pl

from benchmarks.harness import Stack, duration, seconds, show
from benchmarks.peers import SCRIPTS

SHAPES = {"wide": (200, 10_000), "square": (5000, 500), "tall": (100_000, 50)}
NEW_ROWS = 2000
PATIENCE = 15
"""A peer is stopped after this many seconds."""


def draw(n, p, family):
    """Draw autoregressive columns with ρ = 0.5, of which ten matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(p, n))
    for j in range(1, p):
        x[j] = 0.5 * x[j - 1] + np.sqrt(0.75) * x[j]
    eta = (-1.0) ** np.arange(10) @ x[np.linspace(0, p - 1, 10, dtype=int)]
    noise = rng.normal(size=n) if family == "gaussian" else rng.logistic(size=n)
    return x, eta + noise if family == "gaussian" else (eta + noise > 0).astype(float)


def deviance(family, coefficients, x, y):
    eta = coefficients[0] + coefficients[1:] @ x
    return np.mean((y - eta) ** 2 if family == "gaussian" else 2 * (np.logaddexp(0, eta) - y * eta))


def ours(service, x, y, family):
    names = [f"x{j}" for j in range(len(x))]
    dataset = service.upload(pl.DataFrame(x.T, names).with_columns(y=y))
    spec = {"kind": "train", "dataset": dataset, "response": "y", "family": family}
    spec |= {"method": "lasso", "folds": 10, "validate": False}
    jobs = []
    taken = seconds(lambda: jobs.append(service.run({**spec, "seed": len(jobs)})), 3)
    found = {c["name"]: c["estimate"] for c in jobs[0]["result"]["coefficients"]}
    return {"seconds": taken, "coefficients": [found.get(n, 0) for n in ["intercept", *names]]}


def theirs(command, x, y, family):
    with tempfile.NamedTemporaryFile() as file:
        np.vstack([y, x]).tofile(file.name)
        try:
            arguments = [*command, file.name, str(len(y)), family]
            return json.loads(subprocess.check_output(arguments, timeout=PATIENCE + 10))
        except subprocess.TimeoutExpired:
            return None


def main(shapes, python):
    peers = {"cv.glmnet": ["Rscript", SCRIPTS / "glmnet.R"]}
    if python:
        peers |= {name: [python, SCRIPTS / "lassos.py", name] for name in ("adelie", "skglm")}
    rows = []
    with Stack("celery") as service:
        for n, p in shapes:
            for family in ("gaussian", "binomial"):
                x, y = draw(n + NEW_ROWS, p, family)
                fits = [ours(service, x[:, :n], y[:n], family)]
                fits += [theirs(command, x[:, :n], y[:n], family) for command in peers.values()]
                cells = [f"{n:,} × {p:,}", family]
                for fit in fits:
                    if fit is None:
                        cells.append(f"over {PATIENCE} s")
                        continue
                    error = deviance(family, np.array(fit["coefficients"]), x[:, n:], y[n:])
                    ratio = fit["seconds"] / fits[0]["seconds"]
                    cells.append(f"{duration(fit['seconds'])} ({ratio:.1f}x), error {error:.3f}")
                rows.append(cells)
    show("A lasso with 10-fold tuning", ["table", "family", "`train`", *peers], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--python")
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    given = parser.parse_args()
    main([SHAPES[name] for name in given.shapes or SHAPES], given.python)
