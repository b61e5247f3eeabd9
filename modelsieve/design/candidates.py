"""This module judges which columns could be ids or periods, without looking at the response.

No test can tell a subject's id from an ordinary factor, nor a period from a smooth effect. So a
column must first look the part, by its name or by how its values are laid out.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.tables.cells import Groups
from modelsieve.tables.periods import as_periods

_ID = re.compile("(u|uu|gu|p|hh)?ids?|nr|subject|subj|participant|patient|respondent|cluster|编号")
_UNIT = re.compile(
    "person|individual|unit|household|family|firm|company|school|classroom|teacher|student|pupil"
    "|child|hospital|clinic|centre|center|site|store|shop|customer|user|account|village|plot"
    "|batch|animal|litter"
)
# As in `distid`. Few words end so, and hardly any of them name whole numbers.
_ENDS_IN_ID = re.compile("[a-z]{2}[b-np-tv-z]id$", re.IGNORECASE)
_TAGS = ("id", "no", "number", "num", "code", "name", "key", "index")
_CALENDAR = (
    "year|yr|年份?",
    "quarter|qtr|季度?",
    "month|mo|月份?",
    "week|wk",
    "days?|日",
    "hour|hr",
)
_TIME = re.compile("|".join([*_CALENDAR, "t|time|period|date|wave|visit|timestamp|step|日期|时间"]))
_TELLING = re.compile(f"({_ID.pattern}|{_UNIT.pattern})(id)?|{_TIME.pattern}")
_CAMEL, _WORD = re.compile("(?<=[a-z])(?=[A-Z])"), re.compile(r"[^\W_]+")
_COUNTER = re.compile(
    "(row|obs|observation|record|case|line|serial|seq|s n|序号|行号)? ?(names?)?|unnamed 0"
)
_LEAST_RISING = 10
"""Fewer values could well rise by chance."""
_FIRST_YEAR = 1600
"""Numbers below this are no years, so they are periods only if their name says so."""
_MOST_TEXT_PERIODS = 5_000
"""Text with more distinct values is not parsed as periods, which bounds the time at submission."""
LEAST_CLUSTERS, _LEAST_LABELS, _LEAST_UNNAMED = 5, 10, 20
"""The groups that a column needs if it is named as an id, holds labels, or may hold amounts."""
_PAIRS = 30
"""The pairs of rows with one label that are compared. Few suffice, since all must agree."""


class Grouping(NamedTuple):
    """A Grouping is a column that could mark clusters.

    It is `named` if it is plainly an id, and `amounts` if its numbers could be measurements.
    """

    name: str
    codes: Ints
    named: bool
    amounts: bool


def named_as_id(name: str, plainly: bool = False) -> bool:
    """Say whether a name is that of an id.

    `subject`, `patient_id` and `SchoolNo` `plainly` are, but a bare `school` could be years of it.
    """
    words = words_in(name)
    if not words or (len(words) > 1 and words[0] in ("n", "num", "number")):
        return False
    if words[0] == "id" or _ID.fullmatch(words[-1]):
        return True
    tagged = len(words) > 1 and words[-1] in _TAGS
    noun = words[-2] if tagged else words[-1].removesuffix("id")
    bare = noun == words[-1]
    return bool(_ID.fullmatch(noun) or _UNIT.fullmatch(noun)) and not (bare and plainly)


def named_as_time(name: str) -> bool:
    return bool(_TIME.fullmatch(_stem(name)))


def named_among(names: Sequence[str]) -> set[str]:
    """Return the names that are those of an id or a time.

    One look at all their words together rules out most of a wide table's.
    """
    words = set(_WORD.findall(_CAMEL.sub(" ", " ".join(name[:100] for name in names)).casefold()))
    telling = [word for word in words if word.isalpha() and _TELLING.fullmatch(word)]
    likely = (name for word in telling for name in names if word in name.casefold())
    return {name for name in likely if named_as_id(name) or named_as_time(name)}


def is_row_id(column: pl.Series) -> bool:
    """Say whether a column holds whole numbers that all differ, named as an id or a row counter."""
    named = named_as_id(column.name, plainly=True)
    if not (named or _COUNTER.fullmatch(_stem(column.name))) or not column.dtype.is_numeric():
        return False
    x = column.to_numpy().astype(np.float64)
    whole = len(x) > 1 and (np.isfinite(x) & (x == np.floor(x))).all()
    if not whole or column.alias("").n_unique() < len(x):
        return False
    rising, unbroken = (np.diff(x) > 0).all(), x.min() in (0, 1) and np.ptp(x) == len(x) - 1
    if rising:
        return bool(named or unbroken or len(x) >= _LEAST_RISING)
    # The rows may have been sorted since. But an `index` out of order may well be a measure.
    return bool(named or (unbroken and "index" not in words_in(column.name)))


def finer_parts(name: str, names: Collection[str]) -> list[str]:
    """Return the columns that divide this one's periods, coarsest first: `quarter` for `year`."""

    def unit(column: str) -> int | None:
        stem = _stem(column)
        return next((i for i, word in enumerate(_CALENDAR) if re.fullmatch(word, stem)), None)

    own = unit(name)
    units = {} if own is None else {other: unit(other) or 0 for other in names}
    return sorted((other for other in units if units[other] > (own or 0)), key=units.__getitem__)


