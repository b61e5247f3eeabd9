"""Random folds and splits. Draw i is fixed by (seed, i), whichever worker makes it."""

import numpy as np

from modelsieve.stats.kernel import Ints


def stream(seed: int, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, index])


def fold_labels(n_rows: int, folds: int, seed: int, index: int = 0) -> Ints:
    """Each row's fold, from 0, with fold sizes that differ by one at most."""
    return stream(seed, index).permutation(n_rows) % folds
