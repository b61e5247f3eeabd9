"""The `select` kind."""

from typing import Literal

from pydantic import ConfigDict, Field

from modelsieve.options import Criterion, Search
from modelsieve.schemas.base import Number, Result
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.terms import RegressionSpec


class SelectionSpec(SearchOptions, RegressionSpec):
    """A search among the terms of a regression, as in `select` and `stability`."""


class SelectSpec(SelectionSpec):
    """Choose among linear models under one criterion or several, fit the winner, average the
    best, and measure the error of the whole procedure."""

    model_config = ConfigDict(serialize_by_alias=True)

    kind: Literal["select"] = "select"
    top: int = Field(10, ge=1, le=1_000)
    """How many of each criterion's best models `select` reports, and averages over."""
    by_size: bool = False
    """Whether `select`'s exhaustive search also finds the best model of each number of terms."""
    validate_: bool | None = Field(None, alias="validate")
    """Whether `select` cross-validates the whole procedure. By default, where that is cheap."""


class ScoredModel(Result):
    terms: list[str]
    """In the order of `predictors`. Every model also has an intercept."""
    n_coefficients: int
    """The intercept included, and aliased columns not."""
    rss: float
    """The residual sum of squares."""
    scores: dict[Criterion, Number]
    """Smaller wins, but for `adj_r2`. Where one is null, a warning says why."""


class BestOfSize(ScoredModel):
    exact: bool
    """Whether no other model of so many terms has a smaller RSS."""


class Winner(Result):
    terms: list[str]
    """In the order of `predictors`."""
    score: Number
    """Its value of the criterion; null for a perfect fit's information criteria."""
    exact: bool
    """Whether it is proven the best of all allowed models; for `nested` and `listed`, of those."""
    gap: Number
    """How much better any model's score could be: 0 if `exact`, and null if nothing bounds it."""
    ranking: list[int]
    """The `top` best under this criterion, as positions in `models` from 0."""


class PathStep(Result):
    added: list[str]
    """The terms that entered. The first step lists those of the starting model."""
    dropped: list[str]
    """The terms that left."""
    n_terms: int
    """The size of the model after the step."""
    score: Number
    """Its value of the criterion."""


class SelectedFit(Fit):
    """The fit of the first criterion's winner."""

    note: str
    """How far its tests and intervals can be trusted."""


class WeightedModel(Result):
    terms: list[str]
    """In the order of `predictors`."""
    weight: float
    """Proportional to exp(−Δ/2), where Δ is its distance from the best. They add up to 1."""


class AveragedCoefficient(Result):
    name: str
    """As in a fit."""
    estimate: Number
    """The weighted mean over all the models, counting 0 where a model lacks it."""
    std_error: Number
    """Within the models and between them (Burnham and Anderson, 2004)."""
    conditional_estimate: Number
    """The weighted mean over the models that have it."""


class Averaging(Result):
    criterion: Criterion
    """The criterion that gives the weights."""
    models: list[WeightedModel]
    """Its `top` best."""
    term_weights: dict[str, float]
    """For each term, the total weight of the models that hold it."""
    coefficients: list[AveragedCoefficient]
    """The intercept, then each column that any of the models has."""


class HeldOutError(Result):
    mse: Number
    """The mean squared error on held-out rows, weighted if the rows are."""
    rmse: Number
    """Its square root, in the response's unit."""
    se: Number
    """The standard error of `mse`, from its spread over the folds."""


class ProcedureError(HeldOutError):
    agreement: float
    """The share of folds that chose the same model as all the rows did."""


class Validation(Result):
    """The search is repeated inside each fold, so no held-out row had a say in its model."""

    folds: int
    """The number of outer folds."""
    criteria: dict[Criterion, ProcedureError]
    """The error of choosing by each criterion, and then predicting."""
    full_model: HeldOutError | None
    """The error with every term; null where the folds are too small to fit that."""
    mean_only: HeldOutError
    """The error of predicting the mean."""


class Selection(Result):
    search: Search
    """The search that gave the answer; never `auto`."""
    n_rows: int
    """The rows on which every model was fitted."""
    n_dropped: int
    """Rows left out for a missing value in any candidate term, or a weight of 0."""
    models: list[ScoredModel]
    """For `nested` and `listed`, all of them in order. Otherwise the first criterion's `top`
    best, and then those of the other criteria."""
    best: dict[Criterion, Winner | None]
    """Each criterion's choice; null if no model has a score under it."""
    paths: dict[Criterion, list[PathStep]] | None
    """The steps of `forward`, `backward`, `stepwise` and `lasso`."""
    by_size: list[BestOfSize] | None
    """If asked for, the model with the least RSS for each number of terms."""
    fit: SelectedFit
    """The first criterion's winner, which `predict` uses."""
    averaging: Averaging | None
    """The first criterion's best models, weighted; null if no model has a score."""
    validation: Validation | None
    """The error of the whole procedure; null if `validate` is off."""
