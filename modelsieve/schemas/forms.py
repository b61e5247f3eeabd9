"""This module records what a form needs to know of a request's field, beyond its type.

It reaches the OpenAPI document as the field's `title` and as keys that start with `x-`. The web
page builds every form from those, so a new option needs no code there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import Field

ColumnType = Literal["number", "text", "boolean", "date"]
Group = Literal[
    "main", "Response", "Rows", "Search", "Uncertainty", "Validation", "Tuning", "Other"
]
"""`main` options stand in view. The others fold away under their group's name."""


@dataclass(frozen=True)
class Columns:
    """Says that a field names columns: as its value, its items, its keys or inside its terms."""

    types: tuple[ColumnType, ...] = ("number", "text", "boolean", "date")
    table: Literal["own", "other"] = "own"
    """`other` is the second table of a join."""
    order: Literal["table", "chosen"] = "table"
    """Whether a list follows the table, or the caller's order means something."""
    among: tuple[str, ...] = ()
    """The fields beside this one whose columns, or terms, it picks from."""
    new: bool = False
    """Whether it may also name a column that the request makes."""
    input: bool = False
    """Whether a row to predict needs them too."""


ANY = Columns()
NUMBERS = Columns(("number", "boolean"))
UNDATED = Columns(("number", "text", "boolean"))


def option(
    title: str,
    default: Any = ...,
    *,
    group: Group | None = None,
    unset: str | None = None,
    labels: Mapping[Any, str] | None = None,
    when: Mapping[str, Sequence[Any]] | None = None,
    columns: Columns | None = None,
    values_of: str | None = None,
    id_of: Literal["dataset", "job"] | None = None,
    layout: str | None = None,
    needed: bool = False,
    **constraints: Any,
) -> Any:
    """Return a pydantic `Field` with a title.

    One with no `group` is `main` if it is required, and else `Other`.

    `unset` says in a few words what leaving it out means, and `labels` words its choices. It
    applies only `when` the fields beside it have one of these values. `values_of` is the field
    that names the column whose values it takes. Fields of different `layout`s exclude each other,
    and one that is `needed` is required in its own.
    """
    hints: dict[str, Any] = {
        "x-group": group,
        "x-unset": unset,
        "x-labels": labels and {str(value): words for value, words in labels.items()},
        "x-when": when,
        "x-columns": columns and asdict(columns),
        "x-values-of": values_of,
        "x-id-of": id_of,
        "x-layout": layout,
        "x-needed": needed or None,
    }
    given = {key: hint for key, hint in hints.items() if hint is not None}
    return Field(default, title=title, json_schema_extra=given, **constraints)
