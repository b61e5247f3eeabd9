"""The `fpca` kind."""

from functools import partial

import numpy as np
import polars as pl

from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.fpca.curves import cautions, check_curves, fpca_cost, summary
from modelsieve.kinds.fpca.report import report
from modelsieve.schemas.fpca import Fpca, FpcaSpec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.fpca import DEFAULT_COMPONENTS, fpca
from modelsieve.stats.functional.pacing import stage, steady
from modelsieve.stats.kernel import Progress
from modelsieve.tables.curves import read_curves, resolve_source

_CURVES_DRAWN = 60


def check(spec: FpcaSpec, table: pl.DataFrame, limits: Limits) -> FpcaSpec:
    source = resolve_source(spec.curves, table)
    curves = read_curves(source, table).curves
    check_curves(curves.take(np.flatnonzero(curves.counts)), len(curves), least=2)
    count = spec.components or DEFAULT_COMPONENTS
    return spec.model_copy(update={"curves": source, "components": count})


def cost(spec: FpcaSpec, table: pl.DataFrame) -> Cost:
    return fpca_cost(spec.curves, table)


def run(spec: FpcaSpec, table: pl.DataFrame, progress: Progress) -> Outcome[Fpca]:
    count, progress = spec.components or DEFAULT_COMPONENTS, steady(progress)
    read = read_curves(spec.curves, table)
    used = np.flatnonzero(read.curves.counts)
    curves = read.curves.take(used)
    components = fpca(curves, count, stage(progress, 0, 4, span=3))
    scores = components.scores(curves, stage(progress, 3, 4))[:, :count]
    result = Fpca(
        **summary(components, count, len(curves), len(read.curves)),
        eigenfunctions=components.functions[:count].tolist(),
    )
    columns = [pl.Series(f"score_{k}", column) for k, column in enumerate(scores.T, 1)]
    tables = {"scores": pl.DataFrame([read.labels(used), *columns]), "_curves": _some(curves)}
    return Outcome(result, cautions(read, spec.curves, curves, components, count), tables)


def _some(curves: Curves) -> pl.DataFrame:
    rows = np.linspace(0, len(curves) - 1, min(len(curves), _CURVES_DRAWN)).astype(np.int64)
    some = curves.take(rows)
    return pl.DataFrame({"curve": some.owners, "t": some.grid[some.slots], "value": some.values})


def prepare(spec: FpcaSpec, table: pl.DataFrame, limits: Limits) -> Prepared[FpcaSpec, Fpca]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=FpcaSpec,
    result=Fpca,
    example={
        "kind": "fpca",
        "dataset": "example-meats",
        "curves": {"first": "x_001", "last": "x_100", "span": [850, 1050]},
        "components": 5,
    },
    prepare=prepare,
    report=report,
)
