"""A large factor's columns, as they are and whitened, with no matrix of rows by levels.

Whitened, row i of occasion k is  aₖ·fᵢ + bₖ·mₖ + cₖ·pₖ.  The row f and the occasion's mean m are
sparse. The forecast p is not, but it follows  pₖ₊₁ = αₖ·pₖ + βₖ·mₖ.  So a product of two forecasts
unrolls into products with means, and no sum takes more than one sweep over the occasions.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numba import f8, i8
from scipy import sparse

from modelsieve.stats.kernel import Floats, Ints, kernel, lean, record
from modelsieve.stats.linear.mixed import Sparse

Csr: TypeAlias = "sparse.csr_array[np.float64]"

_FORGOTTEN = 1e-30
"""A forecast this small counts as 0, since arithmetic on subnormal numbers is slow."""
_FULL = 0.2
_OCCASIONS_AT_ONCE = 16


def summing(groups: Ints, weights: Floats, count: int) -> Csr:
    """The matrix that takes each group's weighted sum of rows."""
    shape = count, len(groups)
    return sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), shape).tocsr()


def _scaled(factors: Floats, rows: Csr) -> Csr:
    values = rows.data * np.repeat(factors, np.diff(rows.indptr))
    return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)


@dataclass(frozen=True)
class CodedColumns:
    """The matrix F, by the products that a search needs of it."""

    rows: Csr

    def times(self, matrix: Floats) -> Floats:
        is_full = self.rows.nnz > _FULL * math.prod(self.rows.shape)
        return np.asarray((self.rows.toarray() if is_full else self.rows) @ matrix)

    def transposed_times(self, matrix: Floats) -> Floats:
        return np.asarray(self.rows.T @ matrix)

    def combined(self, amounts: Csr) -> Csr:
        """amounts·F."""
        return amounts @ self.rows

    def gram(self, weights: Floats) -> Floats:
        return (self.rows.T @ _scaled(weights, self.rows)).toarray()

    def forms(self, matrix: Floats) -> Floats:
        """f·matrix·fᵀ for each row f, where the matrix is symmetric."""
        return Sparse.of(self.rows).forms(matrix)


class _Lines(NamedTuple):
    """A sparse matrix's line k has the entries from `starts[k]` up to `starts[k + 1]`."""

    starts: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: Csr) -> "_Lines":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


class _Forecaster(NamedTuple):
    means: _Lines
    alpha: Floats
    beta: Floats


@dataclass(frozen=True)
class WhitenedColumns(CodedColumns):
    """`codes` are the rows' occasions, and `averaging` makes the `means` of them."""

    codes: Ints
    averaging: Csr
    means: Csr
    a: Floats
    b: Floats
    c: Floats
    alpha: Floats
    beta: Floats

    def times(self, matrix: Floats) -> Floats:
        means = np.asarray(self.means @ matrix)
        shared = self.b[:, None] * means
        if self._looks_back:
            shared += self.c[:, None] * _before(self.alpha, self.beta[:, None] * means)
        return np.asarray(self._own @ matrix + shared.take(self.codes, axis=0))

    def transposed_times(self, matrix: Floats) -> Floats:
        totals = np.asarray(self._members @ matrix)
        shared = self.b[:, None] * totals
        if self._looks_back:
            shared += self.beta[:, None] * _after(self.alpha, self.c[:, None] * totals)
        return np.asarray(self._own.T @ matrix + self.means.T @ shared)

    def combined(self, amounts: Csr) -> Csr:
        totals = sparse.csr_array(self._members @ amounts.T)
        near = amounts @ self._own + _scaled(self.b, totals).T @ self.means
        if not self._looks_back:
            return near
        return near + sparse.csr_array(self._with_forecasts(_scaled(self.c, totals)))

    def gram(self, weights: Floats) -> Floats:
        a, b, c, alpha, beta, means = self.a, self.b, self.c, self.alpha, self.beta, self.means
        sums, totals = self._members @ _scaled(weights, self.rows), np.bincount(self.codes, weights)
        later = _after(alpha**2, (totals * c**2)[:, None])[:, 0]
        with_means = _scaled(a * b, sums) + _scaled((totals * b**2 + later * beta**2) / 2, means)
        half = (with_means.T @ means + self._own.T @ _scaled(weights / 2, self._own)).toarray()
        if self._looks_back:
            of_means = totals * b * c + later * alpha * beta
            half += self._with_forecasts(_scaled(a * c, sums) + _scaled(of_means, means))
        return np.asarray(half + half.T)

    def forms(self, matrix: Floats) -> Floats:
        a, b, c, alpha, beta, codes = self.a, self.b, self.c, self.alpha, self.beta, self.codes
        fm, fp = _forms(
            self._forecaster, _Lines.of(self._members), _Lines.of(self.rows),
            np.ascontiguousarray(matrix),
        )  # fmt: skip
        mm, mp = self.averaging @ fm, self.averaging @ fp
        pp = _before(alpha**2, (2 * alpha * beta * mp + beta**2 * mm)[:, None])[:, 0]
        shared = b**2 * mm + 2 * b * c * mp + c**2 * pp
        own = a[codes] * super().forms(matrix) + 2 * (b[codes] * fm + c[codes] * fp)
        return np.asarray(a[codes] * own + shared[codes])

    @cached_property
    def _own(self) -> Csr:
        return _scaled(self.a[self.codes], self.rows)

    @cached_property
    def _members(self) -> Csr:
        return summing(self.codes, np.ones(len(self.codes)), len(self.a))

    @cached_property
    def _looks_back(self) -> bool:
        return bool(self.beta.any())

    @cached_property
    def _forecaster(self) -> _Forecaster:
        return _Forecaster(_Lines.of(self.means), self.alpha, self.beta)

    def _with_forecasts(self, amounts: Csr) -> Floats:
        """amountsᵀ·P, for amounts with a line for each occasion."""
        out = np.zeros((amounts.shape[1], self.rows.shape[1]))
        if len(used := np.flatnonzero(np.diff(amounts.indptr))):
            fresh = np.flatnonzero(np.append(True, self.alpha[: used[0]] == 0))[-1]
            _add_forecasts(self._forecaster, _Lines.of(amounts), fresh, used[-1] + 1, out)
        return out


