"""The run of an `fpca` job."""

import numpy as np
import polars as pl

from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fpca.axis import axis_of
from modelsieve.kinds.fpca.curves import cautions, summary
from modelsieve.schemas.curves import CurveSource
from modelsieve.schemas.fpca import Fpca
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.fpca import fpca
from modelsieve.stats.kernel import Progress
from modelsieve.stats.progress import stages
from modelsieve.tables.curves import CurveTable

_CURVES_DRAWN = 60


def outcome(
    source: CurveSource,
    table: pl.DataFrame,
    read: CurveTable,
    curves: Curves,
    count: int,
    progress: Progress,
) -> Outcome[Fpca]:
    """Find the components and the scores of `curves`, which are those `read` that have readings."""
    estimating, scoring = stages(progress, [3, 1])
    components = fpca(curves, count, estimating)
    scores = components.scores(curves, scoring)[:, :count]
    result = Fpca(
        **summary(components, count, curves, len(read.curves)),
        axis=axis_of(source, table, components.grid),
        eigenfunctions=components.functions[:count].tolist(),
    )
    keys = read.key_columns(np.flatnonzero(read.curves.counts))
    columns = [pl.Series(f"score_{k}", column) for k, column in enumerate(scores.T, 1)]
    tables = {"scores": pl.DataFrame([*keys, *columns]), "_curves": _some(curves)}
    return Outcome(result, cautions(read, source, curves, components, count), tables)


def _some(curves: Curves) -> pl.DataFrame:
    rows = np.linspace(0, len(curves) - 1, min(len(curves), _CURVES_DRAWN)).astype(np.int64)
    some = curves.take(rows)
    return pl.DataFrame({"curve": some.owners, "t": some.grid[some.slots], "value": some.values})
