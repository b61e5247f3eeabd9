"""How well probabilities rank events, and whether they are as large as they should be.

`y` is each row's share of events, and `weights` its trials or weight.
"""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Floats


class Roc(NamedTuple):
    """At each falling threshold, the shares of non-events and of events at or above it."""

    thresholds: Floats
    false_positive: Floats
    true_positive: Floats

    @property
    def auc(self) -> float:
        """The chance that an event is ranked above a non-event, with ties counted as half."""
        return float(np.trapezoid(self.true_positive, self.false_positive))

    def thinned(self, count: int) -> "Roc":
        """At most `count` points, evenly spaced along the curve."""
        length = self.false_positive + self.true_positive
        at = np.searchsorted(length, np.linspace(0, 2, count)).clip(max=len(length) - 1)
        return self if len(length) <= count else Roc(*(part[np.unique(at)] for part in self))


class Calibration(NamedTuple):
    """Groups of rising probability: each one's size, mean probability and share of events."""

    sizes: Floats
    predicted: Floats
    observed: Floats


class Ranking:
    """Rows by falling probability. Both classes must occur."""

    def __init__(self, y: Floats, probability: Floats, weights: Floats | None = None) -> None:
        order = np.argsort(-probability)
        ranked, y = probability[order], y[order]
        weights = np.ones(len(y)) if weights is None else weights[order]
        ends = np.concatenate(([True], ranked[1:] != ranked[:-1], [True]))

        def running(values: Floats) -> Floats:
            totals = np.zeros(len(ends))
            np.cumsum(values * weights, out=totals[1:])
            return totals[ends]

        self.thresholds = np.append(np.nan, ranked)[ends]
        self.events, self.expected = running(y), running(ranked)
        self.sizes = running(np.ones(len(y)))

    def roc(self) -> Roc:
        others = self.sizes - self.events
        return Roc(self.thresholds, others / others[-1], self.events / self.events[-1])

    def calibration(self, groups: int) -> Calibration:
        cuts = np.searchsorted(self.sizes, np.linspace(0, self.sizes[-1], groups + 1))
        cuts = np.unique(cuts.clip(max=len(self.sizes) - 1))
        sizes, events, expected = (
            np.diff(running[cuts])[::-1] for running in (self.sizes, self.events, self.expected)
        )
        return Calibration(sizes, expected / sizes, events / sizes)
