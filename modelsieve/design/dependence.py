"""This module describes rows that belong together, and rows in time order."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import Cells, LazyColumns
from modelsieve.tables.periods import as_periods, read_periods


@dataclass(frozen=True)
class Dependence:
    """A Dependence names the cluster and time columns, and holds each row's code in them.

    Codes run from 0 with no gaps, and a time's code is its rank. A second cluster crosses the
    first.
    """

    cluster: str | None = None
    time: str | None = None
    clusters: Ints | None = None
    times: Ints | None = None
    second_cluster: str | None = None
    second_clusters: Ints | None = None

    @classmethod
    def of(
        cls, cells: Cells, cluster: str | None, time: str | None, second: str | None = None
    ) -> "Dependence":
        ones, others = (None if n is None else cluster_codes(cells, n) for n in (cluster, second))
        times = None if time is None else time_ranks(cells, time)
        return cls(cluster, time, ones, times, second, others)

    @property
    def groupings(self) -> list[Ints]:
        """Return the rows' clusters under each cluster column, of which there may be none."""
        return [codes for codes in (self.clusters, self.second_clusters) if codes is not None]

    def on(self, table: pl.DataFrame, rows: Ints) -> "Dependence":
        """Return the dependence of the same columns, read on these rows of a table."""
        names = self.cluster, self.time, self.second_cluster
        cells = Cells(LazyColumns(table, [name for name in names if name is not None]), rows)
        return self.of(cells, *names)


def cluster_codes(cells: Cells, name: str) -> Ints:
    """Return each row's cluster. A row with no label is a cluster of its own."""
    (codes, values), gaps = cells.groups(name), cells.gaps(name)
    if len(gaps):
        codes = codes.copy()
        codes[gaps] = len(values) + np.arange(len(gaps))
    return codes


def time_ranks(cells: Cells, name: str) -> Ints:
    """Return the rank of each row's period. A row with none takes that of the row before it."""
    column = cells.columns[name]
    if not len(cells) or (column.dtype != pl.String and not len(cells.gaps(name))):
        return cells.groups(name).codes
    if len(cells) < len(column):  # Rows that are not used need hold no period.
        column = column.clear(len(column)).scatter(cells.rows, cells.column(name))
    column = column.fill_null(strategy="forward").fill_null(strategy="backward")
    if column.dtype == pl.String:
        # Only the order matters, so a period far from the others is no fault here.
        column = pl.Series(
            (as_periods(column) or read_periods(column.alias(name), "time")).position
        )
    return Cells({name: column}, cells.rows).groups(name).codes


def indexes(times: Ints, units: Ints | None) -> bool:
    """Say whether nearly every row has a period of its own, in its unit if there are units."""
    cells = times if units is None else units * (times.max() + 1) + times
    return pl.Series(cells).n_unique() >= 0.9 * len(times)


def is_panel(times: Ints, units: Ints) -> bool:
    """Say whether the rows fill at least half of the grid of units by periods, each cell once."""
    n_units, n_periods = int(units.max()) + 1, int(times.max()) + 1
    fills = 0.9 * len(times) <= n_units * n_periods <= 2 * len(times)
    return fills and n_units > 1 and indexes(times, units)


def shares_periods(times: Ints, least: int = 4) -> bool:
    """Say whether enough periods have several rows to show the shocks that those rows share."""
    return bool(least <= times.max() + 1 <= len(times) / 2)


def crossed(ones: Ints, others: Ints) -> bool:
    """Say whether a group of either kind meets, on average, two or more of the other kind."""
    pairs = pl.Series((ones + 1) * (others.max() + 2) + others).n_unique()
    return bool(pairs >= 2 * (max(ones.max(), others.max()) + 1))
