"""K-means and k-medoids on a matrix of distances, so that their cost ignores the number of rows."""

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, kernel


@kernel("(f8[:, ::1], i8[::1], i8)")
def _sums_by_cluster(matrix: Floats, labels: Ints, k: int) -> tuple[Floats, Floats]:
    """sums[c, i] = Σ matrix[j, i] over the members j of cluster c, and the clusters' sizes."""
    sums, sizes = np.zeros((k, len(labels))), np.zeros(k)
    for j in range(len(labels)):
        c = labels[j]
        sizes[c] += 1
        for i in range(len(labels)):
            sums[c, i] += matrix[j, i]
    return sums, sizes


@kernel("(f8[:, ::1], f8[:, ::1], i8[::1])")
def _seed(squared: Floats, draws: Floats, labels: Ints) -> None:
    """Greedy k-means++: each centre is the best of a few points drawn ∝ their squared distance."""
    p = len(labels)
    nearest = np.zeros(p)
    first = int(draws[0, 0] * p)
    cost = 0.0
    for i in range(p):
        nearest[i], labels[i] = squared[first, i], 0
        cost += nearest[i]
    for c in range(1, len(draws)):
        centre, least = 0, np.inf
        for trial in range(draws.shape[1]):
            candidate, left = 0, draws[c, trial] * cost
            for i in range(p):
                if nearest[i] > 0 and left >= 0:
                    candidate, left = i, left - nearest[i]
            total = 0.0
            for i in range(p):
                total += min(nearest[i], squared[candidate, i])
            if total < least:
                centre, least = candidate, total
        cost = least
        for i in range(p):
            if squared[centre, i] < nearest[i]:
                nearest[i], labels[i] = squared[centre, i], c


@kernel("(f8[:, ::1], i8[::1], i8)")
def _hartigan(squared: Floats, labels: Ints, k: int) -> float:
    """Move one point at a time while that lowers W = Σ_c Σ_{i<j in c} d²ᵢⱼ / n_c. Returns W."""
    p = len(labels)
    sums, sizes = _sums_by_cluster(squared, labels, k)
    within = np.zeros(k)
    for i in range(p):
        within[labels[i]] += sums[labels[i], i] / (2 * sizes[labels[i]])
    for _ in range(100):
        moved = False
        for i in range(p):
            old = labels[i]
            if sizes[old] < 2:
                continue
            saved = (sums[old, i] - within[old]) / (sizes[old] - 1)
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
    total = 0.0
    for c in range(k):
        total += within[c]
    return max(total, 0.0)


def k_means(
    squared: Floats, start: Ints, restarts: int, random: np.random.Generator
) -> tuple[Ints, float]:
    """The best labels from `start` and from random restarts, and their sum of squares."""
    k = int(start.max()) + 1
    best = start.copy()
    least = _hartigan(squared, best, k)
    for draws in random.random((restarts, k, 2 + int(np.log(k)))):
        labels = np.empty_like(best)
        _seed(squared, draws, labels)
        within = _hartigan(squared, labels, k)
        if within < least:
            best, least = labels, within
    return best, least


@kernel("(f8[:, ::1], i8[::1], i8[::1])")
def _swap_medoids(distance: Floats, medoids: Ints, labels: Ints) -> None:
    """Make each swap that lowers the total distance as soon as it is found (FasterPAM)."""
    p, k = len(labels), len(medoids)
    first, second, removal, change = np.zeros(p), np.zeros(p), np.zeros(k), np.zeros(k)
    near = np.zeros(p, np.int64)
    stale, candidate, untried = True, 0, p
    while untried > 0:
        if stale:
            for i in range(p):
                first[i] = second[i] = np.inf
            for c in range(k):
                for i in range(p):
                    d = distance[medoids[c], i]
                    second[i] = min(second[i], max(first[i], d))
                    if d < first[i]:
                        first[i], labels[i] = d, c
            for c in range(k):
                removal[c] = 0.0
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
    """Labels that no swap of a medoid improves, from the medoids of the clusters in `start`."""
    k = int(start.max()) + 1
    sums, _ = _sums_by_cluster(distance, start, k)
    medoids = np.where(start == np.arange(k)[:, None], sums, np.inf).argmin(axis=1)
    labels = np.empty_like(start)
    _swap_medoids(distance, medoids, labels)
    return labels


@kernel("(f8[:, ::1], i8[::1], i8)")
def silhouette(distance: Floats, labels: Ints, k: int) -> float:
    """The mean of (b − a) / max(a, b): a point's mean distance to its own and the next cluster."""
    sums, sizes = _sums_by_cluster(distance, labels, k)
    total = 0.0
    for i in range(len(labels)):
        own, b = labels[i], np.inf
        for c in range(k):
            if c != own and sizes[c] > 0:
                b = min(b, sums[c, i] / sizes[c])
        if sizes[own] > 1 and 0 < b < np.inf:
            a = sums[own, i] / (sizes[own] - 1)
            total += (b - a) / max(a, b)
    return total / len(labels)


def adjusted_rand(a: Ints, b: Ints) -> float:
    """Agreement of two partitions on pairs of points: 1 if the same, about 0 by chance."""

    def pairs(labels: Ints) -> int:
        sizes = np.unique(labels, return_counts=True)[1]
        return int(sizes @ (sizes - 1)) // 2

    in_a, in_b, in_both = pairs(a), pairs(b), pairs(a * len(a) + b)
    if in_a == in_b == in_both:
        return 1.0
    expected = in_a * in_b / (len(a) * (len(a) - 1) / 2)
    return (in_both - expected) / ((in_a + in_b) / 2 - expected)
