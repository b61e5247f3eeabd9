"""Checks an `index` spec against its table, and prices the job."""

from functools import partial

import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.kinds.index.indicators import Indicators, fill_columns, read_indicators, spelled
from modelsieve.kinds.index.outcome import outcome
from modelsieve.schemas.index import IndexResult, IndexSpec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.screening.ranks import draw_count
from modelsieve.words import quoted

LEAST_ROWS = 2


def prepare(
    spec: IndexSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[IndexSpec, IndexResult]:
    spec = fill_columns(_fill_method(spec, table), table)
    data = read_indicators(spec, table, LEAST_ROWS)
    if spec.weights is not None:
        _check_weights(spec.weights, spec.indicators or [], data)
    if spec.method != "global_pca":
        rule, fell_back = data.rule(spec)
        spec = spec if fell_back else spec.model_copy(update={"normalize": rule})
    return Prepared(spec, _cost(spec, data), partial(outcome, spec, table, data))


def _fill_method(spec: IndexSpec, table: pl.DataFrame) -> IndexSpec:
    if spec.weights is None:
        if spec.method == "given":
            raise InputError('weights: method given needs them, as in {"income": 2, "health": 1}.')
        return spec.model_copy(update={"method": spec.method or "cv_weights"})
    if spec.method not in (None, "given"):
        raise InputError(
            f"weights: method {spec.method} makes its own. Leave out `method` or `weights`."
        )
    names = spelled(table, spec.weights, "weights")
    weights = dict(zip(names, spec.weights.values(), strict=True))
    filled = {"method": "given", "weights": weights, "indicators": spec.indicators or names}
    return spec.model_copy(update=filled)


def _check_weights(weights: dict[str, float], indicators: list[str], data: Indicators) -> None:
    if lacking := [name for name in indicators if name not in weights]:
        raise InputError(f"weights: there is none for {quoted(lacking)}. Give each indicator one.")
    if extra := sorted(set(weights).difference(indicators)):
        raise InputError(f"weights: {extra[0]!r} is not among the indicators.")
    if not any(weights[name] for name in data.names):
        raise InputError("weights: those of the usable indicators are all 0. Raise one.")


def _cost(spec: IndexSpec, data: Indicators) -> Cost:
    """Price the ranking of every variant, and any principal components."""
    n, p = data.values.shape
    components = min(n, p) if spec.method == "global_pca" else 0
    seconds = (draw_count(n) + p) * (5e-5 + 6e-8 * n) + 1e-9 * n * p * (100 + components)
    return Cost(seconds, 300.0 * n + 80.0 * n * p + 200.0 * p * components)
