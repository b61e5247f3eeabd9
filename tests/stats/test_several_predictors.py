"""A likelihood of several linear predictors is one of stacked rows, which it couples."""

import math

import numpy as np
import statsmodels.api as sm
from pytest import approx

from modelsieve.stats.families.compiled import COUPLING, LOSS, Kernels, Loss
from modelsieve.stats.families.family import Family
from modelsieve.stats.families.irls import fit_glm
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.kernel import kernel, lean
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Independent
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.samples import Samples
from tests.support.likelihood import search_and_brute_force

CLASSES, N, P = 3, 200, 6


@lean()
def chance(eta, i):
    first, total = i - i % CLASSES, 0.0
    for k in range(first, first + CLASSES):
        total += math.exp(eta[k] - eta[i])
    return 1 / total


@kernel(LOSS)
def loss(targets, theta, eta, deviances, score, curvature):
    total = 0.0
    for i in range(len(eta)):
        curvature[i] = chance(eta, i)
        deviances[i] = -2 * targets.y[i] * math.log(curvature[i])
        score[i], total = targets.y[i] - curvature[i], total + deviances[i]
    return Loss(total, theta, theta, 0.0)


@kernel(COUPLING)
def coupling(targets, eta, x, columns, out):
    for j in range(len(columns)):
        for i in range(len(eta)):
            before = out[j, i // CLASSES] if i % CLASSES else 0.0
            out[j, i // CLASSES] = before + chance(eta, i) * x[columns[j], i]
    return len(eta) // CLASSES


class Multinomial(Family):
    has_intercept = has_mean = False
    kernels = Kernels.of(loss, coupling=coupling)

    def level(self, y, weights, offset):
        return 0.0

    def saturated(self, y, weights, trials):
        return 0.0

    def start(self, y, weights=None):
        return np.zeros(len(y))


def test_a_multinomial_model_is_fitted_and_searched_by_the_same_code():
    random, family = np.random.default_rng(0), Multinomial("log")
    x = np.c_[np.ones(N), random.normal(size=(N, P))]
    classes = (x[:, 1:3] @ [[0, 1, -0.5], [0, 0, 0.6]] + random.gumbel(size=(N, 3))).argmax(axis=1)
    stacked, y = np.kron(x, np.eye(CLASSES)[:, 1:]), np.eye(CLASSES)[classes].ravel()
    expected = sm.MNLogit(classes, x).fit(disp=False, tol=1e-12)

    solution = fit_glm(Data.of(stacked, y), y, family).solution
    assert solution.coefficients[1:] == approx(expected.params.ravel(), abs=1e-8)
    assert np.linalg.norm(solution.r_inverse[1:], axis=1) == approx(expected.bse.ravel())

    # A term enters for every class or for none, and the classes' intercepts are a kept term.
    candidates = Candidates.of([CLASSES - 1] * (P + 1), kept=1)
    samples = Samples(Independent(len(y)))
    fitter = LikelihoodFitter.of(Data.of(stacked, y), y, family, candidates, samples)
    assert fitter.fit(np.ones((1, P + 1), bool)).deviance[0, 0] == approx(-2 * expected.llf)
    found, best = search_and_brute_force(fitter, "aic", 3)
    assert found == approx(best)
    assert found[0] == approx(sm.MNLogit(classes, x[:, :3]).fit(disp=False).aic)
