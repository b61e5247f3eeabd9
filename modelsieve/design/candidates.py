"""Which columns could be ids or periods, judged without the response.

No test can tell a subject's id from an ordinary factor, nor a period from a smooth effect. So a
column must first look the part, by its name or by how its values are laid out.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.design.cells import Groups
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.tables.periods import as_periods

_ID_WORD = re.compile(
    "(u|uu|gu|p|hh)?ids?|(nr|subject|subj|participant|patient|person|respondent|individual|cluster"
    "|unit|household|family|firm|company|school|classroom|teacher|student|pupil|child|hospital"
    "|clinic|centre|center|site|store|shop|customer|user|account|village|county|country|state|plot"
    "|batch|animal|litter|编号)(id)?"
)
_TIME_WORD = re.compile(
    "t|time|period|year|yr|quarter|qtr|month|week|days?|date|wave|visit|timestamp|step|年份?|日期|时间"
)
_LEAST_NAMED, _LEAST_LABELS, _LEAST_UNNAMED = 5, 10, 20
_PAIRS = 30


class Grouping(NamedTuple):
    """A column that could be a cluster. `amounts` says that its numbers might be no mere labels."""

    name: str
    codes: Ints
    named: bool
    amounts: bool


def named_as_id(name: str) -> bool:
    """As `subject`, `patient_id`, `SchoolNo` and `schoolid` are, and `family_size` is not."""
    words = _words(name)
    if len(words) > 1 and words[-1] in ("no", "number", "num", "code", "name", "key", "index"):
        words = words[:-1]
    if not words or (len(words) > 1 and words[0] in ("n", "num", "number")):
        return False
    return words[0] == "id" or bool(_ID_WORD.fullmatch(words[-1]))


def named_as_time(name: str) -> bool:
    words = [word for word in _words(name) if word not in ("index", "id", "no", "number")]
    return len(words) == 1 and bool(_TIME_WORD.fullmatch(words[0]))


def could_label(column: pl.Series) -> bool:
    """Text, dates and whole numbers can."""
    if not column.dtype.is_float():
        return column.dtype != pl.Boolean
    first = column.head(50).to_numpy()
    return not (first % 1 > 0).any()


def grouping(
    name: str, groups: Groups, predictor: bool, head: Callable[[], Floats]
) -> Grouping | None:
    """`head` gives the other predictors on the first rows."""
    codes, values = groups
    named, numeric = named_as_id(name), values.dtype.is_numeric()
    doubtful = not named and (numeric or predictor)
    least = _LEAST_NAMED if named else _LEAST_UNNAMED if doubtful else _LEAST_LABELS
    if len(values) < least:
        return None
    sizes = np.bincount(codes + 1)[1:]
    repeated = sizes[sizes > 1]
    if len(repeated) < least or repeated.sum() < len(codes) * (0.1 if named else 0.5):
        return None
    if sizes.max() > len(codes) * (0.5 if named else 0.25):
        return None
    if doubtful and not (_laid_out_as_ids(groups, sizes) or _carries_columns(codes, head())):
        return None
    return Grouping(name, codes, named, numeric and not named)


def periods(name: str, values: pl.Series, predictor: bool) -> bool:
    """Whether these sorted distinct values are periods. Numbers that predict must be even steps."""
    if len(values) < 3 or values.dtype == pl.Boolean:
        return False
    if values.dtype.is_temporal():
        return True
    if values.dtype == pl.String:
        return as_periods(values) is not None
    named = named_as_time(name)
    if named and not predictor:
        return True
    steps = np.diff(values.cast(pl.Float64).to_numpy())
    even = np.mean(steps < 1.01 * steps.min()) >= 0.7
    return bool(named and even) or ((even or named) and as_periods(values) is not None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).casefold())


def _laid_out_as_ids(groups: Groups, sizes: Ints) -> bool:
    """Each label's rows lie together, or are as many as the others', or the labels count from 1."""
    codes, values = groups
    if (
        np.count_nonzero(codes[1:] != codes[:-1]) < 1.1 * len(sizes)
        or sizes.var() < sizes.mean() / 4
    ):
        return True
    counting = values.dtype.is_numeric() and values[0] in (0, 1) and values[-1] < 1.1 * len(values)
    # Amounts such as years of tenure thin out toward the top, and ids do not.
    return bool(counting and np.median(sizes[-len(sizes) // 4 :]) > np.median(sizes) / 2)


def _carries_columns(codes: Ints, x: Floats) -> bool:
    """Whether two predictors that vary from row to row never do within a label."""
    order = np.argsort(codes[: len(x)], kind="stable")
    same = np.flatnonzero(np.diff(codes[order]) == 0)
    same = same[:: max(len(same) // _PAIRS, 1)]
    if len(same) < _PAIRS // 2:
        return False
    first, second = x[order[same]], x[order[same + 1]]
    varies = np.mean(first != np.roll(first, len(first) // 2, axis=0), axis=0) > 0.35
    return int(np.count_nonzero(varies & (first == second).all(axis=0))) >= 2
