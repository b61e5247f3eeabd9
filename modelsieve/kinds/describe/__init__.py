"""The `describe` kind."""

import math
from functools import partial

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.describe import columns as summaries
from modelsieve.kinds.describe.pairs import MAX_PAIRED, Relations, relate, scatter_sample
from modelsieve.kinds.describe.report import report
from modelsieve.schemas.describe import DescribeSpec, Description, NumberSummary
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Progress
from modelsieve.tables.columns import column_type, find_column, require_numeric
from modelsieve.words import listing


def check(spec: DescribeSpec, table: pl.DataFrame, limits: Limits) -> DescribeSpec:
    def numeric(name: str, field: str) -> str:
        return require_numeric(find_column(table, name, field), field).name

    if table.is_empty():
        raise InputError("dataset: the table has no rows to describe.")
    asked = [find_column(table, n, f"columns[{i}]").name for i, n in enumerate(spec.columns or [])]
    intervals = [
        interval.model_copy(update={"column": numeric(interval.column, f"intervals[{i}].column")})
        for i, interval in enumerate(spec.intervals)
    ]
    response = None if spec.response is None else numeric(spec.response, "response")
    named = [interval.column for interval in intervals] + ([] if response is None else [response])
    columns = list(dict.fromkeys((asked or table.columns) + named))
    return spec.model_copy(
        update={"columns": columns, "intervals": intervals, "response": response}
    )


def cost(spec: DescribeSpec, table: pl.DataFrame) -> Cost:
    columns = [table.get_column(name) for name in spec.columns or []]
    n, p = table.height, len(columns) + len(spec.intervals)
    paired = len(columns) if len(columns) <= MAX_PAIRED else 0
    gappy = sum(column.has_nulls() for column in columns)
    text = sum(column.dtype == pl.String for column in columns)
    seconds = 1e-3 + p * (6e-5 + 1e-8 * n) + 5e-8 * n * text
    seconds += paired * (3e-7 * paired + 2e-11 * n * (paired + 5 * gappy))
    return Cost(seconds, 3e7 + 60.0 * n + 300.0 * paired**2 + 5e3 * p)


def run(spec: DescribeSpec, table: pl.DataFrame, progress: Progress) -> Outcome[Description]:
    names = spec.columns or []
    steps = len(names) + len(spec.intervals)
    total = steps + steps // 4 + 1
    numbers, categories, dates = summaries.Numbers(), {}, {}
    for done, name in enumerate(names):
        progress(done, total)
        column = table.get_column(name)
        if column_type(column) == "text":
            categories[name] = summaries.of_text(column)
        elif column_type(column) == "date":
            dates[name] = summaries.of_dates(column)
        else:
            numbers.add(column)
    intervals = []
    for done, interval in enumerate(spec.intervals, len(names)):
        progress(done, total)
        intervals.append(summaries.share(table.get_column(interval.column), interval))
    relations = Relations({}, {}, {}, [])
    if len(numbers.summaries) <= MAX_PAIRED:
        relations = relate(
            table, numbers, lambda i, n: progress(steps + (total - steps) * i // n, total)
        )
    result = Description.model_construct(
        n_rows=table.height,
        columns=numbers.summaries,
        categories=categories,
        dates=dates,
        correlation=relations.correlation,
        covariance=relations.covariance,
        strongest_correlation=relations.strongest,
        intervals=intervals,
    )
    tables = numbers.tables()
    if spec.response is not None:
        tables["_scatter"] = scatter_sample(table, spec.response, result)
    return Outcome(result, _warnings(result, relations), tables)


def _warnings(result: Description, relations: Relations) -> list[str]:
    def overflows(summary: NumberSummary) -> bool:
        return summary.n > 1 and math.isinf(summary.variance or 0)

    columns = result.columns.items()
    notes = {
        "Empty, so every statistic is null": [name for name, s in columns if not s.n],
        "Fewer than 4 values, so some statistics are null": [
            name for name, s in columns if 0 < s.n < 4
        ],
        "Constant, so skewness, kurtosis and correlations are null": [
            name for name, s in columns if s.sd == 0
        ],
        "Too large to square, so the variance and what needs it are null": [
            name for name, s in columns if overflows(s)
        ],
        "Too few shared rows, or constant on them, so the correlation is null": relations.undefined,
        "Constant or empty, so an interval's probability is null": [
            share.column for share in result.intervals if np.isnan(share.normal or 0)
        ],
    }
    if len(result.correlation) > 1:
        gaps = [name for name, s in columns if s.n and s.n_missing]
        notes["Some values are missing, so each pair uses the rows that have both"] = gaps
    warnings = [f"{note}: {listing(names)}." for note, names in notes.items() if names]
    if len(result.columns) > MAX_PAIRED:
        warnings.append(
            f"Correlations are left out for more than {MAX_PAIRED:,} numeric columns. "
            "Name fewer in `columns`."
        )
    return warnings


def prepare(
    spec: DescribeSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[DescribeSpec, Description]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=DescribeSpec,
    result=Description,
    example={
        "kind": "describe",
        "dataset": "example-wage",
        "columns": ["lwage", "hours", "IQ", "KWW", "educ", "exper", "tenure", "age"],
        "intervals": [{"column": "lwage", "lower": 6, "upper": 7.5}],
        "response": "lwage",
    },
    prepare=prepare,
    report=report,
)
