"""This module sets aside a table's wild cells, copied rows and giveaways before a search.

A wild cell is emptied, and so is a copy's response, so all that handles a gap handles them too.
"""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from modelsieve.design.building import named, response_in, role_columns
from modelsieve.design.copies import find_copies
from modelsieve.design.giveaways import RESCALED, Likeness, likenesses
from modelsieve.design.wild import find_wild, listed
from modelsieve.schemas.terms import Factor, Missing, RegressionSpec, column_of, parts
from modelsieve.schemas.vetting import Vetting
from modelsieve.stats.kernel import Ints
from modelsieve.tables.columns import unnamed


def alike_columns(
    spec: RegressionSpec, table: pl.DataFrame, reserved: Collection[str], searching: bool
) -> dict[str, Likeness]:
    """Return the columns that copy the response or its status, or explain suspiciously much.

    A plain fit may be of an exact law. It loses only the response's logarithm, and a column whose
    gaps would give the response away once they are marked.
    """
    response, names = response_in(spec), [n for n in table.columns if n not in reserved]
    found: dict[str, Likeness] = {}
    for target in filter(None, (response.column, response.status)):
        for name, own in likenesses(table, target, names).items():
            is_marked = spec.missing == "impute" and table.get_column(name).has_nulls()
            is_new = name not in found or not found[name].copy
            if is_new and (searching or is_marked or own.copy == RESCALED):
                found[name] = own
    return found


def with_likenesses(
    vetting: Vetting, alike: Mapping[str, Likeness], left_out: Collection[str], inputs: list[str]
) -> Vetting:
    """Add to the account which of those columns were left out, and which are predictors."""
    used = sorted(alike.keys() & inputs, key=lambda name: (-alike[name].share, name))
    return vetting.model_copy(
        update={
            "giveaways": [name for name in left_out if name in alike and alike[name].copy],
            "suspects": {name: alike[name].share for name in used},
        }
    )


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
