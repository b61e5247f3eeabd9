"""The tables of a functional additive model."""

from typing import Any

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fpca.presentation import axis_labels, component_table, grid_columns
from modelsieve.reports import frames
from modelsieve.reports.base import Table
from modelsieve.schemas.fam import Covariate, Effect, Fam, FamSpec, Stage

Job = Finished[FamSpec, Fam]

_HEADINGS = {
    "component": "Component",
    "evidence": "Evidence",
    "probability": "Probability",
    "sd": "Size of effect",
    "change_down": "If score is low",
    "change_up": "If score is high",
    "model": "Model",
    "cv_rmse": "Root mean squared error",
    "deviance": "Deviance per curve",
    "auc": "AUC",
    "error_rate": "Share misclassified",
    "name": "Term",
    "estimate": "Estimate",
    "std_error": "Standard error",
    "ratio": "Odds ratio",
    "zeta": "ζ",
    "score": "Score",
    "value": "Effect",
    "lower": "Lower",
    "upper": "Upper",
    "mean": "Mean curve",
    "eigenfunction": "Eigenfunction",
    "curve_down": "Pushed down",
    "curve_up": "Pushed up",
    "importance": "Importance",
    "row": "Row",
    "response": "Observed",
    "fitted": "Fitted",
    "residual": "Residual",
    "cross_validated": "Predicted without it",
}
_TUNING_HEADINGS = {
    "name": "Stage",
    "stage": "Stage",
    "chosen": "Winner",
    "rmse": "Cross-validated error",
    "tried": "Points tried",
    "not_converged": "Not converged",
    "series": "Held fixed",
    "series_value": "At",
    "parameter": "Tuned",
    "value": "Value",
}


def found_effects(result: Fam) -> list[Effect]:
    """The selected ones and the weak ones, by component."""
    return sorted((*result.effects, *result.weak_effects), key=lambda effect: effect.component)


def model_errors(result: Fam) -> pl.DataFrame:
    """Of a validated job: a line for the model, and one for each baseline."""
    assert result.baselines is not None
    lines = pl.DataFrame(
        {
            "model": [result.method, "functional linear", "mean"],
            "cv_rmse": [result.cv_rmse, result.baselines.linear, result.baselines.mean],
        }
    )
    if result.family != "binomial" or (validation := result.validation) is None:
        return lines
    scores = validation, validation.baselines["linear"], validation.baselines["mean"]
    return lines.hstack(frames.records(scores, ("deviance", "auc", "error_rate")))


def fam_tables(job: Job) -> dict[str, Table]:
    result, source = job.result, job.spec.curves
    axis = axis_labels(source, result)[0]
    headings = _HEADINGS | {"position": axis, "date": axis}
    headings |= {"label": source.label or "", "id": source.id or ""}
    headings |= {f"zeta_{k}": f"ζ{k}" for k in range(1, result.components + 1)}

    def table(title: str, build: Any, caption: str = "", shown: Any = None) -> Table:
        return Table(title, build, caption, headings, shown)

    more: dict[str, list[float] | list[bool]] = {
        "selected": [k in result.selected for k in range(1, result.components + 1)]
    }
    if result.probabilities:
        more["probability"] = result.probabilities
    unit = "log odds" if result.family == "binomial" else f"units of {result.response}"
    sizes = "component", "evidence", "probability", "sd", "change_down", "change_up"
    meaning = (
        f"In {unit}. The size is the effect's standard deviation over the curves. A low or a high "
        "score is two standard deviations from the mean, and is compared with the mean."
    )
    tables = {
        "selected": table(
            "Selected components", lambda: _sizes(result, result.effects), meaning, sizes
        )
    }
    if result.weak_effects:
        tables["weak_effects"] = table(
            "Weaker effects",
            lambda: _sizes(result, result.weak_effects),
            "More likely there than not. The probability is that of being large enough to matter.",
            sizes,
        )
    if result.baselines:
        tables["validation"] = table("Error on unseen curves", lambda: model_errors(result))
    if result.covariates:
        names = [n for n in Covariate.model_fields if n != "ratio" or result.family == "binomial"]
        tables["covariates"] = table("Covariates", lambda: frames.records(result.covariates, names))
    tables["components"] = component_table(result, **more)
    if result.effects:
        curves = "eigenfunction", "curve_down", "curve_up"
        tables["effects"] = table(
            "Effects and their bands",
            lambda: _along(result, ("zeta", "score", "value", "lower", "upper"), {}),
        )
        tables["directions"] = table(
            "Eigenfunctions and pushed curves",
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
    if result.tuning.stages:
        tables["stages"] = Table(
            "Tuning",
            lambda: frames.records(map(_stage, result.tuning.stages)),
            "",
            _TUNING_HEADINGS,
        )
        tables["tuning"] = Table(
            "Every point of the tuning grids",
            lambda: job.tables["tuning"],
            "The error is empty where the solver did not converge in every fold.",
            _TUNING_HEADINGS,
        )
    return tables | {"fitted": table("Fitted values", lambda: job.tables["fitted"])}


def _sizes(result: Fam, effects: list[Effect]) -> pl.DataFrame:
    def line(effect: Effect) -> dict[str, Any]:
        evidence = "established" if effect.component in (result.established or ()) else "probable"
        return {name: getattr(effect, name, evidence) for name in names}

    names = ["component", "sd", "change_down", "change_up", "basis_size"]
    names += ["probability", "evidence"] * (result.established is not None)
    return frames.records(map(line, effects), names)


def _along(result: Fam, names: tuple[str, ...], shared: dict[str, Any]) -> pl.DataFrame:
    """The effects' lists of one length, a line per component and point."""
    return pl.concat(
        pl.DataFrame(
            {"component": [effect.component] * len(getattr(effect, names[0])), **shared}
            | {name: getattr(effect, name) for name in names}
        )
        for effect in result.effects
    )


def _stage(stage: Stage) -> dict[str, object]:
    chosen = [f"{name} = {words.number(value)}" for name, value in stage.chosen.items()]
    return dict(stage) | {"chosen": chosen}
