"""The `ssefam` grid in adelie. Runs in adelie's own environment, on the files in a folder.

It is given the spline blocks ready made, so its time holds neither the FPCA nor the basis.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import adelie
import numpy as np


def ssefam(blocks, y, omega, labels, smoothing, shares):
    """The intercept and the spline coefficients at the best point of the grid."""
    n, count, width = blocks.shape

    def prepare(rows, value):
        means = blocks[rows].mean(axis=0)
        centred = (blocks - means).transpose(1, 0, 2)
        gram = centred[:, rows].transpose(0, 2, 1) @ centred[:, rows] / rows.sum()
        whiten = np.linalg.inv(np.linalg.cholesky(gram + value * omega)).transpose(0, 2, 1)
        return (centred @ whiten).transpose(1, 0, 2).reshape(n, -1), whiten, means

    def path(x, rows, lambdas):
        state = adelie.grpnet(
            np.asfortranarray(x[rows]),
            adelie.glm.gaussian(y[rows] - y[rows].mean()),
            groups=np.arange(0, count * width, width),
            penalty=np.ones(count),
            lmda_path=lambdas,
            intercept=False,
            early_exit=False,
            progress_bar=False,
        )
        return state.betas.toarray()

    every, best = np.ones(n, bool), (np.inf,)
    for value in smoothing:
        x = prepare(every, value)[0]
        top = np.linalg.norm((x.T @ (y - y.mean()) / n).reshape(count, width), axis=1).max()
        lambdas, errors = top * shares, 0
        for fold in range(labels.max() + 1):
            rows = labels != fold
            x = prepare(rows, value)[0]
            residuals = y[~rows] - y[rows].mean() - path(x, rows, lambdas) @ x[~rows].T
            errors = errors + (residuals**2).sum(axis=1)
        best = min(best, (errors.min(), value, lambdas[: errors.argmin() + 1]), key=lambda b: b[0])
    x, whiten, means = prepare(every, best[1])
    beta = (whiten @ path(x, every, best[2])[-1].reshape(count, width, 1)).ravel()
    return y.mean() - means.ravel() @ beta, beta


def main():
    given = {file.stem: np.loadtxt(file) for file in Path(sys.argv[1]).glob("*.txt")}
    blocks = given["train"].reshape(len(given["y"]), -1, len(given["omega"]))
    grids = given["labels"].astype(int), given["smoothing"], given["shares"]
    times = []
    for _ in range(6):
        started = time.perf_counter()
        intercept, beta = ssefam(blocks, given["y"], given["omega"], *grids)
        times.append(time.perf_counter() - started)
    predictions = (intercept + given["test"] @ beta).tolist()
    print(json.dumps({"seconds": statistics.median(times[1:]), "predictions": predictions}))


if __name__ == "__main__":
    main()