@dataclass(frozen=True)
class RewhitenedColumns(CodedColumns):
    """Whitened again, over few occasions: `stretch` times an `inner` row, plus a `shared` one."""

    inner: CodedColumns
    codes: Ints
    stretch: Floats
    shared: Floats

    def times(self, matrix: Floats) -> Floats:
        own = self.stretch[:, None] * self.inner.times(matrix)
        return np.asarray(own + (self.shared @ matrix).take(self.codes, axis=0))

    def transposed_times(self, matrix: Floats) -> Floats:
        own = self.inner.transposed_times(self.stretch[:, None] * matrix)
        return np.asarray(own + self.shared.T @ np.asarray(self._members @ matrix))

    def combined(self, amounts: Csr) -> Csr:
        own = self.inner.combined(sparse.csr_array(amounts * self.stretch))
        return own + sparse.csr_array(np.asarray((amounts @ self._members.T) @ self.shared))

    def gram(self, weights: Floats) -> Floats:
        sums = self.inner.combined(summing(self.codes, weights * self.stretch, len(self.shared)))
        totals = np.bincount(self.codes, weights)[:, None]
        half = self.shared.T @ (sums.toarray() + totals * self.shared / 2)
        return np.asarray(self.inner.gram(weights * self.stretch**2) + half + half.T)

    def forms(self, matrix: Floats) -> Floats:
        through, across = matrix @ self.shared.T, np.empty(len(self.codes))
        for first in range(0, len(self.shared), _OCCASIONS_AT_ONCE):
            products = self.inner.times(through[:, first : first + _OCCASIONS_AT_ONCE])
            rows = self._members[first : first + _OCCASIONS_AT_ONCE].indices
            across[rows] = products[rows, self.codes[rows] - first]
        own = self.stretch * (self.stretch * self.inner.forms(matrix) + 2 * across)
        return np.asarray(own + np.einsum("kj,jk->k", self.shared, through)[self.codes])

    @cached_property
    def _members(self) -> Csr:
        return summing(self.codes, np.ones(len(self.codes)), len(self.shared))


@kernel("(f8[::1], f8[:, :])")
def _before(decay: Floats, values: Floats) -> Floats:
    """yₖ₊₁ = decayₖ·yₖ + valuesₖ, from y₀ = 0."""
    out = np.zeros(values.shape)
    for k in range(len(values) - 1):
        for j in range(values.shape[1]):
            out[k + 1, j] = decay[k] * out[k, j] + values[k, j]
    return out


def _after(decay: Floats, values: Floats) -> Floats:
    """The transpose of `_before`."""
    return _before(decay[::-1].copy(), values[::-1])[::-1]


@lean()
def _advance(forecaster: _Forecaster, k: int, forecast: Floats) -> None:
    means, alpha = forecaster.means, forecaster.alpha[k]
    for j in range(len(forecast)):
        forecast[j] = alpha * forecast[j] if abs(forecast[j]) > _FORGOTTEN else 0.0
    for at in range(means.starts[k], means.starts[k + 1]):
        forecast[means.columns[at]] += forecaster.beta[k] * means.values[at]


_LINES = record(_Lines, starts=i8[::1], columns=i8[::1], values=f8[::1])
_FORECASTER = record(_Forecaster, means=_LINES, alpha=f8[::1], beta=f8[::1])


@kernel((_FORECASTER, _LINES, i8, i8, f8[:, ::1]))
def _add_forecasts(
    forecaster: _Forecaster, amounts: _Lines, first: int, stop: int, out: Floats
) -> None:
    """Nothing before the `first` occasion bears on its forecast."""
    forecast = np.zeros(out.shape[1])
    for k in range(first, stop):
        for at in range(amounts.starts[k], amounts.starts[k + 1]):
            line, amount = amounts.columns[at], amounts.values[at]
            for j in range(len(forecast)):
                out[line, j] += amount * forecast[j]
        _advance(forecaster, k, forecast)


@kernel((_FORECASTER, _LINES, _LINES, f8[:, ::1]))
def _forms(
    forecaster: _Forecaster, members: _Lines, rows: _Lines, matrix: Floats
) -> tuple[Floats, Floats]:
    """f·matrix·mᵀ and f·matrix·pᵀ, for each row."""
    fm, fp = np.zeros(len(members.columns)), np.zeros(len(members.columns))
    means, forecast = forecaster.means, np.zeros(len(matrix) * forecaster.beta.any())
    for k in range(len(forecaster.beta)):
        for i in members.columns[members.starts[k] : members.starts[k + 1]]:
            for at in range(rows.starts[i], rows.starts[i + 1]):
                line, with_mean, with_forecast = rows.columns[at], 0.0, 0.0
                for other in range(means.starts[k], means.starts[k + 1]):
                    with_mean += matrix[line, means.columns[other]] * means.values[other]
                for j in range(len(forecast)):
                    with_forecast += matrix[line, j] * forecast[j]
                fm[i] += rows.values[at] * with_mean
                fp[i] += rows.values[at] * with_forecast
        if len(forecast):
            _advance(forecaster, k, forecast)
    return fm, fp
