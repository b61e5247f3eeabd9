"""The charts of a `train` job."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.train.findings import NAMES
from modelsieve.reports import accuracy, charts
from modelsieve.responses.registry import family_of
from modelsieve.schemas.train import Effect, PenaltyPath, Trained
from modelsieve.stats.families.discrimination import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

METHOD_HEADINGS = {
    str(code): words.capital(name.removeprefix("the ")) for code, name in NAMES.items()
}

_MOST_LEVELS = 12
_NAMED_LINES = 8
_DENSITY_BINS = 30
_ROC_POINTS = 201


def loss_name(result: Trained) -> str:
    is_squared = family_of(result.family).is_least_squares
    return "Mean squared error" if is_squared else "Mean deviance"


def methods(figure: Figure, result: Trained) -> None:
    ranked = sorted(result.methods, key=lambda name: result.methods[name].loss or 0)
    labels = [METHOD_HEADINGS[name] for name in ranked]
    losses = [result.methods[name] for name in ranked]
    charts.bars(
        figure,
        labels,
        [each.loss for each in losses],
        errors=[each.se if each.behind_se is None else each.behind_se for each in losses],
        ranked=False,
        highlight=[METHOD_HEADINGS[result.method]],
        xlabel=f"{loss_name(result)} on held-out rows",
    )


def importance(figure: Figure, result: Trained) -> None:
    shares = {term: share for term, share in result.importance.items() if share > 0}
    xlabel = "Share of the effects' variance"
    charts.bars(figure, list(shares), list(shares.values()), percent=True, limit=20, xlabel=xlabel)


def effects(figure: Figure, drawn: list[Effect]) -> None:
    """Draw a panel for each effect, all on one scale, so that a steeper one is larger."""
    panels = charts.panels(
        figure, [e.full_name for e in drawn], height=2.1, sharey=True, ylabel="Effect"
    )
    for axes, effect in zip(panels, drawn, strict=False):
        charts.reference(axes, y=0)
        (_levels if effect.shape == "levels" or len(effect.at) == 2 else _curve)(axes, effect)
    if panels:  # The band of a thin tail must not flatten every panel.
        reach = np.concatenate([_well_known(effect) for effect in drawn[: len(panels)]])
        panels[0].set_ylim(reach.min() - 0.25 * np.ptp(reach), reach.max() + 0.08 * np.ptp(reach))


def _well_known(effect: Effect) -> list[float]:
    """Return the values of an effect and its band, but for the outer 1% of the rows each side."""
    ranks = np.cumsum(effect.density)
    inner = (ranks > 0.01) & (ranks - effect.density < 0.99)
    ends = np.array([effect.effect, effect.lower or effect.effect, effect.upper or effect.effect])
    return list(ends[:, inner].ravel())


def _curve(axes: Axes, effect: Effect) -> None:
    at = np.array(effect.at, float)
    charts.line(axes, at, effect.effect, lower=effect.lower, upper=effect.upper)
    if effect.dates:
        charts.as_dates(axes.xaxis, most_ticks=5)
    if len(at) <= _DENSITY_BINS:
        _density(axes, at, np.array(effect.density), 0.8 * max(np.diff(at).min(), np.ptp(at) / 40))
        return
    ranks = np.cumsum(effect.density) - np.array(effect.density) / 2
    low, high = np.interp([0.01, 0.99], ranks, at)  # A few far rows must not squeeze the others.
    low, high = np.clip([1.25 * low - high / 4, 1.25 * high - low / 4], at[0], at[-1])
    edges = np.linspace(low, high, _DENSITY_BINS + 1)
    below = np.interp(edges, at, np.r_[0, ranks[1:-1], 1])
    axes.set_xlim(low - (high - low) / 30, high + (high - low) / 30)
    _density(axes, (edges[1:] + edges[:-1]) / 2, np.diff(below), edges[1] - edges[0])


def _levels(axes: Axes, effect: Effect) -> None:
    values, density = np.array(effect.effect), np.array(effect.density)
    shown = np.sort(np.argsort(-density, kind="stable")[:_MOST_LEVELS])
    if len(values) > _MOST_LEVELS:
        shown = shown[np.argsort(values[shown])]
        axes.set_title(f"{charts.short(effect.term, 60)}: {len(shown)} of {len(values)} levels")
    places, labels = (
        np.arange(len(shown)),
        _labels([effect.at[k] for k in shown], bool(effect.dates)),
    )
    if effect.lower and effect.upper:
        ends = np.array([effect.lower, effect.upper])[:, shown]
        axes.vlines(places, *ends, color=charts.PRIMARY, alpha=0.35, linewidth=4)
    axes.plot(places, values[shown], "o", color=charts.PRIMARY)
    charts.name_ticks(axes.xaxis, labels)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    _density(axes, places, density[shown], 0.6)


def _density(axes: Axes, at: charts.Values, shares: charts.Values, width: float) -> None:
    """Draw where the rows lie, as grey bars along the floor of the panel."""
    heights, floor = 0.14 * shares / shares.max(), axes.get_xaxis_transform()
    x = np.add.outer(at, np.array([-0.5, -0.5, 0.5, 0.5]) * width).ravel()
    y = np.outer(heights, [0, 1, 1, 0]).ravel()
    axes.fill(x, y, transform=floor, color=charts.MUTED, alpha=0.45, linewidth=0)


def pairs(figure: Figure, drawn: list[Effect]) -> None:
    """Draw each pair's surface, all on one scale of colours."""
    titles = [" with ".join(e.pair or ()) for e in drawn]
    panels = charts.panels(figure, titles, columns=2, limit=6, height=2.7)
    surfaces = [np.array(effect.surface).T for effect in drawn]
    reach = max(np.abs(surface).max() for surface in surfaces) or 1
    for axes, effect, surface in zip(panels, drawn, surfaces, strict=False):
        assert effect.pair and effect.by
        image = axes.imshow(
            surface, "RdBu_r", vmin=-reach, vmax=reach, aspect="auto", origin="lower"
        )
        sides = zip((axes.xaxis, axes.yaxis), (effect.at, effect.by), effect.pair, strict=True)
        for axis, points, term in sides:
            most = _MOST_LEVELS if isinstance(points[0], str) else 5
            places = np.unique(np.linspace(0, len(points) - 1, most).round().astype(int))
            charts.name_ticks(
                axis, _labels([points[k] for k in places], term in effect.dates), places
            )
        charts.canvas(axes, xlabel=effect.pair[0], ylabel=effect.pair[1])
    charts.color_key(axes, image)


