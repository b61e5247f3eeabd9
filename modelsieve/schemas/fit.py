"""These are the spec and the result of `fit`. Other kinds' results hold a fit too."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from modelsieve.options import FamilyName, Link, StandardErrors, WeightType
from modelsieve.schemas.base import Confidence, Number, Request, Result
from modelsieve.schemas.forms import ANY, option
from modelsieve.schemas.labels import STANDARD_ERRORS
from modelsieve.schemas.terms import ColumnName, Event, RegressionSpec, for_class

AskedErrors = Annotated[Literal["auto", StandardErrors], BeforeValidator(lambda v: v or "auto")]


class ErrorOptions(Request):
    standard_errors: AskedErrors = option(
        "Standard errors", "auto", group="Uncertainty", labels=STANDARD_ERRORS
    )
    """`hc3` allows unequal variances, `cluster` any relation among the rows of a `cluster`, and
    `hac` a relation between rows that are near in `time`. `survey` follows sampling weights, strata
    and clusters. `auto` takes those that the spec or imputed values call for. Otherwise it is
    `classical`, unless related rows or unequal variances are found to change an error by a
    fifth."""
    lags: int | None = option(
        "Lags of related errors",
        None,
        ge=0,
        le=100_000,
        group="Uncertainty",
        unset="Automatic",
        when={"standard_errors": ["auto", "hac"]},
    )
    """For `hac`, the number of periods that errors may be related over. By default it is chosen
    from the data."""
    confidence: Confidence = option("Confidence level", 0.95, group="Uncertainty")
    """The coverage of the coefficients' intervals, and of the intervals from `predict`."""


class FitSpec(ErrorOptions, RegressionSpec):
    """Fit one linear or generalised linear model, with its tests, intervals and diagnostics."""

    kind: Literal["fit"] = "fit"
    intercept: bool = option("Fit an intercept", True, group="Response")
    """With no intercept, R² is measured about zero and the first factor keeps all its levels."""
    label: ColumnName | None = option(
        "Row names", None, columns=ANY, group="Rows", unset="Row numbers"
    )
    """A column that names the rows."""


class Unadjusted(Result):
    """The textbook values, which ignore that the same rows chose the model."""

    p: Number
    lower: Number
    upper: Number


class Robust(Result):
    """A coefficient under other errors than the fit's own."""

    std_error: Number
    p: Number
    lower: Number
    upper: Number


class AtMeans(Result):
    """A lower term's coefficient where its partners are at their means, and not at 0."""

    estimate: Number
    std_error: Number
    p: Number
    lower: Number
    upper: Number
    meaning: str
    step: Number = None


class IfIn(Result):
    """A chosen term's `probability` of mattering, and its interval given that it does."""

    probability: float
    lower: Number
    upper: Number


class Estimated(Robust):
    estimate: Number

    @property
    def t(self) -> Number:
        return self.estimate / self.std_error if self.estimate and self.std_error else None


class Threshold(Estimated):
    """The log odds of being at most in the lower of two classes, where every term is 0."""

    name: str
    """The two classes, as in `fair|good`."""


class Coefficient(Result):
    model_config = ConfigDict(serialize_by_alias=True)

    name: str
    """`intercept`, a term's label, or for a factor's level `region[south]`."""
    class_: str | None = Field(default=None, alias="class")
    """For `multinomial`, the class whose odds against the first it changes."""
    term: str | None
    """The term that it belongs to; null for the intercept."""
    estimate: Number
    """In the data's own units, on the scale of the family's link."""
    std_error: Number
    """Of the kind that the fit's `standard_errors` says."""
    t: Number
    """The estimate over its standard error."""
    p: Number
    """The two-sided p-value; null where the same rows chose the model."""
    lower: Number
    """The lower end of the interval, which allows for any search that chose the model."""
    upper: Number
    """The upper end of the interval."""
    standardized: Number
    """The estimate per standard deviation of the column: in standard deviations of a Gaussian
    response, and else on the link's scale."""
    vif: Number
    """Its term's variance inflation factor, generalised if the term has several columns."""
    meaning: str
    """The estimate and its interval in a plain sentence."""
    step: Number = None
    """The change in its column that `meaning` speaks of; null if it cannot be read alone."""
    baseline: str | None = None
    """For a factor's level, the one that it is compared with."""
    df: Number = None
    """The degrees of freedom of `t`; null where it is compared with the normal."""
    ratio: Number = None
    """exp(`estimate`): a ratio of odds (logit), hazards (cloglog), or rates or means (log)."""
    probability_change: Number = None
    """The average change in the probability of the event or its `class`: per unit of a number, or
    from the baseline to a level. Null for a column that enters several terms."""
    unadjusted: Unadjusted | None = None
    """Set where the same rows chose the model."""
    robust: Robust | None = None
    """Set where the fit has `robust`."""
    classical: Robust | None = None
    """Set where `auto` found that the classical errors would mislead."""
    at_means: AtMeans | None = None
    """Set where the model also has an interaction or a higher power of its term."""
    if_in: IfIn | None = None
    """Set where the same rows chose the model. It is of `at_means`, if that is set."""

    @property
    def full_name(self) -> str:
        return for_class(self.name, self.class_)


