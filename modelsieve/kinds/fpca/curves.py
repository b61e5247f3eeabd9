"""What the kinds that take curves share: their checks, their cost and their summary."""

from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from modelsieve.design.candidates import is_row_id
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost
from modelsieve.kinds.fpca.axis import uneven_names
from modelsieve.schemas.curves import CurveSource
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.fpca import FlatCurvesError, estimator_for
from modelsieve.tables.columns import column_type, unnamed
from modelsieve.tables.curves import LARGEST, CurveTable, resolve_source


def filled_source(source: CurveSource, table: pl.DataFrame) -> CurveSource:
    """Return the resolved source. A wide table's default label is a column of names or ids."""
    source = resolve_source(source, table)
    if source.columns is None or source.label is not None:
        return source
    readings = set(source.columns)
    others = [column for column in table if column.name not in readings]
    texts = (column for column in others if column_type(column) == "text")
    names = (column for column in texts if unnamed(column).drop_nulls().n_unique() == table.height)
    label = next(chain(names, filter(is_row_id, others)), None)
    return source if label is None else source.model_copy(update={"label": label.name})


def check_curves(curves: Curves, total: int, least: int) -> None:
    """Refuse too few curves, or ones that do not vary. `curves` are the usable of `total`."""
    if len(curves) < least:
        among = f" of the table's {total:,} can be used" if len(curves) < total else " are given"
        raise InputError(
            f"curves: too few. At least {least} are needed, and {len(curves):,}{among}."
        )
    if (long := np.count_nonzero(curves.counts >= 2)) < min(least, 5):
        raise InputError(
            f"curves: only {long} of them have two or more readings, which is too few to learn "
            "how they vary. Check the columns."
        )
    if curves.complete:
        spread = np.ptp(curves.matrix(), axis=0)
    else:
        spread = np.ptp(curves.values)
        if len(curves.values) > 2 * len(curves.grid):
            some = np.empty(len(curves.grid))
            some[curves.slots] = curves.values
            spread = np.abs(curves.values - some[curves.slots])
    size = max(curves.values.max(), -curves.values.min())
    if spread.max() <= 1e-11 * size:
        raise FlatCurvesError
    if size < 1 / LARGEST:
        raise InputError(f"curves: every reading is below {1 / LARGEST:g} in size. Rescale them.")


def fpca_cost(curves: Curves) -> Cost:
    """Price the components of these curves."""
    estimator, count = estimator_for(curves), len(curves)
    if estimator == "pace":
        readings = len(curves.values)
        return Cost(0.1 + 1e-5 * (count + readings / 2), 3e8 + 1e3 * count + 250.0 * readings)
    return dense_cost(count, len(curves.grid), rounds=1 if estimator == "dense" else 40)


def dense_cost(count: int, points: int, rounds: int = 1) -> Cost:
    """Price so many `rounds` of decomposing a matrix of curves."""
    side, cells = min(count, points), count * points
    return Cost(rounds * cells * (2e-8 + 1e-10 * side), 2e7 + 40.0 * cells + 48.0 * side**2)


def summary(components: Components, count: int, used: Curves, total: int) -> dict[str, Any]:
    """Return the fields of a `CurveSummary`."""
    eigenvalues = components.eigenvalues[:count]
    return {
        "n_curves": len(used),
        "n_dropped": total - len(used),
        "n_points": len(used.grid),
        "estimator": components.estimator,
        "components": len(eigenvalues),
        "grid": components.grid.tolist(),
        "mean": components.mean.tolist(),
        "eigenvalues": eigenvalues.tolist(),
        "explained": (eigenvalues / components.total_variance).tolist(),
        "noise_variance": components.noise_variance,
    }


def cautions(
    read: CurveTable, source: CurveSource, used: Curves, components: Components, asked: int
) -> list[str]:
    """Return the warnings about the curves and their components."""
    found = [*read.warnings, *uneven_names(source)]
    if empty := np.count_nonzero(read.curves.counts == 0):
        found.append(f"Dropped {empty:,} of the curves for {why_empty(source)}.")
    if components.estimator == "filled":
        gaps = len(used) * len(used.grid) - len(used.values)
        found.append(f"The curves' gaps ({gaps:,}) were filled with their expected values.")
    if (carried := len(components.eigenvalues)) < asked:
        found.append(
            f"The number of components shrank from {asked} to {carried}, which is all that these "
            f"{len(used):,} curves carry."
        )
    return found


def why_empty(source: CurveSource) -> str:
    if source.transform == "log_hazard":
        return "lacking a band"
    if source.transform in ("derivative", "second_derivative"):
        return "having fewer than the three readings that a derivative needs"
    return "having no readings"
