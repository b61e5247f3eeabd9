"""A table becomes one curve, one response and one row of covariates per subject."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from modelsieve.design import Design, build_design
from modelsieve.errors import InputError
from modelsieve.schemas.fam import FamSpec
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.least_squares import reduce, solve
from modelsieve.tables.curves import CurveTable, read_curves


@dataclass(frozen=True)
class Inputs:
    """The usable curves, in an order that their values decide, so the table's order cannot matter.

    `used` numbers them among those `read`. `kept` marks the design's columns that are not aliased.
    """

    read: CurveTable
    design: Design
    used: Ints
    kept: Bools
    curves: Curves
    covariates: Floats
    y: Floats


def read_inputs(spec: FamSpec, table: pl.DataFrame) -> Inputs:
    read = read_curves(spec.curves, table)
    whole = build_design(table, spec.response, spec.covariates)
    rows = row_per_curve(read, whole, "covariates")
    design = build_design(table, spec.response, spec.covariates, rows=rows)
    kept = np.ones(design.n_columns, bool)
    if design.n_rows > design.n_columns > 0:
        kept = solve(reduce(design.data)).kept[1:]
    used, curves = read.owners[rows], read.curves
    ends = curves.values[curves.starts[used]], curves.values[curves.starts[used + 1] - 1]
    order = np.lexsort((*ends, design.y))
    covariates, used = design.x[order][:, kept], used[order]
    return Inputs(read, design, used, kept, curves.take(used), covariates, design.y[order])


def row_per_curve(read: CurveTable, design: Design, field: str) -> Ints:
    """For each curve with readings, the first row that has all of the design's values. Rising."""
    rows: Ints = design.rows[np.r_[read.curves.counts, 0][read.owners[design.rows]] > 0]
    if read.ids is None:
        return rows
    _, firsts, owners = np.unique(read.owners[rows], return_index=True, return_inverse=True)
    for name, column in design.columns.items():
        values = column.alias("value").gather(rows)
        differs = values != values.gather(firsts[owners])
        if differs.any():
            at = differs.arg_true()[0]
            is_response = design.response is not None and name == design.response.column
            raise InputError(
                f"{'response' if is_response else field}: column {name!r} must have one value per "
                f"curve, but rows {rows[firsts[owners[at]]] + 1} and {rows[at] + 1}, both of curve "
                f"{read.ids[int(read.owners[rows[at]])]!r}, differ."
            )
    return np.sort(rows[firsts])


def covariates_of(read: CurveTable, design: Design) -> tuple[Ints, Floats]:
    """The new curves that have every input, and their covariates."""
    rows = row_per_curve(read, design, "rows")
    return read.owners[rows], replace(design, rows=rows).x
