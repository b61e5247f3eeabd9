"""These are the spec and the result of `index`."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.options import Normalize
from modelsieve.schemas.base import Result, Seed
from modelsieve.schemas.forms import NUMBERS, Columns, option
from modelsieve.schemas.indicators import IndicatorResult, IndicatorSpec, Label

IndexMethod = Literal["cv_weights", "global_pca", "entropy", "equal", "given"]
Weight = Annotated[float, Field(ge=0, le=1e100)]


class IndexSpec(IndicatorSpec):
    """Weigh indicators into one score for each row, and rank the rows by it."""

    kind: Literal["index"]
    method: IndexMethod | None = option(
        "Weighting",
        None,
        group="main",
        unset="Automatic",
        labels={
            "cv_weights": "By coefficient of variation",
            "global_pca": "By principal components",
            "entropy": "By entropy",
            "equal": "Equal weights",
            "given": "My own weights",
        },
    )
    """Weights by the coefficient of variation, by the principal components of all periods
    together, by entropy, or equal ones. By default `cv_weights`, or with `weights` `given`."""
    weights: dict[str, Weight] | None = option(
        "Weights",
        None,
        min_length=1,
        max_length=20_000,
        columns=Columns(NUMBERS.types, among=("indicators",)),
        group="main",
        when={"method": ["given"]},
    )
    """Your own weights, by indicator, in any unit. Their names are the default `indicators`."""
    variance: Annotated[float, Field(gt=0, le=1)] = option(
        "Share of variance to keep", 0.85, group="Tuning", when={"method": ["global_pca"]}
    )
    """For `global_pca`, the share of the variance that the kept components must explain."""
    weight_noise: Annotated[float, Field(ge=0, le=1)] = option(
        "Noise in the weights", 0.25, group="Uncertainty"
    )
    """For the range of a rank, each weight is moved up or down by up to this share of itself."""
    seed: Seed = option("Random seed", 0)


class Score(Result):
    label: Label | None
    """The row's `label`, or without one its number."""
    period: Label | None
    """The row's `period`, if the spec names one."""
    score: float
    """The weighted sum of the row's normalised indicators."""
    rank: int
    """Among all rows; 1 is the highest score, and equal scores share the better rank."""
    period_rank: int | None
    """The same among the rows of one period."""
    rank_lower: int | None = None
    """The best `rank` under perturbed weights, other normalisations, or one indicator fewer."""
    rank_upper: int | None = None
    """The worst."""
    period_rank_lower: int | None = None
    """The best `period_rank`."""
    period_rank_upper: int | None = None
    """The worst."""


class Influence(Result):
    """What an indicator does to the index, which its weight alone does not say."""

    correlation: float | None
    """Of the column as given with the score. Null if all scores are equal."""
    share: float | None
    """Its part of the variance of the score. The parts sum to 1, and some may be negative."""
    rank_shift: float | None
    """The mean number of places that a row moves without it, within its period if it has one.
    Null if no other indicator has any weight."""


class Sphericity(Result):
    """Bartlett's test of the hypothesis that no two indicators are correlated."""

    chi_square: float
    """The statistic."""
    df: int
    """Its degrees of freedom."""
    p: float
    """Its p-value."""


class IndexResult(IndicatorResult):
    method: IndexMethod
    """How the weights were made."""
    normalize: Normalize | Literal["z_score"]
    """The scale of the values that the weights multiply."""
    weights: dict[str, float]
    """By indicator. They sum to 1, except for `global_pca`, where some may be negative."""
    scores: list[Score]
    """In row order. Of more than 20,000 rows the best 20,000; table `scores` has all."""
    influence: dict[str, Influence] = Field(default_factory=dict)
    """By indicator."""
    dominant: str | None = None
    """The indicator that all but decides the ranking, if one does."""
    eigenvalues: list[float] | None = None
    """For `global_pca`, the positive eigenvalues of the correlation matrix, falling."""
    explained: list[float] | None = None
    """Each one's share of the variance."""
    components: int | None = None
    """How many components were kept."""
    loadings: dict[str, list[float]] | None = None
    """By indicator, the correlation of the column as given with each kept component."""
    score_coefficients: dict[str, list[float]] | None = None
    """By indicator, the multiplier of its z-score, after any reversal, in each kept component."""
    kmo: float | None = None
    """The Kaiser–Meyer–Olkin measure; from 0.6 up the indicators suit a PCA."""
    bartlett: Sphericity | None = None
    """Like `kmo`, null where the correlation matrix is singular."""
