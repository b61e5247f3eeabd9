"""The correlations and covariances of a description, and the rows for its scatter plots."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.kinds.describe.columns import NumericColumns
from modelsieve.schemas.base import Number
from modelsieve.schemas.describe import Description, Strongest
from modelsieve.stats.descriptive import Distribution, pairwise
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear.data import BLOCK_CELLS
from modelsieve.stats.resampling import stream
from modelsieve.tables.columns import numbers as as_floats

MAX_PAIRED = 1_000
SCATTER_ROWS, SCATTER_COLUMNS = 5_000, 12


class Relations(NamedTuple):
    """Relations holds the results for pairs. The `undefined` ones vary, but have no correlation."""

    correlation: dict[str, dict[str, Number]]
    covariance: dict[str, dict[str, Number]]
    strongest: dict[str, Strongest]
    undefined: list[str]


def relate(table: pl.DataFrame, numbers: NumericColumns, progress: Progress) -> Relations:
    """Correlate each pair of numeric columns on the rows that have both."""
    names, summaries = list(numbers.summaries), numbers.summaries.values()
    if not names:
        return Relations({}, {}, {}, [])
    columns = [table.get_column(name) for name in names]
    sds = np.array([summary.sd or 0.0 for summary in summaries])
    too_wide = np.isinf([(summary.max or 0.0) - (summary.min or 0.0) for summary in summaries])
    varies = (sds > 0) & ~too_wide
    means = np.where(varies, [summary.mean or 0.0 for summary in summaries], 0.0)
    divisors = np.where(varies, sds, np.inf)

    def blocks() -> Iterator[Floats]:
        height = min(max(BLOCK_CELLS // len(names), 512), table.height)
        buffer = np.empty(height * len(names))
        for start in range(0, table.height, height):
            progress(start, table.height)
            block = buffer[: min(height, table.height - start) * len(names)].reshape(len(names), -1)
            for out, column, mean, divisor in zip(block, columns, means, divisors, strict=True):
                np.subtract(as_floats(column.slice(start, height), "columns"), mean, out=out)
                out /= divisor
            yield block.T

    gappy = np.flatnonzero([column.has_nulls() for column in columns])
    pairs = pairwise(blocks(), len(names), gappy)
    both_vary = np.outer(varies, varies)
    with np.errstate(all="ignore"):
        r = pairs.covariance / np.sqrt(pairs.variance * pairs.variance.T)
        scales = np.where(too_wide, np.nan, sds)
        covariance = pairs.covariance * scales * scales[:, None]
        for a, b in np.argwhere(np.triu(pairs.cancelled & both_vary, 1)):
            progress(table.height - 1, table.height)
            r[a, b], covariance[a, b] = _on_shared_rows(columns[a], columns[b])
    r = np.where(both_vary, np.clip(r, -1, 1), np.nan)
    np.fill_diagonal(r, np.where(varies, 1.0, np.nan))
    lower = np.tril_indices(len(names), -1)
    r[lower], covariance[lower] = r.T[lower], covariance.T[lower]

    sizes = np.nan_to_num(np.abs(r), nan=-1.0)
    np.fill_diagonal(sizes, -1.0)
    strongest = {
        names[a]: Strongest(column=names[b], r=r[a, b], n=pairs.n[a, b])
        if sizes[a, b] >= 0
        else Strongest(column=None, r=None, n=0)
        for a, b in enumerate(sizes.argmax(axis=1).tolist())
    }
    undefined = np.argwhere(np.triu(np.isnan(r) & both_vary, 1))

    def keyed(matrix: Floats) -> dict[str, dict[str, Number]]:
        lines = (dict(zip(names, line, strict=True)) for line in matrix.tolist())
        return dict(zip(names, lines, strict=True))

    pair_names = [f"{names[a]} with {names[b]}" for a, b in undefined.tolist()]
    return Relations(keyed(r), keyed(covariance), strongest, pair_names)


def _on_shared_rows(first: pl.Series, second: pl.Series) -> tuple[float, float]:
    """Return the correlation and covariance of one pair, centred on its own rows."""
    shared = first.is_not_null() & second.is_not_null()
    x, y = (as_floats(column.filter(shared), "columns") for column in (first, second))
    a, b = Distribution.of(np.sort(x)), Distribution.of(np.sort(y))
    if not (a.sd and b.sd):
        return np.nan, 0.0
    r = float((x - a.mean) / a.sd @ ((y - b.mean) / b.sd)) / (len(x) - 1)
    return r, r * a.sd * b.sd


def scatter_sample(table: pl.DataFrame, response: str, result: Description) -> pl.DataFrame:
    """Return the response and the columns closest to it, on a sample of rows and their extremes."""
    r = result.correlation.get(response, {})
    others = [name for name in result.columns if name != response]
    others.sort(key=lambda name: -abs(np.nan_to_num(r.get(name) or 0.0)))
    columns = [table.get_column(name) for name in [response, *others[:SCATTER_COLUMNS]]]
    if table.height > SCATTER_ROWS:
        sample = stream(0, 0).choice(table.height, SCATTER_ROWS, replace=False)
        ends = [end or 0 for column in columns for end in (column.arg_min(), column.arg_max())]
        rows = np.union1d(sample, ends)
        columns = [column.gather(rows) for column in columns]
    return pl.DataFrame([column.cast(pl.Float64) for column in columns])
