"""These models hold the evidence for each term, in `select`, `prune` and a forecast's drivers."""

from typing import Annotated

from pydantic import ConfigDict, Field

from modelsieve.schemas.base import Result

Fdr = Annotated[
    float,
    Field(gt=0, le=0.5, description="The share of the `established` terms that may be false."),
]


class Alternatives(Result):
    """Near-copies that share their evidence, so that none is established alone."""

    terms: list[str]
    """The likeliest first."""
    probability: float
    """That at least one of them matters."""


class TermShapes(Result):
    """How a term matters, if not only as it was listed."""

    model_config = ConfigDict(serialize_by_alias=True)

    curved: float
    """The probability that its effect is no straight line: a curve, levels, or for a date a
    weekday, month or hour."""
    with_: dict[str, float] = Field(alias="with")
    """The probability that it acts together with each other term, where that is 0.01 or more."""


class TermEvidence(Result):
    term_weights: dict[str, float]
    """Each candidate term's probability of mattering, over all models."""
    established: list[str] | None = None
    """The terms that can be relied on, the surest first. A kept term is no finding, and is never
    among them."""
    alternatives: list[Alternatives] = Field(default_factory=list)
    """Sets of terms of which one can be relied on to matter, though the data cannot say which."""
    fdr: float | None = None
    """The share of `established` that is expected to be false, at most."""
