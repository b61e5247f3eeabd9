"""From a deviance to −2 log-likelihood, counted from the least that it can be."""

import math
from typing import NamedTuple

import numpy as np
from numba import f8

from modelsieve.stats.kernel import Floats, kernel, record


class Misfit(NamedTuple):
    """That is the deviance itself, unless there is a `size`: the total weight of a gamma's rows.

    As in R, its shape is then the size over the deviance. The `least` is that of a `perfect` one.
    """

    size: float
    perfect: float
    least: float

    @classmethod
    def of(cls, size: float, perfect: float) -> "Misfit":
        least = misfit(cls(size, perfect, 0.0), perfect) if size else 0.0
        return cls(size, perfect, least)


MISFIT = record(Misfit, size=f8, perfect=f8, least=f8)


@kernel((MISFIT, f8), exact=True)
def misfit(scale: Misfit, deviance: float) -> float:
    if not scale.size:
        return max(deviance, 0.0)
    shape = scale.size / max(deviance, scale.perfect)
    if shape < 1e4:
        each = math.lgamma(shape) + shape - shape * math.log(shape)
    else:  # Stirling's formula, since the three terms cancel.
        each = math.log(2 * math.pi / shape) / 2 + 1 / (12 * shape)
    return scale.size * (2 * each + 1) - scale.least


@kernel((MISFIT, f8[::1]))
def misfits(scale: Misfit, deviances: Floats) -> Floats:
    out = np.empty(len(deviances))
    for k in range(len(out)):
        out[k] = misfit(scale, deviances[k]) if deviances[k] < np.inf else deviances[k]
    return out
