"""Factors whose effects are swept out: their codes, the rows they cost, and their stored form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.design.encoding import unseen_levels
from modelsieve.stats.absorption import Factors, FixedEffects
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.tables.cells import MISSING_LEVEL, Cells, Groups, level_names
from modelsieve.tables.columns import find_column, unnamed

_VERSION = 1


@dataclass(frozen=True)
class Absorbed(Factors):
    """A design's absorbed factors. `levels` are each column's distinct values.

    The effects alone would fit some rows exactly, so those were dropped: `n_singletons` that were
    alone in a level, and `n_separated` in levels whose responses were all 0 or all 1.
    """

    columns: tuple[str, ...]
    levels: tuple[pl.Series, ...]
    n_singletons: int
    n_separated: int

    @classmethod
    def of(
        cls, cells: Cells, columns: Sequence[str], n_singletons: int = 0, n_separated: int = 0
    ) -> Self:
        groups = [_with_empty_level(cells.groups(name)) for name in columns]
        return cls(
            np.stack([group.codes for group in groups]),
            np.array([len(group.values) for group in groups]),
            tuple(columns),
            tuple(group.values for group in groups),
            n_singletons,
            n_separated,
        )

    def store(self, effects: FixedEffects) -> "StoredEffects":
        """Return one column's effects as JSON and arrays. The levels may be millions."""
        names = pl.concat([level_names(values).alias("") for values in self.levels])
        arrays: dict[str, NDArray[Any]] = {
            "effects": effects.values[:, 0],
            "effect_weights": effects.weights,
            "effect_levels": np.frombuffer(names.str.join("").item().encode(), np.uint8),
            "effect_level_lengths": names.str.len_chars().to_numpy(),
        }
        record = {"version": _VERSION, "columns": list(self.columns), "sizes": self.sizes.tolist()}
        return StoredEffects(record, arrays)


def _with_empty_level(groups: Groups) -> Groups:
    """Make an imputed factor's empty cells one more level."""
    codes, values = groups
    if codes.min(initial=0) >= 0:
        return groups
    return Groups(np.where(codes < 0, len(values), codes), values.extend_constant(None, 1))


def informative_rows(codes: Ints, bounds: Sequence[Bools] = ()) -> Bools:
    """Mark the rows whose levels have several rows, and not all at one of the `bounds`.

    A bound marks the responses, such as counts of 0, that only an infinite effect can fit.
    Dropping a level's rows can leave another so, hence the loop.
    """
    kept = np.ones(codes.shape[1], bool)
    at: slice | Ints = slice(None)
    while True:
        before = np.count_nonzero(kept)
        for factor in codes:
            own = factor[at]
            useful = np.bincount(own) > 1
            for bound in bounds:
                useful &= np.bincount(own, ~bound[at]) > 0
            if not useful.all():
                kept[at] = useful[own]
                at = np.flatnonzero(kept)
        if np.count_nonzero(kept) == before:
            return kept


class StoredEffects(NamedTuple):
    """One column's effects, as `Absorbed.store` writes them."""

    record: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]

    def of(self, table: pl.DataFrame, dispersion: float) -> tuple[Floats, Floats, list[str]]:
        """Return each row's summed effects and their variance, and warnings.

        A seen level's effect is about as sure as a mean of its rows, each of this `dispersion` at
        a weight of 1. An unseen or empty level is an average one, and could be any.
        """
        total, variance, unseen = np.zeros(table.height), np.zeros(table.height), {}
        bounds, names = pairwise(accumulate(self.record["sizes"], initial=0)), self._level_names()
        for name, (start, stop) in zip(self.record["columns"], bounds, strict=True):
            column = unnamed(find_column(table, name, "rows"))
            coded = level_names(column).cast(pl.Enum(names[start:stop]), strict=False).to_physical()
            codes = coded.cast(pl.Int64).fill_null(-1).to_numpy()
            effects, weights = (self.arrays[k][start:stop] for k in ("effects", "effect_weights"))
            spread = np.full(len(weights) + 1, np.average(effects**2, weights=weights))
            np.divide(dispersion, weights, out=spread[:-1], where=weights > 0)
            total += np.append(effects, 0.0)[codes]
            variance += spread[codes]
            if (codes < 0).any():
                new = level_names(column.filter(codes < 0).unique(maintain_order=True))
                unseen[name] = new.fill_null(MISSING_LEVEL).to_list()
        return total, variance, unseen_levels(unseen)

    def _level_names(self) -> pl.Series:
        text = self.arrays["effect_levels"].tobytes().decode()
        edges = accumulate(self.arrays["effect_level_lengths"].tolist(), initial=0)
        return pl.Series([text[start:stop] for start, stop in pairwise(edges)], dtype=pl.String)
