"""This module refits a model at each step of pruning, as other families and errors need."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from modelsieve.design import Design
from modelsieve.design.centring import centring
from modelsieve.kinds.fit.estimating.coefficients import joint_tests
from modelsieve.kinds.fit.estimating.covariance import classical, infer
from modelsieve.kinds.fit.estimating.estimation import Estimate, estimate, swept, unswept
from modelsieve.options import StandardErrors
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.least_squares import Triangle, reduce
from modelsieve.stats.linear.prune import MIN_ROWS, Screening


def needs_refits(design: Design, standard_errors: StandardErrors) -> bool:
    plain = design.family.is_least_squares and design.absorbed is None
    plain &= design.row_counts is None
    return not plain or standard_errors != "classical"


def absorbed_df(design: Design) -> int:
    return 0 if design.absorbed is None else design.absorbed.df


@dataclass
class Refitter:
    """A Refitter answers each step's questions. `on_rows` gives its design on other rows."""

    design: Design
    on_rows: Callable[[Ints], Design]
    standard_errors: StandardErrors
    lags: int | None
    progress: Progress
    _eta: Floats | None = None

    def screen(self, terms: Ints) -> Screening:
        fitted = self._estimate(terms)
        rows = fitted.residuals(progress=self.progress)
        return Screening(rows.leverage, rows.weighted, fitted.df, fitted.row_dispersion)

    def remove(self, rows: Ints) -> tuple[Triangle, Ints, Floats | None] | None:
        design = self.design
        stays = np.ones(design.n_rows, bool)
        stays[design.by_row(rows)] = False
        y = design.y[design.by_line(stays)]
        if not ((y != y[0]).any() and design.family.sample_size(y)):
            return None
        rest = self.on_rows(design.rows[stays])
        if rest.family != design.family:
            return None
        groups = rest.clusters, rest.times
        if rest.n_rows - absorbed_df(rest) < MIN_ROWS or any(
            codes is not None and not codes.any() for codes in groups
        ):
            return None
        self.design, self._eta = rest, None
        triangle = reduce(swept(rest, unswept(rest)), self.progress)
        triangle = replace(triangle, n_rows=rest.n_lines - absorbed_df(rest))
        return triangle, rest.encoding.owners, centring(rest)

    def t(self, terms: Ints) -> Floats:
        fitted, kind = self._estimate(terms), self.standard_errors
        inference = classical(fitted)
        if kind != "classical":
            rows = fitted.residuals(hc3=kind == "hc3", progress=self.progress)
            inference = infer(fitted, rows, kind, self.design.dependence, self.lags, self.progress)
        return np.sqrt(joint_tests(fitted, inference)[1])

    def _estimate(self, terms: Ints) -> Estimate:
        design = self.design.subset(terms.tolist())
        fitted = estimate(design, start=self._eta, progress=self.progress)
        self._eta = None if fitted.glm is None else fitted.glm.eta
        return fitted
