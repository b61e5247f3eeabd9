"""The `index` job."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.schemas.base import Result
from modelsieve.schemas.indicators import IndicatorResult, IndicatorSpec, Label, Normalize

IndexMethod = Literal["cv_weights", "global_pca", "entropy"]


class IndexSpec(IndicatorSpec):
    """Weigh indicators into one score for each row, and rank the rows by it."""

    kind: Literal["index"]
    method: IndexMethod = "cv_weights"
    """Weights by the coefficient of variation, by the principal components of all periods
    together, or by entropy."""
    variance: Annotated[float, Field(gt=0, le=1)] = 0.85
    """For `global_pca`, the share of the variance that the kept components must explain."""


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
    eigenvalues: list[float] | None = None
    """For `global_pca`, the positive eigenvalues of the correlation matrix, falling."""
    explained: list[float] | None = None
    """Each one's share of the variance."""
    components: int | None = None
    """How many components were kept."""
    loadings: dict[str, list[float]] | None = None
    """By indicator, its correlation with each kept component: eigenvector × √eigenvalue."""
    score_coefficients: dict[str, list[float]] | None = None
    """By indicator, the multiplier of its z-score in each kept component: the eigenvector."""
    kmo: float | None = None
    """The Kaiser–Meyer–Olkin measure; from 0.6 up the indicators suit a PCA."""
    bartlett: Sphericity | None = None
    """Like `kmo`, null where the correlation matrix is singular."""
