"""The least-squares core: `reduce` the rows to a triangle once, then `solve` for any columns.

All work is done on Z = √w · [1, X − shift, y − shift], where the shift is near each column's
mean, so that a column of years or of timestamps loses no digits. With no intercept there is
neither the column of ones nor a shift. The triangle R has RᵀR = ZᵀZ, and so holds every
regression among the columns. The coded columns of a large factor are not shifted, and stay sparse.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, lapack

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel, no_progress
from modelsieve.stats.linear.coded import regress_on_coded
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.mixed import Mixed, gram_of

COLLINEAR = 1e-10
"""A column is aliased when earlier ones leave less than this share of its spread."""
ROUNDING = 4 * 2.0**-52
"""The relative error that a stored value may carry."""

# Cholesky of ZᵀZ is several times faster than QR, and loses about log10(Σ VIF) digits.
_GRAM_FROM_FLOPS = 2e6
_GRAM_MAX_INFLATION = 1e5
_REFINE_UP_TO_CELLS = 2_500
_PANEL, _DRAWS = 16, 16


@dataclass(frozen=True)
class Triangle:
    """R, with a column each for the intercept (if any), X and y, and each column's shift.

    With an intercept, `r[1:, 1:]` is the triangle of the columns centred at their weighted means.
    """

    r: Floats
    shift: Floats
    n_rows: int
    intercept: bool

    def subset(self, columns: Ints) -> "Triangle":
        """The same rows with only these columns of X. `r` need then not be triangular."""
        last = len(self.shift) - 1
        chosen = np.concatenate((np.arange(self.intercept), columns + self.intercept, [last]))
        return replace(self, r=self.r[:, chosen], shift=self.shift[chosen])

    def shifted_to(self, shift: Floats) -> "Triangle":
        """The same columns about another origin. It needs an intercept."""
        return replace(self, r=self.r + np.outer(self.r[:, 0], self.shift - shift), shift=shift)

    @property
    def spread(self) -> Floats:
        """Each column's length about its mean, or about zero if there is no intercept."""
        centred = self.r[int(self.intercept) :].T
        return np.sqrt(row_squares(centred))

    @property
    def rounding(self) -> Floats:
        """The length of the error that storing each column's values may have left in it."""
        mean = self.r[0] + self.shift * self.r[0, 0] if self.intercept else 0.0
        return ROUNDING * np.hypot(self.spread, mean)


@dataclass(frozen=True)
class Solution:
    """A fit in shifted coordinates: ŷ − shift[-1] = (z − shift[:-1]) · `shifted`.

    `kept` marks the columns of [1 X] that are not aliased, and all else covers only those.
    `coefficients` are on the data's own scale, the intercept first. (ZᵀZ)⁻¹ is `r_inverse` times
    its transpose. `aliases` has a column for each aliased one: its regression on the kept ones.
    `perfect` means that the residuals are rounding noise, and `rss` is then 0.
    """

    kept: Bools
    coefficients: Floats
    shifted: Floats
    shift: Floats
    r: Floats
    r_inverse: Floats
    aliases: Floats
    rss: float
    tss: float
    perfect: bool
    n_rows: int
    intercept: bool

    @property
    def rank(self) -> int:
        return len(self.shifted)

    @property
    def df(self) -> int:
        return self.n_rows - self.rank

    def unshift(self, values: Floats) -> Floats:
        """Carry a matrix with one row per coefficient to the data's own origin."""
        moved = values.copy()
        if self.intercept:
            moved[0] -= self.shift[:-1] @ values
        return moved

    def shifted_rows(self, block: Floats) -> Floats:
        """The kept columns and y of a block of [1 X y], shifted. The block is overwritten."""
        if self.rank < len(self.kept):
            block = block.T[np.append(self.kept, True)].T
        block -= self.shift
        return block


def row_squares(a: Floats) -> Floats:
    """Each row's sum of squares, with no copy of the matrix."""
    return np.asarray(np.einsum("ij,ij->i", a, a))


def with_aliased(values: Floats, kept: Bools) -> Floats:
    """With a row of zeros for each column that is not kept."""
    if len(values) == len(kept):
        return values
    every = np.zeros((len(kept), *values.shape[1:]))
    every[kept] = values
    return every


