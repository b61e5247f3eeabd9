"""Grambsch and Therneau's (1994) test of proportional hazards, as R's `cox.zph` computes it.

It is the score test of adding x·g(t), where g is 1 less the Kaplan–Meier estimate just before t.
"""

import numpy as np

from modelsieve.responses.base import FittedRows
from modelsieve.responses.cox.curves import kaplan_meier
from modelsieve.responses.cox.family import STATUS, TIME, Cox, count_up_to
from modelsieve.responses.proportionality import MOST_PARAMETERS, score_tests
from modelsieve.schemas.fit import TermCheck
from modelsieve.stats.kernel import Floats


def proportional_hazards(rows: FittedRows) -> list[TermCheck]:
    family, y = rows.family, rows.y
    assert isinstance(family, Cox)
    if 2 * len(rows.terms) > MOST_PARAMETERS:
        return []
    targets, eta, x = family.targets(y, rows.weights), rows.eta - rows.eta.mean(), rows.x()
    x, (last, entry), slots = x - x.mean(axis=0), targets.codes.reshape(2, -1), targets.table.size
    steps, curve, is_event = family.steps(targets, eta, x), kaplan_meier(y), y[:, STATUS] > 0
    g = np.zeros(slots)
    g[last[is_event]] = (
        1 - np.append(1, curve.survival)[count_up_to(curve.times, y[is_event, TIME]) - 1]
    )
    g -= g[last[is_event]].mean()
    hazards, risk = family.mean(steps.log_hazards), targets.prior * family.mean(eta)

    def moments(power: int) -> tuple[Floats, Floats]:
        """Return the score and the information, with each event's part times g to this power."""
        own = g[steps.slots] ** power
        so_far = np.bincount(steps.slots, hazards * own, slots).cumsum()
        spared = np.bincount(steps.slots, hazards * own * steps.shares, slots)[last] * is_event
        expected, weights = risk * (so_far[last] - so_far[entry] - spared), steps.weights * own
        score = (targets.prior * is_event * g[last] ** power) @ x - weights @ steps.means
        return score, x.T * expected @ x - steps.means.T * weights @ steps.means

    (own, plain), (score, across), (_, among) = map(moments, range(3))
    information = np.block([[plain, across], [across, among]])
    return score_tests(np.append(0 * own, score), information, rows.terms)
