"""This module finds the columns within whose groups residuals are correlated."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from modelsieve.design.candidates import Grouping
from modelsieve.design.dependence import crossed
from modelsieve.design.detection.pilots import LEVEL, MOST_TESTS, Pilots, dense, is_clear
from modelsieve.stats import dependence
from modelsieve.stats.absorption import nested
from modelsieve.stats.kernel import Ints
from modelsieve.stats.pilot import Pilot

_LEAST_DESIGN_EFFECT = 1.2
"""Below this, clustering would widen a standard error by under a tenth."""


class TestedGrouping(NamedTuple):
    """A TestedGrouping holds a grouping's statistic, and the rows and pilot that gave it."""

    grouping: Grouping
    z: float
    at: Ints
    codes: Ints
    pilot: Pilot

    def clarity(self) -> tuple[bool, float]:
        return self.grouping.named, round(self.z, 6)

    def differs_by(self, coarser: Grouping) -> bool:
        """Say whether these groups lie within coarser ones, between which their means differ."""
        outer = dense(coarser.codes[self.at])
        if not nested(self.codes, outer):
            return False
        owners = np.empty(self.codes.max() + 1, np.int64)
        owners[self.codes] = outer
        means = np.bincount(self.codes, self.pilot.residuals) / np.bincount(self.codes)
        return dependence.differ_by_group(means, owners) < LEVEL


def clear_groupings(pilots: Pilots, movable: Collection[str]) -> list[TestedGrouping]:
    """Return the groupings whose residuals are clearly correlated, and by enough to matter."""
    groupings = sorted(_groupings(pilots, movable), key=lambda own: not own.named)[:MOST_TESTS]
    clear = []
    for grouping in groupings:
        at, codes = pilots.whole_groups(grouping.codes)
        without = None if grouping.amounts else grouping.name
        sparing = dependence.pilot_sparing(pilots.sample(at, without), codes)
        pilot = (sparing or pilots.fit(at, without)).tamed()
        found = dependence.intraclass(pilot, codes)
        effect = 1 + found.size * (np.bincount(codes)[codes].mean() - 1)
        if not is_clear(found, len(groupings)) or (effect < _LEAST_DESIGN_EFFECT):
            continue
        if not grouping.amounts or dependence.are_labels(pilot.residuals, codes):
            clear.append(TestedGrouping(grouping, found.z, at, codes, pilot))
    return clear


def first_cluster(clear: list[TestedGrouping]) -> Grouping | None:
    """Choose the clearest grouping, or a coarser one that also differs: schools over classes."""
    if not clear:
        return None
    best = max(clear, key=TestedGrouping.clarity)
    coarser = [tested.grouping for tested in clear if best.differs_by(tested.grouping)]
    # A school's size marks nearly the same groups as its id, so amounts must be far coarser.
    return min([best.grouping, *coarser], key=lambda own: own.codes.max() * (1 + own.amounts))


def second_cluster(
    clear: list[TestedGrouping], first: Grouping, factors: Collection[str]
) -> str | None:
    """Choose a grouping that crosses the first, as items do subjects, and is no factor."""
    others = [
        tested
        for tested in clear
        if tested.grouping.name not in factors and crossed(first.codes, tested.grouping.codes)
    ]
    return max(others, key=TestedGrouping.clarity).grouping.name if others else None


def _groupings(pilots: Pilots, movable: Collection[str]) -> Iterator[Grouping]:
    for name in pilots.cells.columns:
        # A factor that the caller chose has its own effects, which leave nothing to find.
        is_chosen = name in pilots.factors and name not in movable
        if is_chosen or name in pilots.design.absorbed_columns:
            continue
        grouping = pilots.grouping(name)
        if grouping and not (name in pilots.predictors and name in pilots.period_columns):
            yield grouping
