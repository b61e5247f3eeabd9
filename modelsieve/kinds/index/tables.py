"""The tables of a composite index."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from modelsieve.kinds.index.presentation import REVERSED, dropped_table, with_reversed
from modelsieve.kinds.index.ranking import MOST_PERIODS, Job, by_period, is_panel, ranking
from modelsieve.reports import frames
from modelsieve.reports.base import Column, Table, View
from modelsieve.schemas.index import IndexResult

RANGE = (
    "The best and the worst rank are those under perturbed weights, under other normalisations, "
    "and with any one indicator left out."
)

_BEST = "With other weights, another normalisation, or any one indicator left out."
_COLUMNS = {
    "score": Column("Score", "The weighted sum of the normalised indicators."),
    "rank": Column("Rank"),
    "rank_lower": Column("Best rank", _BEST),
    "rank_upper": Column("Worst rank", _BEST),
    "period_rank": Column("Rank in its period"),
    "period_rank_lower": Column("Best rank in its period", _BEST),
    "period_rank_upper": Column("Worst rank in its period", _BEST),
    "first_period": Column("Period", group="When first seen"),
    "first_rank": Column("Rank", group="When first seen"),
    "first_score": Column("Score", group="When first seen"),
    "reversed": REVERSED,
    "weight": Column("Weight", "It multiplies the normalised indicator."),
    "correlation": Column("Correlation with the score", "Of the column as given."),
    "share": Column(
        "Say in the ranking",
        "Its share of the score's variance. It is negative where the others outvote it.",
        "percent",
    ),
    "rank_shift": Column("Places moved without it", "By a row, on average."),
    "kept": Column("Kept"),
}


def index_tables(job: Job) -> dict[str, Table]:
    result, spec = job.result, job.spec
    tables = {}
    if is_panel(spec):
        caption = "Each rank is within its period, with the score beneath. The latest comes first."
        if result.n_rows > MOST_PERIODS and len({s.period for s in result.scores}) > MOST_PERIODS:
            caption += f" At most {MOST_PERIODS} periods are shown, evenly spaced."
        tables["period_ranks"] = Table(
            f"Rank and score by {spec.label} and {spec.period}",
            lambda: by_period(job, "period_rank"),
            caption,
            view=lambda ranks: _with_scores(ranks, by_period(job, "score")),
            verbatim=True,
        )
    tables["ranking"] = Table(
        "The latest ranking, and how firm it is" if is_panel(spec) else "Ranking",
        lambda: ranking(job),
        "Each unit as it stood when last seen." if is_panel(spec) else "The best first.",
    )
    tables["weights"] = Table("Weights", lambda: _weights(job))
    tables["scores"] = Table(
        "All rows, ranked together",
        lambda: job.tables["scores"].sort("rank", "row"),
        shown=("label", "period", "score", "rank", "rank_lower", "rank_upper", "period_rank"),
        detail=True,
    )
    if coefficients := result.score_coefficients:
        tables["components"] = Table("Principal components", lambda: component_table(result))
        tables["loadings"] = Table(
            "Loadings",
            lambda: with_reversed(_by_component(true_loadings(job)), spec),
            "The correlation of each column, as given, with each kept component.",
            detail=True,
        )
        tables["score_coefficients"] = Table(
            "Score coefficients",
            lambda: with_reversed(_by_component(coefficients), spec),
            "A component is the sum of the z-scores, after any reversal, times these.",
            detail=True,
        )
    names = {"label": Column(spec.label or "Row"), "period": Column(spec.period or "Period")}
    worded = {name: replace(table, columns=_COLUMNS | names) for name, table in tables.items()}
    return worded | dropped_table(result)


def _with_scores(ranks: pl.DataFrame, scores: pl.DataFrame) -> View:
    """Put each score beneath its rank. Periods are numbered, since their names may be anything."""
    label, *periods = ranks.get_columns()
    shown, columns = [label], {}
    spread = np.nanstd(scores[:, 1:].to_numpy()) or 1
    decimals = max(2 - math.floor(math.log10(spread)), 0)
    for k, (rank, score) in enumerate(zip(periods, scores.get_columns()[1:], strict=True)):
        shown[1:1] = [rank.alias(f"rank {k}"), score.alias(f"score {k}").round(decimals)]
        columns[f"rank {k}"] = Column(rank.name, beneath=[f"score {k}"])
        columns[f"score {k}"] = Column("Score")
    return View(pl.DataFrame(shown), columns)


def true_loadings(job: Job) -> dict[str, list[float]]:
    """Return the loadings of the columns as given.

    An older result, which has no `reversed`, holds those of the reversed columns.
    """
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
