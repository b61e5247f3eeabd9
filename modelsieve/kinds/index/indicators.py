"""Reading a table of indicators, for `index` and `screen`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds.index.keys import find_keys, id_columns
from modelsieve.options import Normalize
from modelsieve.schemas.indicators import IndicatorSpec
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.screening.normalize import is_constant, reverse, within_one
from modelsieve.tables.columns import find_column, numbers
from modelsieve.tables.keys import Keys, as_labels, read_keys
from modelsieve.tables.periods import read_periods
from modelsieve.words import listing

S = TypeVar("S", bound=IndicatorSpec)

# Past this, normalising a positive column by its first value could overflow.
_TINY = 1e-100


@dataclass(frozen=True)
class Indicators:
    """Indicators holds the usable columns over the usable `rows`, in time order if there is one.

    Each column is rescaled by a power of two, which no result depends on. Those named in
    `reversed`, indicators or references, are mirrored so that more is better.
    """

    names: list[str]
    values: Floats
    references: Floats
    rows: Ints
    keys: Keys | None
    dropped: dict[str, str]
    not_positive: str | None
    warnings: list[str]
    reversed: list[str]

    def signs(self, names: Sequence[str]) -> Floats:
        """Return −1 for a reversed column and else 1, which gives a correlation its true sign."""
        return np.where(np.isin(names, self.reversed), -1.0, 1.0)

    def rule(self, spec: IndicatorSpec) -> tuple[Normalize, list[str]]:
        """Return how to normalise, with a warning where the default cannot serve."""
        if self.not_positive is None or spec.normalize == "minmax":
            return spec.normalize or "mean", []
        if spec.normalize is None:
            why = f"mean needs positive data, but {self.not_positive}"
            return "minmax", [f"Columns are normalised by minmax: {why}."]
        raise InputError(
            f"normalize: {spec.normalize} needs positive data, but {self.not_positive}. Use minmax."
        )


def spelled(table: pl.DataFrame, names: Iterable[str], field: str) -> list[str]:
    """Return the names as the table spells them, and refuse one that comes twice."""
    found = [find_column(table, name, field).name for name in names]
    for name, count in Counter(found).most_common(1):
        if count > 1:
            raise InputError(f"{field}: {name!r} is listed twice. List each column once.")
    return found


def fill_columns(spec: S, table: pl.DataFrame, references: Sequence[str] = ()) -> S:
    """Return the spec with its columns spelled out, and the defaults that depend on the table."""
    label = None if spec.label is None else find_column(table, spec.label, "label").name
    period = None if spec.period is None else find_column(table, spec.period, "period").name
    if label is not None and label == period:
        raise InputError(f"period: {period!r} is the label too. Name it once, as the label.")
    indicators = spelled(table, spec.indicators or [], "indicators")
    label, period = find_keys(table, label, period, {*indicators, *references})
    if spec.indicators is None:
        taken = {label, period, *references, *id_columns(table)}
        indicators = [c.name for c in table if c.dtype.is_numeric() and c.name not in taken]
        if not indicators:
            raise InputError("indicators: the table has no numeric column left to use.")
    lower = spelled(table, spec.lower_is_better, "lower_is_better")
    for name in sorted(set(lower).difference(indicators, references)):
        raise InputError(f"lower_is_better: {name!r} is not among the indicators.")
    filled = {"label": label, "period": period, "indicators": indicators, "lower_is_better": lower}
    return spec.model_copy(update=filled)


def _id_warnings(spec: IndicatorSpec, table: pl.DataFrame, used: Sequence[str]) -> list[str]:
    """Name the ids among the indicators, and those left out if they alone are."""
    ids, roles = id_columns(table), {spec.label, spec.period, *used}
    warnings = [
        f"Column {name!r} seems only to number the rows. If so, take it out of `indicators`."
        for name in ids
        if name in (spec.indicators or [])
    ]
    unused = [c.name for c in table if c.dtype.is_numeric() and c.name not in roles]
    if unused and set(unused) <= set(ids):
        warnings.append(f"Left out as ids: {listing(unused)}. To use one, list it in `indicators`.")
    return warnings


def read_indicators(
    spec: IndicatorSpec, table: pl.DataFrame, least_rows: int, references: Sequence[str] = ()
) -> Indicators:
    names, r = [*references, *(spec.indicators or [])], len(references)
    fields = ["references"] * r + ["indicators"] * (len(names) - r)
    x = np.array([numbers(table.get_column(n), f) for n, f in zip(names, fields, strict=True)]).T
    rows, usable, dropped = _complete_part(spec, np.isnan(x), names, r)
    if len(rows) < least_rows:
        raise InputError(
            f"indicators: {least_rows} rows with values are needed, but there are {len(rows)}."
        )
    keys = _keys(spec, table)
    if keys is not None:
        rows = rows[np.lexsort((keys.unit[rows], keys.periods.position[rows]))]
    raw = x[rows]
    x = within_one(raw)
    for j in np.flatnonzero(is_constant(x) & usable).tolist():
        if j < r:
            raise InputError(f"references: column {names[j]!r} is constant. Name one that varies.")
        usable[j], dropped[names[j]] = False, "it is constant"
    if not usable[r:].any():
        name, reason = next(iter(dropped.items()))
        raise InputError(f"indicators: none can be used; {name!r}, for one, because {reason}.")
    not_positive = None
    if (low := (x < _TINY) & usable).any():
        i, j = divmod(int(low.argmax()), len(names))
        not_positive = f"column {names[j]!r} holds {raw[i, j]:g} in row {rows[i] + 1}"
    flipped = np.flatnonzero(np.isin(names, spec.lower_is_better) & usable)
    x[:, flipped] = reverse(x[:, flipped])
    warnings = [
        f"Set aside, because {reason}: {listing([n for n in dropped if dropped[n] == reason])}."
        for reason in dict.fromkeys(dropped.values())
    ]
    warnings += _id_warnings(spec, table, names)
    if len(rows) < table.height:
        gone = (np.setdiff1d(np.arange(table.height), rows) + 1).tolist()
        warnings.append(f"Rows left out for missing values: {listing(gone)}.")
    kept = np.flatnonzero(usable)[r:]
    return Indicators(
        names=[names[j] for j in kept],
        values=x[:, kept],
        references=x[:, :r],
        rows=rows,
        keys=keys,
        dropped=dropped,
        not_positive=not_positive,
        warnings=warnings,
        reversed=[names[j] for j in flipped],
    )


def _complete_part(
    spec: IndicatorSpec, empty: Bools, names: list[str], n_references: int
) -> tuple[Ints, Bools, dict[str, str]]:
    """Return the rows and columns that are left with no empty cell, and why each column went."""
    usable = np.asarray(~empty.all(axis=0) | (len(empty) == 0))
    for j in np.flatnonzero(~usable[:n_references]).tolist():
        raise InputError(f"references: column {names[j]!r} has no values.")
    dropped = {names[j]: "it has no values" for j in np.flatnonzero(~usable)}
    if not usable.any():
        raise InputError(f"indicators: there are no values in {listing(names)}.")
    filled = np.asarray(~(empty | ~usable).all(axis=1))
    holes = empty & usable & filled[:, None]
    if spec.missing == "refuse" and holes.any():
        i, j = divmod(int(holes.argmax()), len(names))
        raise InputError(
            f"{'references' if j < n_references else 'indicators'}: column {names[j]!r} is empty "
            f"in row {i + 1} ({holes.sum():,} of the cells are missing). Fill them in, or set "
            "`missing` to drop_rows or drop_indicators."
        )
    if spec.missing == "drop_indicators":
        filled &= ~holes[:, :n_references].any(axis=1)
        holed = holes[filled].any(axis=0)
        dropped |= {names[j]: "it has missing values" for j in np.flatnonzero(holed)}
        usable &= ~holed
    return np.flatnonzero(filled & ~(holes & usable).any(axis=1)), usable, dropped


def _keys(spec: IndicatorSpec, table: pl.DataFrame) -> Keys | None:
    """Key the rows by `label` and `period`, or by a `label` that holds distinct periods."""
    label = None if spec.label is None else table.get_column(spec.label)
    if spec.period is not None:
        periods = read_periods(table.get_column(spec.period), "period")
        if label is None and len(np.unique(periods.position)) < table.height:
            return read_keys(pl.Series(np.arange(table.height)), periods, "period")
        return read_keys(label, periods, "period" if label is None else "label")
    if label is not None and label.len() <= 100_000:
        with suppress(InputError):
            return read_keys(None, read_periods(label, "label"), "label")
    return None


def repeated_labels(spec: IndicatorSpec, table: pl.DataFrame) -> list[str]:
    if spec.label is None or spec.period is not None:
        return []
    labels = as_labels(table.get_column(spec.label)).drop_nulls()
    return [
        f"Label {str(label)!r} names several rows. If they are its periods, set `period`."
        for label in labels.filter(labels.is_duplicated()).head(1)
    ]
