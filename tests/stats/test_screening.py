import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics
from sklearn.cluster import AffinityPropagation, KMeans

from modelsieve.stats.kernel import no_progress
from modelsieve.stats.screening import affinity, partitions, tree
from modelsieve.stats.screening.clusters import cluster_indicators
from modelsieve.stats.screening.normalize import z_scores
from tests.support.analysis import example

FROM_R = json.loads((Path(__file__).parents[1] / "fixtures" / "screening.json").read_text())
seeds = st.integers(0, 10_000)


def walks(seed, n=15, p=25):
    return z_scores(np.random.default_rng(seed).normal(size=(n, p)).cumsum(axis=0))


def between(z, metric="euclidean"):
    return tree.distances(z, tree.squared_distances(z), metric, no_progress)


def r_case(name):
    case = FROM_R[name]
    return case, z_scores(example(name)[: case["n_rows"], case["columns"]].to_numpy().astype(float))


@pytest.mark.parametrize("name", FROM_R)
def test_trees_are_those_of_hclust(name):
    case, z = r_case(name)
    for expected in case["trees"]:
        built = tree.build_tree(between(z, expected["distance"]), expected["linkage"])
        assert_allclose(built[:, 2], expected["heights"], rtol=1e-6)
        assert (tree.cut_tree(built, 4) + 1).tolist() == expected["labels"]


@pytest.mark.parametrize("name", FROM_R)
def test_affinity_propagation_is_that_of_apcluster(name):
    case, z = r_case(name)
    found = affinity.affinity_propagation(between(z), 0, no_progress)
    assert metrics.adjusted_rand_score(found.labels, case["exemplars"]) == 1


@pytest.mark.parametrize("seed", range(8))
def test_affinity_propagation_finds_as_many_clusters_as_scikit_learn(seed):
    z = walks(seed, p=60)
    found = affinity.affinity_propagation(between(z), 0, no_progress)
    assert found.count == len(AffinityPropagation(random_state=0).fit(z.T).cluster_centers_)


def test_damping_rises_until_it_converges_and_then_k_means_takes_over(monkeypatch):
    z = walks(0)
    monkeypatch.setattr(affinity, "SCHEDULE", ((0.5, 15, 3), (0.9, 100, 1000)))
    assert affinity.affinity_propagation(between(z), 0, no_progress).damping == 0.9
    monkeypatch.setattr(affinity, "SCHEDULE", ((0.5, 15, 3),))
    found = cluster_indicators(z, "ward", "euclidean", None, 0, no_progress)
    assert found.exemplars is None
    assert found.labels.max() + 1 == found.counts["silhouette"]


def test_copies_of_an_indicator_share_a_cluster():
    z = walks(1)
    found = affinity.affinity_propagation(between(np.hstack([z, z])), 0, no_progress)
    assert found.labels[:25].tolist() == found.labels[25:].tolist()


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "cosine", "correlation"])
def test_distances_are_those_of_scipy(metric):
    z = walks(2, p=80)
    assert_allclose(between(z, metric), squareform(pdist(z.T, metric)), atol=1e-10)


def test_mahalanobis_is_taken_in_the_dimensions_that_z_scores_fill():
    z = walks(3, n=6)
    assert_allclose(between(z, "mahalanobis"), squareform(pdist(z[1:].T, "mahalanobis")))


@given(seeds, st.integers(2, 6))
def test_scores_of_a_partition_are_those_of_scikit_learn(seed, k):
    z = walks(seed)
    distance, squared = between(z), tree.squared_distances(z)
    start = tree.cut_tree(tree.build_tree(distance, "single"), k)
    labels, within = partitions.k_means(squared, start, 20, np.random.default_rng(0))
    centred = [z[:, labels == c] - z[:, labels == c].mean(axis=1)[:, None] for c in range(k)]
    assert within == pytest.approx(sum(np.square(part).sum() for part in centred))
    assert within <= KMeans(k, n_init=3, random_state=0).fit(z.T).inertia_ * (1 + 1e-9)
    expected = metrics.silhouette_score(z.T, labels)
    assert partitions.silhouette(distance, labels, k) == pytest.approx(expected)
    expected = metrics.adjusted_rand_score(start, labels)
    assert partitions.adjusted_rand(start, labels) == pytest.approx(expected)


def test_k_medoids_leaves_a_poor_start_for_the_best_medoids():
    points = np.random.default_rng(0).normal(size=(15, 2)) + np.repeat([0, 6, 12], 5)[:, None]
    distance = squareform(pdist(points))
    best = min(combinations(range(15), 3), key=lambda m: distance[list(m)].min(axis=0).sum())
    labels = partitions.k_medoids(distance, np.array([0, 1] + [2] * 13))
    assert partitions.adjusted_rand(labels, distance[list(best)].argmin(axis=0)) == 1


def test_every_rule_finds_well_separated_groups():
    random = np.random.default_rng(4)
    x = np.repeat(random.normal(size=(40, 4)), 10, axis=1) + 0.2 * random.normal(size=(40, 40))
    z = z_scores(x)
    found = cluster_indicators(z, "ward", "euclidean", None, 0, no_progress)
    assert {found.exemplars.count, *found.counts.values()} == {4}
    assert found.adjusted_rand == 1
    assert found.scores[2, 1] == pytest.approx(metrics.calinski_harabasz_score(z.T, found.labels))
