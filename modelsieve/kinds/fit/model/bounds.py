"""This module keeps the predictions of a family that `auto` chose within what the data support.

A caller who names a family asks for its textbook predictions. One who does not should get no
negative price, and no effect that grows exponentially where no row was ever seen.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from modelsieve.design import Design
from modelsieve.stats.comparison import mean_factor
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.tables.cells import Cells


@dataclass(frozen=True)
class Bounds:
    """Bounds hold the `lowest` prediction, and under a logarithm where the effects level off.

    That is outside each column's fitted `ranges`, and at the `highest_eta`, the log of the largest
    response or rate that was seen. `concentration` is Σy²/(Σy)², which tells how well the total of
    the responses is known. Shares are no higher than 1, the `highest` prediction.
    """

    lowest: float | None = None
    highest_eta: float | None = None
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    concentration: float = 0.0
    highest: float | None = None

    @classmethod
    def of(cls, design: Design) -> Self | None:
        """Return the bounds of a model of this design, if it has any."""
        if not (design.response.is_bounded and design.family.has_mean):
            return None
        if not (design.response.log or design.family.link == "log"):
            is_positive = design.y.min() >= 0
            highest = 1.0 if is_positive and design.y.max() <= 1 else None
            return cls(lowest=0.0 if is_positive else None, highest=highest)
        rates = design.cells.numbers(design.response.column)
        if design.offset is not None:
            rates = rates / np.exp(design.offset)
        variables = design.encoding.variables
        labelled = {v.column for v in variables if v.levels is not None or v.date}
        ranges = {}
        for name in dict.fromkeys(v.column for v in variables if v.numeric):
            if name not in labelled:
                values = design.cells.numbers(name)
                ranges[name] = [float(np.nanmin(values)), float(np.nanmax(values))]
        shares = rates / rates.sum()
        return cls(
            0.0,
            float(np.log(rates.max())),
            ranges,
            float(shares @ shares),
            1.0 if rates.max() <= 1 and design.offset is None else None,
        )

    def within(self, design: Design) -> tuple[Design, Bools]:
        """Return new rows with their numbers held to the ranges, and which rows that moved."""
        columns, moved = dict(design.columns), np.zeros(design.n_rows, bool)
        for name, (low, high) in self.ranges.items():
            values = design.cells.numbers(name)
            if (outside := (values < low) | (values > high)).any():
                columns[name] = columns[name].cast(pl.Float64).clip(low, high)
                moved |= outside
        return replace(design, cells=Cells(columns, design.rows)) if moved.any() else design, moved

    def level(self, eta: Floats) -> Floats:
        return eta if self.highest_eta is None else np.minimum(eta, self.highest_eta)

    def tempered(self, variance: Floats, eta: Floats, noise: float) -> Floats:
        """Cut η's variance to what reaches the highest η in two deviations, and the noise's own.

        Under a logarithm, the doubt about one odd row would otherwise multiply its upper bound.
        """
        if self.highest_eta is None:
            return variance
        return np.minimum(variance, np.square((self.highest_eta - eta) / 2) + noise)

    def held(self, values: Floats) -> Floats:
        return np.clip(values, self.lowest, self.highest)


def smearing(design: Design, eta: Floats) -> float | None:
    """Return what turns the medians of a log response into its means, given the fitted η."""
    if not design.response.log:
        return None
    with np.errstate(over="ignore"):
        if design.response.is_bounded:
            return mean_factor(np.exp(design.y), np.exp(eta), design.weights)
        return float(np.exp(design.y - eta).mean())


def on_own_scale(design: Design, rows: Ints, eta: Floats) -> tuple[Floats, Floats]:
    """Return these rows' responses, and their predicted means at an η that has any offset.

    Only a log that the caller asked for stays a log.
    """
    y, bounds = design.y[rows], Bounds.of(design.subset([]))
    if bounds is None:
        return y, design.family.mean(eta)
    offset = 0.0 if design.offset is None else design.offset[rows]
    mu = design.family.mean(bounds.level(eta - offset) + offset)
    if not design.response.log:
        return y, bounds.held(mu)
    y, medians = np.exp(y), np.exp(mu)
    weights = None if design.weights is None else design.weights[rows]
    return y, medians * mean_factor(y, medians, weights)
