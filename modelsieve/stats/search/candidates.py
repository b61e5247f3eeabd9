"""The candidate terms, and which models may be made of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, islice

import numpy as np

from modelsieve.stats.kernel import Bools, Ints

_CELLS = 2**20


@dataclass(frozen=True)
class Candidates:
    """Candidates are the terms that may enter a model. A model is a boolean mask over them.

    Term t owns columns `starts[t]` to `starts[t + 1]` of Z = [1 X y]. Every model holds the first
    `kept` terms, and at most `most` terms in all. Each row of `needs` is a term and a parent that
    it cannot do without: a part of an interaction, or a lower power.
    """

    starts: Ints
    needs: Ints
    kept: int
    most: int

    @classmethod
    def of(
        cls,
        widths: Sequence[int] | Ints,
        parents: Sequence[Sequence[int]] = (),
        kept: int = 0,
        most: int | None = None,
    ) -> "Candidates":
        starts = np.cumsum([1, *widths])
        needs = [(term, parent) for term, own in enumerate(parents) for parent in own]
        most = len(widths) if most is None else min(most, len(widths))
        return cls(starts, np.array(needs, np.int64).reshape(-1, 2), kept, most)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def widths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def smallest(self) -> Bools:
        """The model of the kept terms alone."""
        return np.arange(len(self)) < self.kept

    @cached_property
    def needed(self) -> Bools:
        """The terms that have a place in a model even where they add nothing to its fit."""
        needed = self.smallest.copy()
        needed[self.needs[:, 1]] = True
        return needed

    @cached_property
    def most_columns(self) -> int:
        """The coefficients of the largest model allowed, intercept included."""
        optional = np.sort(self.widths[self.kept :])[::-1][: self.most - self.kept]
        return int(self.starts[self.kept] + optional.sum())

    @cached_property
    def count(self) -> float:
        """The number of models, capped at 1e18. It also counts those that lack a parent."""
        total = 0
        for size in range(self.most - self.kept + 1):
            total += math.comb(len(self) - self.kept, size)
            if total > 1e18:
                return 1e18
        return total

    def every_model(self) -> Iterator[Bools]:
        """Yield the allowed models in pieces, smaller ones first."""
        for size in range(self.most - self.kept + 1):
            subsets = combinations(range(self.kept, len(self)), size)
            while some := list(islice(subsets, max(_CELLS // max(len(self), 1), 1))):
                chosen = np.fromiter(chain.from_iterable(some), np.int64).reshape(len(some), size)
                models = np.tile(self.smallest, (len(some), 1))
                np.put_along_axis(models, chosen, True, axis=1)
                yield models[self.allows(models)] if len(self.needs) else models

    @cached_property
    def all_models(self) -> Bools:
        return np.concatenate(list(self.every_model()))

    def allows(self, models: Bools) -> Bools:
        """Return which models hold the kept terms and every parent, and are not too large."""
        orphans = models[:, self.needs[:, 0]] & ~models[:, self.needs[:, 1]]
        fits = models.sum(axis=1) <= self.most
        return np.asarray(fits & models[:, : self.kept].all(axis=1) & ~orphans.any(axis=1))

    def with_parents(self, models: Bools) -> Bools:
        """Return the models with the parents that their terms need."""
        closed = models.copy()
        for term, parent in self.needs:
            closed[:, parent] |= models[:, term]
        return closed

    def columns(self, model: Bools) -> Ints:
        """Return the columns of Z that the model's terms own."""
        return np.flatnonzero(np.repeat(model, self.widths)) + 1

    def owners(self, columns: Ints) -> Ints:
        """Return the term of each of these columns of Z."""
        return np.searchsorted(self.starts, columns, "right") - 1
