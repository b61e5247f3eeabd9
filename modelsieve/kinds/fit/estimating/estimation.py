"""This module fits a design under any family, as one weighted regression that all else reads."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.design import Design
from modelsieve.responses.base import FittedRows
from modelsieve.stats.families.family import Family
from modelsieve.stats.families.glm import GlmFit
from modelsieve.stats.families.irls import fit_glm, intercept_only
from modelsieve.stats.kernel import Bools, Floats, Progress, no_progress
from modelsieve.stats.linear import diagnostics
from modelsieve.stats.linear.basis import FitBasis
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import (
    Solution,
    Triangle,
    reduce,
    refine,
    solve,
)


@dataclass(frozen=True)
class Estimate:
    """An Estimate holds the `solution` of `data`: the design, or the last regression of `glm`.

    `plain` is X and y as they are, under the prior weights.
    """

    design: Design
    family: Family
    plain: Data
    data: Data
    triangle: Triangle
    solution: Solution
    glm: GlmFit | None = None

    @property
    def rank(self) -> int:
        """Count the coefficients and the absorbed effects."""
        absorbed = self.design.absorbed
        return self.solution.rank + (0 if absorbed is None else absorbed.df)

    @property
    def df(self) -> int:
        own = 0 if self.family.has_intercept else self.family.extra_parameters
        return max(self.design.n_lines - self.rank - own, 0)

    @property
    def counted_df(self) -> int:
        """Return `df`, with a row counted as often as its frequency where a variance needs it."""
        design = self.design
        if design.weight_type != "frequency" or not self.family.has_dispersion:
            return self.df
        return self.df + round(design.counted_rows) - design.n_rows

    @property
    def deviance(self) -> float:
        return self.solution.rss if self.glm is None else self.glm.deviance

    @property
    def converged(self) -> bool:
        return self.glm is None or self.glm.converged

    @property
    def perfect(self) -> bool:
        """Say whether no variation is left to estimate a free dispersion from."""
        return self.family.has_dispersion and self.solution.perfect

    @property
    def dispersion(self) -> float:
        """Return Pearson's estimate, as R does, where the family does not fix it at 1."""
        design = self.design
        if not self.family.has_dispersion or design.row_counts is None:
            return self.row_dispersion
        if design.weight_type == "sampling":
            return self.row_dispersion * design.n_rows / design.counted_rows
        return self.solution.rss / self.counted_df if self.counted_df else math.nan

    @property
    def row_dispersion(self) -> float:
        """Return the dispersion of the weighted residuals, by which single rows are judged."""
        if not self.family.has_dispersion:
            return 1.0
        return self.solution.rss / self.df if self.df else math.nan

    @property
    def kept(self) -> Bools:
        """Mark the columns of X that are not aliased."""
        return self.solution.kept[int(self.solution.intercept) :]

    @cached_property
    def slopes(self) -> Floats:
        """Return a coefficient for every column of X, and 0 for an aliased one."""
        slopes = np.zeros(len(self.kept))
        slopes[self.kept] = self.solution.coefficients[int(self.solution.intercept) :]
        return slopes

    @cached_property
    def basis(self) -> FitBasis:
        return FitBasis(self.data, self.solution)

    def residuals(self, *, hc3: bool = False, progress: Progress = no_progress) -> Residuals:
        absorbed = self.design.absorbed
        extra = None if absorbed is None else absorbed.leverage(self.data.weights)
        return diagnostics.residuals(
            self.basis, hc3=hc3, absorbed_leverage=extra, progress=progress
        )

    def eta(self, rows: Residuals) -> Floats:
        """Return the linear predictor, with any offset and absorbed effects."""
        return self.design.y - rows.raw if self.glm is None else self.glm.eta

    def by_row(self, rows: Residuals) -> FittedRows:
        """Return the fit as its response's own diagnostics read it."""
        design = self.design
        return FittedRows(
            family=self.family,
            y=design.y,
            eta=self.eta(rows),
            weights=design.weights,
            trials=design.trials,
            pearson=rows.weighted,
            leverage=rows.leverage,
            df=self.df,
            x=lambda: self.x,
            terms=[design.labels[t] for t in design.encoding.owners[self.kept].tolist()],
            independent=design.weight_type != "sampling"
            and design.clusters is None
            and design.times is None,
        )

    @property
    def x(self) -> Floats:
        """Return the columns of X that are not aliased."""
        return self.design.x if self.kept.all() else self.design.x[:, self.kept]


def estimate(
    design: Design,
    *,
    triangle: Triangle | None = None,
    start: Floats | None = None,
    roughly: bool = False,
    progress: Progress = no_progress,
) -> Estimate:
    """Fit a design. A `triangle` for least squares, or else a `start` near η, saves passes.

    A likelihood that is fitted `roughly` has usable residuals, but no estimates to report.
    """
    family = design.family
    if family.is_least_squares:
        plain = unswept(design)
        data = plain if design.absorbed is None else design.data
        triangle = reduce(data, progress) if triangle is None else triangle
        solution = refine(data, solve(triangle))
        return Estimate(design, family, plain, data, triangle, solution)
    plain = design.regression(design.y_column, design.prior_weights, many_passes=True)
    glm = fit_glm(
        plain,
        design.y,
        family,
        offset=design.offset,
        start=start,
        firth=not roughly,
        roughly=roughly,
        sweep=None if design.absorbed is None else design.absorbed.swept,
        progress=progress,
    )
    return Estimate(design, glm.family, plain, glm.working, glm.triangle, glm.solution, glm)


def unswept(design: Design) -> Data:
    """Return X and y as they are, under the prior weights."""
    return design.regression(design.y_column, design.prior_weights)


def swept(design: Design, data: Data) -> Data:
    """Return the data without the design's absorbed effects, if any. Columns keep their means."""
    return data if design.absorbed is None else design.absorbed.swept(data)


def columns_triangle(fitted: Estimate, progress: Progress) -> Triangle:
    """Return the triangle of X about its means and under the prior weights, for any family."""
    design = fitted.design
    if fitted.glm is None and fitted.solution.intercept:
        return fitted.triangle
    return reduce(replace(swept(design, fitted.plain), intercept=True), progress)


def null_deviance(fitted: Estimate) -> float:
    """Return the deviance with only the intercept and the offset, at the fit's θ."""
    design, family = fitted.design, fitted.family
    if fitted.glm is None and design.absorbed is None:
        return fitted.solution.tss
    weights = np.ones(design.n_lines) if design.prior_weights is None else design.prior_weights
    eta = np.zeros(design.n_lines) if design.offset is None else design.offset
    if design.encoding.intercept:
        eta = eta + intercept_only(family, design.y, weights, eta)
    return family.deviance(design.y, eta, weights)
