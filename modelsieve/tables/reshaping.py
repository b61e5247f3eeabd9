"""Wide to long and long to wide."""

import re

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reshaping import Reshape
from modelsieve.tables.columns import column_type, find_columns
from modelsieve.tables.groups import describe_key, group_numbers
from modelsieve.tables.periods.names import dated_names
from modelsieve.tables.periods.scale import YEAR, PeriodCell
from modelsieve.tables.reading import Reading
from modelsieve.tables.reading.finishing import finished, named_table, working_copy
from modelsieve.tables.reading.sizes import check_declared, check_repeated, text_bytes
from modelsieve.tables.wide import amount_columns, period_columns
from modelsieve.words import counted, listing, quoted, shown

Label = PeriodCell | float
Stacks = dict[str, dict[Label, pl.Series]]
"""For each column of the long table, the wide column that holds each label's values."""

# In `yr2020` or `x2020`, the letters name no variable.
_NOT_A_STUB = ("x", "y", "yr", "year", "fy", "cy")


def reshape(table: pl.DataFrame, request: Reshape, limits: Limits) -> Reading:
    turn = _to_long if request.to == "long" else _to_wide
    return finished(turn(working_copy(table), request, limits))


def _to_long(table: pl.DataFrame, request: Reshape, limits: Limits) -> Reading:
    keys = find_columns(table, request.keys or [], "keys")
    stacks = _stacks(table, keys, request)
    stacked = [column.name for stack in stacks.values() for column in stack.values()]
    if request.keys is None:
        keys = _others(table, stacked)
    labels = list(dict.fromkeys(label for stack in stacks.values() for label in stack))
    dated = dated_names(stacked)
    periodic = len(dated) == len(stacked) and set(labels) == {d.period for d in dated.values()}
    if periodic:
        labels.sort()
    check_declared(table.height * len(labels), len(keys) + 1 + len(stacks), limits)
    check_repeated(len(labels) * sum(map(text_bytes, keys)), table.height * len(labels))

    rows, positions = np.divmod(np.arange(table.height * len(labels)), len(labels))
    values = [
        _end_to_end([stack.get(label) for label in labels]).gather(positions * table.height + rows)
        for stack in stacks.values()
    ]
    years = all(re.fullmatch(YEAR, str(label)) for label in labels)
    default = "year" if years else "period" if periodic else "variable"
    new = [request.names or default, *(stub or "value" for stub in stacks)]
    if request.values:
        if len(stacks) > 1:
            raise InputError(f"values: the columns make {quoted(stacks)}, which one name won't do.")
        new[1] = request.values
    for field, name in (("names", request.names), ("values", request.values)):
        if [*(key.name for key in keys), *new].count(name or "") > 1:
            raise InputError(f"{field}: the name {shown(name)} is taken. Choose another.")
    columns = [*(key.gather(rows) for key in keys), pl.Series(labels).gather(positions), *values]
    long, notes, *_ = named_table(columns, [*(key.name for key in keys), *new])
    made = long.columns[len(keys) :]
    notes.insert(
        0,
        f"Stacked {counted(len(stacked), 'column')} ({quoted(stacked)}) into {quoted(made)}.",
    )
    if marked := [name for name in stacked if periodic and dated[name].marked]:
        notes.append(f"Read {quoted(marked)} as {listing((dated[n].period for n in marked), 5)}.")
    if request.keys is None and (kept := [k.name for k in keys if column_type(k) == "number"]):
        notes.append(f"Kept {quoted(kept)} in each row (see `keys` and `columns`).")
    if unused := _others(table, [*stacked, *(key.name for key in keys)]):
        notes.append(f"Left out {quoted(column.name for column in unused)}.")
    if request.drop_missing:
        present = np.any([column.is_not_null().to_numpy() for column in values], axis=0)
        if not present.any():
            raise InputError("drop_missing: the stacked columns hold no values at all.")
        long = long.filter(present)
        notes.append(f"Left out {counted(int((~present).sum()), 'row')} with no value.")
    return Reading(long, notes)


