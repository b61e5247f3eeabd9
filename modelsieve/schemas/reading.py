"""Options of an upload. Each overrides something that the reader otherwise works out."""

from typing import Literal

from pydantic import Field

from modelsieve.schemas.base import Request

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


class ReadOptions(Request):
    """How to read an uploaded file. Most files need none of these."""

    sheet: str | None = Field(None, max_length=200)
    """A workbook's sheet, by name or by number from 1, or a MATLAB file's variable.
    The default is the first sheet that holds a table."""
    encoding: str | None = Field(None, max_length=40)
    """The text encoding, such as `utf-8`, `gbk` or `windows-1252`."""
    delimiter: str | None = Field(None, min_length=1, max_length=10)
    """The character between cells, or `tab`, `space`, `comma`, `semicolon` or `pipe`."""
    decimal: DecimalMark | None = None
    """The decimal mark. The other of the two is then the thousands separator."""
    header_row: int | None = Field(None, ge=0, le=1_000_000)
    """The row that holds the column names, from 1, empty rows included. 0 means no header."""
    transpose: bool = False
    """Read a file that has one variable a row, with the names in its first column."""
    date_order: DateOrder | None = None
    """Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`)."""
    latest_year: int | None = Field(None, ge=100, le=9999)
    """The latest year that a two-digit year can mean: with 2030, `31` is 1931."""
    missing: str | None = Field(None, max_length=1000)
    """More cell values that mean missing, separated by `|`, such as `-999|refused`."""
    missing_codes: bool = True
    """Read as missing the usual codes, such as -999, where they lie far from all other values."""
    text: str | None = Field(None, max_length=10_000)
    """Columns to keep as text whatever they hold, separated by `|`."""
    dash: Literal["missing", "zero"] | None = None
    """What a lone `-` among numbers means. The default is `missing`, unless the file says that
    it follows the convention of writing zero so."""
    trailing_minus: Literal["negative", "bound"] | None = None
    """Whether `18-` is minus 18, or 18 or less and so read as 18."""
    value_labels: bool = True
    """In Stata and SPSS files, read a column whose every value has a label as those labels."""

    @property
    def missing_values(self) -> list[str]:
        return _items(self.missing)

    @property
    def text_columns(self) -> list[str]:
        return _items(self.text)


def _items(joined: str | None) -> list[str]:
    return [item.strip() for item in (joined or "").split("|") if item.strip()]
