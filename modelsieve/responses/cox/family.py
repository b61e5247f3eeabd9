"""Cox's (1972) partial likelihood, with Efron's (1977) allowance for tied times.

y has four columns: the time, 1 for an event or 0 for a censored time, the time of entry, and the
stratum. The rows at risk at an event's time are those of its stratum that entered before it, and
whose own time is no earlier. With r = w·exp(η), let S be their sum of r, and E that of the d rows
whose events tie there, of mean weight m. Those events add

    Σ w·η − m · Σₗ log(S − E·l/d),    l = 0, ..., d − 1

to the log-likelihood. Its information is that of Poisson counts whose means are each row's expected
events, less m times the square of each of those d weighted means: the coupling.

The event times of one stratum after another are numbered as *slots*, and an empty slot opens each
stratum. The table holds each slot's d. The codes are each row's last slot at risk, and then the
last slot before each row entered.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import f8
from scipy import special

from modelsieve.stats.families.compiled import COUPLING, LOSS, TARGETS, Kernels, Loss, Targets
from modelsieve.stats.families.elementary import exp
from modelsieve.stats.families.family import Family, flat
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean
from modelsieve.stats.linear.matrix import summing

TIME, STATUS, ENTRY, STRATUM = range(4)


class RiskSets(NamedTuple):
    """RiskSets hold each row's `risk` r, and each slot's S as `at_risk`, E as `tied`, and m.

    So that nothing overflows, every risk is relative to exp(`top`), the largest at its own slot or
    later. `shrink` carries a sum from the next slot's unit to this one's. `entry_risk` is a row's r
    in the unit of the slot before it entered, or 0 if it was there from the start.
    """

    risk: Floats
    entry_risk: Floats
    top: Floats
    shrink: Floats
    at_risk: Floats
    tied: Floats
    mean_weight: Floats


@lean()
def _accumulate(sums: Floats, shrink: Floats) -> None:
    for k in range(len(sums) - 2, -1, -1):
        sums[k] += shrink[k] * sums[k + 1]


@kernel((TARGETS, f8[::1]))
def risk_sets(targets: Targets, eta: Floats) -> RiskSets:
    y, prior, codes, ties = targets.y, targets.prior, targets.codes, targets.table[0]
    n, count = len(y), len(ties)
    risk, entry_risk, top, shrink = np.empty(n), np.empty(n), np.empty(count), np.empty(count)
    at_risk, tied, mean_weight = np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        top[k], shrink[k], at_risk[k], tied[k], mean_weight[k] = -np.inf, 0.0, 0.0, 0.0, 0.0
    for i in range(n):
        if prior[i] > 0:
            top[codes[i]] = max(top[codes[i]], eta[i])
    for k in range(count - 2, -1, -1):
        if ties[k + 1]:
            top[k] = max(top[k], top[k + 1])
            shrink[k] = exp(top[k + 1] - top[k])
    for i in range(n):
        k, entry = codes[i], codes[n + i]
        risk[i] = prior[i] * exp(eta[i] - top[k])
        entry_risk[i] = prior[i] * exp(eta[i] - top[entry]) if ties[entry] else 0.0
        at_risk[k] += risk[i]
        at_risk[entry] -= entry_risk[i]
        tied[k] += risk[i] * min(y[i], 1.0)
        mean_weight[k] += prior[i] * y[i] / max(ties[k], 1.0)
    _accumulate(at_risk, shrink)
    for k in range(count):
        at_risk[k] = max(at_risk[k], tied[k])  # Taking late entries off again may lose digits.
    return RiskSets(risk, entry_risk, top, shrink, at_risk, tied, mean_weight)


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    """A tied event is `spared` a part of its own time's hazard."""
    sets, ties, n = risk_sets(targets, eta), targets.table[0], len(eta)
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
    for i in range(n):
        k, events = targets.codes[i], targets.prior[i] * targets.y[i]
        expected = sets.risk[i] * (hazard[k] - spared[k] * min(targets.y[i], 1.0))
        curvature[i] = max(expected - sets.entry_risk[i] * hazard[targets.codes[n + i]], 0.0)
        score[i] = events - curvature[i]
        deviances[i] = 2 * events * (log_sum[k] - eta[i] - targets.constants[i]) if events else 0.0
        total += deviances[i]
    return Loss(total, theta, theta, 0.0)


