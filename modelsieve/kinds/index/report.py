"""The report of a composite index."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.index.presentation import dropped_table
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.reports.timeline import label_periods
from modelsieve.schemas.index import IndexResult, IndexSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Job = Finished[IndexSpec, IndexResult]

_WEIGHED_BY = {
    "cv_weights": "their coefficients of variation",
    "global_pca": "principal components",
    "entropy": "entropy",
}
_MOST_COMPONENTS = 20
_MOST_LINES = 8
_MOST_LOADINGS = 50


def report(job: Job) -> Report:
    result = job.result
    tables = {
        "weights": Table("Weights", lambda: frames.keyed(result.weights, "indicator", "weight")),
        "scores": Table(
            "Scores", lambda: job.tables["scores"].sort("rank", "row"), "The highest first."
        ),
        **dropped_table(result),
    }
    offered = {
        "scores": Chart("Scores", lambda figure: _scores(figure, job)),
        "weights": Chart(
            "Weights",
            lambda figure: _weights(figure, result.weights),
            "A weight reflects how an indicator varies, not how much it matters.",
        ),
    }
    if result.loadings and result.score_coefficients:
        loadings, coefficients = result.loadings, result.score_coefficients
        tables |= {
            "components": Table("Variance by component", lambda: _components(result)),
            "loadings": Table(
                "Loadings",
                lambda: _by_component(loadings),
                "Each indicator's correlation with each kept component.",
            ),
            "score_coefficients": Table(
                "Score coefficients",
                lambda: _by_component(coefficients),
                "A component is the sum of the z-scores times these.",
            ),
        }
        offered |= {
            "scree": Chart(
                "Scree plot",
                lambda figure: _scree(figure, job),
                "The last component kept is ringed.",
            ),
            "loadings": Chart("Loadings", lambda figure: _loadings(figure, loadings)),
        }
    title = f"Index of {words.counted(len(result.weights), 'indicator')}"
    return Report(title, lambda: _answer(job), tables, offered)


def _answer(job: Job) -> list[str]:
    result, scores = job.result, job.tables["scores"]
    heaviest = sorted(result.weights, key=lambda name: -abs(result.weights[name]))[:3]
    best, worst = (scores.row(i, named=True) for i in scores["rank"].arg_sort()[[0, -1]])

    def named(row: dict[str, object]) -> str:
        name = row["label"] if job.spec.label else f"row {row['row']}"
        return f"{name} in {row['period']}" if job.spec.period else str(name)

    sentences = [
        f"Of {words.counted(result.n_rows, 'row')}, {named(best)} scores highest "
        f"({words.number(best['score'])}) and {named(worst)} lowest "
        f"({words.number(worst['score'])}).",
        f"The indicators are weighed by {_WEIGHED_BY[result.method]}. The largest weights go to "
        + words.listing(f"{name} ({words.number(result.weights[name])})" for name in heaviest)
        + ".",
    ]
    if result.components and result.explained:
        share = words.percent(min(sum(result.explained[: result.components]), 1))
        kept = words.counted(result.components, "component")
        sentences.append(f"The index keeps {kept}, with {share} of the variance.")
    if result.kmo is not None and result.bartlett:
        verdict = "suit" if result.kmo >= 0.6 and result.bartlett.p < 0.05 else "may not suit"
        sentences.append(
            f"The indicators {verdict} a PCA: KMO is {result.kmo:.2f}, and Bartlett's test gives "
            f"{words.p_value(result.bartlett.p)}."
        )
    return sentences


def _components(result: IndexResult) -> pl.DataFrame:
    explained = np.array(result.explained)
    number = np.arange(len(explained)) + 1
    return pl.DataFrame(
        {
            "component": number,
            "eigenvalue": result.eigenvalues,
            "explained": explained,
            "cumulative": np.cumsum(explained),
            "kept": number <= (result.components or 0),
        }
    )


def _by_component(values: dict[str, list[float]]) -> pl.DataFrame:
    columns = enumerate(zip(*values.values(), strict=True), 1)
    return pl.DataFrame({"indicator": list(values), **{f"component_{h}": c for h, c in columns}})


def _weights(figure: Figure, weights: dict[str, float]) -> None:
    charts.bars(figure, list(weights), list(weights.values()), xlabel="Weight")


def _scree(figure: Figure, job: Job) -> None:
    table = _components(job.result)
    shown = table.head(max(_MOST_COMPONENTS, (job.result.components or 0) + 5))
    left, right = charts.panels(figure, ["Eigenvalue", "Cumulative share"], xlabel="Component")
    charts.line(left, shown["component"], shown["eigenvalue"], marker="o")
    charts.line(right, shown["component"], shown["cumulative"], marker="o")
    charts.reference(right, y=job.spec.variance)
    last = table.filter("kept").row(-1, named=True)
    charts.mark(left, last["component"], last["eigenvalue"])
    charts.mark(right, last["component"], last["cumulative"])


def _loadings(figure: Figure, loadings: dict[str, list[float]]) -> None:
    names, matrix = list(loadings), np.array(list(loadings.values()))[:, :_MOST_COMPONENTS]
    shown = np.sort(np.argsort(-np.square(matrix).sum(axis=1), kind="stable")[:_MOST_LOADINGS])
    columns = [f"PC{h + 1}" for h in range(matrix.shape[1])]
    rows = [names[i] for i in shown]
    charts.heatmap(figure, matrix[shown], rows, columns, limits=(-1, 1), name="Loading")
    if len(rows) < len(names):
        charts.footnote(figure, f"The {len(rows)} best explained of {len(names):,} are shown.")


def _scores(figure: Figure, job: Job) -> None:
    """Over time where the rows have periods, and else the highest as bars."""
    scores, spec = job.tables["scores"], job.spec
    if "_time" in job.tables:
        scores = scores.with_columns(job.tables["_time"]["position"]).sort("position")
    if "position" not in scores or scores["position"].n_unique() < 3:
        best = scores.sort("rank", "row").head(30)
        names = best["label"].cast(pl.String).fill_null("")
        names = names if spec.label else "row " + names
        names = names + ", " + best["period"].cast(pl.String) if spec.period else names
        charts.bars(figure, names.to_list(), best["score"], ranked=False, xlabel="Score")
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
    label_periods(axes, periods["position"], periods["period" if spec.period else "label"])
