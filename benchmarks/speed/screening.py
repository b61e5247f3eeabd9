"""Indicator screening through HTTP, beside the same steps in scikit-learn and in R.

Neither peer runs k-medoids, which ours does.
"""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn import metrics
from sklearn.cluster import AffinityPropagation, KMeans

from benchmarks.harness import Stack, duration, seconds, show
from benchmarks.peers import SCRIPTS
from modelsieve.stats.screening.clusters import most_clusters

SIZES = ((32, 19), (100, 40), (400, 60), (2000, 200))


def generated(indicators, rows):
    """Generate random walks in groups. The first column is the reference."""
    random = np.random.default_rng(0)
    groups = random.normal(0.3, 1, (rows, int(indicators**0.5))).cumsum(axis=0)
    own = random.normal(0, 0.5, (rows, indicators + 1)).cumsum(axis=0)
    return pl.DataFrame(100 + groups[:, random.integers(groups.shape[1], size=own.shape[1])] + own)


def degrees(x, squared):
    z = x / x.mean(axis=0)
    delta = np.abs(z[:, 1:] - z[:, :1]) ** (1 + squared)
    weights = z[:, 1:].std(axis=1) / z[:, 1:].mean(axis=1) if squared else None
    return np.average((delta.min() + delta.max() / 2) / (delta + delta.max() / 2), 0, weights)


def in_scikit_learn(x):
    for values in (x, np.diff(x, axis=0)):
        stats.pearsonr(values[:, :1], values[:, 1:])
    z = stats.zscore(x[:, 1:], ddof=1).T
    distances = metrics.pairwise_distances(z)
    count = len(AffinityPropagation(random_state=0).fit(z).cluster_centers_)
    tree = hierarchy.linkage(squareform(distances, checks=False), "ward")
    labels = hierarchy.fcluster(tree, count, "maxclust")
    restarts = int(np.clip(2000 // len(z), 2, 20))
    for k in range(2, most_clusters(len(z)) + 1):
        means = KMeans(k, n_init=restarts, random_state=0).fit_predict(z)
        metrics.silhouette_score(distances, means, metric="precomputed")
        metrics.calinski_harabasz_score(z, means)
    stats.spearmanr(degrees(x, True), degrees(x, False))
    for row in range(len(x)):
        without = degrees(np.delete(x, row, axis=0), True)
        [without[labels == cluster].argmax() for cluster in np.unique(labels)]


def in_r(table):
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(path := Path(folder, "table.csv"))
        command = ["Rscript", SCRIPTS / "apcluster.R", path]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def main():
    warnings.simplefilter("ignore")
    has_r = shutil.which("Rscript")
    if not has_r:
        print("R is skipped: Rscript is not on PATH.")
    rows = []
    with Stack("embedded") as service:
        for size in SIZES:
            table = generated(*size)
            spec = {"kind": "screen", "dataset": service.upload(table), "references": ["column_0"]}
            ours = seconds(lambda spec=spec: service.run(spec))
            x = table.to_numpy()
            peers = [seconds(lambda x=x: in_scikit_learn(x), 3), *([in_r(table)] if has_r else [])]
            times = [duration(time) for time in (ours, *peers)]
            rows.append(["{:,} × {}".format(*size), *times, f"{min(peers) / ours:.1f}x"])
    header = ["indicators × rows", "ours", "scikit-learn", *(["R"] if has_r else []), "faster"]
    show("Screening", header, rows)


if __name__ == "__main__":
    main()
