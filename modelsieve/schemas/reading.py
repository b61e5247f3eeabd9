"""These are an upload's options. Each overrides something that the reader would work out."""

from typing import Literal

from modelsieve.schemas.base import Request
from modelsieve.schemas.forms import option

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


class ReadOptions(Request):
    """How to read an uploaded file. Most files need none of these."""

    sheet: str | None = option("Sheet", None, max_length=200, group="main", unset="The first table")
    """A workbook's sheet, by name or by number from 1, or a MATLAB file's variable.
    The default is the first sheet that holds a table."""
    encoding: str | None = option(
        "Text encoding", None, max_length=40, group="main", unset="Automatic"
    )
    """The text encoding, such as `utf-8`, `gbk` or `windows-1252`."""
    delimiter: str | None = option(
        "Between cells", None, min_length=1, max_length=10, group="main", unset="Automatic"
    )
    """The character between cells, or `tab`, `space`, `comma`, `semicolon` or `pipe`."""
    decimal: DecimalMark | None = option(
        "Decimal mark",
        None,
        group="main",
        unset="Automatic",
        labels={".": "Point: 1.5", ",": "Comma: 1,5"},
    )
    """The decimal mark. The other of the two is then the thousands separator."""
    header_row: int | None = option(
        "Row of column names",
        None,
        ge=0,
        le=1_000_000,
        group="main",
        unset="Automatic",
        labels={0: "None"},
    )
    """The row that holds the column names, from 1, empty rows included. 0 means no header."""
    transpose: bool = option("Variables are in rows", False, group="main")
    """Read a file that has one variable a row, with the names in its first column."""
    date_order: DateOrder | None = option(
        "Order in dates", None, unset="Automatic", labels={"dmy": "Day first", "mdy": "Month first"}
    )
    """Whether 01/02/2024 has the day first (`dmy`) or the month first (`mdy`)."""
    latest_year: int | None = option(
        "Latest two-digit year", None, ge=100, le=9999, unset="Automatic"
    )
    """The latest year that a two-digit year can mean: with 2030, `31` is 1931."""
    missing: str | None = option("Values that mean missing", None, max_length=1000)
    """More cell values that mean missing, separated by `|`, such as `-999|refused`."""
    missing_codes: bool = option("Read codes such as -999 as missing", True)
    """Read as missing the usual codes, such as -999, where they lie far from all other values."""
    text: str | None = option("Columns to keep as text", None, max_length=10_000)
    """Columns to keep as text whatever they hold, separated by `|`."""
    dash: Literal["missing", "zero"] | None = option("A lone dash means", None, unset="Automatic")
    """What a lone `-` among numbers means. The default is `missing`, unless the file says that
    it follows the convention of writing zero so."""
    trailing_minus: Literal["negative", "bound"] | None = option(
        "A trailing minus means",
        None,
        unset="Automatic",
        labels={"negative": "A negative number", "bound": "This or less"},
    )
    """Whether `18-` is minus 18, or 18 or less and so read as 18."""
    times: Literal["local", "utc"] | None = option(
        "Times with a zone", None, unset="Automatic", labels={"local": "Local time", "utc": "UTC"}
    )
    """Whether times with a zone keep their local time or become UTC. By default those of one zone
    keep it."""
    value_labels: bool = option("Use value labels", True)
    """In Stata and SPSS files, read a column whose every value has a label as those labels."""

    @property
    def missing_values(self) -> list[str]:
        return _items(self.missing)

    @property
    def text_columns(self) -> list[str]:
        return _items(self.text)

    def reading_as_missing(self, *values: str) -> dict[str, str]:
        """Return the option that adds these to the values that mean missing."""
        return {"missing": "|".join([*self.missing_values, *values])}

    def keeping_as_text(self, column: str) -> dict[str, str]:
        """Return the option that adds this to the columns that are kept as text."""
        return {"text": "|".join([*self.text_columns, column])}


def _items(joined: str | None) -> list[str]:
    return [item.strip() for item in (joined or "").split("|") if item.strip()]
