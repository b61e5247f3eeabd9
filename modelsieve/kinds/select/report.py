"""The report of a selection."""

from dataclasses import replace

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.reporting.figures import fit_charts
from modelsieve.kinds.fit.reporting.tables import dates_note, fit_tables
from modelsieve.kinds.fit.reporting.wording import response_in_fit
from modelsieve.kinds.select.chosen_formula import chosen_formula
from modelsieve.kinds.select.effect_figures import effects_chart, effects_listing, shape_sentences
from modelsieve.kinds.select.effects import EFFECTS
from modelsieve.kinds.select.figures import figures, held_out_errors
from modelsieve.kinds.select.findings import (
    about_winners,
    answer,
    constraints,
    leads_with_evidence,
    winners,
)
from modelsieve.kinds.select.frequencies import formula
from modelsieve.kinds.select.term_evidence import evidence_table
from modelsieve.reports import frames
from modelsieve.reports.base import Column, Report, Table, folded
from modelsieve.reports.vetting import vetting_sentences
from modelsieve.reports.vocabulary import CRITERIA, interval
from modelsieve.schemas.fit import Accuracy, Fit
from modelsieve.schemas.select import Averaging, KeptEffect, ScoredModel, Selection, SelectSpec
from modelsieve.schemas.terms import label

_PROVEN = Column("Proven best", "Whether the search ruled out every other model that was allowed.")
_SCORE = Column("Score", "The criterion's value. Smaller wins, but for adjusted R².")
_AVERAGED = (
    "name", "estimate", "std_error", "conditional_estimate", "lower", "upper",
    "if_in_probability", "if_in_lower", "if_in_upper",
)  # fmt: skip
_VALIDATION = {
    "model": Column("Model, or what chose it"),
    "mse": Column("Squared error", "The mean over held-out rows."),
    "deviance": Column("Deviance", "The mean lack of fit of a held-out row. Smaller is better."),
    "concordance": Column("Concordance", "How often the higher risk has its event first."),
    "accuracy": Column("Right class", "How often the true class is the likeliest.", "percent"),
    "ranked_probability_score": Column("Ranked probability score", "Smaller is better."),
    "gain": Column("Gain", "How much less error it has than the model with no terms.", "percent"),
    "gain_se": Column("Standard error", "Of the gain.", "percent"),
    "agreement": Column("Agreement", "The folds that chose as all the rows did.", "percent"),
}


def report(job: Finished[SelectSpec, Selection]) -> Report:
    spec, result = job.spec, job.result
    of_fit = folded(fit_tables(result.fit, job.tables), but=["coefficients", "probability_changes"])
    if lead := next(iter(winners(result)), None):
        title = f"{of_fit['coefficients'].title}: the best model by {CRITERIA[lead]}"
        of_fit["coefficients"] = replace(of_fit["coefficients"], title=title)
    shown = ["coefficients", "residuals", "roc", "calibration", "survival"]
    tables, drawn, effects = _tables(spec, result), figures(spec, result), job.tables.get(EFFECTS)
    if effects is not None and len(effects):
        tables[EFFECTS] = effects_listing(effects, spec.confidence)
        chart = effects_chart(effects, response_in_fit(result.fit).wording.scale)
        drawn = {"term_weights": drawn.pop("term_weights"), EFFECTS: chart, **drawn}
    if leads_with_evidence(spec, result):
        tables = folded(tables, but=["kept", "term_weights", "by_size"])
        drawn, shown = folded(drawn, but=["term_weights", EFFECTS]), ["survival"]
    return Report(
        title=f"Choosing a model of {result.fit.response}",
        answer=lambda: (
            vetting_sentences(result.vetting)
            + answer(spec, result, [] if effects is None else shape_sentences(effects))
        ),
        tables=tables | of_fit,
        charts=drawn | folded(fit_charts(result.fit, job.tables), but=shown),
        rows=words.rows_used(result.n_rows, result.n_dropped, result.n_imputed),
        formula=lambda: chosen_formula(spec, result),
    )


