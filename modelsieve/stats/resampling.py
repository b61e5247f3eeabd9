"""Every fold, split and bootstrap. Draw i is fixed by (seed, i), whichever worker makes it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from modelsieve.stats.kernel import Bools, Ints, kernel


def stream(seed: int, index: int) -> np.random.Generator:
    """Return the random numbers of draw `index` under this seed."""
    return np.random.default_rng([seed, index])


@dataclass(slots=True)
class Split:
    """A Split holds training and test positions among `n_rows` rows. A bootstrap repeats some."""

    n_rows: int
    train: Ints
    later: Ints | None = None
    """The test rows where they are only those that follow in time, and not all the others."""

    @property
    def test(self) -> Ints:
        if self.later is not None:
            return self.later
        unseen = np.ones(self.n_rows, np.bool_)
        unseen[self.train] = False
        return np.flatnonzero(unseen)


class Splitter(ABC):
    """A Splitter divides rows so that test rows are as new to a model as future ones will be."""

    n_rows: int

    tests_every_row: ClassVar[bool] = True
    """Whether the folds hold out each row exactly once."""
    keeps_sizes: ClassVar[bool] = False
    """Whether all holdouts, and all bootstraps, have the same number of rows."""

    @property
    @abstractmethod
    def most_folds(self) -> int: ...

    @abstractmethod
    def folds(self, count: int, seed: int, index: int = 0) -> list[Split]:
        """Return `count` folds, up to `most_folds`. Each `index` gives other ones."""

    @abstractmethod
    def holdouts(self, size: int, seed: int, draws: range, sequence: int = 0) -> list[Split]:
        """Return for each draw a split of about `size` training rows. Each `sequence` differs."""

    @abstractmethod
    def bootstraps(self, seed: int, draws: range) -> list[Split]:
        """Return for each draw a split whose training rows are drawn with replacement."""

    @abstractmethod
    def within(self, rows: Ints) -> "Splitter":
        """Return the splitter of these rows alone, whose positions count among them."""


def splitter_for(
    n_rows: int,
    clusters: Ints | None = None,
    times: Ints | None = None,
    strata: Ints | None = None,
) -> Splitter:
    """Return the splitter that respects how the rows are related.

    A panel has clusters and times, and holds out clusters. Only independent rows use strata.
    """
    if clusters is not None and clusters.min() < clusters.max():
        return Clustered(np.unique(clusters, return_inverse=True)[1])
    if times is not None and times.min() < times.max():
        return Ordered(np.unique(times, return_inverse=True)[1])
    return Independent(n_rows, strata)


@dataclass(frozen=True)
class Independent(Splitter):
    """This splits rows that are unrelated. Folds share out each of the `strata` evenly."""

    n_rows: int
    strata: Ints | None = None

    keeps_sizes: ClassVar[bool] = True

    @property
    def most_folds(self) -> int:
        return self.n_rows

    def folds(self, count: int, seed: int, index: int = 0) -> list[Split]:
        place = stream(seed, index).permutation(self.n_rows)
        if self.strata is not None:
            place = np.argsort(np.lexsort((place, self.strata)))
        labels = place % count
        return [_keeping(labels != fold) for fold in range(min(count, self.n_rows))]

    def holdouts(self, size: int, seed: int, draws: range, sequence: int = 0) -> list[Split]:
        drawn = random_rows(self.n_rows, size, seed, draws, sequence=sequence)
        return [Split(self.n_rows, rows) for rows in drawn]

    def bootstraps(self, seed: int, draws: range) -> list[Split]:
        drawn = random_rows(self.n_rows, self.n_rows, seed, draws, replace=True)
        return [Split(self.n_rows, rows) for rows in drawn]

    def within(self, rows: Ints) -> Splitter:
        return Independent(len(rows), None if self.strata is None else self.strata[rows])


@dataclass(frozen=True)
class _Grouped(Splitter):
    """This keeps groups of rows together. `codes` number the groups from 0, with no gap."""

    codes: Ints

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return len(self.codes)

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.codes)

    def _about(self, size: int, groups: Ints) -> Bools:
        """Mark the rows of as many of these groups, from the first, as come nearest to `size`."""
        count = np.abs(self._sizes[groups].cumsum() - size).argmin() + 1
        chosen = np.zeros(len(self._sizes), np.bool_)
        chosen[groups[:count]] = True
        return chosen[self.codes]

    def _repeating(self, groups: Ints) -> Ints:
        """Return each row as many times as its group is listed."""
        counts = np.bincount(groups, minlength=len(self._sizes))
        return np.repeat(np.arange(self.n_rows), counts[self.codes])


class Clustered(_Grouped):
    """This holds out, or draws, whole clusters."""

    @property
    def most_folds(self) -> int:
        return len(self._sizes)

    def folds(self, count: int, seed: int, index: int = 0) -> list[Split]:
        labels = fold_labels(len(self._sizes), count, seed, index)[self.codes]
        return [_keeping(labels != fold) for fold in range(min(count, self.most_folds))]

    def holdouts(self, size: int, seed: int, draws: range, sequence: int = 0) -> list[Split]:
        count = len(self._sizes)
        drawn = random_rows(count, count - 1, seed, draws, sequence=sequence)
        return [_keeping(self._about(size, clusters)) for clusters in drawn]

    def bootstraps(self, seed: int, draws: range) -> list[Split]:
        drawn = random_rows(len(self._sizes), len(self._sizes), seed, draws, replace=True)
        return [Split(self.n_rows, self._repeating(clusters)) for clusters in drawn]

    def within(self, rows: Ints) -> Splitter:
        return splitter_for(len(rows), clusters=self.codes[rows])


class Ordered(_Grouped):
    """This splits periods in time order: it trains on the past, and tests on what follows."""

    tests_every_row: ClassVar[bool] = False

    @property
    def most_folds(self) -> int:
        return len(self._sizes) // 2

    def folds(self, count: int, seed: int, index: int = 0) -> list[Split]:
        """Test the later half of the periods a stretch at a time, each from all before it."""
        later = np.arange(len(self._sizes))[-self.most_folds :]
        return [
            self._split(np.flatnonzero(self.codes < stretch[0]), stretch[0], stretch[-1])
            for stretch in np.array_split(later, min(count, len(later)))
        ]

    def holdouts(self, size: int, seed: int, draws: range, sequence: int = 0) -> list[Split]:
        """Train on random periods from before a random cut, and test on all after it."""
        splits = []
        for draw in draws:
            random = np.random.default_rng([seed, sequence, draw])
            cut = self._cut(size, random)
            past = self._about(size, random.permutation(cut))
            splits.append(self._split(np.flatnonzero(past), cut, len(self._sizes)))
        return splits

    def bootstraps(self, seed: int, draws: range) -> list[Split]:
        """Draw circular blocks (Politis and Romano, 1992) from before a cut in the last fifth."""
        splits = []
        for draw in draws:
            random = stream(seed, draw)
            cut = self._cut(self.n_rows * 4 // 5, random)
            length = round(cut ** (1 / 3))
            blocks = random.integers(cut, size=(-(-cut // length), 1)) + np.arange(length)
            train = self._repeating(blocks.ravel()[:cut] % cut)
            splits.append(self._split(train, cut, len(self._sizes)))
        return splits

    def within(self, rows: Ints) -> Splitter:
        return splitter_for(len(rows), times=self.codes[rows])

    def _cut(self, size: int, random: np.random.Generator) -> int:
        """Draw the first test period, with `size` rows before it and a third of the rest after."""
        last = len(self._sizes) - 1
        first = min(int(np.searchsorted(self._sizes.cumsum(), size)) + 1, last)
        return first + int(random.integers(2 * (last - first) // 3 + 1))

    def _split(self, train: Ints, first: int, last: int) -> Split:
        return Split(
            self.n_rows, train, np.flatnonzero((self.codes >= first) & (self.codes <= last))
        )


def _keeping(trained: Bools) -> Split:
    return Split(len(trained), np.flatnonzero(trained))


def fold_labels(n_rows: int, folds: int, seed: int, index: int = 0) -> Ints:
    """Return each row's fold, from 0, with fold sizes that differ by one at most."""
    return stream(seed, index).permutation(n_rows) % folds


