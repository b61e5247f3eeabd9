"""The report of a simulation with a functional design."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.simulate_functional import FunctionalSimulation, SimulateFunctionalSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METRICS = "exact_rate", "rmspe", "rmse", "tpr", "fpr", "ise"


def report(job: Finished[SimulateFunctionalSpec, FunctionalSimulation]) -> Report:
    result, methods = job.result, job.result.methods

    def by_method() -> pl.DataFrame:
        rows = {
            m: {name: getattr(record, name) for name in _METRICS} for m, record in methods.items()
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
        axes = charts.boxes(
            figure, list(methods), [charts.Box.of(v) for v in values.T], xlabel=xlabel
        )
        if metric == "rmspe":
            charts.reference(
                axes, x=result.oracle_rmspe.mean, name="True effects and eigenfunctions"
            )

    def draw_exact(figure: Figure) -> None:
        rates = [record.exact_rate for record in methods.values()]
        charts.bars(figure, list(methods), rates, percent=True, xlabel="Share of replicates")

    def draw_selection(figure: Figure) -> None:
        counts = [record.selected_counts for record in methods.values()]
        shares = [[count / result.replicates for count in row.values()] for row in counts]
        numbers = [f"{k}*" if k in result.true_components else k for k in counts[0]]
        axes = charts.heatmap(figure, shares, list(methods), numbers, limits=(0, 1), percent=True)
        charts.canvas(axes, xlabel="Component (* has an effect)")

    return Report(
        title="Simulation of functional additive models",
        answer=lambda: _answer(result),
        tables={
            "methods": Table("Methods", by_method),
            "components": Table("Components", by_component, "How often each was selected."),
            "replicates": Table("Replicates", lambda: job.tables["replicates"]),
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
    )


def _answer(result: FunctionalSimulation) -> list[str]:
    methods = result.methods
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
        f"The true effects and eigenfunctions would give {words.number(result.oracle_rmspe.mean)}.",
        found,
    ]
