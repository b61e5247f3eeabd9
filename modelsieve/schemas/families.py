"""This is what `family: auto` compared. A filled spec carries it, and a result reports it."""

from typing import Literal

from modelsieve.options import FamilyName
from modelsieve.schemas.base import Number, Request
from modelsieve.schemas.forms import NUMBERS, option


class ResponseModel(Request):
    """One way to model the response, scored on held-out rows. The first is the plainest."""

    family: FamilyName = option("Family")
    """The distribution."""
    scale: Literal["identity", "log"] = option("Scale")
    """Whether that is the distribution of the response itself, or of its logarithm."""
    exposure: str | None = option("Exposure", None, max_length=10_000, columns=NUMBERS)
    """The column whose logarithm is its offset."""
    loss: Number = option("Loss", None)
    """Its mean continuous ranked probability score, in the response's unit, or for a few whole
    numbers its mean log score. Smaller is better.
    Null where there was nothing to compare, or too few rows."""
    se: Number = option("Standard error", None)
    """The standard error of `loss`."""
    gain: Number = option("Gain", None)
    """The share by which `loss` is below that of the first."""
    gain_se: Number = option("Standard error of the gain", None)
    """The standard error of `gain`."""
    rmse: Number = option("RMSE", None)
    """The typical error of its means."""
    usable: bool = option("Usable", True)
    """If false, its means were too far off for it to be chosen, whatever its `loss`."""
    chosen: bool = option("Chosen")
    """Whether the job uses it."""
