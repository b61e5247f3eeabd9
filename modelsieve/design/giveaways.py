"""This module measures how nearly one column alone is the response over again.

A column is read in each way that a copy can be written: by the order of its values, which any
change of scale keeps, by its labels, or by whether it is empty or holds its code for "none". The
measure is the share of the response's variation that the best reading leaves unexplained.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import rankdata

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.tables.cells import groups_of, spread_over
from modelsieve.tables.columns import as_numbers, unnamed

RESCALED, GIVEAWAY = "the response on another scale", "a giveaway of the response"

_EXACT, _COPY, _SUSPECT = 2e-5, 0.005, 0.05
"""The most that a rounded copy of a number leaves unexplained, a near copy, and a suspect."""
_CLASS_COPY, _CLASS_SUSPECT = 0.05, 0.2
"""The same for two classes, where one wrong row in a hundred already leaves 4%."""
_TWO_DECIMALS = 0.0051
"""Rounding to two decimals moves a number by less than this."""
_LEAST_ROWS, _LEAST_CLASS, _FEW_VALUES = 30, 5, 10
"""With fewer rows, rows of a class or distinct values, an order could well agree by chance."""
_MISTYPED = 0.03
"""In this share of its rows a copy may differ by any amount."""
_SAMPLED_ROWS, _PAIRS, _MOST_READ = 10_000, 24, 100
"""These bound the work at submission: the rows read, and the pairs that pick the columns read."""


class Likeness(NamedTuple):
    """A Likeness holds the share that a column explains alone, and why it is a copy, if it is."""

    share: float
    copy: str | None = None


def likenesses(table: pl.DataFrame, target: str, names: Sequence[str]) -> dict[str, Likeness]:
    """Return those of the named columns that copy the target, or explain suspiciously much."""
    column, rows = unnamed(table.get_column(target)), spread_over(table.height, _SAMPLED_ROWS)
    rows = rows[column.gather(rows).is_not_null().to_numpy()]
    if len(rows) < 3 or not names:
        return {}
    codes, values = groups_of(column.gather(rows))
    if len(values) < 2 or (len(values) > 2 and column.dtype == pl.String):
        return {}
    y = codes.astype(np.float64) if len(values) == 2 else as_numbers(column, rows)
    found = {}

    @cache
    def others() -> Floats:
        numeric = [c.name for c in table.get_columns() if c.dtype.is_numeric() and c.name != target]
        return np.asarray(table[numeric[:_MOST_READ]][rows].to_numpy(), np.float64)

    with np.errstate(all="ignore"):
        for name in _worth_reading(table, names, rows, y):
            own = unnamed(table.get_column(name)).gather(rows)
            likeness = _to_classes(own, y) if len(values) == 2 else _to_numbers(own, y, others)
            if likeness:
                found[name] = likeness
    return found


def _worth_reading(table: pl.DataFrame, names: Sequence[str], rows: Ints, y: Floats) -> list[str]:
    """Return the columns that order some pairs of rows nearly as y does, then those of no order."""
    order, shift = np.argsort(y, kind="stable"), max(len(y) // 4, 1)
    unequal = np.flatnonzero(y[order[shift:]] > y[order[:-shift]])
    firsts = unequal[spread_over(len(unequal), _PAIRS)]
    dtypes = dict(zip(table.columns, table.dtypes, strict=True))
    numeric = [name for name in names if dtypes[name].is_numeric()]
    others = [name for name in names if not dtypes[name].is_numeric()]
    if not numeric:
        return others[:_MOST_READ]
    pairs = rows[order[np.concatenate([firsts, firsts + shift])]]
    low, high = np.split(table[numeric][pairs].to_numpy().astype(np.float64, copy=False), 2)
    signs = (high > low).sum(axis=0) - (high < low).sum(axis=0)
    gaps = np.isnan(high).sum(axis=0) - np.isnan(low).sum(axis=0)
    compared = np.maximum(np.count_nonzero(~np.isnan(high + low), axis=0), len(firsts) / 4)
    agreement = np.maximum(np.abs(signs) / compared, np.abs(gaps) / len(firsts))
    best = np.argsort(-agreement, kind="stable")[:_MOST_READ]
    return [numeric[j] for j in best[agreement[best] > 0.6].tolist()] + others[:_MOST_READ]


def _to_classes(column: pl.Series, y: Floats) -> Likeness | None:
    """Compare a column with two classes.

    A number that merely separates them may be their cause, so it is a suspect and no copy.
    """
    if min(y.sum(), len(y) - y.sum()) < _LEAST_CLASS:
        return None
    by_gaps = _left_by_labels(column.is_null().to_numpy().astype(np.int64), y)
    left = min(by_gaps, *(_left_by_labels(labels, y) for labels in _labellings(column)))
    if left <= _CLASS_COPY or by_gaps <= _CLASS_SUSPECT:  # Being empty causes nothing.
        return Likeness(1 - left, GIVEAWAY)
    if column.dtype.is_numeric() and column.count() >= max(_LEAST_ROWS, len(y) / 2):
        x = column.to_numpy().astype(np.float64)
        x, y = x[~np.isnan(x)], y[~np.isnan(x)]
        if (by_line := _left_by_line(x, y)) <= _CLASS_COPY:
            return Likeness(1 - by_line, GIVEAWAY)
        left = min(left, _left_by_order(x, y, 0.0))
    return Likeness(1 - left) if left <= _CLASS_SUSPECT else None


def _labellings(column: pl.Series) -> Iterator[Ints]:
    """Yield a column's labels, or for numbers whether each is the lowest, then the highest."""
    if column.dtype in (pl.String, pl.Boolean):
        yield groups_of(column).codes + 1
        return
    x = as_numbers(column, np.arange(len(column)))
    for none in (np.fmin.reduce(x), np.fmax.reduce(x)):
        yield 2 * np.isnan(x) + (x == none)


