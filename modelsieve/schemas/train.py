"""These are the spec and the result of `train`."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from modelsieve.options import FamilyName, Link
from modelsieve.schemas.base import Confidence, Number, Result, Seed
from modelsieve.schemas.families import ResponseModel
from modelsieve.schemas.fit import Accuracy, AskedErrors
from modelsieve.schemas.forms import option
from modelsieve.schemas.labels import STANDARD_ERRORS
from modelsieve.schemas.terms import Event, RegressionSpec, for_class
from modelsieve.schemas.vetting import Vetting

Method = Literal["subset", "lasso", "elastic_net", "ridge", "additive"]
"""From the simplest to read."""
Winner = Literal["mean", Method, "blend"]
EffectShape = Literal["straight", "curved", "levels", "pair", "several"]

MOST_PAIRS = 30


class TrainSpec(RegressionSpec):
    """Find the readable model that predicts best: penalised, additive, or an average of subsets."""

    model_config = ConfigDict(serialize_by_alias=True)

    kind: Literal["train"]
    method: Literal["auto", Method] = option(
        "Method",
        "auto",
        group="main",
        labels={"subset": "Average of subsets", "additive": "Additive curves"},
    )
    """`auto` compares all the others on the same folds. `additive` gives each number a curve and
    finds pairs that act together. `subset` averages linear models as `select` does."""
    folds: int | None = option("Folds", None, ge=2, le=50, group="Validation", unset="Automatic")
    """For validation, and for tuning a penalty. By default 10, but 5 for `auto`, `additive` and
    `subset` on over 300 rows."""
    interactions: Annotated[int, Field(ge=0, le=100)] | bool = option(
        "Most pairs that interact",
        MOST_PAIRS,
        group="Tuning",
        when={"method": ["auto", "additive"]},
    )
    """The most pairs of terms in an additive model. It takes only those that the data support."""
    validate_: bool = option(
        "Measure the error on unseen rows", True, alias="validate", group="Validation"
    )
    """Whether to measure the error on rows that neither fitting nor tuning saw. `auto` always
    does, since it chooses by that error."""
    alpha: float = option(
        "Lasso's share of the penalty",
        0.5,
        gt=0,
        lt=1,
        group="Tuning",
        when={"method": ["auto", "elastic_net"]},
    )
    """The lasso's share of the elastic net's penalty."""
    relax: bool = option("Allow undoing the shrinkage", True, group="Tuning")
    """Whether tuning may undo the lasso's shrinkage of the terms that it keeps."""
    lambdas: list[Annotated[float, Field(gt=0)]] | None = option(
        "Penalties",
        None,
        min_length=1,
        max_length=1000,
        group="Tuning",
        unset="Automatic",
        when={"method": ["lasso", "elastic_net", "ridge"]},
    )
    """The penalties to choose from, on glmnet's scale, for one of the penalised methods. By
    default glmnet's own, followed until the error has clearly passed its least."""
    standard_errors: AskedErrors = option(
        "Standard errors", "auto", group="Uncertainty", labels=STANDARD_ERRORS
    )
    """Of the held-out losses. `auto` is `cluster` with a `cluster`, `hac` with a `time`, and else
    `hc3`. That and `classical` take the rows as independent."""
    confidence: Confidence = option("Confidence level", 0.95, group="Uncertainty")
    """The coverage of the bands, and of predictions' intervals."""
    seed: Seed = option("Random seed", 0)

    @property
    def chooses_scale(self) -> bool:
        return self.method == "auto"


class Loss(Result):
    loss: Number
    """The mean deviance of held-out rows. For the Gaussian family that is the squared error."""
    se: Number
    """Its standard error."""
    behind: Number = None
    """How far it is above the winner's."""
    behind_se: Number = None
    """The standard error of that difference, which is paired."""


