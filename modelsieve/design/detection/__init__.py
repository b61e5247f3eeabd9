"""This package looks for a cluster or a time that the spec did not name."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.design import candidates
from modelsieve.design.dependence import cluster_codes, time_ranks
from modelsieve.design.design import Design
from modelsieve.design.detection.clusters import clear_groupings, first_cluster, second_cluster
from modelsieve.design.detection.pilots import Pilots, dense
from modelsieve.design.detection.times import (
    carries_a_predictor,
    find_panel,
    find_time,
    unit_along,
)
from modelsieve.design.sampling import sample_size
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.stats.dependence import has_trend
from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import spread_over

_LEAST_ROWS = 20
"""In fewer rows the tests have too little power to be worth running."""


class FoundRoles(NamedTuple):
    """FoundRoles names the columns found, and those `displaced` from the default predictors."""

    cluster: str | None = None
    time: str | None = None
    second_cluster: str | None = None
    displaced: tuple[str, ...] = ()


def find_dependence(
    spec: RegressionSpec,
    design: Design,
    table: pl.DataFrame,
    movable: Collection[str],
    searching: bool,
) -> FoundRoles:
    """Look for the cluster and the time that a spec omits. `movable` terms may be displaced."""
    if design.n_rows < _LEAST_ROWS:
        return FoundRoles()
    pilots = Pilots.of(spec, design, table)
    design = design.plain
    clear = clear_groupings(pilots, movable) if spec.cluster is None else []
    cluster = first_cluster(clear)
    units = design.clusters if cluster is None else cluster_codes(pilots.cells, cluster.name)
    time = find_time(pilots, units) if spec.time is None else None
    times = design.times if time is None else time_ranks(pilots.cells, time)
    if cluster and times is not None and not cluster.named and _are_spans(cluster.codes, times):
        cluster = None  # Blocks of time, such as the months of a daily series.
    group = second = None
    if cluster and cluster.name != time:
        group = cluster.name
        if searching and times is None:
            second = second_cluster(clear, cluster, pilots.factors)
    elif spec.cluster is None and spec.time is not False:
        staying = design.factors if searching else ()
        if times is None:
            group, time = find_panel(pilots, staying)
        else:
            group = unit_along(pilots, times, staying)
    roles = group, time, second
    displaced = (name for name in roles if name and name in movable)
    return FoundRoles(*roles, tuple(n for n in displaced if _is_displaced(pilots, n, n == time)))


def _is_displaced(pilots: Pilots, name: str, is_time: bool) -> bool:
    """Say whether a column leaves the predictors. One along which the response trends stays."""
    if name in pilots.factors:
        return not is_time
    if not is_time and candidates.named_as_id(name):
        return True
    codes = time_ranks(pilots.cells, name)
    if is_time and carries_a_predictor(pilots, name, codes):
        return False  # That predictor would stand in for it.
    at = spread_over(len(codes), sample_size(pilots.design))
    return not has_trend(pilots.fit(at, without=name).residuals, dense(codes[at]))


def _are_spans(codes: Ints, times: Ints) -> bool:
    """Say whether the groups follow one another in time."""
    in_order = codes[np.argsort(times, kind="stable")]
    return bool(np.count_nonzero(in_order[1:] != in_order[:-1]) <= 1.1 * (codes.max() + 1))
