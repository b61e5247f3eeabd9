"""What the reader hands back."""

from typing import NamedTuple

import polars as pl


class Reading(NamedTuple):
    """A table, and in plain sentences what was decided in making it."""

    table: pl.DataFrame
    notes: list[str]
