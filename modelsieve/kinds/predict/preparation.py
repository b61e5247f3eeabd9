"""This module checks a `predict` spec against its model, and estimates what it will cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds import predicting
from modelsieve.kinds.base import Cost, Kind, Model, Prepared
from modelsieve.kinds.predict.outcome import run
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.predict import Origin, Predicted, PredictSpec
from modelsieve.schemas.terms import Duration, column_of

_ROWS_AT_ONCE = 250_000
_CELLS_AT_ONCE = 20_000_000
"""These two bound a piece of the table, and so the memory."""
_TRIAL_ROWS = 100
"""So many rows are predicted at submission, so that a missing column is refused at once."""
_SECONDS_A_ROW = 5e-7
_SECONDS_A_CELL = 2e-8
_WORKING_BYTES_A_ROW = 400


@dataclass(frozen=True)
class Source:
    """A Source is a stored model, with the kind, the spec and the table's name of its job."""

    kind: Kind[Any, Any]
    model: Model
    spec: Mapping[str, Any]
    dataset_name: str | None = None


def prepare(spec: PredictSpec, table: pl.DataFrame, limits: Limits) -> NoReturn:
    raise InputError("job: predicting needs that job's model, so it needs a store of jobs.")


def prepare_with(
    source: Source, spec: PredictSpec, table: pl.DataFrame
) -> Prepared[PredictSpec, Predicted]:
    if table.is_empty():
        raise InputError("dataset: it has no rows to predict.")
    predict, step = partial(predicting.predict, source.kind, source.model), table.height
    # Curves may span rows, and are read from the table as a whole.
    if "curves" not in source.kind.spec.model_fields:
        predict(table.head(_TRIAL_ROWS), spec)
        step = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // table.width)
    cost = Cost(
        seconds=0.005 + table.height * (_SECONDS_A_ROW + _SECONDS_A_CELL * table.width),
        bytes=table.estimated_size()
        + 32 * table.height
        + min(step, table.height) * (_WORKING_BYTES_A_ROW + 16 * table.width),
    )
    job = partial(run, lambda rows: predict(rows, spec), table, step, origin=_origin(source, spec))
    return Prepared(spec, cost, job)


def _origin(source: Source, spec: PredictSpec) -> Origin:
    parsed = source.kind.spec.model_validate(source.spec)
    fitted, response = parsed.model_dump(), dict(parsed)["response"]
    return Origin(
        kind=fitted["kind"],
        dataset_name=source.dataset_name,
        response=response.status if isinstance(response, Duration) else column_of(response),
        event=fitted["event"],
        duration=response.duration if isinstance(response, Duration) else None,
        curve_id=fitted.get("curves", {}).get("id"),
        confidence=spec.confidence or fitted["confidence"],
    )
