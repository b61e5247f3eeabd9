"""Numbers that are codes: for a missing value, or labels such as 10.10 and 1E3."""

import re

import numpy as np
import polars as pl

from modelsieve.tables.reading.spelling import CODE_NAME

_NINES = [float("9" * n + last) for n in range(1, 10) for last in "6789"]
_FRACTIONS = [float(f"{'9' * n}.{'9' * places}") for n in range(2, 7) for places in (1, 2, 3)]
_CENSUS = [-float(digit * 9) for digit in "23568"]
_OTHERS = [-77, -88, -777, -888, -7777, -8888, -999.25, -32768, -32767, -(2**31), -7, -8, -9]


def _also_single(codes: list[float]) -> list[float]:
    """Return the codes, and their fractions as a column of single precision gives them back."""
    fractions = [code for code in codes if code % 1 and abs(code) < 1e38]
    return [*codes, *np.array(fractions, np.float32).tolist()]


_CODES = frozenset(
    _also_single([*(s * code for code in _NINES + _FRACTIONS for s in (1, -1)), *_CENSUS, *_OTHERS])
)


def without(column: pl.Series, values: list[str] | list[float]) -> pl.Series:
    """Return the column with these values missing."""
    if not values:
        return column
    cells = column if column.dtype == pl.String else column.cast(pl.Float64)
    return column.set(cells.is_in(values).fill_null(False), None)


def declared_codes(words: list[str]) -> list[float]:
    """Return the numbers among the words that the user declared missing."""
    numbers = pl.Series(words, dtype=pl.String).str.replace(r"^(-?\d+),(\d\d?)$", "${1}.${2}")
    return _also_single(numbers.cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_list())


def codes_for_missing(column: pl.Series) -> list[float]:
    """Return the usual codes for missing that the column holds far from all its other values."""
    if column.min() not in _CODES and column.max() not in _CODES:
        return []
    values, counts = np.unique(column.drop_nulls().cast(pl.Float64).to_numpy(), return_counts=True)
    usual = np.isin(values, list(_CODES))
    others = values[~usual & np.isfinite(values)]
    if len(others) < 2:
        return [code for code in _CENSUS if code in values]
    low, high = others[0], others[-1]
    reach, step = max(abs(low), abs(high)), np.diff(others).max()
    # The shorter a code, the likelier a true value equals it, so the more it takes.
    repeated_nine = counts[values == -9].sum() > 1 and low >= 0 and 9 not in values

    prices = np.isin(np.round(100 * others) % 100, (90, 95, 99)).mean() > 0.5
    prices |= (others % 10 == 9).mean() > 0.5

    def is_code(value: float, count: int) -> bool:
        if -10 < value < 0:
            return bool(repeated_nine and values[0] <= -9)
        if abs(value) < 100 and (count < 2 or (value > 0 and len(others) > 25)):
            return bool(value < -98 and low >= 0)
        if value < 0:
            return bool(low >= 0 or low - value > max(high - low, 3 * step))
        return bool(not prices and value > 3 * reach and value - high > 3 * step)

    found = zip(values[usual].tolist(), counts[usual].tolist(), strict=True)
    return [value for value, count in found if is_code(value, count)]


def twin_powers(text: pl.Series, name: str) -> list[str]:
    """Return codes such as 1E3 and 10E2 that would become one number.

    1E3 and 1000 are taken for one number, unless the column's name says that it holds codes.
    """
    codes = text.alias("").str.to_uppercase().unique(maintain_order=True)
    if not re.search(CODE_NAME, name):
        codes = codes.filter(codes.str.contains("E"))
    numbers = codes.cast(pl.Float64, strict=False)
    repeated = numbers.filter(numbers.is_duplicated()).drop_nulls()
    return codes.filter(numbers == repeated[0]).to_list() if len(repeated) else []


def twin_sections(text: pl.Series, name: str, stored: bool) -> tuple[str | None, bool]:
    """Return a cell such as 10.1 that may be another code than 10.10, and whether it surely is.

    `stored` says that the file holds them as text, though it could have held numbers.
    """
    text = text.drop_nulls().alias("")
    if text.n_unique() > 10_000 or not text.str.contains(r"^[0-9.]+$").all():
        return None, False
    counts: dict[str, int] = dict(text.value_counts().iter_rows())
    twins = (c for c in sorted(counts) if re.fullmatch(r"\d+\.[1-9]", c) and f"{c}0" in counts)
    twin = next(twins, None)
    if twin is None or twin.startswith("0."):
        return None, False
    numbered = all(re.fullmatch(r"\d+\.[1-9]\d?", cell) for cell in counts)
    runs_up = all(f"{twin[:-1]}{minor}" in counts for minor in (7, 8, 9))
    if re.search(CODE_NAME, name) or (numbered and (stored or runs_up)):
        return twin, True
    recurring = len(counts) <= min(len(text) / 2, 200) and min(counts[twin], counts[twin + "0"]) > 1
    return twin if recurring and (numbered or stored) else None, False
