"""The links between a mean μ and the linear predictor η."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from modelsieve.options import Link
from modelsieve.stats.kernel import Floats


class LinkFunctions(NamedTuple):
    """`linear` gives η from μ, and `mean` is its inverse."""

    linear: Callable[[Floats], Any]
    mean: Callable[[Floats], Any]


LINKS: dict[Link, LinkFunctions] = {
    "identity": LinkFunctions(np.array, np.array),
    "log": LinkFunctions(np.log, np.exp),
    "logit": LinkFunctions(special.logit, lambda eta: 1 / (1 + np.exp(-eta))),
    "probit": LinkFunctions(special.ndtri, special.ndtr),
    "cloglog": LinkFunctions(
        lambda mu: np.log(-np.log1p(-mu)), lambda eta: -np.expm1(-np.exp(eta))
    ),
}
