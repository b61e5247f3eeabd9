"""Counting a search's work, in floating-point operations of a plain compiled loop."""

import math
from dataclasses import dataclass, replace

from modelsieve.stats.linear.least_squares import BLOCK_CELLS
from modelsieve.stats.search.plan import CROSS_VALIDATED, Plan
from modelsieve.stats.search.problem import Terms
from modelsieve.stats.search.samples import Samples

FLOPS_PER_SECOND = 6e9
FEW_MODELS = 64
"""So many models are quicker scored one and all than searched."""

MOST_CANDIDATES = 2**16
"""The most models that an exhaustive search scores by cross-validation."""

_MOST_TREE_COLUMNS = 1_100
_MOST_TREE_TERMS = 300
_MOST_TREE_CELLS = 5e7

_SHORTLIST_FLOPS = 5e7
_CALL = 5e5
"""The Python around one scoring of a list of models."""


@dataclass(frozen=True)
class Shape:
    """A sample's size: its distinct rows, and the terms."""

    n: int
    terms: Terms

    @classmethod
    def of(cls, samples: Samples) -> "Shape":
        return cls(int(samples.distinct.min()), samples.problem.terms)

    def in_folds(self, folds: int) -> "Shape":
        """The smallest training part."""
        return Shape(self.n + self.n // -folds, self.terms)

    @property
    def width(self) -> int:
        return int(self.terms.starts[-1]) + 1

    @property
    def size(self) -> int:
        return min(self.n, self.width)

    @property
    def rank(self) -> int:
        return min(self.terms.most_columns, self.n)

    @property
    def is_wide(self) -> bool:
        """Whether the full model leaves no residual, so that no bound can rest on it."""
        return self.width > self.n

    @property
    def is_cached(self) -> bool:
        """Whether the rows are held as one block. If not, each pass over them gathers them anew."""
        return self.n * self.width <= BLOCK_CELLS

    @property
    def suits_tree(self) -> bool:
        p, width = len(self.terms), self.width
        small = width <= _MOST_TREE_COLUMNS and p <= _MOST_TREE_TERMS
        return small and p * width**2 <= _MOST_TREE_CELLS and not self.is_wide


def reduction(shape: Shape) -> float:
    """Gathering a sample's rows and reducing them to a triangle."""
    per_cell = (6 if shape.is_cached else 10) + shape.size / 6
    return shape.n * shape.width * per_cell + shape.size**3 / 2 + 5e3


def per_model(shape: Shape, plan: Plan, name: str) -> float:
    """Scoring one more model of a list whose neighbours differ in a term or two."""
    columns = 1.5 * shape.width / (len(shape.terms) + 2)
    fit = columns * (shape.rank + 4) * (shape.size + 16) + 4 * len(shape.terms) + 200
    if name == "loo":
        return fit + shape.n * (columns * shape.rank / 6 + 3)
    held_out = 2 * fit + shape.width * (shape.size / 4 + 20)
    return {"kfold": plan.folds * held_out, "mccv": plan.splits * held_out}.get(name, fit)


def capacity(shape: Shape, plan: Plan, name: str) -> int:
    """How many models a cross-validated criterion can afford to score."""
    return min(int(plan.effort / per_model(shape, plan, name)), MOST_CANDIDATES)


def shortlist(shape: Shape, plan: Plan, name: str) -> int:
    """How many it scores when it cannot prove its choice. `loo` and `kfold` stay near AIC."""
    affordable = capacity(shape, plan, name) // 4
    if name != "mccv":
        affordable = min(affordable, int(_SHORTLIST_FLOPS / per_model(shape, plan, name)))
    return min(affordable, 100)


def largest_tree(shape: Shape) -> float:
    """Branch and bound at its worst, where all the models of the middle size are tied."""
    return 2e4 * shape.terms.count / math.sqrt(len(shape.terms) + 1) * (shape.width / 20) ** 2


def most_cross_validation(shape: Shape, plan: Plan) -> float:
    """The most that an exhaustive search can spend on scoring candidates."""
    return sum(
        min(shape.terms.count, capacity(shape, plan, name)) * per_model(shape, plan, name)
        for name in plan.cross_validated
    )


def enumeration(shape: Shape, plan: Plan) -> float:
    """Going through every allowed model, once for each criterion."""
    return len(plan.criteria) * shape.terms.count * (per_model(shape, plan, "rss") + 1e3)


def optimum(shape: Shape, plan: Plan) -> float:
    """Proving one best model. For branch and bound it is a typical figure, and no limit."""
    if not shape.suits_tree:
        return enumeration(shape, plan) / len(plan.criteria)
    free = len(shape.terms) - shape.terms.kept
    return 4e4 + 10 * shape.width**3 + 1e5 * 1.095 ** min(free, 100)


def repeat(shape: Shape, plan: Plan, n_rows: int, *, batched: bool = True) -> float:
    """Drawing a sample from so many rows, choosing on it and testing the choices."""
    refits = shape.size * shape.rank**2 * (1 + len(plan.criteria) / 4) + 60 * n_rows
    overhead = 3e4 if batched else 2 * _CALL
    return reduction(shape) + search(shape, plan, batched=batched) + refits + overhead


def search(shape: Shape, plan: Plan, *, batched: bool = False) -> float:
    """One search of a sample that is already reduced."""
    terms, crossed = shape.terms, plan.cross_validated
    call = 0.02 * _CALL if batched else _CALL
    each = sum(per_model(shape, plan, name) for name in crossed or ["rss"])
    flops = _parts(shape, plan) + (shape.rank / 4 + len(plan.criteria) * plan.top) * each
    if plan.models is not None:
        return flops + call + len(plan.models) * (each + 4e4 * (not batched))
    if plan.is_exhaustive and terms.count <= FEW_MODELS:
        return flops + call + terms.count * each
    if plan.search == "lasso":
        return flops + _CALL + _lasso(shape) + terms.most * each
    if not plan.is_exhaustive:
        return flops + _descents(shape, plan)
    if shape.suits_tree:
        flops += len(plan.criteria) * (optimum(shape, plan) + call) + 3 * _CALL * bool(crossed)
    elif plan.search == "exhaustive" or enumeration(shape, plan) <= plan.effort:
        flops += enumeration(shape, plan)
    else:
        return flops + _descents(shape, plan) + _lasso(shape)
    for name in crossed:
        # A bound spares `loo` and `kfold` most of the models.
        models = terms.count ** (1 if name == "mccv" else 0.7)
        if models > capacity(shape, plan, name):
            # On many rows the bound is tight, and a proof is tried before the shortlist.
            flops += plan.effort / 4 * (not shape.is_cached)
            models = shortlist(shape, plan, name)
            flops += (models > plan.top) * shape.suits_tree * (2 * optimum(shape, plan) + 1e7)
        flops += models * (per_model(shape, plan, name) + 5e3)
    return flops


def _parts(shape: Shape, plan: Plan) -> float:
    folds = plan.folds * reduction(shape) + 2 * _CALL
    splits = plan.splits * reduction(Shape(plan.construction, shape.terms)) + 2 * _CALL
    return folds * ("kfold" in plan.criteria) + splits * ("mccv" in plan.criteria)


def longest_descents(shape: Shape, plan: Plan) -> float:
    """A stepwise search whose path goes as far as it can."""
    return _descents(shape, plan, shape.terms.most)


def _descents(shape: Shape, plan: Plan, end: int | None = None) -> float:
    """Paths that end with `end` terms. By default a fifth of the candidates are taken to matter."""
    terms, p = shape.terms, len(shape.terms) - shape.terms.kept
    end = min(terms.most, terms.kept + 4 + p // 5) if end is None else end
    steps, size = (p, len(terms)) if plan.search == "backward" else (end - terms.kept + 1, end)
    midway = Shape(shape.n, replace(terms, most=max(size // 2, terms.kept)))
    projection = (p > 24) * (_CALL + shape.width * shape.size * (4 + midway.rank / 4))
    flops = 0.0
    for name in plan.criteria:
        affordable = plan.effort / 10 / per_model(shape, plan, name)
        moves = min(p, max(affordable, 24) if name in CROSS_VALIDATED else 24)
        refits = 1 + size / {"backward": 9, "forward": math.inf}.get(plan.search, 100)
        models = moves * refits + size / 4
        gathering = 20 * shape.n * shape.width * (name == "loo" and not shape.is_cached)
        flops += steps * (_CALL + projection + gathering + models * per_model(midway, plan, name))
    return flops


def _lasso(shape: Shape) -> float:
    each = shape.size * (shape.rank**2 / 2 + 6 * shape.width) + 300 * shape.width
    return 1.5 * shape.terms.most * (_CALL + each)
