"""This module names a table's rows in a result."""

from dataclasses import dataclass

import polars as pl

from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import level_names
from modelsieve.tables.columns import unnamed
from modelsieve.words import listing

_MOST_NAMED = 8


@dataclass(frozen=True)
class RowNames:
    """RowNames holds a label and a number for each row. By default rows count from 1."""

    labels: pl.Series | None = None
    numbers: Ints | None = None

    @classmethod
    def of(cls, table: pl.DataFrame, label: str | None) -> "RowNames":
        return cls(None if label is None else table.get_column(label))

    def columns(self, positions: Ints) -> dict[str, pl.Series]:
        """Return `row`, and `label` if there are labels, for these rows of the table."""
        numbers = positions + 1 if self.numbers is None else self.numbers[positions]
        named = {"row": pl.Series(numbers)}
        if self.labels is not None:
            named["label"] = level_names(unnamed(self.labels).gather(positions))
        return named

    def each(self, positions: Ints) -> list[tuple[int, str | None]]:
        named = self.columns(positions)
        return list(zip(named["row"], named.get("label", [None] * len(positions)), strict=True))

    def phrase(self, positions: Ints) -> str:
        """Name rows in a sentence, as "row 5" or "rows 5 (Tibet) and 9 (Hainan)"."""
        first = self.each(positions[: _MOST_NAMED + 1])
        names = [f"{row} ({label})" if label else str(row) for row, label in first]
        names += [""] * (len(positions) - len(names))
        return f"{'row' if len(names) == 1 else 'rows'} {listing(names, _MOST_NAMED)}"


BY_NUMBER = RowNames()
