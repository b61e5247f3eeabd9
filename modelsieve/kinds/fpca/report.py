"""The report of a functional principal component analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fpca.presentation import (
    axis_labels,
    component_table,
    curve_columns,
    curves_used,
    grid_columns,
    label_axis,
    positions,
    scatter_of_curves,
)
from modelsieve.reports import charts
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.fpca import Fpca, FpcaSpec

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ESTIMATORS = {
    "dense": "Every curve was read at every point.",
    "filled": "The few gaps took their expected values, given the rest of their curve.",
    "pace": "The readings are sparse or irregular, so the mean and the covariance were smoothed, "
    "and the scores are conditional expectations.",
}
_SHOWN = 6


def report(job: Finished[FpcaSpec, Fpca]) -> Report:
    result, (xlabel, ylabel) = job.result, axis_labels(job.spec.curves, job.result)
    x = positions(result)

    def functions() -> pl.DataFrame:
        named = {f"eigenfunction_{k}": row for k, row in enumerate(result.eigenfunctions, 1)}
        return pl.DataFrame({**grid_columns(result), "mean": result.mean, **named})

    def draw_curves(figure: Figure) -> None:
        some = job.tables["_curves"].pivot("curve", index="t", values="value").sort("t").to_numpy()
        at = np.interp(some[:, 0], result.grid, x)
        axes = charts.curves(figure, at, some[:, 1:].T, xlabel=xlabel, ylabel=ylabel)
        label_axis(charts.line(axes, x, result.mean, name="Mean", color=charts.ACCENT), result)
        if some.shape[1] - 1 < result.n_curves:
            charts.footnote(axes, f"{some.shape[1] - 1} of {result.n_curves:,} curves are shown.")

    def leading(figure: Figure, ylabel: str = "") -> list[Axes]:
        shares = enumerate(result.explained[:_SHOWN], 1)
        titles = [f"Component {k} ({words.percent(share)})" for k, share in shares]
        made = charts.panels(figure, titles, sharex=True, xlabel=xlabel, ylabel=ylabel)
        label_axis(made[0], result, most_ticks=4)
        return made

    def draw_eigenfunctions(figure: Figure) -> None:
        for axes, function in zip(leading(figure), result.eigenfunctions, strict=False):
            charts.reference(charts.line(axes, x, function), y=0)

    def draw_modes(figure: Figure) -> None:
        for k, axes in enumerate(leading(figure, ylabel)):
            push = 2 * np.sqrt(result.eigenvalues[k]) * np.array(result.eigenfunctions[k])
            pushed = {"Mean": 0 * push, "Score 2 sd up": push, "Score 2 sd down": -push}
            colors = charts.MUTED, charts.ACCENT, charts.PRIMARY
            for (name, change), color in zip(pushed.items(), colors, strict=True):
                y = result.mean + change
                charts.line(axes, x, y, color=color, name=None if k else name)

    def draw_scree(figure: Figure) -> None:
        numbers = np.arange(1, result.components + 1)
        axes = charts.canvas(figure, xlabel="Component", ylabel="Percent of the variance")
        charts.line(axes, numbers, 100 * np.array(result.explained), marker="o").set_yscale("log")

    def draw_scores(figure: Figure) -> None:
        scores = job.tables["scores"]
        distances = np.square(scores["score_1", "score_2"].to_numpy()) / result.eigenvalues[:2]
        axes = scatter_of_curves(figure, scores, "score_1", "score_2", distances.sum(axis=1))
        charts.canvas(axes, xlabel="Score 1", ylabel="Score 2")

    columns = curve_columns(job.spec.curves, result)
    drawn = {
        "curves": Chart("The curves", draw_curves),
        "scree": Chart(
            "Variance by component",
            draw_scree,
            "On a log scale. A level stretch at the end is measurement noise.",
        ),
        "eigenfunctions": Chart(
            "The shapes of the leading components (eigenfunctions)", draw_eigenfunctions
        ),
        "modes": Chart("What each component does to the mean curve", draw_modes),
    }
    if result.components > 1:
        drawn["scores"] = Chart("The first two scores", draw_scores, "One point per curve.")
    return Report(
        title="Functional principal components",
        answer=lambda: _answer(result),
        tables={
            "components": component_table(result),
            "eigenfunctions": Table(
                "The mean and each component's shape", functions, "", columns, detail=True
            ),
            "scores": Table("Each curve's scores", lambda: job.tables["scores"], "", columns),
        },
        charts=drawn,
        rows=curves_used(result),
    )


def _answer(result: Fpca) -> list[str]:
    cumulative = np.cumsum(result.explained)
    enough = min(int(np.searchsorted(cumulative, 0.99)) + 1, result.components)
    sentence = (
        f"The first component holds {words.percent(result.explained[0])} of the variance of these "
        f"{result.n_curves:,} curves"
    )
    if enough > 1:
        sentence += f", and the first {enough} hold {words.percent(cumulative[enough - 1])}"
    noise = words.number(result.noise_variance**0.5)
    return [
        f"{sentence}.",
        _ESTIMATORS[result.estimator],
        f"A reading's measurement error has a standard deviation of about {noise}.",
    ]
