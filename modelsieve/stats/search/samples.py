"""Sets of training rows with their test rows, held a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.resampling import Split, Splitter


@dataclass(frozen=True)
class Samples:
    """Samples are sets of training rows. Sample s has row `rows[s, i]` `repeats[s, i]` times.

    With no `rows`, there is one sample: the whole table. A repeated row is one row with more
    weight, so no cross-validation can see a copy of the row that it holds out. Rows with no repeats
    only pad.

    `keys[s]` seeds the sample's own folds and splits. It was made by `splits[s]` of the one sample
    in `source`.
    """

    table_splitter: Splitter
    keys: range = range(1)
    rows: Ints | None = None
    repeats: Floats | None = None
    splits: Sequence[Split] = ()
    source: "Samples | None" = None
    with_replacement: bool = False

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, s: int) -> "Samples":
        if self.rows is None or self.repeats is None:
            return self
        one = slice(s, s + 1)
        rows, repeats, splits = self.rows[one], self.repeats[one], self.splits[one]
        return replace(self, keys=self.keys[one], rows=rows, repeats=repeats, splits=splits)

    @cached_property
    def n_rows(self) -> int:
        """The first sample's rows, repeats included. The samples of one search have as many."""
        return self.table_splitter.n_rows if self.repeats is None else int(self.repeats[0].sum())

    @cached_property
    def distinct(self) -> Ints:
        """How many different rows each sample has."""
        return np.array([self.n_rows]) if self.repeats is None else (self.repeats > 0).sum(axis=1)

    @cached_property
    def members(self) -> tuple[Ints, Floats]:
        """The first sample's different rows, and their repeats."""
        if self.rows is None or self.repeats is None:
            return np.arange(self.n_rows), np.ones(self.n_rows)
        present = self.repeats[0] > 0
        return self.rows[0, present], self.repeats[0, present]

    @cached_property
    def splitter(self) -> Splitter:
        """The splitter of the first sample's `members`."""
        whole = self.table_splitter
        return whole if self.rows is None else whole.within(self.members[0])

    @property
    def tests_the_rest(self) -> bool:
        """Whether each sample's training and test rows add up to its source."""
        return not self.with_replacement and self.splits[0].later is None

    def test_rows(self, s: int) -> tuple[Ints, Floats]:
        """Return sample s's test rows, as positions in the table, and their repeats."""
        assert self.source is not None
        (rows, repeats), test = self.source.members, self.splits[s].test
        return rows[test], repeats[test]

    def divided(
        self, splits: Sequence[Split], keys: range, *, with_replacement: bool = False
    ) -> "Samples":
        """Return the samples that these splits make of the first sample's `members`."""
        members, repeats = self.members
        trains = [split.train for split in splits]
        if with_replacement:
            counts = np.array([np.bincount(train, minlength=len(members)) for train in trains])
            rows, repeats = np.tile(members, (len(splits), 1)), counts * repeats
        else:
            lengths = np.fromiter(map(len, trains), np.int64)
            present = np.arange(lengths.max()) < lengths[:, None]
            rows = np.zeros(present.shape, np.int64)
            rows[present] = np.concatenate(trains)
            if self.rows is None:
                repeats = present.astype(np.float64)
            else:
                rows, repeats = members[rows], repeats[rows] * present
        return Samples(self.table_splitter, keys, rows, repeats, splits, self, with_replacement)
