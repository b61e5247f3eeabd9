"""How a model is chosen: the options that `select`, `stability` and `simulate` share."""

from typing import Annotated

from pydantic import Field

from modelsieve.options import Criterion, Search
from modelsieve.schemas.base import Request, Result, Seed
from modelsieve.schemas.terms import MAX_TERMS, Terms


class SearchOptions(Request):
    search: Search = "auto"
    """`auto` is exhaustive where that can finish, and else the best heuristic. `nested` adds the
    terms in the order given, `listed` compares `models`, and `lasso` refits its path's models.
    `stepwise` starts from the smallest model, and may add or drop a term at each step."""
    models: Annotated[list[Terms], Field(min_length=1, max_length=10_000)] | None = None
    """The models of a `listed` search, each a list of terms. `[]` is the intercept alone."""
    criteria: Annotated[list[Criterion], Field(min_length=1, max_length=9)] | None = None
    """Each chooses its own model. By default `bic`, `aic` and `loo`, led by `ebic` when the
    full model has no fewer coefficients than there are rows."""
    keep: Terms = Field(default_factory=list)
    """Terms that every model must hold. An interaction brings its parents."""
    max_terms: int | None = Field(None, ge=0, le=MAX_TERMS)
    """The most terms in a model, kept ones included. By default there is no limit, but when the
    full model cannot be fitted it is n / log n more than are kept."""
    time_limit: float | None = Field(None, gt=0, le=86_400)
    """Seconds after which an exhaustive search returns its best so far. By default 600 for
    `exhaustive`, and none for `auto`, which stops by counting its work."""
    gamma: float = Field(1.0, ge=0, le=10)
    """The weight of `ebic`'s charge for the number of models of each size."""
    folds: int = Field(10, ge=2, le=10_000)
    """The folds of `kfold` and of `validation`."""
    validation_size: int | None = Field(None, ge=1, le=10**9)
    """The rows that each split of `mccv` holds out. By default n − n^(3/4), lowered where too
    few would be left to fit the largest model."""
    splits: int | None = Field(None, ge=1, le=10**8)
    """The random splits of `mccv`. By default 2n."""
    seed: Seed = 0


class ModelShare(Result):
    terms: list[str]
    """In the order of `predictors`."""
    frequency: float
    """The share of replicates that chose it, from 0 to 1."""
