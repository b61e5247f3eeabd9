"""A table becomes one curve, one response and one row of covariates per subject."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from modelsieve.design import Design, regression_design
from modelsieve.errors import InputError
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.stats.functional.regression import Subjects
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.least_squares import reduce, solve
from modelsieve.tables.curves import CurveTable


@dataclass(frozen=True)
class Inputs:
    """Inputs holds the usable curves, sorted by value so that the table's order cannot matter.

    `used` numbers them among those `read`. `kept` marks the design's columns that are not aliased.
    """

    read: CurveTable
    design: Design
    used: Ints
    kept: Bools
    subjects: Subjects


def read_inputs(read: CurveTable, regression: RegressionSpec, table: pl.DataFrame) -> Inputs:
    design = regression_design(regression, table)
    rows = row_per_curve(read, design, "covariates")
    if len(rows) < design.n_rows:  # Levels and centres are those of the curves that are used.
        design = regression_design(regression, table, rows=rows)
    kept = np.ones(design.n_columns, bool)
    if design.n_rows > design.n_columns > 0:
        kept = solve(reduce(design.data)).kept[1:]
    used, curves = read.owners[rows], read.curves
    ends = curves.values[curves.starts[used]], curves.values[curves.starts[used + 1] - 1]
    order = np.lexsort((*ends, design.y))
    covariates, used = design.x[order][:, kept], used[order]
    binary = regression.family == "binomial"
    subjects = Subjects(curves.take(used), covariates, design.y[order], binary)
    return Inputs(read, design, used, kept, subjects)


def row_per_curve(read: CurveTable, design: Design, field: str) -> Ints:
    """Return, in order, each curve's first row that has all of the design's values.

    Curves with no readings are left out, and one whose rows differ in those values is refused.
    """
    rows: Ints = design.rows[np.r_[read.curves.counts, 0][read.owners[design.rows]] > 0]
    if read.ids is None:
        return rows
    _, firsts, owners = np.unique(read.owners[rows], return_index=True, return_inverse=True)
    for name, column in design.columns.items():
        values = column.alias("value").gather(rows)
        differs = values != values.gather(firsts[owners])
        if differs.any():
            at = differs.arg_true()[0]
            is_response = name == design.response.column
            raise InputError(
                f"{'response' if is_response else field}: column {name!r} must have one value per "
                f"curve, but rows {rows[firsts[owners[at]]] + 1} and {rows[at] + 1}, both of curve "
                f"{read.ids[int(read.owners[rows[at]])]!r}, differ."
            )
    return np.sort(rows[firsts])


def covariates_of(read: CurveTable, design: Design) -> tuple[Ints, Floats]:
    """Return the new curves that have every input, and their covariates."""
    rows = row_per_curve(read, design, "rows")
    return read.owners[rows], replace(design, rows=rows).x
