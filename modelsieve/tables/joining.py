"""Matching the rows of two tables on their keys."""

import re
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reshaping import Join
from modelsieve.tables.columns import column_type, find_column, find_columns
from modelsieve.tables.groups import describe_key, group_numbers
from modelsieve.tables.periods import as_periods
from modelsieve.tables.reading import Reading
from modelsieve.tables.reading.finishing import finished, working_copy
from modelsieve.tables.reading.sizes import check_declared, check_repeated, text_bytes
from modelsieve.tables.reading.spelling import TIME_NAME
from modelsieve.words import counted, quoted, shown


def join(left: pl.DataFrame, right: pl.DataFrame, request: Join, limits: Limits) -> Reading:
    """Join two tables, keeping the order of `left`, with notes on what did not match.

    No key may repeat on both sides, so the result is never longer than the two tables together.
    """
    left, right = working_copy(left), working_copy(right)
    on = request.on or _shared_keys(left, right, request)
    right_on = request.right_on or on
    if len(right_on) != len(on):
        raise InputError(f"right_on: give {counted(len(on), 'column')}, one for each in `on`.")
    given = find_columns(left, on, "on")
    right_keys = find_columns(
        right, right_on, "right_on" if request.right_on else "on (in the other dataset)"
    )
    pairs = [_comparable(ours, theirs) for ours, theirs in zip(given, right_keys, strict=True)]
    left_keys, right_keys = [ours for ours, _ in pairs], [theirs for _, theirs in pairs]
    notes = [f"Joined on {quoted(key.name for key in given)}."]

    both = [pl.concat(pair, rechunk=True) for pair in pairs]
    groups = group_numbers(both, len(both[0]))
    # A missing key matches nothing, not even another missing key.
    keyless = np.flatnonzero(np.any([key.is_null().to_numpy() for key in both], axis=0))
    groups[keyless] = len(groups) + keyless
    ours, theirs = groups[: left.height], groups[left.height :]
    in_left, in_right = (np.bincount(side, minlength=2 * len(groups)) for side in (ours, theirs))
    if (repeated := (in_left[ours] > 1) & (in_right[ours] > 1)).any():
        key = describe_key(left_keys, int(repeated.argmax()))
        cause = f"on: both datasets have several rows with {key}."
        raise _too_few_keys(cause, left, right, given, find_columns(right, right_on, "right_on"))
    if not in_right[ours].any():
        raise InputError(
            f"on: no row matches. This dataset begins with {describe_key(left_keys, 0)}, the "
            f"other with {describe_key(right_keys, 0)}."
        )
    if (multiplied := in_right[ours] > 1).any():
        notes.append(
            f"Repeated {counted(int(multiplied.sum()), 'row')} that the other dataset has "
            f"several rows for, such as {describe_key(left_keys, int(multiplied.argmax()))}."
        )
    notes += _unmatched("this", left_keys, in_right[ours] == 0, kept=request.how != "inner")
    notes += _unmatched("the other", right_keys, in_left[theirs] == 0, kept=request.how == "full")

    matches = (
        pl.DataFrame({"group": ours})
        .with_row_index("left")
        .join(pl.DataFrame({"group": theirs}).with_row_index("right"), "group", request.how)
        .sort("left", "right", nulls_last=True)
    )
    check_declared(matches.height, left.width + right.width - len(on), limits)
    repeated_text = _repeated_text(left, matches["left"]) + _repeated_text(right, matches["right"])
    check_repeated(repeated_text, matches.height)
    columns = {column.name: column.gather(matches["left"]) for column in left}
    if request.how == "full":
        places = matches["left"].fill_null(matches["right"] + left.height)
        columns |= {key.name: key.gather(places) for key in both}
    renamed, key_names = [], {key.name for key in right_keys}
    for column in right:
        if (name := column.name) in key_names:
            continue
        while name in columns or (name != column.name and name in right):
            name = (name.rstrip() + request.suffix).rstrip()
        columns[name] = column.gather(matches["right"])
        if name != column.name:
            renamed.append(name)
    if renamed:
        notes.append(f"Columns of the other dataset whose names were taken are {quoted(renamed)}.")
    return finished(Reading(pl.DataFrame(columns), notes))


def _repeated_text(table: pl.DataFrame, rows: pl.Series) -> int:
    """Return the bytes of text, beyond the table's own, that taking these rows makes."""
    texts = [column for column in table if column.dtype == pl.String]
    sizes = (column.str.len_bytes().gather(rows).cast(pl.Int64).sum() for column in texts)
    return max(0, int(sum(sizes)) - sum(map(text_bytes, texts)))


