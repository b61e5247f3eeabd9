"""What a fit will cost, from its passes over the rows and the size of its triangle."""

from typing import NamedTuple

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.base import Cost
from modelsieve.kinds.fit.covariance import errors_for, known_dependence
from modelsieve.kinds.fit.held_out import FOLDS, needs_folds
from modelsieve.options import FamilyName, StandardErrors
from modelsieve.stats.inference.clusters import reduces_bias
from modelsieve.stats.inference.serial import PERIODS_PER_COEFFICIENT

_ITERATIONS = {"gaussian": 1, "negative_binomial": 8}
_USUAL_ITERATIONS, _SEPARATED_ITERATIONS = 5, 60
_FEW_EVENTS_A_COLUMN = 2
_MOST_SMALL_CELLS = 100_000
_PROBED_ROWS = 2_000
"""Of each class. A column that parts so many will part the rest."""


class Shape(NamedTuple):
    """`width` counts all the columns, and `per_row` those that a pass meets in each row."""

    n_rows: int
    width: int
    per_row: int

    @classmethod
    def of(cls, design: Design) -> "Shape":
        width = min(design.n_columns, design.n_rows) + 2
        coded = len(design.encoding.columns(design.large_terms))
        return cls(design.n_rows, width, width - coded + 4 * len(design.large_terms))

    @property
    def regression(self) -> float:
        """The seconds of one weighted regression."""
        a_row = 3e-8 + 1.6e-9 * self.per_row + 2e-11 * self.per_row**2
        return 2e-4 + self.n_rows * a_row + 4e-11 * self.width**3

    def estimating(self, family: FamilyName, separated: bool = False) -> float:
        if separated:
            return _SEPARATED_ITERATIONS * self.regression
        theta = 4e-8 * self.n_rows * (family == "negative_binomial")
        return _ITERATIONS.get(family, _USUAL_ITERATIONS) * (self.regression + theta)

    def fitting(self, family: FamilyName) -> Cost:
        """With classical errors and no folds."""
        n, width, per_row = self
        seconds = 5e-3 + 5e-5 * width + 8e-11 * width**3
        seconds += n * (1e-7 + 3e-9 * per_row + 4e-11 * per_row**2)
        memory = 4e7 + 200.0 * n + 100.0 * width**2
        if family == "gaussian":
            return Cost(seconds, memory)
        # A tall table is first fitted on a sample, which saves about half.
        seconds += self.estimating(family) * (1 if n < 100_000 else 0.6) + 2e-7 * n + 3e-3
        return Cost(seconds, memory + 100.0 * n)


def design_cost(design: Design, standard_errors: StandardErrors | None) -> Cost:
    """Of `fit_design`."""
    shape, family = Shape.of(design), design.family
    n, width, per_row = shape
    cost, related = shape.fitting(family), known_dependence(design)
    seconds, memory, separated = cost.seconds, cost.bytes, separates(design)
    if family == "binomial" and needs_folds(design, width - 1, separated):
        seconds += FOLDS * shape.estimating(family, separated)
    if separated:  # Maximum likelihood must stall first, and Firth's method starts from afar.
        seconds += 2 * shape.estimating(family, separated)
    for kind in {standard_errors or "classical", errors_for(related) if related else "classical"}:
        seconds += errors_seconds(design, shape, kind)
    if related is not None:
        groups = max(c.max() + 1 for c in (related.clusters, related.times) if c is not None)
        memory += 32.0 * per_row * (groups if related.second_cluster is None else n)
        memory += 100.0 * width**2
    if design.imputes:
        seconds += 6e-8 * min(n * per_row, 1e6) + 4e-8 * n * per_row
    if design.absorbed is not None:
        sweeps, factors = 1 if family == "gaussian" else 8, len(design.absorbed.columns)
        seconds += (sweeps + 2) * 6e-4 * factors + sweeps * 6e-9 * n * width * factors
        # Sweeping makes a large factor's columns dense.
        seconds += (sweeps + 1) * 3e-11 * n * (width**2 - per_row**2)
        memory += 8.0 * min(n * width, 2**24) * (1 if family == "gaussian" else 4)
    return Cost(seconds, memory)


def errors_seconds(design: Design, shape: Shape, kind: StandardErrors) -> float:
    """What these errors add to classical ones."""
    if kind == "classical":
        return 0.0
    seconds, related = 1.5 * shape.regression + 3e-10 * shape.width**3, known_dependence(design)
    if related and kind == "hac" and related.times is not None:
        periods = int(related.times.max()) + 1
        prewhitened = periods >= PERIODS_PER_COEFFICIENT * shape.width
        seconds += 3 * shape._replace(n_rows=periods).regression
        seconds += prewhitened * 2.5e-9 * shape.width**3
    if related and kind == "cluster" and related.second_clusters is not None:
        seconds = 3 * seconds + 1e-7 * shape.n_rows
    elif related and kind == "cluster" and related.clusters is not None:
        sizes = np.bincount(related.clusters)
        width = shape.width + (0 if design.absorbed is None else min(design.absorbed.df, 150))
        if reduces_bias(sizes, width):
            seconds += 2 * shape.regression + 2e-4 * len(sizes)
            seconds += 6e-10 * width * float(np.square(np.minimum(sizes, width)).sum())
    return seconds


def separates(design: Design) -> bool:
    """Whether that is likely: a level has only one outcome, a column tells, or events are few."""
    if design.family in ("gaussian", "gamma"):
        return False
    y, binomial = design.y, design.family == "binomial"
    for factor in (v for v in design.encoding.variables if v.levels is not None):
        codes = design.cells.groups(factor.column).codes + 1
        sizes, events = np.bincount(codes), np.bincount(codes, y)
        if ((sizes > 0) & ((events == 0) | ((events == sizes) & binomial))).any():
            return True
    if not binomial:
        return False
    if min(y.sum(), (1 - y).sum()) < _FEW_EVENTS_A_COLUMN * design.n_columns:
        return design.trials is None and design.n_rows * design.n_columns <= _MOST_SMALL_CELLS
    classes = [rows[:: len(rows) // _PROBED_ROWS + 1] for rows in map(np.flatnonzero, (y, 1 - y))]
    for variable in (v for v in design.encoding.variables if v.numeric):
        low, high = sorted((design.values(variable, rows) for rows in classes), key=np.mean)
        if low.max() <= high.min() and low.min() < high.max():
            return True
    return False
