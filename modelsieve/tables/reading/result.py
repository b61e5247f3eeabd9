"""What the reader hands back, and the wording that its notes and errors share."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Reading:
    """A table, and in plain sentences what was decided in making it."""

    table: pl.DataFrame
    notes: list[str]


def shown(value: object) -> str:
    """A user's value in quotes, cut to a length that fits a sentence."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 5) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
