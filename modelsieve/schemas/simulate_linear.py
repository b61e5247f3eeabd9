"""These are the spec and the result of `simulate` with a linear design."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, model_validator

from modelsieve.options import Criterion, FamilyName, Link
from modelsieve.schemas.base import DatasetId, Request, Result, Spec, Spread
from modelsieve.schemas.forms import Columns, option
from modelsieve.schemas.labels import FAMILIES, LINKS
from modelsieve.schemas.search import ModelShare, SearchOptions
from modelsieve.schemas.terms import MAX_TERMS, Terms

Size = Annotated[float, Field(ge=-1e30, le=1e30)]


class LinearDesign(Request):
    """The response's mean is intercept + Xβ, on the scale of its link.

    X is a dataset's, or is drawn anew in each replicate.
    """

    type: Literal["linear"] = "linear"
    dataset: DatasetId | None = option(
        "Table of predictors", None, id_of="dataset", group="main", unset="None: draw them"
    )
    """The dataset that holds X. Without one, X has standard normal columns `x1`, `x2`, ..."""
    predictors: Terms | None = option(
        "Predictors", None, columns=Columns(order="chosen"), unset="Every column"
    )
    """The terms of X in `dataset`. By default every column."""
    intercept: Size | StrictBool = option("True intercept", 0.0)
    """The true intercept. With `true`, a dataset's `coefficients` may start with it."""
    coefficients: (
        Annotated[list[Size], Field(min_length=1, max_length=MAX_TERMS)]
        | Annotated[dict[str, Size], Field(max_length=MAX_TERMS)]
    ) = option("True coefficients")
    """β: one value per column of X or, with a dataset, the values that are not 0 by the columns'
    names, as in `{"educ": 0.1, "region[south]": -2}`."""
    sigma: float = option(
        "Noise (standard deviation)",
        1.0,
        ge=1e-30,
        le=1e30,
        group="main",
        when={"family": ["gaussian"]},
    )
    """The standard deviation of a `gaussian` response's noise."""
    family: FamilyName = option("Family", "gaussian", group="main", labels=FAMILIES)
    """The response's distribution. The searches fit the same one."""
    link: Link | None = option(
        "Link", None, unset="Logit", when={"family": ["binomial"]}, labels=LINKS
    )
    """For `binomial`: `logit` (the default), `probit` or `cloglog`."""
    trials: int | None = option(
        "Trials in each row", None, ge=1, le=10**9, unset="1", when={"family": ["binomial"]}
    )
    """For `binomial`: the trials in each row. By default 1."""
    theta: float | None = option(
        "Theta", None, ge=1e-3, le=1e8, unset="1", when={"family": ["negative_binomial"]}
    )
    """For `negative_binomial`: the variance is μ + μ²/θ. By default 1."""
    shape: float | None = option(
        "Shape", None, ge=0.1, le=1e8, unset="1", when={"family": ["gamma"]}
    )
    """For `gamma`: the variance is μ²/shape. By default 1."""
    censored: float | None = option(
        "Share censored", None, ge=0, le=0.99, unset="0.3", when={"family": ["cox"]}
    )
    """For `cox`: the share of its exponential times that are censored where Xβ is 0. By default
    0.3."""
    classes: int | None = option(
        "Classes", None, ge=3, le=30, unset="3", when={"family": ["ordinal", "multinomial"]}
    )
    """For `ordinal` and `multinomial`: the classes, which are equally common where Xβ is 0. By
    default 3. A multinomial class's log odds on the first rise evenly, up to Xβ for the last."""
    n: int | None = option(
        "Rows", None, ge=3, le=10**7, group="main", unset="100", when={"dataset": [None]}
    )
    """The rows of a drawn X. By default 100."""
    correlation: float = option(
        "Correlation of the predictors", 0.0, gt=-1, lt=1, group="main", when={"dataset": [None]}
    )
    """ρ, between the columns of a drawn X."""
    structure: Literal["autoregressive", "equal"] = option(
        "Pattern of correlation", "autoregressive", when={"dataset": [None]}
    )
    """Whether columns i and j of a drawn X have the correlation ρ^|i − j|, or all have ρ."""


class SimulateLinearSpec(SearchOptions, Spec):
    """Draw responses from a known linear model, and see how often each criterion finds it."""

    kind: Literal["simulate"] = "simulate"
    design: LinearDesign = option("True model")
    """The truth to draw from."""
    replicates: int = option("Samples to draw", 1000, ge=1, le=10**9, group="main")
    """How many responses to draw."""

    @model_validator(mode="before")
    @classmethod
    def _dataset_into_design(cls, given: Any) -> Any:
        """Other kinds name their dataset beside `kind`, so this one may too."""
        if not isinstance(given, dict) or not isinstance(given.get("design"), dict):
            return given
        rest = dict(given)
        if (dataset := rest.pop("dataset", None)) is None:
            return rest
        if given["design"].get("dataset") not in (None, dataset):
            raise ValueError("`dataset` and `design.dataset` differ. Give one of them")
        return rest | {"design": given["design"] | {"dataset": dataset}}

    @property
    def dataset_id(self) -> str | None:
        return self.design.dataset


class CriterionRecord(Result):
    exact_rate: float
    """The share of replicates that chose exactly the true terms."""
    exact_rate_se: float
    """Its standard error."""
    overfit_rate: float
    """The share that chose all the true terms, and more."""
    underfit_rate: float
    """The share that missed a true term."""
    tpr: Spread
    """The share of the true terms that were chosen; 1 if there are none."""
    fpr: Spread
    """The share of the other terms that were chosen; 0 if there are none."""
    rmse: Spread
    """The root mean squared residual on the rows fitted."""
    rmspe: Spread
    """The root of the expected squared error for a new response, √(its variance + `ise`). A
    binomial response is the share of its trials that are events. Null for a response with no
    mean."""
    ise: Spread
    """The mean squared distance between the fitted and the true mean, over the dataset's rows or
    the distribution of a drawn X. For a response with no mean, it is the variance of Xβ's error."""
    excess_deviance: Spread | None = None
    """How much more deviance a new row or trial has under the fitted mean than under the true one,
    on average. Null for `gaussian`, where it is `ise`."""
    selected_counts: dict[str, int]
    """How many replicates chose each term."""
    models: list[ModelShare]
    """The models chosen, by falling frequency; at most 1000."""


class LinearSimulation(Result):
    """Its table `replicates` has one line per replicate."""

    n_rows: int
    """The rows of each replicate."""
    replicates: int
    """The number of replicates."""
    true_terms: list[str]
    """The terms with a coefficient that is not 0, and their parents."""
    methods: dict[Criterion, CriterionRecord]
    """How each criterion did."""
    oracle_rmspe: Spread
    """The `rmspe` of fitting the true terms, with no search."""
