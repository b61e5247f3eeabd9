"""Parquet and Arrow IPC files, with what pandas, R and Spark put in them."""

import json
import re

import polars as pl
import pyarrow as pa
from pyarrow import dataset, parquet

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.periods.counts import from_pandas
from modelsieve.tables.reading.dates import without_zone
from modelsieve.tables.reading.finishing import Reading
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import CELL_BYTES, check_declared, check_unpacked, text_bytes
from modelsieve.tables.reading.stored import MOST_LEVELS, from_stored
from modelsieve.words import shown

# Each thread reserves memory that the sandbox's limit counts.
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def read_parquet(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    declared = parquet.ParquetFile(pa.BufferReader(content))
    _make_room(declared.metadata.num_rows, len(declared.schema_arrow), content, limits)
    file = parquet.ParquetFile(
        pa.BufferReader(content),
        metadata=declared.metadata,
        # A dictionary holds a long text once, however many rows repeat it.
        read_dictionary=[field.name for field in declared.schema_arrow if _is_text(field.type)],
        # Spark's 9999-12-31 does not fit in nanoseconds.
        coerce_int96_timestamp_unit="us",
        pre_buffer=False,
    )
    schema = declared.schema_arrow.with_metadata(declared.metadata.metadata or {})
    return _read(file.read(use_threads=False), schema, options, limits)


def read_arrow(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    allow(4 * len(content))
    if content.startswith(b"ARROW1"):
        file = dataset.IpcFileFormat().make_fragment(pa.py_buffer(content))
        _make_room(file.count_rows(), len(file.physical_schema), content, limits)
        table = pa.ipc.open_file(content, options=_ONE_THREAD).read_all()
    else:
        table = pa.ipc.open_stream(content, options=_ONE_THREAD).read_all()
        _make_room(table.num_rows, table.num_columns, content, limits)
    return _read(table, table.schema, options, limits)


def _make_room(rows: int, width: int, content: bytes, limits: Limits) -> None:
    check_declared(rows, width, limits)
    allow(rows * width * CELL_BYTES // 4 + 4 * len(content))


def _is_text(dtype: pa.DataType) -> bool:
    return dtype in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _read(table: pa.Table, schema: pa.Schema, options: ReadOptions, limits: Limits) -> Reading:
    """Read the table of a file whose own types are in `schema`."""
    # pandas and R keep a factor's levels in the order that their user gave.
    has_factors = not {b"pandas", b"r"}.isdisjoint(schema.metadata or ())
    stored = [_series(*own, has_factors) for own in zip(table.columns, schema, strict=True)]
    text = sum(map(text_bytes, stored))
    check_unpacked(text, limits)
    allow((table.num_rows * table.num_columns * CELL_BYTES + text) // 4)

    columns, notes = _named_ranges(schema, table.num_rows), []
    for field, column in zip(schema, stored, strict=True):
        name = field.name
        if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name):
            if column.dtype.is_numeric():
                notes.append("Left out pandas' unnamed index.")
                continue
            name = "index"
        if pa.types.is_timestamp(field.type) and field.type.tz:
            column, decision = _without_zone(column, field.type.tz, options)
            notes.append(f"{decision} in {shown(name)}.")
        columns.append(column.alias(name))
    return from_stored(columns, notes, options, limits)


def _series(column: pa.ChunkedArray, field: pa.Field, has_factors: bool) -> pl.Series:
    """Return a column with no name. Labels whose order the file declares are an `Enum`."""
    dtype, extension = column.type, field.metadata or {}
    if isinstance(dtype, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], dtype.storage_type)
    if pa.types.is_decimal256(dtype):  # polars has no such type.
        digits = pl.Series(column.cast(pa.string()))  # Arrow's cast to floats loses the last bit.
        return digits.cast(pl.Float64) if dtype.scale else _whole_numbers(digits)
    if not pa.types.is_dictionary(dtype):
        series = pl.Series(column)
        if extension.get(b"ARROW:extension:name") == b"pandas.period":
            return from_pandas(series, json.loads(extension[b"ARROW:extension:metadata"])["freq"])
        return series
    chunks = column.chunks or [column.combine_chunks()]
    labels = [pl.Series(chunk.dictionary) for chunk in chunks]
    series = pl.concat(
        [own.gather(pl.Series(chunk.indices)) for own, chunk in zip(labels, chunks, strict=True)]
    )
    if not pa.types.is_dictionary(field.type) or series.dtype != pl.String:
        return series
    order = pl.concat(labels).drop_nulls().unique(maintain_order=True)
    is_declared = field.type.ordered or (has_factors and not order.is_sorted())
    return series.cast(pl.Enum(order)) if is_declared and len(order) <= MOST_LEVELS else series


def _whole_numbers(digits: pl.Series) -> pl.Series:
    """Return the numbers, or their digits if they are so long that they can only be ids."""
    numbers = digits.cast(pl.Int64, strict=False)
    return numbers if numbers.count() == digits.count() else digits


def _named_ranges(schema: pa.Schema, rows: int) -> list[pl.Series]:
    """Rebuild an index such as the years 2000 to 2020, of which pandas stores only the ends."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:
            values = range(index["start"], index["stop"], index["step"])
            return [pl.Series(str(index["name"]), values)] if len(values) == rows else []
    return []


def _without_zone(column: pl.Series, zone: str, options: ReadOptions) -> tuple[pl.Series, str]:
    assert isinstance(column.dtype, pl.Datetime)
    utc = column.to_physical().cast(pl.Datetime(column.dtype.time_unit))
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone):
        return without_zone(
            utc.dt.offset_by(f"{offset[1].strip('+')}{offset[2]}h{offset[3]}m"), utc, options
        )
    return without_zone(column.dt.replace_time_zone(None), utc, options)
