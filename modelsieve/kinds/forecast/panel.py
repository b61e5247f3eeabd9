"""A table in long form as arrays of periods by units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from modelsieve.design import Encoding, apply_encoding
from modelsieve.design.candidates import finer_parts
from modelsieve.design.encoding import learn_encoding
from modelsieve.errors import InputError
from modelsieve.kinds.prune.outcome import rules_of
from modelsieve.schemas.forecast import ForecastSpec
from modelsieve.schemas.terms import Log, column_of, parts
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.prune import MIN_ROWS
from modelsieve.stats.panel.backtest import STANDALONE
from modelsieve.stats.panel.calendar import Calendar
from modelsieve.stats.panel.predictors import MOST_COLUMNS
from modelsieve.stats.panel.regression import Recipe
from modelsieve.stats.panel.season_length import season_length
from modelsieve.tables.columns import column_type, numbers, unnamed
from modelsieve.tables.keys import as_labels, read_keys
from modelsieve.tables.periods import Period, Periods, read_periods
from modelsieve.tables.periods.closed import closed_seasons
from modelsieve.tables.periods.text import MONTH_NAMES

LEAST_PERIODS = 3
# Days also repeat by the year, and hours by the week.
_LONG_CYCLES = {5: 260, 7: 364, 24: 168, 48: 336, 96: 672}


@dataclass(frozen=True)
class Panel:
    """A Panel lays a table out by period and unit.

    Its periods end at the last response. They start one before the first response, if the table has
    such a period. `rows` is each (period, unit)'s row of the table, or −1, and `future_rows` goes
    on from it for each step. A lone series' unit is null. `n_repeated` rows were left out
    of the table, for repeating an hour when the clocks went back.
    """

    spec: ForecastSpec
    table: pl.DataFrame
    units: pl.Series
    periods: Periods
    first: int
    rows: Ints
    future_rows: Ints
    n_repeated: int

    def period(self, t: int) -> Period:
        return self.periods.spell(self.first + t)

    def label(self, t: int) -> str:
        return self.periods.label(self.first + t)

    @cached_property
    def timeline(self) -> pl.DataFrame:
        """A table of each `period` and its `label`, on to the last one forecast."""
        span = range(len(self.rows) + self.spec.horizon)
        return pl.DataFrame(
            {"period": [*map(self.period, span)], "label": [*map(self.label, span)]}
        )

    @cached_property
    def y(self) -> Floats:
        values = numbers(self.table.get_column(column_of(self.spec.response)), "response")
        return np.append(values, np.nan)[self.rows]

    @cached_property
    def cycle(self) -> int:
        if self.spec.season_length:
            return self.spec.season_length
        counted = self.periods.step == "period" and self.periods.cycle == 1
        return season_length(self.y) if counted else self.periods.cycle

    @cached_property
    def calendar(self) -> Calendar:
        """The calendar's cycles, or those that usually go with the one named or found."""
        periods, span = self.periods, range(len(self.rows) + self.spec.horizon)
        if self.cycle != periods.cycle:
            return Calendar(self.cycle, _LONG_CYCLES.get(self.cycle, 1), np.zeros(len(span), bool))
        leap = np.array([periods.is_leap(self.first + t) for t in span])
        days = [periods.day_of(self.first + t) for t in span] if periods.day_of else []
        dates = np.array([100 * day.month + day.day for day in days]) if days else None
        return Calendar(self.cycle, periods.long_cycle, leap, dates)

    @cached_property
    def closed(self) -> Bools:
        """Whether each (step, unit) falls in a season in which it has long had no response."""
        cycle, leap = self.cycle, self.calendar.leap
        closed, slots = np.zeros(self.future_rows.shape, bool), np.cumsum(~leap, dtype=np.int64)
        seen = ~np.isnan(self.y) & ~leap[: len(self.y), None]
        for unit in np.flatnonzero((seen[1:] & ~seen[:-1]).sum(axis=0) > 1):
            seasons = closed_seasons(slots[: len(seen)][seen[:, unit]], cycle, lately=True)
            closed[:, unit] = seasons[slots[len(seen) :] % cycle]
        return closed

    @property
    def n_periods(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.y).all(axis=1)))

    @cached_property
    def encoding(self) -> Encoding:
        terms = self.spec.predictors or []
        names = {column_of(part) for term in terms for part in parts(term)}
        columns = {name: unnamed(self.table.get_column(name)).drop_nulls() for name in names}
        return learn_encoding(terms, columns, intercept=True)

    @cached_property
    def x(self) -> Floats:
        """The predictors, as (periods, units, columns)."""
        return self._encoded[self.rows]

    @cached_property
    def future(self) -> Floats:
        """The predictors that the table gives for each step, as (steps, units, columns)."""
        return self._encoded[self.future_rows]

    @cached_property
    def suitable_columns(self) -> Ints:
        """The columns that suit a regression within each unit.

        The response's own past is in that model already. Many units without seasons are served by
        the pooled model instead, unless future values are given.
        """
        response, encoding = column_of(self.spec.response), self.encoding
        others = [
            t for t, term in enumerate(encoding.terms) if response not in (v.column for v in term)
        ]
        columns = encoding.columns(others)
        pooled = self.cycle == 1 and len(self.units) >= MIN_ROWS
        if self.spec.method in STANDALONE or (pooled and np.isnan(self.future[..., columns]).all()):
            return columns[:0]
        return columns

    @property
    def own_columns(self) -> Ints:
        """The columns that each unit's own regression tries."""
        columns = self.suitable_columns
        return columns if len(columns) <= MOST_COLUMNS else columns[:0]

    @cached_property
    def _encoded(self) -> Floats:
        """The predictors in the table's rows and one empty row. A gap empties only its own term."""
        encoding = self.encoding
        x = np.full((encoding.n_columns, self.table.height + 1), np.nan)
        for term, start in enumerate(encoding.starts[:-1]):
            design = apply_encoding(encoding.subset([term]), self.table)
            x[start : start + design.n_columns, design.rows] = design.x.T
        return x.T

    @property
    def recipe(self) -> Recipe:
        """How to prune. As in `prune`, only a column that enters as itself, and once, may get a
        log.
        """
        terms = self.spec.predictors or []
        uses = [column_of(part) for term in terms for part in parts(term)]
        loggable = [
            isinstance(term, str)
            and uses.count(term) == 1
            and column_type(self.table.get_column(term)) == "number"
            for term in terms
        ]
        owners = self.encoding.owners
        return Recipe(
            rules=rules_of(self.spec),
            log_ratio=self.spec.log_ratio,
            log_response=isinstance(self.spec.response, Log),
            loggable=np.array(loggable, bool)[owners],
            owners=owners,
            parents=self.encoding.parents,
        )


