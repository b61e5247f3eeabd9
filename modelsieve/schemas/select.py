"""These are the spec and the result of `select`."""

from typing import Literal

from pydantic import ConfigDict, Field

from modelsieve.options import Criterion, Search
from modelsieve.schemas.base import Number, Result
from modelsieve.schemas.evidence import Fdr, TermEvidence, TermShapes
from modelsieve.schemas.families import ResponseModel
from modelsieve.schemas.fit import Accuracy, ErrorOptions, Fit, IfIn
from modelsieve.schemas.forms import option
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.schemas.vetting import Vetting


class SelectionSpec(SearchOptions, RegressionSpec):
    """A search among the terms of a regression, as in `select` and `stability`."""

    shapes: Literal["auto", "straight"] = option(
        "Shapes of effects",
        "auto",
        group="Search",
        labels={"auto": "Weigh curves, levels and pairs", "straight": "Only as listed"},
    )
    """Whether each column is also weighed as a curve, as levels and as a partner in a pair, and
    each date as a weekday, month or hour. Where `search` is `auto`, the shapes that are found join
    the candidates."""

    @property
    def chooses_scale(self) -> bool:
        """A named search or model is a textbook comparison, and Cp and R² need least squares."""
        is_textbook = not {"cp", "adj_r2"}.isdisjoint(self.criteria or ())
        return self.search == "auto" and self.models is None and not is_textbook


class SelectSpec(ErrorOptions, SelectionSpec):
    """Choose among models under one criterion or several, weigh the evidence for each term over
    all models, and measure the error of the whole procedure on rows that it never saw."""

    model_config = ConfigDict(serialize_by_alias=True)

    kind: Literal["select"] = "select"
    top: int = option("Best models to report", 10, ge=1, le=1_000, group="Search")
    """How many of each criterion's best models to report."""
    by_size: bool = option("Find the best model of each size", False, group="Search")
    """Whether an exhaustive search also finds the best model of each number of terms."""
    fdr: Fdr = option("False discovery rate", 0.05, group="Uncertainty")
    evidence: bool = option("Weigh the evidence over all models", True, group="Uncertainty")
    """Whether to average over all models. Without it `averaging` is null, and so are the fit's
    intervals, and `shapes` is `straight`."""
    validate_: bool | None = option(
        "Measure the error on unseen rows", True, alias="validate", group="Validation"
    )
    """Whether to cross-validate the whole procedure, which also calibrates `predict`."""


class ScoredModel(Result):
    terms: list[str]
    """In the order of `predictors`. Every model also has an intercept."""
    n_coefficients: int
    """Any intercept included, and aliased columns not."""
    rss: Number
    """The residual sum of squares, of the whitened rows where they are dependent. Null where the
    search is of a likelihood."""
    deviance: Number = None
    """What the search of a likelihood minimises instead."""
    scores: dict[Criterion, Number]
    """Smaller wins, but for `adj_r2`. Where one is null, a warning says why."""


class BestOfSize(ScoredModel):
    exact: bool
    """Whether no other model of so many terms fits better."""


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
    """The mean over all models, counting 0 where a model lacks it. A term that is part of an
    interaction or a power is taken at its partners' means, so that it means the same in each."""
    std_error: Number
    """Within the models and between them."""
    conditional_estimate: Number
    """The mean over the models that have it."""
    lower: Number = None
    """The lower end of its interval, which holds 0 unless the term is nearly sure to matter."""
    upper: Number = None
    """The upper end."""
    if_in: IfIn | None = None
    """Its term's probability, and the interval of `conditional_estimate`."""


class KeptEffect(Result):
    """A kept column's effect, beside every control that might confound it."""

    name: str
    """As in a fit."""
    estimate: Number
    """On the scale of the link. That of a lower term is at its partners' means."""
    std_error: Number
    """A sandwich error, which allows for unequal variances and for any related rows."""
    lower: Number
    upper: Number
    p: Number
    ratio: Number = None
    """exp(`estimate`), where that is a ratio."""
    meaning: str
    """The estimate and its interval in a plain sentence."""


class Averaging(TermEvidence):
    criterion: Criterion
    """The criterion that weighs `models`."""
    models: list[WeightedModel]
    """Its `top` best, weighed among themselves."""
    coefficients: list[AveragedCoefficient]
    """The intercept, then each column that has any weight to speak of."""
    shapes: dict[str, TermShapes] | None = None
    """How each listed term matters; null if shapes were not weighed."""


class HeldOutError(Accuracy):
    mse: Number
    """The mean squared error on held-out rows, weighted if the rows are."""
    rmse: Number
    """Its square root, in the response's unit."""
    se: Number
    """The standard error of `mse`, from its spread over the folds."""
    deviance: Number = None
    """The mean deviance on held-out rows, for a family that is not Gaussian."""
    auc: Number = None
    """For the binomial: the chance that a held-out event ranks above a non-event of its fold."""
    gain: Number = None
    """The share by which its `deviance`, or else its `mse`, is below that of `mean_only`."""
    gain_se: Number = None
    """The standard error of `gain`."""


class ProcedureError(HeldOutError):
    agreement: float
    """The share of folds that chose the same model as all the rows did."""


class Validation(Result):
    """The search is repeated inside each fold, so no held-out row had a say in its model."""

    folds: int
    """The number of outer folds."""
    held_out: Literal["rows", "clusters", "periods"] = "rows"
    """What a fold holds out. Periods are predicted from those before them."""
    criteria: dict[Criterion, ProcedureError]
    """The error of choosing by each criterion, and then predicting."""
    average: HeldOutError | None = None
    """The error of averaging over all models."""
    full_model: HeldOutError | None
    """The error with every term; null where the folds are too small to fit that."""
    mean_only: HeldOutError
    """The error with no terms: the mean, with any exposure and absorbed effects."""


class Selection(Result):
    search: Search
    """The search that gave the answer; never `auto`."""
    n_rows: int
    """The rows on which every model was fitted."""
    n_dropped: int
    """Rows left out for a missing or wild value, a weight of 0, or being a copy."""
    n_imputed: int = 0
    """Rows in which a candidate term's missing value was filled in."""
    vetting: Vetting = Vetting()
    """The wild cells, copied rows and giveaways that were found."""
    joined: list[str] = Field(default_factory=list)
    """The shapes that joined the candidates: `curve(x)` in place of `x`, `x` itself as levels, or a
    pair `a:b`."""
    models: list[ScoredModel]
    """For `nested` and `listed`, all of them in order. Otherwise the first criterion's `top`
    best, and then those of the other criteria."""
    best: dict[Criterion, Winner | None]
    """Each criterion's choice; null if no model has a score under it."""
    paths: dict[Criterion, list[PathStep]] | None
    """The steps of `forward`, `backward`, `stepwise` and `lasso`."""
    by_size: list[BestOfSize] | None
    """If asked for, the model with the best fit for each number of terms."""
    fit: SelectedFit
    """The first criterion's winner."""
    averaging: Averaging | None
    """The evidence over all models; null if `evidence` is off, or no model has a score."""
    kept: list[KeptEffect] | None = None
    """The effects of the kept terms, which no choice of the search can confound."""
    controls: list[str] | None = None
    """The other terms that `kept` allows for."""
    validation: Validation | None
    """The error of the whole procedure; null if `validate` is off."""
    response_models: list[ResponseModel] | None = None
    """What `family: auto` compared; null if it had no choice to make."""
    default_model: str | None = None
    """The criterion whose winner `predict` uses unless told, or `average`. It is that of `fit`,
    except where `eaicc` leads and another clearly predicts better."""
