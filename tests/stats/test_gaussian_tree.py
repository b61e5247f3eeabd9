"""The least-squares tree's proofs, at sizes where its bounds do the work, against brute force."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from modelsieve.stats.fitters.gaussian import fitter as gaussian_fitter
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import splitter_for
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.scoring import Scorer
from modelsieve.stats.search.strategy import search


def scorer_of(x, y, name, top=1, widths=None, most=None, **options):
    candidates = Candidates.of(widths or [1] * x.shape[1], most=most)
    samples = Samples(splitter_for(len(y), None, None, None))
    fitter = GaussianFitter.of(ReducedProblem.of(Data.of(x, y), candidates), samples)
    return Scorer(fitter, Plan("exhaustive", (name,), top=top, **options))


def correlated(random, n, p, rho):
    x = random.standard_normal((n, p))
    for j in range(1, p):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    return x - x.mean(axis=0)


def explained_by_every_subset(x, y):
    """Subsets as masks, and what each takes off the RSS."""
    gram, z, p = x.T @ x, x.T @ y, x.shape[1]
    masks, explained = [np.zeros((1, p), bool)], [np.zeros(1)]
    for size in range(1, p + 1):
        at = np.array(list(combinations(range(p), size)))
        b = np.linalg.solve(gram[at[:, :, None], at[:, None]], z[at, None])[..., 0]
        masks.append((at[:, :, None] == np.arange(p)).any(axis=1))
        explained.append((b * z[at]).sum(axis=1))
    return np.concatenate(masks), np.concatenate(explained)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([20, 40, 300]),
    rho=st.sampled_from([0, 0.6, 0.95]),
    noise=st.sampled_from([0.05, 1, 5]),
    name=st.sampled_from(["aic", "bic", "ebic", "eaicc", "cp"]),
    widths=st.sampled_from([[1] * 15, [3, 2] + [1] * 10]),
    most=st.sampled_from([None, None, 5]),
    levels=st.sampled_from([2, 3, 100]),
)
def test_the_best_fifty_are_those_of_brute_force(seed, n, rho, noise, name, widths, most, levels):
    random = np.random.default_rng(seed)
    x = correlated(random, n, 15, rho) * 10 ** random.uniform(-2, 2, 15)
    signal = random.standard_normal(15) * (random.random(15) < 0.4) / x.std(axis=0)
    y = x @ signal + noise * random.standard_normal(n)
    scorer = scorer_of(x, y, name, widths=widths, most=most)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gaussian_fitter, "_MOST_TREE_BYTES", levels * 16 * 17**2)
        tree = scorer.fitter.tree(50)
    tree.start(scorer.penalty(name))
    tree.run(1e12)

    columns, explained = explained_by_every_subset(x, y - y.mean())
    terms = columns[:, np.cumsum(widths) - 1]
    allowed = (np.repeat(terms, widths, axis=1) == columns).all(axis=1)
    allowed &= terms.sum(axis=1) <= (most or 15)
    rss, rank = n * y.var() - explained, columns.sum(axis=1) + 1
    scores = scorer.closed_scores(name, rss[None], rank, terms.sum(axis=1))[0, allowed]
    assert tree.finished
    assert np.sort(tree.scores) == approx(np.sort(scores)[:50], abs=1e-5)


def test_every_diagonal_leaves_the_gram_matrix_positive_definite():
    random = np.random.default_rng(0)
    x = correlated(random, 200, 50, 0.8)
    scorer = scorer_of(x, x[:, ::7].sum(axis=1) + 6 * random.standard_normal(200), "aic")
    tree, reshaped = scorer.fitter.tree(5), 0
    tree.start(scorer.penalty("aic"))
    for _ in range(300):
        tree.run(1e5)
        nodes = tree._node_stack
        for depth in range(tree._stack.top[0] + 1):
            free = slice(1, nodes.state[depth]["free"] + 1)
            rest = nodes.gram[depth, free, free] - np.diag(nodes.diagonal[depth, free])
            assert (np.linalg.eigvalsh(rest) > 0).all()
            reshaped += (nodes.share[depth, free] < 1).any()
    assert reshaped > 100


@pytest.mark.parametrize("seed, name", [(1, "ebic"), (2, "bic")])
def test_400_terms_in_orthogonal_blocks_are_proven_and_equal_each_block_solved_alone(seed, name):
    random, n, size = np.random.default_rng(seed), 600, 8
    x = correlated(random, n, 400, 0.0)
    basis = np.linalg.qr(x)[0].reshape(n, -1, size)
    blocks = [basis[:, k] @ np.linalg.qr(correlated(random, 100, size, 0.4))[1] for k in range(50)]
    x = np.hstack(blocks)
    y = x[:, random.choice(400, 8, replace=False)].sum(axis=1) + random.standard_normal(n)
    scorer = scorer_of(x, y, name, top=3)
    found = search(scorer)

    most = np.zeros(1)  # The most that any model of each size explains.
    for block in blocks:
        masks, explained = explained_by_every_subset(block, y)
        options = np.full((size + 1, len(most) + size), -np.inf)
        for k in range(size + 1):
            options[k, k : k + len(most)] = most + explained[masks.sum(axis=1) == k].max()
        most = options.max(axis=0)
    sizes = np.arange(401)
    least = scorer.closed_scores(name, n * y.var() - most[None], sizes + 1, sizes).min()
    assert found.exact[name]
    assert scorer.scores(found.scored, name)[0, found.ranking[name][0]] == approx(least, abs=1e-6)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([12, 60]), st.sampled_from(["aic", "bic"]))
def test_no_addition_removal_or_swap_improves_a_local_optimum(seed, n, name):
    random = np.random.default_rng(seed)
    x = correlated(random, n, 16, 0.8)
    scorer = scorer_of(x, x[:, 3] - x[:, 5] + random.standard_normal(n), name, most=6)
    model = scorer.fitter.local_optimum(scorer.penalty(name), 1)[0]
    flips = np.eye(16, dtype=bool)
    swaps = (flips[model][:, None] | flips[~model]).reshape(-1, 16)
    models = np.vstack((model, model ^ flips, model ^ swaps))
    scores = scorer.scores(scorer.measure(models[models.sum(axis=1) <= 6], [name]), name)[0]
    assert scores[0] <= scores.min() + 1e-5
