"""This module averages over the rows how each column changes a probability."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.data import sample_rows

_MOST_CELLS, _ROWS = 250_000, (2_000, 20_000)
"""An average over so many rows is precise enough for a sentence, and costs little."""
_STEP = 1e-5


class AveragedRows(NamedTuple):
    """AveragedRows holds some rows, with the plain columns of X that are not coded, by position."""

    rows: Ints
    columns: dict[int, Floats]


def sample_of_rows(fitted: Estimate) -> AveragedRows:
    """Draw the rows that changes are averaged over."""
    design, data = fitted.design, fitted.plain
    if design.encoding.classes:
        data = design.plain.regression(np.zeros(design.n_rows))
    some, x = sample_rows(data.uncoded, int(np.clip(_MOST_CELLS // (design.n_columns + 1), *_ROWS)))
    return AveragedRows(some, dict(zip(data.uncoded_columns.tolist(), x.T, strict=True)))


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def probability_changes(fitted: Estimate, sample: AveragedRows) -> Floats | None:
    """Return the changes by plain column and class, or NaN where a column cannot move alone.

    A level, or a column of 0s and 1s, is switched on in every row and compared with its baseline.
    A number gets the probability's slope.
    """
    design, some, lines = fitted.design, sample.rows, fitted.design.encoding.lines
    encoding, prior = design.encoding.plain, design.prior_weights
    if fitted.glm is None or not (
        chances := design.response.chances(design.y, fitted.glm.eta, prior)
    ):
        return None
    eta, slopes = fitted.glm.eta.reshape(-1, lines)[some], fitted.slopes.reshape(-1, lines)
    weights = None if prior is None else prior[::lines][some]

    def average(at: Floats) -> Floats:
        return np.asarray(np.average(chances(at.ravel()), axis=0, weights=weights))

    rises = [
        (average(eta + step) - average(eta - step)) / (2 * _STEP) for step in _STEP * np.eye(lines)
    ]
    changes = np.full((len(slopes), len(rises[0])), np.nan)
    uses = Counter((v.subject, v.indicator) for term in encoding.terms for v in term)
    for t, (variable, *rest) in enumerate(encoding.terms):
        shared = rest or uses[variable.subject, variable.indicator] > 1
        if shared or variable.has_basis or (variable.levels and not variable.skip):
            continue
        own = slice(encoding.starts[t], encoding.starts[t + 1])
        if variable.levels:
            codes = design.cells.codes(variable.subject, variable.levels)
            off = eta - np.pad(slopes[own], ((1, 0), (0, 0)))[codes[some]]
        elif is_binary(values := sample.columns[own.start]):
            off = eta - values[:, None] * slopes[own]
        else:
            changes[own] = slopes[own] @ rises
            continue
        changes[own] = np.array([average(off + step) for step in slopes[own]]) - average(off)
    return changes
