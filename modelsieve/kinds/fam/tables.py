"""The tables of a functional additive model."""

from collections.abc import Callable
from typing import Any

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.reporting.wording import PER_DAY
from modelsieve.kinds.fpca.presentation import (
    PROBABILITY,
    component_table,
    curve_columns,
    grid_columns,
)
from modelsieve.reports import frames
from modelsieve.reports.base import Column, Table, folded
from modelsieve.reports.vocabulary import COLUMNS, interval
from modelsieve.schemas.fam import Effect, Fam, FamSpec, Stage
from modelsieve.schemas.labels import METHODS

Job = Finished[FamSpec, Fam]

METHOD_NAMES = METHODS | {
    "auto": "The default model",
    "functional linear": "A functional linear model",
    "mean": "The mean alone",
}
PARAMETERS = {
    "lambda": "Sparsity penalty",
    "smoothing": "Roughness penalty",
    "bound": "Bound on the weights",
    "bandwidth": "Bandwidth",
    "component": "Component",
}
_PUSH = "The mean curve, with this score two standard deviations from its mean."
_CHANGE = "The change in the response when the score is two standard deviations from its mean."
_COLUMNS = {
    "evidence": Column(
        "Evidence", "Established can be relied on. Probable is more likely than not."
    ),
    "probability": PROBABILITY,
    "sd": Column("Size of effect", "Its standard deviation over the curves."),
    "change_down": Column("If the score is low", _CHANGE),
    "change_up": Column("If the score is high", _CHANGE),
    "basis_size": Column("Basis functions"),
    "model": Column("Model", names=METHOD_NAMES),
    "cv_rmse": COLUMNS["rmse"],
    "deviance": Column("Deviance per curve", COLUMNS["deviance"].meaning),
    "error_rate": Column("Misclassified", form="percent"),
    "ratio": Column("Odds ratio", "What one unit more multiplies the odds by."),
    "zeta": Column("ζ", "The score's quantile, from 0 to 1."),
    "score": Column("Score", "How much of the component's shape a curve has."),
    "value": Column("Effect", "What that adds to the response."),
    "eigenfunction": Column("Shape", "What the component adds to the mean curve."),
    "curve_down": Column("Score low", _PUSH),
    "curve_up": Column("Score high", _PUSH),
    "importance": Column("Importance", "How much the model draws on this part of the curve."),
    "response": COLUMNS["observed"],
    "cross_validated": Column("Held out", "The prediction of a model fitted without this curve."),
}
_TUNING = {
    "name": Column("Stage"),
    "stage": Column("Stage"),
    "chosen": Column("Winner"),
    "rmse": Column("Cross-validated error", "The root mean squared error on held-out curves."),
    "tried": Column("Points tried", form="count"),
    "not_converged": Column("Not converged", "Points that so could not win.", "count"),
    "series": Column("Held fixed", names=PARAMETERS),
    "series_value": Column("At", "The value at which that was held.", "figure"),
    "parameter": Column("Tuned", names=PARAMETERS),
    "value": Column("Value", form="figure"),
}


def is_binary(result: Fam) -> bool:
    """Return whether the response is a yes or a no, so that effects are in log odds."""
    return result.family == "binomial"


def found_effects(result: Fam) -> list[Effect]:
    """Return the selected effects and the weak ones, by component."""
    return sorted((*result.effects, *result.weak_effects), key=lambda effect: effect.component)


def model_errors(result: Fam) -> pl.DataFrame:
    """Return a line for a validated job's model, and one for each baseline."""
    assert result.baselines is not None
    lines = pl.DataFrame(
        {
            "model": [result.method, "functional linear", "mean"],
            "cv_rmse": [result.cv_rmse, result.baselines.linear, result.baselines.mean],
        }
    )
    if not is_binary(result) or (validation := result.validation) is None:
        return lines
    scores = validation, validation.baselines["linear"], validation.baselines["mean"]
    return lines.hstack(frames.records(scores, ("deviance", "auc", "error_rate")))


