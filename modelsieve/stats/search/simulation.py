"""Choosing a model for responses that are drawn from a known one."""

from dataclasses import dataclass

import numpy as np

from modelsieve.stats.families.gaussian.fitter import GaussianFitter
from modelsieve.stats.families.gaussian.problem import Problem
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.least_squares import Data
from modelsieve.stats.resampling import Independent, stream
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import Tick
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.repeats import Choices, choose
from modelsieve.stats.search.samples import Samples


@dataclass(frozen=True)
class Normal:
    """Standard normal columns, correlated ρ^|i − j| or all `equal`. Column j is at `places[j]`."""

    n: int
    rho: float
    equal: bool
    places: Ints

    def draw(self, random: np.random.Generator) -> Floats:
        columns = random.standard_normal((len(self.places), self.n))
        if self.equal:
            common = random.standard_normal(self.n)
            columns = np.sqrt(1 - self.rho) * columns + np.sqrt(self.rho) * common
        elif self.rho:
            columns[1:] *= np.sqrt(1 - self.rho**2)
            for j in range(1, len(columns)):
                columns[j] += self.rho * columns[j - 1]
        return columns[np.argsort(self.places)].T

    def variance(self, coefficients: Floats) -> Floats:
        """bᵀΣb for each row b."""
        own = coefficients[:, self.places]
        used = np.flatnonzero(own.any(axis=0))
        lags = np.abs(used[:, None] - used)
        sigma = self.rho ** (np.minimum(lags, 1) if self.equal else lags)
        return np.asarray(((own[:, used] @ sigma) * own[:, used]).sum(axis=1))


@dataclass(frozen=True)
class Truth:
    x: Floats | Normal
    intercept: float
    beta: Floats
    sigma: float
    model: Bools


@dataclass(frozen=True)
class Replicate:
    """One row, with a column for each criterion and a last one for the true model."""

    choices: Choices
    rmse: Floats
    ise: Floats


def simulate(
    truth: Truth, candidates: Candidates, plan: Plan, replicate: int, tick: Tick
) -> Replicate:
    # The plan's own folds draw on the streams from 0 up.
    random = stream(plan.seed, 2**33 + replicate)
    x = truth.x.draw(random) if isinstance(truth.x, Normal) else truth.x
    y = truth.intercept + x @ truth.beta + truth.sigma * random.standard_normal(len(x))
    problem = Problem.of(Data.of(x, y), candidates, lambda *_: tick())
    samples = Samples(Independent(len(x)), range(replicate, replicate + 1))
    fitter = GaussianFitter.of(problem, samples, tick)
    choices = choose(fitter, plan)
    fits = fitter.fit(np.vstack((choices.models[0], truth.model)), coefficients=True)
    errors = fitter.estimates(fits)[0] - np.append(truth.intercept, truth.beta)
    if isinstance(truth.x, Normal):
        ise = errors[:, 0] ** 2 + truth.x.variance(errors[:, 1:])
    else:
        ise = np.square(errors[:, :1] + errors[:, 1:] @ x.T).mean(axis=1)
    return Replicate(choices, np.sqrt(fits.deviance / len(x)), ise[None])
