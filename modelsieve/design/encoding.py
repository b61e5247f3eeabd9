"""An encoding says how terms become columns. It is learnt on training rows, and serves any others.

A factor in a term loses its first level when the model holds the rest of that term, as in R.
With `educ`, the term `educ:region` has a column for each region but the first; without `educ`
it has one for every region. Either way the fit does not depend on how the levels are named.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, combinations, product
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from modelsieve.design.imputation import Feature, Imputation
from modelsieve.errors import InputError
from modelsieve.schemas.terms import (
    Calendar,
    CalendarPart,
    Factor,
    Log,
    Missing,
    Power,
    SimpleTerm,
    Spline,
    Term,
    column_of,
    for_class,
    label,
    parts,
)
from modelsieve.stats.curves import Curve
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.splines import quantile_knots
from modelsieve.tables.cells import Cells, empty_cells, level_name
from modelsieve.tables.columns import as_numbers, require_numeric, unnamed
from modelsieve.words import quoted, shown

Orders = Mapping[str, Sequence[str]]
"""The order of some columns' labels."""

_VERSION = 2
LARGEST = 1e60
"""Beyond this size, and below its inverse, weighted sums of squares could leave a float's range."""


class Variable(NamedTuple):
    """A Variable is one column of the table, as a term reads it.

    A factor has `levels`, and `skip`s 0 or 1 of them. A spline has `knots`. An `indicator` reads
    only whether the cell is empty, and a `part` only that of a date. Where the evidence found its
    shape, a number has a `curve`, and a factor in a pair is `centred` on its average level.
    """

    column: str
    log: bool = False
    degree: int = 1
    levels: tuple[str, ...] | None = None
    skip: int = 0
    date: bool = False
    knots: tuple[float, ...] | None = None
    indicator: bool = False
    part: CalendarPart | None = None
    curve: Curve | None = None
    centred: bool = False

    @property
    def subject(self) -> str:
        """Return what the variable reads: its column, or a part of it, as in `weekday(date)`."""
        return self.column if self.part is None else f"{self.part}({self.column})"

    @property
    def has_basis(self) -> bool:
        """Say whether the variable's columns are other than its plain values or levels."""
        return bool(self.knots or self.curve or self.centred)

    @property
    def numeric(self) -> bool:
        """Say whether the variable reads its column's numbers."""
        return self.levels is None and not self.indicator

    @property
    def names(self) -> list[str]:
        if self.levels is not None:
            return [f"{self.subject}[{level}]" for level in self.levels[self.skip :]]
        if self.curve is not None:
            (name,) = self._replace(curve=None).names
            if self.curve.modes:
                return [f"curve({name})[{j + 1}]" for j in range(self.width)]
            return [name if len(self.curve.grid) == 2 else f"score({name})"]
        if self.knots is not None:
            return [f"{label(Spline(spline=self.column))}[{j + 1}]" for j in range(self.width)]
        if self.indicator:
            return [label(Missing(missing=self.column))]
        if self.log:
            return [label(Log(log=self.column))]
        if self.degree > 1:
            return [label(Power(power=self.column, degree=self.degree))]
        return [self.column]

    @property
    def width(self) -> int:
        if self.knots is not None:
            return len(self.knots) - 1
        if self.curve is not None:
            return self.curve.width
        return 1 if self.levels is None else len(self.levels) - self.skip


