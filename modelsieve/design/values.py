"""A column's values as numbers, and whether a term can use them."""

import numpy as np
import polars as pl

from modelsieve.design.encoding import Variable
from modelsieve.errors import InputError
from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import empty_cells
from modelsieve.tables.columns import as_numbers, require_numeric, unnamed

LARGEST = 1e60
"""Beyond this size, and below its inverse, weighted sums of squares could leave a float's range."""


def check_values(column: pl.Series, variable: Variable, rows: Ints, field: str) -> float:
    """Refuse text, and values with no logarithm or too large to square. Return the largest size."""
    if column.has_nulls():
        rows = rows[~empty_cells(unnamed(column))[rows]]
    if not len(rows):
        return 0.0
    if not variable.date:
        require_numeric(column, field)
    elif not column.dtype.is_temporal():
        raise InputError(f"{field}: column {column.name!r} needs dates, such as 2024-01-31.")
    values = as_numbers(column, rows)
    low, high = float(values.min()), float(values.max())

    def refuse(at: np.intp, problem: str) -> InputError:
        cell = f"column {variable.column!r} holds {values[at]:g} in row {rows[at] + 1}"
        return InputError(f"{field}: {cell}, {problem}")

    if variable.log:
        if low <= 0:
            problem = "which has no logarithm. Use the column as it is, or leave out such rows."
            raise refuse(np.argmax(values <= 0), problem)
        return float(np.abs(np.log([low, high])).max())
    size = max(-low, high)
    if size > LARGEST ** (1 / variable.degree):
        problem = f"which makes {variable.names[0]} larger than {LARGEST:g}. Rescale the column."
        raise refuse(np.argmax(np.abs(values)), problem)
    return size**variable.degree
