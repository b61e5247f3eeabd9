"""Repeating the whole choice on parts of the rows, and testing it on the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.resampling import fold_labels, random_rows
from modelsieve.stats.search import work
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.scoring import Scorer, in_order
from modelsieve.stats.search.search import fixed_list, search
from modelsieve.stats.search.tree import Tree

_QUICK_TREE = 1e7


@dataclass(frozen=True)
class Choices:
    """Samples by criteria. Where no candidate has a score, the smallest stands in, `unscored`."""

    models: Bools
    exact: Bools
    unscored: Bools


@dataclass(frozen=True)
class Trial:
    """Samples by models: each criterion's choice, the mean alone and, if asked, the full model.

    `mse` is on the rows that a sample lacks, whose total weight is `tested`.
    """

    choices: Choices
    coefficients: Floats
    mse: Floats
    tested: Floats


def for_repeats(plan: Plan) -> Plan:
    """Only the winners matter, and optional work is paid for many times over."""
    return replace(plan, top=1, effort=plan.effort / 20)


def choose(samples: Samples, plan: Plan) -> Choices:
    terms, scorer = samples.problem.terms, Scorer(samples, plan)
    shape = len(samples), len(plan.criteria)
    models = np.tile(terms.smallest, (*shape, 1))
    choices = Choices(models, np.ones(shape, np.bool_), np.zeros(shape, np.bool_))
    if (listed := fixed_list(terms, plan)) is not None:
        scored = scorer.score(listed, plan.criteria)
        for c, name in enumerate(plan.criteria):
            losses = scorer.losses(scored, name)
            if plan.models is None:
                losses[scored["redundant"] > 0] = np.inf
            models[:, c] = listed[in_order(losses, scored)[:, 0]]
            choices.unscored[:, c] = losses.min(axis=1) == np.inf
        return choices
    for s in _left_by_quick_trees(scorer, models):
        found = search(Scorer(samples[s], plan))
        for c, (name, best) in enumerate(found.ranking.items()):
            models[s, c] = found.scored.models[best[0]] if best else terms.smallest
            choices.exact[s, c], choices.unscored[s, c] = found.exact[name], not best
    return choices


def _left_by_quick_trees(scorer: Scorer, models: Bools) -> Iterator[int]:
    """Write the winners that branch and bound proves at once, and yield the other samples."""
    samples, plan = scorer.samples, scorer.plan
    suits_tree = work.Shape(samples.n, samples.problem.terms).suits_tree
    if not plan.is_exhaustive or plan.cross_validated or not suits_tree:
        yield from range(len(samples))
        return
    tree = Tree(samples.problem, 1)
    for s, factor in enumerate(samples.factors):
        samples.tick()
        for c, name in enumerate(plan.criteria):
            tree.start(factor, scorer.objective(name, s))
            tree.run(_QUICK_TREE)
            if not tree.finished or not len(tree.models):
                yield s
                break
            models[s, c] = tree.models[0]


def splits(whole: Samples, size: int, seed: int, replicates: range) -> Iterator[Samples]:
    """Batches of training parts of `size` rows."""
    for keys in whole.batches(replicates, size):
        rows = random_rows(whole.n, size, seed, keys)
        if whole.values is None:
            rows.sort()  # A table too large for the cache is read much faster in order.
        yield whole.take(rows, np.ones(rows.shape), keys)


def bootstraps(whole: Samples, seed: int, replicates: range) -> Iterator[Samples]:
    """Batches of resamples with replacement, of as many rows as there are."""
    for keys in whole.batches(replicates, whole.n):
        drawn = random_rows(whole.n, whole.n, seed, keys, replace=True)
        counts = np.array([np.bincount(rows, minlength=whole.n) for rows in drawn], np.float64)
        yield whole.take(np.tile(np.arange(whole.n), (len(keys), 1)), counts, keys)


def folds(whole: Samples, count: int, seed: int) -> Iterator[Samples]:
    """The training part of each outer fold."""
    labels = fold_labels(whole.n, count, seed, 2**32)
    for fold in range(count):
        rows = np.flatnonzero(labels != fold)[None]
        yield whole.take(rows, np.ones(rows.shape), range(fold + 1, fold + 2))


def choose_and_test(samples: Samples, plan: Plan, *, with_full: bool) -> Trial:
    assert samples.rows is not None and samples.repeats is not None
    problem, choices = samples.problem, choose(samples, plan)
    baselines = np.zeros((len(samples), 1 + with_full, len(problem.terms)), np.bool_)
    baselines[:, 1:] = True
    models = np.concatenate((choices.models, baselines), axis=1)
    fits, weights = samples.fit(models, coefficients=True), problem.data.weights
    weights = np.ones(problem.n_rows) if weights is None else weights
    if samples.n < problem.n_rows:
        squares = fits.error_outside(problem.factor)
        tested = weights.sum() - weights[samples.rows].sum(axis=1)
    else:
        # A resample's RSS counts some rows twice, so it cannot be taken from the whole's.
        errors, unseen = fits.coefficients @ problem.z, samples.repeats == 0
        squares = (np.square(errors, out=errors) @ unseen[..., None].astype(np.float64))[..., 0]
        tested = (weights * unseen).sum(axis=1)
    mse = squares / np.where(tested > 0, tested, np.nan)[:, None]
    return Trial(choices, fits.coefficients, mse, tested)
