"""A wide or long table becomes curves."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.curves import CurveSource
from modelsieve.stats.functional.curves import Curves, derivative, log_hazard
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.tables.columns import as_numbers, find_column, numbers, unnamed
from modelsieve.tables.keys import as_labels
from modelsieve.words import quoted, shown

LARGEST = 1e50
"""Beyond this size, and below its inverse, variances could leave a float's range."""
_NUMBERED = re.compile(r"(\D*?)[\W_]?[\W_]?\d")
"""This finds the words before a name's first number."""
_MOST_STRAYS = 0.25
"""With a larger share of odd names, the columns have no one pattern."""


@dataclass(frozen=True)
class CurveTable:
    """A CurveTable holds every curve that a table names, even one with no readings.

    Curves are in order of appearance. `owners` is each row's curve, or −1. `ids` are None for a
    wide table. `bands` is the grid before any transform. `names` are a wide table's labels.
    """

    curves: Curves
    owners: Ints
    ids: pl.Series | None
    bands: Floats
    warnings: list[str] = field(default_factory=list)
    names: pl.Series | None = None

    def labels(self, chosen: Ints) -> pl.Series:
        """Return the ids of these curves, or their row numbers."""
        if self.ids is None:
            return pl.Series("row", chosen + 1)
        return self.ids.gather(chosen).alias("id")

    def key_columns(self, chosen: Ints) -> list[pl.Series]:
        """Return the columns that open a table with a row for each of these curves."""
        return [self.labels(chosen), *([] if self.names is None else [self.names.gather(chosen)])]


def resolve_source(source: CurveSource, table: pl.DataFrame) -> CurveSource:
    """Return the source with its short forms written out, and names as the table spells them."""

    def name(given: str, part: str) -> str:
        return find_column(table, given, f"curves.{part}").name

    transform = source.transform or "none"
    if source.id is not None:
        names = {part: name(getattr(source, part), part) for part in ("id", "t", "value")}
        if len(set(names.values())) < 3:
            raise InputError("curves: `id`, `t` and `value` must be three different columns.")
        return source.model_copy(update={**names, "transform": transform})
    known = table.columns
    if source.first is not None and source.last is not None:
        first = known.index(name(source.first, "first"))
        last = known.index(name(source.last, "last"))
        if first >= last:
            raise InputError(
                f"curves.last: {known[last]!r} must come after {known[first]!r} in the table."
            )
        columns = known[first : last + 1]
    else:
        exact = set(known)
        columns = [c if c in exact else name(c, "columns") for c in source.columns or ()]
    column, times = Counter(columns).most_common(1)[0]
    if times > 1:
        raise InputError(f"curves.columns: {column!r} is there twice. List it once.")
    if source.grid is None and source.span is None:
        _refuse_strays(columns)
    start, stop = source.span or (1, len(columns))
    grid = source.grid or np.linspace(start, stop, len(columns)).tolist()
    if len(grid) != len(columns):
        raise InputError(
            f"curves.grid: it has {len(grid):,} points for {len(columns):,} columns. "
            "Give one for each."
        )
    point, times = Counter(grid).most_common(1)[0]
    if times > 1:
        one, other, *_ = (c for c, at in zip(columns, grid, strict=True) if at == point)
        raise InputError(
            f"curves.{'span' if source.span else 'grid'}: {one!r} and {other!r} are both at "
            f"{point:g}. Give each column its own point, or leave one out."
        )
    written = {"columns": columns, "grid": grid, "first": None, "last": None, "span": None}
    label = None if source.label is None else name(source.label, "label")
    if label in columns:
        raise InputError(f"curves.label: {label!r} holds readings. Name another column.")
    return source.model_copy(update={**written, "label": label, "transform": transform})


def _refuse_strays(columns: list[str]) -> None:
    """Refuse a few names that break the pattern of the rest, as `octane` does among `nir_900`..."""
    stems = [found[1] if (found := _NUMBERED.match(c.casefold())) else None for c in columns]
    usual = Counter(stems).most_common(1)[0][0]
    if usual is None:
        return
    # `age_under_5` belongs with `age_5_9`.
    fits = [stem == usual or bool(usual and stem and stem.startswith(usual)) for stem in stems]
    strays = [name for name, fit in zip(columns, fits, strict=True) if not fit]
    if strays and len(strays) <= _MOST_STRAYS * len(columns):
        raise InputError(
            f"curves: {quoted(strays)} {'is' if len(strays) == 1 else 'are'} not named like the "
            f"other {sum(fits):,} columns, such as {shown(columns[stems.index(usual)])}, and would "
            "count as part of the curve. Choose only the readings, or if these all are, say where "
            "each was read in `curves.grid` or `curves.span`."
        )


def source_columns(source: CurveSource) -> list[str]:
    return source.columns or [name for name in (source.id, source.t, source.value) if name]


def read_curves(
    source: CurveSource, table: pl.DataFrame, where: str = "curves", bands: Floats | None = None
) -> CurveTable:
    """Return the transformed curves of a resolved source.

    Log hazards keep to `bands`, if they are given.
    """
    read = (
        _read_wide(source, table, where) if source.id is None else _read_long(source, table, where)
    )
    curves = read.curves
    if len(curves.grid) > 1 and not (
        np.diff(curves.grid).min() >= 1 / LARGEST and np.abs(curves.grid).max() <= LARGEST
    ):
        raise InputError(f"{where}: the grid's points are too close or too large. Rescale them.")
    if source.transform == "log":
        curves = replace(curves, values=np.log(curves.values))
    elif source.transform in ("derivative", "second_derivative"):
        curves = derivative(curves, 1 if source.transform == "derivative" else 2)
        if np.abs(curves.values).max(initial=0) > LARGEST:
            raise InputError(f"{where}: the derivatives pass {LARGEST:g}. Rescale the grid.")
    elif source.transform == "log_hazard":
        curves = _log_hazard(curves, read.bands if bands is None else bands, where)
    return replace(read, curves=curves)


