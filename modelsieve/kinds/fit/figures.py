"""The charts of a fit: its coefficients, its residuals and each row's influence."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy import special

from modelsieve.kinds.fit.influence import RESIDUALS, influence_table
from modelsieve.reports import charts
from modelsieve.reports.base import Chart
from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_MEASURES = "The fit is perfect, so its rows have no such measure."
_MOST_COEFFICIENTS = 30
_MOST_STEMS = 200
_MOST_NAMES = 3


def fit_charts(fit: Fit, tables: Mapping[str, pl.DataFrame]) -> dict[str, Chart]:
    offered = {
        "coefficients": Chart(
            "Standardised coefficients",
            lambda figure: _coefficients(figure, fit),
            f"With {100 * fit.confidence:g}% confidence intervals, largest first. An interval that "
            "crosses zero shows no clear association.",
        )
    }
    if RESIDUALS not in tables:
        return offered
    influence = cache(lambda: influence_table(fit, tables))
    return offered | {
        "residuals": Chart(
            "Residuals against fitted values",
            lambda figure: _residuals(figure, influence(), fit.response),
            "A curve suggests a missing term, and a funnel a variance that is not constant.",
        ),
        "qq": Chart(
            "Normal Q-Q plot",
            lambda figure: _qq(figure, influence()),
            "Normal errors lie along the line.",
        ),
        **influence_charts(influence),
    }


def influence_charts(
    rows: Callable[[], pl.DataFrame], max_cook: float = 1.0, when: str = ""
) -> dict[str, Chart]:
    """Cook and P-R plots of a table like `influence`. Its `label` column, if any, names rows."""
    return {
        "cook": Chart(
            f"Cook's distance{when}",
            lambda figure: _cook(figure, rows(), max_cook),
            "How far the coefficients move when one row is left out.",
        ),
        "potential_residual": Chart(
            f"Potential against residual (P-R plot){when}",
            lambda figure: _potential_residual(figure, rows()),
            "Rows high up have unusual predictors, and rows to the right an unusual response. "
            "Hadi's measure of influence is the sum of the two.",
        ),
    }


def _coefficients(figure: Figure, fit: Fit) -> None:
    slopes = [c for c in fit.coefficients if c.term is not None]
    if not slopes:
        charts.message(figure, "The model has no terms.")
        return
    slopes.sort(key=lambda c: -abs(c.standardized or 0))
    values = np.array([[c.standardized, c.estimate, c.lower, c.upper] for c in slopes], float).T
    standardized, estimates, lower, upper = values
    scale = standardized / np.where(estimates == 0, np.nan, estimates)
    charts.intervals(
        figure,
        [c.name for c in slopes],
        standardized,
        lower * scale,
        upper * scale,
        reference=0,
        limit=_MOST_COEFFICIENTS,
        xlabel=f"Standard deviations of {charts.short(fit.response, 30)} per standard deviation",
    )


def _residuals(figure: Figure, rows: pl.DataFrame, response: str) -> None:
    fitted, weighted = _values(rows, "fitted"), "weighted_residual" in rows
    residuals = _values(rows, "weighted_residual" if weighted else "residual")
    axes = charts.scatter(
        figure,
        fitted,
        residuals,
        notable=_notable(rows, fitted, residuals, np.abs(residuals)),
        xlabel=f"Fitted {response}",
        ylabel="Residual × √weight" if weighted else "Residual",
    )
    charts.reference(axes, y=0)


def _qq(figure: Figure, rows: pl.DataFrame) -> None:
    ordered = np.sort(rows["standardized"].drop_nulls().to_numpy())
    if not len(ordered):
        charts.message(figure, NO_MEASURES)
        return
    expected = special.ndtri((np.arange(len(ordered)) + 0.625) / (len(ordered) + 0.25))
    axes = charts.scatter(
        figure, expected, ordered, xlabel="Normal quantile", ylabel="Standardised residual"
    )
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
    """The names of the few largest rows, by position, but for any that would be written over."""
    sizes = np.nan_to_num(sizes)
    top = np.argpartition(-sizes, min(_MOST_NAMES, len(sizes) - 1))[:_MOST_NAMES]
    names: dict[int, str] = {}
    for at in sorted(top[sizes[top] > sizes.max() / 4].tolist(), key=lambda at: -sizes[at]):
        width, height = (np.nanmax(values) - np.nanmin(values) for values in (x, y))
        if all(abs(x[at] - x[i]) > width / 6 or abs(y[at] - y[i]) > height / 25 for i in names):
            line = rows.row(at, named=True)
            names[at] = line.get("label") or f"row {line['row']}"
    return names
