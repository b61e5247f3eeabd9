"""This module reports a simulation with a linear design."""

from typing import TYPE_CHECKING

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.select.findings import about_search, search_limits
from modelsieve.kinds.select.frequencies import (
    by_term,
    draw_means,
    draw_term_shares,
    in_words,
    model_shares,
)
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Column, Report, Table
from modelsieve.reports.vocabulary import CRITERIA
from modelsieve.responses.registry import response_type
from modelsieve.schemas.simulate_linear import LinearSimulation, SimulateLinearSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = {
    "exact_rate_se": Column("Standard error", "Of the figure to its left.", "percent"),
    "overfit_rate": Column("Too large", "How often other terms joined the true ones.", "percent"),
    "underfit_rate": Column("Missed one", "How often a true term was left out.", "percent"),
    "rmse": Column("Training error", "The root mean squared error on the rows fitted."),
    "rmspe_se": Column("Standard error", "Of the figure to its left."),
    "excess_deviance": Column("Excess deviance", "Of a new row, above the true model's."),
}


def report(job: Finished[SimulateLinearSpec, LinearSimulation]) -> Report:
    result, methods = job.result, job.result.methods
    errors = {CRITERIA[name]: own.rmspe for name, own in methods.items()}
    errors, measure = (
        errors | {"the true terms": result.oracle_rmspe},
        "Root mean squared prediction error",
    )
    if not response_type(job.spec.design.family).family_type.has_mean:
        errors = {CRITERIA[name]: own.excess_deviance or own.ise for name, own in methods.items()}
        measure = "Excess deviance of a new row"
    return Report(
        title=f"Criteria compared on a known {response_type(job.spec.design.family).title} model",
        answer=lambda: [*_answer(result), *search_limits(job.spec), about_search(job.spec.search)],
        tables={
            "methods": Table(
                "How each criterion did",
                lambda: _methods(result),
                "Means over the replicates.",
                _COLUMNS,
            ),
            "selected_counts": by_term(
                "How many replicates chose each term",
                {name: own.selected_counts for name, own in methods.items()},
                Column("", f"Of {words.counted(result.replicates, 'replicate')}.", "count"),
                f"The true model has {in_words(result.true_terms)}.",
            ),
            "models": model_shares({name: own.models for name, own in methods.items()}),
            "replicates": Table(
                "Every replicate", lambda: job.tables["replicates"], "", _COLUMNS, detail=True
            ),
        },
        charts={
            "recovery": Chart(
                "How often the true model was found", lambda figure: _draw_recovery(figure, result)
            ),
            "term_frequency": Chart(
                "How often each term was chosen",
                lambda figure: _draw_terms(figure, result),
                "The true terms are starred.",
            ),
            "prediction_error": Chart(
                "Prediction error",
                lambda figure: draw_means(figure, errors, measure),
                "Lines span two standard errors either side.",
            ),
        },
        rows=f"{words.counted(result.replicates, 'replicate')} of {result.n_rows:,} rows",
    )


def _answer(result: LinearSimulation) -> list[str]:
    said: list[str] = []
    for name, own in sorted(result.methods.items(), key=lambda item: -item[1].exact_rate):
        said.append(
            f"By {CRITERIA[name]}, {words.percent(own.exact_rate)} found exactly the true model, "
            f"{words.percent(own.overfit_rate)} added terms to it, and "
            f"{words.percent(own.underfit_rate)} missed one."
        )
    name, own = min(result.methods.items(), key=lambda item: item[1].rmspe.mean or 0)
    said.append(
        f"The true model has {in_words(result.true_terms)}. It was sought in "
        f"{words.counted(result.replicates, 'replicate')} of {result.n_rows:,} rows."
    )
    if own.rmspe.mean is None:
        return said
    return [
        *said,
        f"The least prediction error is {words.number(own.rmspe.mean, 4)}, by {CRITERIA[name]}. "
        f"Knowing the true terms would give {words.number(result.oracle_rmspe.mean, 4)}.",
    ]


def _methods(result: LinearSimulation) -> pl.DataFrame:
    rates = ("exact_rate", "exact_rate_se", "overfit_rate", "underfit_rate")
    lines = {
        name: {rate: getattr(own, rate) for rate in rates}
        | {measure: getattr(own, measure).mean for measure in ("tpr", "fpr", "rmse", "ise")}
        | {"rmspe": own.rmspe.mean, "rmspe_se": own.rmspe.se}
        | ({"excess_deviance": own.excess_deviance.mean} if own.excess_deviance else {})
        for name, own in result.methods.items()
    }
    return frames.keyed(lines, "criterion")


def _draw_recovery(figure: "Figure", result: LinearSimulation) -> None:
    methods = result.methods.values()
    rates = {
        "Exactly the true terms": [own.exact_rate for own in methods],
        "Those and more": [own.overfit_rate for own in methods],
        "A true term missed": [own.underfit_rate for own in methods],
    }
    names = [CRITERIA[name] for name in result.methods]
    charts.bars(figure, names, rates, percent=True, ranked=False, xlabel="Share of replicates")


def _draw_terms(figure: "Figure", result: LinearSimulation) -> None:
    shares = {
        name: {term: count / result.replicates for term, count in own.selected_counts.items()}
        for name, own in result.methods.items()
    }
    draw_term_shares(figure, shares, result.true_terms)
