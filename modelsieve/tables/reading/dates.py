"""Reading a column of text as dates."""

from datetime import timedelta

import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.reading import DateOrder, ReadOptions
from modelsieve.tables.periods.scale import latest_year
from modelsieve.tables.periods.text import MONTH_NAMES
from modelsieve.tables.reading import spelling
from modelsieve.words import shown

_PARTS = "year month day name first next hour minute second fraction half zone".split()  # noqa: SIM905
_ISO_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = r"[0-9:]{8}(?:\.[0-9]+)?(?:Z|[+-][0-9]{2}:[0-9]{2})?$"
_ISO = {
    f"{_ISO_DAY}$": "%Y-%m-%d",
    f"{_ISO_DAY} {_ISO_TIME}": "%Y-%m-%d %H:%M:%S",
    f"{_ISO_DAY}T{_ISO_TIME}": "%Y-%m-%dT%H:%M:%S",
}


def read_dates(text: pl.Series, options: ReadOptions) -> tuple[pl.Series, list[str]]:
    """Return the dates, null where a cell is none, and what was decided about them."""
    for pattern, layout in _ISO.items():
        if text.head(20).str.contains(pattern).any():
            fits = text.str.contains(pattern)
            if not text.filter(~fits).str.contains(spelling.DATE).any():
                return _iso_dates(text.set(~fits.fill_null(True), None), layout, options)

    distinct = text.drop_nulls().unique(maintain_order=True)
    parts = _parts(distinct)
    notes = []
    if parts["first"].is_not_null().any():
        order = options.date_order or _order(parts, text.name)
        day, month = ("first", "next") if order == "dmy" else ("next", "first")
        parts = parts.with_columns(day=pl.coalesce("day", day), month=pl.coalesce("month", month))
        notes.append(f"Read dates with the {'day' if order == 'dmy' else 'month'} first")
    short = parts.filter(pl.col("year").str.len_bytes() == 2)
    latest = 0
    if short.height:
        latest = options.latest_year or _latest_year(short, text.name)
        years = latest - (latest - short["year"].cast(pl.Int64).to_numpy()) % 100
        notes.append(f"Read two-digit years as {years.min()} to {years.max()} (see latest_year)")
    moments, decisions = _zoneless(
        parts.select(_moment(latest)).to_series(), parts["zone"], options
    )
    dates = text.replace_strict(parts["cell"], moments, default=None)
    return _dates_if_whole(dates), notes + decisions


def _iso_dates(text: pl.Series, layout: str, options: ReadOptions) -> tuple[pl.Series, list[str]]:
    """Read ISO dates: with polars up to the seconds, and the rest once for each spelling."""
    moments = text.str.head(19).str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    ending = text.str.slice(19).replace("", None)
    if not ending.count():
        return _dates_if_whole(moments), []
    endings = ending.drop_nulls().unique()
    fraction = (
        endings.str.extract(r"\.([0-9]{1,6})").str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    )
    zone = endings.str.extract("([Z+-].*)")
    moments += ending.replace_strict(endings, fraction, default=0).cast(pl.Duration("us"))
    zones = ending.replace_strict(endings, zone, default=None)
    moments, decisions = _zoneless(moments, zones, options)
    return _dates_if_whole(moments), decisions


def _zoneless(
    moments: pl.Series, zones: pl.Series, options: ReadOptions
) -> tuple[pl.Series, list[str]]:
    """Apply `without_zone` to local times whose zones are written as text."""
    if not zones.count():
        return moments, []
    known = zones.drop_nulls().unique()
    clock = known.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    minutes = clock.sign() * (clock.abs() // 100 * 60 + clock.abs() % 100)
    offsets = zones.replace_strict(known, minutes * 60_000_000, default=0).cast(pl.Duration("us"))
    moments, decision = without_zone(moments, moments - offsets, options)
    return moments, [decision]


def without_zone(local: pl.Series, utc: pl.Series, options: ReadOptions) -> tuple[pl.Series, str]:
    """Choose between the local times and UTC, and say which was kept.

    Days and seasons follow the local clock, so it is kept where the rows have one zone, or the same
    times of day in several. Otherwise only UTC puts them in order.
    """
    keep_local = options.times == "local"
    if options.times is None and not local.equals(utc):
        offsets = (local - utc).drop_nulls().sort()
        one_zone = offsets[-1] - offsets[0] <= timedelta(hours=1)
        clocks, utc_clocks = (moments.drop_nulls().dt.time().n_unique() for moments in (local, utc))
        keep_local = one_zone or clocks < min(utc_clocks, 13)
    if keep_local:
        return local, "Kept the local time and dropped its zone"
    return utc, "Converted times to UTC"


def _latest_year(parts: pl.DataFrame, name: str) -> int:
    years = parts["year"].cast(pl.Int64)
    latest, sure = latest_year(years.unique().to_list())
    if not sure:
        row = (years - 50).abs().arg_min() or 0
        raise InputError.offering(
            f"latest_year: in column {shown(name)}, {shown(parts['cell'][row])} could be in "
            f"{1900 + years[row]} or in {2000 + years[row]}.",
            "Give the latest year that the dates can have, such as latest_year=2030.",
            *({"latest_year": year} for year in (1999, 2030, 2099)),
        )
    return latest


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Split each cell that is a date into the fields of its pattern."""
    found = [pl.DataFrame(schema=dict.fromkeys(["cell", *_PARTS], pl.String))]
    for pattern in spelling.DATES:
        matching = cells.filter(cells.str.contains(pattern)).alias("cell")
        if len(matching):
            found.append(matching.str.extract_groups(pattern).struct.unnest().hstack([matching]))
    return pl.concat(found, how="diagonal")


def _order(parts: pl.DataFrame, name: str) -> DateOrder:
    """Decide whether the day or the month comes first, or ask."""
    parts = parts.drop_nulls("first")
    first, second = parts["first"].cast(pl.Int64), parts["next"].cast(pl.Int64)
    days_first, months_first = (first > 12).sum(), (second > 12).sum()
    if days_first or months_first:
        return "dmy" if days_first >= months_first else "mdy"
    # Nobody writes the month first with points between the parts.
    open_cells = parts["cell"].filter((first != second) & ~parts["cell"].str.contains(r"^\d+\."))
    if open_cells.is_empty():
        return "dmy"
    raise InputError.offering(
        f"date_order: in column {shown(name)}, {shown(open_cells[0])} could have the day or the "
        "month first.",
        "Give date_order=dmy or date_order=mdy.",
        {"date_order": "dmy"},
        {"date_order": "mdy"},
    )


def _moment(latest_year: int) -> pl.Expr:
    def number(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Int64).fill_null(0)

    year, hour = number("year"), number("hour")
    short = pl.col("year").str.len_bytes() == 2
    year = pl.when(short).then(latest_year - (latest_year - year) % 100).otherwise(year)
    named = pl.col("name").str.head(3).str.to_lowercase()
    month = pl.coalesce("month", named.replace_strict(MONTH_NAMES, default=None).cast(pl.String))
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    stamp = pl.format(
        "{}-{}-{} {}:{}:{}.{}",
        *(year, month, "day"),
        *(hour, number("minute"), number("second"), pl.col("fraction").fill_null("0")),
    )
    return stamp.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)


def _dates_if_whole(moments: pl.Series) -> pl.Series:
    moments = moments.set(~moments.dt.year().is_between(1, 9999).fill_null(True), None)
    dates = moments.cast(pl.Date)
    return dates if (dates.cast(moments.dtype) == moments).all() else moments
