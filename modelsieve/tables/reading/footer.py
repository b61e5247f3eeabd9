"""Finding the footnotes among the last rows of a grid of cells."""

import re
from dataclasses import dataclass

from modelsieve.tables.reading.lines import VALUES, Line, Row, lines_of, margin_of, value_columns
from modelsieve.tables.reading.spelling import TOTAL, CellKind, kind_of
from modelsieve.words import counted, quoted

TAIL_ROWS = 200
_NOTE = re.compile(
    r"(?i)(?:(?:data |foot)?(?:notes?|sources?)|quelle|stand|anmerkung(?:en)?|fuente|fonte|"
    r"created|generated|exported|last updated|data from database|(?:数据|资料)?来源|备?注|说明)"
    r" ?\d? ?[:：]|©|copyright\b|[_=-]{4,}|```|# |[*†]+ ?\w+ \w|\(\d+ rows"
)


@dataclass(frozen=True)
class Footer:
    stop: int
    """The index of the first row past the data."""
    texts: Row

    @property
    def notes(self) -> list[str]:
        if not self.texts:
            return []
        return [f"Skipped {counted(len(self.texts), 'row')} below the table: {quoted(self.texts)}."]


def find_footer(rows: list[Row]) -> Footer:
    """Find where the data end, given the last rows below the header. In doubt a row is data."""
    lines = lines_of(rows)
    if not lines:
        return Footer(0, [])
    values = value_columns(lines)
    margin = margin_of(lines)
    end = len(lines)
    while end > 1 and _lacks_data(lines[end - 1], margin, values):
        end -= 1
    data = lines[:end]
    while end < len(lines) and not _opens_notes(lines[end], lines[end - 1], data, margin, values):
        end += 1
    last = lines[end - 1]
    if end > 1 and margin in values and re.match(TOTAL, last.at(margin)):
        end -= 1
    return Footer(lines[end - 1].index + 1, [line.text for line in lines[end:]])


def _lacks_data(line: Line, margin: int, values: dict[int, CellKind]) -> bool:
    # A comma in a footnote splits it, and can leave a year under a column of numbers.
    if _NOTE.match(line.text):
        return True
    cells = (line.at(column) for column in values)
    if any(kind_of(cell) in VALUES for cell in cells):
        return False
    return bool(line.at(margin)) and (bool(values) or len(line.filled) == 1)


def _opens_notes(
    line: Line, above: Line, data: list[Line], margin: int, values: dict[int, CellKind]
) -> bool:
    """Say whether a line with no values is the first footnote, rather than a sparse row."""
    label = line.at(margin)
    if _NOTE.match(line.text):
        return not any(_NOTE.match(other.text) for other in data)
    if len(line.filled) > 1 or kind_of(label) is not CellKind.WORD:
        return False
    if max(len(other.filled) for other in data) == 1:
        return False
    sentence = " " in label or len(label) > 12
    if margin in values:
        return sentence or line.index > above.index + 1
    apart = line.index > above.index + 1 and data[-1].index - data[0].index == len(data) - 1
    unpadded = len(line.cells) < min(len(other.cells) for other in data)
    longest = max(len(other.at(margin)) for other in data)
    return apart or (sentence and unpadded) or len(label) > max(60, 2 * longest)
