"""The report of a selection."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.report import fit_answer, fit_charts, fit_tables
from modelsieve.kinds.select.frequencies import (
    FULL_MODEL,
    MEAN_ONLY,
    NAMES,
    draw_means,
    formula,
    in_words,
)
from modelsieve.options import Criterion
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.base import Spread
from modelsieve.schemas.select import (
    Averaging,
    HeldOutError,
    ScoredModel,
    Selection,
    SelectSpec,
    Validation,
    Winner,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def report(job: Finished[SelectSpec, Selection]) -> Report:
    result = job.result
    return Report(
        title=f"Choosing a model of {result.fit.response}",
        answer=lambda: _answer(result),
        tables=_tables(result) | fit_tables(result.fit, job.tables),
        charts=_charts(result) | fit_charts(result.fit, job.tables),
    )


def _winners(result: Selection) -> dict[Criterion, Winner]:
    return {name: winner for name, winner in result.best.items() if winner}


def _answer(result: Selection) -> list[str]:
    winners = _winners(result)
    camps: dict[tuple[str, ...], list[str]] = {}
    for name, winner in winners.items():
        camps.setdefault(tuple(winner.terms), []).append(NAMES[name])
    if not camps:
        return ["No model has a score under these criteria.", *fit_answer(result.fit)]
    (lead, backers), *others = camps.items()
    said = [f"The best model by {words.listing(backers, 9)} has {in_words(lead)}."]
    for terms, backers in others:
        changes = [
            f"{verb} {words.listing(changed)}"
            for verb, changed in (
                ("adds", [term for term in terms if term not in lead]),
                ("drops", [term for term in lead if term not in terms]),
            )
            if changed
        ]
        said.append(f"The best by {words.listing(backers, 9)} {', and '.join(changes)}.")
    said.append(_proof(result))
    if result.averaging and len(result.averaging.models) > 1:
        first, *rest = result.averaging.models
        said.append(
            f"Among the {len(rest) + 1} best by {NAMES[result.averaging.criterion]}, the winner "
            f"has {words.percent(first.weight)} of the weight, and the next "
            f"{words.percent(rest[0].weight)}."
        )
    if result.validation:
        errors = _errors(result.validation)
        first_name = NAMES[next(iter(winners))]
        rivals = [f"{words.number(e.rmse)} for {n}" for n, e in errors.items() if n in _BASELINES]
        said.append(
            f"With the search repeated in each of {result.validation.folds} folds, choosing by "
            f"{first_name} predicts new rows with a root mean squared error of "
            f"{words.number(errors[first_name].rmse)}, against {words.listing(rivals)}."
        )
    return said + fit_answer(result.fit, chosen=True)


_BASELINES = (FULL_MODEL, MEAN_ONLY)


def _proof(result: Selection) -> str:
    if result.search in ("nested", "listed"):
        return f"The choice is among {words.counted(len(result.models), f'{result.search} model')}."
    if result.search != "exhaustive":
        return f"A {result.search} search tries only some models, and may miss the best."
    unproven = [NAMES[name] for name, winner in _winners(result).items() if not winner.exact]
    if unproven:
        return f"By {words.listing(unproven)}, that is the best found, and not proven the best."
    return "An exhaustive search proved that no other model scores better."


def _errors(validation: Validation) -> dict[str, HeldOutError]:
    errors: dict[str, HeldOutError] = {NAMES[c]: e for c, e in validation.criteria.items()}
    baselines = zip(_BASELINES, (validation.full_model, validation.mean_only), strict=True)
    return errors | {name: error for name, error in baselines if error}


def _tables(result: Selection) -> dict[str, Table]:
    averaging, validation, by_size = result.averaging, result.validation, result.by_size
    tables = {
        "best": Table("Each criterion's choice", lambda: _best(result)),
        "models": Table(
            "Models compared",
            lambda: frames.records(map(_line, result.models), _columns(result)),
            "All are fitted on the same rows. Smaller scores win, but for adj_r2.",
        ),
    }
    if by_size:
        tables["by_size"] = Table(
            "The best model of each size",
            lambda: frames.records(_line(best) | {"exact": best.exact} for best in by_size),
        )
    if paths := result.paths:
        tables["paths"] = Table(
            "The search's steps",
            lambda: frames.records(
                {"criterion": name, "step": k, **dict(step)}
                for name, steps in paths.items()
                for k, step in enumerate(steps)
            ),
        )
    if averaging:
        tables["model_weights"] = Table(
            f"Model weights by {NAMES[averaging.criterion]}",
            lambda: frames.records(
                {"weight": model.weight, "terms": formula(model.terms)}
                for model in averaging.models
            ),
        )
        tables["term_weights"] = Table(
            "Term weights",
            lambda: frames.keyed(averaging.term_weights, "term", "weight"),
            "The total weight of those models that hold each term.",
        )
        tables["averaged_coefficients"] = Table(
            "Averaged coefficients",
            lambda: frames.records(averaging.coefficients),
            "The estimate counts 0 where a model lacks the column. The conditional one does not.",
        )
    if validation:
        tables["validation"] = Table(
            "Error of the whole procedure",
            lambda: frames.keyed(_errors(validation), "model"),
            "Agreement is the share of folds that chose the same model as all the rows.",
        )
    return tables


def _best(result: Selection) -> pl.DataFrame:
    lines = (
        {"criterion": name, **dict(winner), "terms": formula(winner.terms)}
        for name, winner in _winners(result).items()
    )
    return frames.records(lines, ["criterion", "score", "exact", "gap", "terms"])


def _columns(result: Selection) -> list[str]:
    return ["n_terms", "n_coefficients", "rss", *result.best, "terms"]


def _line(model: ScoredModel) -> dict[str, object]:
    sizes = {"n_terms": len(model.terms), "n_coefficients": model.n_coefficients, "rss": model.rss}
    return {**sizes, **dict(model.scores.items()), "terms": formula(model.terms)}


def _charts(result: Selection) -> dict[str, Chart]:
    averaging, validation = result.averaging, result.validation
    offered = {
        "criteria": Chart(
            "Each criterion against model size",
            lambda figure: _draw_criteria(figure, result),
            "The line joins the best that the search reported for each size. The winner is ringed.",
        )
    }
    if averaging and averaging.term_weights:
        offered["top_models"] = Chart(
            f"The terms of the best models by {NAMES[averaging.criterion]}",
            lambda figure: _draw_top_models(figure, averaging),
            "Each column is a model, with the winner first. A row with gaps is a term in doubt.",
        )
    if validation:
        errors = _errors(validation)
        offered["validation"] = Chart(
            "Error of the whole procedure",
            lambda figure: draw_means(
                figure,
                {name: Spread(mean=e.mse, sd=None, se=e.se) for name, e in errors.items()},
                "Mean squared error on held-out rows",
            ),
            "The search is repeated inside each fold. Lines span two standard errors either side.",
        )
    return offered


def _draw_criteria(figure: "Figure", result: Selection) -> None:
    titles = [NAMES[name] for name in result.best]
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
        axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=6)
        if winner and winner.score is not None:
            charts.mark(axes, len(winner.terms), winner.score)


def _draw_top_models(figure: "Figure", averaging: Averaging) -> None:
    models, weights = averaging.models[:12], averaging.term_weights
    used = {term for model in models for term in model.terms}
    terms = sorted((term for term in weights if term in used), key=lambda term: -weights[term])
    if not terms:
        charts.message(figure, "The best model has no terms.")
        return
    shown = terms[-40:]
    axes = charts.canvas(figure, xlabel="Model weight", height=1.2 + 0.23 * len(shown))
    held = np.array([[term in model.terms for model in models] for term in shown])
    rows, columns = np.nonzero(held)
    colors = [charts.PRIMARY if column else charts.ACCENT for column in columns]
    axes.scatter(columns, rows, marker="s", s=90, c=colors, zorder=3)
    axes.set_xticks(range(len(models)), [words.percent(model.weight) for model in models])
    axes.set_yticks(range(len(shown)), [charts.short(term) for term in shown])
    axes.set(xlim=(-0.5, len(models) - 0.5), ylim=(len(shown) - 0.5, -0.5))
    if len(shown) < len(terms):
        charts.footnote(figure, f"The {len(shown)} least sure of {len(terms):,} terms.")
