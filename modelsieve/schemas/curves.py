"""These options say where a table holds its curves."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from modelsieve.schemas.base import Request
from modelsieve.schemas.forms import ANY, NUMBERS, Columns, option
from modelsieve.schemas.terms import ColumnName

MAX_POINTS = 20_000

RANGE, WIDE, LONG = "A run of columns", "Chosen columns", "A row per reading"

Transform = Literal["none", "log", "derivative", "second_derivative", "log_hazard"]
Estimator = Literal["dense", "filled", "pace"]
Point = Annotated[float, Field(ge=-1e30, le=1e30)]


class CurveSource(Request):
    """A wide table has a row per curve: give `columns`, or `first` and `last`. A long table has a
    row per reading: give `id`, `t` and `value`. An empty cell is a point that was not read."""

    columns: list[ColumnName] | None = option(
        "Columns of readings",
        None,
        min_length=2,
        max_length=MAX_POINTS,
        columns=Columns(NUMBERS.types, input=True),
        group="main",
        layout=WIDE,
    )
    """Wide: the columns that hold the readings."""
    first: ColumnName | None = option(
        "First reading", None, columns=NUMBERS, group="main", layout=RANGE
    )
    """Wide: short for `columns`, which are then those from `first` to `last` in the table."""
    last: ColumnName | None = option(
        "Last reading", None, columns=NUMBERS, group="main", layout=RANGE
    )
    """Wide: the last column of the readings."""
    grid: list[Point] | None = option(
        "Where each column was read", None, min_length=2, max_length=MAX_POINTS, unset="1, 2, 3, …"
    )
    """Wide: where each column was read, in any order. By default 1, 2, 3, ..., and charts then
    show the wavelengths, dates or other numbers in the columns' names."""
    span: list[Point] | None = option(
        "First and last point", None, min_length=2, max_length=2, unset="1 to the number of columns"
    )
    """Wide: short for an evenly spaced `grid`, as its first and last points."""
    label: ColumnName | None = option("Curve names", None, columns=ANY, unset="Automatic")
    """Wide: a column that names the curves in tables and charts. By default the first of text
    that all differs, or else one of ids."""
    id: ColumnName | None = option(
        "Curve", None, columns=Columns(input=True), group="main", layout=LONG
    )
    """Long: the column that says which curve a reading belongs to."""
    t: ColumnName | None = option(
        "Point or time",
        None,
        columns=Columns(("number", "date"), input=True),
        group="main",
        layout=LONG,
    )
    """Long: the column that says where it was read. A date counts days since 1970."""
    value: ColumnName | None = option(
        "Reading", None, columns=Columns(NUMBERS.types, input=True), group="main", layout=LONG
    )
    """Long: the column of readings."""
    transform: Transform | None = option("Transform", "none", labels={"log": "Logarithm"})
    """Applied first. `log_hazard` is for shares or counts in bands, such as ages: the grid gives
    the bands' lower edges, and the last band, which is open, is dropped."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = {name for name, value in self if value is not None} - {"transform"}
        wide = given - {"grid", "span", "label"} in ({"columns"}, {"first", "last"})
        if {"id", "label"} <= given:
            raise ValueError("`id` names the curves of a long table, so leave out `label`")
        if not wide and given != {"id", "t", "value"}:
            raise ValueError(
                "give `columns`, or `first` and `last`, for a row per curve; or `id`, `t` and "
                f"`value` for a row per reading. Given were: {', '.join(sorted(given)) or 'none'}"
            )
        if {"grid", "span"} <= given:
            raise ValueError("give `grid` or `span`, not both")
        return self
