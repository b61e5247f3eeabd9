"""These are the spec and the result of `prune`."""

from typing import Literal

from pydantic import Field

from modelsieve.schemas.base import Number, Request, Result, Seed
from modelsieve.schemas.evidence import Fdr, TermEvidence
from modelsieve.schemas.fit import ErrorOptions, Fit
from modelsieve.schemas.forms import ANY, option
from modelsieve.schemas.terms import ColumnName, RegressionSpec


class PruneOptions(Request):
    """The thresholds of the steps. Null turns a step off."""

    log_ratio: float | None = option(
        "Take logs above a ratio of", 10, ge=1, le=1e300, group="Tuning"
    )
    """Take the log of each positive column, a Gaussian response too, whose max/min exceeds this."""
    max_cook: float | None = option("Largest Cook's distance", 1, gt=0, le=1e300, group="Tuning")
    """Remove, in one pass, the rows whose Cook's distance exceeds this."""
    max_vif: float | None = option("Largest variance inflation", 10, ge=1, le=1e300, group="Tuning")
    """While the largest variance inflation factor exceeds this, drop that term."""
    min_t: float | None = option("Smallest |t|", 1, ge=0, le=1e300, group="Tuning")
    """While the smallest |t| is at most this, drop that term."""


class EvidenceOptions(Request):
    fdr: Fdr = option("False discovery rate", 0.05, group="Uncertainty")
    seed: Seed = option("Random seed", 0)
    keep_established: bool = option("Keep established terms", False, group="Tuning")
    """Never drop a term that the evidence over all models establishes, whatever its VIF or |t|."""


class PruneSpec(PruneOptions, EvidenceOptions, ErrorOptions, RegressionSpec):
    """Take logs, remove influential rows, then drop collinear and weak terms, step by step."""

    kind: Literal["prune"] = "prune"
    label: ColumnName | None = option(
        "Row names", None, columns=ANY, group="Rows", unset="Row numbers"
    )
    """A column that names the rows."""


class Removal(Result):
    row: int
    """The row's number, from 1."""
    label: str | None
    """Its name, if the spec has a `label`."""
    cook: float
    """Its Cook's distance."""


class Step(Result):
    rule: Literal["aliased", "vif", "t"]
    """Why the term was dropped: earlier terms determine it, or its VIF, or its |t|."""
    term: str
    """The term's label, as in `predictors`."""
    value: Number
    """Its VIF or |t| at that step; null for an infinite VIF."""


class Standardized(Result):
    """A line of the equation in standardised predictors."""

    name: str
    """The coefficient's name in `fit`."""
    estimate: Number
    """The change in the response per `sd`; for the intercept, the response at every `mean`."""
    mean: Number
    """The column's mean before any row was removed."""
    sd: Number
    """Its standard deviation, with n − 1."""


class Pruning(Result):
    """What each step did, and the fit that is left. Table `screening` has every row's influence."""

    logged: list[str]
    """The columns whose logs were taken, the response first."""
    removed_rows: list[str | int]
    """The influential rows, by `label` if there is one and else by number."""
    removals: list[Removal]
    """The same rows in full."""
    vif_first: bool
    """Whether the full model had too few rows, so that terms were dropped before rows."""
    steps: list[Step]
    """The dropped terms, in order."""
    terms: list[str]
    """The terms that stay, labelled as in `predictors`; `logged` says which are in logs."""
    equation: list[Standardized]
    """The final fit in standardised predictors."""
    fit: Fit
    """The final fit on the data's own scale, on every row that has its terms and was not removed.
    Its intervals allow for the pruning."""
    averaging: TermEvidence | None = None
    """The evidence for each term over all models, whether or not it stays. Null where there is
    nothing to weigh, as after a perfect fit."""
    n_screened: int | None = None
    """The rows that have every term asked for, on which the steps were taken."""
    spared: list[str] = Field(default_factory=list)
    """The terms that stay only because the evidence establishes them."""
