"""A pilot is a quick fit of any width, whose residuals show what a proper model must allow for."""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.families.family import Family
from modelsieve.stats.families.irls import fit_glm
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.forward import clear_columns
from modelsieve.stats.linear.least_squares import reduce, solve

_MOST_COLUMNS = 300
_MOST_GLM_COLUMNS = 60
"""These bound the work at submission. Each iteration of a GLM costs one linear fit."""


class PilotRows(NamedTuple):
    """PilotRows holds what a pilot fits. `leverage` is what fitting the offset has used up."""

    x: Floats
    y: Floats
    weights: Floats
    offset: Floats
    family: Family
    leverage: Floats

    def holds_all_columns(self) -> bool:
        """Say whether a pilot takes every column, or only those that clearly help."""
        return takes_all_columns(self.x, is_linear=self.family.is_least_squares)


def takes_all_columns(x: Floats, *, is_linear: bool) -> bool:
    n, p = x.shape
    return bool(p <= min(n // 2, _MOST_COLUMNS if is_linear else _MOST_GLM_COLUMNS))


class Pilot(NamedTuple):
    """A Pilot holds fitted means, Pearson residuals and an orthonormal basis of its columns."""

    mean: Floats
    residuals: Floats
    basis: Floats

    def tamed(self) -> "Pilot":
        """Return it with the largest 2% of residuals cut down, so wild rows decide no test."""
        sizes = np.abs(self.residuals)
        rank = len(sizes) - 1 - len(sizes) // 50
        bound = np.partition(sizes, rank)[rank]
        cut = np.clip(self.residuals, -bound, bound)
        return self._replace(residuals=cut - self.basis @ (cut @ self.basis))


def fit_pilot(sample: PilotRows) -> Pilot:
    """Fit the sample, or its clearest columns if it is wide. A perfect fit's residuals are 0."""
    x, y, weights, offset, family, _ = sample
    linear = family.is_least_squares
    if not sample.holds_all_columns():
        target = y if linear else family.start(y, None) - offset
        x = x[:, clear_columns(x, target)]
    data, mean = Data.of(x, y, weights), None
    if linear:
        solution = solve(reduce(data))
    else:
        fit = fit_glm(data, y, family, offset=offset, estimate_theta=False, firth=False)
        data, solution, mean = fit.working, fit.solution, family.mean(fit.eta)
    assert data.weights is not None
    rows = np.concatenate([solution.shifted_rows(block).copy() for _, block in data.blocks()])
    errors = (rows[:, -1] - rows[:, :-1] @ solution.shifted) * (not solution.perfect)
    root = np.sqrt(data.weights)
    basis = rows[:, :-1] @ solution.r_inverse * root[:, None]
    return Pilot(y - errors if mean is None else mean, errors * root, basis)
