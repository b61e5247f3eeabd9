"""Curves with a known truth, as tables and specs."""

import numpy as np
import polars as pl
from scipy.special import expit

from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.regression import Subjects, to_sample
from modelsieve.stats.functional.simulation import EIGENVALUES, MODELS, SHAPES, Truth
from modelsieve.stats.kernel import no_progress


def model_1(**changes):
    return Truth(MODELS[1], 0.48, EIGENVALUES, **changes)


def small_truth(**changes):
    """Return a truth of five components on 41 points, of which the first and third matter."""
    usual = {"sigma": 0.2, "noise_variance": 0.01, "points": 41}
    effects, eigenvalues = {1: SHAPES["a"], 3: SHAPES["b"]}, 16 * 0.35 ** np.arange(5)
    return Truth(**{"effects": effects, "eigenvalues": eigenvalues, **usual, **changes})


def sample_of(truth, n, seed, count=5, covariates=None):
    curves, y = truth.draw(n, np.random.default_rng(seed))
    covariates = np.empty((n, 0)) if covariates is None else covariates
    subjects = Subjects(Curves.from_matrix(truth.grid, curves), covariates, y)
    return to_sample(subjects, count, no_progress)[1]


def classes(truth, n, seed):
    """Draw curves, classes whose log odds are the truth's signal, and the probabilities."""
    rng = np.random.default_rng(seed)
    curves, log_odds = truth.draw_signal(n, rng)
    return curves, rng.binomial(1, expit(log_odds)), expit(log_odds)


def wide_table(curves, y=None):
    columns = {f"x{j}": column for j, column in enumerate(np.transpose(curves))}
    return pl.DataFrame(columns if y is None else {"y": y, **columns}).fill_nan(None)


def wide_source(grid, **more):
    return {"first": "x0", "last": f"x{len(grid) - 1}", "grid": list(map(float, grid)), **more}


def wide_spec(grid, **more):
    return {"kind": "fam", "curves": wide_source(grid), "response": "y", **more}


LONG = {"id": "who", "t": "when", "value": "x"}


def long_table(grid, curves, y=None):
    """Return a row per reading that is not NaN. Curve i is called `c<i>`."""
    curve, slot = np.nonzero(~np.isnan(curves))
    columns = {"who": [f"c{i}" for i in curve], "when": grid[slot], "x": curves[curve, slot]}
    return pl.DataFrame(columns if y is None else {**columns, "y": y[curve]})
