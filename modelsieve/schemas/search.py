"""These options say how `select`, `stability` and `simulate` choose a model."""

from typing import Annotated

from pydantic import Field

from modelsieve.options import Criterion, Search
from modelsieve.schemas.base import Request, Result, Seed
from modelsieve.schemas.forms import Columns, option
from modelsieve.schemas.labels import CRITERIA
from modelsieve.schemas.terms import MAX_TERMS, Terms


class SearchOptions(Request):
    search: Search = option(
        "Search",
        "auto",
        group="main",
        labels={"nested": "Nested: add terms in order", "listed": "Only the models listed"},
    )
    """`auto` is exhaustive where that can finish, and else the best heuristic. `nested` adds the
    terms in the order given, `listed` compares `models`, and `lasso` refits its path's models.
    `stepwise` starts from the smallest model, and may add or drop a term at each step."""
    models: Annotated[list[Terms], Field(min_length=1, max_length=10_000)] | None = option(
        "Models to compare",
        None,
        columns=Columns(among=("predictors",)),
        group="main",
        when={"search": ["listed"]},
    )
    """The models of a `listed` search, each a list of terms. `[]` is the intercept alone."""
    criteria: Annotated[list[Criterion], Field(min_length=1, max_length=10)] | None = option(
        "Criteria", None, group="main", unset="BIC, AIC and leave-one-out", labels=CRITERIA
    )
    """Each chooses its own model. By default `bic`, `aic` and `loo`, led by `eaicc` when
    there are under two rows for each coefficient, and with `ebic` too when there is under one."""
    keep: Terms = option(
        "Always keep", default_factory=list, columns=Columns(among=("predictors",)), group="Search"
    )
    """Terms that every model must hold. An interaction brings its parents."""
    max_terms: int | None = option(
        "Most terms in a model", None, ge=0, le=MAX_TERMS, group="Search", unset="Automatic"
    )
    """The most terms in a model, kept ones included. By default there is no limit, but when the
    full model cannot be fitted it is n / log n more than are kept."""
    time_limit: float | None = option(
        "Time limit in seconds", None, gt=0, le=86_400, group="Search", unset="Automatic"
    )
    """Seconds after which an exhaustive search returns its best so far. By default 600 for
    `exhaustive`, and none for `auto`, which stops by counting its work."""
    gamma: float = option(
        "Charge for many candidates",
        1.0,
        ge=0,
        le=10,
        group="Search",
        when={"criteria": [None, "ebic", "eaicc"]},
    )
    """The weight of the charge, in `ebic` and `eaicc`, for the number of models of each size."""
    folds: int = option("Folds", 10, ge=2, le=10_000, group="Validation")
    """The folds of `kfold` and of `validation`."""
    validation_size: int | None = option(
        "Rows held out in each split",
        None,
        ge=1,
        le=10**9,
        group="Validation",
        unset="Automatic",
        when={"criteria": ["mccv"]},
    )
    """The rows that each split of `mccv` holds out. By default n − n^(3/4), lowered where too
    few would be left to fit the largest model."""
    splits: int | None = option(
        "Random splits",
        None,
        ge=1,
        le=10**8,
        group="Validation",
        unset="Twice the rows",
        when={"criteria": ["mccv"]},
    )
    """The random splits of `mccv`. By default 2n."""
    seed: Seed = option("Random seed", 0)


class ModelShare(Result):
    terms: list[str]
    """In the order of `predictors`."""
    frequency: float
    """The share of replicates that chose it, from 0 to 1."""
