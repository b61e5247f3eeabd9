"""A readable model: straight effects, curves and pairs that add up. A blend of them is one too."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsieve.stats.additive.axes import Axis, locate
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.matrix import SplitMatrix

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Shape:
    """A Shape is an effect's `values` at the nodes of one term or two. It levels off beyond them.

    Each term has the design's `columns` from a first to before a last. A factor has no `nodes`.
    """

    columns: tuple[tuple[int, int], ...]
    nodes: tuple[Floats | None, ...]
    values: Floats

    @classmethod
    def of(cls, axes: list[Axis], values: Floats) -> "Shape":
        return cls(tuple(a.columns for a in axes), tuple(a.nodes for a in axes), values)

    def at(self, x: SplitMatrix) -> Floats:
        """Return the effect at each row of the design `x`."""
        first, nodes = x.columns(slice(*self.columns[0])), self.nodes[0]
        values = self.values
        if nodes is None:
            by_first = values[0] + first.times(values[1:] - values[0])
        else:
            below, beyond = locate(nodes, first.whole()[:, 0])
            rises = np.diff(values, axis=0, append=0).take(below, axis=0)
            by_first = values.take(below, axis=0) + (beyond * rises.T).T
        if len(self.columns) == 1:
            return np.asarray(by_first)

        # Each row now has a value at every node of the second term.
        second, nodes = x.columns(slice(*self.columns[1])).whole(), self.nodes[1]
        if nodes is None:
            return np.asarray(by_first[:, 0] + np.vecdot(by_first[:, 1:] - by_first[:, :1], second))
        rows, (below, beyond) = np.arange(len(second)), locate(nodes, second[:, 0])
        return np.asarray(by_first[rows, below] * (1 - beyond) + by_first[rows, below + 1] * beyond)


@dataclass(frozen=True)
class AdditiveModel:
    """An AdditiveModel gives η = intercept + coefficients · x + the shapes, before any offset.

    η is kept within `bounds`. With a `reach`, each column of x is first kept between its two rows.
    """

    intercept: float
    coefficients: Floats
    shapes: list[Shape] = field(default_factory=list)
    bounds: tuple[float, float] = (-np.inf, np.inf)
    reach: Floats | None = None

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            "intercept": np.array([self.intercept]),
            "coefficients": self.coefficients,
            "bounds": np.array(self.bounds),
        }
        for k, shape in enumerate(self.shapes):
            arrays |= {f"{k}.columns": np.array(shape.columns), f"{k}.values": shape.values}
            arrays |= {f"{k}.nodes.{a}": n for a, n in enumerate(shape.nodes) if n is not None}
        return arrays if self.reach is None else arrays | {"reach": self.reach}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "AdditiveModel":
        shapes: list[Shape] = []
        while f"{(k := len(shapes))}.columns" in arrays:
            columns = tuple((first, last) for first, last in arrays[f"{k}.columns"].tolist())
            nodes = tuple(arrays.get(f"{k}.nodes.{a}") for a in range(len(columns)))
            shapes.append(Shape(columns, nodes, arrays[f"{k}.values"]))
        low, high = arrays["bounds"].tolist()
        intercept, reach = float(arrays["intercept"][0]), arrays.get("reach")
        return cls(intercept, arrays["coefficients"], shapes, (low, high), reach)

    def shifted(self, by: float) -> "AdditiveModel":
        low, high = self.bounds
        return replace(self, intercept=self.intercept + by, bounds=(low + by, high + by))

    def linear(self, x: SplitMatrix) -> Floats:
        """Return η at each row of the design `x`."""
        eta = np.empty(x.shape[0])
        for first in range(0, len(eta), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            some = x.take(rows) if self.reach is None else x.take(rows).clipped(*self.reach)
            eta[rows] = some.times(self.coefficients) + sum(s.at(some) for s in self.shapes)
        return np.clip(self.intercept + eta, *self.bounds)


def blend(models: list[AdditiveModel], weights: Floats) -> AdditiveModel:
    """Return the models' weighted mean, with one shape a term or pair, and the tightest bounds."""
    parts = [(model, w) for model, w in zip(models, weights.tolist(), strict=True) if w]
    shapes: dict[tuple[tuple[int, int], ...], Shape] = {}
    for model, weight in parts:
        for shape in model.shapes:
            known = shapes[shape.columns].values if shape.columns in shapes else 0
            shapes[shape.columns] = replace(shape, values=known + weight * shape.values)
    intercept = sum(weight * model.intercept for model, weight in parts)
    coefficients = np.sum([weight * model.coefficients for model, weight in parts], axis=0)
    for shape in [shape for shape in shapes.values() if len(shape.columns) == 1]:
        # A line that joins a curve levels off with it.
        column, nodes = shape.columns[0][0], shape.nodes[0]
        assert nodes is not None
        values = shape.values + coefficients[column] * (nodes - nodes[0])
        intercept += coefficients[column] * nodes[0]
        shapes[shape.columns], coefficients[column] = replace(shape, values=values), 0
    lows, highs = zip(*(model.bounds for model, _ in parts), strict=True)
    bounds, reach = (max(lows), min(highs)), models[0].reach
    return AdditiveModel(intercept, coefficients, list(shapes.values()), bounds, reach)
