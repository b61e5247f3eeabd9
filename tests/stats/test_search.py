"""The searches over any fitter, and the budgets that stop them."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from pytest import approx

from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Independent
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import PYTHON_CALL, Fits, Fitter
from modelsieve.stats.search.lasso import lasso_path
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.scoring import Scorer
from modelsieve.stats.search.stepwise import descend
from modelsieve.stats.search.strategy import search

ROWS, EVENTS = 60, 12


def least_squares(x, y):
    problem = ReducedProblem.of(Data.of(x, y), Candidates.of([1] * x.shape[1]))
    return GaussianFitter.of(problem, Samples(Independent(len(y))))


@dataclass
class TwoResponses(Fitter):
    """A fitter with only the abstract methods, which counts unlike any regression.

    Each column has two parameters, the intercepts count for nothing, and n is not the rows.
    """

    x: np.ndarray
    y: np.ndarray
    extra_parameters = -2
    n = EVENTS

    def __post_init__(self):
        self.first = least_squares(self.x, self.y[:, 0])
        self.candidates, self.samples = self.first.candidates, self.first.samples
        self.tick = self.first.tick

    @property
    def largest_rank(self):
        return 2 * (self.x.shape[1] + 1)

    def deviance(self, model):
        z = np.column_stack((np.ones(len(self.x)), self.x[:, model]))
        return np.square(self.y - z @ np.linalg.lstsq(z, self.y)[0]).sum()

    def fit(self, models, *, loo=False, coefficients=False):
        deviance = np.array([[self.deviance(model) for model in models]])
        rank = 2 * (models.sum(axis=1) + 1)[None]
        return Fits(deviance, rank, np.zeros(rank.shape, bool), deviance, deviance)

    @classmethod
    def model_flops(cls, candidates, n_rows, *, loo=False, coefficients=False):
        return 1e5

    def misfit(self, deviance):
        return deviance

    def least_squares(self):
        return self.first

    def linearised(self, model):
        return self.first

    test = estimates = on = __getitem__ = None


def two_responses(terms):
    random = np.random.default_rng(terms)
    x = random.standard_normal((ROWS, terms))
    effects = np.zeros((terms, 2))
    effects[: terms - 2] = random.choice([-3.0, 3.0], (terms - 2, 2))
    return TwoResponses(x, x @ effects + random.standard_normal((ROWS, 2)))


@pytest.mark.parametrize("kind", ["auto", "exhaustive", "stepwise", "backward"])
def test_a_fitter_says_how_its_parameters_and_observations_count(kind):
    fitter = two_responses(9)
    models = np.array(list(product([False, True], repeat=9)))
    bic = [fitter.deviance(model) + 2 * model.sum() * np.log(EVENTS) for model in models]
    scorer = Scorer(fitter, Plan(kind, ("bic",)))
    found = search(scorer)
    assert (found.winner("bic") == models[np.argmin(bic)]).all()
    assert scorer.reported(found.scored, "bic")[found.ranking["bic"][0]] == approx(min(bic))
    assert found.exact["bic"] == (kind in ("auto", "exhaustive"))


def test_a_fitter_with_no_tree_and_no_quick_moves_is_searched_greedily():
    fitter = two_responses(26)
    scorer = Scorer(fitter, Plan("auto", ("bic",)))
    found, forward = search(scorer), descend(scorer, "bic", "forward").path[-1]
    assert not found.exact["bic"]
    best = scorer.scores(found.scored, "bic")[0, found.ranking["bic"][0]]
    assert best <= fitter.deviance(forward) + 2 * forward.sum() * np.log(EVENTS) + 1e-9


@pytest.mark.parametrize(
    "path",
    [lambda scorer, *budget: descend(scorer, "aic", "forward", *budget).path,
     lambda scorer, *budget: lasso_path(scorer.fitter, *budget)],
    ids=["forward", "lasso"],
)  # fmt: skip
def test_a_path_that_spends_its_budget_is_the_start_of_the_whole_one(path):
    random = np.random.default_rng(0)
    x = random.standard_normal((200, 12))
    scorer = Scorer(least_squares(x, x.sum(axis=1) + random.standard_normal(200)), Plan("auto", ()))
    whole, start = path(scorer), path(scorer, 4 * PYTHON_CALL)
    assert 1 < len(start) < len(whole) and (start == whole[: len(start)]).all()
