"""These are the spec and the result of `screen`."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from modelsieve.options import CountedBy, DegreeMethod, Distance, Linkage, Normalize
from modelsieve.schemas.base import Number, Result, Seed
from modelsieve.schemas.forms import NUMBERS, option
from modelsieve.schemas.indicators import IndicatorResult, IndicatorSpec

Clusters = Annotated[
    Annotated[Literal["auto"], Tag("rule")] | Annotated[int, Field(ge=1, le=20_000), Tag("count")],
    Discriminator(lambda value: "rule" if isinstance(value, str) else "count"),
]
ByReference = dict[str, dict[str, Number]]


class ScreenSpec(IndicatorSpec):
    """Cut many correlated indicators down to a few: cluster them, and keep from each cluster
    the one that follows a reference series most closely."""

    kind: Literal["screen"]
    references: Annotated[list[str], Field(min_length=1, max_length=50)] = option(
        "Reference series", columns=NUMBERS
    )
    """The columns that the indicators should follow. Each gets its own picks."""
    method: DegreeMethod = option(
        "Degree of closeness",
        "wmse",
        group="main",
        labels={"wmse": "Weighted mean square error", "grey": "Grey relational"},
    )
    """The degree that picks: weighted mean square error, or grey relational."""
    rho: Annotated[float, Field(ge=1e-6, le=1)] = option("Resolution", 0.5, group="Tuning")
    """The resolution coefficient. A smaller one spreads the degrees further."""
    min_correlation: Annotated[float, Field(ge=-1, le=1)] | None = option(
        "Smallest correlation", None, group="Tuning", unset="No limit"
    )
    """Drop indicators whose correlation, with its sign, is below this for every reference.
    Those in `lower_is_better` are reversed first."""
    clusters: Clusters = option("Number of clusters", "auto", group="main")
    """How many clusters to cut the tree into. `auto` asks affinity propagation."""
    linkage: Linkage = option("Linkage", "ward", group="Tuning")
    """How far apart two clusters are. `ward` is R's `ward.D2`."""
    distance: Distance = option(
        "Distance", "euclidean", group="Tuning", labels={"cityblock": "City block"}
    )
    """Between two indicators' z-scores. `ward` and `centroid` need `euclidean`."""
    seed: Seed = option("Random seed", 0)


class Pick(Result):
    """The indicator kept from one cluster, and how firm that choice is."""

    cluster: int
    """The cluster's place in `clusters`, from 1."""
    indicator: str
    """The member of highest degree; of equals, the first."""
    degree: float
    """Its degree."""
    runner_up: str | None
    """The next best member; null in a cluster of one."""
    margin: Number
    """The pick's degree less the runner-up's."""
    firmness: float
    """The share of the tables with one row left out in which it is still the pick."""


class ScreenResult(IndicatorResult):
    method: DegreeMethod
    """The degree in `degrees`."""
    normalize: Normalize
    """How the columns were normalised."""
    selected: dict[str, list[str]]
    """By reference, one indicator from each cluster, in the order of `indicators`."""
    union: list[str]
    """The indicators selected for any reference."""
    picks: dict[str, list[Pick]]
    """By reference, the same indicators in the order of `clusters`, with the evidence."""
    clusters: list[list[str]]
    """The members of each cluster."""
    cluster_rule: CountedBy
    """What set the number of clusters. It is raised where it would part equally distant ones."""
    cluster_counts: dict[str, int | None]
    """The number of clusters by each rule: `affinity_propagation`, k-means by `silhouette`, by
    `calinski_harabasz` and by `bic`, and `k_medoids`. Null where a rule has no answer."""
    converged: bool | None = None
    """Whether affinity propagation converged. Null where there was nothing for it to find."""
    damping: Number
    """The damping at which affinity propagation converged."""
    adjusted_rand: float
    """Agreement of `clusters` with k-means at the same count: 1 if the same, 0 by chance."""
    correlations: ByReference
    """Pearson's r by reference and indicator, also for those under `min_correlation`.
    It is of the columns as given, not as reversed."""
    change_correlations: ByReference
    """The same for period-to-period changes, which a shared trend does not inflate."""
    degrees: dict[str, dict[str, float]]
    """By reference and indicator, from 0 to 1."""
    other_degrees: dict[str, dict[str, float]]
    """The same by the other `method`."""
    degree_rank_correlation: dict[str, Number]
    """By reference, Spearman's correlation of the two degrees."""
    rows_left_out: int
    """How many rows were left out in turn for `firmness`: all, unless the table is large."""
