"""A regression's rows, columns and response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from modelsieve.design.absorption import Absorbed
from modelsieve.design.cells import ALL, Cells, level_name
from modelsieve.design.dependence import Dependence
from modelsieve.design.encoding import Encoding, Variable
from modelsieve.design.matrix import Matrix
from modelsieve.design.notes import columns_left_out, unseen_levels
from modelsieve.options import FamilyName, Link
from modelsieve.schemas.terms import Event
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.least_squares import Data


@dataclass(frozen=True)
class Design:
    """X, y and all else that is known of the rows that can be used.

    `rows` are those rows' positions in the table, from 0 and rising. `x` is the whole matrix;
    `data` gives it in blocks, for the least-squares core and for tall tables. `suspected` is a
    dependence that was found and not used, and `left_out` says why columns are no default
    predictors.
    """

    encoding: Encoding
    cells: Cells
    rows: Ints
    n_dropped: int
    response: Variable | None = None
    weights_column: str | None = None
    family: FamilyName = "gaussian"
    link: Link = "identity"
    event: Event | None = None
    trials_column: str | None = None
    exposure_column: str | None = None
    family_reason: str | None = None
    dependence: Dependence = field(default_factory=Dependence)
    suspected: Dependence | None = None
    absorbed: Absorbed | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.cells.rows is not self.rows:
            object.__setattr__(self, "cells", Cells(self.cells.columns, self.rows))

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_columns(self) -> int:
        return self.encoding.n_columns

    @property
    def labels(self) -> tuple[str, ...]:
        return self.encoding.labels

    @property
    def columns(self) -> Mapping[str, pl.Series]:
        """The table's columns that are read, whole."""
        return self.cells.columns

    @cached_property
    def x(self) -> Floats:
        """Rows by columns in Fortran order, with no column of ones, and never swept."""
        return self._matrix.whole()

    @cached_property
    def y(self) -> Floats:
        """For the binomial family, the share of each row's trials that are events."""
        assert self.response is not None
        if self.event is not None:
            events = self.cells.has_level(self.response.column, level_name(self.event))
            return events.astype(np.float64)
        y = np.array(self.values(self.response), np.float64)
        return y if self.trials is None else y / self.trials

    @cached_property
    def weights(self) -> Floats | None:
        return self._numbers(self.weights_column)

    @cached_property
    def trials(self) -> Floats | None:
        return self._numbers(self.trials_column)

    @cached_property
    def offset(self) -> Floats | None:
        exposure = self._numbers(self.exposure_column)
        return None if exposure is None else np.log(exposure)

    @property
    def clusters(self) -> Ints | None:
        return self.dependence.clusters

    @property
    def times(self) -> Ints | None:
        return self.dependence.times

    @cached_property
    def data(self) -> Data:
        """A Gaussian design's columns lose their absorbed effects, and keep their means."""
        matrix, y = self._matrix, self.y

        def fill(out: Floats, rows: slice) -> None:
            matrix.fill(out[:, :-1], rows)
            out[:, -1] = y[rows]

        data = Data(self.n_rows, self.n_columns, fill, self.weights, self.encoding.intercept)
        if self.absorbed is None or self.family != "gaussian":
            return data
        return self.absorbed.swept(data)

    def fill(self, out: Floats, rows: slice) -> None:
        """Write a slice of X's rows into `out`."""
        self._matrix.fill(out, rows)

    def values(self, variable: Variable, rows: slice = ALL) -> Floats:
        """A numeric variable on a slice of the design's rows. The array may be read-only."""
        return self._matrix.values(variable, rows)

    def subset(self, terms: Sequence[int]) -> "Design":
        """The same rows with only the terms at these positions."""
        return replace(self, encoding=self.encoding.subset(terms))

    @property
    def learns(self) -> bool:
        """Whether X depends on which rows it was learnt from."""
        imputed = (len(self.cells.gaps(v.column)) for v in self.encoding.variables if v.numeric)
        return self.encoding.has_splines or (self.imputes and any(imputed))

    def relearnt(self, train: Ints) -> "Design":
        """The same rows and columns, with knots and imputation learnt on these positions alone."""
        return replace(self, encoding=self.encoding.relearnt(self.cells, np.unique(train)))

    @property
    def imputes(self) -> bool:
        return self.encoding.imputation is not None

    @property
    def imputed_rows(self) -> Bools:
        return self._matrix.imputed_rows

    @property
    def n_imputed(self) -> int:
        """The rows that miss a cell of some term."""
        return int(np.count_nonzero(self.imputed_rows))

    def imputation_variance(self, coefficients: Floats) -> Floats:
        """The variance that each row's unknown cells add to x·b. NaN in b counts as 0."""
        return self._matrix.imputation_variance(coefficients)

    @property
    def unseen(self) -> Mapping[str, list[str]]:
        """Each factor's levels that the encoding lacks, which count as an average level."""
        return self._matrix.unseen

    @cached_property
    def _matrix(self) -> Matrix:
        return Matrix(self.encoding, self.cells)

    def _numbers(self, name: str | None) -> Floats | None:
        return None if name is None else np.array(self.cells.numbers(name), np.float64)


def unseen_warnings(design: Design) -> list[str]:
    return unseen_levels(design.unseen)


def left_out_warning(design: Design) -> list[str]:
    return columns_left_out(design.left_out)


def rows_left(design: Design) -> str:
    """How many rows a design has, and what cost it the most, as a clause."""
    total = design.n_rows + design.n_dropped
    if not design.n_dropped:
        return f"the table has {total:,} {'row' if total == 1 else 'rows'}"
    lost = {
        name: column.null_count() - len(design.cells.gaps(name))
        for name, column in design.columns.items()
    }
    name = max(lost, key=lost.__getitem__)
    cause = f"{name!r} misses {lost[name]:,}" if lost[name] else "the rest weigh 0"
    absorbed = design.absorbed
    if absorbed and (fitted := absorbed.n_singletons + absorbed.n_separated) > lost[name]:
        cause = f"the absorbed effects alone fit {fitted:,}"
    return f"{design.n_rows:,} of {total:,} rows can be used ({cause})"