def _shared_keys(left: pl.DataFrame, right: pl.DataFrame, request: Join) -> list[str]:
    """Choose the keys: the leading shared columns that identify a row of each table.

    If none do, all shared columns are keys. A shared period always is, since one year's values
    never belong in another's rows.
    """
    if request.right_on:
        raise InputError("on: name this dataset's key columns too, in the order of `right_on`.")
    others = {name.strip().casefold() for name in right.columns} - {"value"}
    common = [column for column in left if column.name.strip().casefold() in others]
    # The cuts bound the work on very wide tables, whose keys come first.
    periods = [column.name for column in common[:200] if _holds_periods(column)]
    shared = [c.name for c in common if c.dtype != pl.Float64 or c.name in periods][:20]
    if not shared:
        cause = "on: the datasets share no column that could be a key."
        raise _too_few_keys(cause, left, right, [], [])
    for size in range(1, len(shared)):
        if all(_identify_rows(table, shared[:size]) for table in (left, right)):
            return shared[:size] + [name for name in periods if name not in shared[:size]]
    return shared


def _too_few_keys(
    cause: str,
    left: pl.DataFrame,
    right: pl.DataFrame,
    left_keys: list[pl.Series],
    right_keys: list[pl.Series],
) -> InputError:
    """Return the refusal, which offers the two other columns that share the most values."""
    on, right_on = ([key.name for key in keys] for keys in (left_keys, right_keys))
    ours, theirs = _labels(left, on), _labels(right, right_on)
    shares = {
        (one, other): len(ours[one] & theirs[other]) / len(ours[one] | theirs[other])
        for one, other in product(ours, theirs)
    }
    if max(shares.values(), default=0) < 0.5:
        return InputError(f"{cause} Give `on` and `right_on` the columns that tell rows apart.")
    one, other = max(shares, key=shares.__getitem__)
    twins = f"{shown(one)} here and {shown(other)} in the other dataset have values in common."
    return InputError.offering(
        f"{cause} {twins}",
        "Add them to `on` and `right_on`.",
        {"on": [one, *on], "right_on": [other, *right_on]},
    )


def _labels(table: pl.DataFrame, keys: list[str]) -> dict[str, set[object]]:
    """Return the first values of the leading columns that could be keys, and are not yet."""
    columns = [c for c in table if c.dtype != pl.Float64 and c.name not in keys][:20]
    values = {c.name: set(c.drop_nulls().unique().sort().head(10_000)) for c in columns}
    return {name: found for name, found in values.items() if len(found) > 1}


def _holds_periods(column: pl.Series) -> bool:
    if re.search(TIME_NAME, column.name):
        return True
    # Dates or years that differ in most rows, such as those of birth, describe a unit.
    few = column.n_unique() <= max(1, len(column) // 2)
    return few and as_periods(column.drop_nulls()) is not None


def _identify_rows(table: pl.DataFrame, names: list[str]) -> bool:
    groups = group_numbers([find_column(table, name, "on") for name in names], table.height)
    return bool((groups == np.arange(table.height)).all())


def _comparable(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return two key columns in one type, or refuse them."""
    if ours.dtype == theirs.dtype:
        return ours, theirs
    kinds = {column_type(ours), column_type(theirs)}
    if len(kinds) == 1:
        wider = pl.Datetime("us") if kinds == {"date"} else pl.Float64()
        return ours.cast(wider), theirs.cast(wider)
    if {ours.dtype, theirs.dtype} == {pl.Int64(), pl.String()}:
        # One file's codes stayed text for their leading zeros, and the other's lost them.
        text = ours if ours.dtype == pl.String else theirs
        widths = text.filter(text.str.contains("^[0-9]+$")).str.len_bytes().unique()
        if len(widths):
            width = widths[0] if len(widths) == 1 else 0
            first, second = (
                k if k is text else k.cast(pl.String).str.zfill(width) for k in (ours, theirs)
            )
            return first, second
    raise InputError(
        f"on: {shown(ours.name)} is {column_type(ours)} in this dataset, but {shown(theirs.name)} "
        f"is {column_type(theirs)} in the other."
    )


def _unmatched(side: str, keys: list[pl.Series], alone: NDArray[np.bool_], kept: bool) -> list[str]:
    """Return a note on the rows of one side that have no match, if there are any."""
    if not alone.any():
        return []
    examples = "; ".join(describe_key(keys, int(row)) for row in np.flatnonzero(alone)[:3])
    return [
        f"{'Kept' if kept else 'Left out'} {counted(int(alone.sum()), 'row')} of {side} dataset "
        f"with no match, such as {examples}."
    ]
