"""The charts of a functional additive model."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fpca.presentation import axis_labels
from modelsieve.reports import charts
from modelsieve.reports.base import Chart
from modelsieve.schemas.fam import Effect, Fam, FamSpec

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Job = Finished[FamSpec, Fam]

_MOST_EFFECTS = 9
_MOST_POINTS = 500
_PARAMETERS = {
    "lambda": "Sparsity penalty",
    "smoothing": "Roughness penalty",
    "bound": "Bound on Σθ",
}


def fam_charts(job: Job) -> dict[str, Chart]:
    result, offered = job.result, {}
    if result.effects:
        offered["effects"] = Chart(
            "How each selected component moves the response",
            partial(_effects, job),
            f"With pointwise {words.percent(job.spec.confidence)} bands. The points are the effect "
            "plus each curve's residual. ζ is the score's quantile, if scores are normal.",
        )
        offered["directions"] = Chart(
            "What each selected component does to the curve",
            partial(_directions, job),
            "The departure from the mean curve of a score two standard deviations up or down. "
            "The numbers are the change in the response that goes with it.",
        )
    if result.probabilities:
        offered["probabilities"] = Chart(
            "The probability that each component matters", partial(_probabilities, result)
        )
    if result.tuning.stages:
        offered["tuning"] = Chart(
            "Cross-validated error over the tuning grid",
            partial(_tuning, job),
            "The ring is the winner. Grey lines are the grid's other roughness penalties or, for "
            "the method fam, the other components.",
        )
    if result.baselines:
        offered["validation"] = Chart("Error on unseen curves", partial(_validation, result))
    return offered | {"predictions": Chart("Predicted and observed", partial(_predictions, job))}


def model_errors(result: Fam) -> dict[str, float | None]:
    assert result.baselines is not None
    baselines = {"functional linear": result.baselines.linear, "mean": result.baselines.mean}
    return {result.method: result.cv_rmse, **baselines}


def _largest(
    figure: Figure, result: Fam, xlabel: str, ylabel: str, sharey: bool
) -> list[tuple[Axes, Effect]]:
    effects = sorted(result.effects, key=lambda effect: -effect.sd)[:_MOST_EFFECTS]
    effects.sort(key=lambda effect: effect.component)
    titles = [f"Component {effect.component}" for effect in effects]
    made = charts.panels(figure, titles, sharex=True, sharey=sharey, xlabel=xlabel, ylabel=ylabel)
    if len(effects) < len(result.effects):
        charts.footnote(figure, f"The {len(effects)} largest of {len(result.effects)} are shown.")
    return list(zip(made, effects, strict=True))


def _effects(job: Job, figure: Figure) -> None:
    fitted = job.tables["fitted"]
    fitted = fitted.gather_every(1 + fitted.height // _MOST_POINTS)
    for axes, effect in _largest(figure, job.result, "ζ", job.result.response, sharey=True):
        zeta = fitted[f"zeta_{effect.component}"].to_numpy()
        points = np.interp(zeta, effect.zeta, effect.value) + fitted["residual"].to_numpy()
        axes.plot(zeta, points, "o", ms=2, mew=0, color=charts.MUTED, alpha=0.5, rasterized=True)
        charts.line(axes, effect.zeta, effect.value, lower=effect.lower, upper=effect.upper)


def _directions(job: Job, figure: Figure) -> None:
    result, xlabel = job.result, axis_labels(job.spec.curves)[0]
    for position, (axes, effect) in enumerate(
        _largest(figure, result, xlabel, "Less the mean", False)
    ):
        pushes = {
            "Score up": (effect.curve_up, charts.ACCENT),
            "Score down": (effect.curve_down, charts.PRIMARY),
        }
        for name, (curve, color) in pushes.items():
            change = np.subtract(curve, result.mean)
            charts.line(axes, result.grid, change, color=color, name=None if position else name)
        charts.reference(axes, y=0)
        up, down = (
            f"{change:+.3g}".replace("-", "−") for change in (effect.change_up, effect.change_down)
        )
        axes.set_title(f"{effect.component}: up {up}, down {down}")


def _probabilities(result: Fam, figure: Figure) -> None:
    numbers = np.arange(1, result.components + 1)
    axes = charts.canvas(figure, xlabel="Component", ylabel="Posterior probability", height=2.8)
    selected, probabilities = np.isin(numbers, result.selected), np.array(result.probabilities)
    for chosen, name, color in (
        (selected, " Selected", charts.ACCENT),
        (~selected, " Not selected", charts.MUTED),
    ):
        if chosen.any():
            axes.bar(numbers[chosen], probabilities[chosen], color=color, label=name)
    axes.set(ylim=(0, 1), xticks=numbers[:: 1 + len(numbers) // 26])
    axes.grid(False, axis="x")


def _tuning(job: Job, figure: Figure) -> None:
    stages = job.tables["tuning"].partition_by("stage", maintain_order=True)
    titles = [stage["stage"][0].capitalize() for stage in stages]
    made = charts.panels(figure, titles, height=3, ylabel="Root mean squared error")
    for axes, stage in zip(made, stages, strict=True):
        parameter, best = stage["parameter"][0], stage.row(stage["rmse"].arg_min() or 0, named=True)
        for line in stage.partition_by("series_value", maintain_order=True):
            if line["series_value"][0] == best["series_value"]:
                charts.line(axes, line["value"], line["rmse"], log_x=parameter != "bound")
            else:
                axes.plot(
                    line["value"], line["rmse"], color=charts.MUTED, lw=0.7, alpha=0.6, zorder=1
                )
        charts.mark(axes, best["value"], best["rmse"])
        charts.canvas(axes, xlabel=_PARAMETERS.get(parameter, parameter.capitalize()))
        # Wild errors at the loose end of a grid would flatten the part that matters.
        ceiling = 1.2 * max(
            3 * best["rmse"], float(job.tables["fitted"]["response"].to_numpy().std())
        )
        if axes.get_ylim()[1] > ceiling:
            axes.set_ylim(0, ceiling)


def _validation(result: Fam, figure: Figure) -> None:
    errors = model_errors(result)
    charts.bars(
        figure,
        list(errors),
        list(errors.values()),
        ranked=False,
        highlight=[result.method],
        xlabel="Cross-validated root mean squared error",
    )


def _predictions(job: Job, figure: Figure) -> None:
    fitted, name = job.tables["fitted"], job.result.response
    unseen = "cross_validated" in fitted.columns
    x = fitted["cross_validated" if unseen else "fitted"]
    xlabel = "Predicted without that curve" if unseen else "Fitted"
    charts.diagonal(charts.scatter(figure, x, fitted["response"], xlabel=xlabel, ylabel=name))
