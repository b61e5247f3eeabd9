"""Replacing the many rows of a least-squares problem by a few that give every fold the same fit.

Least squares reads only the total weight, means and covariances of a set of rows. Those of p
columns and y are also those of p + 2 equally heavy rows, at the corners of a simplex. A long table
is then read once, which more than halves the time of tuning a lasso on 100,000 rows.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert, lapack

from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.penalised.problem import parts_of
from modelsieve.stats.resampling import Independent, Split
from modelsieve.stats.training import Training


def condensed(training: Training, splits: list[Split]) -> tuple[Training, list[Split]]:
    """Return the same problem and folds in fewer rows, or as they are if that would not pay."""
    x, n, size = training.x.dense.T, len(training.y), training.n_columns + 2
    is_long = n >= 2 * len(splits) * size + 500
    if not (is_long and training.family.is_least_squares) or training.x.is_coded.any():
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
        x=SplitMatrix(few[:-1].T),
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
    """Return points with the means and covariances of the rows of `values`, and overwrite those."""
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
