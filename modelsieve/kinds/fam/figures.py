"""The charts of a functional additive model."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from modelsieve import words
from modelsieve.kinds.fam.tables import (
    METHOD_NAMES,
    PARAMETERS,
    Job,
    found_effects,
    is_binary,
    model_errors,
)
from modelsieve.kinds.fpca.presentation import axis_labels, label_axis, positions, scatter_of_curves
from modelsieve.reports import accuracy, charts
from modelsieve.reports.base import Chart
from modelsieve.schemas.fam import Effect, Fam
from modelsieve.stats.families.discrimination import Ranking
from modelsieve.stats.functional.importance import main_stretches

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_EFFECTS = 9
_MOST_POINTS = 500


def fam_charts(job: Job) -> dict[str, Chart]:
    result, offered = job.result, {}
    binary = is_binary(result)
    if found_effects(result):
        points = "" if binary else " The points are the effect plus each curve's residual."
        offered["effects"] = Chart(
            "How each component that matters moves the response",
            partial(_effects, job),
            f"With pointwise {words.percent(job.spec.confidence)} bands for the true effect."
            f"{points} A score's quantile runs from 0, very low, to 1, very high.",
        )
        offered["directions"] = Chart(
            "What each of them does to the curve",
            partial(_directions, job),
            "The departure from the mean curve of a score two standard deviations up or down. "
            f"The numbers are the change in the {'log odds' if binary else 'response'} that goes "
            "with each, up first.",
        )
    if result.importance:
        offered["importance"] = Chart(
            "Which parts of the curve " + ("tell the classes apart" if binary else "matter"),
            partial(_importance, job),
            "The shaded stretches hold half of what the model uses. Neighbouring readings move "
            "together, so this shows where the information is, and not what causes it.",
        )
    if result.probabilities:
        offered["probabilities"] = Chart(
            "The probability that each component matters",
            partial(_probabilities, result),
            "To matter, an effect must be large enough to pay for a parameter. A probable one is "
            "more likely there than not, but may be smaller than that.",
        )
    if result.tuning.stages:
        offered["tuning"] = Chart(
            "Cross-validated error over the tuning grid",
            partial(_tuning, job),
            "The ring is the winner. Grey lines are the grid's other roughness penalties or, for "
            "the method FAM, the other components.",
        )
    if result.baselines:
        offered["validation"] = Chart(
            "The model against simpler ones", partial(_validation, result)
        )
    if binary:
        offered["predictions"] = Chart(
            "How well the probabilities rank, and how far they can be trusted",
            partial(_probabilities_observed, job),
            "Left: the ROC curve. Right: groups of rising probability, with 95% intervals.",
        )
    else:
        offered["predictions"] = Chart("Predicted and observed", partial(_predictions, job))
    return offered


def _largest(
    figure: Figure, result: Fam, xlabel: str, ylabel: str, sharey: bool
) -> list[tuple[Axes, Effect]]:
    found = found_effects(result)
    effects = sorted(found, key=lambda effect: -effect.sd)[:_MOST_EFFECTS]
    effects.sort(key=lambda effect: effect.component)
    probable = result.probable or ()
    titles = [
        f"Component {e.component}{' (probable)' * (e.component in probable)}" for e in effects
    ]
    made = charts.panels(figure, titles, sharex=True, sharey=sharey, xlabel=xlabel, ylabel=ylabel)
    if len(effects) < len(found):
        charts.footnote(figure, f"The {len(effects)} largest of {len(found)} are shown.")
    return list(zip(made, effects, strict=True))


def _effects(job: Job, figure: Figure) -> None:
    fitted = job.tables["fitted"]
    fitted = fitted.gather_every(1 + fitted.height // _MOST_POINTS)
    result, binary = job.result, is_binary(job.result)
    ylabel = f"Log odds of {result.event}" if binary else result.response
    for axes, effect in _largest(figure, result, "The score's quantile", ylabel, sharey=True):
        if binary:
            charts.reference(axes, y=0)
        else:
            zeta = fitted[f"zeta_{effect.component}"].to_numpy()
            y = np.interp(zeta, effect.zeta, effect.value) + fitted["residual"].to_numpy()
            axes.plot(zeta, y, "o", ms=2, mew=0, color=charts.MUTED, alpha=0.5, rasterized=True)
        charts.line(axes, effect.zeta, effect.value, lower=effect.lower, upper=effect.upper)


def _directions(job: Job, figure: Figure) -> None:
    result, xlabel = job.result, axis_labels(job.spec.curves, job.result)[0]
    x = positions(result)
    for position, (axes, effect) in enumerate(
        _largest(figure, result, xlabel, "Change in the curve", False)
    ):
        pushes = {
            "Score up": (effect.curve_up, charts.ACCENT),
            "Score down": (effect.curve_down, charts.PRIMARY),
        }
        for name, (curve, color) in pushes.items():
            change = np.subtract(curve, result.mean)
            charts.line(axes, x, change, color=color, name=None if position else name)
        charts.reference(axes, y=0)
        label_axis(axes, result, most_ticks=4)
        up, down = (
            f"{change:+.3g}".replace("-", "−") for change in (effect.change_up, effect.change_down)
        )
        axes.set_title(f"Component {effect.component}: {up}, {down}")


def _importance(job: Job, figure: Figure) -> None:
    result, (xlabel, ylabel) = job.result, axis_labels(job.spec.curves, job.result)
    x, grid, density = positions(result), np.array(result.grid), np.array(result.importance)
    titles = ["Importance, where 1 is the average", f"Mean curve: {ylabel}"]
    above, below = charts.panels(figure, titles, columns=1, sharex=True, xlabel=xlabel)
    charts.line(above, x, density * np.ptp(grid), color=charts.ACCENT).set_ylim(bottom=0)
    label_axis(charts.line(below, x, result.mean), result)
    for first, last, _ in main_stretches(grid, density):
        ends = np.interp([first - 0.5, last + 0.5], np.arange(len(x)), x)
        for axes in (above, below):
            charts.span(axes, *ends)


def _probabilities(result: Fam, figure: Figure) -> None:
    numbers = np.arange(1, result.components + 1)
    axes = charts.canvas(figure, xlabel="Component", ylabel="Probability of mattering", height=2.8)
    selected, probabilities = np.isin(numbers, result.selected), np.array(result.probabilities)
    groups = {" Selected": (selected, charts.ACCENT), " Not selected": (~selected, charts.MUTED)}
    if result.established is not None:
        sure, probable = (
            np.isin(numbers, result.established),
            np.isin(numbers, result.probable or ()),
        )
        groups = {" Established": (sure, charts.ACCENT), " Probable": (probable, charts.PRIMARY)}
        groups[" Neither"] = ~sure & ~probable, charts.MUTED
    for name, (chosen, color) in groups.items():
        if chosen.any():
            axes.bar(numbers[chosen], probabilities[chosen], color=color, label=name)
    axes.set_ylim(0, 1)
    charts.as_percent(axes.yaxis)
    charts.name_ticks(axes.xaxis, numbers, numbers, periods=True)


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
        charts.canvas(axes, xlabel=PARAMETERS.get(parameter, parameter.capitalize()))
        # Wild errors at the loose end of a grid would flatten the part that matters.
        ceiling = 1.2 * max(
            3 * best["rmse"], float(job.tables["fitted"]["response"].to_numpy().std())
        )
        if axes.get_ylim()[1] > ceiling:
            axes.set_ylim(0, ceiling)


def _validation(result: Fam, figure: Figure) -> None:
    errors = model_errors(result)
    column = "deviance" if "deviance" in errors else "cv_rmse"
    measure = "deviance per curve" if "deviance" in errors else "root mean squared error"
    charts.bars(
        figure,
        [METHOD_NAMES[name] for name in errors["model"]],
        errors[column],
        ranked=False,
        highlight=[METHOD_NAMES[result.method]],
        xlabel=f"Cross-validated {measure}",
    )


def _predicted(job: Job) -> tuple[str, str]:
    """Return the column of predictions, held out if there is one, and its name."""
    if "cross_validated" in job.tables["fitted"]:
        return "cross_validated", "Predicted without that curve"
    return "fitted", "Fitted"


def _predictions(job: Job, figure: Figure) -> None:
    fitted, (column, xlabel) = job.tables["fitted"], _predicted(job)
    misses = (fitted["response"] - fitted[column]).abs().to_numpy()
    axes = scatter_of_curves(figure, fitted, column, "response", misses)
    charts.diagonal(charts.canvas(axes, xlabel=xlabel, ylabel=job.result.response))


def _probabilities_observed(job: Job, figure: Figure) -> None:
    fitted, (column, xlabel) = job.tables["fitted"], _predicted(job)
    ranking = Ranking(fitted["response"].to_numpy(), fitted[column].to_numpy())
    roc, groups = ranking.roc(), ranking.calibration(int(np.clip(fitted.height // 20, 3, 10)))
    left, right = charts.panels(figure, ["ROC curve", "Calibration"], height=3)
    _, false_positive, true_positive = roc.thinned(_MOST_POINTS)
    accuracy.draw_roc(left, false_positive, true_positive, roc.auc)
    accuracy.draw_calibration(right, *groups)
    charts.canvas(right, xlabel=xlabel)
