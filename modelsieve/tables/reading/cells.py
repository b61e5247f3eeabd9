"""What each cell of many columns of text can be, found for all of them at once.

The columns are laid end to end, so that 10,000 short ones cost what one long one does, and cells
that repeat are looked at once. A series here has an entry for each spelling, and `column` and
`mask` spread it over the cells. Masks have the shape (columns, rows).
"""

from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.schemas.reading import DecimalMark
from modelsieve.tables.reading import spelling
from modelsieve.tables.reading.codes import without

Mask = NDArray[np.bool_]
_ANNOTATED = r"^[<>≤≥~≈]? ?-?[0-9]+[.,][0-9]+ ?[^0-9]{0,3}$"
_SIGNED_DIGITS = r"^[+-]?[0-9.,]*[0-9][.,]?(?:[eE][+-]?[0-9]+)?$"


class Cells:
    """Cells holds columns of text of one length, and finds what each cell can be."""

    def __init__(self, columns: list[pl.Series], missing: list[str]) -> None:
        self.shape = (len(columns), len(columns[0]))
        self._columns, self._missing = columns, missing

    @cached_property
    def text(self) -> pl.Series:
        """Return the spellings without padding, null where empty or declared missing."""
        return without(self._encoded[0].str.strip_chars(spelling.PADDING), ["", *self._missing])

    def column(self, of: pl.Series, index: int) -> pl.Series:
        """Spread a series of spellings over the cells of one column."""
        rows, codes = self.shape[1], self._encoded[1]
        return of.slice(index * rows, rows) if codes is None else of.gather(codes[index])

    def at(self, column: int, row: int) -> str:
        return str(self.column(self.text, column)[row])

    def mask(self, flags: pl.Series) -> Mask:
        """Spread a flag for each spelling over all cells."""
        return self._spread(flags.fill_null(False).to_numpy())

    def matches(self, pattern: str) -> Mask:
        return self.mask(self.bare.str.contains(pattern))

    def among(self, words: list[str]) -> Mask:
        """Mark the cells that are one of these lower-case words."""
        return self._odd_mask(self._odd_lowered.is_in(words))

    @cached_property
    def missing(self) -> Mask:
        flagged = self._odd_mask(self._odd_lowered.str.contains(spelling.FLAGGED_MISSING))
        return self.mask(self.text.is_null()) | self.among(spelling.MISSING_VALUE) | flagged

    @cached_property
    def infinite(self) -> Mask:
        return self.among(spelling.INFINITE)

    @cached_property
    def under_point(self) -> Mask:
        """Mark the cells that are numbers if the decimal mark is a point."""
        return self.matches(spelling.NUMBER["."])

    @cached_property
    def under_comma(self) -> Mask:
        return self.matches(spelling.NUMBER[","])

    @cached_property
    def number(self) -> Mask:
        return self.under_point | self.under_comma

    @cached_property
    def units(self) -> pl.Series:
        return self._with_odd(self.text.clear(len(self.text)), "unit")

    @cached_property
    def flags(self) -> pl.Series:
        return self._with_odd(self.text.clear(len(self.text)), "flag")

    @cached_property
    def bare(self) -> pl.Series:
        """Return the spellings with ASCII digits, the sign first, and no unit, flag or spaces."""
        return self._with_odd(self.text, "cell")

    @cached_property
    def absent_text(self) -> Mask:
        return self.mask(self.text.is_in(spelling.MISSING_TEXT))

    @cached_property
    def marked_missing(self) -> Mask:
        return self.missing & self.mask(self.text.is_not_null())

    @cached_property
    def truths(self) -> tuple[Mask, Mask]:
        return self.among(spelling.TRUE), self.among(spelling.FALSE)

    @cached_property
    def has_unit(self) -> Mask:
        return self.mask(self.units.is_not_null()) & self.number

    @cached_property
    def has_comma(self) -> Mask:
        return self.matches(",")

    @cached_property
    def dash(self) -> Mask:
        return self.among(spelling.DASHES)

    @cached_property
    def zero(self) -> Mask:
        return self.matches("^0$")

    @cached_property
    def code(self) -> Mask:
        return self.mask(self.text.str.contains(spelling.CODE))

    @cached_property
    def power_code(self) -> Mask:
        return self.mask(self.text.str.contains(spelling.POWER_CODE))

    @cached_property
    def unusual(self) -> Mask:
        """Mark the cells that are not a number or a date as a stored table would write it."""
        return self.mask(~self.text.str.contains(spelling.USUAL))

    @cached_property
    def whole(self) -> Mask:
        return self.matches(spelling.WHOLE)

    @cached_property
    def either(self) -> Mask:
        """Mark the cells that are a different number under each decimal mark."""
        return self.matches(spelling.EITHER_MARK)

    @cached_property
    def accounting(self) -> Mask:
        """Mark the negative numbers that are written as (12) or 12-."""
        written_so = self.mask(self.text.str.contains(r"^[(（].*[)）]$|[0-9][^0-9]*-$"))
        return written_so & self.matches("^-")

    @cached_property
    def flagged(self) -> Mask:
        return self.mask(self.flags.is_not_null()) & self.number

    @cached_property
    def annotated(self) -> Mask:
        """Mark the fractions with some other sign before or after them, such as <0.5."""
        return self.mask(self.text.str.contains(_ANNOTATED)) & ~self.number

    @cached_property
    def may_be_sections(self) -> Mask:
        """Say for each column whether it has cells like both 10.1 and 10.10."""
        short, long = (self.matches(rf"^[0-9]+\.[1-9]{end}$") for end in ("", "0"))
        return np.asarray(short.any(axis=1) & long.any(axis=1))

    def values(self, mark: DecimalMark) -> NDArray[np.float64]:
        text = self.bare.str.replace_all("," if mark == "." else ".", "", literal=True)
        if mark == ",":
            text = text.str.replace(",", ".", literal=True)
        return self._spread(text.cast(pl.Float64, strict=False).to_numpy())

    @cached_property
    def _encoded(self) -> tuple[pl.Series, NDArray[np.uint32] | None]:
        """Return the spellings, and which of them each cell has.

        Where few repeat, each cell is its own spelling, and there are no codes.
        """
        cells = pl.concat(self._columns, rechunk=True).alias("")
        if 10 * cast(int, cells.approx_n_unique()) > len(cells):
            return cells, None
        cells = cells.fill_null("")
        spellings = cells.unique()
        codes = cells.cast(pl.Enum(spellings)).to_physical().to_numpy()
        return spellings, codes.reshape(self.shape)

    def _spread(self, values: NDArray[Any]) -> NDArray[Any]:
        codes = self._encoded[1]
        return values.reshape(self.shape) if codes is None else values.take(codes)

    @cached_property
    def _odd(self) -> NDArray[np.intp]:
        """Return the positions of the few spellings that are more than digits and marks."""
        return np.flatnonzero(~self.text.str.contains(_SIGNED_DIGITS).fill_null(True).to_numpy())

    def _odd_mask(self, flags: pl.Series) -> Mask:
        found = np.zeros(len(self.text), bool)
        found[self._odd] = flags.to_numpy()
        return self._spread(found)

    @cached_property
    def _odd_lowered(self) -> pl.Series:
        return self.text.gather(self._odd).str.to_lowercase()

    @cached_property
    def _tidied(self) -> tuple[NDArray[np.intp], pl.DataFrame]:
        odd = self.text.gather(self._odd)
        has_digit = odd.str.contains("[0-9０-９]")
        return self._odd[has_digit.to_numpy()], _tidy(odd.filter(has_digit))

    def _with_odd(self, plain: pl.Series, part: str) -> pl.Series:
        """Return `plain` with one `part` of the tidied spellings in the places of the odd ones."""
        places, tidied = self._tidied
        if not len(places):
            return plain
        order = np.arange(len(plain))
        order[places] = len(plain) + np.arange(len(places))
        return pl.concat([plain, tidied[part]], rechunk=True).gather(order)


