"""The design matrix, written a block of rows at a time from the table's own columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from modelsieve.design.encoding import Encoding, Variable
from modelsieve.design.imputation import Filled
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.matrix import CodedColumns
from modelsieve.stats.splines import natural_splines
from modelsieve.tables.cells import ALL, Cells

_LEAST_CODED_WIDTH = 12
"""From this many columns a term's products are quicker through its codes than through BLAS."""
_LEAST_CODED_FLOPS = 2e7
"""A fit of less arithmetic takes a millisecond, and is left to QR on dense columns."""
_FURTHEST_CODED = 1e4
"""The times its range that a number may lie from 0, and still be coded at a loss of four digits."""


@dataclass(frozen=True)
class Matrix:
    """An encoding applied to cells. An imputed cell gives each variable its expected value."""

    encoding: Encoding
    cells: Cells

    def whole(self) -> Floats:
        x = np.empty((len(self.cells) * self.encoding.lines, self.encoding.n_columns), order="F")
        self.fill(x, ALL)
        return x

    def fill(self, out: Floats, rows: slice) -> None:
        """Write a slice of the rows' lines into `out`."""
        if self.encoding.classes:
            self._fill_lines(out, rows)
            return
        starts, in_block = self.encoding.starts, self.in_block
        if in_block and len(out):
            out[:, [starts[t] for t in in_block]] = self.cells.block(list(in_block.values()), rows)
        for t, term in enumerate(self.encoding.terms):
            if t in in_block:
                continue
            start, stop = starts[t], starts[t + 1]
            if any(variable.has_basis for variable in term):
                out[:, start:stop] = row_products([self._columns(v, rows) for v in term])
            elif len(term) == 1 and term[0].levels is None:
                out[:, start] = self.values(term[0], rows)
            else:
                self._fill_cells(out[:, start:stop], term, rows)

    def _fill_lines(self, out: Floats, lines: slice) -> None:
        count, first = self.encoding.lines, lines.start or 0
        rows = slice(first // count, -(-(first + len(out)) // count))
        plain = np.empty((rows.stop - rows.start, len(self.encoding.origin)), order="F")
        self._plain.fill(plain, rows)
        plain -= self.encoding.origin
        out[:] = 0.0
        for k in range(count):
            own, skipped = out[(k - first) % count :: count, k::count], k < first % count
            own[:] = plain[skipped : skipped + len(own)]

    @cached_property
    def _plain(self) -> "Matrix":
        return Matrix(self.encoding.plain, self.cells)

    @cached_property
    def in_block(self) -> dict[int, str]:
        """Return the terms of a wide table that are plain columns with no gaps, by position."""
        if not self.cells.is_wide:
            return {}
        full = self.cells.full_numbers
        return {
            t: term[0].column
            for t, term in enumerate(self.encoding.terms)
            if term[0].column in full and term == (Variable(term[0].column),)
        }

    def columns(self) -> list[Floats]:
        """Return X a column at a time, each the table's own array where that serves."""
        columns: list[Floats] = []
        for t, (variable, *rest) in enumerate(self.encoding.terms):
            if rest or variable.levels or variable.has_basis:
                columns += list(Matrix(self.encoding.subset([t]), self.cells).whole().T)
            else:
                columns.append(np.ascontiguousarray(self.values(variable)))
        return columns

    def large_terms(self) -> list[int]:
        """Return the terms that are quicker as one entry a row than as dense columns."""
        n, encoding = len(self.cells), self.encoding
        if (
            encoding.classes
            or n <= encoding.n_columns + 2
            or n * encoding.n_columns**2 < _LEAST_CODED_FLOPS
        ):
            return []
        return [
            t
            for t in np.flatnonzero(np.diff(encoding.starts) >= _LEAST_CODED_WIDTH).tolist()
            if all(map(self._can_be_coded, encoding.terms[t]))
        ]

    def _can_be_coded(self, variable: Variable) -> bool:
        """Say whether a variable can be in a coded term, whose columns are never centred."""
        if variable.has_basis:
            return False
        if variable.levels is not None:
            return variable.subject not in self.unseen
        values = self.values(variable)
        return bool(np.abs(values).max() <= _FURTHEST_CODED * np.ptp(values))

    def coded(self, terms: Sequence[int]) -> CodedColumns:
        """Return the columns of these large terms, as one entry a row for each term."""
        n = len(self.cells)
        columns, values, width = np.empty((n, len(terms)), np.int64), np.empty((n, len(terms))), 0
        for k, t in enumerate(terms):
            cell, values[:, k], _ = self._cells_of(self.encoding.terms[t], ALL)
            columns[:, k] = cell + width
            width += self.encoding.starts[t + 1] - self.encoding.starts[t]
        entries = values.ravel(), columns.ravel(), np.arange(n + 1) * len(terms)
        return CodedColumns(sparse.csr_array(entries, (n, width)))

    def values(self, variable: Variable, at: slice | Ints = ALL) -> Floats:
        """Return a variable that is no factor, before any spline. The array may be read-only."""
        if variable.indicator:
            return np.asarray(self.cells.empty(variable.column)[at], np.float64)
        values = self.cells.numbers(variable.column, at)
        if variable.log:
            values = np.log(values)
        elif variable.degree > 1:
            values = np.power(values, variable.degree, dtype=np.float64)
        if self.encoding.imputation is None or not (gaps := np.isnan(values)).any():
            return values
        values, filled = values.copy(), self._filled[variable.column]
        which = np.searchsorted(filled.at, self._positions(at)[gaps])
        values[gaps] = _expected(variable, filled.mean[which], filled.variance[which], filled.log)
        return values

    @cached_property
    def imputed_rows(self) -> Bools:
        imputed = np.zeros(len(self.cells), bool)
        for variable in self.encoding.variables if self.encoding.imputation else ():
            if not variable.indicator:
                imputed[self.cells.gaps(variable.column)] = True
        return imputed

    def imputation_variance(self, coefficients: Floats) -> Floats:
        """Return what imputed cells add to the variance of each row's x·b, by the delta method."""
        encoding, coefficients = self.encoding, np.nan_to_num(coefficients)
        if encoding.imputation is None:
            return np.zeros(len(self.cells))
        slopes: dict[str, Floats] = {}
        for t, term in enumerate(encoding.terms):
            own = coefficients[encoding.starts[t] : encoding.starts[t + 1]]
            for variable in term if own.any() else ():
                if variable.numeric and variable.column in self._filled:
                    filled = self._filled[variable.column]
                    factors = [
                        _slopes(v, filled) if v is variable else self._columns(v, filled.at)
                        for v in term
                    ]
                    slope = row_products(factors) @ own
                    slopes[variable.column] = slopes.get(variable.column, 0.0) + slope
        return encoding.imputation.variance(self.cells, slopes)

    @cached_property
    def unseen_rows(self) -> Bools:
        """The rows that have a level which the encoding lacks."""
        rows = np.zeros(len(self.cells), bool)
        for variable in self.encoding.variables:
            if variable.levels is not None:
                rows |= self._codes(variable) < 0
        return rows

    @cached_property
    def unseen(self) -> dict[str, list[str]]:
        """Each factor's levels that the encoding lacks."""
        unseen = {}
        for variable in self.encoding.variables:
            if variable.levels is not None and (new := self._codes(variable) < 0).any():
                groups = self.cells.groups(variable.subject)
                levels = groups.levels
                unseen[variable.subject] = [levels[code] for code in np.unique(groups.codes[new])]
        return unseen

    @cached_property
    def _filled(self) -> dict[str, Filled]:
        if self.encoding.imputation is None:
            return {}
        names = {variable.column for variable in self.encoding.variables if variable.numeric}
        return self.encoding.imputation.fill(self.cells, names)

    def _positions(self, at: slice | Ints) -> Ints:
        return np.arange(*at.indices(len(self.cells))) if isinstance(at, slice) else at

    def _codes(self, factor: Variable) -> Ints:
        assert factor.levels is not None
        return self.cells.codes(factor.subject, factor.levels)

    def _columns(self, variable: Variable, at: slice | Ints) -> Floats:
        if variable.levels is None:
            return _basis(variable, self.values(variable, at))
        codes = self._codes(variable)[at]
        columns = (codes[:, None] == np.arange(variable.skip, len(variable.levels))).astype(float)
        columns[codes < 0] = self.encoding.average_level(variable)
        if variable.centred:
            columns -= self.encoding.average_level(variable)
        return np.asarray(columns)

    def _cells_of(self, term: tuple[Variable, ...], rows: slice) -> tuple[Ints, Floats, Bools]:
        """Return each row's column in the term, its value there, and whether a level is unseen.

        The column is the row's cell of the term's factors, and the value its numbers' product.
        """
        count = len(self.cells.rows[rows])
        value, cell, unseen = np.ones(count), np.zeros(count, np.int64), np.zeros(count, bool)
        for variable in term:
            if variable.levels is None:
                value *= self.values(variable, rows)
                continue
            codes = self._codes(variable)[rows]
            unseen |= codes < 0
            value[codes < variable.skip] = 0.0
            cell = cell * variable.width + np.maximum(codes - variable.skip, 0)
        return cell, value, unseen

    def _fill_cells(self, out: Floats, term: tuple[Variable, ...], rows: slice) -> None:
        first, *rest = term
        if out.shape[1] < _LEAST_CODED_WIDTH and not rest and first.subject not in self.unseen:
            codes = self._codes(first)[rows]
            out.T[:] = codes == np.arange(first.skip, first.skip + out.shape[1])[:, None]
            return
        cell, value, unseen = self._cells_of(term, rows)
        out[:] = 0.0
        out[np.arange(len(out)), cell] = value
        if unseen.any():
            at = self._positions(rows)[unseen]
            out[unseen] = row_products([self._columns(variable, at) for variable in term])


def _basis(variable: Variable, values: Floats) -> Floats:
    if variable.curve is not None:
        return variable.curve.columns(values)
    if variable.knots is None:
        return values[:, None]
    return natural_splines(values, np.array(variable.knots))


def row_products(factors: Sequence[Floats]) -> Floats:
    """Return, row by row, every product of one column from each matrix."""
    products, *rest = factors
    for factor in rest:
        width = products.shape[1] * factor.shape[1]
        products = (products[:, :, None] * factor[:, None, :]).reshape(len(factor), width)
    return products


def _expected(variable: Variable, mean: Floats, variance: Floats, log: bool) -> Floats:
    """Return the variable's mean if its column is normal, or with `log` lognormal."""
    if variable.log:
        return mean
    if log:
        return np.exp(variable.degree * mean + variable.degree**2 * variance / 2)
    lower, moment = np.ones_like(mean), mean
    for k in range(1, variable.degree):
        lower, moment = moment, mean * moment + k * variance * lower
    return moment


def _slopes(variable: Variable, filled: Filled) -> Floats:
    """Return how the variable's columns move with its imputed cells, over a standard deviation."""
    step = np.sqrt(filled.variance)
    above, below = (
        _basis(variable, _expected(variable, mean, filled.variance, filled.log))
        for mean in (filled.mean + step, filled.mean - step)
    )
    return np.asarray((above - below) / np.where(step > 0, 2 * step, 1)[:, None])
