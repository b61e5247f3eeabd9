"""The sweep operator (Goodnight, 1979), on only the entries that a move between models needs.

Sweeping the Gram matrix of [X y] on a model's columns S leaves

    −G_SS⁻¹ among S,   each other column's coefficients on S,   residual products among the rest.

So a term's own block B and its entries c against y give what adding or dropping it does to the
RSS: cᵀB⁻¹c. Those blocks, y's row and the rows of S are all that is kept, so a table of many more
columns than rows costs no more than it must.
"""

from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean, record

ALIASED = 1e-10
"""A column of length 1 adds no rank if less than this is left of its square."""

_MOST_DRIFT = 1e5
"""Five digits may be lost to rounding before the matrix is swept afresh."""

_CACHED_CELLS = 2**22


class Gram(NamedTuple):
    """A Gram holds the products of some `columns`, which are centred and of length 1 or 0.

    The last column is y, and term t's start at `starts[t]`.

    Row j of the matrix is cached in `rows[j % len(rows)]`, if `cached` there is j. Term t's own
    block is in `blocks`, from `block_starts[t]`.
    """

    columns: Floats
    rows: Floats
    cached: Ints
    starts: Ints
    blocks: Floats
    block_starts: Ints


class Swept(NamedTuple):
    """A Swept holds the parts of a Gram matrix that is swept on the `model`'s columns.

    `rows[slot]` is the row of column `column_at[slot]`, for `rank[0]` slots, and `cross` is y's.

    A column of the `model` that has no slot is aliased, and `aliased[0]` counts those. `drift`
    adds up the rounding errors that sweeps may have left, in units of the last digit.
    """

    model: Bools
    rows: Floats
    cross: Floats
    blocks: Floats
    column_at: Ints
    slot_of: Ints
    rank: Ints
    aliased: Ints
    drift: Floats
    scratch: Floats


GRAM = record(
    Gram, columns=f8[:, ::1], rows=f8[:, ::1], cached=i8[::1], starts=i8[::1], blocks=f8[::1],
    block_starts=i8[::1],
)  # fmt: skip
SWEPT = record(
    Swept, model=b1[::1], rows=f8[:, ::1], cross=f8[::1], blocks=f8[::1], column_at=i8[::1],
    slot_of=i8[::1], rank=i8[::1], aliased=i8[::1], drift=f8[::1], scratch=f8[:, ::1],
)  # fmt: skip


def standardised(factor: Floats, aliased: Floats, y: Floats | None = None) -> tuple[Floats, Floats]:
    """Return the columns of a `Gram`, made from those of [1 X y], and their lengths.

    If `y` is given, it takes the response's place.
    """
    ones = factor[0]
    columns = factor[1:] - np.outer(factor[1:] @ ones / (ones @ ones), ones)
    if y is not None:
        columns[-1] = y
    lengths = np.sqrt(np.einsum("ji,ji->j", columns, columns))
    lengths[:-1][lengths[:-1] <= aliased[1:-1]] = np.inf
    lengths[-1] = max(lengths[-1], 1e-150)
    columns /= lengths[:, None]
    return columns, lengths


