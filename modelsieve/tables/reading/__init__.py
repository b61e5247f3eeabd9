"""Bytes to a typed table.

Columns come out as Float64, Int64, String, Boolean, Date or Datetime, with distinct names and
null for a missing value. Whatever was decided on the way is told in the notes.
"""

import io
import re
from typing import Any

import polars as pl
from isal import igzip, isal_zlib

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.cleaning import cleaned
from modelsieve.tables.reading.decoding import as_utf8
from modelsieve.tables.reading.delimited import read_delimited
from modelsieve.tables.reading.finishing import Reading, finished
from modelsieve.tables.reading.json_tables import frame_from_rows, is_json, read_json
from modelsieve.tables.reading.sandbox import FORMATS, read_apart
from modelsieve.tables.reading.sizes import check_unpacked
from modelsieve.tables.reading.stored import from_stored

__all__ = ["Reading", "read_table", "table_from_frame", "table_from_rows"]

_UNREADABLE = {
    "a PDF": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "an archive other than gzip": rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
    "an R data file": rb"RD[XA]\d\n|X\n\x00\x00",
    "HTML or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table|meta)\b",
}
_GZIP_CHUNK = 2**22


def read_table(content: bytes, name: str, options: ReadOptions, limits: Limits) -> Reading:
    """Read an upload. The content tells its format; `name` only adds that it claims to be JSON."""
    if content.startswith(b"\x1f\x8b"):
        content = _gunzip(content, limits)
    start = content[:1024]
    for file_format, (signature, _) in FORMATS.items():
        if re.match(signature, start):
            return read_apart(file_format, content, options, limits)
    for file_format, signature in _UNREADABLE.items():
        if re.match(signature, start):
            raise InputError(
                f"The file is {file_format}. Save the table as CSV or xlsx and upload that."
            )

    data, notes = as_utf8(content, options.encoding)
    start = data[:1024].rstrip(b"\0\x1a")
    control_characters = len(re.findall(rb"[\x00-\x08\x0e-\x1b]", start))
    if control_characters > max(len(start) / 20, 1):
        raise InputError.offering(
            "The file is not text, nor xlsx, xls, ods, Parquet, Arrow, dta, sav, SAS, mat or gzip.",
            "If it is text, give its encoding, such as encoding=utf-16-le or encoding=utf-32.",
            {"encoding": "utf-16-le"},
            {"encoding": "utf-32"},
        )
    claims_json = name.lower().endswith(".json") and data[:100].lstrip().startswith(b"[")
    read = read_json if claims_json or is_json(data) else read_delimited
    reading = read(data, options, limits)
    return cleaned(reading._replace(notes=notes + reading.notes), options)


def table_from_rows(rows: list[dict[str, Any]], limits: Limits) -> pl.DataFrame:
    """Return a table of rows that were sent as JSON objects, such as those to predict for."""
    return finished(Reading(frame_from_rows(rows, limits), [])).table


def table_from_frame(frame: pl.DataFrame, limits: Limits) -> Reading:
    """Read a frame of this process as its upload would be read."""
    options = ReadOptions()
    return cleaned(from_stored(frame.get_columns(), [], options, limits), options)


def _gunzip(content: bytes, limits: Limits) -> bytes:
    """Unpack gzip within the limit.

    What packs too well to be an ordinary table is measured in full before any of it is kept.
    """
    ordinary = min(_GZIP_CHUNK + 20 * len(content), limits.max_unpacked_bytes)
    packed, chunks, size = io.BytesIO(content), [], 0
    try:
        with igzip.GzipFile(fileobj=packed) as stream:
            while chunk := stream.read(_GZIP_CHUNK):
                size += len(chunk)
                check_unpacked(size, limits)
                if size > max(2**26, 200 * packed.tell()):
                    # No table packs like this for long, so the rate so far will do.
                    check_unpacked(int(0.8 * size * len(content) / packed.tell()), limits)
                if size <= ordinary:
                    chunks.append(chunk)
        return b"".join(chunks) if size <= ordinary else igzip.decompress(content)
    except (OSError, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"The gzip file is damaged or cut short ({error}).") from None