def could_label(column: pl.Series) -> bool:
    """Say whether a column could hold labels, as text, dates and whole numbers can."""
    if not column.dtype.is_float():
        return column.dtype != pl.Boolean
    first = column.head(50).to_numpy()
    return not (first % 1 > 0).any()


def grouping(
    name: str, groups: Groups, predictor: bool, head: Callable[[], Floats]
) -> Grouping | None:
    """Return the column as a grouping if it looks like one, and otherwise None.

    The less its name suggests an id, the more groups it needs. `head` gives the other predictors on
    the first rows.
    """
    codes, values = groups
    if len(values) < LEAST_CLUSTERS:
        return None
    numeric = values.dtype.is_numeric()
    named = named_as_id(name, plainly=numeric)
    hinted = named_as_id(name) or bool(numeric and _ENDS_IN_ID.search(name))
    doubtful = not named and (numeric or predictor)
    if named_as_id(name, plainly=True) or (hinted and not predictor):
        least = LEAST_CLUSTERS
    else:  # A `site` of six labels is an ordinary factor.
        least = _LEAST_UNNAMED if doubtful and not hinted else _LEAST_LABELS
    if len(values) < least:
        return None
    sizes = np.bincount(codes + 1)[1:]
    repeated = sizes[sizes > 1]
    if len(repeated) < least or repeated.sum() < len(codes) * (0.1 if hinted else 0.5):
        return None
    if sizes.max() > len(codes) * (0.5 if named else 0.25):
        return None
    if not doubtful:
        return Grouping(name, codes, named, False)
    even = _laid_out_evenly(codes, sizes)
    many = hinted and len(values) >= _LEAST_UNNAMED
    if even or many or _counts_from_one(values, sizes) or _carries_columns(codes, head()):
        return Grouping(name, codes, hinted and even, numeric and not (hinted and even))
    return None


def periods(name: str, values: pl.Series, predictor: bool) -> bool:
    """Say whether these sorted distinct values are periods. A predictor needs even steps."""
    if len(values) < 3 or values.dtype == pl.Boolean:
        return False
    if values.dtype.is_temporal():
        return True
    if values.dtype == pl.String:
        readable = len(values) <= _MOST_TEXT_PERIODS and not named_as_id(name)
        return readable and as_periods(values) is not None
    named = named_as_time(name)
    if not named and values[0] < _FIRST_YEAR:
        return False
    steps = np.diff(values.to_numpy().astype(np.float64))
    even = np.mean(np.isclose(steps, np.median(steps), rtol=0.01)) >= 0.6
    if named and (even or not predictor):
        return True
    return bool(even or named) and as_periods(values) is not None


def _stem(name: str) -> str:
    return " ".join(word for word in words_in(name) if word not in _TAGS)


def words_in(name: str) -> list[str]:
    return _WORD.findall(_CAMEL.sub(" ", name[:100]).casefold())


def _laid_out_evenly(codes: Ints, sizes: Ints) -> bool:
    """Say whether each label's rows lie together, or are about as many as every other's."""
    runs = np.count_nonzero(codes[1:] != codes[:-1])
    return bool(
        runs < 1.1 * len(sizes) or sizes @ sizes / len(codes) - len(codes) / len(sizes) < 0.25
    )


def _counts_from_one(values: pl.Series, sizes: Ints) -> bool:
    """Say whether the values number the groups from 0 or 1.

    Amounts such as years of tenure start there too, but they thin out toward the top.
    """
    if not values.dtype.is_numeric() or values[0] not in (0, 1) or values[-1] > 1.1 * len(values):
        return False
    return bool(sizes[-len(sizes) // 4 :].mean() > sizes.mean() / 2)


def _carries_columns(codes: Ints, x: Floats) -> bool:
    """Say whether two predictors that vary from row to row never do so within a label."""
    order = np.argsort(codes[: len(x)])
    same = np.flatnonzero(np.diff(codes[order]) == 0)
    same = same[:: max(len(same) // _PAIRS, 1)]
    if len(same) < _PAIRS // 2:
        return False
    first, second = x[order[same]], x[order[same + 1]]
    varies = np.mean(first != np.roll(first, len(first) // 2, axis=0), axis=0) > 0.35
    return int(np.count_nonzero(varies & (first == second).all(axis=0))) >= 2