@kernel(COUPLING)
def _coupling(targets: Targets, eta: Floats, x: Floats, columns: Ints, out: Floats) -> int:
    """Write √m times each event's weighted mean of a column, from the first event on."""
    sets, ties, n = risk_sets(targets, eta), targets.table[0], len(eta)
    sums, tied_sums, count = np.empty(len(ties)), np.empty(len(ties)), 0
    scales, has_ties, enters_late = np.empty(n), False, False
    for k in range(len(ties)):
        has_ties |= ties[k] > 1
        for gone in range(int(ties[k])):
            left = sets.at_risk[k] - sets.tied[k] * gone / ties[k]
            scales[count] = math.sqrt(sets.mean_weight[k]) / left
            count += 1
    for i in range(n):
        enters_late |= sets.entry_risk[i] > 0
    for j in range(len(columns)):
        values, step = x[columns[j]], 0
        for k in range(len(ties)):
            sums[k] = tied_sums[k] = 0.0
        for i in range(n):
            sums[targets.codes[i]] += sets.risk[i] * values[i]
        for i in range(n * has_ties):
            tied_sums[targets.codes[i]] += sets.risk[i] * values[i] * min(targets.y[i], 1.0)
        for i in range(n * enters_late):
            sums[targets.codes[n + i]] -= sets.entry_risk[i] * values[i]
        _accumulate(sums, sets.shrink)
        for k in range(len(ties)):
            for gone in range(int(ties[k])):
                left = sums[k] - gone / ties[k] * tied_sums[k] if gone else sums[k]
                out[j, step] = left * scales[step]
                step += 1
    return count


class Steps(NamedTuple):
    """Steps has a line for each event, from the first on: its slot, its l/d and its weight m.

    `log_hazards` are the logs of m/(S − E·l/d), and `means` the weighted means of some columns.
    """

    slots: Ints
    shares: Floats
    weights: Floats
    log_hazards: Floats
    means: Floats


