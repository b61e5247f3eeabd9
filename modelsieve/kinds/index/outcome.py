"""The run of an `index` job: its result, its tables and its warnings."""

from typing import Any

import numpy as np
import polars as pl

from modelsieve.kinds.base import Outcome
from modelsieve.kinds.index.composite import (
    Composite,
    Scale,
    build,
    dominant,
    influence,
    rank_range,
)
from modelsieve.kinds.index.indicators import Indicators, repeated_labels
from modelsieve.kinds.index.presentation import against_the_grain
from modelsieve.schemas.index import IndexResult, IndexSpec, Score, Sphericity
from modelsieve.stats.kernel import Progress
from modelsieve.stats.screening.ranks import RankRange
from modelsieve.stats.screening.weights import (
    PrincipalComponents,
    bartlett_sphericity,
    kaiser_meyer_olkin,
)
from modelsieve.tables.keys import as_labels

MOST_SCORES = 20_000


def outcome(
    spec: IndexSpec, table: pl.DataFrame, data: Indicators, progress: Progress
) -> Outcome[IndexResult]:
    scale: Scale
    scale, warnings = ("z_score", []) if spec.method == "global_pca" else data.rule(spec)
    index = build(spec, data, scale)
    ranks, shifts = rank_range(spec, data, index, progress)
    influences = influence(data, index, shifts)
    scores = _scores(spec, table, data, index, ranks)
    shown = scores.select(list(Score.model_fields))
    if shown.height > MOST_SCORES:
        shown = shown.filter(pl.col("rank").rank("ordinal") <= MOST_SCORES)
        warnings.append(f"The result lists the best {MOST_SCORES:,} rows, and its tables all.")
    result = IndexResult(
        n_rows=len(data.rows),
        n_dropped=table.height - len(data.rows),
        dropped=list(data.dropped),
        dropped_reasons=data.dropped,
        reversed=data.reversed,
        method=spec.method,
        normalize=scale,
        weights=dict(zip(data.names, index.weights.tolist(), strict=True)),
        scores=shown.to_dicts(),
        influence=influences,
        dominant=dominant(influences),
        **(_principal(spec, data, index, index.components) if index.components else {}),
    )
    if spec.period is None:
        scores = scores.drop(name for name in scores.columns if name.startswith("period"))
    tables = {"scores": scores}
    if data.keys is not None:
        tables["_time"] = pl.DataFrame({"position": data.keys.periods.position[np.sort(data.rows)]})
    warnings += _cautions(spec, result)
    return Outcome(result, [*data.warnings, *repeated_labels(spec, table), *warnings], tables)


def _principal(
    spec: IndexSpec, data: Indicators, index: Composite, components: PrincipalComponents
) -> dict[str, Any]:
    """Return the result's fields that only `global_pca` has."""
    kept = components.needed_for(spec.variance)
    vectors = components.vectors[:, :kept]
    loadings = data.signs(data.names)[:, None] * vectors * np.sqrt(components.eigenvalues[:kept])
    fields: dict[str, Any] = {
        "eigenvalues": components.eigenvalues.tolist(),
        "explained": components.explained.tolist(),
        "components": kept,
        "loadings": dict(zip(data.names, loadings.tolist(), strict=True)),
        "score_coefficients": dict(zip(data.names, vectors.tolist(), strict=True)),
    }
    if not components.singular and len(data.names) > 1:
        chi_square, df, p = bartlett_sphericity(len(data.rows), components)
        fields["kmo"] = kaiser_meyer_olkin(index.values, components)
        fields["bartlett"] = Sphericity(chi_square=chi_square, df=df, p=p)
    return fields


def _scores(
    spec: IndexSpec, table: pl.DataFrame, data: Indicators, index: Composite, ranks: RankRange
) -> pl.DataFrame:
    order = np.argsort(data.rows)
    rows = data.rows[order]
    label = pl.Series(rows + 1) if spec.label is None else table.get_column(spec.label)[rows]
    period = None if spec.period is None else as_labels(table.get_column(spec.period)[rows])
    columns: dict[str, Any] = {"row": rows + 1, "label": as_labels(label), "period": period}
    columns["score"] = index.scores[order]

    def add(suffix: str, found: Any) -> None:
        columns[f"rank{suffix}"] = found[0, order]
        columns[f"period_rank{suffix}"] = None if period is None else found[1, order]

    add("", ranks.ranks)
    if index.components:
        vectors = index.components.vectors[:, : index.components.needed_for(spec.variance)]
        parts = enumerate((index.values @ vectors)[order].T, 1)
        columns |= {f"component_{number}": part for number, part in parts}
    add("_lower", ranks.lower)
    add("_upper", ranks.upper)
    return pl.DataFrame(columns)


def _cautions(spec: IndexSpec, result: IndexResult) -> list[str]:
    found = []
    if result.method == "global_pca" and result.kmo is None:
        found.append(
            "The KMO measure and Bartlett's test are left out: they need two or more indicators, "
            "more rows than indicators, and no indicator that is a combination of the others."
        )
    if contrary := against_the_grain(result.weights, spec):
        found.append(
            f"{contrary} Principal components follow correlations, not merit: to have every "
            "indicator count in its own direction, choose another `method`."
        )
    if result.dominant:
        cure = "Try `method: equal` with" if result.normalize != "minmax" else "Try other"
        option = "`normalize: minmax`" if result.normalize != "minmax" else "`weights`"
        found.append(
            f"The other indicators have little say beside {result.dominant!r}. {cure} {option}, "
            "or take the logarithm of a very skewed column."
        )
    return found
