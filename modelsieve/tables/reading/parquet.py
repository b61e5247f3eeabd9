"""Parquet files."""

import io

import polars as pl

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.finishing import working_copy
from modelsieve.tables.reading.result import Reading
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import CELL_BYTES, check_declared, check_unpacked
from modelsieve.tables.reading.stored import from_stored
from modelsieve.words import quoted


def read_parquet(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    scan = pl.scan_parquet(io.BytesIO(content))
    schema = scan.collect_schema()
    rows = scan.select(pl.len()).collect().item()
    check_declared(rows, len(schema), limits)
    allow(rows * len(schema) * CELL_BYTES // 4 + 4 * len(content))
    columns = working_copy(scan.collect()).get_columns()
    # A dictionary holds a long text once, however many rows repeat it.
    text_bytes = sum(map(_text_bytes, columns))
    check_unpacked(text_bytes, limits)
    allow((rows * len(schema) * CELL_BYTES + text_bytes) // 4)
    zoned = [name for name, dtype in schema.items() if getattr(dtype, "time_zone", None)]
    columns = [c.dt.convert_time_zone("UTC") if c.name in zoned else c for c in columns]
    notes = [f"Converted times to UTC in {quoted(zoned)}."] if zoned else []
    return from_stored(columns, notes, options, limits)


def _text_bytes(column: pl.Series) -> int:
    if column.dtype not in (pl.String, pl.Binary, pl.Categorical, pl.Enum):
        return 0
    sizes = (
        column.bin.size() if column.dtype == pl.Binary else column.cast(pl.String).str.len_bytes()
    )
    return int(sizes.cast(pl.Int64).sum())
