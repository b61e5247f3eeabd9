"""These are the spec and the result of `fpca`."""

from typing import Literal

from modelsieve.schemas.base import DatasetSpec, Result
from modelsieve.schemas.curves import CurveSource, Estimator
from modelsieve.schemas.forms import option


class FpcaSpec(DatasetSpec):
    """Find the main ways in which curves vary: their functional principal components."""

    kind: Literal["fpca"] = "fpca"
    curves: CurveSource = option("Curves")
    """Where the table holds the curves."""
    components: int | None = option(
        "Components", None, ge=1, le=200, group="main", unset="Up to 20"
    )
    """How many to return. By default as many as the curves carry, up to 20."""


class Axis(Result):
    """What the points of `grid` stand for. It has either `points` or `dates`."""

    name: str
    """The column `t`, or the words that the curves' columns share."""
    points: list[float] | None = None
    """The numbers that the columns' names hold, such as wavelengths."""
    dates: list[str] | None = None
    """In ISO 8601."""


class CurveSummary(Result):
    """What the curves look like, after any transform."""

    n_curves: int
    """The curves used."""
    n_dropped: int
    """The curves left out, for having no readings or missing another value."""
    n_points: int | None = None
    """The different points at which curves were read. Null in older jobs."""
    estimator: Estimator
    """`dense` for complete curves on one grid. `filled` for a few gaps, which take their expected
    values. `pace` for sparse or irregular curves, whose mean and covariance are smoothed."""
    components: int
    """The number of components."""
    grid: list[float]
    """The rising points at which the mean and the eigenfunctions are given."""
    axis: Axis | None = None
    """Null where the grid speaks for itself."""
    mean: list[float]
    """The mean curve."""
    eigenvalues: list[float]
    """The variance of each component's score."""
    explained: list[float]
    """Each component's share of the curves' total variance."""
    noise_variance: float
    """The variance of a reading's measurement error."""


class Fpca(CurveSummary):
    """Its table `scores` has a line per curve."""

    eigenfunctions: list[list[float]]
    """One list per component, of unit L² norm. Each is positive at the first point where it
    reaches half its largest size."""