def random_rows(
    n_rows: int, size: int, seed: int, draws: range, *, sequence: int = 0, replace: bool = False
) -> Ints:
    """Return `size` random rows for each draw."""
    rows = np.empty((len(draws), size), np.int64)
    _draw_rows(rows, n_rows, seed, sequence, draws.start, replace)
    return rows


@kernel()
def _mix(state: np.uint64) -> np.uint64:
    """Apply the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel("(i8[:, ::1], i8, i8, i8, i8, b1)", exact=True)
def _draw_rows(
    rows: Ints, n_rows: int, seed: int, sequence: int, first: int, replace: bool
) -> None:
    """Draw by a partial Fisher–Yates shuffle. Merely seeding a NumPy generator would cost more."""
    step = np.uint64(0x9E3779B97F4A7C15)
    key = _mix(_mix(np.uint64(seed) + step) + np.uint64(sequence))
    deck, swapped = np.arange(n_rows), np.empty(rows.shape[1], np.int64)
    for draw in range(len(rows)):
        state = _mix(key + np.uint64(first + draw))
        for i in range(len(swapped)):
            state += step
            low = 0 if replace else i
            j = low + int(np.int64(_mix(state) >> np.uint64(11)) * 2.0**-53 * (n_rows - low))
            rows[draw, i], swapped[i] = deck[j], j
            if not replace:
                deck[j] = deck[i]
        for position in swapped:
            deck[position] = position
