"""These are the spec and the result of `stability`."""

from typing import Any, Literal

from pydantic import model_validator

from modelsieve.options import Criterion, Resample
from modelsieve.schemas.base import Number, Result, Spread
from modelsieve.schemas.forms import option
from modelsieve.schemas.search import ModelShare
from modelsieve.schemas.select import SelectionSpec, SelectSpec
from modelsieve.schemas.vetting import Vetting


class StabilitySpec(SelectionSpec):
    """Repeat a selection on random parts of the rows: how often each model and term is chosen,
    and how well each criterion's choice predicts the other rows."""

    kind: Literal["stability"] = "stability"
    replicates: int = option("Resamples", 1000, ge=1, le=10**9, group="main")
    """How many times to draw rows and choose."""
    train_size: float = option(
        "Rows to choose on", 0.7, gt=0, le=1e9, group="Validation", when={"resample": ["split"]}
    )
    """The rows that each split chooses and fits on, as a whole number or a fraction below 1."""
    resample: Resample = option(
        "Resampling", "split", group="main", labels={"split": "Random splits"}
    )
    """`bootstrap` draws all n rows with replacement, tests on those never drawn, and gives
    intervals for the coefficients."""
    confidence: float = option("Confidence level", 0.95, ge=0.5, le=0.999999, group="Uncertainty")
    """The coverage of the bootstrap's intervals."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_select_spec(cls, given: Any) -> Any:
        """A `select` spec serves as it stands. The options that only `select` has are dropped."""
        if not isinstance(given, dict):
            return given
        fields = SelectSpec.model_fields.items()
        unused = {field.alias or name for name, field in fields if name not in cls.model_fields}
        return {name: value for name, value in given.items() if name not in unused}


class BootstrapCoefficient(Result):
    """Over all replicates, counting 0 where the chosen model lacks it."""

    name: str
    """As in a fit."""
    mean: Number
    """The bagged estimate."""
    sd: Number
    """A standard error that includes the search."""
    lower: Number
    """The lower end of the percentile interval."""
    upper: Number
    """The upper end of the percentile interval."""


class CriterionStability(Result):
    models: list[ModelShare]
    """The models chosen, by falling frequency; at most 1000."""
    n_models: int
    """How many different models were chosen."""
    term_frequency: dict[str, float]
    """The share of replicates whose model holds each term."""
    n_terms: Spread
    """The size of the chosen model."""
    test_mse: Spread
    """Its mean squared error on the rows that it was neither chosen nor fitted on."""
    test_deviance: Spread | None = None
    """Its mean deviance there, for a family that is not Gaussian."""
    coefficients: list[BootstrapCoefficient] | None
    """With `bootstrap`: the intercept, and every column that was ever chosen."""


class Comparison(Result):
    """Two criteria on the same replicates."""

    first: Criterion
    """One criterion."""
    second: Criterion
    """The other."""
    difference: Spread
    """The first's test error less the second's: its deviance, if the family has one. The `se` is
    the noise of the resampling alone."""
    corrected_se: Number
    """A standard error for new data, which allows for the replicates' sharing rows (Nadeau and
    Bengio, 2003). Judge the difference by this one."""
    same_model: float
    """The share of replicates in which they chose the same model."""
    first_wins: float
    """The share in which they differed, and the first had the smaller error."""
    second_wins: float
    """The share in which they differed, and the second had the smaller error."""


class Stability(Result):
    """Its table `replicates` has one line per replicate."""

    n_rows: int
    """The rows that were resampled."""
    n_dropped: int
    """Rows left out for a missing or wild value, a weight of 0, or being a copy."""
    n_imputed: int = 0
    """Rows in which a missing value was filled in, from each replicate's training rows."""
    vetting: Vetting = Vetting()
    """The wild cells, copied rows and giveaways that were found."""
    replicates: int
    """The number of replicates."""
    train_size: int
    """The rows drawn in each; about so many where clusters or periods are drawn whole."""
    criteria: dict[Criterion, CriterionStability]
    """What each criterion chose, and how it did."""
    comparisons: list[Comparison]
    """Each pair of criteria."""
    full_model: Spread | None
    """The test error with every term; null where the training rows are too few to fit that."""
    mean_only: Spread
    """The test error of no terms. As in `full_model`, it is the mean squared error or, for a
    response that has no mean, the deviance."""
    n_aliased: int
    """Replicates whose rows left a column constant or collinear, as when a level is absent."""
