"""Functional additive models through HTTP, beside adelie and gglasso in process.

    python -m benchmarks.functional [peers] [growth]

adelie needs an environment of its own: set MODELSIEVE_ADELIE_PYTHON to that one's interpreter.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr

from benchmarks.harness import Stack, duration, peak_memory, seconds, show
from modelsieve.stats.functional import sparse_smooth
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.regression import METHODS, Subjects, to_sample
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.resampling import Independent
from modelsieve.stats.splines import bsplines, roughness, without_constant
from tests.support.curves import model_1, wide_spec, wide_table

HERE = Path(__file__).parent
TRAIN, TEST = 200, 1000


def write_problem(folder, grid, curves, y):
    """The spline blocks, folds and grids that the service arrives at, as text files."""
    train = Curves.from_matrix(grid, curves[:TRAIN])
    labels = np.empty(TRAIN, int)
    for number, fold in enumerate(Independent(TRAIN).folds(5, 0)):
        labels[fold.test] = number
    scaling, _ = to_sample(Subjects(train, np.empty((TRAIN, 0)), y[:TRAIN]), 20, no_progress)
    scores, free = (
        scaling.scores(Curves.from_matrix(grid, curves), no_progress),
        without_constant(8),
    )
    blocks = (bsplines(ndtr(scores), 8) @ free).reshape(len(y), -1)
    files = {
        "train": blocks[:TRAIN],
        "test": blocks[TRAIN:],
        "y": y[:TRAIN],
        "omega": free.T @ roughness(8) @ free,
        "labels": labels[y[:TRAIN].argsort().argsort()],
        "smoothing": sparse_smooth.SMOOTHING,
        "shares": sparse_smooth.LAMBDAS,
    }
    for name, values in files.items():
        np.savetxt(Path(folder, f"{name}.txt"), values)


def run_peers(grid, curves, y):
    commands = {
        "adelie": (
            os.environ.get("MODELSIEVE_ADELIE_PYTHON"),
            "functional_adelie.py",
            "MODELSIEVE_ADELIE_PYTHON is not set",
        ),
        "gglasso": (shutil.which("Rscript"), "functional_gglasso.R", "Rscript is not on PATH"),
    }
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        write_problem(folder, grid, curves, y)
        for name, (program, script, need) in commands.items():
            if not program:
                print(f"Skipped {name}: {need}.")
                continue
            command = [program, HERE / script, folder]
            done = subprocess.run(command, capture_output=True, text=True, env=one_thread)
            if done.returncode:
                print(f"Skipped {name}: {done.stderr.strip()[-300:]}")
            else:
                found[name] = json.loads(done.stdout)
    return found


def peers(service):
    truth = model_1()
    curves, y = truth.draw(TRAIN + TEST, np.random.default_rng(1))
    table = wide_table(curves, y)
    train, test = service.upload(table[:TRAIN]), service.upload(table[TRAIN:])
    others, ours = run_peers(truth.grid, curves, y), {}
    for method in METHODS:
        spec = wide_spec(truth.grid, dataset=train, method=method, validate=False)
        address = f"/v1/jobs/{service.run(spec)['id']}/predict"
        ours[method] = service.http.post(address, json={"dataset": test}).json()
        ours[method]["seconds"] = seconds(partial(service.run, spec), repeats=15)
    rows = [
        [
            name,
            duration(run["seconds"]),
            f"{np.sqrt(np.mean((y[TRAIN:] - run['predictions']) ** 2)):.4f}",
            *(f"{other['seconds'] / run['seconds']:.3g}x" for other in others.values()),
        ]
        for name, run in (others | ours).items()
    ]
    header = ["method", "time", "test error", *(f"speed against {name}" for name in others)]
    show(
        "A tuned fit to 200 curves with 20 components; the peers run the ssefam grid", header, rows
    )


def growth(service):
    rows = []
    for count, points in ((1250, 1000), (5000, 1000), (20_000, 250), (20_000, 1000)):
        truth = model_1(points=points)
        table = wide_table(*truth.draw(count, np.random.default_rng(2)))
        dataset = service.upload(table.with_columns(pl.all().round(4)))
        fam = wide_spec(truth.grid, dataset=dataset, validate=False)
        fpca = {"kind": "fpca", "dataset": dataset, "curves": fam["curves"]}
        row = [f"{count:,} × {points:,}"]
        for spec in (fpca, fam | {"method": "ssefam"}, fam):
            with peak_memory(service) as peak:
                started = time.perf_counter()
                service.run(spec)
                taken = time.perf_counter() - started
            row.append(f"{duration(taken)}, {peak.bytes / 2**20:,.0f} MiB")
        rows.append(row)
    show("Growth: time and added memory", ["curves × points", "fpca", "ssefam", "auto"], rows)


def main():
    with Stack() as service:
        for part in (peers, growth):
            if part.__name__ in sys.argv or not {"peers", "growth"} & set(sys.argv):
                part(service)


if __name__ == "__main__":
    main()
