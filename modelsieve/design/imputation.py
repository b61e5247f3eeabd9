"""An imputation fills a numeric predictor's empty cells from the other predictors of their rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from modelsieve.stats.imputation import (
    JointNormal,
    conditional_moments,
    conditional_variance,
    learn_moments,
)
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.tables.cells import Cells, spread_over

_VERSION = 1
_BLOCK_NUMBERS = 150
_BLOCK_LEVELS = 50
"""These two bound a block's features, since conditioning on them costs their number cubed."""
_LEARNING_CELLS = 1_000_000
_LEAST_LEARNING_ROWS = 1_000
"""A large table is learnt from a sample of this many cells, but never of fewer rows than this."""
_CHUNK_CELLS = 2**20
"""This many cells are read at once, which bounds the memory."""


class Feature(NamedTuple):
    """A Feature is one level of a factor, or a numeric column, logged if any term logs it."""

    column: str
    log: bool = False
    level: str | None = None


class Filled(NamedTuple):
    """A Filled holds the positions of a column's empty cells, and their means and variances."""

    at: Ints
    mean: Floats
    variance: Floats
    log: bool


@dataclass(frozen=True)
class Block:
    """A Block holds features that help to impute one another, and their joint distribution."""

    features: tuple[Feature, ...]
    moments: JointNormal
    _last_read: list[tuple[Cells, Floats]] = field(default_factory=list, compare=False)

    @property
    def numeric(self) -> dict[str, int]:
        return {f.column: j for j, f in enumerate(self.features) if f.level is None}

    def within(self, cells: Cells) -> "Block":
        """Return the block without the features whose columns these cells lack."""
        kept = [j for j, feature in enumerate(self.features) if feature.column in cells.columns]
        if len(kept) == len(self.features):
            return self
        moments = self.moments.subset(np.array(kept, np.int64))
        return Block(tuple(self.features[j] for j in kept), moments)

    def read(self, cells: Cells, at: Ints) -> Floats:
        """Return the features at these positions. A small table is read once for all its folds."""
        if len(cells) * len(self.features) > _CHUNK_CELLS:
            return _read(self.features, cells, at)
        if not self._last_read or self._last_read[0][0] is not cells:
            self._last_read[:] = [(cells, _read(self.features, cells, np.arange(len(cells))))]
        return self._last_read[0][1][at]

    def chunks(self, cells: Cells, names: Collection[str]) -> Iterator[tuple[Ints, Floats]]:
        """Yield the positions and features of the rows that miss any of these columns."""
        incomplete = np.zeros(len(cells), bool)
        for name in names:
            incomplete[cells.gaps(name)] = True
        at, height = np.flatnonzero(incomplete), _CHUNK_CELLS // len(self.features)
        for start in range(0, len(at), height):
            yield at[start : start + height], self.read(cells, at[start : start + height])


@dataclass(frozen=True)
class Imputation:
    """An Imputation puts each numeric column in one block, with its neighbours in the table."""

    blocks: tuple[Block, ...]

    @classmethod
    def learn(
        cls, cells: Cells, numbers: Sequence[Feature], shares: Mapping[Feature, float]
    ) -> Self:
        """Learn from all rows. The commonest of the levels in `shares` help in every block."""
        levels = sorted(shares, key=lambda level: -shares[level])[:_BLOCK_LEVELS]
        count = -(-len(numbers) // _BLOCK_NUMBERS)
        parts = np.array_split(np.arange(len(numbers)), count) if count else []
        unknown = JointNormal(np.empty(0), np.empty(0), np.empty((0, 0)))
        blocks = [Block((*[numbers[j] for j in part], *levels), unknown) for part in parts]
        return cls(tuple(blocks)).relearnt(cells, np.arange(len(cells)))

    def relearnt(self, cells: Cells, train: Ints) -> Self:
        """Learn the same blocks again, from these rising positions alone."""
        width = sum(len(block.features) for block in self.blocks) or 1
        at = train[spread_over(len(train), max(_LEARNING_CELLS // width, _LEAST_LEARNING_ROWS))]
        blocks = [replace(b, moments=learn_moments(b.read(cells, at))) for b in self.blocks]
        return replace(self, blocks=tuple(blocks))

    @property
    def inputs(self) -> list[Feature]:
        return [feature for block in self.blocks for feature in block.features]

    def serving(self, names: Collection[str]) -> Self:
        """Keep only the blocks that impute these columns."""
        blocks = [block for block in self.blocks if not block.numeric.keys().isdisjoint(names)]
        return replace(self, blocks=tuple(blocks))

    def fill(self, cells: Cells, names: Collection[str]) -> dict[str, Filled]:
        filled = {}
        for block, wanted in self._wanted(cells, names):
            columns = list(wanted.values())
            pieces: list[list[Floats]] = [[] for _ in columns]
            for _, x in block.chunks(cells, wanted):
                both = np.stack(conditional_moments(block.moments, x))
                for piece, j in zip(pieces, columns, strict=True):
                    piece.append(both[:, np.isnan(x[:, j]), j])
            for (name, j), piece in zip(wanted.items(), pieces, strict=True):
                mean, variance = np.concatenate(piece, axis=1)
                filled[name] = Filled(cells.gaps(name), mean, variance, block.features[j].log)
        return filled

    def variance(self, cells: Cells, slopes: Mapping[str, Floats]) -> Floats:
        """Return each row's variance of Σ slope·cell, given a slope for each gap of a column."""
        total = np.zeros(len(cells))
        for block, wanted in self._wanted(cells, slopes):
            for at, x in block.chunks(cells, wanted):
                weights = np.zeros_like(x)
                for name, j in wanted.items():
                    gaps = np.isnan(x[:, j])
                    weights[gaps, j] = slopes[name][np.searchsorted(cells.gaps(name), at[gaps])]
                total[at] += conditional_variance(block.moments, x, weights)
        return total

    def _wanted(
        self, cells: Cells, names: Collection[str]
    ) -> Iterator[tuple[Block, dict[str, int]]]:
        """Yield each block that has some of these columns to fill, and where in it they are."""
        for whole in self.blocks:
            block = whole.within(cells)
            wanted = {n: j for n, j in block.numeric.items() if n in names and len(cells.gaps(n))}
            if wanted:
                yield block, wanted

    def to_json(self) -> dict[str, Any]:
        def record(block: Block) -> dict[str, Any]:
            mean, scale, correlation = block.moments
            return {
                "features": [[f.column, f.log, f.level] for f in block.features],
                "mean": mean.tolist(),
                "scale": scale.tolist(),
                "correlations": correlation[np.triu_indices(len(mean), 1)].tolist(),
            }

        return {"version": _VERSION, "blocks": [record(block) for block in self.blocks]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        def block(record: Mapping[str, Any]) -> Block:
            size = len(record["mean"])
            upper = np.zeros((size, size))
            upper[np.triu_indices(size, 1)] = record["correlations"]
            correlation = upper + upper.T + np.eye(size)
            moments = JointNormal(np.array(record["mean"]), np.array(record["scale"]), correlation)
            return Block(tuple(Feature(*feature) for feature in record["features"]), moments)

        return cls(tuple(map(block, stored["blocks"])))


def _read(features: Sequence[Feature], cells: Cells, at: Ints) -> Floats:
    x = np.empty((len(at), len(features)))
    for j, (column, log, level) in enumerate(features):
        if level is not None:
            x[:, j] = cells.has_level(column, level, at)
            continue
        values = cells.numbers(column, at)
        x[:, j] = np.log(np.where(values > 0, values, np.nan)) if log else values
    return x