def reduce(data: Data, progress: Progress = no_progress) -> Triangle:
    """One pass over the rows; more, by QR, if many rows turn out to be ill-conditioned."""
    width = data.intercept + data.n_columns + 1
    dense, coded = data.places
    dense = np.append(dense, width - 1)
    order, shift = np.argsort(np.append(dense, coded)), np.zeros(width)

    def blocks() -> Iterator[Mixed]:
        for rows, block in data.uncoded.blocks(progress):
            weights = None if data.weights is None else data.weights[rows]
            if data.intercept and rows.start == 0:
                totals = (block[:, 0] if weights is None else weights) @ block
                shift[dense[1:]] = totals[1:] / (totals[0] or 1)
            block -= shift[dense]
            z = Mixed(block, data.sparse and data.sparse.take(rows))
            yield z if weights is None else z.scaled(np.sqrt(weights))

    r = None
    if data.is_coded or (data.n_rows > width and data.n_rows * width**2 > _GRAM_FROM_FLOPS):
        gram = gram_of(blocks(), width)
        r = _by_cholesky(gram.take(order, 0).take(order, 1) if data.is_coded else gram)
    if r is None and data.is_coded:
        r = _by_householder(iter([_coded_first(data, shift[dense], gram, progress)[:, order]]))
    if r is None:
        r = _by_householder(z.dense for z in blocks())
    return Triangle(r, shift, data.n_rows, data.intercept)


def solve(triangle: Triangle) -> Solution:
    """Regress y on the other columns. Of collinear columns, the later ones are aliased."""
    columns = np.array(triangle.r.T, order="C")
    spread = triangle.spread
    independent = _triangulate(columns, spread, triangle.rounding)
    kept = independent[:-1]
    rank = int(np.count_nonzero(kept))
    r = columns[:-1][kept, :rank].T
    explained, left = columns[-1, :rank], columns[-1, rank:]
    shifted = blas.dtrsv(r, explained) if rank else explained
    r_inverse = lapack.dtrtri(r)[0] if rank else r
    shift = np.append(triangle.shift[:-1][kept], triangle.shift[-1])
    return Solution(
        kept=kept,
        coefficients=_unshifted(shifted, shift, triangle.intercept),
        shifted=shifted,
        shift=shift,
        r=r,
        r_inverse=r_inverse,
        aliases=r_inverse @ columns[:-1][~kept, :rank].T,
        rss=float(left @ left) if independent[-1] else 0.0,
        tss=float(spread[-1] ** 2),
        perfect=not independent[-1],
        n_rows=triangle.n_rows,
        intercept=triangle.intercept,
    )


def refine(data: Data, solution: Solution) -> Solution:
    """Win back the last digits of a small problem, by one Newton step in extended precision.

    R⁻¹ is corrected so that Q = ZR⁻¹ is orthonormal, and then β gains R⁻¹Qᵀe.
    """
    if data.n_rows * len(solution.kept) > _REFINE_UP_TO_CELLS:
        return solution
    ((_, block),) = data.blocks()
    rows = solution.shifted_rows(_as_written(block))
    if data.weights is not None:
        rows *= np.sqrt(data.weights.astype(np.longdouble))[:, None]
    z, y = rows[:, :-1], rows[:, -1]
    q = z.dot(solution.r_inverse)
    error = q.T.dot(q) - np.eye(solution.rank)
    inverse = solution.r_inverse - solution.r_inverse.dot(np.triu(error) + np.triu(error, 1)) / 2
    residuals = y - z.dot(solution.shifted)
    gain = residuals.dot(z).dot(inverse)
    shifted = solution.shifted + inverse.dot(gain)
    return replace(
        solution,
        coefficients=_unshifted(shifted, solution.shift, solution.intercept),
        shifted=shifted.astype(np.float64),
        r_inverse=inverse.astype(np.float64),
        rss=0.0 if solution.perfect else max(float(residuals.dot(residuals) - gain.dot(gain)), 0.0),
    )


