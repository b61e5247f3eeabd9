"""Splitting UTF-8 text into rows of cells, and finding the delimiter to split it at."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.tables.reading.decoding import decoded
from modelsieve.tables.reading.lines import Row, is_empty
from modelsieve.tables.reading.sizes import check_shape
from modelsieve.tables.reading.spelling import PADDING, CellKind, kind_of
from modelsieve.words import shown

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_SAMPLE_BYTES = 65_536
_SAMPLE_LINES = 100
_LONGEST_LINE = 2**26

csv.field_size_limit(_LONGEST_LINE)


class RowSplitter:
    """A RowSplitter yields the rows of some text, once.

    The first n rows have taken `ends[n]` bytes.
    """

    def __init__(self, data: bytes, delimiter: str, limits: Limits) -> None:
        self._text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
        self._data, self._delimiter, self._limits = data, delimiter, limits
        self._pending: list[str] = []
        self._line = 0
        self.ends = array("q", [0])

    def __iter__(self) -> Iterator[Row]:
        try:
            for row in _split(self._lines(), self._delimiter):
                if len(self._pending) > 1:
                    # A stray quotation mark would swallow the rows after it without a word.
                    padded = re.compile(rf'"[ \t]+(?=[\r\n{re.escape(self._delimiter)}])')
                    lines = [padded.sub('"', line) for line in self._pending]
                    list(_split(lines, self._delimiter, strict=True))
                if len(row) > self._limits.max_columns + 1:
                    check_shape(0, len(row), self._limits)
                self._line += len(self._pending)
                self.ends.append(self.ends[-1] + len("".join(self._pending).encode()))
                self._pending.clear()
                yield row
        except UnicodeDecodeError:
            decoded(self._data, "utf-8")  # Raises the error that names the line.
        except csv.Error:
            raise InputError(
                f"A quotation mark on line {self._line + 1:,} opens a cell and is never closed."
            ) from None

    def _lines(self) -> Iterator[str]:
        most = self._limits.max_columns
        while line := self._text.readline(_LONGEST_LINE):
            if len(line) > most and self._delimiter != " " and '"' not in line:
                check_shape(0, line.count(self._delimiter), self._limits)
            if len(line) == _LONGEST_LINE:
                raise InputError(f"Line {self._line + 1:,} is too long to be a row of a table.")
            self._pending.append(line)
            yield line


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def named_delimiter(given: str) -> str:
    delimiter = DELIMITERS.get(given.lower(), "\t" if given == r"\t" else given)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise InputError(
            f"delimiter: {shown(given)} is not one character, nor one of {', '.join(DELIMITERS)}."
        )
    return delimiter


def find_delimiter(data: bytes, skip: int) -> str:
    """Return the delimiter that gives the most rows of one width, and the cleanest cells."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace")
    lines: list[str] = []
    size = 0
    while line := stream.readline(2**22):
        if skip > 0:
            skip -= 1
        elif line.strip():
            lines.append(line)
            size += len(line)
        if len(lines) >= _SAMPLE_LINES or (size > _SAMPLE_BYTES and len(lines) > 8) or size > 2**22:
            break
    if len(lines) > 1 and _is_one_column(lines):
        # Its commas are decimal marks or thousands separators.
        return ";" if any("," in line for line in lines) else ","
    scores = {delimiter: _score(lines, delimiter) for delimiter in ",;\t|"}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return best
    return " " if _is_spaced(lines) else ","


def _is_one_column(lines: list[str]) -> bool:
    """Say whether one name stands above lines that are each one value."""
    values = all(kind_of(line.strip(PADDING)) is not CellKind.WORD for line in lines[1:])
    return values and not re.search("[,;\t|]", lines[0]) and not _is_spaced(lines)


def _score(lines: list[str], delimiter: str) -> float:
    """Count the rows of the commonest width, weighted by their share of clean cells."""
    rows = [row for row in _split(lines, delimiter) if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    cells = [cell.strip(PADDING) for row in rows if len(row) == width for cell in row[:20]]
    clean = sum(
        not re.search('[,;\t|"]', cell) or kind_of(cell) is CellKind.NUMBER for cell in cells
    )
    return count * (0.5 + clean / len(cells))


def _is_spaced(lines: list[str]) -> bool:
    """Say whether these are columns of numbers set apart by spaces, and not one column of text."""
    rows = [row for row in _split(lines, " ") if not is_empty(row) and row[0][:1] != "#"]
    if len(rows) < 2 or len(rows[0]) < 2:
        return False
    width = len(rows[-1])
    even = all(len(row) == width for row in rows[1:]) and width - len(rows[0]) in (0, 1)
    return even and any(kind_of(cell) is CellKind.NUMBER for cell in rows[-1])
