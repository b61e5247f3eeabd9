"""Bytes to a typed table."""

import json
from typing import Any

import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.result import Reading

__all__ = ["Reading", "read_table", "table_from_rows"]


def read_table(content: bytes, name: str, options: ReadOptions, limits: Limits) -> Reading:
    try:
        if content.lstrip()[:1] not in (b"{", b"["):
            return Reading(pl.read_csv(content, infer_schema_length=None, null_values="NA"), [])
        body = json.loads(content)
        if isinstance(body, dict) and "columns" in body:
            return Reading(pl.DataFrame(body["columns"], strict=False), [])
        return Reading(table_from_rows(body["rows"] if "rows" in body else body, limits), [])
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(f"The file cannot be read: {error}") from error


def table_from_rows(rows: list[dict[str, Any]], limits: Limits) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None, strict=False)
