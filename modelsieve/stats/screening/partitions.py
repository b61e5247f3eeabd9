"""K-means and k-medoids on a matrix of distances, so that their cost ignores the number of rows."""

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, kernel


def _sums_by_cluster(matrix: Floats, labels: Ints, k: int) -> tuple[Floats, Floats]:
    """Return sums[c, i] = Σ matrix[j, i] over the members j of cluster c, and the sizes."""
    sums = np.zeros((k, len(labels)))
    _add_rows(matrix, labels, sums)
    return sums, np.bincount(labels, minlength=k).astype(float)


@kernel("(f8[:, ::1], i8[::1], f8[:, ::1])")
def _add_rows(matrix: Floats, labels: Ints, sums: Floats) -> None:
    for j in range(len(labels)):
        total = sums[labels[j]]
        for i in range(len(labels)):
            total[i] += matrix[j, i]


def _seeded(squared: Floats, draws: Floats) -> Ints:
    """Return each restart's first labels, from uniform `draws` of shape (restarts, k, trials).

    This is greedy k-means++: a centre is the best of a few points drawn ∝ their squared distance.
    """
    each = np.arange(len(draws))
    nearest = squared[(draws[:, 0, 0] * len(squared)).astype(int)]
    labels = np.zeros(nearest.shape, np.int64)
    for c in range(1, draws.shape[1]):
        running = nearest.cumsum(axis=1)
        drawn = (running[:, None] > (draws[:, c] * running[:, -1:])[..., None]).argmax(axis=2)
        tried = np.minimum(nearest[:, None], squared[drawn])
        best = tried[each, tried.sum(axis=2).argmin(axis=1)]
        labels[best < nearest] = c
        nearest = best
    return labels


def _hartigan(squared: Floats, labels: Ints, k: int) -> float:
    """Move one point at a time while that lowers W = Σ_c Σ_{i<j in c} d²ᵢⱼ / n_c. Return W."""
    sums, sizes = _sums_by_cluster(squared, labels, k)
    within = np.bincount(labels, sums[labels, np.arange(len(labels))], k) / np.maximum(2 * sizes, 1)
    _move_points(squared, labels, sums, sizes, within)
    return max(float(within.sum()), 0.0)


@kernel("(f8[:, ::1], i8[::1], f8[:, ::1], f8[::1], f8[::1])")
def _move_points(
    squared: Floats, labels: Ints, sums: Floats, sizes: Floats, within: Floats
) -> None:
    k, p = sums.shape
    for _ in range(100):
        moved = False
        for i in range(p):
            old = labels[i]
            if sizes[old] < 2:
                continue
            saved = (sums[old, i] - within[old]) / (sizes[old] - 1)
            # A move must gain more than rounding, or two points could swap for ever.
            new, added = old, saved * (1 - 1e-9) - 1e-12
            for c in range(k):
                if c != old and sums[c, i] - within[c] < added * (sizes[c] + 1):
                    new, added = c, (sums[c, i] - within[c]) / (sizes[c] + 1)
            if new != old:
                moved, labels[i] = True, new
                within[old], within[new] = within[old] - saved, within[new] + added
                sizes[old], sizes[new] = sizes[old] - 1, sizes[new] + 1
                for j in range(p):
                    sums[old, j] -= squared[i, j]
                for j in range(p):
                    sums[new, j] += squared[i, j]
        if not moved:
            break


def k_means(
    squared: Floats, start: Ints, restarts: int, random: np.random.Generator
) -> tuple[Ints, float]:
    """Return the best labels from `start` and from random restarts, and their sum of squares."""
    k = int(start.max()) + 1
    best = start.copy()
    least = _hartigan(squared, best, k)
    for labels in _seeded(squared, random.random((restarts, k, 2 + int(np.log(k))))):
        within = _hartigan(squared, labels, k)
        if within < least:
            best, least = labels, within
    return best, least


@kernel("(f8[:, ::1], i8[::1], i8[::1], f8[:, ::1], i8[::1])")
def _swap_medoids(
    distance: Floats, medoids: Ints, labels: Ints, scratch: Floats, near: Ints
) -> None:
    """Make each swap that lowers the total distance as soon as it is found (FasterPAM).

    `first` and `second` are each point's distances to its two nearest medoids, and `removal` is
    what each medoid's leaving would cost.
    """
    p, k = len(labels), len(medoids)
    first, second, removal, change = scratch[0], scratch[1], scratch[2], scratch[3]
    stale, candidate, untried = True, 0, p
    while untried > 0:
        if stale:
            for i in range(p):
                first[i], second[i], removal[i] = np.inf, np.inf, 0.0
            for c in range(k):
                for i in range(p):
                    d = distance[medoids[c], i]
                    second[i] = min(second[i], max(first[i], d))
                    if d < first[i]:
                        first[i], labels[i] = d, c
            for i in range(p):
                removal[labels[i]] += second[i] - first[i]
        # What each medoid's leaving would cost, less what the candidate makes good.
        for c in range(k):
            change[c] = removal[c]
        gain, n_near = 0.0, 0
        for i in range(p):  # No branch here: it could not be predicted.
            near[n_near] = i
            n_near += distance[candidate, i] < second[i]
        for j in range(n_near):
            i = near[j]
            gain += max(first[i] - distance[candidate, i], 0.0)
            change[labels[i]] -= second[i] - max(distance[candidate, i], first[i])
        leaving = 0
        for c in range(k):
            if change[c] < change[leaving]:
                leaving = c
        stale = gain > 0 and gain - change[leaving] > 1e-9 * (gain + removal[leaving])
        if stale:
            medoids[leaving], untried = candidate, p
        candidate, untried = (candidate + 1) % p, untried - 1


def k_medoids(distance: Floats, start: Ints) -> Ints:
    """Return labels that no swap of a medoid improves, from the medoids of those in `start`."""
    k = int(start.max()) + 1
    sums, _ = _sums_by_cluster(distance, start, k)
    medoids = np.where(start == np.arange(k)[:, None], sums, np.inf).argmin(axis=1)
    labels = np.empty_like(start)
    _swap_medoids(distance, medoids, labels, np.empty((4, len(start))), np.empty_like(start))
    return labels


def silhouette(distance: Floats, labels: Ints, k: int) -> float:
    """Return the mean of (b − a) / max(a, b), in which a point alone in its cluster counts as 0.

    a is a point's mean distance to its own cluster, and b that to the nearest other.
    """
    sums, sizes = _sums_by_cluster(distance, labels, k)
    own = labels, np.arange(len(labels))
    a = sums[own] / np.maximum(sizes[labels] - 1, 1)
    sums[own] = np.inf
    b = np.min(sums[sizes > 0] / sizes[sizes > 0, None], axis=0)
    counted = (sizes[labels] > 1) & (b > 0) & (b < np.inf)
    a, b = a[counted], b[counted]
    return float(np.sum((b - a) / np.maximum(a, b)) / len(labels))


def adjusted_rand(a: Ints, b: Ints) -> float:
    """Return two partitions' agreement on pairs of points: 1 if the same, about 0 by chance."""

    def pairs(labels: Ints) -> int:
        sizes = np.unique(labels, return_counts=True)[1]
        return int(sizes @ (sizes - 1)) // 2

    in_a, in_b, in_both = pairs(a), pairs(b), pairs(a * len(a) + b)
    if in_a == in_b == in_both:
        return 1.0
    expected = in_a * in_b / (len(a) * (len(a) - 1) / 2)
    return (in_both - expected) / ((in_a + in_b) / 2 - expected)
