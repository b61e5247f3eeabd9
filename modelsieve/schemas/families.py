"""This is what `family: auto` compared. A filled spec carries it, and a result reports it."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.options import FamilyName
from modelsieve.schemas.base import Number, Request


class ResponseModel(Request):
    """One way to model the response, scored on held-out rows. The first is the plainest."""

    family: FamilyName
    """The distribution."""
    scale: Literal["identity", "log"]
    """Whether that is the distribution of the response itself, or of its logarithm."""
    exposure: Annotated[str, Field(max_length=10_000)] | None = None
    """The column whose logarithm is its offset."""
    loss: Number = None
    """Its mean continuous ranked probability score, in the response's unit. Smaller is better.
    Null where there was nothing to compare, or too few rows."""
    se: Number = None
    """The standard error of `loss`."""
    gain: Number = None
    """The share by which `loss` is below that of the first."""
    gain_se: Number = None
    """The standard error of `gain`."""
    rmse: Number = None
    """The typical error of its means."""
    usable: bool = True
    """If false, its means were too far off for it to be chosen, whatever its `loss`."""
    chosen: bool
    """Whether the job uses it."""
