"""What responses that count something share: their cells' checks, and tests of their spread."""

import math

from scipy import special

from modelsieve.errors import InputError
from modelsieve.responses.base import FittedRows, refuse_any
from modelsieve.schemas.fit import Test
from modelsieve.tables.cells import Cells


def check_counts(cells: Cells, name: str) -> None:
    counts = cells.numbers(name)
    problem = "which is no count. Counts are whole numbers from 0."
    refuse_any(cells, "response", name, (counts < 0) | (counts % 1 > 0), problem)
    if not counts.any():
        raise InputError(f"response: in column {name!r} no row has an event, so nothing varies.")


def pearson_dispersion(rows: FittedRows) -> float:
    """Return the counts' variance over what their family allows."""
    unit = 1.0 if rows.weights is None else float(rows.weights.mean())
    return float(rows.pearson @ rows.pearson) / unit / rows.df


def one_sided(excess: float, variance: float) -> Test | None:
    """Test that a normal statistic of this variance is no larger than 0."""
    if not 0 < variance < math.inf:
        return None
    z = excess / math.sqrt(variance)
    return Test(statistic=z, p=float(special.ndtr(-z)))
