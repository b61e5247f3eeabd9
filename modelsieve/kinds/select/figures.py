"""The charts of a selection."""

from typing import TYPE_CHECKING

import numpy as np

from modelsieve import words
from modelsieve.kinds.select.frequencies import (
    FULL_MODEL,
    baseline_name,
    draw_means,
)
from modelsieve.kinds.select.term_evidence import evidence_chart
from modelsieve.reports import charts
from modelsieve.reports.base import Chart
from modelsieve.reports.vocabulary import CRITERIA
from modelsieve.schemas.base import Spread
from modelsieve.schemas.select import (
    Averaging,
    HeldOutError,
    Selection,
    SelectSpec,
    Validation,
)
from modelsieve.schemas.terms import label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def figures(spec: SelectSpec, result: Selection) -> dict[str, Chart]:
    averaging, validation, offered = result.averaging, result.validation, {}
    if averaging and averaging.term_weights and averaging.established is not None:
        offered["term_weights"] = evidence_chart(averaging, [label(term) for term in spec.keep])
    if validation:
        offered["validation"] = Chart(
            "Held-out error, and how sure it is",
            lambda figure: _draw_validation(figure, validation),
            "The search is repeated inside each fold. Lines span two standard errors either side.",
        )
    offered["criteria"] = Chart(
        "Each criterion against model size",
        lambda figure: _draw_criteria(figure, result),
        "The line joins the best that the search reported for each size. The winner is ringed.",
    )
    if averaging and averaging.term_weights:
        offered["top_models"] = Chart(
            f"The terms of the best models by {CRITERIA[averaging.criterion]}",
            lambda figure: _draw_top_models(figure, averaging),
            "Each column is a model, with the winner first. A row with gaps is a term in doubt.",
            detail=True,
        )
    return offered


def held_out_errors(validation: Validation) -> dict[str, HeldOutError]:
    errors: dict[str, HeldOutError] = {CRITERIA[c]: e for c, e in validation.criteria.items()}
    others = {
        "the average of all models": validation.average,
        FULL_MODEL: validation.full_model,
        baseline_name(_has_mean(validation)): validation.mean_only,
    }
    return errors | {name: error for name, error in others.items() if error}


def _has_mean(validation: Validation) -> bool:
    return validation.mean_only.mse is not None or validation.mean_only.deviance is None


def _draw_validation(figure: "Figure", validation: Validation) -> None:
    """Draw the squared errors or, where the response has no mean to err from, the gains."""
    errors = held_out_errors(validation).items()
    if not _has_mean(validation):
        gains = {name: Spread(mean=e.gain, sd=None, se=e.gain_se) for name, e in errors}
        draw_means(figure, gains, "Share of the held-out deviance that is taken off")
    else:
        squares = {name: Spread(mean=e.mse, sd=None, se=e.se) for name, e in errors}
        draw_means(figure, squares, "Mean squared error on held-out rows")


def _draw_criteria(figure: "Figure", result: Selection) -> None:
    titles = [words.capital(CRITERIA[name]) for name in result.best]
    panels = charts.panels(figure, titles, height=2.4, xlabel="Terms in the model")
    for axes, (name, winner) in zip(panels, result.best.items(), strict=True):
        models = [*result.models, *(result.by_size or [])]
        if result.paths and winner:
            models = [result.models[k] for k in winner.ranking]
        points = [(len(model.terms), model.scores[name]) for model in models]
        points += [(step.n_terms, step.score) for step in (result.paths or {}).get(name, [])]
        sizes, scores = np.array([p for p in points if p[1] is not None]).reshape(-1, 2).T
        if not len(sizes):
            charts.message(axes, "No scores")
            continue
        better, levels = np.max if name == "adj_r2" else np.min, np.unique(sizes)
        charts.scatter(axes, sizes, scores, color=charts.MUTED)
        charts.line(axes, levels, [better(scores[sizes == size]) for size in levels])
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        if winner and winner.score is not None:
            charts.mark(axes, len(winner.terms), winner.score)


def _draw_top_models(figure: "Figure", averaging: Averaging) -> None:
    models, weights = averaging.models[:12], averaging.term_weights
    used = {term for model in models for term in model.terms}
    # A shape that joined the candidates is no listed term, and comes first.
    terms = sorted(used - weights.keys())
    terms += sorted((term for term in weights if term in used), key=lambda term: -weights[term])
    if not terms:
        charts.message(figure, "The best model has no terms.")
        return
    shown = terms[-40:]
    axes = charts.rows(figure, shown, "Each model's weight among these", 0.23)
    axes.hlines(range(len(shown)), -0.5, len(models) - 0.5, color=charts.MUTED, lw=0.4)
    held = np.array([[term in model.terms for model in models] for term in shown])
    rows, columns = np.nonzero(held)
    colors = [charts.PRIMARY if column else charts.ACCENT for column in columns]
    axes.scatter(columns, rows, marker="s", s=90, c=colors, zorder=3)
    charts.name_ticks(axes.xaxis, [words.percent(model.weight) for model in models])
    axes.set_xlim(-0.5, len(models) - 0.5)
    if len(shown) < len(terms):
        charts.footnote(figure, f"The {len(shown)} least sure of {len(terms):,} terms.")
