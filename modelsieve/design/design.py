"""A design holds a regression's rows, columns and response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.design.absorption import Absorbed
from modelsieve.design.dependence import Dependence, cluster_codes, is_panel
from modelsieve.design.encoding import Encoding, Variable, unseen_levels
from modelsieve.design.matrix import Matrix
from modelsieve.options import WeightType
from modelsieve.responses.base import Response
from modelsieve.responses.registry import response_of
from modelsieve.schemas.vetting import Vetting
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import BLOCK_CELLS, ArrayFill, CodedFill, Data
from modelsieve.stats.linear.matrix import LARGE_FACTOR, CodedColumns, SplitMatrix
from modelsieve.tables.cells import ALL, Cells
from modelsieve.words import listing, shown

V = TypeVar("V", bound=NDArray[Any] | None)


@dataclass(frozen=True)
class Design:
    """A Design holds X, y and all else that is known of the rows that can be used.

    `rows` are those rows' positions in the table, from 0 and rising. `x` is the whole matrix;
    `data` gives it in blocks, for the least-squares core and for tall tables. `suspected` is a
    dependence that was found and not used, and `left_out` says why columns are no default
    predictors. The cells that `vetting` names are empty in `columns`.
    A design of X alone has a response with no column.

    A response with several linear predictors gives each row as many *lines*. X, y, the weights and
    all that is split or resampled then go by line, and `cells` and `rows` still by row.
    """

    encoding: Encoding
    cells: Cells
    rows: Ints
    n_dropped: int
    response: Response = field(default_factory=lambda: response_of("gaussian"))
    weights_column: str | None = None
    weight_type: WeightType = "precision"
    strata_column: str | None = None
    family_reason: str | None = None
    dependence: Dependence = field(default_factory=Dependence)
    suspected: Dependence | None = None
    absorbed: Absorbed | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    vetting: Vetting = field(default_factory=Vetting)

    def __post_init__(self) -> None:
        if self.cells.rows is not self.rows:
            object.__setattr__(self, "cells", Cells(self.cells.columns, self.rows))

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_lines(self) -> int:
        return len(self.rows) * self.encoding.lines

    def by_line(self, values: V) -> V:
        """Repeat each row's value for each of its lines."""
        lines = self.encoding.lines
        return values if values is None or lines == 1 else cast(V, np.repeat(values, lines))

    def by_row(self, lines: Ints) -> Ints:
        """Return the rising positions of the rows that these lines belong to."""
        return np.unique(lines // self.encoding.lines)

    @cached_property
    def plain(self) -> "Design":
        """The design of X alone with one line for each row, or this one if it has no more."""
        if not self.encoding.classes:
            return self
        return replace(self, encoding=self.encoding.plain, response=response_of("gaussian"))

    @property
    def n_columns(self) -> int:
        return self.encoding.n_columns

    @property
    def labels(self) -> tuple[str, ...]:
        return self.encoding.labels

    @property
    def columns(self) -> Mapping[str, pl.Series]:
        """Return the table's columns that the design reads, with all their rows."""
        return self.cells.columns

    @cached_property
    def x(self) -> Floats:
        """Return X in Fortran order, with no column of ones and no effects swept out."""
        return self._matrix.whole()

    @property
    def family(self) -> Family:
        return self.response.family

    @cached_property
    def y(self) -> Floats:
        """Return the responses, which only the family looks inside."""
        return self.response.read(self.cells)

    @cached_property
    def y_column(self) -> Floats:
        """Return one number for each response, for the last column of a regression's data."""
        return self.y if self.family.has_mean else self.family.targets(self.y).y

    @cached_property
    def weights(self) -> Floats | None:
        """Return the weights, in units of `weight_unit`."""
        given = self._numbers(self.weights_column)
        return None if given is None else given / self.weight_unit

    @cached_property
    def weight_unit(self) -> float:
        """Return the weight that counts as one row, so that an arbitrary scale changes nothing.

        Sampling weights then add up to Kish's effective number of rows. Least squares needs no unit
        for precisions, and keeps their own.
        """
        given = self._numbers(self.weights_column)
        if given is None or self.weight_type == "frequency":
            return 1.0
        if self.weight_type == "sampling":
            return float(given @ given / given.sum())
        return 1.0 if self.family.is_least_squares else float(given.mean())

    @property
    def precisions(self) -> Floats | None:
        """Return the weights if they divide the rows' variances."""
        return self.weights if self.weight_type == "precision" else None

    @property
    def row_counts(self) -> Floats | None:
        """Return the weights if they say how many rows each is worth."""
        return None if self.weight_type == "precision" else self.weights

    @property
    def counted_rows(self) -> float:
        counts, lines = self.row_counts, self.encoding.lines
        return self.n_rows if counts is None else float(counts.sum()) / lines

    @cached_property
    def trials(self) -> Floats | None:
        return self._numbers(self.response.trials)

    @cached_property
    def prior_weights(self) -> Floats | None:
        """Return the caller's weights times the trials, or None if there are neither."""
        if self.weights is None or self.trials is None:
            return self.trials if self.weights is None else self.weights
        return self.weights * self.trials

    @cached_property
    def offset(self) -> Floats | None:
        exposure = self._numbers(self.response.exposure)
        return None if exposure is None else np.log(exposure)

    @property
    def clusters(self) -> Ints | None:
        return self.by_line(self.dependence.clusters)

    @property
    def times(self) -> Ints | None:
        return self.by_line(self.dependence.times)

    @property
    def reports_intercept(self) -> bool:
        """Say whether a fit's intercept means anything. Beside absorbed effects it does not."""
        return self.encoding.intercept and self.absorbed is None and self.family.has_intercept

    @property
    def factors(self) -> list[str]:
        """Return the columns that are terms of their own, with an effect for each level."""
        alone = (term[0] for term in self.encoding.terms if len(term) == 1)
        return [variable.column for variable in alone if variable.levels and not variable.part]

    @property
    def absorbed_columns(self) -> tuple[str, ...]:
        return self.absorbed.columns if self.absorbed else ()

    @property
    def fixed_effects(self) -> list[str]:
        return [*self.factors, *self.absorbed_columns]

    @cached_property
    def series(self) -> str | None:
        """Return the fixed effect whose levels are a panel's units, given only a time."""
        if (times := self.dependence.times) is None or self.clusters is not None:
            return None
        units = (n for n in self.fixed_effects if is_panel(times, cluster_codes(self.cells, n)))
        return next(units, None)

    @cached_property
    def data(self) -> Data:
        """Return X and y. For least squares, absorbed effects are swept out and means kept."""
        data = self.regression(self.y_column, self.weights)
        if self.absorbed is None or not self.family.is_least_squares:
            return data
        return self.absorbed.swept(data)

    def regression(
        self, y: Floats, weights: Floats | None = None, *, many_passes: bool = False
    ) -> Data:
        """Return X as it is beside any y, with its large terms held as codes.

        The other columns are made once if they are small, or if there will be `many_passes` and
        they are not far more than the table's own.
        """
        n, intercept = self.n_lines, self.encoding.intercept
        if self.large_terms:
            rest = self._small_terms.regression(y, many_passes=many_passes)
            return Data(n, self.n_columns, CodedFill(rest.fill, *self._coded), weights, intercept)
        if n * self.n_columns <= BLOCK_CELLS:
            return Data.of(self.x, y, weights, intercept)
        if many_passes and n == self.n_rows and self.n_columns <= 2 * len(self.encoding.inputs):
            return Data(n, self.n_columns, ArrayFill(self._matrix.columns(), y), weights, intercept)

        def fill(out: Floats, rows: slice) -> None:
            self.fill(out[:, :-1], rows)
            out[:, -1] = y[rows]

        return Data(n, self.n_columns, fill, weights, intercept)

    @cached_property
    def large_terms(self) -> list[int]:
        """Return the terms that have so many levels that `data` holds them as codes."""
        return self._matrix.large_terms()

    @cached_property
    def absorbable(self) -> list[int]:
        """Return the factors with so many levels that the other terms are best studied without."""
        encoding = self.encoding
        if not self.family.has_mean:
            return []
        wide = np.flatnonzero(np.diff(encoding.starts) >= LARGE_FACTOR).tolist()
        alone = [t for t in wide if len(encoding.terms[t]) == 1]
        return [t for t in alone if not any(t in parents for parents in encoding.parents)]

    def absorbing(self, factors: Sequence[int]) -> "Design":
        """Return the design with these `absorbable` terms as fixed effects. No row is dropped."""
        if not factors:
            return self
        names = [self.encoding.terms[t][0].column for t in factors]
        absorbed = Absorbed.of(self.cells, [*self.absorbed_columns, *names])
        rest = self.subset([t for t in range(len(self.labels)) if t not in factors])
        return replace(rest, absorbed=absorbed)

    def times_columns(self, coefficients: Floats, at: Ints) -> Floats:
        """Multiply X's rows at these rising positions by a vector or a matrix."""
        if not self.large_terms:
            return self.x[at] @ coefficients
        return SplitMatrix(self._small_terms.x, *self._coded).take(at).times(coefficients)

    def fill(self, out: Floats, rows: slice) -> None:
        """Write a slice of X's rows into `out`."""
        self._matrix.fill(out, rows)

    def values(self, variable: Variable, rows: slice | Ints = ALL) -> Floats:
        """Return a numeric variable at rising positions. The array may be read-only."""
        return self._matrix.values(variable, rows)

    def block_sizes(self) -> dict[int, float]:
        """Return the largest absolute value of each term that a wide table reads in a block."""
        terms, sizes = self._matrix.in_block, list[float]()
        names, step = list(terms.values()), BLOCK_CELLS // self.n_rows + 1
        for first in range(0, len(names), step):
            sizes += np.abs(self.cells.block(names[first : first + step])).max(axis=0).tolist()
        return dict(zip(terms, sizes, strict=True))

    def subset(self, terms: Sequence[int]) -> "Design":
        """Return the design of the same rows with only the terms at these positions."""
        return replace(self, encoding=self.encoding.subset(terms))

    @property
    def learns(self) -> bool:
        """Say whether X depends on which rows its knots and imputation were learnt from."""
        imputed = (len(self.cells.gaps(v.column)) for v in self.encoding.variables if v.numeric)
        return self.encoding.has_splines or (self.imputes and any(imputed))

    def relearnt(self, train: Ints) -> "Design":
        """Return the same design with its knots and imputation learnt on these lines alone."""
        return replace(self, encoding=self.encoding.relearnt(self.cells, self.by_row(train)))

    @property
    def imputes(self) -> bool:
        return self.encoding.imputation is not None

    @property
    def missing(self) -> dict[str, int]:
        """Count the empty cells of each column that is read, worst first."""
        names = (name for name in self.columns if name not in self.cells.full_numbers)
        counts = {name: count for name in names if (count := self.columns[name].null_count())}
        if self.vetting.n_copies:  # Their responses were emptied, and are not missing.
            counts[self.response.column] -= self.vetting.n_copies
            counts = {name: n for name, n in counts.items() if n}
        return dict(sorted(counts.items(), key=lambda item: -item[1]))

    @property
    def costly(self) -> dict[str, int]:
        """Count the empty cells of the columns whose gaps caused rows to be dropped."""
        related, absorbed = self.dependence, self.absorbed_columns
        roles = {*self.response.columns, self.weights_column, self.strata_column}
        roles |= {related.cluster, related.second_cluster, related.time}
        return {
            name: count
            for name, count in self.missing.items()
            if not len(self.cells.gaps(name)) and (not self.imputes or name in {*roles, *absorbed})
        }

    @property
    def imputed_rows(self) -> Bools:
        return self._matrix.imputed_rows

    @property
    def n_imputed(self) -> int:
        """Count the rows that miss a cell of some term."""
        return int(np.count_nonzero(self.imputed_rows))

    def imputation_variance(self, coefficients: Floats) -> Floats:
        """Return the variance that each row's unknown cells add to x·b. NaN in b counts as 0."""
        return self._matrix.imputation_variance(coefficients)

    @property
    def unseen(self) -> Mapping[str, list[str]]:
        """Return each factor's levels that the encoding lacks, which count as an average level."""
        return self._matrix.unseen

    @property
    def unseen_rows(self) -> Bools:
        return self._matrix.unseen_rows

    def where(self, kept: Bools) -> "Design":
        """Return the design of X alone on some of the rows."""
        cells = self.cells.where(kept)
        return Design(self.encoding, cells, cells.rows, 0)

    def take(self, at: Ints) -> "Design":
        """Return the whole design on the rows at these rising positions, with the same encoding."""
        cells, known = self.cells.take(at), self.dependence
        dependence = Dependence.of(cells, known.cluster, known.time, known.second_cluster)
        absorbed = self.absorbed and Absorbed.of(cells, self.absorbed.columns)
        return replace(
            self,
            cells=cells,
            rows=cells.rows,
            dependence=dependence,
            suspected=None,
            absorbed=absorbed,
        )

    @cached_property
    def _matrix(self) -> Matrix:
        return Matrix(self.encoding, self.cells)

    @cached_property
    def _small_terms(self) -> "Design":
        return self.subset(sorted(set(range(len(self.labels))) - set(self.large_terms)))

    @cached_property
    def _coded(self) -> tuple[CodedColumns, Bools]:
        """Return the large terms' columns, and which of X's they are."""
        held = np.isin(self.encoding.owners, self.large_terms)
        return self._matrix.coded(self.large_terms), held

    def _numbers(self, name: str | None) -> Floats | None:
        return None if name is None else self.by_line(np.array(self.cells.numbers(name), float))


def unseen_warnings(design: Design) -> list[str]:
    return unseen_levels(design.unseen)


def left_out_warning(design: Design) -> list[str]:
    """Name the columns that are no default predictors, with those of one reason together."""
    grouped: dict[str, list[str]] = {}
    for name, reason in design.left_out.items():
        grouped.setdefault(reason, []).append(shown(name))
    clauses = [f"{listing(names)} ({reason})" for reason, names in grouped.items()]
    return [f"Left out of the default predictors: {'; '.join(clauses)}."] if clauses else []


def rows_left(design: Design) -> str:
    """Return a clause that says how many rows a design has, and what cost it the most."""
    total = design.n_rows + design.n_dropped
    if not design.n_dropped:
        return f"the table has {total:,} {'row' if total == 1 else 'rows'}"
    lost, absorbed = design.costly, design.absorbed
    cause, most = emptiest(lost) or "the rest weigh 0", max(lost.values(), default=0)
    if (copies := design.vetting.n_copies) > most:
        cause, most = f"{copies:,} are copies", copies
    if absorbed and (fitted := absorbed.n_singletons + absorbed.n_separated) > most:
        cause = f"the absorbed effects alone fit {fitted:,}"
    return f"{design.n_rows:,} of {total:,} rows can be used ({cause})"


def emptiest(gaps: Mapping[str, int]) -> str:
    """Name the three emptiest columns, as in "'age' misses 810, 'sex' misses 3"."""
    worst = sorted((name for name in gaps if gaps[name]), key=lambda name: -gaps[name])
    return ", ".join(f"{name!r} misses {gaps[name]:,}" for name in worst[:3])
