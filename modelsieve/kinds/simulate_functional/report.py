"""The report of a simulation with a functional design."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Column, Report, Table
from modelsieve.reports.vocabulary import COLUMNS
from modelsieve.schemas.labels import METHODS, METHODS_SPELLED_OUT
from modelsieve.schemas.simulate_functional import FunctionalSimulation, SimulateFunctionalSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METRICS = "exact_rate", "rmspe", "rmse", "tpr", "fpr", "ise", "band_coverage", "band_width"
_NAMES = METHODS | {"auto": "The default"}
_SHOWN = "method", "rmspe_mean", "rmspe_se", "exact_rate", "tpr_mean", "fpr_mean", "ise_mean"
_MEASURES = {
    "rmspe": COLUMNS["rmspe"],
    "rmse": Column("Training error", "The root mean squared error on the curves fitted."),
    "tpr": COLUMNS["tpr"],
    "fpr": Column("False ones picked", "As a share of all the components offered.", "percent"),
    "ise": Column("Error of the effects", "Their integrated squared distance from the true ones."),
    "band_coverage": Column("Band coverage", "The true effects inside their 95% bands.", "percent"),
    "band_width": Column("Band width", "The mean width of those bands."),
}
_COLUMNS = {
    "method": Column(
        "Method", "FAM uses every component, and the others select some.", names=_NAMES
    ),
    "true": Column("Has an effect"),
    **_MEASURES,
    **{f"{name}_mean": column for name, column in _MEASURES.items()},
    **{f"{name}_sd": Column("Standard deviation", "Over the replicates.") for name in _MEASURES},
    **{f"{name}_se": COLUMNS["se"] for name in _MEASURES},
}


def report(job: Finished[SimulateFunctionalSpec, FunctionalSimulation]) -> Report:
    result, methods = job.result, job.result.methods
    names = [_NAMES[method] for method in methods]

    def by_method() -> pl.DataFrame:
        rows = {
            method: {
                name: value for name in _METRICS if (value := getattr(record, name)) is not None
            }
            for method, record in methods.items()
        }
        return frames.keyed(rows, "method")

    def by_component() -> pl.DataFrame:
        return frames.records(
            {
                "method": method,
                "component": k,
                "true": k in result.true_components,
                "selected": count,
                "ise": record.ise_by_component[k],
            }
            for method, record in methods.items()
            for k, count in record.selected_counts.items()
        )

    def spreads(figure: Figure, metric: str, xlabel: str) -> None:
        values = job.tables["replicates"][metric].to_numpy().reshape(-1, len(methods))
        axes = charts.boxes(figure, names, [charts.Box.of(v) for v in values.T], xlabel=xlabel)
        if metric == "rmspe":
            charts.reference(axes, x=result.oracle_rmspe.mean, name="Knowing the truth")

    def draw_exact(figure: Figure) -> None:
        rates = [record.exact_rate for record in methods.values()]
        charts.bars(figure, names, rates, percent=True, xlabel="Share of replicates")

    def draw_selection(figure: Figure) -> None:
        counts = [record.selected_counts for record in methods.values()]
        shares = [[count / result.replicates for count in row.values()] for row in counts]
        numbers = [f"{k}*" if k in result.true_components else k for k in counts[0]]
        axes = charts.heatmap(figure, shares, names, numbers, limits=(0, 1), percent=True)
        charts.canvas(axes, xlabel="Component (* has an effect)")

    return Report(
        title="Simulation of functional additive models",
        answer=lambda: _answer(result),
        tables={
            "methods": Table(
                "How each method did",
                by_method,
                "Means over the replicates.",
                _COLUMNS | {"method": Column("Method", names=METHODS_SPELLED_OUT)},
                _SHOWN,
            ),
            "components": Table(
                "Each component",
                by_component,
                columns=_COLUMNS | {"selected": Column("Times selected", form="count")},
                detail=True,
            ),
            "replicates": Table(
                "Every replicate", lambda: job.tables["replicates"], "", _COLUMNS, detail=True
            ),
        },
        charts={
            "rmspe": Chart(
                "Test error", lambda figure: spreads(figure, "rmspe", "Root mean squared error")
            ),
            "exact": Chart("How often exactly the true components were selected", draw_exact),
            "selection": Chart("How often each component was selected", draw_selection),
            "ise": Chart(
                "Error of the fitted effects",
                lambda figure: spreads(figure, "ise", "Integrated squared error"),
            ),
        },
        rows=f"{words.counted(result.replicates, 'replicate')} of {result.n_train:,} training and "
        f"{result.n_test:,} test curves",
    )


def _answer(result: FunctionalSimulation) -> list[str]:
    methods = {METHODS.get(name, "the default"): own for name, own in result.methods.items()}
    best, *others = sorted(methods, key=lambda method: methods[method].rmspe.mean or 0)
    errors = {method: words.number(record.rmspe.mean) for method, record in methods.items()}
    finder = max(methods, key=lambda method: methods[method].exact_rate)
    verdict = f"{best} predicts best, with" if others else f"{best} has"
    runner_up = f" Next is {others[0]}, with {errors[others[0]]}." if others else ""
    found = "No method ever selects exactly the true components."
    if rate := methods[finder].exact_rate:
        found = (
            f"Exactly the true components ({words.listing(result.true_components)}) are selected "
            f"{'most often ' if others else ''}by {finder}, in {words.percent(rate)} of replicates."
        )
    return [
        f"Over {words.counted(result.replicates, 'replicate')} of {result.n_train:,} training "
        f"curves, {verdict} a mean test error of {errors[best]}.{runner_up}",
        f"Knowing the truth would give {words.number(result.oracle_rmspe.mean)}.",
        found,
        *_coverage(result),
    ]


def _coverage(result: FunctionalSimulation) -> list[str]:
    """Give the bands' coverage once, since it tells no method from another."""
    shares = [r.band_coverage.mean or 0 for r in result.methods.values() if r.band_coverage]
    if not shares:
        return []
    return [
        f"The 95% bands hold {words.percent(min(shares))} of the true effects' points. Every "
        "method takes its bands from the default model, so they are no ground for choosing one."
    ]