def _to_numbers(column: pl.Series, y: Floats, others: Callable[[], Floats]) -> Likeness | None:
    """Compare a column with numbers. `others` gives the table's numeric columns on these rows."""
    if not column.dtype.is_numeric():
        return None
    x = column.to_numpy().astype(np.float64)
    known = ~np.isnan(x)
    x, y = x[known], y[known]
    if _is_log(x, y) or _is_log(y, x):
        return Likeness(1.0, RESCALED)
    n_values = len(np.unique(y))
    if len(y) < _LEAST_ROWS or n_values < 2:
        return None
    left = by_line = _left_by_line(x, y)
    changing = _changing(rankdata(y))
    if n_values >= _FEW_VALUES:
        left = _left_by_line(_tamed(x), _tamed(y))
        if changing > _COPY:  # Series that only ever grow share an order, whatever they measure.
            left = min(left, _left_by_order(x, y, _MISTYPED))
    # Series that merely share a trend are close too, so a copy must follow each row's change. A
    # table that is sorted by y shows no such changes, but there a copy's errors do not persist.
    is_sorted = (y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all()
    if is_sorted and _changing(_residuals(x, y)) > 0.5:
        changing = 1.0
    is_near = left < _COPY * changing or by_line < _EXACT
    if is_near and not _is_a_cause(x, y, others()[known]):
        return Likeness(1 - min(left, by_line), GIVEAWAY)
    return Likeness(1 - left) if left < max(_SUSPECT * changing, _COPY) else None


def _changing(values: Floats) -> float:
    """Return the share of the values' variance that is new in each row."""
    return float(min(np.mean(np.diff(values) ** 2) / (2 * values.var()), 1))


def _tamed(values: Floats) -> Floats:
    """Pull in the few farthest values, which alone can make two columns look alike."""
    ordered, far = np.sort(values), 1 + int(_MISTYPED * len(values) / 2)
    return values.clip(ordered[far], ordered[-1 - far])


def _residuals(x: Floats, y: Floats) -> Floats:
    return np.asarray(y - np.cov(x, y)[0, 1] / x.var(ddof=1) * x)


def _is_a_cause(x: Floats, y: Floats, others: Floats) -> bool:
    """Say whether the other columns bear on y as they would beside a strong and honest x.

    Beside a copy they explain y, and not what the copy leaves of it. If they explain neither, x is
    a copy only if it is in y's own unit.
    """
    others = np.nan_to_num(others - np.nansum(others, axis=0) / np.isfinite(others).sum(axis=0))
    chance = (2 * np.log(others.shape[1]) + 6) / len(y)

    def shares(target: Floats) -> Floats:
        centred = target - target.mean()
        squares = np.square(others).sum(axis=0) * (centred @ centred)
        return np.asarray(np.nan_to_num((centred @ others) ** 2 / squares))

    rest = _residuals(x, y)
    of_y, of_rest = shares(_tamed(y)), shares(rest)
    unlike = np.maximum(of_y, shares(x)) < 1 - _SUSPECT  # Neither x nor another copy is a witness.
    is_straight = 1e-20 < rest.var() / y.var() < _COPY  # Else the rest is rounding, or a bend.
    if is_straight and (of_rest[unlike] > chance + _COPY).any():
        return True
    return not (of_y[unlike] > chance).any() and bool(
        np.median(np.abs(x - y)) > _tamed(y).std() / 10
    )


def _left_by_labels(labels: Ints, y: Floats) -> float:
    """Return what the labels leave unexplained, where a row has no say in its own label's mean."""
    others = np.bincount(labels)[labels] - 1
    means = np.where(others > 0, (np.bincount(labels, y)[labels] - y) / others, y.mean())
    return float(np.mean((y - means) ** 2) / y.var())


def _left_by_line(x: Floats, y: Floats) -> float:
    return float(np.nan_to_num(1 - np.corrcoef(x, y)[0, 1] ** 2, nan=1.0))


def _left_by_order(x: Floats, y: Floats, mistyped: float) -> float:
    """Return what is left of y's ranks when they are dealt out in the order of x, or its reverse.

    The largest errors are forgiven, in a share of the rows that are off y's commonest value.
    """
    shuffled = np.random.default_rng(0).permutation(len(x))  # Ties must not follow the table.
    ranks = rankdata(y)[shuffled[np.argsort(x[shuffled], kind="stable")]]
    dealt, heap = np.sort(ranks), np.unique(ranks, return_counts=True)[1].max()
    kept = len(y) - int(mistyped * (len(y) - heap))
    errors = min(np.sort((ranks - own) ** 2)[:kept].mean() for own in (dealt, dealt[::-1]))
    return float(np.nan_to_num(errors / ranks.var(), nan=1.0))


def _is_log(logged: Floats, plain: Floats) -> bool:
    """Say whether one column is the other's logarithm, natural or decimal, to two decimals.

    That is proof even in a table too short or too steady for an order to prove anything.
    """
    logs = np.log(plain[plain > 0])
    if len(logs) < 3 or np.ptp(logs) < 0.1:
        return False
    errors = (np.abs(logged[plain > 0] - logs / base).max() for base in (1, np.log(10)))
    return any(error < _TWO_DECIMALS for error in errors)
