"""A model that no single addition, removal or swap improves, found on the swept Gram matrix.

It is quick at any size, but its sums lose digits on collinear columns. So it only proposes models,
which are then fitted.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean, record
from modelsieve.stats.linear.sweep import (
    GRAM,
    SWEPT,
    Gram,
    Swept,
    explained,
    move_to,
    rss,
    toggle,
)

_LEAST_RSS = 1e-12
_LEAST_GAIN = 1e-6


class Objective(NamedTuple):
    """An Objective is a `Penalty` on n·log RSS, or on RSS / `variance` unless that is 0.

    The response has length 1. `kept` and `needs` are as in `Candidates`.
    """

    by_rank: Floats
    by_terms: Floats
    n: float
    variance: float
    kept: int
    needs: Ints


@lean()
def _score(objective: Objective, squares: float, rank: int, terms: int) -> float:
    """Return the objective's value. The `rank` leaves out the intercept, which is swept out."""
    if rank + 1 >= len(objective.by_rank) or terms >= len(objective.by_terms):
        return math.inf
    squares = max(squares, _LEAST_RSS)
    misfit = squares / objective.variance if objective.variance else objective.n * math.log(squares)
    return float(misfit + objective.by_rank[rank + 1] + objective.by_terms[terms])


@lean()
def _current(swept: Swept, objective: Objective) -> float:
    terms = 0
    for term in range(len(swept.model)):
        terms += swept.model[term]
    return _score(objective, rss(swept), swept.rank[0], terms)


@lean()
def _best_move(
    gram: Gram, swept: Swept, objective: Objective, wanted: float, scores: Floats
) -> int:
    """Write the score with each term added or dropped, and return the best term.

    The scores take no column to be aliased.

    A score that is not below the one `wanted` may be written as infinite.
    """
    model, terms, best, too_little = swept.model, 0, 0, -1.0
    for term in range(len(model)):
        terms += model[term]
    for term in range(len(model)):
        step, width = -1 if model[term] else 1, gram.starts[term + 1] - gram.starts[term]
        change, is_one_more = explained(gram, swept, term), step * width == 1
        if is_one_more and change <= too_little:
            scores[term] = math.inf
            continue
        squares = rss(swept) - step * change
        score = _score(objective, squares, max(swept.rank[0] + step * width, 0), terms + step)
        scores[term] = score if term >= objective.kept else math.inf
        if is_one_more and score >= wanted:
            too_little = change
    for k in range(len(objective.needs)):
        child, parent = objective.needs[k, 0], objective.needs[k, 1]
        if model[child]:
            scores[parent] = math.inf
        elif not model[parent]:
            scores[child] = math.inf
    for term in range(len(model)):
        if scores[term] < scores[best]:
            best = term
    return best


_OBJECTIVE = record(
    Objective, by_rank=f8[::1], by_terms=f8[::1], n=f8, variance=f8, kept=i8, needs=i8[:, ::1]
)


@kernel((GRAM, SWEPT, _OBJECTIVE, b1[::1], f8[::1], i8))
def descend(
    gram: Gram, swept: Swept, objective: Objective, model: Bools, scores: Floats, moves: int
) -> bool:
    """Improve the `model` in place, by about so many `moves`. Return whether none is left.

    `scores` are then those of its neighbours.
    """
    after_leaving = np.empty(len(model))
    while moves > 0:
        move_to(gram, swept, model)
        target = _current(swept, objective) - _LEAST_GAIN
        best, improved = _best_move(gram, swept, objective, math.inf, scores), False
        if scores[best] < target:
            toggle(gram, swept, best)
            improved, moves = _current(swept, objective) < target, moves - 1
        for term in range(0 if improved else len(model)):
            if model[term] and scores[term] < math.inf:
                move_to(gram, swept, model)
                toggle(gram, swept, term)
                best = _best_move(gram, swept, objective, target, after_leaving)
                if after_leaving[best] < target:
                    toggle(gram, swept, best)
                    improved = _current(swept, objective) < target
                    if improved:
                        moves -= 2 * swept.rank[0]
                        break
        if not improved:
            return True
        for term in range(len(model)):
            model[term] = swept.model[term]
    return False
