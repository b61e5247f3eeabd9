"""The report of a functional additive model."""

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fam.figures import fam_charts, model_errors
from modelsieve.kinds.fpca.presentation import component_table
from modelsieve.reports import frames
from modelsieve.reports.base import Report, Table
from modelsieve.schemas.fam import Covariate, Fam, FamSpec, Stage


def report(job: Finished[FamSpec, Fam]) -> Report:
    return Report(
        title=f"Functional additive model of {job.result.response}",
        answer=lambda: _answer(job.result),
        tables=_tables(job),
        charts=fam_charts(job),
    )


def _answer(result: Fam) -> list[str]:
    y, selected = result.response, result.selected
    if result.method == "fam":
        sentences = [f"This method selects nothing: all {result.components} components are used."]
    elif not selected:
        sentences = [f"None of the curves' {result.components} components clearly matters for {y}."]
    else:
        subject = f"component {selected[0]} matters"
        if len(selected) > 1:
            subject = f"components {words.listing(selected, 12)} matter"
        sentences = [f"Of the curves' {result.components} components, {subject} for {y}."]
    if result.effects:
        top = max(result.effects, key=lambda effect: effect.sd)
        low, high = int(np.argmin(top.value)), int(np.argmax(top.value))
        sentences.append(
            f"Component {top.component} has the largest effect: other things equal, {y} is higher "
            f"by {words.number(top.value[high] - top.value[low])} where its score is "
            f"{_place(top.zeta[high])} than where it is {_place(top.zeta[low])}."
        )
    if result.covariates:
        names = words.listing(covariate.name for covariate in result.covariates)
        sentences.append(f"The model also holds {names}, beside the curves.")
    doubtful = [
        k for k, p in enumerate(result.probabilities or (), 1) if p >= 0.35 and k not in selected
    ]
    if doubtful:
        noun = "component" + "s" * (len(doubtful) > 1)
        sentences.append(f"The evidence is mixed on {noun} {words.listing(doubtful)}.")
    if result.baselines is None:
        sentences.append(
            f"The error on the {result.n_curves:,} curves fitted is {words.number(result.rmse)}. "
            "It was not validated, and will be larger on new curves."
        )
    else:
        sentences.append(
            f"The root mean squared error on unseen curves is {words.number(result.cv_rmse)}, "
            f"against {words.number(result.baselines.linear)} for a functional linear model and "
            f"{words.number(result.baselines.mean)} for the mean."
        )
    return sentences


def _place(zeta: float) -> str:
    places = "very low", "low", "about average", "high", "very high"
    return places[int(np.searchsorted([0.1, 0.4, 0.6, 0.9], zeta))]


def _tables(job: Finished[FamSpec, Fam]) -> dict[str, Table]:
    result = job.result

    def along(*names: str, **shared: list[float]) -> pl.DataFrame:
        """The effects' lists of one length, a line per component and point."""
        return pl.concat(
            pl.DataFrame(
                {"component": [e.component] * len(getattr(e, names[0])), **shared}
                | {name: getattr(e, name) for name in names}
            )
            for e in result.effects
        )

    more: dict[str, list[float] | list[bool]] = {
        "selected": [k in result.selected for k in range(1, result.components + 1)]
    }
    if result.probabilities:
        more["probability"] = result.probabilities
    scalars = "component", "sd", "change_down", "change_up", "basis_size"
    tables = {
        "selected": Table(
            "Selected components",
            lambda: frames.records(
                ({name: getattr(e, name) for name in scalars} for e in result.effects), scalars
            ),
            "The changes are in the response, for a score two standard deviations from the mean.",
        ),
        "components": component_table(result, **more),
    }
    if result.baselines:
        tables["validation"] = Table(
            "Error on unseen curves", lambda: frames.keyed(model_errors(result), "model", "cv_rmse")
        )
    if result.covariates:
        tables["covariates"] = Table(
            "Covariates", lambda: frames.records(result.covariates, Covariate.model_fields)
        )
    if result.effects:
        tables["effects"] = Table(
            "Effects and their bands", lambda: along("zeta", "score", "value", "lower", "upper")
        )
        tables["directions"] = Table(
            "Eigenfunctions and pushed curves",
            lambda: along(
                "eigenfunction", "curve_down", "curve_up", t=result.grid, mean=result.mean
            ),
        )
    if result.tuning.stages:
        tables["stages"] = Table(
            "Tuning", lambda: frames.records(map(_stage, result.tuning.stages))
        )
        tables["tuning"] = Table(
            "Every point of the tuning grids",
            lambda: job.tables["tuning"],
            "The error is empty where the solver did not converge in every fold.",
        )
    return tables | {"fitted": Table("Fitted values", lambda: job.tables["fitted"])}


def _stage(stage: Stage) -> dict[str, object]:
    chosen = [f"{name} = {words.number(value)}" for name, value in stage.chosen.items()]
    return dict(stage) | {"chosen": chosen}
