"""This module finds wild cells: the few numbers that are cut off from the rest of their column.

A gap alone proves nothing, since the largest values of a skewed column lie far apart. The heaviest
honest tail is Pareto's, whose logarithms are exponential, so the gap must also be many times the
mean excess of the logarithms just inside it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.schemas.vetting import MOST_WILD_CELLS, WildCell, WildCells
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.tables.cells import spread_over

_LEAST_VALUES = 15
"""Fewer values do not show what is usual."""
_FARTHEST = 2.0
"""The farthest wild cell lies so many ranges of the other values beyond them."""
_LEAST_EXCESS = 5.0
"""The gap in mean excesses. At 4, real tables gave a quarter more alarms, and at 6 more misses."""
_TAIL = 50
"""At most so many distinct values show how heavy a tail is."""
_FEW_VALUES = 12
"""A column of fewer distinct values may hold codes, and shows no tail."""
_SAMPLED_ROWS, _BLOCK_CELLS, _MOST_WITNESSES = 10_000, 2_000_000, 100
"""These bound the work at submission to a few passes over the cells."""


class WildEnd(NamedTuple):
    """A WildEnd holds the wild cells at one end of a column, and the nearest other value."""

    column: str
    rows: Ints
    values: Floats
    nearest: float


def find_wild(table: pl.DataFrame, names: Sequence[str]) -> list[WildEnd]:
    """Return the wild cells of those of the named columns that hold numbers."""
    if table.height < _LEAST_VALUES:
        return []
    numeric = [
        n for n, dtype in zip(table.columns, table.dtypes, strict=True) if dtype.is_numeric()
    ]
    known = set(numeric)
    # A wider table gives chance more tries.
    excess = max(_LEAST_EXCESS, math.log(10 * table.width))
    with np.errstate(all="ignore"):
        ends = [
            end
            for name, x, usual in _far_reaching(table, [name for name in names if name in known])
            for end in _wild_ends(name, x, usual, excess)
        ]
        return _unconfirmed(ends, table, numeric[:_MOST_WITNESSES]) if ends else []


def listed(ends: Sequence[WildEnd]) -> WildCells:
    """Return the cells as a result names them."""
    cells = [
        WildCell(row=row + 1, column=end.column, value=value, nearest=end.nearest)
        for end in ends[:MOST_WILD_CELLS]
        for row, value in zip(end.rows.tolist(), end.values.tolist(), strict=True)
    ]
    return WildCells(n_wild=sum(len(end.rows) for end in ends), wild_cells=cells[:MOST_WILD_CELLS])


def _most_wild(n: int) -> int:
    """Return how many of n values can be wild at one end. More are a cluster of their own."""
    return min(n // 10, max(3, math.isqrt(n) // 3), 100)


def _far_reaching(table: pl.DataFrame, names: list[str]) -> Iterator[tuple[str, Floats, Floats]]:
    """Yield each column that reaches far enough to have a wild cell, with a sorted sample of it."""
    most, step = _most_wild(table.height), max(_BLOCK_CELLS // table.height, 1)
    stride = max(table.height // _SAMPLED_ROWS, 1)
    for first in range(0, len(names), step):
        block = names[first : first + step]
        x = table[block].to_numpy().astype(np.float64, copy=False).T
        ordered = np.sort(x[:, ::stride], axis=1)
        present = np.count_nonzero(~np.isnan(ordered), axis=1)
        low, high = ordered[:, most], ordered[np.arange(len(x)), np.maximum(present - 1 - most, 0)]
        reach = np.fmax(np.fmax.reduce(x, axis=1) - high, low - np.fmin.reduce(x, axis=1))
        for j in np.flatnonzero(~(reach <= _FARTHEST * (high - low))).tolist():
            yield block[j], x[j], ordered[j, : present[j]]


def _wild_ends(name: str, x: Floats, ordered: Floats, excess: float) -> Iterator[WildEnd]:
    most = _most_wild(len(x) - int(np.count_nonzero(np.isnan(x))))
    if len(ordered) < max(_LEAST_VALUES, 2 * most + 2):
        return
    if len(x) >= 2 * _SAMPLED_ROWS:  # The sample serves for the middle, but each end must be whole.
        low, high = ordered[most], ordered[-1 - most]
        middle = ordered[(ordered >= low) & (ordered <= high)]
        ordered = np.sort(np.concatenate([middle, x[(x < low) | (x > high)]]))
    for sign in (1, -1):
        if count := _count_cut_off(sign * ordered[::sign], most, excess):
            nearest = float(ordered[::sign][-1 - count])
            rows = np.flatnonzero(x > nearest if sign > 0 else x < nearest)
            yield WildEnd(name, rows, x[rows], nearest)


def _count_cut_off(ordered: Floats, most: int, excess: float) -> int:
    """Return how many of the last of these rising values are wild."""
    values = ordered[most:]  # The other end may be wild too.
    inner, outer = values[-1 - most : -1], values[len(values) - most :]
    ranges = inner - values[0]
    gaps = (outer - inner > ranges) & (values[-1] - inner > _FARTHEST * ranges)
    for count in (most - np.flatnonzero(gaps)).tolist():
        usual, far = values[:-count], values[-count:]
        if not far.all():  # A zero says "none".
            continue
        distinct = np.unique(usual)  # A heap or a cap then says nothing about the tail.
        if len(distinct) < _FEW_VALUES and 2 * len(distinct) < len(usual):
            if len(distinct) > 1 and _are_shifted(far, usual):
                return int(count)
        elif _mean_excesses(distinct, far[0]) * math.sqrt(count) > excess:
            return int(count)
    return 0


def _mean_excesses(distinct: Floats, far: float) -> float:
    """Return the gap up to `far` on the log scale, in mean excesses of the tail below it."""
    origin = 0.0 if distinct[0] >= 0 else distinct[len(distinct) // 3]
    size = min(max(len(distinct) // 4, 4), _TAIL)
    tail = np.log(distinct[distinct > origin][-1 - size :] - origin)
    return float((np.log(far - origin) - tail[-1]) / np.mean(tail[1:] - tail[0]))


def _are_shifted(far: Floats, usual: Floats) -> bool:
    """Say whether each is a usual value with its point moved, which a rare code is not."""
    if (far[1:] == far[:-1]).any():
        return False
    values, counts = np.unique(usual, return_counts=True)
    shifted = np.outer(values[counts > 1], 10.0 ** np.arange(2, 10)).ravel()
    return bool(np.isclose(far[:, None], shifted, rtol=1e-6, atol=0).any(axis=1).all())


def _unconfirmed(ends: list[WildEnd], table: pl.DataFrame, witnesses: list[str]) -> list[WildEnd]:
    """Keep the ends that no related column bears out, as a giant's weight does his height."""
    at = spread_over(table.height, _SAMPLED_ROWS // 10)
    rows = np.union1d(at, np.concatenate([end.rows for end in ends]))
    others = table[witnesses][rows].to_numpy().astype(np.float64)
    sampled, names = np.isin(rows, at), np.array(witnesses)

    def is_confirmed(end: WildEnd) -> bool:
        own = np.searchsorted(rows, end.rows)
        usual = np.setdiff1d(np.flatnonzero(sampled), own, assume_unique=True)
        rest, far = others[usual], others[own]
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        apart = (np.fmax(far - high, low - far) > (high - low) / 4).mean(axis=0) > 0.5
        for j in np.flatnonzero(apart & (names != end.column)).tolist():
            x = table.get_column(end.column).gather(rows[usual]).to_numpy().astype(np.float64)
            both = ~np.isnan(x + rest[:, j])
            if both.sum() > 2 and abs(np.corrcoef(x[both], rest[both, j])[0, 1]) > 0.5:
                return True
        return False

    return [end for end in ends if not is_confirmed(end)]
