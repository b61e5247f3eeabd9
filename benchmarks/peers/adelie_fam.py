"""A whole `ssefam` job in NumPy and adelie. Runs in adelie's own environment.

    python adelie_fam.py problem.npz

It does what the service does, on the service's folds and grids: the FPCA, the splines, a grid
search in inner folds and a final fit, and all of that again inside each outer fold. adelie works
from the rows or from their cross-products, whichever is quicker on a trial path.
"""

import json
import sys
import time

import adelie
import numpy as np
from scipy.interpolate import BSpline
from scipy.special import expit, ndtr

COMPONENTS = 20
GIVEN = dict(np.load(sys.argv[1]))
WIDTH = len(GIVEN["omega"])
OPTIONS = {
    "groups": np.arange(0, COMPONENTS * WIDTH, WIDTH),
    "penalty": np.ones(COMPONENTS),
    "early_exit": False,
    "progress_bar": False,
}


def spline_map(curves):
    """Learn the components, and return what turns any curves into splines of their scores."""
    steps, mean = np.diff(GIVEN["grid"]) / 2, curves.mean(axis=0)
    root = np.sqrt(np.r_[steps, 0] + np.r_[0, steps])
    values, vectors = np.linalg.eigh(np.cov(curves * root, rowvar=False))
    loadings = (root[:, None] * vectors / np.sqrt(np.abs(values)))[:, : -COMPONENTS - 1 : -1]
    splines = BSpline(np.pad(np.linspace(0, 1, WIDTH - 1), 3, mode="edge"), GIVEN["free"], 3)
    return lambda new: splines(ndtr((new - mean) @ loadings)).reshape(len(new), -1)


class Training:
    """A Training holds centred rows, with their cross-products."""

    def __init__(self, x, y):
        self.means, self.y = x.mean(axis=0), y
        self.x = x - self.means
        self.gram, self.cross = self.x.T @ self.x / len(y), self.x.T @ (y - y.mean()) / len(y)

    def whitener(self, smoothing):
        each = np.arange(COMPONENTS)
        blocks = self.gram.reshape(COMPONENTS, WIDTH, COMPONENTS, WIDTH)[each, :, each]
        whiten = np.zeros((COMPONENTS, WIDTH, COMPONENTS, WIDTH))
        whiten[each, :, each] = np.linalg.inv(
            np.linalg.cholesky(blocks + smoothing * GIVEN["omega"])
        ).transpose(0, 2, 1)
        return whiten.reshape(self.gram.shape)

    def lambdas(self, smoothing):
        pull = (self.cross @ self.whitener(smoothing)).reshape(COMPONENTS, WIDTH)
        return np.linalg.norm(pull, axis=1).max() * GIVEN["shares"]

    def path(self, solver, smoothing, lambdas):
        """Return each λ's intercept and coefficients."""
        whiten = self.whitener(smoothing)
        intercepts, state = solver(self, whiten, lambdas)
        betas = state.betas @ whiten.T
        return intercepts - betas @ self.means, betas


def from_products(rows, whiten, lambdas):
    gram, cross = np.asfortranarray(whiten.T @ rows.gram @ whiten), rows.cross @ whiten
    return rows.y.mean(), adelie.solver.gaussian_cov(gram, cross, lmda_path=lambdas, **OPTIONS)


def from_rows(rows, whiten, lambdas):
    family = adelie.glm.binomial if GIVEN["binary"] else adelie.glm.gaussian
    x = (whiten.T @ rows.x.T).T
    state = adelie.grpnet(x, family(rows.y), lmda_path=lambdas, **OPTIONS)
    return state.intercepts, state


def losses(x, y, intercepts, betas):
    """Return each λ's total loss on held-out rows."""
    linear = intercepts[:, None] + betas @ x.T
    if GIVEN["binary"]:
        return np.sum(np.logaddexp(0, linear) - y * linear, axis=1)
    linear -= y
    return np.einsum("ij,ij->i", linear, linear)


def tuned(solver, curves, y, labels):
    """Return the model at the best point of the grid, as a function of new curves."""
    to_splines = spline_map(curves)
    x, best = to_splines(curves), (np.inf,)
    whole, tests = Training(x, y), [labels == fold for fold in range(labels.max() + 1)]
    folds = [(Training(x[~test], y[~test]), x[test], y[test]) for test in tests]
    for smoothing in GIVEN["smoothing"]:
        lambdas = whole.lambdas(smoothing)
        errors = sum(losses(*test, *rows.path(solver, smoothing, lambdas)) for rows, *test in folds)
        if errors.min() < best[0]:
            best = errors.min(), smoothing, lambdas[: errors.argmin() + 1]
    intercepts, betas = whole.path(solver, *best[1:])
    link = expit if GIVEN["binary"] else np.asarray
    return lambda new: link(intercepts[-1] + to_splines(new) @ betas[-1])


def job(solver):
    curves, y, outer = GIVEN["curves"], GIVEN["y"], GIVEN["outer"]
    model, held_out = tuned(solver, curves, y, GIVEN["inner"]), np.empty(len(y))
    for fold in range(outer.max() + 1):
        train = outer != fold
        refit = tuned(solver, curves[train], y[train], GIVEN[f"inner_{fold}"])
        held_out[~train] = refit(curves[~train])
    return model, held_out


def timed(work, *arguments):
    started = time.perf_counter()
    found = work(*arguments)
    return time.perf_counter() - started, found


def main():
    rows = Training(spline_map(GIVEN["curves"])(GIVEN["curves"]), GIVEN["y"])
    middle = np.median(GIVEN["smoothing"])
    trial = middle, rows.lambdas(middle)
    solver = min(
        [from_rows] if GIVEN["binary"] else [from_rows, from_products],
        key=lambda solver: min(timed(rows.path, solver, *trial)[0] for _ in range(3)),
    )
    runs = [timed(job, solver)]
    while len(runs) < 5 and sum(taken for taken, _ in runs) < 4:
        runs.append(timed(job, solver))
    model, held_out = runs[0][1]
    found = {
        "seconds": float(np.median([taken for taken, _ in runs])),
        "cv_rmse": float(np.sqrt(np.mean((GIVEN["y"] - held_out) ** 2))),
        "predictions": model(GIVEN["new"]).tolist(),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
