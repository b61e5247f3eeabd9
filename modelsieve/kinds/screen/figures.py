"""The charts of an indicator screening."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from modelsieve.kinds.base import Finished
from modelsieve.kinds.index.presentation import marked
from modelsieve.reports import charts
from modelsieve.schemas.screen import ScreenResult, ScreenSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Job = Finished[ScreenSpec, ScreenResult]

_MOST_LABELS = 60
_MOST_CLUSTERS = 30
_MOST_REFERENCES = 4
DEGREES = {"wmse": "Closeness by weighted squared error", "grey": "Closeness by grey relation"}
RULES = {
    "silhouette": "k-means: silhouette",
    "calinski_harabasz": "k-means: Calinski–Harabasz",
    "k_medoids": "k-medoids: silhouette",
    "bic": "k-means: BIC",
}


def _leaves(job: Job) -> list[str]:
    names = list(next(iter(job.result.degrees.values())))
    return [names[node - 1] for node in job.tables["_leaves"]["node"]]


def dendrogram(figure: Figure, job: Job) -> None:
    from matplotlib.collections import LineCollection

    names, union = _leaves(job), set(job.result.union)
    if len(names) < 2:
        charts.message(figure, "One indicator makes no tree.")
        return
    # Each node's row, height, and cluster, which is None above the cut.
    nodes: dict[int, tuple[float, float, int | None]] = {
        node: (row, 0.0, cluster)
        for row, (node, cluster) in enumerate(job.tables["_leaves"].rows())
    }
    joins, colors = [], []
    for node, left, right, height, _ in job.tables["merges"].rows():
        (top, top_height, first), (bottom, bottom_height, second) = nodes[left], nodes[right]
        cluster = first if first == second else None
        nodes[node] = ((top + bottom) / 2, height, cluster)
        joins.append([(top_height, top), (height, top), (height, bottom), (bottom_height, bottom)])
        colors.append(charts.MUTED if cluster is None else charts.color_of(cluster - 1))
    few = len(names) <= _MOST_LABELS
    xlabel = f"Distance at which they join ({job.spec.distance}, {job.spec.linkage} linkage)"
    axes = charts.canvas(
        figure, xlabel=xlabel, height=1 + 0.16 * min(max(len(names), 9), _MOST_LABELS)
    )
    axes.add_collection(LineCollection(joins, colors=colors, linewidths=1.4 if few else 0.6))
    axes.autoscale_view()
    axes.set(xlim=(0, None), ylim=(len(names) - 0.3, -0.7))
    rows: list[int] = []
    for row, name in enumerate(names):
        if few or (name in union and (not rows or row - rows[-1] >= len(names) / _MOST_LABELS)):
            rows.append(row)
    charts.name_ticks(
        axes.yaxis,
        ["★ " * (names[i] in union) + marked(names[i], job.spec) for i in rows],
        rows,
        colors=[charts.color_of(cluster - 1) for cluster in job.tables["_leaves"]["cluster"][rows]],
    )
    if not few:
        charts.footnote(
            figure, f"Of {len(names):,} indicators, selected ones are named where they fit."
        )


def heat_map(figure: Figure, job: Job) -> None:
    names, values = _leaves(job), job.tables["_heat_map"]["r"].to_numpy()
    side = math.isqrt(len(values))
    firsts = [names[i * len(names) // side] for i in range(side)]
    labels = [marked(name, job.spec) for name in firsts]
    if job.result.reversed is None:
        # Older jobs hold the correlations of the reversed columns.
        signs = np.where(np.isin(firsts, job.spec.lower_is_better), -1, 1)
        values = values * np.outer(signs, signs).ravel()
    charts.heatmap(figure, values.reshape(side, side), labels, labels, limits=(-1, 1))
    if side < len(names):
        charts.footnote(
            figure, f"Each cell is a mean over neighbours among {len(names):,} indicators."
        )


def degrees(figure: Figure, job: Job) -> None:
    result = job.result
    clusters, references = result.clusters[:_MOST_CLUSTERS], list(result.degrees)
    height = 0.8 + 0.23 * max(len(clusters), 3)
    panels = charts.panels(
        figure,
        [marked(name, job.spec) for name in references],
        columns=1,
        limit=_MOST_REFERENCES,
        height=height,
        sharex=True,
        xlabel=DEGREES[result.method],
    )
    for axes, reference in zip(panels, references, strict=False):
        picks = result.picks[reference][:_MOST_CLUSTERS]
        for row, (members, pick) in enumerate(zip(clusters, picks, strict=True)):
            values = [result.degrees[reference][name] for name in members]
            charts.scatter(axes, values, np.full(len(values), row), color=charts.color_of(row))
            charts.mark(axes, pick.degree, row, color=charts.INK)
        labels = [f"{pick.cluster}: {marked(pick.indicator, job.spec)}" for pick in picks]
        charts.name_ticks(axes.yaxis, labels)
        axes.set_ylim(len(picks) - 0.4, -0.6)
    if len(clusters) < len(result.clusters):
        charts.footnote(figure, f"The first {len(clusters)} of {len(result.clusters):,} clusters.")


def counts(figure: Figure, job: Job) -> None:
    scores = job.tables["cluster_scores"]
    if scores.is_empty():
        charts.message(figure, "Too few distinct indicators to compare numbers of clusters.")
        return
    panels = charts.panels(figure, list(RULES.values()), columns=2, xlabel="Clusters")
    for axes, rule in zip(panels, RULES, strict=True):
        charts.line(axes, scores["clusters"], scores[rule], marker="o")
        charts.reference(axes, x=len(job.result.clusters))
        chosen = scores.filter(clusters=job.result.cluster_counts[rule])
        for count, score in chosen.select("clusters", rule).rows():
            charts.mark(axes, count, score)
