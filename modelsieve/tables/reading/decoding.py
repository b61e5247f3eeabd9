"""Bytes in any encoding to UTF-8."""

import codecs
import re
from itertools import pairwise

from turbohtml.detect import Detection, EncodingMatch, detect

from modelsieve.errors import InputError
from modelsieve.words import shown

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_PIECE_BYTES, _SAMPLE_PIECES = 2**15, 64
_MANY_BYTES_A_LETTER = ("Chinese", "Japanese", "Korean")
# ASCII, and the punctuation and the 3,755 everyday characters of GB 2312.
_EVERYDAY_CHINESE = re.compile(rb"(?:[\x00-\x7f]++|[\xa1-\xa3\xb0-\xd7][\xa1-\xfe])*+")


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return the text in UTF-8 with no byte order mark, and a note of any other encoding."""
    if encoding:
        codec, note = encoding, f"Read the text as {encoding}."
    else:
        found = detect(sample := _sample(content))
        codec = found.codec or "utf-8"
        note = f"Read the text as {found.encoding}. If letters look wrong, give encoding."
        if content.isascii() or "utf-8" in codec:
            return content.removeprefix(codecs.BOM_UTF8), []
        _refuse_if_also_chinese(sample, found)
    return decoded(content, codec).encode(errors="replace").removeprefix(codecs.BOM_UTF8), [note]


def _sample(content: bytes) -> bytes:
    """Return whole lines from all over a long file, where it has letters beyond ASCII.

    The detector is slower than all the rest of the reading, except on UTF-8 or a byte order mark.
    A file that may have either is left whole.
    """
    if len(content) < _PIECE_BYTES * _SAMPLE_PIECES or content.startswith(_MARKS):
        return content
    ends = {
        content.find(b"\n", at, at + _PIECE_BYTES) + 1
        for at in range(0, len(content), _PIECE_BYTES)
    }
    spans = pairwise(sorted({0, *ends, len(content)}))
    odd = [span for span in spans if not content[slice(*span)].isascii()]
    sample = b"".join(content[slice(*span)] for span in odd[:: len(odd) // _SAMPLE_PIECES + 1])
    try:
        sample.decode()
    except UnicodeDecodeError:
        return sample
    return content


def _refuse_if_also_chinese(content: bytes, found: EncodingMatch) -> None:
    """Refuse a file that was taken for an alphabet, though it reads as well as Chinese.

    Labels of one character, such as 男 and 女, give any detector too little to go on.
    """
    if found.bom or found.language in _MANY_BYTES_A_LETTER:
        return
    if not _EVERYDAY_CHINESE.fullmatch(content):
        return
    if detect(content, Detection(language="Chinese")).encoding != "GBK":
        return
    word = re.search(rb"[\x80-\xff]{2,20}", content)
    assert word
    chinese, other = (word[0].decode(own, "replace") for own in ("gbk", found.codec or "latin-1"))
    raise InputError(
        f"encoding: the file has too few words to tell whether it says {shown(chinese)} or "
        f"{shown(other)}. Give encoding=gbk for Chinese, or else the file's own, such as "
        f"encoding={found.encoding}."
    )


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