def _as_written(block: Floats) -> Floats:
    """In extended precision, with each column of short decimals restored to those decimals."""
    places = 14 - np.floor(np.log10(np.abs(block).max(axis=0) + 1e-100))
    scale = np.longdouble(10) ** places
    decimals = np.rint(block * scale.astype(np.float64)) / scale
    return np.where((decimals.astype(np.float64) == block).all(axis=0), decimals, block)


def _unshifted(shifted: Floats, shift: Floats, intercept: bool) -> Floats:
    coefficients = shifted.astype(np.float64)
    if intercept:
        coefficients[0] = shifted[0] + (shift[-1] - shift[:-1].dot(shifted))
    return coefficients


def _coded_first(data: Data, shift: Floats, gram: Floats, progress: Progress) -> Floats:
    """A root of `gram`: what the coded columns explain, above the triangle of what they leave."""
    explained, unexplained, residuals = regress_on_coded(data, shift, gram, progress)
    r = reduce(residuals, progress).r
    left = np.zeros((len(r), len(gram)))
    left[:, unexplained] = r
    return np.vstack((explained, left))


def _by_cholesky(gram: Floats) -> Floats | None:
    r, failed = lapack.dpotrf(gram.T)
    if failed:
        return None
    # Σ VIF is the mean square of the scaled R⁻¹ times normal draws, which spares inverting R.
    draws = np.random.default_rng(0).standard_normal((len(r), _DRAWS))
    inflation = gram.diagonal() @ row_squares(lapack.dtrtrs(r, draws)[0]) / _DRAWS
    return r if inflation < _GRAM_MAX_INFLATION else None


def _by_householder(blocks: Iterator[Floats]) -> Floats:
    first = next(blocks)
    width = first.shape[1]
    r = np.triu(lapack.dgeqrt(min(_PANEL, *first.shape), first, overwrite_a=True)[0][:width])
    for block in blocks:
        if len(r) < width:
            r = np.vstack((r, np.zeros((width - len(r), width))))
        r = lapack.dtpqrt(0, min(_PANEL, width), r, block, overwrite_a=True, overwrite_b=True)[0]
    return np.asarray(r)


@kernel()
def _noise(columns: Floats, j: int, pivots: Ints, rank: int, rounding: Floats) -> float:
    """How far rounding alone could move column j from the span of the pivots: εⱼ + Σ|βᵢ|εᵢ."""
    left = columns[j].copy()
    noise: float = rounding[j]
    for i in range(rank - 1, -1, -1):
        pivot = columns[pivots[i]]
        beta = left[i] / pivot[i]
        noise += abs(beta) * rounding[pivots[i]]
        for k in range(i):
            left[k] -= beta * pivot[k]
    return noise


@kernel()
def _reflect(columns: Floats, j: int, start: int, stop: int, length: float) -> None:
    """Apply the Householder reflection that gathers column j's `start:stop` into `start`."""
    v = columns[j, start:stop]
    diagonal = -math.copysign(length, v[0])
    v[0] -= diagonal
    for later in range(j + 1, len(columns)):
        column = columns[later, start:stop]
        dot = 0.0
        for i in range(len(v)):
            dot += v[i] * column[i]
        step = dot / (diagonal * v[0])
        for i in range(len(v)):
            column[i] += step * v[i]
    for i in range(len(v)):
        v[i] = 0.0
    v[0] = diagonal


@kernel("(f8[:, ::1], f8[::1], f8[::1])")
def _triangulate(columns: Floats, spread: Floats, rounding: Floats) -> Bools:
    """QR in place, one row of `columns` per column, passing over those that add no rank."""
    independent = np.zeros(len(columns), np.bool_)
    pivots = np.empty(len(columns), np.int64)
    rank = 0
    for j in range(len(columns)):
        stop = columns.shape[1]
        while stop > rank and columns[j, stop - 1] == 0.0:
            stop -= 1
        squares = 0.0
        for i in range(rank, stop):
            squares += columns[j, i] ** 2
        length = math.sqrt(squares)
        if length <= max(COLLINEAR * spread[j], rounding[j]):
            continue
        if length < 0.01 * spread[j] and length <= _noise(columns, j, pivots, rank, rounding):
            continue
        if stop > rank + 1:
            _reflect(columns, j, rank, stop, length)
        independent[j] = True
        pivots[rank] = j
        rank += 1
    return independent
