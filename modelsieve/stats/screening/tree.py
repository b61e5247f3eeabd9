"""Distances between indicators, and the tree that joins them."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform

from modelsieve.errors import InputError
from modelsieve.options import Distance, Linkage
from modelsieve.stats.kernel import Floats, Ints, Progress

_BLOCK_WORK = 50_000_000


def squared_distances(points: Floats) -> Floats:
    """Return the columns' squared distances. What only rounding keeps apart is at zero."""
    squared = points.T @ points
    lengths = squared.diagonal().copy()
    squared *= -2
    squared += lengths[:, None] + lengths
    squared[squared < 1e-13 * lengths.max()] = 0
    return squared


def distances(z: Floats, squared: Floats, metric: Distance, progress: Progress) -> Floats:
    """Return the distances between columns of z-scores, given the `squared` Euclidean ones."""
    n, p = z.shape
    if metric == "euclidean":
        return np.sqrt(squared)
    if metric in ("cosine", "correlation"):  # The same thing, since z-scores are centred.
        return np.asarray(squared / (2 * (n - 1)))
    if metric == "mahalanobis":
        return np.sqrt(squared_distances(whitened(z)))
    points = np.ascontiguousarray(z.T)
    upper = np.zeros((p, p))
    block = max(1, min(64, _BLOCK_WORK // z.size))
    for i in range(0, p, block):
        progress(i, p)
        upper[i : i + block, i:] = cdist(points[i : i + block], points[i:], metric)
    return np.where(squared > 0, np.maximum(upper, upper.T), 0.0)


def whitened(z: Floats) -> Floats:
    """Return the indicators in coordinates where their covariance is the identity.

    Z-scores sum to zero down the rows, so they fill n − 1 dimensions at most. The covariance is
    inverted there, and is singular if they fill fewer.
    """
    n, p = z.shape
    if p >= n:
        _, spread, axes = np.linalg.svd(z - z.mean(axis=1, keepdims=True), full_matrices=False)
        if spread[n - 2] > 1e-7 * np.sqrt(z.size):
            return np.asarray(axes[: n - 1] * np.sqrt(p - 1))
    raise InputError(
        f"distance: mahalanobis is singular for these {p} indicators over {n} rows. It needs at "
        "least as many linearly independent indicators as rows. Use euclidean."
    )


def build_tree(distance: Floats, linkage: Linkage) -> Floats:
    """Return a row per merge: its two nodes, its height and its size. Merge i makes node p + i."""
    if len(distance) < 2:
        return np.empty((0, 4))
    return np.asarray(hierarchy.linkage(squareform(distance, checks=False), linkage), np.float64)


def leaf_order(tree: Floats) -> Ints:
    return np.asarray(hierarchy.leaves_list(tree) if len(tree) else [0], np.int64)


def cut_tree(tree: Floats, count: int) -> Ints:
    """Return each leaf's cluster before the last count − 1 merges, as R's `cutree` does.

    Cutting by merge and not by height gives exactly `count` clusters, also where heights tie or,
    with centroids, fall. Clusters are numbered by their first leaf.
    """
    p = len(tree) + 1
    root = list(range(2 * p - 1))
    merges = tree[: p - count, :2].astype(np.int64).tolist()
    for node, (left, right) in reversed(list(enumerate(merges, p))):
        root[left] = root[right] = root[node]
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(top, len(numbers)) for top in root[:p]])
