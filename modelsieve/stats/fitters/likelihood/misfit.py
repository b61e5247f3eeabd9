"""From a deviance to −2 log-likelihood, counted from the least that it can be."""

from typing import NamedTuple

import numpy as np
from numba import f8, i8

from modelsieve.stats.families.compiled import call_profile
from modelsieve.stats.kernel import Floats, kernel, lean, record


class Misfit(NamedTuple):
    """That is the deviance itself, unless the family has a dispersion and so a `profile`.

    As in R, the dispersion is then the deviance over `size`, the rows' total weight. The `least`
    misfit is that of a `perfect` deviance.
    """

    profile: int
    size: float
    perfect: float
    least: float

    @classmethod
    def of(cls, profile: int, size: float, perfect: float) -> "Misfit":
        least = misfits(cls(profile, size, perfect, 0.0), np.array([perfect]))[0]
        return cls(profile, size, perfect, float(least))


MISFIT = record(Misfit, profile=i8, size=f8, perfect=f8, least=f8)


@lean()
def misfit(scale: Misfit, deviance: float) -> float:
    if not scale.profile:
        return max(deviance, 0.0)
    each: float = call_profile(scale.profile, (max(deviance, scale.perfect) / scale.size,))
    return scale.size * each - scale.least


@kernel((MISFIT, f8[::1]))
def misfits(scale: Misfit, deviances: Floats) -> Floats:
    out = np.empty(len(deviances))
    for k in range(len(out)):
        out[k] = misfit(scale, deviances[k]) if deviances[k] < np.inf else deviances[k]
    return out
