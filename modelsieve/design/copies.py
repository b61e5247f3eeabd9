"""This module finds the rows that copy an earlier row, where chance cannot explain their ties.

Chance that makes pairs of rows agree in every column also makes pairs that agree in all but one.
So for each column the pairs form a table of two by two: whether they agree in it, and whether they
agree in all the others. Three of its counts say how many full ties to expect. Copies add to the
fourth alone, whichever column is taken.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.design.candidates import could_label
from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import groups_of, spread_over
from modelsieve.tables.columns import unnamed

Hashes = NDArray[np.uint64]

_TIMES_CHANCE = 10
"""Related columns tie more often than the table of pairs expects, but seldom so much more."""
_LEAST_EFFECT = 0.1
"""Copies that understate a variance by less than this share change no answer, and are kept."""
_LEAST_ROWS, _LEAST_TIES = 20, 5
_PROBED_COLUMNS, _TESTED_COLUMNS, _SAMPLED_ROWS = 12, 100, 50_000
"""These bound the work at submission, for a table that has no copies."""


def find_copies(table: pl.DataFrame, used: Sequence[str]) -> Ints:
    """Return the rows that copy an earlier one. The response is first among the `used` columns."""
    none, response = np.empty(0, np.int64), unnamed(table.get_column(used[0]))
    if table.height < _LEAST_ROWS or len(used) < 2:
        return none
    at = spread_over(table.height, _SAMPLED_ROWS)
    at = at[response.gather(at).is_not_null().to_numpy()]
    if len(at) < _LEAST_ROWS or not _pairs(_row_hashes(table[used[:_PROBED_COLUMNS]][at])):
        return none
    sample = table[used][at]
    whole = _row_hashes(sample)
    heap = _zero_heap(sample, whole)
    if not _are_beyond_chance(sample.filter(~np.isin(whole, heap))):
        return none

    # A copy may have been given an id of its own, but must agree in all else.
    known = set(used)
    others = [c.name for c in table.get_columns() if c.name not in known and not _names_rows(c)]
    keys = _row_hashes(table[used])
    is_copy = response.is_not_null().to_numpy() & ~np.isin(keys, heap)
    if others:
        keys = keys + _row_hashes(table[others], seed=1)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
    sizes, alike = np.diff(starts, append=len(keys)), np.empty(len(keys), np.int64)
    alike[order] = np.repeat(sizes - 1, sizes)
    if not _matter(alike * is_copy, response):
        return none
    is_copy[np.minimum.reduceat(order, starts)] = False
    return np.flatnonzero(is_copy)


def _row_hashes(table: pl.DataFrame, seed: int = 0) -> Hashes:
    return table.hash_rows(seed).to_numpy()


def _pairs(hashes: Hashes) -> float:
    """Count the pairs of equal values."""
    sizes = np.unique(hashes, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / 2)


def _zero_heap(sample: pl.DataFrame, hashes: Hashes) -> Hashes:
    """Return the commonest row's hash if that row is mostly zeros, as when a shop is closed."""
    _, firsts, sizes = np.unique(hashes, return_index=True, return_counts=True)
    first = int(firsts[sizes.argmax()])
    row = sample.row(first)
    is_heap = not row[0] and 2 * sum(not cell for cell in row) >= len(row)
    return hashes[first : first + is_heap]


def _are_beyond_chance(sample: pl.DataFrame) -> bool:
    """Say whether full ties are far more than any one column's table of pairs expects."""
    tested, rest = sample.get_columns()[:_TESTED_COLUMNS], sample.columns[_TESTED_COLUMNS:]
    columns = [unnamed(column).hash(j).to_numpy() for j, column in enumerate(tested)]
    columns += [_row_hashes(sample[rest])] if rest else []
    whole: Hashes = np.array(columns).sum(axis=0)
    every, ties = len(whole) * (len(whole) - 1) / 2, _pairs(whole)
    if ties < _LEAST_TIES:
        return False
    near, alike = [], []
    for column in columns:
        near.append(_pairs(whole - column) - ties)
        alike.append(_pairs(column))
        unlike = every - alike[-1] - near[-1]
        if ties * unlike < _TIMES_CHANCE * near[-1] * (alike[-1] - ties):
            return False
    # A response that the predictors fix exactly leaves no near ties, so their own ties decide.
    independent = every * np.prod(np.array(alike[1:]) / every)
    return bool(near[0] > ties or ties > _TIMES_CHANCE * independent)


def _names_rows(column: pl.Series) -> bool:
    """Say whether a column gives each row a label of its own. Rows of other dates are no copies."""
    labels = could_label(column) and not column.dtype.is_temporal()
    return labels and unnamed(column).n_unique() == len(column)


def _matter(others: Ints, response: pl.Series) -> bool:
    """Say whether rows with so many `others` like them could change an answer.

    Rows count equally, and then by their share of the response's variation, since even a few
    copies of a rare event mislead.
    """
    known = response.is_not_null().to_numpy()
    numbers = response.to_numpy() if response.dtype.is_numeric() else groups_of(response).codes
    y, others = numbers[known].astype(np.float64), others[known]
    squares = np.square((y - y.mean()) / (np.ptp(y) or 1))
    return bool(others.mean() > _LEAST_EFFECT or squares @ others > _LEAST_EFFECT * squares.sum())
