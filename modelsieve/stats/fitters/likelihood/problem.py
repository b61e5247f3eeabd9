"""A response with its family, and the rows of any sample of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from modelsieve.stats.families.family import Family
from modelsieve.stats.fitters.gaussian.problem import Problem
from modelsieve.stats.fitters.gaussian.reduction import gather
from modelsieve.stats.fitters.likelihood.rows import Rows
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.search.candidates import Candidates

_NONE, _NO_CODES = np.empty(0), np.empty(0, np.int64)
_PERFECT_GAMMA = 1e-13


@dataclass(frozen=True)
class LikelihoodProblem:
    """`linear` is least squares on the same rows, unweighted. It has the columns and their ranks.

    `prior` is each row's weight times its trials, and `unit` the mean weight.
    """

    family: Family
    linear: Problem
    y: Floats
    prior: Floats
    offset: Floats
    trials: Floats | None
    unit: float

    @classmethod
    def of(
        cls, data: Data, family: Family, candidates: Candidates, progress: Progress,
        offset: Floats | None, trials: Floats | None,
    ) -> "LikelihoodProblem":  # fmt: skip
        linear = Problem.of(replace(data, weights=None), candidates, progress)
        y = np.concatenate([block[:, -1].copy() for _, block in data.uncoded.blocks(progress)])
        weights = np.ones(len(y)) if data.weights is None else data.weights
        prior = weights * (1.0 if trials is None else trials)
        offset = np.zeros(len(y)) if offset is None else np.array(offset, np.float64)
        return cls(family, linear, y, prior, offset, trials, float(weights.mean()))

    @cached_property
    def rows(self) -> Rows:
        return self._rows(self.linear.z, slice(None), self.prior)

    def rows_of(self, positions: Ints, repeats: Floats) -> Rows:
        x = gather(self.linear, positions[None], np.ones((1, len(positions))))[0]
        return self.rows_with(x, positions, repeats)

    def rows_with(self, x: Floats, positions: Ints, repeats: Floats) -> Rows:
        return self._rows(x, positions, self.prior[positions] * repeats)

    @cached_property
    def mean_prior(self) -> float:
        return float(self.prior.mean())

    @property
    def perfect_deviance(self) -> float:
        """For each row. Only the gamma's likelihood grows without end as its fit nears the data."""
        return _PERFECT_GAMMA * self.mean_prior if self.family.has_dispersion else -np.inf

    @cached_property
    def saturated_misfit(self) -> float:
        """For each row, the part of −2 log-likelihood that no model changes."""
        if self.family.has_dispersion:
            return 2 * float(self.prior @ self._saturated) / len(self.y)
        family = Family("poisson", "log") if self.family.is_count else self.family
        return -2 * family.log_likelihood_at(0.0, self.y, self.prior, self.trials) / len(self.y)

    def _rows(self, x: Floats, which: Ints | slice, prior: Floats) -> Rows:
        family, y, offset = self.family, self.y[which], self.offset[which]
        counts = frequency = _NONE
        if family.name == "negative_binomial":
            counts, codes = self._counts
            frequency = np.asarray(np.bincount(codes[which], prior, len(counts)), np.float64)
            seen = frequency * counts > 0
            counts, frequency = counts[seen], frequency[seen]
        # Half an event more keeps the level finite in a sample that has none.
        if family.name == "binomial":
            size = prior.sum() + self.unit
            level = family.linear((prior @ y + self.unit / 2) / size) - prior @ offset / size
        elif family.is_count:
            level = np.log((prior @ y + self.unit / 2) / (prior @ np.exp(offset)))
        else:
            level = np.log(prior @ (y * np.exp(-offset)) / prior.sum())
        saturated = self._saturated[which]
        return Rows(
            family.code, x, y, prior, offset, saturated, counts, frequency, float(level), self.unit,
            _NO_CODES, 0,
        )  # fmt: skip

    @cached_property
    def _saturated(self) -> Floats:
        y = self.y
        if self.family.name == "binomial":
            return np.asarray(special.xlogy(y, y) + special.xlogy(1 - y, 1 - y))
        return np.log(np.where(y > 0, y, 1.0))

    @cached_property
    def _counts(self) -> tuple[Floats, Ints]:
        return np.unique(self.y, return_inverse=True)
