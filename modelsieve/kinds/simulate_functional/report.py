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

_METRICS = "exact_rate", "rmspe", "rmse", "tpr", "fpr", "ise", "band_coverage", "band_width"
_METHOD_HEADINGS = {
    "method": "Method",
    "rmspe_mean": "Test error",
    "rmspe_se": "Its s.e.",
    "exact_rate": "Exact set",
    "tpr_mean": "True found",
    "fpr_mean": "False picks",
    "ise_mean": "Effect error",
    "band_coverage_mean": "Band coverage",
    "band_width_mean": "Band width",
}
_METHOD_CAPTION = (
    "Means over the replicates. Test error is the root mean squared error on new curves. Exact set "
    "is how often the true components were selected and no others, true found the share of them "
    "selected, and false picks the others selected, as a share of all offered. Effect error is the "
    "integrated squared error of the effects. Band coverage is the share of the true effects' "
    "points inside their 95% bands. The download has the training error and every spread."
)
_HEADINGS = {
    "replicate": "Replicate",
    "component": "Component",
    "true": "Has an effect",
    "selected": "Selected",
    "exact": "Exact set",
    "rmse": "Training error",
    "ise_sd": "Its s.d.",
    "ise_se": "Its s.e.",
    **_METHOD_HEADINGS,
    **{name.removesuffix("_mean"): heading for name, heading in _METHOD_HEADINGS.items()},
}


def report(job: Finished[SimulateFunctionalSpec, FunctionalSimulation]) -> Report:
    result, methods = job.result, job.result.methods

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
            "methods": Table(
                "Methods", by_method, _METHOD_CAPTION, _METHOD_HEADINGS, list(_METHOD_HEADINGS)
            ),
            "components": Table(
                "Components", by_component, "How many replicates selected each.", _HEADINGS
            ),
            "replicates": Table("Replicates", lambda: job.tables["replicates"], "", _HEADINGS),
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
        *_coverage(result),
    ]


def _coverage(result: FunctionalSimulation) -> list[str]:
    shares = [r.band_coverage.mean or 0 for r in result.methods.values() if r.band_coverage]
    ends = dict.fromkeys(words.percent(end(shares)) for end in (min, max) if shares)
    return [f"The 95% bands hold {' to '.join(ends)} of the true effects' points."] * bool(ends)
