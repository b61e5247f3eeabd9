"""This module draws a fit's coefficients, its residuals and each row's influence."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy import special

from modelsieve.kinds.fit.influence import RESIDUALS, influence_table
from modelsieve.kinds.fit.reporting.wording import response_in_fit
from modelsieve.reports import accuracy, charts
from modelsieve.reports.base import Chart
from modelsieve.reports.outcomes import outcome_charts
from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_MEASURES = "The fit is perfect, so its rows have no such measure."
_MOST_COEFFICIENTS = 30
_MOST_STEMS = 200
_MOST_NAMES = 3
_RESIDUALS = {
    "quantile_residual": "Quantile residual",
    "weighted_residual": "Residual × √weight",
    "residual": "Residual",
}


def fit_charts(fit: Fit, tables: Mapping[str, pl.DataFrame]) -> dict[str, Chart]:
    response, chosen = response_in_fit(fit), any(c.unadjusted for c in fit.coefficients)
    is_linear = response.family.is_least_squares
    level = f"{100 * fit.confidence:g}%"
    intervals = "intervals that allow for the search" if chosen else "confidence intervals"
    offered = {
        "coefficients": Chart(
            "Standardised coefficients",
            lambda figure: _coefficients(figure, fit),
            f"With {level} {intervals}: the largest slopes first, then any factors' levels. An "
            "interval that crosses zero shows no clear association.",
        )
    }
    if not response.family.has_mean:
        offered["coefficients"] = Chart(
            f"{response.wording.ratio_heading}s",
            lambda figure: _ratios(figure, fit),
            f"For one unit more, or for a level rather than the first, with {level} {intervals}.",
        )
    offered |= outcome_charts(
        tables,
        "the fitted rows, by their predicted risk" if fit.n_events else "the fitted rows",
        fit.response,
    )
    if "roc" in tables and (tested := fit.diagnostics.held_out):
        offered["roc"] = Chart(
            "ROC curve on held-out rows",
            lambda figure: _roc(figure, tables["roc"], tested.auc),
            "The further the curve bows above the diagonal, the better the ranking.",
        )
        offered["calibration"] = Chart(
            "Calibration on held-out rows",
            lambda figure: _calibration(figure, tables["calibration"]),
            "Rows in groups of rising probability, each with a 95% interval for its share of "
            "events. Probabilities that can be taken at face value lie along the line.",
        )
    if RESIDUALS not in tables:
        return offered
    influence = cache(lambda: influence_table(fit, tables))
    if not response.family.has_mean:
        return offered | influence_charts(influence, hadi=False)
    offered["residuals"] = Chart(
        f"{'Residuals' if is_linear else 'Quantile residuals'} against fitted values",
        lambda figure: _residuals(figure, influence(), fit),
        "A curve suggests a missing term, and a funnel a variance that "
        + ("is not constant." if is_linear else "the family gets wrong."),
    )
    if response.has_shape:
        offered["qq"] = Chart(
            "Are the residuals normal? (Q-Q plot)",
            lambda figure: _qq(figure, influence()),
            f"{'Normal errors' if is_linear else 'If the family is right, the points'} lie along "
            "the line.",
        )
    return offered | influence_charts(influence, hadi=is_linear)


def influence_charts(
    rows: Callable[[], pl.DataFrame], max_cook: float = 1.0, when: str = "", *, hadi: bool
) -> dict[str, Chart]:
    """Offer the charts of a table like `influence`, whose `label` column, if any, names rows."""
    offered = {
        "cook": Chart(
            f"Each row's influence{when}",
            lambda figure: _cook(figure, rows(), max_cook),
            "Cook's distance is how far the coefficients move when one row is left out.",
        )
    }
    if hadi:
        offered["potential_residual"] = Chart(
            f"Potential against residual (P-R plot){when}",
            lambda figure: _potential_residual(figure, rows()),
            "Rows high up have unusual predictors, and rows to the right an unusual response. "
            "Hadi's measure of influence is the sum of the two.",
            detail=True,
        )
    else:
        offered["leverage"] = Chart(
            f"Residuals against leverage{when}",
            lambda figure: _leverage(figure, rows()),
            "Rows to the right weigh most in the fit. One that is also far from zero moves it.",
            detail=True,
        )
    return offered


def _coefficients(figure: Figure, fit: Fit) -> None:
    slopes = [c for c in fit.coefficients if c.term is not None]
    if not slopes:
        charts.message(figure, "The model has no terms.")
        return
    # A level's size depends on which level comes first, so levels take the room that is left.
    levels = [test.term for test in sorted(fit.term_tests, key=lambda t: t.df) if test.df > 1]
    place = {term: k for k, term in enumerate(levels, 1)}
    slopes.sort(key=lambda c: (place.get(c.term or "", 0), -abs(c.standardized or 0)))
    standardized, raw = np.array([[c.standardized, c.estimate] for c in slopes], float).T
    scale = standardized / np.where(raw == 0, np.nan, raw)
    estimates = np.array([(c.at_means or c).estimate for c in slopes], float)
    ends = [c.if_in or c.at_means or c for c in slopes]
    lower, upper = np.array([[own.lower, own.upper] for own in ends], float).T
    response = replace(response_in_fit(fit), column=charts.short(fit.response, 50))
    unit = "Standard deviations of " if response.family.is_least_squares else "Change in "
    unit += response.wording.scale
    charts.intervals(
        figure,
        [c.name for c in slopes],
        estimates * scale,
        lower * scale,
        upper * scale,
        reference=0,
        limit=_MOST_COEFFICIENTS,
        xlabel=f"{unit} per standard deviation",
    )


def _ratios(figure: Figure, fit: Fit) -> None:
    """Draw a forest plot, with each ratio for the step that its sentence speaks of."""
    slopes = [c for c in fit.coefficients if c.term is not None and (c.at_means or c).step]
    steps = np.array([(c.at_means or c).step for c in slopes], float)
    ends = [c.if_in or c.at_means or c for c in slopes]
    lines = [
        [(c.at_means or c).estimate for c in slopes],
        [e.lower for e in ends],
        [e.upper for e in ends],
    ]
    ratios = np.exp((np.array(lines, float) * steps).clip(-9, 9))
    names = [
        c.full_name + f", per {step:.3g}" * bool(step != 1)
        for c, step in zip(slopes, steps, strict=True)
    ]
    heading = response_in_fit(fit).wording.ratio_heading or ""
    axes = charts.intervals(
        figure, names, *ratios, reference=1, limit=_MOST_COEFFICIENTS, xlabel=heading
    )
    if slopes:
        axes.set_xscale("log")


def _roc(figure: Figure, points: pl.DataFrame, auc: float) -> None:
    accuracy.draw_roc(figure, points["false_positive_rate"], points["true_positive_rate"], auc)


def _calibration(figure: Figure, groups: pl.DataFrame) -> None:
    accuracy.draw_calibration(figure, *(_values(groups, name) for name in groups.columns))


def _residuals(figure: Figure, rows: pl.DataFrame, fit: Fit) -> None:
    name = next(name for name in _RESIDUALS if name in rows)
    fitted, residuals = _values(rows, "fitted"), _values(rows, name)
    if np.isnan(residuals).all():
        charts.message(figure, NO_MEASURES)
        return
    axes = charts.scatter(
        figure,
        fitted,
        residuals,
        notable=_notable(rows, fitted, residuals, np.abs(residuals)),
        xlabel="Fitted probability"
        if response_in_fit(fit).family.is_share
        else f"Fitted {fit.response}",
        ylabel=_RESIDUALS[name],
    )
    charts.reference(axes, y=0)


def _leverage(figure: Figure, rows: pl.DataFrame) -> None:
    x, y, cook = (_values(rows, name) for name in ("leverage", "standardized", "cook"))
    if np.isnan(cook).all():
        charts.message(figure, NO_MEASURES)
        return
    axes = charts.scatter(
        figure,
        x,
        y,
        notable=_notable(rows, x, y, cook),
        xlabel="Leverage",
        ylabel="Standardised Pearson residual",
    )
    charts.reference(axes, y=0)


def _qq(figure: Figure, rows: pl.DataFrame) -> None:
    name = "quantile_residual" if "quantile_residual" in rows else "standardized"
    ordered = np.sort(rows[name].drop_nulls().to_numpy())
    if not len(ordered):
        charts.message(figure, NO_MEASURES)
        return
    expected = special.ndtri((np.arange(len(ordered)) + 0.625) / (len(ordered) + 0.25))
    ylabel = _RESIDUALS.get(name, "Standardised residual")
    axes = charts.scatter(figure, expected, ordered, xlabel="Normal quantile", ylabel=ylabel)
    charts.diagonal(axes)


def _cook(figure: Figure, rows: pl.DataFrame, limit: float) -> None:
    cook, numbers = _values(rows, "cook"), _values(rows, "row")
    if np.isnan(cook).all():
        charts.message(figure, NO_MEASURES)
        return
    axes = charts.scatter(
        figure,
        numbers,
        cook,
        notable=_notable(rows, numbers, cook, cook),
        xlabel="Row",
        ylabel="Cook's distance",
    )
    axes.locator_params(axis="x", integer=True)
    if len(cook) <= _MOST_STEMS:
        axes.vlines(numbers, 0, cook, color=charts.PRIMARY, linewidth=1)
    if np.nanmax(cook) > limit / 4:
        charts.reference(axes, y=limit, name=f"Limit of {limit:g}")


def _potential_residual(figure: Figure, rows: pl.DataFrame) -> None:
    hadi = _values(rows, "hadi")
    if np.isnan(hadi).all():
        charts.message(figure, NO_MEASURES)
        return
    x, y = _values(rows, "residual_function"), _values(rows, "potential")
    notable = _notable(rows, x, y, hadi)
    charts.scatter(figure, x, y, notable=notable, xlabel="Residual function", ylabel="Potential")


def _values(rows: pl.DataFrame, name: str) -> Floats:
    return np.asarray(rows[name].to_numpy(), np.float64)


def _notable(rows: pl.DataFrame, x: Floats, y: Floats, sizes: Floats) -> dict[int, str]:
    """Name the few largest rows, by position, but for any that would be written over."""
    sizes = np.nan_to_num(sizes)
    top = np.argpartition(-sizes, min(_MOST_NAMES, len(sizes) - 1))[:_MOST_NAMES]
    names: dict[int, str] = {}
    for at in sorted(top[sizes[top] > sizes.max() / 4].tolist(), key=lambda at: -sizes[at]):
        width, height = (np.nanmax(values) - np.nanmin(values) for values in (x, y))
        if all(abs(x[at] - x[i]) > width / 6 or abs(y[at] - y[i]) > height / 25 for i in names):
            line = rows.row(at, named=True)
            names[at] = line.get("label") or f"row {line['row']}"
    return names
