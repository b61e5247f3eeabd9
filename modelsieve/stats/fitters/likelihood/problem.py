"""A response with its family, and the observations of any sample of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.families.family import Family
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.fitters.gaussian.reduction import gather
from modelsieve.stats.fitters.likelihood.observations import Observations
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.search.candidates import Candidates

_PERFECT = 1e-13
"""A mean deviance this small is rounding noise."""


@dataclass(frozen=True)
class LikelihoodProblem:
    """`linear` is least squares on the same rows, unweighted. It has the columns and their ranks.

    `prior` is each row's weight times its trials, and `unit` the mean weight.
    """

    family: Family
    linear: ReducedProblem
    y: Floats
    prior: Floats
    offset: Floats
    trials: Floats | None
    unit: float

    @classmethod
    def of(
        cls,
        data: Data,
        y: Floats,
        family: Family,
        candidates: Candidates,
        progress: Progress,
        offset: Floats | None,
        trials: Floats | None,
    ) -> "LikelihoodProblem":
        linear = ReducedProblem.of(replace(data, weights=None), candidates, progress)
        weights = np.ones(len(y)) if data.weights is None else data.weights
        prior = weights * (1.0 if trials is None else trials)
        offset = np.zeros(len(y)) if offset is None else np.array(offset, np.float64)
        return cls(family, linear, y, prior, offset, trials, float(weights.mean()))

    @cached_property
    def rows(self) -> Observations:
        return self._observations(self.linear.z, slice(None), self.prior)

    def rows_of(self, positions: Ints, repeats: Floats) -> Observations:
        return self.rows_with(self.columns_at(positions), positions, repeats)

    def columns_at(self, positions: Ints) -> Floats:
        return np.asarray(gather(self.linear, positions[None], np.ones((1, len(positions))))[0])

    def rows_with(self, x: Floats, positions: Ints, repeats: Floats) -> Observations:
        return self._observations(x, positions, self.prior[positions] * repeats)

    @cached_property
    def mean_prior(self) -> float:
        return float(self.prior.mean())

    @property
    def perfect_deviance(self) -> float:
        """For each row. Only a free dispersion lets a likelihood grow without end."""
        return _PERFECT * self.mean_prior if self.family.has_dispersion else -np.inf

    @cached_property
    def saturated_misfit(self) -> float:
        """For each row, the part of −2 log-likelihood that no model changes."""
        return -2 * self.family.free_saturated(self.y, self.prior, self.trials) / len(self.y)

    def _observations(self, x: Floats, which: Ints | slice, prior: Floats) -> Observations:
        family, y, offset = self.family, self.y[which], self.offset[which]
        return Observations(
            kernels=family.kernels,
            targets=family.free_targets(y, prior),
            x=x,
            offset=offset,
            deviances=np.empty(len(y)),
            level=family.level(y, prior, offset),
            unit=self.unit,
            has_theta=family.has_theta,
            is_share=family.is_share,
            codes=np.empty(0, np.int64),
            n_levels=0,
        )