def _tidy(cells: pl.Series) -> pl.DataFrame:
    """Split each cell into its number, its unit and its flag."""
    if cells.is_empty():
        return pl.DataFrame()
    cell, found = pl.col("cell"), pl.col("found").struct
    unit = pl.coalesce(cell.str.extract(spelling.UNIT, 1), cell.str.extract(spelling.UNIT, 2))
    signed = (
        cell.str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"^([^-+].*?) ?-$", "-${1}")
        .str.replace(rf"^([-+]?)(?:{spelling.CURRENCY})\s*", "${1}")
        .str.replace(rf"\s*(?:{spelling.CURRENCY}|{spelling.MEASURE})$", "")
    )
    joined = cell.str.replace_all(spelling.GROUP_SPACE, "")
    return (
        cells.to_frame("cell")
        .lazy()
        .select(cell.str.replace_many(spelling.NARROWED))
        .select(cell, found=cell.str.extract_groups(spelling.FLAGGED))
        .select(cell=pl.coalesce(found[0], found[2], cell), flag=pl.coalesce(found[1], found[3]))
        .select(signed, pl.col("flag").str.strip_chars(), unit=unit)
        .with_columns(cell=pl.when(cell.str.contains(spelling.SPACED)).then(joined).otherwise(cell))
        .collect()
    )
