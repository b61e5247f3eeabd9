"""Coded columns after whitening, with no matrix of rows by levels.

Whitened, row i of occasion k is  aₖ·fᵢ + bₖ·mₖ + cₖ·pₖ.  The row f and the occasion's mean m are
sparse. The forecast p is not, but it follows  pₖ₊₁ = αₖ·pₖ + βₖ·mₖ.  So a product of two forecasts
unrolls into products with means, and no sum takes more than one sweep over the occasions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import f8, i8
from scipy import sparse

from modelsieve.stats.kernel import Floats, Ints, kernel, lean, record
from modelsieve.stats.linear.matrix import (
    CodedColumns,
    Csr,
    dense_if_full,
    dummies,
    entries,
    scale_rows,
    summing,
)

_FORGOTTEN = 1e-30
"""A forecast this small counts as 0, since arithmetic on subnormal numbers is slow."""


class _Forecaster(NamedTuple):
    """The occasions' means, as `entries` gives them, and the α and β of the recursion."""

    starts: Ints
    columns: Ints
    values: Floats
    alpha: Floats
    beta: Floats


@dataclass(frozen=True)
class WhitenedColumns(CodedColumns):
    """The `inner` columns f, whitened. They may have been whitened before, along other occasions.

    `codes` are the rows' occasions, and `averaging` takes each occasion's mean of its rows. `rows`
    are still the columns before any whitening.
    """

    inner: CodedColumns
    codes: Ints
    averaging: Csr
    means: Csr
    a: Floats
    b: Floats
    c: Floats
    alpha: Floats
    beta: Floats

    in_blocks = False

    def take(self, rows: slice | Ints) -> Csr:
        positions = np.arange(len(self.codes))[rows]
        return self.combined(dummies(positions, len(self.codes)))

    def combined(self, amounts: Csr) -> Csr:
        totals = sparse.csr_array(self._members @ amounts.T)
        own = self.inner.combined(sparse.csr_array(amounts * self.a[self.codes]))
        shared = scale_rows(self.b, totals).T @ dense_if_full(self.means)
        if self._looks_back:
            shared = shared + self._with_forecasts(scale_rows(self.c, totals))
        return sparse.csr_array(own + sparse.csr_array(shared))

    def times(self, matrix: Floats) -> Floats:
        columns = matrix.reshape(len(matrix), -1)
        means = np.asarray(self.means @ columns)
        shared = self.b[:, None] * means
        if self._looks_back:
            shared += self.c[:, None] * _before(self.alpha, self.beta[:, None] * means)
        product = self.a[self.codes, None] * self.inner.times(columns)
        product += shared.take(self.codes, axis=0)
        return np.reshape(product, (len(product), *matrix.shape[1:]))

    def transposed_times(self, matrix: Floats) -> Floats:
        columns = np.ascontiguousarray(matrix.reshape(len(matrix), -1))
        totals = np.asarray(self._members @ columns)
        shared = self.b[:, None] * totals
        if self._looks_back:
            shared += self.beta[:, None] * _after(self.alpha, self.c[:, None] * totals)
        product = self.inner.transposed_times(self.a[self.codes, None] * columns)
        product += self.means.T @ shared
        return product.reshape(len(product), *matrix.shape[1:])

    def add_gram(self, weights: Floats, places: Ints, gram: Floats) -> None:
        a, b, c, alpha, beta, means = self.a, self.b, self.c, self.alpha, self.beta, self.means
        self.inner.add_gram(weights * a[self.codes] ** 2, places, gram)
        sums = self.inner.combined(summing(self.codes, weights * a[self.codes], len(a)))
        totals = np.bincount(self.codes, weights, len(a))
        # All later occasions together give the square of the next forecast this weight.
        later = _after(alpha**2, (totals * c**2)[:, None])[:, 0]
        # The rest of the Gram matrix is `half` plus its transpose.
        with_means = scale_rows(b, sums) + scale_rows((totals * b**2 + later * beta**2) / 2, means)
        half = dense_if_full(with_means).T @ dense_if_full(means)
        if self._looks_back:
            of_means = totals * b * c + later * alpha * beta
            half = half + self._with_forecasts(scale_rows(c, sums) + scale_rows(of_means, means))
        half = half if isinstance(half, np.ndarray) else half.toarray()
        gram[np.ix_(places, places)] += half + half.T

    def forms(self, matrix: Floats) -> Floats:
        # Each pair of letters stands for the product of those two rows through the matrix.
        a, b, c, alpha, beta, codes = self.a, self.b, self.c, self.alpha, self.beta, self.codes
        if isinstance(self.inner, WhitenedColumns):
            # Its rows are dense, but a second whitening has few enough occasions to write out.
            means = np.asarray(dense_if_full(self.means) @ matrix)
            fm = self.inner._paired(means, codes)
            fp = self.inner._paired(_before(alpha, beta[:, None] * means), codes)
        else:
            fm, fp = self._with_occasions(self.inner.rows, matrix)
        mm, mp = self.averaging @ fm, self.averaging @ fp
        pp = _before(alpha**2, (2 * alpha * beta * mp + beta**2 * mm)[:, None])[:, 0]
        shared = b**2 * mm + 2 * b * c * mp + c**2 * pp
        own = a[codes] * self.inner.forms(matrix) + 2 * (b[codes] * fm + c[codes] * fp)
        return np.asarray(a[codes] * own + shared[codes])

    def _paired(self, vectors: Floats, which: Ints) -> Floats:
        """Return the product of each whitened row i with the vector `which[i]`."""
        own, codes = self.inner.take(slice(None)).tocoo(), self.codes
        with_own = np.bincount(own.row, own.data * vectors[which[own.row], own.col], len(codes))
        with_mean, with_forecast = self._with_occasions(dummies(which, len(vectors)), vectors)
        shared = self.b[codes] * with_mean + self.c[codes] * with_forecast
        return np.asarray(self.a[codes] * with_own + shared)

    def _with_occasions(self, rows: Csr, matrix: Floats) -> Floats:
        """Return r·matrix·mᵀ above r·matrix·pᵀ, for each of these rows r and its occasion."""
        out, matrix = np.zeros((2, len(self.codes))), np.ascontiguousarray(matrix)
        first_members, members, _ = entries(self._members)
        _add_forms(self._forecaster, first_members, members, *entries(rows), matrix, out)
        return out

    def _with_forecasts(self, amounts: Csr) -> Floats:
        """Return amountsᵀ·P, for amounts with a row for each occasion."""
        out = np.zeros((amounts.shape[1], self.means.shape[1]))
        used = np.flatnonzero(np.diff(amounts.indptr))
        if len(used):
            # Start where the recursion last forgot its past, as at the start of a cluster.
            fresh = np.flatnonzero(np.append(True, self.alpha[: used[0]] == 0))[-1]
            _add_forecasts(self._forecaster, *entries(amounts), fresh, used[-1] + 1, out)
        return out

    @cached_property
    def _members(self) -> Csr:
        return summing(self.codes, np.ones(len(self.codes)), len(self.a))

    @cached_property
    def _looks_back(self) -> bool:
        return bool(self.beta.any())

    @cached_property
    def _forecaster(self) -> _Forecaster:
        return _Forecaster(*entries(self.means), self.alpha, self.beta)


