"""From checked options to a search's candidates and plan, and from its models back to labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.select.study import chooser_class
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.terms import label
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import Fitter
from modelsieve.stats.search.plan import Plan


@dataclass(frozen=True)
class Procedure:
    """A Procedure is a search of one design, with its candidates and its plan.

    It holds its kept terms first: its term t is the design's `order[t]`.
    """

    design: Design
    order: list[int]
    candidates: Candidates
    plan: Plan
    n: int

    @classmethod
    def of(cls, options: SearchOptions, design: Design, n: int, top: int = 1) -> "Procedure":
        """Make the procedure for searches that each see `n` distinct rows."""
        encoding, position = design.encoding, {name: t for t, name in enumerate(design.labels)}
        kept = {position[label(term)] for term in options.keep}
        kept |= {parent for term in kept for parent in encoding.parents[term]}
        order = sorted(range(len(position)), key=lambda term: term not in kept)
        place = {term: t for t, term in enumerate(order)}
        widths = [encoding.starts[term + 1] - encoding.starts[term] for term in order]
        parents = [[place[parent] for parent in encoding.parents[term]] for term in order]
        candidates, models = Candidates.of(widths, parents, len(kept), options.max_terms), None
        if options.search == "nested":
            models = (
                np.arange(len(candidates))
                < np.arange(candidates.kept, candidates.most + 1)[:, None]
            )
        elif options.models is not None:
            models = np.tile(candidates.smallest, (len(options.models), 1))
            for model, listed in zip(models, options.models, strict=True):
                model[[place[position[label(term)]] for term in listed]] = True
        plan = Plan(
            search=options.search,
            criteria=tuple(options.criteria or ()),
            models=models,
            top=top,
            gamma=options.gamma,
            folds=options.folds,
            splits=options.splits or 0,
            construction=(n - (options.validation_size or 0)) * encoding.lines,
            seed=options.seed,
            time_limit=options.time_limit,
            joins_shapes=options.search == "auto" and getattr(options, "shapes", None) == "auto",
        )
        return cls(design, order, candidates, plan, n)

    @cached_property
    def searched(self) -> Design:
        """The design with its terms in the search's order."""
        return self.design.subset(self.order) if self.candidates.kept else self.design

    @property
    def width(self) -> int:
        """The number of columns in [1 X y]."""
        return int(self.candidates.starts[-1]) + 1

    def unabsorbed(self, n_rows: int) -> int:
        """Return how many lines so many rows leave, once absorbed effects have their share."""
        absorbed = self.design.absorbed
        share = 1 - (absorbed.df / self.design.n_rows if absorbed else 0)
        return max(round(n_rows * share), 1) * self.design.encoding.lines

    def is_wide_on(self, n_rows: int) -> bool:
        """Return whether the full model would leave no residual on so many rows."""
        return self.width > self.unabsorbed(n_rows)

    @property
    def is_wide(self) -> bool:
        return self.is_wide_on(self.n)

    @cached_property
    def fitter_class(self) -> type[Fitter]:
        return chooser_class(self.design, self.candidates)

    @cached_property
    def tree_bytes(self) -> float:
        return self.fitter_class.tree_bytes(self.candidates, self.unabsorbed(self.n))

    @property
    def has_tree(self) -> bool:
        return self.tree_bytes < math.inf

    @cached_property
    def places(self) -> Ints:
        """Where the search holds each of the design's terms."""
        return np.argsort(self.order)

    @cached_property
    def column_places(self) -> Ints:
        """Where the search holds each column of the design's [1 X]."""
        return np.argsort(np.concatenate(([-1], self.design.encoding.columns(self.order))))

    @property
    def column_names(self) -> list[str]:
        return ["intercept", *self.design.encoding.names]

    @property
    def largest(self) -> int:
        """The coefficients of the largest candidate."""
        if self.plan.models is None:
            return self.candidates.most_columns
        return int((self.plan.models @ self.candidates.widths).max()) + 1

    def labels(self, models: Bools) -> list[list[str]]:
        """Return each model's terms, in the order of the predictors."""
        names = np.array(self.design.labels, object)
        return [names[model].tolist() for model in models[:, self.places]]

    def by_term(self, values: Sequence[float] | np.ndarray) -> dict[str, float]:
        return dict(zip(self.design.labels, np.asarray(values)[self.places].tolist(), strict=True))
