"""Sweeping fixed effects out of columns, with no matrix of dummies.

The effects a of a column x solve DᵀWD·a = DᵀWx, where D holds every factor's dummies. The factor of
most levels is eliminated exactly, since its effects are the group means of what the others leave.
Conjugate gradients solve for the rest, and each step is one alternating projection: two products
with the sparse table that crosses the factors, which never touch x. All columns move together.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from modelsieve.errors import InputError
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.linear.data import Data, Fill
from modelsieve.stats.linear.matrix import Csr, dummies, row_squares, scale_rows, summing
from modelsieve.stats.linear.tolerances import ROUNDING

NumberedBlocks = Callable[[], Iterable[tuple[slice, Floats]]]
"""Gives a matrix anew, some rows at a time, each block with its place."""

_TOLERANCE = 1e-10
"""Conjugate gradients stop when this share of a column's spread is left to explain."""
_MOST_STEPS = 20_000
_MOST_HELD_CELLS = 2**24
"""Swept columns of up to 128 MiB are kept. Larger ones are swept again at each pass."""
_MOST_CELLS, _MOST_LEVELS = 2e6, 300
"""For leverages, factors beside the largest are written out while they are no larger."""
_MOST_HELD_OUT_LEVERAGE = 0.9
"""Leaving a row out multiplies its error by 1/(1 − leverage), which this keeps within 10."""
_DETERMINED = 1e-8
"""The effects determine a column when they leave less than this share of its spread."""


@dataclass(frozen=True)
class FixedEffects:
    """Each column's mean, and its effect at each level. A factor's effects average 0 over the rows.

    `values` has a row for each level of each factor in turn, and `starts` each factor's first row.
    `weights` is the total weight behind each level. `determined` marks the columns that the effects
    explain wholly.
    """

    mean: Floats
    values: Floats
    starts: Ints
    weights: Floats
    determined: Bools

    def remove(self, block: Floats, codes: Ints, keep_means: bool) -> None:
        """Subtract the effects in place."""
        _subtract(block, codes, self.starts, self.values)
        block[:, self.determined] = self.mean[self.determined]
        if not keep_means:
            block -= self.mean

    def combined(self, coefficients: Floats) -> "FixedEffects":
        """Return the effects on one combination of the columns."""
        mix = coefficients[:, None]
        return FixedEffects(
            self.mean @ mix, self.values @ mix, self.starts, self.weights, np.zeros(1, bool)
        )


@dataclass(frozen=True)
class Swept:
    """The fill of data that has lost these `effects`."""

    fill: Fill
    effects: FixedEffects

    def __call__(self, out: Floats, rows: slice) -> None:
        self.fill(out, rows)


