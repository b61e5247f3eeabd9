"""Clustering indicators: the tree, how many clusters each rule finds, and the cut."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelsieve.options import CountedBy, Distance, Linkage
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.progress import stages, stalled
from modelsieve.stats.resampling import stream
from modelsieve.stats.screening.affinity import Exemplars, affinity_propagation
from modelsieve.stats.screening.partitions import adjusted_rand, k_means, k_medoids, silhouette
from modelsieve.stats.screening.tree import (
    build_tree,
    cut_tree,
    distances,
    squared_distances,
)

Rule = Literal["silhouette", "calinski_harabasz", "k_medoids", "bic"]
RULES: tuple[Rule, ...] = ("silhouette", "calinski_harabasz", "k_medoids", "bic")
_SAME_DISTANCE = 1e-9
"""Distances within this share of each other count as equal."""
_ALIKE = 0.7
"""The correlation at which two indicators share about half their variance."""


@dataclass(frozen=True)
class Clustering:
    """A Clustering holds the tree, the `labels` of its cut, and what each rule made of it.

    `scores` has a row for each count from 2, and a column for each of `RULES`. `converged` is None
    where affinity propagation had nothing to find. `tied` says that a given count cuts between
    merges of one height.
    """

    tree: Floats
    labels: Ints
    n_distinct: int
    exemplars: Exemplars | None
    scores: Floats
    counts: dict[Rule, int | None]
    adjusted_rand: float
    rule: CountedBy
    converged: bool | None
    tied: bool


def most_clusters(p: int) -> int:
    """Return the largest count that the rules try."""
    return min(p - 1, max(10, int(np.ceil(np.sqrt(p)))))


def cluster_indicators(
    z: Floats, linkage: Linkage, metric: Distance, count: int | None, seed: int, progress: Progress
) -> Clustering:
    """Build the tree of the columns of z-scores, and cut it into `count` clusters.

    With no `count`, affinity propagation sets it, and failing that the k-means silhouette.
    """
    n, p = z.shape
    measuring, joining, scoring = stages(progress, [1, 4, 5])
    squared = squared_distances(z)
    measuring(0, 1)
    distinct = np.unique((squared == 0).argmax(axis=1))
    n_distinct = len(distinct)
    distance = distances(z, squared, metric, measuring)
    euclidean = distance if metric == "euclidean" else np.sqrt(squared)
    joining(0, 1)
    tree = build_tree(distance, linkage)
    joining(0, 1)
    equidistant = n_distinct > 2 and _are_equidistant(distance, distinct)
    exemplars, converged = None, None
    if n_distinct > 1 and not equidistant:
        exemplars = affinity_propagation(distance, seed, stalled(joining))
        converged = exemplars is not None

    def means(k: int) -> tuple[Ints, float]:
        restarts = int(np.clip(2000 // p, 2, 20))
        return k_means(squared, cut_tree(tree, k), restarts, stream(seed, k))

    total = squared.sum() / (2 * p)
    tried = range(2, 0 if equidistant else min(most_clusters(p), n_distinct) + 1)
    scores = np.empty((len(tried), len(RULES)))
    for row, k in enumerate(tried):
        scoring(row, len(tried))
        labels, within = means(k)
        within = max(within, 1e-12 * total)
        scores[row] = (
            silhouette(euclidean, labels, k),
            (total - within) / (k - 1) / (within / (p - k)),
            silhouette(distance, k_medoids(distance, labels), k),
            _bic(np.bincount(labels), within, n - 1),
        )
    counts: dict[Rule, int | None] = dict.fromkeys(RULES)
    if tried:
        best = (scores * [1, 1, 1, -1]).argmax(axis=0)
        counts = {rule: tried[row] for rule, row in zip(RULES, best, strict=True)}
        if _bic(np.array([p]), total, n - 1) <= scores[:, -1].min():
            counts["bic"] = 1
    rule: CountedBy
    if count:
        rule = "given"
    elif equidistant:
        # No grouping is better than another: all say the same, or each says its own.
        r = float(np.asarray(np.corrcoef(z[:, distinct[:2]].T))[0, 1])
        rule, count = "equidistant", 1 if r >= _ALIKE else n_distinct
    elif exemplars:
        rule, count = "affinity_propagation", _past_ties(tree, exemplars.count)
    else:
        rule = "silhouette" if counts["silhouette"] else "single"
        count = _past_ties(tree, counts["silhouette"] or 1)
    tied = 1 < count < n_distinct and (equidistant or _past_ties(tree, count) > count)
    labels = cut_tree(tree, count)
    agreement = adjusted_rand(labels, means(count)[0]) if 1 < count < n_distinct else 1.0
    return Clustering(
        tree, labels, n_distinct, exemplars, scores, counts, agreement, rule, converged, tied
    )


def _are_equidistant(distance: Floats, points: Ints) -> bool:
    first = distance[points[0], points[1]]
    rows = (distance[point, points[:at]] for at, point in enumerate(points))
    return all(np.allclose(row, first, rtol=_SAME_DISTANCE, atol=0) for row in rows)


def _past_ties(tree: Floats, count: int) -> int:
    """Return the least count from this one that undoes all merges of one height, or none."""
    heights = tree[::-1, 2]
    while 1 < count <= len(heights) and np.isclose(
        heights[count - 2], heights[count - 1], rtol=_SAME_DISTANCE, atol=0
    ):
        count += 1
    return count


def _bic(sizes: Ints, within: float, dimensions: int) -> float:
    """Return the BIC of equal spherical normals, with each point in one, less a constant."""
    p, sizes = sizes.sum(), sizes[sizes > 0]
    fit = p * dimensions * np.log(within / (p * dimensions)) - 2 * sizes @ np.log(sizes / p)
    return float(fit + len(sizes) * (dimensions + 1) * np.log(p))
