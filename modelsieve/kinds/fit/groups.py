"""This module decides on a whole table what its groups' regressions must share to be compared."""

from typing import TypeVar

import numpy as np
import polars as pl

from modelsieve.design import Design, check_regression
from modelsieve.design.checks import expanded
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.tables.cells import groups_of, level_name
from modelsieve.tables.columns import unnamed

S = TypeVar("S", bound=RegressionSpec)

_SHARED = ("response", "family", "link", "event", "exposure", "weight_type", "response_models")


def for_groups(
    spec: S, table: pl.DataFrame, by: str, limits: Limits, *, searching: bool = False
) -> S:
    """Return the spec with the response's model and the baselines of the whole table."""
    return on_whole_table(spec, table, by, limits, searching=searching)[0]


def on_whole_table(
    spec: S, table: pl.DataFrame, by: str, limits: Limits, *, searching: bool = False
) -> tuple[S, Design]:
    """Return what `for_groups` does, and the whole table's design."""
    spec = expanded(spec, table, limits, searching=searching, reserved=[by])
    # Each group looks for its own clusters and time order, which change no coefficient's meaning.
    whole = {"cluster": spec.cluster or False, "time": spec.time or False}
    without_by = {"exclude": [*spec.exclude, by]} if spec.predictors is None else {}
    asked = spec.model_copy(update=whole | without_by)
    filled, design = check_regression(asked, table, limits, searching=searching)
    groups = groups_of(unnamed(table.get_column(by))).codes[design.rows] + 1
    if design.family.classes:
        order = {design.response.column: [level_name(own) for own in design.response.classes]}
        filled = filled.model_copy(update={"levels": filled.levels | order})
    shared = {field: getattr(filled, field) for field in _SHARED}
    return spec.model_copy(
        update=shared | {"levels": filled.levels | _levels(design, groups)}
    ), design


def _levels(design: Design, groups: np.ndarray) -> dict[str, list[str]]:
    """Lead each factor's levels by the first of those that the most groups have."""
    orders = {}
    for variable in design.encoding.variables:
        if (levels := variable.levels) and variable.part is None:
            cells = np.unique(groups * len(levels) + design.cells.codes(variable.subject, levels))
            baseline = levels[int(np.bincount(cells % len(levels)).argmax())]
            if baseline != levels[0]:
                orders[variable.column] = [baseline, *(own for own in levels if own != baseline)]
    return orders