def _stacks(table: pl.DataFrame, keys: list[pl.Series], request: Reshape) -> Stacks:
    """Choose the columns to stack, and group them by the long column that they make."""
    key_names = [key.name for key in keys]
    if request.columns is not None:
        chosen = find_columns(table, request.columns, "columns")
        if both := [column.name for column in chosen if column.name in key_names]:
            raise InputError(f"columns: {shown(both[0])} is also among the keys.")
    else:
        free = _others(table, key_names)
        chosen = period_columns(free) or amount_columns(free)
    if not chosen:
        raise InputError("columns: there is no column to stack. Name at least one.")

    dated = dated_names([column.name for column in chosen])
    places = {(own.stub, own.period) for own in dated.values()}
    if len(places) == len(chosen) and len({type(period) for _, period in places}) == 1:
        stacks: Stacks = {}
        for column in chosen:
            stacks.setdefault(dated[column.name].stub, {})[dated[column.name].period] = column
        if len(stacks) == 1 and next(iter(stacks)).lower() in _NOT_A_STUB:
            return {"": stacks.popitem()[1]}
        return stacks
    names = pl.Series([column.name.strip() for column in chosen])
    numbers = names.cast(pl.Float64, strict=False)
    distinct_numbers = numbers.filter(numbers.is_finite()).n_unique() == len(names)
    return {"": dict(zip(numbers if distinct_numbers else names, chosen, strict=True))}


def _end_to_end(columns: list[pl.Series | None]) -> pl.Series:
    """Join columns of one type end to end. None stands for a column with no values."""
    given = [column for column in columns if column is not None]
    first, *rest = [column for column in given if column.count()] or given
    for column in rest:
        if column_type(column) != column_type(first):
            raise InputError(
                f"columns: {shown(first.name)} is {column_type(first)} but {shown(column.name)} "
                f"is {column_type(column)}, so they cannot share a column."
            )
    wider = pl.Datetime("us") if first.dtype.is_temporal() else pl.Float64()
    dtype = first.dtype if all(column.dtype == first.dtype for column in rest) else wider
    empty = pl.repeat(None, len(first), dtype=dtype, eager=True)
    return pl.concat(
        [c.cast(dtype) if c is not None and c.count() else empty for c in columns], rechunk=True
    )


def _to_wide(table: pl.DataFrame, request: Reshape, limits: Limits) -> Reading:
    if request.names is None:
        raise InputError("names: say which column holds the new column names, such as the year.")
    if request.columns is not None:
        raise InputError("columns: this is for going long. To go wide, give `names` and `values`.")
    (names,) = find_columns(table, [request.names], "names")
    keys = find_columns(table, request.keys or [], "keys")
    values = _others(table, [names.name, *(key.name for key in keys)])
    if request.values:
        values = find_columns(table, [request.values], "values")
    elif request.keys is None:
        values = values[-1:]
    if not values:
        raise InputError("values: no column is left to spread.")
    if request.keys is None:
        keys = _others(table, [names.name, values[0].name])
    used = [column.name for column in (*keys, names, *values)]
    if len(set(used)) < len(used):
        raise InputError("keys: a column can be only one of `keys`, `names` and `values`.")
    if names.has_nulls():
        row = names.is_null().arg_true()[0] + 1
        raise InputError(f"names: row {row:,} of column {shown(names.name)} is missing.")

    rows, row_of = np.unique(group_numbers(keys, table.height), return_inverse=True)
    firsts, column_of = np.unique(group_numbers([names], table.height), return_inverse=True)
    check_declared(len(rows), len(keys) + len(firsts) * len(values), limits)
    source = np.full((len(firsts), len(rows)), table.height, np.uint32)
    source[column_of, row_of] = np.arange(table.height)
    if (lost := np.flatnonzero(source[column_of, row_of] != np.arange(table.height))).size:
        row = int(lost[0])
        raise InputError(
            f"keys: rows {row + 1:,} and {source[column_of[row], row_of[row]] + 1:,} both have "
            f"{describe_key([*keys, names], row)}. Add the column that tells them apart to `keys`."
        )
    labels = names.gather(firsts).cast(pl.String).to_list()
    columns, written = [key.gather(rows) for key in keys], [key.name for key in keys]
    for column in values:
        spread = column.extend_constant(None, 1).gather(source.ravel())
        columns += [spread.slice(i * len(rows), len(rows)) for i in range(len(labels))]
        written += [f"{column.name}_{label}" if len(values) > 1 else label for label in labels]
    wide, notes, *_ = named_table(columns, written)
    periods = f"{counted(len(labels), 'value')} of {shown(names.name)}"
    notes.insert(0, f"Spread {quoted(column.name for column in values)} over {periods}.")
    if unused := _others(table, used):
        notes.append(f"Left out {quoted(column.name for column in unused)}.")
    return Reading(wide, notes)


def _others(table: pl.DataFrame, names: list[str]) -> list[pl.Series]:
    """Return the columns that are not among these names."""
    taken = set(names)
    return [column for column in table if column.name not in taken]