class TermTest(Result):
    """Whether a whole term adds to all the others."""

    term: str
    """The term's label."""
    df: int
    """Its columns that are not aliased."""
    f: Number
    """Wald's F, or his χ² over `df` where the family fixes the dispersion."""
    p: Number
    """The p-value."""
    vif: Number
    """The generalised variance inflation factor."""
    adjusted_vif: Number
    """`vif` to the power 1/`df`, which compares across terms of any size."""
    part_of: list[str] = Field(default_factory=list)
    """The interactions and higher powers that are built on this term. If there are any, the test
    is of the term's effect where its partners are at their means."""
    meaning: str | None = None
    """For a term of several columns, what it says as a whole."""


class Test(Result):
    statistic: Number
    """The test's statistic."""
    p: Number
    """A small value speaks against the hypothesis."""
    df: int | None = None
    """Degrees of freedom, where the test has them."""


class TermCheck(Test):
    term: str | None
    """Null for the test of all the terms together."""


class Accuracy(Result):
    concordance: Number = None
    """For a time to an event, Harrell's C: the chance that of two rows, the one with the higher
    risk has its event first."""
    accuracy: Number = None
    """For a rating or a class, the share of rows whose own class is the likeliest."""
    ranked_probability_score: Number = None
    """For a rating, the mean squared error of its cumulative probabilities. Smaller is better."""


class Outlier(Test):
    row: int
    """The row with the largest studentised residual; `p` has Bonferroni's correction."""
    label: str | None = None
    """Its name, if the spec has a `label`."""


class ExcessZeros(Test):
    observed: int
    """The counts that are 0."""
    expected: float
    """How many the model expects."""


class Curvature(Result):
    """A column along which the residuals clearly bend."""

    column: str
    p: float
    """With Bonferroni's correction for the columns tried."""
    gain: float
    """The share of the residuals' variance that a curve would explain."""


class HeldOut(Result):
    """How a binomial model's probabilities do on rows that it was not fitted to."""

    method: Literal["rows", "clusters", "later periods", "one step"]
    """What each fold held out. `one step` approximates leaving out each row in turn."""
    auc: float
    """The chance that an event gets a higher probability than a non-event."""
    brier: float
    """The mean squared error of the probabilities."""
    calibration: Test | None
    """Of events being as common as predicted, by tenths of the probability."""


class Diagnostics(Result):
    """A test is null where it does not apply, as in a perfect fit."""

    condition_number: Number
    """Of the centred and scaled columns. Above 30, some are close to collinear."""
    shapiro_wilk: Test | None
    """Of normal errors, or normal quantile residuals, for 4 to 5000 rows."""
    jarque_bera: Test | None
    """The same, for large samples."""
    breusch_pagan: Test | None
    """Of constant variance, in Koenker's form."""
    outlier: Outlier | None
    """Of there being no outlier."""
    durbin_watson: Number
    """Near 2 when neighbouring rows' errors are unrelated. It matters for rows in time order."""
    curvature: list[Curvature] = Field(default_factory=list)
    """The columns whose effects are clearly not straight, the most bent first."""
    pearson_dispersion: Number = None
    """The variance of counts over what their family allows. It should be near 1."""
    overdispersion: Test | None = None
    """Of Poisson counts, or events in several trials, varying no more than their family allows."""
    excess_zeros: ExcessZeros | None = None
    """Of counts being 0 no more often than the model expects."""
    proportionality: list[TermCheck] = Field(default_factory=list)
    """Of each term's hazard ratio being the same at all times, or its odds ratio at all
    thresholds."""
    held_out: HeldOut | None = None
    """For a binomial fit. Tables `roc` and `calibration` have the details."""


class Scores(Result):
    """Smaller is better, among models of the same response on the same rows."""

    aic: Number
    """Akaike's criterion, counting a variance, θ or shape as R does."""
    aicc: Number
    """AIC corrected for small samples."""
    bic: Number
    """Schwarz's criterion."""
    loo: Number
    """The sum of squared leave-one-out errors. For other families, the one-step approximation of
    the leave-one-out deviance."""


