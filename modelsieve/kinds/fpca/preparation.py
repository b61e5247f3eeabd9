"""Checks an `fpca` spec against its table, and prices the job."""

from functools import partial

import numpy as np
import polars as pl

from modelsieve.kinds.base import Prepared
from modelsieve.kinds.fpca.curves import check_curves, filled_source, fpca_cost
from modelsieve.kinds.fpca.outcome import outcome
from modelsieve.schemas.fpca import Fpca, FpcaSpec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.functional.fpca import DEFAULT_COMPONENTS
from modelsieve.tables.curves import read_curves


def prepare(spec: FpcaSpec, table: pl.DataFrame, limits: Limits) -> Prepared[FpcaSpec, Fpca]:
    source, count = filled_source(spec.curves, table), spec.components or DEFAULT_COMPONENTS
    read = read_curves(source, table)
    curves = read.curves.take(np.flatnonzero(read.curves.counts))
    check_curves(curves, len(read.curves), least=2)
    return Prepared(
        spec.model_copy(update={"curves": source, "components": count}),
        fpca_cost(curves),
        partial(outcome, source, table, read, curves, count),
    )
