"""A regression's rows, made on demand so that a tall table is never copied whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.mixed import Sparse

BLOCK_CELLS = 2**20
_CACHED_ROWS = 8_200
"""A narrow block is best kept short enough to stay in the cache between its steps."""

Fill = Callable[[Floats, slice], None]
"""`fill(out, rows)` writes those rows of [X y] into `out`. X has no column of ones."""


@dataclass(frozen=True)
class Columns:
    """The fill of data whose columns exist as contiguous arrays."""

    x: Sequence[Floats]
    y: Floats

    def __call__(self, out: Floats, rows: slice) -> None:
        for j, column in enumerate((*self.x, self.y)):
            out[:, j] = column[rows]


@dataclass(frozen=True)
class Coded:
    """The fill of data with large factors, whose columns `held` marks in X and `sparse` holds.

    `rest` fills the other columns, and y.
    """

    rest: Fill
    sparse: Sparse
    held: Bools

    def __call__(self, out: Floats, rows: slice) -> None:
        others = np.flatnonzero(np.append(~self.held, True))
        rest = np.empty((len(out), len(others)), order="F")
        self.rest(rest, rows)
        out[:] = 0.0
        out[:, others] = rest
        entries = self.sparse.take(rows).to_scipy().tocoo()
        np.add.at(out, (entries.row, np.flatnonzero(self.held)[entries.col]), entries.data)


@dataclass(frozen=True)
class Data:
    n_rows: int
    n_columns: int
    fill: Fill
    weights: Floats | None = None
    intercept: bool = True

    @classmethod
    def of(
        cls, x: Floats, y: Floats, weights: Floats | None = None, intercept: bool = True
    ) -> "Data":
        def fill(out: Floats, rows: slice) -> None:
            out[:, :-1] = x[rows]
            out[:, -1] = y[rows]

        return cls(x.shape[0], x.shape[1], fill, weights, intercept)

    @property
    def is_coded(self) -> bool:
        return isinstance(self.fill, Coded)

    @property
    def sparse(self) -> Sparse | None:
        """The coded columns."""
        return self.fill.sparse if isinstance(self.fill, Coded) else None

    @property
    def uncoded(self) -> "Data":
        """Without the coded columns."""
        if not isinstance(self.fill, Coded):
            return self
        return replace(self, n_columns=self.n_columns - self.fill.sparse.width, fill=self.fill.rest)

    @property
    def places(self) -> tuple[Ints, Ints]:
        """Where the uncoded columns and the coded ones stand in [1 X]."""
        held = np.zeros(self.intercept + self.n_columns, bool)
        if isinstance(self.fill, Coded):
            held[int(self.intercept) :] = self.fill.held
        return np.flatnonzero(~held), np.flatnonzero(held)

    @property
    def uncoded_columns(self) -> Ints:
        """Their positions in X."""
        first = int(self.intercept)
        return self.places[0][first:] - first

    def blocks(self, progress: Progress = no_progress) -> Iterator[tuple[slice, Floats]]:
        """Rows of [1 X y] in Fortran order, unweighted. Each block overwrites the one before."""
        width = self.intercept + self.n_columns + 1
        height = min(self.n_rows, _CACHED_ROWS, max(BLOCK_CELLS // width, 512)) or 1
        buffer = np.empty(height * width + 8)
        buffer = buffer[-buffer.ctypes.data % 64 // 8 :]  # No wide load straddles two cache lines.
        for start in range(0, self.n_rows, height):
            progress(start, self.n_rows)
            rows = slice(start, min(start + height, self.n_rows))
            block = buffer[: (rows.stop - start) * width].reshape(width, -1).T
            block[:, : int(self.intercept)] = 1.0
            self.fill(block[:, int(self.intercept) :], rows)
            yield rows, block