class Dependence(Result):
    """How rows are related, and how robust errors allow for it."""

    cluster: str | None = None
    n_clusters: int | None = None
    second_cluster: str | None = None
    """Set where rows are clustered two ways."""
    n_second_clusters: int | None = None
    time: str | None = None
    n_periods: int | None = None
    strata: str | None = None
    n_strata: int | None = None
    correction: Literal["CR1", "CR2"] | None = None
    """Of `cluster` errors: CR2, with Satterthwaite's degrees of freedom, where clusters are few."""
    repaired: bool | None = None
    """Of two-way `cluster` errors: whether some variance came out negative, and was replaced."""
    lags: int | None = None
    """Of `hac` errors."""
    prewhitened: bool | None = None
    """Of `hac` errors: whether a first-order autoregression was taken out first."""


class RobustCheck(Dependence):
    """Other errors than those asked for, which the data seem to need."""

    standard_errors: StandardErrors
    changed: list[str]
    """The coefficients that are clear of zero under only one of the two kinds of error."""


class Absorption(Result):
    levels: dict[str, int]
    """Each absorbed column's number of levels."""
    df: int
    """The parameters that they take, beyond the intercept."""
    r2_within: Number
    """The share that the terms explain of what the absorbed effects leave. Gaussian only."""


class Fit(Accuracy):
    """A fitted model, with its accuracy on its own rows. Table `influence` has a line per row."""

    response: str
    """The response's label."""
    n_rows: int
    """The rows fitted."""
    n_dropped: int
    """Rows left out for a missing value or a weight of 0."""
    coefficients: list[Coefficient]
    """The intercept, where the model has one of its own, then every column that is not aliased."""
    aliased: list[str]
    """Columns that earlier ones determine exactly, and that so have no coefficient."""
    term_tests: list[TermTest]
    """One joint test per term."""
    r2: Number
    """The share of the response's variation, or of `null_deviance`, that the model explains."""
    adj_r2: Number
    """R² adjusted for the number of coefficients. Gaussian only."""
    sigma: Number
    """The residual standard deviation. Gaussian only."""
    df_residual: int
    """Rows less coefficients and absorbed effects."""
    f_test: Test | None
    """Whether the terms together explain anything."""
    scores: Scores
    """The model's criteria."""
    diagnostics: Diagnostics
    """Checks of the model's assumptions."""
    standard_errors: StandardErrors
    """The kind of standard error behind every test and interval."""
    confidence: float
    """The intervals' coverage."""
    family: FamilyName = "gaussian"
    """The response's distribution."""
    link: Link = "identity"
    """The scale on which the terms add up."""
    family_reason: str | None = None
    """Why the response has this family."""
    event: str | int | float | bool | None = None
    """The value of a yes-or-no response that counts as 1."""
    deviance: Number = None
    """As in R. The Gaussian's is the residual sum of squares."""
    null_deviance: Number = None
    """That of the model with no terms."""
    dispersion: Number = None
    """What scales the family's variance: σ², one over the gamma's shape, and else 1."""
    theta: Number = None
    """The negative binomial's, whose variance is μ + μ²/θ, or t errors' degrees of freedom."""
    scale: Number = None
    """That of t errors, by maximum likelihood."""
    quasi: bool = False
    """Whether a `poisson` response is of amounts, or a `binomial` one of shares."""
    n_events: int | None = None
    """For a time to an event, the rows whose event was seen."""
    classes: list[Event] | None = None
    """A rating's or a class's values, in their order."""
    thresholds: list[Threshold] | None = None
    """For `ordinal`, where P(y ≤ class) is the logistic function of threshold − Xβ."""
    probability_changes: dict[str, dict[str, Number]] | None = None
    """By column and class, the average change in that class's probability, as
    `probability_change`."""
    converged: bool = True
    """If false, the estimates are only the last ones tried, and have no errors."""
    separation: list[str] | None = None
    """Set where maximum likelihood has no finite answer: the terms that foretell some rows'
    responses exactly. The estimates are then Firth's."""
    n_imputed: int = 0
    """Fitted rows in which a missing value was filled in."""
    missing: dict[str, int] = Field(default_factory=dict)
    """How many values each column that the model reads is missing, worst first."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """The columns that were not taken as default predictors, with the reasons."""
    dependence: Dependence | None = None
    """Set where the errors allow for a `cluster`, a `time` or `strata`."""
    weight_type: WeightType | None = None
    """What the weights mean, if there are any."""
    robust: RobustCheck | None = None
    """Set where the errors asked for ignore related rows or overdispersion."""
    absorbed: Absorption | None = None
    """Set where effects are absorbed."""