def _read_wide(source: CurveSource, table: pl.DataFrame, where: str) -> CurveTable:
    assert source.columns is not None and source.grid is not None
    order = np.argsort(source.grid)
    grid, names = np.array(source.grid)[order], [source.columns[j] for j in order.tolist()]
    by_name = table.to_dict()
    columns = [by_name[n] if n in by_name else _absent(table, n, where) for n in names]
    by_column = np.empty((len(names), table.height))
    for j, column in enumerate(columns):
        by_column[j] = column.to_numpy() if column.dtype == pl.Float64 else _floats(column, where)
    matrix = np.ascontiguousarray(by_column.T)
    if (bad := _first_unusable(matrix.ravel(), source)) is not None:
        row, j = divmod(bad, len(names))
        raise _unusable(source, where, names[j], row, grid[j], matrix[row, j])
    labels = None if source.label is None else as_labels(by_name[source.label])
    curves = Curves.from_matrix(grid, matrix)
    return CurveTable(curves, np.arange(table.height), None, grid, names=labels)


def _read_long(source: CurveSource, table: pl.DataFrame, where: str) -> CurveTable:
    key, time, value = (find_column(table, name, where) for name in source_columns(source))
    # polars would read a name such as ^a$ as a pattern.
    names, dated = key.alias("id"), np.flatnonzero(unnamed(time).is_not_null().to_numpy())
    values = _floats(value, where)
    t = np.full(table.height, np.nan)
    t[dated] = as_numbers(time, dated) if time.dtype.is_temporal() else _floats(time, where)[dated]
    if (bad := _first_unusable(values, source)) is not None:
        raise _unusable(source, where, value.name, bad, t[bad], values[bad])

    ids = names.drop_nulls().unique(maintain_order=True)
    numbering = pl.Series(np.arange(len(ids)))
    owners = names.replace_strict(ids, numbering, default=-1, return_dtype=pl.Int64).to_numpy()
    placed, warnings = (owners >= 0) & ~np.isnan(t), []
    if lost := np.count_nonzero(~placed & ~np.isnan(values)):
        warnings.append(f"Left out {lost:,} readings that lack {key.name!r} or {time.name!r}.")
    rows = np.flatnonzero(placed & ~np.isnan(values))
    curve_steps, time_steps = np.diff(owners[rows]), np.diff(t[rows])
    if not ((curve_steps > 0) | ((curve_steps == 0) & (time_steps > 0))).all():
        rows = rows[np.lexsort((t[rows], owners[rows]))]
    curve, t, values = owners[rows], t[rows], values[rows]

    repeats = np.flatnonzero((np.diff(curve) == 0) & (np.diff(t) == 0)) + 1
    if len(repeats):
        warnings.append(
            f"{len(repeats):,} readings repeat a point of their curve, as row "
            f"{rows[repeats[0]] + 1} does row {rows[repeats[0] - 1] + 1}. Their mean is used."
        )
        firsts = np.delete(np.arange(len(rows)), repeats)
        values = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(rows))
        curve, t = curve[firsts], t[firsts]
    curves = Curves.from_readings(len(ids), curve, t, values)
    return CurveTable(curves, owners, as_labels(ids), curves.grid, warnings)


def _absent(table: pl.DataFrame, name: str, where: str) -> pl.Series:
    """Find a column that is not spelled exactly so, or say how to send a point with no reading."""
    try:
        return find_column(table, name, where)
    except InputError as error:
        raise InputError(f"{error} Send null for a point that was not read.") from None


def _floats(column: pl.Series, where: str) -> Floats:
    empty = column.null_count() == len(column)
    return np.full(len(column), np.nan) if empty else numbers(column, where)


def _first_unusable(values: Floats, source: CurveSource) -> int | None:
    """Return the position of the first value that is too large or that the transform refuses."""
    bad = values > LARGEST
    bad |= values <= 0 if source.transform in ("log", "log_hazard") else values < -LARGEST
    return int(bad.argmax()) if bad.any() else None


def _unusable(
    source: CurveSource, where: str, column: str, row: int, point: float, value: float
) -> InputError:
    cell = f"{where}: column {column!r} holds {value:g} in row {row + 1}"
    if abs(value) > LARGEST:
        return InputError(f"{cell}, which is beyond ±{LARGEST:g}. Rescale the readings.")
    if source.transform == "log":
        return InputError(f"{cell}, which has no logarithm. Empty the cell, or drop the transform.")
    return InputError(
        f"{cell}, the band from {point:g}, but a log hazard needs every share to be positive. "
        "Merge the band with a neighbour, or leave out that curve."
    )


def _log_hazard(curves: Curves, bands: Floats, where: str) -> Curves:
    if len(strange := np.setdiff1d(curves.grid, bands)):
        raise InputError(
            f"{where}: no band of the fit starts at {strange[0]:g}. Use the fit's own bands."
        )
    if len(bands) < 3:
        raise InputError(
            f"{where}: a log hazard needs at least 3 bands, and there are {len(bands)}."
        )
    if len(curves) * len(bands) > 10 * len(curves.values) + 1_000_000:
        raise InputError(f"{where}: a log hazard needs the same bands in every curve.")
    shares = np.full((len(curves), len(bands)), np.nan)
    shares[:, np.searchsorted(bands, curves.grid)] = curves.matrix()
    return log_hazard(bands, shares)
