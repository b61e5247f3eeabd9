"""What a curve's grid stands for: dates, or the wavelengths that its columns are named by."""

import re
from contextlib import suppress
from itertools import takewhile

import numpy as np
import polars as pl

from modelsieve.schemas.curves import CurveSource
from modelsieve.schemas.fpca import Axis
from modelsieve.stats.kernel import Floats

_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DAY = 86_400


def axis_of(source: CurveSource, table: pl.DataFrame, grid: Floats) -> Axis | None:
    """Return what the points of `grid` stand for, if anything. `source` is resolved."""
    if source.t is not None:
        dated = table.get_column(source.t).dtype in (pl.Date, pl.Datetime)
        return Axis(name=source.t, dates=_iso_dates(grid)) if dated else None
    if (named := _named_points(source)) is None:
        return None
    name, points, dated = named
    points = np.interp(grid, np.arange(1, len(points) + 1), points)
    return Axis(name=name, dates=_iso_dates(points)) if dated else Axis(name=name, points=points)


def uneven_names(source: CurveSource) -> list[str]:
    """Warn if columns were taken as evenly spaced whose names say otherwise."""
    if (named := _named_points(source)) is None:
        return []
    steps = np.abs(np.diff(named[1]))
    if steps.max() <= 1.5 * steps.min():
        return []
    return [
        "The columns are taken as evenly spaced, but the numbers in their names are not. If those "
        "say where they were read, give them as `curves.grid`."
    ]


def _named_points(source: CurveSource) -> tuple[str, Floats, bool] | None:
    """Read points from the columns' names, if the grid only counts them.

    Return the names' shared words, the points, and whether those are dates. `nir_900`, `900nm` and
    `age_0_4` hold a number: the first in which the names differ.
    """
    names = source.columns or []
    if source.grid != list(range(1, len(names) + 1)):
        return None
    dates = [_DATE.search(name) for name in names]
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(min(names), max(names), strict=False))
    start = len("".join(letter for letter, _ in shared).rstrip("0123456789."))
    start += names[0][start:].startswith(".")
    found = [match for match in dates if match] or [
        match for name in names if (match := _NUMBER.match(name, start))
    ]
    if len(found) < len(names):
        return None
    with suppress(ValueError):  # 2024-13-45 is no date.
        texts = np.array([match[0] for match in found])
        points = (texts.astype("datetime64[D]") if all(dates) else texts).astype(float)
        steps = np.diff(points)
        if ((steps > 0).all() or (steps < 0).all()) and points.tolist() != source.grid:
            around = f"{names[0][: found[0].start()]} {names[0][found[0].end() :]}"
            words = " ".join(re.findall(r"[^\W\d_]+", around))
            return words or ("Date" if all(dates) else "Column"), points, all(dates)
    return None


def _iso_dates(days: Floats) -> list[str]:
    """Write days since 1970 as dates, with the time only if it is needed to tell them apart."""
    moments = np.round(days * _DAY).astype("datetime64[s]")
    whole = len(np.unique(moments.astype("datetime64[D]"))) == len(days)
    return list(np.datetime_as_string(moments, "D" if whole else "s").tolist())
