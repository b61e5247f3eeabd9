"""Bytes in any common encoding to UTF-8."""

import codecs
import re
from itertools import islice

import chardet

from modelsieve.errors import InputError
from modelsieve.words import shown

# Each further candidate costs these some short files, so the others have to be named.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "gb18030"),
]
_SAMPLE_BYTES = 32_768


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text without a byte order mark, and a note if it was in another encoding.

    UTF-8 is passed on as it is, to be checked by the parser that walks through it anyway.
    """
    advice = "" if encoding else " If letters look wrong, give the option encoding."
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
    return text.removeprefix(codecs.BOM_UTF8), [f"Read the text as {encoding}.{advice}"]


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
    """The words that are not ASCII, which numbers would drown, from wherever in the file."""
    start = content[:_SAMPLE_BYTES]
    if b"\0" in start or content.isascii():
        return start
    starts = range(0, len(content), _SAMPLE_BYTES)
    unusual = (at for at in starts if not content[at : at + _SAMPLE_BYTES].isascii())
    words: dict[bytes, None] = {}
    for at in islice(unusual, 4):
        first, last = max(0, at - 1024), at + _SAMPLE_BYTES + 1024
        # The cells at either end may be cut in the middle of a character.
        cells = re.split(rb"[,;\t\r\n]", content[first:last])
        whole = cells[first > 0 : len(cells) - (last < len(content))]
        words |= dict.fromkeys(cell for cell in whole if not cell.isascii())
    return b" ".join(words)
