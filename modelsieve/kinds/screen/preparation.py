"""Checks a `screen` spec against its table, filters its indicators, and prices the job."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.kinds.index.indicators import Indicators, fill_columns, read_indicators, spelled
from modelsieve.kinds.screen.outcome import run
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.screen import ScreenResult, ScreenSpec
from modelsieve.stats.screening.degrees import rows_to_leave_out
from modelsieve.stats.screening.normalize import correlations, z_scores
from modelsieve.stats.screening.tree import whitened

LEAST_ROWS = 3
MOST_INDICATORS = 10_000


def prepare(
    spec: ScreenSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[ScreenSpec, ScreenResult]:
    if spec.linkage in ("ward", "centroid") and spec.distance != "euclidean":
        raise InputError(
            f"distance: linkage {spec.linkage} needs euclidean, not {spec.distance}. "
            "Set `linkage` to average, complete, single or weighted."
        )
    references = spelled(table, spec.references, "references")
    spec = fill_columns(spec.model_copy(update={"references": references}), table, references)
    for name in sorted(set(references).intersection(spec.indicators or [])):
        raise InputError(f"indicators: {name!r} is a reference too. List it in one place.")
    everything = read_indicators(spec, table, LEAST_ROWS, references)
    rule, fell_back = everything.rule(spec)
    data = _filtered(spec, everything)
    n, p = data.values.shape
    if p > MOST_INDICATORS:
        raise LimitError(
            f"indicators: at most {MOST_INDICATORS:,} can be clustered, not {p:,}. "
            "List fewer, or set `min_correlation`."
        )
    if spec.clusters != "auto" and spec.clusters > p:
        raise InputError(f"clusters: {p} usable indicators cannot make {spec.clusters} clusters.")
    if spec.distance == "mahalanobis" and (p < n or n * n * p < 1e8):
        whitened(z_scores(data.values))  # Refuses a singular one now, where that is quick.
    spec = spec if fell_back else spec.model_copy(update={"normalize": rule})
    return Prepared(spec, _cost(spec, n, p), partial(run, spec, table, everything, data))


def _cost(spec: ScreenSpec, n: int, p: int) -> Cost:
    """Price the clustering, and the picks with each row left out."""
    cells = n * (len(spec.indicators or []) + len(spec.references))
    repeats = len(rows_to_leave_out(n, p)) * len(spec.references)
    return Cost(p * p * (5e-7 + 2e-10 * n) + 4e-9 * repeats * cells, 64.0 * p * p + 100.0 * cells)


def _filtered(spec: ScreenSpec, data: Indicators) -> Indicators:
    """Set aside the indicators whose correlations all fall short of `min_correlation`.

    The correlations are taken after any reversal, since those say whether two columns agree.
    """
    if spec.min_correlation is None:
        return data
    best = correlations(z_scores(data.references), z_scores(data.values)).max(axis=0)
    passed = best >= spec.min_correlation - 1e-12
    if not passed.any():
        raise InputError(
            f"min_correlation: no indicator reaches {spec.min_correlation:g}; the highest is "
            f"{best.max():.4g}, for {data.names[best.argmax()]!r}. Lower it."
        )
    reasons = {
        data.names[i]: f"its highest correlation{' after reversing' * bool(data.reversed)}, "
        f"{best[i]:.4f}, is below min_correlation"
        for i in np.flatnonzero(~passed)
    }
    names = [name for name in data.names if name not in reasons]
    return replace(data, names=names, values=data.values[:, passed], dropped=data.dropped | reasons)
