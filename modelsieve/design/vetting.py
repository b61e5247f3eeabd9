"""This module sets aside a table's wild cells and copied rows, before a search sees it.

Both become empty cells, a copy in its response, so all that handles a gap handles them too.
"""

import numpy as np
import polars as pl

from modelsieve.design.building import named, response_in, role_columns
from modelsieve.design.copies import find_copies
from modelsieve.design.wild import find_wild, listed
from modelsieve.schemas.terms import Factor, Missing, RegressionSpec, column_of, parts
from modelsieve.schemas.vetting import Vetting
from modelsieve.stats.kernel import Ints
from modelsieve.tables.columns import unnamed


def vetted(spec: RegressionSpec, table: pl.DataFrame) -> tuple[pl.DataFrame, Vetting]:
    """Return the table without what the spec sets aside, and an account of that."""
    target = response_in(spec).column
    every = [part for term in spec.predictors or [] for part in parts(term)]
    emptied: dict[str, list[Ints]] = {}
    ends, n_copies = [], 0
    if spec.wild == "auto":
        labels = {name for field in (spec.cluster, spec.time, spec.absorb) for name in named(field)}
        amounts = (column_of(part) for part in every if type(part) not in (Factor, Missing))
        ends = find_wild(table, [n for n in dict.fromkeys([target, *amounts]) if n not in labels])
        for end in ends:
            emptied.setdefault(end.column, []).append(end.rows)
    if spec.copies == "auto":
        used = dict.fromkeys([*role_columns(spec), *map(column_of, every)])
        copies = find_copies(table, list(used))
        if n_copies := len(copies):
            emptied.setdefault(target, []).append(copies)
    if emptied:
        table = pl.DataFrame([_without(c, emptied.get(c.name)) for c in table.get_columns()])
    return table, Vetting(**dict(listed(ends)), n_copies=n_copies)


def _without(column: pl.Series, rows: list[Ints] | None) -> pl.Series:
    if rows is None:
        return column
    return unnamed(column).scatter(np.unique(np.concatenate(rows)), None).alias(column.name)
