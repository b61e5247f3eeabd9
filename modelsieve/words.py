"""Numbers and lists as they are written in a sentence."""

import math
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta

MISSING = "n/a"
_LONGEST_SHOWN = 60


def number(value: float | None, digits: int = 3) -> str:
    """Write a number to `digits` significant figures, or to the unit: 0.0123, 12,346, 1.2e-07."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    if 10**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def percent(share: float | None) -> str:
    """Write a share from 0 to 1 as a percentage: 0.4%, 12.5%, 100%.

    A share of nearly none or nearly all is not rounded to none or all.
    """
    if share is None or not math.isfinite(share):
        return MISSING
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{100 * share:z,.1f}".removesuffix(".0") + "%"


def p_value(p: float | None) -> str:
    """Write a p-value with its name: "p = 0.032" or "p < 0.001"."""
    return "p < 0.001" if p is not None and p < 0.001 else f"p = {number(p, 2)}"


def day(days: float) -> str:
    """Write a count of days since 1970, which is how a model holds a date, as that date."""
    return str(date(1970, 1, 1) + timedelta(days))


def capital(text: str) -> str:
    """Raise the first letter, and leave the others as they are."""
    return text[:1].upper() + text[1:]


def rows_used(used: int, dropped: int = 0, imputed: int = 0, noun: str = "row") -> str:
    """Say what a result rests on: "900 of 935 rows, 12 of them with values filled in"."""
    text = counted(used + dropped, noun)
    if dropped:
        text = f"{used:,} of {text}"
    if imputed:
        text += f", {imputed:,} of them with values filled in"
    return text


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun: "1 row", "1,200 rows"."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], limit: int = 8, empty: str = "none") -> str:
    """Join items as "a, b and c", or past `limit` as "a, b and 98 more"."""
    names = [str(item) for item in items]
    if len(names) > limit + 1:
        names = [*names[:limit], f"{len(names) - limit:,} more"]
    if len(names) < 2:
        return names[0] if names else empty
    return f"{', '.join(names[:-1])} and {names[-1]}"


def shown(value: object) -> str:
    """Put a user's value in quotes, cut to a length that fits a sentence."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 3] + "...")


def quoted(values: Iterable[object], limit: int = 5) -> str:
    """Return a `listing` of users' values, each in quotes."""
    return listing(map(shown, values), limit)


def text_width(text: str) -> int:
    """Return the width of a text in Latin letters. A Chinese character is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
