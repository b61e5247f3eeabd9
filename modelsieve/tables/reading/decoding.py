"""Bytes in any encoding to UTF-8."""

import codecs

from turbohtml.detect import detect

from modelsieve.errors import InputError
from modelsieve.words import shown


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return the text in UTF-8 with no byte order mark, and a note of any other encoding."""
    if encoding:
        codec, note = encoding, f"Read the text as {encoding}."
    else:
        found = detect(content)
        codec = found.codec or "utf-8"
        note = f"Read the text as {found.encoding}. If letters look wrong, give encoding."
        if content.isascii() or "utf-8" in codec:
            return content.removeprefix(codecs.BOM_UTF8), []
    return decoded(content, codec).encode(errors="replace").removeprefix(codecs.BOM_UTF8), [note]


def decoded(content: bytes, encoding: str) -> str:
    """Decode the bytes, or refuse them and name the first line at fault."""
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError.offering(
            f"encoding: line {line:,} is not valid {encoding}.",
            "Give the file's encoding, such as encoding=gbk or encoding=windows-1252.",
            {"encoding": "gbk"},
            {"encoding": "windows-1252"},
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"encoding: the file cannot be read as {shown(encoding)}.") from None
