"""Bytes in any common encoding to UTF-8."""

import codecs
import re

import chardet

from modelsieve.errors import InputError
from modelsieve.tables.reading.result import shown

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949"),
]
_SAMPLE_BYTES = 32_768


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text without a byte order mark, and a note if it was in another encoding.

    UTF-8 is passed on as it is, to be checked by the parser that walks through it anyway.
    """
    if encoding is None:
        encoding = chardet.detect(_sample(content), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(
            "The file is not text, nor xlsx, xls, ods, Parquet, dta, sav, mat or gzip. "
            "If it is text, give its encoding."
        )
    try:
        if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
            return content.removeprefix(codecs.BOM_UTF8), []
        text = decoded(content, encoding).encode()
    except (LookupError, ValueError):
        raise InputError(f"encoding: the file cannot be read as {shown(encoding)}.") from None
    return text.removeprefix(codecs.BOM_UTF8), [f"Read the text as {encoding}."]


def decoded(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"encoding: line {line:,} is not valid {encoding}. Give the file's encoding, such as "
            "encoding=gbk or encoding=windows-1252."
        ) from None


def _sample(content: bytes) -> bytes:
    """The stretch from the first character past ASCII, which may lie deep in a long file."""
    for start in range(0, 0 if content.isascii() else len(content), _SAMPLE_BYTES):
        chunk = content[start : start + _SAMPLE_BYTES]
        if not chunk.isascii() and (found := re.search(rb"[\x80-\xff]", chunk)):
            first = max(0, start + found.start() // 4 * 4 - 256)
            return content[first : first + _SAMPLE_BYTES]
    return content[:_SAMPLE_BYTES]
