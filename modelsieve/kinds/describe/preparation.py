"""Checks a `describe` spec against its table, and prices the job."""

from functools import partial

import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.kinds.describe.outcome import run
from modelsieve.kinds.describe.pairs import MAX_PAIRED
from modelsieve.kinds.describe.responses import times_of
from modelsieve.schemas.describe import DescribeSpec, Description
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import Duration, column_of
from modelsieve.tables.columns import find_column, require_numeric


def prepare(
    spec: DescribeSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[DescribeSpec, Description]:
    times = None
    if isinstance(spec.response, Duration):
        spec, times = times_of(spec, table, limits)
    elif spec.event is not None:
        raise InputError("event: only a time with a status has one here. Leave it out.")
    spec = _filled(spec, table)
    return Prepared(spec, _cost(spec, table), partial(run, spec, table, times))


def _filled(spec: DescribeSpec, table: pl.DataFrame) -> DescribeSpec:
    def numeric(name: str, field: str) -> str:
        return require_numeric(find_column(table, name, field), field).name

    if table.is_empty():
        raise InputError("dataset: the table has no rows to describe.")
    asked = [find_column(table, n, f"columns[{i}]").name for i, n in enumerate(spec.columns or [])]
    intervals = [
        interval.model_copy(update={"column": numeric(interval.column, f"intervals[{i}].column")})
        for i, interval in enumerate(spec.intervals)
    ]
    response = spec.response
    if isinstance(response, str):
        column = find_column(table, response, "response")
        response = column.name if column.dtype == pl.String else numeric(response, "response")
    named = [interval.column for interval in intervals] + (
        [column_of(response)] if response else []
    )
    columns = list(dict.fromkeys((asked or table.columns) + named))
    return spec.model_copy(
        update={"columns": columns, "intervals": intervals, "response": response}
    )


def _cost(spec: DescribeSpec, table: pl.DataFrame) -> Cost:
    n, p = table.height, len(spec.columns or []) + len(spec.intervals)
    pairs = min(p, MAX_PAIRED) ** 2
    return Cost(n * p * 2e-8 + pairs * (3e-7 + 5e-11 * n), 3e7 + 60.0 * n + 300.0 * pairs)
