"""Cox's (1972) partial likelihood, with Efron's (1977) allowance for tied times.

y has two columns: the time, and 1 for an event or 0 for a censored time. The rows at risk at an
event's time are those whose own time is no earlier. With r = w·exp(η), let S be their sum of r, and
E that of the d rows whose events tie there, of mean weight m. Those events add

    Σ w·η − m · Σₗ log(S − E·l/d),    l = 0, ..., d − 1

to the log-likelihood. Its information is that of Poisson counts whose means are each row's expected
events, less m times the square of each of those d weighted means: the coupling.

A row's code numbers the last event time that it was at risk for, from 1, and the table holds d.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import f8

from modelsieve.stats.families.compiled import COUPLING, LOSS, TARGETS, Kernels, Loss, Targets
from modelsieve.stats.families.elementary import exp
from modelsieve.stats.families.family import Family, flat
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel


class RiskSets(NamedTuple):
    """Each row's `risk` r, and for each event time S as `at_risk`, E as `tied`, and m.

    So that nothing overflows, every risk is relative to exp(`top`), the largest at its own time.
    `shrink` carries a sum from the next time's unit to this one's.
    """

    risk: Floats
    top: Floats
    shrink: Floats
    at_risk: Floats
    tied: Floats
    mean_weight: Floats


@kernel((TARGETS, f8[::1]))
def risk_sets(targets: Targets, eta: Floats) -> RiskSets:
    y, prior, codes, ties = targets.y, targets.prior, targets.codes, targets.table[0]
    count = len(ties)
    risk, top, shrink = np.empty(len(y)), np.empty(count), np.empty(count)
    at_risk, tied, mean_weight = np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        top[k], shrink[k], at_risk[k], tied[k], mean_weight[k] = -np.inf, 0.0, 0.0, 0.0, 0.0
    for i in range(len(y)):
        if prior[i] > 0:
            top[codes[i]] = max(top[codes[i]], eta[i])
    for k in range(count - 2, -1, -1):
        top[k] = max(top[k], top[k + 1])
        shrink[k] = exp(top[k + 1] - top[k])
    for i in range(len(y)):
        k = codes[i]
        risk[i] = prior[i] * exp(eta[i] - top[k])
        at_risk[k] += risk[i]
        tied[k] += risk[i] * min(y[i], 1.0)
        mean_weight[k] += prior[i] * y[i] / max(ties[k], 1.0)
    for k in range(count - 2, -1, -1):
        at_risk[k] += shrink[k] * at_risk[k + 1]
    return RiskSets(risk, top, shrink, at_risk, tied, mean_weight)


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    """A tied event is `spared` a part of its own time's hazard."""
    sets, ties = risk_sets(targets, eta), targets.table[0]
    hazard, spared, log_sum = np.empty(len(ties)), np.empty(len(ties)), np.empty(len(ties))
    for k in range(len(ties)):
        hazard[k] = hazard[k - 1] * sets.shrink[k - 1] if k else 0.0
        spared[k], log_sum[k] = 0.0, sets.top[k]
        for gone in range(int(ties[k])):
            left = sets.at_risk[k] - sets.tied[k] * gone / ties[k]
            hazard[k] += sets.mean_weight[k] / left
            spared[k] += sets.mean_weight[k] / left * gone / ties[k]
            log_sum[k] += math.log(left) / ties[k]
    total = 0.0
    for i in range(len(eta)):
        k, events = targets.codes[i], targets.prior[i] * targets.y[i]
        curvature[i] = sets.risk[i] * (hazard[k] - spared[k] * min(targets.y[i], 1.0))
        score[i] = events - curvature[i]
        deviances[i] = 2 * events * (log_sum[k] - eta[i] - targets.constants[i]) if events else 0.0
        total += deviances[i]
    return Loss(total, theta, theta, 0.0)


@kernel(COUPLING)
def _coupling(targets: Targets, eta: Floats, x: Floats, columns: Ints, out: Floats) -> int:
    """Write √m times each event's weighted mean of a column, from the first event on."""
    sets, ties = risk_sets(targets, eta), targets.table[0]
    sums, tied_sums, events = np.empty(len(ties)), np.empty(len(ties)), 0
    for k in range(len(ties)):
        events += int(ties[k])
    for j in range(len(columns)):
        for k in range(len(ties)):
            sums[k] = tied_sums[k] = 0.0
        for i in range(len(eta)):
            weighted = sets.risk[i] * x[columns[j], i]
            sums[targets.codes[i]] += weighted
            tied_sums[targets.codes[i]] += weighted * min(targets.y[i], 1.0)
        for k in range(len(ties) - 2, -1, -1):
            sums[k] += sets.shrink[k] * sums[k + 1]
        count = 0
        for k in range(len(ties)):
            for gone in range(int(ties[k])):
                share = gone / ties[k]
                mean = (sums[k] - share * tied_sums[k]) / (sets.at_risk[k] - share * sets.tied[k])
                out[j, count] = math.sqrt(sets.mean_weight[k]) * mean
                count += 1
    return events


class Cox(Family):
    """exp(η) is a row's hazard relative to the others', so it has no intercept and no mean."""

    name = "cox"
    links = ("log",)
    has_intercept = False
    has_mean = False
    kernels = Kernels.of(_loss, coupling=_coupling)

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        """An event's constant is its mean log(S − E·l/d), were only the tied rows at risk."""
        prior, status = np.ones(len(y)) if weights is None else flat(weights), flat(y[:, 1])
        codes = np.searchsorted(event_times(y, prior), y[:, 0], side="right")
        ties = np.bincount(codes, status * (prior > 0), 1).astype(np.float64)
        times, shares = efron_steps(ties)
        logs = np.log(np.bincount(codes, status * prior)[times] * (1 - shares))
        constants = np.bincount(times, logs, len(ties)) / np.maximum(ties, 1)
        return Targets(status, prior, constants[codes], codes, ties[None])

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return 0.0

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        targets = self.targets(y, weights)
        return -float(targets.prior * targets.y @ targets.constants)

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        return np.zeros(len(y))

    def at_bounds(self, y: Floats) -> list[Bools]:
        return [y[:, 1] == 0]

    def sample_size(self, y: Floats, repeats: Floats | None = None) -> float:
        """Only the events carry information (Volinsky and Raftery, 2000)."""
        return float(y[:, 1].sum() if repeats is None else y[:, 1] @ repeats)

    def strata(self, y: Floats) -> Ints:
        return y[:, 1].astype(np.int64)

    def fixes_variance(self, y: Floats) -> bool:
        return True


def event_times(y: Floats, weights: Floats) -> Floats:
    return np.unique(y[(y[:, 1] > 0) & (weights > 0), 0])


def efron_steps(ties: Floats) -> tuple[Ints, Floats]:
    """Return each event's code and its l/d, from the first event on."""
    counts = ties.astype(np.int64)
    times = np.repeat(np.arange(len(ties)), counts)
    return times, (np.arange(len(times)) - (np.cumsum(counts) - counts)[times]) / ties[times]