@dataclass(frozen=True)
class Encoding:
    """An Encoding holds each term's label and the variables that the term multiplies.

    X has no column of ones.

    `shares` has the share of the training rows at each level of each factor. With `classes`, each
    row has a line for each class and each column a copy for each, less its entry in `centres`.
    """

    labels: tuple[str, ...]
    terms: tuple[tuple[Variable, ...], ...]
    intercept: bool = True
    shares: Mapping[str, Sequence[float]] = field(default_factory=dict)
    imputation: Imputation | None = None
    classes: tuple[str, ...] = ()
    centres: Mapping[str, float] = field(default_factory=dict)

    @property
    def lines(self) -> int:
        return len(self.classes) or 1

    @cached_property
    def plain(self) -> Self:
        """The encoding with one line for each row, and one copy of each column."""
        return replace(self, classes=(), centres={}) if self.classes else self

    @cached_property
    def origin(self) -> Floats:
        """What is taken off each of the plain columns."""
        return np.array([self.centres.get(name, 0.0) for name in self.plain.names])

    @cached_property
    def starts(self) -> list[int]:
        """Return where the terms start: term t owns the columns `starts[t]:starts[t + 1]`."""
        widths = (math.prod([variable.width for variable in term]) for term in self.terms)
        return [start * self.lines for start in accumulate(widths, initial=0)]

    @property
    def n_columns(self) -> int:
        return self.starts[-1]

    @cached_property
    def owners(self) -> Ints:
        """Return the term of each column."""
        starts = np.array(self.starts)
        return np.repeat(np.arange(len(self.terms)), starts[1:] - starts[:-1])

    @cached_property
    def names(self) -> list[str]:
        """Return each column's name, as in `educ:region[south]`. None is plain `intercept`."""
        if self.classes:
            return [for_class(name, own) for name in self.plain.names for own in self.classes]
        cells = (product(*[variable.names for variable in term]) for term in self.terms)
        names = [":".join(cell) for term in cells for cell in term]
        return ["intercept (column)" if name == "intercept" else name for name in names]

    @cached_property
    def parents(self) -> list[list[int]]:
        """List for each term those that it needs: `a` and `b` for `a:b`, and `a` for `a^2`.

        They are the terms that appear when a column's origin moves, as from Celsius to Fahrenheit.
        """
        if all(len(term) == 1 and term[0].degree == 1 for term in self.terms):
            return [[] for _ in self.terms]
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

    @cached_property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def inputs(self) -> list[str]:
        """Return the columns of the table that the terms read."""
        return list(dict.fromkeys(variable.column for variable in self.variables))

    @property
    def has_splines(self) -> bool:
        return any(variable.knots for variable in self.variables)

    def columns(self, terms: Iterable[int]) -> Ints:
        """Return the columns that these terms own."""
        starts = self.starts
        return np.array([j for t in terms for j in range(starts[t], starts[t + 1])], np.int64)

    def average_level(self, factor: Variable) -> Floats:
        """Return a factor's columns for an unseen level. With no shares, levels count equally."""
        assert factor.levels is not None
        count = len(factor.levels)
        return np.array(self.shares.get(factor.subject, [1 / count] * count))[factor.skip :]

    def subset(self, terms: Sequence[int]) -> Self:
        chosen = tuple(self.terms[t] for t in terms)
        names = {name for term in chosen for v in term for name in (v.column, v.subject)}
        return replace(
            self,
            labels=tuple(self.labels[t] for t in terms),
            terms=chosen,
            shares={name: shares for name, shares in self.shares.items() if name in names},
            imputation=self.imputation and self.imputation.serving(names),
        )

    def imputing(self, cells: Cells) -> Self:
        """Return the encoding with an imputation, in which every column of the terms helps."""
        logged = {variable.column for variable in self.variables if variable.log}
        numbers = [Feature(v.column, v.column in logged) for v in self.variables if v.numeric]
        levels = {
            Feature(variable.column, level=level): share
            for variable in self.variables
            if variable.levels is not None and variable.part is None
            for level, share in zip(variable.levels, self.shares[variable.column], strict=True)
        }
        imputation = Imputation.learn(cells, list(dict.fromkeys(numbers)), levels)
        return replace(self, imputation=imputation)

    def relearnt(self, cells: Cells, train: Ints) -> Self:
        """Learn the knots and the imputation again, from these rising positions alone.

        The levels stay, so that the columns do. One that the training rows lack is empty there.
        """
        moved = {}
        for variable in self.variables:
            if variable.knots is not None:
                knots = _knots(cells.numbers(variable.column, train), len(variable.knots))
                if len(knots) == len(variable.knots):
                    moved[variable] = variable._replace(knots=knots)
        terms = self.terms
        if moved:
            terms = tuple(tuple([moved.get(v, v) for v in term]) for term in terms)
        imputation = self.imputation and self.imputation.relearnt(cells, train)
        return replace(self, terms=terms, imputation=imputation)

    def to_json(self) -> dict[str, Any]:
        """Return a versioned record, which later releases must still read."""

        def record(variable: Variable) -> dict[str, Any]:
            defaults = Variable._field_defaults
            fields = variable._asdict().items()
            return {k: v for k, v in fields if k not in defaults or v != defaults[k]}

        return {
            "version": _VERSION,
            "labels": list(self.labels),
            "terms": [[record(variable) for variable in term] for term in self.terms],
            "intercept": self.intercept,
            "shares": dict(self.shares),
            "imputation": self.imputation and self.imputation.to_json(),
            "classes": list(self.classes),
            "centres": dict(self.centres),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Read a stored record. Version 1 has no knots, indicators, shares or imputation."""

        def variable(record: Mapping[str, Any]) -> Variable:
            fields: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in record.items()
            }
            if curve := fields.get("curve"):
                grid, scores, modes, has_line = curve
                fields["curve"] = Curve(tuple(grid), tuple(scores), tuple(modes), has_line)
            return Variable(**fields)

        imputation = stored.get("imputation")
        return cls(
            tuple(stored["labels"]),
            tuple(tuple(map(variable, term)) for term in stored["terms"]),
            stored["intercept"],
            stored.get("shares", {}),
            imputation and Imputation.from_json(imputation),
            tuple(stored.get("classes", ())),
            stored.get("centres", {}),
        )


def is_factor(term: SimpleTerm, column: pl.Series) -> bool:
    return (
        column.dtype == pl.String if isinstance(term, str) else isinstance(term, Factor | Calendar)
    )


def as_variable(term: SimpleTerm) -> Variable:
    if isinstance(term, str):
        return Variable(term)
    if isinstance(term, Missing):
        return Variable(term.missing, indicator=True)
    if isinstance(term, Calendar):
        return Variable(term.calendar, part=term.part)
    degree = term.degree if isinstance(term, Power) else 1
    return Variable(column_of(term), isinstance(term, Log), degree)


def learn_encoding(
    terms: Sequence[Term], columns: Mapping[str, pl.Series], intercept: bool
) -> Encoding:
    """Learn levels and knots from the whole of each column. The columns may differ in length."""
    cells = {
        name: Cells({name: column}, np.arange(len(column))) for name, column in columns.items()
    }
    return _learn(terms, cells.__getitem__, intercept, {})


def encoding_of(
    terms: Sequence[Term], cells: Cells, intercept: bool, orders: Orders | None = None
) -> Encoding:
    """Learn an encoding. A factor gets the levels in these cells, and `(missing)` for a gap."""
    return _learn(terms, lambda name: cells, intercept, orders or {})


def in_order(levels: Iterable[str], first: Sequence[str]) -> tuple[str, ...]:
    """Return the distinct levels, led by those of the `first` that are among them."""
    present = dict.fromkeys(levels)
    return tuple(dict.fromkeys([*(level for level in first if level in present), *present]))


def _baselines(terms: Sequence[Term]) -> dict[str, str]:
    """Return the baselines that terms name. A column has the same one in all its terms."""
    named: dict[str, str] = {}
    for term in terms:
        for part in parts(term):
            if type(part) is Factor and part.baseline is not None:
                level = level_name(part.baseline)
                if named.setdefault(part.factor, level) != level:
                    raise InputError(f"baseline: {shown(part.factor)} has two. Give it one.")
    return named


def _learn(
    terms: Sequence[Term], source: Callable[[str], Cells], intercept: bool, orders: Orders
) -> Encoding:
    baselines = _baselines(terms)
    levels: dict[str, tuple[str, ...]] = {}
    shares: dict[str, list[float]] = {}

    def learn(part: SimpleTerm) -> Variable:
        variable = as_variable(part)
        name, cells = variable.column, source(variable.column)
        if isinstance(part, str) and name in cells.full_numbers:
            return variable
        column = cells.columns[name]
        if is_factor(part, column):
            subject = variable.subject
            if subject not in levels:
                named = cells.groups(subject).levels
                if not len(cells.gaps(name)):
                    named.pop()  # The last is the level of an empty cell.
                levels[subject] = in_order(named, orders.get(subject, ()))
                if (baseline := baselines.get(subject)) is not None:
                    if baseline not in named:
                        raise InputError(
                            f"baseline: in the rows that can be used, {shown(name)} holds "
                            f"{quoted(named)}, but not {shown(baseline)}. Choose one of them."
                        )
                    levels[subject] = in_order(levels[subject], [baseline])
                codes = cells.codes(subject, levels[subject])
                shares[subject] = (np.bincount(codes) / len(cells)).tolist()
            return variable._replace(levels=levels[subject])
        if isinstance(part, Spline):
            variable = variable._replace(knots=_knots(cells.numbers(name), part.df + 1))
        return variable._replace(date=True) if column.dtype.is_temporal() else variable

    learnt = [tuple([learn(part) for part in parts(term)]) for term in terms]
    if levels:
        learnt = _with_baselines(learnt, intercept)
    return Encoding(tuple(map(label, terms)), tuple(learnt), intercept, shares)


def _knots(values: Floats, count: int) -> tuple[float, ...]:
    """Place knots at quantiles. A constant column gets a line, which the fit reports as aliased."""
    present = values[~np.isnan(values)]
    knots = quantile_knots(present, count).tolist() if len(present) else [0.0]
    return tuple(knots) if len(knots) > 1 else (knots[0], knots[0] + abs(knots[0]) + 1)


def _with_baselines(
    terms: list[tuple[Variable, ...]], intercept: bool
) -> list[tuple[Variable, ...]]:
    """Make each factor skip its first level where the model holds the rest of its term."""
    spanned = {frozenset(term) for term in terms}
    if intercept:
        spanned.add(frozenset())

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
    """Return the products of a term's variables with some left out or raised to a lower power."""
    products: set[frozenset[Variable]] = {frozenset()}
    for variable in term:
        powers = [variable._replace(degree=d + 1) for d in range(variable.degree)]
        products |= {known | {power} for known in products for power in powers} & among
    return products - {frozenset(term)}


def check_values(column: pl.Series, variable: Variable, rows: Ints, field: str) -> float:
    """Refuse text, and values with no logarithm or too large to square. Return the largest size."""
    if column.has_nulls():
        rows = rows[~empty_cells(unnamed(column))[rows]]
    if not len(rows):
        return 0.0
    if not variable.date:
        require_numeric(column, field)
    elif not column.dtype.is_temporal():
        raise InputError(f"{field}: column {column.name!r} needs dates, such as 2024-01-31.")
    values = as_numbers(column, rows)
    low, high = float(values.min()), float(values.max())

    def refuse(at: np.intp, problem: str) -> InputError:
        cell = f"column {variable.column!r} holds {values[at]:g} in row {rows[at] + 1}"
        return InputError(f"{field}: {cell}, {problem}")

    if variable.log:
        if low <= 0:
            problem = "which has no logarithm. Use the column as it is, or leave out such rows."
            raise refuse(np.argmax(values <= 0), problem)
        return float(np.abs(np.log([low, high])).max())
    size = max(-low, high)
    if size > LARGEST ** (1 / variable.degree):
        problem = f"which makes {variable.names[0]} larger than {LARGEST:g}. Rescale the column."
        raise refuse(np.argmax(np.abs(values)), problem)
    return size**variable.degree


def unseen_levels(unseen: Mapping[str, list[str]]) -> list[str]:
    """Warn of each column's levels that the encoding lacks."""
    return [
        f"Column {shown(name)} has the {'levels' if len(levels) > 1 else 'level'} "
        f"{quoted(levels)}, which the fit never saw. Those rows are predicted as at an average "
        "level."
        for name, levels in unseen.items()
    ]
