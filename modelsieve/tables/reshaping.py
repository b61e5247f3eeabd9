"""Wide to long, long to wide, and joins."""

import polars as pl

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reshaping import Join, Reshape
from modelsieve.tables.reading import Reading


def reshape(table: pl.DataFrame, request: Reshape, limits: Limits) -> Reading:
    return Reading(table.unpivot(request.columns, index=request.keys), [])


def join(left: pl.DataFrame, right: pl.DataFrame, request: Join, limits: Limits) -> Reading:
    return Reading(left.join(right, on=request.on, how=request.how), [])
