"""These models hold what is found wrong with a table before any model is chosen."""

from pydantic import Field

from modelsieve.schemas.base import Result

MOST_WILD_CELLS = 100


class WildCell(Result):
    """A number that is cut off from all the others in its column."""

    row: int
    """Counted from 1."""
    column: str
    """The column."""
    value: float
    """What the cell holds."""
    nearest: float
    """The column's nearest value that is not wild."""


class WildCells(Result):
    n_wild: int = 0
    """The number of wild cells."""
    wild_cells: list[WildCell] = Field(default_factory=list)
    """The first 100 of them."""


class Vetting(WildCells):
    """What was set aside before the search. Wild cells counted as missing."""

    n_copies: int = 0
    """Rows that copy an earlier row, and were dropped so that each counts once."""
    giveaways: list[str] = Field(default_factory=list)
    """The columns that give the response away, and so are no default predictors."""
    suspects: dict[str, float] = Field(default_factory=dict)
    """The predictors that alone explain suspiciously much, each with its share."""
