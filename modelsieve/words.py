"""Numbers and lists as they are written in a sentence."""

import math
from collections.abc import Iterable
from datetime import date, timedelta

MISSING = "n/a"


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant figures, or to the unit: 0.0123, 4.57, 12,346, 1.2e-07."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    if 10**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def percent(share: float | None) -> str:
    """A share from 0 to 1: 0.4%, 12.5%, 100%. Nearly none or all is not rounded to none or all."""
    if share is None or not math.isfinite(share):
        return MISSING
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{round(100 * share, 1) + 0:,.1f}".removesuffix(".0") + "%"


def p_value(p: float | None) -> str:
    """With its sign: "p = 0.032" or "p < 0.001"."""
    return "p < 0.001" if p is not None and p < 0.001 else f"p = {number(p, 2)}"


def day(days: float) -> str:
    """A model counts a date in days since 1970."""
    return str(date(1970, 1, 1) + timedelta(days))


def capital(text: str) -> str:
    """With its first letter raised, and the others as they are."""
    return text[:1].upper() + text[1:]


def rows_used(used: int, dropped: int = 0, imputed: int = 0, noun: str = "row") -> str:
    """As "900 of 935 rows, 12 of them with values filled in"."""
    text = f"{used:,} of " * bool(dropped) + counted(used + dropped, noun)
    return text + f", {imputed:,} of them with values filled in" * bool(imputed)


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """With its noun: "1 row", "1,200 rows"."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], limit: int = 8, empty: str = "none") -> str:
    """As "a, b and c", or past `limit` as "a, b and 98 more"."""
    names = [str(item) for item in items]
    if len(names) > limit + 1:
        names = [*names[:limit], f"{len(names) - limit:,} more"]
    if len(names) < 2:
        return names[0] if names else empty
    return f"{', '.join(names[:-1])} and {names[-1]}"


def shown(value: object) -> str:
    """A user's value in quotes, cut to a length that fits a sentence."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quoted(values: Iterable[object], limit: int = 5) -> str:
    """A `listing` of users' values."""
    return listing(map(shown, values), limit)
