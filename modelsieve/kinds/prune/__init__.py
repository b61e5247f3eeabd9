"""The `prune` kind. A forecast's drivers use `outcome.prune_design`."""

import polars as pl

from modelsieve.design import build_design
from modelsieve.kinds.base import Kind, Outcome
from modelsieve.kinds.fit.prediction import predict
from modelsieve.kinds.fit.rows import RowNames
from modelsieve.kinds.prune.outcome import prune_design, rules_of
from modelsieve.kinds.prune.preparation import prepare
from modelsieve.kinds.prune.report import report
from modelsieve.schemas.prune import PruneSpec, Pruning
from modelsieve.stats.kernel import Progress

__all__ = ["KIND", "rules_of", "run"]


def run(spec: PruneSpec, table: pl.DataFrame, progress: Progress) -> Outcome[Pruning]:
    return prune_design(
        lambda response, terms, rows: build_design(table, response, terms, rows=rows),
        spec.response,
        spec.predictors or [],
        spec,
        names=RowNames.of(table, spec.label),
        progress=progress,
    )


KIND = Kind(
    spec=PruneSpec,
    result=Pruning,
    example={
        "kind": "prune",
        "dataset": "example-wage",
        "response": "wage",
        "predictors": ["hours", "IQ", "KWW", "educ", "exper", "tenure", "age", "sibs", "urban"],
    },
    prepare=prepare,
    report=report,
    predict=predict,
)
