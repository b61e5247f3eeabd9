"""A readable model: straight effects, curves and pairs that add up. A blend of them is one too."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsieve.stats.additive.axes import Axis, interpolate, locate
from modelsieve.stats.features import Features, clipped, dense
from modelsieve.stats.kernel import Floats


@dataclass(frozen=True)
class Shape:
    """An effect by its `values` at the nodes of one term or two. It levels off beyond them.

    Each term has the design's `columns` from a first to before a last. A factor has no `nodes`.
    """

    columns: tuple[tuple[int, int], ...]
    nodes: tuple[Floats | None, ...]
    values: Floats

    @classmethod
    def of(cls, axes: list[Axis], values: Floats) -> "Shape":
        return cls(tuple(a.columns for a in axes), tuple(a.nodes for a in axes), values)

    def at(self, x: Features) -> Floats:
        """`x` has a row for each column of the design."""
        own, nodes = x[slice(*self.columns[-1])], self.nodes[-1]
        if len(self.columns) == 1:
            if nodes is None:
                return self._by_first(x)
            return interpolate(dense(own)[0], nodes, self.values)
        values, rows = self._by_first(x), np.arange(x.shape[1])
        if nodes is None:
            return np.asarray(values[:, 0] + np.vecdot(values[:, 1:] - values[:, :1], dense(own).T))
        below, beyond = locate(nodes, dense(own)[0])
        return np.asarray(values[rows, below] * (1 - beyond) + values[rows, below + 1] * beyond)

    def _by_first(self, x: Features) -> Floats:
        """The `values` at each row's value of the first term."""
        own, nodes, values = x[slice(*self.columns[0])], self.nodes[0], self.values
        if nodes is None:
            return np.asarray(values[0] + own.T @ (values[1:] - values[0]))
        below, beyond = locate(nodes, dense(own)[0])
        return np.asarray(values[below] + beyond[:, None] * np.diff(values, axis=0)[below])


@dataclass(frozen=True)
class AdditiveModel:
    """η = intercept + coefficients · x + the shapes, kept within `bounds`, before any offset.

    With a `reach`, each column of x is first kept between its two rows.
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

    def linear(self, x: Features) -> Floats:
        eta, step = np.empty(x.shape[1]), 8192 if isinstance(x, np.ndarray) else 2**18
        for first in range(0, len(eta), step):
            some = x[:, first : first + step]
            some = some if self.reach is None else clipped(some, *self.reach)
            curved = sum(shape.at(some) for shape in self.shapes)
            eta[first : first + step] = np.asarray(self.coefficients @ some) + curved
        return np.clip(self.intercept + eta, *self.bounds)


def blend(models: list[AdditiveModel], weights: Floats) -> AdditiveModel:
    """Their weighted mean, with one shape for each term or pair, within the tightest bounds."""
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
