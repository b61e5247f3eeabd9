"""What the reader hands back."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Reading:
    """A table, and in plain sentences what was decided in making it."""

    table: pl.DataFrame
    notes: list[str]
