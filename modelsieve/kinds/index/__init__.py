"""The `index` job: weights, and a score for each row."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.index.indicators import (
    Indicators,
    fill_columns,
    read_indicators,
    repeated_labels,
)
from modelsieve.kinds.index.report import report
from modelsieve.schemas.index import IndexResult, IndexSpec, Sphericity
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.screening import weights as weighing
from modelsieve.stats.screening.normalize import normalize, z_scores
from modelsieve.tables.keys import as_labels
from modelsieve.words import listing

LEAST_ROWS = 2
MOST_SCORES = 20_000


def check(spec: IndexSpec, table: pl.DataFrame, limits: Limits) -> IndexSpec:
    spec = fill_columns(spec, table)
    data = read_indicators(spec, table, LEAST_ROWS)
    if spec.method == "global_pca":
        return spec
    rule, fell_back = data.rule(spec)
    return spec if fell_back else spec.model_copy(update={"normalize": rule})


def cost(spec: IndexSpec, table: pl.DataFrame) -> Cost:
    n, p = table.height, len(spec.indicators or [])
    seconds = 2e-3 + 4e-8 * n * p + 1e-5 * p + 4e-6 * min(n, MOST_SCORES) + 5e-7 * n
    size = 80.0 * n * p + 200 * n
    if spec.method == "global_pca":
        side = min(n, p)
        seconds += 1e-10 * n * p * side + 3e-10 * side**3 + 3e-8 * p * side
        size += 200 * p * side
    return Cost(seconds, size)


def run(spec: IndexSpec, table: pl.DataFrame, progress: Progress) -> Outcome[IndexResult]:
    data = read_indicators(spec, table, LEAST_ROWS)
    progress(1, 3)
    if spec.method == "global_pca":
        values = z_scores(data.values)
        weights, parts, fields, warnings = _global_pca(spec, data.names, values)
    else:
        rule, warnings = data.rule(spec)
        values = normalize(data.values, rule)
        weigh = weighing.cv_weights if spec.method == "cv_weights" else weighing.entropy_weights
        weights, parts, fields = weigh(values), values[:, :0], {"normalize": rule}
    progress(2, 3)
    scores = _scores(spec, table, data, values @ weights, parts)
    shown = scores.select("label", "period", "score", "rank", "period_rank")
    if shown.height > MOST_SCORES:
        shown = shown.filter(pl.col("rank").rank("ordinal") <= MOST_SCORES)
        warnings.append(f"`scores` holds the best {MOST_SCORES:,} rows; table `scores` has all.")
    result = IndexResult(
        n_rows=len(data.rows),
        n_dropped=table.height - len(data.rows),
        dropped=list(data.dropped),
        dropped_reasons=data.dropped,
        method=spec.method,
        weights=dict(zip(data.names, weights.tolist(), strict=True)),
        scores=shown.to_dicts(),
        **fields,
    )
    if spec.period is None:
        scores = scores.drop("period", "period_rank")
    tables = {"scores": scores}
    if data.keys is not None:
        tables["_time"] = pl.DataFrame({"position": data.keys.periods.position[np.sort(data.rows)]})
    return Outcome(result, [*data.warnings, *repeated_labels(spec, table), *warnings], tables)


def _global_pca(
    spec: IndexSpec, names: list[str], z: Floats
) -> tuple[Floats, Floats, dict[str, Any], list[str]]:
    """The weights, each row's component scores, the result's own fields, and warnings."""
    components = weighing.principal_components(z)
    kept = components.needed_for(spec.variance)
    vectors, weights = components.vectors[:, :kept], components.weights(kept)
    loadings = vectors * np.sqrt(components.eigenvalues[:kept])
    fields: dict[str, Any] = {
        "normalize": "z_score",
        "eigenvalues": components.eigenvalues.tolist(),
        "explained": components.explained.tolist(),
        "components": kept,
        "loadings": dict(zip(names, loadings.tolist(), strict=True)),
        "score_coefficients": dict(zip(names, vectors.tolist(), strict=True)),
    }
    warnings = []
    if components.singular or len(names) < 2:
        warnings.append(
            "KMO and Bartlett's test are null: they need two or more indicators, more rows than "
            "indicators, and no indicator that is a combination of the others."
        )
    else:
        chi_square, df, p = weighing.bartlett_sphericity(len(z), components)
        fields["kmo"] = weighing.kaiser_meyer_olkin(z, components)
        fields["bartlett"] = Sphericity(chi_square=chi_square, df=df, p=p)
    if negative := [name for name, weight in zip(names, weights, strict=True) if weight < -1e-12]:
        warnings.append(
            f"These have negative weights, so more of them lowers the score: {listing(negative)}."
        )
    return weights, z @ vectors, fields, warnings


def _scores(
    spec: IndexSpec, table: pl.DataFrame, data: Indicators, score: Floats, parts: Floats
) -> pl.DataFrame:
    order = np.argsort(data.rows)
    rows, score = data.rows[order], score[order]
    label = pl.Series(rows + 1) if spec.label is None else table.get_column(spec.label)[rows]
    period = None if spec.period is None else as_labels(table.get_column(spec.period)[rows])
    columns = {"row": rows + 1, "label": as_labels(label), "period": period, "score": score}
    # Rounded, so that rows which tie but for the last digit share a rank.
    rank = pl.col("score").round(13).rank("min", descending=True).cast(pl.Int64)
    return pl.DataFrame(columns).with_columns(
        rank=rank,
        period_rank=None if spec.period is None else rank.over("period"),
        **{f"component_{h}": pl.Series(part) for h, part in enumerate(parts[order].T, 1)},
    )


def prepare(
    spec: IndexSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[IndexSpec, IndexResult]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=IndexSpec,
    result=IndexResult,
    example={
        "kind": "index",
        "dataset": "example-states",
        "indicators": ["gsp", "emp", "pc", "hwy", "water", "util", "unemp"],
        "lower_is_better": ["unemp"],
        "label": "state",
        "period": "year",
        "method": "global_pca",
    },
    prepare=prepare,
    report=report,
)
