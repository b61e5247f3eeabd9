"""A regression's rows, made on demand so that a tall table is never copied whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.matrix import CodedColumns, SplitMatrix

BLOCK_CELLS = 2**20
"""The most cells that a pass over the rows holds at once."""
_CACHED_ROWS = 8_200
"""A narrow block is best kept short enough to stay in the cache between its steps."""
_STRETCHES = 50
"""A sample is taken in this many stretches, since a fill writes only consecutive rows."""

Fill = Callable[[Floats, slice], None]
"""`fill(out, rows)` writes those rows of [X y] into `out`. X has no column of ones."""


@dataclass(frozen=True)
class ArrayFill:
    """The fill of data whose columns exist as contiguous arrays."""

    x: Sequence[Floats]
    y: Floats

    def __call__(self, out: Floats, rows: slice) -> None:
        for j, column in enumerate((*self.x, self.y)):
            out[:, j] = column[rows]


@dataclass(frozen=True)
class CodedFill:
    """The fill of data with large factors, whose `columns` stand where `is_coded` marks in X.

    `rest` fills the other columns, and y.
    """

    rest: Fill
    columns: CodedColumns
    is_coded: Bools

    def __call__(self, out: Floats, rows: slice) -> None:
        is_coded = np.append(self.is_coded, False)
        rest = np.empty((len(out), np.count_nonzero(~is_coded)), order="F")
        self.rest(rest, rows)
        out[:] = 0.0
        out[:, ~is_coded] = rest
        entries = self.columns.take(rows).tocoo()
        out[entries.row, np.flatnonzero(is_coded)[entries.col]] = entries.data


@dataclass(frozen=True)
class Data:
    """The rows of a regression of y on X. `n_columns` counts X's, without the intercept."""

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
    def width(self) -> int:
        """The number of columns in [1 X y]."""
        return self.intercept + self.n_columns + 1

    @property
    def coded(self) -> CodedColumns | None:
        return self.fill.columns if isinstance(self.fill, CodedFill) else None

    @property
    def is_coded(self) -> bool:
        return isinstance(self.fill, CodedFill)

    @property
    def coded_marks(self) -> Bools:
        """Which columns of [1 X y] are coded."""
        marks = np.zeros(self.width, np.bool_)
        if isinstance(self.fill, CodedFill):
            marks[int(self.intercept) : -1] = self.fill.is_coded
        return marks

    @property
    def uncoded(self) -> "Data":
        """The same data without the coded columns."""
        if not isinstance(self.fill, CodedFill):
            return self
        return replace(self, n_columns=len(self.uncoded_columns), fill=self.fill.rest)

    @property
    def uncoded_columns(self) -> Ints:
        """The positions in X of the columns that are not coded."""
        return np.flatnonzero(~self.coded_marks[int(self.intercept) : -1])

    def blocks(self, progress: Progress = no_progress) -> Iterator[tuple[slice, Floats]]:
        """Yield rows of [1 X y] in Fortran order, unweighted. Each block overwrites the last."""
        width = self.width
        height = min(self.n_rows, _CACHED_ROWS, max(BLOCK_CELLS // width, 512)) or 1
        buffer = np.empty(height * width + 8)
        buffer = buffer[-buffer.ctypes.data % 64 // 8 :]  # No wide load straddles two cache lines.
        for start in range(0, self.n_rows, height):
            progress(start, self.n_rows)
            rows = slice(start, min(start + height, self.n_rows))
            block = buffer[: (rows.stop - start) * width].reshape(width, -1).T
            self._write(block, rows)
            yield rows, block

    def split_blocks(self, progress: Progress = no_progress) -> Iterator[tuple[slice, SplitMatrix]]:
        """Yield the rows as `blocks` does, but with the coded columns left in their codes."""
        coded, marks = self.coded, self.coded_marks
        if coded is not None and not coded.in_blocks:
            progress(0, self.n_rows)
            yield slice(0, self.n_rows), self.split()
            return
        for rows, block in self.uncoded.blocks(progress):
            yield rows, SplitMatrix(block, coded and CodedColumns(coded.take(rows)), marks)

    def split(self, rows: slice | None = None) -> SplitMatrix:
        """Return a stretch of [1 X y], or all of it, with the coded columns left in their codes."""
        coded, uncoded = self.coded, self.uncoded
        if rows is None:
            rows = slice(0, self.n_rows)
        elif coded is not None:
            coded = CodedColumns(coded.take(rows))
        dense = np.empty((rows.stop - rows.start, uncoded.width), order="F")
        uncoded._write(dense, rows)
        return SplitMatrix(dense, coded, self.coded_marks)

    def _write(self, out: Floats, rows: slice) -> None:
        out[:, : int(self.intercept)] = 1.0
        self.fill(out[:, int(self.intercept) :], rows)


def with_response(data: Data, y: Floats) -> Data:
    """Return the same X with another y."""
    if isinstance(data.fill, ArrayFill):
        return replace(data, fill=replace(data.fill, y=y))
    if isinstance(data.fill, CodedFill):
        return replace(data, fill=replace(data.fill, rest=with_response(data.uncoded, y).fill))

    def fill(out: Floats, rows: slice) -> None:
        data.fill(out, rows)
        out[:, -1] = y[rows]

    return replace(data, fill=fill)


def sample_rows(data: Data, size: int, lines: int = 1) -> tuple[Ints, Floats]:
    """Return the positions and X of about `size` rows, in stretches spread over all of them.

    Each stretch is a whole number of runs of so many `lines`.
    """
    count, length = (1, data.n_rows) if size >= data.n_rows else (_STRETCHES, size // _STRETCHES)
    length = length // lines * lines
    starts = np.linspace(0, data.n_rows - length, count).astype(np.int64) // lines * lines
    rows = np.empty((count * length, data.n_columns + 1), order="F")
    for i, start in enumerate(starts.tolist()):
        data.fill(rows[i * length : (i + 1) * length], slice(start, start + length))
    return (starts[:, None] + np.arange(length)).ravel(), rows[:, :-1]
