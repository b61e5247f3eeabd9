"""This module decides whether incomplete rows are dropped or imputed, and marks their gaps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
import polars as pl

from modelsieve.design.building import usable_rows, valued_inputs
from modelsieve.design.design import emptiest
from modelsieve.design.encoding import is_factor
from modelsieve.errors import InputError
from modelsieve.schemas.terms import (
    MAX_TERMS,
    Missing,
    RegressionSpec,
    Term,
    column_of,
    label,
    parts,
)
from modelsieve.tables.cells import Cells, LazyColumns, full_numbers

TOLERATED_LOSS = 0.05
"""Dropping this share of the rows costs too little precision to be worth imputing."""
_MOST_INDICATORS = 100
"""This keeps a wide table with scattered gaps from doubling its candidates."""
_LEAST_GAPS = 5
"""An indicator of fewer rows would only fit outliers."""


def treatment(
    spec: RegressionSpec, table: pl.DataFrame, searching: bool
) -> Literal["drop", "impute"]:
    """Settle `missing`. Under `auto`, a search imputes if dropping would lose many rows."""
    if spec.missing != "auto":
        return spec.missing
    if not searching or not any(table.null_count().row(0)):
        return "drop"
    every, complete = (len(usable_rows(spec, table, complete=c)) for c in (False, True))
    return "drop" if every - complete <= TOLERATED_LOSS * every else "impute"


@contextmanager
def blaming_gaps(spec: RegressionSpec, table: pl.DataFrame) -> Iterator[None]:
    """Add to any refusal that gaps in the predictors cost most of the rows, if they did."""
    try:
        yield
    except InputError as error:
        every, complete = (len(usable_rows(spec, table, complete=c)) for c in (False, True))
        if spec.missing == "impute" or 2 * complete >= every:
            raise
        gaps = {n: table.get_column(n).null_count() for n in valued_inputs(spec.predictors or [])}
        cause = (
            f"{complete:,} of {every:,} rows {'has' if complete == 1 else 'have'} every "
            f'predictor ({emptiest(gaps)}). Leave such columns out, or send "missing": "impute".'
        )
        message = f"predictors: {cause}" if complete < 2 else f"{error} Only {cause}"
        raise InputError(message) from None


def indicators(spec: RegressionSpec, table: pl.DataFrame) -> list[Term]:
    """Return the `missing` terms that a spec lacks, one for each pattern of gaps in numbers."""
    terms = spec.predictors or []
    full = full_numbers(table)
    numeric = [
        name
        for term in terms
        for part in parts(term)
        if (name := column_of(part)) not in full and not is_factor(part, table.get_column(name))
    ]
    columns = LazyColumns(table, [*numeric, *(t.missing for t in terms if isinstance(t, Missing))])
    cells = Cells(columns, usable_rows(spec, table, complete=False))

    def pattern(name: str) -> bytes:
        return np.packbits(cells.empty(name)).tobytes()

    known = {pattern(term.missing) for term in terms if isinstance(term, Missing)}
    labels = set(map(label, terms))
    gaps = {name: len(cells.gaps(name)) for name in columns}
    chosen: set[str] = set()
    for name in sorted(gaps, key=lambda name: -gaps[name]):
        telling = min(gaps[name], len(cells) - gaps[name]) >= _LEAST_GAPS
        room = len(known) < _MOST_INDICATORS and len(terms) + len(chosen) < MAX_TERMS
        free = label(Missing(missing=name)) not in labels
        if telling and room and free and pattern(name) not in known:
            known.add(pattern(name))
            chosen.add(name)
    return [Missing(missing=name) for name in columns if name in chosen]