def _tables(spec: SelectSpec, result: Selection) -> dict[str, Table]:
    averaging, validation, by_size = result.averaging, result.validation, result.by_size
    tables = {}
    if kept := result.kept:
        tables["kept"] = Table(
            "The effects of the kept terms",
            lambda: _filled(
                frames.records(kept, [n for n in KeptEffect.model_fields if n != "meaning"])
            ),
            "Beside every control that might confound them, whether or not the best model has it.",
            {"ratio": Column("Ratio", "The estimate as a factor."), **interval(spec.confidence)},
        )
    if averaging:
        tables["term_weights"] = evidence_table(averaging, [label(term) for term in spec.keep])
    tables["best"] = Table(
        "Each criterion's choice",
        lambda: _best(result),
        " ".join(
            about_winners(spec, result)[1:]
            if leads_with_evidence(spec, result)
            else constraints(spec)
        ),
        {
            "score": _SCORE,
            "exact": _PROVEN,
            "gap": Column("Could be better by", "The most by which another model might beat it."),
        },
        ["criterion", "terms", "score", "exact"]
        + ["gap"] * any(winner.gap for winner in winners(result).values()),
    )
    if validation:
        tables["validation"] = Table(
            "Error on rows that were held out",
            lambda: _filled(frames.keyed(held_out_errors(validation), "model")),
            f"The whole choice is repeated in each of {validation.folds} folds.",
            _VALIDATION,
            [
                "model",
                "rmse",
                "deviance",
                "auc",
                *Accuracy.model_fields,
                "gain",
                "gain_se",
                "agreement",
            ],
        )
    tables["models"] = Table(
        "Models compared",
        lambda: frames.records((_line(m, result.fit) for m in result.models), _columns(result)),
        "All are fitted on the same rows. Smaller scores win, but for adjusted R².",
        detail=result.search not in ("nested", "listed"),
    )
    if by_size:
        tables["by_size"] = Table(
            "The best model of each size",
            lambda: frames.records(
                _line(best, result.fit) | {"exact": best.exact} for best in by_size
            ),
            columns={"exact": _PROVEN},
        )
    if paths := result.paths:
        tables["paths"] = Table(
            "The search's steps",
            lambda: frames.records(
                {"criterion": name, "step": k, **dict(step)}
                for name, steps in paths.items()
                for k, step in enumerate(steps)
            ),
            columns={
                "step": Column("Step", "0 is the model that the search starts from."),
                "added": Column("Added"),
                "dropped": Column("Dropped"),
                "score": _SCORE,
            },
            detail=True,
        )
    return tables | (_averaged(averaging, result.fit) if averaging else {})


def _averaged(averaging: Averaging, fit: Fit) -> dict[str, Table]:
    return {
        "model_weights": Table(
            f"The best models by {CRITERIA[averaging.criterion]}, weighed among themselves",
            lambda: frames.records(
                {"weight": model.weight, "terms": _formula(model.terms, fit)}
                for model in averaging.models
            ),
            columns={"weight": Column("Weight", "Its share of the support for these.", "percent")},
            detail=True,
        ),
        "averaged_coefficients": Table(
            "Coefficients averaged over all models",
            lambda: _filled(frames.records(averaging.coefficients, _AVERAGED)),
            "A term that is part of another is taken at its partners' means." + dates_note(fit),
            {
                "estimate": Column("Estimate", "Counting 0 for each model that lacks the term."),
                "conditional_estimate": Column("If it matters", "Over the models that have it."),
                "if_in_probability": Column("Probability of mattering", form="percent"),
                **interval(fit.confidence),
                **interval(fit.confidence, "if_in_", "Given that the term matters."),
            },
            ["name", "if_in_probability", "conditional_estimate", "if_in_lower", "if_in_upper"]
            if any(c.if_in for c in averaging.coefficients)
            else None,
            detail=True,
        ),
    }


def _filled(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop the measures that have no value for this response."""
    optional = "mse", "rmse", "se", "deviance", "auc", "gain", "gain_se", "lower", "upper", "ratio"
    return frame.drop(
        name
        for name in (*optional, *Accuracy.model_fields)
        if name in frame and not frame[name].count()
    )


def _best(result: Selection) -> pl.DataFrame:
    lines = (
        {"criterion": name, **dict(winner), "terms": _formula(winner.terms, result.fit)}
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


def _line(model: ScoredModel, fit: Fit) -> dict[str, object]:
    sizes = {"n_terms": len(model.terms), "n_coefficients": model.n_coefficients}
    misfit = {"deviance": model.deviance} if model.rss is None else {"rss": model.rss}
    return {**sizes, **misfit, **dict(model.scores.items()), "terms": _formula(model.terms, fit)}


def _formula(terms: list[str], fit: Fit) -> str:
    return formula(terms, response_in_fit(fit).family.has_intercept)