class Effect(Result):
    """What a term adds to the prediction, on the link's scale, against its average."""

    model_config = ConfigDict(serialize_by_alias=True)

    term: str
    """A term's label, or two of them as `a:b`."""
    class_: str | None = Field(default=None, alias="class")
    """For `multinomial`, the class whose log odds against the first it adds to."""
    shape: EffectShape
    """`several` is a term of several numeric columns, such as a spline: see `coefficients`."""
    importance: float
    """Its share of the summed variances of all effects."""
    probability: Number = None
    """That the term has an effect, alone or in a pair, where the model is additive or `subset`."""
    dates: list[str] = Field(default_factory=list)
    """Those of its terms that are dates, whose values count days since 1970."""
    at: list[float] | list[str] = Field(default_factory=list[float])
    """The values or levels at which the effect is given. It runs straight between values."""
    effect: list[float] = Field(default_factory=list)
    lower: list[float] | None = None
    """The pointwise band. Null where too many terms compete to give one."""
    upper: list[float] | None = None
    density: list[float] = Field(default_factory=list)
    """The share of the rows at or near each of `at`."""
    pair: list[str] | None = None
    """A pair's two terms. `at` is of the first, and `by` of the second."""
    by: list[float] | list[str] | None = None
    surface: list[list[float]] | None = None
    """What a pair adds to its two terms' own effects: a row for each of `at`."""

    @property
    def full_name(self) -> str:
        return for_class(self.term, self.class_)


class TrainedCoefficient(Result):
    name: str
    """`intercept`, a term's label, or for a factor's level `region[south]`."""
    term: str | None
    estimate: float
    """In the data's own units, on the link's scale."""
    ratio: Number = None
    """exp(`estimate`), where that is a ratio of odds, hazards, rates or means."""


class PenaltyPath(Result):
    """The tuning of a penalised method on all the rows."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    method: Method
    alpha: float
    lambda_: float = Field(alias="lambda")
    """The penalty that was chosen."""
    relaxation: float
    """0 is the lasso itself, and 1 its terms refitted with no penalty."""
    lambdas: list[float]
    losses: list[Number]
    """At each of `lambdas`, before relaxing. They chose λ, so the least is a little hopeful."""
    se: list[Number]
    n_columns: list[int]
    """The coefficients that are not zero, at each of `lambdas`."""


class Trained(Accuracy):
    """The winner. Its accuracy is that on held-out rows."""

    method: Winner
    """The model that was kept. `mean` says that no method predicts better than a constant."""
    blend: dict[Method, float] | None
    """For a blend, each method's share."""
    loss: Number
    """The error to expect on new rows. For `auto` it allows for the choice among the methods."""
    se: Number
    explained: Number
    """The share by which that is below the mean's loss: R² on new rows, for a Gaussian family."""
    auc: Number = None
    """For a binomial family with no `absorb`, the area under the ROC curve of the held-out rows."""
    classes: list[Event] | None = None
    """A rating's or a class's values, in their order."""
    quasi: bool = False
    """Whether a `poisson` response is of amounts, or a `binomial` one of shares."""
    methods: dict[Winner, Loss]
    """Each method's held-out error, beside that of the `mean`."""
    skipped: dict[Method, str]
    """The methods that `auto` left out, each with the reason."""
    validated: bool
    """If false, a penalised method's losses are those of its tuning, and others have none."""
    importance: dict[str, float]
    """Each term's and pair's share of the effects' variance, largest first. One at 0 is out."""
    established: list[str] | None
    """The terms that can be relied on to have an effect, at a false discovery rate of 5%. Null for
    a penalised model, which chooses terms only to predict."""
    effects: list[Effect]
    """Of the 100 most important terms and pairs."""
    coefficients: list[TrainedCoefficient]
    """The intercept, and those of straight terms and levels that are not zero."""
    path: PenaltyPath | None
    """Of the penalised method in the model, or else of the lasso, if that was tried."""
    response: str
    scale: str
    """What the effects add up to, in words."""
    family: FamilyName
    link: Link
    event: Event | None
    family_reason: str | None
    """Why `auto` took this family and scale."""
    response_models: list[ResponseModel] | None = None
    """What `family: auto` compared; null if it had no choice to make."""
    theta: Number = None
    """The negative binomial's, or the degrees of freedom of t errors."""
    n_rows: int
    n_dropped: int
    n_imputed: int
    vetting: Vetting = Vetting()
    """The wild cells, copied rows and giveaways that were found."""
    n_tested: int
    """The rows that were held out. In time order they are the later half."""
