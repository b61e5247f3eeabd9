"""From checked options to a search's candidates and plan, and from its models back to labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.base import Cost
from modelsieve.kinds.select.strain import strain_of
from modelsieve.kinds.select.study import is_dependent, workload_of
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.terms import label
from modelsieve.stats.fitters.gaussian.compression import is_compressible
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.workload import FLOPS_PER_SECOND, PYTHON_CALL, Workload

_SURELY_QUICK = 1e6


@dataclass(frozen=True)
class Procedure:
    """A search holds its kept terms first: its term t is the design's `order[t]`."""

    design: Design
    order: list[int]
    candidates: Candidates
    plan: Plan
    n: int

    @classmethod
    def of(cls, options: SearchOptions, design: Design, n: int, top: int = 1) -> "Procedure":
        """`n` is the number of distinct rows that each search will see."""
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
            construction=n - (options.validation_size or 0),
            seed=options.seed,
            time_limit=options.time_limit,
        )
        return cls(design, order, candidates, plan, n)

    @cached_property
    def searched(self) -> Design:
        """The design with its terms in the search's order."""
        return self.design.subset(self.order) if self.candidates.kept else self.design

    @cached_property
    def workload(self) -> Workload:
        return self.workload_for(self.n)

    @cached_property
    def strained(self) -> Workload:
        """For the estimate of a search that is repeated on these rows."""
        if not (self.plan.is_exhaustive and self.workload.has_tree):
            return self.workload
        return replace(self.workload, strain=strain_of(self.design))

    def workload_for(self, n_rows: int) -> Workload:
        return workload_of(self.design, n_rows, self.candidates)

    @property
    def typical_rank(self) -> int:
        """Of a good model, if a fifth of the columns matter."""
        return min(self.workload.rank, 4 + self.workload.dimensions // 5)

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
        """Each model's terms, in the order of the predictors."""
        names = np.array(self.design.labels, object)
        return [names[model].tolist() for model in models[:, self.places]]

    def by_term(self, values: Sequence[float] | np.ndarray) -> dict[str, float]:
        return dict(zip(self.design.labels, np.asarray(values)[self.places].tolist(), strict=True))

    @property
    def resampling_cost(self) -> float:
        """What each sample takes beyond its search, such as learning the imputation and knots."""
        relearning = 35 * PYTHON_CALL + 6 * self.workload.with_rows(self.design.n_rows).sampling
        return relearning * self.design.learns + self._whitening

    @property
    def _whitening(self) -> float:
        """What a large factor adds to each reduction of dependent rows."""
        design, n, width = self.design, self.design.n_rows, self.workload.width
        if not (is_dependent(design) and design.large_terms):
            return 0.0
        if design.absorbed or not is_compressible(self.candidates, n):
            return n * width**2 / 2
        return self.workload.sampling + 25 * n * width * (design.times is not None)

    def cost(
        self, flops: float, *, copies: float = 0, held: float = 0, queue: bool = False
    ) -> Cost:
        """For a job that reads the rows once, holds so many `copies` of them and `held` bytes."""
        workload, n = self.workload, max(self.design.n_rows, self.n)
        flops += workload.with_rows(n).sampling
        if is_dependent(self.design) or self.design.absorbed:
            steps = 1 + (self.design.clusters is not None and self.design.times is not None)
            flops += steps * (
                40 * PYTHON_CALL + 8 * workload.with_rows(n).sampling + 3 * self._whitening
            )
            copies += 2
        if is_compressible(self.candidates, n) and not self.design.absorbed:
            copies = min(copies, 4) * 2 * workload.compressed.width / workload.width
            held += 120.0 * workload.width**2
        held += 8.0 * workload.width * (n * copies + 6 * workload.dimensions)
        if self.plan.is_exhaustive and workload.has_tree:
            held += workload.tree_bytes
        return Cost(1e-3 + flops / FLOPS_PER_SECOND, 1e8 + held, queue or self._may_take_long)

    @property
    def _may_take_long(self) -> bool:
        """A proof that was asked for, among so many models, may take all of its time limit."""
        return self.plan.search == "exhaustive" and self.candidates.count > _SURELY_QUICK
