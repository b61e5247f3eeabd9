"""The report of a selection."""

import polars as pl

from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.report import fit_charts, fit_tables
from modelsieve.kinds.select.figures import figures, held_out_errors
from modelsieve.kinds.select.findings import answer, winners
from modelsieve.kinds.select.frequencies import (
    NAMES,
    formula,
)
from modelsieve.kinds.select.term_evidence import evidence_table
from modelsieve.reports import frames
from modelsieve.reports.base import Report, Table
from modelsieve.schemas.select import (
    ScoredModel,
    Selection,
    SelectSpec,
)
from modelsieve.schemas.terms import label

_HEADINGS: dict[str, str] = {
    **{str(name): heading[0].upper() + heading[1:] for name, heading in NAMES.items()},
    "n_terms": "Terms",
    "n_coefficients": "Coefficients",
    "rss": "RSS",
    "exact": "Proven best",
    "gap": "Could be better by",
    "terms": "Model",
    "weight": "Weight",
    "std_error": "Standard error",
    "conditional_estimate": "Estimate if it matters",
    "rmse": "RMSE",
    "auc": "AUC",
    "gain": "Gain on the mean",
    "gain_se": "Its standard error",
}


def report(job: Finished[SelectSpec, Selection]) -> Report:
    spec, result = job.spec, job.result
    return Report(
        title=f"Choosing a model of {result.fit.response}",
        answer=lambda: answer(spec, result),
        tables=_tables(spec, result) | fit_tables(result.fit, job.tables),
        charts=figures(spec, result) | fit_charts(result.fit, job.tables),
    )


def _tables(spec: SelectSpec, result: Selection) -> dict[str, Table]:
    averaging, validation, by_size = result.averaging, result.validation, result.by_size
    tables = {}
    if averaging:
        tables["term_weights"] = evidence_table(averaging, [label(term) for term in spec.keep])
    if validation:
        tables["validation"] = Table(
            "Error on rows that were held out",
            lambda: _filled(frames.keyed(held_out_errors(validation), "model")),
            "The whole choice is repeated in each fold. Agreement is the share of folds that chose "
            "the same model as all the rows.",
            _HEADINGS,
            ["model", "rmse", "deviance", "auc", "gain", "gain_se", "agreement"],
        )
    tables["best"] = Table("Each criterion's choice", lambda: _best(result), headings=_HEADINGS)
    tables["models"] = Table(
        "Models compared",
        lambda: frames.records(map(_line, result.models), _columns(result)),
        "All are fitted on the same rows. Smaller scores win, but for adjusted R².",
        _HEADINGS,
    )
    if by_size:
        tables["by_size"] = Table(
            "The best model of each size",
            lambda: frames.records(_line(best) | {"exact": best.exact} for best in by_size),
            headings=_HEADINGS,
        )
    if paths := result.paths:
        tables["paths"] = Table(
            "The search's steps",
            lambda: frames.records(
                {"criterion": name, "step": k, **dict(step)}
                for name, steps in paths.items()
                for k, step in enumerate(steps)
            ),
            headings=_HEADINGS,
        )
    if averaging:
        tables["model_weights"] = Table(
            f"The best models by {NAMES[averaging.criterion]}, weighed among themselves",
            lambda: frames.records(
                {"weight": model.weight, "terms": formula(model.terms)}
                for model in averaging.models
            ),
            headings=_HEADINGS,
        )
        tables["averaged_coefficients"] = Table(
            "Averaged coefficients",
            lambda: _filled(frames.records(averaging.coefficients)),
            "The estimate counts 0 for each model that lacks the column.",
            _HEADINGS,
        )
    return tables


def _filled(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the measures that do not apply to this family."""
    optional = "deviance", "auc", "gain", "gain_se", "lower", "upper"
    return frame.drop(name for name in optional if name in frame and not frame[name].count())


def _best(result: Selection) -> pl.DataFrame:
    lines = (
        {"criterion": name, **dict(winner), "terms": formula(winner.terms)}
        for name, winner in winners(result).items()
    )
    return frames.records(lines, ["criterion", "score", "exact", "gap", "terms"])


def _columns(result: Selection) -> list[str]:
    return [
        "n_terms",
        "n_coefficients",
        "deviance" if result.models and result.models[0].rss is None else "rss",
        *result.best,
        "terms",
    ]


def _line(model: ScoredModel) -> dict[str, object]:
    sizes = {"n_terms": len(model.terms), "n_coefficients": model.n_coefficients}
    fit = {"deviance": model.deviance} if model.rss is None else {"rss": model.rss}
    return {**sizes, **fit, **dict(model.scores.items()), "terms": formula(model.terms)}
