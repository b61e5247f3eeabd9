"""The `fit` kind, whose result is also part of `select`, `prune` and `forecast`."""

from typing import Literal

from pydantic import Field

from modelsieve.schemas.base import Number, Result
from modelsieve.schemas.terms import RegressionSpec

StandardErrors = Literal["classical", "hc3"]


class FitSpec(RegressionSpec):
    """Fit one linear model by least squares, with its tests, intervals and diagnostics."""

    kind: Literal["fit"] = "fit"
    intercept: bool = True
    """With no intercept, R² is measured about zero and the first factor keeps all its levels."""
    standard_errors: StandardErrors = "classical"
    """`hc3` stays valid when the errors' variance differs from row to row."""
    confidence: float = Field(0.95, ge=0.5, le=0.999999)
    """The coverage of the coefficients' intervals, and of the intervals from `predict`."""


class Coefficient(Result):
    name: str
    """`intercept`, a term's label, or for a factor's level `region[south]`."""
    term: str | None
    """The term that it belongs to; null for the intercept."""
    estimate: Number
    """On the data's own scale."""
    std_error: Number
    """Classical or HC3, as the fit's `standard_errors` says."""
    t: Number
    """The estimate over its standard error."""
    p: Number
    """The two-sided p-value."""
    lower: Number
    """The lower end of the confidence interval."""
    upper: Number
    """The upper end of the confidence interval."""
    standardized: Number
    """The estimate in standard deviations of the response per standard deviation of the column."""
    vif: Number
    """Its term's variance inflation factor, generalised if the term has several columns."""
    meaning: str
    """The estimate in a plain sentence."""


class TermTest(Result):
    """Whether a whole term adds to all the others."""

    term: str
    """The term's label."""
    df: int
    """Its columns that are not aliased."""
    f: Number
    """Wald's F."""
    p: Number
    """The p-value."""
    vif: Number
    """The generalised variance inflation factor."""
    adjusted_vif: Number
    """`vif` to the power 1/`df`, which compares across terms of any size."""
    part_of: list[str] = Field(default_factory=list)
    """The interactions and higher powers that are built on this term. If there are any, the test
    is of the term's effect at their origin, and says little about whether it matters."""


class Test(Result):
    statistic: Number
    """The test's statistic."""
    p: Number
    """A small value speaks against the hypothesis."""
    df: int | None = None
    """Degrees of freedom, where the test has them."""


class Outlier(Test):
    row: int
    """The row with the largest studentised residual; `p` has Bonferroni's correction."""


class Diagnostics(Result):
    """A test is null where it does not apply, as in a perfect fit."""

    condition_number: Number
    """Of the centred and scaled columns. Above 30, some are close to collinear."""
    shapiro_wilk: Test | None
    """Of normal errors, for 4 to 5000 rows."""
    jarque_bera: Test | None
    """Of normal errors, for large samples."""
    breusch_pagan: Test | None
    """Of constant variance, in Koenker's form."""
    outlier: Outlier | None
    """Of there being no outlier."""
    durbin_watson: Number
    """Near 2 when neighbouring rows' errors are unrelated. It matters for rows in time order."""


class Scores(Result):
    """Smaller is better, among models of the same response on the same rows."""

    aic: Number
    """Akaike's criterion, counting the variance as R does."""
    aicc: Number
    """AIC corrected for small samples."""
    bic: Number
    """Schwarz's criterion."""
    loo: Number
    """The sum of squared leave-one-out errors."""


class Fit(Result):
    """A fitted linear model. Its table `influence` has one line per row."""

    response: str
    """The response's label."""
    n_rows: int
    """The rows fitted."""
    n_dropped: int
    """Rows left out for a missing value or a weight of 0."""
    coefficients: list[Coefficient]
    """The intercept, then every column that is not aliased, in the order of the terms."""
    aliased: list[str]
    """Columns that earlier ones determine exactly, and that so have no coefficient."""
    term_tests: list[TermTest]
    """One joint test per term."""
    r2: Number
    """The share of the response's variation that the model explains."""
    adj_r2: Number
    """R² adjusted for the number of coefficients."""
    sigma: Number
    """The residual standard deviation."""
    df_residual: int
    """Rows less coefficients."""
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
