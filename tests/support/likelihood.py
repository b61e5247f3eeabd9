"""Small problems of every likelihood family, kind and unkind."""

import math
from dataclasses import dataclass

import numpy as np

from modelsieve.responses.registry import family_of
from modelsieve.stats.families.family import Family
from modelsieve.stats.families.irls import fit_glm
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Independent
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.scoring import Scorer

FAMILIES = {
    "logit": family_of("binomial"),
    "probit": family_of("binomial", "probit"),
    "cloglog": family_of("binomial", "cloglog"),
    "poisson": family_of("poisson"),
    "negative_binomial": family_of("negative_binomial"),
    "gamma": family_of("gamma"),
}


@dataclass
class Case:
    family: Family
    x: np.ndarray
    y: np.ndarray
    candidates: Candidates
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    trials: np.ndarray | None = None

    def fitter(self):
        data, samples = Data.of(self.x, self.y, self.weights), Samples(Independent(len(self.y)))
        return LikelihoodFitter.of(
            data,
            self.y,
            self.family,
            self.candidates,
            samples,
            offset=self.offset,
            trials=self.trials,
        )

    @property
    def prior(self):
        prior = np.ones(len(self.y)) if self.weights is None else self.weights
        return prior if self.trials is None else prior * self.trials

    def by_irls(self, model, repeats=1.0, firth=False):
        """Return the fit of the `fit` analysis, which shares no code with the search's."""
        x = self.x[:, self.candidates.columns(model) - 1]
        data = Data.of(x, self.y, self.prior * repeats)
        return fit_glm(data, self.y, self.family, offset=self.offset, firth=firth)


def draw(random, family, eta, trials=None):
    mu = family.mean(eta)
    if family.name == "binomial":
        size = 1 if trials is None else trials.astype(int)
        return random.binomial(size, mu) / size
    if family.name == "gamma":
        return random.gamma(2.0, mu / 2)
    if family.name == "negative_binomial":
        theta = random.choice([0.5, 3.0, 1e4])
        mu = random.gamma(theta, mu / theta)
    return random.poisson(mu).astype(float)


def plain_case(name, n, p, seed=0, strength=0.4):
    random = np.random.default_rng(seed)
    x = random.standard_normal((n, p)) + 0.7 * random.standard_normal((n, 1))
    beta = strength * random.choice([-1, 1], p) * (np.arange(p) % 3 == 0)
    return Case(FAMILIES[name], x, draw(random, FAMILIES[name], x @ beta), Candidates.of([1] * p))


def awkward_case(name, seed):
    """Nine terms: numbers on any scale, factors with rare levels, and an interaction.

    By chance it has weights, an offset, trials, rare events, effects that nearly separate the
    rows, and a column that others determine, exactly or nearly.
    """
    random, family = np.random.default_rng([seed, family_index(name)]), FAMILIES[name]
    n = int(random.choice([30, 60, 150, 400]))
    numbers = random.standard_normal((n, 6)) + random.uniform(0, 2) * random.standard_normal((n, 1))
    numbers[:, 4] = random.standard_t(2, n).clip(-20, 20) / 3
    if random.random() < 0.4:
        noise = random.choice([0, 1e-6, 1e-3]) * random.standard_normal(n)
        numbers[:, 5] = numbers[:, 1] - numbers[:, 2] + noise
    first = np.eye(3)[random.choice(3, n)][:, 1:]
    second = np.eye(4)[random.choice(4, n, p=[0.5, 0.35, 0.1, 0.05])][:, 1:]
    x = np.hstack((numbers, first, second, first * numbers[:, :1]))
    candidates = Candidates.of([1] * 6 + [2, 3, 2], [()] * 8 + [(0, 6)])

    beta = random.standard_normal(x.shape[1]) * np.repeat(random.random(9) < 0.5, candidates.widths)
    spread = random.choice([0.3, 1, 6] if family.name == "binomial" else [0.2, 0.6, 1.2])
    eta = spread * (x @ beta) / max((x @ beta).std(), 1e-9) + random.choice([0.5, -2.5])
    weights = random.uniform(0.3, 3, n) if random.random() < 0.3 else None
    offset = random.normal(0, 0.5, n) if random.random() < 0.3 else None
    many = family.name == "binomial" and random.random() < 0.25
    trials = random.integers(1, 12, n).astype(float) if many else None
    y = draw(random, family, eta if offset is None else eta + offset, trials)
    x[:, 3] = 2000 + 1e-3 * x[:, 3]
    x[:, 1] *= 1e6
    return Case(family, x, y, candidates, weights, offset, trials)


def search_and_brute_force(fitter, criterion, top, s=0):
    scorer = Scorer(fitter, Plan("exhaustive", (criterion,), top=top))
    scored = scorer.measure(fitter.candidates.all_models, [criterion])
    scores = np.where(scored.redundant[s], np.inf, scorer.scores(scored, criterion)[s])
    tree = fitter.tree(top)
    tree.start(scorer.penalty(criterion, s), s)
    tree.run(math.inf)
    assert tree.finished
    return np.sort(tree.scores), np.sort(scores[scores < np.inf])[:top]


def family_index(name):
    return list(FAMILIES).index(name)
