"""The run of a `describe` job."""

import math

import numpy as np
import polars as pl

from modelsieve.design import Design
from modelsieve.design.wild import find_wild, listed
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.describe import columns as summaries
from modelsieve.kinds.describe.pairs import MAX_PAIRED, Relations, relate, scatter_sample
from modelsieve.kinds.describe.responses import BY_CLASS, by_class, survival
from modelsieve.schemas.describe import DescribeSpec, Description, NumberSummary
from modelsieve.stats.kernel import Progress
from modelsieve.stats.progress import stages
from modelsieve.tables.columns import column_type
from modelsieve.words import listing


def run(
    spec: DescribeSpec, table: pl.DataFrame, times: Design | None, progress: Progress
) -> Outcome[Description]:
    names = spec.columns or []
    steps = len(names) + len(spec.intervals)
    summarising, pairing = stages(progress, [4, 1])
    numbers, categories, dates = summaries.NumericColumns(), {}, {}
    for done, name in enumerate(names):
        summarising(done, steps)
        column = table.get_column(name)
        if column_type(column) == "text":
            categories[name] = summaries.of_text(column)
        elif column_type(column) == "date":
            dates[name] = summaries.of_dates(column)
        else:
            numbers.add(column)
    intervals = []
    for done, interval in enumerate(spec.intervals, len(names)):
        summarising(done, steps)
        intervals.append(summaries.share(table.get_column(interval.column), interval))
    relations = Relations({}, {}, {}, [])
    if len(numbers.summaries) <= MAX_PAIRED:
        relations = relate(table, numbers, pairing)
    tables, of_times = numbers.tables(), None
    if times is not None:
        of_times, tables["survival"] = survival(times)
    result = Description.model_construct(
        survival=of_times,
        n_rows=table.height,
        columns=numbers.summaries,
        categories=categories,
        dates=dates,
        correlation=relations.correlation,
        covariance=relations.covariance,
        strongest_correlation=relations.strongest,
        intervals=intervals,
        **dict(listed(find_wild(table, names))),
    )
    if isinstance(spec.response, str) and spec.response in categories:
        tables[BY_CLASS] = by_class(table, spec.response, list(numbers.summaries))
    elif isinstance(spec.response, str):
        tables["_scatter"] = scatter_sample(table, spec.response, result)
    return Outcome(result, _warnings(result, relations), tables)


def _warnings(result: Description, relations: Relations) -> list[str]:
    def overflows(summary: NumberSummary) -> bool:
        return summary.n > 1 and math.isinf(summary.variance or 0)

    columns = result.columns.items()
    notes = {
        "Empty, so there are no statistics": [name for name, s in columns if not s.n],
        "Fewer than 4 values, so some statistics are left out": [
            name for name, s in columns if 0 < s.n < 4
        ],
        "Constant, so there is no skewness, kurtosis or correlation": [
            name for name, s in columns if s.sd == 0
        ],
        "Too large to square, so the variance and what needs it are left out": [
            name for name, s in columns if overflows(s)
        ],
        "Too few shared rows, or constant on them, so there is no correlation": relations.undefined,
        "Constant or empty, so an interval has no probability under a normal": [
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
