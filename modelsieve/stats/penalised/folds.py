"""The parts that folds cut the rows into, and a few rows that stand for each in least squares."""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert, lapack

from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.resampling import Independent, Split
from modelsieve.stats.training import Training

_WORTH_SAVING = 500


def parts_of(inside: Bools) -> list[Ints]:
    """The rows, divided by which of these sets they are in."""
    keys = np.random.default_rng(0).integers(2**40, size=len(inside))
    patterns = np.einsum("k,ki->i", keys, inside)
    return [np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns)]


def condensed_rows(n_rows: int, n_columns: int, folds: int, family: Family) -> int:
    """About how many rows `condensed` leaves of a dense table."""
    few = folds * (n_columns + 2)
    return few if family.name == "gaussian" and n_rows >= 2 * few + _WORTH_SAVING else n_rows


def condensed(training: Training, splits: list[Split]) -> tuple[Training, list[Split]]:
    """The same Gaussian problem in fewer rows, where there are many.

    Least squares reads only a part's total weight, means and covariances. Those of p columns and y
    are also those of p + 2 equally heavy rows, at the corners of a simplex.
    """
    x, n, size = training.x, len(training.y), training.n_columns + 2
    left = condensed_rows(n, training.n_columns, len(splits), training.family)
    if left == n or not isinstance(x, np.ndarray):
        return training, splits
    trained, tested = inside = np.zeros((2, len(splits), n), np.bool_)
    for k, split in enumerate(splits):
        trained[k, split.train] = tested[k, split.test] = True
    parts, target = parts_of(inside.reshape(-1, n)), training.y - training.offset
    corners, weights = [], []
    for rows in parts:
        both, own = np.vstack([x.take(rows, axis=1), target[rows]]), training.weights[rows]
        corners.append(_simplex(both, own / own.sum()))
        weights.append(own.sum() / size)
    few, firsts = np.hstack(corners), np.repeat([rows[0] for rows in parts], size)
    training = replace(
        training,
        x=few[:-1],
        y=few[-1],
        weights=np.repeat(weights, size),
        offset=np.zeros(len(firsts)),
        splitter=Independent(len(firsts)),
    )
    return training, [
        Split(len(firsts), np.flatnonzero(train[firsts]), np.flatnonzero(test[firsts]))
        for train, test in zip(trained, tested, strict=True)
    ]


def _simplex(values: Floats, shares: Floats) -> Floats:
    """Points with the means and covariances of these rows of `values`, which are overwritten."""
    # About a first value, so that a constant stays exactly that.
    first = values[:, :1].copy()
    values -= first
    means = (values @ shares)[:, None]
    values -= means
    values *= np.sqrt(shares)
    covariance = values @ values.T
    sd = np.sqrt(covariance.diagonal())[:, None]
    scales = np.where(sd > 0, sd, 1)
    lower, order, rank, _ = lapack.dpstrf(covariance / scales / scales.T, lower=True)
    root = np.tril(lower)[np.argsort(order), :rank]
    corners = helmert(len(values) + 1)[:rank] * np.sqrt(len(values) + 1)
    return np.asarray(first + (means + sd * root @ corners))
