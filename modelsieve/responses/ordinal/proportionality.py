"""The score test of proportional odds, against a slope for each threshold."""

import numpy as np

from modelsieve.responses.base import FittedRows
from modelsieve.responses.ordinal.family import Ordinal
from modelsieve.responses.proportionality import MOST_PARAMETERS, score_tests
from modelsieve.schemas.fit import TermCheck


def proportional_odds(rows: FittedRows) -> list[TermCheck]:
    family, width = rows.family, len(rows.terms) + 1
    assert isinstance(family, Ordinal)
    count = family.classes - 1
    if count * width > MOST_PARAMETERS:
        return []
    targets, x = family.targets(rows.y, rows.weights), rows.x()
    ends, means = family.ends(targets, rows.eta), x.mean(axis=0)
    # By threshold and column of [1 X], with a spare threshold at each end.
    score, information = np.zeros((count + 2, width)), np.zeros((count + 2, width) * 2)
    for k in range(family.classes):
        at = np.flatnonzero(targets.codes == k)
        z = np.column_stack((np.ones(len(at)), x[at] - means))
        score[k + 1] += ends.upper[at] @ z
        score[k] += ends.lower[at] @ z
        information[k + 1, :, k + 1] += z.T * ends.upper_information[at] @ z
        information[k, :, k] += z.T * ends.lower_information[at] @ z
        information[k, :, k + 1] = information[k + 1, :, k] = z.T * ends.shared_information[at] @ z
    # The model's own parameters come first: each threshold, and each column's common slope.
    each, slopes = np.eye(count), np.eye(width)[:, 1:]
    parts = (each, np.eye(width)[:, :1]), (np.ones((count, 1)), slopes), (each[:, 1:], slopes)
    mix = np.hstack([np.kron(*part) for part in parts])
    square = information[1:-1, :, 1:-1].reshape(len(mix), -1)
    return score_tests(score[1:-1].ravel() @ mix, mix.T @ square @ mix, [*rows.terms] * (count - 1))
