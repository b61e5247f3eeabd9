"""Whole `fam` jobs through HTTP, beside the same job in NumPy and adelie.

    python -m benchmarks.speed.functional [peer] [methods] [growth]

Every job has its default options, so it is validated in five outer folds. `peer` and `methods`
run by default. adelie needs an environment of its own: set MODELSIEVE_ADELIE_PYTHON to that one's
interpreter.

No other library fits `auto`'s model, so the peer answers the same question with the best method
that it has, `ssefam`, from the same curves and in the same folds. The column for our `ssefam` is
then the same arithmetic, and its errors should equal the peer's. Only the service also computes
bands and baselines, and stores a model.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import polars as pl

from benchmarks.harness import Stack, duration, peak_memory, seconds, show
from benchmarks.peers import SCRIPTS
from modelsieve.stats.functional import sparse_smooth
from modelsieve.stats.functional.additive import splitter_of
from modelsieve.stats.functional.regression import METHODS
from modelsieve.stats.splines import roughness, without_constant
from testbed.curves import LONG, classes, long_table, model_1, wide_spec, wide_table

TRUTH = model_1(points=80)
SIZES = 120, 1_200, 12_000
NEW = 1_000


def labels(y, binary=False, index=0):
    found = np.empty(len(y), int)
    for number, fold in enumerate(splitter_of(y, binary).folds(5, 0, index=index)):
        found[fold.test] = number
    return found


def problem(curves, y, new, binary=False):
    """Give the peer's input: the rows in the service's order, and its folds and grids."""
    order = np.lexsort((curves[:, 0], curves[:, -1], y))
    y, free = y[order], without_constant(8)
    outer = labels(y, binary, index=1)
    return {
        "grid": TRUTH.grid,
        "curves": curves[order],
        "y": y,
        "new": new,
        "binary": binary,
        "outer": outer,
        "inner": labels(y, binary),
        **{f"inner_{fold}": labels(y[outer != fold], binary) for fold in range(5)},
        "free": free,
        "omega": free.T @ roughness(8) @ free,
        "smoothing": sparse_smooth.SMOOTHING,
        "shares": sparse_smooth.LAMBDAS,
    }


def run_adelie(python, given):
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **given)
        command = [python, SCRIPTS / "adelie_fam.py", file.name]
        return json.loads(subprocess.check_output(command, env=one_thread))


def run_service(service, spec, new):
    job = service.run(spec)
    answer = service.http.post(f"/v1/jobs/{job['id']}/predict", json={"dataset": new}).json()
    return answer | job["result"] | {"seconds": seconds(partial(service.run, spec), 5, 2)}


def peer(service):
    if not (python := os.environ.get("MODELSIEVE_ADELIE_PYTHON")):
        print("Skipped adelie: MODELSIEVE_ADELIE_PYTHON is not set.")
        return
    rows = []
    for n in SIZES:
        curves, y = TRUTH.draw(n + NEW, np.random.default_rng(n))
        table = wide_table(curves, y)
        spec, new = wide_spec(TRUTH.grid, dataset=service.upload(table[:n])), table[n:]
        runs = [
            run_adelie(python, problem(curves[:n], y[:n], curves[n:])),
            run_service(service, spec, service.upload(new)),
            run_service(service, spec | {"method": "ssefam"}, service.upload(new)),
        ]
        errors = (np.sqrt(np.mean((y[n:] - run["predictions"]) ** 2)) for run in runs)
        rows.append(
            [
                f"{n:,}",
                *(duration(run["seconds"]) for run in runs),
                *(f"{runs[0]['seconds'] / run['seconds']:.1f}x" for run in runs[1:]),
                " / ".join(f"{error:.3f}" for error in errors),
                " / ".join(f"{run['cv_rmse']:.3f}" for run in runs),
            ]
        )
    speeds = ["speed of the default", "speed of ssefam"]
    header = ["curves", "adelie", "default", "ssefam", *speeds, "test errors", "cv_rmse"]
    show("A validated fit to curves of 80 points", header, rows)


def measured(service, spec):
    """Return one run's time and added memory, as a table's cell."""
    with peak_memory(service) as peak:
        started = time.perf_counter()
        service.run(spec)
        taken = time.perf_counter() - started
    return f"{duration(taken)}, {peak.bytes / 2**20:,.0f} MiB"


def jobs(service, n):
    rng = np.random.default_rng(n)
    curves, y = TRUTH.draw(n, rng)
    fam = wide_spec(TRUTH.grid, dataset=service.upload(wide_table(curves, y)))
    yield "fpca", {"kind": "fpca", "dataset": fam["dataset"], "curves": fam["curves"]}
    for name, share in (("a tenth missing", 0.9), ("8 readings a curve", 0.1)):
        read = np.where(rng.random(curves.shape) < share, curves, np.nan)
        source = {"dataset": service.upload(long_table(TRUTH.grid, read, y)), "curves": LONG}
        yield f"fpca, {name}", {"kind": "fpca", **source}
    yield "fam auto, 8 readings a curve", fam | source
    two = wide_table(*classes(TRUTH, n, n)[:2])
    yield "fam auto, two classes", fam | {"dataset": service.upload(two)}
    for method in METHODS:
        yield f"fam {method}", fam | {"method": method}
    design = {"type": "functional", "model": 2, "n": n}
    yield "simulate, 2 replicates", {"kind": "simulate", "design": design, "replicates": 2}


def methods(service):
    columns = [{name: measured(service, spec) for name, spec in jobs(service, n)} for n in SIZES]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    header = ["job", *(f"{n:,} curves" for n in SIZES)]
    show("Time and added memory", header, rows)


def growth(service):
    rows = []
    for count, points in ((1250, 1000), (5000, 1000), (20_000, 250), (20_000, 1000)):
        truth = model_1(points=points)
        table = wide_table(*truth.draw(count, np.random.default_rng(2)))
        fam = wide_spec(truth.grid, dataset=service.upload(table.with_columns(pl.all().round(4))))
        fpca = {"kind": "fpca", "dataset": fam["dataset"], "curves": fam["curves"]}
        rows.append([f"{count:,} × {points:,}", measured(service, fpca), measured(service, fam)])
    header = ["curves × points", "fpca", "fam"]
    show("Long curves: time and added memory", header, rows)


def main():
    parts = {part.__name__: part for part in (peer, methods, growth)}
    with Stack() as service:
        for name in [name for name in sys.argv if name in parts] or ["peer", "methods"]:
            parts[name](service)


if __name__ == "__main__":
    main()
