"""This is the `prune` kind. A forecast's drivers use `outcome.prune_design`."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.fit.model.prediction import predict
from modelsieve.kinds.prune.preparation import for_groups, prepare
from modelsieve.kinds.prune.report import report
from modelsieve.schemas.prune import PruneSpec, Pruning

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
    for_groups=for_groups,
)
