"""The tables of a composite index."""

import numpy as np
import polars as pl

from modelsieve.kinds.index.presentation import dropped_table, with_reversed
from modelsieve.kinds.index.ranking import MOST_PERIODS, Job, is_panel, period_ranks, ranking
from modelsieve.reports import frames
from modelsieve.reports.base import Table
from modelsieve.schemas.index import IndexResult

RANGE = (
    "The best and the worst rank are those under perturbed weights, under other normalisations, "
    "and with any one indicator left out."
)

_WHOLE_RANKING = 1_000
_HEADINGS = {
    "row": "Row",
    "score": "Score",
    "rank": "Rank",
    "rank_lower": "Best rank",
    "rank_upper": "Worst rank",
    "period_rank": "Rank in period",
    "first_period": "First seen",
    "first_rank": "Rank then",
    "first_score": "Score then",
    "indicator": "Indicator",
    "reversed": "Reversed",
    "weight": "Weight",
    "correlation": "Correlation with score",
    "share": "Share of variance",
    "rank_shift": "Places moved without it",
    "component": "Component",
    "eigenvalue": "Eigenvalue",
    "explained": "Share of variance",
    "cumulative": "Cumulative share",
    "kept": "Kept",
}


def index_tables(job: Job) -> dict[str, Table]:
    result, spec = job.result, job.spec
    headings = _HEADINGS | {"label": spec.label or "Row", "period": spec.period or ""}
    headings |= {f"component_{h}": f"Component {h}" for h in range(1, (result.components or 0) + 1)}
    reversal = " A reversed indicator counts for more the lower it is." * bool(spec.lower_is_better)
    order = "Each unit in its last and first period." if is_panel(spec) else "The best first."
    tables = {
        "ranking": Table(
            "Ranking",
            lambda: ranking(job),
            f"{order} {RANGE}" if result.influence else order,
            headings,
            most_rows=_WHOLE_RANKING,
        ),
        "weights": Table(
            "Weights",
            lambda: _weights(job),
            "A weight multiplies the normalised indicator, and a correlation is of the column as "
            f"given.{reversal}",
            headings,
        ),
    }
    if is_panel(spec):
        tables["period_ranks"] = Table(
            "Ranks by period",
            lambda: period_ranks(job),
            f"Of more than {MOST_PERIODS} periods, that many, evenly spaced.",
            {"label": headings["label"]},
            most_rows=_WHOLE_RANKING,
        )
    tables["scores"] = Table(
        "Scores",
        lambda: job.tables["scores"].sort("rank", "row"),
        "All rows together, the highest first.",
        headings,
        ("label", "period", "score", "rank", "rank_lower", "rank_upper", "period_rank"),
    )
    if coefficients := result.score_coefficients:
        tables["components"] = Table(
            "Variance by component", lambda: component_table(result), headings=headings
        )
        tables["loadings"] = Table(
            "Loadings",
            lambda: with_reversed(_by_component(true_loadings(job)), spec),
            "The correlation of each column, as given, with each kept component.",
            headings,
        )
        tables["score_coefficients"] = Table(
            "Score coefficients",
            lambda: with_reversed(_by_component(coefficients), spec),
            "A component is the sum of the z-scores, after any reversal, times these.",
            headings,
        )
    return tables | dropped_table(result)


def true_loadings(job: Job) -> dict[str, list[float]]:
    """A result that lists nothing as `reversed` holds those of the reversed columns."""
    mirrored = set(job.spec.lower_is_better if job.result.reversed is None else ())
    return {
        name: [-value for value in row] if name in mirrored else row
        for name, row in (job.result.loadings or {}).items()
    }


def _weights(job: Job) -> pl.DataFrame:
    weights = frames.keyed(job.result.weights, "indicator", "weight")
    influence = frames.records(job.result.influence.values())
    return with_reversed(weights.hstack(influence.get_columns()), job.spec)


def component_table(result: IndexResult) -> pl.DataFrame:
    explained = np.array(result.explained)
    number = np.arange(len(explained)) + 1
    return pl.DataFrame(
        {
            "component": number,
            "eigenvalue": result.eigenvalues,
            "explained": explained,
            "cumulative": np.cumsum(explained),
            "kept": number <= (result.components or 0),
        }
    )


def _by_component(values: dict[str, list[float]]) -> pl.DataFrame:
    columns = enumerate(zip(*values.values(), strict=True), 1)
    return pl.DataFrame({"indicator": list(values), **{f"component_{h}": c for h, c in columns}})