def read_panel(spec: ForecastSpec, table: pl.DataFrame) -> Panel:
    """Lay the table out as a panel, or refuse periods that cannot be forecast."""
    twice = _hour_repeated(spec, table)
    table = table.filter(~twice) if twice.any() else table
    answered = ~np.isnan(numbers(table.get_column(column_of(spec.response)), "response"))
    periods = read_periods(_period_column(table, spec.period, spec.unit), "period")
    keys = read_keys(None if spec.unit is None else table.get_column(spec.unit), periods, "unit")
    seen = np.unique(periods.position[answered])
    if len(seen) < LEAST_PERIODS:
        raise InputError(
            f"period: a forecast needs a response in at least {LEAST_PERIODS} periods, but "
            f"column {column_of(spec.response)!r} has values in {len(seen)} of column "
            f"{spec.period!r}."
        )
    gaps = np.diff(seen)
    if gaps.min() > 1 or seen[-1] - seen[0] > 10 * len(seen):
        at = gaps.argmax()
        raise InputError(
            f"period: the periods with a response in column {spec.period!r} are not evenly "
            f"spaced: one step is from {periods.spell(seen[at])} to {periods.spell(seen[at] + 1)}"
            f", but the next with a response is {periods.spell(seen[at + 1])}. Correct that "
            "period, or keep only evenly spaced ones."
        )
    first = max(int(seen[0]) - 1, 0)
    t = periods.position - first
    inside = np.flatnonzero((t >= 0) & (periods.position <= seen[-1] + spec.horizon))
    shape = (int(seen[-1]) - first + 1, len(keys.units))
    if shape[0] * shape[1] > max(50 * table.height, 1_000_000):
        raise InputError(
            f"unit: column {spec.unit!r} has {shape[1]:,} units over {shape[0]:,} periods, but "
            f"the table has only {table.height:,} rows. Name the column whose values repeat in "
            "each period."
        )
    rows = np.full((shape[0] + spec.horizon, shape[1]), -1)
    rows[t[inside], keys.unit[inside]] = inside
    units = pl.Series([None], dtype=pl.String) if spec.unit is None else as_labels(keys.units)
    return Panel(
        spec, table, units, periods, first, rows[: shape[0]], rows[shape[0] :], int(twice.sum())
    )


def _hour_repeated(spec: ForecastSpec, table: pl.DataFrame) -> pl.Series:
    """Mark the second pass through an hour of the night, as when clocks go back once a year."""
    times = unnamed(table.get_column(spec.period))
    none = pl.repeat(False, table.height, eager=True)
    if times.dtype != pl.Datetime:
        return none
    units = none if spec.unit is None else unnamed(table.get_column(spec.unit))
    keys = pl.DataFrame({"unit": units, "time": times})
    passes = keys.select(pl.int_range(pl.len()).over("unit", "time")).to_series()
    hours = times.filter(passes > 0).dt.truncate("1h").unique()
    at_night = hours.dt.hour().is_in([23, 0, 1, 2, 3]).all()
    by_the_hour = times.dt.hour().n_unique() > 2
    yearly = hours.dt.year().is_unique().all()
    return passes == 1 if at_night and by_the_hour and yearly and not (passes > 1).any() else none


