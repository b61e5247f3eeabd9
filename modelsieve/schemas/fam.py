"""These are the spec and the result of `fam`."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from modelsieve.schemas.base import DatasetSpec, Number, Result, Seed
from modelsieve.schemas.curves import CurveSource
from modelsieve.schemas.forms import UNDATED, Columns, option
from modelsieve.schemas.fpca import CurveSummary
from modelsieve.schemas.labels import FAMILIES, METHODS_SPELLED_OUT
from modelsieve.schemas.terms import Event, NumericResponse, Terms, event_option

Method = Literal["auto", "fam", "csefam", "cssfam", "ssefam", "ada_ssefam", "gbefam"]
CurveFamily = Literal["gaussian", "binomial"]
ComponentCount = Annotated[int, Field(ge=1, le=50)]
BasisSize = Annotated[int, Field(ge=4, le=30)]
FoldCount = Annotated[int, Field(ge=2, le=20)]


class FamSpec(DatasetSpec):
    """Explain a number or a yes-or-no outcome by smooth effects of a curve's component scores."""

    model_config = ConfigDict(serialize_by_alias=True)

    kind: Literal["fam"] = "fam"
    curves: CurveSource = option("Curves")
    """Where the table holds the curves."""
    response: NumericResponse = option("Response", columns=UNDATED)
    """The column to explain, or its logarithm: numbers, or two labels. In a long table, one value
    per curve."""
    family: Literal["auto", CurveFamily] = option(
        "Family", "auto", group="Response", labels=FAMILIES
    )
    """`auto` is `binomial` for a response of two values, which needs the method `auto`."""
    event: Event | None = event_option()
    """The value of a two-valued response that counts as 1. By default 1, true or yes, or else the
    rarer value."""
    covariates: Terms = option(
        "Other predictors", default_factory=list, columns=Columns(input=True), group="Response"
    )
    """Other terms, which enter linearly and are never dropped."""
    method: Method = option("Method", "auto", group="main", labels=METHODS_SPELLED_OUT)
    """`auto` averages over components, shapes and directions, and is the most accurate. The others
    are published methods, tuned by cross-validation."""
    components: ComponentCount = option("Components to choose from", 20, group="Tuning")
    """How many components to choose from, as far as the curves carry them."""
    basis_size: BasisSize | None = option(
        "Basis functions per component", None, group="Tuning", unset="The method's own"
    )
    """Basis functions per component: by default 14 for `auto`, 16 for `csefam` and otherwise 8.
    `fam` has no basis."""
    folds: FoldCount = option("Folds", 5, group="Validation")
    """The folds of the tuning, and of `cv_rmse`."""
    lambdas: list[Annotated[float, Field(ge=1e-8, le=10)]] | None = option(
        "Sparsity penalties",
        None,
        min_length=1,
        max_length=1000,
        group="Tuning",
        unset="Automatic",
        when={"method": ["ssefam", "ada_ssefam", "cssfam", "gbefam"]},
    )
    """The sparsity penalties to try, as shares of the smallest that drops every component. For
    `ssefam`, `ada_ssefam`, `cssfam` and `gbefam`, whose own grid grows while it needs to."""
    smoothing: list[Annotated[float, Field(ge=1e-12, le=1e6)]] | None = option(
        "Roughness penalties",
        None,
        min_length=1,
        max_length=100,
        group="Tuning",
        unset="Automatic",
        when={"method": ["ssefam", "ada_ssefam", "cssfam", "csefam"]},
    )
    """The roughness penalties to try. For `ssefam`, `ada_ssefam`, `cssfam` and `csefam`."""
    bounds: list[Annotated[float, Field(ge=0, le=100)]] | None = option(
        "Bounds",
        None,
        min_length=1,
        max_length=200,
        group="Tuning",
        unset="Automatic",
        when={"method": ["csefam"]},
    )
    """For `csefam`: the bounds on Σθ to try, as shares of the number of components."""
    bandwidths: list[Annotated[float, Field(ge=0.005, le=100)]] | None = option(
        "Bandwidths",
        None,
        min_length=1,
        max_length=100,
        group="Tuning",
        unset="Automatic",
        when={"method": ["fam"]},
    )
    """For `fam`: the standard deviations of the Gaussian kernel to try, on the scale of ζ."""
    sweeps: int | None = option(
        "Length of each chain",
        None,
        ge=50,
        le=100_000,
        group="Tuning",
        unset="Automatic",
        when={"method": ["auto"]},
    )
    """For `auto`: the length of its chains, by default 200. A large sample needs only some of
    them to see every curve."""
    validate_: bool = option(
        "Measure the error on unseen rows", True, alias="validate", group="Validation"
    )
    """Whether to repeat everything in outer folds, for `cv_rmse` and `baselines`."""
    confidence: float = option("Confidence level", 0.95, ge=0.5, le=0.999999, group="Uncertainty")
    """The coverage of the bands, and of the intervals from `predict`."""
    fdr: float = option("False discovery rate", 0.05, gt=0, le=0.5, group="Uncertainty")
    """For `auto`: the expected share of false findings among the `established` components."""
    seed: Seed = option("Random seed", 0)