class Cox(Family):
    """exp(η) is a row's hazard relative to the others', so it has no intercept and no mean."""

    name = "cox"
    links = ("log",)
    has_intercept = False
    has_mean = False
    kernels = Kernels.of(_loss, coupling=_coupling)

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        """An event's constant is its mean log(S − E·l/d), were only the tied rows at risk."""
        prior, status = np.ones(len(y)) if weights is None else flat(weights), flat(y[:, STATUS])
        last, entry = _slots(y, status * prior > 0)
        ties = np.bincount(last, status * (prior > 0), 1).astype(np.float64)
        slots, shares = _efron_steps(ties)
        logs = np.log(np.bincount(last, status * prior)[slots] * (1 - shares))
        constants = np.bincount(slots, logs, len(ties)) / np.maximum(ties, 1)
        return Targets(status, prior, constants[last], np.append(last, entry), ties[None])

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return 0.0

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        targets = self.targets(y, weights)
        return -float(targets.prior * targets.y @ targets.constants)

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        return np.zeros(len(y))

    def at_bounds(self, y: Floats) -> list[Bools]:
        return [y[:, STATUS] == 0]

    def sample_size(self, y: Floats, repeats: Floats | None = None) -> float:
        """Only the events carry information (Volinsky and Raftery, 2000)."""
        return float(y[:, STATUS].sum() if repeats is None else y[:, STATUS] @ repeats)

    def strata(self, y: Floats) -> Ints:
        return y[:, STATUS].astype(np.int64)

    def fixes_variance(self, y: Floats) -> bool:
        return True

    def row_losses(self, y: Floats, eta: Floats) -> Floats:
        """Give each row its part in others' risk sets too, which adds nothing to the total.

        A partial deviance grows with the log of the rows. So the losses start from the squared
        deviance residuals of the model with no terms, and their shares mean what others' do.
        """
        targets = self.targets(y)
        own, null = self.evaluate(targets, eta), self.evaluate(targets, 0.0)
        change = own.deviances - 2 * own.score - null.deviances
        return np.asarray(change - 2 * special.xlogy(targets.y, null.curvature))

    def draw_outcomes(self, random: np.random.Generator, eta: Floats, censored: float) -> Floats:
        """Draw exponential times, and exponential censoring that takes that share at η = 0."""
        event, leaving = random.exponential(size=(2, len(eta)))
        event, leaving = event / self.mean(eta), leaving * (1 - censored) / max(censored, 1e-300)
        return as_times(np.minimum(event, leaving), event <= leaving)

    def steps(self, targets: Targets, eta: Floats, x: Floats) -> Steps:
        sets, (slots, shares) = risk_sets(targets, flat(eta)), _efron_steps(targets.table[0])
        left, weights = sets.at_risk[slots] - shares * sets.tied[slots], sets.mean_weight[slots]
        means = self.couple(targets, eta, x) / np.sqrt(weights)[:, None]
        return Steps(slots, shares, weights, np.log(weights / left) - sets.top[slots], means)

    def influence(self, targets: Targets, eta: Floats, x: Floats) -> Floats:
        """Return the score residuals, in which x is measured from the risk sets' means."""
        eta, ties, (last, entry) = eta - eta.mean(), targets.table[0], targets.codes.reshape(2, -1)
        steps = self.steps(targets, eta, x)
        hazards = self.mean(steps.log_hazards)

        def by_slot(weights: Floats) -> Floats:
            return np.asarray(summing(steps.slots, weights, len(ties)) @ steps.means)

        so_far, events = by_slot(hazards).cumsum(axis=0), targets.y[:, None]
        expected = so_far[last] - so_far[entry] - events * by_slot(hazards * steps.shares)[last]
        centres = events * by_slot(1 / ties[steps.slots])[last] - self.mean(eta)[:, None] * expected
        return np.asarray(super().influence(targets, eta, x) - targets.prior[:, None] * centres)


def as_times(
    times: Floats, is_event: Bools, entries: Floats | None = None, strata: Ints | None = None
) -> Floats:
    """Return the y of these times. By default all rows are of one stratum, from the start."""
    y = np.empty((len(times), 4), order="F")
    y[:, TIME], y[:, STATUS] = times, is_event
    y[:, ENTRY] = -np.inf if entries is None else entries
    y[:, STRATUM] = 0 if strata is None else strata
    return y


def count_up_to(times: Floats, ends: Floats) -> Ints:
    """Count the rising `times` up to each end. Sorting first makes the search four times faster."""
    order, counts = ends.argsort(), np.empty(len(ends), np.int64)
    counts[order] = times.searchsorted(ends[order], "right")
    return counts


def _slots(y: Floats, is_event: Bools) -> tuple[Ints, Ints]:
    """Return each row's last slot at risk, and the last one before it entered."""
    times, enters_late = np.unique(y[is_event, TIME]), np.isfinite(y[:, ENTRY])
    last, entry = count_up_to(times, y[:, TIME]), np.zeros(len(y), np.int64)
    entry[enters_late] = count_up_to(times, y[enters_late, ENTRY])
    if not y[:, STRATUM].any():
        return last, entry
    opening = y[:, STRATUM].astype(np.int64) * (len(times) + 1)
    slots = np.unique(np.append(opening, (opening + last)[is_event]))
    last, entry = slots.searchsorted(opening + np.array([last, entry]), "right") - 1
    return last, entry


def _efron_steps(ties: Floats) -> tuple[Ints, Floats]:
    """Return each event's slot and its l/d, from the first event on."""
    counts = ties.astype(np.int64)
    slots = np.repeat(np.arange(len(ties)), counts)
    return slots, (np.arange(len(slots)) - (np.cumsum(counts) - counts)[slots]) / ties[slots]
