"""The charts of a composite index."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve.kinds.index.presentation import marked
from modelsieve.kinds.index.ranking import Job, is_panel, latest, row_name, timed_scores
from modelsieve.kinds.index.tables import RANGE, component_table, true_loadings
from modelsieve.reports import charts
from modelsieve.reports.base import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COMPONENTS = 20
_MOST_LINES = 8
_MOST_LOADINGS = 50
_MOST_RANKS = 50


def index_charts(job: Job) -> dict[str, Chart]:
    offered = {"scores": Chart("Scores", partial(_scores, job))}
    caption = "A weight reflects how an indicator varies, not how much it matters."
    if job.result.influence:
        offered["ranks"] = Chart("Ranks, and how far they can move", partial(_ranks, job), RANGE)
        caption = (
            "An indicator's say in the ranking is its share of the score's variance, which "
            "depends on its spread and its correlations as well as on its weight. It is negative "
            "for one that runs against the others and is outvoted."
        )
    offered["weights"] = Chart("Weights, and what they amount to", partial(_weights, job), caption)
    if job.result.loadings:
        offered["scree"] = Chart(
            "Variance by component", partial(_scree, job), "The last component kept is ringed."
        )
        offered["loadings"] = Chart(
            "Loadings",
            partial(_loadings, job),
            "The correlation of each column, as given, with each component.",
        )
    return offered


def _ranks(job: Job, figure: Figure) -> None:
    lines, xlabel = latest(job), "Rank"
    if is_panel(job.spec):
        lines, xlabel = lines.drop("period"), f"Rank in {lines['period'][0]}"
    best = lines.head(_MOST_RANKS)
    names = [row_name(row, job.spec) for row in best.iter_rows(named=True)]
    ranks = best["rank"], best["rank_lower"], best["rank_upper"]
    axes = charts.intervals(figure, names, *ranks, limit=_MOST_RANKS, xlabel=xlabel)
    axes.locator_params(axis="x", integer=True)
    if lines.height > best.height:
        charts.footnote(figure, f"The highest {best.height} of {lines.height:,} are shown.")


def _weights(job: Job, figure: Figure) -> None:
    result = job.result
    names = [marked(name, job.spec) for name in result.weights]
    weights = list(result.weights.values())
    shares = [found.share for found in result.influence.values()]
    if any(shares):
        parts = np.divide(weights, np.abs(weights).sum())
        both = {"Share of the weight": parts, "Say in the ranking": shares}
        charts.bars(figure, names, both, percent=True)
    else:
        charts.bars(figure, names, weights, xlabel="Weight")


def _scree(job: Job, figure: Figure) -> None:
    table = component_table(job.result)
    shown = table.head(max(_MOST_COMPONENTS, (job.result.components or 0) + 5))
    left, right = charts.panels(figure, ["Variance", "Cumulative share"], xlabel="Component")
    charts.line(left, shown["component"], shown["eigenvalue"], marker="o")
    charts.line(right, shown["component"], shown["cumulative"], marker="o")
    charts.reference(right, y=job.spec.variance)
    charts.as_percent(right.yaxis)
    last = table.filter("kept").row(-1, named=True)
    charts.mark(left, last["component"], last["eigenvalue"])
    charts.mark(right, last["component"], last["cumulative"])


def _loadings(job: Job, figure: Figure) -> None:
    loadings = true_loadings(job)
    names, matrix = list(loadings), np.array(list(loadings.values()))[:, :_MOST_COMPONENTS]
    shown = np.sort(np.argsort(-np.square(matrix).sum(axis=1), kind="stable")[:_MOST_LOADINGS])
    columns = [h + 1 for h in range(matrix.shape[1])]
    rows = [marked(names[i], job.spec) for i in shown]
    charts.heatmap(figure, matrix[shown], rows, columns, limits=(-1, 1)).set_xlabel("Component")
    if len(rows) < len(names):
        charts.footnote(figure, f"The {len(rows)} best explained of {len(names):,} are shown.")


def _scores(job: Job, figure: Figure) -> None:
    """Draw the scores over time where the rows have periods, and else the highest as bars."""
    scores, spec = timed_scores(job), job.spec
    if "position" not in scores or scores["position"].n_unique() < 3:
        best = scores.sort("rank", "row").head(30)
        names = [row_name(row, spec) for row in best.iter_rows(named=True)]
        charts.bars(figure, names, best["score"], ranked=False, xlabel="Score")
        if scores.height > best.height:
            charts.footnote(figure, f"The highest 30 of {scores.height:,} are shown.")
        return
    axes = charts.canvas(figure, xlabel=spec.period or spec.label or "", ylabel="Score")
    if spec.period and spec.label:
        ranked = scores.group_by("label").agg(pl.col("score").last()).sort("score", "label")[::-1]
        chosen = np.linspace(0, ranked.height - 1, min(ranked.height, _MOST_LINES)).astype(int)
        for i, unit in enumerate(ranked["label"].gather(chosen)):
            own = scores.filter(pl.col("label") == unit)
            charts.line(
                axes, own["position"], own["score"], name=str(unit), color=charts.color_of(i)
            )
        if ranked.height > _MOST_LINES:
            shown = f"{_MOST_LINES} of {ranked.height:,} units"
            charts.footnote(figure, f"{shown}, evenly spaced by their latest score.")
    elif scores["position"].is_unique().all():
        charts.line(axes, scores["position"], scores["score"])
    else:
        charts.scatter(axes, scores["position"], scores["score"])
    periods = scores.unique("position", maintain_order=True)
    labels = periods["period" if spec.period else "label"]
    charts.name_ticks(axes.xaxis, labels, periods["position"], periods=True)
