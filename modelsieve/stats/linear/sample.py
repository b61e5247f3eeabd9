"""Some of a tall regression's rows, for work that needs no more."""

import numpy as np

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.data import Data

_STRETCHES = 50


def sample_rows(data: Data, size: int) -> tuple[Ints, Floats]:
    """Return the positions and X of about `size` rows, in stretches spread over all of them."""
    count, length = (1, data.n_rows) if size >= data.n_rows else (_STRETCHES, size // _STRETCHES)
    starts = np.linspace(0, data.n_rows - length, count).astype(np.int64)
    rows = np.empty((count * length, data.n_columns + 1), order="F")
    for i, start in enumerate(starts.tolist()):
        data.fill(rows[i * length : (i + 1) * length], slice(start, start + length))
    return (starts[:, None] + np.arange(length)).ravel(), rows[:, :-1]
