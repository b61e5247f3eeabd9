"""This module reports a dataset's predictions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve.design.candidates import is_row_id
from modelsieve.kinds.base import Finished
from modelsieve.reports import charts
from modelsieve.reports.base import Chart, Column, Form, Report, Table, View
from modelsieve.reports.vocabulary import ESTIMATE
from modelsieve.responses.wording import event_phrase
from modelsieve.schemas.predict import Origin, Predicted, PredictSpec
from modelsieve.tables.columns import unnamed
from modelsieve.words import counted, listing, number, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Job = Finished[PredictSpec, Predicted]

_BINS = 40
_DRAWABLE = 1e300
"""Beyond this size, the range of a histogram would overflow."""


def report(job: Job) -> Report:
    result = job.result
    table = Table(
        "Predictions", lambda: job.tables["predictions"], view=partial(_view, job), verbatim=True
    )
    chart = Chart("How the predictions are spread", partial(_histogram, job))
    drawable = result.n_predicted and max(-(result.min or 0), result.max or 0) < _DRAWABLE
    return Report(
        f"Predictions of {_subject(result.origin, job.spec)}" if result.origin else "Predictions",
        partial(_answer, result),
        {"predictions": table},
        {"predictions": chart} if drawable else {},
        counted(result.n_rows, _noun(result)),
    )


def _subject(origin: Origin, spec: PredictSpec) -> str:
    if origin.event is None:
        return origin.response
    subject = f"the probability of {event_phrase(origin.response, origin.event)}"
    if origin.duration is None:
        return subject
    if spec.horizon is None:
        return f"{subject} by the median follow-up"
    return f"{subject} by {origin.duration} = {spec.horizon:,.10g}"


def _noun(result: Predicted) -> str:
    return "curve" if result.origin and result.origin.curve_id else "row"


def _is_probability(result: Predicted) -> bool:
    return result.origin is not None and result.origin.event is not None


def _view(job: Job, lines: pl.DataFrame) -> View:
    """Show the predictions before the columns that they were made from."""
    origin, at = job.result.origin, lines.get_column_index("prediction")
    is_probability = _is_probability(job.result)
    of = "one new response" if job.spec.interval == "prediction" else "the mean of such responses"
    group = f"{100 * origin.confidence:g}% interval" if origin else "Interval"
    meaning = f"For {'the probability' if is_probability else of}."
    form: Form = "percent" if is_probability else "aligned"
    columns = {
        "prediction": Column("Prediction", form=form, scale=ESTIMATE),
        "lower": Column("From", meaning, form, group=group, scale=ESTIMATE),
        "upper": Column("To", meaning, form, group=group, scale=ESTIMATE),
        "mean": Column(
            "Mean", "The model is of logs, so the prediction is a median.", scale=ESTIMATE
        ),
    }
    inputs, predicted = lines.get_columns()[:at], lines.get_columns()[at:]
    if job.result.counts is not None:
        columns["prediction"], columns["mean"] = Column("Likeliest"), Column("Mean")
    columns = {
        column.name: columns.get(column.name)
        or Column(column.name[2:-1], form="percent", group="Probability")
        for column in predicted
    }
    if origin and origin.curve_id:
        return View(lines, columns | {"id": Column(origin.curve_id)})
    names_rows = inputs[0].dtype == pl.String and unnamed(inputs[0]).n_unique() == lines.height
    if names_rows or is_row_id(inputs[0]):
        return View(pl.DataFrame([inputs[0], *predicted, *inputs[1:]]), columns)
    name = "row" + "_" * max(map(len, lines.columns))
    numbers = pl.int_range(1, lines.height + 1, eager=True).alias(name)
    return View(pl.DataFrame([numbers, *predicted, *inputs]), columns | {name: Column("Row")})


def _answer(result: Predicted) -> list[str]:
    some = "all" if result.n_predicted == result.n_rows > 1 else f"{result.n_predicted:,} of"
    sentences = [f"There is a prediction for {some} {counted(result.n_rows, _noun(result))}."]
    if result.counts is not None:
        shares = (f"{name} in {count:,}" for name, count in result.counts.items() if count)
        sentences.append(f"The likeliest class is {listing(shares)}.")
    elif result.n_predicted:
        write = percent if _is_probability(result) else partial(number, digits=4)
        sentences.append(
            f"They run from {write(result.min)} to {write(result.max)}, with a mean of "
            f"{write(result.mean)}."
        )
    if origin := result.origin:
        table = f" on {origin.dataset_name}" if origin.dataset_name else ""
        sentences.append(f"The model is that of a `{origin.kind}` job{table}.")
    return sentences


def _histogram(job: Job, figure: Figure) -> None:
    if (rows := job.result.counts) is not None:
        charts.bars(figure, list(rows), list(rows.values()), ranked=False, xlabel="Rows")
        return
    values = job.tables["predictions"]["prediction"].drop_nulls().to_numpy()
    low, high = values.min(), values.max()
    margin = max(abs(low), abs(high)) * 1e-6 or 0.5
    counts, edges = np.histogram(values, _BINS, (low - margin, high + margin))
    noun = f"{_noun(job.result).capitalize()}s"
    axes = charts.histogram(figure, edges, counts, xlabel="Prediction", ylabel=noun)
    if _is_probability(job.result):
        charts.as_percent(axes.xaxis)
