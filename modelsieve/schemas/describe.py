"""These are the spec and the result of `describe`."""

from typing import Literal, Self

from pydantic import model_validator

from modelsieve.schemas.base import DatasetSpec, Number, Request, Result
from modelsieve.schemas.forms import ANY, NUMBERS, UNDATED, option
from modelsieve.schemas.terms import MAX_TERMS, ColumnName, Event, PlainResponse
from modelsieve.schemas.vetting import WildCells


class Interval(Request):
    """A range of a numeric column, ends included."""

    column: ColumnName = option("Column", columns=NUMBERS)
    """The column."""
    lower: float | None = option("From", None, group="main", unset="No limit")
    """The lower end; null for none."""
    upper: float | None = option("To", None, group="main", unset="No limit")
    """The upper end; null for none."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower > self.upper:
            raise ValueError(f"lower ({self.lower:g}) is above upper ({self.upper:g}). Swap them")
        return self


class DescribeSpec(DatasetSpec):
    """Summarise columns: their centre, spread and shape, and how they move together."""

    kind: Literal["describe"] = "describe"
    columns: list[ColumnName] | None = option(
        "Columns",
        None,
        min_length=1,
        max_length=MAX_TERMS,
        columns=ANY,
        group="main",
        unset="Every column",
    )
    """The columns to summarise; by default all. Those of `intervals` and `response` are added.
    A boolean counts as 0 or 1."""
    intervals: list[Interval] = option("Ranges to count", [], max_length=1_000)
    """Ranges whose probability under a fitted normal is set beside their observed share."""
    response: PlainResponse | None = option(
        "Response", None, columns=UNDATED, group="main", unset="None"
    )
    """Numbers to plot the other columns against, labels to compare them by, or a time with a
    status, which gets its Kaplan–Meier curve."""
    event: Event | None = option(
        "Status that marks the event", None, values_of="response", unset="Automatic"
    )
    """For a time with a status, as in `fit`."""


class Counted(Result):
    n: int
    """The values present."""
    n_missing: int
    """The empty cells."""
    n_distinct: int
    """The different values."""


class NumberSummary(Counted):
    mean: Number = None
    """The arithmetic mean."""
    median: Number = None
    """The middle value."""
    mode: Number = None
    """The most frequent value; of several, the smallest."""
    variance: Number = None
    """With n − 1."""
    sd: Number = None
    """The standard deviation, with n − 1."""
    min: Number = None
    """The smallest value."""
    q1: Number = None
    """The first quartile, by linear interpolation."""
    q3: Number = None
    """The third quartile."""
    max: Number = None
    """The largest value."""
    skewness: Number = None
    """Adjusted for sample size (G1)."""
    kurtosis: Number = None
    """Excess kurtosis, adjusted for sample size (G2)."""
    lower_whisker: Number = None
    """The smallest value within 1.5 interquartile ranges of the quartiles."""
    upper_whisker: Number = None
    """The largest such value."""
    n_outliers: int = 0
    """The values beyond the whiskers."""


class TextSummary(Counted):
    mode: str | None
    """The most frequent value; of several, the first in sorted order."""
    counts: dict[str, int]
    """The 20 most frequent values, by falling count."""


class DateSummary(Counted):
    min: str | None
    """The earliest, in ISO 8601."""
    max: str | None
    """The latest."""


class Strongest(Result):
    column: str | None
    """The other column with the largest |r|; null if no correlation exists."""
    r: Number
    """The correlation."""
    n: int
    """The rows that have both."""


class IntervalShare(Result):
    column: str
    """The column."""
    lower: Number
    """The lower end, as asked."""
    upper: Number
    """The upper end, as asked."""
    normal: Number
    """The probability under a normal with the column's mean and sd."""
    empirical: Number
    """The share of the column's values inside."""


class Survival(Result):
    n_rows: int
    """The rows that have a time and a status."""
    n_events: int
    """Those whose event was seen."""
    median: Number
    """The time by which half have had the event, by Kaplan and Meier; null if half never do."""
    lower: Number
    """The lower end of its 95% interval."""
    upper: Number
    """The upper end; null if it lies beyond the study."""


class Description(WildCells):
    """Table `histograms` has the bins of every numeric column."""

    n_rows: int
    """The table's rows."""
    columns: dict[str, NumberSummary]
    """The numeric and boolean columns."""
    categories: dict[str, TextSummary]
    """The text columns."""
    dates: dict[str, DateSummary]
    """The date columns."""
    correlation: dict[str, dict[str, Number]]
    """Pearson's r, for each pair on the rows that have both."""
    covariance: dict[str, dict[str, Number]]
    """With n − 1, on the same rows."""
    strongest_correlation: dict[str, Strongest]
    """Each column's closest partner."""
    intervals: list[IntervalShare]
    """In the order asked."""
    survival: Survival | None = None
    """Set where the response is a time with a status. Table `survival` has its curve."""
