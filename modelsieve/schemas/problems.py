"""These models are errors on the wire (RFC 9457)."""

import re
from typing import Any, Self

from pydantic import Field

from modelsieve.errors import ModelsieveError
from modelsieve.schemas.base import Result

# A message opens with its field, as in `design.coefficients[2]: ...`.
_FIELD = re.compile(r"[a-z_]+(?:\.\w+|\[\d+\])*(?=: )")


def _is_empty(value: object) -> bool:
    return not value


class Remedy(Result):
    """One way past a refusal."""

    options: dict[str, Any] = Field(default_factory=dict, exclude_if=_is_empty)
    """Send the request again with these options set."""
    route: str | None = Field(None, exclude_if=_is_empty)
    """First make another table at this route of the dataset, such as `reshape`."""


class Problem(Result):
    type: str
    """A stable name for this kind of error."""
    title: str
    status: int
    detail: str
    """The field, column or row at fault, and what to do."""
    field: str | None = Field(None, exclude_if=_is_empty)
    """The path of the first field at fault, such as `where[0].column`."""
    remedies: list[Remedy] = Field(default_factory=list, exclude_if=_is_empty)
    """The choices that `detail` offers, as data."""
    cause: str | None = Field(None, exclude_if=_is_empty)
    """`detail` without that offer, for a program that shows `remedies` in its own words."""

    @classmethod
    def of(cls, error: ModelsieveError) -> Self:
        detail = str(error)
        field = _FIELD.match(detail)
        return cls(
            type=f"urn:modelsieve:{error.code}",
            title=error.title,
            status=error.status,
            detail=detail,
            field=field and field[0],
            remedies=[Remedy(**remedy) for remedy in error.remedies],
            cause=detail.replace(f" {error.advice}", "") if error.advice else None,
        )
