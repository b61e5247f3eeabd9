"""The average change in a binomial model's probability that goes with each column."""

from collections import Counter

import numpy as np

from modelsieve.kinds.fit.estimation import Estimate, prior_weights
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.sample import sample_rows

_MOST_CELLS, _ROWS = 250_000, (2_000, 20_000)


def sample_of_rows(fitted: Estimate) -> tuple[Ints, Floats]:
    """The rows, and their X, that changes are averaged over. Coded columns are left 0."""
    size = np.clip(_MOST_CELLS // (fitted.design.n_columns + 1), *_ROWS)
    plain, first = fitted.plain, int(fitted.plain.intercept)
    some, uncoded = sample_rows(plain.uncoded, int(size))
    x = np.zeros((len(some), plain.n_columns), order="F")
    x[:, plain.places[0][first:] - first] = uncoded
    return some, x


def probability_changes(fitted: Estimate, some: Ints, x: Floats) -> Floats:
    """Over the rows `some`, whose X is `x`. NaN where a column cannot move alone.

    A level, or a column of 0s and 1s, is switched on in every row and compared with its baseline.
    A number gets the probability's slope.
    """
    encoding, family = fitted.design.encoding, fitted.family
    changes = np.full(encoding.n_columns, np.nan)
    if fitted.glm is None or family.name != "binomial":
        return changes
    eta, prior = fitted.glm.eta[some], prior_weights(fitted.design)
    shares = np.full(len(some), 1 / len(some)) if prior is None else prior[some] / prior[some].sum()
    slope = shares @ (family.mean(eta + 1e-5) - family.mean(eta - 1e-5)) / 2e-5
    uses = Counter((v.column, v.indicator) for term in encoding.terms for v in term)
    for t, (variable, *rest) in enumerate(encoding.terms):
        shared = rest or uses[variable.column, variable.indicator] > 1
        if shared or variable.knots or (variable.levels and not variable.skip):
            continue
        own = slice(encoding.starts[t], encoding.starts[t + 1])
        b, values = fitted.slopes[own], x[:, own]
        if not variable.levels and (values * (values - 1)).any():
            changes[own] = b * slope
            continue
        if variable.levels:
            off = (
                eta
                - np.append(0.0, b)[
                    fitted.design.cells.codes(variable.column, variable.levels)[some]
                ]
            )
        else:
            off = eta - values @ b
        baseline = shares @ family.mean(off)
        changes[own] = [shares @ family.mean(off + step) - baseline for step in b]
    return changes
