"""Choosing a model for responses that are drawn from a known one."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from modelsieve.stats.families.family import Family
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.fitters.gaussian.problem import Problem
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Independent, stream
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import Fitter, Tick
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.repeats import Choices, choose
from modelsieve.stats.search.samples import Samples

_NODES, _NODE_WEIGHTS = hermegauss(40)
_GRID = np.array(np.meshgrid(_NODES, _NODES)).reshape(2, -1)
_GRID_WEIGHTS = np.outer(_NODE_WEIGHTS, _NODE_WEIGHTS).ravel() / _NODE_WEIGHTS.sum() ** 2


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

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """aᵀΣb for each pair of rows. One row of b may serve for all."""
        a, b = a[:, self.places], b[:, self.places]
        used = np.flatnonzero(a.any(axis=0) | b.any(axis=0))
        lags = np.abs(used[:, None] - used)
        sigma = self.rho ** (np.minimum(lags, 1) if self.equal else lags)
        return np.asarray(((a[:, used] @ sigma) * b[:, used]).sum(axis=1))


@dataclass(frozen=True)
class Response:
    """`dispersion` multiplies the family's variance: σ², or one over the shape or the trials."""

    family: Family
    dispersion: float

    def draw(self, random: np.random.Generator, eta: Floats) -> Floats:
        mu, size = self.family.mean(eta), 1 / self.dispersion
        match self.family.name:
            case "gaussian":
                return np.asarray(eta + self.dispersion**0.5 * random.standard_normal(len(eta)))
            case "binomial":
                return random.binomial(round(size), mu) / round(size)
            case "gamma":
                return random.gamma(size, mu / size)
            case "negative_binomial":
                mu = random.gamma(self.family.theta, mu / self.family.theta)
        return random.poisson(mu).astype(np.float64)

    def fitter(self, data: Data, candidates: Candidates, samples: Samples, tick: Tick) -> Fitter:
        if self.family.name == "gaussian":
            return GaussianFitter.of(Problem.of(data, candidates, lambda *_: tick()), samples, tick)
        many = self.family.name == "binomial" and self.dispersion < 1
        trials = np.full(data.n_rows, np.rint(1 / self.dispersion)) if many else None
        return LikelihoodFitter.of(data, self.family, candidates, samples, tick, trials=trials)


@dataclass(frozen=True)
class Truth:
    x: Floats | Normal
    intercept: float
    beta: Floats
    response: Response
    model: Bools

    def new_rows(self, estimates: Floats) -> tuple[Floats, Floats, Floats]:
        """The true η of rows that stand for all, each estimate's error in it, and their shares.

        With a drawn X the two are jointly normal, and the rows are the nodes of a quadrature.
        """
        errors = estimates - np.append(self.intercept, self.beta)
        x, beta, slopes = self.x, self.beta[None], errors[:, 1:]
        if not isinstance(x, Normal):
            shares = np.full(len(x), 1 / len(x))
            return self.intercept + x @ self.beta, errors[:, :1] + slopes @ x.T, shares
        spread = float(np.sqrt(x.covariance(beta, beta)[0]))
        along = x.covariance(slopes, beta) / (spread or 1.0)
        across = np.sqrt(np.maximum(x.covariance(slopes, slopes) - along**2, 0.0))
        moves = errors[:, :1] + np.column_stack((along, across)) @ _GRID
        return self.intercept + spread * _GRID[0], moves, _GRID_WEIGHTS


@dataclass(frozen=True)
class Replicate:
    """One row, with a column for each criterion and a last one for the true model."""

    choices: Choices
    rmse: Floats
    rmspe: Floats
    ise: Floats
    excess_deviance: Floats


def simulate(
    truth: Truth, candidates: Candidates, plan: Plan, replicate: int, tick: Tick
) -> Replicate:
    # The plan's own folds draw on the streams from 0 up.
    random, response = stream(plan.seed, 2**33 + replicate), truth.response
    x = truth.x.draw(random) if isinstance(truth.x, Normal) else truth.x
    y = response.draw(random, truth.intercept + x @ truth.beta)
    samples = Samples(Independent(len(x)), range(replicate, replicate + 1))
    fitter = response.fitter(Data.of(x, y), candidates, samples, tick)
    choices = choose(fitter, plan)
    fits = fitter.fit(np.vstack((choices.models[0], truth.model)), coefficients=True)
    estimates, family = fitter.estimates(fits)[0], response.family
    eta, moves, shares = truth.new_rows(estimates)
    mu = family.mean(eta)
    if family.name == "gaussian":
        mse, ise = fits.deviance[0] / len(x), moves**2 @ shares
        excess = ise
    else:
        mse = np.square(y - family.mean(estimates[:, :1] + estimates[:, 1:] @ x.T)).mean(axis=1)
        ise = np.square(family.mean(eta + moves) - mu) @ shares
        excess = np.array([family.deviance(mu, eta + own, shares) for own in moves])
    rmspe = np.sqrt(response.dispersion * family.variance(mu) @ shares + ise)
    return Replicate(choices, np.sqrt(mse)[None], rmspe[None], ise[None], excess[None])