class Effect(Result):
    """How the response moves with one component's score. For `binomial`, its log odds."""

    component: int
    """Its number, from 1."""
    sd: float
    """The standard deviation of the effect over the curves, in units of the response."""
    probability: Number
    """For `auto`: the posterior probability that the component matters."""
    basis_size: int
    """Fewer than was asked for if the score takes fewer distinct values."""
    zeta: list[float]
    """A grid of ζ = Φ(score / its standard deviation)."""
    score: list[float]
    """The same grid, as scores."""
    value: list[float]
    """The effect on that grid. Its mean over the curves is 0."""
    lower: list[float]
    """The lower edge of a pointwise band for the true effect. It allows for the selection and for
    the estimated eigenfunctions, and need not be centred on `value`."""
    upper: list[float]
    """The upper edge."""
    eigenfunction: list[float]
    """On the result's `grid`. For `auto`, as the response refined it."""
    curve_down: list[float]
    """The mean curve, pushed down along the eigenfunction by two standard deviations."""
    curve_up: list[float]
    """The mean curve, pushed up."""
    change_down: float
    """What the push down adds to the response."""
    change_up: float
    """What the push up adds to it."""
    event_probability: list[float] | None = None
    """For `binomial`: the event's mean probability, if every curve had the score at each `zeta`."""


class Covariate(Result):
    name: str
    """A term's label, or for a factor's level `region[south]`."""
    estimate: float
    """On the data's own scale."""
    std_error: float
    """It allows for the selection of components, and for their estimated directions."""
    lower: float
    """The lower end of its interval."""
    upper: float
    """The upper end."""
    ratio: Number = None
    """For `binomial`: the odds ratio of one more unit."""
    unit: Literal["day"] | None = None
    """`day` where the term has a date in it, so that the estimate is per day."""


class Stage(Result):
    """One cross-validated grid."""

    name: str
    """The step of the method."""
    chosen: dict[str, float]
    """The winning values. `lambda` is for the response scaled to unit variance."""
    rmse: float
    """The winner's cross-validated error. Having won, it is optimistic: trust `cv_rmse`."""
    tried: int
    """The points of the grid."""
    not_converged: int
    """The points that could not win, since the solver did not converge there in every fold."""


class Tuning(Result):
    """The table `tuning` has the error at every point of every grid."""

    folds: int
    """The number of folds."""
    stages: list[Stage]
    """In order. `auto` has none: it averages over what the others tune."""
    draws: int | None
    """For `auto`: the posterior draws that are averaged."""


class Baselines(Result):
    """`cv_rmse` of simpler models, on the same folds."""

    mean: float
    """The mean of the response."""
    linear: float
    """A functional linear model: the covariates and the first k scores, with k tuned."""


class Accuracy(Result):
    """Of predictions for curves that a model had not seen."""

    mse: float
    """The mean squared error, which for `binomial` is the Brier score."""
    deviance: Number = None
    """For `binomial`: the mean deviance of a curve, which is twice the log loss."""
    auc: Number = None
    """For `binomial`: the chance that an event gets a higher probability than a non-event."""
    error_rate: Number = None
    """For `binomial`: the share of curves whose likelier class is the wrong one."""


class Validation(Accuracy):
    baselines: dict[Literal["mean", "linear"], Accuracy]
    """The same for the simpler models."""


class Fam(CurveSummary):
    """Its table `fitted` has a line per curve. With a log response, all is on the log scale."""

    method: Method
    """The method used."""
    response: str
    """The response's label."""
    family: CurveFamily = "gaussian"
    """For `binomial`, effects and coefficients are in log odds, and errors are of probabilities."""
    event: Event | None = None
    """For `binomial`: the value whose probability is modelled."""
    selected: list[int]
    """The components that matter, numbered from 1."""
    probabilities: list[float] | None
    """For `auto`: each component's posterior probability of mattering. Those at 0.6 or more are
    selected; predictions weigh in the others too."""
    established: list[int] | None = None
    """For `auto`: the components that can be relied on, at a false discovery rate of `fdr`."""
    probable: list[int] | None = None
    """For `auto`: the others that more likely than not have an effect, however small."""
    effects: list[Effect]
    """One per selected component. The table `bands` has every component's band."""
    weak_effects: list[Effect] = Field(default_factory=list)
    """One per component that is established or probable, but not selected."""
    importance: list[float] | None = None
    """On `grid`: where along the curve the model finds what it uses. Its integral is 1. Null if
    there are no effects."""
    intercept: float
    """The response where every covariate and effect is 0."""
    covariates: list[Covariate]
    """The covariates' coefficients."""
    aliased: list[str]
    """Covariates left out for being constant, or a combination of earlier ones."""
    tuning: Tuning
    """What was tried, and what won."""
    rmse: float
    """The root mean squared residual on the curves fitted."""
    cv_rmse: Number
    """The error on curves that the components, the tuning and the fit had not seen. Null with
    `"validate": false`."""
    baselines: Baselines | None
    """Null with `"validate": false`."""
    validation: Validation | None = None
    """The error on unseen curves in more measures. Null with `"validate": false`."""
