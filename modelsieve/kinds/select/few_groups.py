"""The degrees of freedom of terms that vary mostly between a few clusters or periods.

Five periods that share their shocks are five observations of any column that varies only by period.
If a share b of a term's variation lies between G groups, Satterthwaite's approximation gives its
test (G − 1 − k)/b² degrees of freedom, where the model spends k on such variation.
"""

import numpy as np

from modelsieve.design import Design
from modelsieve.design.dependence import shares_periods
from modelsieve.design.matrix import Matrix
from modelsieve.design.sampling import sample_size
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.matrix import row_squares, summing
from modelsieve.tables.cells import spread_over

_FEW_GROUPS = 40
_LEAST_DF = 0.25
"""Where nothing is left to test a term by, it earns next to no evidence."""


def few_groupings(design: Design) -> list[Ints]:
    """Return the ways in which rows share errors that have few groups, and no fixed effects."""
    related, times = design.dependence, design.times
    ways = {related.cluster: related.clusters, related.second_cluster: related.second_clusters}
    if times is not None and shares_periods(times, least=2):
        ways[related.time] = times
    return [
        codes
        for name, codes in ways.items()
        if codes is not None and codes.max() < _FEW_GROUPS and name not in design.absorbed_columns
    ]


def degrees_of_freedom(design: Design, model: Bools) -> Floats:
    """Return each term's degrees of freedom beside this model."""
    encoding, at = design.encoding, spread_over(design.n_rows, sample_size(design))
    x, widths = Matrix(encoding, design.cells.take(at)).whole(), np.diff(encoding.starts)
    x -= x.mean(axis=0)
    totals, df = np.maximum(row_squares(x.T), 1e-300), np.full(len(widths), np.inf)
    for codes in few_groupings(design):
        groups = np.unique(codes[at], return_inverse=True)[1]
        sizes = np.bincount(groups)
        sums = np.asarray(summing(groups, np.ones(len(x)), len(sizes)) @ x)
        between = (1 / sizes) @ sums**2 / totals
        shares = np.add.reduceat(between, encoding.starts[:-1]) / widths
        # A factor that marks the groups is their fixed effects, and is tested within them.
        shares[widths >= len(sizes) - 1] = 0.0
        spent = shares**2 * widths
        left = np.maximum(len(sizes) - 1 - spent @ model - spent * ~model, _LEAST_DF)
        df = np.minimum(df, left / np.maximum(shares, 1e-6) ** 2)
    return df
