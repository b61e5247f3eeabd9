"""Parquet and Arrow IPC files, with what pandas and Spark put in them."""

import io
import json
import re
from contextlib import suppress

import polars as pl

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.periods.counts import from_pandas
from modelsieve.tables.reading.dates import without_zone
from modelsieve.tables.reading.finishing import Reading, working_copy
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import CELL_BYTES, check_declared, check_unpacked, text_bytes
from modelsieve.tables.reading.stored import from_stored
from modelsieve.words import shown


def read_parquet(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    schema = pl.scan_parquet(io.BytesIO(content)).collect_schema()
    # Spark's 9999-12-31, stored as INT96, does not fit the nanoseconds that polars would choose.
    nanoseconds = [name for name, dtype in schema.items() if dtype == pl.Datetime("ns")]
    scan = pl.scan_parquet(
        io.BytesIO(content),
        schema=schema | dict.fromkeys(nanoseconds, pl.Datetime("us")),
        cast_options=pl.ScanCastOptions(datetime_cast="nanosecond-downcast"),
    )
    return _read(scan, content, options, limits)


def read_arrow(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    if content.startswith(b"ARROW1"):
        return _read(pl.scan_ipc(content), content, options, limits)
    allow(4 * len(content))
    return _read(pl.read_ipc_stream(content).lazy(), content, options, limits)


def _read(scan: pl.LazyFrame, content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    rows, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    check_declared(rows, width, limits)
    allow(rows * width * CELL_BYTES // 4 + 4 * len(content))
    stored = working_copy(scan.collect()).get_columns()
    # A dictionary holds a long text once, however many rows repeat it.
    text = sum(map(text_bytes, stored))
    check_unpacked(text, limits)
    allow((rows * width * CELL_BYTES + text) // 4)

    columns, notes = _named_ranges(content, rows), []
    for column in stored:
        is_index = re.fullmatch(r"__index_level_\d+__|__null_dask_index__", column.name)
        if is_index and column.dtype.is_numeric():
            notes.append("Left out pandas' unnamed index.")
            continue
        if is_index:
            column = column.alias("index")
        if isinstance(column.dtype, pl.Extension):
            column = _unwrapped(column, column.dtype)
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            column, decision = _without_zone(column, column.dtype, options)
            notes.append(f"{decision} in {shown(column.name)}.")
        columns.append(column)
    return from_stored(columns, notes, options, limits)


def _named_ranges(content: bytes, rows: int) -> list[pl.Series]:
    """Rebuild an index such as the years 2000 to 2020, of which pandas stores only the ends."""
    for edge in (content[-(2**22) :], content[: 2**22]):
        if found := re.search(rb'"index_columns": \[(\{"kind": "range".{1,1000}?\})\]', edge):
            with suppress(ValueError):
                index = json.loads(found[1])
                values = range(index["start"], index["stop"], index["step"])
                if index["name"] and len(values) == rows:
                    return [pl.Series(str(index["name"]), values)]
    return []


def _unwrapped(column: pl.Series, dtype: pl.Extension) -> pl.Series:
    if dtype.ext_name() == "pandas.period":
        return from_pandas(column.ext.storage(), json.loads(dtype.ext_metadata() or "")["freq"])
    return column.ext.storage()


def _without_zone(
    column: pl.Series, dtype: pl.Datetime, options: ReadOptions
) -> tuple[pl.Series, str]:
    utc = column.to_physical().cast(pl.Datetime(dtype.time_unit))
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", dtype.time_zone or ""):
        return without_zone(
            utc.dt.offset_by(f"{offset[1].strip('+')}{offset[2]}h{offset[3]}m"), utc, options
        )
    return without_zone(column.dt.replace_time_zone(None), utc, options)