_PARTS = ("year", "quarter", "month", "week", "day", "hour")
_IN_WORDS = {
    "month": rf"(?i)^(({'|'.join(MONTH_NAMES)})\.?|\d\d?月)$",
    "quarter": "(?i)^q[1-4]$",
}
# How a period is written from its year and these parts.
_DIVISIONS = {
    ("quarter",): "{}Q{}",
    ("month",): "{}-{}",
    ("week",): "{}-W{}",
    ("month", "day"): "{}-{}-{}",
}


def _period_column(table: pl.DataFrame, period: str, unit: str | None) -> pl.Series:
    """Return the column of periods, with a year and its parts joined if neither serves alone."""
    named, parts = table.get_column(period), calendar_parts(table, period)
    units = [] if unit is None else [table.get_column(unit)]
    in_words = _part_in_words(named)
    if in_words == "month" and "year" not in parts:
        raise InputError(
            f"period: column {period!r} holds months without their years. Add a column named "
            "year, or write the periods as Jan 2019."
        )
    if "year" not in parts:
        return named
    by_year = pl.DataFrame({"year": parts["year"], "part": named}).sort("year", "part")
    restarts = named.dtype.is_numeric() and not by_year["part"].is_sorted()
    if not (in_words or restarts or _repeats([named, *units])):
        return named
    if (years := parts["year"]).has_nulls():
        row = years.is_null().arg_true()[0] + 1
        raise InputError(f"period: column {years.name!r} is empty in row {row}. Fill it in.")
    for names, form in _DIVISIONS.items():
        own = [parts[name] for name in names if name in parts]
        if len(own) == len(names) and not _repeats([years, *own, *units]):
            if names == ("month",):
                _refuse_fiscal_years(years, own[0], units)
            return _written(years, own, form).alias(period)
    # The repeated rows are then refused by their whole period.
    return _written(years, [named], "").alias(period) if in_words else named


def _refuse_fiscal_years(years: pl.Series, months: pl.Series, units: list[pl.Series]) -> None:
    """Refuse years that go on from December into January, which would be joined out of order."""
    text = unnamed(months).cast(pl.String).str.to_lowercase()
    turns = text.str.contains(r"^(0?1\b|1月|jan)") & text.shift().str.contains("^(12|dec)")
    for column in map(unnamed, units):
        turns &= column == column.shift()
    same_year = (unnamed(years) == unnamed(years).shift()).filter(turns)
    if len(same_year) > 1 and same_year.all():
        raise InputError(
            f"period: column {years.name!r} seems to hold fiscal years, since it stays the same "
            f"from December to January, as in row {turns.arg_true()[0] + 1}. Give each month its "
            "calendar year."
        )


def _part_in_words(column: pl.Series) -> str | None:
    """Return `month` or `quarter` if a column holds those without years, as `Jan` and `Q3` are."""
    if column.dtype != pl.String or not column.count():
        return None
    values = unnamed(column).drop_nulls().unique()
    return next((part for part, form in _IN_WORDS.items() if values.str.contains(form).all()), None)


def calendar_parts(table: pl.DataFrame, period: str) -> dict[str, pl.Series]:
    """Return the columns of the year, quarter, month, week and day, if `period` is one of them."""
    column = table.get_column(period)
    in_words = _part_in_words(column)
    if not in_words and not finer_parts(period, _PARTS):
        return {}
    # A column is named as the part that has the same finer parts.
    part_of = {tuple(finer_parts(part, _PARTS)): part for part in _PARTS[:-1]}
    parts = {in_words: column} if in_words else {}
    for name in [period, *table.columns]:
        other = table.get_column(name)
        if part := part_of.get(tuple(finer_parts(name, _PARTS))) or _part_in_words(other):
            parts.setdefault(part, other)
    return parts


def _repeats(columns: list[pl.Series]) -> bool:
    keys = pl.DataFrame({str(k): unnamed(column) for k, column in enumerate(columns)})
    return keys.n_unique() < keys.height


def _written(years: pl.Series, parts: list[pl.Series], form: str) -> pl.Series:
    def text(column: pl.Series, digits: int = 0) -> pl.Series:
        whole = column.cast(pl.Int64, strict=False) if column.dtype.is_numeric() else column
        return unnamed(whole).cast(pl.String).str.zfill(digits)

    if len(parts) == 1 and not parts[0].dtype.is_numeric():  # "March 2019" or "Q3 2019"
        if unnamed(parts[0]).str.ends_with("月").all():
            return text(years) + "年" + text(parts[0])
        return text(parts[0]).str.strip_suffix(".") + " " + text(years)
    digits = 1 if "Q" in form else 2
    return pl.select(pl.format(form, text(years), *(text(p, digits) for p in parts))).to_series()
