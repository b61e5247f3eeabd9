"""Forward, backward and stepwise search: one whole term at a time, while the criterion improves."""

import numpy as np
from scipy import linalg

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.least_squares import COLLINEAR
from modelsieve.stats.search import work
from modelsieve.stats.search.plan import CROSS_VALIDATED
from modelsieve.stats.search.problem import Terms
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.scoring import Scorer, in_order

_ALWAYS_SCORED = 24


def descend(
    scorer: Scorer, name: str, start: Bools, *, add: bool = True, drop: bool = True
) -> tuple[Bools, Bools]:
    """The models on the path from `start`, and the best of the last one's neighbours."""
    terms, path = scorer.samples.problem.terms, [start]
    seen = {start.tobytes()}
    while True:
        model = path[-1]
        moves = _promising(scorer, name, model, _moves(terms, model, add, drop))
        models = np.tile(model, (len(moves) + 1, 1))
        models[np.arange(1, len(models)), moves] = ~model[moves]
        scored = scorer.score(models, [name])
        losses, rank = scorer.losses(scored, name), scored["rank"]
        idle = scored["redundant"][0] > 0
        if idle[0]:
            # As in R's `step`, a term that adds no rank goes first.
            losses = np.where(rank == rank[0, 0], 1.0, np.inf)
        else:
            losses[0, idle] = np.inf
        if model.sum() > terms.most:
            losses[0, 0] = np.inf
        order = in_order(losses, scored)[0]
        if drop and losses[0, order[0]] == np.inf:
            # No model here has a score, so go on to the smallest that fits best.
            order = np.lexsort((scored["rss"][0], models.sum(axis=1), rank[0]))
        if models[order[0]].tobytes() in seen:
            return np.array(path), models[order[: scorer.plan.top]]
        path.append(models[order[0]])
        seen.add(path[-1].tobytes())


def _moves(terms: Terms, model: Bools, add: bool, drop: bool) -> Ints:
    """The terms that may leave, latest first, and then those that may enter."""
    children, parents = terms.needs.T
    leaving = model & ~terms.smallest & drop
    leaving[parents[model[children]]] = False
    entering = ~model & (add and model.sum() < terms.most)
    entering[children[~model[parents]]] = False
    return np.concatenate((np.flatnonzero(leaving)[::-1], np.flatnonzero(entering)))


def _promising(scorer: Scorer, name: str, model: Bools, moves: Ints) -> Ints:
    """Of many moves, those that one projection shows to be best, so that few need a fit each."""
    samples, plan = scorer.samples, scorer.plan
    count = max(plan.top, _ALWAYS_SCORED)
    if name in CROSS_VALIDATED:
        shape = work.Shape.of(samples)
        count = max(count, int(plan.effort / 10 / work.per_model(shape, plan, name)))
    if len(moves) <= count:
        return moves
    rss, rank = _after_moves(samples, model, moves)
    rank = np.minimum(rank, len(samples.problem.factor))
    sizes = model.sum() + np.where(model[moves], -1, 1)
    losses = scorer.closed_loss(name, np.maximum(rss, 1e-300)[None], rank, sizes)[0]
    unknown = np.isnan(losses)
    best = np.lexsort((rss, losses))[: min(count, np.count_nonzero(~unknown))]
    return moves[np.union1d(best, np.flatnonzero(unknown))]


def _after_moves(samples: Samples, model: Bools, moves: Ints) -> tuple[Floats, Ints]:
    """The RSS and rank after each move; NaN for a term's leaving a model with aliased columns."""
    problem, factor = samples.problem, samples.factors[0]
    terms, inside = problem.terms, np.r_[0, problem.terms.columns(model)]
    lengths = np.maximum(
        np.linalg.norm(factor[inside], axis=1), problem.noise[0, inside] / COLLINEAR
    )
    columns = factor[inside].T / np.where(lengths > 0, lengths, 1.0)
    basis, r, pivots = linalg.qr(columns, mode="economic", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(r.diagonal()) > COLLINEAR)
    along = factor @ basis[:, :rank]
    left = factor - along @ basis[:, :rank].T
    leaves = model[moves]
    change, ranks = np.full(len(moves), np.nan), terms.widths[moves].copy()
    entering = moves[~leaves]
    change[~leaves], ranks[~leaves] = _explained(left, left[-1], terms, entering, problem.noise[0])
    if rank == len(inside):
        # Dropping a term costs what its rows of R⁻¹ explain of the fitted values.
        dual = np.zeros((len(factor), rank))
        dual[inside[pivots]] = linalg.lapack.dtrtri(r[:rank])[0]
        change[leaves] = _explained(dual, along[-1], terms, moves[leaves], np.zeros(len(dual)))[0]
    sign = np.where(leaves, -1, 1)
    return left[-1] @ left[-1] - sign * change, rank + sign * ranks


def _explained(
    rows: Floats, target: Floats, terms: Terms, which: Ints, noise: Floats
) -> tuple[Floats, Ints]:
    """The squared length of the target's projection on each term's rows, and their rank."""
    lengths = np.sqrt(np.einsum("ji,ji->j", rows, rows))
    real = lengths > noise
    lengths[~real] = np.inf
    first = terms.starts[which]
    squares, ranks = ((rows @ target) / lengths)[first] ** 2, real[first].astype(np.int64)
    for k in np.flatnonzero(terms.widths[which] > 1):
        own = slice(first[k], terms.starts[which[k] + 1])
        basis = linalg.orth((rows[own] / lengths[own, None]).T, COLLINEAR)
        squares[k], ranks[k] = np.square(target @ basis).sum(), basis.shape[1]
    return squares, ranks
