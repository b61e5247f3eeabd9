"""These models are errors on the wire (RFC 9457)."""

from typing import Self

from modelsieve.errors import ModelsieveError
from modelsieve.schemas.base import Result


class Problem(Result):
    type: str
    """A stable name for this kind of error."""
    title: str
    status: int
    detail: str
    """The field, column or row at fault, and what to do."""

    @classmethod
    def of(cls, error: ModelsieveError) -> Self:
        return cls(
            type=f"urn:modelsieve:{error.code}",
            title=error.title,
            status=error.status,
            detail=str(error),
        )
