"""The average change in a model's probability that goes with each column."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from modelsieve.kinds.fit.estimation import Estimate
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.data import sample_rows

_MOST_CELLS, _ROWS = 250_000, (2_000, 20_000)


class Sample(NamedTuple):
    """Some rows, with the columns of X that are not coded, by their positions."""

    rows: Ints
    columns: dict[int, Floats]


def sample_of_rows(fitted: Estimate) -> Sample:
    """Draw the rows that changes are averaged over."""
    size = np.clip(_MOST_CELLS // (fitted.design.n_columns + 1), *_ROWS)
    some, x = sample_rows(fitted.plain.uncoded, int(size))
    return Sample(some, dict(zip(fitted.plain.uncoded_columns.tolist(), x.T, strict=True)))


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def probability_changes(fitted: Estimate, sample: Sample) -> Floats:
    """Return the change for each column, or NaN where a column cannot move alone.

    A level, or a column of 0s and 1s, is switched on in every row and compared with its baseline.
    A number gets the probability's slope.
    """
    encoding, family = fitted.design.encoding, fitted.family
    changes = np.full(encoding.n_columns, np.nan)
    if fitted.glm is None or not family.is_share:
        return changes
    some = sample.rows
    eta, prior = fitted.glm.eta[some], fitted.design.prior_weights
    shares = np.full(len(some), 1 / len(some)) if prior is None else prior[some] / prior[some].sum()
    slope = shares @ (family.mean(eta + 1e-5) - family.mean(eta - 1e-5)) / 2e-5
    uses = Counter((v.column, v.indicator) for term in encoding.terms for v in term)
    for t, (variable, *rest) in enumerate(encoding.terms):
        shared = rest or uses[variable.column, variable.indicator] > 1
        if shared or variable.knots or (variable.levels and not variable.skip):
            continue
        own = slice(encoding.starts[t], encoding.starts[t + 1])
        b = fitted.slopes[own]
        if variable.levels:
            codes = fitted.design.cells.codes(variable.column, variable.levels)
            off = eta - np.append(0.0, b)[codes[some]]
        elif is_binary(values := sample.columns[own.start]):
            off = eta - values * b
        else:
            changes[own] = b * slope
            continue
        baseline = shares @ family.mean(off)
        changes[own] = [shares @ family.mean(off + step) - baseline for step in b]
    return changes
