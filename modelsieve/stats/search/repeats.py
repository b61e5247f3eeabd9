"""Repeating the whole choice on parts of the rows, and testing it on the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.kernel import Bools
from modelsieve.stats.search import strategy
from modelsieve.stats.search.exhaustive import takes_the_tree
from modelsieve.stats.search.fitter import Fits, Fitter
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.scoring import Scorer
from modelsieve.stats.search.study import Study

_QUICK_TREE = 1e7
"""A tree that ends within so many flops is quicker than the Python around a whole search."""


@dataclass(frozen=True)
class Choices:
    """Choices are samples by criteria. An `unscored` one is the smallest model, as none scored."""

    models: Bools
    exact: Bools
    unscored: Bools


def choose(fitter: Fitter, plan: Plan) -> Choices:
    """Choose a model under each criterion, on each of the fitter's samples."""
    smallest, scorer = fitter.candidates.smallest, Scorer(fitter, plan)
    shape = len(fitter.samples), len(plan.criteria)
    models = np.tile(smallest, (*shape, 1))
    choices = Choices(models, np.ones(shape, np.bool_), np.zeros(shape, np.bool_))
    if (listed := strategy.listed_models(fitter.candidates, plan)) is not None:
        scored = scorer.measure(listed, plan.criteria)
        for c, name in enumerate(plan.criteria):
            scores = scorer.scores(scored, name)
            if plan.models is None:
                scores[scored.redundant] = np.inf
            models[:, c] = listed[scorer.in_order(scores, scored)[:, 0]]
            choices.unscored[:, c] = scores.min(axis=1) == np.inf
        return choices
    for s in _left_by_quick_trees(scorer, models):
        found = strategy.search(Scorer(fitter[s], plan))
        for c, name in enumerate(plan.criteria):
            winner = found.winner(name)
            models[s, c] = smallest if winner is None else winner
            choices.exact[s, c], choices.unscored[s, c] = found.exact[name], winner is None
    return choices


def _left_by_quick_trees(scorer: Scorer, models: Bools) -> Iterator[int]:
    """Write the winners that branch and bound proves at once, and yield the other samples."""
    fitter, plan = scorer.fitter, scorer.plan
    if not plan.is_exhaustive or plan.cross_validated or not takes_the_tree(fitter, plan):
        yield from range(len(models))
        return
    tree, flops = fitter.tree(1), max(_QUICK_TREE, min(100 * fitter.flops(), plan.budget))
    for s in range(len(models)):
        fitter.tick()
        for c, name in enumerate(plan.criteria):
            tree.start(scorer.penalty(name, s), s)
            tree.run(flops)
            if not tree.finished or not len(tree.models):
                yield s
                break
            models[s, c] = tree.models[0]


def choose_and_fit(study: Study, plan: Plan, *, with_full: bool) -> tuple[Choices, Fits]:
    """Choose on each sample, and fit the choices for prediction.

    The fits are of each criterion's choice, then of no terms and, if asked, of all the terms.
    """
    choices, fitter = choose(study.chooser, plan), study.predictor
    models = np.concatenate((choices.models, baselines(fitter, with_full=with_full)), axis=1)
    return choices, fitter.fit(models, coefficients=True)


def baselines(fitter: Fitter, *, with_full: bool) -> Bools:
    """Return for each sample the model with no terms and, if asked, that with all of them."""
    models = np.zeros((len(fitter.samples), 1 + with_full, len(fitter.candidates)), np.bool_)
    models[:, 1:] = True
    return models
