"""Factors whose effects are swept out: their codes, the rows they cost, and their stored form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.design.cells import MISSING_LEVEL, Cells, Groups, level_names
from modelsieve.design.notes import unseen_levels
from modelsieve.stats.absorption import Effects, Factors
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.tables.columns import find_column, unnamed

_VERSION = 1


@dataclass(frozen=True)
class Absorbed(Factors):
    """`levels` are each column's distinct values.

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

    def store(self, effects: Effects) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The JSON and arrays of one column's effects. Levels may be millions, so are arrays."""
        names = pl.concat([level_names(values).alias("") for values in self.levels])
        arrays: dict[str, NDArray[Any]] = {
            "effects": effects.values[:, 0],
            "effect_weights": effects.weights,
            "effect_levels": np.frombuffer(names.str.join("").item().encode(), np.uint8),
            "effect_level_lengths": names.str.len_chars().to_numpy(),
        }
        record = {"version": _VERSION, "columns": list(self.columns), "sizes": self.sizes.tolist()}
        return record, arrays


def _with_empty_level(groups: Groups) -> Groups:
    """An imputed factor's empty cells are one more level."""
    codes, values = groups
    if codes.min(initial=0) >= 0:
        return groups
    return Groups(np.where(codes < 0, len(values), codes), values.extend_constant(None, 1))


def informative_rows(codes: Ints, bounds: Sequence[Bools] = ()) -> Bools:
    """All but the rows of a level that has one row, or all its rows at one of the `bounds`.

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


def stored_effects(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], table: pl.DataFrame
) -> tuple[Floats, list[str]]:
    """Each row's summed effects, and warnings. An unseen or empty level is an average one."""
    total, unseen = np.zeros(table.height), {}
    for name, column, levels, codes in _stored_levels(record, arrays, table):
        total += np.append(arrays["effects"][levels], 0.0)[codes]
        if (codes < 0).any():
            new = level_names(column.filter(codes < 0).unique(maintain_order=True))
            unseen[name] = new.fill_null(MISSING_LEVEL).to_list()
    return total, unseen_levels(unseen)


def stored_effect_variance(
    record: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    table: pl.DataFrame,
    variance: float,
) -> Floats:
    """The variance of each row's summed effects, where a row of weight 1 has `variance`.

    A seen level's effect is about as sure as a mean of its rows. An unseen one could be any.
    """
    total = np.zeros(table.height)
    for _, _, levels, codes in _stored_levels(record, arrays, table):
        effects, weights = arrays["effects"][levels], arrays["effect_weights"][levels]
        spread = np.average(effects**2, weights=weights)
        known = np.divide(variance, weights, out=np.full(len(weights), spread), where=weights > 0)
        total += np.append(known, spread)[codes]
    return total


def _stored_levels(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], table: pl.DataFrame
) -> Iterator[tuple[str, pl.Series, slice, Ints]]:
    """Each factor's name, column and place in the arrays, and the rows' codes; -1 if unseen."""
    text = arrays["effect_levels"].tobytes().decode()
    edges = np.append(0, np.cumsum(arrays["effect_level_lengths"], dtype=np.int64)).tolist()
    names = pl.Series([text[start:stop] for start, stop in pairwise(edges)], dtype=pl.String)
    bounds = pairwise(accumulate(record["sizes"], initial=0))
    for name, (start, stop) in zip(record["columns"], bounds, strict=True):
        column = unnamed(find_column(table, name, "rows"))
        codes = level_names(column).cast(pl.Enum(names[start:stop]), strict=False).to_physical()
        yield name, column, slice(start, stop), codes.cast(pl.Int64).fill_null(-1).to_numpy()
