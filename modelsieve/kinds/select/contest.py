"""From checked options to a search's terms and plan, and from its models back to labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from modelsieve.design import Design, build_design
from modelsieve.kinds.base import Cost
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.select import SelectionSpec
from modelsieve.schemas.terms import label
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.stats.search import work
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.problem import Terms

_PATIENCE = 1.0
_EFFORT = 1.2e9
_EFFORT_WHEN_ASKED_FOR_PROOF = 1.2e10


@dataclass(frozen=True)
class Contest:
    """A search holds its kept terms first: its term t is the design's `order[t]`."""

    design: Design
    order: list[int]
    terms: Terms
    plan: Plan
    n: int

    @classmethod
    def of(cls, options: SearchOptions, design: Design, n: int, top: int = 1) -> "Contest":
        """`n` is the number of distinct rows that each search will see."""
        encoding, position = design.encoding, {name: t for t, name in enumerate(design.labels)}
        kept = {position[label(term)] for term in options.keep}
        kept |= {parent for term in kept for parent in encoding.parents[term]}
        order = sorted(range(len(position)), key=lambda term: term not in kept)
        place = {term: t for t, term in enumerate(order)}
        widths = [encoding.starts[term + 1] - encoding.starts[term] for term in order]
        parents = [[place[parent] for parent in encoding.parents[term]] for term in order]
        terms, models = Terms.of(widths, parents, len(kept), options.max_terms), None
        if options.search == "nested":
            models = np.arange(len(terms)) < np.arange(terms.kept, terms.most + 1)[:, None]
        elif options.models is not None:
            models = np.tile(terms.smallest, (len(options.models), 1))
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
            construction=n - (options.validation_size or 0),
            seed=options.seed,
            effort=_EFFORT_WHEN_ASKED_FOR_PROOF if options.search == "exhaustive" else _EFFORT,
            time_limit=options.time_limit,
        )
        return cls(design, order, terms, plan, n)

    @cached_property
    def searched(self) -> Design:
        """The design with its terms in the search's order."""
        return self.design.subset(self.order) if self.terms.kept else self.design

    @cached_property
    def shape(self) -> work.Shape:
        return work.Shape(self.n, self.terms)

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
            return self.terms.most_columns
        return int((self.plan.models @ self.terms.widths).max()) + 1

    def labels(self, models: Bools) -> list[list[str]]:
        """Each model's terms, in the order of the predictors."""
        names = np.array(self.design.labels, object)
        return [names[model].tolist() for model in models[:, self.places]]

    def by_term(self, values: Sequence[float] | np.ndarray) -> dict[str, float]:
        return dict(zip(self.design.labels, np.asarray(values)[self.places].tolist(), strict=True))

    def cost(
        self, flops: float, *, copies: float = 0, held: float = 0, queue: bool = False
    ) -> Cost:
        """For a job that reads the rows once, holds so many `copies` of them and `held` bytes."""
        n, shape, plan = self.design.n_rows, self.shape, self.plan
        flops += work.reduction(work.Shape(max(n, self.n), self.terms))
        cells = max(n, self.n) * shape.width * copies + 6 * shape.size * shape.width
        if plan.is_exhaustive and shape.suits_tree:
            cells += 2 * len(self.terms) * shape.width**2
        return Cost(1e-3 + flops / work.FLOPS_PER_SECOND, 1e8 + 8.0 * cells + held, queue)

    def may_take_long(self, searches: int = 1) -> bool:
        """Whether so many searches could take over a second, if the data are unkind."""
        shape, plan = self.shape, self.plan
        if plan.models is not None or plan.search == "lasso":
            return False
        if plan.is_exhaustive and shape.suits_tree:
            worst = work.most_cross_validation(shape, plan) + searches * work.largest_tree(shape)
        else:
            worst = searches * work.longest_descents(shape, plan)
        return worst > _PATIENCE * work.FLOPS_PER_SECOND


def design_of(spec: SelectionSpec, table: pl.DataFrame) -> Design:
    return build_design(table, spec.response, spec.predictors, spec.weights)
