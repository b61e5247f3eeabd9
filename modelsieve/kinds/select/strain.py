"""A glance at a small table, for what makes a search take far longer than its size suggests."""

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.select.study import searches_the_likelihood
from modelsieve.stats.linear.least_squares import Solution, reduce, row_squares, solve

_MOST_FLOPS = 4e7
"""Past this a glance is no longer cheap, and reading the rows is much of the work anyway."""
_SEPARATED, _COLLINEAR = 12.0, 8.0
_HIGH_INFLATION = 10.0
_EVENTS_PER_COLUMN, _LEAST_UNEXPLAINED = 1.5, 0.05


def strain_of(design: Design) -> float:
    """How many times the usual work a proof takes.

    Its bounds are weak among collinear columns, and where the classes separate every fit is slow.
    """
    width = design.n_columns + 2
    if design.n_rows * width**2 > _MOST_FLOPS or design.n_rows <= width:
        return 1.0
    solution = solve(reduce(design.data))
    if (
        design.event is not None
        and searches_the_likelihood(design)
        and _separates(design, solution)
    ):
        return _SEPARATED
    inflation = row_squares(solution.r_inverse)[1:] * row_squares(solution.r[1:, 1:].T)
    severity = np.log(inflation).sum() / max(len(inflation), 1) / np.log(_HIGH_INFLATION)
    if severity <= 0.5:
        return 1.0
    return float(_COLLINEAR ** min(severity + (not solution.kept.all()) / 2, 1.0))


def _separates(design: Design, solution: Solution) -> bool:
    """Probably: with few events for each column, a nearly perfect line, or by one column alone."""
    events, others = design.x[design.y == 1], design.x[design.y == 0]
    if min(len(events), len(others)) < _EVENTS_PER_COLUMN * solution.rank:
        return True
    below, above = (
        events.max(axis=0) <= others.min(axis=0),
        others.max(axis=0) <= events.min(axis=0),
    )
    return solution.rss < _LEAST_UNEXPLAINED * solution.tss or bool((below != above).any())
