"""Cutting a table by bytes, so that writing it as text takes the same memory however long it is."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.tables.columns import unnamed

PIECE_BYTES = 2**24
_COLUMN_BYTES = 2**18
"""Smaller pieces stay in the cache, but each column of each has a fixed cost."""
_CELL_BYTES = 24


def pieces(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Runs of rows of up to about `PIECE_BYTES` each, even with a name beside every cell."""
    sizes = text_bytes(frame) + sum(len(name) + _CELL_BYTES for name in frame.columns)
    most = min(PIECE_BYTES, _COLUMN_BYTES * max(frame.width, 1))
    starts = np.flatnonzero(np.diff(sizes.cumsum() // most, prepend=-1)).tolist()
    for start, end in pairwise([*starts, frame.height]):
        yield frame.slice(start, end - start)


def text_bytes(frame: pl.DataFrame) -> NDArray[np.int64]:
    """Of each row. In memory many cells can share one text, which a file has to repeat."""
    sizes = np.zeros(frame.height, np.int64)
    for column in frame:
        if column.dtype == pl.String:
            sizes += unnamed(column).str.len_bytes().fill_null(0).to_numpy()
    return sizes
