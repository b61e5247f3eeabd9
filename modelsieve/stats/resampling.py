"""Random folds and splits. Draw i is fixed by (seed, i), whichever worker makes it."""

import numpy as np

from modelsieve.stats.kernel import Ints, kernel


def stream(seed: int, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, index])


def fold_labels(n_rows: int, folds: int, seed: int, index: int = 0) -> Ints:
    """Each row's fold, from 0, with fold sizes that differ by one at most."""
    return stream(seed, index).permutation(n_rows) % folds


def random_rows(
    n_rows: int, size: int, seed: int, draws: range, *, family: int = 0, replace: bool = False
) -> Ints:
    """`size` random rows for each draw. Each `family` is another sequence under the same seed."""
    rows = np.empty((len(draws), size), np.int64)
    _draw_rows(rows, n_rows, seed, family, draws.start, replace)
    return rows


@kernel()
def _mix(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel("(i8[:, ::1], i8, i8, i8, i8, b1)", exact=True)
def _draw_rows(rows: Ints, n_rows: int, seed: int, family: int, first: int, replace: bool) -> None:
    """A partial Fisher–Yates shuffle. Seeding a NumPy generator costs more than a whole draw."""
    step = np.uint64(0x9E3779B97F4A7C15)
    key = _mix(_mix(np.uint64(seed) + step) + np.uint64(family))
    deck, swapped = np.arange(n_rows), np.empty(rows.shape[1], np.int64)
    for draw in range(len(rows)):
        state = _mix(key + np.uint64(first + draw))
        for i in range(len(swapped)):
            state += step
            low = 0 if replace else i
            j = low + int(np.int64(_mix(state) >> np.uint64(11)) * 2.0**-53 * (n_rows - low))
            rows[draw, i], swapped[i] = deck[j], j
            if not replace:
                deck[j] = deck[i]
        for position in swapped:
            deck[position] = position