def gram_of(columns: Floats, starts: Ints) -> Gram:
    """Return the Gram of these columns, with all its rows cached if they are few enough."""
    widths, count = np.diff(starts), min(len(columns), max(_CACHED_CELLS // len(columns), 1))
    block_starts = np.append(0, np.cumsum(widths**2))
    blocks = np.empty(block_starts[-1])
    blocks[block_starts[:-1]] = np.einsum("ji,ji->j", columns, columns)[starts[:-1]]
    for term in np.flatnonzero(widths > 1):
        own = columns[starts[term] : starts[term + 1]]
        blocks[block_starts[term] : block_starts[term + 1]] = (own @ own.T).ravel()
    rows, cached = np.empty((count, len(columns))), np.full(count, -1)
    if count == len(columns):
        rows, cached = columns @ columns.T, np.arange(count)
    return Gram(columns, rows, cached, starts, blocks, block_starts)


def unswept(gram: Gram, most_rank: int) -> Swept:
    """Return room for a model of that rank, which `move_to` then fills."""
    size, widest = len(gram.columns), int(np.diff(gram.starts).max(initial=1))
    return Swept(
        model=np.zeros(len(gram.starts) - 1, np.bool_),
        rows=np.empty((most_rank + 1, size)),
        cross=np.empty(size),
        blocks=np.empty_like(gram.blocks),
        column_at=np.empty(most_rank + 1, np.int64),
        slot_of=np.empty(size, np.int64),
        rank=np.zeros(1, np.int64),
        aliased=np.zeros(1, np.int64),
        drift=np.full(1, np.inf),
        scratch=np.empty((widest, widest + 1)),
    )


@lean()
def rss(swept: Swept) -> float:
    return max(float(swept.cross[-1]), 0.0)


@lean()
def explained(gram: Gram, swept: Swept, term: int) -> float:
    """Return the RSS without the term less that with it.

    For a term that is in the model, this holds only unless it `holds_up_others`.
    """
    first, width = gram.starts[term], gram.starts[term + 1] - gram.starts[term]
    at, is_in, a = gram.block_starts[term], swept.model[term], swept.scratch
    sign, total = -1.0 if is_in else 1.0, 0.0
    if width == 1:
        counts = swept.slot_of[first] >= 0 if is_in else swept.blocks[at] > ALIASED
        return float(sign * swept.cross[first] ** 2 / swept.blocks[at]) if counts else 0.0
    for i in range(width):
        for j in range(i, width):
            a[i, j] = sign * swept.blocks[at + i * width + j]
        a[i, width] = swept.cross[first + i]
    for i in range(width):
        if swept.slot_of[first + i] >= 0 if is_in else a[i, i] > ALIASED:
            total += a[i, width] ** 2 / a[i, i]
            for k in range(i + 1, width):
                step = a[i, k] / a[i, i]
                for j in range(k, width + 1):
                    a[k, j] -= step * a[i, j]
    return total


@lean()
def explained_in_turn(
    gram: Gram, swept: Swept, columns: Ints, count: int, entering: bool, a: Floats
) -> None:
    """Find how far the RSS has moved as each of the first `count` columns enters, or else leaves.

    The columns may be of several terms. `a` is room to work in, and `a[i, count]` gets the total
    up to column i.
    """
    for i in range(count):
        own, slot = columns[i], swept.slot_of[columns[i]]
        a[i, count] = swept.cross[own]
        for j in range(i, count):
            if entering:
                a[i, j] = _product(gram, own, columns[j])
            else:
                a[i, j] = -swept.rows[slot, columns[j]] if slot >= 0 else 0.0
        for other in range(swept.rank[0] * entering):
            amount = _product(gram, swept.column_at[other], own)
            for j in range(i, count):
                a[i, j] -= amount * swept.rows[other, columns[j]]
    total = 0.0
    for i in range(count):
        if a[i, i] > ALIASED if entering else swept.slot_of[columns[i]] >= 0:
            total += a[i, count] ** 2 / a[i, i]
            for k in range(i + 1, count):
                step = a[i, k] / a[i, i]
                for j in range(k, count + 1):
                    a[k, j] -= step * a[i, j]
        a[i, count] = total


@lean()
def _product(gram: Gram, j: int, other: int) -> float:
    """Return one entry of the Gram matrix, without computing a row that is not cached."""
    place = j if j < len(gram.rows) else j % len(gram.rows)
    if gram.cached[place] == j:
        return float(gram.rows[place, other])
    total = 0.0
    for i in range(gram.columns.shape[1]):
        total += gram.columns[j, i] * gram.columns[other, i]
    return total


@lean()
def holds_up_others(gram: Gram, swept: Swept, term: int) -> bool:
    """Return whether another term has an aliased column that would take this one's place.

    Only dropping the term then tells what it explains.
    """
    if not swept.aliased[0]:
        return False
    for other in range(len(swept.model)):
        for j in range(gram.starts[other], gram.starts[other + 1]):
            if swept.model[other] and other != term and swept.slot_of[j] < 0:
                for own in range(gram.starts[term], gram.starts[term + 1]):
                    slot = swept.slot_of[own]
                    if slot >= 0 and swept.rows[slot, j] ** 2 > ALIASED:
                        return True
    return False


@lean()
def toggle(gram: Gram, swept: Swept, term: int) -> None:
    """Add the term, or drop it."""
    swept.model[term] = not swept.model[term]
    if swept.model[term]:
        swept.aliased[0] += gram.starts[term + 1] - gram.starts[term]
        _enter_what_adds_rank(gram, swept, term)
        return
    for j in range(gram.starts[term], gram.starts[term + 1]):
        if swept.slot_of[j] >= 0:
            _leave(gram, swept, term, j)
        else:
            swept.aliased[0] -= 1
    if swept.aliased[0]:
        for other in range(len(swept.model)):
            if swept.model[other]:
                _enter_what_adds_rank(gram, swept, other)


@lean()
def move_to(gram: Gram, swept: Swept, model: Bools) -> None:
    """Sweep to this model, by dropping and adding terms or, once rounding has built up, afresh."""
    if swept.drift[0] > _MOST_DRIFT:
        target = gram.rows[_cached_row(gram, len(gram.columns) - 1)]
        for j in range(len(target)):
            swept.cross[j], swept.slot_of[j] = target[j], -1
        for k in range(len(gram.blocks)):
            swept.blocks[k] = gram.blocks[k]
        for term in range(len(model)):
            swept.model[term] = False
        swept.rank[0], swept.aliased[0], swept.drift[0] = 0, 0, 0.0
    for wanted in (False, True):
        for term in range(len(model)):
            if model[term] == wanted and swept.model[term] != wanted:
                toggle(gram, swept, term)


@lean()
def _cached_row(gram: Gram, j: int) -> int:
    """Return where row j of the Gram matrix is among `gram.rows`, computing it if need be."""
    place, columns = j % len(gram.rows), gram.columns
    if gram.cached[place] != j:
        gram.cached[place] = j
        for other in range(len(columns)):
            total = 0.0
            for i in range(columns.shape[1]):
                total += columns[j, i] * columns[other, i]
            gram.rows[place, other] = total
    return place


@lean()
def _enter_what_adds_rank(gram: Gram, swept: Swept, term: int) -> None:
    """Sweep in each of the term's columns that is not aliased."""
    first, width = gram.starts[term], gram.starts[term + 1] - gram.starts[term]
    for j in range(first, first + width):
        rank = swept.rank[0]
        left = swept.blocks[gram.block_starts[term] + (j - first) * (width + 1)]
        if swept.slot_of[j] >= 0 or left <= ALIASED or rank == len(swept.rows) - 1:
            continue
        products, row = gram.rows[_cached_row(gram, j)], swept.rows[rank]
        for i in range(len(row)):
            row[i] = products[i]
        for slot in range(rank):
            amount = products[swept.column_at[slot]]
            for i in range(len(row)):
                row[i] -= amount * swept.rows[slot, i]
        for slot in range(rank):
            row[swept.column_at[slot]] = swept.rows[slot, j]
        row[j] = left
        _sweep(gram, swept, term, j, 1.0)
        swept.column_at[rank], swept.slot_of[j] = j, rank
        swept.rank[0] += 1
        swept.aliased[0] -= 1


@lean()
def _leave(gram: Gram, swept: Swept, term: int, j: int) -> None:
    """Sweep out column j of this term."""
    slot, last, rows = swept.slot_of[j], swept.rank[0] - 1, swept.rows
    for i in range(rows.shape[1]):
        rows[slot, i], rows[last, i] = rows[last, i], rows[slot, i]
    swept.column_at[slot] = swept.column_at[last]
    swept.slot_of[swept.column_at[slot]] = slot
    swept.slot_of[j], swept.rank[0] = -1, last
    swept.drift[0] += 100 - rows[last, j]
    _sweep(gram, swept, term, j, -1.0)


@lean()
def _sweep(gram: Gram, swept: Swept, term: int, j: int, sign: float) -> None:
    """Sweep on column j, whose row is in the first free slot: in if `sign` is 1, out if −1."""
    rank = swept.rank[0]
    row, starts, blocks = swept.rows[rank], gram.starts, swept.blocks
    scale = 1 / row[j]
    for slot in range(rank + 1):
        other = swept.rows[slot] if slot < rank else swept.cross
        step = other[j] * scale
        for i in range(len(row)):
            other[i] -= step * row[i]
        other[j] = sign * step
    if len(blocks) == len(starts) - 1:  # Every term has one column, and this loop vectorises.
        for a in range(len(blocks)):
            blocks[a] -= row[a] * row[a] * scale
    else:
        at = 0
        for each in range(len(starts) - 1):
            for a in range(starts[each], starts[each + 1]):
                for b in range(starts[each], starts[each + 1]):
                    blocks[at] -= row[a] * row[b] * scale
                    at += 1
    for i in range(len(row)):
        row[i] *= sign * scale
    row[j] = -scale
    first, width, at = starts[term], starts[term + 1] - starts[term], gram.block_starts[term]
    for i in range(width):
        blocks[at + i * width + j - first] = blocks[at + (j - first) * width + i] = row[first + i]


class Moments(NamedTuple):
    """Weighted sums over models: of 1 where a column is estimated, of b, and of bbᵀ + Var(b)."""

    support: Floats
    first: Floats
    second: Floats


@kernel(
    (
        GRAM, SWEPT, b1[:, ::1], f8[::1], f8[::1], f8[::1], i8[::1],
        record(Moments, support=f8[::1], first=f8[::1], second=f8[:, ::1]),
    )
)  # fmt: skip
def add_moments(
    gram: Gram, swept: Swept, models: Bools, weights: Floats, shrinkage: Floats, variance: Floats,
    place_of: Ints, sums: Moments,
) -> None:  # fmt: skip
    """Add these models' weighted moments to the `sums`.

    Each model's b is its least-squares fit times its `shrinkage`, with errors of its `variance`.

    Column j's sums are at `place_of[j]`, unless that is −1.
    """
    for k in range(len(models)):
        move_to(gram, swept, models[k])
        for slot in range(swept.rank[0]):
            j = swept.column_at[slot]
            if place_of[j] < 0:
                continue
            b = shrinkage[k] * swept.cross[j]
            sums.support[place_of[j]] += weights[k]
            sums.first[place_of[j]] += weights[k] * b
            for other_slot in range(swept.rank[0]):
                other = swept.column_at[other_slot]
                if place_of[other] >= 0:
                    product = b * shrinkage[k] * swept.cross[other]
                    moment = product - variance[k] * swept.rows[slot, other]
                    sums.second[place_of[j], place_of[other]] += weights[k] * moment
