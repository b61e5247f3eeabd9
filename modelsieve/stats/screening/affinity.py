"""Affinity propagation (Frey and Dueck, 2007), with similarity −distance²."""

from dataclasses import dataclass

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, Progress, kernel
from modelsieve.stats.resampling import stream

# Damping, the sweeps for which the exemplars must stand still, and the most sweeps. The first
# and the last are the defaults of scikit-learn and of R's apcluster.
SCHEDULE = ((0.5, 15, 200), (0.7, 35, 400), (0.9, 100, 1000))


@dataclass(frozen=True)
class Exemplars:
    """A clustering that converged at this `damping`. `labels` numbers each point's cluster."""

    labels: Ints
    count: int
    damping: float


def affinity_propagation(distance: Floats, seed: int, progress: Progress) -> Exemplars | None:
    """Cluster at the median preference and the least damping that converges, or return None."""
    # Copies of a point would compete for ever to be its exemplar, so one stands for them all.
    points, copy_of, copies = np.unique(
        (distance == 0).argmax(axis=1), return_inverse=True, return_counts=True
    )
    similarity = -np.square(distance)
    preference = np.median(similarity)
    progress(0, 1)
    similarity = similarity[np.ix_(points, points)] * copies[:, None]
    np.fill_diagonal(similarity, preference)
    similarity *= 1 + 1e-12 * stream(seed, 0).random(similarity.shape)
    for damping, patience, most in SCHEDULE:
        exemplars = _exemplars(similarity, damping, patience, most, progress)
        if exemplars is not None:
            return Exemplars(_assign(similarity, exemplars)[copy_of], len(exemplars), damping)
    return None


def _exemplars(
    similarity: Floats, damping: float, patience: int, most: int, progress: Progress
) -> Ints | None:
    """Return the exemplars once they stand still for `patience` sweeps, or else None."""
    responsibility, availability = np.zeros_like(similarity), np.zeros_like(similarity)
    support, own = np.zeros(len(similarity)), np.zeros(len(similarity))
    previous, still = b"", 0
    for sweep in range(most):
        progress(sweep, most)
        earlier, support = support, np.zeros(len(similarity))
        _sweep(similarity, responsibility, availability, earlier, support, damping)
        # The kernel updates availabilities at the start of the next sweep; these are theirs.
        self_responsibility = responsibility.diagonal()
        own = damping * own + (1 - damping) * (support - self_responsibility)
        chosen = own + self_responsibility > 0
        still = still + 1 if chosen.tobytes() == previous else 1
        previous = chosen.tobytes()
        if still >= patience and sweep >= patience and chosen.any():
            return np.flatnonzero(chosen)
    return None


@kernel("(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[::1], f8[::1], f8)")
def _sweep(
    s: Floats, r: Floats, a: Floats, support: Floats, new_support: Floats, damping: float
) -> None:
    """Update both messages in one pass over memory, and add up the new support.

    support(k) = r(k,k) + Σ_{i≠k} max(0, r(i,k))
    a(i,k) = min(0, support(k) − max(0, r(i,k))), and a(k,k) = support(k) − r(k,k)
    r(i,k) = s(i,k) − max_{j≠k} (a(i,j) + s(i,j))
    """
    p, fresh = len(s), 1 - damping
    for i in range(p):
        own = damping * a[i, i] + fresh * (support[i] - r[i, i])
        for k in range(p):
            a[i, k] = damping * a[i, k] + fresh * min(0.0, support[k] - max(0.0, r[i, k]))
        a[i, i] = own
        best, first, second = 0, -np.inf, -np.inf
        for k in range(p):
            offer = a[i, k] + s[i, k]
            if offer > second:
                if offer > first:
                    best, first, second = k, offer, first
                else:
                    second = offer
        at_best = damping * r[i, best] + fresh * (s[i, best] - second)
        for k in range(p):
            r[i, k] = damping * r[i, k] + fresh * (s[i, k] - first)
        r[i, best] = at_best
        for k in range(p):
            new_support[k] += max(0.0, r[i, k])
        new_support[i] += min(0.0, r[i, i])


def _assign(similarity: Floats, exemplars: Ints) -> Ints:
    """Return each point's cluster.

    Points join the nearest exemplar, each cluster names its best member, and they join again.
    """

    def nearest(centres: Ints) -> Ints:
        labels: Ints = similarity[:, centres].argmax(axis=1)
        labels[centres] = np.arange(len(centres))
        return labels

    labels = nearest(exemplars)
    clusters = (np.flatnonzero(labels == label) for label in range(len(exemplars)))
    return nearest(np.array([c[similarity[np.ix_(c, c)].sum(axis=0).argmax()] for c in clusters]))
