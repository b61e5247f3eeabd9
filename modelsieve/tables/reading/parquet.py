"""Parquet files."""

import io

import polars as pl

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.result import Reading, listed
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import CELL_BYTES, check_declared, check_unpacked
from modelsieve.tables.reading.stored import from_stored


def read_parquet(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    scan = pl.scan_parquet(io.BytesIO(content))
    schema = scan.collect_schema()
    rows = scan.select(pl.len()).collect().item()
    check_declared(rows, len(schema), limits)
    allow(rows * len(schema) * CELL_BYTES // 4 + 4 * len(content))
    columns = scan.collect().get_columns()
    # A dictionary holds a long text once, however many rows repeat it.
    texts = (c.cast(pl.Binary) for c in columns if c.dtype in (pl.String, pl.Binary))
    check_unpacked(sum(int(text.bin.size().cast(pl.Int64).sum()) for text in texts), limits)
    zoned = [name for name, dtype in schema.items() if getattr(dtype, "time_zone", None)]
    columns = [c.dt.convert_time_zone("UTC") if c.name in zoned else c for c in columns]
    notes = [f"Converted times to UTC in {listed(zoned)}."] if zoned else []
    return from_stored(columns, notes, options, limits)
