"""A glance at a table, for what makes a search take far longer than its size suggests.

A proof's bounds are weak among collinear columns, and useless where the classes separate. There
every fit is slow too.
"""

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.fit.cost import separates
from modelsieve.kinds.select.study import searches_the_likelihood
from modelsieve.stats.linear.least_squares import reduce, row_squares, solve
from modelsieve.stats.search.workload import Strain

_MOST_FLOPS = 4e7
"""Past this a glance is no longer cheap, and reading the rows is much of the work anyway."""
_SEPARATED, _COLLINEAR = 10.0, 8.0
_HIGH_INFLATION = 10.0
_EVENTS_PER_COLUMN, _LEAST_UNEXPLAINED = 1.5, 0.05
_FEW_TERMS, _GROWTH_PER_TERM = 14, 1.4


def strain_of(design: Design) -> Strain:
    is_yes_or_no = design.event is not None and searches_the_likelihood(design)
    fits = _SEPARATED if is_yes_or_no and separates(design) else 1.0
    width = design.n_columns + 2
    if design.n_rows * width**2 > _MOST_FLOPS or design.n_rows <= width:
        return Strain(fits**0.5, fits)
    solution = solve(reduce(design.data))
    if is_yes_or_no:
        events = min(design.y.sum(), design.n_rows - design.y.sum())
        is_foretold = solution.rss < _LEAST_UNEXPLAINED * solution.tss
        if is_foretold or events < _EVENTS_PER_COLUMN * solution.rank:
            more_terms = max(len(design.labels) - _FEW_TERMS, 0)
            return Strain(_SEPARATED * _GROWTH_PER_TERM**more_terms, _SEPARATED)
    inflation = row_squares(solution.r_inverse)[1:] * row_squares(solution.r[1:, 1:].T)
    severity = np.log(inflation).sum() / max(len(inflation), 1) / np.log(_HIGH_INFLATION)
    severity = min(severity + (not solution.kept.all()) / 2, 1.0) if severity > 0.5 else 0.0
    return Strain(max(float(_COLLINEAR**severity), fits), fits)
