"""This module chooses models for responses that are drawn from a known one."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from modelsieve.stats.families.family import Family, stacked
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Independent, splitter_for, stream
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
    """Normal draws standard normal columns, correlated ρ^|i − j| or all `equal`.

    Column j is at `places[j]`.
    """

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
        """Return aᵀΣb for each pair of rows. One row of b may serve for all."""
        a, b = a[:, self.places], b[:, self.places]
        used = np.flatnonzero(a.any(axis=0) | b.any(axis=0))
        lags = np.abs(used[:, None] - used)
        sigma = self.rho ** (np.minimum(lags, 1) if self.equal else lags)
        return np.asarray(((a[:, used] @ sigma) * b[:, used]).sum(axis=1))


@dataclass(frozen=True)
class Truth:
    """A Truth is the known model. Its `dispersion` is σ², or one over a shape or the trials."""

    x: Floats | Normal
    intercept: float
    beta: Floats
    family: Family
    dispersion: float
    model: Bools
    censored: float = 0.0

    def fitter(
        self, x: Floats, y: Floats, candidates: Candidates, samples: Samples, tick: Tick
    ) -> Fitter:
        family = self.family
        data = Data.of(x, y if family.has_mean else family.targets(y).y)
        if family.is_least_squares:
            return GaussianFitter.of(
                ReducedProblem.of(data, candidates, lambda *_: tick()), samples, tick
            )
        has_trials = family.is_share and self.dispersion < 1
        trials = np.full(len(y), np.rint(1 / self.dispersion)) if has_trials else None
        return LikelihoodFitter.of(data, y, family, candidates, samples, tick, trials=trials)

    def new_rows(self, estimates: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the true η of rows that stand for all, each estimate's error, and their shares.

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
    """A Replicate is one row, with a column for each criterion and a last for the true model."""

    choices: Choices
    rmse: Floats
    rmspe: Floats
    ise: Floats
    excess_deviance: Floats


def simulate(
    truth: Truth, candidates: Candidates, plan: Plan, replicate: int, tick: Tick
) -> Replicate:
    """Draw one replicate, choose its models, and measure their errors against the truth."""
    # The plan's own folds draw on the streams from 0 up.
    random, family = stream(plan.seed, 2**33 + replicate), truth.family
    x = truth.x.draw(random) if isinstance(truth.x, Normal) else truth.x
    if not family.has_mean:
        return _with_no_mean(truth, x, random, candidates, plan, replicate, tick)
    y = family.draw(random, family.mean(truth.intercept + x @ truth.beta), truth.dispersion)
    samples = Samples(Independent(len(x)), range(replicate, replicate + 1))
    fitter = truth.fitter(x, y, candidates, samples, tick)
    choices = choose(fitter, plan)
    fits = fitter.fit(np.vstack((choices.models[0], truth.model)), coefficients=True)
    estimates = fitter.estimates(fits)[0]
    eta, moves, shares = truth.new_rows(estimates)
    mu = family.mean(eta)
    if family.is_least_squares:
        mse, ise = fits.deviance[0] / len(x), moves**2 @ shares
        excess = ise
    else:
        mse = np.square(y - family.mean(estimates[:, :1] + estimates[:, 1:] @ x.T)).mean(axis=1)
        ise = np.square(family.mean(eta + moves) - mu) @ shares
        excess = np.array([family.deviance(mu, eta + own, shares) for own in moves])
    rmspe = np.sqrt(truth.dispersion * family.variance(mu) @ shares + ise)
    return Replicate(choices, np.sqrt(mse)[None], rmspe[None], ise[None], excess[None])


def _with_no_mean(
    truth: Truth,
    x: Floats,
    random: np.random.Generator,
    candidates: Candidates,
    plan: Plan,
    replicate: int,
    tick: Tick,
) -> Replicate:
    """Do as `simulate` does, but measure the errors in η, and in the deviance of a second draw."""
    family, n, lines = truth.family, len(x), truth.family.lines
    beta = np.outer(truth.beta, np.arange(1, lines + 1) / lines).ravel()
    new = truth.x.draw(random) if isinstance(truth.x, Normal) else x
    x, new = (stacked(own - own.mean(axis=0), lines) for own in (x, new))
    y, new_y = (family.draw_outcomes(random, own @ beta, truth.censored) for own in (x, new))
    splitter = splitter_for(n * lines, np.arange(n).repeat(lines) if lines > 1 else None)
    fitter = truth.fitter(
        x, y, candidates, Samples(splitter, range(replicate, replicate + 1)), tick
    )
    choices = choose(fitter, plan)
    fits = fitter.fit(np.vstack((choices.models[0], truth.model)), coefficients=True)
    etas = fitter.estimates(fits)[0, :, 1:] @ new.T
    excess = np.array([family.deviance(new_y, eta) for eta in etas]) - family.deviance(
        new_y, new @ beta
    )
    none = np.full((1, len(etas)), np.nan)
    return Replicate(choices, none, none, (etas - new @ beta).var(axis=1)[None], excess[None] / n)
