"""The report of a `train` job."""

from functools import partial

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.train import figures
from modelsieve.kinds.train.findings import NAMES, answer, response_in
from modelsieve.reports.base import Chart, Column, Report, Table
from modelsieve.reports.outcomes import outcome_charts, outcome_tables
from modelsieve.reports.vetting import vetting_sentences
from modelsieve.reports.vocabulary import COLUMNS, interval
from modelsieve.schemas.train import Effect, Trained, TrainSpec

Job = Finished[TrainSpec, Trained]

_SHAPES = {
    "levels": "by level",
    "pair": "joint",
    "several": "of several columns",
    "out": "left out",
}


def report(job: Job) -> Report:
    result = job.result
    return Report(
        title=f"A model of {result.response}",
        answer=lambda: vetting_sentences(result.vetting) + answer(job.spec, result),
        tables=_tables(job),
        charts=_charts(job),
        rows=words.rows_used(result.n_rows, result.n_dropped, result.n_imputed),
    )


def _tables(job: Job) -> dict[str, Table]:
    result = job.result
    tables = {
        "importance": Table(
            "What matters",
            partial(_importance, result),
            "Two terms joined by a colon stand for what they add together."
            * any(effect.pair for effect in result.effects),
            {
                "importance": Column("Share", "Of the variance of all the effects.", "percent"),
                "shape": Column("Effect", names=_SHAPES),
                "probability": Column("Probability of an effect", form="percent"),
            },
        )
    }
    if result.methods:
        tables["methods"] = Table(
            "The methods compared",
            partial(_methods, result),
            "The same rows test every method, so the gap to the winner is surer than either error.",
            {
                "method": Column("Method", names=figures.METHOD_HEADINGS),
                "loss": Column(figures.loss_name(result), "On held-out rows. Lower is better."),
                "behind": Column("Gap to the winner", "How much larger its error is."),
                "behind_se": COLUMNS["se"],
            },
        )
    days = " A date counts in days since 1970." * any(effect.dates for effect in result.effects)
    step = "for one unit more, or for a level rather than the first"
    tables["coefficients"] = Table(
        "Straight effects and levels",
        partial(_coefficients, result),
        "Curved effects have no single coefficient." + days,
        {
            "estimate": Column("Estimate", f"The change in {result.scale} {step}."),
            "ratio": Column(
                response_in(result).wording.ratio_heading or "Ratio", "The same change as a factor."
            ),
        },
        ["name", "estimate", "ratio"],
    )
    tables["effects"] = Table(
        "The effects, point by point",
        partial(_points, result.effects),
        columns={
            "value": Column("At", f"The term's value.{days}", "figure"),
            "level": Column("Level"),
            "effect": Column("Effect", f"What it adds to {result.scale}, against its average."),
            "density": Column("Rows near here", form="percent"),
            **interval(job.spec.confidence),
        },
        detail=True,
    )
    if result.path:
        tables["path"] = Table(
            f"The path of {NAMES[result.path.method]}",
            lambda: job.tables["path"],
            "The coefficients that are not zero at each penalty, for up to 500 columns.",
            {
                "lambda": Column("Penalty", "The larger, the more the estimates shrink.", "figure"),
                "standardized": Column("Standardised", "For one standard deviation more."),
            },
            detail=True,
        )
    tables |= outcome_tables(job.tables, "the held-out rows")
    if "held_out" in job.tables:
        tables["held_out"] = Table(
            "Held-out predictions",
            lambda: job.tables["held_out"],
            columns={"predicted": Column("Predicted", "By the winner, fitted without this row.")},
            detail=True,
        )
    return tables