@kernel("(f8[::1], f8[:, :])")
def _before(decay: Floats, values: Floats) -> Floats:
    """Return y, where yₖ₊₁ = decayₖ·yₖ + valuesₖ and y₀ = 0."""
    out = np.zeros(values.shape)
    for k in range(len(values) - 1):
        for j in range(values.shape[1]):
            out[k + 1, j] = decay[k] * out[k, j] + values[k, j]
    return out


def _after(decay: Floats, values: Floats) -> Floats:
    """Apply the transpose of `_before`."""
    return _before(decay[::-1].copy(), values[::-1])[::-1]


@lean()
def _advance(forecaster: _Forecaster, k: int, forecast: Floats) -> None:
    """Turn occasion k's forecast into the next one's."""
    alpha = forecaster.alpha[k]
    for j in range(len(forecast)):
        forecast[j] = alpha * forecast[j] if abs(forecast[j]) > _FORGOTTEN else 0.0
    for at in range(forecaster.starts[k], forecaster.starts[k + 1]):
        forecast[forecaster.columns[at]] += forecaster.beta[k] * forecaster.values[at]


_INTS, _FLOATS = i8[::1], f8[::1]
_FORECASTER = record(
    _Forecaster, starts=_INTS, columns=_INTS, values=_FLOATS, alpha=_FLOATS, beta=_FLOATS
)


@kernel((_FORECASTER, _INTS, _INTS, _FLOATS, i8, i8, f8[:, ::1]))
def _add_forecasts(
    forecaster: _Forecaster,
    starts: Ints,
    columns: Ints,
    amounts: Floats,
    first: int,
    stop: int,
    out: Floats,
) -> None:
    """Add amountsᵀ·P over these occasions. Nothing before the `first` may bear on its forecast."""
    forecast = np.zeros(out.shape[1])
    for k in range(first, stop):
        for at in range(starts[k], starts[k + 1]):
            row, amount = columns[at], amounts[at]
            for j in range(len(forecast)):
                out[row, j] += amount * forecast[j]
        _advance(forecaster, k, forecast)


@kernel((_FORECASTER, _INTS, _INTS, _INTS, _INTS, _FLOATS, f8[:, ::1], f8[:, ::1]))
def _add_forms(
    forecaster: _Forecaster,
    first_members: Ints,
    members: Ints,
    starts: Ints,
    columns: Ints,
    values: Floats,
    matrix: Floats,
    out: Floats,
) -> None:
    """Add r·matrix·mᵀ to the first row of `out` and r·matrix·pᵀ to the second, for sparse r."""
    forecast = np.zeros(matrix.shape[1] if forecaster.beta.any() else 0)
    for k in range(len(forecaster.beta)):
        for member in range(first_members[k], first_members[k + 1]):
            i = members[member]
            for at in range(starts[i], starts[i + 1]):
                row, with_mean, with_forecast = columns[at], 0.0, 0.0
                for other in range(forecaster.starts[k], forecaster.starts[k + 1]):
                    with_mean += matrix[row, forecaster.columns[other]] * forecaster.values[other]
                for j in range(len(forecast)):
                    with_forecast += matrix[row, j] * forecast[j]
                out[0, i] += values[at] * with_mean
                out[1, i] += values[at] * with_forecast
        if len(forecast):
            _advance(forecaster, k, forecast)
