"""What the two kinds that work on a table of indicators, `index` and `screen`, share."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.schemas.base import DatasetSpec, Result

Normalize = Literal["mean", "minmax", "initial"]
Label = int | float | str
Names = Annotated[list[str], Field(max_length=20_000)]


class IndicatorSpec(DatasetSpec):
    indicators: Annotated[Names, Field(min_length=1)] | None = None
    """Numeric columns. By default all that have no other role."""
    label: str | None = None
    """The column that names the rows: years, say, or with `period` the units."""
    period: str | None = None
    """For rows that are units in periods, the column of periods."""
    normalize: Normalize | None = None
    """Divide each column by its `mean` or its `initial` value, which need positive data, or map
    it to [0, 1] by `minmax`. Null is `mean` where the data are positive, and else `minmax`."""
    lower_is_better: Names = Field(default_factory=list)
    """Indicators to reverse first, by mirroring them within their own range."""
    missing: Literal["refuse", "drop_rows", "drop_indicators"] = "refuse"
    """What to do about an empty cell. Wholly empty rows and indicators are always left out."""


class IndicatorResult(Result):
    n_rows: int
    """The rows used."""
    n_dropped: int
    """The rows left out for missing values."""
    dropped: list[str]
    """The indicators set aside."""
    dropped_reasons: dict[str, str]
    """Why each of them was."""
    reversed: list[str] | None = None
    """The columns that `lower_is_better` reversed. Weights and degrees are of the reversed columns,
    and correlations of the columns as given. Null in older jobs, where those are reversed too."""