def _charts(job: Job) -> dict[str, Chart]:
    result, charts = job.result, {}
    if result.methods:
        spread = "of its gap to the winner" if result.validated else "of its error"
        charts["methods"] = Chart(
            "Which kind of model predicts best",
            lambda figure: figures.methods(figure, result),
            f"Shorter is better. Each line is one standard error {spread}.",
        )
    if result.effects:
        charts["importance"] = Chart(
            "Each term's share",
            lambda figure: figures.importance(figure, result),
            "How much each term moves the predictions. Terms that move together share the credit.",
        )
    if lines := [effect for effect in result.effects if effect.effect]:
        charts["effects"] = Chart(
            "The shape of each effect",
            lambda figure: figures.effects(figure, lines),
            f"What each term adds to {result.scale}, with the others held still, in a "
            f"{words.percent(job.spec.confidence)} band. The grey bars show where the rows lie.",
        )
    if pairs := [effect for effect in result.effects if effect.pair]:
        charts["pairs"] = Chart(
            "Terms that act together",
            lambda figure: figures.pairs(figure, pairs),
            "Red is more than the two terms' own effects add up to, and blue is less. Numbers are "
            "spaced by their quantiles.",
        )
    charts |= outcome_charts(job.tables, "the held-out rows", result.response)
    if result.auc is not None and result.event is not None and result.method != "mean":
        charts["roc"] = Chart(
            "ROC curve on held-out rows",
            lambda figure: figures.roc(figure, job.tables["held_out"]),
            "The further the curve bows above the diagonal, the better the ranking.",
        )
    if "held_out" in job.tables and result.method != "mean":
        charts["held_out"] = Chart(
            "Predictions of unseen rows"
            if result.event is None
            else "Calibration on held-out rows",
            lambda figure: figures.held_out(figure, result, job.tables["held_out"]),
            "The nearer the dashed line, the better."
            + " Each group of rows has a 95% interval." * (result.event is not None),
        )
    if (path := result.path) and len(path.lambdas) > 1:
        charts["tuning"] = Chart(
            f"Tuning {NAMES[path.method]}",
            lambda figure: figures.tuning(figure, result, path),
            "The cross-validated error at each penalty, with one standard error."
            + " The chosen terms were then refitted with less shrinkage." * bool(path.relaxation),
            detail=result.method != path.method,
        )
        charts["path"] = Chart(
            f"The path of {NAMES[path.method]}",
            lambda figure: figures.coefficient_path(figure, path, job.tables["path"]),
            "Terms enter and grow as the penalty weakens.",
            detail=result.method != path.method,
        )
    return charts


def _methods(result: Trained) -> pl.DataFrame:
    rows = [{"method": name, **each.model_dump()} for name, each in result.methods.items()]
    numbers = dict.fromkeys(["loss", "se", "behind", "behind_se"], pl.Float64)
    return pl.DataFrame(rows, {"method": pl.String, **numbers}).sort("loss")


def _importance(result: Trained) -> pl.DataFrame:
    known = {effect.term: (effect.shape, effect.probability) for effect in result.effects}
    rows = [
        (term, share, *known.get(term, (None if share else "out", None)))
        for term, share in result.importance.items()
    ]
    schema = {"term": str, "importance": float, "shape": str, "probability": float}
    return pl.DataFrame(rows, schema, orient="row")


def _coefficients(result: Trained) -> pl.DataFrame:
    schema = {"name": str, "term": str, "estimate": float, "ratio": float}
    return pl.DataFrame([c.model_dump() for c in result.coefficients], schema)


def _points(effects: list[Effect]) -> pl.DataFrame:
    rows = []
    for e in (effect for effect in effects if effect.effect):
        nothing = [None] * len(e.at)
        values, levels = (nothing, e.at) if e.shape == "levels" else (e.at, nothing)
        columns = values, levels, e.effect, e.lower or nothing, e.upper or nothing, e.density
        rows += [(e.full_name, *point) for point in zip(*columns, strict=True)]
    numbers = dict.fromkeys(["effect", "lower", "upper", "density"], float)
    return pl.DataFrame(rows, {"term": str, "value": float, "level": str, **numbers}, orient="row")
