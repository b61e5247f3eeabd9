"""An index's ranks, laid out for reading."""

from typing import Any

import numpy as np
import polars as pl

from modelsieve.kinds.base import Finished
from modelsieve.schemas.index import IndexResult, IndexSpec

Job = Finished[IndexSpec, IndexResult]

MOST_PERIODS = 120
_RANKS = "rank", "rank_lower", "rank_upper"


def is_panel(spec: IndexSpec) -> bool:
    return spec.label is not None and spec.period is not None


def row_name(row: dict[str, Any], spec: IndexSpec) -> str:
    name = str(row["label"]) if spec.label else f"row {row['label']}"
    return f"{name} in {row['period']}" if "period" in row else name


def timed_scores(job: Job) -> pl.DataFrame:
    """Return the scores, in time order and with each row's `position` if rows have periods."""
    scores = job.tables["scores"]
    if "_time" not in job.tables:
        return scores
    return scores.with_columns(job.tables["_time"]["position"]).sort("position", "row")


def ranking(job: Job) -> pl.DataFrame:
    """Return a line per row, the best first. A panel has a line per unit, as it was last seen."""
    scores = timed_scores(job)
    if not is_panel(job.spec):
        names = "label", "period", *_RANKS, "score"
        return scores.sort("rank", "row").select(name for name in names if name in scores)
    ranks = [pl.col(f"period_{name}").last().alias(name) for name in _RANKS if name in scores]
    units = scores.group_by("label").agg(
        pl.col("position", "row", "period").last(),
        *ranks,
        pl.col("score").last(),
        first_period=pl.col("period").first(),
        first_rank=pl.col("period_rank").first(),
        first_score=pl.col("score").first(),
    )
    return units.sort(-pl.col("position"), "rank", "row").drop("position", "row")


def latest(job: Job) -> pl.DataFrame:
    """Return the part of the `ranking` whose ranks are comparable: a panel's last period."""
    lines = ranking(job)
    return lines.filter(lines["period"] == lines["period"][0]) if is_panel(job.spec) else lines


def by_period(job: Job, values: str) -> pl.DataFrame:
    """Return a line per unit and a column per period, or for each of some evenly spaced ones."""
    scores, units = timed_scores(job), ranking(job).select("label")
    positions = scores["position"].unique(maintain_order=True)
    chosen = np.linspace(0, len(positions) - 1, min(len(positions), MOST_PERIODS)).round()
    shown = scores.filter(pl.col("position").is_in(positions.gather(chosen.astype(int)).implode()))
    wide = shown.pivot("period", index="label", values=values)
    return units.join(wide, on="label", how="left", maintain_order="left")
