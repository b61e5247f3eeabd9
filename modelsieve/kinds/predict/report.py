"""The report of a dataset's predictions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from modelsieve.kinds.base import Finished
from modelsieve.reports import charts
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.predict import Predicted, PredictSpec
from modelsieve.words import counted, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Job = Finished[PredictSpec, Predicted]

_BINS = 40
_DRAWABLE = 1e300


def report(job: Job) -> Report:
    result = job.result
    table = Table("Predictions", lambda: job.tables["predictions"])
    chart = Chart("How the predictions are spread", partial(_histogram, job))
    drawable = result.n_predicted and max(-(result.min or 0), result.max or 0) < _DRAWABLE
    return Report(
        "Predictions",
        partial(_answer, result),
        {"predictions": table},
        {"predictions": chart} if drawable else {},
    )


def _answer(result: Predicted) -> list[str]:
    sentences = [
        f"There is a prediction for {result.n_predicted:,} of {counted(result.n_rows, 'row')}."
    ]
    if result.n_predicted:
        sentences.append(
            f"They run from {number(result.min, 4)} to {number(result.max, 4)}, with a mean of "
            f"{number(result.mean, 4)}."
        )
    return sentences


def _histogram(job: Job, figure: Figure) -> None:
    values = job.tables["predictions"]["prediction"].drop_nulls().to_numpy()
    low, high = values.min(), values.max()
    margin = max(abs(low), abs(high)) * 1e-6 or 0.5
    counts, edges = np.histogram(values, _BINS, (low - margin, high + margin))
    charts.histogram(figure, edges, counts, xlabel="Prediction", ylabel="Rows")
