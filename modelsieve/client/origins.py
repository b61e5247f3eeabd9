"""What a table was when it came in."""

from dataclasses import dataclass
from typing import Any, Literal

Library = Literal["pandas", "polars", "pyarrow"]

PREDICTED = ("prediction", "lower", "upper", "mean")


@dataclass(frozen=True)
class Origin:
    """Answers come back in its library, and predictions with its pandas index."""

    library: str = "polars"
    index: Any = None

    def without_index(self, library: Library | None = None) -> "Origin":
        return Origin(library or self.library)
