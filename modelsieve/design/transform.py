"""What is learnt from rows without the response: levels, knots and imputation."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import Cells


class Transform(Protocol):
    """Learns on training rows, serves any others, and saves itself as versioned JSON."""

    def relearnt(self, cells: Cells, train: Ints) -> Self:
        """The same columns, learnt from these rising positions alone."""

    def to_json(self) -> dict[str, Any]:
        """A record that later releases must still read."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self: ...