def fam_tables(job: Job) -> dict[str, Table]:
    result, source = job.result, job.spec.curves
    columns = _COLUMNS | curve_columns(source, result) | interval(job.spec.confidence)

    def table(
        title: str, build: Callable[[], pl.DataFrame], caption: str = "", **page: Any
    ) -> Table:
        return Table(title, build, caption, columns, **page)

    more: dict[str, list[float] | list[bool]] = {
        "selected": [k in result.selected for k in range(1, result.components + 1)]
    }
    if result.probabilities:
        more["probability"] = result.probabilities
    unit = "log odds" if is_binary(result) else f"units of {result.response}"
    sizes = "component", "evidence", "probability", "sd", "change_down", "change_up"
    tables = {
        "selected": table(
            "Selected components",
            lambda: _sizes(result, result.effects),
            f"In {unit}.",
            shown=sizes,
        )
    }
    if result.weak_effects:
        tables["weak_effects"] = table(
            "Weaker effects",
            lambda: _sizes(result, result.weak_effects),
            "More likely there than not. The probability is that of being large enough to matter.",
            shown=sizes,
        )
    if result.baselines:
        tables["validation"] = table("Error on unseen curves", lambda: model_errors(result))
    if result.covariates:
        names = ["name", "estimate", "std_error", "lower", "upper"]
        if is_binary(result):
            names.append("ratio")
        dates = [each.name for each in result.covariates if each.unit]
        tables["covariates"] = table(
            "Covariates",
            lambda: frames.records(result.covariates, names),
            f"For {words.listing(dates)}, the estimate is {PER_DAY}." if dates else "",
        )
    tables["components"] = component_table(result, **more)
    if result.effects:
        curves = "eigenfunction", "curve_down", "curve_up"
        tables["effects"] = table(
            "Effects and their bands",
            lambda: _along(result, ("zeta", "score", "value", "lower", "upper"), {}),
        )
        tables["directions"] = table(
            "What each component does to the curve",
            lambda: _along(result, curves, grid_columns(result) | {"mean": result.mean}),
        )
    if "bands" in job.tables:
        tables["bands"] = table(
            "Every component's band",
            lambda: job.tables["bands"],
            "That of a component which was not selected shows how large an effect it may hide.",
        )
    if result.importance:
        tables["importance"] = table(
            "Importance along the curve",
            lambda: pl.DataFrame(grid_columns(result) | {"importance": result.importance}),
        )
    if stages := result.tuning.stages:
        tables["stages"] = Table("Tuning", lambda: frames.records(map(_stage, stages)), "", _TUNING)
        tables["tuning"] = Table(
            "Every point of the tuning grids",
            lambda: job.tables["tuning"],
            "The error is empty where the solver did not converge in every fold.",
            _TUNING,
        )
    tables["fitted"] = table("Each curve's fitted value", lambda: job.tables["fitted"])
    return folded(tables, but=["selected", "weak_effects", "validation", "covariates"])


def _sizes(result: Fam, effects: list[Effect]) -> pl.DataFrame:
    def line(effect: Effect) -> dict[str, Any]:
        evidence = "established" if effect.component in (result.established or ()) else "probable"
        return {name: getattr(effect, name, evidence) for name in names}

    names = ["component", "sd", "change_down", "change_up", "basis_size"]
    if result.established is not None:
        names += ["probability", "evidence"]
    return frames.records(map(line, effects), names)


def _along(result: Fam, names: tuple[str, ...], shared: dict[str, Any]) -> pl.DataFrame:
    """Lay out the effects' lists of one length, with a line per component and point."""
    return pl.concat(
        pl.DataFrame(
            {"component": [effect.component] * len(getattr(effect, names[0])), **shared}
            | {name: getattr(effect, name) for name in names}
        )
        for effect in result.effects
    )


def _stage(stage: Stage) -> dict[str, object]:
    chosen = [
        f"{name.replace('_', ' ')} = {words.number(value)}" for name, value in stage.chosen.items()
    ]
    return dict(stage) | {"chosen": chosen}
