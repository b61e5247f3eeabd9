"""These options are shared by `index` and `screen`, which work on a table of indicators."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.options import Normalize
from modelsieve.schemas.base import DatasetSpec, Result
from modelsieve.schemas.forms import ANY, NUMBERS, Columns, option

Label = int | float | str
Names = Annotated[list[str], Field(max_length=20_000)]


class IndicatorSpec(DatasetSpec):
    indicators: Annotated[Names, Field(min_length=1)] | None = option(
        "Indicators", None, columns=NUMBERS, group="main", unset="Every suitable column"
    )
    """Numeric columns. By default all that are no ids and have no other role."""
    label: str | None = option("Row names", None, columns=ANY, group="main", unset="Automatic")
    """The column that names the rows: years, say, or with `period` the units."""
    period: str | None = option("Period", None, columns=ANY, group="main", unset="Automatic")
    """For rows that are units in periods, the column of periods."""
    normalize: Normalize | None = option(
        "Common scale",
        None,
        group="Tuning",
        unset="Automatic",
        labels={
            "mean": "Divide by the mean",
            "minmax": "From 0 to 1",
            "initial": "Divide by the first value",
        },
    )
    """Divide each column by its `mean` or its `initial` value, which need positive data, or map
    it to [0, 1] by `minmax`. Null is `mean` where the data are positive, and else `minmax`."""
    lower_is_better: Names = option(
        "Lower is better for",
        default_factory=list,
        columns=Columns(NUMBERS.types, among=("indicators", "references")),
        group="main",
    )
    """Indicators to reverse first, by mirroring them within their own range."""
    missing: Literal["refuse", "drop_rows", "drop_indicators"] = option(
        "Empty cells",
        "refuse",
        group="Rows",
        labels={
            "refuse": "Refuse them",
            "drop_rows": "Drop their rows",
            "drop_indicators": "Drop their indicators",
        },
    )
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
