"""Terms that the rows cannot tell apart, because some column is an exact combination of others."""

from itertools import groupby

import numpy as np

from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.linear.least_squares import solve
from modelsieve.stats.linear.sweep import standardised
from modelsieve.stats.linear.tolerances import COLLINEAR
from modelsieve.stats.resampling import stream
from modelsieve.stats.search.fitter import Confounding

_LEAST_PART = 1e-6
"""A column has a part in another if it makes up this share of its spread. Less is rounding."""


def confounding(problem: ReducedProblem) -> Confounding:
    """Find the sets of terms that are confounded, and the columns that add nothing.

    Among more columns than rows all are combinations of others, so only copies are found.
    """
    candidates, spread = problem.candidates, problem.triangle.spread
    if len(problem.factor) > problem.n_rows:
        return Confounding(_copies(problem), np.empty(0, np.int64))
    solution, idle = solve(problem.triangle), []
    sets: dict[tuple[int, ...], None] = {}  # A set that keeps its order.
    kept, aliased = np.flatnonzero(solution.kept), np.flatnonzero(~solution.kept)
    for column, term, amounts in zip(
        aliased, candidates.owners(aliased).tolist(), solution.aliases.T, strict=True
    ):
        least = max(_LEAST_PART * spread[column], problem.columns.aliased[column])
        others = set(candidates.owners(kept[np.abs(amounts) * spread[kept] > least]).tolist())
        # An empty cell makes an interaction's column a combination of its own parents'.
        parents = candidates.needs[candidates.needs[:, 0] == term, 1].tolist()
        if others - {term, *parents}:
            sets[tuple(sorted(others | {term}))] = None
        else:
            idle.append(column - 1)
    return Confounding(_joined(list(sets)), np.array(idle, np.int64))


def _joined(sets: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Join the pairs that are copies of one term into one set."""
    pairs = groupby(sorted(own for own in sets if len(own) == 2), lambda pair: pair[0])
    copies = [(first, *(pair[1] for pair in own)) for first, own in pairs]
    return copies + [own for own in sets if len(own) > 2]


def _copies(problem: ReducedProblem) -> list[tuple[int, ...]]:
    """Return the sets of terms with a column that is the same up to sign, origin and unit.

    Copies are neighbours when the columns are sorted along any direction.
    """
    columns = standardised(problem.factor, problem.columns.aliased)[0][:-1]
    along = columns @ stream(0, 0).standard_normal(columns.shape[1])
    order = np.argsort(np.abs(along), kind="stable")
    order = order[along[order] != 0]
    steps = np.diff(columns[order] * np.sign(along[order, None]), axis=0)
    runs = np.split(order, np.flatnonzero(np.abs(steps).max(axis=1) > COLLINEAR) + 1)
    owners = problem.candidates.owners
    sets = {tuple(np.unique(owners(run + 1)).tolist()) for run in runs if len(run) > 1}
    return sorted(own for own in sets if len(own) > 1)
