"""This module picks the columns that are worth a test, and fits the pilots that are tested."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl
from scipy import special

from modelsieve.design import candidates
from modelsieve.design.building import role_columns
from modelsieve.design.dependence import time_ranks
from modelsieve.design.design import Design
from modelsieve.design.missing import TOLERATED_LOSS
from modelsieve.design.sampling import sample_of, sample_size
from modelsieve.responses.registry import response_of
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.stats.dependence import Correlation
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.pilot import Pilot, PilotRows, fit_pilot
from modelsieve.tables.cells import Cells, groups_of, spread_over
from modelsieve.tables.columns import unnamed

LEVEL = 0.01
"""How often independent rows are taken for clustered, and again how often for serial."""
MOST_TESTS = 12
"""No more columns are tested, since each one lowers the level of all the tests."""
LEAST_PERIODS = 8
"""Fewer periods cannot show shocks or serial correlation."""

_MOST_COLUMNS, _MOST_CELLS = 200, 20_000_000
"""These bound the work of looking at columns, which is done at submission."""
_SCORES = "\0scores"
_SAMPLED_CLUSTERS = 250
"""A sample keeps at least this many groups, since a test's power rests on their number."""


@dataclass(frozen=True)
class Pilots:
    """Pilots fits and keeps the quick fits of a design whose large factors are absorbed.

    `cells` are the columns to test.
    """

    design: Design
    cells: Cells
    _samples: dict[bytes, PilotRows] = field(default_factory=dict)
    _fits: dict[tuple[bytes, str | None], Pilot] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: RegressionSpec, design: Design, table: pl.DataFrame) -> Self:
        if not design.family.has_mean:
            design = _of_scores(design)
        design = design.absorbing(design.absorbable)
        return cls(design, _open_cells(spec, design, table))

    @cached_property
    def predictors(self) -> set[str]:
        return {variable.column for variable in self.design.encoding.variables if not variable.part}

    @cached_property
    def factors(self) -> set[str]:
        return {v.subject for v in self.design.encoding.variables if v.levels}

    @cached_property
    def period_columns(self) -> list[str]:
        return [
            name
            for name in self.cells.columns
            if candidates.periods(name, self.cells.groups(name).values, name in self.predictors)
        ]

    @cached_property
    def orders(self) -> dict[str, Ints]:
        return {name: _finest_order(self.cells, name) for name in self.period_columns[:MOST_TESTS]}

    def grouping(self, name: str) -> candidates.Grouping | None:
        groups, others = self.cells.groups(name), partial(self._head, name)
        return candidates.grouping(name, groups, name in self.predictors, others)

    def fit(self, at: Ints, without: str | None = None) -> Pilot:
        key = at.tobytes(), without if without in self.predictors else None
        if key not in self._fits:
            self._fits[key] = fit_pilot(self.sample(at, without))
        return self._fits[key]

    def sample(self, at: Ints, without: str | None = None) -> PilotRows:
        design, key = self.design, at.tobytes()
        if key not in self._samples:
            self._samples[key] = sample_of(design, at, design.family)
        sample, encoding = self._samples[key], design.encoding
        if without not in self.predictors:
            return sample
        reads = np.array([any(v.column == without for v in term) for term in encoding.terms])
        return sample._replace(x=sample.x[:, ~reads[encoding.owners]])

    def whole_groups(self, codes: Ints, times: Ints | None = None) -> tuple[Ints, Ints]:
        """Return the rows of some groups, and their new codes. Large groups give their earliest."""
        most = sample_size(self.design)
        at = np.flatnonzero(codes >= 0)
        if len(at) > most:
            sizes = np.bincount(codes[at])
            count = max(_SAMPLED_CLUSTERS, int(most / sizes.mean()))
            chosen = np.zeros(len(sizes), bool)
            chosen[spread_over(len(sizes), count)] = True
            at = at[chosen[codes[at]]]
        if len(at) > most:
            at = at[spread_over(len(at), most) if times is None else _earliest(times[at], most)]
        return at, dense(codes[at])

    def _head(self, without: str) -> Floats:
        return self._first_rows[:, [name != without for name in self.design.encoding.inputs]]

    @cached_property
    def _first_rows(self) -> Floats:
        """Return each predictor's numbers, or the codes of its text, on the first rows."""
        cells, head = self.design.cells, slice(sample_size(self.design))
        columns = [
            cells.groups(name).codes[head] if name in self.factors else _numbers(cells, name, head)
            for name in self.design.encoding.inputs
        ]
        return np.array(columns, np.float64).reshape(len(columns), len(cells.rows[head])).T


def _of_scores(design: Design) -> Design:
    """Return least squares on the scores of the model with no terms, where y has no mean."""
    score = design.family.evaluate(design.family.targets(design.y), 0.0).score
    by_row, column = score.reshape(design.n_rows, -1), np.zeros(design.rows[-1] + 1)
    column[design.rows] = by_row[:, by_row.var(axis=0).argmax()]
    columns = {**design.columns, _SCORES: pl.Series(column)}
    response = response_of("gaussian", label=_SCORES)
    return replace(design.plain, cells=Cells(columns, design.rows), response=response)


def is_clear(found: Correlation, tests: int) -> bool:
    return bool(special.ndtr(-found.z) < LEVEL / tests)


def dense(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]


def _open_cells(spec: RegressionSpec, design: Design, table: pl.DataFrame) -> Cells:
    """Return the columns that are worth a look, those with telling names first."""
    taken, inputs = set(role_columns(spec)), set(design.encoding.inputs)
    names = [name for name in table.columns if name not in taken]
    most = int(np.clip(_MOST_CELLS // design.n_rows, MOST_TESTS, _MOST_COLUMNS))
    named = candidates.named_among(names)
    if len(names) > most:
        names.sort(key=lambda name: (name not in named, name in inputs))
    columns: dict[str, pl.Series] = {}
    for name in names[:_MOST_COLUMNS]:
        column = table.get_column(name)
        complete = column.null_count() <= TOLERATED_LOSS * len(column)
        if complete and len(columns) < most and (name in named or candidates.could_label(column)):
            columns[name] = unnamed(column)
    absorbed = {name: design.columns[name] for name in design.absorbed_columns}
    return design.cells.reading(columns | absorbed)


def _finest_order(cells: Cells, name: str) -> Ints:
    """Rank a column's periods, split by any finer columns, such as `quarter` beside `year`."""
    times = time_ranks(cells, name)
    if times.max() + 1 < LEAST_PERIODS:
        return times
    for part in candidates.finer_parts(name, cells.columns):
        codes, values = cells.groups(part)
        if values.dtype.is_numeric():
            times = groups_of(pl.Series(times * len(values) + codes)).codes
    return times


def _numbers(cells: Cells, name: str, rows: slice) -> Floats:
    text = cells.columns[name].dtype == pl.String  # Only an indicator reads such a column.
    return cells.empty(name)[rows].astype(np.float64) if text else cells.numbers(name, rows)


def _earliest(times: Ints, count: int) -> Ints:
    return np.sort(np.argpartition(times, count)[:count])
