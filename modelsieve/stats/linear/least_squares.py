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
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.matrix import SplitMatrix, row_squares
from modelsieve.stats.linear.roots import coded_root, dense_root
from modelsieve.stats.linear.tolerances import COLLINEAR, ROUNDING

_REFINE_UP_TO_CELLS = 2_500
"""Extended precision is slow, and this holds every one of NIST's reference problems."""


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
        """Keep only these columns of X. `r` need then not be triangular."""
        last = len(self.shift) - 1
        chosen = np.concatenate((np.arange(self.intercept), columns + self.intercept, [last]))
        return replace(self, r=self.r[:, chosen], shift=self.shift[chosen])

    def shifted_to(self, shift: Floats) -> "Triangle":
        """Return the same columns about another origin. That needs an intercept."""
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

    def restated(self, matrix: Floats) -> "Solution":
        """Return the same fit with the slopes `matrix`·β, for a matrix over all the columns of X.

        Its factors are no longer triangles, and its intercept is the old one.
        """
        own = np.eye(self.rank)
        own[1:, 1:] = matrix[np.ix_(self.kept[1:], self.kept[1:])]
        return replace(
            self,
            coefficients=own @ self.coefficients,
            shifted=own @ self.shifted,
            shift=np.append(np.linalg.solve(own.T, self.shift[:-1]), self.shift[-1]),
            r=np.asarray(np.linalg.solve(own.T, self.r.T).T, np.float64),
            r_inverse=own @ self.r_inverse,
        )

    def shifted_rows(self, block: Floats) -> Floats:
        """Return the kept columns and y of a block of [1 X y], shifted. It may be overwritten."""
        if self.rank < len(self.kept):
            block = block.T[np.append(self.kept, True)].T
        block -= self.shift
        return block


def with_aliased(values: Floats, kept: Bools) -> Floats:
    """Insert a row of zeros for each column that is not kept."""
    if len(values) == len(kept):
        return values
    every = np.zeros((len(kept), *values.shape[1:]))
    every[kept] = values
    return every


def reduce(data: Data, progress: Progress = no_progress) -> Triangle:
    """Reduce the rows to their triangle: in one pass, or in more if they are ill-conditioned."""
    shift = np.zeros(data.width)

    def blocks() -> Iterator[SplitMatrix]:
        for rows, z in data.split_blocks(progress):
            weights = None if data.weights is None else data.weights[rows]
            if data.intercept and rows.start == 0:  # The first block's means are near enough.
                totals = (z.dense[:, 0] if weights is None else weights) @ z.dense
                shift[~z.is_coded] = totals / (totals[0] or 1)
                shift[0] = 0.0
            z = z.shifted(shift)
            yield z if weights is None else z.scaled(np.sqrt(weights))

    if data.coded is None:
        r = dense_root(blocks, data.n_rows, data.width)
    else:
        r = coded_root(blocks, data.coded_marks, data.coded.rows, data.weights)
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
    """Return the block in extended precision, with columns of short decimals restored to them."""
    places = 14 - np.floor(np.log10(np.abs(block).max(axis=0) + 1e-100))
    scale = np.longdouble(10) ** places
    decimals = np.rint(block * scale.astype(np.float64)) / scale
    return np.where((decimals.astype(np.float64) == block).all(axis=0), decimals, block)


def _unshifted(shifted: Floats, shift: Floats, intercept: bool) -> Floats:
    coefficients = shifted.astype(np.float64)
    if intercept:
        coefficients[0] = shifted[0] + (shift[-1] - shift[:-1].dot(shifted))
    return coefficients


@kernel()
def _noise(columns: Floats, j: int, pivots: Ints, rank: int, rounding: Floats) -> float:
    """Return how far rounding could move column j from the span of the pivots: εⱼ + Σ|βᵢ|εᵢ."""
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
    """Do QR in place, with a row of `columns` for each column, and mark those that add rank.

    The others are passed over. LAPACK's pivoting would instead reorder the columns by length.
    """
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
        # Only a column that the others nearly determine can be their rounding, magnified.
        if length < 0.01 * spread[j] and length <= _noise(columns, j, pivots, rank, rounding):
            continue
        if stop > rank + 1:
            _reflect(columns, j, rank, stop, length)
        independent[j] = True
        pivots[rank] = j
        rank += 1
    return independent