@dataclass(frozen=True)
class Factors:
    """The factors to absorb. `codes` has a row for each, which runs from 0 to below its size."""

    codes: Ints
    sizes: Ints

    @property
    def df(self) -> int:
        """The effects' parameters beyond an intercept, counted as pyfixest does."""
        return int((self.sizes - 1).sum())

    def df_within(self, *groupings: Ints) -> int:
        """Return `df` without the factors whose levels each lie in one cluster of a grouping."""
        inside = [any(nested(codes, clusters) for clusters in groupings) for codes in self.codes]
        return int((self.sizes - 1)[~np.array(inside)].sum())

    def leverage(self, weights: Floats | None) -> Floats:
        """Return each row's leverage from the factors, beyond that of the constant.

        It is exact while all factors but the largest are small. Otherwise the factors are taken as
        orthogonal, which they are in a balanced panel.
        """
        codes = self.codes
        w = np.ones(codes.shape[1]) if weights is None else weights
        own = [w / np.bincount(levels, w)[levels] - w / w.sum() for levels in codes]
        largest = int(codes.max(axis=1).argmax())
        others = _orthonormal(np.delete(codes, largest, axis=0), codes[largest], w)
        if others is None:
            # A sum of guesses must not bring a row near a leverage of 1, unless one factor does.
            return np.asarray(np.minimum(sum(own), np.maximum(np.maximum.reduce(own), 0.75)))
        return np.asarray(own[largest] + row_squares(others))

    def held_out_leverage(self, weights: Floats | None) -> Floats:
        """Return the leverages by which a row is predicted without its own say in the effects."""
        return self.leverage(weights).clip(max=_MOST_HELD_OUT_LEVERAGE)

    def across_clusters(self, weights: Floats | None, clusters: Ints) -> Floats | None:
        """Return an orthonormal basis of the effects not nested in the clusters, if it is small.

        The nested ones need no correction in CR2 (Pustejovsky and Tipton, 2018).
        """
        w = np.ones(len(clusters)) if weights is None else weights
        is_nested = np.array([nested(levels, clusters) for levels in self.codes])
        finest = max(self.codes[is_nested], key=np.max, default=np.zeros_like(clusters))
        return _orthonormal(self.codes[~is_nested], finest, w)

    def sweep(self, matrix: Floats, weights: Floats | None = None) -> Floats:
        """Return the residuals of a vector or matrix on the factors: 0 for a determined column."""
        swept = np.array(matrix, np.float64, order="F")
        self.learn(swept, weights).remove(swept.reshape(len(swept), -1), self.codes, False)
        return swept

    def swept(self, data: Data) -> Data:
        """Return X and y less their effects under the data's weights.

        With an intercept the columns keep their means, and else they lose those too. A fit reads
        them several times, so they are held unless they are large.
        """
        if data.n_rows * (data.n_columns + 1) <= _MOST_HELD_CELLS:
            held = np.empty((data.n_rows, data.n_columns + 1), order="F")
            data.fill(held, slice(0, data.n_rows))
            effects = self.learn(held, data.weights)
            effects.remove(held, self.codes, data.intercept)
            return replace(data, fill=Swept(Data.of(held[:, :-1], held[:, -1]).fill, effects))
        effects = self.learn_blocks(replace(data, intercept=False).blocks, data.weights)

        def fill(out: Floats, rows: slice) -> None:
            data.fill(out, rows)
            effects.remove(out, self.codes[:, rows], data.intercept)

        return replace(data, fill=Swept(fill, effects))

    def learn(self, values: Floats, weights: Floats | None = None) -> FixedEffects:
        """Estimate the effects on a vector or matrix."""
        columns = np.require(values, np.float64, ["F", "W"]).reshape(len(values), -1)
        return self.learn_blocks(lambda: [(slice(None), columns)], weights)

    def learn_blocks(self, blocks: NumberedBlocks, weights: Floats | None) -> FixedEffects:
        """Estimate the effects on a matrix, in one pass unless they nearly determine a column."""
        w = np.ones(self.codes.shape[1]) if weights is None else np.array(weights, np.float64)
        starts, levels = self._starts, int(self.sizes.sum())
        totals = squares = shift = np.empty(0)
        for rows, block in blocks():
            if not len(shift):
                # Near the mean, so that years lose no digits. A thousand rows are enough for that.
                shift = block[:: len(block) // 1_000 + 1].mean(axis=0)
                totals, squares = np.zeros((levels, len(shift)), order="F"), np.zeros(len(shift))
            _accumulate(block, shift, w[rows], self.codes[:, rows], starts, totals, squares)
        pairs = zip(self.codes, self.sizes, strict=True)
        by_factor = [np.bincount(codes, w, size) for codes, size in pairs]
        level_weights = np.concatenate(by_factor, dtype=np.float64)
        whole = w.sum()
        mean = totals[: self.sizes[0]].sum(axis=0) / whole
        totals = np.ascontiguousarray(totals - np.outer(level_weights, mean))
        rounding = ROUNDING**2 * (squares + whole * (shift + mean) ** 2)
        squares = np.maximum(squares - whole * mean**2, 0)
        values = self._solve(totals, level_weights, w, _TOLERANCE**2 * squares + rounding)
        left = squares - np.einsum("ij,ij->j", values, totals)
        for start, size in zip(starts, self.sizes, strict=True):
            own, weight = values[start : start + size], level_weights[start : start + size]
            own -= np.outer(weight > 0, weight @ own / whole)
        if (left <= _DETERMINED * squares + rounding).any():  # That difference has too few digits.
            left = np.zeros(len(shift))
            for rows, block in blocks():
                centred = block - (shift + mean)
                _subtract(centred, self.codes[:, rows], starts, values)
                left += np.einsum("i,ij,ij->j", w[rows], centred, centred)
        determined = left <= _DETERMINED**2 * squares + rounding
        return FixedEffects(shift + mean, values, starts, level_weights, determined)

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def _crossings(self, w: Floats, largest: int) -> tuple[Csr, Csr]:
        """Return D₁ᵀWD₂ and D₂ᵀWD₂, where D₁ has the largest factor's dummies and D₂ the rest."""
        n, others = len(w), np.delete(np.arange(len(self.sizes)), largest)
        sizes = self.sizes[others]
        levels = (self.codes[others] + (np.cumsum(sizes) - sizes)[:, None]).T
        order, bounds = self._grouping
        entries = np.repeat(w[order], len(others)), levels[order].ravel(), bounds * len(others)
        across = sparse.csr_array(entries, (self.sizes[largest], sizes.sum()))
        if len(others) == 1:
            diagonal = np.bincount(levels[:, 0], w, sizes[0]).astype(np.float64)
            return across, sparse.diags_array(diagonal).tocsr()
        entries = np.repeat(np.sqrt(w), len(others)), levels.ravel(), np.arange(n + 1) * len(others)
        rooted = sparse.csr_array(entries, (n, sizes.sum()))
        return across, (rooted.T @ rooted).tocsr()

    @cached_property
    def _grouping(self) -> tuple[Ints, Ints]:
        """The rows in the order of the largest factor, and where each of its levels starts."""
        codes = self.codes[self.sizes.argmax()]
        members = summing(codes, np.ones(len(codes)), self.sizes.max())
        return members.indices.astype(np.int64), members.indptr.astype(np.int64)

    def _solve(self, totals: Floats, level_weights: Floats, w: Floats, enough: Floats) -> Floats:
        """Solve DᵀWD·a = `totals`, until no more than `enough` of each column's squares is left."""
        inverse = ((level_weights > 0) / np.where(level_weights > 0, level_weights, 1))[:, None]
        if len(self.sizes) == 1:
            return np.asarray(totals * inverse)
        largest = int(self.sizes.argmax())
        own = slice(self._starts[largest], self._starts[largest] + self.sizes[largest])
        across, among = self._crossings(w, largest)
        means, own_inverse = totals[own] * inverse[own], inverse[own]
        inverse, residual = np.delete(inverse, own, 0), np.delete(totals, own, 0) - across.T @ means
        effects, direction = np.zeros_like(residual), residual * inverse
        size = np.einsum("ij,ij->j", residual, direction)
        for _ in range(_MOST_STEPS):
            moving = size > enough
            if not moving.any():
                means -= across @ effects * own_inverse
                return np.concatenate([effects[: own.start], means, effects[own.start :]])
            image = among @ direction - across.T @ (across @ direction * own_inverse)
            curvature = np.einsum("ij,ij->j", direction, image)
            moving &= curvature > 0
            step = np.divide(size, curvature, out=np.zeros_like(size), where=moving)
            effects += step * direction
            residual -= step * image
            before, size = size, moving * np.einsum("ij,ij->j", residual, residual * inverse)
            keep = np.divide(size, before, out=np.zeros_like(size), where=moving)
            direction = residual * inverse + keep * direction
        raise InputError(
            "absorb: the fixed effects did not settle, since too few rows link the factors' "
            "levels. Absorb fewer columns."
        )


def nested(inner: Ints, outer: Ints) -> bool:
    """Say whether each group of `inner` lies within one of `outer`."""
    owner = np.zeros(inner.max() + 1, np.int64)
    owner[inner] = outer
    return bool((owner[inner] == outer).all())


def _orthonormal(codes: Ints, given: Ints, w: Floats) -> Floats | None:
    """Return a basis of the factors' dummies times √w, less their means within `given` levels."""
    if not len(codes):
        return np.empty((len(w), 0))
    sizes = codes.max(axis=1) + 1
    if sizes.sum() > _MOST_LEVELS or len(w) * sizes.sum() > _MOST_CELLS:
        return None
    w = w / w.mean()
    levels = sparse.hstack([dummies(*own) for own in zip(codes, sizes, strict=True)], "csr")
    totals = np.bincount(given, w)
    cells = (summing(given, w, len(totals)) @ levels).toarray()
    shares = cells / totals[:, None]
    spread, axes = np.linalg.eigh((levels.T @ scale_rows(w, levels)).toarray() - cells.T @ shares)
    # That is a difference, whose rounding grows with the levels' weights.
    kept = spread > 1e-10 * max(cells.sum(axis=0).max(), 1)
    effects = axes[:, kept] / np.sqrt(spread[kept])
    basis = np.asarray(levels @ effects)
    basis -= (shares @ effects)[given]
    basis *= np.sqrt(w)[:, None]
    return basis


@kernel("(f8[:, :], f8[::1], f8[::1], i8[:, :], i8[::1], f8[:, :], f8[::1])")
def _accumulate(
    block: Floats,
    shift: Floats,
    w: Floats,
    codes: Ints,
    starts: Ints,
    totals: Floats,
    squares: Floats,
) -> None:
    """With x = block − shift, add DᵀWx to `totals` and Σ w·x² to `squares`."""
    for j in range(len(shift)):
        column, origin = block[:, j], shift[j]
        for f in range(len(starts)):
            levels, own, total = codes[f], totals[starts[f] :, j], 0.0
            for i in range(len(column)):
                x = column[i] - origin
                own[np.uint64(levels[i])] += w[i] * x
                total += w[i] * x * x
        squares[j] += total


@kernel("(f8[:, :], i8[:, :], i8[::1], f8[:, ::1])")
def _subtract(block: Floats, codes: Ints, starts: Ints, values: Floats) -> None:
    """Subtract D·values from the block."""
    for j in range(values.shape[1]):
        column = block[:, j]
        for f in range(len(starts)):
            levels, own = codes[f], values[starts[f] :, j]
            for i in range(len(column)):
                column[i] -= own[np.uint64(levels[i])]
