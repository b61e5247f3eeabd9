"""What a table was when it came in."""

from dataclasses import dataclass
from typing import Any, Literal

Library = Literal["pandas", "polars", "pyarrow"]

PREDICTED = ("prediction", "lower", "upper", "mean")


@dataclass(frozen=True)
class Origin:
    """An Origin holds a frame's library and pandas index, in which answers come back."""

    library: str = "polars"
    index: Any = None

    def without_index(self, library: Library | None = None) -> "Origin":
        return Origin(library or self.library)
