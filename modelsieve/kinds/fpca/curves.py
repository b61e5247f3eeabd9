"""What the kinds that take curves share: their checks, their cost and their summary."""

from typing import Any

import numpy as np

from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost
from modelsieve.kinds.fpca.axis import uneven_names
from modelsieve.schemas.curves import CurveSource
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.fpca import FlatCurvesError, few_gaps, fill_rounds
from modelsieve.stats.functional.pace import basis_size
from modelsieve.tables.curves import LARGEST, CurveTable


def check_curves(curves: Curves, total: int, least: int) -> None:
    """`curves` are the usable ones among `total`."""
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


def fpca_cost(curves: Curves, long: bool) -> Cost:
    count, points, readings = len(curves), len(curves.grid), len(curves.values)
    reading = Cost(1e-7 * readings, 80.0 * readings) if long else Cost(0.0, 16.0 * count * points)
    if readings >= count * points:
        work = dense_cost(count, points)
    elif few_gaps(count, points, readings):
        gappy, side = min(count, count * points - readings), min(count, points)
        per_round = 5e-4 + 1.3e-10 * side**3 + points * (2e-11 * count * side + 2e-8 * gappy)
        seconds = fill_rounds(count, points, readings) * per_round
        work = Cost(seconds, 2 * dense_cost(count, points).bytes)
    else:
        size = basis_size(count, readings, points)
        seconds = 0.02 + 6e-10 * size**6 + 1.5e-7 * count * size**2 + 2e-7 * readings
        work = Cost(seconds, 2e7 + 400.0 * size**4 + 12.0 * count * size**2 + 80.0 * readings)
    return Cost(reading.seconds + work.seconds, reading.bytes + work.bytes)


def dense_cost(count: int, points: int) -> Cost:
    side, cells = min(count, points), count * points
    seconds = 2e-3 + 1e-5 * points + cells * (1.5e-8 + 2e-11 * side) + 1.3e-10 * side**3
    return Cost(seconds, 2e7 + 24.0 * cells + 48.0 * side**2)


def summary(components: Components, count: int, used: int, total: int) -> dict[str, Any]:
    """The fields of a `CurveSummary`."""
    eigenvalues = components.eigenvalues[:count]
    return {
        "n_curves": used,
        "n_dropped": total - used,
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
