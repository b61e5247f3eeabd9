"""The design matrix, written a block of rows at a time from the table's own columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from modelsieve.design.encoding import (
    Encoding,
    Variable,
    as_variable,
    learn_encoding,
    level_names,
)
from modelsieve.design.values import check_values
from modelsieve.errors import InputError
from modelsieve.schemas.terms import Response, Term, column_of, parts
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.least_squares import Data
from modelsieve.tables.columns import as_numbers, find_column, unnamed

ALL = slice(None)


@dataclass(frozen=True)
class Design:
    """X, y and the weights on the rows that have every value.

    `rows` are those rows' positions in the table, from 0 and rising. `x` is the whole matrix;
    `data` gives it in blocks, for the least-squares core and for tall tables.
    """

    encoding: Encoding
    response: Variable | None
    weights_column: str | None
    rows: Ints
    n_dropped: int
    columns: Mapping[str, pl.Series]

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_columns(self) -> int:
        return self.encoding.n_columns

    @property
    def labels(self) -> tuple[str, ...]:
        return self.encoding.labels

    @cached_property
    def x(self) -> Floats:
        """Rows by columns in Fortran order, with no column of ones."""
        x = np.empty((self.n_rows, self.n_columns), order="F")
        self.fill(x, ALL)
        return x

    @cached_property
    def y(self) -> Floats:
        assert self.response is not None
        return np.array(self.values(self.response), np.float64)

    @cached_property
    def weights(self) -> Floats | None:
        if self.weights_column is None:
            return None
        return np.array(self.values(Variable(self.weights_column)), np.float64)

    @property
    def data(self) -> Data:
        def fill(out: Floats, rows: slice) -> None:
            self.fill(out[:, :-1], rows)
            out[:, -1] = self.y[rows]

        return Data(self.n_rows, self.n_columns, fill, self.weights, self.encoding.intercept)

    def subset(self, terms: Sequence[int]) -> "Design":
        """The same rows with only the terms at these positions."""
        return replace(self, encoding=self.encoding.subset(terms))

    def fill(self, out: Floats, rows: slice) -> None:
        """Write a slice of X's rows into `out`."""
        for term, start in zip(self.encoding.terms, self.encoding.starts, strict=False):
            if len(term) == 1 and term[0].levels is None:
                out[:, start] = self.values(term[0], rows)
            else:
                self._fill_product(out[:, start:], term, rows)

    def values(self, variable: Variable, rows: slice = ALL) -> Floats:
        """A numeric variable on a slice of the design's rows. The array may be read-only."""
        values = as_numbers(self.columns[variable.column], self.rows[rows])
        if variable.log:
            return np.log(values, dtype=np.float64)
        if variable.degree > 1:
            return np.power(values, variable.degree, dtype=np.float64)
        return values

    def _fill_product(self, out: Floats, term: tuple[Variable, ...], rows: slice) -> None:
        """Each row has one cell of the term's factors, which holds the product of its numbers."""
        value, cell, width = np.ones(len(out)), np.zeros(len(out), np.int64), 1
        for variable in term:
            if variable.levels is None:
                value *= self.values(variable, rows)
                continue
            level = self._codes[variable.column][rows] - variable.skip
            value[level < 0] = 0.0
            cell = cell * variable.width + np.maximum(level, 0)
            width *= variable.width
        out[:, :width] = 0.0
        out[np.arange(len(out)), cell] = value

    @cached_property
    def _codes(self) -> dict[str, Ints]:
        """Each factor's level on each row, as a position among its levels."""
        factors = {v.column: v.levels for term in self.encoding.terms for v in term if v.levels}
        codes = {}
        for name, levels in factors.items():
            values = level_names(self.columns[name].gather(self.rows))
            coded = values.cast(pl.Enum(levels), strict=False).to_physical()
            if coded.has_nulls():
                at = coded.is_null().arg_true()[0]
                known = ", ".join(map(repr, levels[:20])) + (", ..." if len(levels) > 20 else "")
                raise InputError(
                    f"rows: column {name!r} has the level {values[at]!r} in row "
                    f"{self.rows[at] + 1}, which the fit never saw. Its levels are {known}."
                )
            codes[name] = coded.to_numpy().astype(np.int64)
        return codes


def build_design(
    table: pl.DataFrame,
    response: Response | None,
    predictors: Sequence[Term] | None,
    weights: str | None = None,
    *,
    intercept: bool = True,
    rows: Ints | None = None,
) -> Design:
    """The design of checked terms. It copies no column until its matrix is asked for.

    Rows that miss any value, or weigh nothing, are dropped. `rows` narrows it to those positions.
    """
    terms = predictors or []
    names = [column_of(part) for term in terms for part in parts(term)]
    names += [column_of(name) for name in (response, weights) if name is not None]
    columns = {name: unnamed(table.get_column(name)) for name in names}
    used = _complete_rows(columns.values(), table.height)
    if weights is not None:
        used = used[as_numbers(columns[weights], used) > 0]
    n_dropped = table.height - len(used)
    if rows is not None:
        used = used[np.isin(used, rows)]
    encoding = learn_encoding(terms, columns, used if len(used) < len(table) else None, intercept)
    target = None if response is None else as_variable(response)
    return Design(encoding, target, weights, used, n_dropped, columns)


def apply_encoding(encoding: Encoding, table: pl.DataFrame) -> Design:
    """The design of new rows, with no response. Its `rows` leave out those that miss an input."""
    try:
        found = {name: find_column(table, name, "rows") for name in encoding.inputs}
    except InputError as error:
        needed = ", ".join(map(repr, encoding.inputs[:20])) + ", ..." * (len(encoding.inputs) > 20)
        raise InputError(f"{error} The model needs {needed}.") from None
    columns = {name: unnamed(column) for name, column in found.items()}
    rows = _complete_rows(columns.values(), table.height)
    for term in encoding.terms:
        for variable in term:
            if variable.levels is None:
                check_values(found[variable.column], variable, rows, "rows")
    return Design(encoding, None, None, rows, table.height - len(rows), columns)


def _complete_rows(columns: Iterable[pl.Series], height: int) -> Ints:
    complete = None
    for column in columns:
        if column.has_nulls():
            complete = column.is_not_null() if complete is None else complete & column.is_not_null()
    return np.arange(height) if complete is None else np.flatnonzero(complete.to_numpy())
