"""The report of a `train` job."""

from functools import partial

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.train import figures
from modelsieve.kinds.train.findings import NAMES, answer
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.train import Effect, Trained, TrainSpec

Job = Finished[TrainSpec, Trained]


def report(job: Job) -> Report:
    title = f"A model of {job.result.response}"
    return Report(title, partial(answer, job.spec, job.result), _tables(job), _charts(job))


def _tables(job: Job) -> dict[str, Table]:
    result, tables = job.result, {}
    if result.methods:
        tables["methods"] = Table(
            "The methods",
            partial(_methods, result),
            "Lower is better. The same rows test every method, so the gap to the winner is surer "
            "than either error.",
            {
                "loss": figures.loss_name(result),
                "se": "Standard error",
                "behind": "Gap to the winner",
                "behind_se": "Its standard error",
            },
        )
    tables["importance"] = Table(
        "What matters",
        partial(_importance, result),
        "Each term's share of the variance of all effects. `a:b` is what two terms add together.",
        {"importance": "Share", "probability": "Probability of an effect"},
    )
    tables["coefficients"] = Table(
        "Straight effects and levels",
        partial(_coefficients, result),
        f"The change in {result.scale} for one unit, or against a factor's first level. Curved "
        "effects have no single coefficient.",
        shown=["name", "estimate", *["ratio"] * any(c.ratio for c in result.coefficients)],
    )
    tables["effects"] = Table(
        "The effects, point by point",
        partial(_points, result.effects),
        f"What each term adds to {result.scale}, against its average.",
    )
    if result.path:
        tables["path"] = Table(
            f"The path of {NAMES[result.path.method]}",
            lambda: job.tables["path"],
            "The coefficients that are not zero at each penalty, for up to 500 columns.",
        )
    if result.validated:
        tables["held_out"] = Table(
            "Held-out predictions",
            lambda: job.tables["held_out"],
            "Each row as predicted by the winning method, fitted without it.",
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
            "What matters",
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
    if result.validated and result.method != "mean":
        charts["held_out"] = Chart(
            "Predictions of unseen rows",
            lambda figure: figures.held_out(figure, result, job.tables["held_out"]),
            "The nearer the dashed line, the better.",
        )
    if path := result.path:
        charts["tuning"] = Chart(
            f"Tuning {NAMES[path.method]}",
            lambda figure: figures.tuning(figure, result, path),
            "The cross-validated error at each penalty, with one standard error."
            + " The chosen terms were then refitted with less shrinkage." * bool(path.relaxation),
        )
        charts["path"] = Chart(
            f"The path of {NAMES[path.method]}",
            lambda figure: figures.coefficient_path(figure, path, job.tables["path"]),
            "Terms enter and grow as the penalty weakens.",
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
        rows += [(e.term, *point) for point in zip(*columns, strict=True)]
    numbers = dict.fromkeys(["effect", "lower", "upper", "density"], float)
    return pl.DataFrame(rows, {"term": str, "value": float, "level": str, **numbers}, orient="row")
