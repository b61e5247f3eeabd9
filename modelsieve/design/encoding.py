"""How terms become columns: learnt from the training rows, stored, and applied to any others.

A factor in a term loses its first level when the model holds the rest of that term, as in R.
With `educ`, the term `educ:region` has a column for each region but the first; without `educ`
it has one for every region. Either way the fit does not depend on how the levels are named.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from modelsieve.schemas.terms import Factor, Log, Power, SimpleTerm, Term, column_of, label, parts
from modelsieve.stats.kernel import Ints


class Variable(NamedTuple):
    """One column of the table as a term reads it. A factor has `levels`, and `skip`s 0 or 1."""

    column: str
    log: bool = False
    degree: int = 1
    levels: tuple[str, ...] | None = None
    skip: int = 0
    date: bool = False

    @property
    def names(self) -> list[str]:
        if self.levels is not None:
            return [f"{self.column}[{level}]" for level in self.levels[self.skip :]]
        if self.log:
            return [label(Log(log=self.column))]
        if self.degree > 1:
            return [label(Power(power=self.column, degree=self.degree))]
        return [self.column]

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels) - self.skip


@dataclass(frozen=True)
class Encoding:
    """Each term's label and the variables that it multiplies. X has no column of ones."""

    labels: tuple[str, ...]
    terms: tuple[tuple[Variable, ...], ...]
    intercept: bool = True

    @cached_property
    def starts(self) -> list[int]:
        """Term t owns the columns from `starts[t]` up to `starts[t + 1]`."""
        widths = (math.prod([variable.width for variable in term]) for term in self.terms)
        return list(accumulate(widths, initial=0))

    @property
    def n_columns(self) -> int:
        return self.starts[-1]

    @cached_property
    def owners(self) -> Ints:
        """Each column's term."""
        starts = np.array(self.starts)
        return np.repeat(np.arange(len(self.terms)), starts[1:] - starts[:-1])

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, as in `educ:region[south]`. None is plain `intercept`."""
        cells = (product(*[variable.names for variable in term]) for term in self.terms)
        names = [":".join(cell) for term in cells for cell in term]
        return ["intercept (column)" if name == "intercept" else name for name in names]

    @cached_property
    def parents(self) -> list[list[int]]:
        """For each term, the terms that it needs: `a` and `b` for `a:b`, and `a` for `a^2`.

        They are the terms that appear when a column's origin moves, as from Celsius to Fahrenheit.
        """
        keys = [[variable._replace(skip=0) for variable in term] for term in self.terms]
        position = {frozenset(key): t for t, key in enumerate(keys)}
        pieces = {
            frozenset(piece)
            for key in keys
            for size in range(len(key) + 1)
            for piece in combinations(key, size)
        }
        return [
            sorted(position[lower] for lower in _lower_terms(key, pieces) if lower in position)
            for key in keys
        ]

    @property
    def inputs(self) -> list[str]:
        """The columns of the table that the terms read."""
        return list(dict.fromkeys(variable.column for term in self.terms for variable in term))

    def columns(self, terms: Iterable[int]) -> Ints:
        """The columns that these terms own."""
        starts = self.starts
        return np.array([j for t in terms for j in range(starts[t], starts[t + 1])], np.int64)

    def subset(self, terms: Sequence[int]) -> "Encoding":
        labels = tuple(self.labels[t] for t in terms)
        return replace(self, labels=labels, terms=tuple(self.terms[t] for t in terms))

    def to_json(self) -> dict[str, Any]:
        terms = [[variable._asdict() for variable in term] for term in self.terms]
        return {"labels": list(self.labels), "terms": terms, "intercept": self.intercept}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Encoding":
        def variable(fields: Mapping[str, Any]) -> Variable:
            levels = fields["levels"]
            return Variable(**fields)._replace(levels=None if levels is None else tuple(levels))

        terms = tuple(tuple(map(variable, term)) for term in stored["terms"])
        return cls(tuple(stored["labels"]), terms, stored["intercept"])


def is_factor(term: SimpleTerm, column: pl.Series) -> bool:
    return isinstance(term, Factor) or (isinstance(term, str) and column.dtype == pl.String)


def as_variable(term: SimpleTerm) -> Variable:
    degree = term.degree if isinstance(term, Power) else 1
    return Variable(column_of(term), isinstance(term, Log), degree)


def level_names(values: pl.Series) -> pl.Series:
    """Values as the text that names their level, so that 2, 2.0 and "2" are one level."""
    if values.dtype.is_float():
        return values.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    return values.cast(pl.String)


def learn_encoding(
    terms: Sequence[Term], columns: Mapping[str, pl.Series], rows: Ints | None, intercept: bool
) -> Encoding:
    """Factors get the levels that occur in `rows`, or in all rows if that is None."""
    levels: dict[str, tuple[str, ...]] = {}

    def learn(part: SimpleTerm) -> Variable:
        variable = as_variable(part)
        column = columns[variable.column]
        if not is_factor(part, column):
            return variable._replace(date=True) if column.dtype.is_temporal() else variable
        if variable.column not in levels:
            used = column if rows is None else column.gather(rows)
            levels[variable.column] = tuple(level_names(used.unique().sort()))
        return variable._replace(levels=levels[variable.column])

    learnt = [tuple([learn(part) for part in parts(term)]) for term in terms]
    if levels:
        learnt = _with_baselines(learnt, intercept)
    return Encoding(tuple(map(label, terms)), tuple(learnt), intercept)


def _with_baselines(
    terms: list[tuple[Variable, ...]], intercept: bool
) -> list[tuple[Variable, ...]]:
    spanned = {frozenset(term) for term in [*terms, *[()] * intercept]}

    def coded(variable: Variable, term: tuple[Variable, ...]) -> Variable:
        if variable.levels is None:
            return variable
        rest = frozenset(term) - {variable}
        # A lone level keeps its column, which the fit then reports as aliased.
        skip = rest in spanned and len(variable.levels) > 1
        spanned.add(rest)
        return variable._replace(skip=int(skip))

    return [tuple([coded(variable, term) for variable in term]) for term in terms]


def _lower_terms(
    term: Sequence[Variable], among: set[frozenset[Variable]]
) -> set[frozenset[Variable]]:
    """The products of the term's variables with some left out or raised to a lower power."""
    products: set[frozenset[Variable]] = {frozenset()}
    for variable in term:
        powers = [variable._replace(degree=d + 1) for d in range(variable.degree)]
        products |= {known | {power} for known in products for power in powers} & among
    return products - {frozenset(term)}