def _labels(points: list[float | str], are_dates: bool) -> list[str]:
    write = words.day if are_dates else words.number
    return [point if isinstance(point, str) else write(point) for point in points]


def tuning(figure: Figure, result: Trained, path: PenaltyPath) -> None:
    losses, errors = np.array(path.losses, float), np.array(path.se, float)
    bands = {"lower": losses - errors, "upper": losses + errors}
    axes = charts.line(figure, path.lambdas, losses, **bands, log_x=True, ylabel=loss_name(result))
    _penalty_axis(axes, path)


def coefficient_path(figure: Figure, path: PenaltyPath, table: pl.DataFrame) -> None:
    table = table.drop_nulls("standardized")
    if table.is_empty():
        charts.message(figure, "No term enters at these penalties.")
        return
    names, lambdas = table["name"].unique(maintain_order=True), np.array(path.lambdas)
    lines = np.zeros((len(names), len(lambdas)))
    which = table["name"].cast(pl.Enum(names)).to_physical().to_numpy()
    lines[which, np.searchsorted(-lambdas, -table["lambda"].to_numpy())] = table["standardized"]
    chosen = np.abs(lines[:, path.lambdas.index(path.lambda_)])
    order = np.lexsort((-np.abs(lines).sum(axis=1), -chosen))
    axes = charts.canvas(figure, ylabel="Coefficient, per standard deviation")
    axes.set_xscale("log")
    if len(order) > _NAMED_LINES:
        charts.curves(axes, lambdas, lines[order[_NAMED_LINES:]])
    for position, k in enumerate(order[:_NAMED_LINES].tolist()):
        charts.line(axes, lambdas, lines[k], name=names[k], color=charts.color_of(position))
    _penalty_axis(axes, path)


def _penalty_axis(axes: Axes, path: PenaltyPath) -> None:
    charts.reference(axes, x=path.lambda_, name="chosen")
    charts.canvas(axes, xlabel="Penalty λ, from strong to weak").invert_xaxis()


def roc(figure: Figure, table: pl.DataFrame) -> None:
    curve = Ranking(table["observed"].to_numpy(), table["predicted"].to_numpy()).roc()
    points = curve.thinned(_ROC_POINTS)
    accuracy.draw_roc(figure, points.false_positive, points.true_positive, curve.auc)


def held_out(figure: Figure, result: Trained, table: pl.DataFrame) -> None:
    observed, predicted = table["observed"].to_numpy(), table["predicted"].to_numpy()
    if result.event is not None:
        accuracy.draw_calibration(figure, *Ranking(observed, predicted).calibration(10))
        return
    ylabel = f"Observed {result.response}"
    charts.diagonal(charts.scatter(figure, predicted, observed, xlabel="Predicted", ylabel=ylabel))
